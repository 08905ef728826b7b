//! Rules about the counters at each end of a cable: rises over a window, totals without one, and
//! blindness. They are the same for a host's reading, a sweep and another tool's listing.

use super::Found;
use super::coverage::{Coverage, Skip, When};
use super::fault::Fault;
use super::rises::{self, Limit};
use crate::fabric::cable::{Cable, CableEnd};
use crate::fabric::counters::PortCounters;
use crate::fabric::planes::Plane;
use crate::fabric::series::{Rise, Series};
use crate::fabric::{Fabric, Node};
use crate::model::check::Check;
use crate::model::counter::{Class, Counter, PORT_COUNTERS, Signal};
use crate::model::finding::Severity::{self, Info, Unknown, Warning};
use crate::model::limits::Limits;
use crate::model::rules;
use crate::model::subject::{PortId, Subject};

/// One counter of one port.
#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub port: PortId,
    /// None for a counter of the whole port.
    pub plane: Option<Plane>,
    pub counter: String,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Rose {
        worst: Rise,
        whole: Rise,
        limit: Limit,
    },
    Total {
        total: u64,
        limit: f64,
    },
    /// The total of an optional counter that tells what kind of damage it is.
    Detail(u64),
    Stuck(u64),
    Reset,
    Unreadable(String),
}

/// One counter at one end of a cable, with its meaning and its history.
struct Watched<'a> {
    name: &'static str,
    meaning: &'static Counter,
    series: Series,
    end: &'a CableEnd<'a>,
    plane: Option<Plane>,
}

impl Watched<'_> {
    fn seen(&self, value: Value) -> Seen {
        Seen { port: self.end.id.clone(), plane: self.plane, counter: self.name.to_owned(), value }
    }

    /// It counts faults of this link, and is no mere part of another counter.
    fn is_physical_error(&self) -> bool {
        self.meaning.class == Class::Physical && self.meaning.counts_errors()
    }

    /// None if it has not risen, or by no more than chance explains.
    fn worst(&self, limits: &Limits) -> Option<(Rise, Severity)> {
        let worst = self.series.worst(|rise| self.grade(rise, limits))?;
        Some((worst, self.grade(&worst, limits)?))
    }

    fn grade(&self, rise: &Rise, limits: &Limits) -> Option<Severity> {
        let signal = self.meaning.signal;
        (!rises::is_chance(signal, rise, limits)).then(|| rises::grade(signal, rise, limits))
    }
}

pub fn judge(cable: &Cable, found: &mut Found) {
    let limits = &cable.fabric().settings.limits;
    for end in cable.ends() {
        let mut all = Vec::new();
        for (plane, counters) in end.counters_by_plane() {
            all = watched(end, plane, &counters);
            found.extend(all.iter().filter_map(|counter| rising(cable, counter, &all, limits)));
            found.extend(lifetime_errors(cable, &all, limits));
            found.extend(counter_saturated(cable, &all));
            found.extend(counter_reset(&all));
        }
        // The port is covered as a whole, by whichever source has watched it.
        if end.planes().len() > 1 {
            all = watched(end, None, &end.counters());
        }
        // What only the history has counted was not looked at now.
        all.retain(|counter| counter.series.is_read());
        let is_whole = check_availability(end, &all, found) && end.standstill().is_none();
        cover_port(end, &all, is_whole, found);
    }
}

/// The physical error counters, and any other known one that has counted something.
fn watched<'a>(
    end: &'a CableEnd<'a>,
    plane: Option<Plane>,
    counters: &PortCounters,
) -> Vec<Watched<'a>> {
    if counters.is_empty() {
        return Vec::new();
    }
    let above_zero = counters.above_zero();
    let wanted = PORT_COUNTERS.iter().filter(|(name, meaning)| {
        meaning.class == Class::Physical && meaning.counts_errors() || above_zero.contains(name)
    });
    let all = wanted.map(|(name, meaning)| Watched {
        name,
        meaning,
        series: counters.series_of(name, meaning),
        end,
        plane,
    });
    all.filter(|counter| counter.series.is_read() || !counter.series.steps().is_empty()).collect()
}

