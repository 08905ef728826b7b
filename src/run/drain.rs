//! Drains and resumes nodes in a scheduler, within the cap.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::fabric::Fabric;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::limits::Limits;
use crate::model::open_fault::{Lack, OpenFault};
use crate::model::rules;
use crate::past::state::CheckState;
use crate::report::DrainAction;
use crate::scheduler::{self, Member, Members, NoAnswer, Notes, Scheduler, witness};
use crate::verdict::Verdict;
use crate::verdict::drain::{Decision, Policy, Service, View, Why};
use crate::verdict::grounds::Grounds;
use crate::words::finding::Finding;
use crate::words::{self, Account};

/// All the nodes check at the same moment, so they take turns to drain themselves.
const TURNS: usize = 64;
const TURN: Duration = Duration::from_millis(100);

enum Outcome {
    Drained(String),
    Resumed,
    Left(String),
}

/// A note that cannot be set only costs the neighbours one witness.
pub fn publish_flaps(
    scheduler: &dyn Scheduler,
    states: &BTreeMap<NodeName, CheckState>,
    notes: &Notes,
) {
    for (node, state) in states {
        let wanted = witness::comment(&state.flaps);
        if notes.get(node).is_some_and(|old| witness::is_free(old) && *old != wanted) {
            let _ = scheduler.set_note(node, &wanted);
        }
    }
}

/// One check's turn at the scheduler.
pub struct Draining<'s> {
    pub scheduler: &'s dyn Scheduler,
    /// The nodes that were read just now.
    pub live: &'s BTreeSet<NodeName>,
    pub sees_no_neighbour: bool,
    pub limits: &'s Limits,
}

