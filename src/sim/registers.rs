//! The registers of simulated ports, and their bytes.

use fabvet_probes::mad::registers::{self as layout, Ber, PortIndex, Register, Text};

use super::xdr;
use crate::model::phy::{Phy, fec_name};
use crate::model::subnet::{Device, Subnet};
use crate::model::value::Value;

const OPTICAL: u64 = 2;
const DARK_DBM: f64 = -40.0;
const NO_ERRORS: f64 = 1.5e-254;

/// Gives each linked port an optical module, with error rates that go with its counters.
pub fn fill(subnet: &mut Subnet) {
    for device in &mut subnet.devices {
        let lanes = lanes_of_a_port(device);
        for port in &mut device.ports {
            let Some(tally) = port.counters.get() else { continue };
            let is_dirty = tally.values.get("port_rcv_errors") > Some(&0);
            port.phy = Value::Read(Box::new(Phy {
                fec: fec_name(14),
                opcode: Some(0),
                raw_ber: Some(if is_dirty { 3e-5 } else { 4e-9 }),
                effective_ber: Some(if is_dirty { 2e-9 } else { 1e-15 }),
                symbol_ber: Some(if is_dirty { 6e-12 } else { NO_ERRORS }),
                minutes_counted: Some(1440.0),
                serial: Some(format!("SIM{:09X}{:03}", device.guid.0 & 0xf_ffff_ffff, port.number)),
                part: Some("SIM-OSFP-400G".into()),
                temperature_c: Some(48.0),
                rx_power_dbm: vec![if is_dirty { -4.0 } else { 1.0 }; lanes],
                tx_power_dbm: vec![2.0; lanes],
                rx_range_dbm: Some([-6.0, 4.0]),
                icrc_errors: Value::Read(0),
                fec_histogram: [9_000_000_000, 52_000, 31]
                    .into_iter()
                    .chain([2; 12].into_iter().filter(|_| is_dirty))
                    .collect(),
                ..Phy::default()
            }));
        }
    }
}

fn set_text(text: Text, page: &mut [u8], value: &Option<String>) {
    let bytes = value.iter().flat_map(|value| value.bytes());
    for (byte, own) in page.iter_mut().skip(text.byte).take(text.bytes).zip(bytes) {
        *byte = own;
    }
}

/// With one digit, but for the floor.
fn set_rate(ber: Ber, page: &mut [u8], rate: Option<f64>) -> Option<()> {
    let text = if rate? <= NO_ERRORS { "15e-255".into() } else { format!("{:.0e}", rate?) };
    let (coefficient, magnitude) = text.split_once("e-")?;
    ber.coefficient.set(page, coefficient.parse().ok()?);
    ber.magnitude.set(page, magnitude.parse().ok()?);
    Some(())
}

fn signed(value: f64) -> u64 {
    u64::from(value as i16 as u16)
}

fn lanes_of_a_port(device: &Device) -> usize {
    if xdr::has_planes(device) { 1 } else { 4 }
}

/// The InfiniBand number of the port that its registers know so. A switch numbers its local ports
/// from the other end, and has one for each half of a port.
pub fn port_at(device: &Device, PortIndex { local_port, plane }: PortIndex) -> Option<u8> {
    if device.is_switch() {
        let place =
            u8::try_from(local_port / 2).ok().filter(|_| local_port % 2 == 1 && plane == 0)?;
        device.port_count?.checked_sub(place).filter(|port| *port > 0)
    } else if xdr::has_planes(device) {
        (local_port == 1 && plane > 0).then_some(plane)
    } else {
        u8::try_from(local_port).ok().filter(|_| plane == 0)
    }
}

/// The ports of its module, each with its first lane: two of a switch, or all of an adapter.
fn cage(device: &Device, port: u8) -> impl Iterator<Item = (u8, usize)> {
    let first = if device.is_switch() { port - (port + 1) % 2 } else { 1 };
    let last = if device.is_switch() { first + 1 } else { device.port_count.unwrap_or(1) };
    (first..=last).zip((0..).step_by(lanes_of_a_port(device)))
}

fn light_of_cage(device: &Device, port: u8, of: fn(&Phy) -> &[f64]) -> [f64; 8] {
    let mut light = [DARK_DBM; 8];
    for (port, first) in cage(device, port) {
        let own = device.port(port).and_then(|it| it.phy.get()).map(|phy| of(phy));
        for (lane, dbm) in light.iter_mut().skip(first).zip(own.into_iter().flatten()) {
            *lane = *dbm;
        }
    }
    light
}

/// None for a page that this port lacks.
pub fn encode(device: &Device, port: u8, register: Register, page: &mut [u8]) -> Option<()> {
    let phy = device.port(port)?.phy.get()?;
    match register {
        Register::Numbering => return None,
        Register::Lanes => {
            let (_, first) = cage(device, port).find(|(own, _)| *own == port)?;
            layout::WIDTH.set(page, lanes_of_a_port(device) as u64);
            for lane in 0..lanes_of_a_port(device) {
                layout::tx_lane(lane).set(page, (first + lane) as u64);
            }
        }
        Register::Operation => {
            layout::FEC_MODE.set(page, (0..32).find(|code| fec_name(*code) == phy.fec)?);
        }
        Register::Troubleshooting => {
            layout::STATUS_OPCODE.set(page, phy.opcode?.into());
            set_text(layout::STATUS_MESSAGE, page, &phy.recommendation);
        }
        Register::Module => {
            layout::CABLE_TYPE.set(page, OPTICAL);
            set_text(layout::PART, page, &phy.part);
            set_text(layout::SERIAL, page, &phy.serial);
            layout::TEMPERATURE.set(page, signed(256.0 * phy.temperature_c.unwrap_or(0.0)));
            let thresholds = [layout::RX_POWER_LOW, layout::RX_POWER_HIGH];
            let thresholds = thresholds.into_iter().zip(phy.rx_range_dbm.iter().flatten());
            let received = light_of_cage(device, port, |phy| &phy.rx_power_dbm);
            let sent = light_of_cage(device, port, |phy| &phy.tx_power_dbm);
            let lanes = layout::RX_POWER.into_iter().zip(&received);
            let lanes = lanes.chain(layout::TX_POWER.into_iter().zip(&sent));
            for (field, dbm) in lanes.chain(thresholds) {
                field.set(page, signed(*dbm));
            }
        }
        Register::LinkDown => {
            if let Some(down) = phy.last_down {
                layout::DOWN_BLAME.set(page, down.blame.into());
                layout::LOCAL_REASON.set(page, down.local_reason.into());
                layout::REMOTE_REASON.set(page, down.remote_reason.into());
            }
        }
        Register::ErrorRates => {
            layout::MILLISECONDS_COUNTED.set(page, (60_000.0 * phy.minutes_counted?) as u64);
            set_rate(layout::RAW_BER, page, phy.raw_ber);
            set_rate(layout::EFFECTIVE_BER, page, phy.effective_ber);
            set_rate(layout::SYMBOL_BER, page, phy.symbol_ber);
        }
        Register::FecHistogram => {
            let bins = phy.fec_histogram.iter().enumerate();
            for (errors, blocks) in bins {
                layout::histogram_bin(errors).set(page, *blocks);
            }
        }
        Register::Packets => layout::ICRC_ERRORS.set(page, *phy.icrc_errors.get()?),
    }
    Some(())
}
