//! Decides whether a node is to be drained, resumed or left alone.

pub mod reason;
pub mod witness;

use jiff::Timestamp;

use crate::fabric::{Fabric, Node};
use crate::model::check::Check;
use crate::model::finding::{Blame, Severity};
use crate::model::rules::{Cause, Rule};
use crate::model::scheduler::{NodeState, Roster};
use crate::model::subject::Subject;
use crate::rules::fault::Fault;
use crate::verdict::Verdict;
use crate::verdict::nodes::Troubles;
use crate::verdict::proof::{Sought, has_passed_probes, knows_what_to_expect};
use reason::{Ground, Reason};

#[derive(Debug, PartialEq)]
pub enum Decision {
    Drain(Reason),
    /// It is ours already, and the reason changes to one that also names a new fault.
    Restate(Reason),
    Resume,
    /// It stays drained for the finding with this id until it is probed or acknowledged.
    Hold(String),
    /// It has a critical fault or our drain, and is left as it is.
    Leave(Why),
    Nothing,
}

#[derive(Debug, PartialEq)]
pub enum Why {
    StillAtFault,
    NotCheckedInFull,
    /// Someone else has given it this state.
    NotOurs(String),
    /// Slurm has it in this state, from which a node cannot be resumed.
    Unsettled(String),
    JustBooted,
    MayBeShared {
        id: &'static str,
        sightings: u32,
    },
}

pub fn count_ours(roster: &Roster) -> usize {
    let taken_out = roster.0.values().filter(|node| node.is_taken_out());
    taken_out.filter(|node| node.reason.starts_with(reason::PREFIX.trim_end())).count()
}

/// Whether a drain would overwrite no one else's state or reason. A reason of ours may be left on
/// a node that is back in service: by Slurm 24.11 with no accounting, or by powering it down.
pub fn is_unclaimed(node: &NodeState) -> bool {
    !node.is_taken_out() && (node.reason.is_empty() || Reason::parse(&node.reason).is_some())
}

/// One health check's view of the cluster.
pub struct Policy<'a> {
    pub fabric: &'a Fabric<'a>,
    pub verdict: &'a Verdict,
    pub troubles: Troubles<'a>,
    /// Slurm has other nodes, and this check has watched neither them nor their switches.
    pub is_alone: bool,
    /// The operator says that the repair is done.
    pub is_acknowledged: bool,
}

