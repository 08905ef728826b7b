//! Rules about the counters that a sweep read, at both ends of every link.

use super::Wire;
use crate::fabric::Fabric;
use crate::fabric::window::Window;
use crate::health::Verdict;
use crate::health::coverage::Swept;
use crate::health::rises::{is_directed, lifetime_limit, rule_for, worst};
use crate::model::counter::{Class, Counter, PORT_COUNTERS};
use crate::model::finding::{Finding, Severity};
use crate::model::rules::{self, Rule};
use crate::model::subnet::Tally;
use crate::model::text::{join, plural, span};

/// More small totals than this become one finding: a fabric in use has them by the thousand.
const FEW_TOTALS: usize = 10;

/// What is no fault of the port's own cable: the rule, the words for it, the port and what it saw.
type Aside = (&'static Rule, &'static str, String, String);

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let (mut swept, mut asides, mut totals) = (Swept::default(), Vec::new(), Vec::new());
    let ports = fabric.wiring.sweeps().flat_map(|subnet| subnet.swept_ports());
    for (near, port) in ports.filter(|(end, port)| end.port > 0 && port.may_have_link()) {
        swept.ports += 1;
        let Some(tally) = port.counters.get() else { continue };
        let (wire, window) =
            (Wire::new(fabric, near), fabric.wiring.window(near, &fabric.settings.limits));
        swept.counter_totals += 1;
        swept.counters += usize::from(window.is_some());
        let host = wire.of_host().filter(|cable| cable.port.judged && wire.ends()[0] == near);
        let host = host.filter(|cable| {
            cable.port.port.counter("port_rcv_errors").is_some_and(|count| count.get().is_some())
        });
        // The host's own reading of the same counters has been judged, unless these are wider.
        let covered = host.is_some_and(|cable| {
            !tally.wide && cable.node.port_window(cable.port, &fabric.settings.limits).is_some()
        });
        let mut reset = Vec::new();
        if let Some(window) = window.as_ref().filter(|_| !covered) {
            reset = rises(wire, window, verdict, &mut asides);
        }
        if host.is_none() {
            verdict.findings.extend(blind(wire, tally));
            totals.extend(lifetime(wire, tally, |name| window.is_none() || reset.contains(&name)));
        }
    }
    add_totals(totals, verdict);
    asides.sort_by_key(|(rule, ..): &Aside| rule.id);
    for same in asides.chunk_by(|a, b| a.0.id == b.0.id) {
        let finding = Finding::new(
            same[0].0,
            Severity::Info,
            format!("{} {}", plural(same.len(), "port"), same[0].1),
        );
        verdict.add(
            same.iter()
                .fold(finding, |finding, (.., port, seen)| finding.saw(port, seen, "no change")),
        );
    }
    if fabric.wiring.sweeps().next().is_some() {
        record(swept, verdict);
    }
}

fn record(swept: Swept, verdict: &mut Verdict) {
    let Swept { ports, counter_totals, counters } = swept;
    let (count, what) =
        if counters > 0 { (counters, "counters") } else { (counter_totals, "counter totals") };
    let ledger = &mut verdict.ledger;
    ledger.beyond_nodes.push(format!(
        "Swept {}: states, rates, and {what} on {count}.",
        plural(ports, "linked port")
    ));
    if counters < counter_totals {
        ledger.skipped(
            format!(
                "counter rates on {} (no window; use --interval)",
                plural(counter_totals - counters, "swept port")
            ),
            None,
        );
    }
    ledger.swept = Some(swept);
}

fn standard() -> impl Iterator<Item = &'static (&'static str, Counter)> {
    PORT_COUNTERS.iter().filter(|(_, counter)| counter.is_standard_error())
}

/// Gives the physical counters that went down.
fn rises(
    wire: Wire,
    window: &Window<Tally>,
    verdict: &mut Verdict,
    asides: &mut Vec<Aside>,
) -> Vec<&'static str> {
    let mut reset = Vec::new();
    if window.series().iter().all(|tally| tally.values == window.series()[0].values) {
        return reset;
    }
    for (name, counter) in standard() {
        let Some(rise) = window.rise(|tally| tally.get(name)) else { continue };
        reset.extend((rise.reset && counter.class == Class::Physical).then_some(*name));
        let limits = &wire.fabric.settings.limits;
        let stretches = window.stretches(|tally| tally.get(name));
        let Some((count, length)) = worst(name, stretches, limits) else { continue };
        let judged = rule_for(name, count as f64, length, limits);
        let Some((rule, noun, severity, limit)) = judged else { continue };
        let (port, seen) = (wire.name(wire.near), format!("+{} in {}", count, span(length)));
        let subject = format!("{port} {name}");
        if counter.class != Class::Physical {
            let words = if counter.class == Class::Upstream {
                "received packets that were damaged elsewhere"
            } else {
                "discarded packets"
            };
            asides.push((rule, words, subject, seen));
            continue;
        }
        let towards = match wire.fabric.host_of(wire.near) {
            _ if !is_directed(rule) => String::new(),
            Some(_) => ", towards the host".to_owned(),
            None => format!(", towards {}", port.name),
        };
        let rebooted = rule.id == rules::LINK_FLAP.id && host_restarted(wire);
        let (severity, why) =
            if rebooted { (Severity::Info, ", as its host restarted") } else { (severity, "") };
        let text = format!("{} in {}{towards}{why}", plural(count, noun), span(length));
        let finding = wire.finding(rule, severity, text).saw(subject, seen, limit);
        verdict.add(if is_directed(rule) {
            with_details(finding, wire, window.series()[0])
        } else {
            finding
        });
    }
    if !reset.is_empty() {
        let port = wire.name(wire.near).to_string();
        asides.push((
            &rules::COUNTER_RESET,
            "had counters reset by someone else",
            port,
            format!("{} went down", join(&reset, ", ")),
        ));
    }
    reset
}

