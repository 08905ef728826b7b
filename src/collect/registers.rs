//! Ports' registers, read in band, to the model.

use std::collections::{BTreeSet, HashMap};
use std::io;

use fabvet_probes::mad::fields::Field;
use fabvet_probes::mad::registers::{self as layout, Register};
use fabvet_probes::sweep::registers::{self, Numbering, Pages, Query, Sink};

use super::access::{Access, Progress};
use super::sweep;
use crate::model::phy::{LinkDown, Phy, fec_name};
use crate::model::port::Rate;
use crate::model::subnet::{Device, End, Subnet};
use crate::model::value::Value;

/// The firmware has no status to give, or is still working it out.
const NO_STATUS: [u32; 2] = [1023, 128];
const COPPER: u64 = 3;
const UNPLUGGED: u64 = 4;

struct Results<'a> {
    subnet: &'a mut Subnet,
    /// The ports of each query.
    ports: Vec<Vec<End>>,
    /// Of each port that has a link.
    rates: HashMap<End, Option<Rate>>,
    done: usize,
    all: usize,
    progress: Progress<'a>,
}

/// `only` may hold ports that have no link, whose registers say why.
pub fn read(
    access: Access,
    subnet: &mut Subnet,
    only: Option<&BTreeSet<End>>,
    progress: Progress,
) -> io::Result<()> {
    let cables =
        subnet.links.iter().filter(|link| link.ends.iter().all(|end| takes_cables(subnet, end)));
    let rates = HashMap::from_iter(
        cables.flat_map(|link| link.ends.map(|end| (end, link.rate.get().cloned()))),
    );
    let mut queries = Vec::new();
    let mut ports = Vec::new();
    let mut unreachable = Vec::new();
    for device in &subnet.devices {
        let ends = device.ports.iter().map(|port| End { guid: device.guid, port: port.number });
        let ends = Vec::from_iter(
            ends.filter(|end| only.map_or(rates.contains_key(end), |only| only.contains(end))),
        );
        // Each port of an adapter has a LID of its own.
        for own in ends.chunk_by(|_, _| device.is_switch()) {
            let Some(address) = device.address(own[0].port).filter(|it| it.lid != 0) else {
                unreachable.extend(own);
                continue;
            };
            let keys = access.vendor_keys;
            queries.push(Query {
                lid: address.lid,
                vendor_key: *keys.by_port_guid.get(&address.guid).unwrap_or(&keys.otherwise),
                numbering: numbering(device, own[0], &rates),
                ports: own.iter().map(|end| end.port).collect(),
            });
            ports.push(own.to_vec());
        }
    }
    let all = ports.iter().map(Vec::len).sum::<usize>() + unreachable.len();
    let mut results = Results { subnet, ports, rates, done: 0, all, progress };
    for end in unreachable {
        results.set(end, Value::Unsupported);
    }
    let traffic = registers::read(access.link, &access.options, &queries, &mut results)?;
    sweep::count(traffic, subnet);
    Ok(())
}

/// The planes of an adapter's port share its GUID, and each is a link of one lane.
fn numbering(device: &Device, end: End, rates: &HashMap<End, Option<Rate>>) -> Numbering {
    let guid = |port| device.address(port).map(|address| address.guid);
    let rate = rates.get(&end).and_then(Option::as_ref);
    if device.is_switch() {
        Numbering::Switch(device.port_count.unwrap_or(u8::MAX))
    } else if rate.is_some_and(|rate| rate.is_xdr() && rate.lanes == 1)
        || device.ports.iter().any(|it| it.number != end.port && guid(it.number) == guid(end.port))
    {
        Numbering::Planes
    } else {
        Numbering::Adapter
    }
}

fn takes_cables(subnet: &Subnet, end: &End) -> bool {
    subnet.device(end.guid).is_some_and(|it| it.is_switch() || it.is_host_adapter())
}

impl Results<'_> {
    fn set(&mut self, end: End, phy: Value<Box<Phy>>) {
        if let Some(port) = self.subnet.port_mut(end) {
            port.phy = phy;
        }
        self.done += 1;
        (self.progress)(self.done, self.all);
    }
}

impl Sink for Results<'_> {
    fn port(&mut self, device: usize, port: u8, pages: &Pages) {
        let end = End { port, ..self.ports[device][0] };
        let lanes = match self.rates.get(&end).and_then(Option::as_ref) {
            // Asked for one plane, firmware may give the lanes of all four.
            Some(rate) if rate.is_xdr() => usize::MAX,
            Some(rate) => rate.lanes.into(),
            None => 0,
        };
        self.set(end, decode(pages, lanes));
    }

    fn not_offered(&mut self, device: usize) {
        for end in self.ports[device].clone() {
            self.set(end, Value::Unsupported);
        }
    }
}

