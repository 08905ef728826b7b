//! Brings a block topology up to date with the NVLink domains that were read.

use std::collections::{BTreeMap, BTreeSet};

use super::matching::{continuations, fresh_name};
use super::update::Options;
use super::{Block, Blocks};
use crate::fabric::{Fabric, RACK_TRAYS, sole};
use crate::model::ids::NodeName;

/// Names the empty blocks that fill the last group of a topology with several levels.
const PADDING: &str = "padding";

pub fn update(topology: &mut Blocks, fabric: &Fabric, options: &Options) {
    let (before, blocks) = (topology.blocks.len(), &mut topology.blocks);
    // A new name whose nodes are in no known domain may be the one that a domain is about to get.
    let (early, late): (Vec<_>, Vec<_>) = options.assign.iter().partition(|(name, nodes)| {
        let has_domain = |name| fabric.node(name).is_some_and(|node| node.domain().is_some());
        blocks.iter().any(|block| block.name == *name) || nodes.iter().any(has_domain)
    });
    early.into_iter().for_each(|(name, nodes)| move_into(blocks, name, nodes));

    let domains = fabric.domains().into_iter().map(|(domain, nodes)| {
        let names =
            nodes.iter().map(|node| node.name).filter(|name| !options.remove.contains(name));
        (names.cloned().collect::<BTreeSet<_>>(), domain)
    });
    let mut domains: Vec<_> = domains.filter(|(nodes, _)| !nodes.is_empty()).collect();
    domains.sort();
    let recorded: BTreeMap<_, _> =
        (0..).zip(&*blocks).filter_map(|(i, b)| Some((b.domain?, i))).collect();
    let matches = continuations(
        &blocks.iter().map(|block| &block.nodes).collect::<Vec<_>>(),
        &domains.iter().map(|(nodes, _)| nodes).collect::<Vec<_>>(),
        |new| recorded.get(&domains[new].1).copied(),
    );
    let seen: BTreeSet<_> = domains.iter().flat_map(|(nodes, _)| nodes).collect();
    for block in blocks.iter_mut() {
        block.nodes.retain(|node| !seen.contains(node) && !options.remove.contains(node));
        block.domain.take_if(|domain| domains.iter().any(|(_, seen)| seen == domain));
    }
    for ((nodes, domain), index) in domains.iter().zip(matches) {
        let index = index
            .unwrap_or_else(|| add(blocks, fresh_name("block", blocks.iter().map(|b| &b.name))));
        blocks[index].nodes.extend(nodes.iter().cloned());
        blocks[index].domain = Some(*domain);
    }
    place_by_chassis(blocks, fabric, options);

    let asked = options.block_size.or(fabric.settings.block_size);
    let sizes = blocks.iter().map(|block| block.nodes.len());
    let largest = sizes.chain(late.iter().map(|(_, nodes)| nodes.len())).fold(1, usize::max) as u32;
    let nominal =
        if fabric.nodes.iter().any(|node| node.is_rack_tray()) { RACK_TRAYS } else { largest };
    let old = topology.sizes.first().copied();
    let base = asked.or(old).unwrap_or(nominal);
    for (name, nodes) in late {
        let spare = fresh_name("block", blocks.iter().map(|block| &block.name));
        let full = |block: &Block| {
            block.nodes.len() + nodes.len() > base as usize && block.domain.is_some()
        };
        if let Some(block) = blocks.iter_mut().find(|block| block.name == *name && full(block)) {
            block.name = spare;
        }
        move_into(blocks, name, nodes);
    }
    let levels =
        topology.sizes.iter().skip(1).filter_map(|size| size.checked_div(old?)?.checked_mul(base));
    topology.sizes = std::iter::once(base).chain(levels).collect();
    if blocks.len() > before {
        pad(topology);
    }
}

fn add(blocks: &mut Vec<Block>, name: String) -> usize {
    blocks.push(Block { name, ..Block::default() });
    blocks.len() - 1
}

fn move_into(blocks: &mut Vec<Block>, name: &str, nodes: &BTreeSet<NodeName>) {
    let index = blocks.iter().position(|block| block.name == name);
    let index = index.unwrap_or_else(|| add(blocks, name.to_owned()));
    blocks.iter_mut().for_each(|block| block.nodes.retain(|node| !nodes.contains(node)));
    blocks[index].nodes.extend(nodes.iter().cloned());
}

/// A node with no domain and no block joins the one block whose nodes share its chassis serial.
fn place_by_chassis(blocks: &mut [Block], fabric: &Fabric, options: &Options) {
    let homes: BTreeMap<_, _> = (0..)
        .zip(&*blocks)
        .flat_map(|(i, block)| block.nodes.iter().map(move |n| (n.clone(), i)))
        .collect();
    let mut racks = BTreeMap::<_, (Vec<usize>, Vec<_>)>::new();
    for node in fabric
        .nodes
        .iter()
        .filter(|node| node.expected.in_domain && !options.remove.contains(node.name))
    {
        let Some(serial) = node.chassis_serial() else { continue };
        let (placed, unplaced) = racks.entry(serial).or_default();
        match homes.get(node.name) {
            Some(&index) => placed.push(index),
            None => unplaced.push(node.name.clone()),
        }
    }
    for (placed, unplaced) in racks.into_values() {
        if let Some(index) = sole(placed) {
            blocks[index].nodes.extend(unplaced);
        }
    }
}

/// Slurm refuses jobs that would reach into a partial last group, so that group is filled.
fn pad(topology: &mut Blocks) {
    let (Some(&base), Some(&top)) = (topology.sizes.first(), topology.sizes.iter().max()) else {
        return;
    };
    let (blocks, group) = (&mut topology.blocks, (top / base.max(1)).clamp(1, 1 << 15) as usize);
    blocks.retain(|block| !(block.nodes.is_empty() && block.name.starts_with(PADDING)));
    while blocks.len() > group && blocks.len() % group != 0 {
        add(blocks, fresh_name(PADDING, blocks.iter().map(|block| &block.name)));
    }
}
