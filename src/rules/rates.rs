//! The rule about a link that is narrow or slow, whether its host or the subnet shows it.

use std::collections::BTreeMap;

use super::coverage::Skip;
use super::fault::Fault;
use super::{Found, planes};
use crate::fabric::Fabric;
use crate::fabric::cable::Cable;
use crate::fabric::names::is_host_adapter;
use crate::model::check::Check;
use crate::model::finding::Severity::{self, Critical, Info, Unknown, Warning};
use crate::model::ids::Guid;
use crate::model::port::Rate;
use crate::model::rules;
use crate::model::value::Value;
use crate::model::votes::commonest;

/// Fewer peers than this are no rule: they give a warning at most.
const QUORUM: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Slow {
        rate: Rate,
        expected_gbps: f64,
        by: Yardstick,
    },
    /// iblinkinfo's word for the width or speed that both ends allow.
    CouldBe {
        rate: Rate,
        better: String,
    },
    Unreadable(Value<Rate>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Yardstick {
    /// The settings, the host's memory or like hosts.
    Expected,
    OwnPast,
    Peers,
    /// The other ports of a lone node.
    Siblings,
}

/// Links are alike when the models at their ends are, and for a host the pattern of its name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    models: [Option<u32>; 2],
    host_pattern: Option<String>,
}

#[derive(Clone, Copy)]
struct Usual {
    links: usize,
    gbps: f64,
}

/// The usual rate of each kind of link, on each switch and anywhere.
pub struct Peers(BTreeMap<Kind, BTreeMap<Option<Guid>, Usual>>);

/// None for a link to a switch's own SHARP node, or to a router.
fn kind_of(cable: &Cable) -> Option<(Kind, Vec<Guid>)> {
    let devices = &cable.fabric().wiring.devices;
    let first = devices.get(&cable.first.in_subnet()?.guid)?;
    let second = devices.get(&cable.second.as_ref()?.in_subnet()?.guid)?;
    let mut models = [first.device_id, second.device_id];
    models.sort();
    let pattern = || cable.first.node().map(|host| host.pattern()).unwrap_or_default();
    let kind = Kind { models, host_pattern: is_host_adapter(first).then(pattern) };
    let switches =
        [first, second].into_iter().filter(|device| device.is_switch()).map(|device| device.guid);
    (kind.host_pattern.is_some() || first.is_switch()).then(|| (kind, switches.collect()))
}

impl Peers {
    pub fn new<'a>(fabric: &'a Fabric<'a>) -> Self {
        let mut rates = BTreeMap::<Kind, BTreeMap<_, Vec<u64>>>::new();
        for link in fabric.wiring.links() {
            let Some(((kind, switches), rate)) =
                kind_of(&fabric.cable(link.ends[0])).zip(link.rate.get())
            else {
                continue;
            };
            let places = rates.entry(kind).or_default();
            for place in switches.into_iter().map(Some).chain([None]) {
                places.entry(place).or_default().push((rate.gbps * 1e3) as u64);
            }
        }
        let usual = |(place, mbps): (_, Vec<u64>)| {
            (place, Usual { links: mbps.len(), gbps: commonest(mbps).unwrap_or(0) as f64 / 1e3 })
        };
        Self(
            rates
                .into_iter()
                .map(|(kind, places)| (kind, places.into_iter().map(usual).collect()))
                .collect(),
        )
    }

    /// Peers are on the same switch, since a storage network can have the same adapters at another
    /// rate. Where a switch has too few, they are that kind's links anywhere.
    fn usual(&self, cable: &Cable) -> Option<Usual> {
        let (kind, switches) = kind_of(cable)?;
        let places = self.0.get(&kind)?;
        let nearby = switches.into_iter().filter_map(|switch| places.get(&Some(switch)));
        let slowest =
            nearby.filter(|usual| usual.links >= QUORUM).min_by(|a, b| a.gbps.total_cmp(&b.gbps));
        slowest.or(places.get(&None)).copied()
    }
}

pub fn judge(cable: &Cable, peers: &Peers, found: &mut Found) {
    if let Some((_, time)) = cable.link() {
        found.coverage.ran(Check::Ports, cable.subject(), time);
    }
    if cable.first.host.is_some_and(|(_, port)| port.adapter.software) {
        return;
    }
    if cable.has_planes() {
        found.extend(planes::plane_down(cable, peers.usual(cable).map(|usual| usual.gbps)));
        if cable.first.answering_host().is_none() {
            return;
        }
    } else if let Some((node, port)) = cable.first.answering_host()
        && port.judged
        && !port.port.is_ethernet()
        && cable.second.is_none()
        && cable.rate().is_some_and(|rate| rate.speed == "XDR")
    {
        found.coverage.skip(Skip::PlanesUnseen, node.name);
    }
    match cable.rate() {
        Some(rate) => found.extend(port_rate(cable, rate, peers)),
        None => found.extend(rate_unreadable(cable)),
    }
}

fn rate_unreadable(cable: &Cable) -> Option<Fault> {
    let (_, port) =
        cable.first.answering_host().filter(|(_, port)| port.judged && port.port.has_link())?;
    let rate = &port.port.rate;
    let severity =
        if port.expected_gbps.is_some() || rate.failure().is_some() { Unknown } else { Info };
    Some(Fault::of_port(
        &rules::PORTS_UNREADABLE,
        &cable.first,
        severity,
        Seen::Unreadable(rate.clone()),
    ))
}

fn port_rate(cable: &Cable, rate: &Rate, peers: &Peers) -> Option<Fault> {
    let below = |expected_gbps: f64, by, severity: Severity| {
        let seen = || Seen::Slow { rate: rate.clone(), expected_gbps, by };
        (rate.gbps < expected_gbps)
            .then(|| Fault::of_cable(&rules::PORT_RATE, cable, severity, seen()))
    };
    let host = cable.first.answering_host();
    // What is expected of a host's port takes in its past, its like and the settings.
    if let Some(expected) = host.and_then(|(_, port)| port.expected_gbps) {
        return below(expected, Yardstick::Expected, Critical)
            .or_else(|| could_be(cable, rate, peers));
    }
    let worst = if cable.first.node().is_some() { Critical } else { Warning };
    let fabric = cable.fabric();
    let earlier = cable
        .first
        .in_subnet()
        .filter(|_| !fabric.past.forgets_hardware && !cable.is_inside_switch());
    let by_past =
        earlier.and_then(|end| below(fabric.wiring.best_gbps(end)?, Yardstick::OwnPast, worst));
    let by_peers = || {
        let usual = peers.usual(cable)?;
        below(usual.gbps, Yardstick::Peers, if usual.links >= QUORUM { worst } else { Warning })
    };
    // On a lone node a slower port may be its storage port, so that is only pointed out.
    let by_siblings = || {
        let fastest = host?.0.judged_ports().filter_map(|port| port.gbps()).reduce(f64::max)?;
        below(fastest, Yardstick::Siblings, Info)
    };
    by_past.or_else(by_peers).or_else(|| could_be(cable, rate, peers)).or_else(by_siblings)
}

/// A whole fabric can have slower cables than ports by design, but not narrower ones.
fn could_be(cable: &Cable, rate: &Rate, peers: &Peers) -> Option<Fault> {
    let better = cable.link()?.0.could_be.as_ref()?;
    let has_few_peers = peers.usual(cable)?.links < QUORUM;
    (better.contains('X') || has_few_peers).then(|| {
        let seen = Seen::CouldBe { rate: rate.clone(), better: better.clone() };
        Fault::of_cable(&rules::PORT_RATE, cable, Warning, seen)
    })
}
