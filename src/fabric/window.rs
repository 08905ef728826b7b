//! Counters over a window: timed readings of the same part, with no reboot between.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::wiring::Wiring;
use super::{HostPort, Node};
use crate::model::gpu::{Gpu, Links};
use crate::model::limits::Limits;
use crate::model::phy::Phy;
use crate::model::port::{Adapter, Port};
use crate::model::snapshot::{Reading, Snapshot};
use crate::model::subnet::{End, Link, Subnet, Tally};
use crate::model::value::Value;

pub struct Window<'a, T> {
    pub span: Duration,
    /// Two or more, newest first.
    series: Vec<&'a T>,
    /// How long before the newest each was read.
    ages: Vec<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rise {
    /// The sum of the steps in which the counter did not go down.
    pub count: u64,
    pub reset: bool,
}

impl<'a, T> Window<'a, T> {
    /// Newest first.
    pub fn series(&self) -> &[&'a T] {
        &self.series
    }

    /// The rise between each two readings, with the time between them. The largest come last.
    pub fn stretches(&self, counter: impl Fn(&T) -> Option<u64>) -> Vec<(u64, Duration)> {
        let readings = self.series.iter().zip(&self.ages);
        let values: Vec<_> =
            readings.filter_map(|(item, age)| Some((counter(item)?, *age))).collect();
        let mut stretches = Vec::new();
        for (newest, (_, end)) in values.iter().enumerate() {
            let mut count = 0u64;
            for step in values[newest..].windows(2) {
                count = count.saturating_add(step[0].0.saturating_sub(step[1].0));
                stretches.push((count, step[1].1.saturating_sub(*end)));
            }
        }
        stretches.retain(|(count, span)| *count > 0 && !span.is_zero());
        stretches.sort_by_key(|(count, span)| (*count, std::cmp::Reverse(*span)));
        stretches
    }

    /// None unless the counter was read at least twice.
    pub fn rise(&self, counter: impl Fn(&T) -> Option<u64>) -> Option<Rise> {
        let mut values = self.series.iter().map(|item| counter(item));
        let (mut later, mut rise) = (values.next()??, None::<Rise>);
        for earlier in values.flatten() {
            let rise = rise.get_or_insert_default();
            rise.count = rise.count.saturating_add(later.saturating_sub(earlier));
            rise.reset |= later < earlier;
            later = earlier;
        }
        rise
    }
}

/// Walks back from the newest reading until a change of part or of epoch, or the quiet period's end.
/// Counts of different epochs cannot be compared: they are from two boots, or of two widths.
fn window<'a, T, E: PartialEq>(
    newest_first: impl Iterator<Item = Option<(Timestamp, E, &'a T)>>,
    limits: &Limits,
) -> Option<Window<'a, T>> {
    let mut timed = newest_first.map_while(|reading| reading);
    let (end, epoch, newest) = timed.next()?;
    let (mut span, mut series) = (Duration::ZERO, vec![newest]);
    let mut ages = vec![span];
    for (time, earlier_epoch, item) in timed {
        if earlier_epoch != epoch || span.as_secs_f64() > limits.quiet_period_hours * 3600.0 {
            break;
        }
        span = end.duration_since(time).unsigned_abs();
        series.push(item);
        ages.push(span);
    }
    (!span.is_zero()).then_some(Window { span, series, ages })
}

fn in_boot<'a, T>(
    (reading, item): (&'a Reading, Option<&'a T>),
) -> Option<(Timestamp, &'a str, &'a T)> {
    Some((reading.time?, &reading.boot.as_ref()?.id, item?))
}

