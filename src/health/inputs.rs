//! Rules about the inputs themselves: what could not be read.

use super::Verdict;
use crate::fabric::Fabric;
use crate::model::finding::{Finding, Severity};
use crate::model::rules;

pub fn gaps(fabric: &Fabric, verdict: &mut Verdict) {
    for gap in &fabric.snapshot.gaps {
        let Some(file) = &gap.file else { continue };
        let text = format!("{file}: {}", gap.reason);
        let finding = Finding::new(&rules::INPUT_UNREADABLE, Severity::Unknown, text);
        verdict.add(finding.on(&gap.node).saw(file, &gap.reason, "a whole file of a known format"));
    }
    if fabric.snapshot.interrupted {
        verdict.add(
            Finding::new(
                &rules::INTERRUPTED,
                Severity::Unknown,
                "the run was stopped before its end",
            )
            .saw("run", "a signal", "its end"),
        );
    }
    // A later sweep makes up for one that failed.
    let swept = fabric.wiring.sweeps().filter_map(|subnet| subnet.time()).max();
    for gap in fabric.snapshot.gaps.iter().filter(|gap| gap.is_of_sweep() && gap.time >= swept) {
        let finding = Finding::new(
            &rules::SWEEP_FAILED,
            Severity::Unknown,
            format!("cannot sweep: {}", gap.reason),
        );
        verdict.add(finding.saw("sweep", &gap.reason, "a port that sends management datagrams"));
    }
    for node in &fabric.nodes {
        let Some(gap) = node.gap.filter(|gap| gap.file.is_none()) else { continue };
        // Without the node's own name, the same cause on many nodes folds into one finding.
        let cause = gap.reason.replace(&format!(" {}", node.name), " NODE");
        let finding = Finding::new(
            &rules::NODE_UNREACHABLE,
            Severity::Unknown,
            format!("no answer: {cause}"),
        );
        verdict.add(finding.on([node.name]).saw(node.name, &gap.reason, "an answer"));
    }
}
