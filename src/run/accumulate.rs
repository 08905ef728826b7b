//! Joins a bring-up of some nodes to the earlier one of their rack. What an earlier run found goes
//! only where this run has looked again.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;

use crate::fabric::Fabric;
use crate::fabric::transfers::{Role, Transfer};
use crate::model::check::Check;
use crate::model::ids::NodeName;
use crate::model::probe::{Endpoint, Probe, Purpose};
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::model::subject::Subject;
use crate::model::subnet::End;
use crate::model::value::Value;
use crate::rules::probes::by_kind;
use crate::rules::{EVERYTHING, fault::Fault};
use crate::verdict;

fn nodes_in(snapshot: &Snapshot) -> BTreeSet<NodeName> {
    let unreachable = snapshot.gaps.iter().filter_map(|gap| gap.node.as_ref());
    snapshot.readings.iter().map(|reading| &reading.node).chain(unreachable).cloned().collect()
}

/// Gives the nodes that only the earlier run has. With none, this run stands alone.
pub fn carry_over(
    mut earlier: Snapshot,
    now: &mut Snapshot,
    forgotten: &BTreeSet<NodeName>,
    settings: &Settings,
) -> BTreeSet<NodeName> {
    let asked = nodes_in(now);
    let carried = &(&nodes_in(&earlier) - &asked) - forgotten;
    if carried.is_empty() || earlier.simulated != now.simulated {
        return BTreeSet::new();
    }
    earlier.normalise();
    let outdated = outdated_probes(&earlier, now, settings);
    earlier.probes.retain(|probe| !outdated.contains(&ProbeKey::of(probe)));
    let renewed = renewed(&earlier, now, settings);
    forget_counters(&mut earlier, &renewed);
    forget_nodes(&mut earlier, forgotten);
    for gaps in [&mut earlier.gaps, &mut earlier.unprobed] {
        gaps.retain(|gap| gap.node.as_ref().is_some_and(|node| carried.contains(node)));
    }
    earlier.gpu_gaps.retain(|gap| carried.contains(&gap.gpu.node));
    // Files have no time, so those of this run replace them.
    if now.subnets.iter().any(|subnet| subnet.sweep.is_none()) || !now.listings.is_empty() {
        earlier.subnets.retain(|subnet| subnet.sweep.is_some());
        earlier.listings.clear();
    }
    earlier.route_dumps.clear();
    earlier.not_swept = None;
    earlier.interrupted = false;
    earlier.arrival = Default::default();
    now.absorb(earlier);
    now.normalise();
    carried
}

fn forget_nodes(snapshot: &mut Snapshot, nodes: &BTreeSet<NodeName>) {
    snapshot.readings.retain(|reading| !nodes.contains(&reading.node));
    snapshot.probes.retain(|it| !nodes.contains(&it.from.node) && !nodes.contains(&it.to.node));
    snapshot.copies.retain(|copy| copy.ends().iter().all(|gpu| !nodes.contains(&gpu.node)));
}

/// An old reading still shows what the node had, and which adapter an old probe used.
fn forget_counters(snapshot: &mut Snapshot, Renewed { nodes, ports }: &Renewed) {
    snapshot.readings.retain(|reading| reading.time.is_some() || !nodes.contains(&reading.node));
    for reading in snapshot.readings.iter_mut().filter(|reading| nodes.contains(&reading.node)) {
        reading.forget_counters();
    }
    for subnet in snapshot.subnets.iter_mut() {
        for end in ports {
            let Some(port) = subnet.port_mut(*end) else { continue };
            port.counters = Value::NotRead;
            port.phy = Value::NotRead;
        }
    }
}

/// What this run has watched anew under load. The link-down of a repair, and the errors that led to
/// it, are no longer held against these.
struct Renewed {
    nodes: BTreeSet<NodeName>,
    /// Both ends of their cables as sweeps have them, where this run swept them too.
    ports: Vec<End>,
}

