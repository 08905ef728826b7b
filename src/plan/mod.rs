//! Probe rounds: which ports to pair, and which to test again. No port is twice in one round.

use std::collections::{BTreeMap, BTreeSet};

use crate::fabric::{Fabric, HostPort, Node, Rail};
use crate::health::probes::{Grade, grade};
use crate::model::probe::Endpoint;

pub type Pair = (Endpoint, Endpoint);
pub type Round = Vec<Pair>;

/// Ports that may be able to reach each other: Ethernet or not, subnet prefix and manager's LID.
type Network = (bool, Option<u64>, Option<u32>);

#[derive(Clone)]
pub struct Candidate {
    pub endpoint: Endpoint,
    network: Network,
    rail: Option<Rail>,
    /// Where rails are unknown, the place among the node's ports keeps a node's ports apart.
    ordinal: usize,
}

impl Candidate {
    pub fn new(node: &Node, port: &HostPort, ordinal: usize) -> Self {
        let manager = port.port.sm_lid.get().copied();
        let network = (port.port.is_ethernet(), port.port.subnet_prefix(), manager);
        let ordinal = if port.rail.is_some() { 0 } else { ordinal };
        Self { endpoint: node.endpoint(port), network, rail: port.rail, ordinal }
    }

    fn group(&self) -> (Network, Option<Rail>, usize) {
        (self.network, self.rail, self.ordinal)
    }
}

/// A node's compute ports that can carry a probe.
pub fn candidates(node: &Node) -> Vec<Candidate> {
    let ports = node
        .judged_ports()
        .enumerate()
        .filter(|(_, port)| port.port.is_active() && node.gap.is_none());
    ports.map(|(ordinal, port)| Candidate::new(node, port, ordinal)).collect()
}

/// Gives every port a peer, on its own rail if it can, else on its network. Earlier ports send.
pub fn pairs(ports: &[Candidate]) -> Vec<Pair> {
    let pair = |a: &Candidate, b: &Candidate| (a.endpoint.clone(), b.endpoint.clone());
    let mut rails = BTreeMap::<_, Vec<_>>::new();
    for port in ports {
        rails.entry(port.group()).or_default().push(port);
    }
    let (mut pairs, mut alone) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for rail in rails.values() {
        match rail[..] {
            [only] => alone.entry(only.network).or_default().push(only),
            _ => pairs.extend(neighbours(rail).map(|(a, b)| pair(a, b))),
        }
    }
    for (network, strays) in &alone {
        match strays[..] {
            [only] => {
                let peer =
                    ports.iter().find(|p| p.network == *network && p.endpoint != only.endpoint);
                pairs.extend(peer.map(|peer| pair(only, peer)));
            }
            _ => pairs.extend(neighbours(strays).map(|(a, b)| pair(a, b))),
        }
    }
    pairs
}

/// Pairs neighbours. The last of an odd number shares the one before it.
pub fn neighbours<T: Copy>(items: &[T]) -> impl Iterator<Item = (T, T)> {
    let odd = items.windows(2).next_back().filter(|_| items.len() % 2 == 1);
    items.chunks_exact(2).chain(odd).map(|two| (two[0], two[1]))
}

/// Packs pairs into rounds in which each port has one peer.
pub fn rounds(pairs: Vec<Pair>) -> Vec<Round> {
    let mut rounds: Vec<(Round, BTreeSet<Endpoint>)> = Vec::new();
    for (a, b) in pairs {
        let free = rounds.iter().position(|(_, busy)| !busy.contains(&a) && !busy.contains(&b));
        let index = free.unwrap_or_else(|| {
            rounds.push(Default::default());
            rounds.len() - 1
        });
        rounds[index].1.extend([a.clone(), b.clone()]);
        rounds[index].0.push((a, b));
    }
    rounds.into_iter().map(|(round, _)| round).collect()
}

pub fn reversed(round: &Round) -> Round {
    round.iter().map(|(a, b)| (b.clone(), a.clone())).collect()
}

/// Pairs each end of a bad probe with a port of its rail that has only passed, so that the good
/// partner of a bad port can be cleared.
pub fn retests(fabric: &Fabric, ports: &[Candidate]) -> Vec<Pair> {
    let (mut suspects, mut passed) = (BTreeSet::new(), BTreeSet::new());
    for probe in &fabric.snapshot.probes {
        match grade(fabric, probe) {
            Grade::Bad(_) => suspects.extend([&probe.from, &probe.to]),
            Grade::Good | Grade::Unrated(_) => passed.extend([&probe.from, &probe.to]),
            Grade::NotRun(..) => {}
        }
    }
    let mut helpers = BTreeMap::<_, Vec<_>>::new();
    for port in
        ports.iter().filter(|p| passed.contains(&p.endpoint) && !suspects.contains(&p.endpoint))
    {
        helpers.entry(port.group()).or_default().push(&port.endpoint);
    }
    let suspects = ports.iter().filter(|port| suspects.contains(&port.endpoint));
    let pairs = suspects.filter_map(|port| {
        let helpers = helpers.get_mut(&port.group())?;
        helpers.rotate_left(1);
        Some((port.endpoint.clone(), (*helpers.first()?).clone()))
    });
    pairs.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn every_port_gets_a_peer_on_its_rail_and_none_is_twice_in_a_round(
            present in prop::collection::btree_set((0..9u8, 0..4usize), 2..36)
        ) {
            let port = |&(node, rail): &(u8, usize)| Candidate {
                endpoint: Endpoint { node: format!("n{node}").parse().unwrap(), device: rail.to_string(), port: 1 },
                network: (false, None, None),
                rail: Some(Rail::Position(rail)),
                ordinal: 0,
            };
            let ports: Vec<_> = present.iter().map(port).collect();
            let rounds = rounds(pairs(&ports));
            prop_assert!(rounds.len() <= 3);
            for round in &rounds {
                let used: BTreeSet<_> = round.iter().flat_map(|(a, b)| [a, b]).collect();
                prop_assert_eq!(used.len(), 2 * round.len());
            }
            for Candidate { endpoint, .. } in &ports {
                let mates = ports.iter().filter(|other| other.endpoint.device == endpoint.device).count();
                let mut own = rounds.iter().flatten().filter(|(a, b)| a == endpoint || b == endpoint);
                prop_assert!(own.any(|(a, b)| mates == 1 || a.device == b.device));
            }
        }
    }
}
