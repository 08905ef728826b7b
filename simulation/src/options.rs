//! The options come from the environment, where `make` puts the variables of its command line.

use std::env;
use std::fmt::Display;
use std::path::{self, PathBuf};
use std::str::FromStr;
use std::thread::available_parallelism;

use anyhow::{Context, Result, anyhow};

use crate::story::Plot;

const DEFAULT_SEEDS: u64 = 200;

pub struct Options {
    pub fabvet: PathBuf,
    pub first_seed: u64,
    pub seeds: u64,
    pub plot: Option<Plot>,
    /// That plot has a world and a score of its own.
    pub is_of_optics: bool,
    /// Between its readings.
    pub hours: usize,
    pub threads: usize,
    /// Only breaches whose kind contains this count.
    pub kind: String,
    /// Go on after a failure, and count the breaches by kind.
    pub summary: bool,
    /// Shrink and print the stories that failed.
    pub tell: bool,
    pub keep: Option<PathBuf>,
}

impl Options {
    pub fn from_environment() -> Result<Self> {
        let fabvet: PathBuf = variable("FABVET")?.context("set FABVET to the binary to test")?;
        let seed = variable("SEED")?;
        let summary: Option<String> = variable("SUMMARY")?;
        let is_of_optics = variable::<String>("PLOT")?.is_some_and(|plot| plot == "optics");
        Ok(Self {
            fabvet: fabvet
                .canonicalize()
                .with_context(|| format!("cannot find {}", fabvet.display()))?,
            first_seed: seed.unwrap_or(1),
            seeds: variable("SEEDS")?.unwrap_or(if seed.is_some() { 1 } else { DEFAULT_SEEDS }),
            plot: if is_of_optics { None } else { variable("PLOT")? },
            is_of_optics,
            hours: variable("HOURS")?.unwrap_or(6).max(1),
            // Some stories wait for the clock, so one more runs than there are cores.
            threads: variable("THREADS")?.unwrap_or(available_parallelism()?.get() + 1).max(1),
            kind: variable("KIND")?.unwrap_or_default(),
            summary: summary.is_some(),
            tell: summary.as_deref() != Some("counts"),
            keep: variable::<PathBuf>("KEEP")?.map(path::absolute).transpose()?,
        })
    }
}

fn variable<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let text = env::var(name).ok().filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|why| anyhow!("cannot use {name}={text:?}: {why}")))
        .transpose()
}
