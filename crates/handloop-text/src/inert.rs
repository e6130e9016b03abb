//! Text that a terminal only shows.

/// The text with an escape, such as `\u{1b}`, for each character that a terminal would obey. Line
/// breaks and tabs stay.
///
/// ```
/// assert_eq!(handloop_text::inert("a\r\nb\u{1b}[2K\u{202e}"), "a\nb\\u{1b}[2K\\u{202e}");
/// ```
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reverses_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reverses_text || (c.is_control() && !matches!(c, '\n' | '\t')) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Like [`inert`], on one line.
pub fn inert_line(text: &str) -> String {
    inert(text).replace(['\n', '\t'], " ")
}
