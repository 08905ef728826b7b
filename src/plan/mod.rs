//! Probe rounds: which ports to pair, and which to test again. No port is twice in one round.

pub mod budget;
pub mod copies;
pub mod groups;
pub mod questions;
pub mod retest;
pub mod suite;
#[cfg(test)]
mod tests;
pub mod turns;

use std::collections::BTreeSet;

use crate::fabric::{Fabric, Node, Rail};
use crate::model::ids::{Domain, Guid};
use crate::model::probe::Endpoint;
use crate::model::subject::PortId;

pub type Pair = (Endpoint, Endpoint);
pub type Round = Vec<Pair>;

/// Only ports that have the same are paired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Network {
    /// In a run that has groups, the one that the node is in.
    group: Option<usize>,
    is_ethernet: bool,
    subnet_prefix: Option<u64>,
    manager_lid: Option<u32>,
}

#[derive(Clone)]
pub struct Candidate {
    pub endpoint: Endpoint,
    id: PortId,
    network: Network,
    rail: Option<Rail>,
    /// Where rails are unknown, the place among the node's ports keeps a node's ports apart.
    ordinal: usize,
    leaf: Option<Guid>,
    /// Stands in for the leaf where the subnet is unknown.
    rack: Option<Domain>,
    software: bool,
    shared: Vec<turns::Shared>,
}

impl Candidate {
    pub fn in_group(self, group: Option<usize>) -> Self {
        Self { network: Network { group, ..self.network }, ..self }
    }

    fn rail_key(&self) -> (Network, Option<Rail>, usize) {
        (self.network, self.rail, self.ordinal)
    }
}

/// A node's compute ports that can carry a probe.
pub fn candidates(fabric: &Fabric, node: &Node) -> Vec<Candidate> {
    let ports = node
        .judged_ports()
        .enumerate()
        .filter(|(_, port)| port.port.is_active() && node.gap.is_none());
    let candidates = ports.map(|(ordinal, port)| Candidate {
        endpoint: node.endpoint(port),
        id: port.id.clone(),
        network: Network {
            group: None,
            is_ethernet: port.port.is_ethernet(),
            subnet_prefix: port.port.subnet_prefix(),
            manager_lid: port.port.sm_lid.get().copied(),
        },
        rail: port.rail,
        ordinal: if port.rail.is_some() { 0 } else { ordinal },
        leaf: fabric.wiring.far_end(port).map(|end| end.guid),
        rack: node.home_domain(),
        software: port.adapter.software,
        shared: turns::shared_by(node, port, ordinal),
    });
    candidates.collect()
}

/// Pairs neighbours. The last of an odd number shares the one before it.
pub fn neighbours<T: Copy>(items: &[T]) -> impl Iterator<Item = (T, T)> {
    let odd = items.windows(2).next_back().filter(|_| items.len() % 2 == 1);
    items.chunks_exact(2).chain(odd).map(|two| (two[0], two[1]))
}

/// Packs pairs into rounds in which no two need the same thing.
pub fn pack<P, K: Ord>(pairs: impl IntoIterator<Item = (P, Vec<K>)>) -> Vec<Vec<P>> {
    let mut rounds: Vec<(Vec<P>, BTreeSet<K>)> = Vec::new();
    for (pair, needs) in pairs {
        let free =
            rounds.iter().position(|(_, busy)| !needs.iter().any(|need| busy.contains(need)));
        let index = free.unwrap_or_else(|| {
            rounds.push(Default::default());
            rounds.len() - 1
        });
        rounds[index].1.extend(needs);
        rounds[index].0.push(pair);
    }
    rounds.into_iter().map(|(round, _)| round).collect()
}

/// Divides a round into parts that each need no more than so many nodes. Pairs keep their order.
pub fn waves(round: Round, most_nodes: usize) -> Vec<Round> {
    if 2 * round.len() <= most_nodes {
        return vec![round];
    }
    let mut waves = vec![Round::new()];
    let mut nodes = BTreeSet::new();
    for pair in round {
        nodes.extend([pair.0.node.clone(), pair.1.node.clone()]);
        if nodes.len() > most_nodes {
            nodes = BTreeSet::from([pair.0.node.clone(), pair.1.node.clone()]);
            waves.push(Round::new());
        }
        if let Some(wave) = waves.last_mut() {
            wave.push(pair);
        }
    }
    waves
}

pub fn reversed(round: &Round) -> Round {
    round.iter().map(|(a, b)| (b.clone(), a.clone())).collect()
}
