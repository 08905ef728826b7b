//! A selection or an expectation that matches nothing is unknown: it is a typo as often as not, and
//! what it was meant to cover would pass unchecked.

use std::collections::{BTreeMap, BTreeSet};

use super::Found;
use super::coverage::Skip;
use super::fault::Fault;
use super::inputs::Seen;
use crate::fabric::{Fabric, Node};
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::settings::{Expect, NodeSet, matches, split_port};
use crate::model::subject::Subject;
use crate::model::{hostlist, rules};

pub fn judge(fabric: &Fabric, found: &mut Found) {
    adapters(fabric, found);
    expected_nodes(fabric, found);
    let entries = &fabric.settings.expect;
    let mut nodes_by_place = BTreeMap::<_, Vec<_>>::new();
    for node in fabric.answering().filter(|node| !node.ports.is_empty()) {
        if let Some(place) = entries.place_for(node.name) {
            nodes_by_place.entry(place).or_default().push(node);
        }
    }
    for (place, expect) in entries.iter().enumerate() {
        if let Some(nodes) = nodes_by_place.get(&place) {
            found.extend(expected_ports(place + 1, expect, nodes));
        }
        found.extend(shadowed(fabric, place + 1, expect));
    }
}

fn unmatched(seen: Seen) -> Fault {
    Fault::new(&rules::UNMATCHED, Subject::Run, Severity::Unknown, seen)
}

/// Every name that an adapter goes by, on its host or in the subnet.
fn adapter_names<'a>(fabric: &Fabric<'a>) -> BTreeSet<&'a str> {
    let ports = fabric.nodes.iter().flat_map(|node| &node.ports);
    let on_hosts = ports.flat_map(|port| [port.adapter.name.as_str(), port.place()]);
    let devices = fabric.wiring.devices.values().filter(|device| device.is_host_adapter());
    on_hosts
        .chain(devices.flat_map(|device| device.description.split_whitespace().skip(1)))
        .collect()
}

fn adapters(fabric: &Fabric, found: &mut Found) {
    let patterns = &fabric.settings.compute_adapters;
    let names = if patterns.is_empty() { BTreeSet::new() } else { adapter_names(fabric) };
    if names.is_empty() {
        return;
    }
    let unused: Vec<_> = patterns
        .iter()
        .filter(|pattern| !names.iter().any(|name| matches(pattern, name)))
        .collect();
    // A site lists 'mlx5_*,HCA-*' for its two kinds of host, and each host has only one.
    let is_covered = unused.len() < patterns.len()
        && !fabric.nodes.iter().any(|node| node.expected.has_unselected_port);
    let (spare, wrong): (Vec<_>, Vec<_>) =
        unused.into_iter().cloned().partition(|pattern| is_covered && pattern.contains('*'));
    found.extend(wrong.into_iter().map(|pattern| unmatched(Seen::UnmatchedAdapter { pattern })));
    if !spare.is_empty() {
        found.coverage.skip_everywhere(Skip::Patterns(spare));
    }
}

fn is_read(fabric: &Fabric, node: &NodeName) -> bool {
    fabric.node(node).is_some() || fabric.tree.hosts.contains_key(node)
}

fn has_hardware(node: &&Node) -> bool {
    !node.ports.is_empty() || !node.present_gpus().is_empty()
}

/// The nodes that were read, and that no entry of one sort covers.
struct Uncovered<'a> {
    nodes: Vec<&'a NodeName>,
    hostlist: String,
}

impl<'a> Uncovered<'a> {
    fn new(read: &[&'a NodeName], is_covered: impl Fn(&NodeName) -> bool) -> Self {
        let nodes = Vec::from_iter(read.iter().copied().filter(|node| !is_covered(node)));
        Self { hostlist: hostlist::fold(&nodes), nodes }
    }

    /// Those that are of the kind of one that is listed, or are named as it is.
    fn like(&self, fabric: &Fabric, listed: &BTreeSet<NodeName>) -> String {
        let read = listed.iter().filter(|node| is_read(fabric, node));
        let kinds =
            BTreeSet::from_iter(read.clone().filter_map(|node| Some(fabric.node(node)?.kind)));
        let patterns = BTreeSet::from_iter(read.map(NodeName::pattern));
        hostlist::fold(self.nodes.iter().filter(|name| {
            fabric.node(name).is_some_and(|node| kinds.contains(&node.kind))
                || patterns.contains(&name.pattern())
        }))
    }
}

/// A name's letters in any order and case, and its numbers without their zeros.
fn spelling(name: &NodeName) -> (Vec<char>, Vec<&str>) {
    let text = name.as_str();
    let mut letters = Vec::from_iter(text.to_lowercase().chars().filter(|c| c.is_alphabetic()));
    letters.sort_unstable();
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    (letters, numbers.map(|run| run.trim_start_matches('0')).collect())
}

/// The nodes that only an entry for every node covers, and that one of these unread names looks
/// meant for: it has their numbers, and their letters or those of the entry's other nodes.
/// `unnamed` has the nodes that no entry lists, by their numbers.
fn mistyped<'a>(
    fabric: &Fabric,
    listed: &BTreeSet<NodeName>,
    unread: &'a [NodeName],
    unnamed: &BTreeMap<Vec<&'a str>, Vec<&'a NodeName>>,
) -> Vec<&'a NodeName> {
    let known = listed.iter().filter(|node| is_read(fabric, node));
    let patterns = BTreeSet::from_iter(known.map(NodeName::pattern));
    let spellings = BTreeSet::from_iter(unread.iter().map(spelling));
    let odd = unread.iter().filter(|name| !patterns.contains(&name.pattern()));
    let numbers = BTreeSet::from_iter(odd.map(|name| spelling(name).1));
    let written = BTreeSet::from_iter(spellings.iter().map(|(_, numbers)| numbers));
    let mut meant =
        Vec::from_iter(written.into_iter().filter_map(|it| unnamed.get(it)).flatten().copied());
    meant.retain(|node| {
        let own = spelling(node);
        spellings.contains(&own) || numbers.contains(&own.1) && patterns.contains(&node.pattern())
    });
    meant
}

