//! What `bringup` does once the probes have run: keep the run, join it to the folder's earlier
//! ones, judge the whole, and replace the folder's results.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::accumulate;
use super::history::recall::Source;
use super::history::record::{Notes, record};
use super::topology::{self, Files, Outcome};
use crate::fabric::Fabric;
use crate::model::cabling::PlannedCable;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::rules;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::model::text::shell_word;
use crate::past::{Lookup, Past};
use crate::report::{Report, Status, health_file, html};
use crate::scheduler::slurm::parse;
use crate::scheduler::slurm::update::Options;
use crate::store::folder::{Folder, Results, SNAPSHOT};
use crate::store::lock::Lock;
use crate::store::{self, WriteError};
use crate::words::finding::Finding;

pub struct Request<'a> {
    pub folder: Folder<'a>,
    pub settings: &'a Settings,
    pub plan: &'a [PlannedCable],
    pub options: Options,
    /// The topology to update, in place of the folder's.
    pub previous: Option<&'a Path>,
    pub history: Option<Source<'a>>,
    /// Adds the recorded baseline to the readings, and gives the rest of their past.
    pub recall: &'a dyn Fn(&mut Snapshot) -> Past,
    /// Adds what only the format that was asked for shows.
    pub detail: &'a dyn for<'f> Fn(&'f Fabric<'f>, Report) -> Report,
}

pub struct Finished {
    pub outcome: Outcome,
    /// The file that holds this run's own readings.
    pub run: Option<PathBuf>,
    pub joined: Joined,
    pub saved: Result<(), NotSaved>,
}

#[derive(Default)]
pub struct Joined {
    /// The nodes that only earlier runs have read.
    pub carried: BTreeSet<NodeName>,
    /// Earlier readings were left out because they are dated ahead of the clock, up to this time.
    pub ahead: Option<Timestamp>,
}

/// What a run has left undone through no fault of the nodes.
pub struct Unfinished {
    asked: BTreeSet<NodeName>,
    cut_off: BTreeSet<NodeName>,
}

impl Unfinished {
    /// Of the run's own snapshot.
    pub fn of(snapshot: &Snapshot) -> Self {
        let gaps = snapshot.gaps.iter().filter(|gap| snapshot.provenance.is_live(gap.time));
        let read = snapshot.readings.iter().filter(|it| snapshot.provenance.is_live(it.time));
        let mut asked = BTreeSet::from_iter(read.map(|reading| reading.node.clone()));
        asked.extend(gaps.clone().filter_map(|gap| gap.node.clone()));
        let not_asked =
            gaps.filter(|gap| gap.host_limit.is_some()).filter_map(|it| it.node.clone());
        let cut_off = if snapshot.interrupted { asked.clone() } else { not_asked.collect() };
        Self { asked, cut_off }
    }

    /// With the rest of their blocks, whose GPUs they must copy to, and one verified block, so that
    /// probes join them to the rest of the fabric. None if nothing is missing, or everything.
    pub fn nodes_to_take_again(&self, report: &Report) -> Option<BTreeSet<NodeName>> {
        let mut nodes = self.cut_off.clone();
        for block in &report.blocks {
            if block.verified {
                for node in &block.nodes {
                    nodes.remove(node);
                }
            } else if block.nodes.iter().any(|node| self.cut_off.contains(node)) {
                nodes.extend(block.nodes.iter().filter(|it| self.asked.contains(it)).cloned());
            }
        }
        if nodes.is_empty() || nodes.len() == self.asked.len() {
            return None;
        }
        let mut verified = report.blocks.iter().filter(|block| block.verified);
        let peer = verified.find(|block| block.nodes.iter().all(|node| self.asked.contains(node)));
        nodes.extend(peer.into_iter().flat_map(|block| block.nodes.clone()));
        Some(nodes)
    }
}

