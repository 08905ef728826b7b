//! The options with which every command gets its readings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};

use super::output::{Progress, note};
use super::subnet::SubnetOptions;
use super::units;
use crate::collect::files::{self, Input};
use crate::collect::launcher::{Hosts, Launcher, own_name};
use crate::collect::protocol::Places;
use crate::model::hostlist::Hostlist;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::run::{Context, Parts, Run, Sweeps};

/// Live nodes: this one, or those named.
#[derive(clap::Args)]
#[command(next_help_heading = "Readings")]
pub struct Live {
    /// Read these nodes, such as 'node[01-18]', and not this one
    #[arg(short = 'w', long, value_name = "HOSTLIST")]
    nodes: Option<Hostlist>,
    /// How to reach them: ssh, or a command such as 'kubectl exec -i {node} --' [default: ssh]
    #[arg(long, requires = "nodes")]
    launcher: Option<Launcher>,
    /// Where fabvet is on those nodes [default: where it is here]
    #[arg(long, value_name = "PATH", requires = "nodes")]
    remote_path: Option<String>,
    /// Read DIR in place of /sys, on each node
    #[arg(long, value_name = "DIR")]
    sysfs: Option<PathBuf>,
    /// Load FILE in place of libnvidia-ml.so.1, on each node
    #[arg(long, value_name = "FILE")]
    nvml_lib: Option<PathBuf>,
    #[command(flatten)]
    pub subnet: SubnetOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Readings")]
pub struct Readings {
    #[command(flatten)]
    pub live: Live,
    /// Read snapshots, copied sysfs trees, or saved output of nvidia-smi -q -x or ibnetdiscover. A folder is searched, and - is standard input
    #[arg(long, value_name = "[NODE=]PATH", num_args = 1..)]
    pub from: Vec<Input>,
    /// Read twice, this far apart, and judge the counters' rise
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub interval: Option<Duration>,
}

impl Live {
    fn names_a_node(&self) -> bool {
        self.nodes.is_some() || self.sysfs.is_some() || self.nvml_lib.is_some()
    }

    /// Starts a run on the nodes, and gives its snapshot with what `steps` gave.
    pub fn run<T>(
        &self,
        settings: &Settings,
        earlier: Snapshot,
        read_nodes: bool,
        steps: impl FnOnce(&mut Run, &Progress) -> Result<T>,
    ) -> Result<(Snapshot, T)> {
        let own_path = || std::env::current_exe().context("cannot find fabvet's own path");
        let path = match &self.remote_path {
            Some(path) => path.clone(),
            None => own_path()?.to_string_lossy().into_owned(),
        };
        let (launcher, nodes) = match &self.nodes {
            Some(Hostlist(nodes)) => {
                (self.launcher.clone().unwrap_or(Launcher::Ssh), nodes.clone())
            }
            None if !read_nodes => (Launcher::Local, Vec::new()),
            None => (
                Launcher::Local,
                vec![own_name().map_err(|why| anyhow!("this host's name: {why}"))?],
            ),
        };
        // An agent does not start in this folder. A bare library name is left to the loader.
        let library = |path: &PathBuf| {
            let bare = path.parent() == Some(Path::new("")) && !path.exists();
            if bare { Ok(path.clone()) } else { std::path::absolute(path) }
        };
        let places = Places {
            sysfs: std::path::absolute(self.sysfs.as_deref().unwrap_or(Path::new("/sys")))
                .context("--sysfs")?,
            nvml_lib: self.nvml_lib.as_ref().map(library).transpose().context("--nvml-lib")?,
        };
        let (cluster, spinner) = (Hosts { launcher, path }, Progress::new());
        let progress = |text: String| spinner.0.set_message(text);
        let sweeper = self.subnet.sweeper(self.sysfs.clone())?;
        let sweeps = self.subnet.sweeps(&sweeper, settings)?;
        let context = Context {
            sweeps,
            cluster: &cluster,
            nodes: &nodes,
            places: &places,
            settings,
            progress: &progress,
        };
        let mut run = Run::start(context, earlier);
        if self.subnet.if_possible && matches!(sweeps, Sweeps::Never) {
            run.snapshot.not_swept = Some("no_mads is set".into());
        }
        let result = steps(&mut run, &spinner);
        let mut snapshot = run.finish();
        self.subnet.rename(&mut snapshot)?;
        Ok((snapshot, result?))
    }
}

impl Readings {
    /// With only `--from`, no node is read.
    fn reads_nodes(&self) -> bool {
        self.from.is_empty() || self.live.names_a_node()
    }

    pub fn is_live(&self) -> bool {
        self.reads_nodes() || self.live.subnet.sweep
    }

    /// Loads the files, then takes the live steps if any node is to be read.
    pub fn run(
        &self,
        settings: &Settings,
        steps: impl FnOnce(&mut Run, &Progress) -> Result<()>,
    ) -> Result<Snapshot> {
        let mut snapshot = files::load(&self.from);
        if self.is_live() {
            return Ok(self.live.run(settings, snapshot, self.reads_nodes(), steps)?.0);
        }
        if self.interval.is_some() {
            bail!("--interval needs nodes to read; with --from, two snapshots make the window");
        }
        // With nothing else to report on, bad files are an error and not a gap.
        if snapshot.readings.is_empty() && snapshot.subnets.is_empty() {
            let bad = snapshot
                .gaps
                .iter()
                .filter_map(|gap| Some(format!("{}: {}", gap.file.as_ref()?, gap.reason)));
            let mut bad: Vec<_> = bad.collect();
            if let Some(last) = bad.pop() {
                bad.iter().for_each(note);
                bail!(last);
            }
        }
        self.live.subnet.rename(&mut snapshot)?;
        snapshot.normalise();
        Ok(snapshot)
    }

    pub fn take(&self, settings: &Settings, parts: Parts) -> Result<Snapshot> {
        self.run(settings, |run, _| {
            run.read(parts);
            if let Some(interval) = self.interval {
                run.wait(interval);
                run.read(parts);
            }
            Ok(())
        })
    }
}
