//! A long step between two readings is a timer that was off, or a clock that jumped ahead. Nothing
//! in the readings tells which, so the step is not believed until recording has gone on for a week.

use jiff::{SignedDuration, Timestamp};

use super::{Cause, History, Result, Writer};

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// The days of recording after which a pause is believed.
const DAYS_IN_DOUBT: usize = 7;
/// A step that is this many times as long as the one before it is a pause.
const PAUSE_FACTOR: i32 = 3;

/// The tables whose rows each belong to one time.
const TIMED_TABLES: [&str; 6] = ["readings", "states", "events", "traffic", "probes", "copies"];

/// From one reading back to the last that is at least a day older.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stride {
    from: Timestamp,
    to: Timestamp,
    is_pause: bool,
}

/// `marks` are times of readings, newest first. Gives the strides of the last week of recording.
fn strides(marks: &[Timestamp]) -> Vec<Stride> {
    let mut strides = Vec::new();
    for (place, pair) in marks.windows(2).take(DAYS_IN_DOUBT).enumerate() {
        let usual = marks.get(place + 2).map_or(DAY, |earlier| pair[1].duration_since(*earlier));
        let is_pause = pair[0].duration_since(pair[1]) > usual.saturating_mul(PAUSE_FACTOR);
        strides.push(Stride { from: pair[1], to: pair[0], is_pause });
    }
    strides
}

fn earlier(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}

/// So long before the newest reading, where a recent pause counts as one day at most.
fn start_of_span(newest: Timestamp, span: SignedDuration, strides: &[Stride]) -> Timestamp {
    let mut time = newest;
    let mut left = span;
    for stride in strides {
        let length = stride.to.duration_since(stride.from);
        let is_doubted = stride.is_pause || length > span.saturating_add(DAY);
        let counted = if is_doubted { DAY.min(left) } else { length };
        if counted > left || left.is_zero() {
            break;
        }
        left -= counted;
        time = stride.from;
    }
    earlier(time, left)
}

/// The last reading before a pause that the clock, which says `now`, is still well inside.
fn last_before_jump(now: Timestamp, strides: &[Stride]) -> Option<Timestamp> {
    let around = strides.iter().find(|stride| stride.from <= now)?;
    (around.is_pause && now < earlier(around.to, DAY)).then_some(around.from)
}

/// Of readings that are in order of time, the first that a step of over a day follows, unless a
/// later step is twice as long. It is kept as a baseline, since those after it may yet be dropped.
pub(super) fn before_pause(times: &[Timestamp]) -> Option<Timestamp> {
    let mut steps = times.windows(2).map(|pair| (pair[1].duration_since(pair[0]), pair[0]));
    let (longest, _) = steps.clone().max()?;
    steps.find(|(length, _)| *length > DAY.max(longest / 2)).map(|(_, time)| time)
}

impl History {
    fn strides_back_from(&self, newest: Timestamp) -> Result<Vec<Stride>> {
        let query = "SELECT max((SELECT max(time) FROM readings WHERE source = id AND time <= ?))
            FROM sources";
        let mut marks = vec![newest];
        let mut time = newest;
        while marks.len() < DAYS_IN_DOUBT + 2 {
            let found = self.value(query, [earlier(time, DAY).as_millisecond()])?;
            let Some(found) = found.and_then(|it| Timestamp::from_millisecond(it).ok()) else {
                break;
            };
            marks.push(found);
            time = found;
        }
        Ok(strides(&marks))
    }

    /// Where retention is to cut, once a reading of the time `newest` is there.
    pub fn kept_from(&self, newest: Timestamp, days: f64) -> Result<Timestamp> {
        let span = SignedDuration::try_from_secs_f64(days * DAY.as_secs_f64());
        let span = span.unwrap_or(SignedDuration::MAX);
        let by_the_clock = earlier(newest, span);
        if self.first_and_last()?.is_none_or(|(first, _)| by_the_clock <= first) {
            return Ok(by_the_clock);
        }
        Ok(start_of_span(newest, span, &self.strides_back_from(newest)?))
    }

    /// Leaves out of every later query what was recorded while the clock was ahead.
    pub(super) fn hide_misdated(&mut self, now: Timestamp) -> Result<()> {
        let last = self.first_and_last()?.map(|(_, last)| last).filter(|last| *last > now);
        let Some(last) = last else { return Ok(()) };
        let Some(believed) = last_before_jump(now, &self.strides_back_from(last)?) else {
            return Ok(());
        };
        self.hidden_after = Some(now);
        let believed = believed.as_millisecond();
        let time = now.as_millisecond();
        // A temporary view takes the place of the table of its name, for this reader alone.
        for table in TIMED_TABLES {
            self.db.execute_batch(&format!(
                "CREATE TEMP VIEW {table} AS SELECT * FROM main.{table} WHERE time <= {time}"
            ))?;
        }
        Ok(self.db.execute_batch(&format!(
            "CREATE TEMP VIEW watches AS SELECT source, port, received, sent_by_far_end, has_erred,
                min(up_at, {believed}) AS up_at, min(counted_at, {believed}) AS counted_at
            FROM main.watches"
        ))?)
    }
}

