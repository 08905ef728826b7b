use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::Common;
use super::bringup::note_written;
use super::output::Format;
use super::topology_file::TopologyOptions;
use crate::collect::pair::Tuning;
use crate::collect::protocol::Places;
use crate::fabric::Fabric;
use crate::model::ids::NodeName;
use crate::model::probe::Workload;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::plan::budget::Order;
use crate::plan::suite::Suite;
use crate::report::Status;
use crate::run::topology::Files;
use crate::run::{Context, Parts, Run, Sweeps, bringup};
use crate::sim::{Generation, Simulation};
use crate::store::folder::{Folder, TOPOLOGY};

/// Run bringup on a simulated cluster with planted faults
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fabvet demo
  fabvet demo --racks 8 --seed 3 --out demo
  fabvet demo --fabric xdr
  fabvet demo --fabric rubin")]
pub struct Args {
    /// Write bringup's files here. Without it, --verbose prints the topology
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Racks of 18 nodes
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=1400))]
    racks: u32,
    /// The trays and their InfiniBand
    #[arg(long, value_name = "KIND", value_enum, default_value_t)]
    fabric: Generation,
    /// Chooses where the faults are
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// Plant no faults
    #[arg(long)]
    healthy: bool,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<Status> {
        // The site's settings describe real nodes, so only a file that is named applies.
        let settings =
            if common.config.is_some() { common.settings()? } else { Settings::default() };
        let most = self.fabric.most_racks();
        ensure!(self.racks <= most, "that fabric can be simulated with at most {most} racks");
        let folder = self.out.as_deref().map(|path| Folder { path, topology: TOPOLOGY });
        if let Some(folder) = folder {
            for path in folder.results() {
                ensure_not_real(&path)?;
            }
            folder.make()?;
        }
        let cluster = Simulation::new(self.fabric, self.racks, self.seed, self.healthy);
        let snapshot = rehearse(&cluster, &cluster.nodes(), &settings)?;
        let fabric = Fabric::without_past(&snapshot, &settings);
        let has_page = self.out.is_some() || common.output.is(Format::Html);
        let files = Files { is_dry_run: true, has_page, ..Files::default() };
        let mut outcome = TopologyOptions::default().apply(&fabric, files)?;
        outcome.report = common.output.detailed(&fabric, outcome.report);
        let mut text = common.output.render(&outcome.report)?;
        if let (None, Ok(topology), true) =
            (&self.out, &outcome.text, common.output.is(Format::Table) && common.output.verbose)
        {
            text.extend(["\n", topology]);
        }
        common.output.text(&text)?;
        if let Some(folder) = folder {
            bringup::save(folder, &snapshot, &mut outcome)?;
            note_written(folder, &outcome);
        }
        Ok(Status::Ok)
    }
}

fn rehearse(cluster: &Simulation, nodes: &[NodeName], settings: &Settings) -> Result<Snapshot> {
    let sweeps = Sweeps::Always(cluster);
    let places = &Places::default();
    let mut run = Run::start(
        Context { cluster, sweeps, nodes, places, settings, timings: &[], progress: &drop },
        Snapshot::default(),
    );
    run.read(Parts::Both);
    let order = Order { with_gpus: true, ..Order::of(Suite::Quick, Workload::line_rate(3.0)) };
    run.suite(Parts::Both, &order, &Tuning::default(), Duration::from_secs(60))
        .map_err(|why| anyhow!(why))?;
    Ok(run.finish())
}

/// Each of the files says near its start whether it is simulated.
fn ensure_not_real(path: &Path) -> Result<()> {
    let Ok(file) = fs::File::open(path) else { return Ok(()) };
    let start = std::io::read_to_string(std::io::Read::take(file, 200))
        .unwrap_or_default()
        .replace(' ', "");
    let simulated = start.contains("#SIMULATED") || start.contains("\"simulated\":true");
    ensure!(
        simulated,
        "{} was not written by a demo, so it is not replaced; give another --out",
        path.display()
    );
    Ok(())
}
