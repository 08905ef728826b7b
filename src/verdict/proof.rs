//! Whether a run could have seen a fault that it did not find. This one test stands behind
//! "verified", "fixed", "resumed", and the end of a fault that a topology file has kept.

use jiff::Timestamp;

use super::Verdict;
use crate::fabric::series::Rise;
use crate::fabric::traffic::Exposure;
use crate::fabric::transfers::Role;
use crate::fabric::{Fabric, HostPort, Node};
use crate::model::check::Check;
use crate::model::limits::Limits;
use crate::model::rules::{Clears, Rule};
use crate::model::subject::{PortId, Subject};
use crate::rules::probes::Results;
use crate::rules::probes::grade::Grade;

/// A fault to be ruled out.
pub struct Sought {
    pub check: Check,
    pub subject: Subject,
    /// Only readings from this time on count.
    pub not_before: Option<Timestamp>,
    /// Every reading that it rests on, a window's first too, must be known to be recent.
    pub must_be_dated: bool,
    pub errors: Option<OldErrors>,
}

/// Errors or flaps that a new window must be long and busy enough to show again.
pub struct OldErrors {
    /// None for a total, which has no rate.
    pub rise: Option<Rise>,
    /// What the port received meanwhile, if that is known.
    pub packets: Option<f64>,
    pub port: Option<PortId>,
    pub needs_load: bool,
}

/// Why it could not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lack {
    NotRun(Check),
    TooOld,
    TooShort {
        seconds: f64,
        needed_s: f64,
    },
    Idle,
    TrafficUnknown,
    TooFewPackets {
        packets: f64,
        needed: f64,
    },
    /// Nothing says what the subject should have, or it still has less than it should.
    NotRestored,
}

impl Sought {
    pub fn new(check: Check, subject: impl Into<Subject>) -> Self {
        Self {
            check,
            subject: subject.into(),
            not_before: None,
            must_be_dated: false,
            errors: None,
        }
    }

    pub fn since(self, not_before: Option<Timestamp>) -> Self {
        Self { not_before, ..self }
    }
}

impl Verdict {
    pub fn could_see<'a>(&self, fabric: &'a Fabric<'a>, sought: &Sought) -> Result<(), Lack> {
        let when =
            self.coverage.when(sought.check, &sought.subject).ok_or(Lack::NotRun(sought.check))?;
        let is_in_doubt =
            when.since.is_none() || fabric.is_stale(when.since) || fabric.is_clock_in_doubt();
        if fabric.is_stale(when.at)
            || when.at < sought.not_before
            || sought.must_be_dated && is_in_doubt
        {
            return Err(Lack::TooOld);
        }
        let Some(old) = &sought.errors else { return Ok(()) };
        let last_step = when
            .at
            .zip(when.since)
            .map_or(0.0, |(at, since)| at.duration_since(since).as_secs_f64());
        let of_port = old.port.as_ref().and_then(|port| fabric.exposure(port));
        enough(
            old,
            of_port.unwrap_or(Exposure { seconds: last_step, packets: None }),
            &fabric.settings.limits,
        )
    }

    /// Whether the check has run, since this time, at the switch's end of each of the node's cables.
    pub fn sees_far_ends<'a>(
        &self,
        fabric: &'a Fabric<'a>,
        node: &Node,
        check: Check,
        since: Option<Timestamp>,
    ) -> bool {
        let sees = |port| {
            self.could_see(fabric, &Sought::new(check, Subject::Port(port)).since(since)).is_ok()
        };
        let mut far_ends = node.judged_ports().map(|port| fabric.cable(port.id.clone()).second);
        far_ends.all(|far| far.is_some_and(|far| sees(far.id)))
    }
}

/// At its old rate, the fault must have been due several times over, by time and by packets.
pub fn enough(old: &OldErrors, new: Exposure, limits: &Limits) -> Result<(), Lack> {
    let is_busy = new.is_busy(limits);
    if old.needs_load && !is_busy {
        return Err(if new.packets.is_some() { Lack::Idle } else { Lack::TrafficUnknown });
    }
    let share =
        old.rise.map_or(0.0, |rise| limits.repair_expected_errors / rise.count.max(1) as f64);
    let by_rate = share * old.rise.map_or(0.0, |rise| rise.span().as_secs_f64());
    let needed_s = if is_busy { by_rate } else { by_rate.max(limits.repair_idle_s) };
    if new.seconds < needed_s {
        return Err(Lack::TooShort { seconds: new.seconds, needed_s });
    }
    match old.packets.zip(new.packets).filter(|_| old.needs_load) {
        Some((before, packets)) if packets < share * before => {
            Err(Lack::TooFewPackets { packets, needed: share * before })
        }
        _ => Ok(()),
    }
}

/// Whether something says what the node should have, where the rule needs that. Otherwise an
/// adapter that is still missing, or a port that is still down, would pass for normal.
pub fn knows_what_to_expect(rule: &Rule, node: &Node, has_yardstick: bool) -> bool {
    let has_dark_port =
        node.ports.iter().any(|port| !port.port.is_ethernet() && !port.port.has_link());
    match rule.clears {
        Clears::Inventory => has_yardstick,
        Clears::LinkUp => has_yardstick || !has_dark_port,
        Clears::Reading | Clears::Time | Clears::Traffic | Clears::Probe => true,
    }
}

/// Since this time each compute port has filled its link both ways, and none of its probes was bad.
pub fn has_passed_probes<'a>(fabric: &'a Fabric<'a>, node: &Node, since: Timestamp) -> bool {
    let results = Results::new(fabric, |probe| {
        probe.time > since
            && !probe.workload.is_latency()
            && !probe.is_loopback()
            && !fabric.is_stale(Some(probe.time))
    });
    let has_passed = |port: &HostPort, role| {
        let own = results.graded.iter().filter(|graded| *graded.transfer.port(role) == port.id);
        let mut grades = own.map(|graded| &graded.grade);
        grades.clone().all(Grade::is_pass)
            && grades.any(|grade| matches!(grade, Grade::Good) || port.adapter.software)
    };
    node.judged_ports().next().is_some()
        && node.judged_ports().all(|port| Role::BOTH.into_iter().all(|role| has_passed(port, role)))
}
