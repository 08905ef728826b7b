//! Rules about XDR's planes: a cable that has lost one, and a switch that has lost a plane's chip.

use super::Found;
use super::fault::Fault;
use crate::fabric::Fabric;
use crate::fabric::cable::{Cable, CableEnd};
use crate::fabric::planes::{PLANES, has_a_chip_for_each_plane};
use crate::model::finding::Severity::{Critical, Warning};
use crate::model::ids::Guid;
use crate::model::planes::PlaneSet;
use crate::model::rules;
use crate::model::subject::Subject;
use crate::model::subnet::Subnet;

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// With none `down`, the planes are too slow.
    Short {
        up: PlaneSet,
        down: PlaneSet,
        gbps: f64,
        expected_gbps: f64,
    },
    ChipsGone {
        gone: PlaneSet,
        of: u32,
    },
}

/// No cable is made with three planes, and no switch with three chips.
fn whole_number(count: u32) -> u32 {
    if count == 3 { PLANES } else { count }
}

/// The chips that the switch should have, and the reading lacks.
fn absent_chips(fabric: &Fabric, subnet: &Subnet, switch: Guid) -> PlaneSet {
    let Some(now) = subnet.device(switch).filter(|now| now.is_switch() && !now.chips.is_empty())
    else {
        return PlaneSet::default();
    };
    let earlier = fabric.wiring.subnets.iter().filter(|_| !fabric.past.forgets_hardware);
    let most = earlier.filter_map(|then| Some(then.device(switch)?.chips.count())).max();
    let wanted = match has_a_chip_for_each_plane(now) {
        true => PLANES,
        false => whole_number(most.unwrap_or(now.chips.count())),
    };
    if now.chips.count() < wanted {
        PlaneSet::first(wanted).without(now.chips)
    } else {
        PlaneSet::default()
    }
}

/// A plane that did not answer may be up.
fn is_unclear(end: &CableEnd) -> bool {
    let swept = end.in_subnet().and_then(|port| end.fabric.wiring.swept(port));
    swept.is_some_and(|port| port.dead_end.is_some() || port.state.failure().is_some())
}

/// `usual_gbps` is what like cables carry.
pub fn plane_down(cable: &Cable, usual_gbps: Option<f64>) -> Option<Fault> {
    let fabric = cable.fabric();
    let (subnet, link) = cable.link_in_subnet()?;
    let up = link.planes;
    let gbps = link.rate.get()?.gbps;
    let [near, far] = link.ends.map(|end| absent_chips(fabric, subnet, end.guid));
    let absent = near.and(far);
    // A listing that was cut down, like a chip that is silent, says nothing of the planes left out.
    let may_be_unseen = subnet.partial && (subnet.sweep.is_none() || !absent.is_empty());
    if up.is_empty() || subnet.shows_one_plane || may_be_unseen || cable.ends().any(is_unclear) {
        return None;
    }
    let each_gbps = gbps / f64::from(up.count());
    let past = fabric.wiring.best_gbps(link.ends[0]).filter(|_| !fabric.past.forgets_hardware);
    let whole_gbps = each_gbps * f64::from(whole_number(up.count()));
    let mut expected_gbps = past.into_iter().chain(usual_gbps).fold(whole_gbps, f64::max);
    if !absent.is_empty() {
        expected_gbps =
            expected_gbps.min(each_gbps * f64::from(PLANES.saturating_sub(absent.count())));
    }
    let wanted = ((expected_gbps / each_gbps) as u32 + absent.count()).min(PLANES);
    let down = PlaneSet::first(wanted).without(up).without(absent);
    let down = if up.count() < wanted { down } else { PlaneSet::default() };
    let severity = if cable.first.node().is_some() { Critical } else { Warning };
    // Rates are whole numbers, but for what the division above has left.
    (gbps + 0.5 < expected_gbps).then(|| {
        let seen = Seen::Short { up, down, gbps, expected_gbps };
        Fault::of_cable(&rules::PLANE_DOWN, cable, severity, seen)
    })
}

pub fn judge_chips(fabric: &Fabric, found: &mut Found) {
    let whole = fabric.wiring.current.iter().filter(|it| !it.partial && !it.shows_one_plane);
    for subnet in whole {
        for switch in &subnet.devices {
            let gone = absent_chips(fabric, subnet, switch.guid);
            if gone.is_empty() {
                continue;
            }
            let hosts = fabric.hosts_under(switch.guid);
            let severity = if hosts.is_empty() { Warning } else { Critical };
            let seen = Seen::ChipsGone { gone, of: gone.count() + switch.chips.count() };
            let fault = Fault::new(&rules::CHIP_GONE, Subject::Switch(switch.guid), severity, seen);
            let neighbours = fabric.wiring.links_of(switch.guid).filter(|_| hosts.is_empty());
            let beyond = neighbours.flat_map(|(_, far)| fabric.hosts_under(far.guid));
            let beyond = std::collections::BTreeSet::from_iter(beyond);
            found.add(fault.touching(hosts).touching(beyond));
        }
    }
}
