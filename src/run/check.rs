//! The sequence of `check`: recall, judge, remember, and drain or resume.

use std::collections::BTreeSet;
use std::path::Path;

use super::drain::{self, Draining};
use super::state::StateFolder;
use crate::fabric::Fabric;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::rules::STATE_DAMAGED;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::past::Past;
use crate::past::state::neighbours_of;
use crate::report::Report;
use crate::rules::EVERYTHING;
use crate::scheduler::{Notes, Scheduler, witness};
use crate::store::state;
use crate::verdict;
use crate::words::Account;
use crate::words::finding::Finding;

/// What a check does besides judging.
#[derive(Clone, Copy, Default)]
pub struct Duties<'a> {
    /// The folder in which it remembers.
    pub state: Option<&'a Path>,
    /// Where it drains and resumes.
    pub scheduler: Option<&'a dyn Scheduler>,
}

impl Duties<'_> {
    pub fn has_any(&self) -> bool {
        self.state.is_some() || self.scheduler.is_some()
    }
}

/// `finish` gets the report while the fabric that it is about still stands.
pub fn check<T>(
    mut snapshot: Snapshot,
    mut past: Past,
    settings: &Settings,
    duties: Duties,
    finish: impl FnOnce(&Fabric, Report) -> T,
) -> T {
    let limits = &settings.limits;
    // Files only add to what is read now: nothing is drained or remembered from them alone.
    let read_now =
        snapshot.readings.iter().filter(|reading| snapshot.provenance.is_live(reading.time));
    let live: BTreeSet<_> = read_now.map(|reading| reading.node.clone()).collect();
    if let Some(now) = snapshot.provenance.live_since.filter(|_| duties.has_any()) {
        let quiet_s = limits.quiet_period_hours * 3600.0;
        snapshot.probes.retain(|probe| now.duration_since(probe.time).as_secs_f64() < quiet_s);
        snapshot.copies.retain(|copy| now.duration_since(copy.run).as_secs_f64() < quiet_s);
    }
    let fewest_to_share = limits.shared_cause_links as usize;
    let has_swept =
        snapshot.subnets.iter().any(|subnet| snapshot.provenance.is_live(subnet.time()));
    let sees_no_neighbour = live.len() < fewest_to_share && !has_swept;

    let mut state = StateFolder::default();
    let mut notes = Notes::new();
    if let Some(folder) = duties.state {
        state = StateFolder::recall(folder, &live, &mut snapshot, &mut past, settings);
        if state.has_flaps && sees_no_neighbour {
            notes = duties.scheduler.map(Scheduler::notes).unwrap_or_default();
            ask_neighbours(folder, &live, &notes, &mut past);
        }
    }
    let fabric = Fabric::new(&snapshot, &past, settings);
    let verdict = verdict::judge(&fabric, EVERYTHING);
    let states = state.save(&fabric, &verdict);
    let mut account = Account::new(&fabric, &verdict);
    let drains = duties.scheduler.map(|scheduler| {
        if notes.len() >= fewest_to_share {
            drain::publish_flaps(scheduler, &states, &notes);
        }
        Draining { scheduler, live: &live, sees_no_neighbour, limits }.apply(
            &fabric,
            &verdict,
            &mut account,
        )
    });
    // On a large cluster the report needs its room.
    drop(verdict);
    let damaged = state.errors.iter().map(|error| {
        Finding::new(&STATE_DAMAGED, Severity::Warning, error.to_string()).saw(
            "state",
            error,
            "a whole file",
        )
    });
    account.add(damaged, settings);
    let result =
        finish(&fabric, Report { drains, ..Report::new(&fabric, account) }.with_probes(&snapshot));
    // The program ends here, and freeing a large cluster's readings one by one takes time.
    std::mem::forget(fabric);
    std::mem::forget(snapshot);
    result
}

/// From their files, where nodes share the folder, and from their notes in the scheduler.
fn ask_neighbours(folder: &Path, live: &BTreeSet<NodeName>, notes: &Notes, past: &mut Past) {
    let with_note = Vec::from_iter(notes.keys().cloned());
    let with_file = state::nodes_in(folder);
    for node in live {
        let by_note = neighbours_of(node, &with_note)
            .iter()
            .map(|other| (other, witness::flaps(&notes[other])));
        let by_file = neighbours_of(node, &with_file)
            .iter()
            .map(|other| (other, state::flaps_of(folder, other)));
        for (other, flaps) in by_note.chain(by_file) {
            if !flaps.is_empty() && !live.contains(other) {
                past.neighbours.insert(other.clone(), flaps);
            }
        }
    }
}
