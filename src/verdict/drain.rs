//! Decides whether a node is to be drained, resumed or left alone.

use jiff::Timestamp;

use super::Verdict;
use super::grounds::{Ground, Grounds};
use super::needs::Mention;
use super::nodes::NodeFaults;
use super::proof::Proof;
use crate::fabric::{Fabric, Node};
use crate::model::check::Check;
use crate::model::finding::{Blame, Severity};
use crate::model::ids::NodeName;
use crate::model::open_fault::{Lack, Need, OpenFault, Part, ProbeKind};
use crate::model::rules::Cause;
use crate::model::subject::Subject;
use crate::rules::fault::Fault;

/// How a scheduler has a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    /// A drain would overwrite no one else's state or reason.
    In,
    Drained(Drain),
    /// Someone else has taken it out, or has put a reason on it.
    Claimed,
}

/// One of a health check's own.
#[derive(Clone, Debug, PartialEq)]
pub struct Drain {
    pub grounds: Grounds,
    pub since: Option<Timestamp>,
    /// The scheduler waits for the node to reboot or to register, and cannot resume it meanwhile.
    pub is_unsettled: bool,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Drain(Grounds),
    /// It is ours already, and the grounds now name a new fault too.
    Restate(Grounds),
    Resume,
    /// It stays drained for this fault, until that is proved gone or acknowledged.
    Hold(Box<OpenFault>, Lack),
    /// It has a critical fault or our drain, and is left as it is.
    Leave(Why),
    Nothing,
}

#[derive(Debug, PartialEq)]
pub enum Why {
    StillAtFault,
    NotCheckedInFull,
    NotOurs,
    Unsettled,
    JustBooted,
    MayBeShared { id: &'static str, sightings: u32 },
}

/// How much of the scheduler's cluster a check has read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// There are other nodes, and it has watched neither them nor their switches.
    Alone,
    Part,
    Whole,
}

/// One health check's view of the cluster.
pub struct Policy<'a, 'v> {
    fabric: &'a Fabric<'a>,
    node_faults: NodeFaults<'v>,
    proof: Proof<'a, 'v>,
    view: View,
}

/// The faults that a drain stands for. None if it names one that this release does not know.
fn mentions<'m>(node: &'m NodeName, drain: &Drain, fabric: &Fabric) -> Option<Vec<Mention<'m>>> {
    // The scheduler's clock may be ahead of this one, and what was read just now is after any drain.
    let seen_at = [drain.since, fabric.snapshot.provenance.live_since].into_iter().flatten().min();
    let grounds = drain.grounds.0.iter();
    grounds
        .map(|it| {
            Some(Mention {
                rule: it.rule()?,
                node,
                severity: Severity::Critical,
                by_sweep: it.by_sweep,
                seen_at,
            })
        })
        .collect()
}

impl<'a, 'v> Policy<'a, 'v> {
    /// `drained` holds every node of the fabric that a health check has drained.
    pub fn new(
        fabric: &'a Fabric<'a>,
        verdict: &'v Verdict,
        drained: &[(&NodeName, &Drain)],
        view: View,
    ) -> Self {
        let mentioned = drained
            .iter()
            .flat_map(|(node, drain)| mentions(node, drain, fabric).unwrap_or_default());
        let open = Vec::from_iter(mentioned.map(|it| it.open_fault(&fabric.settings.limits)));
        let proof = Proof::new(fabric, &verdict.coverage, &open);
        Self {
            fabric,
            node_faults: NodeFaults::new(verdict),
            proof: if view == View::Whole { proof.of_the_whole_fleet() } else { proof },
            view,
        }
    }

