//! Which of a topology's nodes can take jobs: by the readings, the file's comments and Slurm.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::comments::own_lines;
use super::deployed::{Group, Layout};
use super::health::Health;
use super::record::{self, Record, Run};
use crate::fabric::Fabric;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::rules::UNMATCHED;
use crate::model::scheduler::Roster;
use crate::rules::EVERYTHING;
use crate::verdict::{self, nodes::Troubles};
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

/// `text` is the file that holds the layout.
pub fn availability<'a>(
    layout: &Layout,
    text: &str,
    readings: Option<&'a Fabric<'a>>,
    roster: Option<&Roster>,
) -> Availability {
    let verdict = readings.map(|fabric| verdict::judge(fabric, EVERYTHING)).unwrap_or_default();
    let troubles = Troubles::new(&verdict);
    let run = readings.map(|fabric| Run { fabric, verdict: &verdict, troubles: &troubles });
    // To YAML, a carriage return alone ends a line too.
    let lines = own_lines(text.lines().flat_map(|line| line.split('\r')));
    let mut all = Availability::default();
    let unmatched = verdict.faults.iter().filter(|fault| *fault.rule == UNMATCHED);
    let unmatched = unmatched.filter(|fault| fault.severity > Severity::Info);
    all.unmatched =
        readings.and_then(|fabric| Some(words::findings(fabric, unmatched).pop()?.summary));
    for block in &layout.groups {
        all.add(block, &lines, run.as_ref());
    }
    all.sources.extend(run.map(|_| "the readings"));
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
    fn add(&mut self, block: &Group, lines: &[&str], run: Option<&Run>) {
        let members: BTreeSet<NodeName> =
            block.nodes().iter().filter_map(|name| name.parse().ok()).collect();
        let record = record::read(lines, block);
        let newer = record
            .as_ref()
            .filter(|record| run.is_some_and(|run| record.is_newer_than(run, &members)));
        let kept = record.iter().flat_map(|record| record.faults_kept(run, &members));
        let mut used = Vec::new();
        for fault in kept.filter(|fault| !fault.drained.is_empty()) {
            self.down.extend(fault.drained.iter().map(NodeName::to_string));
            used.push(fault.as_of);
        }
        for name in block.nodes() {
            let node = name.parse::<NodeName>().ok();
            // Newer comments outrank the readings, except on the nodes that they did not cover.
            let name_to_judge = node
                .as_ref()
                .filter(|node| newer.is_none_or(|record| record.not_checked.contains(*node)));
            let mut was_read = false;
            let mut is_sick = false;
            if let Some(run) = run
                && let Some(node) = name_to_judge
            {
                was_read = run.fabric.node(node).is_some_and(|node| node.gap.is_none());
                is_sick = run.troubles.drain_reason(node).is_some();
            }
            if is_sick {
                self.down.insert(name.clone());
            } else if !was_read && !self.down.contains(name) {
                match &record {
                    Some(record) => {
                        used.push(record.read_at);
                        if node.as_ref().is_some_and(|node| calls_unknown(record, node)) {
                            self.down.insert(name.clone());
                        }
                    }
                    None => self.not_checked.push(name.clone()),
                }
            }
        }
        self.has_used_comments |= !used.is_empty();
        self.comments_as_of = used.into_iter().chain([self.comments_as_of]).flatten().min();
    }
}
