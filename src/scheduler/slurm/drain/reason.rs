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
/// What slurmctld adds to a node's reason, each after " : ". Any other addition is a person's.
const SLURMS_NOTES: [&str; 11] = [
    "reboot requested",
    "Reboot ASAP",
    "reboot issued",
    "reboot complete",
    "reboot timed out",
    "Node unexpectedly rebooted",
    "Not responding",
    "ResumeTimeout reached",
    "Powered down",
    "Powered down after resume",
    "Powered down after SuspendTimeout",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Ground {
    pub id: String,
    /// Only the switch counted the errors, so the host's own counters cannot show them.
    pub by_sweep: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reason {
    pub grounds: Vec<Ground>,
}

impl Ground {
    /// None for an id of a later release.
    pub fn rule(&self) -> Option<&'static Rule> {
        rules::find(&self.id)
    }

    /// Whether a check that proves this fault gone would have seen the other too.
    fn covers(&self, other: &Self) -> bool {
        let Some(own) = self.rule() else { return self == other };
        let Some(theirs) = other.rule() else { return self == other };
        // It takes traffic to prove such a fault gone, and that also proves the ports up.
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
        let mut parts = text.split(" : ");
        let own = parts.next().filter(|_| parts.all(|note| SLURMS_NOTES.contains(&note)))?;
        let grounds =
            own.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.split(", ").map(|ground| Ground {
                id: ground.trim_end_matches(BY_SWEEP).to_owned(),
                by_sweep: ground.ends_with(BY_SWEEP),
            });
        let grounds = Vec::from_iter(grounds);
        // No id has a blank in it, so a blank means that a person has edited the reason.
        grounds.iter().all(|ground| !ground.id.contains(' ')).then_some(Self { grounds })
    }

    pub fn with(mut self, grounds: impl IntoIterator<Item = Ground>) -> Self {
        for ground in grounds {
            if !self.grounds.iter().any(|known| known.covers(&ground)) {
                self.grounds.retain(|known| !ground.covers(known));
                self.grounds.push(ground);
            }
        }
        self
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grounds = self
            .grounds
            .iter()
            .map(|ground| format!("{}{}", ground.id, if ground.by_sweep { BY_SWEEP } else { "" }));
        write!(f, "{PREFIX}{}{SUFFIX}", join(grounds, ", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(ids: &[&str]) -> String {
        let grounds = ids
            .iter()
            .flat_map(|id| Reason::parse(&format!("{PREFIX}{id}{SUFFIX}")).unwrap().grounds);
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

    #[test]
    fn a_reason_stays_ours_when_slurm_adds_to_it_and_not_when_a_person_does() {
        let own = "fabvet: nvlink-down (check)";
        for added in [" : reboot issued", " : Not responding : reboot issued : reboot timed out"] {
            assert_eq!(Reason::parse(&format!("{own}{added}")).unwrap().to_string(), own);
        }
        for theirs in [
            "fabvet: nvlink-down (check) : RMA 1234",
            "fabvet: nvlink-down (check) : keep out : reboot issued",
            "fabvet: nvlink-down (check) : reboot issued by Kim",
            "fabvet: nvlink-down (check), RMA 1234",
            "fabvet: nvlink-down, ask Kim first (check)",
            "fabvet: nvlink-down : reboot issued",
            "RMA 1234 : fabvet: nvlink-down (check)",
        ] {
            assert_eq!(Reason::parse(theirs), None, "{theirs}");
        }
    }
}
