//! Higher block sizes. Slurm groups aligned runs of blocks in file order, so order is locality.

use std::collections::BTreeMap;

use super::matching::fresh_name;
use super::{Block, Blocks};
use crate::fabric::commonest;
use crate::fabric::tree::Tree;

/// Names the empty blocks that fill a group.
const PADDING: &str = "padding";

pub fn is_padding(block: &Block) -> bool {
    block.nodes.is_empty() && block.name.starts_with(PADDING)
}

/// The blocks in each level's group, smallest first.
fn groups(topology: &Blocks) -> Vec<usize> {
    let base = topology.sizes.first().map_or(1, |base| (*base).max(1));
    let mut groups: Vec<_> =
        topology.sizes.iter().map(|size| (size / base).clamp(1, 1 << 15) as usize).collect();
    groups.sort_unstable();
    groups
}

fn fill(blocks: &mut Vec<Block>, group: usize) {
    while !blocks.len().is_multiple_of(group) {
        let last = blocks.iter().rev().find(|block| is_padding(block)).map(|block| &block.name);
        blocks.push(Block { name: fresh_name(PADDING, last.into_iter()), ..Block::default() });
    }
}

/// Slurm refuses jobs that would reach into a partial last group, so that group is filled.
pub fn pad(topology: &mut Blocks) {
    let top = groups(topology).pop().unwrap_or(1);
    if topology.blocks.len() > top {
        fill(&mut topology.blocks, top);
    }
}

/// Puts blocks that share a switch next to each other. Those below one switch start a group of
/// their own if they would otherwise straddle two. With any rack's place unknown, the order stays.
pub fn arrange(topology: &mut Blocks, tree: &Tree) {
    let mut paths = vec![Vec::new(); tree.switches.len()];
    for (index, switch) in tree.switches.iter().enumerate().rev() {
        paths[index].push(index);
        switch.children.iter().for_each(|&child| paths[child] = paths[index].clone());
    }
    let leaves: BTreeMap<_, _> = tree
        .switches
        .iter()
        .zip(&paths)
        .flat_map(|(leaf, path)| leaf.nodes.iter().map(move |node| (node, path)))
        .collect();
    let path =
        |block: &Block| commonest(block.nodes.iter().filter_map(|node| leaves.get(node).copied()));
    if topology.blocks.iter().any(|block| !block.nodes.is_empty() && path(block).is_none()) {
        return;
    }
    let groups = groups(topology);
    let mut blocks: Vec<_> = topology
        .blocks
        .drain(..)
        .filter(|block| !is_padding(block))
        .map(|block| (path(&block), block))
        .collect();
    blocks.sort_by_key(|(path, _)| (path.is_none(), *path));
    let parent = |path: Option<&Vec<usize>>| path.map(|path| path[..path.len() - 1].to_vec());
    for pod in blocks.chunk_by(|a, b| parent(a.0) == parent(b.0)) {
        let group = groups
            .iter()
            .find(|group| **group >= pod.len())
            .or(groups.last())
            .copied()
            .unwrap_or(1);
        if topology.blocks.len() % group + pod.len() > group && pod[0].0.is_some() {
            fill(&mut topology.blocks, group);
        }
        topology.blocks.extend(pod.iter().map(|(_, block)| block.clone()));
    }
}
