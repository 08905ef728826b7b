use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};

use super::Common;
use super::readings::{Readings, note_bad_files};
use super::verify::read_deployed;
use crate::collect::slurm;
use crate::fabric::Fabric;
use crate::health;
use crate::report::{self, Status, json};
use crate::run::Parts;
use crate::slurm::deployed::Kind;
use crate::slurm::health::{Troubles, recorded};
use crate::slurm::{capacity, verify};

/// Count the nodes that jobs can use at each --segment size
#[derive(clap::Args)]
#[command(
    after_help = "Health comes from the readings, else from the file's own comments; --live adds Slurm's states.

Examples:
  fabvet capacity --topology topology.yaml --segment 9,16,18 --unavailable 0.05
  fabvet capacity --topology topology.yaml --cli-filter --forbid 17,18"
)]
pub struct Args {
    /// The topology.yaml or topology.conf
    #[arg(long, value_name = "FILE")]
    topology: PathBuf,
    /// Use this block topology of the file [default: the default one, else the first]
    #[arg(long)]
    name: Option<String>,
    /// The sizes to count [default: powers of two, half a block and a block]
    #[arg(long, value_name = "N", value_delimiter = ',', num_args = 1.., value_parser = size)]
    segment: Vec<usize>,
    /// Also give the expected share when each node is down with this probability, such as 0.05 or 5%
    #[arg(long, value_name = "RATE", value_parser = rate)]
    unavailable: Option<f64>,
    /// Count the nodes that Slurm has drained or down as unavailable
    #[arg(long)]
    live: bool,
    /// Print a cli_filter.lua that turns away the forbidden sizes
    #[arg(long)]
    cli_filter: bool,
    /// The sizes that the filter turns away [default: those above the advised one, up to a block]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = size, requires = "cli_filter")]
    forbid: Vec<usize>,
    #[command(flatten)]
    readings: Readings,
}

fn size(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .ok()
        .filter(|size| (1..=65_535).contains(size))
        .ok_or("give a number of nodes from 1 to 65535")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text
        .strip_suffix('%')
        .map_or(text.parse(), |percent| percent.parse::<f64>().map(|percent| percent / 100.0));
    rate.ok()
        .filter(|rate| (0.0..=1.0).contains(rate))
        .ok_or("give a probability from 0 to 1, or a percentage")
}

impl Args {
    pub fn run(self, common: &Common) -> Result<Status> {
        let (settings, path) = (common.settings()?, self.topology.display());
        let (text, file) = read_deployed(&self.topology)?;
        if let Some(fatal) = verify::lint::lint(&file, Default::default())
            .iter()
            .find(|finding| finding.is(&crate::model::rules::TOPOLOGY_REJECTED))
        {
            bail!("{path}: {}", fatal.text);
        }
        let mut layouts = file.default_topology().into_iter().chain(&file.topologies);
        let layout = layouts.find(|layout| {
            layout.kind == Kind::Block && self.name.as_ref().is_none_or(|name| *name == layout.name)
        });
        let layout = layout.with_context(|| format!("{path}: it holds no such block topology"))?;
        let (mut down, mut sources, mut simulated) =
            (BTreeSet::new(), Vec::new(), text.contains("\n# SIMULATED"));
        let mut known = BTreeSet::new();
        if self.readings.is_given() {
            let snapshot = self.readings.take(&settings, Parts::Both)?;
            note_bad_files(&snapshot);
            let fabric = Fabric::new(&snapshot, &settings);
            let findings = health::judge(&fabric, health::EVERYTHING).findings;
            down.extend(Troubles::new(&findings).sick().map(ToString::to_string));
            let read = fabric.nodes.iter().filter(|node| node.gap.is_none());
            known.extend(read.map(|node| node.name.to_string()));
            sources.push("the readings");
            simulated |= snapshot.simulated;
        }
        let (lines, read) = (Vec::from_iter(text.lines()), known.len());
        for block in &layout.groups {
            let Some([drained, unseen]) = recorded(&lines, block) else { continue };
            down.extend(drained.into_iter().filter(|node| !known.contains(node)));
            let unseen = BTreeSet::from_iter(unseen);
            known.extend(block.nodes().iter().filter(|node| !unseen.contains(*node)).cloned());
        }
        sources.extend((known.len() > read).then_some("the file's comments"));
        let nodes = layout.groups.iter().flat_map(|block| block.nodes());
        let is_unknown =
            |node: &&String| !self.live && !known.contains(*node) && !down.contains(*node);
        let not_checked = nodes.filter(is_unknown).cloned().collect();
        if self.live {
            let roster = slurm::roster(slurm::DEADLINE)
                .map_err(|why| anyhow!("cannot ask Slurm for its nodes: {why}"))?;
            let serves = |node: &str| {
                node.parse()
                    .ok()
                    .and_then(|node| roster.0.get(&node))
                    .is_some_and(|state| state.is_in_service())
            };
            down.extend(
                layout
                    .groups
                    .iter()
                    .flat_map(|block| block.nodes())
                    .filter(|node| !serves(node))
                    .cloned(),
            );
            sources.push("Slurm's node states");
        }
        let counted =
            capacity::capacity(layout, &self.segment, |node| down.contains(node), self.unavailable)
                .map_err(|why| anyhow!(why))?;
        let counted =
            capacity::Capacity { simulated, health_from: sources, not_checked, ..counted };
        let above: Vec<_> = (counted.advised_segment + 1..=counted.block_size.min(1024)).collect();
        let text = match (self.cli_filter, common.output.is_json()) {
            (true, _) => capacity::cli_filter(
                if self.forbid.is_empty() { &above } else { &self.forbid },
                counted.advised_segment,
            ),
            (_, true) => json::render(&counted, true)?,
            _ => report::capacity::render(&counted),
        };
        common.output.text(&text).map(|_| Status::Ok)
    }
}
