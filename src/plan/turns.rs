//! Keeps apart the ports of one node that cannot all be driven at once: those behind a PCIe link
//! too small for them together, and those that would have to share a CPU.

use std::collections::BTreeMap;

use super::{Candidate, Round, pack};
use crate::fabric::{HostPort, Node};
use crate::model::probe::Endpoint;

/// What only one probe on a node can use at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shared {
    /// By the PCI address of its upper end, or of the card that it leads to.
    PcieLink(String),
    Cpu(usize),
}

/// The links on the port's way to memory, each with what it can carry.
fn links(port: &HostPort) -> Vec<(String, f64)> {
    let adapter = port.adapter;
    let path = adapter.pcie_path.iter().map(|hop| (hop.bridge.clone(), hop.link.payload_gbps()));
    let card = adapter.pci_address.as_ref().and_then(|address| address.rsplit_once('.'));
    let own = card.map(|(card, _)| card.to_owned()).zip(adapter.memory_gbps());
    path.chain(own).collect()
}

/// `place` is the port's among the node's compute ports.
pub fn shared_by(node: &Node, port: &HostPort, place: usize) -> Vec<Shared> {
    if port.adapter.software {
        return Vec::new();
    }
    let too_small = links(port).into_iter().filter(|(name, gbps)| {
        let users = node
            .judged_ports()
            .filter(|other| links(other).iter().any(|(theirs, _)| theirs == name));
        let rates = Vec::from_iter(users.filter_map(HostPort::gbps));
        rates.len() > 1 && rates.iter().sum::<f64>() > *gbps
    });
    let cpus = node
        .host()
        .and_then(|host| host.cpus)
        .filter(|cpus| (1..node.judged_ports().count()).contains(cpus));
    let links = too_small.map(|(name, _)| Shared::PcieLink(name));
    links.chain(cpus.map(|cpus| Shared::Cpu(place % cpus))).collect()
}

/// What each port shares. It holds only the ports that share something.
#[derive(Default)]
pub struct Turns(BTreeMap<Endpoint, Vec<Shared>>);

impl Turns {
    pub fn new(ports: &[Candidate]) -> Self {
        let sharing = ports.iter().filter(|port| !port.shared.is_empty());
        Self(sharing.map(|port| (port.endpoint.clone(), port.shared.clone())).collect())
    }

    /// The parts of a round, to be run one after another.
    pub fn split(&self, round: Round) -> Vec<Round> {
        if self.0.is_empty() {
            return vec![round];
        }
        pack(round.into_iter().map(|pair| {
            let ends = [&pair.0, &pair.1].into_iter().filter_map(|end| self.0.get_key_value(end));
            let needs = ends.flat_map(|(end, shared)| shared.iter().map(move |it| (&end.node, it)));
            let needs = Vec::from_iter(needs);
            (pair, needs)
        }))
    }

    /// How many parts a round in which every port takes part has, at the least.
    pub fn count(&self) -> usize {
        let mut users = BTreeMap::<_, usize>::new();
        for (port, shared) in &self.0 {
            for link in shared {
                *users.entry((&port.node, link)).or_default() += 1;
            }
        }
        users.into_values().max().unwrap_or(1)
    }
}
