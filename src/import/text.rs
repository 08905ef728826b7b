//! Turns bytes, as people save them, into plain text.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::model::text::{ParseError, line_at};

/// Why a file with NUL bytes is refused.
const NUL_BYTES: &str =
    "it holds NUL bytes, so it is binary or UTF-16 with no byte-order mark; save it as UTF-8";

/// UTF-16 that has a byte-order mark becomes UTF-8. Any other bytes pass as they are, less a mark.
pub fn utf8(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Also undoes CRLF, colour codes and no-break spaces. Lines keep their numbers.
pub fn read(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    utf8(source).read_to_end(&mut bytes)?;
    plain(bytes)
}

/// As `read`, for bytes that have been through `utf8`.
pub fn plain(bytes: Vec<u8>) -> io::Result<String> {
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    if let Some(offset) = memchr::memchr(0, text.as_bytes()) {
        return Err(io::Error::other(ParseError::new(line_at(&text, offset), NUL_BYTES)));
    }
    if text.is_ascii() && memchr::memchr2(b'\r', b'\x1b', text.as_bytes()).is_none() {
        return Ok(text);
    }
    let end = if text.contains('\n') { '\n' } else { '\r' };
    let mut plain = String::with_capacity(text.len() + 1);
    for (index, line) in text.split_terminator(end).enumerate() {
        // Files that were joined by cat have a mark at the start of each.
        let line = line.strip_prefix('\u{feff}').filter(|_| index > 0).unwrap_or(line);
        let line = line.trim_end_matches('\r');
        if line.is_ascii() && !line.contains('\x1b') {
            plain += line;
        } else {
            plain += &without_escapes(&line.replace('\u{a0}', " "));
        }
        plain.push('\n');
    }
    Ok(plain)
}

/// As `str::lines`, in a third of its time. For a pass that every file goes through.
pub fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    let unended = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let mut start = 0;
    memchr::memchr_iter(b'\n', text.as_bytes()).chain(unended).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line.strip_suffix('\r').filter(|_| end < text.len()).unwrap_or(line)
    })
}

/// Sums of single bytes become vector code, in under two thirds of the time of `memchr`'s count.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let (rows, rest) = bytes.as_chunks::<128>();
    let in_row = |row: &[u8]| row.iter().map(|byte| u8::from(*byte == b'\n')).sum::<u8>();
    rows.iter().map(|row| u64::from(in_row(row))).sum::<u64>() + u64::from(in_row(rest))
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
    fn lines_are_those_of_the_standard_library() {
        for text in ["", "\n", "a", "a\n", "a\r\n\né\r", "\n\na\rb\n"] {
            assert_eq!(Vec::from_iter(lines(text)), Vec::from_iter(text.lines()), "{text:?}");
        }
    }

    fn utf16(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn saved_forms_give_the_same_text() {
        for bytes in [
            b"a b\nc\n".to_vec(),
            b"\xef\xbb\xbfa b\r\n\xef\xbb\xbfc\r\n".to_vec(),
            b"a\xc2\xa0b\rc\r".to_vec(),
            b"\x1b]0;title\x07\x1b[01;32ma\x1b[0m b\r\r\nc".to_vec(),
            utf16("\u{feff}a b\r\nc\r\n"),
            "\u{feff}a b\nc\n".encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(read(&bytes[..]).unwrap(), "a b\nc\n");
        }
    }

    #[test]
    fn utf16_with_no_mark_is_refused_at_its_first_line() {
        let bytes = [b"plain\n".to_vec(), utf16("appended\n")].concat();
        assert_eq!(read(&bytes[..]).unwrap_err().to_string(), format!("line 2: {NUL_BYTES}"));
    }
}
