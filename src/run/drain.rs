//! Drains and resumes nodes in Slurm, within the cap.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::collect::{program, slurm};
use crate::model::finding::{Finding, Severity};
use crate::model::ids::NodeName;
use crate::model::limits::Limits;
use crate::model::rules;
use crate::model::scheduler::{NodeState, Roster};
use crate::past::state::Memory;
use crate::report::DrainAction;
use crate::scheduler::slurm::drain::{Decision, Policy, Why, count_ours, is_unclaimed, witness};
use crate::words::Account;

const DEADLINE: Duration = Duration::from_secs(4);
/// All the nodes check at the same moment, so they take turns to drain themselves.
const TURNS: usize = 64;
const TURN: Duration = Duration::from_millis(100);

pub type Comments = BTreeMap<NodeName, String>;

enum Outcome {
    Drained(String),
    Resumed,
    Left(String),
}

fn roster() -> Result<Roster, program::Error> {
    slurm::roster(DEADLINE)
}

fn update(node: &NodeName, changes: &[&str]) -> Result<(), program::Error> {
    let name = format!("nodename={node}");
    program::output("scontrol", &[&["update", &name], changes].concat(), DEADLINE).map(drop)
}

/// Every node's. If Slurm does not answer there is none, and `apply` says so.
pub fn comments() -> Comments {
    slurm::comments(DEADLINE)
}

/// A comment that cannot be set only costs the neighbours one witness.
pub fn publish_flaps(memories: &BTreeMap<NodeName, Memory>, comments: &Comments) {
    for (node, memory) in memories {
        let wanted = witness::comment(&memory.flaps);
        if comments.get(node).is_some_and(|old| witness::is_free(old) && *old != wanted) {
            let _ = update(node, &[&format!("comment={wanted}")]);
        }
    }
}

/// Adds its own findings to the account. It stops at the first thing that Slurm does not answer.
pub fn apply(policy: Policy, live: &BTreeSet<NodeName>, account: &mut Account) -> Vec<DrainAction> {
    let settings = policy.fabric.settings;
    let mut actions = Vec::new();
    let mut findings = Vec::new();
    if let Err(why) = each_node(policy, live, &mut actions, &mut findings) {
        let finding = Finding::new(
            &rules::SLURM_SILENT,
            Severity::Unknown,
            format!("stopped draining and resuming: {why}"),
        );
        findings.push(finding.saw("Slurm", why, "an answer"));
    }
    account.add(findings, settings);
    actions
}

fn each_node(
    mut policy: Policy,
    live: &BTreeSet<NodeName>,
    actions: &mut Vec<DrainAction>,
    held: &mut Vec<Finding>,
) -> Result<(), program::Error> {
    let limits = &policy.fabric.settings.limits;
    let roster = roster()?;
    policy.is_alone &= roster.0.len() >= limits.shared_cause_links as usize;
    for node in policy.fabric.answering().filter(|node| live.contains(node.name)) {
        let outcome =
            match roster.find(node.name).map(|(name, state)| (name, policy.decide(node, state))) {
                None => Outcome::Left("Slurm has no such node".into()),
                Some((_, Decision::Nothing)) => continue,
                Some((_, Decision::Leave(why))) => Outcome::Left(why_left(&why, limits)),
                Some((_, Decision::Hold(id))) => {
                    let finding = Finding::new(
                        &rules::DRAIN_HELD,
                        Severity::Warning,
                        format!("stays drained for {id}"),
                    );
                    held.push(finding.on([node.name]).saw(
                        node.name,
                        "no probe since",
                        "a passed probe",
                    ));
                    Outcome::Left("it waits for a probe or an acknowledgement".into())
                }
                Some((name, Decision::Resume)) => match undrain(name)? {
                    None => Outcome::Resumed,
                    Some(state) => {
                        held.push(still_out(node.name, name, &state));
                        Outcome::Left(format!("its fault is gone, but Slurm has it as {state}"))
                    }
                },
                Some((name, Decision::Restate(reason))) => {
                    update(name, &["state=drain", &format!("reason={reason}")])?;
                    Outcome::Drained(reason.to_string())
                }
                Some((name, Decision::Drain(reason))) => {
                    drain(name, reason.to_string(), &roster, live.len() == 1, limits)?
                }
            };
        let (action, reason) = match outcome {
            Outcome::Drained(reason) => ("drained", reason),
            Outcome::Resumed => ("resumed", "its fault is gone".into()),
            Outcome::Left(why) => ("left", why),
        };
        actions.push(DrainAction { node: node.name.clone(), action, reason });
    }
    Ok(())
}

/// Gives the node's state if it is still out. `undrain` leaves a down node down, and exits 0.
/// `resume` would bring it back, but that is for the site's ReturnToService or a person to decide.
fn undrain(node: &NodeName) -> Result<Option<String>, program::Error> {
    update(node, &["state=undrain"])?;
    Ok(roster()?.0.remove(node).filter(NodeState::is_taken_out).map(|node| node.state))
}

fn still_out(node: &NodeName, in_slurm: &NodeName, state: &str) -> Finding {
    let text = format!("its fault is gone, but Slurm still has it as {state}");
    Finding::new(&rules::DRAIN_HELD, Severity::Warning, text)
        .on([node])
        .saw(node, state, "idle")
        .action(format!(
            "See why with sinfo -R, then run: scontrol update nodename={in_slurm} state=resume"
        ))
}

fn why_left(why: &Why, limits: &Limits) -> String {
    match why {
        Why::StillAtFault => "it is drained, and still at fault".into(),
        Why::NotCheckedInFull => "it is drained, and could not be checked in full".into(),
        Why::NotOurs(state) => format!("it is {state} for another reason"),
        Why::Unsettled(state) => format!("it is drained, and Slurm has it as {state}"),
        Why::JustBooted => "it has only just booted".into(),
        Why::MayBeShared { id, sightings } => format!(
            "{id} can hit many nodes at once, and has been seen {sightings} of {} times (--state counts them)",
            limits.drain_sightings
        ),
    }
}

/// Slurm cannot count and drain in one step. So a check counts again after its own drain, and
/// takes that back if the cap is passed: the last of those that keep theirs has seen all the others.
fn drain(
    node: &NodeName,
    reason: String,
    first_seen: &Roster,
    takes_turns: bool,
    limits: &Limits,
) -> Result<Outcome, program::Error> {
    let cap = limits.drain_cap as usize;
    let capped = Outcome::Left(format!("the cap of {cap} drained nodes is reached (drain_cap)"));
    if count_ours(first_seen) >= cap {
        return Ok(capped);
    } else if takes_turns {
        std::thread::sleep(TURN * (first_seen.0.range(..node).count() % TURNS) as u32);
    }
    let before = roster()?;
    if count_ours(&before) >= cap {
        return Ok(capped);
    } else if before.0.get(node).is_none_or(|state| !is_unclaimed(state)) {
        return Ok(Outcome::Left("it was drained for another reason meanwhile".into()));
    }
    update(node, &["state=drain", &format!("reason={reason}")])?;
    let after = roster()?;
    if count_ours(&after) > cap && after.0.get(node).is_some_and(|state| state.reason == reason) {
        return update(node, &["state=undrain"]).map(|()| capped);
    }
    Ok(Outcome::Drained(reason))
}
