//! What the counters did while the job ran, which is over by the time that anyone asks.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::fabric::Fabric;
use crate::fabric::cable::{Cable, CableEnd};
use crate::fabric::link_downs::LinkDown;
use crate::model::counter::Signal;
use crate::model::finding::Severity;
use crate::model::rules;
use crate::model::subject::Subject;
use crate::past::events::kept_counters;
use crate::past::rise::Rise;
use crate::rules::counters::{Seen, Value};
use crate::rules::fault::{Fault, Measure};
use crate::rules::flaps;

/// Clocks differ, and a rank logs its error only once its retries have run out.
const SLACK: SignedDuration = SignedDuration::from_mins(1);
/// How long a job whose start is unknown is taken to have run.
const LAST_MOMENTS: SignedDuration = SignedDuration::from_mins(10);
/// A step that is this much longer than the job does not place its errors in it.
const BLUR: Duration = Duration::from_secs(2 * 3600);

/// From a job's start to its failure.
#[derive(Clone, Copy)]
pub struct JobSpan {
    pub start: Option<Timestamp>,
    pub failure: Timestamp,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    During,
    /// All of it was over when the job started.
    Before,
    /// Since the failure, at an unknown time, or it is a state that lasts.
    Other,
}

impl JobSpan {
    fn from(&self) -> Timestamp {
        self.start.or(self.failure.checked_sub(LAST_MOMENTS).ok()).unwrap_or(self.failure)
    }

    pub fn timing<'a>(&self, fabric: &'a Fabric<'a>, fault: &Fault) -> Timing {
        let rises =
            Vec::from_iter(fault.evidence.iter().flat_map(|seen| rises(fabric, fault, seen)));
        let job = Rise {
            count: 0,
            from: self.from(),
            to: self.failure.checked_add(SLACK).unwrap_or(self.failure),
        };
        let is_during = rises
            .iter()
            .any(|rise| rise.overlaps(job.from, job.to) && rise.span() <= job.span() + BLUR);
        let is_state = fault.evidence.first().is_some_and(|lead| lead.rise().is_none());
        match rises.iter().map(|rise| rise.to).max() {
            _ if is_state => Timing::Other,
            _ if is_during => Timing::During,
            Some(last) if Some(last) <= self.start => Timing::Before,
            _ => Timing::Other,
        }
    }

    /// The large totals of a cable whose counters nobody read before the job. They are all that an
    /// idle link still shows of a fault.
    pub fn totals(&self, cable: &Cable) -> Option<Fault> {
        let limit = cable.fabric().settings.limits.triage_total_errors;
        let mut large = Vec::new();
        for end in cable.ends().filter(|end| !self.was_recorded(end)) {
            let counters = end.counters();
            for (name, meaning) in kept_counters().filter(|(_, it)| it.signal != Signal::LinkDown) {
                let series = counters.series_of(name, meaning);
                let has_baseline = series.steps().iter().any(|step| step.rise.from <= self.from());
                let total = series.largest_total().filter(|total| *total as f64 >= limit);
                large.extend(total.filter(|_| !has_baseline).map(|total| Seen {
                    port: end.id.clone(),
                    plane: None,
                    counter: name.to_string(),
                    value: Value::Total { total, limit },
                }));
            }
        }
        let mut large = large.into_iter();
        Some(
            Fault::of_cable(&rules::LIFETIME_ERRORS, cable, Severity::Warning, large.next()?)
                .and(large),
        )
    }

    fn was_recorded(&self, end: &CableEnd) -> bool {
        let past = end.fabric.past;
        let mut gaps = past.unwatched.get(&end.id).into_iter().flatten();
        let has_gap = gaps.any(|gap| gap.overlaps(self.from(), self.failure));
        !has_gap
            && past.watched.contains(&end.id)
            && past.extent().is_some_and(|it| it.first <= self.from())
    }
}

/// Each step in which what the measure shows was counted.
fn rises<'a>(fabric: &'a Fabric<'a>, fault: &Fault, seen: &Measure) -> Vec<Rise> {
    let all = match (seen, &fault.subject) {
        (Measure::Counter(Seen { port, counter, value: Value::Rose { .. }, .. }), _) => {
            let series = fabric.end(port.clone()).counters().series(counter);
            series.steps().iter().map(|step| step.rise).collect()
        }
        (Measure::Flap(flaps::Seen::Own { .. }), Subject::Link(port)) => fabric
            .link_downs()
            .by_cable
            .get(port)
            .into_iter()
            .flatten()
            .map(LinkDown::own)
            .collect(),
        _ => Vec::from_iter(seen.rise()),
    };
    all.into_iter().filter(|rise| rise.count > 0).collect()
}
