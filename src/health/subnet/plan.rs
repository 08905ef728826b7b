//! Holds the cables against a plan.

use std::collections::{BTreeMap, BTreeSet};

use super::Wire;
use crate::fabric::Fabric;
use crate::fabric::addresses::key;
use crate::fabric::names::is_host_adapter;
use crate::fabric::planned::{Resolver, Spot};
use crate::health::Verdict;
use crate::model::cabling::{PlannedCable, PlannedEnd};
use crate::model::finding::{Finding, Severity};
use crate::model::rules;
use crate::model::subnet::End;
use crate::model::text::{join, plural};

fn words(end: &PlannedEnd) -> String {
    let port = if end.port.to_lowercase().starts_with(&end.device.to_lowercase()) {
        &end.port
    } else {
        &format!("{} {}", end.device, end.port)
    };
    end.location.as_ref().map_or(port.clone(), |location| format!("{port} ({location})"))
}

fn port(spot: Spot) -> Option<End> {
    if let Spot::Port(end) = spot { Some(end) } else { None }
}

pub fn judge(fabric: &Fabric, plan: &[PlannedCable], verdict: &mut Verdict) {
    let (resolver, links) = (Resolver::new(fabric), fabric.wiring.links());
    let peers: BTreeMap<End, End> = links
        .iter()
        .flat_map(|link| [(link.ends[0], link.ends[1]), (link.ends[1], link.ends[0])])
        .collect();
    let rows: Vec<_> = plan
        .iter()
        .map(|cable| (cable, cable.ends.each_ref().map(|end| resolver.spot(end))))
        .collect();
    let planned: BTreeMap<End, Spot> = rows
        .iter()
        .flat_map(|&(_, [a, b])| [(a, b), (b, a)])
        .filter_map(|(near, far)| Some((port(near)?, far)))
        .collect();
    let partial = fabric.wiring.current.iter().any(|subnet| subnet.partial);
    let (mut unchecked, mut done) = (Vec::new(), BTreeSet::new());
    let mut absent = BTreeMap::<_, Vec<_>>::new();
    for &(cable, spots) in &rows {
        // The first end that is known, so that a switch's port can stand for a host's that is not.
        let side = usize::from(
            port(spots[0]).is_none_or(|end| !peers.contains_key(&end))
                && port(spots[1])
                    .is_some_and(|end| peers.contains_key(&end) || port(spots[0]).is_none()),
        );
        let (Some(near), false) = (port(spots[side]), spots.contains(&Spot::Unknown)) else {
            unchecked.push(cable.line);
            continue;
        };
        let (meant, actual) = (port(spots[1 - side]), peers.get(&near).copied());
        let far_device = cable.ends[1 - side].device.split(' ').next().unwrap_or_default();
        // Whatever is at the far end may be that device, under another name.
        let renamed = spots[1 - side] == Spot::Absent && actual.is_some();
        let same_host = actual
            .and_then(|far| fabric.host_of(far))
            .is_some_and(|host| key(host.as_str()) == key(far_device));
        let nameless = actual
            .is_some_and(|far| !fabric.wiring.is_switch(far.guid) && fabric.host_of(far).is_none());
        if meant.is_none() && (same_host || nameless || renamed)
            || actual.is_none()
                && partial
                && fabric.wiring.swept(near).is_none_or(|port| port.may_have_link())
        {
            unchecked.push(cable.line);
            continue;
        } else if actual.is_some() && actual == meant || !done.insert(near) {
            continue;
        }
        if spots[1 - side] == Spot::Absent {
            absent.entry(far_device).or_default().push((cable, near));
            continue;
        }
        done.extend(meant);
        let (wanted, hosts) = (
            join(cable.ends.iter().map(words), " to "),
            spots.into_iter().filter_map(|spot| match spot {
                Spot::Port(end) => fabric.host_of(end).cloned(),
                _ => far_device.parse().ok(),
            }),
        );
        let mut hosts: Vec<_> = hosts.collect();
        let name = |end| fabric.port_name(end);
        let finding = match (actual, meant.and_then(|meant| Some((meant, *peers.get(&meant)?)))) {
            (None, _) => Finding {
                ports: [near].into_iter().chain(meant).map(name).collect(),
                ..Finding::new(
                    &rules::CABLE_MISSING,
                    Severity::Critical,
                    format!("no cable from {wanted}"),
                )
            },
            (Some(far), Some((meant, other))) if planned.get(&other) == Some(&Spot::Port(far)) => {
                done.extend([other, far]);
                hosts.extend([other, far].iter().filter_map(|end| fabric.host_of(*end)).cloned());
                let finding = Finding::new(
                    &rules::CABLE_MISPLACED,
                    Severity::Warning,
                    format!(
                        "the cables in {} and {} are in each other's place",
                        name(far),
                        name(meant)
                    ),
                );
                Finding {
                    ports: [near, far, other, meant].map(name).into(),
                    ..finding.action(format!("Swap these two: {} and {}.", name(far), name(meant)))
                }
            }
            (Some(far), _) => {
                let finding = Finding::new(
                    &rules::CABLE_MISPLACED,
                    Severity::Warning,
                    format!("{} leads to {}", name(near), name(far)),
                );
                Finding {
                    ports: vec![name(near), name(far)],
                    ..finding
                        .action(format!("Move that end of it to {}.", words(&cable.ends[1 - side])))
                }
            }
        };
        let seen =
            actual.map_or("no link".to_owned(), |far| format!("{} to {}", name(near), name(far)));
        verdict.add(finding.on(&hosts).saw(
            format!("row {} of the plan", cable.line),
            seen,
            wanted,
        ));
    }
    verdict.findings.extend(absent.iter().map(|(name, rows)| not_there(fabric, name, rows)));
    extras(fabric, &planned, verdict);
    record(plan.len(), &unchecked, verdict);
}

