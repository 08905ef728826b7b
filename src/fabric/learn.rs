//! Turns what most nodes have into `[[expect]]` entries for the settings.

use std::collections::BTreeMap;

use super::{Fabric, Node};
use crate::model::settings::{Expect, NodeSet};
use crate::model::votes::commonest;

pub fn expectations(fabric: &Fabric) -> Vec<Expect> {
    let mut entries: Vec<(Expect, Vec<_>)> = Vec::new();
    for node in &fabric.nodes {
        let expect = of_node(node);
        match entries.iter_mut().find(|(known, _)| *known == expect) {
            Some((_, nodes)) => nodes.push(node.name.clone()),
            None if expect == Expect::default() => {}
            None => entries.push((expect, vec![node.name.clone()])),
        }
    }
    let named = |(expect, nodes): (Expect, Vec<_>)| Expect {
        nodes: Some(NodeSet(nodes.into_iter().collect())),
        ..expect
    };
    entries.into_iter().map(named).collect()
}

pub fn of_node(node: &Node) -> Expect {
    let expected = &node.expected;
    // With no like nodes to say otherwise, a port that has no link is learnt as unused.
    let present = node.judged_ports().filter(|port| expected.ports_known || port.port.has_link());
    let present = present.map(|p| ((p.place(), p.port.number), p.expected_gbps.or(p.gbps())));
    let missing = expected.missing.iter().map(|slot| ((slot.place.as_str(), slot.port), slot.gbps));
    let ports: BTreeMap<_, _> = present.chain(missing).collect();
    let name = |&(place, port): &(&str, u8)| {
        if port == 1 { place.to_owned() } else { format!("{place}/{port}") }
    };
    let rate_gbps =
        commonest(ports.values().flatten().map(|gbps| gbps.to_bits())).map(f64::from_bits);
    let exceptions = ports.iter().filter(|(_, gbps)| **gbps != rate_gbps);
    let gpus = expected.gpus.or(node.gpus.get().map(|gpus| gpus.census().fitted()));
    Expect {
        nodes: None,
        ports: (!ports.is_empty()).then(|| ports.keys().map(name).collect()),
        rate_gbps,
        port_rate_gbps: exceptions
            .filter_map(|(port, gbps)| Some((name(port), (*gbps)?)))
            .collect(),
        pcie_gbps: slow_pcie_gbps(node),
        gpus,
        nvlinks: expected.nvlinks.filter(|up| expected.bridged_cards.values().all(|own| own >= up)),
        nvlink_domain: gpus
            .map(|_| expected.in_domain)
            .filter(|in_domain| *in_domain || node.gpu_census().is_whole()),
        ..Expect::default()
    }
}

/// Only where it carries less than the ports' model is built for, and no less than it should.
fn slow_pcie_gbps(node: &Node) -> Option<f64> {
    let short = node.judged_ports().filter_map(|port| {
        let gbps = port.adapter.memory_gbps().filter(|_| !port.has_less_pcie_than_expected())?;
        (gbps < port.pcie_gbps_of_model()?).then_some(gbps.floor())
    });
    let short = Vec::from_iter(short);
    // One slow adapter among sound ones is no design.
    let is_usual = 2 * short.len() > node.judged_ports().count();
    short.into_iter().reduce(f64::max).filter(|_| is_usual)
}
