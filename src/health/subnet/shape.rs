//! What is missing, judged by the fabric's own regularity: a rail, a host's link, a leaf's uplinks.

use std::collections::{BTreeMap, BTreeSet};

use super::hosts_under;
use crate::fabric::names::{is_host_adapter, switch_name};
use crate::fabric::tree::Folded;
use crate::fabric::{Fabric, commonest};
use crate::health::Verdict;
use crate::model::finding::{Finding, PortName, Severity};
use crate::model::ids::{Guid, NodeName};
use crate::model::rules;
use crate::model::text::{join, plural};

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    // A listing that someone cut down shows what they kept, not what is missing.
    if fabric.wiring.current.iter().any(|subnet| subnet.partial && subnet.sweep.is_none()) {
        return;
    }
    let groups = fabric.tree.switches.iter().filter(|group| !group.nodes.is_empty());
    let groups: Vec<_> = groups
        .map(|group| {
            (
                group,
                commonest(group.nodes.iter().map(NodeName::pattern)),
                usual_links(fabric, group),
            )
        })
        .collect();
    let mut fleet = BTreeMap::<_, Vec<_>>::new();
    groups.iter().for_each(|(_, pattern, links)| fleet.entry(pattern).or_default().push(*links));
    let fleet: BTreeMap<_, _> = fleet
        .into_iter()
        .map(|(pattern, links)| (pattern, commonest(links).unwrap_or(0)))
        .collect();
    // Where an adapter has no name or does not answer, it may be the one that seems to be missing.
    let silent = fabric
        .wiring
        .sweeps()
        .flat_map(|subnet| subnet.swept_ports())
        .filter(|(_, port)| port.dead_end.is_some() || port.state.get().is_none());
    let unclear: BTreeSet<_> = fabric
        .tree
        .unnamed
        .iter()
        .map(|(_, far)| far.guid)
        .chain(silent.map(|(end, _)| end.guid))
        .collect();
    let in_groups: BTreeSet<_> = groups.iter().flat_map(|(group, ..)| &group.members).collect();
    let stray_leaf = unclear.iter().any(|switch| !in_groups.contains(switch));
    for &(group, ref pattern, own) in &groups {
        let usual = fleet[pattern];
        if !rail_down(fabric, group, verdict)
            && own < usual
            && 2 * own > usual
            && group.nodes.len() > 1
            && !stray_leaf
        {
            let text = format!("{own} of {usual} rails, under {}", names(fabric, &group.members));
            let finding =
                Finding::new(&rules::RAIL_MISSING, Severity::Critical, text).on(&group.nodes);
            verdict.add(finding.saw("each of these hosts", plural(own, "link"), usual));
        }
        for host in group
            .nodes
            .iter()
            .filter(|host| fabric.node(host).is_none_or(|node| node.adapters.get().is_none()))
        {
            let has = fabric.tree.hosts.get(host).map_or(&[][..], Vec::as_slice);
            let lacks: BTreeSet<_> =
                group.members.iter().filter(|switch| !has.contains(switch)).copied().collect();
            if has.len() < own && !lacks.is_empty() && lacks.is_disjoint(&unclear) {
                let finding = Finding::new(
                    &rules::HOST_SHORT,
                    Severity::Warning,
                    format!("no link to {}", names(fabric, &lacks)),
                );
                verdict.add(finding.on([host]).saw(host, plural(has.len(), "link"), own));
            }
        }
    }
    uplinks(fabric, verdict);
}

fn usual_links(fabric: &Fabric, group: &Folded) -> usize {
    commonest(group.nodes.iter().filter_map(|host| fabric.tree.hosts.get(host)).map(Vec::len))
        .unwrap_or(0)
}

fn names(fabric: &Fabric, switches: &BTreeSet<Guid>) -> String {
    let names: BTreeSet<_> = switches
        .iter()
        .filter_map(|guid| fabric.wiring.devices.get(guid))
        .map(|device| switch_name(device))
        .collect();
    join(names, ", ")
}

