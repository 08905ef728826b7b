//! What a vendor signs: each node's and port's result with its time, what the hardware is, and the
//! limits that it was judged by.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::fabric::transfers::Role;
use crate::fabric::{Fabric, HostPort, Node};
use crate::model::check::Check;
use crate::model::finding::Severity;
use crate::model::hostlist;
use crate::model::ids::NodeName;
use crate::model::limits::LIMITS;
use crate::model::open_fault::Repair;
use crate::model::subject::{PortId, Subject};
use crate::model::text::{figure, join};
use crate::rules::fault::Fault;
use crate::verdict::Verdict;
use crate::verdict::nodes::NodeFaults;
use crate::verdict::verified::Unshown;
use crate::words::{moment, verified};

/// Sixteen racks. Of more nodes than this, those that passed are only counted.
const MOST_NODES: usize = 288;

pub struct SignOff {
    pub nodes: Vec<NodeRow>,
    pub passed: BTreeSet<NodeName>,
    pub all: usize,
    /// What failed in an earlier run, and has been proved gone.
    pub repairs: Vec<RepairRow>,
    pub limits: Vec<LimitRow>,
    /// What `[severity]` and `[[expect]]` change, in words.
    pub settings: Vec<String>,
}

pub struct Outcome {
    /// A severity, "ok" or "unchecked".
    pub state: String,
    pub text: String,
}

pub struct NodeRow {
    pub name: String,
    pub outcome: Outcome,
    pub read_at: String,
    /// When its NVLink copies were made.
    pub copied_at: String,
    pub driver: String,
    /// Its chassis and slot, then each GPU's UUID.
    pub hardware: Vec<String>,
    pub ports: Vec<PortRow>,
}

pub struct PortRow {
    pub name: String,
    pub outcome: Outcome,
    pub far_end: String,
    pub rate: String,
    /// The last rates that it sent and received at.
    pub probed: String,
    pub probed_at: String,
    pub firmware: String,
    pub guid: String,
    pub serial: String,
}

pub struct RepairRow {
    pub nodes: String,
    pub fault: String,
    pub found_at: String,
    pub proved_at: String,
}

impl RepairRow {
    fn new(repair: &Repair) -> Self {
        Self {
            nodes: hostlist::fold(&repair.nodes),
            fault: format!("{} ({})", repair.text, repair.id),
            found_at: repair.seen_at.map_or("unknown".into(), moment),
            proved_at: repair.proved_at.map_or("unknown".into(), moment),
        }
    }
}

pub struct LimitRow {
    pub name: &'static str,
    pub value: String,
    pub meaning: &'static str,
    pub is_changed: bool,
}

const NOT_READ: &str = "not read";
const NOT_RUN: &str = "not run";

fn or_not_read(value: Option<impl ToString>) -> String {
    value.map_or(NOT_READ.into(), |value| value.to_string())
}

/// A fault outranks what was not checked, and only what has neither passes.
fn outcome<'f>(faults: impl Iterator<Item = &'f Fault>, lacking: Vec<Unshown>) -> Outcome {
    let faults = Vec::from_iter(faults);
    let mut ids = Vec::from_iter(faults.iter().map(|fault| match fault.silence {
        Some(_) => format!("{} (silenced)", fault.rule.id),
        None if fault.kept().is_some() => format!("{} (found earlier)", fault.rule.id),
        None => fault.rule.id.to_owned(),
    }));
    ids.dedup();
    let lacks = join(lacking.iter().map(verified::thing), ", ");
    match faults.iter().map(|fault| fault.severity).max() {
        Some(severity) => Outcome { state: severity.to_string(), text: ids.join(", ") },
        None if lacking.is_empty() => Outcome { state: "ok".into(), text: "passed".into() },
        None => Outcome { state: "unchecked".into(), text: format!("not checked: {lacks}") },
    }
}

struct Judged<'a> {
    fabric: &'a Fabric<'a>,
    verdict: &'a Verdict,
    node_faults: NodeFaults<'a>,
}

impl<'a> Judged<'a> {
    fn time(&self, check: Check, subject: Subject) -> Option<Timestamp> {
        self.verdict.coverage.when(check, &subject)?.at
    }

