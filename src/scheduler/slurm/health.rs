//! Each block's health: from this run, and from the previous file for what this run could not see.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::record::{AS_OF, BY_SWEEP, KeptFault, Record, Run, UNDATED};
use super::{Block, DRAIN};
use crate::model::check::Check;
use crate::model::finding::{Finding, Severity};
use crate::model::hostlist;
use crate::model::ids::NodeName;
use crate::words::verified;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Healthy,
    Degraded,
    Failed,
    Unknown,
}

impl Health {
    pub const ALL: [Self; 4] = [Self::Healthy, Self::Degraded, Self::Failed, Self::Unknown];
}

impl std::fmt::Display for Health {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BlockHealth {
    pub name: String,
    pub health: Health,
    /// It is healthy, and recent readings, probes and copies have shown each of its nodes to be sound.
    pub verified: bool,
    /// For a healthy block that is not verified: what was not shown, and how to show it.
    pub lacks: Option<String>,
    /// The time of the newest reading behind this health. Null if none has one.
    #[schemars(with = "Option<String>")]
    pub read_at: Option<Timestamp>,
    /// This health is the previous file's, since this run has no newer reading of the block.
    pub last_known: bool,
    /// The cluster UUID and the clique, as last seen.
    pub domain: Option<String>,
    pub expected_nodes: usize,
    /// Nodes that were seen in the domain, with nothing that calls for a drain.
    pub usable_nodes: usize,
    pub nodes: Vec<NodeName>,
    /// Nodes that keep their place although this run did not read their GPUs.
    pub not_checked: Vec<NodeName>,
    /// One line for each finding above info that touches the block, and for each kept fault.
    pub notes: Vec<String>,
    pub kept_faults: Vec<KeptFault>,
    pub drain: Vec<String>,
    /// Nodes of which neither this run nor the previous file knows anything.
    #[serde(skip)]
    pub never_checked: Vec<NodeName>,
    /// The id of the finding for which each sick node is to be drained.
    #[serde(skip)]
    pub sick: BTreeMap<NodeName, String>,
    /// It is degraded by silenced faults alone.
    #[serde(skip)]
    pub is_silenced: bool,
}

impl BlockHealth {
    /// "17 of 18".
    pub fn usable(&self) -> String {
        format!("{} of {}", self.usable_nodes, self.expected_nodes.max(self.nodes.len()))
    }
}

/// One command for each reason.
pub fn drain_commands<'a>(sick: impl IntoIterator<Item = (&'a NodeName, &'a str)>) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    sick.into_iter().for_each(|(node, id)| by_reason.entry(id).or_default().push(node));
    by_reason.into_iter().map(|(id, nodes)| drain_command(&nodes, id)).collect()
}

fn drain_command(nodes: &[&NodeName], id: &str) -> String {
    let nodes = hostlist::fold(nodes);
    // A shell would take the brackets for a pattern.
    let nodes = if nodes.contains('[') { format!("'{nodes}'") } else { nodes };
    format!("{DRAIN}{nodes} state=drain reason=\"fabvet: {id}\"")
}

/// The findings above info that name or touch each node, by their places in the report.
pub struct Notes<'a> {
    findings: &'a [Finding],
    by_node: HashMap<&'a NodeName, Vec<usize>>,
}

fn note(nodes: String, words: &str, id: &str, by_sweep: bool) -> String {
    let source = if by_sweep { BY_SWEEP } else { "" };
    let colon = if nodes.is_empty() { "" } else { ": " };
    format!("{nodes}{colon}{words} ({id}){source}")
}

impl<'a> Notes<'a> {
    pub fn new(findings: &'a [Finding]) -> Self {
        let mut by_node = HashMap::<_, Vec<_>>::new();
        for (place, finding) in
            findings.iter().enumerate().filter(|(_, finding)| finding.severity > Severity::Info)
        {
            finding
                .nodes
                .iter()
                .chain(&finding.touches)
                .for_each(|node| by_node.entry(node).or_default().push(place));
        }
        Self { findings, by_node }
    }

