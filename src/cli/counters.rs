use std::time::Duration;

use anyhow::{Result, ensure};

use super::Common;
use super::readings::Readings;
use crate::fabric::Fabric;
use crate::health;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::report::{Report, Status, counters, json};
use crate::run::Parts;

const WATCH_INTERVAL: Duration = Duration::from_secs(10);

/// Show and judge error counters, those that can hold VCRC or ICRC errors first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fabvet counters --interval 60s
  fabvet counters --nodes 'node[01-18]' --watch")]
pub struct Args {
    /// Report after every interval (10s unless given) until interrupted. JSON is one line a report
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    readings: Readings,
}

fn report(snapshot: &Snapshot, settings: &Settings) -> Report {
    let fabric = Fabric::new(snapshot, settings);
    let report = Report::new(&fabric, health::judge(&fabric, &[health::COUNTERS]));
    Report { counters: Some(counters::rows(&fabric)), probes: Vec::new(), ..report }
}

impl Args {
    pub fn run(self, common: &Common) -> Result<Status> {
        let (settings, output) = (common.settings()?, &common.output);
        if !self.watch {
            return output
                .report(&report(&self.readings.take(&settings, Parts::Ports)?, &settings));
        }
        ensure!(self.readings.is_live(), "--watch needs nodes to read, not only --from");
        let mut status = Status::Unknown;
        self.readings.run(&settings, |run, progress| {
            run.read(Parts::Ports);
            loop {
                run.wait(self.readings.interval.unwrap_or(WATCH_INTERVAL));
                run.read(Parts::Ports);
                let report = report(&run.snapshot, &settings);
                status = report.status;
                let text = if output.is_json() {
                    json::render(&report, false)?
                } else {
                    output.render(&report)? + "\n"
                };
                if !progress.0.suspend(|| output.text(&text))? || report.coverage.nodes_read == 0 {
                    return Ok(());
                }
                run.forget();
            }
        })?;
        Ok(status)
    }
}