    /// Its own faults, and probes that were bad with it and that point at no one node.
    fn faults(&self, node: &NodeName) -> impl Iterator<Item = &'a Fault> {
        let is_its = |fault: &&Fault| {
            fault.names(node) || fault.blame.is_some() && !matches!(fault.subject, Subject::Link(_))
        };
        self.node_faults.around(node).filter(is_its)
    }

    fn node_outcome(&self, node: &Node) -> Outcome {
        let lacking = self.verdict.unverified(self.fabric, node.name);
        outcome(self.faults(node.name), lacking.into_iter().collect())
    }

    fn node(&self, node: &Node<'a>, rates: &Rates) -> NodeRow {
        let gpus = node.last_seen_gpus();
        let place = node.place_in_chassis().map(|place| place.to_string());
        let uuids = gpus.iter().filter_map(|gpu| gpu.uuid.get().cloned());
        NodeRow {
            name: node.name.to_string(),
            outcome: self.node_outcome(node),
            read_at: or_not_read(node.read_at().map(moment)),
            copied_at: self.time(Check::Copies, node.name.into()).map_or(NOT_RUN.into(), moment),
            driver: or_not_read(node.gpus.get().and_then(|gpus| gpus.driver.get())),
            hardware: place.into_iter().chain(uuids).collect(),
            ports: node.judged_ports().map(|port| self.port(node, port, rates)).collect(),
        }
    }

    fn port(&self, node: &Node<'a>, port: &HostPort<'a>, rates: &Rates) -> PortRow {
        let is_its = |fault: &&Fault| match &fault.subject {
            Subject::Link(own) | Subject::Port(own) => *own == port.id,
            Subject::Gpu(..) => false,
            _ if fault.ports.contains(&port.id) => true,
            _ => matches!(fault.rule.needs, Check::Probes | Check::GpuProbes | Check::Answer),
        };
        let probed_at = self.time(Check::Probes, Subject::Link(port.id.clone()));
        let lacking = self.verdict.unverified_port(self.fabric, port);
        let cable = self.fabric.cable(port.id.clone());
        let probed = Role::BOTH.map(|role| rates.get(&(&port.id, role)).copied());
        PortRow {
            name: port.label(),
            outcome: outcome(self.faults(node.name).filter(is_its), lacking),
            far_end: or_not_read(
                cable.second.as_ref().map(|it| self.fabric.port_name(it.id.clone())),
            ),
            rate: port.gbps().map_or("-".into(), |gbps| gbps.to_string()),
            probed: join(probed.map(|gbps| gbps.map_or("-".into(), figure)), " / "),
            probed_at: probed_at.map_or(NOT_RUN.into(), moment),
            firmware: or_not_read(port.adapter.firmware.get()),
            guid: or_not_read(node.port_name(port).guid),
            serial: or_not_read(cable.ends().find_map(|end| end.serial())),
        }
    }
}

type Rates<'a> = HashMap<(&'a PortId, Role), f64>;

/// Each port's best rate since its node's last run began, since a bad peer slows a sound port.
fn best_rates<'a>(fabric: &'a Fabric<'a>) -> Rates<'a> {
    let mut best = HashMap::new();
    for transfer in fabric.transfers().iter().filter(|it| !it.probe.is_loopback()) {
        let Some(gbps) = transfer.probe.gbps else { continue };
        for role in Role::BOTH {
            let node = fabric.node(transfer.node(role));
            let run = node.and_then(|node| node.ports_reading_at(transfer.probe.time)?.time);
            let known = best.entry((transfer.port(role), role)).or_insert((run, gbps));
            if (run, gbps) > *known {
                *known = (run, gbps);
            }
        }
    }
    best.into_iter().map(|(key, (_, gbps))| (key, gbps)).collect()
}

fn settings_in_words(fabric: &Fabric) -> Vec<String> {
    let severities = fabric.settings.severity.iter();
    let mut lines =
        Vec::from_iter(severities.map(|(id, severity)| format!("{id} counts as {severity}.")));
    for entry in fabric.settings.expect.iter() {
        let nodes = entry.nodes.clone().map_or("every node".into(), String::from);
        for (what, gbps) in [
            ("Ports", entry.rate_gbps),
            ("PCIe", entry.pcie_gbps),
            ("Uplinks", entry.uplink_gbps),
            ("Core links", entry.core_gbps),
        ] {
            lines.extend(gbps.map(|gbps| format!("{what} on {nodes}: {gbps} Gb/s.")));
        }
        for (what, pin) in [("Firmware", &entry.firmware), ("GPU driver", &entry.driver)] {
            lines.extend(
                pin.iter().map(|pin| format!("{what} on {nodes}: {}.", pin.all().join(" or "))),
            );
        }
    }
    lines
}

impl SignOff {
    pub fn new<'a>(fabric: &'a Fabric<'a>, verdict: &'a Verdict, repairs: Vec<Repair>) -> Self {
        let judged = Judged { fabric, verdict, node_faults: NodeFaults::new(verdict) };
        let has_passed = |node: &&Node| judged.node_outcome(node).state == "ok";
        let all = fabric.nodes.len();
        let mut listed =
            Vec::from_iter(fabric.nodes.iter().filter(|it| all <= MOST_NODES || !has_passed(it)));
        if listed.len() > MOST_NODES {
            let worst = |node: &Node| judged.faults(node.name).map(|it| it.severity).max();
            listed.sort_by_key(|node| std::cmp::Reverse(worst(node).unwrap_or(Severity::Info)));
            listed.truncate(MOST_NODES);
        }
        let rates = best_rates(fabric);
        let mut values = fabric.settings.limits.clone();
        let limits = LIMITS.iter().map(|limit| LimitRow {
            name: limit.name,
            value: format!("{:?}", (limit.field)(&mut values)),
            meaning: limit.meaning,
            is_changed: fabric.settings.changed.contains(limit.name),
        });
        Self {
            nodes: listed.into_iter().map(|node| judged.node(node, &rates)).collect(),
            passed: fabric.nodes.iter().filter(has_passed).map(|node| node.name.clone()).collect(),
            all,
            repairs: repairs.iter().map(RepairRow::new).collect(),
            limits: limits.collect(),
            settings: settings_in_words(fabric),
        }
    }
}
