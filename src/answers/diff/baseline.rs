//! Gives the new snapshot as much of the old one as it needs for a past.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::fabric::Fabric;
use crate::fabric::latest::latest;
use crate::model::settings::Settings;
use crate::model::snapshot::{Reading, Snapshot};
use crate::model::subnet::Subnet;

pub fn has_window(snapshot: &Snapshot, settings: &Settings) -> bool {
    let fabric = Fabric::without_past(snapshot, settings);
    fabric
        .cables()
        .any(|cable| cable.ends().any(|end| fabric.watched(&end.id, Timestamp::MIN).is_some()))
}

/// Which of a node's ports, GPUs and physical layer a reading holds.
fn parts(reading: &Reading) -> [bool; 3] {
    [reading.adapters.was_asked(), reading.gpus.was_asked(), !reading.phy.is_empty()]
}

/// Only what the new snapshot has read again is taken, so that nothing old passes for the present.
/// If it has a window of its own, the old counters stay out, since they would count the errors from
/// before the repair.
pub fn joined(old: &Snapshot, new: &Snapshot, with_counters: bool) -> Snapshot {
    let past = latest(old);
    let first_times: HashMap<_, _> = new
        .readings
        .iter()
        .rev()
        .map(|reading| ((&reading.node, parts(reading)), reading.time))
        .collect();
    let mut joined = new.clone();
    joined.simulated |= old.simulated;
    joined.provenance.is_in_order = true;
    let subnets = past.subnets.into_iter().filter(|subnet| is_swept_again(subnet, new));
    joined.subnets.extend(
        subnets.map(|subnet| if with_counters { subnet } else { subnet.without_counters() }),
    );
    joined.normalise();

    let mut readings = Vec::new();
    for mut reading in past.readings.into_iter().filter(|reading| parts(reading).contains(&true)) {
        match first_times.get(&(&reading.node, parts(&reading))) {
            Some(Some(time)) if reading.time < Some(*time) => {}
            // It must not outrank a later file that has no time.
            Some(None) => reading.time = None,
            _ => continue,
        }
        if !with_counters || reading.time.is_none() {
            reading.forget_counters();
        }
        readings.push(reading);
    }
    readings.append(&mut joined.readings);
    readings.sort_by(|a, b| (&a.node, a.time).cmp(&(&b.node, b.time)));
    Snapshot { readings, ..joined }
}

fn is_swept_again(old: &Subnet, new: &Snapshot) -> bool {
    let same_subnet =
        new.subnets.iter().find(|swept| swept.sweep.is_some() && old.shares_a_device_with(swept));
    same_subnet.is_some_and(|first| old.time() < first.time())
}
