use anyhow::Result;

use super::Common;
use super::readings::Readings;
use crate::fabric::Fabric;
use crate::health;
use crate::report::{Report, Status, ports};
use crate::run::Parts;

/// Judge ports, counters, GPUs and NVLink, without sending traffic
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fabvet check
  fabvet check --nodes 'node[01-18]' --interval 60s
  fabvet check --from monday.json --from tuesday.json")]
pub struct Args {
    #[command(flatten)]
    readings: Readings,
}

impl Args {
    pub fn run(self, common: &Common) -> Result<Status> {
        let settings = common.settings()?;
        let snapshot = self.readings.take(&settings, Parts::Both)?;
        let fabric = Fabric::new(&snapshot, &settings);
        let report = Report::new(&fabric, health::judge(&fabric, health::EVERYTHING));
        common.output.report(&Report { ports: Some(ports::rows(&fabric)), ..report })
    }
}
