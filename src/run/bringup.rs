//! The bring-up sequence: read, probe every port both ways, test the suspects again, read again.

use std::time::Duration;

use super::{Parts, Run};
use crate::collect::pair::Tuning;
use crate::fabric::Fabric;
use crate::model::probe::Workload;
use crate::plan;

impl Run<'_> {
    /// The two readings are at least `interval` apart, with the probes between them.
    pub fn bringup(&mut self, workload: Workload, tuning: &Tuning, interval: Duration) {
        self.read(Parts::Both);
        let start = self.context.cluster.now();
        let ports = self.candidates();
        self.probe(plan::pairs(&ports), true, workload, tuning);
        let retests = plan::retests(&Fabric::new(&self.snapshot, self.context.settings), &ports);
        self.probe(retests, true, workload, tuning);
        self.wait(
            interval
                .saturating_sub(self.context.cluster.now().duration_since(start).unsigned_abs()),
        );
        self.read(Parts::Both);
    }

    /// The ports that can be probed, in the order in which their nodes were given.
    pub(super) fn candidates(&self) -> Vec<plan::Candidate> {
        let fabric = Fabric::new(&self.snapshot, self.context.settings);
        self.context
            .nodes
            .iter()
            .filter_map(|name| fabric.node(name))
            .flat_map(plan::candidates)
            .collect()
    }
}
