//! Finds what each bad probe points at. The good partner of a bad port is never blamed.

use std::collections::{BTreeMap, BTreeSet};

use super::grade::Fault;
use super::results::{Record, Results, roles};
use crate::fabric::Fabric;
use crate::model::finding::PortName;
use crate::model::ids::{Guid, NodeName};
use crate::model::probe::{Endpoint, Probe, Purpose};
use crate::model::rules;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Culprit<'a> {
    Port(&'a Endpoint),
    Node(&'a NodeName),
    Leaf(Guid),
    Fabric,
    /// One of these two ports, or the path between them.
    Either([&'a Endpoint; 2]),
    /// Both ports pass with others, so it lies between them, or comes and goes.
    Path([&'a Endpoint; 2]),
    Contention,
}

pub type Bad<'a> = (&'a Probe, &'a Fault);

/// Whether one end of a probe, in its role, is to blame.
type EndTest<'a> = dyn Fn(&(&Endpoint, usize)) -> bool + 'a;

/// `signs` holds the ports that other rules have found at fault.
pub fn assign<'a>(
    fabric: &Fabric,
    results: &'a Results<'a>,
    signs: &BTreeSet<PortName>,
) -> Vec<(Culprit<'a>, Bad<'a>)> {
    let is_out = |port: &Endpoint| {
        fabric.port(port).is_none_or(|(node, port)| node.gap.is_some() || !port.port.is_active())
    };
    let has_sign = |port: &Endpoint| {
        fabric.port(port).is_some_and(|(node, port)| signs.contains(&node.port_name(port)))
    };
    let leaf = |port: &Endpoint| fabric.wiring.far_end(fabric.port(port)?.1).map(|end| end.guid);
    // It fails with more good peers than it passes with, and no less so when tested alone.
    let is_guilty = |&(port, role): &(&Endpoint, usize), record: &Record| {
        let good_peers = record
            .failed_with
            .iter()
            .filter(|peer| results.has_passed(peer, 1 - role) && !is_out(peer));
        let at_home = |peer: &&Endpoint| leaf(port).is_some() && leaf(peer) == leaf(port);
        let fine_at_home =
            record.passed_with.iter().any(at_home) && !record.failed_with.iter().any(at_home);
        good_peers.count() > record.passed_with.len()
            && !fine_at_home
            && record.retests_failed >= record.retests_passed
    };
    let guilty: BTreeSet<_> = results
        .records
        .iter()
        .filter(|(key, record)| !record.failed_with.is_empty() && is_guilty(key, record))
        .map(|(key, _)| *key)
        .collect();
    let (mut blamed, mut open) = (Vec::new(), Vec::new());
    for bad in results.bad() {
        let tests: [&EndTest; 5] = [
            &|(port, _)| bad.0.is_loopback() || is_out(port),
            &|end| guilty.contains(end),
            &|&(port, role)| has_sign(port) && !results.has_passed(port, role),
            // Packets are found damaged where they arrive.
            &|&(port, role)| has_sign(port) && role == 1 && bad.1.rule.id == rules::PROBE_LOSS.id,
            &|(port, _)| has_sign(port),
        ];
        let ends = tests
            .iter()
            .map(|test| roles(bad.0).into_iter().filter(|end| test(end)).collect::<Vec<_>>())
            .find(|ends| !ends.is_empty());
        match ends {
            Some(ends) => {
                blamed.extend(ends.into_iter().map(|(port, _)| (Culprit::Port(port), bad)))
            }
            None => open.push(bad),
        }
    }
    let ports: BTreeSet<_> = blamed
        .iter()
        .filter_map(
            |(culprit, _)| if let Culprit::Port(port) = culprit { Some(*port) } else { None },
        )
        .collect();
    for (culprit, _) in &mut blamed {
        let Culprit::Port(port) = *culprit else { continue };
        let own: Vec<_> = fabric
            .node(&port.node)
            .iter()
            .flat_map(|node| node.judged_ports().map(|port| node.endpoint(port)))
            .collect();
        if own.len() > 1
            && own.iter().all(|port| ports.contains(port) && !has_sign(port) && !is_out(port))
        {
            *culprit = Culprit::Node(&port.node);
        }
    }
    let leaves = bad_leaves(results, &open, &leaf);
    let failed_alone: BTreeSet<_> = open
        .iter()
        .filter(|(probe, _)| probe.purpose == Purpose::Retest)
        .flat_map(|(probe, _)| [&probe.from, &probe.to])
        .collect();
    let leaves_failed_alone: BTreeSet<_> =
        failed_alone.iter().filter_map(|port| leaf(port)).collect();
    let retested = results.graded.iter().any(|(probe, _)| probe.purpose == Purpose::Retest);
    let rest = open.iter().map(|&(probe, fault)| {
        let ends = [(&probe.from).min(&probe.to), (&probe.from).max(&probe.to)];
        let bad_leaf = ends.iter().filter_map(|port| leaf(port)).find(|leaf| leaves.contains(leaf));
        let cleared = roles(probe).iter().all(|&(port, role)| results.has_passed(port, role));
        let also_alone = ends.iter().any(|port| {
            failed_alone.contains(port)
                || leaf(port).is_some_and(|leaf| leaves_failed_alone.contains(&leaf))
        });
        let culprit = match bad_leaf {
            _ if results.is_mostly_bad() => Culprit::Fabric,
            _ if cleared && retested && !also_alone && fault.rule.id == rules::PROBE_SLOW.id => {
                Culprit::Contention
            }
            Some(leaf) => Culprit::Leaf(leaf),
            None if cleared => Culprit::Path(ends),
            None => Culprit::Either(ends),
        };
        (culprit, (probe, fault))
    });
    blamed.into_iter().chain(rest).collect()
}

/// A leaf is bad when most of its probes with other leaves are, and those leaves pass with each
/// other. So is one on which no port passes at all.
fn bad_leaves(
    results: &Results,
    open: &[Bad],
    leaf: &dyn Fn(&Endpoint) -> Option<Guid>,
) -> BTreeSet<Guid> {
    let (mut passed, mut failed) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    let passes =
        results.graded.iter().filter(|(_, grade)| grade.is_pass()).map(|(probe, _)| (*probe, true));
    for (probe, pass) in passes.chain(open.iter().map(|(probe, _)| (*probe, false))) {
        if let (Some(a), Some(b)) = (leaf(&probe.from), leaf(&probe.to)) {
            let peers = if pass { &mut passed } else { &mut failed };
            [(a, b), (b, a)]
                .into_iter()
                .for_each(|(own, other)| peers.entry(own).or_default().push(other));
        }
    }
    let away =
        |own: Guid| passed.get(&own).into_iter().flatten().filter(move |other| **other != own);
    let is_bad = |own: Guid, others: &[Guid]| {
        let sound =
            others.iter().filter(|&&other| other != own && away(other).any(|third| *third != own));
        sound.count() > away(own).count()
            || !passed.contains_key(&own)
                && others.iter().filter(|other| **other == own).count() > 4
    };
    failed.iter().filter(|(own, others)| is_bad(**own, others)).map(|(own, _)| *own).collect()
}
