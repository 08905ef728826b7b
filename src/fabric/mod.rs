//! What a snapshot implies: each node's present state, what is expected of it, and the wiring.

pub mod addresses;
mod expect;
mod hosts;
mod kinds;
pub mod learn;
pub mod names;
pub mod planned;
mod rails;
mod scope;
pub mod tree;
pub mod window;
pub mod wiring;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::gpu::{Gpu, Gpus};
use crate::model::ids::{Domain, Guid, NodeName};
use crate::model::imex::Imex;
use crate::model::phy::Phy;
use crate::model::port::{Adapter, Pcie, Port};
use crate::model::probe::Endpoint;
use crate::model::settings::Settings;
use crate::model::snapshot::{Gap, Host, Reading, Snapshot};
use crate::model::value::Value;
use tree::Tree;
use wiring::Wiring;

/// Nodes in a GB200 or GB300 NVL72 domain.
pub const RACK_TRAYS: u32 = 18;

pub struct Fabric<'a> {
    pub snapshot: &'a Snapshot,
    pub settings: &'a Settings,
    /// Every node that was asked for or supplied, in order of name.
    pub nodes: Vec<Node<'a>>,
    pub wiring: Wiring<'a>,
    hosts: hosts::Hosts,
    pub tree: Tree<'a>,
}

pub struct Node<'a> {
    pub name: &'a NodeName,
    /// Oldest first.
    pub readings: &'a [Reading],
    /// Why the node's newest state is not known.
    pub gap: Option<&'a Gap>,
    pub adapters: &'a Value<Vec<Adapter>>,
    pub gpus: &'a Value<Gpus>,
    /// Every port, but for management functions.
    pub ports: Vec<HostPort<'a>>,
    pub expected: Expected,
}

/// What a node should have, from the settings or from like nodes.
#[derive(Default)]
pub struct Expected {
    /// False for a lone node with no settings, whose inventory cannot be checked.
    pub ports_known: bool,
    pub ports: usize,
    /// Expected ports that the node does not have, where they can be named.
    pub missing: Vec<Slot>,
    pub gpus: Option<usize>,
    pub nvlinks: Option<usize>,
    pub nvlink_mbytes: Option<u64>,
    pub in_domain: bool,
}

pub struct Slot {
    /// A PCI address, or a device name where there is none.
    pub place: String,
    pub port: u8,
    pub gbps: Option<f64>,
}

pub struct HostPort<'a> {
    pub adapter: &'a Adapter,
    pub port: &'a Port,
    /// A compute port that is expected to be up. No rule looks at any other.
    pub judged: bool,
    pub rail: Option<Rail>,
    pub expected_gbps: Option<f64>,
    pub expected_pcie: Option<Pcie>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rail {
    Position(usize),
    Leaf(Guid),
}

impl<'a> Fabric<'a> {
    /// The snapshot must be normalised.
    pub fn new(snapshot: &'a Snapshot, settings: &'a Settings) -> Self {
        let mut nodes = BTreeMap::new();
        for readings in snapshot.readings.chunk_by(|a, b| a.node == b.node) {
            nodes.insert(&readings[0].node, Node::new(&readings[0].node, readings));
        }
        for gap in &snapshot.gaps {
            let Some(name) = &gap.node else { continue };
            let node = nodes.entry(name).or_insert_with(|| Node::new(name, &[]));
            // A later reading closes the gap of a launcher. An unreadable file stays a finding.
            let newest = node.readings.last().map(|reading| reading.time);
            if newest.is_none_or(|time| gap.file.is_none() && gap.time >= time) {
                node.gap = Some(gap);
            }
        }
        let mut nodes: Vec<_> = nodes.into_values().collect();
        let wiring = Wiring::new(&snapshot.subnets);
        expect::apply(&mut nodes, settings, &wiring);
        let hosts = hosts::Hosts::new(&nodes, &wiring);
        let fabric = Self { snapshot, settings, nodes, wiring, hosts, tree: Tree::default() };
        Self { tree: Tree::new(&fabric), ..fabric }
    }

    pub fn node(&self, name: &NodeName) -> Option<&Node<'a>> {
        self.nodes.get(self.nodes.binary_search_by(|node| node.name.cmp(name)).ok()?)
    }

    pub fn port(&self, endpoint: &Endpoint) -> Option<(&Node<'a>, &HostPort<'a>)> {
        let node = self.node(&endpoint.node)?;
        Some((node, node.ports.iter().find(|port| port.is(&endpoint.device, endpoint.port))?))
    }

    /// Judges these ports and no others.
    pub fn focus(&mut self, ports: &BTreeSet<&Endpoint>) {
        for node in &mut self.nodes {
            let chosen: Vec<_> =
                node.ports.iter().map(|port| ports.contains(&node.endpoint(port))).collect();
            node.ports.iter_mut().zip(chosen).for_each(|(port, chosen)| port.judged = chosen);
            node.ports.retain(|port| port.judged);
            node.expected.ports = 0;
        }
        self.hosts = hosts::Hosts::new(&self.nodes, &self.wiring);
    }

    /// The nodes of each multi-node NVLink domain.
    pub fn domains(&self) -> BTreeMap<Domain, Vec<&Node<'a>>> {
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for node in &self.nodes {
            if let Some(domain) = node.domain() {
                domains.entry(domain).or_default().push(node);
            }
        }
        domains
    }
}

