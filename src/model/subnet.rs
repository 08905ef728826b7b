//! Switches, adapters and the links between them, from a sweep or from another tool's listing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compact::{self, ByName};
use super::doctor::OwnPort;
pub use super::ids::End;
use super::ids::Guid;
use super::phy::Phy;
use super::planes::PlaneSet;
use super::port::{PhysicalState, Rate, State};
use super::routes::Routes;
use super::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Subnet {
    /// Null for another tool's listing, which has no time, port states or counters.
    pub sweep: Option<Sweep>,
    /// In order of GUID.
    pub devices: Vec<Device>,
    /// Each cable once, the lower end first.
    pub links: Vec<Link>,
    /// Something did not answer, or links were listed from one end only, so parts may be missing.
    pub partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routes: Option<Routes>,
    /// Whether any switch chooses its exits by load. Only ibdiagnet's file tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adaptive_routing: Option<bool>,
    /// In a joined subnet: no cable has a second plane, as when discovery cannot leave its own.
    #[serde(skip)]
    pub shows_one_plane: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    /// When it ended.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The local port, such as "mlx5_0 port 1".
    pub from: String,
    /// The LID that the local port has for its subnet manager.
    pub master_lid: u16,
    pub managers: Vec<Manager>,
    pub datagrams: Datagrams,
    /// The other tool that made it, if fabvet did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// That tool's files and sections that were not used, each with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<String>,
    /// That tool did not look for subnet managers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped_managers: bool,
    #[serde(skip)]
    pub way: Option<Arc<Way>>,
}

