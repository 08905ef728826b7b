//! Rules about a port's counters: rises over a window, totals without one, and blindness.

use std::time::Duration;

use super::coverage::Check;
use super::rises::{is_directed, lifetime_limit, rule_for, worst};
use super::{Cable, Verdict, answering, ports};
use crate::fabric::Fabric;
use crate::model::counter::{Class, Counter};
use crate::model::finding::{Finding, Severity};
use crate::model::rules;
use crate::model::text::{join, plural, shell_word, span};

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    for node in answering(fabric) {
        if !ports::readable(node, verdict) {
            continue;
        }
        let cables = node.judged_ports().map(|port| Cable { fabric, node, port });
        let seen: Vec<_> = cables.map(|cable| judge_port(cable, verdict)).collect();
        if seen.iter().any(|seen| *seen > Seen::Nothing) {
            verdict.ran(Check::CounterTotals, node.name);
        }
        if seen.iter().min() == Some(&Seen::Window) {
            verdict.ran(Check::Counters, node.name);
        }
    }
}

/// How much of a port's error counters could be judged.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    Nothing,
    Totals,
    Window,
}

fn judge_port(cable: Cable, verdict: &mut Verdict) -> Seen {
    let (limits, port) = (&cable.fabric.settings.limits, cable.port.port);
    let window = cable.node.port_window(cable.port, limits);
    let (mut totals, mut saturated, mut reset) = (Vec::new(), Vec::new(), Vec::new());
    let (mut any, mut all_over_window) = (false, true);
    for (name, count) in port.all_counters() {
        let counter = Counter::named(name);
        let Some(total) = count.get() else { continue };
        let rise =
            window.as_ref().and_then(|w| Some((w.span, w.rise(|p| p.counter(name)?.get())?)));
        if counter.is_saturated(total) {
            saturated.push((name, total));
        }
        if let (Some((_, rise)), Some(window)) = (rise, &window) {
            let stretch = worst(name, window.stretches(|p| p.counter(name)?.get()), limits);
            verdict
                .findings
                .extend(stretch.and_then(|(count, span)| rose(cable, name, count, span)));
            if rise.reset && counter.class == Class::Physical {
                reset.push(name);
            }
        }
        if counter.class == Class::Physical {
            let judged = rise.filter(|(_, rise)| !rise.reset);
            (any, all_over_window) = (true, all_over_window && judged.is_some());
            // A window outranks the total, which may be long past.
            if judged.is_none() && total > 0 && !counter.is_saturated(total) {
                totals.push((name, total));
            }
        }
    }
    verdict
        .findings
        .extend([lifetime(cable, &totals), blind(cable, &saturated)].into_iter().flatten());
    if !reset.is_empty() {
        let text = format!("{} went down: reset by someone else", join(reset, ", "));
        let finding = cable.host_finding(&rules::COUNTER_RESET, Severity::Info, text);
        verdict.add(finding.saw(
            cable.subject(),
            "a lower count than before",
            "the same or higher",
        ));
    }
    let complete = unavailable(cable, any, verdict);
    if any && !all_over_window {
        verdict.skipped("counter rates (no window; use --interval)", cable.node.name);
    }
    match any {
        false => Seen::Nothing,
        true if complete && all_over_window => Seen::Window,
        true => Seen::Totals,
    }
}

