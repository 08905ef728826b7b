//! Whether a link has been clean for long enough, and under enough load, to count as repaired.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::traffic::Exposure;
use crate::model::limits::Limits;
use crate::model::text::{plural, span};
use crate::past::events::{PastProbe, Watch};
use crate::past::links::LinkHistory;
use crate::past::rise::{Rise, total};
use crate::verdict::proof::{Lack, OldErrors, enough};
use crate::words::moment;

#[derive(Serialize, JsonSchema)]
pub struct Clean {
    /// Its repair, if it has not gone wrong since. Otherwise its last trouble.
    pub since: String,
    pub after_repair: bool,
    /// Up to the last reading in which a new error would have shown at both ends.
    pub seconds: f64,
    /// Towards the end that had the errors. Null where no reading counts them.
    pub packets: Option<f64>,
    /// The errors, or else link-downs, that its old rate would have given meanwhile.
    pub expected: f64,
    /// The old fault would have shown by now.
    pub proved: bool,
    pub summary: String,
}

/// `watches` are those of each of its ends. None for a link that never went wrong.
pub fn clean(
    link: &LinkHistory,
    watches: &[Vec<Watch>],
    probes: &[PastProbe],
    limits: &Limits,
) -> Option<Clean> {
    let errors = link.telling_errors(limits);
    let has_errors = !errors.is_empty();
    let downs = Vec::from_iter(link.own_link_downs());
    let last_trouble = errors.iter().chain(&downs).max_by_key(|rise| rise.to).copied()?;
    let repair = link.last_repair();
    let clean_repair = repair.filter(|repair| last_trouble.from < *repair);
    let since = clean_repair.unwrap_or(last_trouble.to).max(last_trouble.to);
    let faults = if has_errors { errors } else { downs };
    let started = faults.first()?.from;

    let seen_ends = watches.iter().filter(|of_end| !of_end.is_empty());
    let last_looks = seen_ends.map(|of_end| of_end.iter().filter_map(|it| it.last_counted()).max());
    let until = last_looks.min().flatten().map_or(since, |until| since.max(until));
    let now = Exposure {
        seconds: until.duration_since(since).as_secs_f64(),
        packets: packets_to_worst_end(link, watches, probes, since, until),
    };
    // Errors come in bursts, so it is the bursts that must have been due again.
    let before = Rise { count: faults.len() as u64, from: started, to: since };
    let old = OldErrors {
        rise: Some(before),
        packets: packets_to_worst_end(link, watches, probes, started, since),
        port: None,
        needs_load: has_errors,
    };
    let share = match now.packets.zip(old.packets.filter(|packets| has_errors && *packets > 0.0)) {
        Some((now, before)) => now / before,
        None => now.seconds / before.span().as_secs_f64().max(1e-3),
    };
    let expected = share * total(faults) as f64;
    let lack = enough(&old, now, limits).err();

    let opening = match (clean_repair, repair) {
        (Some(_), _) => format!("Repaired {}, and clean", moment(since)),
        (None, Some(repair)) => {
            format!("It went wrong again after its repair at {}. Since then clean", moment(repair))
        }
        (None, None) => "No repair is recorded. Since its last trouble clean".into(),
    };
    let load = now.packets.filter(|_| has_errors).map(|it| format!(" under {} packets", large(it)));
    let due = plural(format!("{expected:.0}"), if has_errors { "error" } else { "link-down" });
    let summary = format!(
        "{opening} for {}{}, where {due} {} to be expected. {}",
        time(now.seconds),
        load.unwrap_or_default(),
        if due.starts_with("1 ") { "was" } else { "were" },
        outlook(lack, clean_repair.is_some()),
    );
    Some(Clean {
        since: moment(since),
        after_repair: clean_repair.is_some(),
        seconds: now.seconds,
        packets: now.packets,
        expected,
        proved: lack.is_none() && until > since,
        summary: if until > since {
            summary
        } else {
            not_watched(since, clean_repair.is_some(), repair)
        },
    })
}

/// The packets that reached the end with the most errors, by its counters or by the probes,
/// whichever saw more.
fn packets_to_worst_end(
    link: &LinkHistory,
    watches: &[Vec<Watch>],
    probes: &[PastProbe],
    from: Timestamp,
    to: Timestamp,
) -> Option<f64> {
    let end = &link.errors.iter().max_by_key(|errors| total(errors.rises.iter().copied()))?.port;
    let of_end = watches.get(link.ends.iter().position(|own| own == end)?)?;
    let counted = of_end.iter().filter_map(|watch| watch.packets_between(from, to));
    let meanwhile = probes.iter().filter(|probe| (from..to).contains(&probe.time));
    let arriving = meanwhile.filter(|probe| {
        probe.receiver == *end || probe.sender != *end && link.ends.contains(&probe.sender)
    });
    counted.chain(arriving.filter_map(|probe| probe.packets).reduce(|a, b| a + b)).reduce(f64::max)
}

/// The summary where no later reading could have shown an error.
fn not_watched(since: Timestamp, is_repaired: bool, repair: Option<Timestamp>) -> String {
    match repair {
        _ if is_repaired => {
            format!("Repaired {}. No reading since could show an error.", moment(since))
        }
        Some(repair) => format!("It went wrong again after its repair at {}.", moment(repair)),
        None => "No reading since its last trouble could show another.".to_owned(),
    }
}

fn time(seconds: f64) -> String {
    span(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// "2.1e9".
fn large(count: f64) -> String {
    if count < 1e4 { format!("{count:.0}") } else { format!("{count:.1e}") }
}

fn outlook(lack: Option<Lack>, is_repaired: bool) -> String {
    match lack {
        None if is_repaired => "That proves the repair.".into(),
        None => "The old fault would have shown by now.".into(),
        Some(Lack::TooShort { seconds, needed_s }) => {
            format!("Not proved: it needs {} more.", time(needed_s - seconds))
        }
        Some(Lack::TooFewPackets { packets, needed }) => {
            format!("Not proved: it needs {} more packets.", large(needed - packets))
        }
        Some(Lack::Idle) => "Not proved: it was idle, so probe it or run a job over it.".into(),
        Some(_) => {
            "Not proved: nothing counts its packets; record a probe, or with --all-ports.".into()
        }
    }
}
