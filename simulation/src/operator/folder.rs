//! The bring-up folder as a carrier of the past.

use std::fs;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Operator;
use crate::snapshot::{Capture, Clock, Plan};
use crate::story::{PAUSE_S, RECHECKS};
use crate::world::hostlist;

const FOLDER: &str = "rack";
const SNAPSHOT: &str = "rack/snapshot.json";

/// What the folder's snapshot holds.
#[derive(Default, Deserialize)]
struct Stored {
    readings: Vec<Reading>,
    probes: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Reading {
    node: String,
}

impl Operator {
    pub(super) fn bringup(&mut self, capture: &Rc<Capture>) -> Result<()> {
        self.folder.join(capture);
        if capture.plan.clock == Clock::YearAhead {
            return self.learn_nothing(FOLDER, &arguments(capture, FOLDER), "year-ahead");
        }
        let report = self.shell.report(&arguments(capture, FOLDER))?;
        let evidence = self.folder.clone();
        self.judge("bringup", &evidence, report.as_ref(), |oracle, report| {
            oracle.blocks(report, capture)
        });
        Ok(())
    }

    /// This run is live, and so lies in the story's future. It gets a copy, which no later step sees.
    pub(super) fn bringup_reaches_no_node(&mut self) -> Result<()> {
        let Some(copy) = self.copy_folder()? else { return Ok(()) };
        let nodes = hostlist(&self.world.layout.nodes());
        let sources = format!("--nodes '{nodes}' --launcher 'false {{node}}' --no-mads");
        self.learn_nothing(
            &copy,
            &format!("bringup {sources} --allow-busy --out {copy}"),
            "no-node",
        )
    }

    /// No node is to blame, none is known to be sound, and the folder loses nothing.
    pub(super) fn host_runs_short(&mut self) -> Result<()> {
        self.shell
            .write("short", "echo 'fork: Resource temporarily unavailable' >&2; exit 255\n")?;
        let nodes = hostlist(&self.world.layout.nodes());
        let sources = format!("--nodes '{nodes}' --launcher 'sh short {{node}}' --no-mads");
        if let Some(report) = self.shell.report(&format!("check {sources}"))?
            && (report.status != "unknown"
                || report.findings.iter().any(|it| it.id == "node-unreachable"))
        {
            self.breach("host-blames-node", "check", "", report.headline());
        }
        let Some(copy) = self.copy_folder()? else { return Ok(()) };
        self.learn_nothing(&copy, &format!("bringup {sources} --allow-busy --out {copy}"), "short")
    }

    fn learn_nothing(&mut self, folder: &str, arguments: &str, cause: &str) -> Result<()> {
        let before = self.stored(folder).probes.len();
        self.shell.fabvet(arguments)?;
        let after = self.stored(folder).probes.len();
        if after < before {
            let detail = format!("The snapshot had {before} probes, and has {after}");
            self.breach("lost", "bringup", cause, detail);
        }
        Ok(())
    }

    pub(super) fn bringups_at_once(&mut self, plans: &[Plan; 2]) -> Result<()> {
        let mut captures = Vec::new();
        for plan in plans {
            captures.push(self.read(plan)?);
            self.world.wait(PAUSE_S);
        }
        let mut runs = Vec::new();
        for capture in &captures {
            runs.push(self.shell.start(&arguments(capture, FOLDER))?);
            self.folder.join(capture);
        }
        for running in runs {
            self.shell.finish(running)?;
        }
        let stored = self.stored(FOLDER);
        let mut lost = self.world.layout.nodes();
        lost.retain(|node| stored.readings.iter().all(|reading| reading.node != node.to_string()));
        if !lost.is_empty() {
            self.breach(
                "lost",
                "bringup",
                "at-once",
                format!("{SNAPSHOT} lacks {}", hostlist(&lost)),
            );
        }
        Ok(())
    }

    pub(super) fn rechecks(&mut self, plan: &Plan) -> Result<()> {
        let mut sizes = Vec::new();
        for _ in 0..RECHECKS {
            let capture = self.read(plan)?;
            self.bringup(&capture)?;
            self.world.wait(PAUSE_S);
            sizes.push(fs::metadata(self.shell.path(SNAPSHOT)).map_or(0, |file| file.len()));
        }
        let halfway = sizes[sizes.len() / 2 - 1];
        let last = sizes[sizes.len() - 1];
        if last > halfway + halfway / 4 {
            self.breach(
                "unbounded",
                "bringup",
                "",
                format!("{SNAPSHOT} grew from {halfway} to {last} bytes"),
            );
        }
        Ok(())
    }

    /// A snapshot that was cut short may still be of use to a person, so it must stay somewhere in the folder.
    pub(super) fn bringup_into_damaged_folder(&mut self, capture: &Capture) -> Result<()> {
        let Some(copy) = self.copy_folder()? else { return Ok(()) };
        self.shell.sh(&format!("truncate -s -100 {copy}/snapshot.json"))?;
        let damaged = fs::read(self.shell.path(&copy).join("snapshot.json"))?;
        self.shell.fabvet(&arguments(capture, &copy))?;
        if !holds(&self.shell.path(&copy), &damaged)? {
            self.breach(
                "lost",
                "bringup",
                "damaged",
                "The damaged snapshot was overwritten".to_owned(),
            );
        }
        Ok(())
    }

    fn copy_folder(&mut self) -> Result<Option<String>> {
        if !self.shell.path(SNAPSHOT).exists() {
            return Ok(None);
        }
        let copy = format!("copy{}", self.world.now);
        self.shell.sh(&format!("cp -r {FOLDER} {copy}"))?;
        Ok(Some(copy))
    }

    fn stored(&self, folder: &str) -> Stored {
        let text = self.shell.read(&format!("{folder}/snapshot.json"));
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }
}

fn arguments(capture: &Capture, folder: &str) -> String {
    format!("bringup --from {} --no-mads --accept-changes --out {folder}", capture.file)
}

fn holds(path: &Path, bytes: &[u8]) -> Result<bool> {
    if !path.is_dir() {
        return Ok(fs::read(path).is_ok_and(|own| own == bytes));
    }
    for entry in fs::read_dir(path)? {
        if holds(&entry?.path(), bytes)? {
            return Ok(true);
        }
    }
    Ok(false)
}
