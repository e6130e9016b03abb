use std::io::Write;

/// Text from a model or a file, with nothing left in it that a terminal would obey.
pub fn inert(text: &str) -> String {
    let visible = text.replace("\r\n", "\n");
    let visible = visible.chars().map(|c| match c {
        '\n' | '\t' => c,
        // Unicode has a picture for each ASCII control character.
        '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or('\u{fffd}'),
        // These reverse the text around them.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ if c.is_control() => '\u{fffd}',
        _ => c,
    });
    visible.collect()
}

/// Writes a line of progress to stderr. Unlike `eprintln!`, it survives a closed pipe.
pub fn note(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", inert(text.as_ref()));
}

/// The start of a text's first line.
pub fn brief(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    let line = &line[..line.floor_char_boundary(140)];
    match text.lines().count() {
        2.. => format!("{line} … ({} lines)", text.lines().count()),
        _ if line.len() < text.trim_end().len() => format!("{line}…"),
        _ => line.into(),
    }
}
