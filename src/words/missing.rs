//! Words for links that a switch lacks. Those that share a far switch or a module are one finding.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Evidence, Finding};
use super::task::{Target, Task};
use super::{FaultContext, Phrase, disabled, finding};
use crate::fabric::Fabric;
use crate::fabric::sets::Sets;
use crate::fabric::uplinks::MissingLink;
use crate::model::ids::Guid;
use crate::model::subject::{PortId, Subject};
use crate::model::subnet::End;
use crate::model::text::{join, listed, plural};
use crate::rules::fault::{Fault, Measure, Shortfall};
use crate::rules::subnet::{LackingRail, Seen, plan};

/// The most switches whose ports a summary lists.
const FEW_SWITCHES: usize = 6;

/// "leaf-03 ports 33 and 34 (cage 17)", for ports of one switch.
fn ports_of(fabric: &Fabric, ends: &[End]) -> String {
    let names = Vec::from_iter(ends.iter().map(|end| fabric.port_name(*end)));
    let [first, _, ..] = &names[..] else { return join(names, "") };
    let mut cages = Vec::from_iter(ends.iter().filter_map(|end| fabric.module_cage(*end)));
    cages.dedup();
    let cages = match cages.len() {
        0 => String::new(),
        1 => format!(" (cage {})", listed(cages)),
        _ => format!(" (cages {})", listed(cages)),
    };
    format!("{} ports {}{cages}", first.name, listed(ends.iter().map(|end| end.port)))
}

fn ports_by_switch(fabric: &Fabric, ends: impl Iterator<Item = End>) -> String {
    let mut ends = Vec::from_iter(ends);
    ends.sort_by_cached_key(|end| (fabric.switch_name(end.guid), *end));
    let switches = Vec::from_iter(ends.chunk_by(|a, b| a.guid == b.guid));
    let shown = join(switches.iter().take(FEW_SWITCHES).map(|ends| ports_of(fabric, ends)), "; ");
    match switches.len().saturating_sub(FEW_SWITCHES) {
        0 => shown,
        more => format!("{shown}; and {more} more (--format csv lists them)"),
    }
}

fn far_name(fabric: &Fabric, link: &MissingLink) -> Option<String> {
    let port = link.far().map(|far| fabric.port_name(far).to_string());
    port.or_else(|| Some(fabric.switch_name(link.far_switch?)))
}

fn likely_link(fabric: &Fabric, link: &MissingLink) -> (Evidence, Task) {
    let far = far_name(fabric, link);
    let expected = format!("a link to {}", far.as_deref().unwrap_or("another switch"));
    let far = link.far().map(|far| Target::Port(far.into()));
    let task = Task {
        far: far.or(link.far_switch.map(Target::Switch)),
        text: Some(format!("no link; going by like leaves, it should have {expected}")),
        ..Task::at(Target::Port(link.near.into()))
    };
    let subject = fabric.port_name(link.near).to_string();
    (Evidence { subject, observed: "no link".into(), expected }, task)
}

const RESEAT: &str = "Reseat the cable at both ends, or plug one in.";

/// For one leaf by itself.
pub(super) fn of_leaf(context: FaultContext, count: Shortfall, missing: &[MissingLink]) -> Phrase {
    let leaf = context.subject();
    let mut phrase = Phrase::new(format!(
        "{leaf} has {} of {} uplinks",
        count.found, count.expected
    ))
    .saw(leaf, plural(count.found, "uplink"), count.expected);
    if !missing.is_empty() {
        let ports = ports_by_switch(context.fabric, missing.iter().map(|link| link.near));
        phrase.text += &format!("; like leaves have one at {ports}");
        phrase.action = Some("Look at those ports, and reseat each cable that has no link.".into());
    }
    for link in missing {
        let (evidence, task) = likely_link(context.fabric, link);
        phrase.evidence.push(evidence);
        phrase.tasks.push(task);
    }
    match context.fault.subject {
        Subject::Switch(leaf) => disabled::on_switches(context, &[leaf], phrase),
        _ => phrase,
    }
}

/// The links that a fault names, if they are all that it is about and someone must see to them.
pub(super) fn links_of<'a>(fabric: &'a Fabric<'a>, fault: &Fault) -> Option<Vec<MissingLink>> {
    let links = match (fault.evidence.first()?, &fault.ports[..]) {
        (Measure::Subnet(Seen::FewUplinks { count, missing }), _) => {
            (missing.len() as f64 == count.expected - count.found).then(|| missing.clone())?
        }
        (Measure::Plan(plan::Seen::Missing { .. }), [PortId::Guid(a), PortId::Guid(b)]) => {
            let mut ends = [*a, *b];
            ends.sort_by_key(|end| fabric.hosts_under(end.guid).is_empty());
            let [near, far] = ends;
            let link = MissingLink { near, far_switch: Some(far.guid), far_port: Some(far.port) };
            ends.iter().all(|end| fabric.wiring.is_switch(end.guid)).then(|| vec![link])?
        }
        _ => return None,
    };
    let mut ends = links.iter().flat_map(|link| [Some(link.near), link.far()]).flatten();
    (!ends.any(|end| fabric.end(end).is_disabled())).then_some(links)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Shared {
    FarSwitch(Guid),
    Module(Guid, String),
    /// Where the far ends are unknown.
    Leaf(Guid),
}

