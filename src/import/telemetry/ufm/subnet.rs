//! A reading as a subnet. UFM may leave out a port that is down, so it matters why a port is missing.
//!
//! An answer is whole if nearly every link in it is named from both ends. A shard, or an answer that is
//! cut off, has many ports that lead to none in it. Only a whole answer shows that a port is down.

use std::collections::BTreeMap;

use foldhash::HashSet;
use jiff::Timestamp;

use super::cells::Coder;
use super::devices::{self, MOST_ADAPTER_PORTS};
use super::join::Reading;
use super::table::{Sample, Table};
use super::{NO_UNIT, TOOL, port};
use crate::import::telemetry::columns::Column;
use crate::model::ids::Guid;
use crate::model::port::State;
use crate::model::subnet::{
    Address, DeadEnd, Device, DeviceKind, End, Link, Subnet, Sweep, SweptPort,
};
use crate::model::text::plural;
use crate::model::value::Value;

/// So many ports, or one in a hundred, can go while an answer is being gathered.
const FEW: usize = 4;
const MISSING: &str = "UFM's answer lacks the port, as a shard or a cut-off answer would";

pub struct Builder<'c> {
    coder: &'c Coder,
    /// The ports of the earlier readings.
    listed: HashSet<End>,
    /// The last port of the reading before.
    last: Option<End>,
    switches: HashSet<Guid>,
}

type Devices = BTreeMap<Guid, Device>;

fn is_down(sample: &Sample) -> bool {
    port::state(sample) == Some(State::Down)
}

/// A port that is down may still name its last partner.
fn partner(sample: &Sample) -> Option<End> {
    sample.far().filter(|far| *far != sample.end && !is_down(sample))
}

fn port_with(number: u8, state: Value<State>) -> SweptPort {
    SweptPort { number, state, ..SweptPort::default() }
}

impl<'c> Builder<'c> {
    pub fn new(coder: &'c Coder) -> Self {
        Self { coder, listed: HashSet::default(), last: None, switches: HashSet::default() }
    }

    pub fn remember(&mut self, table: &Table) {
        for sample in &table.samples {
            self.listed.insert(sample.end);
        }
        self.last = table.samples.last().map(|sample| sample.end);
    }

    pub fn subnet(&mut self, reading: &Reading) -> Subnet {
        let mut devices = self.devices(reading.table);
        // With no wiring, nothing tells a port that is down from the end of a shard.
        if reading.table.columns() & Column::FarGuid.bit() == 0 {
            for end in self.listed.iter().filter(|end| reading.table.get(**end).is_none()) {
                let device = devices.entry(end.guid).or_insert_with(|| self.unlisted(end.guid, ""));
                device.ports.push(port_with(end.port, Value::Unreadable(MISSING.into())));
            }
        }
        self.connect(devices, reading)
    }

    /// Of some ports of a reading.
    pub fn excerpt(&mut self, reading: &Reading) -> Subnet {
        let devices = self.devices(reading.table);
        self.connect(devices, reading)
    }

    fn unlisted(&self, guid: Guid, name: &str) -> Device {
        let known = self.switches.contains(&guid).then_some(DeviceKind::Switch);
        match known.or(devices::kind_of_name(name)).unwrap_or(DeviceKind::Adapter) {
            DeviceKind::Adapter => {
                Device::new(guid, DeviceKind::Adapter, devices::adapter_description(name))
            }
            kind @ (DeviceKind::Switch | DeviceKind::Router) => {
                Device::new(guid, kind, name.into())
            }
        }
    }

