//! Which of a leaf's empty ports should be uplinks, and where they should lead, by its twins: the
//! like leaves that go to the same switches.

use std::collections::{BTreeMap, BTreeSet};

use super::wiring::Wiring;
use crate::model::ids::Guid;
use crate::model::subnet::End;
use crate::model::votes::commonest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MissingLink {
    pub near: End,
    /// None where the twins do not agree.
    pub far_switch: Option<Guid>,
    /// None unless that port is empty too.
    pub far_port: Option<u8>,
}

impl MissingLink {
    pub fn far(&self) -> Option<End> {
        Some(End { guid: self.far_switch?, port: self.far_port? })
    }
}

/// The far end of each port that leads to a switch.
type Uplinks = BTreeMap<u8, End>;

fn uplinks(wiring: &Wiring, leaf: Guid) -> Uplinks {
    let links = wiring.links_of(leaf).filter(|(_, far)| wiring.is_switch(far.guid));
    links.map(|(near, far)| (near.port, far)).collect()
}

fn links_to(uplinks: &Uplinks, switch: Guid) -> usize {
    uplinks.values().filter(|far| far.guid == switch).count()
}

/// The value that more than half of the items have.
fn majority<T: Ord + Copy>(items: &[T]) -> Option<T> {
    let leader = commonest(items.iter().copied())?;
    (2 * items.iter().filter(|item| **item == leader).count() > items.len()).then_some(leader)
}

fn twins(wiring: &Wiring, leaf: Guid, own: &Uplinks, like: &BTreeSet<Guid>) -> Vec<Uplinks> {
    let above = BTreeSet::from_iter(own.values().map(|far| far.guid));
    let mut shared = BTreeMap::<Guid, usize>::new();
    for switch in &above {
        let below = BTreeSet::from_iter(wiring.links_of(*switch).map(|(_, far)| far.guid));
        for other in below.intersection(like).filter(|other| **other != leaf) {
            *shared.entry(*other).or_default() += 1;
        }
    }
    shared.retain(|_, count| 2 * *count > above.len());
    shared.into_keys().map(|twin| uplinks(wiring, twin)).collect()
}

/// Read as having no link, or, in a listing, just not listed.
pub fn is_empty(wiring: &Wiring, end: End) -> bool {
    !wiring.peers.contains_key(&end) && wiring.swept(end).is_none_or(|port| !port.may_have_link())
}

/// In order of port.
pub fn missing(wiring: &Wiring, leaf: Guid, like: &BTreeSet<Guid>) -> Vec<MissingLink> {
    let own = uplinks(wiring, leaf);
    let twins = twins(wiring, leaf, &own, like);
    let ports = BTreeSet::from_iter(twins.iter().flat_map(Uplinks::keys).copied());
    let mut missing = Vec::new();
    for port in ports {
        let near = End { guid: leaf, port };
        let switches = Vec::from_iter(twins.iter().filter_map(|twin| Some(twin.get(&port)?.guid)));
        if !is_empty(wiring, near) || 2 * switches.len() <= twins.len() {
            continue;
        }
        let far_switch = majority(&switches);
        let was_moved = far_switch.is_some_and(|switch| {
            let usual = commonest(twins.iter().map(|twin| links_to(twin, switch)));
            Some(links_to(&own, switch)) >= usual
        });
        if !was_moved {
            let far = far_switch.and_then(|switch| far_end(&own, &twins, port, switch));
            let far_port = far.filter(|far| is_empty(wiring, *far)).map(|far| far.port);
            missing.push(MissingLink { near, far_switch, far_port });
        }
    }
    missing
}

/// A leaf usually has the same ports on every spine. So where the twins use one number at the far
/// end of this port and of another, the leaf's own other link gives its number.
fn far_end(own: &Uplinks, twins: &[Uplinks], port: u8, switch: Guid) -> Option<End> {
    let mut votes = Vec::new();
    for twin in twins {
        let Some(far) = twin.get(&port).filter(|far| far.guid == switch) else { continue };
        for (other, its_far) in twin.iter().filter(|(_, its_far)| its_far.port == far.port) {
            votes.extend(own.get(other).filter(|it| it.guid == its_far.guid).map(|it| it.port));
        }
    }
    Some(End { guid: switch, port: majority(&votes)? })
}
