//! The run's end of one group's coordinator: starts it on one of the group's nodes, and replaces it.

use std::time::Duration;

use crate::collect::protocol::group::{
    Assignment, GroupReply, GroupRequest, HEARTBEAT, Outcome, Setup,
};
use crate::collect::protocol::{Reply, Request};
use crate::collect::{Agent, Cluster, NoReply, interrupt};
use crate::model::ids::NodeName;
use crate::model::room::HostLimit;

/// The nodes that are tried as a coordinator's host, for one assignment.
const MOST_HOSTS: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum GroupLost {
    #[error("its group's coordinator on {host} failed: {cause}")]
    Failed { host: NodeName, cause: NoReply },
    #[error("its group's coordinator on {host} gave a reply that makes no sense")]
    Garbled { host: NodeName },
    #[error("its group has no node left for a coordinator")]
    NoHost,
}

struct Coordinator {
    host: NodeName,
    agent: Box<dyn Agent>,
}

#[derive(Default)]
pub struct GroupLink {
    coordinator: Option<Coordinator>,
    /// A coordinator has failed on each of these.
    tried: Vec<NodeName>,
}

impl GroupLink {
    /// If the coordinator fails, one on another node does the assignment again.
    pub fn work(
        &mut self,
        cluster: &dyn Cluster,
        setup: &Setup,
        assignment: &Assignment,
    ) -> Result<Outcome, GroupLost> {
        let mut lost = GroupLost::NoHost;
        for _ in 0..MOST_HOSTS {
            let started = match self.coordinator.take() {
                Some(coordinator) => Ok(coordinator),
                None => match self.next_host(cluster, &assignment.nodes) {
                    Some(host) if !interrupt::is_raised() => {
                        Coordinator::start(cluster, setup, host)
                    }
                    _ => break,
                },
            };
            let done = started.and_then(|coordinator| {
                let now = cluster.now();
                let outcome = coordinator.work(setup, Assignment { now, ..assignment.clone() })?;
                Ok((coordinator, outcome))
            });
            match done {
                Ok((coordinator, outcome)) => {
                    self.coordinator = Some(coordinator);
                    return Ok(outcome);
                }
                Err(why) => {
                    log::debug!("{why}");
                    self.tried.extend(why.host().cloned());
                    lost = why;
                }
            }
        }
        Err(lost)
    }

    /// From either end of the group by turns, since neighbours fail together.
    fn next_host<'n>(&self, cluster: &dyn Cluster, nodes: &'n [NodeName]) -> Option<&'n NodeName> {
        let doubted = nodes.iter().filter(|_| !self.tried.is_empty());
        let withdrawn = cluster.withdrawn(&doubted.collect());
        let mut usable =
            nodes.iter().filter(|node| !self.tried.contains(node) && !withdrawn.contains_key(node));
        if self.tried.len().is_multiple_of(2) { usable.next() } else { usable.next_back() }
    }
}

impl GroupLost {
    pub fn limit(&self) -> HostLimit {
        let of_cause =
            if let Self::Failed { cause, .. } = self { cause.host_limit() } else { None };
        of_cause.unwrap_or(HostLimit::Coordinator)
    }

    fn host(&self) -> Option<&NodeName> {
        match self {
            Self::Failed { host, .. } | Self::Garbled { host } => Some(host),
            Self::NoHost => None,
        }
    }
}

impl Coordinator {
    fn start(cluster: &dyn Cluster, setup: &Setup, host: &NodeName) -> Result<Self, GroupLost> {
        let deadline = Duration::from_secs_f64(setup.limits.connect_timeout_s);
        let agent = cluster.connect(host, deadline);
        let agent = agent.map_err(|cause| GroupLost::Failed { host: host.clone(), cause })?;
        let coordinator = Self { host: host.clone(), agent };
        coordinator.tell(setup, GroupRequest::Begin(Box::new(setup.clone())))?;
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
