//! Brings a block topology up to date with the NVLink domains that were read.

use std::collections::{BTreeMap, BTreeSet};

use super::matching::{continuations, fresh_name};
use super::update::Options;
use super::{Block, Blocks, levels};
use crate::fabric::{Fabric, RACK_TRAYS, sole};
use crate::model::ids::NodeName;

/// Gives the new blocks that could not be named as asked.
pub fn update(topology: &mut Blocks, fabric: &Fabric, options: &Options) -> Vec<String> {
    let (before, blocks, mut misnamed) =
        (topology.blocks.clone(), &mut topology.blocks, Vec::new());
    // New blocks take the place of the last group's padding.
    while blocks.pop_if(|block| levels::is_padding(block)).is_some() {}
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
    // Known blocks are filled first, so that none of them passes for a placeholder.
    let mut matched: Vec<_> = domains.iter().zip(matches).collect();
    matched.sort_by_key(|(_, index)| index.is_none());
    for ((nodes, domain), index) in matched {
        let index = index.unwrap_or_else(|| {
            let name = options.pattern.name(nodes, blocks).unwrap_or_else(|| {
                misnamed.push(fresh_name("block", blocks.iter().map(|block| &block.name)));
                misnamed[misnamed.len() - 1].clone()
            });
            find_or_add(blocks, &name)
        });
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
    for (name, nodes) in &options.spares {
        move_into(blocks, name, nodes);
        blocks
            .iter_mut()
            .filter(|block| block.name == *name)
            .for_each(|block| block.spares.extend(nodes.iter().cloned()));
    }
    blocks.iter_mut().for_each(|block| block.spares.retain(|node| block.nodes.contains(node)));
    options.placeholders.iter().for_each(|name| _ = find_or_add(blocks, name));
    let kept =
        topology.sizes.iter().skip(1).filter_map(|size| size.checked_div(old?)?.checked_mul(base));
    let higher = options.levels.as_ref().map_or_else(
        || kept.collect(),
        |sizes| BTreeSet::from_iter(sizes.iter().copied().filter(|size| *size != base)),
    );
    topology.sizes = std::iter::once(base).chain(higher).collect();
    if options.levels.is_some() && topology.sizes.len() > 1 {
        levels::arrange(topology, &fabric.tree);
    }
    // A file that gains nothing keeps its blocks, as someone may have padded them otherwise.
    if options.levels.is_none()
        && topology
            .blocks
            .iter()
            .map(|block| &block.name)
            .eq(before.iter().take(topology.blocks.len()).map(|block| &block.name))
    {
        let padding = before.into_iter().skip(topology.blocks.len());
        topology.blocks.extend(padding);
    } else {
        levels::pad(topology);
    }
    misnamed
}

fn find_or_add(blocks: &mut Vec<Block>, name: &str) -> usize {
    blocks.iter().position(|block| block.name == name).unwrap_or_else(|| {
        blocks.push(Block { name: name.to_owned(), ..Block::default() });
        blocks.len() - 1
    })
}

fn move_into(blocks: &mut Vec<Block>, name: &str, nodes: &BTreeSet<NodeName>) {
    let index = find_or_add(blocks, name);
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
