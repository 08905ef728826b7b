//! Which nodes are outside the blocks, and so which topology can be the default.

use std::collections::BTreeSet;

use super::error::NoUpdate;
use super::options::Options;
use crate::fabric::{Fabric, Node};
use crate::model::ids::NodeName;
use crate::scheduler::slurm::{Body, File};

/// Where the compute nodes stand with respect to the blocks.
pub struct Fleet {
    pub in_blocks: BTreeSet<NodeName>,
    in_tree: BTreeSet<NodeName>,
    /// Nodes that belong in a block, but in no known one.
    pub unplaced: Vec<NodeName>,
    /// Compute nodes of another kind.
    pub others: BTreeSet<NodeName>,
}

impl Fleet {
    pub fn new(fabric: &Fabric, file: &File, options: &Options) -> Self {
        let in_blocks = members(file, Body::is_blocks);
        let in_tree = members(file, Body::is_tree);
        let outside = fabric
            .nodes
            .iter()
            .filter(|n| !in_blocks.contains(n.name) && !options.edits.remove.contains(n.name));
        let patterns: BTreeSet<_> = in_blocks.iter().map(NodeName::pattern).collect();
        let (unplaced, others): (Vec<_>, Vec<_>) = outside
            .partition(|node| !in_blocks.is_empty() && belongs_in_a_block(node, fabric, &patterns));
        let unplaced: Vec<_> = unplaced.iter().map(|node| node.name.clone()).collect();
        // The one node that a sweep runs from is no compute node just because it was read.
        let others = others
            .iter()
            .filter(|node| fabric.nodes.len() > 1 || !node.last_seen_gpus().is_empty())
            .map(|node| node.name)
            .chain(in_tree.difference(&in_blocks));
        let others = others.filter(|node| unplaced.binary_search(node).is_err()).cloned().collect();
        Self { in_blocks, in_tree, unplaced, others }
    }
}

/// The nodes of all the topologies of one kind.
fn members(file: &File, is_of_kind: fn(&Body) -> bool) -> BTreeSet<NodeName> {
    let bodies =
        file.topologies.iter().map(|topology| &topology.body).filter(|body| is_of_kind(body));
    bodies.flat_map(Body::groups).flat_map(|group| group.nodes.iter().cloned()).collect()
}

/// A node whose GPUs are unknown is taken for a rack node, unless its name shows another kind.
fn belongs_in_a_block(node: &Node, fabric: &Fabric, block_patterns: &BTreeSet<String>) -> bool {
    let has_unknown_gpus = node.last_seen_gpus().is_empty()
        && (node.gap.is_some() || node.gpus.failure().is_some() || node.gpu_census().hidden > 0);
    node.expected.in_domain
        || has_unknown_gpus && !is_named_like_another_kind(node, fabric, block_patterns)
}

/// No node of a block is named like it, and a node that answered and has GPUs is.
fn is_named_like_another_kind(
    node: &Node,
    fabric: &Fabric,
    block_patterns: &BTreeSet<String>,
) -> bool {
    let pattern = node.name.pattern();
    let mut alike =
        fabric.nodes.iter().filter(|other| other.gap.is_none() && other.name.pattern() == pattern);
    !block_patterns.contains(&pattern) && alike.any(|other| !other.last_seen_gpus().is_empty())
}

fn index_of_kind(file: &File, is_of_kind: fn(&Body) -> bool) -> Option<usize> {
    file.topologies.iter().position(|topology| is_of_kind(&topology.body))
}

fn index_of_name(file: &File, name: &str) -> Option<usize> {
    file.topologies.iter().position(|topology| topology.name == name)
}

/// The previous default stays, unless it is our blocks and would strand nodes of another kind.
pub fn choose_default(
    file: &mut File,
    previous: &File,
    fleet: &Fleet,
    options: &Options,
) -> Result<(), NoUpdate> {
    let blocks = index_of_kind(file, Body::is_blocks).filter(|_| fleet.others.is_empty());
    let tree = index_of_kind(file, Body::is_tree).filter(|_| {
        fleet.in_tree.is_superset(&fleet.others) && fleet.in_tree.is_superset(&fleet.in_blocks)
    });
    let flat = index_of_kind(file, Body::is_flat);
    let old = previous.default_topology().and_then(|old| index_of_name(file, &old.name));
    let kept = old.filter(|&old| blocks.is_some() || !file.topologies[old].body.is_blocks());
    let chosen = match &options.default {
        Some(name) => index_of_name(file, name),
        None => kept.or(blocks).or(tree).or(flat),
    };
    let chosen = chosen.ok_or_else(|| NoUpdate::NoSuchTopology {
        flag: "--default-topology",
        name: options.default.clone().unwrap_or_default(),
    })?;
    for (index, topology) in file.topologies.iter_mut().enumerate() {
        if !topology.body.is_foreign() {
            topology.default = index == chosen;
        }
    }
    let name = &file.topologies[chosen].name;
    // A topology that is kept as text may still say that it is the default.
    if file.default_topology().is_some_and(|actual| actual.name != *name) {
        return Err(NoUpdate::ForeignDefault { name: name.clone() });
    }
    Ok(())
}
