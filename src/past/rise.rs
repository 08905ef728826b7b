//! What a counter counted between two times.

use std::time::Duration;

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub count: u64,
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Rise {
    pub fn span(&self) -> Duration {
        self.to.duration_since(self.from).unsigned_abs()
    }

    pub fn per_second(&self) -> f64 {
        self.count as f64 / self.span().as_secs_f64()
    }

    /// This and another rise as one.
    pub fn and(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            from: self.from.min(other.from),
            to: self.to.max(other.to),
        }
    }

    pub fn holds(&self, moment: Timestamp) -> bool {
        self.from < moment && moment <= self.to
    }

    pub fn overlaps(&self, from: Timestamp, to: Timestamp) -> bool {
        self.from < to && from < self.to
    }
}

pub fn total(rises: impl IntoIterator<Item = Rise>) -> u64 {
    rises.into_iter().fold(0, |sum, rise| sum.saturating_add(rise.count))
}

/// Several sources, or both ends of a cable, count the same thing at different moments. For each
/// run of rises that overlap, the view that counted the most stands for all. Oldest first.
pub fn best_of<View: Ord + Copy>(mut seen: Vec<(View, Rise)>) -> Vec<Rise> {
    seen.sort_by_key(|(view, rise)| (rise.from, rise.to, *view));
    let mut best = Vec::new();
    let mut rest = seen.as_slice();
    while let Some((_, first)) = rest.first() {
        let mut end = first.to;
        let in_run = rest[1..].iter().take_while(|(_, rise)| {
            let overlaps = rise.from < end;
            end = end.max(rise.to);
            overlaps
        });
        let (run, later) = rest.split_at(1 + in_run.count());
        rest = later;
        if let [(_, alone)] = run {
            best.push(*alone);
            continue;
        }
        let of_view = |view: View| run.iter().filter(move |it| it.0 == view).map(|it| it.1);
        let views = std::collections::BTreeSet::from_iter(run.iter().map(|(view, _)| *view));
        let chosen = views.into_iter().max_by_key(|view| {
            let span: Duration = of_view(*view).map(|rise| rise.span()).sum();
            (total(of_view(*view)), std::cmp::Reverse(span))
        });
        best.extend(chosen.into_iter().flat_map(of_view));
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rise(count: u64, from: i64, to: i64) -> Rise {
        let from = Timestamp::from_second(from).unwrap();
        let to = Timestamp::from_second(to).unwrap();
        Rise { count, from, to }
    }

    #[test]
    fn two_views_of_one_burst_count_once_and_the_sharper_gives_its_time() {
        let hourly = ("host", rise(12, 0, 3600));
        let swept = [("sweep", rise(5, 300, 600)), ("sweep", rise(7, 600, 900))];
        let later = ("host", rise(1, 3600, 7200));
        let best = best_of(vec![later, hourly, swept[0], swept[1]]);
        assert_eq!(best, [swept[0].1, swept[1].1, later.1]);
        assert_eq!(best_of(vec![hourly, swept[0]]), [hourly.1]);
    }
}
