//! Keeps probes off the nodes that are in use, with or without a scheduler.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::Run;
use crate::collect::protocol::group::Task;
use crate::collect::protocol::{Reply, Request, Use, Watch, WatchedPort};
use crate::collect::usage::FULL_WINDOW;
use crate::collect::{NoReply, interrupt};
use crate::fabric::{Fabric, HostPort};
use crate::model::ids::NodeName;
use crate::model::probe::Endpoint;
use crate::model::snapshot::Gap;
use crate::model::text::figure;

/// Between two rounds. It is enough to see a job that has begun to fill a link.
const SHORT_WINDOW: Duration = Duration::from_millis(100);
/// What an agent needs beyond its waits for NVML and for the ports.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Usage {
    /// None until the first look.
    pub ports: Option<BTreeMap<NodeName, Vec<WatchedPort>>>,
    /// Those that `--device` names, which need not be compute ports.
    named_ports: BTreeSet<Endpoint>,
    pub looked_at: BTreeMap<NodeName, Timestamp>,
    /// A job has lulls, so a node that has shown one is left out for the rest of the run.
    pub found: BTreeMap<NodeName, String>,
    /// Those that came into use during the run, each with when it was last seen idle.
    pub disturbed: BTreeMap<NodeName, Timestamp>,
}

impl Run<'_> {
    /// Those of these nodes that may not be probed now, each with the reason. They are noted as not
    /// probed. It needs a reading of the ports, and no probe may be running.
    pub fn off_limits<'n>(
        &mut self,
        nodes: impl IntoIterator<Item = &'n NodeName>,
    ) -> BTreeMap<NodeName, String> {
        if self.context.cluster.allows_busy() {
            return BTreeMap::new();
        }
        let nodes =
            BTreeSet::from_iter(nodes.into_iter().filter(|it| !self.pool.lost.contains(it)));
        let mut refused = self.context.cluster.not_idle(&self.host_names(&nodes));
        let open = nodes
            .iter()
            .copied()
            .filter(|node| !refused.contains_key(node) && !self.usage.found.contains_key(node));
        self.look_at_all(Vec::from_iter(open.cloned()));
        for (node, reason) in self.usage.found.iter().filter(|(node, _)| nodes.contains(node)) {
            refused.entry(node.clone()).or_insert_with(|| reason.clone());
        }
        self.note_refused(&refused);
        refused
    }

    pub(super) fn look_at_all(&mut self, nodes: Vec<NodeName>) {
        if self.groups.is_some() {
            self.delegate_shares(nodes, |node| node, Task::Look);
            return;
        }
        let mut open = Vec::from_iter(&nodes);
        open.sort_by_key(|node| self.pool.get(node).is_none());
        let mut rest = &open[..];
        while !rest.is_empty() {
            let (wave, later) = rest.split_at(rest.len().min(self.pool.capacity));
            if self.connect_to(&wave.iter().copied().collect()) {
                self.look_at(wave);
                rest = later;
            }
        }
    }

    /// It needs a reading of the ports.
    pub(super) fn choose_ports_to_watch(&mut self) {
        if self.usage.ports.is_none() && !self.context.cluster.allows_busy() {
            self.usage.ports = Some(self.ports_to_watch());
        }
    }

    fn host_names(&self, nodes: &BTreeSet<&NodeName>) -> BTreeMap<NodeName, Option<String>> {
        let mut names = BTreeMap::from_iter(nodes.iter().map(|&node| (node.clone(), None)));
        for reading in &self.snapshot.readings {
            if let Some((host, name)) = reading.host.as_ref().zip(names.get_mut(&reading.node)) {
                name.clone_from(&host.name);
            }
        }
        names
    }

    /// Each node keeps only its latest refusal, which no earlier probe makes up for.
    fn note_refused(&mut self, refused: &BTreeMap<NodeName, String>) {
        let time = Some(self.context.cluster.now());
        let gaps = &mut self.snapshot.unprobed;
        gaps.retain(|gap| gap.node.as_ref().is_none_or(|node| !refused.contains_key(node)));
        gaps.extend(refused.iter().map(|(node, why)| Gap {
            host_limit: None,
            node: Some(node.clone()),
            file: None,
            time,
            reason: format!("not probed: {why}; --allow-busy probes it anyway"),
        }));
    }

    /// Every node is asked before any is waited for, so that they are watched together.
    fn look_at(&mut self, nodes: &[&NodeName]) {
        let ports = self.usage.ports.take().unwrap_or_else(|| self.ports_to_watch());
        let patience = self.nvml_deadline;
        let mut asked = Vec::new();
        for &node in nodes {
            let Some(agent) = self.pool.get(node) else { continue };
            let idle_at = self.usage.looked_at.insert(node.clone(), self.context.cluster.now());
            let watch = Watch {
                places: self.context.places.clone(),
                ports: ports.get(node).cloned().unwrap_or_default(),
                window: if idle_at.is_none() { FULL_WINDOW } else { SHORT_WINDOW },
                patience,
            };
            asked.push((
                node,
                idle_at,
                agent.start(Request::ReadUse(watch), patience + TIME_TO_ANSWER),
            ));
        }
        let mut disturbed = BTreeMap::new();
        for (node, idle_at, wait) in asked {
            if let Some(reason) = reason(wait()).filter(|_| !interrupt::is_raised()) {
                self.usage.found.insert(node.clone(), reason);
                disturbed.extend(idle_at.map(|time| (node.clone(), time)));
            }
        }
        self.usage.ports = Some(ports);
        self.drop_rates(disturbed);
    }

    /// Since each of these nodes was last seen idle, a job may have slowed its probes. Errors stay.
    pub(super) fn drop_rates(&mut self, disturbed: BTreeMap<NodeName, Timestamp>) {
        if disturbed.is_empty() {
            return;
        }
        let idle_at = &disturbed;
        self.snapshot.probes.retain(|probe| {
            probe.error.is_some()
                || !is_since(idle_at, [&probe.from.node, &probe.to.node], probe.time)
        });
        self.snapshot.copies.retain(|copy| {
            copy.error.is_some() || !is_since(idle_at, copy.ends().map(|gpu| &gpu.node), copy.time)
        });
        self.usage.disturbed.extend(disturbed);
    }

    pub(super) fn also_watch(&mut self, ports: impl IntoIterator<Item = Endpoint>) {
        self.usage.named_ports.extend(ports);
        self.usage.ports = None;
    }

    /// A storage or management port carries traffic on an idle node too.
    fn ports_to_watch(&self) -> BTreeMap<NodeName, Vec<WatchedPort>> {
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let share = self.context.settings.limits.in_use_share;
        let of_nodes = fabric.answering().map(|node| {
            let ports = node.ports.iter().filter(|port| {
                port.port.is_active()
                    && (port.judged || self.usage.named_ports.contains(&node.endpoint(port)))
            });
            (node.name.clone(), ports.map(|port| watched(port, share)).collect())
        });
        of_nodes.collect()
    }
}