/// CRC, symbol and integrity errors, retraining, timeouts, upstream damage and congestion.
fn rising(cable: &Cable, counter: &Watched, all: &[Watched], limits: &Limits) -> Option<Fault> {
    let rule = rises::rule_for(counter.name, counter.meaning)?;
    let (worst, severity) = counter.worst(limits)?;
    let limit = rises::limit(counter.meaning.signal, limits);
    let seen = counter.seen(Value::Rose { worst, whole: counter.series.whole()?, limit });
    Some(match counter.meaning.signal {
        Signal::Crc | Signal::Symbol | Signal::Integrity => {
            Fault::of_cable(rule, cable, severity, seen).and(details(all))
        }
        _ if rule.sign_rank().is_some() => Fault::of_cable(rule, cable, severity, seen),
        Signal::Recovery | Signal::LinkDown | Signal::AckTimeout | Signal::Loss | Signal::None => {
            Fault::of_port(rule, counter.end, severity, seen)
        }
    })
}

fn details(all: &[Watched]) -> Vec<Seen> {
    let optional = all.iter().filter(|counter| {
        counter.meaning.class == Class::Physical && !counter.meaning.counts_errors()
    });
    let mut details: Vec<_> = optional
        .filter_map(|counter| Some(counter.seen(Value::Detail(counter.series.largest_total()?))))
        .collect();
    details.sort_by(|a, b| a.counter.cmp(&b.counter));
    details
}

/// A total that no window accounts for, or a large count that came too slowly to pass any rate.
fn lifetime_errors(cable: &Cable, all: &[Watched], limits: &Limits) -> Option<Fault> {
    // `perfquery -E` gives the physical part of port_rcv_errors without the whole.
    let lacks_whole = all.iter().all(|counter| counter.name != "port_rcv_errors");
    let judged = all.iter().filter(|counter| {
        counter.is_physical_error() || lacks_whole && counter.name == "port_local_physical_errors"
    });
    let mut totals = Vec::new();
    for counter in judged {
        let limit = rises::lifetime_limit(counter.meaning.signal, limits);
        let is_slow = counter.worst(limits).is_some_and(|(_, severity)| severity == Info);
        let slow = is_slow.then(|| counter.series.whole()).flatten();
        let slow_count = slow.map(|rise| rise.count).filter(|count| *count as f64 >= limit);
        let Some(total) = counter.series.unexplained_total().or(slow_count) else { continue };
        // A switch counts its hosts' reboots as link-downs, and outlives many of them.
        let counts_reboots = counter.meaning.signal == Signal::LinkDown
            && counter.end.is_on_switch()
            && !cable.first.is_on_switch();
        let severity = if total as f64 >= limit && !counts_reboots { Warning } else { Info };
        totals.push((severity, counter.seen(Value::Total { total, limit })));
    }
    let severity = totals.iter().map(|(severity, _)| *severity).max()?;
    let mut seen = totals.into_iter().map(|(_, seen)| seen);
    Some(
        Fault::of_cable(&rules::LIFETIME_ERRORS, cable, severity, seen.next()?)
            .and(seen)
            .and(details(all)),
    )
}

fn counter_saturated(cable: &Cable, all: &[Watched]) -> Option<Fault> {
    let mut stuck = all
        .iter()
        .filter_map(|counter| Some(counter.seen(Value::Stuck(counter.series.stuck_at()?))));
    Some(Fault::of_cable(&rules::COUNTER_SATURATED, cable, Warning, stuck.next()?).and(stuck))
}

fn counter_reset(all: &[Watched]) -> Option<Fault> {
    let mut reset =
        all.iter().filter(|counter| counter.is_physical_error() && counter.series.was_reset());
    let first = reset.next()?;
    let fault = Fault::of_port(&rules::COUNTER_RESET, first.end, Info, first.seen(Value::Reset));
    Some(fault.and(reset.map(|counter| counter.seen(Value::Reset))))
}

