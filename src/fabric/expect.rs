//! Fills in what is expected of each node: from the settings, else from most nodes of its kind.

use super::wiring::Wiring;
use super::{Node, Rail, Slot, commonest, kinds, rails, scope};
use crate::model::settings::{Expect, Settings, split_port};

pub fn apply(nodes: &mut [Node], settings: &Settings, wiring: &Wiring) {
    for members in kinds::group(nodes) {
        let usual = scope::from_like_nodes(nodes, &members);
        for &index in &members {
            let node = &mut nodes[index];
            for port in &mut node.ports {
                port.judged = settings
                    .chooses([port.adapter.name.as_str(), port.place()])
                    .unwrap_or(port.judged);
            }
            if !settings.compute_adapters.is_empty() {
                node.expected.missing.clear();
            }
        }
        if !settings.compute_adapters.is_empty() {
            let count = commonest(members.iter().map(|&index| nodes[index].judged_ports().count()))
                .unwrap_or(0);
            members.iter().for_each(|&index| nodes[index].expected.ports = count);
        }
        rails::assign(nodes, &members, &usual, wiring);
        gpus_from_like_nodes(nodes, &members);
    }
    for node in nodes {
        if let Some(expect) = settings.expect_for(node.name) {
            from_settings(node, expect);
        }
    }
}

fn gpus_from_like_nodes(nodes: &mut [Node], members: &[usize]) {
    let read = || members.iter().filter_map(|&index| nodes[index].gpus.get());
    let gpus = commonest(read().map(|gpus| gpus.devices.len())).filter(|_| members.len() > 1);
    let without_mig =
        || read().flat_map(|gpus| &gpus.devices).filter(|g| g.mig.get() != Some(&true));
    let links = || without_mig().filter_map(|gpu| gpu.links.get());
    let nvlinks = commonest(links().map(|links| links.up()));
    let nvlink_mbytes = commonest(links().flat_map(|links| links.speeds()).map(|(_, speed)| speed));
    let has_domain = |node: &Node| node.last_seen_gpus().iter().any(|gpu| gpu.domain().is_some());
    let most_in_domain = commonest(members.iter().map(|&index| has_domain(&nodes[index])));
    for &index in members {
        let node = &mut nodes[index];
        node.expected.in_domain =
            most_in_domain == Some(true) || has_domain(node) || node.is_rack_tray();
        (node.expected.gpus, node.expected.nvlinks) = (gpus, nvlinks);
        node.expected.nvlink_mbytes = nvlink_mbytes;
    }
}

fn from_settings(node: &mut Node, expect: &Expect) {
    let expected = &mut node.expected;
    expected.gpus = expect.gpus.or(expected.gpus);
    expected.nvlinks = expect.nvlinks.or(expected.nvlinks);
    expected.in_domain = expect.nvlink_domain.unwrap_or(expected.in_domain);
    if let Some(listed) = &expect.ports {
        let listed: Vec<_> = listed.iter().map(|port| split_port(port)).collect();
        for port in &mut node.ports {
            let position = listed.iter().position(|&(device, number)| port.is(device, number));
            (port.judged, port.rail) = (position.is_some(), position.map(Rail::Position));
        }
        let absent =
            listed.iter().filter(|&&(device, n)| !node.ports.iter().any(|p| p.is(device, n)));
        let slot = |&(place, port): &(&str, u8)| Slot { place: place.to_owned(), port, gbps: None };
        expected.missing = absent.map(slot).collect();
        (expected.ports_known, expected.ports) = (true, listed.len());
    }
    for port in &mut node.ports {
        let own = expect.port_rate_gbps.iter().find(|(name, _)| {
            let (device, number) = split_port(name);
            port.is(device, number)
        });
        port.expected_gbps = own.map(|(_, gbps)| *gbps).or(expect.rate_gbps).or(port.expected_gbps);
    }
}
