//! What was checked, on which nodes, and what was not.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::Fabric;
use crate::model::hostlist;
use crate::model::ids::NodeName;
use crate::model::text::{join, plural};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// GPUs and their fabric registration.
    Nvlink,
    /// The state and speed of each NVLink.
    NvlinkLinks,
    /// NVLink errors, over a window.
    NvlinkErrors,
    Imex,
    /// What mlxlink reports.
    Phy,
    Ports,
    /// Port counters, as totals.
    CounterTotals,
    /// Port counters, over a window.
    Counters,
    /// At least one probe ran.
    Transfers,
    /// Every compute port sent and received across its cable.
    Probes,
}

impl Check {
    /// What must have run on a node for its block to be verified.
    pub const TO_VERIFY: [Self; 6] = [
        Self::Nvlink,
        Self::NvlinkLinks,
        Self::NvlinkErrors,
        Self::Ports,
        Self::Counters,
        Self::Probes,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nvlink => "nvlink",
            Self::NvlinkLinks => "nvlink links",
            Self::NvlinkErrors => "nvlink errors",
            Self::Imex => "IMEX",
            Self::Phy => "physical layer",
            Self::Ports => "ports",
            Self::CounterTotals => "counter totals",
            Self::Counters => "counters",
            Self::Transfers => "transfers",
            Self::Probes => "probes",
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    ran: BTreeMap<Check, HashSet<NodeName>>,
    skipped: BTreeMap<String, BTreeSet<NodeName>>,
    /// What was checked that belongs to no one node, each as a sentence.
    pub beyond_nodes: Vec<String>,
    pub swept: Option<Swept>,
}

/// Counts of the ports that have a link, on switches and on adapters.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Swept {
    pub ports: usize,
    pub counter_totals: usize,
    /// Those whose counters were judged over a window.
    pub counters: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Coverage {
    pub summary: String,
    /// Nodes asked for or supplied.
    pub nodes: usize,
    pub nodes_read: usize,
    /// The number of nodes on which each check ran in full.
    pub checked: BTreeMap<Check, usize>,
    /// Null without a sweep.
    pub swept: Option<Swept>,
    /// What was not asked for, not supplied or not supported. It does not change the status.
    pub not_checked: Vec<String>,
}

impl Ledger {
    pub fn ran(&mut self, check: Check, node: &NodeName) {
        self.ran.entry(check).or_default().insert(node.clone());
    }

    pub fn skipped(&mut self, what: String, node: Option<&NodeName>) {
        self.skipped.entry(what).or_default().extend(node.cloned());
    }

    pub fn has(&self, check: Check, node: &NodeName) -> bool {
        self.ran.get(&check).is_some_and(|nodes| nodes.contains(node))
    }

    pub fn is_empty(&self) -> bool {
        self.ran.is_empty() && self.beyond_nodes.is_empty()
    }

    pub fn coverage(&self, fabric: &Fabric) -> Coverage {
        let nodes = fabric.nodes.len();
        let nodes_read = fabric.nodes.iter().filter(|node| node.gap.is_none()).count();
        let checked: BTreeMap<_, _> =
            self.ran.iter().map(|(&check, on)| (check, on.len())).collect();
        // A part goes unsaid when the whole that it belongs to ran on the same nodes.
        let implied = |check: Check, count: usize| match check {
            Check::NvlinkLinks | Check::NvlinkErrors => checked.get(&Check::Nvlink) == Some(&count),
            Check::CounterTotals => checked.get(&Check::Counters) == Some(&count),
            Check::Transfers => checked.get(&Check::Probes) == Some(&count),
            _ => false,
        };
        let said = checked.iter().filter(|&(&check, &count)| !implied(check, count));
        let said = said.map(|(check, &count)| match count == nodes_read {
            true => check.name().to_owned(),
            false => format!("{} (on {count})", check.name()),
        });
        let said = if checked.is_empty() { "nothing".to_owned() } else { join(said, ", ") };
        let not_checked = self.skipped.iter().map(|(what, on)| match on.len() {
            count if count == 0 || count == nodes_read => what.clone(),
            _ => format!("{what} on {}", hostlist::fold(on)),
        });
        let of_nodes = match nodes {
            0 if !self.beyond_nodes.is_empty() => None,
            0 => Some("No node was read.".to_owned()),
            _ => Some(format!("Checked on {nodes_read} of {}: {said}.", plural(nodes, "node"))),
        };
        Coverage {
            summary: join(of_nodes.iter().chain(&self.beyond_nodes), " "),
            swept: self.swept,
            nodes,
            nodes_read,
            checked,
            not_checked: not_checked.collect(),
        }
    }
}
