//! What was counted between two runs, which neither shows by itself.

use foldhash::HashSet;

use super::earlier::{Mark, marks};
use crate::fabric::Fabric;
use crate::model::finding::Severity;
use crate::model::rules::{Cause, LINK_FLAP};
use crate::rules::fault::{Fault, Measure};

/// Reseating both ends, cleaning them and then changing the cable take its link down this often.
const LINK_DOWNS_OF_A_REPAIR: u64 = 5;

/// A repair can take a neighbour's link down once at each end.
const LINK_DOWNS_OF_WORK_NEARBY: u64 = 2;

#[derive(Default)]
pub struct Between {
    /// Of parts that had no fault.
    pub arisen: Vec<Fault>,
    /// Cables that had one, and have gone down more often than a repair explains. That may have been
    /// before the repair, so it raises what the proof needs, and is no new fault.
    pub flapped: Vec<Fault>,
}

/// A fault's own marks, and those of the cables that it explains.
pub fn marks_with_cables<'a>(fault: &Fault, fabric: &'a Fabric<'a>) -> Vec<Mark> {
    let mut marks = marks(fault, fabric);
    marks.extend(fault.members().iter().flat_map(|member| self::marks(member, fabric)));
    marks
        .extend(fault.explains.iter().map(|port| Mark::Cable(fabric.cable(port.clone()).first.id)));
    marks
}

/// A fault of counters that rose by more than work on the cluster explains.
pub struct Risen {
    pub fault: Fault,
    marks: Vec<Mark>,
    /// Its cable has gone down more often than a repair explains.
    pub has_flapped: bool,
}

impl Risen {
    /// The fault is one of a fabric whose windows span both runs.
    pub fn of<'a>(fault: Fault, across: &'a Fabric<'a>) -> Option<Self> {
        let count = fault.evidence.iter().filter_map(Measure::rise).map(|rise| rise.count).max()?;
        let may_be_work =
            fault.rule.cause == Cause::CableOrSwitch && count <= LINK_DOWNS_OF_WORK_NEARBY;
        let least = if may_be_work { Severity::Critical } else { Severity::Warning };
        (fault.severity >= least).then(|| Self {
            marks: marks_with_cables(&fault, across),
            has_flapped: *fault.rule == LINK_FLAP && count > LINK_DOWNS_OF_A_REPAIR,
            fault,
        })
    }

    /// On a part that is `known` to have had a fault, errors may be from before its repair.
    pub fn is_new(&self, known: &HashSet<Mark>) -> bool {
        !self.marks.iter().any(|mark| known.contains(mark))
    }
}

pub fn between<'a>(across: &'a Fabric<'a>, faults: Vec<Fault>, known: &HashSet<Mark>) -> Between {
    let mut between = Between::default();
    for risen in faults.into_iter().filter_map(|fault| Risen::of(fault, across)) {
        if risen.is_new(known) {
            between.arisen.push(risen.fault);
        } else if risen.has_flapped {
            between.flapped.push(risen.fault);
        }
    }
    between
}
