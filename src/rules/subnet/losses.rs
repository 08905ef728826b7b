//! Switches and links that an earlier reading had, and a sweep no longer finds.

use std::collections::BTreeSet;

use super::Seen;
use crate::fabric::Fabric;
use crate::fabric::cable::Cable;
use crate::model::finding::Severity::{Critical, Info, Warning};
use crate::model::ids::{Guid, NodeName};
use crate::model::rules;
use crate::model::subject::Subject;
use crate::model::subnet::End;
use crate::rules::Found;
use crate::rules::fault::Fault;

pub fn judge<'a>(fabric: &'a Fabric<'a>, found: &mut Found) {
    let wiring = &fabric.wiring;
    let mut gone = BTreeSet::new();
    for link in &wiring.lost {
        let [a, b] = link.ends;
        let Some((near, far)) =
            [(a, b), (b, a)].into_iter().find(|(near, _)| is_down(fabric, *near))
        else {
            continue;
        };
        if !wiring.is_switch(far.guid) || wiring.is_present(far.guid) {
            found.extend(link_lost(&fabric.cable(near), near, far));
        } else if !gone.contains(&far.guid) {
            let island = island(fabric, far.guid);
            found.add(switches_gone(fabric, far.guid, &island));
            gone.extend(island);
        }
    }
    found.extend(disabled_ports(fabric));
}

/// With no earlier reading, this is all that shows of a link that someone has taken out.
fn disabled_ports<'a>(fabric: &'a Fabric<'a>) -> Option<Fault> {
    let swept = fabric.wiring.sweeps().flat_map(|subnet| subnet.swept_ports());
    let dark = swept.filter(|(end, port)| !end.is_whole_switch() && !port.may_have_link());
    let unexplained = dark.map(|(end, _)| end).filter(|end| !fabric.wiring.peers.contains_key(end));
    let disabled = Vec::from_iter(unexplained.filter(|end| fabric.end(*end).is_disabled()));
    (!disabled.is_empty()).then(|| {
        Fault::new(&rules::PORTS_DISABLED, Subject::Group, Info, Seen::Disabled).at(disabled)
    })
}

/// Only a port that was read as down proves a loss. Beyond a silent one, nothing is known.
fn is_down(fabric: &Fabric, end: End) -> bool {
    fabric.wiring.swept(end).is_some_and(|port| !port.may_have_link())
}

fn link_lost(cable: &Cable, near: End, far: End) -> Option<Fault> {
    let fabric = cable.fabric();
    let swept_at = fabric.wiring.sweeps().find(|subnet| subnet.device(near.guid).is_some())?.time();
    let host = cable.first.node();
    let read = host
        .and_then(|host| fabric.node(host))
        .filter(|node| node.gap.is_none() && node.adapters.get().is_some());
    if let Some((node, port)) = cable.first.answering_host() {
        // The host's own reading stands if it says the same, or is the later one.
        if !port.port.has_link() || node.ports_read_at > swept_at {
            return None;
        }
    } else if let Some(node) = read {
        // The host no longer has that adapter, so its cable is not at fault.
        let seen = Seen::AdapterGone { switch_port: near, adapter_port: far };
        let is_unnoticed = node.judged_ports().count() >= node.expected.ports;
        return is_unnoticed
            .then(|| Fault::new(&rules::PORT_MISSING, node.name.into(), Critical, seen));
    } else if let Some(host) = host.filter(|host| has_lost_every_link(fabric, host)) {
        return Some(Fault::new(
            &rules::HOST_SHORT,
            host.into(),
            Warning,
            Seen::EveryLinkLost { port: near },
        ));
    }
    let severity = if host.is_some() { Critical } else { Warning };
    Some(Fault::of_cable(&rules::PORT_DOWN, cable, severity, Seen::LinkLost { port: near }))
}

fn has_lost_every_link(fabric: &Fabric, host: &NodeName) -> bool {
    let switches = fabric.tree.hosts.get(host).map_or(&[][..], Vec::as_slice);
    let links = switches.iter().flat_map(|&switch| fabric.wiring.links_of(switch));
    let mut own = links.filter(|&(_, far)| fabric.host_of(far) == Some(host));
    switches.len() > 1 && own.all(|(near, _)| is_down(fabric, near))
}

/// The absent switches that were joined to this one.
fn island(fabric: &Fabric, first: Guid) -> BTreeSet<Guid> {
    let wiring = &fabric.wiring;
    let mut island = BTreeSet::from([first]);
    let mut open = vec![first];
    while let Some(switch) = open.pop() {
        let neighbours = wiring.links_of(switch).map(|(_, far)| far.guid);
        let absent = neighbours.filter(|&far| wiring.is_switch(far) && !wiring.is_present(far));
        open.extend(absent.filter(|&far| island.insert(far)));
    }
    island
}

fn switches_gone<'a>(fabric: &'a Fabric<'a>, first: Guid, island: &BTreeSet<Guid>) -> Fault {
    let links: Vec<_> = island.iter().flat_map(|&switch| fabric.wiring.links_of(switch)).collect();
    let subject = Subject::Switch(island.first().copied().unwrap_or(first));
    let mut fault = Fault::new(
        &rules::SWITCH_GONE,
        subject,
        Critical,
        Seen::SwitchesGone { links: links.len() },
    )
    .at(island.iter().copied().map(End::whole_switch))
    .on(island.iter().flat_map(|&switch| fabric.hosts_under(switch)));
    if fault.nodes.is_empty() {
        let neighbours: BTreeSet<_> = links.iter().map(|(_, far)| far.guid).collect();
        fault = neighbours
            .into_iter()
            .fold(fault, |fault, switch| fault.touching_hosts_under(fabric, switch));
    }
    Fault {
        explains: links.iter().map(|(near, _)| fabric.cable(*near).first.id).collect(),
        ..fault
    }
}
