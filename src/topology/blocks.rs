//! Brings a block topology up to date with the NVLink domains that were read.

use std::collections::{BTreeMap, BTreeSet};

use super::edits::{Assignment, Edits};
use super::matching::{continuations, fresh_name};
use super::{Block, Blocks, levels};
use crate::fabric::{Fabric, Node};
use crate::model::ids::{Domain, NodeName};
use crate::model::votes::sole;

/// Gives the new blocks that could not be named as asked.
pub fn update(topology: &mut Blocks, fabric: &Fabric, edits: &Edits) -> Vec<String> {
    let before = topology.blocks.clone();
    let blocks = &mut topology.blocks;
    // New blocks take the place of the last group's padding.
    while blocks.pop_if(|block| levels::is_padding(block)).is_some() {}
    // An assignment to a new name, of nodes in no known domain, waits until the domains have their
    // blocks, since one of those may be about to get that name.
    let (early, late): (Vec<_>, Vec<_>) = edits.assign.iter().partition(|assignment| {
        blocks.iter().any(|block| block.name == assignment.block)
            || assignment.nodes.iter().any(|node| has_domain(fabric, node))
    });
    for assignment in early {
        move_into(blocks, &assignment.block, &assignment.nodes);
    }
    let misnamed = place_by_domain(blocks, fabric, edits);
    place_strays(blocks, fabric, edits);
    place_by_chassis(blocks, fabric, edits);

    let asked = edits.block_size.or(fabric.settings.block_size);
    let sizes = blocks.iter().map(|block| block.nodes.len());
    let largest = sizes
        .chain(late.iter().map(|assignment| assignment.nodes.len()))
        .fold(1, usize::max) as u32;
    let nominal = fabric
        .nodes
        .iter()
        .filter(|node| node.domain().is_some())
        .filter_map(Node::rack_trays)
        .max();
    let nominal =
        nominal.or_else(|| fabric.nodes.iter().find_map(Node::rack_trays)).unwrap_or(largest);
    let old = topology.sizes.first().copied();
    let base = asked.or(old).unwrap_or(nominal);
    for Assignment { block: name, nodes } in late {
        // A domain's block that took this name, and has no room for these nodes, gives the name up.
        let other_name = fresh_name("block", blocks.iter().map(|block| &block.name));
        let full = blocks.iter_mut().find(|block| {
            block.name == *name
                && block.nodes.len() + nodes.len() > base as usize
                && block.domain.is_some()
        });
        if let Some(block) = full {
            block.name = other_name;
        }
        move_into(blocks, name, nodes);
    }
    for Assignment { block: name, nodes } in &edits.spares {
        move_into(blocks, name, nodes);
        for block in blocks.iter_mut().filter(|block| block.name == *name) {
            block.spares.extend(nodes.iter().cloned());
        }
    }
    for block in blocks.iter_mut() {
        block.spares.retain(|node| block.nodes.contains(node));
    }
    for name in &edits.placeholders {
        find_or_add(blocks, name);
    }
    let kept =
        topology.sizes.iter().skip(1).filter_map(|size| size.checked_div(old?)?.checked_mul(base));
    let higher = edits.levels.as_ref().map_or_else(
        || kept.collect(),
        |sizes| BTreeSet::from_iter(sizes.iter().copied().filter(|size| *size != base)),
    );
    topology.sizes = std::iter::once(base).chain(higher).collect();
    if edits.levels.is_some() && topology.sizes.len() > 1 {
        levels::arrange(topology, &fabric.tree);
    }
    // With no new block, the old padding comes back as it was, since someone may have edited it.
    if edits.levels.is_none()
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

fn has_domain(fabric: &Fabric, name: &NodeName) -> bool {
    fabric.node(name).is_some_and(|node| node.domain().is_some())
}

/// An NVLink domain as this run read it. New blocks are named in the order of their nodes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SeenDomain {
    nodes: BTreeSet<NodeName>,
    id: Domain,
}

fn seen_domains(fabric: &Fabric, remove: &BTreeSet<NodeName>) -> Vec<SeenDomain> {
    let domains = fabric.domains().into_iter().map(|(id, nodes)| {
        let members = nodes.iter().filter(|node| node.stray().is_none());
        let names = members.map(|node| node.name).filter(|name| !remove.contains(name));
        SeenDomain { nodes: names.cloned().collect(), id }
    });
    let mut domains: Vec<_> = domains.filter(|domain| !domain.nodes.is_empty()).collect();
    domains.sort();
    domains
}

