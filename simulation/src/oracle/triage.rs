//! The invariants on `triage`, which is asked why a job died.

use super::Oracle;
use super::evidence::Look;
use crate::report::Report;
use crate::world::{DAY, Defect, HOUR, Link, Node, Part};

/// Far above every limit, in a window of at most an hour.
const FATAL_ERRORS: u64 = 300;

/// A job whose log says that retries ran out between two nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeadJob {
    pub node: Node,
    pub peer: Node,
    pub rail: usize,
}

impl Oracle<'_> {
    pub fn triage(&mut self, report: &Report, job: DeadJob, died: i64) {
        let answer = report.triage.as_ref().map_or("", |triage| &triage.answer);
        if report.is_ok() {
            self.breach(
                "sick-is-ok",
                "dead-job",
                format!("The job's retries ran out, but the answer is {answer}"),
            );
        }
        let mut looks = self.evidence.looks();
        looks.retain(|look| look.capture.plan.reads_all(self.world.layout));
        let Some(around) =
            looks.windows(2).find(|pair| pair[0].time() < died && died <= pair[1].time())
        else {
            return;
        };
        if self.evidence.has_wrong_clock() {
            return;
        }
        if let Some(first) = report.findings.first()
            && answer == "cable"
            && first.confidence.as_deref() != Some("low")
            && self.world.layout.links().into_iter().any(|link| {
                first.names_link(link, self.world.layout)
                    && self.was_sound_until_long_after(link, &looks, died)
            })
        {
            let detail =
                format!("The link was clean until a day after the job died: {}", first.line());
            self.breach("sound-is-blamed", "later-errors", detail);
        }
        let link = Link::Host { node: job.peer, rail: job.rail };
        let is_first =
            report.findings.first().is_some_and(|first| first.names_link(link, self.world.layout));
        if self.surely_killed_it(link, around[0], around[1], died)
            && !(answer == "cable" && is_first)
        {
            let detail =
                format!("{link} counted errors as the job died, but the answer is {answer}");
            self.breach("cause-is-missed", "errors", detail);
        }
    }

    fn was_sound_until_long_after(&self, link: Link, looks: &[Look], died: i64) -> bool {
        let Some(later) = looks.iter().find(|look| look.time() > died + DAY) else { return false };
        let mut own =
            self.world.faults.iter().filter(|fault| fault.part.has_link(self.world.layout, link));
        // A fault that lasts may have been there unseen, but errors are dated by their counter.
        later.world.cable(link).bounces == 0
            && own.all(|fault| fault.defect.is_counted() && fault.began > later.time())
    }

    fn surely_killed_it(&self, link: Link, before: Look, after: Look, died: i64) -> bool {
        let [fault] = self.world.faults.as_slice() else { return false };
        let Defect::Errors { side, .. } = fault.defect else { return false };
        let old = before.world.cable(link);
        let new = after.world.cable(link);
        let rebooted =
            self.world.layout.nodes().into_iter().any(|node| self.world.tray(node).reboots > 0);
        fault.part == Part::Link(link)
            && fault.lived_within(died, died)
            && !rebooted
            && after.time() - before.time() <= HOUR
            && old.is_undisturbed_until(new)
            && new.end(side).narrow().errors >= old.end(side).narrow().errors + FATAL_ERRORS
            && self
                .evidence
                .looks()
                .iter()
                .all(|look| !(before.time() + 1..after.time()).contains(&look.time()))
    }
}
