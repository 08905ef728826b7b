//! The plot `optics`: each seed is a month of one hall, in which a few optics fade among many that are
//! only noisy. It counts how many are named in time, and how many sound links are named at all.

mod hall;
mod link;
mod sweep;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use crate::options::Options;
use hall::{DAYS, Hall, LINKS};

const DAY_S: i64 = 86_400;
const NAMED_SHARE: f64 = 0.9;
const FALSE_PER_10_000: f64 = 1.0;

#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
    backtest: Backtest,
}

#[derive(Deserialize)]
struct Finding {
    id: String,
    #[serde(default)]
    ports: Vec<Port>,
}

#[derive(Deserialize)]
struct Backtest {
    warnings: Vec<Warning>,
}

#[derive(Deserialize)]
struct Warning {
    kind: String,
    ports: Vec<Port>,
    raised: String,
}

#[derive(Deserialize)]
struct Port {
    name: String,
    port: usize,
}

#[derive(Default)]
struct Score {
    /// By the part that faded: for each that lost a packet, the days by which a warning came first.
    leads: BTreeMap<&'static str, Vec<Option<f64>>>,
    false_warnings: Vec<String>,
}

/// Gives whether both goals are met.
pub fn run(options: &Options) -> Result<bool> {
    let seeds = options.first_seed..options.first_seed + options.seeds;
    let scores = thread::scope(|scope| {
        let workers = Vec::from_iter((0..options.threads).map(|worker| {
            let own = seeds.clone().skip(worker).step_by(options.threads);
            scope.spawn(|| own.map(|seed| month(options, seed)).collect::<Result<Vec<_>>>())
        }));
        let scores = workers.into_iter().map(|it| it.join().map_err(|_| anyhow!("a panic"))?);
        scores.collect::<Result<Vec<_>>>()
    })?;
    let mut leads = BTreeMap::<_, Vec<_>>::new();
    let mut false_warnings = 0;
    for score in scores.into_iter().flatten() {
        for (part, own) in score.leads {
            leads.entry(part).or_default().extend(own);
        }
        for warning in score.false_warnings {
            println!("False: {warning}");
            false_warnings += 1;
        }
    }
    for (part, own) in &leads {
        println!("{part}: {} of {} named a day ahead", in_time(own), own.len());
    }
    let mut all = Vec::from_iter(leads.into_values().flatten());
    all.sort_by(|a, b| a.unwrap_or(0.0).total_cmp(&b.unwrap_or(0.0)));
    let share = in_time(&all) as f64 / all.len() as f64;
    let link_months = options.seeds * LINKS as u64;
    let rate = 1e4 * f64::from(false_warnings) / link_months as f64;
    println!(
        "SIMULATED: {:.1}% of {} fading optics were named at least a day before their first lost packet, with a median of {:.1} days.",
        100.0 * share,
        all.len(),
        all.get(all.len() / 2).copied().flatten().unwrap_or(0.0)
    );
    println!(
        "SIMULATED: {false_warnings} false warnings in {link_months} link-months, which is {rate:.2} for 10,000."
    );
    Ok(share >= NAMED_SHARE && rate < FALSE_PER_10_000)
}

fn in_time(leads: &[Option<f64>]) -> usize {
    leads.iter().flatten().filter(|days| **days >= 1.0).count()
}

fn fabvet(options: &Options, folder: &Path, arguments: &str) -> Result<Vec<u8>> {
    let output = Command::new(&options.fabvet)
        .args(arguments.split(' '))
        .args(["--config", "/dev/null", "--history", "history.db"])
        .current_dir(folder)
        .env_clear()
        .output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(matches!(output.status.code(), Some(0..=2)), "`fabvet {arguments}` failed: {stderr}");
    Ok(output.stdout)
}

fn month(options: &Options, seed: u64) -> Result<Score> {
    let temporary = tempfile::tempdir()?;
    let kept = options.keep.as_ref().map(|folder| folder.join(seed.to_string()));
    let folder = kept.as_deref().unwrap_or(temporary.path());
    fs::create_dir_all(folder.join("sweeps"))?;
    let start = Timestamp::now().as_second() - DAYS as i64 * DAY_S;
    let mut hall = Hall::new(seed);
    for hour in (0..=24 * DAYS as usize).step_by(options.hours) {
        let day = hour as f64 / 24.0;
        hall.live_until(day);
        let time = Timestamp::from_second(start + 3600 * hour as i64)?;
        fs::write(folder.join(format!("sweeps/{hour:03}")), sweep::snapshot(&hall, time)?)?;
    }
    fabvet(options, folder, "record --from sweeps")?;
    let report = fabvet(options, folder, "history --backtest --json")?;
    let report: Report = serde_json::from_slice(&report).context("cannot read the backtest")?;

    let mut score = Score::default();
    let mut named_on = BTreeMap::new();
    for warning in report.backtest.warnings.iter().filter(|it| it.kind != "repeat_offender") {
        let link = sweep::link_at(&warning.ports).context("a warning names no link")?;
        let day = (warning.raised.parse::<Timestamp>()?.as_second() - start) as f64 / DAY_S as f64;
        if hall.links[link].fade.as_ref().is_some_and(|fade| fade.starts_on <= day) {
            named_on.entry(link).or_insert(day);
        } else {
            let Port { name, port } = &warning.ports[0];
            let kind = &warning.kind;
            score.false_warnings.push(format!("seed {seed}, {name}:{port}, {kind}, day {day}"));
        }
    }
    let findings = report.findings.iter().filter(|it| it.id == "ib-link-fading");
    for link in findings.filter_map(|finding| sweep::link_at(&finding.ports)) {
        let is_listed = named_on.contains_key(&link) || !score.false_warnings.is_empty();
        ensure!(is_listed, "seed {seed}: history warns of link {link}, and its backtest does not");
    }
    for (place, link) in hall.links.iter().enumerate() {
        if let Some((fade, lost_on)) = link.fade.as_ref().zip(link.lost_on) {
            let lead = named_on.get(&place).map(|day| lost_on - day);
            score.leads.entry(fade.part.name()).or_default().push(lead);
        }
    }
    Ok(score)
}
