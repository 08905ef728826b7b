//! What is missing, judged by the fabric's own regularity: a rail, a host's link, a leaf's uplinks.

use std::collections::{BTreeMap, BTreeSet};

use super::Seen;
use crate::fabric::names::is_host_adapter;
use crate::fabric::tree::Folded;
use crate::fabric::{Fabric, commonest};
use crate::model::finding::Severity::{Critical, Warning};
use crate::model::ids::{Guid, NodeName};
use crate::model::rules;
use crate::model::subject::Subject;
use crate::model::subnet::{Device, SweptPort};
use crate::rules::Found;
use crate::rules::fault::{Fault, Quantity, Shortfall};

/// The hosts under one set of leaves, with a leaf for each rail.
struct Group<'a> {
    leaves: &'a Folded,
    /// The pattern of name, and the number of links, that most of the hosts have.
    pattern: Option<String>,
    links: usize,
}

pub fn judge(fabric: &Fabric, found: &mut Found) {
    // A listing that someone cut down shows what they kept, not what is missing.
    if fabric.wiring.current.iter().any(|subnet| subnet.partial && subnet.sweep.is_none()) {
        return;
    }
    let groups =
        fabric.tree.switches.iter().filter(|leaves| !leaves.nodes.is_empty()).map(|leaves| Group {
            leaves,
            pattern: commonest(leaves.nodes.iter().map(NodeName::pattern)),
            links: commonest(
                leaves.nodes.iter().filter_map(|host| fabric.tree.hosts.get(host)).map(Vec::len),
            )
            .unwrap_or(0),
        });
    let groups: Vec<_> = groups.collect();
    let mut by_pattern = BTreeMap::<_, Vec<_>>::new();
    groups.iter().for_each(|group| by_pattern.entry(&group.pattern).or_default().push(group.links));
    let usual_links: BTreeMap<_, _> = by_pattern
        .into_iter()
        .map(|(pattern, links)| (pattern, commonest(links).unwrap_or(0)))
        .collect();

    let unclear = unclear_switches(fabric);
    let in_groups: BTreeSet<_> = groups.iter().flat_map(|group| &group.leaves.members).collect();
    let has_stray_leaf = unclear.iter().any(|switch| !in_groups.contains(switch));
    for group in &groups {
        let down = rails_down(fabric, group.leaves);
        if down.is_empty() && !has_stray_leaf {
            found.extend(rail_missing(group, usual_links[&group.pattern]));
        }
        found.extend(down);
        found.extend(
            group.leaves.nodes.iter().filter_map(|host| host_short(fabric, group, host, &unclear)),
        );
    }
    found.extend(uplinks_short(fabric));
}

fn is_unclear(port: &SweptPort) -> bool {
    port.dead_end.is_some() || port.state.get().is_none()
}

/// Where an adapter has no name or does not answer, it may be the one that seems to be missing.
fn unclear_switches(fabric: &Fabric) -> BTreeSet<Guid> {
    let ports = fabric.wiring.sweeps().flat_map(|subnet| subnet.swept_ports());
    let silent = ports.filter(|(_, port)| is_unclear(port)).map(|(end, _)| end.guid);
    fabric.tree.unnamed.iter().map(|(_, far)| far.guid).chain(silent).collect()
}

/// With half the links or fewer, the hosts are of another kind.
fn rail_missing(group: &Group, usual: usize) -> Option<Fault> {
    let Folded { nodes, members, .. } = group.leaves;
    (group.links < usual && 2 * group.links > usual && nodes.len() > 1).then(|| {
        let count = Shortfall::count(Quantity::HostLinks, group.links, usual);
        let seen = Seen::FewRails { count, leaves: members.iter().copied().collect() };
        Fault::new(&rules::RAIL_MISSING, Subject::Group, Critical, seen).on(nodes)
    })
}

