//! When Slurm ends a job, every call to its nodes fails. That says nothing of them or of their peers.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Run;
use crate::model::ids::NodeName;
use crate::model::snapshot::Snapshot;

/// Probes and copies are kept in the order of their times, so only the last are looked at.
fn nodes_with_failures(snapshot: &Snapshot, since: Timestamp) -> BTreeSet<&NodeName> {
    let mut nodes = BTreeSet::new();
    for gap in snapshot.gaps.iter().filter(|gap| gap.time >= Some(since)) {
        nodes.extend(&gap.node);
    }
    for gap in snapshot.gpu_gaps.iter().filter(|gap| gap.time >= since) {
        nodes.insert(&gap.gpu.node);
    }
    for probe in snapshot.probes.iter().rev().take_while(|probe| probe.time >= since) {
        if probe.error.is_some() {
            nodes.extend([&probe.from.node, &probe.to.node]);
        }
    }
    for copy in snapshot.copies.iter().rev().take_while(|copy| copy.time >= since) {
        if copy.error.is_some() {
            nodes.extend(copy.ends().map(|gpu| &gpu.node));
        }
    }
    nodes
}

impl Run<'_> {
    /// After one step of the run, which began at `since`. What that step gave of a node whose job has
    /// ended becomes one gap. Earlier results stand.
    pub(super) fn excuse_withdrawn(&mut self, since: Timestamp) {
        let withdrawn = self.context.cluster.withdrawn(&nodes_with_failures(&self.snapshot, since));
        if withdrawn.is_empty() {
            return;
        }
        let Snapshot { gaps, gpu_gaps, probes, copies, .. } = &mut self.snapshot;
        gaps.retain(|gap| {
            gap.time < Some(since) || gap.node.as_ref().is_none_or(|it| !withdrawn.contains_key(it))
        });
        gpu_gaps.retain(|gap| gap.time < since || !withdrawn.contains_key(&gap.gpu.node));
        probes.retain(|probe| {
            let ends = [&probe.from.node, &probe.to.node];
            probe.time < since || ends.iter().all(|node| !withdrawn.contains_key(node))
        });
        copies.retain(|copy| {
            copy.time < since || copy.ends().iter().all(|gpu| !withdrawn.contains_key(&gpu.node))
        });
        for (node, why) in withdrawn {
            self.lose(&node, &why);
            self.pool.give_up(node);
        }
    }
}