fn renewed(earlier: &Snapshot, now: &Snapshot, settings: &Settings) -> Renewed {
    let before = Fabric::without_past(earlier, settings);
    let after = Fabric::without_past(now, settings);
    let coverage = verdict::weigh(&after, EVERYTHING).coverage;
    let mut renewed = Renewed { nodes: BTreeSet::new(), ports: Vec::new() };
    for node in after.answering() {
        let was_read_at = before.node(node.name).and_then(|node| node.read_at());
        let was_watched = [Check::Probes, Check::Counters].map(|it| coverage.has(it, node.name));
        if was_watched.contains(&false) || node.read_at() <= was_read_at {
            continue;
        }
        renewed.nodes.insert(node.name.clone());
        for port in node.judged_ports() {
            for end in after.cable(port.id.clone()).ends() {
                if coverage.when(Check::Counters, &Subject::Port(end.id.clone())).is_some() {
                    renewed.ports.extend(end.as_read());
                }
            }
        }
    }
    renewed
}

#[derive(PartialEq, Eq, Hash)]
struct ProbeKey {
    time: Timestamp,
    ends: [Endpoint; 2],
}

impl ProbeKey {
    fn of(probe: &Probe) -> Self {
        Self { time: probe.time, ends: [probe.from.clone(), probe.to.clone()] }
    }
}

/// A port in one role, under one kind of load. A short probe does not stand for a soak.
#[derive(PartialEq, Eq, Hash)]
struct Exercise<'a> {
    port: &'a Endpoint,
    role: Role,
    is_on_gpu: bool,
    is_latency: bool,
    is_soak: bool,
}

impl<'a> Exercise<'a> {
    fn of(probe: &'a Probe, role: Role) -> Self {
        Self {
            port: if role == Role::Sender { &probe.from } else { &probe.to },
            role,
            is_on_gpu: probe.workload.is_on_gpu(),
            is_latency: probe.workload.is_latency(),
            is_soak: probe.purpose == Purpose::Soak,
        }
    }
}

fn is_blamed(faults: &[Fault], transfer: &Transfer, role: Role) -> bool {
    faults.iter().filter(|fault| fault.blame.is_some()).any(|fault| match &fault.subject {
        Subject::Link(port) | Subject::Port(port) => port == transfer.port(role),
        Subject::Node(_) | Subject::Group => fault.names(transfer.node(role)),
        _ => false,
    })
}

/// The bad probes whose culprits have been probed again. Where neither end was blamed, both must be.
fn outdated_probes(earlier: &Snapshot, now: &Snapshot, settings: &Settings) -> HashSet<ProbeKey> {
    let fabric = Fabric::without_past(earlier, settings);
    let faults = verdict::weigh(&fabric, EVERYTHING).faults;
    let last = earlier.probes.last().map(|probe| probe.time);
    let new = now.probes.iter().filter(|it| it.not_run_on.is_none() && Some(it.time) > last);
    let new = new.filter(|probe| !probe.is_loopback());
    let again: HashSet<_> =
        new.flat_map(|it| Role::BOTH.map(|role| Exercise::of(it, role))).collect();
    let mut outdated = HashSet::new();
    for results in by_kind(&fabric) {
        for (transfer, _) in results.bad() {
            let blamed = Role::BOTH.into_iter().filter(|role| is_blamed(&faults, transfer, *role));
            let mut suspects = Vec::from_iter(blamed);
            if suspects.is_empty() {
                suspects.extend(Role::BOTH);
            }
            if suspects.iter().all(|role| again.contains(&Exercise::of(transfer.probe, *role))) {
                outdated.insert(ProbeKey::of(transfer.probe));
            }
        }
    }
    for probe in &earlier.probes {
        let ends = Role::BOTH.map(|role| Exercise::of(probe, role));
        let mut not_run =
            ends.iter().filter(|end| probe.not_run_on.as_ref() == Some(&end.port.node));
        if not_run.any(|end| again.contains(end)) {
            outdated.insert(ProbeKey::of(probe));
        }
    }
    outdated
}
