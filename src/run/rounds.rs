//! Runs one round of probes.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Run, parallel};
use crate::collect::interrupt;
use crate::collect::pair::{GpuTaken, Pair, Running, Tuning};
use crate::collect::protocol::group::Task;
use crate::model::copy::Hindrance;
use crate::model::ids::NodeName;
use crate::model::probe::{Probe, Purpose, Timing, Workload};
use crate::model::room::Work;
use crate::model::snapshot::Gap;
use crate::plan::turns::Turns;
use crate::plan::{self, Round};

/// How a round's pairs are probed.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub workload: Workload,
    pub tuning: &'a Tuning,
    pub turns: &'a Turns,
    pub purpose: Purpose,
    pub both_ways: bool,
}

fn nodes_of(pairs: &[plan::Pair]) -> BTreeSet<&NodeName> {
    pairs.iter().flat_map(|(a, b)| [&a.node, &b.node]).collect()
}

impl Load<'_> {
    /// Small messages fill no PCIe link, so they never wait for one.
    fn split(&self, round: Round) -> Vec<Round> {
        if self.workload.is_latency() { vec![round] } else { self.turns.split(round) }
    }
}

/// The probes of each pass run together.
fn passes(round: Round, load: Load) -> Vec<Round> {
    let mut passes = Vec::new();
    for turn in load.split(round).into_iter().filter(|turn| !turn.is_empty()) {
        let back = plan::reversed(&turn);
        if load.workload.is_bidirectional() {
            passes.push(turn.into_iter().zip(back).flat_map(<[_; 2]>::from).collect());
        } else {
            passes.push(turn);
            passes.extend(load.both_ways.then_some(back));
        }
    }
    passes
}

impl Run<'_> {
    pub(super) fn unprobed(&mut self, node: &NodeName, reason: String) {
        self.snapshot.unprobed.push(Gap {
            host_limit: None,
            node: Some(node.clone()),
            file: None,
            time: None,
            reason,
        });
    }

    /// Nodes that do not fit in the pool take turns. Each turn does all of its passes before the next
    /// is connected, and the round begins at the end where more nodes are connected already.
    pub(super) fn round(&mut self, round: Round, load: Load) {
        if self.groups.is_some() {
            return self.round_in_groups(round, load);
        }
        let mut waves = plan::waves(round, self.pool.capacity);
        if self.connected_in(waves.first()) >= self.connected_in(waves.last()) {
            waves.reverse();
        }
        let mut turns = 0;
        while let Some(wave) = waves.pop().filter(|_| !interrupt::is_raised()) {
            let mut start = self.context.cluster.now();
            if !self.connect_to(&nodes_of(&wave)) {
                waves.extend(plan::waves(wave, self.pool.capacity));
                continue;
            }
            turns += 1;
            for pass in passes(wave, load).iter().take_while(|_| !interrupt::is_raised()) {
                self.batch(pass, load, start);
                start = self.context.cluster.now();
            }
        }
        let work = if load.purpose == Purpose::Soak { Work::Soak } else { Work::Probes };
        self.note_turns(work, turns);
    }

    fn round_in_groups(&mut self, round: Round, load: Load) {
        let Load { workload, tuning, purpose, both_ways, .. } = load;
        for turn in load.split(round) {
            self.delegate_shares(
                turn,
                |(from, _)| &from.node,
                |pairs| Task::Probes {
                    pairs,
                    workload,
                    tuning: tuning.clone(),
                    purpose,
                    both_ways,
                },
            );
        }
    }

    fn connected_in(&self, wave: Option<&Round>) -> usize {
        let nodes = wave.map(|wave| nodes_of(wave)).unwrap_or_default();
        nodes.into_iter().filter(|node| self.pool.get(node).is_some()).count()
    }

    /// None if an end has lost its agent, or lacks the GPU that the load needs.
    fn connect_pair(
        &self,
        (from, to): &plan::Pair,
        start: Timestamp,
        load: Load,
    ) -> Option<Pair<'_>> {
        let agents = [self.pool.get(&from.node)?, self.pool.get(&to.node)?];
        let mut probe = Probe::new(from.clone(), to.clone(), start, load.workload);
        probe.purpose = load.purpose;
        let mut deadline = self.deadline();
        if load.workload.is_on_gpu() {
            probe.from_end.gpu = Some(Box::new(self.nearest_gpu(from)?.clone()));
            probe.to_end.gpu = Some(Box::new(self.nearest_gpu(to)?.clone()));
            deadline = self.cuda_deadline();
        }
        Some(Pair::connect(probe, agents, self.context.places, load.tuning, deadline))
    }

    /// All are connected before any starts, so that they load the fabric together.
    fn batch(&mut self, pairs: &[plan::Pair], load: Load, start: Timestamp) {
        let cluster = self.context.cluster;
        let busy = self.off_limits(nodes_of(pairs));
        let pairs: Vec<_> = pairs
            .iter()
            .filter(|(a, b)| !busy.contains_key(&a.node) && !busy.contains_key(&b.node))
            .collect();
        let for_set_up = self.pool.threads(4 * self.pool.fan_out);
        let found_idle = cluster.now();
        let connected =
            parallel::map(pairs, for_set_up, |pair| self.connect_pair(pair, found_idle, load));
        let sending = cluster.now();
        let running = Vec::from_iter(connected.into_iter().flatten().map(Pair::run));
        let measured = parallel::map(running, for_set_up, Running::measure);
        let sent = cluster.now().duration_since(sending).as_secs_f64();
        let mut probes = Vec::new();
        for closed in parallel::map(measured, for_set_up, Pair::close) {
            match closed {
                Ok(probe) => probes.push(probe),
                Err(GpuTaken { gpu, reason }) => self.hindered(gpu, Hindrance::Busy, reason),
            }
        }
        // Ctrl-C itself makes probes fail, which says nothing of the fabric.
        probes.retain(|probe| probe.error.is_none() || !interrupt::is_raised());
        if load.purpose == Purpose::Planned && !probes.is_empty() && !interrupt::is_raised() {
            let seconds = cluster.now().duration_since(start).as_secs_f64();
            self.snapshot.timings.push(Timing {
                time: start,
                workload: load.workload,
                seconds,
                idle_s: seconds - sent,
            });
        }
        self.snapshot.probes.extend(probes);
        self.excuse_withdrawn(found_idle);
    }
}
