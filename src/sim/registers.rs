//! The registers of simulated ports, and their bytes.

use fabvet_probes::mad::registers::{self as layout, Ber, Register, Text};

use crate::model::phy::Phy;
use crate::model::phy::fec_name;
use crate::model::subnet::Subnet;
use crate::model::value::Value;

const OPTICAL: u64 = 2;
const NO_ERRORS: f64 = 1.5e-254;

/// Gives each linked port an optical module, with error rates that go with its counters.
pub fn fill(subnet: &mut Subnet) {
    for device in &mut subnet.devices {
        for port in &mut device.ports {
            let Some(tally) = port.counters.get() else { continue };
            let is_dirty = tally.values.get("port_rcv_errors") > Some(&0);
            port.phy = Value::Read(Box::new(Phy {
                fec: Some(fec_name(14)),
                opcode: Some(0),
                raw_ber: Some(if is_dirty { 3e-5 } else { 4e-9 }),
                effective_ber: Some(if is_dirty { 2e-9 } else { 1e-15 }),
                symbol_ber: Some(if is_dirty { 6e-12 } else { NO_ERRORS }),
                minutes_counted: Some(1440.0),
                serial: Some(format!("SIM{:09X}{:03}", device.guid.0 & 0xf_ffff_ffff, port.number)),
                part: Some("SIM-OSFP-400G".into()),
                temperature_c: Some(48.0),
                rx_power_dbm: vec![if is_dirty { -4.0 } else { 1.0 }; 4],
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

/// None for a page that this port lacks.
pub fn encode(phy: &Phy, register: Register, page: &mut [u8]) -> Option<()> {
    match register {
        Register::Operation => {
            layout::FEC_MODE.set(page, (0..16).find(|code| Some(fec_name(*code)) == phy.fec)?);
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
            let lanes = layout::RX_POWER.into_iter().zip(&phy.rx_power_dbm);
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
