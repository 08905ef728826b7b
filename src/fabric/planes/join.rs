//! Rewrites a subnet with one device for each switch and one link for each cable.

use std::collections::{BTreeMap, BTreeSet};

use super::Planes;
use super::chassis::split_name;
use crate::model::port::{Rate, State};
use crate::model::routes::Routes;
use crate::model::subnet::{DeadEnd, Device, End, Link, Manager, Subnet, SweptPort};
use crate::model::value::Value;

impl Planes {
    pub fn join(&self, subnet: &Subnet) -> Subnet {
        let (internal, cabled): (Vec<_>, Vec<_>) =
            subnet.links.iter().partition(|link| self.internal.contains(&link.ends));
        let inside: BTreeSet<End> = internal.iter().flat_map(|link| link.ends).collect();
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for device in &subnet.devices {
            let own = End::all_of(device.guid);
            if device.is_switch() || inside.range(own).next().is_none() {
                parts.entry(self.whole_device(device.guid)).or_default().push(device);
            }
        }
        let links = self.cables(&cabled);
        let mut joined = Subnet {
            shows_one_plane: links.iter().map(|link| link.planes.count()).max() == Some(1),
            sweep: subnet.sweep.clone(),
            devices: parts.into_values().map(|parts| self.device(parts, &inside)).collect(),
            links,
            partial: subnet.partial,
            routes: subnet.routes.as_ref().map(|_| Routes::default()),
            adaptive_routing: subnet.adaptive_routing,
        };
        if let Some(sweep) = &mut joined.sweep {
            self.join_managers(&mut sweep.managers);
        }
        joined.normalise();
        joined
    }

    /// One manager answers on every plane of its port, and on every chip of its switch.
    fn join_managers(&self, managers: &mut Vec<Manager>) {
        for manager in managers.iter_mut() {
            manager.end = self.whole_port(manager.end);
        }
        managers.sort_by_key(|manager| {
            (manager.end, std::cmp::Reverse(manager.state.get().map(|state| *state as u8)))
        });
        managers.dedup_by_key(|manager| manager.end);
    }

    fn device(&self, mut parts: Vec<&Device>, inside: &BTreeSet<End>) -> Device {
        parts.sort_by_key(|part| self.chips.get(&part.guid).map(|chip| chip.number));
        let mut ports = BTreeMap::<_, Vec<_>>::new();
        for part in &parts {
            for port in &part.ports {
                let end = End { guid: part.guid, port: port.number };
                if !inside.contains(&end) {
                    ports.entry(self.whole_port(end).port).or_default().push(port);
                }
            }
        }
        let first = parts[0];
        let mut whole = Device {
            guid: self.whole_device(first.guid),
            ports: ports.into_iter().map(|(number, planes)| self.port(number, &planes)).collect(),
            ..first.clone()
        };
        for part in parts {
            let Some(chip) = self.chips.get(&part.guid) else { continue };
            whole.chips.insert(chip.number);
            // Other tools' output speaks of a chip by its own GUID or LID.
            whole.port_guids.push(part.guid);
            let swept = part.ports.iter().filter_map(|port| Some((port.number, port.address?.lid)));
            for (port, lid) in swept.chain(part.lids.iter().copied()) {
                whole.note_lid(port, lid);
            }
            if let Some((name, _)) = split_name(part) {
                whole.description = name.to_owned();
            }
        }
        whole
    }

    /// It is down only when all its planes are, and unknown when any is.
    fn port(&self, number: u8, planes: &[&SweptPort]) -> SweptPort {
        let most_telling = planes.iter().min_by_key(|plane| match plane.state.get() {
            None => 0,
            Some(State::Init | State::Armed) => 1,
            Some(State::Active | State::ActiveDefer) => 2,
            Some(State::Down) => 3,
        });
        let counters = planes.iter().map(|plane| &plane.counters);
        let counters =
            counters.min_by_key(|counters| (counters.failure().is_none(), !counters.was_asked()));
        let dead_end = planes.iter().find_map(|plane| plane.dead_end.clone());
        SweptPort {
            number,
            address: planes.iter().find_map(|plane| plane.address),
            dead_end: match dead_end {
                Some(DeadEnd::Duplicate(end)) => Some(DeadEnd::Duplicate(self.whole_port(end))),
                other => other,
            },
            counters: counters.cloned().unwrap_or_default(),
            ..most_telling.map(|plane| (*plane).clone()).unwrap_or_default()
        }
    }

    fn cables(&self, links: &[&Link]) -> Vec<Link> {
        let mut cables = BTreeMap::<_, Link>::new();
        for link in links {
            let [a, b] = link.ends.map(|end| self.whole_port(end));
            let mut part = Link::new(a, b, link.rate.clone());
            if !self.links.contains(&link.ends) {
                cables.insert(part.ends, Link { could_be: link.could_be.clone(), ..part });
                continue;
            }
            let number = link.ends.iter().filter_map(|end| self.number_of(*end)).max().unwrap_or(1);
            if let Some(cable) = cables.get(&part.ends) {
                part.planes = cable.planes;
                part.rate = together(&cable.rate, &link.rate);
            }
            part.planes.insert_free(number);
            cables.insert(part.ends, part);
        }
        cables.into_values().collect()
    }
}

/// The sum of the planes' rates, under the name of the slowest speed.
fn together(others: &Value<Rate>, plane: &Value<Rate>) -> Value<Rate> {
    let Some(one) = plane.get() else { return plane.clone() };
    others.clone().map(|others| Rate {
        gbps: others.gbps + one.gbps,
        lanes: others.lanes.saturating_add(1),
        speed: match one.gbps * f64::from(others.lanes) < others.gbps {
            true => one.speed.clone(),
            false => others.speed,
        },
    })
}
