//! The bytes that an editor hides and Slurm does not. What it does with each was tried on 26.05.

use std::fmt;

use crate::model::text::{ParseError, is_unsafe, line_at};

/// A character that no host's name or key has.
pub struct Foreign(char);

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            '\u{a0}' => f.write_str("a no-break space"),
            char::REPLACEMENT_CHARACTER => f.write_str("a byte that is not UTF-8"),
            c => write!(f, "the character U+{:04X}", u32::from(c)),
        }
    }
}

pub fn foreign(text: &str) -> Option<Foreign> {
    text.chars().find(|c| !c.is_ascii()).map(Foreign)
}

/// One that looks like a blank, or like nothing.
pub fn invisible(text: &str) -> Option<Foreign> {
    let mut others = text.chars().filter(|c| !c.is_ascii());
    others
        .find(|&c| c.is_whitespace() || is_unsafe(c) || c == char::REPLACEMENT_CHARACTER)
        .map(Foreign)
}

/// The file's text, unless the way in which it was saved keeps Slurm from reading it. libyaml takes
/// a UTF-8 byte-order mark and any end of line, and the reader of `Key=value` files takes neither.
pub fn text(bytes: &[u8], conf: bool) -> Result<String, ParseError> {
    let text = String::from_utf8_lossy(bytes).into_owned();
    if let Some(offset) = text.find('\0') {
        let cause = "Slurm cannot read UTF-16 or NUL bytes; save the file as UTF-8";
        return Err(ParseError::new(line_at(&text, offset), cause));
    }
    if !conf {
        if let Err(error) = std::str::from_utf8(bytes) {
            return Err(ParseError::new(
                line_at(&text, error.valid_up_to()),
                "the text is not UTF-8",
            ));
        }
        // YAML 1.1 ends a line at these too, even in a comment.
        return Ok(text.replace(['\u{85}', '\u{2028}', '\u{2029}'], "\n"));
    }
    if text.starts_with('\u{feff}') {
        return Err(ParseError::new(
            1,
            "Slurm cannot read a byte-order mark here; save the file without one",
        ));
    }
    if text.trim_end().contains('\r') && !text.trim_end().contains('\n') {
        return Err(ParseError::new(
            1,
            "the lines end in CR alone, so Slurm sees one line; save the file with LF",
        ));
    }
    Ok(text)
}
