use anyhow::{Result, ensure};

use super::Common;
use super::output::note;
use super::readings::{Readings, note_bad_files};
use crate::fabric::{Fabric, learn};
use crate::model::settings::Settings;
use crate::report::manual::{self, SettingsView};
use crate::report::{Status, json};
use crate::run::Parts;

/// Print the settings in force, or learn what nodes should have
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fabvet config
  fabvet config --learn --from healthy.json -o /etc/fabvet.toml")]
pub struct Args {
    /// Print settings that expect the ports, rates and GPUs that most of the nodes have now
    #[arg(long)]
    learn: bool,
    #[command(flatten)]
    readings: Readings,
}

impl Args {
    pub fn run(mut self, common: &Common) -> Result<Status> {
        let mut settings = common.settings()?;
        let file = common.settings_file().map(|path| path.display().to_string());
        let mut text = String::new();
        if self.learn {
            self.readings.ignore_the_setting_history();
            let (snapshot, _) = self.readings.take(&settings, Parts::Both)?;
            note_bad_files(&snapshot);
            let defaults = Settings::default();
            let fabric = Fabric::without_past(&snapshot, &defaults);
            for node in &fabric.nodes {
                if let Some(gap) = node.gap.filter(|gap| gap.file.is_none()) {
                    note(format!("{}: not learnt: {}", node.name, gap.reason));
                }
            }
            let learnt = learn::expectations(&fabric);
            ensure!(!learnt.is_empty(), "the readings hold no port or GPU to learn from");
            settings.learn(learnt);
            if snapshot.simulated {
                text += "# Learnt from SIMULATED readings.\n";
            }
        }
        let view = SettingsView::new(&settings, file.as_deref());
        if common.output.is_json() {
            text = json::render(&view, true)?;
        } else {
            // Defaults stay out of a learnt file, so that it follows them when they improve.
            text += &manual::settings_file(&view, !self.learn)?;
        }
        common.output.text(&text).map(|_| Status::Ok)
    }
}
