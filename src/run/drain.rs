//! Drains and resumes nodes in Slurm, within the cap.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::collect::{program, slurm};
use crate::fabric::Fabric;
use crate::health::Verdict;
use crate::health::memory::Memories;
use crate::model::finding::{Finding, Severity};
use crate::model::ids::NodeName;
use crate::model::rules;
use crate::model::scheduler::Roster;
use crate::report::DrainAction;
use crate::slurm::drain::{Decision, count_ours, decide};

const DEADLINE: Duration = Duration::from_secs(4);
/// All the nodes check at the same moment, so they take turns to drain themselves.
const TURNS: usize = 64;
const TURN: Duration = Duration::from_millis(100);

fn update(node: &NodeName, changes: &[&str]) -> Result<(), String> {
    program::output(
        "scontrol",
        &[&["update", &format!("nodename={node}")], changes].concat(),
        DEADLINE,
    )
    .map(drop)
}

/// Adds its own findings to the verdict. It stops at the first thing that Slurm does not answer.
pub fn apply(
    fabric: &Fabric,
    verdict: &mut Verdict,
    live: &BTreeSet<NodeName>,
    memories: &Memories,
    acknowledged: bool,
) -> Vec<DrainAction> {
    let (mut actions, mut held) = (Vec::new(), Vec::new());
    let result = slurm::roster(DEADLINE).and_then(|roster| {
        for node in
            fabric.nodes.iter().filter(|node| node.gap.is_none() && live.contains(node.name))
        {
            let Some((name, state)) = roster.find(node.name) else {
                actions.push(DrainAction {
                    node: node.name.clone(),
                    action: "left",
                    reason: "Slurm has no such node".into(),
                });
                continue;
            };
            let (action, reason) =
                match decide(fabric, verdict, node, memories.get(node.name), state, acknowledged) {
                    Decision::Nothing => continue,
                    Decision::Leave(why) => ("left", why),
                    Decision::Hold(id) => {
                        held.push(
                            Finding::new(
                                &rules::DRAIN_HELD,
                                Severity::Warning,
                                format!("stays drained for {id}"),
                            )
                            .on([node.name])
                            .saw(
                                node.name,
                                "no probe since",
                                "a passed probe",
                            ),
                        );
                        ("left", "it waits for a probe or an acknowledgement".into())
                    }
                    Decision::Resume => update(name, &["state=undrain"])
                        .map(|()| ("resumed", "its fault is gone".into()))?,
                    Decision::Restate(reason) => {
                        update(name, &["state=drain", &format!("reason={reason}")])
                            .map(|()| ("drained", reason))?
                    }
                    Decision::Drain(reason) => {
                        drain(fabric, name, reason, &roster, live.len() == 1)?
                    }
                };
            actions.push(DrainAction { node: node.name.clone(), action, reason });
        }
        Ok(())
    });
    let silent = result.err().map(|why| {
        Finding::new(
            &rules::SLURM_SILENT,
            Severity::Unknown,
            format!("stopped draining and resuming: {why}"),
        )
        .saw("Slurm", why, "an answer")
    });
    held.into_iter().chain(silent).for_each(|finding| verdict.add_late(finding, fabric));
    actions
}

/// Slurm cannot count and drain in one step. So a check counts again after its own drain, and
/// takes that back if the cap is passed: the last of those that keep theirs has seen all the others.
fn drain(
    fabric: &Fabric,
    node: &NodeName,
    reason: String,
    roster: &Roster,
    alone: bool,
) -> Result<(&'static str, String), String> {
    let cap = fabric.settings.limits.drain_cap as usize;
    let capped = Ok(("left", format!("the cap of {cap} drained nodes is reached (drain_cap)")));
    if count_ours(roster) >= cap {
        return capped;
    } else if alone {
        std::thread::sleep(TURN * (roster.0.range(..node).count() % TURNS) as u32);
    }
    let before = slurm::roster(DEADLINE)?;
    if count_ours(&before) >= cap {
        return capped;
    } else if before.0.get(node).is_none_or(|state| !state.reason.is_empty()) {
        return Ok(("left", "it was drained for another reason meanwhile".into()));
    }
    update(node, &["state=drain", &format!("reason={reason}")])?;
    let after = slurm::roster(DEADLINE)?;
    if count_ours(&after) > cap && after.0.get(node).is_some_and(|state| state.reason == reason) {
        return update(node, &["state=undrain"]).and(capped);
    }
    Ok(("drained", reason))
}
