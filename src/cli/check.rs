use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Common;
use super::readings::Readings;
use super::remembered::Remembered;
use crate::fabric::Fabric;
use crate::health::{self, memory};
use crate::model::settings::Settings;
use crate::report::{Report, Status, ports};
use crate::run::{self, Parts};

/// Judge ports, counters, GPUs and NVLink, without sending traffic
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  fabvet check
  fabvet check --nodes 'node[01-18]' --interval 60s
  fabvet check --state /var/lib/fabvet --drain")]
pub struct Args {
    /// Keep the readings in DIR, to judge counters since the last run and to miss vanished hardware
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Forget the remembered hardware, as after an adapter was taken out for good
    #[arg(long, requires = "state")]
    forget: bool,
    /// Drain in Slurm on critical findings, and resume the nodes that this has drained
    #[arg(long)]
    pub drain: bool,
    /// The cable was repaired: forget its flaps, and resume a node that was drained for errors
    #[arg(long)]
    acknowledge: bool,
    #[command(flatten)]
    pub readings: Readings,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<Status> {
        self.run_with(common, common.settings()?)
    }

    pub fn run_with(mut self, common: &Common, mut settings: Settings) -> Result<Status> {
        let keeps_house = self.drain || self.state.is_some();
        self.readings.live.nodes.only_here = keeps_house && !self.readings.live.nodes.names_nodes();
        // Files only add to what is read now: nothing is drained or remembered from them alone.
        self.readings.always_nodes = keeps_house;
        let start = Some(jiff::Timestamp::now());
        let mut snapshot = self.readings.take(&settings, Parts::Both)?;
        ensure!(
            !(keeps_house && snapshot.simulated),
            "SIMULATED readings drain nothing and are not remembered"
        );
        let live: BTreeSet<_> = snapshot
            .readings
            .iter()
            .filter(|reading| reading.time >= start)
            .map(|reading| reading.node.clone())
            .collect();
        snapshot.readings.retain(|reading| {
            self.state.is_none() || reading.time >= start || !live.contains(&reading.node)
        });
        let is_recent = |time: jiff::Timestamp| {
            start.is_some_and(|now| {
                now.duration_since(time).as_secs_f64() < settings.limits.quiet_period_hours * 3600.0
            })
        };
        snapshot.probes.retain(|probe| !keeps_house || is_recent(probe.time));
        let mut remembered = Remembered::open(self.state.as_deref(), &live);
        remembered.recall(&mut snapshot, self.forget, self.acknowledge);
        if self.state.is_some() {
            memory::learn(&Fabric::new(&snapshot, &settings), &mut remembered.memories);
            settings = memory::expect(&settings, &remembered.memories);
        }
        let fabric = Fabric::new(&snapshot, &settings);
        let verdict = memory::judge(&fabric, &mut remembered.memories);
        let mut verdict = health::conclude(&fabric, health::EVERYTHING, verdict);
        memory::count_sightings(&verdict.findings, &mut remembered.memories);
        let troubles = remembered.save();
        let drains = self.drain.then(|| {
            run::drain::apply(&fabric, &mut verdict, &live, &remembered.memories, self.acknowledge)
        });
        troubles.into_iter().for_each(|finding| verdict.add_late(finding, &fabric));
        let report = common.output.detailed(
            &fabric,
            Report { ports: Some(ports::rows(&fabric)), drains, ..Report::new(&fabric, verdict) },
        );
        common.output.report(&report)
    }
}
