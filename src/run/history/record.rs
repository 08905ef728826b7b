//! The sequence of `record`.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::nvlinks::record::{self as nvlinks, Standings};
use super::open;
use crate::answers::history::subject::ports_named;
use crate::fabric::Fabric;
use crate::fabric::directory::NotNamed;
use crate::fabric::history::observe;
use crate::model::copy::gpu_results;
use crate::model::hostlist;
use crate::model::naming::{Fit, NvlinkName};
use crate::model::subject::PortId;
use crate::past::events::{KnownPorts, Observer};
use crate::past::nvlinks::Nvlink;
use crate::store::history::{self, Cause, HistoryError, Stored, Writer};

/// Hosts that record into one file have clocks that differ by less.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(10);

/// What the operator says beside the readings.
#[derive(Default)]
pub struct Notes<'a> {
    /// Names of links.
    pub repaired: &'a [String],
    /// The hardware that these readings lack was taken out on purpose.
    pub forgets: bool,
}

/// Counts of sweeps and of readings of a node's ports or modules.
#[derive(Default, Serialize)]
pub struct Recorded {
    pub added: usize,
    /// They were there already.
    pub known: usize,
    /// They are older than what the history keeps.
    pub too_old: usize,
    /// Earlier ones, which were dropped because the clock was ahead when they were recorded.
    pub misdated: usize,
    pub probes_added: usize,
    pub gpu_results_added: usize,
    /// The links that were marked, each by one of its ends.
    pub repaired: Vec<String>,
    /// A sentence for each name that marked nothing.
    #[serde(skip)]
    pub not_repaired: Vec<String>,
}

impl Recorded {
    pub fn add_counts(&mut self, other: &Self) {
        self.added += other.added;
        self.known += other.known;
        self.too_old += other.too_old;
        self.misdated += other.misdated;
    }

    pub fn is_all_too_old(&self) -> bool {
        self.too_old > 0 && self.added + self.known == 0
    }
}

pub fn record<'a>(
    path: &Path,
    fabric: &'a Fabric<'a>,
    notes: &Notes,
) -> Result<Recorded, HistoryError> {
    history::write(path, |writer| {
        writer.declare(fabric.snapshot.simulated)?;
        nvlinks::prepare(writer)?;
        let now = Timestamp::now();
        let misdated = writer.drop_misdated(now)?;
        let stored_last = writer.history.first_and_last()?.map(|(_, last)| last);
        let newest = stored_last.max(fabric.newest).unwrap_or_default().min(now);
        let retention = writer.history.kept_from(newest, fabric.settings.limits.history_days)?;
        let oldest = retention.max(writer.pruned_before()?.unwrap_or(retention));

        let mut recorded = Recorded { misdated, ..Recorded::default() };
        // Format 1 has them only in its baselines, which the new readings displace.
        let stored = open::stored(writer.history, fabric.settings)?;
        let Fabric { snapshot, settings, .. } = *fabric;
        let mut past =
            open::as_past(stored, notes.forgets, fabric.newest.map_or(now, |it| it.max(now)));
        // Most sweeps need no baseline to be judged, and that takes as long as storing them.
        let is_plain_sweep = fabric.nodes.is_empty() && notes.repaired.is_empty();
        let (changed_subnets, judged) = thread::scope(|scope| {
            let judge = || open::after(snapshot, &past, settings, retention);
            let judging = is_plain_sweep.then(|| thread::Builder::new().spawn_scoped(scope, judge));
            let changed = add_readings(writer, fabric, oldest, notes.forgets, &mut recorded);
            (changed, judging.and_then(|thread| thread.ok()?.join().ok()))
        });
        let changed_subnets = changed_subnets?;
        writer.join_adapters()?;
        for probe in observe::probes(fabric).iter().filter(|probe| probe.time >= oldest) {
            recorded.probes_added += usize::from(writer.add_probe(probe)?);
        }
        for result in gpu_results(&fabric.snapshot.copies).iter().filter(|it| it.run >= oldest) {
            recorded.gpu_results_added += usize::from(writer.add_gpu_result(result)?);
        }
        let time = fabric.newest.unwrap_or(newest);
        let marked = mark_repairs(writer, fabric, notes.repaired, time, &mut recorded)?;
        open::close_repaired(&mut past, &marked.ports);
        let standings = Standings::new(writer.history, fabric, &marked.nvlinks, &mut past)?;
        standings.settle(&mut past.open);
        if !recorded.is_all_too_old() {
            let mut faults = match judged.filter(|_| changed_subnets.is_empty()) {
                Some(faults) => faults,
                None => {
                    let whole = open::with_baselines(writer.history, fabric, &changed_subnets)?;
                    open::after(&whole, &past, settings, retention)
                }
            };
            standings.settle(&mut faults);
            writer.keep_open_faults(&faults)?;
        }
        writer.prune(retention)?;
        Ok(recorded)
    })
}