/// How a sweep of this run reached the switches, so that it can ask them for more.
#[derive(Clone, Debug, PartialEq)]
pub struct Way {
    pub origin: End,
    /// The ports by which to leave each node on the way.
    pub to_switches: BTreeMap<Guid, Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Datagrams {
    pub sent: u64,
    pub timeouts: u64,
    pub late: u64,
    pub duplicate: u64,
    pub malformed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manager {
    pub end: End,
    pub state: Value<ManagerState>,
    pub priority: Option<u8>,
    /// The GUID that it gives as its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guid: Option<Guid>,
}

impl Sweep {
    /// Another tool's window that is shorter than this shows errors, and not that there are none.
    pub const GLANCE: SignedDuration = SignedDuration::from_mins(1);

    pub fn new(time: Timestamp, from: String) -> Self {
        Self {
            time,
            from,
            master_lid: 0,
            managers: Vec::new(),
            datagrams: Datagrams::default(),
            tool: None,
            set_aside: Vec::new(),
            skipped_managers: false,
            way: None,
        }
    }

    /// The port that `from` names.
    pub fn own_port(&self) -> Option<OwnPort> {
        let (device, number) = self.from.rsplit_once(" port ")?;
        Some(OwnPort { device: device.into(), number: number.parse().ok()? })
    }

    /// One manager can answer at several ports, and gives the same GUID at each.
    pub fn masters(&self) -> Vec<&Manager> {
        let mut seen = HashSet::new();
        let masters =
            self.managers.iter().filter(|it| it.state.get() == Some(&ManagerState::Master));
        masters.filter(|master| master.guid.is_none_or(|guid| seen.insert(guid))).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ManagerState {
    NotActive,
    Discovering,
    Standby,
    Master,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeviceKind {
    Switch,
    Adapter,
    Router,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// The node GUID. `ibnetdiscover -p` gives an adapter's port GUID instead. One that starts with
    /// 0xffffff stands in for a GUID that a listing does not give.
    pub guid: Guid,
    pub kind: DeviceKind,
    /// Set by the device's owner, so it can hold anything. Empty if it could not be read.
    pub description: String,
    pub device_id: Option<u32>,
    /// Shared by the chips of one chassis.
    pub system_guid: Option<Guid>,
    pub port_count: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub firmware: Option<String>,
    /// The ports that a sweep asked about, in order of number.
    #[serde(default, deserialize_with = "compact::list")]
    pub ports: Vec<SweptPort>,
    /// From another tool's listing: each port with its LID, or 0 for none. On a switch, any port's stands for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lids: Vec<(u8, u16)>,
    /// From another tool's listing: those GUIDs of its ports that are not the node's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub port_guids: Vec<Guid>,
    /// In a joined subnet, the chips that this switch was joined from.
    #[serde(skip)]
    pub chips: PlaneSet,
}

/// Counters as another tool printed them. They have no time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    pub tool: String,
    /// With those that it left out for having no error.
    pub ports_checked: usize,
    /// Queries that got no answer.
    pub failures: usize,
    pub ports: Vec<ListedPort>,
    /// The counters that the tool was told not to look at.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// Ports that its summary counts as having errors, and that the text does not hold.
    #[serde(default)]
    pub unlisted: usize,
    /// The directed routes and LIDs that the tool's own error lines name as not answering.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub silent: Vec<String>,
}

impl Listing {
    /// A listing of links has only the addresses that did not answer.
    pub fn has_counters(&self) -> bool {
        self.ports_checked > 0 || !self.ports.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedPort {
    /// A switch's GUID, or an adapter port's.
    pub guid: Option<Guid>,
    pub lid: Option<u16>,
    pub description: String,
    pub port: u8,
    /// It holds only what was printed.
    pub tally: Tally,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SweptPort {
    pub number: u8,
    /// On an adapter's ports, and on port 0 of a switch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<Address>,
    pub state: Value<State>,
    pub physical_state: Option<PhysicalState>,
    /// What the subnet manager has set for this link, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu: Option<u16>,
    /// Why a port that has a link is in none of the subnet's links.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_end: Option<DeadEnd>,
    pub counters: Value<Tally>,
    /// Its registers, as read in band.
    #[serde(skip_serializing_if = "Value::was_not_asked")]
    pub phy: Value<Box<Phy>>,
    /// Its place on the front panel, where the switch has said so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cage: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Address {
    pub guid: Guid,
    /// The port has 2^lmc LIDs from this one. 0 is none.
    pub lid: u16,
    pub lmc: u8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeadEnd {
    Unreadable(String),
    /// It leads to a port that claims to be this one, which is cabled elsewhere.
    Duplicate(End),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tally {
    /// The error counters have 64 bits, and so do not stop.
    pub wide: bool,
    /// All twelve error counters of PortCounters were read, and those at 0 are left out. Any other
    /// counter is here if it was read.
    pub values: ByName<u64>,
    /// Beside wide error counters, their twins of PortCounters, also without those at 0. Null if
    /// they were not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub narrow: Option<ByName<u64>>,
}

impl SweptPort {
    /// False only if the port was read as down or as disabled.
    pub fn may_have_link(&self) -> bool {
        self.state.get() != Some(&State::Down)
            && self.physical_state != Some(PhysicalState::Disabled)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub ends: [End; 2],
    pub rate: Value<Rate>,
    /// The width or speed that iblinkinfo says both ends allow, if the link is below it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub could_be: Option<String>,
    /// In a joined subnet, the planes of this cable that have a link.
    #[serde(skip)]
    pub planes: PlaneSet,
}

impl Link {
    pub fn new(a: End, b: End, rate: Value<Rate>) -> Self {
        Self { ends: [a.min(b), a.max(b)], rate, could_be: None, planes: PlaneSet::default() }
    }
}

/// The device id of the SHARP aggregation node inside a Quantum switch.
const AGGREGATION_NODE: u32 = 0xcf09;

impl Device {
    /// An adapter in a host, and not one inside a switch.
    pub fn is_host_adapter(&self) -> bool {
        self.kind == DeviceKind::Adapter
            && self.device_id != Some(AGGREGATION_NODE)
            && !self.description.contains("Aggregation Node")
    }

    pub fn new(guid: Guid, kind: DeviceKind, description: String) -> Self {
        Self {
            guid,
            kind,
            description,
            device_id: None,
            system_guid: None,
            port_count: None,
            firmware: None,
            ports: Vec::new(),
            lids: Vec::new(),
            port_guids: Vec::new(),
            chips: PlaneSet::default(),
        }
    }

    /// A port that no subnet manager has reached shows 0 or 65535.
    pub fn note_lid(&mut self, port: u8, lid: u16) {
        let lid = if lid == u16::MAX { 0 } else { lid };
        let is_known = self
            .lids
            .iter()
            .any(|&(own, known)| known == lid && (lid > 0 || own == port || self.is_switch()));
        if !is_known && self.lids.len() < 256 {
            self.lids.push((port, lid));
        }
    }

    /// The ports that a listing shows with no LID. Of a switch it is port 0.
    pub fn ports_without_lid(&self) -> Vec<u8> {
        let without = self.lids.iter().filter(|(_, lid)| *lid == 0).map(|(port, _)| *port);
        match self.kind {
            DeviceKind::Switch if self.lids.iter().any(|(_, lid)| *lid > 0) => Vec::new(),
            DeviceKind::Switch => without.take(1).map(|_| 0).collect(),
            DeviceKind::Adapter | DeviceKind::Router => without.collect(),
        }
    }

    pub fn is_switch(&self) -> bool {
        self.kind == DeviceKind::Switch
    }

    pub fn port(&self, number: u8) -> Option<&SweptPort> {
        self.ports.get(self.place_of(number)?)
    }

    pub fn port_mut(&mut self, number: u8) -> Option<&mut SweptPort> {
        let place = self.place_of(number)?;
        self.ports.get_mut(place)
    }

    fn place_of(&self, number: u8) -> Option<usize> {
        // A sweep lists every port, so there the search and its cache misses are not needed.
        let if_all_listed = usize::from(number.checked_sub(self.ports.first()?.number)?);
        if self.ports.get(if_all_listed).is_some_and(|port| port.number == number) {
            return Some(if_all_listed);
        }
        self.ports.binary_search_by_key(&number, |port| port.number).ok()
    }

    /// The address that stands for a port, which on a switch is port 0's.
    pub fn address(&self, number: u8) -> Option<Address> {
        self.port(if self.is_switch() { 0 } else { number })?.address
    }
}

impl Subnet {
    /// A sweep that fabvet has from UFM or ibdiagnet.
    pub fn is_by_another_tool(&self) -> bool {
        self.sweep.as_ref().is_some_and(|sweep| sweep.tool.is_some())
    }

    pub fn shares_a_device_with(&self, other: &Self) -> bool {
        self.devices.iter().any(|device| other.device(device.guid).is_some())
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.sweep.as_ref().map(|sweep| sweep.time)
    }

    pub fn device(&self, guid: Guid) -> Option<&Device> {
        self.devices.get(self.devices.binary_search_by_key(&guid, |device| device.guid).ok()?)
    }

    pub fn port_mut(&mut self, end: End) -> Option<&mut SweptPort> {
        let place = self.devices.binary_search_by_key(&end.guid, |device| device.guid).ok()?;
        self.devices.get_mut(place)?.port_mut(end.port)
    }

    pub fn link(&self, a: End, b: End) -> Option<&Link> {
        let ends = [a.min(b), a.max(b)];
        self.links.get(self.links.binary_search_by_key(&ends, |link| link.ends).ok()?)
    }

    pub fn swept_ports(&self) -> impl Iterator<Item = (End, &SweptPort)> {
        self.devices.iter().flat_map(|device| {
            device.ports.iter().map(|port| (End { guid: device.guid, port: port.number }, port))
        })
    }

    pub fn without_counters(mut self) -> Self {
        for port in self.devices.iter_mut().flat_map(|device| &mut device.ports) {
            port.counters = Value::NotRead;
            port.phy = Value::NotRead;
        }
        self
    }

    /// A copy to keep as a later run's past. Routes are large, and prove nothing once they are old.
    pub fn as_baseline(&self) -> Self {
        Self {
            sweep: self.sweep.clone().map(|sweep| Sweep { way: None, ..sweep }),
            devices: self.devices.clone(),
            links: self.links.clone(),
            routes: None,
            ..*self
        }
    }

    pub fn normalise(&mut self) {
        self.devices.sort_by_key(|device| device.guid);
        for device in &mut self.devices {
            device.ports.sort_by_key(|port| port.number);
        }
        self.links.sort_by_key(|link| link.ends);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_found_by_its_number_whichever_others_are_listed() {
        for numbers in [&[][..], &[0, 1, 2], &[1, 2, 3], &[3, 4, 7, 8, 9], &[0, 255]] {
            let mut device = Device::new(Guid(1), DeviceKind::Switch, "leaf".into());
            for &number in numbers {
                device.ports.push(SweptPort { number, ..SweptPort::default() });
            }
            for number in 0..=u8::MAX {
                let expected = numbers.contains(&number).then_some(number);
                assert_eq!(device.port(number).map(|port| port.number), expected, "{numbers:?}");
                assert_eq!(device.port_mut(number).map(|port| port.number), expected);
            }
        }
    }
}