/// Why the folder's results are not this run's.
#[derive(Debug, thiserror::Error)]
pub enum NotSaved {
    #[error("this run reached no node")]
    NoNode,
    #[error("this run was stopped before it had a result")]
    Stopped,
    #[error("this run is SIMULATED, and the folder's results are real")]
    Simulated,
    #[error("{}: {cause}", path.display())]
    DamagedSnapshot { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.display())]
    DamagedTopology { path: PathBuf, cause: String },
    #[error("cannot make the report: {0}")]
    Unrendered(String),
    #[error(transparent)]
    Unwritten(#[from] WriteError),
}

impl NotSaved {
    fn advice(&self, folder: Folder, run: Option<&Path>) -> String {
        let join = run.map_or("run again.".to_owned(), |run| {
            let run = shell_word(&run.display().to_string());
            let out = shell_word(&folder.path.display().to_string());
            format!("add this run with no new probes: fabvet bringup --from {run} --out {out}")
        });
        match self {
            Self::NoNode => "Correct the launcher or the nodes' names, and run again.".into(),
            Self::Stopped => "Run again, and let it finish.".into(),
            Self::Simulated => "Give another --out.".into(),
            Self::DamagedSnapshot { .. } => format!(
                "Restore that file, or move it away and give bringup --from each earlier file of {}, oldest first. Then {join}",
                folder.runs().display()
            ),
            Self::DamagedTopology { .. } => {
                format!("Correct that file, or let --accept-changes replace it. Then {join}")
            }
            Self::Unrendered(_) | Self::Unwritten(_) => format!("Correct that. Then {join}"),
        }
    }
}

/// It fails only if the topology cannot be locked. The run has been kept by then.
pub fn finish(mut snapshot: Snapshot, request: &Request) -> Result<Finished, WriteError> {
    let Request { folder, settings, .. } = *request;
    let kept = folder.keep_run(&snapshot);
    let run = kept.as_ref().ok().cloned();
    let recorded = request.history.map(|source| {
        record(source.path, &Fabric::without_past(&snapshot, settings), &Notes::default())
    });
    let admitted = kept.map_err(NotSaved::from).and_then(|_| admit(&mut snapshot, request));

    let mut past = (request.recall)(&mut snapshot);
    if let Some(Err(error)) = recorded {
        past.lookup = Some(Lookup::Refused(error.to_string()));
    }
    let fabric = Fabric::new(&snapshot, &past, settings).with_plan(request.plan);
    let files = Files {
        previous: request.previous,
        output: Some(&folder.file(folder.topology)),
        is_dry_run: admitted.is_err(),
        has_page: true,
    };
    let mut outcome = topology::update(&fabric, request.options.clone(), files)?;
    outcome.report = (request.detail)(&fabric, outcome.report);
    drop(fabric);
    if matches!(outcome.report.status, Status::Ok | Status::Warning)
        && has_shown_nothing(&snapshot, &outcome)
    {
        say_nothing_shown(&mut outcome.report);
    }
    snapshot.open_faults = std::mem::take(&mut outcome.carried.open_faults);
    snapshot.repairs = std::mem::take(&mut outcome.carried.repairs);
    let (joined, saved) = match admitted {
        Ok((_lock, joined)) => (joined, save(folder, &snapshot, &mut outcome)),
        Err(why) => {
            let advice = why.advice(folder, run.as_deref());
            say_not_replaced(&mut outcome.report, &why, advice);
            (Joined::default(), Err(why))
        }
    };
    Ok(Finished { outcome, run, joined, saved })
}

/// Locks the folder and joins its earlier results to this run's, unless they must stay as they are.
fn admit(snapshot: &mut Snapshot, request: &Request) -> Result<(Lock, Joined), NotSaved> {
    let Request { folder, settings, options, .. } = request;
    let lock = folder.lock()?;
    if folder.results().iter().any(|path| path.exists()) {
        ensure_learnt(snapshot)?;
    }
    if !options.accepts_changes {
        ensure_readable(request.previous.unwrap_or(&folder.file(folder.topology)), options)?;
    }
    let earlier = match folder.earlier((settings.limits.largest_input_mb as u64) << 20) {
        Ok(Some(earlier)) if snapshot.simulated && !earlier.simulated => Err(NotSaved::Simulated),
        _ if options.forgets_health => Ok(None),
        read => {
            read.map_err(|cause| NotSaved::DamagedSnapshot { path: folder.file(SNAPSHOT), cause })
        }
    };
    let Some(mut earlier) = earlier? else { return Ok((lock, Joined::default())) };
    let latest = settings.limits.latest_believable(Timestamp::now());
    let ahead = latest.and_then(|latest| earlier.split_off_after(latest).newest());
    for fault in &mut earlier.open_faults {
        fault.drop_dates_after(latest.unwrap_or(Timestamp::MAX));
    }
    let carried = accumulate::carry_over(earlier, snapshot, &options.edits.remove, settings);
    Ok((lock, Joined { carried, ahead }))
}

