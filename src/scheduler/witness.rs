//! A node that checks only itself cannot tell its own cable's flap from a restart of its leaf. So
//! it puts its link-downs in its note in the scheduler, where its neighbours' checks read them.

use jiff::Timestamp;

use crate::model::text::join;
use crate::past::state::Flap;

const PREFIX: &str = "fabvet link-downs: ";
/// Enough to account for the flaps that would drain a node, and short enough for `sinfo`.
const MOST_FLAPS: usize = 12;

/// Whether a comment may be replaced. Someone else's never is.
pub fn is_free(comment: &str) -> bool {
    comment.is_empty() || comment.starts_with(PREFIX)
}

/// "PORT,COUNT,FROM,TO" for each, with the times in seconds since 1970. Empty with no flap.
pub fn comment(flaps: &[Flap]) -> String {
    let newest = &flaps[flaps.len().saturating_sub(MOST_FLAPS)..];
    let entries = newest.iter().map(|flap| {
        format!(
            "{},{},{},{}",
            flap.port,
            flap.count,
            flap.since.unwrap_or(flap.time).as_second(),
            flap.time.as_second()
        )
    });
    if flaps.is_empty() { String::new() } else { format!("{PREFIX}{}", join(entries, " ")) }
}

fn parse_time(seconds: &str) -> Option<Timestamp> {
    Timestamp::from_second(seconds.parse().ok()?).ok()
}

fn parse_flap(entry: &str) -> Option<Flap> {
    let [port, count, since, end] = Vec::from_iter(entry.split(','))[..] else { return None };
    Some(Flap {
        port: port.into(),
        count: count.parse().ok()?,
        since: parse_time(since),
        time: parse_time(end)?,
        shared: 0,
    })
}

pub fn flaps(comment: &str) -> Vec<Flap> {
    comment
        .strip_prefix(PREFIX)
        .into_iter()
        .flat_map(str::split_whitespace)
        .filter_map(parse_flap)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flaps_come_back_from_a_comment_and_other_comments_hold_none() {
        let since = Timestamp::from_second(1000).unwrap();
        let time = Timestamp::from_second(1300).unwrap();
        let own = vec![Flap {
            port: "0000:03:00.0/1".into(),
            time,
            count: 2,
            since: Some(since),
            shared: 0,
        }];
        assert_eq!(flaps(&comment(&own)), own);
        assert!(flaps("RMA 1234,1,2,3").is_empty() && !is_free("RMA 1234"));
    }
}