/// A device that is not in the fabric, where each port that should lead to it is empty.
fn not_there(fabric: &Fabric, device: &str, rows: &[(&PlannedCable, End)]) -> Finding {
    let text =
        format!("{device} is not in the fabric, with {}", plural(rows.len(), "planned cable"));
    let finding = Finding {
        ports: rows.iter().map(|(_, end)| fabric.port_name(*end)).collect(),
        ..Finding::new(&rules::CABLE_MISSING, Severity::Critical, text)
    };
    rows.iter().fold(finding, |finding, (cable, _)| {
        let wanted = join(cable.ends.iter().map(words), " to ");
        finding.saw(format!("row {} of the plan", cable.line), "no link", wanted)
    })
}

fn extras(fabric: &Fabric, planned: &BTreeMap<End, Spot>, verdict: &mut Verdict) {
    let is_known = |far: &Spot| !matches!(far, Spot::Unknown | Spot::Absent);
    // A plan of hosts' cables says nothing of those between switches, nor of another rack's switches.
    let is_uplink = |ends: [End; 2]| ends.iter().all(|end| fabric.wiring.is_switch(end.guid));
    let unclear: BTreeSet<_> =
        planned.iter().filter(|(_, far)| **far == Spot::Unknown).map(|(end, _)| end.guid).collect();
    let covered = planned
        .iter()
        .filter(|(_, far)| is_known(far))
        .map(|(&end, &far)| (end.guid, port(far).is_some_and(|far| is_uplink([end, far]))));
    let covered: BTreeSet<_> = covered.collect();
    for link in fabric.wiring.links().iter().filter(|link| {
        link.ends.iter().all(|end| !planned.contains_key(end) && !unclear.contains(&end.guid))
    }) {
        let is_covered = |end: &End| {
            covered.contains(&(end.guid, is_uplink(link.ends)))
                || fabric
                    .wiring
                    .devices
                    .get(&end.guid)
                    .is_some_and(|device| is_host_adapter(device))
        };
        if link.ends.iter().all(is_covered)
            && link.ends.iter().any(|end| fabric.wiring.is_switch(end.guid))
        {
            let finding = Wire::new(fabric, link.ends[0]).finding(
                &rules::CABLE_EXTRA,
                Severity::Warning,
                "not in the plan",
            );
            verdict.add(finding.saw(fabric.port_name(link.ends[0]), "a link", "none"));
        }
    }
}

fn record(rows: usize, unchecked: &[usize], verdict: &mut Verdict) {
    let checked = rows - unchecked.len();
    verdict
        .ledger
        .beyond_nodes
        .push(format!("Held {checked} of the plan's {} against the fabric.", plural(rows, "row")));
    if let Some(first) = unchecked.first() {
        verdict.ledger.skipped(
            format!(
                "{} of the plan that name no port of the fabric (the first is row {first})",
                plural(unchecked.len(), "row")
            ),
            None,
        );
    }
    if checked == 0 {
        let finding = Finding::new(
            &rules::NOTHING_CHECKED,
            Severity::Unknown,
            "no row of the plan names ports of this fabric",
        );
        verdict.add(
            finding
                .action("Check that the plan uses the fabric's names, or give --node-name-map.")
                .saw("rows checked", 0, rows),
        );
    }
}
