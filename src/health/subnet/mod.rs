//! Rules about the subnet, as a sweep or another tool's listing shows it.

mod counters;
mod identity;
mod links;
mod listed;
mod losses;
mod managers;
mod miswiring;
pub mod plan;
mod shape;
mod silence;

use std::collections::BTreeSet;
use std::fmt::Display;

use super::{Cable, Verdict};
use crate::fabric::Fabric;
use crate::model::finding::{Finding, PortName, Severity};
use crate::model::ids::{Guid, NodeName};
use crate::model::rules::Rule;
use crate::model::subnet::{End, ListedPort};
use crate::model::text::plural;

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let wiring = &fabric.wiring;
    if wiring.sweeps().next().is_none() {
        let why = fabric.snapshot.not_swept.as_ref().map(|why| format!(" (not swept: {why})"));
        let what = if fabric.snapshot.listings.is_empty() {
            "switch ports"
        } else {
            "counter rates of switch ports"
        };
        verdict.ledger.skipped(format!("{what}{}", why.unwrap_or_default()), None);
        let links = wiring.links().len();
        let listed = (links > 0)
            .then(|| format!("Checked the rates of {} in a listing.", plural(links, "link")));
        verdict.ledger.beyond_nodes.extend(listed);
    } else if let Some(why) = &fabric.snapshot.not_swept {
        verdict.ledger.skipped(format!("another subnet (not swept: {why})"), None);
    }
    if wiring.current.iter().any(|subnet| subnet.partial && subnet.sweep.is_none()) {
        verdict
            .ledger
            .skipped("the rest of a subnet dump that lists links from one end only".into(), None);
    }
    let families = [
        counters::judge,
        listed::judge,
        silence::judge,
        links::judge,
        managers::judge,
        losses::judge,
        shape::judge,
        miswiring::judge,
        identity::judge,
    ];
    families.iter().for_each(|family| family(fabric, verdict));
}

/// A port of the subnet, with what is needed to name its cable.
#[derive(Clone, Copy)]
struct Wire<'a> {
    fabric: &'a Fabric<'a>,
    near: End,
    /// What another tool called the port, where no subnet holds it.
    alias: Option<&'a ListedPort>,
}

impl<'a> Wire<'a> {
    fn new(fabric: &'a Fabric<'a>, near: End) -> Self {
        Self { fabric, near, alias: None }
    }

    fn name(&self, end: End) -> PortName {
        let Some(listed) = self.alias.filter(|_| !self.fabric.wiring.peers.contains_key(&end))
        else {
            return self.fabric.port_name(end);
        };
        let name =
            listed.lid.map_or_else(|| listed.description.clone(), |lid| format!("LID {lid}"));
        PortName { guid: listed.guid, name, port: listed.port, ..PortName::default() }
    }

    fn far(&self) -> Option<End> {
        self.fabric.wiring.peers.get(&self.near).copied()
    }

    /// The adapter's end first, and the same order from both ends.
    fn ends(&self) -> Vec<End> {
        let mut ends: Vec<_> = std::iter::once(self.near).chain(self.far()).collect();
        ends.sort_by_key(|end| (self.fabric.wiring.is_switch(end.guid), *end));
        ends
    }

    /// The same cable, as a host that answered sees it.
    fn of_host(&self) -> Option<Cable<'a>> {
        let (node, port) =
            self.fabric.owner(self.ends()[0]).filter(|(node, _)| node.gap.is_none())?;
        Some(Cable { fabric: self.fabric, node, port })
    }

    fn finding(&self, rule: &Rule, severity: Severity, text: impl Display) -> Finding {
        let (fabric, ends) = (self.fabric, self.ends());
        let ports: Vec<_> = ends.iter().map(|&end| self.name(end)).collect();
        let to = ports.get(1).map(|far| format!(" to {far}")).unwrap_or_default();
        let Some(host) = fabric.host_of(ends[0]) else {
            let finding = Finding::new(rule, severity, format!("{}{to}, {text}", ports[0]));
            let between_switches = ends.iter().filter(|_| fabric.wiring.is_switch(ends[0].guid));
            let touches =
                between_switches.flat_map(|end| hosts_under(fabric, end.guid)).cloned().collect();
            return Finding { ports, touches, ..finding };
        };
        let owner = fabric.owner(ends[0]).map(|(_, port)| port);
        let label = owner.map_or_else(|| adapter_label(&ports[0]), |port| port.label());
        // A storage or management link is shown, and is no fault of the compute fabric.
        let severity =
            if owner.is_some_and(|port| !port.judged) { Severity::Info } else { severity };
        Finding { ports, ..Finding::new(rule, severity, format!("{label}{to}, {text}")).on([host]) }
    }
}

/// "mlx5_2" from the description "node07 mlx5_2".
fn adapter_label(port: &PortName) -> String {
    match (port.name.split_once(' '), port.port) {
        (Some((_, device)), 1) => device.trim().to_owned(),
        (Some((_, device)), number) => format!("{} port {number}", device.trim()),
        (None, number) => format!("port {number}"),
    }
}

fn hosts_under<'a>(fabric: &'a Fabric, switch: Guid) -> BTreeSet<&'a NodeName> {
    fabric.wiring.links_of(switch).filter_map(|(_, far)| fabric.host_of(far)).collect()
}
