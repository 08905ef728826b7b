//! A link's errors and link-downs over the period, in equal parts.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::past::events::{Extent, Watch};
use crate::past::links::LinkHistory;
use crate::past::rise::{Rise, total};
use crate::words::moment;

const BUCKETS: i32 = 24;

#[derive(Serialize, JsonSchema)]
pub struct Bucket {
    pub from: String,
    pub errors: u64,
    pub link_downs: u64,
    /// False where an end had no reading, no link or a blind counter, so that 0 says nothing.
    pub watched: bool,
}

/// `watches` are those of each of the cable's ends.
pub fn buckets(cable: &LinkHistory, watches: &[Vec<Watch>], extent: &Extent) -> Vec<Bucket> {
    let width = extent.last.duration_since(extent.first) / BUCKETS;
    if width.is_zero() {
        return Vec::new();
    }
    let starts =
        (0..BUCKETS).map(|place| extent.first.checked_add(width * place).unwrap_or(extent.last));
    let edges = Vec::from_iter(starts.chain([extent.last]));
    let seen_ends = watches.iter().filter(|of_end| !of_end.is_empty());
    let steps =
        Vec::from_iter(seen_ends.map(|it| Vec::from_iter(it.iter().flat_map(Watch::steps))));
    let mut buckets = Vec::new();
    for (&from, &to) in edges.iter().zip(&edges[1..]) {
        // The first bucket also takes what began before the period.
        let after = (!buckets.is_empty()).then_some(from);
        let errors = cable
            .errors
            .iter()
            .flat_map(|errors| errors.rises.iter().copied())
            .filter(|rise| after.is_none_or(|after| rise.to >= after) && rise.from <= to);
        let downs = cable
            .own_link_downs()
            .filter(|rise| after.is_none_or(|after| rise.to > after) && rise.to <= to);
        buckets.push(Bucket {
            from: moment(from),
            errors: total(errors.map(|rise| share_between(rise, after, to))),
            link_downs: total(downs),
            watched: !steps.is_empty()
                && steps.iter().all(|of_end| of_end.iter().any(|step| step.overlaps(from, to))),
        });
    }
    buckets
}

/// The part of a rise that falls between two times, if it is spread evenly. The shares of
/// successive times add up to its count.
fn share_between(rise: Rise, from: Option<Timestamp>, to: Timestamp) -> Rise {
    let earlier = from.map_or(0, |from| count_up_to(rise, from));
    Rise { count: count_up_to(rise, to).saturating_sub(earlier), ..rise }
}

fn count_up_to(rise: Rise, time: Timestamp) -> u64 {
    let part = time.duration_since(rise.from).as_secs_f64() / rise.span().as_secs_f64();
    (rise.count as f64 * part.clamp(0.0, 1.0)).round() as u64
}
