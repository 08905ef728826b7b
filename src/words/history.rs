//! Words for what the history holds.

use super::{Phrase, Speaker, moment};
use crate::model::finding::Severity;
use crate::model::limits::Limits;
use crate::model::naming::PortLabel;
use crate::model::subject::Subject;
use crate::model::text::{join, plural, shell_word};
use crate::past::events::Extent;
use crate::past::{Offence, Troubles};
use crate::rules::history::Seen;

pub(super) fn say(speaker: Speaker, seen: &Seen) -> Phrase {
    match seen {
        Seen::Refused(why) => Phrase::new(why).saw("history", why, "a history that can be read"),
        Seen::Stopped(last) => Phrase::new(format!(
            "the history has recorded nothing since {}",
            moment(*last)
        ))
        .saw("history", moment(*last), "a recent reading"),
        Seen::Offence(seen) => {
            let phrase = Phrase::new(offence(seen));
            let phrase = phrase.quoted(speaker.subject(), limit(&speaker.fabric.settings.limits));
            match seen.clean_since.zip(speaker.fault.ports.first()) {
                Some((_, port)) => phrase.action(watch_the_repair(&speaker.fabric.label(port))),
                None => phrase,
            }
        }
    }
}

/// "700 CRC-bearing errors on 3 occasions and 2 link-downs since TIME, the last at TIME".
pub fn offence(Offence { troubles, is_climbing, clean_since }: &Offence) -> String {
    let Troubles { crc_errors, other_errors, link_downs, occasions, first, last, .. } = *troubles;
    let counts = [(crc_errors, "CRC-bearing error"), (other_errors, "other error")];
    let errors = counts.iter().filter(|(count, _)| *count > 0).map(|(n, noun)| plural(n, noun));
    let errors = format!("{} on {}", join(errors, " and "), plural(occasions, "occasion"));
    let parts = [(occasions, errors), (link_downs, plural(link_downs, "link-down"))];
    let mut text =
        join(parts.iter().filter(|(count, _)| *count > 0).map(|(_, part)| part), ", and ");
    if let Some((first, last)) = first.zip(last) {
        text += &format!(", first seen {} and last {}", moment(first), moment(last));
    }
    match clean_since {
        Some(repair) => format!("{text}; none since its repair at {}", moment(*repair)),
        None if *is_climbing => format!("{text}; the rate is climbing"),
        None => text,
    }
}

pub fn limit(limits: &Limits) -> String {
    format!("fewer than {} occasions in {} days", limits.offender_occasions, limits.offender_days)
}

pub fn extent(Extent { readings, first, last }: &Extent) -> String {
    format!(
        "History: {} from {} to {}.",
        plural(readings, "reading"),
        moment(*first),
        moment(*last)
    )
}

pub fn watch_the_repair(port: &PortLabel) -> String {
    format!("fabvet history {} says whether the repair is proved.", shell_word(&port.typed()))
}

pub fn record_the_repair(port: &PortLabel) -> String {
    let name = shell_word(&port.typed());
    format!(" Then tell the history: fabvet record --sweep --repaired {name}")
}

/// What the history holds against a cable stays a finding until it is told of the repair.
pub(super) fn after_the_repair(Speaker { fabric, fault }: Speaker) -> String {
    let Subject::Link(port) = &fault.subject else { return String::new() };
    let is_held = fault.severity > Severity::Info
        && fault.rule.sign_rank().is_some()
        && fabric.past.extent().is_some()
        && fabric.cable(port.clone()).past().is_some_and(|past| {
            past.repaired_at.is_none() || past.offence.is_some_and(|it| it.clean_since.is_none())
        });
    if is_held { record_the_repair(&fabric.label(port)) } else { String::new() }
}
