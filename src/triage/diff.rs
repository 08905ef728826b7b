//! What changed between two snapshots, and whether a repair worked.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::{Fabric, window};
use crate::health::coverage::{Check, Ledger};
use crate::health::{self, Verdict};
use crate::model::counter::{Class, Counter};
use crate::model::finding::{Finding, PortName, Severity};
use crate::model::rules;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::model::subnet::End;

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

#[derive(Serialize, JsonSchema)]
pub struct Change {
    /// "link", "rate", "state", "adapter", "firmware" or "domain".
    pub kind: &'static str,
    pub subject: String,
    /// Null for what was not there.
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct CounterRate {
    pub port: PortName,
    pub counter: String,
    pub rise: u64,
    pub per_hour: f64,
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

fn could_show(finding: &Finding, before: &Fabric, after: &Fabric, ledger: &Ledger) -> bool {
    let (limits, id) = (&after.settings.limits, finding.id);
    let on_all = |check| {
        !finding.nodes.is_empty() && finding.nodes.iter().all(|node| ledger.has(check, node))
    };
    let ends: Vec<End> = before
        .wiring
        .peers
        .keys()
        .copied()
        .filter(|&end| finding.ports.contains(&before.port_name(end)))
        .collect();
    // A port's place on its switch outlasts the replacement of an adapter.
    let now = |end: End| {
        if before.wiring.is_switch(end.guid) {
            Some(end)
        } else {
            after.wiring.peers.get(before.wiring.peers.get(&end)?).copied()
        }
    };
    let is_linked = |end: End| {
        now(end).is_some_and(|end| {
            after.wiring.peers.contains_key(&end)
                && !after.wiring.lost.iter().any(|link| link.ends.contains(&end))
        })
    };
    let whole = after.wiring.current.iter().any(|subnet| {
        !subnet.partial && (subnet.sweep.is_some() || before.wiring.sweeps().next().is_none())
    });
    let is_state = [
        rules::PORT_DOWN.id,
        rules::PORT_RATE.id,
        rules::PORT_INIT.id,
        rules::PORT_MISSING.id,
        rules::PCIE_LINK.id,
        rules::PORTS_UNREADABLE.id,
    ]
    .contains(&id);
    let judged_there = |port: &PortName| {
        after.nodes.iter().filter(|node| finding.nodes.contains(node.name)).all(|node| {
            !port.name.starts_with(&format!("{} ", node.name))
                || node.judged_ports().any(|own| node.port_name(own).name == port.name)
        })
    };
    match id.split('-').next().unwrap_or_default() {
        _ if is_state => {
            on_all(Check::Ports)
                && finding.ports.iter().all(judged_there)
                && (id != rules::PORT_MISSING.id
                    || finding
                        .nodes
                        .iter()
                        .all(|node| after.node(node).is_some_and(|node| node.expected.ports_known)))
                || !ends.is_empty() && ends.iter().all(|&end| is_linked(end))
        }
        "probe" => {
            on_all(Check::Probes)
                || finding.nodes.is_empty()
                    && !finding.touches.is_empty()
                    && finding.touches.iter().all(|node| ledger.has(Check::Probes, node))
        }
        "ib" if id.starts_with("ib-phy") || id == rules::ICRC_ERRORS.id => on_all(Check::Phy),
        "ib" => {
            let was_swept = |end: &End| {
                before.wiring.swept(*end).is_some_and(|port| port.counters.get().is_some())
                    || !before.snapshot.listings.is_empty()
            };
            let is_watched = |end: End| {
                now(end).is_some_and(|end| {
                    after.wiring.window(end, limits).is_some()
                        || after
                            .owner(end)
                            .is_some_and(|(node, _)| ledger.has(Check::Counters, node.name))
                })
            };
            if ends.iter().any(was_swept) {
                ends.iter().all(|&end| is_watched(end))
            } else {
                on_all(Check::Counters) && finding.ports.iter().all(judged_there)
            }
        }
        "nvlink" if id.ends_with("errors") => on_all(Check::NvlinkErrors),
        "nvlink" if [rules::NVLINK_DOWN.id, rules::NVLINK_SPEED.id].contains(&id) => {
            on_all(Check::NvlinkLinks)
        }
        "nvlink" | "gpu" => {
            on_all(Check::Nvlink)
                && finding.nodes.iter().all(|node| {
                    after.node(node).is_some_and(|node| {
                        node.last_seen_gpus().iter().all(|gpu| gpu.fabric.was_asked())
                            && (id != rules::GPU_MISSING.id || node.expected.gpus.is_some())
                    })
                })
        }
        "imex" => {
            on_all(Check::Imex) || finding.touches.iter().any(|node| ledger.has(Check::Imex, node))
        }
        "node" => {
            finding.nodes.iter().all(|node| after.node(node).is_some_and(|node| node.gap.is_none()))
        }
        "subnet" | "cable" => {
            whole && finding.nodes.iter().all(|node| after.tree.hosts.contains_key(node))
        }
        _ => false,
    }
}

/// Each fact, by what had to be read to know it, its kind and its subject.
fn facts(fabric: &Fabric) -> BTreeMap<(String, &'static str, String), String> {
    let mut facts = BTreeMap::new();
    for node in fabric.nodes.iter().filter(|node| node.gap.is_none()) {
        let mut add = |source: &str, kind, subject: String, value: Option<String>| {
            facts.extend(
                value.map(|value| ((format!("{} {source}", node.name), kind, subject), value)),
            )
        };
        add("ports", "", String::new(), node.adapters.get().map(|_| String::new()));
        add("gpus", "", String::new(), node.gpus.get().map(|_| String::new()));
        add(
            "gpus",
            "domain",
            node.name.to_string(),
            node.domain().map(|domain| domain.to_string()),
        );
        for port in &node.ports {
            let subject = || format!("{} {}", node.name, port.label());
            add(
                "ports",
                "adapter",
                subject(),
                Some(port.adapter.node_guid.get().map_or("present".into(), ToString::to_string)),
            );
            add("ports", "firmware", subject(), port.adapter.firmware.get().cloned());
            add("ports", "state", subject(), port.port.state.get().map(ToString::to_string));
            add("ports", "rate", subject(), port.gbps().map(|gbps| format!("{gbps} Gb/s")));
        }
    }
    for link in fabric.wiring.links() {
        let mut ends = link.ends;
        ends.sort_by_key(|end| !fabric.wiring.is_switch(end.guid));
        let [near, far] = ends.map(|end| fabric.port_name(end).to_string());
        facts.insert(("subnet".into(), "", String::new()), String::new());
        facts.extend(
            link.rate.get().map(|rate| (("subnet".into(), "rate", near.clone()), rate.to_string())),
        );
        facts.insert(("subnet".into(), "link", near), far);
    }
    facts
}

/// Only of what both snapshots read.
fn changes(before: &Fabric, after: &Fabric) -> Vec<Change> {
    let (old, new) = (facts(before), facts(after));
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let changes = keys.into_iter().filter_map(|key| {
        let ((source, kind, subject), values) =
            (key, [&old, &new].map(|facts| facts.get(key).cloned()));
        let both_read = [&old, &new]
            .iter()
            .all(|facts| facts.contains_key(&(source.clone(), "", String::new())));
        // What comes and goes with its adapter or its link is said once, there.
        let stands_alone =
            ["link", "adapter", "domain"].contains(kind) || values.iter().all(Option::is_some);
        let [old, new] = values;
        (both_read && stands_alone && old != new).then(|| Change {
            kind,
            subject: subject.clone(),
            old,
            new,
        })
    });
    changes.collect()
}

fn rates(fabric: &Fabric) -> Vec<CounterRate> {
    let (limits, mut rates) = (&fabric.settings.limits, BTreeMap::new());
    let mut add =
        |port: PortName, name: &String, rise: Option<window::Rise>, span: std::time::Duration| {
            if let Some(rise) = rise.filter(|rise| {
                rise.count > 0
                    && Counter::named(name).class < Class::Traffic
                    && name != "port_xmit_wait"
            }) {
                let per_hour = rise.count as f64 / span.as_secs_f64() * 3600.0;
                rates.insert(
                    (Counter::lookup(name).0, port.clone()),
                    CounterRate { port, counter: name.clone(), rise: rise.count, per_hour },
                );
            }
        };
    for (node, port) in
        fabric.nodes.iter().flat_map(|node| node.judged_ports().map(move |port| (node, port)))
    {
        let Some(window) = node.port_window(port, limits) else { continue };
        port.port.all_counters().for_each(|(name, _)| {
            add(
                node.port_name(port),
                name,
                window.rise(|port| port.counter(name)?.get()),
                window.span,
            )
        });
    }
    for (end, port) in fabric.wiring.sweeps().flat_map(|subnet| subnet.swept_ports()) {
        let Some((tally, window)) = port.counters.get().zip(fabric.wiring.window(end, limits))
        else {
            continue;
        };
        tally.values.keys().for_each(|name| {
            add(fabric.port_name(end), name, window.rise(|tally| tally.get(name)), window.span)
        });
    }
    rates.into_values().collect()
}
