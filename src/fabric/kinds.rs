//! Sorts nodes into kinds, so that each is compared only with its like.

use std::collections::{BTreeMap, BTreeSet};

use super::Node;
use crate::model::value::Value;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Kind<'a> {
    gpu: Option<&'a str>,
    adapter: Option<&'a str>,
    /// Without GPUs, only its name tells a login node from a storage server.
    pattern: Option<String>,
}

/// The indexes of the nodes of each kind.
pub fn group(nodes: &[Node]) -> Vec<Vec<usize>> {
    let models = |node: &Node<'_>| -> Vec<String> {
        node.ports.iter().map(|p| p.adapter.model.get().cloned().unwrap_or_default()).collect()
    };
    let mut popularity = BTreeMap::<_, usize>::new();
    for model in nodes.iter().flat_map(models) {
        *popularity.entry(model).or_default() += 1;
    }
    let mut kinds = BTreeMap::<Kind, Vec<usize>>::new();
    for (index, node) in nodes.iter().enumerate().filter(|(_, node)| !node.readings.is_empty()) {
        let gpu = node.last_seen_gpus().iter().find_map(|gpu| gpu.name.get()).map(String::as_str);
        // Ranked across the fleet, so that losing an adapter does not change a node's kind.
        let ranked = models(node).into_iter().filter_map(|model| popularity.get_key_value(&model));
        let adapter = ranked.max_by_key(|&(model, count)| (count, model)).map(|(m, _)| m.as_str());
        let pattern = gpu.is_none().then(|| node.name.pattern());
        kinds.entry(Kind { gpu, adapter, pattern }).or_default().push(index);
    }

    // A fault can hide the very parts that tell a node's kind. Such a node joins a larger kind
    // that nothing else about it contradicts.
    let patterns = |members: &[usize]| members.iter().map(|&i| nodes[i].name.pattern()).collect();
    let large = kinds.iter().filter(|(_, members)| members.len() > 1);
    let large: Vec<(_, _, BTreeSet<_>)> = large.map(|(k, m)| (k, m.len(), patterns(m))).collect();
    let mut groups = BTreeMap::<&Kind, Vec<usize>>::new();
    for (own, members) in &kinds {
        for &index in members {
            let node = &nodes[index];
            let gpus_hidden = own.gpu.is_none() && *node.gpus != Value::Unsupported;
            let doubtful = members.len() == 1 || own.adapter.is_none() || gpus_hidden;
            let fits = |other: &Kind, patterns: &BTreeSet<String>| {
                let same_adapter = own.adapter.is_none() || own.adapter == other.adapter;
                let same_name = patterns.contains(&node.name.pattern());
                match own.gpu {
                    Some(_) => own.gpu == other.gpu && (same_adapter || same_name),
                    None => same_adapter && same_name,
                }
            };
            let larger = large.iter().filter(|(other, size, patterns)| {
                doubtful && *size > members.len() && fits(other, patterns)
            });
            let kind = larger.max_by_key(|(_, size, _)| *size).map_or(own, |(other, ..)| other);
            groups.entry(kind).or_default().push(index);
        }
    }
    groups.into_values().collect()
}