impl Policy<'_> {
    pub fn decide(&self, node: &Node, slurm: &NodeState) -> Decision {
        let critical = self
            .troubles
            .calling_for_drain(node.name)
            .filter(|fault| fault.severity == Severity::Critical);
        let mut faults: Vec<_> =
            critical.filter(|fault| fault.blame != Some(Blame::CannotTell)).collect();
        faults.sort_by_key(|fault| {
            (!fault.rule.hides_when_idle(), fault.may_be_shared, fault.rule.sign_rank())
        });
        let certain = faults
            .iter()
            .filter(|fault| self.is_certain(node, fault))
            .map(|fault| self.ground(fault));
        match (Reason::parse(&slurm.reason).filter(|_| slurm.is_taken_out()), faults.first()) {
            (Some(old), Some(_)) => match old.clone().with(certain) {
                new if new != old => Decision::Restate(new),
                _ => Decision::Leave(Why::StillAtFault),
            },
            (Some(_), None) if self.troubles.is_spared(node.name) => {
                Decision::Leave(Why::StillAtFault)
            }
            (Some(_), None) if slurm.is_unsettled() => {
                Decision::Leave(Why::Unsettled(slurm.state.clone()))
            }
            (Some(old), None) => self.release(node, &old, slurm.since),
            (None, None) => Decision::Nothing,
            (None, Some(_)) if !is_unclaimed(slurm) => {
                Decision::Leave(Why::NotOurs(slurm.state.clone()))
            }
            (None, Some(_))
                if node.uptime_s().is_some_and(|uptime_s| {
                    uptime_s < self.fabric.settings.limits.boot_grace_s
                }) =>
            {
                Decision::Leave(Why::JustBooted)
            }
            (None, Some(first)) => match Reason::default().with(certain) {
                reason if reason.grounds.is_empty() => Decision::Leave(Why::MayBeShared {
                    id: first.rule.id,
                    sightings: sightings(node, first),
                }),
                reason => Decision::Drain(reason),
            },
        }
    }

    /// A fault that an outage could have caused must last. A link-down is one of those when no
    /// neighbour is in view, since the neighbours' own checks need time to report theirs.
    fn is_certain(&self, node: &Node, fault: &Fault) -> bool {
        let has_link_down = matches!(&fault.subject, Subject::Link(cable) if self.fabric.link_downs().by_cable.contains_key(cable));
        let may_be_shared = fault.may_be_shared
            || self.is_alone && has_link_down && fault.rule.cause == Cause::CableOrSwitch;
        !may_be_shared
            || f64::from(sightings(node, fault)) >= self.fabric.settings.limits.drain_sightings
    }

    fn ground(&self, fault: &Fault) -> Ground {
        Ground { id: fault.rule.id.to_owned(), by_sweep: fault.needs_sweep(self.fabric) }
    }

    fn release(&self, node: &Node, reason: &Reason, drained_at: Option<Timestamp>) -> Decision {
        let has_gap = self.troubles.own(node.name).any(|fault| fault.severity == Severity::Unknown);
        if has_gap || !reason.grounds.iter().all(|ground| self.could_see(node, ground, drained_at))
        {
            return Decision::Leave(Why::NotCheckedInFull);
        }
        let unproved = reason.grounds.iter().find(|ground| {
            ground.rule().is_some_and(|rule| !self.is_proved_gone(node, rule, drained_at))
        });
        match unproved.filter(|_| !self.is_acknowledged) {
            Some(ground) => Decision::Hold(ground.id.clone()),
            None => Decision::Resume,
        }
    }

    /// Whether this check has looked where the fault was, since the drain.
    fn could_see(&self, node: &Node, ground: &Ground, drained_at: Option<Timestamp>) -> bool {
        let Some(rule) = ground.rule() else { return false };
        // Slurm's clock may be ahead of this one, and what was read just now is after any drain.
        let since =
            [drained_at, self.fabric.snapshot.arrival.live_since].into_iter().flatten().min();
        // Quiet counters on an idle link prove nothing, so one reading is enough here. `release`
        // then asks for probes or for the operator's word.
        let check = if rule.hides_when_idle() { rule.needs.at_a_glance() } else { rule.needs };

        self.verdict.could_see(self.fabric, &Sought::new(check, node.name).since(since)).is_ok()
            && (!ground.by_sweep
                || self.is_acknowledged
                || self.verdict.sees_far_ends(self.fabric, node, rule.needs, since))
    }

    fn is_proved_gone(&self, node: &Node, rule: &Rule, drained_at: Option<Timestamp>) -> bool {
        if !rule.hides_when_idle() {
            return knows_what_to_expect(rule, node, has_yardstick(node, rule, drained_at));
        }
        if matches!(rule.needs, Check::Copies | Check::GpuProbes) {
            let sought = Sought::new(rule.needs, node.name).since(drained_at);
            return drained_at.is_some()
                && self.verdict.could_see(self.fabric, &sought).is_ok()
                && self.troubles.around(node.name).next().is_none();
        }
        // An InfiniBand probe says nothing of NVLink.
        let Some(since) = drained_at.filter(|_| rule.cause != Cause::Gpu) else { return false };
        let was_watched = rule.needs == Check::Probes
            || self
                .verdict
                .could_see(self.fabric, &Sought::new(rule.needs, node.name).since(Some(since)))
                .is_ok();
        was_watched
            && self.troubles.own(node.name).next().is_none()
            && has_passed_probes(self.fabric, node, since)
    }
}

fn sightings(node: &Node, fault: &Fault) -> u32 {
    node.memory.map_or(1, |memory| memory.sightings_with_this(fault.rule.id))
}

/// Whether it is known what the node should have. What it recorded as normal after the drain does
/// not count, since the fault may have been part of it.
fn has_yardstick(node: &Node, rule: &Rule, drained_at: Option<Timestamp>) -> bool {
    match node.memory {
        Some(memory) => memory.learnt.is_none_or(|learnt| {
            drained_at.is_some_and(|drain| learnt.as_second() <= drain.as_second())
        }),
        None if rule.cause == Cause::Gpu => node.expected.gpus.is_some(),
        None => node.expected.ports_known,
    }
}
