//! Fills in what is expected of each node: the most that like nodes, its own past and its model call
//! for. The settings outrank all three.

use std::collections::BTreeMap;

use super::wiring::Wiring;
use super::{HostPort, Node, Rail, Slot, check_state, kinds, rails, scope};
use crate::model::gpu::{Gpu, Links};
use crate::model::limits::Limits;
use crate::model::platform::Mount;
use crate::model::settings::{Expect, Settings, split_port};
use crate::model::votes::commonest;

pub fn apply(nodes: &mut [Node], settings: &Settings, wiring: &Wiring) {
    for (kind, members) in kinds::group(nodes).into_iter().enumerate() {
        let usual = scope::from_like_nodes(nodes, &members);
        for &index in &members {
            let node = &mut nodes[index];
            node.kind = kind;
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
        if let Some(state) = node.check_state {
            from_settings(node, &check_state::expectation(state));
        }
        from_model(node);
        if let Some(expect) = settings.expect_for(node.name) {
            from_settings(node, expect);
            for port in &mut node.ports {
                port.stated_gbps = stated_gbps(port, expect);
            }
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
    for &index in members {
        nodes[index].expected.ports = count.unwrap_or(0);
    }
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
    let linked = members.iter().filter(|&&index| lists_nvlinks(&nodes[index])).count();
    for &index in members {
        let node = &mut nodes[index];
        node.expected.most_list_nvlinks = 2 * linked > members.len();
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

/// A card has links up only if a bridge is fitted, and a bridge joins two or four.
fn is_card(gpu: &Gpu) -> bool {
    gpu.name.get().is_some() && !gpu.on_nvswitch() && gpu.mount() == Mount::Loose
}

fn lists_nvlinks(node: &Node) -> bool {
    node.present_gpus().iter().filter_map(|gpu| gpu.links.get()).any(|links| links.up() > 0)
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
        let best = port.best.pcie.map(|link| link.payload_gbps());
        let now = port.adapter.pcie.get().map(|link| link.payload_gbps());
        let expected = port.expected_pcie.map(|link| link.payload_gbps());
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

/// A virtual machine can have a half, a quarter or an eighth of a tray. Any other count lacks a GPU.
fn from_model(node: &mut Node) {
    let fitted = node.gpu_census().fitted();
    // The other reports of nvidia-smi are long, and are often cut down.
    let lists_them_all =
        node.gpus_read_at.is_some() || node.present_gpus().iter().all(|gpu| gpu.fabric.was_asked());
    if let Some(whole) = node.gpus_of_model()
        && lists_them_all
        && fitted > 0
        && (fitted == whole || !whole.is_multiple_of(fitted))
    {
        node.expected.gpus = node.expected.gpus.max(Some(whole));
    }
}

fn stated_gbps(port: &HostPort, expect: &Expect) -> Option<f64> {
    let own = expect.port_rate_gbps.iter().find(|(name, _)| {
        let (device, number) = split_port(name);
        port.is(device, number)
    });
    own.map(|(_, gbps)| *gbps).or(expect.rate_gbps)
}

fn from_settings(node: &mut Node, expect: &Expect) {
    let expected = &mut node.expected;
    expected.gpus = expect.gpus.or(expected.gpus);
    expected.stated_nvlinks = expect.nvlinks.or(expected.stated_nvlinks);
    expected.nvlinks = expect.nvlinks.or(expected.nvlinks);
    expected.in_domain = expect.nvlink_domain.unwrap_or(expected.in_domain);
    expected.pcie_gbps = expect.pcie_gbps;
    expected.uplink_gbps = expect.uplink_gbps;
    expected.core_gbps = expect.core_gbps;
    if let Some(listed) = &expect.ports {
        let listed: Vec<_> = listed.iter().map(|port| split_port(port)).collect();
        for port in &mut node.ports {
            let position = listed.iter().position(|&(device, number)| port.is(device, number));
            port.judged = position.is_some();
            port.rail = position.map(Rail::Position);
        }
        let absent =
            listed.iter().filter(|&&(device, n)| !node.ports.iter().any(|p| p.is(device, n)));
        expected.missing = absent
            .map(|&(place, port)| Slot { place: place.to_owned(), port, gbps: None })
            .collect();
        expected.ports = listed.len();
        expected.ports_known = true;
        expected.ports_listed = true;
    }
    for port in &mut node.ports {
        port.expected_gbps = stated_gbps(port, expect).or(port.expected_gbps);
    }
}

impl Node<'_> {
    /// The most that the settings, its own past, its model or its like call for.
    pub fn expected_nvlinks(&self, gpu: &Gpu, limits: &Limits) -> usize {
        if let Some(stated) = self.expected.stated_nvlinks {
            return stated;
        }
        let of_like = match self.expected.bridged_cards.get(&gpu.index) {
            Some(0) => None,
            in_its_place => self.expected.nvlinks.max(in_its_place.copied()),
        };
        let earlier =
            self.readings_of(gpu).filter_map(|then| then.links.get()).map(|links| links.up());
        earlier.chain(of_like).fold(self.nvlinks_of_model(gpu, limits), usize::max)
    }

    /// On an NVSwitch, all the links that a GPU lists must be up, and it must list all its model's.
    fn nvlinks_of_model(&self, gpu: &Gpu, limits: &Limits) -> usize {
        let listed = gpu.links.get().map_or(0, |links| links.usable().count()).max(1);
        let whole = gpu.model().and_then(|model| model.nvlinks(limits)).unwrap_or(0).max(listed);
        let has_several = self.present_gpus().len() > 1;
        match gpu.mount() {
            _ if gpu.is_rack_tray() && self.expected.in_domain => whole,
            Mount::Rack { .. } if gpu.on_nvswitch() => listed,
            _ if gpu.on_nvswitch() && self.gpus_read_at.is_some() => whole,
            _ if gpu.on_nvswitch() => listed,
            Mount::Loose => 0,
            // The driver knows of no switch, which it also says when NVLink failed to start. A
            // virtual machine can have one GPU, or a part of a board that has no switch.
            Mount::SwitchedBoard if gpu.fabric.was_asked() && has_several => listed,
            _ if gpu.fabric.was_asked() => usize::from(has_several),
            // `nvlink -s` says nothing of switches, and may have been cut down to one GPU.
            Mount::Rack { .. } | Mount::SwitchedBoard => listed,
            Mount::Board => {
                let up = gpu.links.get().map_or(0, Links::up);
                let has_peers = has_several || gpu.index > 0 || 2 * up > listed;
                if has_peers { listed } else { 0 }
            }
        }
    }
}
