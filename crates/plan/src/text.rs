//! Shared strings, and the safe ways to show a user's text.

/// An immutable string that is cheap to clone. It is one pointer wide, which matters because records are full of them.
pub type Text = arcstr::ArcStr;

/// Labels or annotations.
pub type TextMap = std::collections::BTreeMap<Text, Text>;

const MAX_QUOTED_CHARACTERS: usize = 80;

/// Prepares a user's text for a message: it is quoted, cut short, and has its control codes escaped.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Escapes the characters that could control a terminal or reorder a line. The escapes are valid in JSON.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders_text {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
