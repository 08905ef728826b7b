//! The sequence of `probe nvlink`: start CUDA, copy round by round, soak, test the suspects again.

use std::time::Duration;

use jiff::Timestamp;

use super::gpus::nodes_of;
use super::suite::{SOAK_READINGS, soak_slices};
use super::{Parts, Run};
use crate::collect::cuda::copies::{CopyLoad, Setback};
use crate::collect::interrupt;
use crate::fabric::Fabric;
use crate::model::copy::{GpuCopy, Hindrance};
use crate::model::limits::Limits;
use crate::model::probe::Purpose;
use crate::model::text::span;
use crate::plan::copies::{CopyPlan, CopyRound};
use crate::plan::suite::Suite;
use crate::rules::copies::grade::grade;

pub const SMALLEST_COPY: u32 = 1 << 20;
pub const LARGEST_COPY: u32 = 512 << 20;

#[derive(Clone, Copy)]
pub struct CopyOrder {
    pub suite: Suite,
    pub bytes: u32,
    pub soak: Option<Duration>,
}

impl CopyOrder {
    pub fn of(suite: Suite, limits: &Limits) -> Self {
        let bytes = (limits.copy_mib * f64::from(1 << 20)) as u32;
        Self { suite, bytes: bytes.clamp(SMALLEST_COPY, LARGEST_COPY), soak: None }
    }
}

/// What the copies of one round are marked with.
#[derive(Clone, Copy)]
struct Pass {
    run: Timestamp,
    purpose: Purpose,
    bytes: u32,
    length: Duration,
}

impl Run<'_> {
    /// The counters are read before and after, at least `interval` apart.
    pub fn probe_nvlink(&mut self, order: CopyOrder, interval: Duration) {
        self.read(Parts::Both);
        let start = self.context.cluster.now();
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
                self.soak_nvlink(&plan, planned, length);
            }
            self.retest_copies(&plan, Pass { purpose: Purpose::Retest, ..planned });
            self.release_gpus(nodes_of(wave));
        }
    }

    fn soak_nvlink(&mut self, plan: &CopyPlan, planned: Pass, length: Duration) {
        let slices = soak_slices(length);
        // Each of a pair writes, and reads.
        let pass = Pass { purpose: Purpose::Soak, length: length / slices / 4, ..planned };
        for slice in (0..slices).take_while(|_| !interrupt::is_raised()) {
            if slice > 0 && slice % slices.div_ceil(SOAK_READINGS) == 0 {
                self.read(Parts::Gpus);
            }
            let text = format!("soaking NVLink, {} left", span(length / slices * (slices - slice)));
            self.say_round(&text, slice as usize, slices as usize);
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

    fn copy_round(&mut self, mut round: CopyRound, pass: Pass) {
        if interrupt::is_raised() {
            return;
        }
        let busy = self.off_limits();
        self.release_gpus(&busy);
        round.retain(|pair| pair.iter().all(|endpoint| !busy.contains(&endpoint.name.node)));
        self.connect_to(&round.iter().flatten().map(|endpoint| &endpoint.name.node).collect());
        self.copy_one_way(round.clone(), pass);
        for pair in &mut round {
            pair.reverse();
        }
        self.copy_one_way(round, pass);
    }

    fn copy_one_way(&mut self, mut round: CopyRound, pass: Pass) {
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
                Err(Setback::Error(_)) if interrupt::is_raised() => continue,
                Err(Setback::Error(error)) => (None, Some(Box::new(error))),
                Err(Setback::Lost { gpu, reason }) => {
                    self.hindered(gpu, Hindrance::Failed, reason);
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
    }
}
