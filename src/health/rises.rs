//! What a counter's rise or total means, whether a host or a sweep read it.

use std::time::Duration;

use crate::model::counter::{Class, Counter, Signal};
use crate::model::finding::Severity;
use crate::model::limits::Limits;
use crate::model::rules::{self, Rule};

/// The rule for a counter's rise, what it counts, the severity, and the limit in words.
pub fn rule_for(
    name: &str,
    count: f64,
    window: Duration,
    limits: &Limits,
) -> Option<(&'static Rule, &'static str, Severity, String)> {
    let (counter, seconds) = (Counter::named(name), window.as_secs_f64());
    let grade = |critical: bool, warning: bool| match (critical, warning) {
        (true, _) => Severity::Critical,
        (false, true) => Severity::Warning,
        (false, false) => Severity::Info,
    };
    let errors = |rule, noun| {
        let per_hour = count / seconds * 3600.0;
        let critical =
            per_hour > limits.errors_critical_per_hour && count >= limits.errors_critical_count;
        let limit = format!("at most {} an hour", limits.errors_warning_per_hour);
        (rule, noun, grade(critical, per_hour > limits.errors_warning_per_hour), limit)
    };
    Some(match (counter.signal, counter.class) {
        (Signal::Crc, _) => errors(&rules::CRC_ERRORS, "CRC-bearing error"),
        (Signal::Symbol, _) => errors(&rules::SYMBOL_ERRORS, "symbol error"),
        (Signal::Integrity, _) => {
            let severity = grade(count >= limits.integrity_errors_critical, false);
            let limit = format!("fewer than {}", limits.integrity_errors_critical);
            (&rules::LINK_INTEGRITY, "error burst", severity, limit)
        }
        (Signal::Recovery, _) => {
            let severity = grade(false, count / seconds * 60.0 > limits.recoveries_per_minute);
            let limit = format!("at most {} a minute", limits.recoveries_per_minute);
            (&rules::LINK_RECOVERY, "retraining", severity, limit)
        }
        (Signal::LinkDown, _) => {
            let per_day = count / (seconds / 86_400.0).max(1.0);
            let severity = grade(
                per_day >= limits.link_downs_critical_per_day,
                count >= limits.link_downs_warning,
            );
            (
                &rules::LINK_FLAP,
                "link-down",
                severity,
                format!("fewer than {}", limits.link_downs_warning),
            )
        }
        (Signal::AckTimeout, _) => {
            let severity = grade(false, count / seconds > limits.ack_timeouts_per_second);
            let limit = format!("at most {} a second", limits.ack_timeouts_per_second);
            (&rules::ACK_TIMEOUTS, "acknowledgement timeout", severity, limit)
        }
        (_, Class::Upstream) => {
            (&rules::UPSTREAM_DAMAGE, "already damaged packet", Severity::Info, "none".into())
        }
        _ if name == "port_xmit_discards" => {
            (&rules::CONGESTION, "discarded packet", Severity::Info, "any".into())
        }
        _ => return None,
    })
}

/// The total from which a counter is a warning, when there is no window.
pub fn lifetime_limit(name: &str, limits: &Limits) -> f64 {
    match Counter::named(name).signal {
        Signal::LinkDown => limits.lifetime_link_downs,
        _ => limits.lifetime_errors,
    }
}

/// Whether the rule is about what a port receives, and so about one fibre of its cable.
pub fn is_directed(rule: &Rule) -> bool {
    [rules::CRC_ERRORS.id, rules::SYMBOL_ERRORS.id, rules::LINK_INTEGRITY.id].contains(&rule.id)
}

/// The stretch of a window that gets the worst grade, so that a quiet time hides no burst.
pub fn worst(
    name: &str,
    stretches: Vec<(u64, Duration)>,
    limits: &Limits,
) -> Option<(u64, Duration)> {
    stretches.into_iter().max_by_key(|&(count, span)| {
        rule_for(name, count as f64, span, limits).map(|(_, _, severity, _)| severity)
    })
}