fn has_traffic(snapshot: &Snapshot) -> bool {
    snapshot.probes.iter().any(|probe| probe.not_run_on.is_none()) || !snapshot.copies.is_empty()
}

/// Files alone ask for no traffic, so a topology is result enough for them.
fn has_shown_nothing(snapshot: &Snapshot, outcome: &Outcome) -> bool {
    let is_live = snapshot.provenance.live_since.is_some();
    !has_traffic(snapshot) && (is_live || outcome.text.is_err())
}

fn ensure_learnt(snapshot: &Snapshot) -> Result<(), NotSaved> {
    if snapshot.interrupted && !has_traffic(snapshot) {
        return Err(NotSaved::Stopped);
    }
    // Beside a live run, files do not make up for the nodes that it was to probe.
    let since = snapshot.provenance.live_since;
    let has_asked = snapshot.gaps.iter().any(|gap| gap.node.is_some() && gap.time >= since);
    let has_reached = snapshot.readings.iter().any(|reading| reading.time >= since);
    if has_asked && !has_reached { Err(NotSaved::NoNode) } else { Ok(()) }
}

/// The faults that a damaged topology holds would be missing from the new report and page.
fn ensure_readable(path: &Path, options: &Options) -> Result<(), NotSaved> {
    if store::is_special(path) || !path.exists() {
        return Ok(());
    }
    let cause = match store::read_text(path) {
        Ok(text) if text.trim().is_empty() => None,
        Ok(text) => parse::parse(&text, &options.adopt).err().map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    };
    cause.map_or(Ok(()), |cause| Err(NotSaved::DamagedTopology { path: path.to_owned(), cause }))
}

fn say_not_replaced(report: &mut Report, why: &NotSaved, advice: String) {
    let text = format!("the folder's results were not replaced: {why}");
    let finding = Finding::new(&rules::NOT_WRITTEN, Severity::Unknown, text);
    let finding = finding.saw("folder", why, "a run that adds to its results").action(advice);
    report.findings.retain(|other| !other.is(&rules::NOT_WRITTEN));
    add_unknown(report, finding);
    if let Some(topology) = &mut report.topology {
        topology.written = false;
    }
}

fn say_nothing_shown(report: &mut Report) {
    let text = "no port was probed and no copy crossed NVLink, so this bring-up verified nothing";
    let finding = Finding::new(&rules::NOTHING_CHECKED, Severity::Unknown, text)
        .saw("traffic", "none", "probes or copies")
        .action(
            "Give --nodes two nodes with RDMA ports, or a node with GPUs that NVLink joins. fabvet \
             doctor says what can run.",
        );
    add_unknown(report, finding);
}

fn add_unknown(report: &mut Report, finding: Finding) {
    let place = report.findings.partition_point(|other| other.severity > finding.severity);
    report.findings.insert(place, finding);
    if report.status != Status::Critical {
        report.status = Status::Unknown;
    }
}

fn unrendered(error: impl ToString) -> NotSaved {
    NotSaved::Unrendered(error.to_string())
}

pub fn save(folder: Folder, snapshot: &Snapshot, outcome: &mut Outcome) -> Result<(), NotSaved> {
    Ok(folder.replace(&Results {
        snapshot,
        topology: outcome.text.as_deref().ok(),
        report: &health_file::render(&mut outcome.report).map_err(unrendered)?,
        page: &html::render(&outcome.report).map_err(unrendered)?,
    })?)
}
