//! Finds the compute ports of one kind of node, with no help from the settings.
//!
//! They are the ports of the link layer and adapter model that carry the most bandwidth, in the
//! places where most of the nodes have a link. Storage, management and unused ports are not.

use std::collections::BTreeMap;

use super::{HostPort, Node, Slot, commonest, heaviest};
use crate::model::port::{Pcie, PhysicalState};

/// With this many InfiniBand ports and no link on any, a node is cut off, and they are no spare card.
const MANY_PORTS: usize = 4;

/// An adapter's place, a port number, and whether the port is Ethernet.
pub type Place<'a> = (&'a str, u8, bool);

pub fn place_of<'a>(port: &HostPort<'a>) -> Place<'a> {
    (port.place(), port.port.number, port.port.is_ethernet())
}

/// What most of the nodes have in one place.
struct Typical<'a> {
    holders: usize,
    linked: usize,
    model: Option<&'a String>,
    board: Option<&'a String>,
    mbps: Option<u64>,
    pcie: Option<Pcie>,
}

impl<'a> Typical<'a> {
    fn of(ports: &[&HostPort<'a>]) -> Self {
        let pcie = || ports.iter().filter_map(|port| port.adapter.pcie.get());
        let usual_pcie = commonest(pcie().map(|pcie| pcie.payload_gbps() as u64));
        Self {
            holders: ports.len(),
            linked: ports.iter().filter(|port| port.port.has_link()).count(),
            model: commonest(ports.iter().filter_map(|port| port.adapter.model.get())),
            board: commonest(ports.iter().filter_map(|port| port.adapter.board.get())),
            mbps: commonest(ports.iter().filter_map(|port| Some((port.gbps()? * 1e3) as u64))),
            pcie: pcie().find(|pcie| Some(pcie.payload_gbps() as u64) == usual_pcie).copied(),
        }
    }

    fn gbps(&self) -> Option<f64> {
        self.mbps.map(|mbps| mbps as f64 / 1e3)
    }

    fn usually_linked(&self) -> bool {
        2 * self.linked >= self.holders
    }

    /// InfiniBand counts double: where both are present, Ethernet is the front-end network.
    fn weight(&self, (.., ethernet): &Place) -> u64 {
        let linked = self.linked as u64 * if *ethernet { 1 } else { 2 };
        linked.saturating_mul(self.mbps.unwrap_or(0).max(1))
    }
}

/// Marks the judged ports of these nodes. Gives the compute places that most of them have.
pub fn from_like_nodes<'a>(nodes: &mut [Node<'a>], members: &[usize]) -> Vec<Place<'a>> {
    let members: Vec<_> =
        members.iter().copied().filter(|&i| nodes[i].adapters.get().is_some()).collect();
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for port in members.iter().flat_map(|&index| &nodes[index].ports) {
        places.entry(place_of(port)).or_default().push(port);
    }
    let places: BTreeMap<_, _> =
        places.iter().map(|(&key, ports)| (key, Typical::of(ports))).collect();

    let linked = || places.iter().filter(|(_, typical)| typical.linked > 0);
    let class = heaviest(linked().map(|(place, t)| ((place.2, t.model), t.weight(place))));
    let of_class = linked().filter(|(place, t)| class == Some((place.2, t.model)));
    let main = heaviest(of_class.map(|(place, t)| ((t.mbps, t.board), t.weight(place))));
    let (main_mbps, main_board) = main.unwrap_or_default();
    // A storage adapter can share the chip, but then differs in both board and rate.
    let is_compute = |place: &Place, t: &Typical| {
        class == Some((place.2, t.model)) && (t.board == main_board || t.mbps == main_mbps)
    };
    let usual = places.iter().filter(|(place, t)| {
        is_compute(place, t)
            && t.usually_linked()
            && t.holders > 1
            && 2 * t.holders >= members.len()
    });
    let usual: Vec<Place> = usual.map(|(place, _)| *place).collect();

    let typical = |port: &HostPort<'a>| &places[&place_of(port)];
    let compute = |port: &HostPort<'a>| is_compute(&place_of(port), typical(port));
    let carries = |port: &HostPort<'a>| compute(port) && port.port.has_link();
    let carrying = |node: &Node<'a>| node.ports.iter().filter(|port| carries(port)).count();
    let count = commonest(members.iter().map(|&index| carrying(&nodes[index])));
    let (count, fleet) = (count.unwrap_or(0).max(usual.len()), members.len() > 1);

    for &index in &members {
        let node = &mut nodes[index];
        // A node with its full count of links is whole, even if it is cabled in other places.
        let short = carrying(node) < count;
        let full = node.ports.iter().filter(|p| carries(p) && typical(p).usually_linked()).count()
            >= count;
        let active =
            node.ports.iter().filter(|port| port.port.is_active() && !port.port.is_ethernet());
        let active_models: Vec<_> = active.map(|port| &port.adapter.model).collect();
        let (up, down): (Vec<_>, Vec<_>) = node.ports.iter().partition(|port| port.port.has_link());
        let dark = down.iter().filter(|port| !port.port.is_ethernet()).count();
        let cut_off =
            dark >= MANY_PORTS.max(up.len() + 1) && up.iter().all(|port| port.port.is_ethernet());
        for port in &mut node.ports {
            let typical = typical(port);
            let infiniband = !port.port.is_ethernet();
            port.judged = if port.port.state.get().is_none() && typical.holders == 1 {
                compute(port) || infiniband
            } else if port.port.has_link() {
                compute(port) && (typical.usually_linked() || !full)
            } else if fleet {
                compute(port) && short && (typical.usually_linked() || typical.holders == 1)
            } else {
                let is_trying = port.port.physical_state.get().is_some_and(|state| {
                    ![PhysicalState::Disabled, PhysicalState::Sleep].contains(state)
                });
                infiniband && is_trying && (cut_off || active_models.contains(&&port.adapter.model))
            };
            if typical.holders > 1 {
                (port.expected_gbps, port.expected_pcie) = (typical.gbps(), typical.pcie);
            } else if fleet && count == 1 {
                port.expected_gbps = main_mbps.map(|mbps| mbps as f64 / 1e3);
            }
        }
        if fleet {
            let absent =
                usual.iter().filter(|&&key| !node.ports.iter().any(|p| place_of(p) == key));
            let slot = |key: &Place| Slot {
                place: key.0.to_owned(),
                port: key.1,
                gbps: places[key].gbps(),
            };
            if node.judged_ports().count() < count {
                node.expected.missing = absent.map(slot).collect();
            }
            (node.expected.ports_known, node.expected.ports) = (true, count);
        }
    }
    usual
}