/// Nearly all the hosts of a group report the same rail down. One finding then replaces theirs.
fn rail_down(fabric: &Fabric, group: &Folded, verdict: &mut Verdict) -> bool {
    let nodes: Vec<_> = group
        .nodes
        .iter()
        .filter_map(|name| fabric.node(name))
        .filter(|node| node.gap.is_none())
        .collect();
    let mut rails = BTreeMap::<_, Vec<_>>::new();
    for node in &nodes {
        let down = node
            .judged_ports()
            .filter(|port| port.port.state.get().is_some() && !port.port.has_link());
        for port in down.filter(|port| fabric.wiring.far_end(port).is_none()) {
            rails.entry(port.rail).or_default().push((node.name, node.port_name(port)));
        }
    }
    rails.retain(|_, ports| ports.len() > 1 && 4 * ports.len() > 3 * nodes.len());
    for down in rails.values() {
        let ports: Vec<_> = down.iter().map(|(_, port)| port.clone()).collect();
        verdict.findings.retain(|finding| {
            !(finding.is_cable_sign()
                && finding.ports.first().is_some_and(|port| ports.contains(port)))
        });
        let text = format!(
            "the same rail is down on each; their other leaves are {}",
            names(fabric, &group.members)
        );
        let finding = Finding::new(&rules::RAIL_MISSING, Severity::Critical, text)
            .on(down.iter().map(|(node, _)| *node));
        let finding = ports
            .iter()
            .fold(finding, |finding, port| finding.saw(port, "no link", "Active, LinkUp"));
        verdict.add(Finding { ports, ..finding });
    }
    !rails.is_empty()
}

/// Like leaves are of one model, and serve hosts with one pattern of name.
fn uplinks(fabric: &Fabric, verdict: &mut Verdict) {
    let wiring = &fabric.wiring;
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for leaf in wiring
        .devices
        .values()
        .filter(|device| device.is_switch() && wiring.is_present(device.guid))
    {
        let beyond =
            || wiring.links_of(leaf.guid).filter_map(|(_, far)| wiring.devices.get(&far.guid));
        let unclear = leaf
            .ports
            .iter()
            .filter(|port| port.dead_end.is_some() || port.state.get().is_none())
            .count();
        let (up, down) = (
            beyond().filter(|far| far.is_switch()).count(),
            beyond().filter(|far| is_host_adapter(far)).count(),
        );
        if let Some(pattern) =
            commonest(hosts_under(fabric, leaf.guid).into_iter().map(NodeName::pattern))
        {
            kinds
                .entry((leaf.device_id, leaf.port_count, pattern))
                .or_default()
                .push((leaf, up, down, unclear));
        }
    }
    for leaves in kinds.values().filter(|leaves| leaves.len() > 2) {
        let usual = commonest(leaves.iter().map(|leaf| leaf.1)).unwrap_or(0);
        let usual_hosts = leaves.iter().map(|leaf| leaf.2).max().unwrap_or(0);
        // A leaf that is half empty may have half the uplinks by design.
        let halved =
            |up: usize, down: usize| 2 * down <= usual_hosts && 2 * up <= usual && up >= down;
        for &(leaf, up, ..) in leaves
            .iter()
            .filter(|&&(_, up, down, unclear)| up + unclear < usual && !halved(up, down))
        {
            let name = switch_name(leaf);
            let finding = Finding::new(
                &rules::UPLINKS_SHORT,
                Severity::Warning,
                format!("{name} has {up} of {usual} uplinks"),
            );
            let finding = finding.saw(&name, plural(up, "uplink"), usual);
            let ports =
                vec![PortName { guid: Some(leaf.guid), name, port: 0, ..PortName::default() }];
            verdict.add(Finding {
                ports,
                touches: hosts_under(fabric, leaf.guid).into_iter().cloned().collect(),
                ..finding
            });
        }
    }
}