/// Puts each domain's nodes in one block. Gives the new blocks that could not be named as asked.
fn place_by_domain(blocks: &mut Vec<Block>, fabric: &Fabric, edits: &Edits) -> Vec<String> {
    let domains = seen_domains(fabric, &edits.remove);
    let recorded: BTreeMap<_, _> =
        (0..).zip(&*blocks).filter_map(|(index, block)| Some((block.domain?, index))).collect();
    let matches = continuations(
        &blocks.iter().map(|block| &block.nodes).collect::<Vec<_>>(),
        &domains.iter().map(|domain| &domain.nodes).collect::<Vec<_>>(),
        |new| recorded.get(&domains[new].id).copied(),
    );
    let seen: BTreeSet<_> = domains.iter().flat_map(|domain| &domain.nodes).collect();
    for block in blocks.iter_mut() {
        block.nodes.retain(|node| !seen.contains(node) && !edits.remove.contains(node));
        block.domain.take_if(|id| domains.iter().any(|domain| domain.id == *id));
    }
    // Known blocks are filled first, so that none of them passes for a placeholder.
    let mut matched: Vec<_> = domains.iter().zip(matches).collect();
    matched.sort_by_key(|(_, index)| index.is_none());
    let mut misnamed = Vec::new();
    for (domain, index) in matched {
        let index = index.unwrap_or_else(|| {
            let name = edits.pattern.name(&domain.nodes, blocks).unwrap_or_else(|| {
                let name = fresh_name("block", blocks.iter().map(|block| &block.name));
                misnamed.push(name.clone());
                name
            });
            find_or_add(blocks, &name)
        });
        let block = &mut blocks[index];
        // So far the block holds only the nodes whose domain this run did not read.
        let may_be_strays = domain.nodes.len() < block.nodes.len()
            && domain.nodes.len() <= fabric.settings.limits.nvlink_stray_trays as usize;
        if block.domain.is_none() || !may_be_strays {
            block.domain = Some(domain.id);
        }
        block.nodes.extend(domain.nodes.iter().cloned());
    }
    misnamed
}

/// A stray tray keeps its block. One that has none joins the partition that it has left.
fn place_strays(blocks: &mut [Block], fabric: &Fabric, edits: &Edits) {
    let strays = fabric.nodes.iter().filter_map(|node| Some((node.name, node.stray()?.home)));
    let mut homes = BTreeMap::from_iter(strays.filter(|(name, _)| !edits.remove.contains(*name)));
    for placed in blocks.iter().flat_map(|block| &block.nodes) {
        homes.remove(placed);
    }
    let by_domain: BTreeMap<_, _> =
        (0..).zip(&*blocks).filter_map(|(index, block)| Some((block.domain?, index))).collect();
    for (name, home) in homes {
        if let Some(block) = by_domain.get(&home).and_then(|index: &usize| blocks.get_mut(*index)) {
            block.nodes.insert(name.clone());
        }
    }
}

fn find_or_add(blocks: &mut Vec<Block>, name: &str) -> usize {
    blocks.iter().position(|block| block.name == name).unwrap_or_else(|| {
        blocks.push(Block { name: name.to_owned(), ..Block::default() });
        blocks.len() - 1
    })
}

fn move_into(blocks: &mut Vec<Block>, name: &str, nodes: &BTreeSet<NodeName>) {
    let index = find_or_add(blocks, name);
    for block in blocks.iter_mut() {
        block.nodes.retain(|node| !nodes.contains(node));
    }
    blocks[index].nodes.extend(nodes.iter().cloned());
}

/// The nodes that share a chassis serial.
#[derive(Default)]
struct Rack {
    /// The index of each placed node's block.
    blocks: Vec<usize>,
    unplaced: Vec<NodeName>,
}

/// A node with no domain and no block joins the one block whose nodes share its chassis serial.
fn place_by_chassis(blocks: &mut [Block], fabric: &Fabric, edits: &Edits) {
    let homes: BTreeMap<_, _> = (0..)
        .zip(&*blocks)
        .flat_map(|(i, block)| block.nodes.iter().map(move |n| (n.clone(), i)))
        .collect();
    let mut racks = BTreeMap::<_, Rack>::new();
    for node in fabric
        .nodes
        .iter()
        .filter(|node| node.expected.in_domain && !edits.remove.contains(node.name))
    {
        let Some(serial) = node.chassis_serial() else { continue };
        let rack = racks.entry(serial).or_default();
        match homes.get(node.name) {
            Some(&index) => rack.blocks.push(index),
            None => rack.unplaced.push(node.name.clone()),
        }
    }
    for rack in racks.into_values() {
        if let Some(index) = sole(rack.blocks) {
            blocks[index].nodes.extend(rack.unplaced);
        }
    }
}
