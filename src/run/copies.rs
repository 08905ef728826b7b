//! The sequence of `probe nvlink`: start CUDA, copy round by round, soak, test the suspects again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::gpus::nodes_of;
use super::suite::{SOAK_READINGS, soak_slices};
use super::{Parts, Run};
use crate::collect::cuda::copies::{CopyLoad, Setback};
use crate::collect::interrupt;
use crate::collect::protocol::group::Task;
use crate::fabric::Fabric;
use crate::model::copy::{CopyPath, GpuCopy, GpuName, Hindrance};
use crate::model::ids::NodeName;
use crate::model::imex::ImexMode;
use crate::model::probe::Purpose;
use crate::model::room::Work;
use crate::model::text::span;
use crate::plan::copies::{CopyOrder, CopyPlan, CopyRound, GpuEndpoint, Pass};
use crate::plan::suite::Suite;
use crate::rules::copies::grade::grade;

/// Whether each node runs IMEX. One of which that is not known is left out.
pub type RunsImex = BTreeMap<NodeName, bool>;

/// With no daemon an export succeeds, and the import is refused. The driver's source has that as
/// "not supported", but what CUDA makes of it has not been seen.
fn lacks_imex(ends: [&GpuEndpoint; 2], runs_imex: &RunsImex, is_unsupported: bool) -> bool {
    let states = ends.map(|end| runs_imex.get(&end.name.node).copied());
    states.contains(&Some(false)) || is_unsupported && states.contains(&None)
}