    /// Without their ports.
    fn devices(&mut self, table: &Table) -> Devices {
        let mut by_guid = BTreeMap::<_, Vec<_>>::new();
        for sample in &table.samples {
            by_guid.entry(sample.end.guid).or_default().push(sample);
            let ends = partner(sample).into_iter().chain([sample.end]);
            self.switches.extend(ends.filter(|it| it.port > MOST_ADAPTER_PORTS).map(|it| it.guid));
        }
        let mut all = Devices::new();
        for (guid, samples) in by_guid {
            let text = |column| samples.iter().find_map(|it| self.coder.texts.of(it, column));
            let name = text(Column::Description).or_else(|| self.name_by_partner(&samples, table));
            let name = name.unwrap_or_default();
            let model = text(Column::Model).unwrap_or_default();
            let device_id = devices::device_id(model);
            let kind = device_id
                .and_then(devices::kind_of_model)
                .or(devices::kind_of_name(name))
                .or(devices::kind_of_name(model))
                .unwrap_or_else(|| self.kind_by_ports(guid, &samples));
            let description = match kind {
                DeviceKind::Adapter => devices::adapter_description(name),
                DeviceKind::Switch | DeviceKind::Router => name.to_owned(),
            };
            let system_guid = samples.iter().find_map(|it| it.get(Column::SystemGuid)).map(Guid);
            let mut device =
                Device { device_id, system_guid, ..Device::new(guid, kind, description) };
            if device.is_switch() {
                self.switches.insert(guid);
                let highest = samples.iter().map(|it| it.end.port).max().unwrap_or(0);
                device.port_count = Some(devices::port_count(device_id, highest));
                if let Some(address) = samples.iter().find_map(|it| address(it)) {
                    let port = port_with(0, Value::Unsupported);
                    device.ports.push(SweptPort { address: Some(address), ..port });
                }
            }
            all.insert(guid, device);
        }
        all
    }

    fn name_by_partner(&self, samples: &[&Sample], table: &Table) -> Option<&'c str> {
        let mut partners = samples.iter().filter_map(|it| table.get(partner(it)?));
        partners.find_map(|it| self.coder.texts.of(it, Column::FarDescription))
    }

    /// An adapter's second port has a GUID of its own, and a plane has one lane.
    fn kind_by_ports(&self, guid: Guid, samples: &[&Sample]) -> DeviceKind {
        let leads_to_an_adapter = samples.iter().any(|it| {
            let name = self.coder.texts.of(it, Column::FarDescription);
            name.and_then(devices::kind_of_name) == Some(DeviceKind::Adapter)
        });
        let has_ports_of_a_switch = samples.len() > 1
            && samples.iter().all(|it| it.get(Column::PortGuid) == Some(guid.0))
            && samples.iter().any(|it| it.get(Column::Width) != Some(1));
        match self.switches.contains(&guid) || leads_to_an_adapter || has_ports_of_a_switch {
            true => DeviceKind::Switch,
            false => DeviceKind::Adapter,
        }
    }

    /// Whether the answer should hold the port that this one leads to. UFM can be set to read switches
    /// alone, and need not read what is inside them.
    fn expects_partner(&self, sample: &Sample, far: End, lists_adapters: bool) -> bool {
        let name = self.coder.texts.of(sample, Column::FarDescription).unwrap_or_default();
        self.listed.contains(&far)
            || !name.contains("Aggregation Node")
                && (lists_adapters || self.unlisted(far.guid, name).is_switch())
    }

    fn is_whole(&self, table: &Table, lists_adapters: bool) -> bool {
        let mut named = 0;
        let mut loose = 0;
        for sample in &table.samples {
            let Some(far) = partner(sample) else { continue };
            named += 1;
            loose += usize::from(match table.get(far) {
                Some(other) => !is_down(other) && other.far() != Some(sample.end),
                None => self.expects_partner(sample, far, lists_adapters),
            });
        }
        let lacks_its_end = loose > 0 && self.last.is_some_and(|last| table.get(last).is_none());
        !table.is_cut && !lacks_its_end && 10 * loose < named && loose <= FEW.max(named / 100)
    }

    fn connect(&self, mut devices: Devices, reading: &Reading) -> Subnet {
        let table = reading.table;
        let lists_adapters = devices.values().any(Device::is_host_adapter);
        let is_whole = self.is_whole(table, lists_adapters) && !reading.has_old_wiring;
        let names_partners = reading.own & Column::FarGuid.bit() != 0;
        let mut subnet = Subnet { partial: !is_whole, ..Subnet::default() };
        let mut linked = HashSet::default();
        let mut taken = HashSet::default();
        for sample in &table.samples {
            let Some(far) = partner(sample).filter(|_| !linked.contains(&sample.end)) else {
                continue;
            };
            let other = table.get(far);
            if other.is_some_and(|it| it.far().is_some_and(|end| end != sample.end) || is_down(it))
                || !taken.insert(far)
            {
                continue;
            }
            if other.is_none() {
                let has_vanished = is_whole && self.listed.contains(&far);
                let state = if has_vanished {
                    Value::Read(State::Down)
                } else if self.expects_partner(sample, far, lists_adapters) {
                    subnet.partial = true;
                    Value::Unreadable(MISSING.into())
                } else {
                    port::state(sample).map_or(Value::NotRead, Value::Read)
                };
                let name = self.coder.texts.of(sample, Column::FarDescription).unwrap_or_default();
                let device =
                    devices.entry(far.guid).or_insert_with(|| self.unlisted(far.guid, name));
                device.ports.push(port_with(far.port, state));
                if has_vanished {
                    continue;
                }
            }
            taken.insert(sample.end);
            linked.extend([sample.end, far]);
            // An adapter may lack the capability bits of a newer speed.
            let mut ends = [Some(sample), other];
            ends.sort_by_key(|it| !it.is_some_and(|it| self.switches.contains(&it.end.guid)));
            let rate = ends.into_iter().flatten().find_map(port::rate);
            subnet.links.push(Link::new(sample.end, far, rate.map_or(Value::NotRead, Value::Read)));
        }
        for sample in &table.samples {
            let Some(device) = devices.get_mut(&sample.end.guid) else { continue };
            let mut port = self.port(sample, device.is_switch(), reading.keeps_twins);
            if names_partners && port.may_have_link() && !linked.contains(&sample.end) {
                let far_is_down =
                    partner(sample).is_some_and(|far| table.get(far).is_none_or(is_down));
                if port.state.get().is_none() && sample.far().is_none() && is_whole {
                    port = port_with(port.number, Value::Read(State::Down));
                } else if !far_is_down {
                    port.dead_end = Some(DeadEnd::Unreadable("UFM names no partner".into()));
                    subnet.partial = true;
                }
            }
            device.ports.push(port);
        }
        subnet.devices = devices.into_values().collect();
        subnet.normalise();
        for device in subnet.devices.iter_mut().filter(|_| is_whole) {
            let numbers = 1..=device.port_count.unwrap_or(0);
            let unlisted = Vec::from_iter(numbers.filter(|number| device.port(*number).is_none()));
            device
                .ports
                .extend(unlisted.into_iter().map(|it| port_with(it, Value::Read(State::Down))));
        }
        subnet.normalise();
        let mut sweep = sweep(reading, is_whole);
        let unrated = subnet.links.iter().filter(|link| link.rate.get().is_none()).count();
        if unrated > 0 {
            let links = plural(unrated, "link");
            sweep.set_aside.push(format!("the rates of {links} (UFM gave no speed or no width)"));
        }
        if self.coder.units.lacks_unit_of_light() {
            sweep.set_aside.push(NO_UNIT.into());
        }
        Subnet { sweep: Some(sweep), ..subnet }
    }

    fn port(&self, sample: &Sample, is_on_switch: bool, keeps_twins: bool) -> SweptPort {
        let label = self.coder.texts.of(sample, Column::Label).filter(|_| is_on_switch);
        let mut port = SweptPort {
            address: address(sample).filter(|_| !is_on_switch),
            physical_state: port::physical_state(sample),
            cage: label.and_then(devices::cage),
            ..port_with(sample.end.port, port::state(sample).map_or(Value::NotRead, Value::Read))
        };
        if port.may_have_link() {
            port.counters = port::tally(sample, keeps_twins);
            port.phy = port::phy(sample, self.coder);
        }
        port
    }
}

