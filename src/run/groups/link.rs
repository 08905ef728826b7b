//! The run's end of one group's coordinator: starts it on one of the group's nodes, and replaces it.

use std::fmt;
use std::time::Duration;

use crate::collect::protocol::group::{
    Assignment, GroupReply, GroupRequest, HEARTBEAT, Outcome, Setup,
};
use crate::collect::protocol::{Reply, Request};
use crate::collect::{Agent, Cluster, NoReply, interrupt};
use crate::model::ids::NodeName;
use crate::model::room::HostLimit;

/// The group's nodes that are tried as a coordinator's host, for one assignment. Then this host is,
/// so that a group whose nodes are down has each of them asked.
const MOST_HOSTS: usize = 2;
/// Without cgroups, a step's end does not kill its GPUs' processes. They notice it within a second.
const TIME_TO_LEAVE_GPUS: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Node(NodeName),
    ThisHost,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Node(name) => name.fmt(out),
            Self::ThisHost => out.write_str("this host"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum GroupLost {
    #[error("its group's coordinator on {host} failed: {cause}")]
    Failed { host: Place, cause: NoReply },
    #[error("its group's coordinator on {host} gave a reply that makes no sense")]
    Garbled { host: Place },
    #[error("its group's coordinator was not started")]
    NotStarted,
}

struct Coordinator {
    host: Place,
    agent: Box<dyn Agent>,
    step_name: String,
}

#[derive(Default)]
pub struct GroupLink {
    coordinator: Option<Coordinator>,
    /// A coordinator has failed on each of these.
    tried: Vec<Place>,
}

impl GroupLink {
    /// If the coordinator fails, one on another host does the assignment again.
    pub fn work(
        &mut self,
        cluster: &dyn Cluster,
        setup: &Setup,
        assignment: &Assignment,
    ) -> Result<Outcome, GroupLost> {
        let mut lost = GroupLost::NotStarted;
        for failures in 0..=MOST_HOSTS {
            let host = match &self.coordinator {
                Some(coordinator) => Some(coordinator.host.clone()),
                None => self.next_host(cluster, &assignment.nodes, failures),
            };
            let Some(host) = host else { break };
            match self.work_on(&host, cluster, setup, assignment) {
                Ok(outcome) => return Ok(outcome),
                Err(why) => lost = why,
            }
            log::debug!("{lost}");
            self.tried.push(host);
            // Its agents may live on, and would look like a user's job to the next ones.
            if let Some(Coordinator { step_name, .. }) = self.coordinator.take() {
                cluster.end_steps(&step_name);
                cluster.sleep(TIME_TO_LEAVE_GPUS);
            }
        }
        Err(lost)
    }

    fn work_on(
        &mut self,
        host: &Place,
        cluster: &dyn Cluster,
        setup: &Setup,
        assignment: &Assignment,
    ) -> Result<Outcome, GroupLost> {
        let coordinator = match self.coordinator.take() {
            Some(coordinator) => coordinator,
            None => Coordinator::start(cluster, setup, host)?,
        };
        let assignment = Assignment { now: cluster.now(), ..assignment.clone() };
        self.coordinator.insert(coordinator).work(setup, assignment)
    }

    /// From either end of the group by turns, since neighbours fail together. None after Ctrl-C, or
    /// if Slurm has taken all the nodes back.
    fn next_host(
        &self,
        cluster: &dyn Cluster,
        nodes: &[NodeName],
        failures: usize,
    ) -> Option<Place> {
        let doubted = nodes.iter().filter(|_| !self.tried.is_empty());
        let withdrawn = cluster.withdrawn(&doubted.collect());
        if interrupt::is_raised() || withdrawn.len() == nodes.len() {
            return None;
        }
        let left =
            nodes.iter().filter(|node| failures < MOST_HOSTS && !withdrawn.contains_key(node));
        let mut untried = left.cloned().map(Place::Node).filter(|host| !self.tried.contains(host));
        let node =
            if self.tried.len().is_multiple_of(2) { untried.next() } else { untried.next_back() };
        Some(node.unwrap_or(Place::ThisHost))
    }
}

impl GroupLost {
    pub fn limit(&self) -> HostLimit {
        match self {
            Self::Failed { cause, .. } => cause.host_limit().unwrap_or(HostLimit::Coordinator),
            Self::Garbled { .. } | Self::NotStarted => HostLimit::Coordinator,
        }
    }
}

impl Coordinator {
    fn start(cluster: &dyn Cluster, setup: &Setup, host: &Place) -> Result<Self, GroupLost> {
        let deadline = Duration::from_secs_f64(setup.limits.connect_timeout_s);
        let agent = match host {
            Place::Node(node) => cluster.connect(node, deadline),
            Place::ThisHost => cluster.connect_here(deadline),
        };
        let agent = agent.map_err(|cause| GroupLost::Failed { host: host.clone(), cause })?;
        let mut own = Box::new(setup.clone());
        own.reach.step_name = format!("fabvet-{:08x}", fastrand::u32(..));
        let coordinator =
            Self { host: host.clone(), agent, step_name: own.reach.step_name.clone() };
        coordinator.tell(setup, GroupRequest::Begin(own))?;
        Ok(coordinator)
    }

    fn garbled(&self) -> GroupLost {
        GroupLost::Garbled { host: self.host.clone() }
    }

    fn ask(&self, setup: &Setup, request: GroupRequest) -> Result<GroupReply, GroupLost> {
        let deadline = Duration::from_secs_f64(setup.limits.read_timeout_s) + HEARTBEAT;
        match self.agent.call(Request::Group(request), deadline) {
            Ok(Reply::Group(reply)) => Ok(reply),
            Ok(_) => Err(self.garbled()),
            Err(cause) => Err(GroupLost::Failed { host: self.host.clone(), cause }),
        }
    }

    fn tell(&self, setup: &Setup, request: GroupRequest) -> Result<(), GroupLost> {
        let is_accepted = matches!(self.ask(setup, request)?, GroupReply::Accepted);
        if is_accepted { Ok(()) } else { Err(self.garbled()) }
    }

    /// Every wait of a task has its own deadline, so this one lasts while the coordinator answers.
    fn work(&self, setup: &Setup, assignment: Assignment) -> Result<Outcome, GroupLost> {
        self.tell(setup, GroupRequest::Assign(Box::new(assignment)))?;
        let mut json = String::new();
        loop {
            if interrupt::is_raised() {
                self.tell(setup, GroupRequest::Stop)?;
            }
            match self.ask(setup, GroupRequest::Collect)? {
                GroupReply::Working => {}
                GroupReply::Piece { text, is_last } => {
                    json.push_str(&text);
                    if is_last {
                        return serde_json::from_str(&json).map_err(|_| self.garbled());
                    }
                }
                GroupReply::Accepted | GroupReply::NotCoordinating => return Err(self.garbled()),
            }
        }
    }
}
