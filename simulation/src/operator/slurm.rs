//! A stand-in for Slurm. This program plays it when it is started under one of these names, in a story's folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::world::Node;

/// All but the first two only fail, so that no story reaches a real host or cluster.
pub const STAND_INS: [&str; 7] = ["sinfo", "scontrol", "squeue", "sacct", "srun", "salloc", "ssh"];
const FILE: &str = "slurm.json";

#[derive(Deserialize, Serialize)]
pub struct Slurm(BTreeMap<String, Record>);

#[derive(Default, Deserialize, Serialize)]
struct Record {
    /// Only a drained node has one.
    reason: Option<String>,
    drained_at: i64,
    comment: String,
}

impl Slurm {
    pub fn load(folder: &Path) -> Result<Self> {
        let text = fs::read_to_string(folder.join(FILE)).context("this story has no Slurm")?;
        Ok(serde_json::from_str(&text)?)
    }

    pub fn load_or_start(folder: &Path, nodes: &[Node]) -> Result<Self> {
        if !folder.join(FILE).exists() {
            Self(nodes.iter().map(|node| (node.to_string(), Record::default())).collect())
                .save(folder)?;
        }
        Self::load(folder)
    }

    pub fn is_drained(&self, node: Node) -> bool {
        !self.reason(node).is_empty()
    }

    pub fn reason(&self, node: Node) -> &str {
        self.0
            .get(&node.to_string())
            .and_then(|record| record.reason.as_deref())
            .unwrap_or_default()
    }

    pub fn newest_drain(&self) -> i64 {
        self.0.values().map(|record| record.drained_at).max().unwrap_or(0)
    }

    fn save(&self, folder: &Path) -> Result<()> {
        Ok(fs::write(folder.join(FILE), serde_json::to_string_pretty(self)?)?)
    }

    fn list(&self, comments: bool) {
        for (name, record) in &self.0 {
            match &record.reason {
                _ if comments => println!("{name}|{}", record.comment),
                Some(reason) => {
                    println!("{name}|{name}|all|drained 0/0/1/1|{}|{reason}", record.drained_at)
                }
                None => println!("{name}|{name}|all|idle 0/1/0/1|Unknown|none"),
            }
        }
    }

    fn update(&mut self, arguments: &[String]) -> Result<()> {
        let pairs = arguments.iter().filter_map(|word| word.split_once('='));
        let changes: BTreeMap<String, &str> =
            pairs.map(|(key, value)| (key.to_lowercase(), value)).collect();
        let record = changes
            .get("nodename")
            .and_then(|name| self.0.get_mut(*name))
            .context("no such node")?;
        if let Some(comment) = changes.get("comment") {
            (*comment).clone_into(&mut record.comment);
        }
        if changes.get("state").is_some_and(|state| !state.eq_ignore_ascii_case("drain")) {
            record.reason = None;
        } else if let Some(reason) = changes.get("reason") {
            record.reason = Some((*reason).to_owned());
            record.drained_at = Timestamp::now().as_second();
        }
        Ok(())
    }
}

pub fn play(program: &str, arguments: &[String]) -> Result<()> {
    let here = Path::new(".");
    match (program, arguments.first().map(String::as_str)) {
        ("sinfo", _) => {
            Slurm::load(here)?.list(arguments.iter().any(|word| word.contains("Comment")))
        }
        ("scontrol", Some("update")) => {
            let mut slurm = Slurm::load(here)?;
            slurm.update(arguments)?;
            slurm.save(here)?;
        }
        _ => bail!("the simulation has no {program}"),
    }
    Ok(())
}
