use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::cables::PlanOption;
use super::output::{aside, note, save, save_snapshot};
use super::probe::PathOptions;
use super::readings::{Readings, bad_files};
use super::suite::{SuiteOptions, dry_run};
use super::topology_file::TopologyOptions;
use super::{Common, units};
use crate::collect::files::{self, Future, Input};
use crate::collect::pair::Tuning;
use crate::fabric::Fabric;
use crate::model::hostlist;
use crate::model::probe::Workload;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::past::Lookup;
use crate::plan::budget::Order;
use crate::report::{Status, html, json};
use crate::run::history::record::{Notes, record};
use crate::run::topology::{Files, Outcome};
use crate::run::{Parts, accumulate};
use crate::scheduler::slurm::update::proposal::Withheld;
use crate::store;

const TOPOLOGY: &str = "topology.yaml";
const REPORT: &str = "topology.health.json";
const SNAPSHOT: &str = "snapshot.json";
const PAGE: &str = "report.html";
pub const FILES: [&str; 4] = [TOPOLOGY, REPORT, SNAPSHOT, PAGE];

/// Probe NVLink and every port, and write a verified topology.yaml
#[derive(clap::Args)]
#[command(
    after_help = "The probes fill the links, so nodes that run a Slurm job are left out. A run on some nodes updates
their part of the folder's report.

Examples:
  fabvet bringup --nodes 'node[01-18]' --out rack1
  fabvet bringup --nodes 'node[01-36]' --no-mads --from site.ibnetdiscover --out site"
)]
pub struct Args {
    /// Write topology.yaml, its health, snapshot.json and report.html here
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How long each probe measures
    #[arg(short = 'D', long, value_name = "TIME", value_parser = units::duration, default_value = "3s")]
    duration: Duration,
    #[command(flatten)]
    plan: PlanOption,
    #[command(flatten)]
    readings: Readings,
    #[command(flatten)]
    suite: SuiteOptions,
    #[command(flatten)]
    options: TopologyOptions,
    #[command(flatten)]
    path: PathOptions,
}

impl Args {
    pub fn run(mut self, common: &Common) -> Result<Status> {
        self.readings.live.subnet.if_possible = true;
        let settings = common.settings()?;
        let plan = self.plan.read()?;
        let workload = Workload::line_rate(self.duration.as_secs_f64());
        let order = Order { with_gpus: true, ..self.suite.order(&mut self.readings, workload)? };
        if self.suite.dry_run || order.budget.is_some() {
            self.readings.live.timings =
                files::load(&[Input::at(self.out.join(SNAPSHOT))], &settings.limits, Future::Keep)
                    .timings;
        }
        if self.suite.dry_run {
            return dry_run(&self.readings, &settings, &order, &common.output);
        }
        make_folder(&self.out)?;
        let tuning = Tuning { path: self.path.overrides(), ..Tuning::default() };
        let mut snapshot = self.readings.run_without_past(&settings, |run, _| {
            run.read(Parts::Both);
            run.suite(Parts::Both, &order, &tuning, self.readings.interval.unwrap_or_default())
                .map_err(|why| anyhow!(why))
        })?;
        let history = self.readings.history.source(&settings);
        let recorded = history.map(|source| {
            record(source.path, &Fabric::without_past(&snapshot, &settings), &Notes::default())
        });
        self.carry_over(&mut snapshot, &settings);
        let mut past = self.readings.recall(&settings, &mut snapshot);
        if let Some(Err(error)) = recorded {
            past.lookup = Some(Lookup::Refused(error.to_string()));
        }
        let fabric = Fabric::new(&snapshot, &past, &settings).with_plan(&plan);
        let topology = self.out.join(self.options.file_name());
        let files = Files { output: Some(&topology), has_page: true, ..Files::default() };
        let mut outcome = self.options.apply(&fabric, files)?;
        outcome.report = common.output.detailed(&fabric, outcome.report);
        // The report is shown first, so that a full disk does not lose it.
        let status = common.output.report(&outcome.report);
        write_files(&self.out, self.options.file_name(), &snapshot, &outcome)?;
        status
    }

    /// Adds what the folder's last run found on the nodes that this run left out.
    fn carry_over(&self, snapshot: &mut Snapshot, settings: &Settings) {
        let path = self.out.join(SNAPSHOT);
        let Some(forgotten) = self.options.forgotten().filter(|_| path.exists()) else { return };
        let earlier = files::load(&[Input::at(path)], &settings.limits, Future::SetAside);
        for reason in bad_files(&earlier) {
            note(format!("earlier results are not carried over: {reason}"));
        }
        let carried = accumulate::carry_over(earlier, snapshot, &forgotten, settings);
        if !carried.is_empty() {
            note(format!("kept the earlier results of {}", hostlist::fold(&carried)));
        }
    }
}

pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot make the folder {}", path.display()))
}

pub fn write_files(
    folder: &Path,
    topology: &str,
    snapshot: &Snapshot,
    outcome: &Outcome,
) -> Result<()> {
    save_snapshot(&folder.join(SNAPSHOT), snapshot)?;
    let health = json::render(&outcome.report, true)?;
    match &outcome.text {
        Ok(text) => {
            store::write_topology(&folder.join(topology), text, &folder.join(REPORT), &health)?
        }
        Err(Withheld::Nothing(why)) => note(why.to_string()),
        Err(Withheld::Refused) => aside(outcome.difference.as_deref().unwrap_or_default()),
    }
    if outcome.text.is_err() {
        save(&folder.join(REPORT), &health)?;
    }
    save(&folder.join(PAGE), &html::render(&outcome.report)?)?;
    let topology = if outcome.text.is_ok() { format!("{topology}, ") } else { String::new() };
    note(format!("wrote {topology}{REPORT}, {SNAPSHOT} and {PAGE} in {}", folder.display()));
    Ok(())
}
