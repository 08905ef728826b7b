//! What `history` holds against a link, by the rules and limits of the other commands.

use jiff::Timestamp;

use super::{Recorded, subject};
use crate::fabric::series::stretches;
use crate::model::counter::{Counter, Signal};
use crate::model::finding::{Finding, Severity};
use crate::model::limits::hours_before;
use crate::model::rules::{self, Rule};
use crate::model::text::{join, span};
use crate::past::events::{Change, Link};
use crate::past::links::LinkHistory;
use crate::past::recall::Depth;
use crate::past::rise::Rise;
use crate::past::{LinkPast, Offence, PastDown};
use crate::rules::{history, rises};
use crate::words::{self, moment};

/// The worst stretch of one counter.
struct Burst {
    rule: &'static Rule,
    counter: &'static str,
    rise: Rise,
    severity: Severity,
}

pub(super) fn never_watched() -> Finding {
    let text = "no two readings of that time could have shown an error on it";
    Finding::new(&rules::NOTHING_CHECKED, Severity::Unknown, text)
        .action("Record it twice with its link up, and clear any counter that is stuck.")
}

/// When it was found down, if it still is and nobody has turned it off.
fn down_since(link: &LinkHistory) -> Option<Timestamp> {
    let states = link.other_events.iter().filter(|event| matches!(event.change, Change::Link(_)));
    let since_up = states.rev().take_while(|event| event.change != Change::Link(Link::Up));
    let since_up = Vec::from_iter(since_up);
    let is_disabled = since_up.iter().any(|event| event.change == Change::Link(Link::Disabled));
    since_up.last().filter(|_| !is_disabled).map(|event| event.to)
}

impl Recorded<'_> {
    pub(super) fn offence(&self, link: &LinkHistory) -> Option<Offence> {
        let since = hours_before(self.extent.last, 24.0 * self.limits().offender_days);
        link.offence(since, self.extent.last, self.limits())
    }

    /// One for each link: its worst burst in the quiet period, or else that it is a repeat offender.
    pub(super) fn finding(&self, link: &LinkHistory) -> Option<Finding> {
        let past = link.as_past(self.extent.last, Depth::Recent, self.limits());
        let offence = past.as_ref().and_then(|past| past.offence);
        let burst = past.and_then(|past| self.worst_burst(&past));
        // In a large cluster some node is always off, so a link that is down is a finding only if
        // it was asked about. `sweep` reports the others.
        let down = down_since(link).filter(|_| self.subject.is_some());
        let label = &self.known.get(link.ends.first()?)?.label;
        let ports = Vec::from_iter(link.ends.iter().map(|end| self.port_name(end)));
        let near = label.adapter().map_or(label.name.to_string(), String::from);
        let name = join([near].into_iter().chain(ports.get(1).map(ToString::to_string)), " to ");
        let (rule, severity, text) = match (burst, down) {
            (Some(Burst { rule, counter, rise, severity }), _) => {
                let when = format!("in {}, up to {}", span(rise.span()), moment(rise.to));
                (rule, severity, format!("{counter} +{} {when}", rise.count))
            }
            (None, Some(time)) => {
                (&rules::PORT_DOWN, Severity::Warning, format!("no link since {}", moment(time)))
            }
            (None, None) => {
                let text = words::history::offence(&offence?);
                (&rules::REPEAT_OFFENDER, history::severity(&offence?), text)
            }
        };
        let action = match severity {
            Severity::Info => words::history::watch_the_repair(label),
            _ => format!("{}{}", rule.action, words::history::record_the_repair(label)),
        };
        let mut finding = Finding::new(rule, severity, format!("{name}, {text}")).action(action);
        if let Some(offence) = &offence {
            let limit = words::history::limit(self.limits());
            finding = finding.saw(label.typed(), words::history::offence(offence), limit);
        }
        let mut silences = self.settings.silences_in_force().filter(|it| it.is_for(rule));
        let silenced = silences.find(|silence| {
            let named = subject::ports_named(self.known, &silence.on).unwrap_or_default();
            named.iter().any(|port| link.ends.contains(&port.id))
        });
        Some(Finding { ports, silenced: silenced.cloned(), ..finding.on(&label.host) })
    }

    /// The worst of all its counters' bursts, if that is more than information.
    fn worst_burst(&self, past: &LinkPast) -> Option<Burst> {
        let errors = past.errors.iter().filter_map(|errors| {
            let rule = rises::rule_for(errors.counter, &Counter::named(errors.counter))?;
            self.burst(rule, errors.counter, errors.signal, &errors.rises)
        });
        let own = Vec::from_iter(past.link_downs.iter().map(PastDown::own));
        let all =
            errors.chain(self.burst(&rules::LINK_FLAP, "link_downed", Signal::LinkDown, &own));
        all.filter(|burst| burst.severity > Severity::Info)
            .max_by_key(|burst| (burst.severity, std::cmp::Reverse(burst.rule.sign_rank())))
    }

    fn burst(
        &self,
        rule: &'static Rule,
        counter: &'static str,
        signal: Signal,
        all: &[Rise],
    ) -> Option<Burst> {
        let graded = stretches(all).into_iter().map(|rise| Burst {
            rule,
            counter,
            rise,
            severity: rises::grade(signal, &rise, self.limits()),
        });
        graded.max_by_key(|burst| (burst.severity, burst.rise.count))
    }
}
