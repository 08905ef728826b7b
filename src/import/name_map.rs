//! The node-name-map of infiniband-diags and OpenSM: lines of `0xGUID "name"`, and `#` comments.

use std::collections::BTreeMap;

use crate::model::ids::Guid;
use crate::model::text::ParseError;

pub fn read(text: &str) -> Result<BTreeMap<Guid, String>, ParseError> {
    let lines = (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let entry = |line: &str| {
        let (guid, rest) = line.split_once(char::is_whitespace)?;
        let name = match rest.trim().strip_prefix(['"', '“']) {
            Some(quoted) => quoted.split_once(['"', '”'])?.0,
            None => rest.split('#').next()?.trim(),
        };
        Some((guid.to_lowercase().parse().ok()?, name.to_owned())).filter(|_| !name.is_empty())
    };
    lines
        .map(|(number, line)| {
            entry(line).ok_or_else(|| ParseError::new(number, "expected 0xGUID \"name\""))
        })
        .collect()
}