/// Reports physical counters that have no value. True if there is none such.
fn unavailable(cable: Cable, any_read: bool, verdict: &mut Verdict) -> bool {
    let port = cable.port.port;
    let physical =
        port.all_counters().filter(|(name, _)| Counter::named(name).class == Class::Physical);
    let missing: Vec<_> = physical.filter(|(_, count)| count.get().is_none()).collect();
    let folders =
        [("counters/", port.counters.failure()), ("hw_counters/", port.hw_counters.failure())];
    let files = missing.iter().map(|(name, count)| (name.as_str(), count.0.failure()));
    let failed: Vec<_> =
        folders.into_iter().chain(files).filter_map(|(name, why)| Some((name, why?))).collect();
    if !failed.is_empty() {
        let text = format!("cannot read {}", join(failed.iter().map(|(name, _)| name), ", "));
        let finding = cable.host_finding(&rules::PORTS_UNREADABLE, Severity::Unknown, text);
        verdict.add(failed.iter().fold(finding, |finding, (name, why)| {
            finding.saw(format!("{} {name}", cable.subject()), why, "a count")
        }));
        return false;
    }
    if !port.counters.was_asked() && !port.hw_counters.was_asked() {
        verdict.skipped("port counters (not supplied)", cable.node.name);
        return false;
    }
    let no_crc = !port.is_ethernet() && port.counter("port_rcv_errors").is_none();
    let what = match join(missing.iter().map(|(name, _)| name), ", ") {
        _ if !any_read => "error counters".to_owned(),
        _ if no_crc => "port_rcv_errors".to_owned(),
        names if names.is_empty() => return true,
        names => names,
    };
    verdict.skipped(format!("{what} of {} (unavailable)", cable.port.label()), cable.node.name);
    false
}

fn rose(cable: Cable, name: &str, count: u64, window: Duration) -> Option<Finding> {
    if count == 0 {
        return None;
    }
    let (rule, noun, severity, limit) =
        rule_for(name, count as f64, window, &cable.fabric.settings.limits)?;
    let text = format!("{} in {}", plural(count, noun), span(window));
    let finding = match Counter::named(name).class {
        Class::Physical if is_directed(rule) && cable.ends().len() > 1 => {
            cable.finding(rule, severity, format!("{text}, towards the host"))
        }
        Class::Physical => cable.finding(rule, severity, text),
        _ => cable.host_finding(rule, severity, text),
    };
    Some(finding.saw(
        format!("{} {name}", cable.subject()),
        format!("+{count} in {}", span(window)),
        limit,
    ))
}

fn lifetime(cable: Cable, totals: &[(&String, u64)]) -> Option<Finding> {
    let limits = &cable.fabric.settings.limits;
    let limit = |name: &str| lifetime_limit(name, limits);
    let large = totals.iter().map(|(name, total)| *total as f64 >= limit(name)).max()?;
    let severity = if large { Severity::Warning } else { Severity::Info };
    let list = join(totals.iter().map(|(name, total)| format!("{name} {total}")), ", ");
    let finding = cable.finding(&rules::LIFETIME_ERRORS, severity, format!("in total: {list}"));
    Some(totals.iter().fold(finding, |finding, (name, total)| {
        finding.saw(
            format!("{} {name}", cable.subject()),
            total,
            format!("fewer than {}", limit(name)),
        )
    }))
}

fn blind(cable: Cable, saturated: &[(&String, u64)]) -> Option<Finding> {
    // Ethernet ports map these files onto wider counters, and have no performance agent to reset.
    let wiring = &cable.fabric.wiring;
    let swept = wiring.near_end(cable.port).and_then(|end| wiring.swept(end)?.counters.get());
    if saturated.is_empty()
        || cable.port.port.is_ethernet()
        || swept.is_some_and(|tally| tally.wide)
    {
        return None;
    }
    let text = format!(
        "blind: {} stuck at the maximum",
        join(saturated.iter().map(|(name, _)| name), ", ")
    );
    let device = shell_word(&cable.port.adapter.name);
    let action = format!(
        "On the node, run perfquery -R -C {device} -P {}, then check again.",
        cable.port.port.number
    );
    let finding =
        cable.host_finding(&rules::COUNTER_SATURATED, Severity::Warning, text).action(action);
    Some(saturated.iter().fold(finding, |finding, (name, total)| {
        finding.saw(format!("{} {name}", cable.subject()), total, format!("less than {total}"))
    }))
}
