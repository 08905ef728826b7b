//! Fills in what is expected of each node. Each of these outranks the one before: most nodes of its
//! kind, its own past, what the health check remembers of it, and the settings.

use std::collections::BTreeMap;

use super::wiring::Wiring;
use super::{Node, Rail, Slot, kinds, memory, rails, scope};
use crate::model::gpu::{Gpu, Links};
use crate::model::limits::Limits;
use crate::model::settings::{Expect, Settings, split_port};
use crate::model::votes::commonest;

pub fn apply(nodes: &mut [Node], settings: &Settings, wiring: &Wiring) {
    for (kind, members) in kinds::group(nodes).into_iter().enumerate() {
        members.iter().for_each(|&index| nodes[index].kind = kind);
        let usual = scope::from_like_nodes(nodes, &members);
        for &index in &members {
            let node = &mut nodes[index];
            let is_listed = settings.expect_for(node.name).is_some_and(|it| it.ports.is_some());
            node.expected.is_lone =
                !node.expected.ports_known && !is_listed && settings.compute_adapters.is_empty();
        }
        if !settings.compute_adapters.is_empty() {
            from_selection(nodes, &members, settings);
        }
        rails::assign(nodes, &members, &usual, wiring);
        gpus_from_like_nodes(nodes, &members);
    }
    for node in nodes {
        from_own_past(node);
        if let Some(memory) = node.memory {
            from_settings(node, &memory::expectation(memory));
        }
        if let Some(expect) = settings.expect_for(node.name) {
            from_settings(node, expect);
        }
    }
}

fn from_selection(nodes: &mut [Node], members: &[usize], settings: &Settings) {
    for &index in members {
        let node = &mut nodes[index];
        for port in &mut node.ports {
            let is_chosen =
                settings.chooses([port.adapter.name.as_str(), port.place()]) == Some(true);
            node.expected.has_unselected_port |= port.judged && !is_chosen;
            port.judged = is_chosen;
            port.up_elsewhere = None;
        }
        node.expected.missing.clear();
    }
    let count = commonest(members.iter().map(|&index| nodes[index].judged_ports().count()));
    members.iter().for_each(|&index| nodes[index].expected.ports = count.unwrap_or(0));
}

fn gpus_from_like_nodes(nodes: &mut [Node], members: &[usize]) {
    let read = members.iter().filter_map(|&index| nodes[index].gpus.get());
    let gpus =
        commonest(read.clone().map(|gpus| gpus.census().fitted())).filter(|_| members.len() > 1);
    let without_mig =
        read.flat_map(|gpus| &gpus.devices).filter(|gpu| gpu.mig.get() != Some(&true));
    let bridged = bridged_cards(without_mig.clone());
    let links = without_mig.filter_map(|gpu| gpu.links.get());
    let nvlinks = commonest(links.clone().map(|links| links.up()));
    let nvlink_mbytes = commonest(links.flat_map(|links| links.speeds()).map(|(_, speed)| speed));
    let most_in_domain = commonest(members.iter().map(|&index| has_domain(&nodes[index])));
    for &index in members {
        let node = &mut nodes[index];
        node.expected.in_domain =
            most_in_domain == Some(true) || has_domain(node) || node.is_rack_tray();
        node.expected.gpus = gpus;
        node.expected.nvlinks = nvlinks;
        node.expected.bridged_cards.clone_from(&bridged);
        node.expected.nvlink_mbytes = nvlink_mbytes;
    }
}

/// By index, the links that most of the PCIe cards in that place have up.
fn bridged_cards<'a>(gpus: impl Iterator<Item = &'a Gpu>) -> BTreeMap<u32, usize> {
    let mut by_index = BTreeMap::<_, Vec<_>>::new();
    for gpu in gpus.filter(|gpu| is_card(gpu)) {
        by_index.entry(gpu.index).or_default().extend(gpu.links.get().map(Links::up));
    }
    by_index.into_iter().filter_map(|(index, up)| Some((index, commonest(up)?))).collect()
}

fn is_model(gpu: &Gpu, models: &[&str]) -> bool {
    gpu.name.get().is_some_and(|name| models.iter().any(|model| name.contains(model)))
}

/// Several of these models are only found on a board that joins them.
fn is_board_model(gpu: &Gpu) -> bool {
    is_model(gpu, &["B200", "B300"])
        || is_model(gpu, &["SXM", "HBM3", " H200"]) && !is_model(gpu, &["GH200", "NVL", "PCIe"])
}

/// A card has links up only if a bridge is fitted, and a bridge joins two or four.
fn is_card(gpu: &Gpu) -> bool {
    gpu.name.get().is_some() && !gpu.on_nvswitch() && !is_board_model(gpu)
}