    fn findings_of(&self, nodes: &BTreeSet<NodeName>) -> impl Iterator<Item = &'a Finding> {
        let places: BTreeSet<_> =
            nodes.iter().filter_map(|node| self.by_node.get(node)).flatten().copied().collect();
        places.into_iter().map(|place| &self.findings[place])
    }

    /// The faults of these nodes, dated by this run's readings of them.
    fn to_keep(&self, nodes: &BTreeSet<NodeName>, run: &Run) -> Vec<KeptFault> {
        self.findings_of(nodes).filter_map(|finding| KeptFault::of(finding, nodes, run)).collect()
    }

    fn of(&self, nodes: &BTreeSet<NodeName>) -> Vec<String> {
        let notes = self.findings_of(nodes).map(|finding| {
            let own = nodes.iter().filter(|node| finding.nodes.binary_search(node).is_ok());
            note(hostlist::fold(own), &finding.text, finding.id, finding.by_sweep)
        });
        notes.collect()
    }
}

impl KeptFault {
    /// None if the finding names none of these nodes.
    fn of(finding: &Finding, nodes: &BTreeSet<NodeName>, run: &Run) -> Option<Self> {
        let own: BTreeSet<_> =
            finding.nodes.iter().filter(|node| nodes.contains(*node)).cloned().collect();
        if own.is_empty() {
            return None;
        }
        let drained = own
            .iter()
            .filter(|node| run.troubles.drain_reason(node).is_some_and(|rule| finding.is(rule)));
        Some(Self {
            id: finding.id.into(),
            severity: finding.severity,
            summary: finding.text.clone(),
            drained: drained.cloned().collect(),
            as_of: run.read_at(&own),
            by_sweep: finding.by_sweep,
            nodes: own.into_iter().collect(),
        })
    }

    pub fn note(&self) -> String {
        let date = self.as_of.map_or(UNDATED.to_owned(), |time| time.to_string());
        format!(
            "{}{AS_OF}{date}",
            note(hostlist::fold(&self.nodes), &self.summary, &self.id, self.by_sweep)
        )
    }
}

/// What is known of one block's nodes.
struct Members<'a> {
    /// Without the spares that are away.
    present: Vec<&'a NodeName>,
    /// This run read their GPUs, and found them in a domain.
    seen: BTreeSet<&'a NodeName>,
    sick: BTreeMap<NodeName, String>,
    /// Of the faults that name or touch them.
    severities: BTreeSet<Severity>,
}

impl<'a> Members<'a> {
    /// `run` is None where its readings are older than the previous file's.
    fn new(block: &'a Block, run: Option<&Run>, kept: &[KeptFault]) -> Self {
        let mut members = Self {
            present: Vec::new(),
            seen: BTreeSet::new(),
            sick: BTreeMap::new(),
            severities: BTreeSet::new(),
        };
        for fault in kept {
            members.sick.extend(fault.drained.iter().map(|node| (node.clone(), fault.id.clone())));
            members.severities.insert(fault.severity);
        }
        for name in &block.nodes {
            let is_seen = run.is_some_and(|run| {
                run.verdict.coverage.has(Check::Nvlink, name)
                    && run.fabric.node(name).is_some_and(|node| node.domain().is_some())
            });
            members.seen.extend(is_seen.then_some(name));
            let reason = run.and_then(|run| run.troubles.drain_reason(name));
            // A node that no longer answers is still drained for what was wrong with it.
            if let Some(rule) = reason.filter(|_| is_seen || !members.sick.contains_key(name)) {
                members.sick.insert(name.clone(), rule.id.to_owned());
            }
            if is_seen || !block.spares.contains(name) {
                members.present.push(name);
                members.severities.extend(
                    run.into_iter()
                        .flat_map(|run| run.troubles.around(name))
                        .map(|fault| fault.severity),
                );
            }
        }
        members
    }

