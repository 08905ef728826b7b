//! The short history that a health check keeps in each node's state.

use crate::fabric::link_downs::LinkDown;
use crate::fabric::{Fabric, Node};
use crate::model::counter::Signal;
use crate::model::limits::hours_before;
use crate::model::subject::PortId;
use crate::past::events::kept_counters;
use crate::past::events::{Change, Event};
use crate::past::rise::{Rise, best_of};
use crate::past::state::KeptRise;

const HOURS: f64 = 7.0 * 24.0;
const MOST: usize = 1000;
/// No source of a history has this number.
const SOURCE: i64 = -1;

/// Adds what this check has counted at either end of the node's cables.
pub fn add_rises<'a>(fabric: &'a Fabric<'a>, node: &Node, kept: &mut Vec<KeptRise>) {
    for port in node.judged_ports() {
        for end in fabric.cable(port.id.clone()).ends() {
            let counters = end.counters();
            for (name, meaning) in kept_counters().filter(|(_, it)| it.signal != Signal::LinkDown) {
                let series = counters.series_of(name, meaning);
                let rising = series.steps().iter().filter(|step| step.rise.count > 0);
                add(
                    kept,
                    &end.id,
                    name,
                    best_of(rising.map(|step| (step.origin, step.rise)).collect()),
                );
            }
        }
        let downs = fabric.link_downs().by_cable.get(&port.id).into_iter().flatten();
        add(kept, &port.id, "link_downed", downs.map(LinkDown::own).collect());
    }
    let oldest = node.read_at().map(|now| hours_before(now, HOURS));
    kept.retain(|rise| Some(rise.time) >= oldest);
    kept.sort_by_key(|rise| rise.time);
    kept.drain(..kept.len().saturating_sub(MOST));
}

/// Adds those that began after the last one that is kept.
fn add(kept: &mut Vec<KeptRise>, port: &PortId, counter: &str, rises: Vec<Rise>) {
    let port = port.to_string();
    let own = kept.iter().filter(|it| it.port == port && it.counter == counter);
    let last = own.map(|it| it.time).max();
    let new = rises.into_iter().filter(|rise| rise.count > 0 && Some(rise.from) >= last);
    kept.extend(new.map(|Rise { count, from, to }| KeptRise {
        port: port.clone(),
        counter: counter.to_owned(),
        count,
        since: from,
        time: to,
    }));
}

pub fn as_event(kept: &KeptRise) -> Option<Event> {
    let (counter, meaning) = kept_counters().find(|(name, _)| *name == kept.counter)?;
    let change = match meaning.signal {
        Signal::LinkDown => Change::LinkDowns(kept.count),
        _ => Change::Errors { counter, count: kept.count },
    };
    let port = PortId::from_key(&kept.port).filter(|_| kept.since < kept.time)?;
    Some(Event { port, far: None, source: SOURCE, from: kept.since, to: kept.time, change })
}
