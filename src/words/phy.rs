//! Words for the physical layer.

use super::{Phrase, Speaker, counters};
use crate::model::text::{plural, span};
use crate::rules::phy::Seen;

pub(super) fn say(speaker: Speaker, seen: &Seen) -> Phrase {
    let (text, expected) = match seen {
        Seen::Unreadable { reason } => {
            return Phrase::alone(format!("cannot read the physical layer: {reason}"))
                .quoted(speaker.subject(), "mlxlink's report")
                .action("Install mstflint or MFT there, and run as root.");
        }
        Seen::Opcode { opcode, state, speed, advice } => {
            let [state, speed, advice] =
                [state, speed, advice].map(|text| text.as_deref().unwrap_or("unknown"));
            (
                format!("{state} at {speed}, and the firmware says: {advice} (opcode {opcode})"),
                "no issue".into(),
            )
        }
        Seen::NotActive { state } => (format!("the link is {state}"), "Active".into()),
        Seen::Total { counter, total, limit } => {
            (format!("in total: {counter} {total}"), format!("fewer than {limit}"))
        }
        Seen::ErrorRate { is_of_symbols, rate, limit, after_minutes } => {
            let kind = if *is_of_symbols { "symbol" } else { "effective" };
            let early = after_minutes
                .map(|minutes| format!(", after only {minutes} min"))
                .unwrap_or_default();
            (format!("{kind} bit error rate {rate:e}{early}"), format!("below {limit:e}"))
        }
        Seen::Hot { celsius, limit } => {
            (format!("module at {celsius} C"), format!("below {limit} C"))
        }
        Seen::Light { dbm: [weakest, strongest], range_dbm: [low, high] } => (
            format!("light from {weakest} to {strongest} dBm"),
            format!("from {low} to {high} dBm"),
        ),
        Seen::LanesApart { db, limit } => {
            (format!("lanes {db:.1} dB apart"), format!("within {limit} dB"))
        }
        Seen::IcrcRose { worst, limit, .. } => {
            let errors = plural(worst.count, "ICRC error");
            (
                format!("{errors} in {} (port_llu_rx_icrc_error)", span(worst.span())),
                counters::limit(*limit),
            )
        }
    };
    Phrase::new(text).quoted(speaker.subject(), expected)
}