impl<'a> Wiring<'a> {
    /// A sweep that missed the port, or found it cabled elsewhere, does not count.
    pub fn window(&self, end: End, limits: &Limits) -> Option<Window<'a, Tally>> {
        let peer = self.peers.get(&end).copied();
        let series = self.subnets.iter().rev().filter_map(|subnet| {
            let tally = subnet.device(end.guid)?.port(end.port)?.counters.get()?;
            let ends = Link::new(end, peer.unwrap_or(end), Value::NotRead).ends;
            let same = peer.is_none()
                || subnet.links.binary_search_by_key(&ends, |link| link.ends).is_ok();
            Some(subnet.time().filter(|_| same).map(|time| (time, tally.wide, tally)))
        });
        window(series, limits)
    }
}

/// Names can change, so an adapter is known by its GUID, else by its PCI address.
fn same_adapter(a: &Adapter, b: &Adapter) -> bool {
    let same_place = match (&a.pci_address, &b.pci_address) {
        (Some(a), Some(b)) => a == b,
        _ => a.name == b.name,
    };
    match (a.node_guid.get(), b.node_guid.get()) {
        // Virtual functions can all have GUID 0, and a bond shares one with its members.
        (Some(x), Some(y)) if x.0 != 0 => x == y && (same_place || a.pci_address.is_none()),
        _ => same_place,
    }
}

impl<'a> Node<'a> {
    pub fn port_window(&self, port: &HostPort, limits: &Limits) -> Option<Window<'a, Port>> {
        let series = self.readings.iter().rev().filter_map(|reading| {
            let same = reading.adapters.get()?.iter().filter(|a| same_adapter(a, port.adapter));
            let adapter = same.max_by_key(|adapter| adapter.name == port.adapter.name);
            let mut ports = adapter.and_then(|adapter| adapter.ports.get()).into_iter().flatten();
            Some((reading, ports.find(|other| other.number == port.port.number)))
        });
        window(series.map(in_boot), limits)
    }

    pub fn phy_window(&self, phy: &Phy, limits: &Limits) -> Option<Window<'a, Phy>> {
        let same = |other: &&Phy| (&other.device, other.port) == (&phy.device, phy.port);
        let series = self.readings.iter().rev().filter(|reading| !reading.phy.is_empty());
        window(series.map(|reading| in_boot((reading, reading.phy.iter().find(same)))), limits)
    }

    pub fn link_window(&self, gpu: &Gpu, limits: &Limits) -> Option<Window<'a, Links>> {
        let same = |other: &&Gpu| match gpu.uuid.get() {
            Some(_) => (&other.uuid, &other.pci_address) == (&gpu.uuid, &gpu.pci_address),
            None => other.index == gpu.index,
        };
        let series = self.readings.iter().rev().filter_map(|reading| {
            let gpus = &reading.gpus.get()?.devices;
            let found = gpus.iter().filter(same).max_by_key(|other| other.index == gpu.index);
            Some((reading, found.and_then(|gpu| gpu.links.get())))
        });
        window(series.map(in_boot), limits)
    }
}

/// The newest readings and sweeps, which open the next window. Older sweeps stay only for links
/// that have since gone, and without their counters.
pub fn latest(snapshot: &Snapshot) -> Snapshot {
    let newest: BTreeMap<_, _> = snapshot
        .readings
        .iter()
        .map(|reading| ((&reading.node, reading.source as u8), reading))
        .collect();
    let wiring = Wiring::new(&snapshot.subnets);
    let has_lost = |subnet: &Subnet| {
        wiring
            .lost
            .iter()
            .any(|lost| subnet.links.as_ptr_range().contains(&std::ptr::from_ref(*lost)))
    };
    let subnets = snapshot.subnets.iter().filter_map(|subnet| {
        match wiring.current.iter().any(|current| std::ptr::eq(*current, subnet)) {
            true => Some(subnet.clone()),
            false => has_lost(subnet).then(|| subnet.clone().without_counters()),
        }
    });
    let mut latest = Snapshot {
        readings: newest.into_values().cloned().collect(),
        subnets: subnets.collect(),
        ..Snapshot::default()
    };
    latest.normalise();
    latest
}
