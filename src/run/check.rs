//! The sequence of `check`: recall, judge, remember, and drain or resume.

use std::collections::BTreeSet;
use std::path::Path;

use super::drain;
use super::remembered::{Amnesty, Remembered, recall_readings};
use crate::fabric::{Fabric, memory};
use crate::model::finding::{Finding, Severity};
use crate::model::ids::NodeName;
use crate::model::rules::STATE_DAMAGED;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::past::Past;
use crate::past::state::neighbours_of;
use crate::report::Report;
use crate::rules::EVERYTHING;
use crate::scheduler::slurm::drain::{Policy, witness};
use crate::store::state;
use crate::verdict;
use crate::verdict::nodes::Troubles;
use crate::words::Account;

/// What a check does besides judging.
#[derive(Clone, Copy, Default)]
pub struct Housekeeping<'a> {
    pub state: Option<&'a Path>,
    pub drains: bool,
    pub amnesty: Amnesty,
}

impl Housekeeping<'_> {
    pub fn is_asked(&self) -> bool {
        self.state.is_some() || self.drains
    }
}

/// `finish` gets the report while the fabric that it is about still stands.
pub fn check<T>(
    mut snapshot: Snapshot,
    mut past: Past,
    settings: &Settings,
    house: Housekeeping,
    finish: impl FnOnce(&Fabric, Report) -> T,
) -> T {
    // Files only add to what is read now: nothing is drained or remembered from them alone.
    let read_now =
        snapshot.readings.iter().filter(|reading| snapshot.arrival.is_live(reading.time));
    let live: BTreeSet<_> = read_now.map(|reading| reading.node.clone()).collect();
    if let Some(now) = snapshot.arrival.live_since.filter(|_| house.is_asked()) {
        let quiet_s = settings.limits.quiet_period_hours * 3600.0;
        snapshot.probes.retain(|probe| now.duration_since(probe.time).as_secs_f64() < quiet_s);
        snapshot.copies.retain(|copy| now.duration_since(copy.run).as_secs_f64() < quiet_s);
    }
    let fewest_to_share = settings.limits.shared_cause_links as usize;
    let has_swept = snapshot.subnets.iter().any(|subnet| snapshot.arrival.is_live(subnet.time()));
    let sees_no_neighbour = live.len() < fewest_to_share && !has_swept;

    let mut remembered = Remembered::default();
    past.forgets_hardware = house.amnesty.forgets;
    let mut comments = drain::Comments::new();
    if let Some(folder) = house.state {
        let has_flaps = recall_from(
            folder,
            &live,
            &mut snapshot,
            settings,
            house.amnesty,
            &mut remembered,
            &mut past,
        );
        if has_flaps && sees_no_neighbour {
            comments = if house.drains { drain::comments() } else { comments };
            ask_neighbours(folder, &live, &comments, &mut past);
        }
    }
    let fabric = Fabric::new(&snapshot, &past, settings);
    let round = Round { live: &live, comments: &comments, sees_no_neighbour };
    let report = judge_and_act(&fabric, house, &round, remembered).with_probes(&snapshot);
    let result = finish(&fabric, report);
    // The program ends here, and freeing a large cluster's readings one by one takes time.
    std::mem::forget(fabric);
    std::mem::forget(snapshot);
    result
}

/// What this run knows of the nodes that it may drain.
struct Round<'a> {
    /// The nodes that were read just now.
    live: &'a BTreeSet<NodeName>,
    comments: &'a drain::Comments,
    sees_no_neighbour: bool,
}

/// Judges, saves what is to be remembered, and drains or resumes.
fn judge_and_act<'a>(
    fabric: &'a Fabric<'a>,
    house: Housekeeping,
    round: &Round,
    mut remembered: Remembered,
) -> Report {
    let verdict = verdict::judge(fabric, EVERYTHING);
    let troubles = Troubles::new(&verdict);
    let memories = remembered.save(fabric, &troubles);

    let mut account = Account::new(fabric, &verdict);
    let drains = house.drains.then(|| {
        if round.comments.len() >= fabric.settings.limits.shared_cause_links as usize {
            drain::publish_flaps(&memories, round.comments);
        }
        let policy = Policy {
            fabric,
            verdict: &verdict,
            troubles,
            is_alone: round.sees_no_neighbour,
            is_acknowledged: house.amnesty.acknowledges,
        };
        drain::apply(policy, round.live, &mut account)
    });
    let damaged = remembered.errors.iter().map(|error| {
        Finding::new(&STATE_DAMAGED, Severity::Warning, error.to_string()).saw(
            "state",
            error,
            "a whole file",
        )
    });
    account.add(damaged, fabric.settings);
    Report { drains, ..Report::new(fabric, account) }
}

/// True if a link of these nodes has gone down, by their kept state or by the new readings.
fn recall_from(
    folder: &Path,
    live: &BTreeSet<NodeName>,
    snapshot: &mut Snapshot,
    settings: &Settings,
    amnesty: Amnesty,
    remembered: &mut Remembered,
    past: &mut Past,
) -> bool {
    past.states = remembered.open(folder, live);
    let had_flaps = past.states.values().any(|memory| !memory.flaps.is_empty());
    recall_readings(past, snapshot, amnesty);
    remembered.recall_sweeps(
        folder,
        snapshot,
        amnesty,
        (settings.limits.largest_input_mb as u64) << 20,
    );
    snapshot.normalise();
    let mut no_memory = Past::default();
    no_memory.forgets_hardware = amnesty.forgets;
    let as_read = Fabric::new(snapshot, &no_memory, settings);
    memory::learn(&as_read, &mut past.states);
    had_flaps || !as_read.link_downs().by_cable.is_empty()
}

/// From their files, where nodes share the folder, and from their comments in Slurm.
fn ask_neighbours(
    folder: &Path,
    live: &BTreeSet<NodeName>,
    comments: &drain::Comments,
    past: &mut Past,
) {
    let in_slurm = Vec::from_iter(comments.keys().cloned());
    let in_folder = state::nodes_in(folder);
    for node in live {
        let by_comment = neighbours_of(node, &in_slurm)
            .iter()
            .map(|other| (other, witness::flaps(&comments[other])));
        let by_file = neighbours_of(node, &in_folder)
            .iter()
            .map(|other| (other, state::flaps_of(folder, other)));
        for (other, flaps) in by_comment
            .chain(by_file)
            .filter(|(other, flaps)| !flaps.is_empty() && !live.contains(*other))
        {
            past.neighbours.insert(other.clone(), flaps);
        }
    }
}
