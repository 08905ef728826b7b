//! What the operator asks of an update of Slurm's file.

use jiff::Timestamp;

use crate::scheduler::slurm::version::Version;
use crate::topology::edits::Edits;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub edits: Edits,
    pub adopt: Vec<String>,
    pub default: Option<String>,
    pub version: Version,
    /// Write a topology.conf, which holds the default topology alone.
    pub conf: bool,
    pub accepts_changes: bool,
    /// Keep nothing of the health that the previous file holds.
    pub forgets_health: bool,
    /// A date in the previous file that is after this is wrong.
    pub latest_time: Option<Timestamp>,
}
