//! What the bandwidth probes of each port's last run have shown of its cable.

use foldhash::HashMap;
use jiff::Timestamp;

use super::Fabric;
use super::transfers::{Role, Transfer};
use crate::model::counter::{Counter, Signal};
use crate::model::probe::Probe;
use crate::model::subject::PortId;

/// In one direction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LastRun {
    /// The reading of the port's node with which it began.
    pub began: Option<Timestamp>,
    pub best_gbps: f64,
    /// Both ends' counters were read around each probe, and show that nothing was sent twice.
    pub had_no_resend: bool,
}

pub(super) type LastRuns = HashMap<PortId, [Option<LastRun>; 2]>;

fn had_no_resend(probe: &Probe) -> bool {
    let mut moved = probe.moved().filter(|(.., rise)| *rise > 0);
    probe.from_end.counters.is_some()
        && probe.to_end.counters.is_some()
        && !moved.any(|(_, name, _)| {
            matches!(Counter::named(name).signal, Signal::Loss | Signal::AckTimeout)
        })
}

fn add(known: &mut Option<LastRun>, new: LastRun) {
    match known {
        Some(known) if known.began > new.began => {}
        Some(known) if known.began == new.began => {
            known.best_gbps = known.best_gbps.max(new.best_gbps);
            known.had_no_resend &= new.had_no_resend;
        }
        _ => *known = Some(new),
    }
}

impl Fabric<'_> {
    /// None unless the port has recently carried a bandwidth probe in this role.
    pub fn last_run(&self, port: &PortId, role: Role) -> Option<LastRun> {
        self.last_runs.get_or_init(|| self.gather_last_runs()).get(port)?[role as usize]
    }

    fn gather_last_runs(&self) -> LastRuns {
        let mut runs = LastRuns::default();
        for transfer @ Transfer { probe, .. } in self.transfers() {
            let counts = !probe.is_loopback() && !self.is_stale(Some(probe.time));
            let Some(best_gbps) = probe.gbps.filter(|_| counts) else { continue };
            let had_no_resend = had_no_resend(probe);
            for role in Role::BOTH {
                let node = self.node(transfer.node(role));
                let began = node.and_then(|node| node.ports_reading_at(probe.time)?.time);
                let of_port = runs.entry(transfer.port(role).clone()).or_default();
                add(&mut of_port[role as usize], LastRun { began, best_gbps, had_no_resend });
            }
        }
        runs
    }
}
