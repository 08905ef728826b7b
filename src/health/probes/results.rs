//! The probes that still count, each graded by itself and against its peers.

use std::collections::{BTreeMap, BTreeSet};

use super::grade::{Fault, Grade, grade};
use crate::fabric::Fabric;
use crate::model::finding::Severity;
use crate::model::probe::{Endpoint, Probe, Purpose};
use crate::model::rules;
use crate::model::text::figure;

/// Fewer like probes than this are no yardstick.
const FEWEST_PEERS: usize = 6;

/// A port's record as a sender, or as a receiver.
#[derive(Default)]
pub struct Record<'a> {
    pub passed_with: BTreeSet<&'a Endpoint>,
    pub failed_with: BTreeSet<&'a Endpoint>,
    pub retests_passed: usize,
    pub retests_failed: usize,
}

pub struct Results<'a> {
    pub graded: Vec<(&'a Probe, Grade<'a>)>,
    /// By port and role: 0 sends, 1 receives.
    pub records: BTreeMap<(&'a Endpoint, usize), Record<'a>>,
    mostly_bad: bool,
}

pub fn roles(probe: &Probe) -> [(&Endpoint, usize); 2] {
    [(&probe.from, 0), (&probe.to, 1)]
}

impl<'a> Results<'a> {
    pub fn new(fabric: &Fabric<'a>, wanted: impl Fn(&Probe) -> bool) -> Self {
        // A pair that was probed again, as after a repair, is judged by its newest result.
        let mut loads = Vec::new();
        let mut key = |probe: &'a Probe| {
            let load = loads.iter().position(|load| *load == probe.workload).unwrap_or_else(|| {
                loads.push(probe.workload);
                loads.len() - 1
            });
            (
                &probe.from,
                &probe.to,
                load,
                probe.purpose,
                (probe.purpose == Purpose::Soak).then_some(probe.time),
            )
        };
        let newest: BTreeMap<_, _> = fabric
            .snapshot
            .probes
            .iter()
            .filter(|probe| wanted(probe))
            .map(|probe| (key(probe), probe))
            .collect();
        let (loads, mut graded): (Vec<_>, Vec<_>) =
            newest.into_iter().map(|(key, probe)| (key.2, (probe, grade(fabric, probe)))).unzip();
        against_peers(fabric, &loads, &mut graded);
        drop_outdated_retests(&mut graded);
        let mut records = BTreeMap::<_, Record>::new();
        for (probe, grade) in graded
            .iter()
            .filter(|(probe, grade)| !probe.is_loopback() && !matches!(grade, Grade::NotRun(..)))
        {
            for ((port, role), peer) in roles(probe).into_iter().zip([&probe.to, &probe.from]) {
                let record = records.entry((port, role)).or_default();
                let (peers, retests) = match grade.is_pass() {
                    true => (&mut record.passed_with, &mut record.retests_passed),
                    false => (&mut record.failed_with, &mut record.retests_failed),
                };
                peers.insert(peer);
                *retests += usize::from(probe.purpose == Purpose::Retest);
            }
        }
        let never_passed = records.values().filter(|record| record.passed_with.is_empty()).count();
        Self {
            mostly_bad: records.len() > 4 && 4 * never_passed > 3 * records.len(),
            graded,
            records,
        }
    }

    pub fn bad(&self) -> impl Iterator<Item = (&'a Probe, &Fault)> {
        self.graded.iter().filter_map(|(probe, grade)| {
            if let Grade::Bad(fault) = grade { Some((*probe, fault)) } else { None }
        })
    }

    pub fn has_passed(&self, port: &'a Endpoint, role: usize) -> bool {
        self.records.get(&(port, role)).is_some_and(|record| !record.passed_with.is_empty())
    }

    /// Few ports passed with anyone, so no one of them is the cause.
    pub fn is_mostly_bad(&self) -> bool {
        self.mostly_bad
    }
}

/// Like probes have the same load and the same rates at their ends. Their upper quartile is the
/// yardstick, since one bad port spoils the results of all its peers.
fn against_peers(fabric: &Fabric, loads: &[usize], graded: &mut [(&Probe, Grade)]) {
    let rate = |port| {
        fabric.port(port).and_then(|(_, port)| {
            Some((
                port.gbps()? as u64,
                port.adapter.pcie.get().map(|pcie| pcie.payload_gbps() as u64),
            ))
        })
    };
    let kinds: Vec<_> = graded
        .iter()
        .zip(loads)
        .map(|((probe, _), load)| {
            (load, rate(&probe.from), rate(&probe.to), probe.from.node == probe.to.node)
        })
        .collect();
    let mut rates = BTreeMap::<_, Vec<f64>>::new();
    for ((probe, grade), kind) in graded.iter().zip(&kinds) {
        if probe.purpose != Purpose::Retest
            && !probe.is_loopback()
            && !matches!(grade, Grade::NotRun(..))
        {
            rates.entry(kind).or_default().extend(probe.gbps);
        }
    }
    rates.retain(|_, rates| rates.len() >= FEWEST_PEERS);
    rates.values_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    let limits = &fabric.settings.limits;
    for ((probe, grade), kind) in graded.iter_mut().zip(&kinds) {
        let share = match grade {
            Grade::Good => limits.peer_share,
            Grade::Unrated(_) => limits.unrated_peer_share,
            _ => continue,
        };
        if let Some((gbps, usual)) =
            probe.gbps.zip(rates.get(kind).map(|rates| rates[rates.len() * 3 / 4]))
            && gbps < share * usual
        {
            let text = format!("{} Gb/s, where like probes reach {}", figure(gbps), figure(usual));
            let expected = format!("at least {} Gb/s", figure(share * usual));
            *grade = Grade::Bad(Fault {
                rule: &rules::PROBE_SLOW,
                severity: Severity::Warning,
                text,
                expected,
            });
        }
    }
}

/// A retest no longer counts once both its ends have passed in a later run.
fn drop_outdated_retests(graded: &mut Vec<(&Probe, Grade)>) {
    let mut passed = BTreeMap::new();
    for (probe, _) in
        graded.iter().filter(|(probe, grade)| probe.purpose == Purpose::Planned && grade.is_pass())
    {
        for role in roles(probe) {
            let newest = passed.entry((role, probe.workload.is_latency())).or_insert(probe.time);
            *newest = probe.time.max(*newest);
        }
    }
    graded.retain(|(probe, _)| {
        let later = |role| {
            passed.get(&(role, probe.workload.is_latency())).is_some_and(|time| *time > probe.time)
        };
        probe.purpose != Purpose::Retest || !roles(probe).into_iter().all(later)
    });
}