fn address(sample: &Sample) -> Option<Address> {
    let guid = Guid(sample.get(Column::PortGuid).filter(|guid| *guid != 0)?);
    let lid = sample.get(Column::Lid).filter(|lid| *lid < 0xc000).unwrap_or(0);
    Some(Address { guid, lid: lid as u16, lmc: 0 })
}

fn sweep(reading: &Reading, is_whole: bool) -> Sweep {
    let time = Timestamp::from_millisecond(reading.time_ms).unwrap_or_default();
    let mut set_aside = vec![format!("the subnet managers (not in {TOOL})")];
    if reading.has_old_wiring {
        set_aside
            .push("links and their states (give a recent answer of UFM's port 9002 too)".into());
    } else if !is_whole {
        set_aside.push("links that are down (UFM's answer is cut off, or lacks a shard)".into());
    }
    if reading.old_rows > 0 {
        let ports = plural(reading.old_rows, "port");
        set_aside.push(format!("new readings of {ports} (UFM's rows of them are of another time)"));
    }
    if reading.is_repeated {
        let why = "UFM gave it again, so its collector may have stopped";
        set_aside.push(format!("the time since the newest sample ({why})"));
    }
    Sweep {
        tool: Some(TOOL.into()),
        skipped_managers: true,
        set_aside,
        ..Sweep::new(time, TOOL.into())
    }
}
