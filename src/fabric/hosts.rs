//! Joins the subnet's adapters to the hosts: by the GUIDs that a host reports, else by description.

use std::collections::BTreeMap;

use super::names::{cage, host_name, is_factory_switch, is_host_adapter, switch_name};
use super::wiring::Wiring;
use super::{Fabric, HostPort, Node};
use crate::model::finding::PortName;
use crate::model::ids::NodeName;
use crate::model::subnet::End;

#[derive(Default)]
pub struct Hosts {
    /// The indexes of a node and of its port.
    owners: BTreeMap<End, (usize, usize)>,
    names: BTreeMap<End, NodeName>,
}

impl Hosts {
    pub(super) fn new(nodes: &[Node], wiring: &Wiring) -> Self {
        let mut hosts = Self::default();
        let mut described = BTreeMap::<_, Vec<_>>::new();
        for &end in wiring.peers.keys() {
            let adapter = wiring.devices.get(&end.guid).filter(|device| is_host_adapter(device));
            if let Some(name) = adapter.and_then(|device| host_name(&device.description)) {
                described.entry(name).or_default().push(end);
            }
        }
        let short =
            |name: &NodeName| name.as_str().split('.').next().unwrap_or_default().to_owned();
        let full_names: BTreeMap<_, _> =
            nodes.iter().map(|node| (short(node.name), node.name)).collect();
        for (name, ends) in &described {
            let name = full_names.get(name.as_str()).copied().unwrap_or(name);
            hosts.names.extend(ends.iter().map(|&end| (end, name.clone())));
        }
        for (index, node) in nodes.iter().enumerate() {
            for (place, port) in node.ports.iter().enumerate() {
                let Some(end) = wiring.near_end(port) else { continue };
                // A container that was lent one of a host's adapters does not take it from that host.
                let lender = hosts
                    .names
                    .get(&end)
                    .filter(|name| *name != node.name && node.ports.len() == 1);
                if lender.and_then(|name| described.get(name)).is_none_or(|ends| ends.len() == 1) {
                    hosts.owners.insert(end, (index, place));
                    hosts.names.insert(end, node.name.clone());
                }
            }
        }
        hosts
    }
}

impl<'a> Fabric<'a> {
    /// The node that reported this port as its own.
    pub fn owner(&self, end: End) -> Option<(&Node<'a>, &HostPort<'a>)> {
        let &(node, port) = self.hosts.owners.get(&end)?;
        Some((self.nodes.get(node)?, self.nodes.get(node)?.ports.get(port)?))
    }

    pub fn host_of(&self, end: End) -> Option<&NodeName> {
        self.hosts.names.get(&end)
    }

    /// "node07 mlx5_2" or "leaf-03", with the port's GUID and its cage.
    pub fn port_name(&self, end: End) -> PortName {
        if let Some((node, port)) = self.owner(end) {
            return node.port_name(port);
        }
        let Some(device) = self.wiring.devices.get(&end.guid) else {
            return PortName {
                guid: Some(end.guid),
                name: end.guid.to_string(),
                port: end.port,
                ..PortName::default()
            };
        };
        let own = device.address(end.port).filter(|_| !device.is_switch());
        let guid = own.map_or(end.guid, |address| address.guid);
        let name = switch_name(device);
        // Factory text is the same on every device of a model.
        let anonymous = if device.is_switch() {
            is_factory_switch(device)
        } else {
            self.host_of(end).is_none()
        };
        let name = match guid.real() {
            _ if !anonymous || device.description.trim().is_empty() => name,
            Some(guid) => format!("{name} {guid}"),
            None => format!("{name} LID {}", guid.0 as u16),
        };
        PortName {
            guid: guid.real(),
            name,
            port: end.port,
            cage: cage(device, end.port),
            ..PortName::default()
        }
    }
}

impl Node<'_> {
    pub fn port_name(&self, port: &HostPort) -> PortName {
        PortName {
            guid: port.port.guid().or(port.adapter.node_guid.get().copied()),
            name: format!("{} {}", self.name, port.adapter.name),
            port: port.port.number,
            ..PortName::default()
        }
    }
}
