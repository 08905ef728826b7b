//! Rules about GUIDs, LIDs and names: each once, and a host's name on each adapter.

use std::collections::{BTreeMap, BTreeSet};

use super::Wire;
use crate::fabric::Fabric;
use crate::fabric::names::{host_name, is_factory_switch};
use crate::health::Verdict;
use crate::model::finding::{Finding, Severity};
use crate::model::rules::{self, Rule};
use crate::model::subnet::{DeadEnd, End, Subnet};
use crate::model::text::{join, plural};

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    for subnet in &fabric.wiring.current {
        verdict
            .findings
            .extend(guids(fabric, subnet).chain(lids(fabric, subnet)).chain(names(fabric, subnet)));
    }
    let tree = &fabric.tree;
    if !tree.unnamed.is_empty() {
        let text = format!(
            "no host name on {}, left out of the tree",
            plural(tree.unnamed.len(), "adapter port")
        );
        let mut finding = Finding::new(&rules::UNNAMED_ADAPTERS, Severity::Info, text);
        for (device, far) in &tree.unnamed {
            let subject = format!(
                "{} on {}",
                device.guid.real().map_or("an adapter".into(), |guid| guid.to_string()),
                fabric.port_name(*far)
            );
            finding = finding.saw(subject, format!("\"{}\"", device.description), "a host name");
            finding.ports.extend(fabric.wiring.peers.get(far).map(|&near| fabric.port_name(near)));
        }
        verdict.add(finding);
    }
    for host in &tree.not_compute {
        let finding =
            Finding::new(&rules::NOT_COMPUTE, Severity::Info, "not compute, left out of the tree");
        verdict.add(finding.on([host]).saw(
            host,
            "fewer links and another pattern of name",
            "like its leaf-mates",
        ));
    }
}

/// Lists the ports that share something, each with the place where it is cabled.
fn shared(fabric: &Fabric, rule: &Rule, severity: Severity, what: String, ends: &[End]) -> Finding {
    let ports: Vec<_> = ends.iter().map(|&end| fabric.port_name(end)).collect();
    let finding =
        Finding::new(rule, severity, format!("{what}: {}", join(ports.iter().take(4), ", ")));
    let finding = ends.iter().zip(&ports).fold(finding, |finding, (&near, port)| {
        let far = Wire::new(fabric, near).far().map(|far| format!(" to {}", fabric.port_name(far)));
        finding.saw(format!("{port}{}", far.unwrap_or_default()), &what, "one of its own")
    });
    Finding { ports, ..finding.on(ends.iter().filter_map(|&end| fabric.host_of(end))) }
}

fn guids(fabric: &Fabric, subnet: &Subnet) -> impl Iterator<Item = Finding> {
    let mut claims = BTreeMap::<_, BTreeSet<_>>::new();
    for (end, port) in subnet.swept_ports() {
        if let Some(DeadEnd::Duplicate(claimed)) = port.dead_end {
            claims
                .entry(claimed.guid)
                .or_default()
                .extend(fabric.wiring.peers.get(&claimed).into_iter().chain([&end]));
        }
    }
    let ports = subnet.swept_ports().filter_map(|(end, port)| Some((port.address?.guid, end)));
    // The planes of one adapter share its port GUID.
    let ports = repeats(ports).filter(|(_, ends)| ends.iter().any(|end| end.guid != ends[0].guid));
    let ports = ports.map(|(guid, ends)| (format!("port GUID {guid} is on several devices"), ends));
    let nodes = claims.into_iter().map(|(guid, ends)| {
        (format!("GUID {guid} answers beyond several ports"), Vec::from_iter(ends))
    });
    nodes.chain(ports).map(move |(what, ends)| {
        shared(fabric, &rules::DUPLICATE_GUID, Severity::Critical, what, &ends)
    })
}

fn lids(fabric: &Fabric, subnet: &Subnet) -> impl Iterator<Item = Finding> {
    let addresses = subnet.swept_ports().filter_map(|(end, port)| {
        Some((port.address.filter(|address| (1..0xc000).contains(&address.lid))?, end))
    });
    let lids = addresses.flat_map(|(address, end)| {
        (0..1 << address.lmc.min(7)).map(move |offset| (u32::from(address.lid) + offset, end))
    });
    let guid = |end: &End| {
        subnet
            .device(end.guid)
            .and_then(|device| device.address(end.port))
            .map(|address| address.guid)
    };
    let mut seen = BTreeSet::new();
    let clashes = repeats(lids).filter(move |(_, ends)| {
        ends.iter().any(|end| guid(end) != guid(&ends[0])) && seen.insert(ends.clone())
    });
    clashes.map(move |(lid, ends)| {
        shared(
            fabric,
            &rules::DUPLICATE_LID,
            Severity::Critical,
            format!("LID {lid} is on several ports"),
            &ends,
        )
    })
}

/// Factory text names nothing, a bare host name can be on all its adapters, and the chips of one
/// chassis can share a name.
fn names(fabric: &Fabric, subnet: &Subnet) -> impl Iterator<Item = Finding> {
    let named = subnet.devices.iter().filter(|device| match device.is_switch() {
        true => !is_factory_switch(device),
        false => {
            device.description.trim().contains(' ') && host_name(&device.description).is_some()
        }
    });
    let ends = named.filter_map(|device| {
        let (end, _) = fabric.wiring.links_of(device.guid).next()?;
        // `ibnetdiscover -p` lists the two ports of one adapter as two devices.
        let port = if device.port_count.is_none() && !device.is_switch() { end.port } else { 0 };
        Some((
            (device.description.trim(), port),
            if device.is_switch() { End { port: 0, ..end } } else { end },
        ))
    });
    let chassis = |end: &End| {
        subnet
            .device(end.guid)
            .and_then(|device| device.system_guid.or((!device.is_switch()).then_some(end.guid)))
    };
    let clashes = repeats(ends)
        .filter(move |(_, ends)| ends.iter().any(|end| chassis(end) != chassis(&ends[0])));
    clashes.map(move |((name, _), ends)| {
        shared(
            fabric,
            &rules::DUPLICATE_NAME,
            Severity::Warning,
            format!("\"{name}\" names {} devices", ends.len()),
            &ends,
        )
    })
}

fn repeats<K: Ord>(items: impl Iterator<Item = (K, End)>) -> impl Iterator<Item = (K, Vec<End>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    items.for_each(|(key, end)| groups.entry(key).or_default().push(end));
    groups.into_iter().filter(|(_, ends)| ends.len() > 1)
}