/// Nearly all the hosts of a group report the same rail down, and no reading shows where it led.
fn rails_down(fabric: &Fabric, leaves: &Folded) -> Vec<Fault> {
    let nodes = leaves.nodes.iter().filter_map(|name| fabric.node(name));
    let nodes: Vec<_> = nodes.filter(|node| node.gap.is_none()).collect();
    let mut rails = BTreeMap::<_, Vec<_>>::new();
    for node in &nodes {
        let down = node
            .judged_ports()
            .filter(|port| port.port.state.get().is_some() && !port.port.has_link());
        for port in down.filter(|port| fabric.wiring.far_end(port).is_none()) {
            rails.entry(port.rail).or_default().push((node.name, port.id.clone()));
        }
    }
    let mut faults = Vec::new();
    for down in
        rails.into_values().filter(|down| down.len() > 1 && 4 * down.len() > 3 * nodes.len())
    {
        let (hosts, ports): (Vec<_>, Vec<_>) = down.into_iter().unzip();
        let seen = Seen::RailDown { other_leaves: leaves.members.iter().copied().collect() };
        let fault = Fault::new(&rules::RAIL_MISSING, Subject::Group, Critical, seen).on(hosts);
        faults.push(Fault { explains: ports.clone(), ports, ..fault });
    }
    faults
}

/// For a host that only the subnet shows. One that was read has its own ports judged.
fn host_short(
    fabric: &Fabric,
    group: &Group,
    host: &NodeName,
    unclear: &BTreeSet<Guid>,
) -> Option<Fault> {
    let has = fabric.tree.hosts.get(host).filter(|has| has.len() < group.links)?;
    let lacks: Vec<_> =
        group.leaves.members.iter().filter(|switch| !has.contains(switch)).copied().collect();
    let was_read = fabric
        .node(host)
        .is_some_and(|node| node.adapters.get().is_some() && !fabric.is_stale(node.ports_read_at));
    (!was_read && !lacks.is_empty() && !lacks.iter().any(|switch| unclear.contains(switch))).then(
        || {
            let count = Shortfall::count(Quantity::HostLinks, has.len(), group.links);
            Fault::new(&rules::HOST_SHORT, host.into(), Warning, Seen::HostShort { count, lacks })
        },
    )
}

struct Leaf {
    guid: Guid,
    uplinks: usize,
    hosts: usize,
    /// Ports that did not answer, and may be uplinks.
    unclear: usize,
}

fn leaf(fabric: &Fabric, switch: &Device) -> Leaf {
    let wiring = &fabric.wiring;
    let beyond: Vec<_> =
        wiring.links_of(switch.guid).filter_map(|(_, far)| wiring.devices.get(&far.guid)).collect();
    Leaf {
        guid: switch.guid,
        uplinks: beyond.iter().filter(|far| far.is_switch()).count(),
        hosts: beyond.iter().filter(|far| is_host_adapter(far)).count(),
        unclear: switch.ports.iter().filter(|port| is_unclear(port)).count(),
    }
}

/// Like leaves are of one model, and serve hosts with one pattern of name.
fn uplinks_short(fabric: &Fabric) -> Vec<Fault> {
    let wiring = &fabric.wiring;
    let mut kinds = BTreeMap::<_, Vec<Leaf>>::new();
    for switch in wiring
        .devices
        .values()
        .filter(|device| device.is_switch() && wiring.is_present(device.guid))
    {
        if let Some(pattern) =
            commonest(fabric.hosts_under(switch.guid).into_iter().map(NodeName::pattern))
        {
            kinds
                .entry((switch.device_id, switch.port_count, pattern))
                .or_default()
                .push(leaf(fabric, switch));
        }
    }
    let mut faults = Vec::new();
    for leaves in kinds.values().filter(|leaves| leaves.len() > 2) {
        let usual = commonest(leaves.iter().map(|leaf| leaf.uplinks)).unwrap_or(0);
        let most_hosts = leaves.iter().map(|leaf| leaf.hosts).max().unwrap_or(0);
        for leaf in leaves.iter().filter(|leaf| leaf.uplinks + leaf.unclear < usual) {
            // A leaf that is half empty may have half the uplinks by design.
            if 2 * leaf.hosts <= most_hosts
                && 2 * leaf.uplinks <= usual
                && leaf.uplinks >= leaf.hosts
            {
                continue;
            }
            let seen = Seen::FewUplinks(Shortfall::count(Quantity::Uplinks, leaf.uplinks, usual));
            let fault =
                Fault::new(&rules::UPLINKS_SHORT, Subject::Switch(leaf.guid), Warning, seen);
            faults.push(fault.touching_hosts_under(fabric, leaf.guid));
        }
    }
    faults
}
