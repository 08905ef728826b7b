//! Rules about the physical layer: the firmware's own verdict, bit error rates, optics and ICRC.

use super::coverage::Check;
use super::rises::{lifetime_limit, rule_for};
use super::{Cable, Verdict, answering};
use crate::fabric::{Fabric, Node};
use crate::model::finding::{Finding, Severity};
use crate::model::limits::Limits;
use crate::model::phy::Phy;
use crate::model::rules::{self, Rule};
use crate::model::text::{plural, span};

/// The rule, the severity, what was seen and what was expected.
type Note = (&'static Rule, Severity, String, String);

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    for node in answering(fabric) {
        for phy in node.phy() {
            let port = phy.device.as_ref().and_then(|device| {
                node.ports.iter().find(|port| port.is(device, phy.port.unwrap_or(1)))
            });
            if port.is_some_and(|port| !port.judged) {
                continue;
            } else if phy.failure.is_none() {
                verdict.ran(Check::Phy, node.name);
            }
            let label = phy.device.as_deref().unwrap_or("a port");
            for (rule, severity, text, expected) in notes(
                phy,
                port.is_some_and(|port| port.port.counters.was_asked()),
                &fabric.settings.limits,
            )
            .into_iter()
            .chain(icrc(node, phy, &fabric.settings.limits))
            {
                let finding = match port.filter(|_| severity != Severity::Unknown) {
                    Some(port) => Cable { fabric, node, port }.finding(rule, severity, &text),
                    None if severity == Severity::Unknown => Finding::new(rule, severity, &text)
                        .action("Install mstflint or MFT there, and run as root.")
                        .on([node.name]),
                    None => {
                        Finding::new(rule, severity, format!("{label}, {text}")).on([node.name])
                    }
                };
                verdict.add(finding.saw(format!("{} {label}", node.name), text, expected));
            }
        }
    }
}

/// `has_counters` says that the port's own counters were read, which are judged elsewhere.
fn notes(phy: &Phy, has_counters: bool, limits: &Limits) -> Vec<Note> {
    let mut notes = Vec::new();
    notes.extend(phy.failure.as_ref().map(|why| {
        (
            &rules::PORTS_UNREADABLE,
            Severity::Unknown,
            format!("cannot read the physical layer: {why}"),
            "mlxlink's report".into(),
        )
    }));
    if let Some(opcode) = phy.opcode.filter(|opcode| *opcode != 0) {
        let [state, speed, words] = [&phy.state, &phy.speed, &phy.recommendation]
            .map(|text| text.as_deref().unwrap_or("unknown"));
        notes.push((
            &rules::PHY_STATUS,
            Severity::Warning,
            format!("{state} at {speed}, and the firmware says: {words} (opcode {opcode})"),
            "no issue".into(),
        ));
    }
    let is_down = |state: &&String| phy.opcode.is_none() && !state.eq_ignore_ascii_case("active");
    notes.extend(phy.state.as_ref().filter(is_down).map(|state| {
        (&rules::PHY_STATUS, Severity::Warning, format!("the link is {state}"), "Active".into())
    }));
    for (name, total) in [("link_downed", phy.link_downs), ("link_error_recovery", phy.recoveries)]
    {
        let limit = lifetime_limit(name, limits);
        notes.extend(total.filter(|total| !has_counters && *total as f64 >= limit).map(|total| {
            let text = format!("in total: {name} {total}");
            (&rules::LIFETIME_ERRORS, Severity::Warning, text, format!("fewer than {limit}"))
        }));
    }
    // With link-level retransmission, what passes error correction is mostly sent again.
    let resends = phy.fec.as_ref().is_some_and(|fec| fec.contains("PLR"));
    let effective = if resends { limits.ber_resent_warning } else { limits.ber_warning };
    for (name, ber, limit) in [
        ("symbol", phy.symbol_ber, limits.ber_warning),
        ("effective", phy.effective_ber, effective),
    ] {
        let Some(ber) = ber.filter(|ber| *ber >= limit && *ber > 0.0) else { continue };
        let early = phy.minutes_counted.filter(|minutes| *minutes < limits.ber_minutes);
        let (severity, more) = early.map_or((Severity::Warning, String::new()), |minutes| {
            (Severity::Info, format!(", after only {minutes} min"))
        });
        notes.push((
            &rules::PHY_BER,
            severity,
            format!("{name} bit error rate {ber:e}{more}"),
            format!("below {limit:e}"),
        ));
    }
    if let Some(celsius) = phy.temperature_c.filter(|celsius| *celsius >= limits.module_warning_c) {
        let severity = if celsius >= limits.module_critical_c {
            Severity::Critical
        } else {
            Severity::Warning
        };
        notes.push((
            &rules::PHY_MODULE,
            severity,
            format!("module at {celsius} C"),
            format!("below {} C", limits.module_warning_c),
        ));
    }
    // A split cable leaves some lanes dark on a link that is up.
    let lit = || phy.rx_power_dbm.iter().copied().filter(|dbm| *dbm > -30.0);
    if let Some((weakest, strongest)) = lit().reduce(f64::min).zip(lit().reduce(f64::max)) {
        if let Some([low, high]) =
            phy.rx_range_dbm.filter(|[low, high]| weakest < *low || strongest > *high)
        {
            notes.push((
                &rules::PHY_MODULE,
                Severity::Warning,
                format!("light from {weakest} to {strongest} dBm"),
                format!("from {low} to {high} dBm"),
            ));
        } else if strongest - weakest > limits.lane_spread_db {
            notes.push((
                &rules::PHY_MODULE,
                Severity::Info,
                format!("lanes {:.1} dB apart", strongest - weakest),
                format!("within {} dB", limits.lane_spread_db),
            ));
        }
    }
    notes
}

fn icrc(node: &Node, phy: &Phy, limits: &Limits) -> Option<Note> {
    let total = *phy.icrc_errors.get().filter(|total| **total > 0)?;
    let rise = node
        .phy_window(phy, limits)
        .and_then(|window| Some((window.span, window.rise(|phy| phy.icrc_errors.get().copied())?)));
    let Some((window, rise)) = rise.filter(|(_, rise)| !rise.reset) else {
        let severity =
            if total as f64 >= limits.lifetime_errors { Severity::Warning } else { Severity::Info };
        return Some((
            &rules::LIFETIME_ERRORS,
            severity,
            format!("in total: port_llu_rx_icrc_error {total}"),
            format!("fewer than {}", limits.lifetime_errors),
        ));
    };
    let (_, _, severity, limit) = rule_for("port_rcv_errors", rise.count as f64, window, limits)
        .filter(|_| rise.count > 0)?;
    Some((
        &rules::ICRC_ERRORS,
        severity,
        format!(
            "{} in {} (port_llu_rx_icrc_error)",
            plural(rise.count, "ICRC error"),
            span(window)
        ),
        limit,
    ))
}
