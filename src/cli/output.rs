//! Where output goes, and in which format.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use crate::collect::interrupt;
use crate::fabric::Fabric;
use crate::model::snapshot::Snapshot;
use crate::model::text::{join, printable};
use crate::report::{
    Report, Status, cables, counters, html, json, ports, prometheus, swept, table, ticket,
};
use crate::run::Step;
use crate::store;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Markdown,
    Html,
    Prometheus,
    Csv,
}

#[derive(clap::Args)]
pub struct Output {
    /// The format of the report. csv is for cables
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Short for --format json
    #[arg(long, global = true)]
    json: bool,
    /// Write to FILE. For collect and topology, this is the snapshot or the topology
    #[arg(short, long, global = true, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show all evidence, ports, counters and probes
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

impl Output {
    pub fn is_json(&self) -> bool {
        self.json || self.format == Format::Json
    }

    /// None for standard output.
    pub fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub fn is(&self, format: Format) -> bool {
        if self.json { format == Format::Json } else { format == self.format }
    }

    pub fn allow(&self, formats: &[Format]) -> Result<()> {
        let names = formats
            .iter()
            .filter_map(clap::ValueEnum::to_possible_value)
            .map(|name| name.get_name().to_owned());
        anyhow::ensure!(
            formats.iter().any(|format| self.is(*format)),
            "this command's formats are {}",
            join(names, ", ")
        );
        Ok(())
    }

    pub fn render(&self, report: &Report) -> Result<String> {
        Ok(match if self.json { Format::Json } else { self.format } {
            Format::Table => table::render(report, self.verbose),
            Format::Json => json::render(report, true)?,
            Format::Markdown => ticket::markdown(report),
            Format::Html => html::render(report)?,
            Format::Prometheus => prometheus::render(report),
            Format::Csv => {
                cables::csv(report.cables.as_deref().unwrap_or_default(), report.simulated)?
            }
        })
    }

    /// The report, with the detail that only metrics use.
    pub fn detailed<'a>(&self, fabric: &'a Fabric<'a>, report: Report) -> Report {
        match self.is(Format::Prometheus) {
            true => Report {
                ports: Some(ports::rows(fabric)),
                counters: Some(counters::rows(fabric)),
                cables: Some(cables::rows(fabric)),
                swept: swept::view(fabric, false),
                ..report
            },
            false => report,
        }
    }

    pub fn report(&self, report: &Report) -> Result<Status> {
        self.text(&self.render(report)?).map(|_| report.status)
    }

    /// False once the reader has gone.
    pub fn text(&self, text: &str) -> Result<bool> {
        match self.file() {
            Some(path) => {
                save(path, &anstream::adapter::strip_str(text).to_string()).map(|()| true)
            }
            None => print(text),
        }
    }
}

pub fn save(path: &Path, text: &str) -> Result<()> {
    Ok(store::write_text(path, text)?)
}

/// False once the reader has gone, as `head` does. That is no error.
pub fn still_read(written: io::Result<()>) -> Result<bool> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

pub fn print(text: &str) -> Result<bool> {
    interrupt::halt_if_stopping();
    let mut out = anstream::stdout().lock();
    still_read(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// Text that is already safe, on standard error.
pub fn aside(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn note(text: impl AsRef<str>) {
    aside(&format!("fabvet: {}\n", printable(text.as_ref())));
}

/// A spinner on standard error, drawn only on a terminal.
pub struct Progress(pub ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let spinner = ProgressBar::new_spinner();
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(120));
        }
        Self(spinner)
    }

    pub fn show(&self, Step { text, rounds }: Step) {
        let template = if rounds.is_some() {
            "[{bar:30}] {pos} of {len} rounds, {msg}"
        } else {
            "{spinner} {msg}"
        };
        ProgressStyle::with_template(template)
            .into_iter()
            .for_each(|style| self.0.set_style(style.progress_chars("=> ")));
        if let Some((done, all)) = rounds {
            self.0.set_length(all as u64);
            self.0.set_position(done as u64);
        }
        self.0.set_message(text);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

pub fn save_snapshot(path: &Path, snapshot: &Snapshot) -> Result<()> {
    Ok(store::write_snapshot(path, snapshot)?)
}