impl Run<'_> {
    /// The counters are read before and after, at least `interval` apart.
    pub fn probe_nvlink(&mut self, order: CopyOrder, interval: Duration) {
        self.read(Parts::Both);
        let start = self.context.cluster.now();
        self.group_by_racks();
        self.copies(order);
        self.wait_out(start, interval);
        self.read(Parts::Both);
    }

    /// After a reading of the GPUs.
    pub(super) fn copies(&mut self, order: CopyOrder) {
        let run = self.context.cluster.now();
        let planned =
            Pass { run, purpose: Purpose::Planned, bytes: order.bytes, length: Duration::ZERO };
        let waves = self.gpu_waves(|node| node.linked_gpus().collect());
        for wave in waves.iter().take_while(|_| !interrupt::is_raised()) {
            let endpoints = self.try_gpus(wave.clone());
            let plan = CopyPlan::new(order.suite, &endpoints);
            let rounds = plan.rounds();
            for (done, &(path, round)) in rounds.iter().enumerate() {
                self.say_round("copying over NVLink", done, rounds.len());
                self.copy_round(plan.round(path, round), planned);
            }
            if let Some(length) = order.soak.filter(|_| !rounds.is_empty()) {
                self.note_turns(Work::Soak, waves.len());
                self.soak_nvlink(endpoints.clone(), planned, length / waves.len() as u32);
            }
            self.retest_copies(&plan, Pass { purpose: Purpose::Retest, ..planned });
            for (gpu, reason) in self.without_imex(run) {
                self.hindered(gpu, Hindrance::NoImex, reason);
            }
            self.refused_imports.clear();
            self.release_gpus(nodes_of(wave));
        }
    }

    /// The GPUs that have reached no other node in this run for want of IMEX, each with the error.
    fn without_imex(&self, run: Timestamp) -> BTreeMap<GpuName, String> {
        let mut refused = self.refused_imports.clone();
        for copy in &self.snapshot.copies {
            if copy.run == run && copy.path() == CopyPath::Fabric {
                refused.remove(&copy.gpu);
            }
        }
        refused
    }

    /// None if neither the readings nor the settings tell.
    fn runs_imex(&self, node: &NodeName) -> Option<bool> {
        let readings = &self.snapshot.readings;
        let own = &readings[..readings.partition_point(|reading| reading.node <= *node)];
        let mut own = own.iter().rev().take_while(|reading| reading.node == *node);
        let by_reading =
            own.find_map(|reading| reading.imex.as_ref()).and_then(|it| it.is_running());
        by_reading.or((self.context.settings.imex == Some(ImexMode::PerJob)).then_some(false))
    }

    fn soak_nvlink(&mut self, mut endpoints: Vec<GpuEndpoint>, planned: Pass, length: Duration) {
        let alone = self.without_imex(planned.run);
        for endpoint in endpoints.iter_mut().filter(|it| alone.contains_key(&it.name)) {
            endpoint.domain = None;
        }
        let slices = soak_slices(length);
        // Each of a pair writes, and reads.
        let pass = Pass { purpose: Purpose::Soak, length: length / slices / 4, ..planned };
        for slice in (0..slices).take_while(|_| !interrupt::is_raised()) {
            if slice > 0 && slice % slices.div_ceil(SOAK_READINGS) == 0 {
                self.read(Parts::Gpus);
            }
            let text = format!("soaking NVLink, {} left", span(length / slices * (slices - slice)));
            self.say_round(&text, slice as usize, slices as usize);
            // The peers of a GPU that has dropped out get new ones.
            endpoints.retain(|endpoint| {
                !self.unfit_gpus.contains(&endpoint.name)
                    && !self.pool.lost.contains(&endpoint.name.node)
            });
            let plan = CopyPlan::new(Suite::Quick, &endpoints);
            self.copy_round(plan.soak_round(slice as usize), pass);
        }
    }

    fn retest_copies(&mut self, plan: &CopyPlan, pass: Pass) {
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let run = Vec::from_iter(self.snapshot.copies.iter().filter(|copy| copy.run == pass.run));
        let rounds = plan.retests(&grade(&fabric, &run));
        drop(fabric);
        let count = rounds.len();
        for (done, round) in rounds.into_iter().enumerate() {
            self.say_round("testing the suspects with other GPUs", done, count);
            self.copy_round(round, pass);
        }
    }

    fn copy_round(&mut self, round: CopyRound, pass: Pass) {
        let nodes = BTreeSet::from_iter(round.iter().flatten().map(|it| &it.name.node));
        let known =
            nodes.into_iter().filter_map(|node| Some((node.clone(), self.runs_imex(node)?)));
        let runs_imex = RunsImex::from_iter(known);
        if self.groups.is_none() {
            return self.copy_both_ways(round, pass, &runs_imex);
        }
        self.delegate_shares(
            round,
            |[gpu, _]| &gpu.name.node,
            |pairs| {
                let nodes = pairs.iter().flatten().map(|it| &it.name.node);
                let own = nodes.filter_map(|node| Some((node.clone(), *runs_imex.get(node)?)));
                let runs_imex = own.collect();
                let pairs = pairs.into_iter().map(|pair| pair.map(GpuEndpoint::clone)).collect();
                Task::Copies { pairs, pass, runs_imex }
            },
        );
    }

    pub(super) fn copy_both_ways(
        &mut self,
        mut round: CopyRound,
        pass: Pass,
        runs_imex: &RunsImex,
    ) {
        if interrupt::is_raised() {
            return;
        }
        let gpus = BTreeSet::from_iter(round.iter().flatten().map(|endpoint| &endpoint.name));
        let busy = self.off_limits(gpus.iter().map(|gpu| &gpu.node));
        self.release_gpus(busy.keys());
        for gpu in gpus {
            if let Some(reason) = busy.get(&gpu.node).filter(|_| !self.unfit_gpus.contains(gpu)) {
                self.hindered(gpu.clone(), Hindrance::Busy, reason.clone());
            }
        }
        round.retain(|pair| pair.iter().all(|endpoint| !busy.contains_key(&endpoint.name.node)));
        if !self.connect_for_gpus(&round.iter().flatten().map(|it| &it.name.node).collect()) {
            return;
        }
        self.copy_one_way(round.clone(), pass, runs_imex);
        for pair in &mut round {
            pair.reverse();
        }
        self.copy_one_way(round, pass, runs_imex);
    }

    fn copy_one_way(&mut self, mut round: CopyRound, pass: Pass, runs_imex: &RunsImex) {
        let time = self.context.cluster.now();
        round.retain(|pair| {
            let is_fit = pair
                .iter()
                .all(|it| self.reached(it).is_some() && !self.unfit_gpus.contains(&it.name));
            is_fit && !interrupt::is_raised()
        });
        let pairs = round.iter().filter_map(|[a, b]| Some([self.reached(a)?, self.reached(b)?]));
        let load =
            CopyLoad { bytes: pass.bytes, length: pass.length, seed: time.as_nanosecond() as u64 };
        let results = self.caller().copy(&Vec::from_iter(pairs), load);
        for ([gpu, peer], result) in round.into_iter().zip(results) {
            let (rates, error) = match result {
                Ok(rates) => (Some(rates), None),
                Err(_) if interrupt::is_raised() => continue,
                Err(Setback::NotImported { is_unsupported, error })
                    if lacks_imex([gpu, peer], runs_imex, is_unsupported) =>
                {
                    self.refused_imports.insert(error.at, error.text);
                    continue;
                }
                Err(Setback::Error(error) | Setback::NotImported { error, .. }) => {
                    (None, Some(Box::new(error)))
                }
                Err(Setback::Hindered { gpu, hindrance, reason }) => {
                    self.hindered(gpu, hindrance, reason);
                    continue;
                }
            };
            let Pass { run, purpose, bytes, .. } = pass;
            let gpu = gpu.name.clone();
            let peer = peer.name.clone();
            self.snapshot.copies.push(GpuCopy {
                gpu,
                peer,
                run,
                time,
                purpose,
                bytes,
                rates,
                error,
            });
        }
        self.excuse_withdrawn(time);
    }
}