/// One file serves a whole site, so names of other nodes are normal. A range of which none was read
/// is taken for a typo only if a node that it may have meant is left with no entry of its own.
fn expected_nodes(fabric: &Fabric, found: &mut Found) {
    let entries = &fabric.settings.expect;
    let mut read: Vec<_> = fabric.nodes.iter().filter(has_hardware).map(|node| node.name).collect();
    if fabric.wiring.sweeps().next().is_some() && read.len() <= 1 {
        // The hosts are known only from the sweep.
        read.extend(fabric.tree.hosts.keys());
    }
    if entries.is_empty() || read.is_empty() {
        return;
    }
    let without_entry = Uncovered::new(&read, |node| entries.place_for(node).is_some());
    let without_pin = Uncovered::new(&read, |node| {
        entries.firmware_for(node).or(entries.driver_for(node)).is_some()
    });
    let mut unnamed = BTreeMap::<_, Vec<_>>::new();
    for node in read.into_iter().filter(|node| !entries.names(node)) {
        unnamed.entry(spelling(node).1).or_default().push(node);
    }
    let mut spare = Vec::new();
    for (entry, expect) in (1..).zip(entries.iter()) {
        let Some(NodeSet(listed)) = &expect.nodes else { continue };
        let ranges = hostlist::ranges(listed).into_iter();
        let unread = ranges.filter(|range| !range.iter().any(|node| is_read(fabric, node)));
        let nodes = Vec::from_iter(unread.flatten().cloned());
        if nodes.is_empty() {
            continue;
        }
        let is_partly_read = nodes.len() < listed.len();
        let all = if expect.only_pins() { &without_pin } else { &without_entry };
        let mut uncovered =
            if is_partly_read { all.like(fabric, listed) } else { all.hostlist.clone() };
        if uncovered.is_empty() {
            uncovered = hostlist::fold(mistyped(fabric, listed, &nodes, &unnamed));
        }
        if uncovered.is_empty() {
            spare.extend((!is_partly_read).then_some(entry));
        } else {
            found.add(unmatched(Seen::UnmatchedNodes { entry, nodes, uncovered }));
        }
    }
    if !spare.is_empty() {
        found.coverage.skip_everywhere(Skip::Expectations(spare));
    }
}

/// The first entry that covers a node applies, so none does that follows one for every node.
fn shadowed(fabric: &Fabric, entry: usize, expect: &Expect) -> Option<Fault> {
    let by = fabric.settings.expect.place_for_every_node().map(|place| place + 1);
    let by = by.filter(|by| *by < entry)?;
    let NodeSet(listed) = expect.nodes.as_ref().filter(|_| !expect.only_pins())?;
    listed.iter().any(|node| is_read(fabric, node)).then(|| unmatched(Seen::Shadowed { entry, by }))
}

/// A wrong name under `ports` is a missing adapter. One under `port_rate_gbps` would go unnoticed.
fn expected_ports(entry: usize, expect: &Expect, nodes: &[&Node]) -> Vec<Fault> {
    let unknown = expect.port_rate_gbps.keys().filter(|name| !is_known_port(name, expect, nodes));
    let of_rates = unknown.map(|port| Seen::UnmatchedPort { entry, port: port.clone() });
    let has_no_port =
        expect.ports.as_ref().is_some_and(Vec::is_empty) && expect.rate_gbps.is_some();
    of_rates.chain(has_no_port.then_some(Seen::NoPortsExpected { entry })).map(unmatched).collect()
}

/// Whether the entry lists the port, or one of its nodes has it.
fn is_known_port(name: &str, expect: &Expect, nodes: &[&Node]) -> bool {
    let (device, number) = split_port(name);
    expect.ports.iter().flatten().any(|listed| split_port(listed) == (device, number))
        || nodes.iter().flat_map(|node| &node.ports).any(|port| port.is(device, number))
}
