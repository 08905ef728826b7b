//! Dates readings by their nodes' uptimes, where the clock that stamped them has stepped.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Reading, Snapshot};

/// A reading is stamped when it arrives, which can be this long after its uptime was read.
const SLACK_S: f64 = 10.0;
/// Two clocks that nothing steers drift apart by far less than this share.
const DRIFT: f64 = 1e-3;
/// What has no uptime was stamped by the same clock as readings that are at most this far from it.
const SAME_RUN: SignedDuration = SignedDuration::from_mins(2);

/// A reading's time as it was stamped, and what was added to it.
type Shift = (Timestamp, SignedDuration);

impl Reading {
    /// By the node's uptime within one boot, and else by their times.
    pub fn is_before(&self, other: &Self) -> bool {
        match self.boot.as_ref().zip(other.boot.as_ref()).filter(|_| self.time.is_some()) {
            Some((own, its)) if own.id == its.id && own.uptime_s != its.uptime_s => {
                other.time.is_some() && own.uptime_s < its.uptime_s
            }
            _ => self.time < other.time,
        }
    }

    pub fn booted_at(&self) -> Option<Timestamp> {
        let uptime = SignedDuration::try_from_secs_f64(self.boot.as_ref()?.uptime_s).ok()?;
        self.time?.checked_sub(uptime).ok()
    }
}

/// The newest reading of each boot keeps its time, since the clock is taken to be right now. The
/// readings must be in order of node. Gives whether any time has changed.
pub(super) fn follow_uptimes(snapshot: &mut Snapshot) -> bool {
    let mut shifts = Vec::new();
    let mut has_stepped = false;
    for readings in snapshot.readings.chunk_by_mut(|a, b| a.node == b.node) {
        let stamped = Vec::from_iter(readings.iter().map(|reading| reading.time));
        order_each_boot(readings);
        order_the_boots(readings);
        let first = shifts.len();
        for (reading, stamped) in readings.iter().zip(stamped).filter(|(it, _)| it.boot.is_some()) {
            shifts
                .extend(stamped.zip(reading.time).map(|(was, now)| (was, now.duration_since(was))));
        }
        if shifts[first..].iter().any(|(_, shift)| !shift.is_zero()) {
            has_stepped = true;
            let without_uptime = readings.iter_mut().filter(|reading| reading.boot.is_none());
            for time in without_uptime.filter_map(|reading| reading.time.as_mut()) {
                shift_like_the_nearest(time, &shifts[first..]);
            }
        }
    }
    if has_stepped {
        for sweep in snapshot.subnets.iter_mut().filter_map(|subnet| subnet.sweep.as_mut()) {
            shift_like_the_nearest(&mut sweep.time, &shifts);
        }
    }
    has_stepped
}

fn order_each_boot(readings: &mut [Reading]) {
    let mut by_boot = BTreeMap::<_, Vec<_>>::new();
    for Reading { source, boot, time, .. } in readings {
        if let Some((boot, time)) = boot.as_ref().zip(time.as_mut()) {
            by_boot.entry((*source as u8, &boot.id)).or_default().push((boot.uptime_s, time));
        }
    }
    for mut newest_first in by_boot.into_values() {
        newest_first.sort_by(|a, b| b.0.total_cmp(&a.0));
        // An uptime that stands still is no clock, as in a copied /proc.
        if !newest_first.windows(2).all(|pair| pair[0].0 > pair[1].0) {
            continue;
        }
        let mut later = None;
        for (uptime_s, time) in newest_first {
            if let Some((later_s, later_time)) = later {
                *time = before(later_time, later_s - uptime_s, *time);
            }
            later = Some((uptime_s, *time));
        }
    }
}

/// A boot that began earlier was over when the next one began. Where its readings are dated after
/// those of the next, the clock was set back in between.
fn order_the_boots(readings: &mut [Reading]) {
    let mut boots = BTreeMap::<_, Vec<_>>::new();
    for reading in readings {
        let began = reading.booted_at();
        if let (Some(boot), Some(began), Some(time)) = (&reading.boot, began, &mut reading.time) {
            boots.entry(&boot.id).or_default().push((began, time));
        }
    }
    let mut newest_first = Vec::from_iter(boots.into_values());
    newest_first.sort_by_key(|boot| std::cmp::Reverse(boot[0].0));
    for place in 1..newest_first.len() {
        let next_began = newest_first[place - 1][0].0;
        let next_read = *newest_first[place - 1][0].1;
        let boot = &mut newest_first[place];
        let last = boot.iter().map(|(_, time)| **time).max().unwrap_or(next_began);
        if last >= next_read && next_began.duration_since(boot[0].0).as_secs_f64() > SLACK_S {
            for (began, time) in boot {
                *began = began.checked_add(next_began.duration_since(last)).unwrap_or(*began);
                **time = time.checked_add(next_began.duration_since(last)).unwrap_or(**time);
            }
        }
    }
}

