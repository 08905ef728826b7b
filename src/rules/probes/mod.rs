//! Rules about probes: each one's grade, and which ports were probed. What a bad probe points at
//! depends on the other faults, so `verdict::blame` decides that.

pub mod grade;
pub mod results;

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::Found;
use super::coverage::{Skip, When};
use super::fault::Fault;
use crate::fabric::Fabric;
use crate::fabric::transfers::Role;
use crate::model::check::Check;
use crate::model::finding::Severity;
use crate::model::probe::Probe;
use crate::model::rules;
use crate::model::subject::{PortId, Subject};
use grade::{Flaw, Grade, NotRun};
pub use results::Results;

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// The worst of the `bad` probes that point at this subject, out of `all`.
    Blamed {
        place: Place,
        worst: Box<Trial>,
        bad: usize,
        all: usize,
    },
    Trial(Box<Trial>),
    NotRun {
        probe: Box<Probe>,
        why: NotRun,
    },
    Unprobed {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub probe: Probe,
    pub flaw: Flaw,
}

/// Where some bad probes point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// In this role only, or in both.
    Port(Option<Role>),
    Node,
    Leaf,
    Fabric,
    /// One of the two ports, or the path between them.
    Either,
    /// Both ports pass with others, so it lies between them, or comes and goes.
    Path,
    Contention,
}

/// A port that is quick to answer can still be slow to send, so neither kind clears the other.
pub fn by_kind<'a>(fabric: &'a Fabric<'a>) -> [Results<'a>; 2] {
    [false, true]
        .map(|latency| Results::new(fabric, |probe| probe.workload.is_latency() == latency))
}

pub fn judge<'a>(fabric: &'a Fabric<'a>, kinds: &[Results<'a>], found: &mut Found) {
    for results in kinds {
        cover_ports(results, found);
        for graded in &results.graded {
            let probe = graded.transfer.probe;
            match &graded.grade {
                Grade::NotRun(why) => found.add(probe_not_run(probe, why)),
                Grade::Unrated(why) => found.coverage.skip_everywhere(Skip::ProbeRates(*why)),
                Grade::Good | Grade::Bad(_) => {}
            }
        }
    }
    cover_nodes(fabric, found);
    skip_absent_shards(fabric, found);
    for gap in &fabric.snapshot.unprobed {
        // An old probe does not make up for one that could not be run.
        let was_probed = |node| {
            found
                .coverage
                .when(Check::Probes, &Subject::from(node))
                .is_some_and(|when| !fabric.is_stale(when.at))
        };
        let Some(node) = gap.node.as_ref().filter(|node| !was_probed(*node)) else { continue };
        let seen = Seen::Unprobed { reason: gap.reason.clone() };
        found.add(Fault::new(&rules::PROBE_NOT_RUN, node.into(), Severity::Unknown, seen));
    }
}

fn probe_not_run(probe: &Probe, why: &NotRun) -> Fault {
    let node = probe.not_run_on.as_ref().unwrap_or(&probe.from.node);
    let seen = Seen::NotRun { probe: Box::new(probe.clone()), why: why.clone() };
    Fault::new(&rules::PROBE_NOT_RUN, node.into(), Severity::Unknown, seen)
}

/// A port is covered once it has both sent and received across its cable.
fn cover_ports(results: &Results, found: &mut Found) {
    let mut newest = HashMap::<&PortId, [Option<Timestamp>; 2]>::new();
    for graded in results.graded.iter().filter(|graded| !matches!(graded.grade, Grade::NotRun(_))) {
        let probe = graded.transfer.probe;
        found.coverage.ran(Check::Transfers, &probe.from.node, Some(probe.time));
        found.coverage.ran(Check::Transfers, &probe.to.node, Some(probe.time));
        if probe.is_loopback() {
            found.coverage.skip(Skip::Loopback, &probe.from.node);
            continue;
        }
        for role in Role::BOTH {
            let time = &mut newest.entry(graded.transfer.port(role)).or_default()[role as usize];
            *time = Some(probe.time).max(*time);
        }
    }
    for (port, [sent, received]) in newest {
        let both = sent.min(received).map(|time| Some(time).into());
        found.coverage.ran_if(Check::Probes, Subject::Link(port.clone()), both);
    }
}

fn cover_nodes(fabric: &Fabric, found: &mut Found) {
    let coverage = &mut found.coverage;
    for node in &fabric.nodes {
        let ports = node
            .judged_ports()
            .map(|port| coverage.when(Check::Probes, &Subject::Link(port.id.clone())));
        match When::of_all(ports) {
            Some(when) => coverage.ran(Check::Probes, node.name, when),
            None if fabric.snapshot.probes.is_empty() => coverage.skip_everywhere(Skip::NoProbes),
            None if node.gap.is_none() => coverage.skip(Skip::SomePortsUnprobed, node.name),
            None => {}
        }
    }
    if fabric.transfers().len() < fabric.snapshot.probes.len() {
        coverage.skip_everywhere(Skip::ProbesOfOtherAdapters);
    }
}

fn skip_absent_shards(fabric: &Fabric, found: &mut Found) {
    let shards = &fabric.snapshot.shards;
    for of in BTreeSet::from_iter(shards.iter().map(|(_, of)| *of)) {
        let absent: Vec<_> = (1..=of).filter(|number| !shards.contains(&(*number, of))).collect();
        if !absent.is_empty() {
            found.coverage.skip_everywhere(Skip::Shards { absent, of });
        }
    }
}
