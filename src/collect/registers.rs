//! Ports' registers, read in band, to the model.

use std::collections::{BTreeSet, HashMap};
use std::io;

use fabvet_probes::mad::fields::Field;
use fabvet_probes::mad::registers::{self as layout, Register};
use fabvet_probes::sweep::Miss;
use fabvet_probes::sweep::registers::{self, Pages, Query, Sink};

use super::access::{Access, Progress};
use super::sweep;
use crate::model::phy::{LinkDown, Phy, fec_name};
use crate::model::subnet::{End, Subnet};
use crate::model::value::Value;

/// The firmware has no status to give, or is still working it out.
const NO_STATUS: [u32; 2] = [1023, 128];
const COPPER: u64 = 3;
const UNPLUGGED: u64 = 4;

struct Results<'a> {
    subnet: &'a mut Subnet,
    /// The ports of each query.
    ports: Vec<Vec<End>>,
    lanes: HashMap<End, u8>,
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
    let lanes =
        HashMap::from_iter(cables.flat_map(|link| {
            link.ends.map(|end| (end, link.rate.get().map_or(0, |rate| rate.lanes)))
        }));
    let mut queries = Vec::new();
    let mut ports = Vec::new();
    let mut unreachable = Vec::new();
    for device in &subnet.devices {
        let ends = device.ports.iter().map(|port| End { guid: device.guid, port: port.number });
        let ends = Vec::from_iter(
            ends.filter(|end| only.map_or(lanes.contains_key(end), |only| only.contains(end))),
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
                ports: own.iter().map(|end| end.port).collect(),
            });
            ports.push(own.to_vec());
        }
    }
    let all = ports.iter().map(Vec::len).sum::<usize>() + unreachable.len();
    let mut results = Results { subnet, ports, lanes, done: 0, all, progress };
    for end in unreachable {
        results.set(end, Value::Unsupported);
    }
    let traffic = registers::read(access.link, &access.options, &queries, &mut results)?;
    sweep::count(traffic, subnet);
    Ok(())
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
        self.set(end, decode(pages, self.lanes.get(&end).copied().unwrap_or(0)));
    }

    fn not_offered(&mut self, device: usize) {
        for end in self.ports[device].clone() {
            self.set(end, Value::Unsupported);
        }
    }
}

/// A page that the firmware refuses is one that it lacks. One that never came is a failure.
fn is_lack(miss: &Miss) -> bool {
    matches!(miss, Miss::Refused(status) if status & fabvet_probes::mad::BUSY == 0)
}

fn decode(pages: &Pages, lanes: u8) -> Value<Box<Phy>> {
    let misses = Vec::from_iter(Register::ALL.iter().filter_map(|it| pages.get(*it).err()));
    let failure = misses.iter().find(|miss| !is_lack(miss)).map(|miss| sweep::reason(*miss));
    if misses.len() == Register::ALL.len() {
        return failure.map_or(Value::Unsupported, Value::Unreadable);
    }
    let mut phy = Phy { failure, ..Phy::default() };
    if let Ok(page) = pages.get(Register::Operation) {
        phy.fec = Some(fec_name(layout::FEC_MODE.get(page)));
    }
    if let Ok(page) = pages.get(Register::Troubleshooting) {
        let opcode = layout::STATUS_OPCODE.get(page) as u32;
        phy.opcode = Some(opcode).filter(|opcode| !NO_STATUS.contains(opcode));
        phy.recommendation = layout::STATUS_MESSAGE.get(page).filter(|_| phy.opcode > Some(0));
    }
    if let Ok(page) = pages.get(Register::Module) {
        add_module(&mut phy, page, lanes);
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
        Err(miss) if is_lack(&miss) => Value::Unsupported,
        Err(miss) => Value::Unreadable(sweep::reason(miss)),
    };
    Value::Read(Box::new(phy))
}

fn signed(page: &[u8], field: Field) -> f64 {
    f64::from(field.get(page) as i16)
}

fn add_module(phy: &mut Phy, page: &[u8], lanes: u8) {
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
        phy.rx_power_dbm = layout::RX_POWER
            .into_iter()
            .take(lanes.into())
            .map(|field| signed(page, field))
            .collect();
    }
}
