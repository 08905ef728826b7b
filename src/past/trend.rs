//! A link's errors, watch and traffic over time.

use std::time::Duration;

use jiff::Timestamp;

use super::events::{Packets, UNMISSABLE_PACKETS, Watch};
use super::rise::Rise;
use super::step;
use crate::import::prometheus::stretch::KEPT_EVERY_MS;

/// The last third must have this many errors.
const FEWEST_TO_CLIMB: f64 = 10.0;
/// A gap of more than this many usual intervals is time in which nobody looked.
const MISSED_READINGS: u32 = 3;

fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64().max(0.0)
}

/// Over three equal times from its first error to the end, the errors have not fallen, and have
/// doubled by more than chance gives.
pub fn is_climbing(rises: &[Rise], end: Timestamp) -> bool {
    let Some(start) = rises.first().map(|rise| rise.from).filter(|_| rises.len() >= 3) else {
        return false;
    };
    let third = seconds(start, end) / 3.0;
    let mut thirds = [0.0; 3];
    for rise in rises {
        let from = seconds(start, rise.from);
        let to = seconds(start, rise.to);
        let span = seconds(rise.from, rise.to).max(1e-3);
        for (errors, place) in thirds.iter_mut().zip([0.0, 1.0, 2.0]) {
            let within = to.min((place + 1.0) * third) - from.max(place * third);
            *errors += rise.count as f64 * within.max(0.0) / span;
        }
    }
    let [first, middle, last] = thirds;
    middle >= first
        && last > middle
        && last >= FEWEST_TO_CLIMB.max(2.0 * first)
        && last - first >= 3.0 * (first + last).sqrt()
}

impl Watch {
    /// The steps in which the port was watched throughout, without those that span missed readings.
    pub fn steps(&self) -> Vec<Rise> {
        let step = |pair: &[(Timestamp, bool)]| Rise { count: 0, from: pair[0].0, to: pair[1].0 };
        let mut spans = Vec::from_iter(self.readings.windows(2).map(|pair| step(pair).span()));
        spans.sort();
        let usual = spans.get(spans.len() / 2).copied().unwrap_or(Duration::ZERO);
        let least = if self.is_thinned { KEPT_EVERY_MS } else { 0 };
        let usual = usual.max(Duration::from_millis(least.unsigned_abs()));
        let watched = self.readings.windows(2).filter(|pair| pair[0].1 && pair[1].1).map(step);
        watched.filter(|step| step.span() <= usual.saturating_mul(MISSED_READINGS)).collect()
    }
}

/// What a port received in the steps that lie within these times, by one source's totals, which are
/// oldest first. None if no step does.
pub fn packets_between(
    totals: &[(Timestamp, Packets)],
    from: Timestamp,
    to: Timestamp,
) -> Option<f64> {
    let later = &totals[totals.partition_point(|(time, _)| *time < from)..];
    let within = &later[..later.partition_point(|(time, _)| *time <= to)];
    let received = within.iter().filter_map(|(_, packets)| packets.received);
    let sent = within.iter().filter_map(|(_, packets)| packets.sent_by_far_end);
    packets_watched(risen(received.collect()), risen(sent.collect()))
}

/// By whichever end saw the most. A port that counted next to none of them has watched only those.
pub fn packets_watched(received: Option<f64>, sent: Option<f64>) -> Option<f64> {
    let unmissable = sent.filter(|sent| *sent >= UNMISSABLE_PACKETS.into());
    if received.zip(unmissable).is_some_and(|(received, sent)| 1000.0 * received < sent) {
        return received;
    }
    received.into_iter().chain(sent).reduce(f64::max)
}

fn risen(totals: Vec<u64>) -> Option<f64> {
    let steps = totals.windows(2).filter_map(|pair| step::between(pair[0], pair[1]));
    steps.map(|step| step.count as f64).reduce(|a, b| a + b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn climbs(counts: &[u64]) -> bool {
        let at = |place: usize| Timestamp::from_second(300 * place as i64).unwrap();
        let steps = counts.iter().enumerate().filter(|(_, count)| **count > 0);
        let rises =
            steps.map(|(place, count)| Rise { count: *count, from: at(place), to: at(place + 1) });
        is_climbing(&Vec::from_iter(rises), at(counts.len()))
    }

    #[test]
    fn a_rising_rate_climbs_and_noise_a_burst_and_a_past_rise_do_not() {
        assert!(climbs(&[0, 0, 1, 2, 0, 9, 20, 35]));
        assert!(!climbs(&[2, 3, 1, 4, 5, 6]));
        assert!(!climbs(&[0, 0, 0, 0, 0, 900]));
        assert!(!climbs(&[1, 9, 80, 0, 0, 0, 0]));
        assert!(!climbs(&[500, 510, 520, 530, 560, 590]));
    }
}
