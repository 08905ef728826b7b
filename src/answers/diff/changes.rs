//! The hardware that changed, and the counters that rose.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::Fabric;
use crate::model::counter::Counter;
use crate::model::finding::PortName;
use crate::model::ids::NodeName;
use crate::model::subnet::End;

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

/// What had to be read to know a fact.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source<'a> {
    Ports(&'a NodeName),
    Gpus(&'a NodeName),
    Subnet,
}

/// What a fact is about, in terms that outlast a renaming.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum About {
    Node,
    /// An adapter's place and port.
    Slot(String),
    Port(End),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Adapter,
    Domain,
    Firmware,
    Link,
    Rate,
    State,
}

/// The order of the fields is the order of the changes in the report.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    source: Source<'a>,
    kind: Kind,
    about: About,
}

struct Fact {
    subject: String,
    value: String,
    /// For a link, its far end, by which it is compared.
    peer: Option<End>,
}

#[derive(Default)]
struct Facts<'a> {
    sources: BTreeSet<Source<'a>>,
    all: BTreeMap<Key<'a>, Fact>,
}

impl<'a> Facts<'a> {
    fn add(&mut self, key: Key<'a>, subject: &impl ToString, value: Option<String>) {
        self.all.extend(
            value.map(|value| (key, Fact { subject: subject.to_string(), value, peer: None })),
        );
    }

    fn of(fabric: &Fabric<'a>) -> Self {
        let mut facts = Self::default();
        for node in fabric.answering() {
            facts.sources.extend(node.adapters.get().map(|_| Source::Ports(node.name)));
            facts.sources.extend(node.gpus.get().map(|_| Source::Gpus(node.name)));
            let domain = node.domain().map(|domain| domain.to_string());
            facts.add(
                Key { source: Source::Gpus(node.name), kind: Kind::Domain, about: About::Node },
                node.name,
                domain,
            );
            for port in &node.ports {
                let subject = format!("{} {}", node.name, port.label());
                for (kind, value) in [
                    (
                        Kind::Adapter,
                        Some(
                            port.adapter
                                .node_guid
                                .get()
                                .map_or("present".into(), ToString::to_string),
                        ),
                    ),
                    (Kind::Firmware, port.adapter.firmware.get().cloned()),
                    (Kind::State, port.port.state.get().map(ToString::to_string)),
                    (Kind::Rate, port.gbps().map(|gbps| format!("{gbps} Gb/s"))),
                ] {
                    facts.add(
                        Key {
                            source: Source::Ports(node.name),
                            kind,
                            about: About::Slot(port.slot()),
                        },
                        &subject,
                        value,
                    );
                }
            }
        }
        for link in fabric.wiring.links() {
            let mut ends = link.ends;
            ends.sort_by_key(|end| !fabric.wiring.is_switch(end.guid));
            let [subject, value] = ends.map(|end| fabric.port_name(end).to_string());
            facts.sources.insert(Source::Subnet);
            facts.add(
                Key { source: Source::Subnet, kind: Kind::Rate, about: About::Port(ends[0]) },
                &subject,
                link.rate.get().map(ToString::to_string),
            );
            facts.all.insert(
                Key { source: Source::Subnet, kind: Kind::Link, about: About::Port(ends[0]) },
                Fact { subject, value, peer: Some(ends[1]) },
            );
        }
        facts
    }
}

/// Only of what both snapshots read.
pub fn changes(before: &Fabric, after: &Fabric) -> Vec<Change> {
    let old = Facts::of(before);
    let new = Facts::of(after);
    let keys: BTreeSet<_> = old.all.keys().chain(new.all.keys()).collect();
    let mut changes = Vec::new();
    for key in keys.into_iter().filter(|key| old.sources.contains(&key.source)) {
        let Key { source, kind, .. } = key;
        let was = old.all.get(key);
        let is = new.all.get(key);
        let has_changed = match was.zip(is) {
            Some((was, is)) => was.value != is.value && (was.peer.is_none() || was.peer != is.peer),
            // What comes and goes with its adapter or its link is said once, there.
            None => matches!(kind, Kind::Link | Kind::Adapter | Kind::Domain),
        };
        let Some(fact) = is.or(was).filter(|_| has_changed && new.sources.contains(source)) else {
            continue;
        };
        let old = was.map(|fact| fact.value.clone());
        let new = is.map(|fact| fact.value.clone());
        changes.push(Change { kind: kind.name(), subject: fact.subject.clone(), old, new });
    }
    changes
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Adapter => "adapter",
            Self::Domain => "domain",
            Self::Firmware => "firmware",
            Self::Link => "link",
            Self::Rate => "rate",
            Self::State => "state",
        }
    }
}

pub fn rates<'a>(fabric: &'a Fabric<'a>) -> Vec<CounterRate> {
    let mut rates = BTreeMap::new();
    for cable in fabric.cables().filter(|cable| cable.is_compute() || cable.is_in_subnet()) {
        for end in cable.ends() {
            let counters = end.counters();
            for name in counters.above_zero().into_iter().filter(|name| counts_errors(name)) {
                let Some(rise) = counters.series(name).whole().filter(|rise| rise.count > 0) else {
                    continue;
                };
                let port = fabric.port_name(end.id.clone());
                let per_hour = rise.per_second() * 3600.0;
                let rate = CounterRate {
                    port: port.clone(),
                    counter: name.to_owned(),
                    rise: rise.count,
                    per_hour,
                };
                let (counter_order, _) = Counter::lookup(name);
                rates.insert((counter_order, port), rate);
            }
        }
    }
    rates.into_values().collect()
}

fn counts_errors(counter: &str) -> bool {
    Counter::named(counter).class.is_error() && counter != "port_xmit_wait"
}
