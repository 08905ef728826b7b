//! The reason of a health check's drain. It is all that a later check knows of the faults, so it
//! names each one that takes a different check to see.

use std::fmt;

use crate::model::check::Check;
use crate::model::rules::{self, Clears, Rule};
use crate::model::text::join;

pub const PREFIX: &str = "fabvet: ";
/// Tells the check's own drains from those that an operator pasted from a report.
const SUFFIX: &str = " (check)";
const BY_SWEEP: &str = " by sweep";

#[derive(Clone, Debug, PartialEq)]
pub struct Ground {
    pub id: String,
    /// Only the switch counted the errors, so the host's own counters cannot show them.
    pub by_sweep: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reason(pub Vec<Ground>);

impl Ground {
    /// None for an id of a later release.
    pub fn rule(&self) -> Option<&'static Rule> {
        rules::find(&self.id)
    }

    /// Whether a check that proves this fault gone would have seen the other too.
    fn covers(&self, other: &Self) -> bool {
        let Some((own, theirs)) = self.rule().zip(other.rule()) else { return self == other };
        // Ports that carry traffic are up.
        let has_ports_up =
            own.hides_when_idle() && matches!(own.needs, Check::Counters | Check::Probes);
        let is_as_strict = own.needs == theirs.needs
            && (own.clears == theirs.clears
                || own.hides_when_idle() && theirs.hides_when_idle()
                || theirs.clears == Clears::Reading);
        (is_as_strict
            || has_ports_up && theirs.needs == Check::Ports && theirs.clears == Clears::LinkUp)
            && (self.by_sweep || !other.by_sweep)
    }
}

impl Reason {
    /// None for a reason that is not the health check's.
    pub fn parse(text: &str) -> Option<Self> {
        let grounds =
            text.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.split(", ").map(|ground| Ground {
                id: ground.trim_end_matches(BY_SWEEP).to_owned(),
                by_sweep: ground.ends_with(BY_SWEEP),
            });
        Some(Self(grounds.collect()))
    }

    pub fn with(mut self, grounds: impl IntoIterator<Item = Ground>) -> Self {
        for ground in grounds {
            if !self.0.iter().any(|known| known.covers(&ground)) {
                self.0.retain(|known| !ground.covers(known));
                self.0.push(ground);
            }
        }
        self
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grounds = self
            .0
            .iter()
            .map(|ground| format!("{}{}", ground.id, if ground.by_sweep { BY_SWEEP } else { "" }));
        write!(f, "{PREFIX}{}{SUFFIX}", join(grounds, ", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(ids: &[&str]) -> String {
        let grounds =
            ids.iter().flat_map(|id| Reason::parse(&format!("{PREFIX}{id}{SUFFIX}")).unwrap().0);
        Reason::default().with(grounds).to_string()
    }

    #[test]
    fn a_reason_names_each_fault_that_takes_another_check_to_see() {
        assert_eq!(
            reason(&["ib-port-down", "ib-crc-errors", "ib-link-flap"]),
            "fabvet: ib-crc-errors (check)"
        );
        assert_eq!(
            reason(&["ib-port-down", "subnet-duplicate-lid"]),
            "fabvet: ib-port-down, subnet-duplicate-lid (check)"
        );
        assert_eq!(
            reason(&["ib-crc-errors", "ib-crc-errors by sweep"]),
            "fabvet: ib-crc-errors by sweep (check)"
        );
        assert_eq!(Reason::parse("fabvet: ib-crc-errors"), None);
    }
}
