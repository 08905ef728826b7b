//! A group's coordinator: an agent that is given the run's work on a few hundred nodes.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use super::super::pool::Agents;
use super::super::rounds::Load;
use super::super::{Context, Run, Sweeps};
use crate::collect::launcher::Hosts;
use crate::collect::protocol::group::{
    Assignment, GroupReply, GroupRequest, HEARTBEAT, Outcome, Setup, Task,
};
use crate::collect::{Cluster, interrupt};
use crate::model::settings::Settings;
use crate::plan::turns::Turns;

/// Escaped as a JSON string, a piece at most doubles, and then still fits in a line.
const PIECE_BYTES: usize = 4 << 20;

/// Answers a run's requests, while a thread of its own does the work.
#[derive(Default)]
pub struct Coordinator {
    worker: Option<Worker>,
    /// What has not been collected of the last outcome.
    unsent: String,
}

struct Worker {
    assignments: Sender<Assignment>,
    outcomes: Receiver<String>,
    thread: JoinHandle<()>,
}

impl Coordinator {
    pub fn answer(&mut self, request: GroupRequest) -> GroupReply {
        let is_accepted = match request {
            GroupRequest::Begin(setup) => {
                self.worker = Worker::start(*setup);
                self.worker.is_some()
            }
            GroupRequest::Assign(assignment) => {
                self.worker.as_ref().is_some_and(|it| it.assignments.send(*assignment).is_ok())
            }
            GroupRequest::Stop => {
                interrupt::raise();
                true
            }
            GroupRequest::Collect => return self.collect(),
        };
        if is_accepted { GroupReply::Accepted } else { GroupReply::NotCoordinating }
    }

    fn collect(&mut self) -> GroupReply {
        let Some(worker) = &self.worker else { return GroupReply::NotCoordinating };
        if self.unsent.is_empty() {
            self.unsent = match worker.outcomes.recv_timeout(HEARTBEAT) {
                Ok(json) => json,
                Err(RecvTimeoutError::Timeout) => return GroupReply::Working,
                Err(RecvTimeoutError::Disconnected) => return GroupReply::NotCoordinating,
            };
        }
        let end = (PIECE_BYTES..self.unsent.len()).find(|end| self.unsent.is_char_boundary(*end));
        let text = self.unsent.drain(..end.unwrap_or(self.unsent.len())).collect();
        GroupReply::Piece { text, is_last: self.unsent.is_empty() }
    }
}

/// The run has gone, so the traffic stops and the agents end.
impl Drop for Coordinator {
    fn drop(&mut self) {
        if let Some(Worker { assignments, thread, .. }) = self.worker.take() {
            interrupt::raise();
            drop(assignments);
            let _ = thread.join();
        }
    }
}

impl Worker {
    fn start(setup: Setup) -> Option<Self> {
        let (assignments, inbox) = mpsc::channel::<Assignment>();
        let (outbox, outcomes) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            let mut hosts = Hosts::in_jobs(&setup.reach);
            let mut agents = Agents::new();
            for assignment in inbox {
                hosts.clock = Some((assignment.now, Instant::now()));
                let outcome = work(&hosts, &setup, &mut agents, assignment);
                let Ok(json) = serde_json::to_string(&outcome) else { break };
                let _ = outbox.send(json);
            }
            // A pool ends its agents together.
            let farewell = Assignment::of_no_node(hosts.now());
            work(&hosts, &setup, &mut agents, farewell);
        });
        Some(Self { assignments, outcomes, thread: thread.ok()? })
    }
}

/// Does one assignment as a run of its own, with the agents that earlier ones have left.
pub fn work(
    cluster: &dyn Cluster,
    setup: &Setup,
    agents: &mut Agents,
    assignment: Assignment,
) -> Outcome {
    let Assignment { nodes, nvml_deadline, readings, watched, learnt, task, .. } = assignment;
    let settings = Settings {
        limits: setup.limits.clone(),
        compute_adapters: setup.compute_adapters.clone(),
        expect: setup.expect.clone().into(),
        ..Settings::default()
    };
    let context = Context {
        cluster,
        nodes: &nodes,
        sweeps: Sweeps::Never,
        places: &setup.places,
        settings: &settings,
        timings: &[],
        progress: &drop,
    };
    let given = BTreeSet::from_iter(readings.readings.iter().map(|it| (it.node.clone(), it.time)));
    let mut run = Run::start(context, readings);
    run.nvml_deadline = nvml_deadline;
    run.pool.adopt(std::mem::take(agents), &nodes);
    run.usage.ports = Some(watched);
    run.learn(learnt);

    let mut outcome = Outcome::default();
    match task {
        Task::Connect => _ = run.connect_to(&nodes.iter().collect()),
        Task::Read { parts, is_last: false } => run.read(parts),
        Task::Read { parts, is_last: true } => run.read_last(parts),
        Task::ReadStates(folder, lacking) => outcome.states = run.read_states(&folder, lacking),
        Task::Look(open) => run.look_at_all(open),
        Task::FindNearestGpus => run.find_nearest_gpus(),
        Task::TryGpus(endpoints) => outcome.fit_gpus = run.try_gpus(endpoints),
        Task::Copies { pairs, pass, runs_imex } => {
            run.copy_both_ways(pairs.iter().map(<[_; 2]>::each_ref).collect(), pass, &runs_imex);
        }
        Task::ReleaseGpus(nodes) => run.release_gpus(&nodes),
        Task::Probes { pairs, workload, tuning, purpose, both_ways } => {
            let turns = &Turns::default();
            run.round(pairs, Load { workload, tuning: &tuning, turns, purpose, both_ways });
        }
    }

    *agents = run.pool.hand_over();
    outcome.learnt = run.learnt_of(&nodes);
    outcome.refused_imports = std::mem::take(&mut run.refused_imports).into_iter().collect();
    outcome.lost = std::mem::take(&mut run.pool.lost);
    outcome.disturbed = std::mem::take(&mut run.usage.disturbed);
    outcome.snapshot = std::mem::take(&mut run.snapshot);
    outcome.snapshot.readings.retain(|it| !given.contains(&(it.node.clone(), it.time)));
    outcome
}
