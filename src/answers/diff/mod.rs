//! What changed between two snapshots, and whether a repair worked.

mod changes;
mod lacks;
mod past;

use std::collections::{BTreeMap, HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::Fabric;
use crate::model::finding::{Finding, Severity};
use crate::model::rules::{Cause, Harm};
use crate::model::subject::{PortId, Subject};
use crate::rules::fault::Fault;
use crate::rules::{EVERYTHING, Family};
use crate::verdict::repair::Comparison;
use crate::verdict::{self, Verdict};
use crate::words::{self, coverage};
use changes::{Change, CounterRate, changes, rates};
pub use past::{has_window, joined};

#[derive(Default, Serialize, JsonSchema)]
pub struct Diff {
    pub changes: Vec<Change>,
    /// Of the error counters that rose between the two.
    pub rates: Vec<CounterRate>,
    pub new: Vec<Finding>,
    pub fixed: Vec<Finding>,
    pub still_there: Vec<Finding>,
    /// They are gone, but the new snapshot could not have shown them.
    pub not_checked: Vec<Finding>,
    /// What the old snapshot read and the new one did not.
    pub lacks: Vec<String>,
}

/// What a fault is matched by between two snapshots.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Mark {
    /// Without the rule: a cable whose CRC errors gave way to flaps is still the same bad cable.
    Cable(PortId),
    Own {
        rule: &'static str,
        subject: Subject,
    },
}

impl Mark {
    fn own(fault: &Fault, subject: Subject) -> Self {
        Self::Own { rule: fault.rule.id, subject }
    }
}

struct MarkedFault<'a> {
    fault: &'a Fault,
    marks: Vec<Mark>,
}

/// `cable` gives the first end, in the new snapshot, of the cable that a port is in.
fn marks(fault: &Fault, cable: impl Fn(&PortId) -> PortId) -> Vec<Mark> {
    let rule = fault.rule;
    let mut marks = match &fault.subject {
        Subject::Link(port) if rule.sign_rank().is_some() || rule.harm == Harm::InThePast => {
            vec![Mark::Cable(cable(port))]
        }
        Subject::Link(port) | Subject::Port(port) => {
            vec![Mark::own(fault, Subject::Link(cable(port)))]
        }
        Subject::Group | Subject::Run if !fault.ports.is_empty() => {
            fault.ports.iter().map(|port| Mark::own(fault, Subject::Link(cable(port)))).collect()
        }
        Subject::Group | Subject::Run if !fault.nodes.is_empty() => {
            fault.nodes.iter().map(|node| Mark::own(fault, node.into())).collect()
        }
        Subject::Group if !fault.touches.is_empty() => {
            fault.touches.iter().map(|node| Mark::own(fault, node.into())).collect()
        }
        subject => vec![Mark::own(fault, subject.clone())],
    };
    marks.extend(fault.explains.iter().map(|port| match rule.cause {
        Cause::Switch => Mark::Cable(cable(port)),
        _ => Mark::own(fault, Subject::Link(cable(port))),
    }));
    marks
}

/// For a fault of the new snapshot.
fn marks_now<'a>(fault: &Fault, after: &'a Fabric<'a>) -> Vec<Mark> {
    marks(fault, |port| after.cable(port.clone()).first.id)
}

fn above_info(verdict: &Verdict) -> impl Iterator<Item = &Fault> {
    verdict.faults.iter().filter(|fault| fault.severity > Severity::Info)
}

/// Errors that were counted between the two snapshots, where neither has a fault. On a cable that
/// had one they may be from before its repair, and a repair can take a neighbour's link down once.
fn arisen_between<'a>(
    earlier: &Verdict,
    comparison: Comparison,
    across: &'a Fabric<'a>,
) -> Vec<Fault> {
    let old = above_info(earlier).flat_map(|fault| marks(fault, |port| comparison.cable_now(port)));
    let new = above_info(comparison.verdict).flat_map(|fault| marks_now(fault, comparison.after));
    let known: HashSet<_> = old.chain(new).collect();
    let mut faults =
        verdict::weigh(across, &[Family::Counters, Family::Gpus, Family::Subnet]).faults;
    faults.retain(|fault| {
        let least = if fault.rule.cause == Cause::CableOrSwitch {
            Severity::Critical
        } else {
            Severity::Warning
        };
        fault.evidence.iter().any(|measure| measure.rise().is_some())
            && fault.severity >= least
            && !marks_now(fault, comparison.after).iter().any(|mark| known.contains(mark))
    });
    faults
}

/// `after` is the new snapshot with its past, and `across` spans both. Also gives the verdict on it.
pub fn diff<'a>(
    before: &'a Fabric<'a>,
    after: &'a Fabric<'a>,
    across: &'a Fabric<'a>,
) -> (Verdict, Diff) {
    let earlier = verdict::judge(before, EVERYTHING);
    let mut verdict = verdict::judge(after, EVERYTHING);
    let arisen = arisen_between(&earlier, Comparison { before, after, verdict: &verdict }, across);
    verdict.add_all(arisen, after);
    let comparison = Comparison { before, after, verdict: &verdict };
    let old: Vec<_> = above_info(&earlier)
        .map(|fault| MarkedFault { fault, marks: marks(fault, |port| comparison.cable_now(port)) })
        .collect();
    let now =
        above_info(&verdict).map(|fault| MarkedFault { fault, marks: marks_now(fault, after) });

    let had: HashSet<_> = old.iter().flat_map(|it| &it.marks).collect();
    let (still_there, new): (Vec<_>, Vec<_>) =
        now.partition(|it| it.marks.iter().all(|mark| had.contains(mark)));
    let [kept, covered] = [&still_there, &new]
        .map(|faults| HashSet::<_>::from_iter(faults.iter().flat_map(|it| &it.marks)));
    let gone: Vec<_> =
        old.iter().filter(|it| !it.marks.iter().any(|mark| kept.contains(mark))).collect();

    // One sign of a cable that is not proved gone leaves the whole cable in doubt.
    let mut doubts = HashMap::new();
    for MarkedFault { fault, marks } in &gone {
        let is_covered = marks.iter().any(|mark| covered.contains(mark));
        let doubt = match comparison.is_fixed(fault) {
            _ if is_covered => "a new fault now covers it".to_owned(),
            Err(lack) => coverage::lack(lack),
            Ok(()) => continue,
        };
        doubts.entry(marks.first()).or_insert(doubt);
    }
    let mut by_doubt = BTreeMap::<_, Vec<_>>::new();
    for MarkedFault { fault, marks } in &gone {
        by_doubt.entry(doubts.get(&marks.first())).or_default().push(*fault);
    }

    let mut diff = Diff {
        changes: changes(before, after),
        rates: rates(across),
        new: words::findings(after, new.iter().map(|it| it.fault)),
        still_there: words::findings(after, still_there.iter().map(|it| it.fault)),
        fixed: words::findings(before, by_doubt.remove(&None).unwrap_or_default()),
        not_checked: Vec::new(),
        lacks: lacks::in_words(before, after),
    };
    for (doubt, faults) in by_doubt {
        let findings = words::findings(before, faults).into_iter();
        diff.not_checked
            .extend(findings.map(|finding| Finding { unproved: doubt.cloned(), ..finding }));
    }
    verdict.add_all(lacks::nodes(before, after), after);
    (verdict, diff)
}
