//! What changed between two snapshots, and whether a repair worked.

mod changes;
mod proof;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::{Fabric, window};
use crate::health::coverage::Check;
use crate::health::{self, Verdict};
use crate::model::finding::{Finding, Severity};
use crate::model::rules;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use changes::{Change, CounterRate, changes, rates};
use proof::could_show;

#[derive(Default, Serialize, JsonSchema)]
pub struct Diff {
    pub changes: Vec<Change>,
    /// Of the error counters that rose between the two.
    pub rates: Vec<CounterRate>,
    pub new: Vec<Finding>,
    pub fixed: Vec<Finding>,
    pub still_there: Vec<Finding>,
    /// They are gone, but the new snapshot could not have shown them.
    pub not_checked: Vec<Finding>,
}

/// The new snapshot, after as much of the old one as gives it a past. If it has a window of its
/// own, the old counters stay out, since they would count the errors from before the repair.
pub fn joined(old: &Snapshot, new: &Snapshot, with_counters: bool) -> Snapshot {
    let mut past = window::latest(old);
    let sources: BTreeSet<_> = new
        .readings
        .iter()
        .filter(|reading| reading.time.is_some())
        .map(|reading| (&reading.node, reading.source as u8))
        .collect();
    past.readings.retain(|reading| {
        with_counters && sources.contains(&(&reading.node, reading.source as u8))
    });
    let subnets = past.subnets.into_iter().filter(|subnet| {
        new.subnets.iter().any(|swept| {
            swept.sweep.is_some()
                && subnet.devices.iter().any(|device| swept.device(device.guid).is_some())
        })
    });
    let subnets = subnets
        .map(|subnet| if with_counters { subnet } else { subnet.without_counters() })
        .collect();
    let mut joined = Snapshot {
        readings: past.readings,
        subnets,
        simulated: old.simulated,
        ..Snapshot::default()
    };
    joined.absorb(new.clone());
    joined.normalise();
    joined
}

pub fn has_window(snapshot: &Snapshot, settings: &Settings) -> bool {
    let coverage =
        health::judge(&Fabric::new(snapshot, settings), &[health::COUNTERS, health::SUBNET]).ledger;
    coverage.swept.is_some_and(|swept| swept.counters > 0)
        || snapshot.readings.iter().any(|reading| coverage.has(Check::Counters, &reading.node))
}

/// `after` is the new snapshot as it is judged, and `across` spans both.
pub fn diff(before: &Fabric, after: &Fabric, across: &Fabric, verdict: &Verdict) -> Diff {
    let above_info = |findings: &[Finding]| {
        Vec::from_iter(findings.iter().filter(|finding| finding.severity > Severity::Info).cloned())
    };
    let (old, new) = (
        above_info(&health::judge(before, health::EVERYTHING).findings),
        above_info(&verdict.findings),
    );
    let [had, has] =
        [&old, &new].map(|findings| findings.iter().flat_map(marks).collect::<BTreeSet<_>>());
    let (still_there, new) =
        new.into_iter().partition(|finding| marks(finding).iter().all(|mark| had.contains(mark)));
    let gone =
        old.into_iter().filter(|finding| marks(finding).iter().all(|mark| !has.contains(mark)));
    let (fixed, not_checked) =
        gone.partition(|finding| could_show(finding, before, after, &verdict.ledger));
    Diff {
        changes: changes(before, after),
        rates: rates(across),
        new,
        fixed,
        still_there,
        not_checked,
    }
}

fn is_of_cable(finding: &Finding) -> bool {
    finding.is_cable_sign()
        || finding.is(&rules::LIFETIME_ERRORS)
        || finding.is(&rules::COUNTER_SATURATED)
}

/// What makes a finding the same one. A cable that shows another sign is not mended.
fn marks(finding: &Finding) -> Vec<(&'static str, String)> {
    let id = if is_of_cable(finding) { "cable" } else { finding.id };
    match (&finding.nodes[..], &finding.ports[..]) {
        ([] | [_], [port, ..]) => vec![(id, format!("{} {}", port.name, port.port))],
        ([], []) => vec![(id, finding.text.replace(|c: char| c.is_ascii_digit(), ""))],
        (nodes, ports) => nodes
            .iter()
            .map(|node| {
                (
                    id,
                    ports
                        .iter()
                        .find(|port| port.name.starts_with(&format!("{node} ")))
                        .map_or(node.to_string(), |port| format!("{} {}", port.name, port.port)),
                )
            })
            .collect(),
    }
}
