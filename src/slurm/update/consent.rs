//! Lists the changes that alter scheduling, and so need the operator's consent.

use std::collections::{BTreeMap, BTreeSet};

use crate::fabric::Fabric;
use crate::model::hostlist;
use crate::slurm::{Body, File};

pub fn changes(fabric: &Fabric, old: &File, new: &File) -> Vec<String> {
    let mut changes = old.dropped.clone();
    if fabric.snapshot.interrupted {
        changes.push("the run was stopped before its end".into());
    }
    let silent = fabric.nodes.iter().filter(|node| node.gap.is_some()).count();
    if 2 * silent > fabric.nodes.len() {
        changes.push(format!("{silent} of the {} nodes asked did not answer", fabric.nodes.len()));
    }
    if let (Some(old), Some(new)) = (old.default_topology(), new.default_topology())
        && old.name != new.name
    {
        changes.push(format!("the default topology changes from {} to {}", old.name, new.name));
    }
    for before in &old.topologies {
        let Some(after) = new.topologies.iter().find(|topology| topology.name == before.name)
        else {
            continue;
        };
        if let (Body::Blocks(old), Body::Blocks(new)) = (&before.body, &after.body)
            && old.sizes != new.sizes
        {
            changes.push(format!(
                "{}: block_sizes changes from {:?} to {:?}",
                before.name, old.sizes, new.sizes
            ));
        }
        let order = |body: &Body, other: &Body| -> Vec<String> {
            let others: BTreeSet<_> = other
                .groups()
                .into_iter()
                .filter(|(_, nodes)| !nodes.is_empty())
                .map(|(name, _)| name)
                .collect();
            body.groups()
                .into_iter()
                .filter(|(name, nodes)| !nodes.is_empty() && others.contains(name))
                .map(|(name, _)| name.clone())
                .collect()
        };
        if matches!(after.body, Body::Blocks(_))
            && order(&before.body, &after.body) != order(&after.body, &before.body)
        {
            changes.push(format!("{}: the blocks change their order", before.name));
        }
        let groups = after.body.groups().into_iter();
        let homes: BTreeMap<_, _> =
            groups.flat_map(|(name, nodes)| nodes.iter().map(move |n| (n, name))).collect();
        let mut moves = BTreeMap::<_, Vec<_>>::new();
        for (from, nodes) in before.body.groups() {
            for (node, &to) in nodes.iter().filter_map(|node| Some((node, homes.get(node)?))) {
                if from != to {
                    moves.entry((from, to)).or_default().push(node);
                }
            }
        }
        let describe = |((from, to), nodes): (_, Vec<_>)| {
            format!("{}: {} moves from {from} to {to}", before.name, hostlist::fold(nodes))
        };
        changes.extend(moves.into_iter().map(describe));
    }
    changes
}
