//! How much a part hurts now, counted in damaged packets of today. It only puts parts in order.

use jiff::Timestamp;

use super::LinkRow;
use crate::model::finding::Severity;
use crate::model::limits::{Limits, hours_before};
use crate::model::rules::{self, Clears, Harm, Rule};
use crate::past::links::LinkHistory;
use crate::past::nvlinks::counts_recoveries;
use crate::past::optics::Fading;
use crate::past::rise::{Rise, best_of, total};

/// What a link counts weighs half as much after this time.
const HALF_LIFE_S: f64 = 86_400.0;
/// It ends the jobs on the link, where a damaged packet is only sent again.
const LINK_DOWN: f64 = 1000.0;
const NVLINK_RECOVERY: f64 = 100.0;
const REPEAT_OFFENDER: f64 = 3.0;
const CLIMBING: f64 = 2.5;

pub fn trend(link: &LinkRow) -> f64 {
    let of_offender = if link.repeat_offender { REPEAT_OFFENDER } else { 1.0 };
    if link.climbing { CLIMBING * of_offender } else { of_offender }
}

/// `errors` are those of the cable that tell against it. `trend` multiplies what is recent. Trouble
/// that is long past keeps half of its square root.
pub fn of_events(cable: &LinkHistory, errors: &[Rise], trend: f64, now: Timestamp) -> f64 {
    let is_nvlink = cable.nvlink().is_some();
    let recoveries = cable.errors.iter().filter(|it| is_nvlink && counts_recoveries(it.counter));
    let recoveries = recoveries.flat_map(|it| it.rises.iter().map(|rise| (it.counter, *rise)));
    let recoveries = best_of(recoveries.collect());
    let downs = Vec::from_iter(cable.own_link_downs());
    let mut recent = 0.0;
    let mut ever = 0.0_f64;
    for (weight, rises) in [(1.0, errors), (NVLINK_RECOVERY, &recoveries), (LINK_DOWN, &downs)] {
        ever += weight * total(rises.iter().copied()) as f64;
        for rise in rises {
            let age_s = now.duration_since(rise.to).as_secs_f64().max(0.0);
            recent += weight * rise.count as f64 * (-age_s / HALF_LIFE_S).exp2();
        }
    }
    trend * recent + ever.sqrt() / 2.0
}

/// Whether the finding sums up what was counted, so that a link's events already hold its harm.
pub fn is_of_counts(rule: &Rule) -> bool {
    let offenders = [&rules::REPEAT_OFFENDER, &rules::NVLINK_OFFENDER, &rules::SWITCH_OFFENDER];
    matches!(rule.clears, Clears::Time | Clears::Traffic) || offenders.contains(&rule)
}

/// Of an open finding on one link or node. It does not fade, since an idle link counts nothing.
pub fn of_finding(rule: &Rule, severity: Severity, has_events: bool) -> f64 {
    let of_warning = match rule.harm {
        _ if *rule == rules::LINK_FADING => 300.0,
        _ if *rule == rules::FEC_EDGE => 3000.0,
        _ if is_of_counts(rule) && has_events => 5.0,
        Harm::EndsJobs if is_of_counts(rule) => 250.0,
        Harm::SlowsJobs if is_of_counts(rule) => 50.0,
        Harm::EndsJobs => 50_000.0,
        Harm::SlowsJobs => 5000.0,
        Harm::InThePast | Harm::Advice | Harm::None => 5.0,
    };
    if severity == Severity::Critical { 4.0 * of_warning } else { of_warning }
}

/// What a fading link weighs besides, as it nears its limit.
pub fn of_pace(fading: &Fading, now: Timestamp) -> f64 {
    let Some(limit_at) = fading.limit_at() else { return 0.0 };
    let days_left = limit_at.duration_since(now).as_secs_f64().max(0.0) / 86_400.0;
    3000.0 / (1.0 + days_left)
}

/// Whether the link has gone down by itself within `offender_days`.
pub fn went_down_lately(cable: &LinkHistory, now: Timestamp, limits: &Limits) -> bool {
    let since = hours_before(now, 24.0 * limits.offender_days);
    cable.own_link_downs().any(|rise| rise.to >= since)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn harm(days_ago_and_counts: &[(i64, u64)]) -> f64 {
        let at = |days_ago: i64| Timestamp::from_second((100 - days_ago) * 86_400).unwrap();
        let rises = days_ago_and_counts.iter().map(|&(days_ago, count)| Rise {
            count,
            from: at(days_ago + 1),
            to: at(days_ago),
        });
        of_events(&LinkHistory::default(), &Vec::from_iter(rises), 1.0, at(0))
    }

    #[test]
    fn more_errors_and_newer_errors_weigh_more_and_old_ones_keep_their_order() {
        assert!(harm(&[(3, 25_000)]) > REPEAT_OFFENDER * harm(&[(2, 4), (1, 4), (0, 48)]));
        assert!(harm(&[(0, 100)]) > harm(&[(14, 25_000)]));
        assert!(harm(&[(80, 25_000)]) > harm(&[(79, 56)]));
        assert!(harm(&[(0, u64::MAX), (0, u64::MAX)]).is_finite());
    }
}
