//! When each link went down, and which of those times it shared with its switch or its rail.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::cable::{Cable, CableEnd};
use super::outages::{self, Outage};
use super::series::{Rise, stretches};
use super::{Fabric, Node};
use crate::model::subject::PortId;
use crate::past::state::Flap;

const COUNTER: &str = "link_downed";
/// On Ethernet only the port's network interface counts them.
const CARRIER_COUNTER: &str = "carrier_down_count";
pub const DAY: SignedDuration = SignedDuration::from_hours(24);
/// For a remembered link-down that does not say when the check before it was.
const USUAL_INTERVAL: SignedDuration = SignedDuration::from_mins(5);

/// The link-downs between two readings.
#[derive(Clone, Debug)]
pub struct LinkDown {
    pub rise: Rise,
    /// The end that counted them.
    pub seen_at: PortId,
    /// How many of them an outage of the switch or the rail accounts for.
    pub shared: u64,
    /// An earlier check saw them.
    pub is_remembered: bool,
    /// A switch counts link-downs for each reboot of the host.
    pub host_restarted: bool,
}

#[derive(Default)]
pub struct LinkDowns {
    /// By the cable's first end, oldest first.
    pub by_cable: BTreeMap<PortId, Vec<LinkDown>>,
    pub outages: Vec<Outage>,
}

impl LinkDown {
    pub fn remembered(flap: &Flap, seen_at: PortId) -> Self {
        let from = flap.since.or(flap.time.checked_sub(USUAL_INTERVAL).ok()).unwrap_or(flap.time);
        let rise = Rise { count: flap.count, from, to: flap.time };
        Self { rise, seen_at, shared: flap.shared, is_remembered: true, host_restarted: false }
    }

    /// Those that are left to blame on the cable itself.
    pub fn own(&self) -> Rise {
        let count =
            if self.host_restarted { 0 } else { self.rise.count.saturating_sub(self.shared) };
        Rise { count, ..self.rise }
    }
}

/// Link-downs within 24 hours, or each day's share of those in a longer time.
pub fn per_day(rise: &Rise) -> f64 {
    rise.count as f64 / (rise.span().as_secs_f64() / DAY.as_secs_f64()).max(1.0)
}

impl CableEnd<'_> {
    pub fn link_down_counter(&self) -> &'static str {
        let has_carrier =
            self.host.is_some_and(|(_, port)| port.port.counter(CARRIER_COUNTER).is_some());
        if has_carrier { CARRIER_COUNTER } else { COUNTER }
    }
}

impl<'a> Fabric<'a> {
    pub fn link_downs(&'a self) -> &'a LinkDowns {
        self.link_downs.get_or_init(|| {
            let cables = self.cables().filter(|cable| cable.is_compute() || cable.is_in_subnet());
            let downs = cables.map(|cable| (cable.first.id.clone(), of_cable(&cable)));
            let mut by_cable = downs.filter(|(_, downs)| !downs.is_empty()).collect();
            let outages = outages::find(self, &mut by_cable);
            LinkDowns { by_cable, outages }
        })
    }
}

/// Both ends count the same link-downs, so the end and the source that saw the worst stand for all.
fn of_cable(cable: &Cable) -> Vec<LinkDown> {
    let mut views = Vec::new();
    for end in cable.ends() {
        for rises in end.counters().series(end.link_down_counter()).rises_by_origin() {
            let downs = rises.into_iter().filter(|rise| rise.count > 0).map(|rise| LinkDown {
                rise,
                seen_at: end.id.clone(),
                shared: 0,
                is_remembered: false,
                host_restarted: end.is_on_switch() && has_restarted(&cable.first, &rise),
            });
            views.push(Vec::from_iter(downs));
        }
    }
    let worst = views
        .into_iter()
        .rev()
        .max_by(|a, b| worst_day(a).total_cmp(&worst_day(b)).then(a.len().cmp(&b.len())));
    let now = worst.unwrap_or_default();
    let mut downs = recorded(cable).unwrap_or_else(|| remembered(&cable.first));
    // A sweep's window can reach back over what an earlier check has counted already.
    downs.retain(|earlier| now.first().is_none_or(|first| earlier.rise.to <= first.rise.from));
    downs.extend(now);
    downs
}

fn worst_day(downs: &[LinkDown]) -> f64 {
    let own: Vec<_> = downs.iter().map(LinkDown::own).collect();
    stretches(&own).iter().map(per_day).fold(0.0, f64::max)
}

/// Only a sweep can tell which switch took a link down with it, so without one those are left out.
fn recorded(cable: &Cable) -> Option<Vec<LinkDown>> {
    let past = cable.past().filter(|past| !past.link_downs.is_empty())?;
    let rises =
        past.link_downs.iter().map(|it| if cable.link().is_some() { it.rise } else { it.own() });
    let down = |rise| LinkDown {
        rise,
        seen_at: cable.first.id.clone(),
        shared: 0,
        is_remembered: false,
        host_restarted: false,
    };
    Some(rises.filter(|rise| rise.count > 0).map(down).collect())
}

fn remembered(end: &CableEnd) -> Vec<LinkDown> {
    let Some((Node { memory: Some(memory), .. }, port)) = end.host else { return Vec::new() };
    let slot = port.slot();
    let own = memory.flaps.iter().filter(|flap| flap.port == slot);
    own.map(|flap| LinkDown::remembered(flap, end.id.clone())).collect()
}

/// Whether the adapter's host booted in that time: by its own readings, or because the adapter's
/// count of packets started anew.
fn has_restarted(adapter: &CableEnd, during: &Rise) -> bool {
    if adapter.is_on_switch() {
        return false;
    }
    let overlaps = |from: Timestamp, to: Timestamp| from < during.to && during.from < to;
    let packets = adapter.counters().series("port_xmit_packets");
    let by_traffic =
        packets.steps().iter().any(|step| step.was_reset && overlaps(step.rise.from, step.rise.to));
    let readings = adapter.host.into_iter().flat_map(|(node, _)| node.readings);
    let boots: Vec<_> =
        readings.filter_map(|reading| reading.time.zip(reading.boot.as_ref())).collect();
    let by_boot = boots.windows(2).any(|pair| {
        let [(before, old), (after, new)] = [pair[0], pair[1]];
        let uptime = SignedDuration::try_from_secs_f64(new.uptime_s).ok();
        let booted =
            uptime.and_then(|uptime| after.checked_sub(uptime).ok()).filter(|at| *at > before);
        old.id != new.id && overlaps(before, booted.unwrap_or(after))
    });
    by_traffic || by_boot
}