/// Reports a host's physical counters that have no value. True if there is none such.
fn check_availability(end: &CableEnd, all: &[Watched], found: &mut Found) -> bool {
    let Some((node, host)) = end.answering_host().filter(|(_, port)| port.judged) else {
        let swept = end.id.end().and_then(|it| end.fabric.wiring.swept(it)?.counters.get());
        return !swept.is_some_and(|tally| tally.has_blanks());
    };
    let port = host.port;
    let absent = port.all_counters().filter(|(name, count)| {
        count.get().is_none() && Counter::named(name).class == Class::Physical
    });
    let absent: Vec<_> = absent.collect();
    let folders =
        [("counters/", port.counters.failure()), ("hw_counters/", port.hw_counters.failure())];
    let failures = folders
        .into_iter()
        .chain(absent.iter().map(|(name, count)| (name.as_str(), count.0.failure())));
    let mut unreadable = failures.filter_map(|(name, reason)| {
        Some(Seen {
            port: end.id.clone(),
            plane: None,
            counter: name.to_owned(),
            value: Value::Unreadable(reason?.to_owned()),
        })
    });
    if let Some(first) = unreadable.next() {
        found.add(Fault::of_port(&rules::PORTS_UNREADABLE, end, Unknown, first).and(unreadable));
        return false;
    }
    let names = match absent.iter().map(|(name, _)| (*name).clone()).collect::<Vec<_>>() {
        _ if all.is_empty() && !port.counters.was_asked() && !port.hw_counters.was_asked() => {
            found.coverage.skip(Skip::NoCountersSupplied, node.name);
            return false;
        }
        _ if !all.iter().any(Watched::is_physical_error) => Vec::new(),
        _ if !port.is_ethernet() && all.iter().all(|it| it.name != "port_rcv_errors") => {
            vec!["port_rcv_errors".to_owned()]
        }
        names if names.is_empty() => return true,
        names => names,
    };
    found.coverage.skip(Skip::CountersUnavailable { port: host.label(), names }, node.name);
    false
}

/// A port is covered over a window when a new error would have shown in each physical counter.
fn cover_port(end: &CableEnd, all: &[Watched], is_whole: bool, found: &mut Found) {
    let physical = all.iter().filter(|counter| counter.is_physical_error());
    let window =
        When::of_all(physical.clone().map(|counter| counter.series.last_watched().map(When::from)));
    let totals =
        When::of_all(physical.clone().map(|counter| Some(counter.series.newest_time().into())));
    match window.filter(|_| is_whole) {
        Some(window) => found.coverage.ran(Check::Counters, &end.id, window),
        None => found.coverage.ran_if(Check::CounterTotals, &end.id, totals),
    }
    let mut counting = physical.filter(|counter| counter.series.stuck_at().is_none());
    if let Some((node, _)) = end.answering_host().filter(|(_, port)| port.judged)
        && counting.any(|counter| counter.series.last_watched().is_none())
    {
        found.coverage.skip(Skip::NoWindow, node.name);
    }
}

/// A node is covered over a window when all its compute ports are, and by totals when any is.
pub fn cover_nodes(fabric: &Fabric, found: &mut Found) {
    let coverage = &mut found.coverage;
    for node in fabric.answering() {
        let totals = When::of_all(
            when_on_each_port(coverage, Check::CounterTotals, node)
                .into_iter()
                .filter(Option::is_some),
        );
        let window = When::of_all(when_on_each_port(coverage, Check::Counters, node));
        coverage.ran_if(Check::CounterTotals, node.name, totals);
        coverage.ran_if(Check::Counters, node.name, window);
    }
}

fn when_on_each_port(coverage: &Coverage, check: Check, node: &Node) -> Vec<Option<When>> {
    node.judged_ports().map(|port| coverage.when(check, &Subject::Port(port.id.clone()))).collect()
}