fn decode(pages: &Pages, lanes: usize) -> Value<Box<Phy>> {
    let misses = Vec::from_iter(Register::ALL.iter().filter_map(|it| pages.get(*it).err()));
    let failure = misses.iter().find(|miss| !miss.is_lack()).map(|miss| sweep::reason(*miss));
    if misses.len() == Register::ALL.len() {
        return failure.map_or(Value::Unsupported, Value::Unreadable);
    }
    let mut phy = Phy { failure, ..Phy::default() };
    if let Ok(page) = pages.get(Register::Operation) {
        phy.fec = fec_name(layout::FEC_MODE.get(page));
    }
    if let Ok(page) = pages.get(Register::Troubleshooting) {
        let opcode = layout::STATUS_OPCODE.get(page) as u32;
        phy.opcode = Some(opcode).filter(|opcode| !NO_STATUS.contains(opcode));
        phy.recommendation = layout::STATUS_MESSAGE.get(page).filter(|_| phy.opcode > Some(0));
    }
    if let Ok(page) = pages.get(Register::Module) {
        let own = pages.get(Register::Lanes).into_iter().flat_map(layout::module_lanes);
        add_module(&mut phy, page, own.take(lanes));
        if !phy.rx_power_dbm.is_empty() {
            let own = pages.get(Register::Lanes).into_iter().flat_map(layout::sending_lanes);
            let light = own.take(lanes).map(|it| Some(signed(page, *layout::TX_POWER.get(it)?)));
            phy.tx_power_dbm = light.collect::<Option<_>>().unwrap_or_default();
        }
    }
    if let Ok(page) = pages.get(Register::LinkDown) {
        let codes = [layout::DOWN_BLAME, layout::LOCAL_REASON, layout::REMOTE_REASON];
        let codes @ [blame, local_reason, remote_reason] = codes.map(|field| field.get(page) as u8);
        phy.last_down =
            (codes != [0; 3]).then_some(LinkDown { blame, local_reason, remote_reason });
    }
    if let Ok(page) = pages.get(Register::ErrorRates) {
        phy.raw_ber = layout::RAW_BER.get(page);
        phy.effective_ber = layout::EFFECTIVE_BER.get(page);
        phy.symbol_ber = layout::SYMBOL_BER.get(page);
        let minutes = layout::MILLISECONDS_COUNTED.get(page) / 60_000;
        phy.minutes_counted = Some(minutes as f64).filter(|_| phy.has_error_rates());
    }
    if let Ok(page) = pages.get(Register::FecHistogram) {
        let bins =
            (0..layout::HISTOGRAM_BINS).map(|errors| layout::histogram_bin(errors).get(page));
        phy.fec_histogram = bins.collect();
        while phy.fec_histogram.pop_if(|blocks| *blocks == 0).is_some() {}
    }
    phy.icrc_errors = match pages.get(Register::Packets) {
        Ok(page) => Value::Read(layout::ICRC_ERRORS.get(page)),
        Err(miss) if miss.is_lack() => Value::Unsupported,
        Err(miss) => Value::Unreadable(sweep::reason(miss)),
    };
    Value::Read(Box::new(phy))
}

fn signed(page: &[u8], field: Field) -> f64 {
    f64::from(field.get(page) as i16)
}

/// `lanes` are those of the module's that the port's link has.
fn add_module(phy: &mut Phy, page: &[u8], lanes: impl Iterator<Item = usize>) {
    let kind = layout::CABLE_TYPE.get(page);
    if kind == UNPLUGGED {
        return;
    }
    phy.part = layout::PART.get(page);
    phy.serial = layout::SERIAL.get(page);
    if kind == COPPER {
        return;
    }
    phy.temperature_c =
        Some((signed(page, layout::TEMPERATURE) / 256.0).round()).filter(|it| *it != 0.0);
    // A module that measures no light leaves its thresholds at 0, and its lanes too.
    let range = [layout::RX_POWER_LOW, layout::RX_POWER_HIGH].map(|field| signed(page, field));
    if range[0] < range[1] {
        phy.rx_range_dbm = Some(range);
        let light = lanes.map(|lane| Some(signed(page, *layout::RX_POWER.get(lane)?)));
        phy.rx_power_dbm = light.collect::<Option<_>>().unwrap_or_default();
    }
}