pub(super) fn grouped<'a>(fabric: &'a Fabric<'a>, all: &[(&Fault, MissingLink)]) -> Vec<Finding> {
    let mut sets = Sets::default();
    let mut first_with = BTreeMap::new();
    for (place, (fault, link)) in all.iter().enumerate() {
        let module = fabric.module_cage(link.near).map(|it| Shared::Module(link.near.guid, it));
        let far = link.far_switch.map_or(Shared::Leaf(link.near.guid), Shared::FarSwitch);
        for shared in module.into_iter().chain([far]) {
            let key = (fault.rule.id, fault.severity, &fault.silence, shared);
            sets.join(place, *first_with.entry(key).or_insert(place));
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (place, member) in all.iter().enumerate() {
        groups.entry(sets.find(place)).or_default().push(*member);
    }
    groups.values().filter_map(|group| of_group(fabric, group)).collect()
}

fn of_group<'a>(fabric: &'a Fabric<'a>, group: &[(&Fault, MissingLink)]) -> Option<Finding> {
    let (first, _) = finding(FaultContext { fabric, fault: group.first()?.0 });
    let is_planned = matches!(group[0].0.evidence.first(), Some(Measure::Plan(_)));
    if is_planned && group.len() == 1 {
        return Some(first);
    }
    let mut evidence = Vec::new();
    let mut tasks = Vec::new();
    for of_fault in group.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let (own, _) = finding(FaultContext { fabric, fault: of_fault[0].0 });
        if is_planned {
            evidence.extend(own.evidence);
            tasks.extend(own.tasks.into_iter().map(|task| task.saying(&own.text, &own.action)));
            continue;
        }
        for (_, link) in of_fault {
            let (seen, task) = likely_link(fabric, link);
            evidence.push(seen);
            tasks.push(Task { action: Some(RESEAT.into()), ..task });
        }
        evidence.extend(own.evidence.into_iter().take(1));
    }
    let links = || group.iter().map(|(_, link)| link);
    let far =
        BTreeSet::from_iter(links().filter_map(|it| Some(fabric.switch_name(it.far_switch?))));
    let far = match group {
        [(_, only)] => far_name(fabric, only).unwrap_or_default(),
        _ => listed(far),
    };
    let to = match (far.is_empty(), is_planned) {
        (true, _) => String::new(),
        (false, true) => format!(", planned to {far}"),
        (false, false) => format!(", which like leaves take to {far}"),
    };
    let ports = ports_by_switch(fabric, links().map(|link| link.near));
    let text = format!("{} missing{to}: {ports}", plural(group.len(), "uplink"));
    let action = match group.len() {
        1 => RESEAT.to_owned(),
        _ if far.is_empty() => "Reseat these cables at both ends, or plug them in.".to_owned(),
        _ => format!("Reseat these cables at both ends, or plug them in. Start at {far}."),
    };
    Some(Finding {
        summary: text.clone(),
        text,
        action,
        evidence,
        tasks,
        ports: links().map(|link| fabric.port_name(link.near)).collect(),
        touches: group.iter().flat_map(|(fault, _)| fault.touches.clone()).collect(),
        ..first
    })
}

pub(super) fn of_rails(
    context: FaultContext,
    count: Shortfall,
    leaves: &[Guid],
    lacking: &[LackingRail],
) -> Phrase {
    let has = format!("{} of {} rails", count.found, count.expected);
    let under = context.switches(leaves);
    let phrase = Phrase::new(format!("{has}, under {under}")).saw(
        "each of these hosts",
        plural(count.found, "link"),
        count.expected,
    );
    if lacking.is_empty() {
        return phrase;
    }
    let adapters = listed(lacking.iter().map(|rail| &rail.adapter));
    let like = listed(lacking.iter().map(|rail| context.switch(rail.like_leaf)));
    Phrase { text: format!("the rail of {adapters} is missing; {}", phrase.text), ..phrase }.action(format!(
        "Check the power and the uplinks of this rack's leaf for {adapters}. In another rack that is {like}. Leave the hosts' cables alone."
    ))
}

pub(super) fn of_trays(context: FaultContext, leaves: &[Guid]) -> Phrase {
    let fabric = context.fabric;
    let ends = Vec::from_iter(context.fault.ports.iter().filter_map(PortId::end));
    let others = context.switches(leaves.get(1..).unwrap_or_default());
    let mut phrase = Phrase::new(format!(
        "{} dark on every rail: {}, and the same on {others}",
        plural(ends.len(), "tray position"),
        ports_of(fabric, &ends),
    ));
    for end in ends {
        phrase =
            phrase.saw(fabric.port_name(end), "no link on any rail", "a host, as in like racks");
        let text = format!("no tray on this port, nor on the same port of {others}");
        phrase.tasks.push(Task { text: Some(text), ..Task::at(Target::Port(end.into())) });
    }
    phrase
}
