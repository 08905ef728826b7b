//! The hardware that changed, and the counters that rose.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::{Fabric, Node};
use crate::model::counter::Counter;
use crate::model::finding::PortName;
use crate::model::subnet::{End, Link};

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

struct Fact {
    subject: String,
    value: String,
    /// For a link, its far end, by which it is compared.
    peer: Option<End>,
}

/// In the order of the changes in the report.
#[derive(Default)]
struct Facts(BTreeMap<(Kind, About), Fact>);

impl Facts {
    fn add(&mut self, key: (Kind, About), subject: &impl ToString, value: Option<String>) {
        self.0.extend(
            value.map(|value| (key, Fact { subject: subject.to_string(), value, peer: None })),
        );
    }

    /// None if they were not read.
    fn of_ports(node: &Node) -> Option<Self> {
        node.adapters.get()?;
        let mut facts = Self::default();
        for port in &node.ports {
            let subject = format!("{} {}", node.name, port.label());
            let guid = port.adapter.node_guid.get().map_or("present".into(), ToString::to_string);
            for (kind, value) in [
                (Kind::Adapter, Some(guid)),
                (Kind::Firmware, port.adapter.firmware.get().cloned()),
                (Kind::State, port.port.state.get().map(ToString::to_string)),
                (Kind::Rate, port.gbps().map(|gbps| format!("{gbps} Gb/s"))),
            ] {
                facts.add((kind, About::Slot(port.slot())), &subject, value);
            }
        }
        Some(facts)
    }

    /// None if they were not read.
    fn of_gpus(node: &Node) -> Option<Self> {
        node.gpus.get()?;
        let mut facts = Self::default();
        let domain = node.domain().map(|domain| domain.to_string());
        facts.add((Kind::Domain, About::Node), node.name, domain);
        Some(facts)
    }

    /// Without the links that the other snapshot has just the same.
    fn of_links(fabric: &Fabric, own: &Links, other: &Links) -> Self {
        let mut facts = Self::default();
        for (&near, &(far, link)) in own {
            if other.get(&near).is_some_and(|(its_far, it)| *its_far == far && it.rate == link.rate)
            {
                continue;
            }
            let subject = fabric.port_name(near).to_string();
            let rate = link.rate.get().map(ToString::to_string);
            facts.add((Kind::Rate, About::Port(near)), &subject, rate);
            let value = fabric.port_name(far).to_string();
            facts
                .0
                .insert((Kind::Link, About::Port(near)), Fact { subject, value, peer: Some(far) });
        }
        facts
    }

    fn changes_to(&self, new: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        for key @ (kind, _) in BTreeSet::from_iter(self.0.keys().chain(new.0.keys())) {
            let was = self.0.get(key);
            let is = new.0.get(key);
            let has_changed = match was.zip(is) {
                Some((was, is)) => {
                    was.value != is.value && (was.peer.is_none() || was.peer != is.peer)
                }
                // What comes and goes with its adapter or its link is said once, there.
                None => matches!(kind, Kind::Link | Kind::Adapter | Kind::Domain),
            };
            let Some(fact) = is.or(was).filter(|_| has_changed) else { continue };
            let old = was.map(|fact| fact.value.clone());
            let new = is.map(|fact| fact.value.clone());
            changes.push(Change { kind: kind.name(), subject: fact.subject.clone(), old, new });
        }
        changes
    }
}

/// Each link with its far end, by its end on a switch.
type Links<'a> = BTreeMap<End, (End, &'a Link)>;

fn links<'a>(fabric: &Fabric<'a>) -> Links<'a> {
    let links = fabric.wiring.links().into_iter().map(|link| {
        let mut ends = link.ends;
        ends.sort_by_key(|end| !fabric.wiring.is_switch(end.guid));
        (ends[0], (ends[1], link))
    });
    links.collect()
}

/// Only of what both snapshots read.
pub fn changes(before: &Fabric, after: &Fabric) -> Vec<Change> {
    let mut changes = Vec::new();
    for facts_of in [Facts::of_ports, Facts::of_gpus] {
        for was in before.answering() {
            let is = after.node(was.name).filter(|node| node.gap.is_none());
            if let Some((old, new)) = facts_of(was).zip(is.and_then(facts_of)) {
                changes.extend(old.changes_to(&new));
            }
        }
    }
    let old = links(before);
    let new = links(after);
    if !old.is_empty() && !new.is_empty() {
        let was = Facts::of_links(before, &old, &new);
        changes.extend(was.changes_to(&Facts::of_links(after, &new, &old)));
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