/// A switch counts a link-down for each reboot of the host. The host's traffic count starts anew.
fn host_restarted(wire: Wire) -> bool {
    let (fabric, adapter) = (wire.fabric, wire.ends()[0]);
    let boots = wire
        .of_host()
        .into_iter()
        .flat_map(|cable| cable.node.readings)
        .filter_map(|reading| Some(&reading.boot.as_ref()?.id));
    let boots: std::collections::BTreeSet<_> = boots.collect();
    let traffic = || {
        fabric
            .wiring
            .window(adapter, &fabric.settings.limits)?
            .rise(|tally| tally.get("port_xmit_packets"))
    };
    adapter != wire.near
        && !fabric.wiring.is_switch(adapter.guid)
        && (boots.len() > 1 || traffic().is_some_and(|rise| rise.reset))
}

/// Adds what the optional counters say of the kind of damage.
fn with_details(finding: Finding, wire: Wire, tally: &Tally) -> Finding {
    let telling = tally.values.iter().filter(|(name, total)| {
        let counter = Counter::named(name);
        counter.class == Class::Physical && !counter.is_standard_error() && **total > 0
    });
    let port = wire.name(wire.near);
    telling.fold(finding, |finding, (name, total)| {
        finding.saw(format!("{port} {name}"), format!("{total} in total"), 0)
    })
}

pub(super) fn lifetime(
    wire: Wire,
    tally: &Tally,
    unjudged: impl Fn(&'static str) -> bool,
) -> Option<Finding> {
    let limit = |name| lifetime_limit(name, &wire.fabric.settings.limits);
    // `perfquery -E` gives the physical part of port_rcv_errors without the whole.
    let alone = |name: &str| {
        name == "port_local_physical_errors" && !tally.values.contains_key("port_rcv_errors")
    };
    let physical = PORT_COUNTERS.iter().filter(|(name, counter)| {
        counter.class == Class::Physical && (counter.is_standard_error() || alone(name))
    });
    let totals = physical.filter_map(|(name, _)| Some((*name, *tally.values.get(*name)?)));
    let totals: Vec<_> = totals
        .filter(|(name, total)| *total > 0 && unjudged(name) && !tally.is_saturated(name))
        .collect();
    // A switch counts its hosts' reboots as link-downs, and outlives many of them.
    let counts_reboots = wire.fabric.wiring.is_switch(wire.near.guid)
        && wire.ends()[0] != wire.near
        && !wire.fabric.wiring.is_switch(wire.ends()[0].guid);
    let large = totals
        .iter()
        .map(|(name, total)| {
            *total as f64 >= limit(name) && !(counts_reboots && *name == "link_downed")
        })
        .max()?;
    let port = wire.name(wire.near);
    let list = join(totals.iter().map(|(name, total)| format!("{name} {total}")), ", ");
    let severity = if large { Severity::Warning } else { Severity::Info };
    let finding = wire.finding(
        &rules::LIFETIME_ERRORS,
        severity,
        format!("in total at {}: {list}", port.name),
    );
    let finding = totals.iter().fold(finding, |finding, (name, total)| {
        finding.saw(format!("{port} {name}"), total, format!("fewer than {}", limit(name)))
    });
    Some(with_details(finding, wire, tally))
}

pub(super) fn blind(wire: Wire, tally: &Tally) -> Option<Finding> {
    let names = tally.values.iter().filter(|(name, _)| {
        tally.is_saturated(name) && Counter::named(name).class <= Class::Upstream
    });
    let stuck: Vec<_> = names.collect();
    stuck.first()?;
    let (fabric, port) = (wire.fabric, wire.name(wire.near));
    let device = fabric.wiring.devices.get(&wire.near.guid);
    let lid = device
        .and_then(|device| device.address(wire.near.port))
        .map(|address| address.lid.to_string());
    let target = lid
        .or(wire.alias.and_then(|listed| listed.lid).map(|lid| lid.to_string()))
        .unwrap_or_else(|| format!("-G {}", wire.near.guid));
    let text = format!(
        "blind at {}: {} stuck at the maximum",
        port.name,
        join(stuck.iter().map(|(name, _)| name), ", ")
    );
    let finding = wire.finding(&rules::COUNTER_SATURATED, Severity::Warning, text);
    let finding =
        finding.action(format!("Run perfquery -R {target} {}, then check again.", wire.near.port));
    Some(stuck.iter().fold(finding, |finding, (name, total)| {
        finding.saw(format!("{port} {name}"), total, format!("less than {total}"))
    }))
}

pub(super) fn add_totals(totals: Vec<Finding>, verdict: &mut Verdict) {
    let (small, large): (Vec<_>, _) =
        totals.into_iter().partition(|finding| finding.severity == Severity::Info);
    verdict.findings.extend(large);
    if small.len() <= FEW_TOTALS {
        verdict.findings.extend(small);
    } else {
        let text =
            format!("{} have counted a few errors at some time", plural(small.len(), "port"));
        let evidence = small.into_iter().flat_map(|finding| finding.evidence).collect();
        verdict.add(Finding {
            evidence,
            ..Finding::new(&rules::LIFETIME_ERRORS, Severity::Info, text)
        });
    }
}
