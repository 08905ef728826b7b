//! Names for new blocks.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::Block;
use super::levels::is_padding;
use crate::fabric::sole;
use crate::model::ids::NodeName;

const PREFIX: &str = "{prefix}";

/// Such as `rack{nn}`, with a digit for each n, or `{prefix}`.
#[derive(Clone, Debug)]
pub struct Pattern {
    before: String,
    /// 0 for the hosts' prefix.
    digits: usize,
    after: String,
}

impl Default for Pattern {
    fn default() -> Self {
        Self { before: "block".into(), digits: 2, after: String::new() }
    }
}

/// What is safe in every release of Slurm.
pub fn check(name: &str) -> Result<String, String> {
    let safe = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    safe.then(|| name.to_owned()).ok_or_else(|| {
        "a block's name is a letter, then up to 63 letters, digits, '_', '.' or '-'".into()
    })
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts =
            text.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        let (before, (field, after)) = parts
            .filter(|(_, (field, _))| {
                text.contains(PREFIX) || !field.is_empty() && field.bytes().all(|byte| byte == b'n')
            })
            .ok_or("give a name with {nn} or {prefix} in it")?;
        let digits = if field == "prefix" { 0 } else { field.len() };
        check(&format!(
            "{before}{}{after}",
            if digits == 0 { "a".into() } else { "0".repeat(digits) }
        ))?;
        Ok(Self { before: before.into(), digits, after: after.into() })
    }
}

/// The rack's name that the hosts share. Hosts that are numbered throughout give their first.
fn prefix(nodes: &BTreeSet<NodeName>) -> Option<&str> {
    let rack = sole(nodes.iter().map(|node| (node.rack(), node.pattern())))?.0;
    rack.or(nodes.first().map(NodeName::as_str))
}

impl Pattern {
    /// The name of a placeholder that waits for these nodes, else one that no block has had.
    /// None if their names have no prefix of their own.
    pub fn name(&self, nodes: &BTreeSet<NodeName>, blocks: &[Block]) -> Option<String> {
        let (Self { before, digits, after }, waits) = (self, |block: &Block| {
            block.nodes.is_empty() && block.domain.is_none() && !is_padding(block)
        });
        if *digits == 0 {
            let name = check(&format!("{before}{}{after}", prefix(nodes)?)).ok()?;
            return blocks.iter().all(|block| block.name != name || waits(block)).then_some(name);
        }
        let numbered = || {
            blocks.iter().filter_map(|block| {
                Some((
                    block,
                    block.name.strip_prefix(before)?.strip_suffix(after)?.parse::<u64>().ok()?,
                ))
            })
        };
        let next = || {
            format!(
                "{before}{:0digits$}{after}",
                u128::from(numbered().map(|(_, number)| number).max().unwrap_or(0)) + 1
            )
        };
        Some(
            numbered()
                .find(|(block, _)| waits(block))
                .map_or_else(next, |(block, _)| block.name.clone()),
        )
    }
}
