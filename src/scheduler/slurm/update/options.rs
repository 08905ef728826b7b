//! What the operator asks of an update.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::model::ids::NodeName;
use crate::scheduler::slurm::naming::Pattern;
use crate::scheduler::slurm::version::Version;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub block_size: Option<u32>,
    pub assign: Vec<Assignment>,
    pub remove: BTreeSet<NodeName>,
    pub adopt: Vec<String>,
    pub default: Option<String>,
    /// The sizes above the base.
    pub levels: Option<Vec<u32>>,
    pub placeholders: Vec<String>,
    pub spares: Vec<Assignment>,
    pub pattern: Pattern,
    pub version: Version,
    /// Write a topology.conf, which holds the default topology alone.
    pub conf: bool,
    pub accepts_changes: bool,
    /// Keep nothing of the health that the previous file holds.
    pub forgets_health: bool,
    /// A date in the previous file that is after this is wrong.
    pub latest_time: Option<Timestamp>,
}

/// Nodes that the operator puts in a block.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub block: String,
    pub nodes: BTreeSet<NodeName>,
}
