//! Switches and links that an earlier reading had, and a sweep no longer finds.

use std::collections::BTreeSet;

use super::{Wire, hosts_under};
use crate::fabric::Fabric;
use crate::fabric::names::switch_name;
use crate::health::Verdict;
use crate::model::finding::{Finding, PortName, Severity};
use crate::model::ids::Guid;
use crate::model::rules;
use crate::model::subnet::End;
use crate::model::text::{join, plural};

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let wiring = &fabric.wiring;
    // Only a port that was read as down proves a loss. Beyond a silent one, nothing is known.
    let is_down = |end: End| wiring.swept(end).is_some_and(|port| !port.may_have_link());
    let mut gone = BTreeSet::new();
    for link in &wiring.lost {
        let Some(near) = link.ends.into_iter().find(|&end| is_down(end)) else { continue };
        let wire = Wire::new(fabric, near);
        let Some(far) = wire.far() else { continue };
        if wiring.is_switch(far.guid) && !wiring.is_present(far.guid) {
            if !gone.contains(&far.guid) {
                let island = island(fabric, far.guid);
                switches_gone(fabric, &island, verdict);
                gone.extend(island);
            }
        } else if wire.of_host().is_none() {
            let host = fabric.host_of(far);
            // The host was read, and no longer has that adapter. Its cable is not at fault.
            if let Some(node) = host
                .and_then(|host| fabric.node(host))
                .filter(|node| node.gap.is_none() && node.adapters.get().is_some())
            {
                if node.judged_ports().count() >= node.expected.ports {
                    let finding = Finding::new(
                        &rules::PORT_MISSING,
                        Severity::Critical,
                        format!("the adapter on {} is gone", fabric.port_name(near)),
                    );
                    verdict.add(finding.on(host).saw(
                        fabric.port_name(far),
                        "not among the host's adapters",
                        "there, as it was earlier",
                    ));
                }
                continue;
            }
            let switches =
                host.and_then(|host| fabric.tree.hosts.get(host)).map_or(&[][..], Vec::as_slice);
            let own = switches
                .iter()
                .flat_map(|&switch| wiring.links_of(switch))
                .filter(|&(_, end)| fabric.host_of(end) == host);
            let finding = if switches.len() > 1 && own.map(|(end, _)| end).all(is_down) {
                Finding::new(
                    &rules::HOST_SHORT,
                    Severity::Warning,
                    "has lost every link: it is off or restarting",
                )
                .on(host)
            } else {
                let severity = if host.is_some() { Severity::Critical } else { Severity::Warning };
                wire.finding(&rules::PORT_DOWN, severity, "link is down, and was up earlier")
            };
            verdict.add(finding.saw(fabric.port_name(near), "no link", "a link"));
        }
    }
}

/// The absent switches that were joined to this one.
fn island(fabric: &Fabric, first: Guid) -> BTreeSet<Guid> {
    let (wiring, mut island, mut open) = (&fabric.wiring, BTreeSet::from([first]), vec![first]);
    while let Some(switch) = open.pop() {
        let absent = wiring
            .links_of(switch)
            .map(|(_, far)| far.guid)
            .filter(|&far| wiring.is_switch(far) && !wiring.is_present(far));
        open.extend(absent.filter(|&far| island.insert(far)));
    }
    island
}

fn switches_gone(fabric: &Fabric, island: &BTreeSet<Guid>, verdict: &mut Verdict) {
    let wiring = &fabric.wiring;
    let links: Vec<_> = island.iter().flat_map(|&switch| wiring.links_of(switch)).collect();
    let theirs: BTreeSet<_> = links.iter().map(|&(near, _)| fabric.port_name(near)).collect();
    verdict.findings.retain(|finding| {
        !(finding.is_cable_sign() && finding.ports.iter().any(|port| theirs.contains(port)))
    });
    let devices = island.iter().filter_map(|guid| wiring.devices.get(guid));
    let ports: Vec<_> = devices
        .map(|device| PortName {
            guid: Some(device.guid),
            name: switch_name(device),
            port: 0,
            ..PortName::default()
        })
        .collect();
    let names = join(ports.iter().map(|port| &port.name), ", ");
    let text = format!("switch {names} is dead or cut off, with {}", plural(links.len(), "link"));
    let neighbours: BTreeSet<_> = links.iter().map(|(_, far)| far.guid).collect();
    let hosts: BTreeSet<_> =
        island.iter().flat_map(|&switch| hosts_under(fabric, switch)).collect();
    let touches = neighbours
        .iter()
        .filter(|_| hosts.is_empty())
        .flat_map(|&switch| hosts_under(fabric, switch))
        .cloned()
        .collect();
    let finding = Finding::new(&rules::SWITCH_GONE, Severity::Critical, text).on(hosts);
    verdict.add(Finding {
        ports,
        touches,
        ..finding.saw(names, "not in the subnet", "there, as it was earlier")
    });
}
