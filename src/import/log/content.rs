//! Whether bytes are text at all. Scanned as they are, others would pass for a log with no error.

use super::event::Content;

/// A log that was truncated while it was open has a hole of zeros, at least this long.
const HOLE: usize = 64;
/// One byte in this many may be a control character or of another encoding.
const ODD_ONE_IN: usize = 10;

pub fn of(bytes: &[u8]) -> Content {
    let mut kept = Vec::with_capacity(bytes.len());
    for run in bytes.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
        if run.len() < HOLE || run.first() != Some(&0) {
            kept.extend_from_slice(run);
        }
    }
    let odd: usize = kept
        .utf8_chunks()
        .map(|chunk| chunk.invalid().len() + chunk.valid().matches(is_odd).count())
        .sum();
    if kept.trim_ascii().is_empty() {
        Content::Blank
    } else if odd * ODD_ONE_IN > kept.len() {
        Content::Binary
    } else {
        Content::Text
    }
}

/// Progress bars use escapes and backspaces. A decoder puts U+FFFD for what it could not read.
fn is_odd(c: char) -> bool {
    c == char::REPLACEMENT_CHARACTER
        || c.is_control() && !c.is_whitespace() && !"\x1b\x08".contains(c)
}
