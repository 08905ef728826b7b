//! Rules about links that went down and came back: alone, with their switch, or with their rail.

use super::fault::Fault;
use super::rises::grade;
use crate::fabric::Fabric;
use crate::fabric::cable::Cable;
use crate::fabric::link_downs::LinkDown;
use crate::fabric::series::{Rise, stretches};
use crate::model::counter::Signal;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::limits::Limits;
use crate::model::rules;
use crate::model::subject::{PortId, Subject};
use crate::past::outages::Outage;

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// `is_remembered` says that earlier checks saw some of them.
    Own {
        port: PortId,
        worst: Rise,
        whole: Rise,
        limit: f64,
        is_remembered: bool,
    },
    HostRestarted {
        port: PortId,
        rise: Rise,
    },
    Outage {
        whole: Rise,
        links: usize,
        witnesses: Vec<NodeName>,
    },
}

/// The stretch of link-downs that gets the worst grade.
pub fn worst(rises: &[Rise], limits: &Limits) -> Option<(Rise, Severity)> {
    let graded =
        stretches(rises).into_iter().map(|rise| (rise, grade(Signal::LinkDown, &rise, limits)));
    graded.max_by_key(|(rise, severity)| (*severity, rise.count))
}

/// The link-downs that neither an outage nor a reboot of the host accounts for.
pub fn link_flap(cable: &Cable) -> Option<Fault> {
    let limits = &cable.fabric().settings.limits;
    let downs = cable.fabric().link_downs().by_cable.get(&cable.first.id)?;
    let port = cable.worst_downs().0.id.clone();
    let own: Vec<_> = downs.iter().map(LinkDown::own).collect();
    let Some((worst, severity)) = worst(&own, limits) else {
        let seen = Seen::HostRestarted {
            port,
            rise: downs.iter().find(|down| down.excused.is_some())?.rise,
        };
        return Some(Fault::of_cable(&rules::LINK_FLAP, cable, Severity::Info, seen));
    };
    let mut counted = downs.iter().filter(|down| down.own().count > 0);
    // The check that saw a lone link-down has reported it. It is kept to be added to the next.
    if severity < Severity::Critical && counted.clone().all(|down| down.is_remembered) {
        return None;
    }
    let seen = Seen::Own {
        port,
        worst,
        whole: own.into_iter().reduce(Rise::and)?,
        limit: limits.link_downs_warning,
        is_remembered: counted.any(|down| down.is_remembered),
    };
    Some(Fault::of_cable(&rules::LINK_FLAP, cable, severity, seen))
}

pub fn outages<'a>(fabric: &'a Fabric<'a>) -> impl Iterator<Item = Fault> {
    let new = fabric.link_downs().outages.iter().filter(|outage| !outage.is_remembered);
    new.filter_map(|outage| shared_link_down(fabric, outage))
}

/// A restart of a switch, or a flap of a rail whose switch is not known to have restarted.
fn shared_link_down<'a>(fabric: &'a Fabric<'a>, outage: &Outage) -> Option<Fault> {
    let (_, severity) = worst(&outage.times, &fabric.settings.limits)?;
    let seen = Seen::Outage {
        whole: outage.times.iter().copied().reduce(Rise::and)?,
        links: outage.cables.len(),
        witnesses: outage.witnesses.iter().cloned().collect(),
    };
    let cables: Vec<_> = outage.cables.iter().map(|id| fabric.cable(id.clone())).collect();
    let is_compute = cables.iter().any(|cable| cable.first.node().is_some() && cable.is_compute())
        || cables.iter().all(|cable| cable.first.node().is_none());
    let severity = if is_compute { severity } else { Severity::Info };
    let fault = match outage.switch {
        Some(switch) => Fault::new(&rules::SWITCH_RESTART, Subject::Switch(switch), severity, seen),
        None => Fault::new(&rules::RAIL_FLAP, Subject::Group, severity, seen)
            .at(outage.cables.iter().cloned()),
    };
    let mut fault = fault.on(cables.iter().filter_map(|cable| cable.first.node()));
    if fault.nodes.is_empty() {
        // A spine has no hosts of its own. Those under its leaves lost some of their paths.
        let ends = cables.iter().flat_map(Cable::ends).filter_map(|end| end.id.end());
        fault = ends.fold(fault, |fault, end| fault.touching_hosts_under(fabric, end.guid));
        fault.touches.sort();
        fault.touches.dedup();
    }
    Some(Fault { explains: outage.cables.iter().cloned().collect(), ..fault })
}
