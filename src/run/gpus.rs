//! Finds the GPUs that may be probed, and frees them afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Run;
use crate::collect::cuda::copies::{Caller, Reached, Setback};
use crate::collect::interrupt;
use crate::collect::protocol::Request;
use crate::collect::protocol::group::Task;
use crate::collect::protocol::steps::Step;
use crate::fabric::copies::can_be_probed;
use crate::fabric::{Fabric, Node};
use crate::model::copy::{GpuGap, GpuName, Hindrance};
use crate::model::gpu::{ComputeMode, Gpu};
use crate::model::ids::NodeName;
use crate::model::text::plural;
use crate::plan::copies::GpuEndpoint;
use crate::words::room;

impl<'a> Run<'a> {
    pub(super) fn cuda_deadline(&self) -> Duration {
        Duration::from_secs_f64(self.context.settings.limits.cuda_timeout_s)
    }

    pub(super) fn caller(&self) -> Caller<'a> {
        Caller { places: self.context.places, patience: self.cuda_deadline() }
    }

    pub(super) fn reached<'r>(&'r self, endpoint: &'r GpuEndpoint) -> Option<Reached<'r>> {
        let agent = self.pool.get(&endpoint.name.node)?;
        Some(Reached { name: &endpoint.name, pci_address: &endpoint.pci_address, agent })
    }

    /// Nothing is noted after Ctrl-C, which itself makes calls fail.
    pub(super) fn hindered(&mut self, gpu: GpuName, hindrance: Hindrance, reason: String) {
        if interrupt::is_raised() {
            return;
        }
        if !hindrance.is_only_between_nodes() {
            self.unfit_gpus.insert(gpu.clone());
        }
        let time = self.context.cluster.now();
        self.snapshot.gpu_gaps.push(GpuGap { gpu, time, hindrance, reason });
    }

    /// The chosen GPUs of the free nodes, in waves that can each be connected at once. A domain is
    /// never divided. One that allows no process is noted, and left out.
    pub(super) fn gpu_waves(
        &mut self,
        choose: for<'g> fn(&Node<'g>) -> Vec<&'g Gpu>,
    ) -> Vec<Vec<GpuEndpoint>> {
        let busy_nodes = self.off_limits(self.context.nodes);
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let nodes = self.context.nodes.iter().filter(|node| !busy_nodes.contains_key(node));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let mut prohibited = Vec::new();
        for node in nodes.filter_map(|name| fabric.node(name)).filter(|node| node.gap.is_none()) {
            for gpu in choose(node).into_iter().filter(|gpu| can_be_probed(gpu)) {
                let name = node.gpu_name(gpu);
                match gpu.compute_mode.get() {
                    _ if self.unfit_gpus.contains(&name) => {}
                    Some(ComputeMode::Prohibited) => prohibited.push(name),
                    Some(ComputeMode::Default | ComputeMode::ExclusiveProcess) | None => {
                        let pci_address = gpu.pci_address.get().cloned().unwrap_or_default();
                        // A container can hide a process from NVML, and its memory still shows.
                        let is_known_idle =
                            gpu.processes.get().is_some() && gpu.may_hold_page_cache();
                        let endpoint =
                            GpuEndpoint { name, pci_address, domain: gpu.domain(), is_known_idle };
                        groups.entry(node.domain().ok_or(node.name)).or_default().push(endpoint);
                    }
                }
            }
        }
        let waves = into_waves(groups.into_values(), self.room().nodes);
        drop(fabric);
        for gpu in prohibited {
            self.hindered(gpu, Hindrance::Prohibited, "its compute mode is Prohibited".into());
        }
        waves
    }

    /// GPUs that work together cannot take turns. False, and noted, if their nodes do not all fit.
    pub(super) fn connect_for_gpus(&mut self, nodes: &BTreeSet<&NodeName>) -> bool {
        if self.connect_to(nodes) {
            return true;
        }
        let reason = format!("not probed: {}", room::allows(self.pool.room()));
        for node in nodes {
            self.unprobed(node, reason.clone());
        }
        false
    }

    /// Starts CUDA on each, and gives those on which it works. One that cannot share its memory
    /// with other nodes loses its domain.
    pub(super) fn try_gpus(&mut self, mut endpoints: Vec<GpuEndpoint>) -> Vec<GpuEndpoint> {
        let start = self.context.cluster.now();
        self.say(format!("starting CUDA on {}", plural(endpoints.len(), "GPU")));
        if self.groups.is_some() {
            let outcomes = self.delegate_shares(endpoints, |it| &it.name.node, Task::TryGpus);
            let mut fit = Vec::from_iter(outcomes.into_iter().flat_map(|outcome| outcome.fit_gpus));
            fit.sort_by(|a, b| a.name.cmp(&b.name));
            return fit;
        }
        if !self.connect_for_gpus(&nodes_of(&endpoints)) {
            return Vec::new();
        }
        endpoints.retain(|endpoint| self.reached(endpoint).is_some());
        let allows_busy = self.context.cluster.allows_busy();
        let steps = endpoints.iter().filter_map(|endpoint| {
            Some((
                self.reached(endpoint)?,
                Step::Try {
                    needs_free_memory: !allows_busy && !endpoint.is_known_idle,
                    is_in_domain: endpoint.domain.is_some(),
                },
            ))
        });
        let outcomes = self.caller().all(steps.collect());
        let mut fit = Vec::new();
        for (endpoint, outcome) in endpoints.into_iter().zip(outcomes) {
            let (hindrance, reason) = match outcome {
                Ok(_) => {
                    fit.push(endpoint);
                    continue;
                }
                Err(Setback::Error(error) | Setback::NotImported { error, .. }) => {
                    (Hindrance::Failed, error.text)
                }
                Err(Setback::Hindered { hindrance, reason, .. }) => (hindrance, reason),
            };
            self.hindered(endpoint.name.clone(), hindrance, reason);
            fit.extend(
                hindrance
                    .is_only_between_nodes()
                    .then_some(GpuEndpoint { domain: None, ..endpoint }),
            );
        }
        self.excuse_withdrawn(start);
        fit
    }

    pub(super) fn release_gpus<'n>(&mut self, nodes: impl IntoIterator<Item = &'n NodeName>) {
        if self.groups.is_some() {
            self.delegate_shares(
                nodes.into_iter().cloned().collect(),
                |node| node,
                Task::ReleaseGpus,
            );
            return;
        }
        let agents = nodes.into_iter().filter_map(|node| self.pool.get(node));
        let started =
            Vec::from_iter(agents.map(|it| it.start(Request::ReleaseGpus, self.deadline())));
        // An agent that does not answer frees them when it ends.
        for wait in started {
            _ = wait();
        }
    }
}

pub(super) fn nodes_of(endpoints: &[GpuEndpoint]) -> BTreeSet<&NodeName> {
    endpoints.iter().map(|endpoint| &endpoint.name.node).collect()
}

fn into_waves(
    groups: impl Iterator<Item = Vec<GpuEndpoint>>,
    most_nodes: usize,
) -> Vec<Vec<GpuEndpoint>> {
    let mut waves = Vec::<Vec<_>>::new();
    let mut nodes_in_last = 0;
    for mut group in groups {
        let nodes = nodes_of(&group).len();
        // A tray by itself has no one to share memory with, and needs no channel.
        if nodes == 1 {
            for endpoint in &mut group {
                endpoint.domain = None;
            }
        }
        nodes_in_last += nodes;
        match waves.last_mut().filter(|_| nodes_in_last <= most_nodes) {
            Some(wave) => wave.extend(group),
            None => {
                waves.push(group);
                nodes_in_last = nodes;
            }
        }
    }
    waves
}
