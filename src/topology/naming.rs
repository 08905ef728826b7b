//! Names for new blocks.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::Block;
use super::levels::is_padding;
use crate::model::ids::NodeName;
use crate::model::votes::sole;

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

#[derive(Debug, thiserror::Error)]
pub enum BadName {
    #[error("a block's name is a letter, then up to 63 letters, digits, '_', '.' or '-'")]
    Unsafe,
    #[error("give a name with {{nn}} or {{prefix}} in it")]
    NoField,
}

/// What is safe in every scheduler's files.
pub fn check(name: &str) -> Result<String, BadName> {
    let safe = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    safe.then(|| name.to_owned()).ok_or(BadName::Unsafe)
}

impl FromStr for Pattern {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        let (before, rest) = text.split_once('{').ok_or(BadName::NoField)?;
        let (field, after) = rest.split_once('}').ok_or(BadName::NoField)?;
        let is_number = !field.is_empty() && field.bytes().all(|byte| byte == b'n');
        if !is_number && !text.contains(PREFIX) {
            return Err(BadName::NoField);
        }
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
    let (rack, _) = sole(nodes.iter().map(|node| (node.rack(), node.pattern())))?;
    rack.or(nodes.first().map(NodeName::as_str))
}

/// An empty block that keeps a name for a rack that is not yet online.
fn is_placeholder(block: &Block) -> bool {
    block.nodes.is_empty() && block.domain.is_none() && !is_padding(block)
}

impl Pattern {
    /// The name of a placeholder that waits for these nodes, else one that no block has had.
    /// None if their names have no prefix of their own.
    pub fn name(&self, nodes: &BTreeSet<NodeName>, blocks: &[Block]) -> Option<String> {
        let Self { before, digits, after } = self;
        if *digits == 0 {
            let name = check(&format!("{before}{}{after}", prefix(nodes)?)).ok()?;
            return blocks
                .iter()
                .all(|block| block.name != name || is_placeholder(block))
                .then_some(name);
        }
        if let Some(block) =
            blocks.iter().find(|block| self.number_of(block).is_some() && is_placeholder(block))
        {
            return Some(block.name.clone());
        }
        let highest = blocks.iter().filter_map(|block| self.number_of(block)).max().unwrap_or(0);
        Some(format!("{before}{:0digits$}{after}", u128::from(highest) + 1))
    }

    /// None if the block's name does not follow this pattern.
    fn number_of(&self, block: &Block) -> Option<u64> {
        block.name.strip_prefix(&self.before)?.strip_suffix(&self.after)?.parse().ok()
    }
}
