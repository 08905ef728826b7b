//! Decides whether a node is to be drained, resumed or left alone.

use crate::fabric::{Fabric, Node};
use crate::health::coverage::Check;
use crate::health::{Verdict, probes};
use crate::model::finding::{Blame, Severity};
use crate::model::memory::Memory;
use crate::model::rules::{self, Rule};
use crate::model::scheduler::{NodeState, Roster};

const PREFIX: &str = "fabvet: ";
/// Tells the check's own drains from those that an operator pasted from a report.
const SUFFIX: &str = " (check)";

/// One outage shows these on every node at once.
const SHARED: [&Rule; 9] = [
    &rules::PORT_INIT,
    &rules::NO_MANAGER,
    &rules::TWO_MASTERS,
    &rules::SWITCH_GONE,
    &rules::RAIL_MISSING,
    &rules::REGISTRATION,
    &rules::FABRIC_UNHEALTHY,
    &rules::NO_DOMAIN,
    &rules::IMEX_DOMAIN,
];
/// These stop when traffic stops.
const HELD: [&Rule; 11] = [
    &rules::CRC_ERRORS,
    &rules::ICRC_ERRORS,
    &rules::SYMBOL_ERRORS,
    &rules::LINK_INTEGRITY,
    &rules::LINK_RECOVERY,
    &rules::LINK_FLAP,
    &rules::ACK_TIMEOUTS,
    &rules::NVLINK_ERRORS,
    &rules::PROBE_FAILED,
    &rules::PROBE_SLOW,
    &rules::PROBE_LOSS,
];

/// These show only against what the node should have.
const COUNTED: [&Rule; 3] = [&rules::PORT_MISSING, &rules::PORT_RATE, &rules::GPU_MISSING];

/// Whether this check could have seen the finding on the node.
fn could_see(id: &str, fabric: &Fabric, verdict: &Verdict, node: &Node) -> bool {
    let check = match id.split('-').next() {
        _ if id.starts_with("ib-phy") || id == rules::ICRC_ERRORS.id => Check::Phy,
        _ if [rules::NVLINK_DOWN.id, rules::NVLINK_SPEED.id].contains(&id) => Check::NvlinkLinks,
        Some("imex") => Check::Imex,
        Some("gpu" | "nvlink") => Check::Nvlink,
        Some("ib" | "probe") if rules::find(id).is_some() => Check::Ports,
        Some("subnet") => {
            let is_swept = |end| fabric.wiring.swept(end).is_some();
            return fabric.wiring.sweeps().next().is_some()
                && node
                    .judged_ports()
                    .all(|port| fabric.wiring.near_end(port).is_some_and(is_swept));
        }
        _ => return false,
    };
    verdict.ledger.has(check, node.name)
}

pub enum Decision {
    /// With this reason.
    Drain(String),
    /// It is ours already, and the reason changes to one that holds it.
    Restate(String),
    Resume,
    /// It stays drained for this finding until it is probed or acknowledged.
    Hold(String),
    /// It has a critical finding or our drain, and is left as it is for this reason.
    Leave(String),
    Nothing,
}

pub fn count_ours(roster: &Roster) -> usize {
    roster.0.values().filter(|node| node.reason.starts_with(PREFIX.trim_end())).count()
}

pub fn decide(
    fabric: &Fabric,
    verdict: &Verdict,
    node: &Node,
    memory: Option<&Memory>,
    slurm: &NodeState,
    acknowledged: bool,
) -> Decision {
    let (limits, is) =
        (&fabric.settings.limits, |list: &[&Rule], id: &str| list.iter().any(|rule| rule.id == id));
    let own =
        || verdict.findings.iter().filter(|finding| finding.nodes.binary_search(node.name).is_ok());
    let mut critical: Vec<_> = own()
        .filter(|finding| finding.severity == Severity::Critical)
        .filter(|finding| finding.blame != Some(Blame::CannotTell))
        .flat_map(|finding| [finding.id].into_iter().chain(finding.folded.iter().copied()))
        .collect();
    critical.sort_by_key(|id| (!is(&HELD, id), is(&SHARED, id)));
    let reason = |id: &str| format!("{PREFIX}{id}{SUFFIX}");
    match (
        slurm.reason.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX)),
        critical.first(),
    ) {
        (Some(old), Some(new)) if is(&HELD, new) && !is(&HELD, old) => {
            Decision::Restate(reason(new))
        }
        (Some(_), Some(_)) => Decision::Leave("it is drained, and still at fault".into()),
        (Some(old), None) => {
            // An InfiniBand probe says nothing of NVLink.
            let proven = !old.starts_with("nvlink")
                && slurm.since.is_some_and(|since| probes::has_passed(fabric, node, since))
                && own().all(|finding| finding.severity == Severity::Info);
            // What was learnt since the drain may have been learnt with the fault.
            let learnt = memory.and_then(|memory| memory.learnt);
            let has_yardstick = match memory {
                Some(_) => learnt.is_none_or(|learnt| {
                    slurm.since.is_some_and(|since| learnt.as_second() <= since.as_second())
                }),
                None => node.expected.ports_known || node.expected.gpus.is_some(),
            };
            if own().any(|finding| finding.severity == Severity::Unknown)
                || !could_see(old, fabric, verdict, node)
            {
                Decision::Leave("it is drained, and could not be checked in full".into())
            } else if !acknowledged
                && (is(&HELD, old) && !proven || is(&COUNTED, old) && !has_yardstick)
            {
                Decision::Hold(old.to_owned())
            } else {
                Decision::Resume
            }
        }
        (None, None) => Decision::Nothing,
        (None, Some(_)) if !slurm.reason.is_empty() || slurm.is_drained() => {
            Decision::Leave(format!("it is {} for another reason", slurm.state))
        }
        (None, Some(id)) => {
            let uptime_s = node
                .readings
                .iter()
                .rev()
                .find_map(|reading| Some(reading.boot.as_ref()?.uptime_s));
            let seen =
                memory.and_then(|memory| memory.sightings.get(*id)).map_or(1, |count| *count);
            if uptime_s.is_some_and(|uptime_s| uptime_s < limits.boot_grace_s) {
                Decision::Leave("it has only just booted".into())
            } else if is(&SHARED, id) && f64::from(seen) < limits.drain_sightings {
                Decision::Leave(format!(
                    "{id} can hit many nodes at once, and has been seen {seen} of {} times (--state counts them)",
                    limits.drain_sightings
                ))
            } else {
                Decision::Drain(reason(id))
            }
        }
    }
}