    fn well(&self) -> impl Iterator<Item = &'a NodeName> {
        self.present.iter().copied().filter(|node| !self.sick.contains_key(*node))
    }

    fn health(&self, usable: usize, never_checked: usize, size: usize) -> Health {
        let is_faulty = self.severities.contains(&Severity::Critical)
            || self.severities.contains(&Severity::Warning);
        if usable == 0 && !is_faulty {
            Health::Unknown
        } else if usable == 0 && never_checked == 0 {
            Health::Failed
        } else if is_faulty || self.well().count() < size.max(self.present.len()) {
            Health::Degraded
        } else if self.severities.contains(&Severity::Unknown) || never_checked > 0 {
            Health::Unknown
        } else {
            Health::Healthy
        }
    }
}

pub fn assess(
    block: &Block,
    size: usize,
    record: Option<&Record>,
    run: &Run,
    notes: &Notes,
) -> BlockHealth {
    let is_outdated = record.is_some_and(|record| record.is_newer_than(run, &block.nodes));
    let current = (!is_outdated).then_some(run);
    let mut kept_faults =
        record.map(|record| record.faults_kept(current, &block.nodes)).unwrap_or_default();
    // The file's newer readings say nothing of the nodes that they did not cover.
    if let Some(record) = record.filter(|_| is_outdated) {
        let mut found = notes.to_keep(&record.not_checked, run);
        found
            .retain(|new| kept_faults.iter().all(|old| old.id != new.id || old.nodes != new.nodes));
        kept_faults.extend(found);
    }
    let members = Members::new(block, current, &kept_faults);
    let last_known = record
        .filter(|record| members.seen.is_empty() && record.not_checked.len() < block.nodes.len());

    let not_checked: Vec<_> =
        members.well().filter(|node| !members.seen.contains(node)).cloned().collect();
    let never_checked: Vec<_> = match last_known {
        Some(record) => {
            members.well().filter(|node| record.not_checked.contains(*node)).cloned().collect()
        }
        None => not_checked.clone(),
    };
    let checked = members.well().count() - never_checked.len();
    let usable_nodes = last_known.map_or(checked, |record| record.usable_nodes.min(checked));
    // Nodes that were put in the block since it was read are not known to be usable.
    let unaccounted = members.well().count() - usable_nodes;
    let health = members.health(usable_nodes, unaccounted, size);
    let lacks = match last_known {
        _ if health != Health::Healthy => None,
        Some(record) if is_outdated && record.was_verified => None,
        Some(_) => Some(verified::lacks_readings()),
        None => verified::lacks(run.fabric, run.verdict, &members.present),
    };
    let current_notes = if is_outdated { Vec::new() } else { notes.of(&block.nodes) };
    let is_silenced = health == Health::Degraded
        && kept_faults.is_empty()
        && usable_nodes >= size.max(members.present.len())
        && notes.findings_of(&block.nodes).all(|finding| finding.silenced.is_some());
    BlockHealth {
        is_silenced,
        name: block.name.clone(),
        health,
        verified: health == Health::Healthy && lacks.is_none() && !run.fabric.snapshot.simulated,
        lacks,
        read_at: last_known.map_or_else(
            || run.read_at(&block.nodes).max(record.and_then(|record| record.read_at)),
            |record| record.read_at,
        ),
        last_known: last_known.is_some(),
        domain: block.domain.map(|domain| domain.to_string()),
        expected_nodes: size,
        usable_nodes,
        nodes: block.nodes.iter().cloned().collect(),
        not_checked,
        notes: current_notes.into_iter().chain(kept_faults.iter().map(KeptFault::note)).collect(),
        kept_faults,
        drain: drain_commands(members.sick.iter().map(|(node, id)| (node, id.as_str()))),
        never_checked,
        sick: members.sick,
    }
}
