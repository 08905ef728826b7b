//! Holds a deployed topology against Slurm's rules, slurm.conf, the running controller and the fabric.

pub mod lint;
pub mod live;
pub mod readings;
pub mod site;

use std::collections::HashMap;

use super::deployed::Layout;
use crate::model::ids::NodeName;
use crate::words::finding::Finding;

/// The index of the first block or leaf that lists each node.
fn homes(layout: &Layout) -> HashMap<&str, usize> {
    let groups = layout.groups.iter().enumerate().rev();
    groups
        .flat_map(|(index, group)| group.nodes().iter().map(move |node| (node.as_str(), index)))
        .collect()
}

/// Names the nodes, without repeating them in the summary.
fn about<S: AsRef<str>>(finding: Finding, names: impl IntoIterator<Item = S>) -> Finding {
    let mut nodes: Vec<NodeName> =
        names.into_iter().filter_map(|name| name.as_ref().parse().ok()).collect();
    nodes.sort();
    nodes.dedup();
    Finding { nodes, ..finding }
}
