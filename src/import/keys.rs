//! Files of keys. They hold secrets, so no message quotes them.

use std::collections::BTreeMap;

use crate::model::ids::Guid;
use crate::model::text::ParseError;

/// With their numbers, and without blank lines and comments.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bare = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    (1..).zip(bare).filter(|(_, line)| !line.is_empty())
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.to_lowercase().trim_start_matches("0x"), 16).ok()
}

pub fn one(text: &str) -> Option<u64> {
    let mut lines = lines(text);
    hex(lines.next().filter(|_| lines.next().is_none())?.1)
}

/// As in OpenSM's guid2vskey.
pub fn by_guid(text: &str) -> Result<BTreeMap<Guid, u64>, ParseError> {
    const FORM: &str = "it must hold one key, or a port GUID and its key on each line, in hex";
    let mut keys = BTreeMap::new();
    for (number, line) in lines(text) {
        let words = Vec::from_iter(line.split_whitespace().map(hex));
        let [Some(guid), Some(key)] = words[..] else { return Err(ParseError::new(number, FORM)) };
        if keys.insert(Guid(guid), key).is_some_and(|other| other != key) {
            return Err(ParseError::new(number, "an earlier line gives this GUID another key"));
        }
    }
    if keys.is_empty() { Err(ParseError::new(1, FORM)) } else { Ok(keys) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_line_is_named_and_not_quoted() {
        assert_eq!(by_guid("# keys\n0x2 0XAB\n\n0x3 1\n").unwrap()[&Guid(2)], 0xab);
        for text in ["0x2 0xab\n0x3 0x5ec2e7 x", "0x2 0xab\n0x2 0x5ec2e7"] {
            let message = by_guid(text).unwrap_err().to_string();
            assert!(message.starts_with("line 2") && !message.contains("5ec2e7"), "{message}");
        }
    }
}
