//! What must have been shown of a node for its block to be verified.

use std::collections::BTreeSet;

use super::Verdict;
use crate::fabric::cable::Cable;
use crate::fabric::planes::PLANES;
use crate::fabric::probed::LastRun;
use crate::fabric::transfers::Role;
use crate::fabric::{Fabric, HostPort, Node};
use crate::model::check::Check;
use crate::model::ids::NodeName;
use crate::model::subject::Subject;
use crate::rules::coverage::When;
use crate::rules::doubts::Doubt;

const OF_EVERY_NODE: [Check; 6] = [
    Check::Nvlink,
    Check::NvlinkLinks,
    Check::NvlinkErrors,
    Check::Ports,
    Check::Counters,
    Check::Probes,
];

/// Something that the readings have not shown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unshown {
    NotRun(Check),
    /// It ran on readings that are not known to be recent.
    NotRecent(Check),
    /// Only the switch counts the damage to what a host sends, and a resend is the host's one sign.
    FarEnd,
    /// A host shows its XDR port at the full rate with a plane down.
    Planes,
    /// That it is built as it was meant to be.
    Meant(Doubt),
}

/// Every reading that it rests on, a window's first too, is known to be recent.
fn is_recent(fabric: &Fabric, when: When) -> bool {
    when.since.is_some() && !fabric.is_stale(when.since) && !fabric.is_clock_in_doubt()
}

fn has_planes_seen(cable: &Cable) -> bool {
    cable.link_in_subnet().is_some_and(|(subnet, link)| {
        !link.planes.is_empty()
            && !subnet.shows_one_plane
            && is_recent(cable.fabric(), subnet.time().into())
    })
}

/// Each way, it has carried more than all but one of its planes could.
fn needed_every_plane(port: &HostPort, runs: [LastRun; 2]) -> bool {
    let share = f64::from(PLANES - 1) / f64::from(PLANES);
    port.gbps().is_some_and(|gbps| runs.iter().all(|run| run.best_gbps > share * gbps))
}

impl Verdict {
    /// Empty for a node that needs nothing more. Its faults are not among these.
    pub fn unverified<'a>(&self, fabric: &'a Fabric<'a>, name: &NodeName) -> BTreeSet<Unshown> {
        let node = fabric.node(name);
        let can_copy = node.is_some_and(|node| node.linked_gpus().next().is_some());
        let checks = OF_EVERY_NODE.into_iter().chain(can_copy.then_some(Check::Copies));
        let subject = Subject::from(name);
        let mut unshown =
            BTreeSet::from_iter(checks.filter_map(|check| self.unchecked(fabric, check, &subject)));
        if self.unchecked(fabric, Check::Probes, &subject).is_none() {
            for port in node.into_iter().flat_map(Node::judged_ports) {
                unshown.extend(self.unshown_of_cable(fabric, port));
            }
        }
        unshown.extend(self.coverage.doubts_of(name).cloned().map(Unshown::Meant));
        unshown
    }

    /// The same for one compute port, without the doubts about its node.
    pub fn unverified_port<'a>(&self, fabric: &'a Fabric<'a>, port: &HostPort) -> Vec<Unshown> {
        let link = Subject::Link(port.id.clone());
        let own = [
            self.unchecked(fabric, Check::Ports, &link),
            self.unchecked(fabric, Check::Counters, &Subject::Port(port.id.clone())),
        ];
        let of_traffic = match self.unchecked(fabric, Check::Probes, &link) {
            Some(probes) => vec![probes],
            None => self.unshown_of_cable(fabric, port),
        };
        own.into_iter().flatten().chain(of_traffic).collect()
    }

    fn unchecked(&self, fabric: &Fabric, check: Check, subject: &Subject) -> Option<Unshown> {
        match self.coverage.when(check, subject) {
            None => Some(Unshown::NotRun(check)),
            Some(when) if is_recent(fabric, when) => None,
            Some(_) => Some(Unshown::NotRecent(check)),
        }
    }

    /// What the host's own readings and probes leave open.
    fn unshown_of_cable<'a>(&self, fabric: &'a Fabric<'a>, port: &HostPort) -> Vec<Unshown> {
        let [Some(sent), Some(received)] = Role::BOTH.map(|role| fabric.last_run(&port.id, role))
        else {
            // Probes of latency put no load on it.
            return vec![Unshown::NotRun(Check::Probes)];
        };
        // It has no cable, and resends by itself. More than its share of that is a finding.
        if port.adapter.software {
            return Vec::new();
        }
        let cable = fabric.cable(port.id.clone());
        let far_end = cable.ends().find(|end| end.id != port.id);
        let counted = far_end
            .and_then(|end| self.coverage.when(Check::Counters, &Subject::Port(end.id.clone())));
        // A sweep from before the probes has not counted their errors.
        let is_counted =
            counted.is_some_and(|when| is_recent(fabric, when) && when.at >= sent.began);
        // Another tool may serve old counts under a new time.
        let is_frozen =
            cable.link_in_subnet().is_some_and(|(subnet, _)| subnet.is_by_another_tool())
                && far_end
                    .zip(sent.began)
                    .is_some_and(|(end, began)| end.counted_no_packet_since(began));
        let mut unshown = Vec::new();
        if !(is_counted && !is_frozen || sent.had_no_resend && received.had_no_resend) {
            unshown.push(Unshown::FarEnd);
        }
        if port.port.is_xdr()
            && !has_planes_seen(&cable)
            && !needed_every_plane(port, [sent, received])
        {
            unshown.push(Unshown::Planes);
        }
        unshown
    }
}
