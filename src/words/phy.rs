//! Words for the physical layer.

use super::finding::Evidence;
use super::{FaultContext, Phrase, counters};
use crate::model::phy::{FecEdge, LinkDown, Phy};
use crate::model::subject::Subject;
use crate::model::text::{plural, span};
use crate::rules::phy::Seen;
use crate::rules::registers;

fn with_opcode(opcode: Option<u32>) -> String {
    opcode.map(|opcode| format!(" (opcode {opcode})")).unwrap_or_default()
}

pub(super) fn say(context: FaultContext, seen: &Seen) -> Phrase {
    let (text, expected) = match seen {
        Seen::Unreadable { reason } => {
            return Phrase::alone(format!("cannot read the physical layer: {reason}"))
                .quoted(context.subject(), "mlxlink's report")
                .action("Install mstflint or MFT there, and run as root.");
        }
        Seen::Opcode { opcode, state: None, speed: None, advice } => {
            let opcode = with_opcode(*opcode);
            let advice = advice.as_deref().unwrap_or("there is a problem");
            (format!("the firmware says: {advice}{opcode}"), "no issue".into())
        }
        Seen::Opcode { opcode, state, speed, advice } => {
            let opcode = with_opcode(*opcode);
            let state = state.as_deref().unwrap_or("unknown");
            let speed = speed.as_deref().unwrap_or("unknown");
            let advice = advice.as_deref().unwrap_or("unknown");
            (
                format!("{state} at {speed}, and the firmware says: {advice}{opcode}"),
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
        Seen::FecEdge(FecEdge { share, limit, errors, correctable }) => (
            format!(
                "{share:.0e} of its FEC blocks have {errors} or more symbol errors, where {correctable} can be corrected"
            ),
            format!("below {limit:e}"),
        ),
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
    Phrase::new(text).quoted(context.subject(), expected)
}

pub(super) fn of_register(context: FaultContext, seen: &registers::Seen) -> Phrase {
    let mut phrase = say(context, &seen.sign);
    let place = context.port(&seen.port);
    for evidence in &mut phrase.evidence {
        evidence.subject.clone_from(&place);
    }
    Phrase { text: format!("at {place}: {}", phrase.text), ..phrase }
}

/// For the finding of a bad cable, what the registers of its ends say besides.
pub(super) fn of_both_ends(context: FaultContext) -> Vec<Evidence> {
    let fault = context.fault;
    if fault.rule.sign_rank().is_none() || !matches!(fault.subject, Subject::Link(_)) {
        return Vec::new();
    }
    let mut phrase = Phrase::default();
    for port in &fault.ports {
        for phy in context.fabric.end(port.clone()).registers() {
            if let Some(down) = phy.last_down {
                phrase = phrase.saw(context.port(port), last_down(down), "no link-down");
            }
            if let Some(figures) = Some(figures(phy)).filter(|figures| !figures.is_empty()) {
                phrase = phrase.saw(context.port(port), figures, "few errors after correction");
            }
        }
    }
    phrase.evidence
}

/// "0" for the floor that firmware gives when it has seen no error.
pub fn error_rate(rate: f64) -> String {
    if rate < 1e-200 { "0".into() } else { format!("{rate:e}") }
}

pub fn figures(phy: &Phy) -> String {
    let rates =
        [("raw", phy.raw_ber), ("effective", phy.effective_ber), ("symbol", phy.symbol_ber)];
    let mut parts = Vec::from_iter(
        rates
            .iter()
            .filter_map(|(kind, rate)| Some(format!("{kind} BER {}", error_rate((*rate)?)))),
    );
    let most_errors = phy.fec_histogram.len().checked_sub(1);
    parts.extend(most_errors.map(|most| format!("up to {} in a FEC block", plural(most, "error"))));
    parts.extend(phy.icrc_errors.get().map(|errors| plural(errors, "ICRC error")));
    parts.extend(phy.temperature_c.map(|celsius| format!("{celsius} C")));
    let weakest = phy.rx_power_dbm.iter().copied().reduce(f64::min);
    parts.extend(weakest.map(|dbm| format!("weakest lane {dbm} dBm")));
    parts.extend(phy.serial.as_ref().map(|serial| format!("serial {serial}")));
    parts.join(", ")
}

pub fn last_down(LinkDown { blame, local_reason, remote_reason }: LinkDown) -> String {
    let (end, code) = match blame {
        1 => (" at this end", local_reason),
        2 => (" at the other end", if remote_reason > 0 { remote_reason } else { local_reason }),
        _ => ("", local_reason.max(remote_reason)),
    };
    let reason = match code {
        2 | 28..=30 => "too many bit errors",
        3..=5 => "the signal's lock was lost",
        10 => "retransmission timed out",
        15..=18 | 22 => "a command",
        23 => "the cable was unplugged",
        25 => "the module overheated",
        32..=37 => "the peer went down",
        _ => "another reason",
    };
    format!("last link-down{end}: {reason} (code {code})")
}