/// Gives the subnets that are not just as their last sweep before these left them.
fn add_readings<'a>(
    writer: &Writer,
    fabric: &'a Fabric<'a>,
    oldest: Timestamp,
    forgets: bool,
    recorded: &mut Recorded,
) -> Result<BTreeSet<i64>, Cause> {
    let mut changed = BTreeSet::new();
    let mut sweeps = fabric.snapshot.subnets.iter().filter(|subnet| subnet.sweep.is_some());
    for observation in observe::observations(fabric) {
        let sweep = if observation.observer == Observer::Sweep { sweeps.next() } else { None };
        if observation.time < oldest {
            recorded.too_old += 1;
            continue;
        }
        let Stored { source, is_new, has_other_links } = writer.add(&observation)?;
        if fabric.snapshot.provenance.is_live(Some(observation.time)) {
            ensure_in_order(writer, source)?;
        }
        if is_new {
            recorded.added += 1;
        } else {
            recorded.known += 1;
        }
        if let Some(subnet) = sweep.filter(|_| is_new) {
            writer.keep_sweep(source, subnet, has_other_links)?;
        }
        if sweep.is_some()
            && (has_other_links
                || !is_new
                || writer.history.last_reading(source)? > Some(observation.time))
        {
            changed.insert(source);
        }
        if sweep.is_some() && forgets {
            writer.forget_losses(source)?;
        }
    }
    for node in &fabric.nodes {
        let Some(first) = node.readings.iter().find_map(|reading| reading.time) else { continue };
        nvlinks::add(writer, node.readings, oldest)?;
        writer.keep_readings(node.name, node.readings, if forgets { first } else { oldest })?;
    }
    Ok(changed)
}

/// A live reading is the newest. Dated before another, it would make that one's lower totals look
/// like a reset, and all that they hold like new errors.
fn ensure_in_order(writer: &Writer, source: i64) -> Result<(), Cause> {
    let now = Timestamp::now();
    match writer.history.last_reading(source)? {
        Some(last) if last.duration_since(now) > CLOCK_SLACK => Err(Cause::SteppedBack(last)),
        _ => Ok(()),
    }
}

#[derive(Debug, thiserror::Error)]
enum NoLink {
    #[error("{0}")]
    Unknown(NotNamed),
    #[error(
        "name one of its ports, as in {name}:7 or {name}:mlx5_2, or an NVLink, as in {name}:gpu2:5"
    )]
    NotAPort { name: String },
}

/// Of the ports that have had this name, the one that last had a link.
fn named_link(known: &KnownPorts, name: &str) -> Result<PortId, NoLink> {
    let ports = ports_named(known, name).map_err(NoLink::Unknown)?;
    let links = ports.into_iter().filter(|port| port.fit == Fit::Port).map(|port| port.id);
    let newest = links.max_by_key(|id| known.get(id).and_then(|port| port.up_at));
    newest.ok_or_else(|| NoLink::NotAPort { name: name.to_owned() })
}

#[derive(Default)]
struct Marked {
    ports: Vec<PortId>,
    nvlinks: Vec<Nvlink>,
}

fn mark_repairs(
    writer: &Writer,
    fabric: &Fabric,
    names: &[String],
    time: Timestamp,
    recorded: &mut Recorded,
) -> Result<Marked, Cause> {
    let mut marked = Marked::default();
    if names.is_empty() {
        return Ok(marked);
    }
    let known = writer.history.ports()?.known;
    for name in names {
        if let Some(named) = NvlinkName::new(name) {
            let links = nvlinks::mark_repair(writer, fabric, &named, time)?;
            let mut nodes = Vec::from_iter(links.iter().map(|link| &link.node));
            nodes.dedup();
            let beyond = named.nodes_beyond(&nodes);
            if !beyond.is_empty() || links.is_empty() {
                let nodes = hostlist::fold(beyond);
                let why = format!("--repaired {name}: no such NVLink was recorded on {nodes}");
                recorded.not_repaired.push(why);
            }
            recorded.repaired.extend((!links.is_empty()).then(|| name.trim().to_owned()));
            marked.nvlinks.extend(links);
            continue;
        }
        match named_link(&known, name) {
            Ok(port) => {
                writer.add_repair(&port, time)?;
                recorded.repaired.extend(known.get(&port).map(|port| port.label.typed()));
                marked.ports.push(port);
            }
            Err(why) => recorded.not_repaired.push(format!("--repaired {name}: {why}")),
        }
    }
    Ok(marked)
}
