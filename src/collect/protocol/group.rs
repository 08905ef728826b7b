//! What a run says to the coordinator of one of its groups.
//!
//! A coordinator keeps only its agents. Each assignment holds all else that it needs, so another
//! coordinator can take over at any time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Failure, Parts, Places, WatchedPort};
use crate::collect::pair::Tuning;
use crate::model::copy::GpuName;
use crate::model::ids::NodeName;
use crate::model::limits::Limits;
use crate::model::probe::{Endpoint, GpuEnd, Purpose, Workload};
use crate::model::settings::{Expect, NodeSet};
use crate::model::snapshot::Snapshot;
use crate::past::state::CheckState;
use crate::plan::Round;
use crate::plan::copies::{GpuEndpoint, Pass};

#[derive(Debug, Serialize, Deserialize)]
pub enum GroupRequest {
    /// Makes this agent a coordinator.
    Begin(Box<Setup>),
    /// Answered at once. `Collect` fetches the result.
    Assign(Box<Assignment>),
    /// Answered within `HEARTBEAT`, so that a frozen coordinator is found however long its task is.
    Collect,
    /// As Ctrl-C: the task ends early, and its result holds what is done.
    Stop,
}

pub const HEARTBEAT: Duration = Duration::from_millis(500);

#[derive(Debug, Serialize, Deserialize)]
pub enum GroupReply {
    Accepted,
    Working,
    /// Of an `Outcome`'s JSON, which can be longer than a line may be.
    Piece {
        text: String,
        is_last: bool,
    },
    /// It has not begun, or its thread has ended.
    NotCoordinating,
}

/// What a coordinator is told once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub reach: Reach,
    pub places: Places,
    pub limits: Limits,
    pub compute_adapters: Vec<String>,
    pub expect: Vec<Expect>,
}

/// How a coordinator starts agents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reach {
    /// The nodes of each of Slurm's jobs, by its number.
    pub jobs: BTreeMap<String, NodeSet>,
    /// Where fabvet is on the nodes.
    pub path: String,
    pub sends_binary: bool,
    pub allow_busy: bool,
    /// The name of its steps, which no other coordinator's have.
    pub step_name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    /// By the run's clock, from which the coordinator counts on. Its own host's may be wrong.
    pub now: Timestamp,
    /// The group's. The agents of any others are ended.
    pub nodes: Vec<NodeName>,
    pub nvml_deadline: Duration,
    /// Only for a task that plans from them.
    pub readings: Snapshot,
    pub watched: BTreeMap<NodeName, Vec<WatchedPort>>,
    pub learnt: Learnt,
    pub task: Task,
}

impl Assignment {
    /// It ends all of a coordinator's agents.
    pub fn of_no_node(now: Timestamp) -> Self {
        Self {
            now,
            nodes: Vec::new(),
            nvml_deadline: Duration::ZERO,
            readings: Snapshot::default(),
            watched: BTreeMap::new(),
            learnt: Learnt::default(),
            task: Task::Connect,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    Connect,
    Read {
        parts: Parts,
        is_last: bool,
    },
    /// The health check's files of these nodes, in this folder.
    ReadStates(PathBuf, Vec<NodeName>),
    /// Whether these are in use.
    Look(Vec<NodeName>),
    FindNearestGpus,
    TryGpus(Vec<GpuEndpoint>),
    Copies {
        pairs: Vec<[GpuEndpoint; 2]>,
        pass: Pass,
        runs_imex: BTreeMap<NodeName, bool>,
    },
    ReleaseGpus(Vec<NodeName>),
    Probes {
        pairs: Round,
        workload: Workload,
        tuning: Tuning,
        purpose: Purpose,
        both_ways: bool,
    },
}

impl Task {
    pub fn needs_idle_nodes(&self) -> bool {
        match self {
            Self::Connect
            | Self::Read { .. }
            | Self::ReadStates(..)
            | Self::TryGpus(_)
            | Self::ReleaseGpus(_) => false,
            Self::Look(_) | Self::FindNearestGpus | Self::Copies { .. } | Self::Probes { .. } => {
                true
            }
        }
    }
}

/// What a run has learnt of a group's nodes, besides its snapshot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Learnt {
    pub looked_at: BTreeMap<NodeName, Timestamp>,
    pub in_use: BTreeMap<NodeName, String>,
    pub unfit_gpus: BTreeSet<GpuName>,
    pub nearest_gpus: Vec<(Endpoint, GpuEnd)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Only what the task has added.
    pub snapshot: Snapshot,
    pub learnt: Learnt,
    /// The nodes whose agents did not start.
    pub lost: BTreeSet<NodeName>,
    /// The nodes that have come into use, each with when it was last seen idle.
    pub disturbed: BTreeMap<NodeName, Timestamp>,
    /// Those on which CUDA works.
    pub fit_gpus: Vec<GpuEndpoint>,
    /// The GPUs to which a peer's memory was refused for want of IMEX, each with the error.
    pub refused_imports: Vec<(GpuName, String)>,
    /// Each node's state, or why it could not be read.
    pub states: BTreeMap<NodeName, Result<CheckState, Failure>>,
}
