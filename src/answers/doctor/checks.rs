//! Which of fabvet's checks can run, by what each needs.

use std::collections::BTreeMap;

use super::needs::Need::{self, *};
use super::{CheckRow, NeedRow, Stopped};
use crate::model::ids::NodeName;

const CHECKS: [(&str, &[Need]); 12] = [
    ("ports and counters", &[Adapters]),
    ("PCIe ACS", &[Adapters, PciSettings]),
    ("optics and error rates (--phy)", &[Adapters, LinkTool]),
    ("sweep, cables and trace", &[Adapters, Umad]),
    ("probe bw and probe lat", &[Adapters, Verbs, LockedMemory]),
    ("GPUs and NVLink", &[Nvml]),
    ("the IMEX domain", &[Nvml, Imex]),
    ("probe nvlink within a node", &[Nvml, Cuda, ComputeMode, LinkedGpus]),
    ("probe nvlink between nodes", &[Nvml, Cuda, ComputeMode, Imex, ImexChannel]),
    ("probe bw --memory gpu", &[Adapters, Nvml, Verbs, LockedMemory, Cuda, ComputeMode, GpuDirect]),
    ("health-check", &[StateFolder]),
    ("draining and verify --live", &[Scheduler, Membership]),
];

/// A need that has no row is of hardware that the node does not have.
pub fn rows(by_node: &BTreeMap<NodeName, Vec<NeedRow>>, of_this_host: &[NeedRow]) -> Vec<CheckRow> {
    let mut rows = Vec::new();
    for (check, needs) in CHECKS {
        let mut runs_on = Vec::new();
        let mut stopped = BTreeMap::<_, Vec<_>>::new();
        for (node, own) in by_node {
            let unmet = [Launcher].iter().chain(needs).find_map(|&need| {
                let row = own.iter().chain(of_this_host).find(|row| row.need == need);
                row.is_none_or(|row| row.lack.is_some()).then_some((need, row.is_some()))
            });
            match unmet {
                None => runs_on.push(node.clone()),
                Some(why) => stopped.entry(why).or_default().push(node.clone()),
            }
        }
        let stopped =
            stopped.into_iter().map(|((need, applies), nodes)| Stopped { need, applies, nodes });
        rows.push(CheckRow { check, runs_on, stopped: stopped.collect() });
    }
    rows
}
