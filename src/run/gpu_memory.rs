//! RC probes from GPU memory: each port's GPU, and the controls from host memory.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Run;
use super::gpus::nodes_of;
use super::rounds::Load;
use crate::collect::cuda::nearest::gpu_end;
use crate::collect::interrupt;
use crate::collect::pair::Tuning;
use crate::collect::protocol::group::Task;
use crate::collect::protocol::{Reply, Request};
use crate::fabric::transfers::Role;
use crate::fabric::{Fabric, Node};
use crate::model::copy::{GpuName, Hindrance};
use crate::model::probe::{Buffers, Endpoint, GpuEnd, GpuWay, Purpose, Workload};
use crate::plan::copies::GpuEndpoint;
use crate::plan::suite::{Plan, Suite};
use crate::plan::turns::Turns;
use crate::plan::{self, Candidate};
use crate::rules::probes::Results;

/// The rounds of the quick suite that give every port one peer.
const ONCE_EACH: [usize; 2] = [0, 2];

#[derive(Default)]
struct Nearest {
    by_port: Vec<(Endpoint, GpuEnd)>,
    /// The GPUs of the nodes that did not say.
    unanswered: Vec<GpuName>,
}

impl Run<'_> {
    /// After a reading of both. A port whose nearest GPU may not be probed gets none.
    pub(super) fn find_nearest_gpus(&mut self) {
        if self.groups.is_some() {
            self.nearest_gpus = None;
            self.delegate("starting CUDA", &Task::FindNearestGpus);
            self.nearest_gpus.get_or_insert_default();
            return;
        }
        let start = self.context.cluster.now();
        let mut nearest = BTreeMap::new();
        for wave in self.gpu_waves(|node| node.present_gpus().iter().collect()) {
            let alone =
                wave.iter().map(|endpoint| GpuEndpoint { domain: None, ..endpoint.clone() });
            let fit = self.try_gpus(alone.collect());
            self.release_gpus(nodes_of(&wave));
            let fit_names = BTreeSet::from_iter(fit.iter().map(|endpoint| &endpoint.name));
            let Nearest { by_port, unanswered } = self.ask_for_nearest(&fit);
            nearest.extend(by_port.into_iter().filter(|(port, gpu)| {
                fit_names.contains(&GpuName { node: port.node.clone(), index: gpu.index })
            }));
            for gpu in unanswered {
                let why = "the node did not say which adapter is nearest";
                self.hindered(gpu, Hindrance::Failed, why.into());
            }
        }
        self.excuse_withdrawn(start);
        self.nearest_gpus = Some(nearest);
    }

    fn ask_for_nearest(&self, endpoints: &[GpuEndpoint]) -> Nearest {
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let asked = nodes_of(endpoints).into_iter().filter_map(|name| {
            let node = fabric.node(name)?;
            let gpus = node.present_gpus().iter().map(|gpu| gpu.pci_address.get().cloned());
            let request = Request::PairGpus {
                places: self.context.places.clone(),
                devices: adapters(node),
                gpus: gpus.map(Option::unwrap_or_default).collect(),
            };
            Some((node, self.pool.get(name)?.start(request, self.deadline())))
        });
        let mut nearest = Nearest::default();
        for (node, wait) in Vec::from_iter(asked) {
            let Ok(Reply::Paired(pairings)) = wait() else {
                nearest.unanswered.extend(node.present_gpus().iter().map(|gpu| node.gpu_name(gpu)));
                continue;
            };
            let by_adapter = BTreeMap::from_iter(adapters(node).into_iter().zip(pairings));
            nearest.by_port.extend(node.ports.iter().filter_map(|port| {
                let gpu = gpu_end(*by_adapter.get(&port.adapter.name)?, node.present_gpus())?;
                Some((node.endpoint(port), gpu))
            }));
        }
        nearest
    }

    pub(super) fn nearest_gpu(&self, port: &Endpoint) -> Option<&GpuEnd> {
        let gpu = self.nearest_gpus.as_ref()?.get(port)?;
        let name = GpuName { node: port.node.clone(), index: gpu.index };
        (!self.unfit_gpus.contains(&name)).then_some(gpu)
    }

    /// What `bringup` adds to its suite: every port both ways with one peer, and then the suspects.
    pub(super) fn probe_once_from_gpus(
        &mut self,
        ports: &[Candidate],
        host: Workload,
        tuning: &Tuning,
    ) {
        let start = self.context.cluster.now();
        self.find_nearest_gpus();
        let ports = ports.iter().filter(|port| self.nearest_gpu(&port.endpoint).is_some());
        let plan = Plan::new(Suite::Quick, ports.cloned().collect(), self.context.nodes);
        if plan.ports.is_empty() {
            return;
        }
        let workload = host.in_memory(Buffers::Gpu);
        let load = Load {
            workload,
            tuning,
            turns: &plan.turns,
            purpose: Purpose::Planned,
            both_ways: true,
        };
        self.say("probing from GPU memory".into());
        for round in ONCE_EACH {
            self.round(plan.round(round), load);
        }
        self.retest_all(&plan, load, start);
    }

    /// Repeats from host memory each probe from GPU memory that has been bad since `start`.
    pub(super) fn run_controls(&mut self, start: Timestamp, workload: Workload, tuning: &Tuning) {
        if self.nearest_gpus.is_none() || interrupt::is_raised() {
            return;
        }
        self.snapshot.normalise();
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let results =
            Results::new(&fabric, |probe| probe.time >= start && probe.workload.is_on_gpu());
        let bad = results.graded.iter().filter(|it| !it.grade.is_pass()).map(|it| it.transfer);
        let offered = bad.filter(|transfer| {
            Role::BOTH.iter().all(|role| {
                transfer.gpu(*role).is_none_or(|gpu| gpu.way != Some(GpuWay::NotOffered))
            })
        });
        let pairs =
            BTreeSet::from_iter(offered.map(|it| (it.probe.from.clone(), it.probe.to.clone())));
        drop(fabric);
        let load = Load {
            workload: workload.in_memory(Buffers::Host),
            tuning,
            turns: &Turns::new(&self.candidates()),
            purpose: Purpose::Control,
            both_ways: false,
        };
        for round in
            plan::pack(pairs.into_iter().map(|(a, b)| ((a.clone(), b.clone()), vec![a, b])))
        {
            self.say("trying the bad pairs from host memory".into());
            self.round(round, load);
        }
    }
}

/// The compute adapters first, so that they are spread over the GPUs before any other.
fn adapters(node: &Node) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let names = node.judged_ports().chain(&node.ports).map(|port| &port.adapter.name);
    names.filter(|name| seen.insert(*name)).cloned().collect()
}
