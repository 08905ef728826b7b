//! For an incident, a host's link keeps its past when its adapter is replaced or its cable is moved:
//! the question is where the job went wrong, and not what is there now.

use foldhash::{HashMap, HashMapExt};

use super::events::{Change, Event, KnownPorts};
use crate::model::subject::PortId;

/// Each port of a replaced adapter, with the one that has its name now.
fn replaced(known: &KnownPorts) -> HashMap<&PortId, &PortId> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (id, port) in known.iter().filter(|(_, port)| port.label.host.is_some()) {
        let name = &port.label.name;
        by_name.entry((&name.name, name.port)).or_default().push((port.up_at, id));
    }
    let namesakes = by_name.into_values().filter(|ports| ports.len() > 1);
    let pairs = namesakes.filter_map(|mut ports| {
        ports.sort();
        let (_, newest) = ports.pop()?;
        Some(ports.into_iter().map(move |(_, old)| (old, newest)))
    });
    pairs.flatten().collect()
}

/// Gives such links' events to the ports that stand in their place, with the change as a repair.
pub fn hand_on(known: &KnownPorts, events: &mut Vec<Event>) {
    let replaced = replaced(known);
    let now = |port: &PortId| replaced.get(port).map_or(port, |new| *new).clone();
    let is_host = |port: &PortId| known.get(port).is_some_and(|it| it.label.host.is_some());
    for event in events.iter_mut() {
        let host_end = [&event.port].into_iter().chain(&event.far).find(|port| is_host(port));
        let Some(host) = host_end.map(now) else { continue };
        let switch = known.get(&host).and_then(|port| port.far.clone());
        if is_host(&event.port) {
            if matches!(event.change, Change::Recabled { .. }) {
                event.change = Change::Repaired;
            }
            event.port = host;
            event.far = event.far.take().and(switch);
        } else if let Some(switch) = switch {
            event.port = switch;
            event.far = Some(host);
        }
    }
    events.extend(replaced.into_iter().filter_map(|(old, new)| {
        let time = known.get(old)?.up_at?;
        Some(Event {
            port: new.clone(),
            far: None,
            source: 0,
            from: time,
            to: time,
            change: Change::Repaired,
        })
    }));
}
