//! The recorded ports that a typed name stands for.

use std::collections::BTreeSet;

use crate::fabric::directory::NotNamed;
use crate::model::ids::NodeName;
use crate::model::name_index::{Key, NameIndex};
use crate::model::naming::{Fit, Name};
use crate::model::subject::PortId;
use crate::past::events::{KnownPort, KnownPorts};

pub struct NamedPort {
    pub id: PortId,
    /// Whether the name is of this port, or of its whole host or switch.
    pub fit: Fit,
}

/// For many names, which are then not each held against every port.
pub struct PortIndex<'a> {
    ports: Vec<(&'a PortId, &'a KnownPort)>,
    by_name: NameIndex,
}

impl<'a> PortIndex<'a> {
    pub fn new(known: &'a KnownPorts) -> Self {
        let ports = Vec::from_iter(known.iter().map(|(id, port)| (id, &**port)));
        let by_name = NameIndex::new(ports.iter().map(|(_, port)| Key::of_port(&port.label)));
        Self { ports, by_name }
    }

    pub fn named(&self, text: &str) -> Result<Vec<NamedPort>, NotNamed> {
        let name = Name::new(text);
        let places = self.by_name.places(&Key::of_name(&name));
        named_among(places.into_iter().map(|place| self.ports[place]), &name)
    }
}

/// A replaced adapter or switch leaves its name to the new one, so a name can stand for both.
pub fn ports_named(known: &KnownPorts, text: &str) -> Result<Vec<NamedPort>, NotNamed> {
    named_among(known.iter().map(|(id, port)| (id, &**port)), &Name::new(text))
}

fn named_among<'a>(
    known: impl Iterator<Item = (&'a PortId, &'a KnownPort)>,
    name: &Name,
) -> Result<Vec<NamedPort>, NotNamed> {
    let mut ports = Vec::new();
    let mut meanings = BTreeSet::new();
    for (id, port) in known {
        let Some(fit) = name.fit(&port.label) else { continue };
        meanings.insert(match (fit, &port.label.host) {
            (Fit::Port, _) => port.label.typed(),
            (Fit::Device, Some(host)) => host.as_str().split('.').take(1).collect(),
            (Fit::Device, None) => port.label.name.name.clone(),
        });
        ports.push(NamedPort { id: id.clone(), fit });
    }
    ports.sort_by(|a, b| a.id.cmp(&b.id));
    match meanings.len() {
        0 => Err(NotNamed::Unknown),
        1 => Ok(ports),
        _ => Err(NotNamed::Ambiguous(meanings.into_iter().take(4).collect())),
    }
}

/// With the far ends of their cables.
pub fn ports_of_links(known: &KnownPorts, text: &str) -> Result<Vec<PortId>, NotNamed> {
    let mut ports = BTreeSet::new();
    for NamedPort { id, .. } in ports_named(known, text)? {
        ports.extend(known.get(&id).and_then(|port| port.far.clone()));
        ports.insert(id);
    }
    Ok(ports.into_iter().collect())
}

/// None for a switch or a port.
pub fn node_named<'a>(known: &'a KnownPorts, text: &str) -> Option<&'a NodeName> {
    let whole = ports_named(known, text).ok()?.into_iter().filter(|port| port.fit == Fit::Device);
    whole
        .filter_map(|port| known.get(&port.id)?.label.host.as_ref())
        .max_by_key(|it| it.as_str().len())
}
