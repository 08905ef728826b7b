//! What `diff` shows.

use super::layout::Page;
use crate::answers::diff::Diff;
use crate::model::text::figure;
use crate::words::finding::Finding;

const FEW: usize = 8;

pub(super) fn tally(diff: &Diff) -> String {
    let fixed = diff.fixed.len();
    let new = diff.new.len();
    let still = diff.still_there.len();
    let unsure = diff.not_checked.len();
    format!("{fixed} fixed, {new} new, {still} still there, {unsure} not checked again")
}

pub(super) fn show(page: &mut Page, diff: &Diff, verbose: bool) {
    let findings = |findings: &[Finding]| {
        Vec::from_iter(findings.iter().map(|finding| {
            let why = finding.unproved.as_ref().map(|why| format!(": {why}"));
            format!("{} ({}){}", finding.summary, finding.id, why.unwrap_or_default())
        }))
    };
    let changes = diff.changes.iter().map(|change| {
        let old = change.old.as_deref().unwrap_or("none");
        let new = change.new.as_deref().unwrap_or("none");
        format!("{}, {}: {old} -> {new}", change.subject, change.kind)
    });
    let rates = diff.rates.iter().map(|rate| {
        format!("{} {}: +{}, {} an hour", rate.port, rate.counter, rate.rise, figure(rate.per_hour))
    });
    let mut faults = [("New", findings(&diff.new)), ("Still there", findings(&diff.still_there))];
    let worst = |findings: &[Finding]| findings.first().map(|finding| finding.severity);
    if worst(&diff.still_there) > worst(&diff.new) {
        faults.reverse();
    }
    let lists = [
        faults[0].clone(),
        faults[1].clone(),
        (
            "Not checked again: the new snapshot could not have shown these",
            findings(&diff.not_checked),
        ),
        ("Fixed", findings(&diff.fixed)),
        ("The new snapshot lacks", diff.lacks.clone()),
        ("Changes", changes.collect()),
        ("Counters between the two", rates.collect()),
    ];
    for (title, lines) in lists.iter().filter(|(_, lines)| !lines.is_empty()) {
        page.heading(title);
        let shown = if verbose { usize::MAX } else { FEW };
        for line in lines.iter().take(shown) {
            page.item(2, line);
        }
        if lines.len() > shown {
            page.line(2, format!("and {} more (--verbose)", lines.len() - shown));
        }
    }
}
