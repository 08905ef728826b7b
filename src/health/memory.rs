//! Rules that need more than two readings: remembered hardware, flaps over a day, a hung driver.

use std::collections::BTreeMap;

use super::{Cable, Verdict, nvlinks};
use crate::fabric::{Fabric, HostPort, Node};
use crate::model::finding::{Finding, Severity};
use crate::model::ids::NodeName;
use crate::model::memory::{Flap, Memory};
use crate::model::rules;
use crate::model::settings::{Expect, NodeSet, Settings, split_port};
use crate::model::text::plural;

pub type Memories = BTreeMap<NodeName, Memory>;

const DAY_S: f64 = 86_400.0;

fn slot(port: &HostPort) -> String {
    format!("{}/{}", port.place(), port.port.number)
}

/// Adds the hardware that is there now. Nothing that is gone is forgotten.
pub fn learn(fabric: &Fabric, memories: &mut Memories) {
    for node in fabric.nodes.iter().filter(|node| node.gap.is_none()) {
        let Some(memory) = memories.get_mut(node.name) else { continue };
        let is_up = |slot: &String| {
            node.ports
                .iter()
                .any(|port| port.is(split_port(slot).0, split_port(slot).1) && port.port.has_link())
        };
        if node.expected.ports_known {
            memory.learnt = None;
        }
        // With its compute ports down, a node's best ports are those of another network.
        if memory.ports.keys().all(is_up) && node.judged_ports().next().is_some() {
            if node.judged_ports().all(|port| !memory.ports.contains_key(&slot(port))) {
                memory.ports.clear();
            }
            let present =
                node.judged_ports().map(|port| (slot(port), [port.gbps(), port.expected_gbps]));
            let absent = node
                .expected
                .missing
                .iter()
                .map(|slot| (format!("{}/{}", slot.place, slot.port), [slot.gbps, None]));
            for (slot, rates) in present.chain(absent) {
                let best = memory.ports.entry(slot).or_default();
                *best = rates.into_iter().chain([*best]).flatten().reduce(f64::max);
            }
        }
        // What is remembered outranks the other rules, so it is never less than they expect.
        let gpus = node.gpus.get().map_or(&[][..], |gpus| &gpus.devices);
        memory.gpus = memory.gpus.max(gpus.len()).max(node.expected.gpus.unwrap_or(0));
        let links = gpus.iter().filter(|gpu| gpu.mig.get() != Some(&true)).filter_map(|gpu| {
            Some(gpu.links.get()?.up().max(nvlinks::expected(node, gpu, &fabric.settings.limits)))
        });
        memory.nvlinks = memory.nvlinks.max(links.min().unwrap_or(0));
        memory.nvlink_domain |= node.expected.in_domain;
    }
}

/// The settings, with what is remembered wherever they say nothing.
pub fn expect(settings: &Settings, memories: &Memories) -> Settings {
    let entries = memories.iter().map(|(node, memory)| {
        let set = settings.expect_for(node).cloned().unwrap_or_default();
        let rates = memory
            .ports
            .iter()
            .filter(|_| set.rate_gbps.is_none() && set.port_rate_gbps.is_empty());
        let rates: Vec<_> =
            rates.filter_map(|(slot, gbps)| Some((slot.clone(), (*gbps)?))).collect();
        Expect {
            nodes: Some(NodeSet([node.clone()].into())),
            ports: set
                .ports
                .or((!memory.ports.is_empty()).then(|| memory.ports.keys().cloned().collect())),
            gpus: set.gpus.or(Some(memory.gpus).filter(|gpus| *gpus > 0)),
            nvlinks: set.nvlinks.or(Some(memory.nvlinks).filter(|links| *links > 0)),
            nvlink_domain: set.nvlink_domain.or(memory.nvlink_domain.then_some(true)),
            port_rate_gbps: set.port_rate_gbps.into_iter().chain(rates).collect(),
            rate_gbps: set.rate_gbps,
        }
    });
    Settings {
        expect: entries.chain(settings.expect.iter().cloned()).collect(),
        ..settings.clone()
    }
}

/// Brings each memory up to this run, and gives what only the memories show.
pub fn judge(fabric: &Fabric, memories: &mut Memories) -> Verdict {
    let mut verdict = Verdict::default();
    for node in fabric.nodes.iter().filter(|node| node.gap.is_none()) {
        let Some(memory) = memories.get_mut(node.name) else { continue };
        verdict.findings.extend(flaps(fabric, node, memory));
        let timed_out = node.gpus.failure().filter(|why| why.contains("timed out"));
        memory.timeouts = timed_out.map_or(0, |_| memory.timeouts.saturating_add(1));
        if let Some(why) = timed_out
            .filter(|_| f64::from(memory.timeouts) >= fabric.settings.limits.driver_timeouts)
        {
            let finding = Finding::new(
                &rules::DRIVER_HUNG,
                Severity::Critical,
                format!("NVML timed out in {} in a row", plural(memory.timeouts, "check")),
            );
            verdict.add(finding.on([node.name]).saw(node.name, why, "an answer"));
        }
        // A reading that failed opens no window, so the last good one stays.
        let good = node.readings.iter().filter(|reading| {
            reading.time.is_some()
                && (reading.adapters.get().is_some() || reading.gpus.get().is_some())
        });
        memory.readings = good
            .map(|reading| (reading.source as u8, reading))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .cloned()
            .collect();
    }
    verdict
}

fn flaps(fabric: &Fabric, node: &Node, memory: &mut Memory) -> Vec<Finding> {
    let (limits, Some(now)) =
        (&fabric.settings.limits, node.readings.last().and_then(|reading| reading.time))
    else {
        return Vec::new();
    };
    memory.flaps.retain(|flap| now.duration_since(flap.time).as_secs_f64() < DAY_S);
    let findings = node.judged_ports().filter_map(|port| {
        let window =
            node.port_window(port, limits).filter(|window| window.span.as_secs_f64() < DAY_S);
        let count = window
            .and_then(|window| window.rise(|port| port.counter("link_downed")?.get()))
            .map_or(0, |rise| rise.count);
        memory.flaps.extend((count > 0).then(|| Flap { port: slot(port), time: now, count }));
        let total = memory
            .flaps
            .iter()
            .filter(|flap| flap.port == slot(port))
            .fold(0, |sum, flap| flap.count.saturating_add(sum));
        let cable = Cable { fabric, node, port };
        (total > count && total as f64 >= limits.link_downs_critical_per_day).then(|| {
            let finding = cable.finding(
                &rules::LINK_FLAP,
                Severity::Critical,
                format!("{} in 24 h", plural(total, "link-down")),
            );
            finding.saw(
                cable.subject(),
                total,
                format!("fewer than {}", limits.link_downs_critical_per_day),
            )
        })
    });
    findings.collect()
}

/// Counts the checks in a row that have seen each critical finding.
pub fn count_sightings(findings: &[Finding], memories: &mut Memories) {
    for (node, memory) in memories {
        let own = findings.iter().filter(|finding| {
            finding.severity == Severity::Critical && finding.nodes.binary_search(node).is_ok()
        });
        memory.sightings = own
            .map(|finding| {
                (
                    finding.id.to_owned(),
                    memory.sightings.get(finding.id).map_or(1, |count| count.saturating_add(1)),
                )
            })
            .collect();
    }
}
