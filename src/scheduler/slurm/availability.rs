//! Which of a topology's nodes can take jobs: by the readings, the file's record and Slurm.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::deployed::{Group, Layout};
use super::nodes::Roster;
use super::record::Stored;
use crate::fabric::Fabric;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::rules::UNMATCHED;
use crate::rules::EVERYTHING;
use crate::topology::health::{self, Health, Record};
use crate::verdict::{self, nodes::NodeFaults};
use crate::words;

#[derive(Default)]
pub struct Availability {
    pub down: BTreeSet<String>,
    /// Nodes whose health no source gives.
    pub not_checked: Vec<String>,
    pub sources: Vec<&'static str>,
    /// The time of the oldest comment that was used.
    pub comments_as_of: Option<Timestamp>,
    /// Why the readings were not judged as the operator meant, if a setting matches nothing.
    pub unmatched: Option<String>,
    has_used_comments: bool,
}

fn members(block: &Group) -> BTreeSet<NodeName> {
    block.nodes().iter().filter_map(|name| name.parse().ok()).collect()
}

/// `stored` is of the file that holds the layout. The fabric is empty where no readings were given.
pub fn availability<'a>(
    layout: &Layout,
    mut stored: Stored,
    fabric: &'a Fabric<'a>,
    roster: Option<&Roster>,
) -> Availability {
    let mut verdict = verdict::weigh_with(fabric, EVERYTHING, std::mem::take(&mut stored.faults));
    let blocks = Vec::from_iter(
        layout
            .groups
            .iter()
            .map(|block| (members(block), stored.record(&layout.name, &block.name))),
    );
    health::drop_outdated(
        &mut verdict,
        fabric,
        blocks.iter().filter_map(|(nodes, record)| Some((nodes, (*record)?))),
    );
    let node_faults = NodeFaults::new(&verdict);

    let mut all = Availability::default();
    let has_readings = !fabric.nodes.is_empty() || !fabric.wiring.current.is_empty();
    let unmatched =
        verdict.faults.iter().filter(|fault| *fault.rule == UNMATCHED && fault.kept().is_none());
    let unmatched = unmatched.filter(|fault| fault.severity > Severity::Info && has_readings);
    all.unmatched = words::findings(fabric, unmatched).pop().map(|finding| finding.summary);
    for (nodes, record) in &blocks {
        let is_outdated = record.is_some_and(|record| record.is_newer_than(fabric, nodes));
        for node in nodes {
            // A newer record outranks the readings, except on the nodes that it did not cover.
            let is_outranked =
                is_outdated && record.is_some_and(|it| !it.not_checked.contains(node));
            let was_read =
                !is_outranked && fabric.node(node).is_some_and(|node| node.gap.is_none());
            all.add(node, was_read, *record, &node_faults);
        }
    }
    all.sources.extend(has_readings.then_some("the readings"));
    all.sources.extend(all.has_used_comments.then_some("the file's comments"));
    if let Some(roster) = roster {
        all.down.extend(
            layout
                .groups
                .iter()
                .flat_map(Group::nodes)
                .filter(|node| !is_in_service(roster, node))
                .cloned(),
        );
        all.not_checked.clear();
        all.sources.push("Slurm's node states");
    }
    all
}

fn is_in_service(roster: &Roster, name: &str) -> bool {
    let Roster(states) = roster;
    name.parse().ok().and_then(|node| states.get(&node)).is_some_and(|node| node.is_in_service())
}

/// A block that is unknown, and names no node as the cause, is unknown as a whole.
fn calls_unknown(record: &Record, node: &NodeName) -> bool {
    record.not_checked.contains(node)
        || record.health == Health::Unknown && record.not_checked.is_empty()
}

impl Availability {
    fn add(
        &mut self,
        node: &NodeName,
        was_read: bool,
        record: Option<&Record>,
        node_faults: &NodeFaults,
    ) {
        let sick = node_faults.calling_for_drain(node).next();
        let mut is_down = sick.is_some();
        match (sick, record) {
            (Some(fault), _) => {
                if let Some(kept) = fault.kept() {
                    self.use_comment(kept.fault.seen_at);
                }
            }
            (None, _) if was_read => {}
            (None, Some(record)) => {
                self.use_comment(record.read_at);
                is_down = calls_unknown(record, node);
            }
            (None, None) => self.not_checked.push(node.to_string()),
        }
        self.down.extend(is_down.then(|| node.to_string()));
    }

    fn use_comment(&mut self, as_of: Option<Timestamp>) {
        self.has_used_comments = true;
        self.comments_as_of = [as_of, self.comments_as_of].into_iter().flatten().min();
    }
}
