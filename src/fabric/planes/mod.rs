//! XDR fabrics as people see them. A cable is up to four planes, each of which is a link of its own
//! to the subnet, and a Quantum-X800 switch has a chip for each plane. Here the chips become one
//! switch and the planes one cable, so that no rule counts a cable four times.

mod chassis;
mod detect;
mod join;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::ids::Guid;
use crate::model::subnet::{End, Subnet};
pub use chassis::has_a_chip_for_each_plane;

/// The planes of a whole cable.
pub const PLANES: u32 = 4;

/// Which chips and ports belong together, by all the readings. Empty for a fabric with no planes.
#[derive(Default)]
pub struct Planes {
    /// The parts of the devices that have several.
    chips: BTreeMap<Guid, Chip>,
    /// Where a cable's planes have ports of their own on one device: the port that stands for each.
    first_ports: BTreeMap<End, u8>,
    /// The links that are planes of a cable.
    links: BTreeSet<[End; 2]>,
    /// The links that never leave a switch's chassis.
    internal: BTreeSet<[End; 2]>,
    /// What the subnet calls each joined port.
    members: BTreeMap<End, Vec<Plane>>,
}

#[derive(Clone, Copy)]
struct Chip {
    whole: Guid,
    /// From 1.
    number: u8,
}

/// One plane of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Plane {
    /// From 1.
    pub number: u8,
    /// The chip and the port that answer for it.
    pub end: End,
}

impl Planes {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty() && self.internal.is_empty()
    }

    /// The switch that a chip is part of. Any other device is its own.
    pub fn whole_device(&self, guid: Guid) -> Guid {
        self.chips.get(&guid).map_or(guid, |chip| chip.whole)
    }

    /// The port that a plane is part of. Any other port is its own.
    pub fn whole_port(&self, end: End) -> End {
        let end = End { guid: self.whole_device(end.guid), ..end };
        End { port: self.first_ports.get(&end).copied().unwrap_or(end.port), ..end }
    }

    /// Empty for a port that the subnet itself knows by this GUID and number alone.
    pub fn of_port(&self, port: End) -> &[Plane] {
        self.members.get(&port).map_or(&[], Vec::as_slice)
    }

    fn number_of(&self, end: End) -> Option<u8> {
        let planes = self.of_port(self.whole_port(end));
        Some(planes.iter().find(|plane| plane.end == end)?.number)
    }

    /// A plane goes by its chip, else by its place in its port, as on an adapter.
    fn list_members(&mut self, subnets: &[Subnet]) {
        let of_planes = self.links.iter().flatten().copied();
        let counted = subnets.iter().flat_map(Subnet::swept_ports);
        let counted = counted.filter(|(_, port)| port.counters.was_asked()).map(|(end, _)| end);
        let on_chips = counted.filter(|end| self.chips.contains_key(&end.guid));
        let inside: BTreeSet<_> = self.internal.iter().flatten().collect();
        let mut ends = BTreeMap::<End, BTreeSet<End>>::new();
        for end in of_planes.chain(on_chips).filter(|end| !inside.contains(end)) {
            ends.entry(self.whole_port(end)).or_default().insert(end);
        }
        for (port, ends) in ends {
            let ports_on_chip = BTreeSet::from_iter(ends.iter().map(|end| end.port)).len() as u8;
            let mut planes = Vec::with_capacity(ends.len());
            for end in ends {
                let chip = self.chips.get(&end.guid).map_or(0, |chip| chip.number - 1);
                let place = end.port.saturating_sub(port.port);
                let number =
                    chip.saturating_mul(ports_on_chip).saturating_add(place).saturating_add(1);
                planes.push(Plane { number, end });
            }
            planes.sort();
            self.members.insert(port, planes);
        }
    }
}
