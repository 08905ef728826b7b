//! Turns bytes, as people save them, into plain text.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

pub fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [1..=127, 0, _, 0, ..] => Some(UTF_16LE),
        [0, 1..=127, 0, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Undoes UTF-16, a byte-order mark, CRLF, colour codes and no-break spaces. Lines keep their numbers.
pub fn decode(bytes: Vec<u8>) -> String {
    let encoding = unmarked_utf16(&bytes).unwrap_or(UTF_8);
    if encoding == UTF_8 && bytes.is_ascii() && !bytes.contains(&b'\r') && !bytes.contains(&0x1b) {
        return String::from_utf8(bytes).unwrap_or_default();
    }
    let text = encoding.decode(&bytes).0.replace('\u{a0}', " ");
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    let mut plain = String::with_capacity(text.len());
    for line in text.lines() {
        plain.extend([&without_escapes(line.trim_end_matches('\r')), "\n"]);
    }
    plain
}

/// Removes the colour and title sequences of a terminal capture. Any other escape stays, to be
/// shown escaped, so that text set by a host cannot swallow the rest of its line.
pub fn without_escapes(line: &str) -> String {
    let mut pieces = line.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let control = piece.strip_prefix('[').and_then(|rest| {
            let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || ";?".contains(c));
            rest.strip_prefix(|c: char| c.is_ascii_alphabetic())
        });
        let title = || Some(piece.strip_prefix(']')?.split_once('\x07')?.1);
        match control.or_else(title) {
            Some(rest) => plain += rest,
            None => plain.extend(["\x1b", piece]),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_forms_give_the_same_text() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        for bytes in [
            b"a b\nc\n".to_vec(),
            b"\xef\xbb\xbfa b\r\nc\r\n".to_vec(),
            b"a\xc2\xa0b\rc\r".to_vec(),
            b"\x1b]0;title\x07\x1b[01;32ma\x1b[0m b\r\r\nc".to_vec(),
            utf16("\u{feff}a b\r\nc\r\n"),
            utf16("a b\nc\n"),
        ] {
            assert_eq!(decode(bytes), "a b\nc\n");
        }
    }
}
