//! Finds the node, and the port, that an address, a GID, a LID or a host name stands for.

use foldhash::HashMap;
use std::net::IpAddr;

use super::{Fabric, HostPort, Node};
use crate::model::subnet::End;

/// Something that two nodes have, such as a container bridge's address, stands for neither.
pub struct Addresses<'a> {
    fabric: &'a Fabric<'a>,
    nodes: HashMap<String, Option<usize>>,
    ports: HashMap<String, Option<(usize, usize)>>,
    ends: HashMap<String, Option<End>>,
}

fn claim<T: PartialEq + Copy>(owners: &mut HashMap<String, Option<T>>, key: String, owner: T) {
    owners
        .entry(key)
        .and_modify(|known| *known = known.filter(|known| *known == owner))
        .or_insert(Some(owner));
}

/// One spelling for each address, and a host's name in lower case with no domain.
pub fn key(text: &str) -> String {
    let bare = text.split('%').next().unwrap_or_default();
    bare.parse::<IpAddr>().map_or_else(
        |_| bare.split('.').next().unwrap_or_default().to_lowercase(),
        |address| address.to_canonical().to_string(),
    )
}

impl<'a> Addresses<'a> {
    pub fn new(fabric: &'a Fabric<'a>) -> Self {
        let mut nodes = HashMap::default();
        let mut ports = HashMap::default();
        for (index, node) in fabric.nodes.iter().enumerate() {
            let own =
                node.host().into_iter().flat_map(|host| &host.addresses).map(IpAddr::to_string);
            for name in own.chain([node.name.to_string()]) {
                claim(&mut nodes, key(&name), index);
            }
            for (place, port) in node.ports.iter().enumerate() {
                let lid = port
                    .port
                    .lid
                    .get()
                    .filter(|lid| (1..0xc000).contains(*lid))
                    .map(u32::to_string);
                for gid in
                    port.port.gids.get().into_iter().flatten().map(|gid| key(&gid.to_string()))
                {
                    claim(&mut nodes, gid.clone(), index);
                    claim(&mut ports, gid, (index, place));
                }
                if let Some(lid) = lid {
                    claim(&mut ports, lid, (index, place));
                }
            }
        }
        let mut ends = HashMap::default();
        for device in fabric.wiring.devices.values() {
            let swept = device.ports.iter().filter_map(|port| Some((port.number, port.address?)));
            let swept = swept.flat_map(|(port, address)| {
                (0..1 << address.lmc.min(7))
                    .map(move |offset| (port, address.lid.saturating_add(offset)))
            });
            for (port, lid) in swept.chain(device.lids.iter().copied()).filter(|(_, lid)| *lid > 0)
            {
                claim(
                    &mut ends,
                    lid.to_string(),
                    End { guid: device.guid, port: if device.is_switch() { 0 } else { port } },
                );
            }
        }
        Self { fabric, nodes, ports, ends }
    }

    pub fn node(&self, name: &str) -> Option<&'a Node<'a>> {
        self.fabric.nodes.get((*self.nodes.get(&key(name))?)?)
    }

    /// By a GID, or by a LID in decimal.
    pub fn port(&self, address: &str) -> Option<(&'a Node<'a>, &'a HostPort<'a>)> {
        let (node, port) = (*self.ports.get(&key(address))?)?;
        Some((&self.fabric.nodes[node], &self.fabric.nodes[node].ports[port]))
    }

    /// By a LID that a sweep or a listing shows. On a switch the port is 0.
    pub fn end(&self, lid: u16) -> Option<End> {
        *self.ends.get(&lid.to_string())?
    }
}