/// The time this many seconds before a later one, or the stamped time if that fits.
fn before(later: Timestamp, seconds: f64, stamped: Timestamp) -> Timestamp {
    let off_s = (later.duration_since(stamped).as_secs_f64() - seconds).abs();
    if stamped < later && off_s <= SLACK_S + DRIFT * seconds {
        return stamped;
    }
    let span = SignedDuration::try_from_secs_f64(seconds).ok();
    span.and_then(|span| later.checked_sub(span).ok()).unwrap_or(stamped)
}

/// By the middle shift of the readings that were stamped nearest to it.
fn shift_like_the_nearest(time: &mut Timestamp, shifts: &[Shift]) {
    let distances = shifts.iter().map(|(stamped, _)| stamped.duration_since(*time).abs());
    let Some(least) = distances.clone().min().filter(|least| *least <= SAME_RUN) else { return };
    let nearest = distances.zip(shifts).filter(|(it, _)| (*it - least).as_secs_f64() <= 1.0);
    let mut nearest = Vec::from_iter(nearest.map(|(_, (_, shift))| *shift));
    nearest.sort_unstable();
    let shifted = nearest.get(nearest.len() / 2).and_then(|shift| time.checked_add(*shift).ok());
    *time = shifted.unwrap_or(*time);
}

#[cfg(test)]
mod tests {
    use super::super::{Boot, Source};
    use super::*;
    use crate::model::subnet::{Subnet, Sweep};

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Readings of one boot by their stamps and uptimes, each with a sweep a second later.
    fn normalised(readings: &[(i64, f64)]) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for (second, uptime_s) in readings {
            snapshot.readings.push(Reading {
                time: Some(at(*second)),
                boot: Some(Boot { id: "a".into(), uptime_s: *uptime_s }),
                ..Reading::new("n1".parse().unwrap(), Source::Sysfs)
            });
            let sweep = Some(Sweep::new(at(second + 1), "mlx5_0 port 1".into()));
            snapshot.subnets.push(Subnet { sweep, ..Subnet::default() });
        }
        snapshot.normalise();
        snapshot
    }

    fn times(readings: &[(i64, f64)]) -> Vec<i64> {
        let readings = normalised(readings).readings;
        readings.iter().map(|reading| reading.time.unwrap().as_second()).collect()
    }

    #[test]
    fn readings_before_a_step_of_the_clock_are_dated_by_their_uptime() {
        assert_eq!(times(&[(1000, 500.0), (1060, 560.0), (400, 620.0)]), [280, 340, 400]);
        assert_eq!(times(&[(1000, 500.0), (9000, 560.0), (9060, 620.0)]), [8940, 9000, 9060]);
        assert_eq!(times(&[(1000, 500.0), (999, 502.0)]), [997, 999]);
    }

    #[test]
    fn a_boot_ends_before_the_next_one_although_the_clock_was_set_back() {
        let mut snapshot = normalised(&[(1000, 90_000.0)]);
        let boot = Some(Boot { id: "b".into(), uptime_s: 60.0 });
        snapshot.readings.push(Reading {
            time: Some(at(900)),
            boot,
            ..snapshot.readings[0].clone()
        });
        snapshot.normalise();
        let times = Vec::from_iter(snapshot.readings.iter().filter_map(|reading| reading.time));
        assert_eq!(times, [at(840), at(900)]);
    }

    #[test]
    fn a_late_stamp_drift_and_an_uptime_that_is_no_clock_change_nothing() {
        assert_eq!(times(&[(1000, 500.0), (1065, 560.0)]), [1000, 1065]);
        assert_eq!(times(&[(0, 500.0), (864_100, 864_500.0)]), [0, 864_100]);
        assert_eq!(times(&[(1000, 500.0), (9000, 500.0)]), [1000, 9000]);
        assert_eq!(times(&[(1000, 1e300), (9000, f64::NAN)]), [1000, 9000]);
    }

    #[test]
    fn a_sweep_moves_with_the_readings_of_its_run_and_only_once() {
        let mut snapshot = normalised(&[(1000, 500.0), (940, 560.0)]);
        snapshot.normalise();
        let times = Vec::from_iter(snapshot.subnets.iter().filter_map(Subnet::time));
        assert_eq!(times, [at(881), at(941)]);
    }
}
