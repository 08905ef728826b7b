//! Each block's health, and the commands that drain its sick nodes.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::Block;
use super::deployed::Group;
use crate::fabric::Fabric;
use crate::health::Verdict;
use crate::health::coverage::Check;
use crate::model::finding::{Finding, Severity};
use crate::model::ids::NodeName;
use crate::model::{hostlist, rules};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Healthy,
    Degraded,
    Failed,
    Unknown,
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
    /// It is healthy, and NVLink, ports, counters and probes all ran on each of its nodes.
    pub verified: bool,
    /// The cluster UUID and the clique, as last seen.
    pub domain: Option<String>,
    pub expected_nodes: usize,
    /// Nodes that this run saw in the domain, with nothing that calls for a drain.
    pub usable_nodes: usize,
    pub nodes: Vec<NodeName>,
    /// Nodes that keep their place although this run did not read their GPUs.
    pub not_checked: Vec<NodeName>,
    /// One line for each finding above info that touches the block.
    pub notes: Vec<String>,
    pub drain: Vec<String>,
}

/// The findings above info of each node, worst first, with their places in the report.
pub struct Troubles<'a>(BTreeMap<&'a NodeName, Vec<(usize, &'a Finding)>>);

fn calls_for_drain(finding: &Finding) -> bool {
    finding.severity == Severity::Critical
        || finding.is(&rules::NODE_UNREACHABLE)
        || finding.is(&rules::GPUS_UNREADABLE)
}

impl<'a> Troubles<'a> {
    pub fn new(findings: &'a [Finding]) -> Self {
        let mut troubles = BTreeMap::<_, Vec<_>>::new();
        for (place, finding) in
            findings.iter().enumerate().filter(|(_, f)| f.severity > Severity::Info)
        {
            let nodes = finding.nodes.iter().chain(&finding.touches);
            nodes.for_each(|node| troubles.entry(node).or_default().push((place, finding)));
        }
        Self(troubles)
    }

    fn of(&self, node: &NodeName) -> impl Iterator<Item = &'a Finding> {
        self.0.get(node).into_iter().flatten().map(|(_, finding)| *finding)
    }

    fn drain_reason(&self, node: &NodeName) -> Option<&'static str> {
        let is_own = |finding: &Finding| finding.nodes.binary_search(node).is_ok();
        self.of(node)
            .find(|finding| calls_for_drain(finding) && is_own(finding))
            .map(|finding| finding.id)
    }

    pub fn sick(&self) -> impl Iterator<Item = &'a NodeName> {
        self.0.keys().copied().filter(|node| self.drain_reason(node).is_some())
    }

    /// One command for each reason.
    pub fn drain<'n>(&self, nodes: impl Iterator<Item = &'n NodeName>) -> Vec<String> {
        let mut reasons = BTreeMap::<_, Vec<_>>::new();
        for (node, id) in nodes.filter_map(|node| Some((node, self.drain_reason(node)?))) {
            reasons.entry(id).or_default().push(node);
        }
        let command = |(id, nodes): (&str, Vec<_>)| {
            let nodes = hostlist::fold(nodes);
            let nodes = if nodes.contains('[') { format!("'{nodes}'") } else { nodes };
            format!("scontrol update nodename={nodes} state=drain reason=\"fabvet: {id}\"")
        };
        reasons.into_iter().map(command).collect()
    }

    pub fn notes(&self, nodes: &BTreeSet<NodeName>) -> Vec<String> {
        let mut findings = BTreeMap::<_, (&Finding, Vec<_>)>::new();
        for node in nodes {
            for &(place, finding) in self.0.get(node).into_iter().flatten() {
                findings.entry(place).or_insert((finding, Vec::new())).1.push(node);
            }
        }
        let note = |(f, mut nodes): (&Finding, Vec<&NodeName>)| {
            nodes.retain(|node| f.nodes.binary_search(node).is_ok());
            let colon = if nodes.is_empty() { "" } else { ": " };
            format!("{}{colon}{} ({})", hostlist::fold(nodes), f.text, f.id)
        };
        findings.into_values().map(note).collect()
    }
}

pub fn assess(
    block: &Block,
    size: usize,
    fabric: &Fabric,
    verdict: &Verdict,
    troubles: &Troubles,
) -> BlockHealth {
    let seen = |name: &NodeName| {
        verdict.ledger.has(Check::Nvlink, name)
            && fabric.node(name).is_some_and(|node| node.domain().is_some())
    };
    let nodes = || block.nodes.iter().filter(|node| !block.spares.contains(node) || seen(node));
    let sick = |node: &NodeName| troubles.drain_reason(node).is_some();
    let has = |severity| nodes().flat_map(|node| troubles.of(node)).any(|f| f.severity == severity);
    let usable_nodes = nodes().filter(|node| seen(node) && !sick(node)).count();
    let not_checked: Vec<_> = nodes().filter(|node| !seen(node) && !sick(node)).cloned().collect();
    let faulty = has(Severity::Critical) || has(Severity::Warning);
    let health = if usable_nodes == 0 && !faulty {
        Health::Unknown
    } else if usable_nodes == 0 && not_checked.is_empty() {
        Health::Failed
    } else if faulty || nodes().any(sick) || nodes().count() < size {
        Health::Degraded
    } else if has(Severity::Unknown) || !not_checked.is_empty() {
        Health::Unknown
    } else {
        Health::Healthy
    };
    let all_ran =
        nodes().all(|node| Check::TO_VERIFY.iter().all(|check| verdict.ledger.has(*check, node)));
    BlockHealth {
        name: block.name.clone(),
        health,
        verified: health == Health::Healthy && all_ran && !fabric.snapshot.simulated,
        domain: block.domain.map(|domain| domain.to_string()),
        expected_nodes: size,
        usable_nodes,
        nodes: block.nodes.iter().cloned().collect(),
        not_checked,
        notes: troubles.notes(&block.nodes),
        drain: troubles.drain(block.nodes.iter()),
    }
}

impl BlockHealth {
    /// "17 of 18".
    pub fn usable(&self) -> String {
        format!("{} of {}", self.usable_nodes, self.expected_nodes.max(self.nodes.len()))
    }
}

/// What the comments above a block say: the nodes to drain, and those that were not checked.
/// None if it has no health comment.
pub fn recorded(lines: &[&str], block: &Group) -> Option<[Vec<String>; 2]> {
    let above = lines.get(..block.line.saturating_sub(1))?.iter().rev();
    let comments: Vec<_> =
        above.map_while(|line| Some(line.trim().strip_prefix('#')?.trim())).collect();
    let health = comments.iter().find(|line| line.starts_with("health: "))?;
    let nodes = |list: fn(&str) -> Option<&str>| -> Vec<_> {
        let lists = comments.iter().filter_map(|line| list(line));
        let names =
            lists.flat_map(|list| hostlist::expand(list.trim_matches('\'')).unwrap_or_default());
        names.take(block.nodes().len()).collect()
    };
    let drained =
        nodes(|line| Some(line.strip_prefix("scontrol update nodename=")?.split_once(' ')?.0));
    let unseen = match health.contains(", not checked") {
        true => block.nodes().to_vec(),
        false => nodes(|line| line.strip_suffix(": not checked")),
    };
    Some([drained, unseen])
}
