//! A client's prompt and its files.

use data_url::DataUrl;
use handloop::{Media, Message, Part, Role};

/// A file in a `data:` URL, or at an address from which the provider fetches it.
pub(crate) fn from_url(media_type: Option<&str>, url: &str) -> Result<Media, String> {
    if let Ok(data) = DataUrl::process(url) {
        let (bytes, _) =
            data.decode_to_vec().map_err(|why| format!("An attachment is not base64: {why}."))?;
        let declared = data.mime_type();
        return Ok(Media::new(format!("{}/{}", declared.type_, declared.subtype), bytes));
    }
    if !url.starts_with("https://") {
        return Err("An attachment's URL must begin with `data:` or `https://`.".into());
    }
    match media_type {
        Some(media_type) if !media_type.is_empty() => Ok(Media::from_url(media_type, url)),
        _ => Err("An attachment at a URL needs a media type.".into()),
    }
}

pub(crate) fn from_base64(media_type: &str, base64: &str) -> Result<Media, String> {
    from_url(None, &format!("data:{media_type};base64,{base64}"))
}

pub(crate) fn to_url(media: &Media) -> String {
    match media.url() {
        Some(url) => url.into(),
        None => format!("data:{};base64,{}", media.media_type(), media.base64()),
    }
}

pub(crate) fn prompt(parts: Vec<Part>) -> Result<Message, String> {
    let is_blank = |part: &Part| match part.content() {
        handloop::Content::Text(text) => text.trim().is_empty(),
        _ => false,
    };
    let message = Message::new(Role::User, parts.into_iter().filter(|part| !is_blank(part)));
    if message.parts().is_empty() {
        return Err("The message has no text and no attachment.".into());
    }
    Ok(message)
}
