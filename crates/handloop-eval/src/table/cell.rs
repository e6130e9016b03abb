//! Any text as one cell that a spreadsheet shows and never evaluates.

const SEPARATOR: char = '|';

/// Escapes what would end a cell, a line or a list's item. Only a letter at the start is safe from
/// being taken for a formula, a quotation, a number or a date, so anything else gets an apostrophe.
pub(super) fn write(items: &[impl AsRef<str>]) -> String {
    let mut cell = String::new();
    for (at, item) in items.iter().enumerate() {
        if at > 0 {
            cell.push(SEPARATOR);
        }
        for c in item.as_ref().chars() {
            match c {
                '\\' | SEPARATOR => cell.extend(['\\', c]),
                '\n' => cell += "\\n",
                c if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') => {
                    cell += &format!("\\u{:04x}", u32::from(c));
                }
                c => cell.push(c),
            }
        }
    }
    if cell.is_empty() || cell.starts_with(char::is_alphabetic) { cell } else { format!("'{cell}") }
}

pub(super) fn read(cell: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    let mut characters = cell.strip_prefix('\'').unwrap_or(cell).chars();
    while let Some(c) = characters.next() {
        match c {
            SEPARATOR => items.push(std::mem::take(&mut item)),
            '\\' => item.extend(match characters.next() {
                Some('n') => Some('\n'),
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).collect();
                    u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
                }
                other => other,
            }),
            c => item.push(c),
        }
    }
    if !cell.is_empty() {
        items.push(item);
    }
    items
}

pub(super) fn read_text(cell: &str) -> String {
    read(cell).join(&SEPARATOR.to_string())
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(8),
        ..Default::default()
    })]

    #[test]
    fn any_text_comes_back_and_stays_in_its_cell(
        items in proptest::collection::vec("(?s)([-=+@'\"|\\\\\t\r\nun0 ]|.){1,12}", 0..4),
    ) {
        let cell = write(&items);
        assert_eq!(read(&cell), items);
        assert!(!cell.contains(char::is_control));
        assert!(!cell.starts_with(['=', '+', '-', '@', '"', ' ']));
    }
}
