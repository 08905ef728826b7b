//! What did not answer is unknown, and never healthy.

use std::collections::BTreeMap;

use super::{Seen, UnreadPart};
use crate::fabric::Fabric;
use crate::fabric::standstill::Standstill;
use crate::model::finding::Severity::Unknown;
use crate::model::rules;
use crate::model::subject::Subject;
use crate::model::subnet::{DeadEnd, Device, DeviceKind, End, Listing, SweptPort};
use crate::rules::Found;
use crate::rules::coverage::Skip;
use crate::rules::fault::Fault;

/// The device id of the router inside a Quantum-3 switch.
const INNER_ROUTER: u32 = 0xc839;

pub fn judge(fabric: &Fabric, found: &mut Found) {
    silent_ports(fabric, found);
    still_ports(fabric, found);
    for listing in &fabric.snapshot.listings {
        found.extend(unanswered(listing));
        found.extend(unlisted(listing));
    }
}

fn silence(port: &SweptPort) -> Option<(UnreadPart, &str)> {
    match (&port.dead_end, port.state.failure(), port.counters.failure()) {
        (Some(DeadEnd::Unreadable(reason)), ..) => Some((UnreadPart::WhatLiesBeyond, reason)),
        (_, Some(reason), _) => Some((UnreadPart::State, reason)),
        (.., Some(reason)) => Some((UnreadPart::Counters, reason)),
        _ => None,
    }
}

/// A switch's own SHARP node or router has no cable, and need not answer for its counters.
fn may_lack_counters(device: &Device) -> bool {
    device.device_id == Some(INNER_ROUTER)
        || device.kind == DeviceKind::Adapter && !device.is_host_adapter()
}

fn silent_ports(fabric: &Fabric, found: &mut Found) {
    let mut inner_ports = 0;
    let mut by_cause = BTreeMap::<_, Vec<End>>::new();
    for subnet in &fabric.wiring.current {
        // A listing has no counters, and only its dead ends are news.
        let ports = subnet
            .swept_ports()
            .filter(|(_, port)| subnet.sweep.is_some() || port.dead_end.is_some());
        for (end, cause) in ports.filter_map(|(end, port)| Some((end, silence(port)?))) {
            if cause.0 == UnreadPart::Counters
                && subnet.device(end.guid).is_some_and(may_lack_counters)
            {
                inner_ports += 1;
            } else {
                by_cause.entry(cause).or_default().push(end);
            }
        }
    }
    if inner_ports > 0 {
        found.coverage.skip_everywhere(Skip::InnerCounters { ports: inner_ports });
    }
    for ((part, reason), ends) in by_cause {
        let seen = Seen::Silent { part, reason: reason.to_owned() };
        found.add(unknown_at(fabric, ends, seen));
    }
}

/// Only another tool's counters are asked whether they move, since a sweep has them from the port itself.
fn still_ports(fabric: &Fabric, found: &mut Found) {
    let mut certain = Vec::new();
    let mut possible = 0;
    let served = fabric.wiring.sweeps().filter(|subnet| subnet.is_by_another_tool());
    for (end, _) in served.flat_map(|subnet| subnet.swept_ports()) {
        match fabric.end(end).standstill() {
            Some(Standstill::Certain) => certain.push(end),
            Some(Standstill::Possible) => possible += 1,
            None => {}
        }
    }
    if possible > 0 {
        found.coverage.skip_everywhere(Skip::StillCounters { ports: possible });
    }
    if !certain.is_empty() {
        found.add(unknown_at(fabric, certain, Seen::Still));
    }
}

fn unknown_at(fabric: &Fabric, ends: Vec<End>, seen: Seen) -> Fault {
    let mut fault = Fault::new(&rules::SILENT, Subject::Group, Unknown, seen)
        .on(ends.iter().filter_map(|&end| fabric.host_of(end)))
        .touching(ends.iter().filter_map(|end| fabric.host_of(*fabric.wiring.peers.get(end)?)));
    for switch in ends.iter().filter(|end| end.is_whole_switch()) {
        fault = fault.touching_hosts_under(fabric, switch.guid);
    }
    fault.at(ends)
}

fn unanswered(listing: &Listing) -> Option<Fault> {
    let requests = listing.failures.max(listing.silent.len());
    let seen = Seen::Unanswered {
        tool: listing.tool.clone(),
        requests,
        addresses: listing.silent.clone(),
    };
    (requests > 0).then(|| Fault::new(&rules::SILENT, Subject::Run, Unknown, seen))
}

fn unlisted(listing: &Listing) -> Option<Fault> {
    let seen = Seen::Unlisted { tool: listing.tool.clone(), ports: listing.unlisted };
    (listing.unlisted > 0)
        .then(|| Fault::new(&rules::INPUT_UNREADABLE, Subject::Run, Unknown, seen))
}