impl Draining<'_> {
    /// Adds its own findings to the account. It stops at the first thing that gets no answer.
    pub fn apply<'a>(
        &self,
        fabric: &'a Fabric<'a>,
        verdict: &Verdict,
        account: &mut Account,
    ) -> Vec<DrainAction> {
        let mut actions = Vec::new();
        let mut findings = Vec::new();
        if let Err(why) = self.each_node(fabric, verdict, &mut actions, &mut findings) {
            let text = format!("stopped draining and resuming: {why}");
            let finding = Finding::new(&rules::SLURM_SILENT, Severity::Unknown, text);
            findings.push(finding.saw(self.scheduler.name(), why, "an answer"));
        }
        account.add(findings, fabric.settings);
        actions
    }

    fn each_node<'a>(
        &self,
        fabric: &'a Fabric<'a>,
        verdict: &Verdict,
        actions: &mut Vec<DrainAction>,
        held: &mut Vec<Finding>,
    ) -> Result<(), NoAnswer> {
        let members = self.scheduler.members()?;
        let read = fabric
            .answering()
            .map(|node| (node, scheduler::find(&members, node.name, |it: &Member| &it.host)));
        let read = Vec::from_iter(read);
        let mut drained = Vec::new();
        for (node, member) in &read {
            if let Some((_, Member { service: Service::Drained(drain), .. })) = member {
                drained.push((node.name, drain));
            }
        }
        let is_alone =
            self.sees_no_neighbour && members.len() >= self.limits.shared_cause_links as usize;
        let view = if is_alone {
            View::Alone
        } else if read.iter().filter(|(_, member)| member.is_some()).count() >= members.len() {
            View::Whole
        } else {
            View::Part
        };
        let policy = Policy::new(fabric, verdict, &drained, view);
        for (node, member) in read.iter().filter(|(node, _)| self.live.contains(node.name)) {
            let outcome =
                match member.map(|(name, it)| (name, it, policy.decide(node, &it.service))) {
                    None => Outcome::Left(format!("{} has no such node", self.scheduler.name())),
                    Some((.., Decision::Nothing)) => continue,
                    Some((_, member, Decision::Leave(why))) => {
                        Outcome::Left(self.why_left(&why, member))
                    }
                    Some((.., Decision::Hold(fault, lack))) => {
                        held.push(unproved(node.name, &fault, lack));
                        Outcome::Left("it waits for proof or an acknowledgement".into())
                    }
                    Some((name, _, Decision::Resume)) => self.resume(node.name, name, held)?,
                    Some((name, _, Decision::Restate(grounds))) => {
                        Outcome::Drained(self.scheduler.drain(name, &grounds)?)
                    }
                    Some((name, _, Decision::Drain(grounds))) => {
                        self.drain(name, &grounds, &members)?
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

    /// `member` is the scheduler's name for the node. The result is read back.
    fn resume(
        &self,
        node: &NodeName,
        member: &NodeName,
        held: &mut Vec<Finding>,
    ) -> Result<Outcome, NoAnswer> {
        self.scheduler.resume(member)?;
        let Some(Member { state, .. }) =
            self.scheduler.members()?.remove(member).filter(|it| it.is_out)
        else {
            return Ok(Outcome::Resumed);
        };
        let scheduler = self.scheduler.name();
        let text = format!("its fault is gone, but {scheduler} still has it as {state}");
        let finding = Finding::new(&rules::DRAIN_HELD, Severity::Warning, text).on([node]);
        held.push(finding.saw(node, &state, "idle").action(self.scheduler.how_to_return(member)));
        Ok(Outcome::Left(format!("its fault is gone, but {scheduler} has it as {state}")))
    }

    fn why_left(&self, why: &Why, Member { state, .. }: &Member) -> String {
        match why {
            Why::StillAtFault => "it is drained, and still at fault".into(),
            Why::NotCheckedInFull => "it is drained, and could not be checked in full".into(),
            Why::NotOurs => format!("it is {state} for another reason"),
            Why::Unsettled => {
                format!("it is drained, and {} has it as {state}", self.scheduler.name())
            }
            Why::JustBooted => "it has only just booted".into(),
            Why::MayBeShared { id, sightings } => format!(
                "{id} can hit many nodes at once, and has been seen {sightings} of {} times (--state counts them)",
                self.limits.drain_sightings
            ),
        }
    }

    /// A scheduler cannot count and drain in one step. So a check counts again after its own drain, and
    /// takes that back if the cap is passed: the last of those that keep theirs has seen all the others.
    fn drain(
        &self,
        node: &NodeName,
        grounds: &Grounds,
        first_seen: &Members,
    ) -> Result<Outcome, NoAnswer> {
        let cap = self.limits.drain_cap as usize;
        let capped =
            Outcome::Left(format!("the cap of {cap} drained nodes is reached (drain_cap)"));
        if count_ours(first_seen) >= cap {
            return Ok(capped);
        } else if self.live.len() == 1 {
            std::thread::sleep(TURN * (first_seen.range(..node).count() % TURNS) as u32);
        }
        let before = self.scheduler.members()?;
        if count_ours(&before) >= cap {
            return Ok(capped);
        } else if before.get(node).is_none_or(|member| member.service != Service::In) {
            return Ok(Outcome::Left("it was drained for another reason meanwhile".into()));
        }
        let reason = self.scheduler.drain(node, grounds)?;
        let after = self.scheduler.members()?;
        let is_still_ours = matches!(after.get(node), Some(Member { service: Service::Drained(drain), .. }) if drain.grounds == *grounds);
        if count_ours(&after) > cap && is_still_ours {
            return self.scheduler.resume(node).map(|()| capped);
        }
        Ok(Outcome::Drained(reason))
    }
}

fn count_ours(members: &Members) -> usize {
    members.values().filter(|member| member.counts_against_cap).count()
}

fn unproved(node: &NodeName, fault: &OpenFault, lack: Lack) -> Finding {
    let finding = Finding::new(
        &rules::DRAIN_HELD,
        Severity::Warning,
        format!("stays drained for {}", fault.id),
    );
    let finding = finding.on([node]).saw(
        node,
        format!("not proved gone: {}", words::open::lack(lack)),
        "proof of a repair",
    );
    let Some(command) = words::open::command(fault, lack) else { return finding };
    finding.action(format!(
        "Say that it is repaired with check --drain --acknowledge, or give check --drain --from the snapshot of: {command}"
    ))
}
