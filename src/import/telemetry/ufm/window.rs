//! The least of many answers that judges as all of them would. A port is kept on both sides of each
//! change, so no quiet time can dilute a burst.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::join::Reading;
use super::subnet::Builder;
use super::table::{Sample, Table};
use crate::import::telemetry::columns::{COUNTERS, Column, ERRORS, PHYSICAL, STATE, Set, WIRING};
use crate::model::subnet::{Device, End, Subnet, Sweep};

/// So few answers are all kept whole.
const FEW: usize = 8;
const KEPT: Set = WIRING | STATE | COUNTERS;

/// In wiring, state or errors.
fn differ(was: &Sample, now: &Sample) -> bool {
    let runs =
        [(Column::PortGuid, Column::PhysicalState), (Column::SymbolErrorCounter, Column::WideVl15)];
    runs.into_iter().any(|(first, last)| was.run(first, last) != now.run(first, last))
}

pub struct Window<'c> {
    builder: Builder<'c>,
    times_ms: Vec<i64>,
    /// The places of the readings that are kept whole.
    whole: BTreeSet<usize>,
    next: usize,
    subnets: Vec<Subnet>,
    /// Each port as each endpoint last gave it, with the place of that reading.
    last: HashMap<(End, Set), (usize, Sample)>,
    changed: BTreeMap<usize, Table>,
    keeps_twins: bool,
}

impl<'c> Window<'c> {
    pub fn new(outline: &[(i64, Set)], builder: Builder<'c>) -> Self {
        let count = outline.len();
        let first = if count <= FEW { count } else { 1 };
        let mut whole = BTreeSet::from_iter((0..first).chain(count.saturating_sub(2)..count));
        let newest_ms = outline.last().map_or(0, |(time_ms, _)| *time_ms);
        let glance_ms = Sweep::GLANCE.as_secs() * 1000;
        whole.extend(outline.iter().rposition(|(time_ms, _)| newest_ms - time_ms >= glance_ms));
        whole.extend(outline.iter().rposition(|(_, columns)| columns & PHYSICAL != 0));
        Self {
            builder,
            times_ms: outline.iter().map(|(time_ms, _)| *time_ms).collect(),
            whole,
            next: 0,
            subnets: Vec::new(),
            last: HashMap::default(),
            changed: BTreeMap::new(),
            keeps_twins: false,
        }
    }

    pub fn add(&mut self, reading: &Reading) {
        let place = self.next;
        self.next += 1;
        self.keeps_twins = reading.keeps_twins;
        if self.whole.contains(&place) {
            self.subnets.push(self.builder.subnet(reading));
        }
        self.builder.remember(reading.table);
        if self.whole.len() == self.times_ms.len() {
            return;
        }
        for sample in &reading.table.samples {
            let (was_at, was) = match self.last.entry((sample.end, sample.has & ERRORS)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert((place, Sample::new(sample.end, 0, 0))),
            };
            let has_changed = differ(was, sample);
            if has_changed && *was_at < place && !self.whole.contains(was_at) {
                self.changed.entry(*was_at).or_default().add(was.only(KEPT));
            }
            *was_at = place;
            was.copy(sample);
            if has_changed && !self.whole.contains(&place) {
                self.changed.entry(place).or_default().add(sample.only(KEPT));
            }
        }
    }

    pub fn finish(mut self) -> Vec<Subnet> {
        let switches =
            self.subnets.last().and_then(|it| it.devices.iter().find(|it| it.is_switch()));
        let anchor = switches.map(|switch| Device { ports: Vec::new(), ..switch.clone() });
        for (place, mut table) in self.changed {
            table.is_cut = true;
            let mut subnet = self.builder.excerpt(&Reading {
                table: &table,
                time_ms: self.times_ms[place],
                own: table.columns(),
                keeps_twins: self.keeps_twins,
                has_old_wiring: false,
                old_rows: 0,
                is_repeated: false,
            });
            // With no switch of the newest reading, it would pass for the newest of another subnet.
            subnet.devices.extend(anchor.clone().filter(|it| subnet.device(it.guid).is_none()));
            subnet.normalise();
            self.subnets.push(subnet);
        }
        self.subnets
    }
}
