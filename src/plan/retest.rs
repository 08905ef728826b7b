//! Tests each suspect again, alone, against ports that have passed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Candidate, Network, Pair, Round, pack};
use crate::fabric::transfers::Role;
use crate::model::probe::Endpoint;
use crate::rules::probes::Results;

/// The bad pairs that stand for all those between two leaves, and for a fabric that is bad throughout.
const SAMPLE: usize = 2;
const HELPERS: usize = 2;

fn by_name(ports: &[Candidate]) -> BTreeMap<&Endpoint, &Candidate> {
    ports.iter().map(|port| (&port.endpoint, port)).collect()
}

/// The sender and the receiver of each bad probe.
fn bad_pairs<'a>(
    results: &Results,
    by_name: &BTreeMap<&Endpoint, &'a Candidate>,
) -> Vec<[&'a Candidate; 2]> {
    let bad = results.bad().filter_map(|(transfer, _)| {
        Some([*by_name.get(&transfer.probe.from)?, *by_name.get(&transfer.probe.to)?])
    });
    bad.collect()
}

/// Where only crowding made most ports slow: one of its own pairs for each that has not passed yet.
pub fn of_the_crowded(results: &Results, ports: &[Candidate]) -> Vec<Round> {
    if !results.is_crowded() {
        return Vec::new();
    }
    let by_name = by_name(ports);
    let mut waiting: BTreeSet<_> = ports
        .iter()
        .filter(|port| !results.was_retested(&port.id, Role::Sender))
        .map(|port| &port.endpoint)
        .collect();
    let bad = bad_pairs(results, &by_name);
    let mut pairs = BTreeSet::new();
    // First the pairs that serve two ports.
    for least in [2, 1] {
        for ends in &bad {
            if ends.iter().filter(|end| waiting.contains(&end.endpoint)).count() >= least {
                for end in ends {
                    waiting.remove(&end.endpoint);
                }
                pairs.insert((ends[0].endpoint.clone(), ends[1].endpoint.clone()));
            }
        }
    }
    alone(pairs, &by_name)
}

/// The results are those of this run and of one workload. Each round is run both ways.
pub fn rounds(results: &Results, ports: &[Candidate]) -> Vec<Round> {
    let by_name = by_name(ports);
    let bad = bad_pairs(results, &by_name);
    let ends = bad.iter().flat_map(|ends| ends.iter().zip(Role::BOTH));
    let doubted: BTreeSet<_> = ends
        .filter(|(port, role)| results.mostly_fails(&port.id, *role))
        .map(|(port, _)| &port.endpoint)
        .collect();
    let mut good = Helpers::new(ports.iter().filter(|port| {
        !doubted.contains(&port.endpoint) && results.has_passed(&port.id, Role::Sender)
    }));
    let mut pairs = BTreeSet::<Pair>::new();
    let mut add = |a: &Candidate, b: &Candidate| {
        pairs.insert((
            a.endpoint.clone().min(b.endpoint.clone()),
            a.endpoint.clone().max(b.endpoint.clone()),
        ))
    };
    if !results.is_mostly_bad() || bad.len() < 64 {
        for suspect in doubted.iter().map(|port| by_name[port]) {
            for helper in good.pick(suspect, HELPERS, |_| true) {
                _ = add(suspect, helper);
            }
        }
    }
    let mut tried = BTreeMap::<_, BTreeSet<_>>::new();
    for [a, b] in &bad {
        let cleared = [a, b].map(|port| !doubted.contains(&port.endpoint));
        let leaves = if results.is_mostly_bad() {
            [None; 2]
        } else {
            [a.leaf.min(b.leaf), a.leaf.max(b.leaf)]
        };
        // With no leaves to group by, no bad pair can stand for another.
        let sample = tried.entry((leaves, a.rail_key())).or_default();
        if cleared[0] != cleared[1]
            || sample.len() >= SAMPLE && (results.is_mostly_bad() || a.leaf.is_some())
        {
            continue;
        }
        sample.insert((&a.endpoint).min(&b.endpoint));
        add(a, b);
        // A third leaf shows which of the two is at fault.
        for end in [a, b].into_iter().filter(|_| cleared[0] && a.leaf != b.leaf) {
            for helper in good.pick(end, 1, |helper| helper.leaf != a.leaf && helper.leaf != b.leaf)
            {
                _ = add(end, helper);
            }
        }
    }
    alone(pairs, &by_name)
}

/// Rounds in which no two pairs have a node or a leaf in common.
fn alone(pairs: BTreeSet<Pair>, by_name: &BTreeMap<&Endpoint, &Candidate>) -> Vec<Round> {
    let needs = |port: &Candidate| match (port.software, port.leaf) {
        // Software devices are as fast as the CPUs, which they may all share.
        (true, _) => vec![String::new()],
        (_, Some(leaf)) => vec![port.endpoint.node.to_string(), leaf.to_string()],
        _ => vec![port.endpoint.node.to_string(), format!("{:?}", (port.rail_key(), port.rack))],
    };
    pack(pairs.into_iter().map(|(a, b)| {
        let needs = [needs(by_name[&a]), needs(by_name[&b])].concat();
        ((a, b), needs)
    }))
}

/// The ports that have passed, each with the number of times that it has been picked.
struct Helpers<'a>(BTreeMap<Network, Vec<(&'a Candidate, usize)>>);

impl<'a> Helpers<'a> {
    fn new(ports: impl Iterator<Item = &'a Candidate>) -> Self {
        let mut by_network = BTreeMap::<_, Vec<_>>::new();
        for port in ports {
            by_network.entry(port.network).or_default().push((port, 0));
        }
        Self(by_network)
    }

    /// The nearest on other nodes, so that the path adds the least doubt.
    fn pick(
        &mut self,
        suspect: &Candidate,
        count: usize,
        fits: impl Fn(&Candidate) -> bool,
    ) -> Vec<&'a Candidate> {
        let mut picked = Vec::<&Candidate>::new();
        for _ in 0..count {
            let is_new = |port: &Candidate| {
                picked.iter().chain([&suspect]).all(|other| other.endpoint != port.endpoint)
            };
            let near = self.0.get_mut(&suspect.network).into_iter().flatten();
            let usable = near.filter(|(port, _)| fits(port) && is_new(port));
            let best = usable.min_by_key(|(port, uses)| {
                (
                    port.endpoint.node == suspect.endpoint.node,
                    port.rail_key() != suspect.rail_key(),
                    port.leaf != suspect.leaf,
                    port.rack != suspect.rack,
                    *uses,
                )
            });
            picked.extend(best.map(|(port, uses)| {
                *uses += 1;
                *port
            }));
        }
        picked
    }
}
