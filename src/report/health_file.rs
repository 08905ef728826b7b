//! The report as it is saved beside a topology. A block's probes and copies are summed up, since one
//! by one they take 360 kB a rack.

use std::collections::BTreeMap;
use std::{io, mem};

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Report, json};
use crate::model::copy::{CopyPath, CopyRates, GpuCopy};
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::probe::Probe;
use crate::model::shared::Shared;

/// Of probes, and of copies. That is about 3 MB.
const MOST_LISTED: usize = 2000;

/// What was measured. The name ends in the unit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Measurement {
    HostMemoryGbps,
    GpuMemoryGbps,
    /// Each probe's median.
    HostMemoryLatencyUs,
    GpuMemoryLatencyUs,
    /// The slower of each copy's writes and reads.
    CopyWithinNodeGbPerS,
    CopyBetweenNodesGbPerS,
}

/// All the probes or copies of one kind that a block's nodes sent.
#[derive(Serialize, JsonSchema)]
pub struct ProbeSummary {
    /// Null for the nodes that are in no block.
    pub block: Option<String>,
    pub measurement: Measurement,
    pub count: usize,
    /// Those of them that failed, or could not be run.
    pub errors: usize,
    /// Of the others. Null where there are none.
    pub min: Option<f64>,
    pub median: Option<f64>,
    pub max: Option<f64>,
}

/// A probe or a copy.
struct Sample<'a> {
    /// The sender first.
    nodes: [&'a NodeName; 2],
    measurement: Measurement,
    /// None after an error.
    value: Option<f64>,
}

impl<'a> Sample<'a> {
    fn of_probe(probe: &'a Probe) -> Self {
        let latency = probe.latency_us.map(|us| us.p50);
        let (measurement, value) = match (probe.workload.is_latency(), probe.workload.is_on_gpu()) {
            (false, false) => (Measurement::HostMemoryGbps, probe.gbps),
            (false, true) => (Measurement::GpuMemoryGbps, probe.gbps),
            (true, false) => (Measurement::HostMemoryLatencyUs, latency),
            (true, true) => (Measurement::GpuMemoryLatencyUs, latency),
        };
        let value = value.filter(|_| probe.error.is_none());
        Self { nodes: [&probe.from.node, &probe.to.node], measurement, value }
    }

    fn of_copy(copy: &'a GpuCopy) -> Self {
        let measurement = match copy.path() {
            CopyPath::Peer => Measurement::CopyWithinNodeGbPerS,
            CopyPath::Fabric => Measurement::CopyBetweenNodesGbPerS,
        };
        let value = copy.measured().map(CopyRates::slower);
        Self { nodes: [&copy.gpu.node, &copy.peer.node], measurement, value }
    }

    fn is_listed(&self, suspects: &HashSet<&NodeName>) -> bool {
        self.value.is_none() || self.nodes.iter().any(|node| suspects.contains(node))
    }
}

fn summaries(report: &Report) -> Vec<ProbeSummary> {
    let mut block_of = HashMap::default();
    for block in &report.blocks {
        block_of.extend(block.nodes.iter().map(|node| (node, &block.name)));
    }
    let probes = report.probes.iter().map(Sample::of_probe);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for sample in probes.chain(report.copies.iter().map(Sample::of_copy)) {
        let block = block_of.get(sample.nodes[0]).copied();
        groups.entry((block, sample.measurement)).or_default().push(sample.value);
    }
    let summaries = groups.into_iter().map(|((block, measurement), all)| {
        let mut values = Vec::from_iter(all.iter().flatten().copied());
        values.sort_by(f64::total_cmp);
        ProbeSummary {
            block: block.cloned(),
            measurement,
            count: all.len(),
            errors: all.len() - values.len(),
            min: values.first().copied(),
            median: values.get(values.len() / 2).copied(),
            max: values.last().copied(),
        }
    });
    summaries.collect()
}

/// A finding can be on every node. Past the limit, those with an error are kept first.
fn listed<'a, T: Clone>(
    all: &'a [T],
    sample: fn(&'a T) -> Sample<'a>,
    suspects: &HashSet<&NodeName>,
) -> Shared<T> {
    let mut listed = Vec::from_iter(all.iter().filter(|it| sample(it).is_listed(suspects)));
    if listed.len() > MOST_LISTED {
        listed.sort_by_key(|it| sample(it).value.is_some());
    }
    listed.into_iter().take(MOST_LISTED).cloned().collect()
}

/// It lists in full what has an error, or an end on a node that a finding above info names or
/// touches. The report is left as it was.
pub fn render(report: &mut Report) -> io::Result<String> {
    let findings = report.findings.iter().filter(|finding| finding.severity > Severity::Info);
    let suspects = HashSet::from_iter(findings.flat_map(|it| it.nodes.iter().chain(&it.touches)));
    let probes = listed(&report.probes, Sample::of_probe, &suspects);
    let copies = listed(&report.copies, Sample::of_copy, &suspects);

    report.probe_summaries = summaries(report);
    let all_probes = mem::replace(&mut report.probes, probes);
    let all_copies = mem::replace(&mut report.copies, copies);
    let text = json::render(report, true);
    report.probes = all_probes;
    report.copies = all_copies;
    report.probe_summaries.clear();
    text
}
