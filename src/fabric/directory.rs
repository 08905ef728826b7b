//! Finds the node, the switch or the link that a typed name stands for.

use std::collections::BTreeSet;

use super::Fabric;
use crate::model::ids::{Guid, NodeName};
use crate::model::name_index::{Key, NameIndex};
use crate::model::naming::{Fit, Name, PortLabel};
use crate::model::subject::PortId;
use crate::model::subnet::End;
use crate::model::text::join;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Named {
    Node(NodeName),
    Switch(Guid),
    /// By the end that was named.
    Link(PortId),
}

#[derive(Debug, thiserror::Error)]
pub enum NotNamed {
    #[error("no node, switch or port of that name was read")]
    Unknown,
    #[error("it could be {}", join(.0, " or "))]
    Ambiguous(Vec<String>),
}

pub struct Directory<'a> {
    fabric: &'a Fabric<'a>,
    ports: Vec<(PortId, PortLabel)>,
    node_index: NameIndex,
    port_index: NameIndex,
}

impl Fabric<'_> {
    pub fn label(&self, id: &PortId) -> PortLabel {
        let host = match (self.owner_of(id), id) {
            (Some((node, _)), _) => Some(node.name),
            (None, PortId::Guid(end)) => self.host_of(*end),
            (None, PortId::Slot(slot)) => Some(&slot.node),
        };
        PortLabel {
            name: self.port_name(id.clone()),
            host: host.cloned(),
            device_guid: id.end().map(|end| end.guid),
        }
    }
}

impl<'a> Directory<'a> {
    pub fn new(fabric: &'a Fabric<'a>) -> Self {
        let cabled = fabric.cables().flat_map(|cable| cable.port_ids());
        let swept = fabric.wiring.sweeps().flat_map(|subnet| subnet.swept_ports());
        let swept =
            swept.filter(|(end, _)| !end.is_whole_switch()).map(|(end, _)| PortId::Guid(end));
        // A listing leaves out the ports that have no link.
        let switches =
            fabric.wiring.devices.values().filter(|it| it.is_switch() && it.ports.is_empty());
        let unlisted = switches.flat_map(|switch| {
            (1..=switch.port_count.unwrap_or(0))
                .map(|port| PortId::Guid(End { guid: switch.guid, port }))
        });
        let ids = BTreeSet::from_iter(cabled.chain(swept).chain(unlisted));
        let ports = Vec::from_iter(ids.into_iter().map(|id| (id.clone(), fabric.label(&id))));
        Self {
            fabric,
            node_index: NameIndex::new(fabric.nodes.iter().map(|node| Key::of_node(node.name))),
            port_index: NameIndex::new(ports.iter().map(|(_, label)| Key::of_port(label))),
            ports,
        }
    }

    pub fn find(&self, text: &str) -> Result<Named, NotNamed> {
        let name = Name::new(text);
        let keys = Key::of_name(&name);
        let nodes = self.node_index.places(&keys).into_iter().map(|at| &self.fabric.nodes[at]);
        let nodes = nodes.filter(|node| name.is_node(node.name));
        let mut found = BTreeSet::from_iter(nodes.map(|node| Named::Node(node.name.clone())));
        for place in self.port_index.places(&keys) {
            let (id, label) = &self.ports[place];
            found.extend(match name.fit(label) {
                Some(Fit::Port) => Some(Named::Link(id.clone())),
                Some(Fit::Device) => {
                    label.host.clone().map(Named::Node).or(label.device_guid.map(Named::Switch))
                }
                None => None,
            });
        }
        if found.len() > 1 {
            let few = found.iter().take(4).map(|named| self.unmistakably(named));
            return Err(NotNamed::Ambiguous(few.collect()));
        }
        found.pop_first().ok_or(NotNamed::Unknown)
    }

    fn unmistakably(&self, named: &Named) -> String {
        match named {
            Named::Node(node) => node.to_string(),
            Named::Switch(guid) => guid.to_string(),
            Named::Link(PortId::Guid(end)) if self.fabric.host_of(*end).is_none() => {
                format!("{}:{}", end.guid, end.port)
            }
            Named::Link(id) => self.fabric.label(id).typed(),
        }
    }
}
