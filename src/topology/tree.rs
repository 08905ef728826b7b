//! Brings a tree topology up to date with the subnet that was read.

use std::collections::BTreeSet;

use super::Switch;
use super::matching::{continuations, fresh_name};
use crate::fabric::tree::Tree;
use crate::model::ids::{NodeName, natural_order};

/// Gives the name of each of the tree's switches. What this run did not see keeps its place.
pub fn update(switches: &mut Vec<Switch>, tree: &Tree, remove: &BTreeSet<NodeName>) -> Vec<String> {
    let matches = continuations(
        &switches.iter().map(|switch| &switch.nodes).collect::<Vec<_>>(),
        &tree.switches.iter().map(|switch| &switch.nodes).collect::<Vec<_>>(),
        |_| None,
    );
    let seen: BTreeSet<_> = tree.switches.iter().flat_map(|switch| &switch.nodes).collect();
    for switch in switches.iter_mut() {
        switch.nodes.retain(|node| !seen.contains(node));
    }

    let mut names = Vec::<String>::new();
    for (folded, matched) in tree.switches.iter().zip(matches) {
        let children: BTreeSet<_> =
            folded.children.iter().map(|&child| names[child].clone()).collect();
        let index =
            matched.or_else(|| parent_of_most(switches, &children, &names)).unwrap_or_else(|| {
                let stem = if children.is_empty() { "leaf" } else { "spine" };
                let name = fresh_name(stem, switches.iter().map(|switch| &switch.name));
                switches.push(Switch { name, ..Switch::default() });
                switches.len() - 1
            });
        // Children leave their old parents only if this switch gains one. Otherwise a child that
        // the file has under two parents keeps both.
        if children.iter().any(|child| !switches[index].children.contains(child)) {
            for switch in switches.iter_mut() {
                switch.children.retain(|name| !children.contains(name));
            }
            switches[index].children.extend(children);
        }
        switches[index].nodes.extend(folded.nodes.iter().cloned());
        names.push(switches[index].name.clone());
    }
    for switch in switches.iter_mut() {
        switch.nodes.retain(|node| !remove.contains(node));
        switch.children.sort_by(|a, b| natural_order(a, b));
    }
    prune(switches);
    names
}

/// The old switch above most of these children, unless this run has already used it.
fn parent_of_most(
    switches: &[Switch],
    children: &BTreeSet<String>,
    used: &[String],
) -> Option<usize> {
    let held = switches.iter().enumerate().rev().filter(|(_, switch)| !used.contains(&switch.name));
    let held = held
        .map(|(i, switch)| (i, switch.children.iter().filter(|c| children.contains(*c)).count()));
    held.filter(|(_, count)| *count > 0).max_by_key(|(_, count)| *count).map(|(index, _)| index)
}

/// Drops the switches that have nothing left below them.
fn prune(switches: &mut Vec<Switch>) {
    loop {
        let empty =
            switches.extract_if(.., |switch| switch.nodes.is_empty() && switch.children.is_empty());
        let gone: BTreeSet<_> = empty.map(|switch| switch.name).collect();
        if gone.is_empty() {
            return;
        }
        for switch in switches.iter_mut() {
            switch.children.retain(|child| !gone.contains(child));
        }
    }
}
