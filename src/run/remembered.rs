//! `--state`: what earlier checks have kept, merged into this one's readings and written back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::collect::launcher::own_name;
use crate::fabric::latest::latest_subnets;
use crate::fabric::{Fabric, memory};
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::snapshot::{Reading, Snapshot};
use crate::model::subnet::Subnet;
use crate::past::Past;
use crate::past::state::Memory;
use crate::store::state::{Slot, StateError};
use crate::verdict::nodes::Troubles;

/// The files stay locked from their reading to their writing. Trouble with them is a warning, and
/// the check goes on.
#[derive(Default)]
pub struct Remembered {
    slots: BTreeMap<NodeName, Slot>,
    sweep_slot: Option<Slot>,
    /// Remembered sweeps of subnets that this check has not swept.
    other_subnets: Vec<Subnet>,
    pub errors: Vec<StateError>,
}

/// What the operator has said about the past.
#[derive(Clone, Copy, Default)]
pub struct Amnesty {
    /// The hardware was changed on purpose.
    pub forgets: bool,
    /// A repair is done, which itself took the link down.
    pub acknowledges: bool,
}

impl Remembered {
    /// Gives the memories of these nodes.
    pub fn open(
        &mut self,
        folder: &Path,
        nodes: &BTreeSet<NodeName>,
    ) -> BTreeMap<NodeName, Memory> {
        let mut memories = BTreeMap::new();
        for node in nodes {
            let Some(slot) = self.noting(Slot::of_node(folder, node)) else { continue };
            memories.insert(node.clone(), self.noting(slot.load_memory()).unwrap_or_default());
            self.slots.insert(node.clone(), slot);
        }
        memories
    }

    fn noting<T>(&mut self, result: Result<T, StateError>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// Adds the last sweep of each subnet that this check has swept, and any that shows a link
    /// which has since been lost.
    pub fn recall_sweeps(
        &mut self,
        folder: &Path,
        snapshot: &mut Snapshot,
        amnesty: Amnesty,
        most_bytes: u64,
    ) {
        let live: Vec<_> = snapshot
            .subnets
            .iter()
            .filter(|subnet| snapshot.arrival.is_live(subnet.time()))
            .collect();
        let Some(host) = own_name().ok().filter(|_| !live.is_empty()) else { return };
        let Some(slot) = self.noting(Slot::of_sweeps(folder, &host)) else { return };
        let kept = self.noting(slot.load_sweeps(most_bytes)).unwrap_or_default();
        self.sweep_slot = Some(slot);
        let (mut earlier, others): (Vec<_>, Vec<_>) =
            kept.into_iter().partition(|old| live.iter().any(|new| share_a_device(old, new)));
        self.other_subnets = others;
        // One that is dated within this run was taken before the clock was set back. It is dropped,
        // or it would pass for the newest.
        earlier.retain(|subnet| {
            !snapshot.arrival.is_live(subnet.time()) && !amnesty.forgets && !amnesty.acknowledges
        });
        snapshot.subnets.extend(earlier);
    }

    /// Gives each node's memory as it now is.
    pub fn save<'a>(
        &mut self,
        fabric: &'a Fabric<'a>,
        troubles: &Troubles,
    ) -> BTreeMap<NodeName, Memory> {
        let mut saved = BTreeMap::new();
        for (name, slot) in std::mem::take(&mut self.slots) {
            let Some((node, old)) = fabric.node(&name).zip(fabric.past.states.get(&name)) else {
                continue;
            };
            let mut new = memory::after_this_check(fabric, node, old.clone());
            let critical = troubles.own(&name).filter(|fault| fault.severity == Severity::Critical);
            let sightings = critical
                .map(|fault| (fault.rule.id.to_owned(), old.sightings_with_this(fault.rule.id)));
            new.sightings = sightings.collect();
            self.noting(slot.save_memory(new.clone()));
            saved.insert(name, new);
        }
        if let Some(slot) = self.sweep_slot.take() {
            let mut subnets = latest_subnets(&fabric.snapshot.subnets);
            subnets.retain(|subnet| subnet.sweep.is_some());
            subnets.append(&mut self.other_subnets);
            self.noting(slot.save_sweeps(subnets));
        }
        saved
    }
}

/// Adds each node's last readings, which open the window.
pub fn recall_readings(past: &mut Past, snapshot: &mut Snapshot, amnesty: Amnesty) {
    let arrival = &snapshot.arrival;
    for own in snapshot.readings.chunk_by_mut(|a, b| a.node == b.node) {
        let Some(memory) = past.states.get_mut(&own[0].node) else { continue };
        let node = own[0].node.clone();
        let now = own.last().and_then(|reading| reading.time);
        if memory.schema.is_empty() {
            memory.learnt = now;
        }
        if amnesty.acknowledges {
            *memory =
                Memory { flaps: Vec::new(), readings: Vec::new(), learnt: None, ..memory.clone() };
        }
        if amnesty.forgets {
            *memory = Memory {
                flaps: memory.flaps.clone(),
                readings: memory.readings.clone(),
                ..Memory::default()
            };
        }
        // A kept reading that is not known to be the earlier is dropped, or it would pass for the newest.
        memory.readings.retain(|kept| {
            let same_source = own.iter().rfind(|new| new.source == kept.source);
            let is_earlier = same_source.map_or(kept.time < now, |new| kept.is_before(new));
            kept.node == node && kept.time.is_some() && is_earlier
        });
        for reading in own.iter_mut().filter(|reading| reading.time.is_some()) {
            // What came before another check's reading has been counted by that check.
            let is_counted = memory
                .readings
                .iter()
                .any(|kept| kept.source == reading.source && reading.is_before(kept));
            if is_counted || amnesty.acknowledges && !arrival.is_live(reading.time) {
                reading.forget_counters();
            }
        }
    }
    let kept: Vec<_> = past
        .states
        .values()
        .flat_map(|memory| &memory.readings)
        .filter(|kept| is_read_again(kept, &snapshot.readings))
        .cloned()
        .collect();
    snapshot.readings.extend(kept);
}

/// `readings` must be sorted by node.
fn is_read_again(kept: &Reading, readings: &[Reading]) -> bool {
    let first = readings.partition_point(|reading| reading.node < kept.node);
    readings[first..]
        .iter()
        .take_while(|reading| reading.node == kept.node)
        .any(|reading| reading.source == kept.source)
}

fn share_a_device(old: &Subnet, new: &Subnet) -> bool {
    old.devices.iter().any(|device| new.device(device.guid).is_some())
}
