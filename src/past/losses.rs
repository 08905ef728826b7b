//! The few links that an earlier sweep had and a later one lacks, so that a baseline stays small.

use std::collections::BTreeSet;

use crate::model::subnet::{Device, End, Link, Subnet};

fn gbps(link: &Link) -> Option<f64> {
    link.rate.get().map(|rate| rate.gbps)
}

/// The part of `older` whose links are slower in `newer`, or gone with both of their ports free.
pub fn lost_since(older: &Subnet, newer: &Subnet) -> Subnet {
    let in_use = BTreeSet::from_iter(newer.links.iter().flat_map(|link| link.ends));
    let links =
        Vec::from_iter(older.links.iter().filter(|link| is_lost(link, newer, &in_use)).cloned());
    let ends = BTreeSet::from_iter(links.iter().flat_map(|link| link.ends));
    let guids = BTreeSet::from_iter(ends.iter().map(|end| end.guid));
    let devices = guids
        .into_iter()
        .filter_map(|guid| older.device(guid))
        .map(|device| with_only(device, &ends))
        .collect();
    Subnet { sweep: older.sweep.clone(), devices, links, ..Subnet::default() }.without_counters()
}

fn is_lost(link: &Link, newer: &Subnet, in_use: &BTreeSet<End>) -> bool {
    match newer.link(link.ends[0], link.ends[1]) {
        Some(now) => gbps(now).is_some() && gbps(now) < gbps(link),
        None => link.ends.iter().all(|end| !in_use.contains(end)),
    }
}

fn with_only(device: &Device, ends: &BTreeSet<End>) -> Device {
    let mut device = device.clone();
    let guid = device.guid;
    device.ports.retain(|it| {
        let end = End { guid, port: it.number };
        end.is_whole_switch() || ends.contains(&end)
    });
    device
}

/// Several such parts, oldest first, as one with the time of the first. Each link is at its best.
pub fn merged(parts: Vec<Subnet>) -> Option<Subnet> {
    let mut all = parts.into_iter().reduce(|mut all, part| {
        all.links.extend(part.links);
        all.devices.extend(part.devices);
        all
    })?;
    all.links.sort_by(|a, b| {
        a.ends.cmp(&b.ends).then(gbps(b).unwrap_or(0.0).total_cmp(&gbps(a).unwrap_or(0.0)))
    });
    all.links.dedup_by_key(|link| link.ends);
    all.devices.sort_by_key(|device| device.guid);
    all.devices.dedup_by(|later, first| {
        let is_same = later.guid == first.guid;
        if is_same {
            first.ports.append(&mut later.ports);
        }
        is_same
    });
    all.normalise();
    for device in &mut all.devices {
        device.ports.dedup_by_key(|port| port.number);
    }
    Some(all)
}
