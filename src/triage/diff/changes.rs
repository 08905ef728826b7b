//! The hardware that changed, and the counters that rose.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::{Fabric, window};
use crate::model::counter::{Class, Counter};
use crate::model::finding::PortName;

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
pub fn changes(before: &Fabric, after: &Fabric) -> Vec<Change> {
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

pub fn rates(fabric: &Fabric) -> Vec<CounterRate> {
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
        tally.values.iter().for_each(|(name, _)| {
            add(fabric.port_name(end), name, window.rise(|tally| tally.get(name)), window.span)
        });
    }
    rates.into_values().collect()
}
