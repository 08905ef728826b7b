//! What a caller and its agent say: a hello, then one JSON line for each request and reply.
//!
//! This is internal, so both ends must be the same version of fabvet.

pub mod group;
pub mod steps;

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use fabvet_probes::gpu_direct::{Pairing, Target};
use fabvet_probes::rc::{self, Measurement, Offer, Spec, path::Path};
use serde::{Deserialize, Serialize};

use self::group::{GroupReply, GroupRequest};
use self::steps::{Outcome, Task};
use crate::model::doctor::{Inspection, Obstacle, Question};
use crate::model::gpu::Gpus;
use crate::model::ids::NodeName;
use crate::model::imex::Imex;
use crate::model::phy::Phy;
use crate::model::port::Adapter;
use crate::model::room::HostLimit;
use crate::model::snapshot::{Boot, Host};
use crate::model::value::Value;
use crate::past::state::CheckState;

/// Followed by the version. It may come after any noise from the remote shell.
pub const HELLO: &str = "fabvet-agent/1 ";
/// That of the lines of an agent's debug log, which answer no request.
pub const LOG_ID: u64 = u64::MAX - 1;
pub const LONGEST_LINE: u64 = 16 << 20;

/// Where a node's hardware shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Places {
    pub sysfs: PathBuf,
    pub nvml_lib: Option<PathBuf>,
    pub cuda_lib: Option<PathBuf>,
    /// Also in the vendor's link tools.
    pub phy: bool,
}

impl Places {
    /// Where `etc`, `proc` and `dev` are: beside `sys`.
    pub fn root(&self) -> &std::path::Path {
        self.sysfs.parent().unwrap_or(&self.sysfs)
    }
}

/// Which of a node's parts to read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Parts {
    Ports,
    Gpus,
    Both,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered at once, whatever else is stuck.
    Ping,
    /// Leaves the binary with a process from which the next agent can be started.
    KeepCopy,
    /// From now on the agent sends its debug log. There is no reply.
    Log,
    Inspect {
        places: Places,
        state_folder: PathBuf,
        may_open_umad: bool,
    },
    AskPeer(Places, Question, Duration),
    ReadPorts(Places),
    /// Reads NVML in a child process, which is abandoned at the deadline.
    ReadGpus(Places, Duration),
    /// Reads NVML in the agent itself. Only that child is asked this.
    ReadNvml(Places, Duration),
    /// Whether anyone but this agent uses the node.
    ReadUse(Watch),
    /// Asks NVML in the agent itself. Only a child is asked this.
    ReadProcesses(Places),
    ReadImex(Places, Duration),
    ReadPhy(Places, Duration),
    /// The health check's, in this folder.
    ReadState(PathBuf, NodeName),
    CanProbe,
    Group(GroupRequest),
    /// Done by that GPU's own process, which is ended if it takes longer than this.
    OnGpu(Task, Duration),
    /// Done in the agent itself. Only that process is asked this.
    Cuda(Task),
    ReleaseGpus,
    /// For each of these adapters, the nearest of the GPUs at these PCI addresses.
    PairGpus {
        places: Places,
        devices: Vec<String>,
        gpus: Vec<String>,
    },
    Prepare(Preparation),
    /// The same in its GPU's child process, which is given up if a step takes longer than this.
    PrepareApart(Preparation, Duration),
    /// A responder then serves until it is finished.
    Connect {
        session: u64,
        path: Path,
        peer: Offer,
        initiator: bool,
    },
    Run {
        session: u64,
    },
    /// Cancels whatever still runs, reports, and frees the session.
    Finish {
        session: u64,
    },
}

/// A look at a node before it is probed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    pub places: Places,
    pub ports: Vec<WatchedPort>,
    /// The least time for which the ports are watched.
    pub window: Duration,
    /// For NVML.
    pub patience: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchedPort {
    pub device: String,
    pub port: u8,
    /// Less than this, in either direction, is chatter.
    pub idle_gbps: f64,
}

/// The first sign that was found of another's use of a node.
#[derive(Debug, Serialize, Deserialize)]
pub enum Use {
    Processes {
        gpu: u32,
        count: usize,
    },
    Traffic {
        device: String,
        port: u8,
        gbps: f64,
    },
    /// NVML did not answer in time, or does not tell this user.
    Unknown,
}

/// One end of a probe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preparation {
    pub session: u64,
    pub sysfs: PathBuf,
    pub device: String,
    pub port: u8,
    pub spec: Spec,
    pub cpu: Option<usize>,
    /// None for host memory.
    pub gpu: Option<Target>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Kept {
        pid: u32,
    },
    /// The agent's host had no room for the work. `kernel` tells which host that is.
    Exhausted {
        kernel: String,
        limit: HostLimit,
        cause: String,
    },
    Done,
    Logged(String),
    Group(GroupReply),
    Inspected(Box<Inspection>),
    Printed(Result<String, Obstacle>),
    Ports(Option<Boot>, Host, Value<Vec<Adapter>>),
    Imex(Host, Option<Imex>),
    Gpus(Option<Boot>, Value<Gpus>),
    Phy(Option<Boot>, Vec<Phy>),
    State(Option<Box<CheckState>>),
    Use(Option<Use>),
    /// Their ids, by the GPU's index.
    Processes(Option<BTreeMap<u32, Vec<u32>>>),
    Gpu(Outcome),
    Paired(Vec<Pairing>),
    Offer(Offer),
    /// In place of an offer.
    NoGpuDirect,
    /// In place of an offer: another process has the GPU or its memory.
    GpuTaken(String),
    Ran(Measurement),
    Finished(Closing),
    Failed(Failure),
}

/// One end's account of a probe.
#[derive(Debug, Serialize, Deserialize)]
pub struct Closing {
    /// The messages that a responder saw, where it sees any.
    pub received: Option<u64>,
    /// The bytes that were compared and found right.
    pub verified: Result<u64, Failure>,
    pub moved: Option<BTreeMap<String, u64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub text: String,
    /// Otherwise the fault is the node's own, such as a missing library.
    pub of_fabric: bool,
}

impl Failure {
    pub fn local(text: impl ToString) -> Self {
        Self { text: text.to_string(), of_fabric: false }
    }
}

impl From<rc::Error> for Failure {
    fn from(error: rc::Error) -> Self {
        Self { text: error.to_string(), of_fabric: error.blames_fabric() }
    }
}

/// The next whole line, or None at the end of the stream.
pub fn read_line(source: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let length = source.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    if length as u64 == LONGEST_LINE {
        return Err(too_long());
    }
    Ok(line.ends_with(b"\n").then_some(line))
}

pub fn too_long() -> io::Error {
    io::Error::other(format!("a line is longer than {} MiB", LONGEST_LINE >> 20))
}

pub fn line(id: u64, message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&(id, message))?;
    line.push(b'\n');
    Ok(line)
}

/// An agent's reply. One that cannot be written has no reader, and the input is about to end.
pub fn send(id: u64, reply: &Reply) {
    if let Ok(line) = line(id, reply) {
        // A library may have printed half a line.
        let _ = io::stdout().lock().write_all(&[b"\n", &line[..]].concat());
    }
}
