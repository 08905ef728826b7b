//! Rules about what a rack's switch trays say.

mod links;
mod reports;

use super::Found;
use super::nvlink_errors;
use crate::fabric::Fabric;
use crate::model::ids::NodeName;
use crate::model::subnet::End;
use crate::model::switch_side::RackId;
use crate::model::telemetry::PartitionHealth;
pub use links::is_its_counter;

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// Of so many links, some have no state, and some no error counter or rate.
    Partial {
        rack: RackId,
        links: usize,
        stateless: usize,
        uncounted: usize,
    },
    /// These GPUs, each by its tray and number, lost every link, and nothing shows a reset.
    Dropped {
        rack: RackId,
        gpus: Vec<(NodeName, u32)>,
    },
    /// Switch ports that should lead to a GPU, and that no GPU's link accounts for.
    Unplaced {
        dark: usize,
        lit: usize,
    },
    /// None for a port that is down.
    Port {
        end: End,
        description: Option<String>,
        sign: Option<nvlink_errors::Seen>,
    },
    Unhealthy {
        switch: Option<String>,
        issues: Vec<String>,
    },
    NoHealth {
        switch: Option<String>,
    },
    Partition {
        switch: Option<String>,
        id: Option<u32>,
        health: Option<PartitionHealth>,
    },
    /// More GPUs give this clique than its partition has. None if there is no such partition.
    Count {
        clique: u32,
        claimed: usize,
        listed: Option<u32>,
    },
    /// The GPU gives this clique, and the switch has it in that partition or not in this one.
    Member {
        node: NodeName,
        index: u32,
        clique: u32,
        listed_in: Option<u32>,
    },
}

pub fn judge(fabric: &Fabric, found: &mut Found) {
    if !fabric.snapshot.nvswitch.is_empty() {
        links::judge(fabric, found);
        reports::judge(fabric, found);
    }
}
