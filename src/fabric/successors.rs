//! Finds an old port in the present readings, after parts were replaced or cables were moved.

use super::Fabric;
use crate::model::open_fault::{HostSlot, OldPort, Side};
use crate::model::subject::PortId;

impl<'a> Fabric<'a> {
    /// What a later run needs to find this port again.
    pub fn old_port(&'a self, id: &PortId) -> OldPort {
        let cable = self.cable(id.clone());
        let slot = cable.first.host.map(|(node, port)| HostSlot {
            node: node.name.clone(),
            place: port.place().to_owned(),
            adapter: port.adapter.name.clone(),
            port: port.port.number,
        });
        let side = match (cable.first.is_on_switch(), cable.first.id == *id) {
            (true, _) => Side::BetweenSwitches,
            (false, true) => Side::Host,
            (false, false) => Side::Leaf,
        };
        OldPort {
            id: id.clone(),
            far: cable.ends().map(|end| end.id.clone()).find(|end| end != id),
            slot: slot.map(Box::new),
            side,
        }
    }

    /// The same port, or the one that has taken its place. A host's cable is the same one when its
    /// adapter is replaced, and when it is moved to another port of the switch.
    pub fn successor(&'a self, old: &OldPort) -> PortId {
        let slot = old.slot.as_deref();
        match old.far.as_ref().filter(|_| old.side == Side::Leaf) {
            Some(host_end) => {
                let cable = self.cable(self.in_place_of(host_end, Some(&old.id), slot));
                cable.second.map_or(old.id.clone(), |end| end.id)
            }
            None => self.in_place_of(&old.id, old.far.as_ref(), slot),
        }
    }

    fn in_place_of(&'a self, id: &PortId, far: Option<&PortId>, slot: Option<&HostSlot>) -> PortId {
        let is_swept = id.end().is_some_and(|end| self.wiring.is_present(end.guid));
        if self.owner_of(id).is_some() || is_swept && slot.is_none() {
            return id.clone();
        }
        let on_its_cable =
            far.and_then(|far| self.wiring.peers.get(&far.end()?)).filter(|_| !is_swept);
        let in_its_slot = slot.and_then(|slot| self.in_slot(slot));
        in_its_slot.or(on_its_cable.map(|end| PortId::Guid(*end))).unwrap_or(id.clone())
    }

    /// Names shift when an adapter is missing, so a name counts only where no address is known.
    fn in_slot(&self, slot: &HostSlot) -> Option<PortId> {
        let mut ports = self.node(&slot.node)?.ports.iter();
        let found = ports.find(|port| {
            port.is(&slot.place, slot.port)
                || port.adapter.pci_address.is_none() && port.is(&slot.adapter, slot.port)
        });
        Some(found?.id.clone())
    }
}
