//! `record --prometheus`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::Common;
use super::output::{Progress, note};
use crate::collect::http::{Address, Failure};
use crate::import::prometheus::exporters::Exporter;
use crate::import::telemetry::ufm::NO_UNIT;
use crate::model::hostlist;
use crate::model::settings::Settings;
use crate::model::text::{join, listed, plural};
use crate::report::{self, Status};
use crate::run::history::ask::Since;
use crate::run::history::prometheus::{Filled, Request, Stopped, fill};
use crate::words::{first_few, moment};

pub fn run(
    url: &str,
    since: Option<Since>,
    history: &Path,
    settings: &Settings,
    common: &Common,
) -> Result<Status> {
    let address = Address::parse(url).ok_or(Failure::NoUrl).context("--prometheus")?;
    let name = address.to_string();
    let mut filled = Filled::default();
    let spinner = Progress::new();
    let progress = |step| spinner.show(step);
    let result =
        fill(&Request { history, address, since, settings, progress: &progress }, &mut filled);
    drop(spinner);
    let readings = plural(filled.added, "reading");
    match result {
        Ok(()) => {}
        Err(Stopped::File(error)) => bail!(error),
        Err(Stopped::Server(why)) if filled.added == 0 => bail!("{name}: {why}"),
        Err(Stopped::Server(why)) => {
            bail!("{name}: {why}. It stopped after recording {readings}; run it again for the rest")
        }
    }
    note_what_is_left_out(&filled);
    ensure!(
        !filled.exporters.is_empty(),
        "{name}: in that time it has no error counter of {}",
        join(Exporter::ALL.map(Exporter::name), ", ")
    );
    common.output.text(&match common.output.is_json() {
        true => {
            let recorded =
                crate::run::history::record::Recorded { added: filled.added, ..Default::default() };
            let mut answer = json!(recorded);
            answer["schema"] = "fabvet.record/1".into();
            answer["simulated"] = false.into();
            answer["exporters"] = json!(filled.exporters);
            report::json::render(&answer, true)?
        }
        false => format!("Recorded {readings} of {}.\n", listed(&filled.exporters)),
    })?;
    Ok(if filled.unnamed.is_empty() { Status::Ok } else { Status::Unknown })
}

fn note_what_is_left_out(filled: &Filled) {
    if let Some(oldest) = filled.cut_at {
        note(format!("the history takes nothing from before {}; see history_days", moment(oldest)));
    }
    if !filled.failing.is_empty() {
        let nodes = hostlist::fold(&filled.failing);
        note(format!(
            "not looked at: node_exporter's InfiniBand collector fails, or finds no adapter, on {nodes}"
        ));
    }
    if filled.lacks_unit_of_light {
        note(format!("not recorded: {NO_UNIT}"));
    }
    if !filled.unnamed.is_empty() {
        let instances = first_few(filled.unnamed.iter(), 3);
        note(format!("not recorded: {instances} names no node; set prometheus_node_label"));
    }
}