impl<'a> Node<'a> {
    fn new(name: &'a NodeName, readings: &'a [Reading]) -> Self {
        let adapters = readings.iter().map(|r| &r.adapters).rfind(|value| value.was_asked());
        let gpus = readings.iter().map(|r| &r.gpus).rfind(|value| value.was_asked());
        let (adapters, gpus) =
            (adapters.unwrap_or(&Value::NotRead), gpus.unwrap_or(&Value::NotRead));
        let working = adapters.get().into_iter().flatten().filter(|adapter| !adapter.management);
        let ports = working.flat_map(|adapter| {
            adapter.ports.get().into_iter().flatten().map(move |port| HostPort {
                adapter,
                port,
                judged: false,
                rail: None,
                expected_gbps: None,
                expected_pcie: None,
            })
        });
        let (ports, expected) = (ports.collect(), Expected::default());
        Self { name, readings, gap: None, adapters, gpus, ports, expected }
    }

    pub fn judged_ports(&self) -> impl Iterator<Item = &HostPort<'a>> {
        self.ports.iter().filter(|port| port.judged)
    }

    /// The GPUs of the newest reading that lists any, which is enough to place the node.
    pub fn last_seen_gpus(&self) -> &'a [Gpu] {
        let seen = self.readings.iter().rev().find_map(|reading| reading.gpus.get());
        seen.map_or(&[], |gpus| &gpus.devices)
    }

    /// The domain on which all the registered GPUs agree.
    pub fn domain(&self) -> Option<Domain> {
        sole(self.last_seen_gpus().iter().filter_map(Gpu::domain))
    }

    pub fn host(&self) -> Option<&'a Host> {
        self.readings.iter().rev().find_map(|reading| reading.host.as_ref())
    }

    pub fn phy(&self) -> &'a [Phy] {
        self.readings
            .iter()
            .map(|reading| &reading.phy[..])
            .rfind(|phy| !phy.is_empty())
            .unwrap_or_default()
    }

    pub fn serial(&self, port: &HostPort) -> Option<&'a String> {
        let is_its = |phy: &&Phy| {
            phy.device.as_ref().is_some_and(|device| port.is(device, phy.port.unwrap_or(1)))
        };
        self.phy().iter().find(is_its)?.serial.as_ref()
    }

    pub fn imex(&self) -> Option<&'a Imex> {
        self.readings
            .iter()
            .filter_map(|reading| {
                reading.imex.as_deref().map(|imex| (reading.time, imex.status.was_asked(), imex))
            })
            .max_by_key(|(time, whole, _)| (*time, *whole))
            .map(|(.., imex)| imex)
    }

    pub fn chassis_serial(&self) -> Option<&'a str> {
        sole(self.last_seen_gpus().iter().filter_map(Gpu::chassis_serial))
    }

    pub fn is_rack_tray(&self) -> bool {
        self.last_seen_gpus().iter().any(Gpu::is_rack_tray)
    }

    pub fn endpoint(&self, port: &HostPort) -> Endpoint {
        Endpoint {
            node: self.name.clone(),
            device: port.adapter.name.clone(),
            port: port.port.number,
        }
    }
}

impl<'a> HostPort<'a> {
    /// Where the adapter sits. Its name stands in only when the PCI address is unknown.
    pub fn place(&self) -> &'a str {
        self.adapter.pci_address.as_deref().unwrap_or(&self.adapter.name)
    }

    /// Whether this is the given port of the adapter with this name or PCI address.
    pub fn is(&self, device: &str, port: u8) -> bool {
        self.port.number == port
            && (self.adapter.name == device || self.place().eq_ignore_ascii_case(device))
    }

    /// "mlx5_2", or "mlx4_0 port 2" on an adapter with several.
    pub fn label(&self) -> String {
        match self.adapter.ports.get().map(Vec::len) {
            Some(1) if self.port.number == 1 => self.adapter.name.clone(),
            _ => format!("{} port {}", self.adapter.name, self.port.number),
        }
    }

    /// The nominal rate. A port with no link prints one too, and a software device's is made up.
    pub fn gbps(&self) -> Option<f64> {
        let real = self.port.has_link() && !self.adapter.software;
        self.port.rate.get().filter(|_| real).map(|rate| rate.gbps)
    }
}

/// The one value that all the items have.
pub fn sole<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    let first = items.next()?;
    items.all(|item| item == first).then_some(first)
}

/// The commonest value. A tie goes to the greatest, since faults take things away.
pub fn commonest<T: Ord>(items: impl IntoIterator<Item = T>) -> Option<T> {
    heaviest(items.into_iter().map(|item| (item, 1)))
}

/// The value with the greatest total weight, and the greatest such value.
pub fn heaviest<T: Ord>(items: impl IntoIterator<Item = (T, u64)>) -> Option<T> {
    let mut totals = BTreeMap::<T, u64>::new();
    for (item, weight) in items {
        let total = totals.entry(item).or_default();
        *total = total.saturating_add(weight);
    }
    totals.into_iter().max_by_key(|(_, total)| *total).map(|(item, _)| item)
}