fn has_domain(node: &Node) -> bool {
    node.last_seen_gpus().iter().any(|gpu| gpu.domain().is_some())
}

fn from_own_past(node: &mut Node) {
    let with_the_gone = node.judged_ports().count();
    for gone in node.ports.extract_if(.., |port| port.is_gone).filter(|port| port.judged) {
        let slot =
            Slot { place: gone.place().to_owned(), port: gone.port.number, gbps: gone.best.gbps };
        node.expected.missing.push(slot);
        node.expected.ports = node.expected.ports.max(with_the_gone);
    }
    for port in &mut node.ports {
        if port.best.gbps > port.gbps() && port.best.gbps > port.expected_gbps {
            port.expected_gbps = port.best.gbps;
        }
        let [best, now, expected] =
            [port.best.pcie, port.adapter.pcie.get().copied(), port.expected_pcie]
                .map(|link| link.map(|link| link.payload_gbps()));
        if best > now && best > expected {
            port.expected_pcie = port.best.pcie;
        }
    }
    if node.is_held_to_its_past {
        let most = node.most_gpus();
        if most > node.gpu_census().fitted() {
            node.expected.gpus = node.expected.gpus.max(Some(most));
        }
        node.expected.in_domain |= node.was_in_domain();
    }
}

fn from_settings(node: &mut Node, expect: &Expect) {
    let expected = &mut node.expected;
    expected.gpus = expect.gpus.or(expected.gpus);
    expected.stated_nvlinks = expect.nvlinks.or(expected.stated_nvlinks);
    expected.nvlinks = expect.nvlinks.or(expected.nvlinks);
    expected.in_domain = expect.nvlink_domain.unwrap_or(expected.in_domain);
    if let Some(listed) = &expect.ports {
        let listed: Vec<_> = listed.iter().map(|port| split_port(port)).collect();
        for port in &mut node.ports {
            let position = listed.iter().position(|&(device, number)| port.is(device, number));
            port.judged = position.is_some();
            port.rail = position.map(Rail::Position);
        }
        let absent =
            listed.iter().filter(|&&(device, n)| !node.ports.iter().any(|p| p.is(device, n)));
        let slot = |&(place, port): &(&str, u8)| Slot { place: place.to_owned(), port, gbps: None };
        expected.missing = absent.map(slot).collect();
        expected.ports = listed.len();
        expected.ports_known = true;
        expected.ports_listed = true;
    }
    for port in &mut node.ports {
        let own = expect.port_rate_gbps.iter().find(|(name, _)| {
            let (device, number) = split_port(name);
            port.is(device, number)
        });
        port.expected_gbps = own.map(|(_, gbps)| *gbps).or(expect.rate_gbps).or(port.expected_gbps);
    }
}

impl Node<'_> {
    /// The most that the settings, its own past, its model or its like call for.
    pub fn expected_nvlinks(&self, gpu: &Gpu, limits: &Limits) -> usize {
        if let Some(stated) = self.expected.stated_nvlinks {
            return stated;
        }
        let is_in_rack = gpu.is_rack_tray() && self.expected.in_domain;
        let of_like = match self.expected.bridged_cards.get(&gpu.index) {
            Some(0) => None,
            in_its_place => self.expected.nvlinks.max(in_its_place.copied()),
        };
        let earlier =
            self.readings_of(gpu).filter_map(|then| then.links.get()).map(|links| links.up());
        let others = [
            Some(self.nvlinks_of_model(gpu)),
            is_in_rack.then_some(limits.nvlink_rack_links as usize),
            of_like,
        ];
        earlier.chain(others.into_iter().flatten()).max().unwrap_or(0)
    }

    /// On an NVSwitch, all the links that a GPU lists must be up.
    fn nvlinks_of_model(&self, gpu: &Gpu) -> usize {
        let listed = gpu.links.get().map_or(0, |links| links.usable().count()).max(1);
        let has_several = self.present_gpus().len() > 1;
        if gpu.on_nvswitch() {
            listed
        } else if !is_board_model(gpu) {
            0
        } else if gpu.fabric.was_asked() {
            // The driver knows of no switch, which it also says when NVLink failed to start. A
            // virtual machine can have one GPU, or a part of a board that has no switch.
            let always_has_switches = is_model(gpu, &[" B200", " B300"]);
            match (has_several, always_has_switches) {
                (true, true) => listed,
                (true, false) => 1,
                (false, _) => 0,
            }
        } else {
            // `nvlink -s` says nothing of switches, and may have been cut down to one GPU.
            let up = gpu.links.get().map_or(0, Links::up);
            let has_peers = has_several || gpu.index > 0 || 2 * up > listed;
            if has_peers || is_model(gpu, &["B200", "B300"]) { listed } else { 0 }
        }
    }
}
