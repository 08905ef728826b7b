//! What `history --backtest` shows.

use std::time::Duration;

use super::Section;
use crate::answers::history::backtest::{Backtest, Kind, Score};
use crate::model::text::{plural, span};

fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::Fading => "fading",
        Kind::FecEdge => "FEC edge",
        Kind::RepeatOffender => "repeat offender",
        Kind::FirstLinkDown => "first link-down",
    }
}

fn lead(hours: Option<f64>) -> String {
    let time = hours.and_then(|hours| Duration::try_from_secs_f64(3600.0 * hours).ok());
    time.map_or("-".into(), span)
}

pub fn sections(backtest: &Backtest) -> Vec<Section> {
    let Backtest { since, until, horizon_days, failures, all, .. } = backtest;
    let summary = vec![
        format!(
            "From {since} to {until}, cables had {}, and {} had a warning before.",
            plural(failures, "failure"),
            all.failures_warned_of
        ),
        format!(
            "A warning has come to nothing after {horizon_days} days. These figures are this history's, and promise nothing."
        ),
    ];
    let mut warned = vec!["Warning          Failures  Least lead  Median lead".to_owned()];
    let mut outcomes =
        vec!["Warning          Raised  Failed  Repaired  Nothing  Too young  Late".to_owned()];
    let kinds = backtest.kinds.iter().map(|(kind, score)| (name(*kind), score));
    for (name, score) in kinds.chain([("any", all)]) {
        let Score { warnings, failed, repaired, came_to_nothing, too_young, late, .. } = score;
        warned.push(format!(
            "{name:15}  {:8}  {:>10}  {:>11}",
            score.failures_warned_of,
            lead(score.least_lead_hours),
            lead(score.median_lead_hours)
        ));
        outcomes.push(format!(
            "{name:15}  {warnings:6}  {failed:6}  {repaired:8}  {came_to_nothing:7}  {too_young:9}  {late:4}"
        ));
    }
    vec![
        Section::prose("Backtest", summary),
        Section::commands("Failures that were warned of", warned),
        Section::commands("What came of the warnings", outcomes),
    ]
}