impl Writer<'_> {
    /// Drops what was recorded while the clock was ahead, and gives the number of those readings.
    /// The counters are totals, so the next reading counts again what they had counted.
    pub fn drop_misdated(&self, now: Timestamp) -> Result<usize> {
        let history = self.history;
        let times = history.first_and_last()?.filter(|(_, last)| *last > now);
        let Some((first, last)) = times else { return Ok(0) };
        match last_before_jump(now, &history.strides_back_from(last)?) {
            Some(believed) => self.drop_after(now, believed),
            None if earlier(first, DAY) <= now => Ok(0),
            // It may be this clock that is wrong, and a history must not pay for that.
            None if history.has_a_window()? => Err(Cause::Ahead(first)),
            None => self.drop_after(now, now),
        }
    }

    /// `believed` is the time of the last reading that stays.
    fn drop_after(&self, now: Timestamp, believed: Timestamp) -> Result<usize> {
        let history = self.history;
        let time = [now.as_millisecond()];
        let count = history.value::<u32>("SELECT count(*) FROM readings WHERE time > ?", time)?;
        // A person marked these, and no later reading would bring them back.
        history.run(
            "UPDATE events SET since = ?2, time = ?2 WHERE time > ?1 AND kind = 'repaired'",
            [now, believed].map(Timestamp::as_millisecond),
        )?;
        for table in TIMED_TABLES {
            history.run(&format!("DELETE FROM {table} WHERE time > ?"), time)?;
        }
        history.run(
            "UPDATE watches SET received = NULL, sent_by_far_end = NULL,
                up_at = (SELECT max(time) FROM readings WHERE source = watches.source)
            WHERE up_at > ?",
            time,
        )?;
        history.run("UPDATE watches SET counted_at = up_at WHERE counted_at > ?", time)?;
        history.run("DELETE FROM facts WHERE name = 'pruned_before' AND value > ?", time)?;
        history.run("DELETE FROM optics WHERE time > ?", time)?;
        self.drop_nvlinks_after(now, believed)?;
        self.drop_baselines_after(now)?;
        Ok(count.unwrap_or(0) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i32) -> Timestamp {
        Timestamp::UNIX_EPOCH + DAY * number
    }

    /// Of readings on these days.
    fn strides_of(days: impl DoubleEndedIterator<Item = i32>) -> Vec<Stride> {
        strides(&Vec::from_iter(days.rev().map(day)))
    }

    fn start_of_90_days(days: impl DoubleEndedIterator<Item = i32>) -> Timestamp {
        let strides = strides_of(days);
        start_of_span(strides[0].to, DAY * 90, &strides)
    }

    #[test]
    fn steady_recording_keeps_the_span_whatever_its_interval() {
        assert_eq!(start_of_90_days(0..=210), day(120));
        assert_eq!(start_of_90_days((0..31).map(|week| 7 * week)), day(120));
        assert_eq!(start_of_90_days([0, 50, 100, 150].into_iter().skip(1).chain([200])), day(110));
    }

    #[test]
    fn each_jump_of_the_clock_costs_one_day() {
        assert_eq!(start_of_90_days((0..=100).chain([130])), day(11));
        assert_eq!(start_of_90_days((0..=100).chain([465])), day(11));
        assert_eq!(start_of_90_days((0..=100).chain([465, 830, 1195])), day(13));
    }

    #[test]
    fn a_pause_counts_in_full_after_a_week_of_recording() {
        assert_eq!(start_of_90_days((0..=100).chain(300..=306)), day(17));
        assert_eq!(start_of_90_days((0..=100).chain(300..=307)), day(217));
    }

    #[test]
    fn only_a_clock_inside_a_recent_pause_shows_that_later_readings_are_misdated() {
        let jumped = strides_of((0..=100).chain([465, 466]));
        assert_eq!(last_before_jump(day(101), &jumped), Some(day(100)));
        assert_eq!(last_before_jump(day(465), &jumped), None);
        assert_eq!(last_before_jump(day(98), &jumped), None);
        let weekly = strides_of((0..31).map(|week| 7 * week));
        assert_eq!(last_before_jump(day(200), &weekly), None);
        assert_eq!(last_before_jump(day(101), &strides_of((0..=100).chain(300..=307))), None);
    }
}