    /// Only a fault that shows now drains a node. One that is merely open keeps it drained.
    pub fn decide(&self, node: &Node, service: &Service) -> Decision {
        let mut faults =
            Vec::from_iter(self.node_faults.calling_for_drain(node.name).filter(|fault| {
                fault.severity == Severity::Critical
                    && fault.blame != Some(Blame::CannotTell)
                    && fault.kept().is_none()
            }));
        faults.sort_by_key(|fault| {
            (!fault.rule.hides_when_idle(), fault.may_be_shared, fault.rule.sign_rank())
        });
        let certain = faults.iter().filter(|fault| self.is_certain(node, fault)).map(|fault| {
            Ground { id: fault.rule.id.to_owned(), by_sweep: fault.needs_sweep(self.fabric) }
        });
        let has_just_booted = node
            .uptime_s()
            .is_some_and(|uptime_s| uptime_s < self.fabric.settings.limits.boot_grace_s);
        match (service, faults.first()) {
            (Service::Drained(drain), Some(_)) => match drain.grounds.clone().with(certain) {
                new if new != drain.grounds => Decision::Restate(new),
                _ => Decision::Leave(Why::StillAtFault),
            },
            (Service::Drained(_), None) if self.node_faults.is_spared(node.name) => {
                Decision::Leave(Why::StillAtFault)
            }
            (Service::Drained(drain), None) if drain.is_unsettled => {
                Decision::Leave(Why::Unsettled)
            }
            (Service::Drained(drain), None) => self.release(node, drain),
            (Service::In | Service::Claimed, None) => Decision::Nothing,
            (Service::Claimed, Some(_)) => Decision::Leave(Why::NotOurs),
            (Service::In, Some(_)) if has_just_booted => Decision::Leave(Why::JustBooted),
            (Service::In, Some(first)) => match Grounds::default().with(certain) {
                grounds if grounds.0.is_empty() => Decision::Leave(Why::MayBeShared {
                    id: first.rule.id,
                    sightings: sightings(node, first),
                }),
                grounds => Decision::Drain(grounds),
            },
        }
    }

    /// A fault that an outage could have caused must last. A link-down is one of those when no
    /// neighbour is in view, since the neighbours' own checks need time to report theirs.
    fn is_certain(&self, node: &Node, fault: &Fault) -> bool {
        let has_link_down = matches!(&fault.subject, Subject::Link(cable) if self.fabric.link_downs().by_cable.contains_key(cable));
        let may_be_shared = fault.may_be_shared
            || self.view == View::Alone
                && has_link_down
                && fault.rule.cause == Cause::CableOrSwitch;
        !may_be_shared
            || f64::from(sightings(node, fault)) >= self.fabric.settings.limits.drain_sightings
    }

    fn release(&self, node: &Node, drain: &Drain) -> Decision {
        let has_gap =
            self.node_faults.own(node.name).any(|fault| fault.severity == Severity::Unknown);
        let Some(mentions) = mentions(node.name, drain, self.fabric).filter(|_| !has_gap) else {
            return Decision::Leave(Why::NotCheckedInFull);
        };
        let faults = Vec::from_iter(mentions.iter().map(|mention| self.to_prove(node, mention)));
        if mentions
            .iter()
            .zip(&faults)
            .any(|(mention, fault)| self.proof.meets(&mention.glance(), fault).is_err())
        {
            return Decision::Leave(Why::NotCheckedInFull);
        }
        // What the state keeps with its figures, and a lesser fault where the drain's was.
        let is_a_ground = |fault: &Fault| {
            faults.iter().any(|it| it.rule().is_some_and(|rule| rule.needs == fault.rule.needs))
        };
        for fault in self.node_faults.own(node.name).filter(|fault| fault.silence.is_none()) {
            match fault.kept() {
                Some(kept) if fault.severity == Severity::Critical || is_a_ground(fault) => {
                    return Decision::Hold(Box::new(kept.fault.clone()), kept.lack);
                }
                None if fault.rule.hides_when_idle()
                    && fault.rule.cause != Cause::Switch
                    && is_a_ground(fault) =>
                {
                    return Decision::Leave(Why::StillAtFault);
                }
                Some(_) | None => {}
            }
        }
        for fault in faults.into_iter().filter(|_| !self.fabric.past.is_acknowledged) {
            if let Err(lack) = self.proof.prove_gone(&fault) {
                return Decision::Hold(Box::new(fault), lack);
            }
        }
        Decision::Resume
    }

    fn to_prove(&self, node: &Node, mention: &Mention) -> OpenFault {
        let rule = mention.rule;
        let mut fault = mention.open_fault(&self.fabric.settings.limits);
        // The node's state has had the fault with its figures, and keeps it until they are met.
        let has_figures = node.check_state.is_some_and(|state| state.found.contains(rule.id));
        if has_figures || self.fabric.past.forgets_hardware && !rule.hides_when_idle() {
            fault.needs.retain(|need| !matches!(need, Need::Yardstick(_) | Need::Quiet(_)));
        }
        // A job that runs on while its node drains can be quiet by chance, and nobody has been there.
        if rule.hides_when_idle() && matches!(rule.needs, Check::Counters | Check::Icrc) {
            fault.needs.push(Need::Probes {
                kind: ProbeKind::Bandwidth,
                at: Part::Node(node.name.clone()),
                soak_s: 0.0,
            });
        }
        fault
    }
}

fn sightings(node: &Node, fault: &Fault) -> u32 {
    node.check_state.map_or(1, |state| state.sightings_with_this(fault.rule.id))
}
