//! How well a fault in the readings explains the log.

use super::context::JobContext;
use super::routed::Position;
use super::suspect::{LIKELY, PLAUSIBLE, SURE};
use super::timing::Timing;
use crate::import::log::event::Kind;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::rules::{self, Cause, Harm};
use crate::rules::fault::{Fault, Measure};
use crate::rules::routes;
use crate::verdict::silences::covers;

/// The share of a score for being on the very port that the log names.
const ON_THE_PORT: u32 = 50;

impl JobContext<'_> {
    pub fn has_symptom_of(&self, fault: &Fault) -> bool {
        self.kinds.keys().any(|kind| is_symptom(*kind, fault))
    }

    pub fn timing(&self, fault: &Fault, is_fresh: bool) -> Timing {
        if self.without_log {
            Timing::Lasting
        } else {
            self.span.timing(self.fabric, fault, is_fresh)
        }
    }

    /// It is on a port that the log names, on that port's switch, or on a link between the ranks.
    pub fn is_on_the_way(&self, fault: &Fault) -> bool {
        self.nearness_by_name(fault) == Some(ON_THE_PORT)
            || self.paths.position_of(fault).is_some_and(|it| it != Position::Elsewhere)
            || self.named_switches.contains(&fault.subject)
    }

    /// None for a fault that has nothing to do with the job.
    pub fn score(&self, fault: &Fault, timing: Timing, is_fresh: bool) -> Option<u32> {
        // A handful of errors is below every limit, and so only information. It still counts if it
        // is on the port that the log names, and rose while the job ran.
        let is_telling = timing == Timing::During
            && fault.rule.sign_rank().is_some()
            && self.nearness_by_name(fault) == Some(ON_THE_PORT);
        if fault.severity == Severity::Unknown || fault.severity == Severity::Info && !is_telling {
            return None;
        }
        if self.is_hang() {
            return self.score_for_hang(fault, timing, is_fresh);
        }
        let is_current = is_fresh || timing == Timing::During;
        let score = if self.without_log || self.has_symptom_of(fault) {
            let score = self.score_as_cause(fault, is_current)?;
            if self.follows_lost_gpu(fault) { score.min(LIKELY) } else { score }
        } else if self.has(&[Kind::Unexplained]) {
            // The error is in no known form, so nothing ties the fault to it: list it, but too low
            // to decide the answer.
            self.score_as_cause(fault, is_current)?.min(PLAUSIBLE / 2)
        } else if self.first().is_none() && !timing.is_apart() {
            return self.score_as_slowdown(fault);
        } else {
            return None;
        };
        Some(match timing {
            Timing::During if score >= PLAUSIBLE => score + 1,
            Timing::Before | Timing::After => score.min(LIKELY - 10),
            Timing::LongBefore | Timing::LongAfter => score.min(PLAUSIBLE - 5),
            _ if fault.rule == &rules::LIFETIME_ERRORS => score.min(LIKELY - 10),
            Timing::During | Timing::Lasting | Timing::Near => score,
        })
    }

    /// When a GPU is lost its peers count NVLink errors, which are then an effect and not the cause.
    fn follows_lost_gpu(&self, fault: &Fault) -> bool {
        [&rules::NVLINK_ERRORS, &rules::SWITCH_ERRORS].contains(&fault.rule)
            && self.kinds.get(&Kind::GpuLost) == Some(&true)
    }

    fn score_as_cause(&self, fault: &Fault, is_fresh: bool) -> Option<u32> {
        let is_asked = self.hardware.as_ref().map(|named| covers(self.fabric, named, fault));
        let nearness = match self.nearness_by_name(fault) {
            nearness if is_asked == Some(true) => nearness.unwrap_or(0).max(40),
            Some(nearness) => nearness,
            None if is_asked == Some(false) && self.without_log => return None,
            None => match self.paths.position_of(fault) {
                Some(Position::OnTheRoute) => ON_THE_PORT - 5,
                Some(Position::OnAPath) => 30,
                Some(Position::Elsewhere) => return Some(PLAUSIBLE / 2),
                None if self.is_off_the_path(fault) || self.loses_others_packets(fault) => {
                    return Some(PLAUSIBLE / 2);
                }
                None => self.nearness_by_path(fault)?,
            },
        };
        // A cable or a switch goes on without a plane, but what was in flight on it is lost.
        let is_of_plane = [&rules::PLANE_DOWN, &rules::CHIP_GONE].contains(&fault.rule);
        let weight = match (fault.rule.harm, fault.severity) {
            _ if is_of_plane && !self.without_log && self.is_on_the_way(fault) => 15,
            (Harm::SlowsJobs | Harm::Advice | Harm::None, _) => {
                return Some(if self.without_log { nearness } else { nearness / 2 });
            }
            (Harm::InThePast, _) => 10,
            (Harm::EndsJobs, Severity::Critical) => 50,
            (Harm::EndsJobs, Severity::Info) => 20,
            (Harm::EndsJobs, _) => 40,
        };
        // From the switch's side alone, a dead adapter and a pulled cable look the same.
        let is_one_sided =
            *fault.rule == rules::PORT_DOWN && fault.nodes.iter().any(|node| self.is_unread(node));
        // A reading from before the failure is never sure: the fault may have been repaired since.
        Some(if is_fresh && !is_one_sided {
            nearness + weight
        } else {
            (nearness + weight).min(SURE - 10)
        })
    }

    fn is_unread(&self, node: &NodeName) -> bool {
        self.fabric.node(node).is_none_or(|node| node.gap.is_some())
    }

    /// For a fault on a node that the log names: highest on the very port.
    fn nearness_by_name(&self, fault: &Fault) -> Option<u32> {
        let named: Vec<_> =
            fault.nodes.iter().filter_map(|node| self.pointed.get(node.as_str())).collect();
        let mut named_ports = named.iter().copied().flatten();
        if named_ports.any(|port| fault.ports.contains(port) || fault.explains.contains(port)) {
            Some(ON_THE_PORT)
        } else if named.is_empty() {
            fault.nodes.iter().any(|node| self.involves(node)).then_some(10)
        } else if named.iter().all(|ports| !ports.is_empty()) && fault.ports.len() == 2 {
            Some(25)
        } else {
            Some(40)
        }
    }

    fn nearness_by_path(&self, fault: &Fault) -> Option<u32> {
        if fault.touches.iter().any(|node| self.pointed.contains_key(node.as_str())) {
            Some(20)
        } else if fault.nodes.is_empty() && !self.without_log {
            // Adaptive routing can take any link between switches.
            Some(10)
        } else {
            self.involved.is_empty().then_some(0)
        }
    }

    /// A bad route loses only the packets for its own adapters, and the log names none of them.
    fn loses_others_packets(&self, fault: &Fault) -> bool {
        matches!(fault.evidence.first(), Some(Measure::Route(routes::Seen::BadEntries { .. })))
            && !self.without_log
            && !fault.touches.iter().any(|node| self.pointed.contains_key(node.as_str()))
    }

    /// A bad cable that nothing in the log leads to. A leaf's uplink carries only what its own
    /// hosts send to other leaves.
    fn is_off_the_path(&self, fault: &Fault) -> bool {
        let Some(first) = self.first().filter(|_| fault.rule.sign_rank().is_some()) else {
            return false;
        };
        let ends = first.ends().filter_map(|end| end.node());
        let under = ends.filter(|node| fault.touches.contains(node)).count();
        match fault.touches.is_empty() {
            true => self.involved.is_empty() || fault.nodes.is_empty() && first.peer.is_none(),
            false => under == 2 || !fault.touches.iter().any(|node| self.involves(node)),
        }
    }
}

fn is_symptom(kind: Kind, fault: &Fault) -> bool {
    match fault.rule.cause {
        Cause::Gpu => kind.is_of_gpu(),
        _ => {
            kind.is_of_adapter()
                || matches!(
                    kind,
                    Kind::Retry
                        | Kind::Completion
                        | Kind::Connect
                        | Kind::PortUnready
                        | Kind::BadLink
                )
        }
    }
}