fn is_since(times: &BTreeMap<NodeName, Timestamp>, ends: [&NodeName; 2], time: Timestamp) -> bool {
    ends.iter().any(|node| times.get(*node).is_some_and(|since| time >= *since))
}

fn watched(port: &HostPort, share: f64) -> WatchedPort {
    const USUAL_GBPS: f64 = 100.0;
    let gbps = port.port.rate.get().map_or(USUAL_GBPS, |rate| rate.gbps);
    WatchedPort {
        device: port.adapter.name.clone(),
        port: port.port.number,
        idle_gbps: share * gbps,
    }
}

/// None for a node that is idle, or whose agent has ended. The probe itself then says how.
fn reason(reply: Result<Reply, NoReply>) -> Option<String> {
    Some(match reply {
        Ok(Reply::Use(sign)) => match sign? {
            Use::Processes { gpu, count: 1 } => {
                format!("it is in use: a process runs on GPU {gpu}")
            }
            Use::Processes { gpu, count } => {
                format!("it is in use: {count} processes run on GPU {gpu}")
            }
            Use::Traffic { device, port, gbps } => {
                format!("it is in use: {device} port {port} carries {} Gb/s", figure(gbps))
            }
            Use::Unknown => "NVML did not say whether it runs a job".into(),
        },
        Ok(_) | Err(NoReply::TimedOut(_) | NoReply::ThisHost { .. }) => {
            "it did not say whether it is in use".into()
        }
        Err(_) => return None,
    })
}
