//! Asks Slurm's own commands about its nodes.

pub mod allocation;
pub mod job;

use std::collections::BTreeMap;
use std::time::Duration;

use super::program;
use crate::model::ids::NodeName;
use crate::model::scheduler::{NodeState, Roster};

/// Past Slurm's own default message timeout.
pub const DEADLINE: Duration = Duration::from_secs(12);

pub fn is_present() -> bool {
    program::find("sinfo").is_some()
}

pub fn roster(deadline: Duration) -> Result<Roster, String> {
    let listing = program::output(
        "sinfo",
        &["--all", "--noheader", "--Node", "--format=%N|%n|%P|%T|%H|%E"],
        deadline,
    )?;
    let mut nodes = BTreeMap::<NodeName, NodeState>::new();
    for line in listing.lines() {
        let [name, host, partition, state, since, reason] =
            line.splitn(6, '|').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let Ok(name) = name.parse() else { continue };
        let reason = if reason == "none" { "" } else { reason };
        let node = nodes.entry(name).or_insert_with(|| NodeState {
            host: host.into(),
            state: state.into(),
            reason: reason.into(),
            since: since.parse().ok().and_then(|second| jiff::Timestamp::from_second(second).ok()),
            partitions: Vec::new(),
        });
        node.partitions.push(partition.into());
    }
    Ok(Roster(nodes))
}

/// Each node's comment, which is empty if it has none. There is no node if Slurm does not answer.
pub fn comments(deadline: Duration) -> BTreeMap<NodeName, String> {
    let arguments = ["--all", "--noheader", "--Node", "--Format=NodeList:0|,Comment:0"];
    let listing = program::output("sinfo", &arguments, deadline).unwrap_or_default();
    let comments = listing.lines().filter_map(|line| {
        let (name, comment) = line.split_once('|')?;
        let comment = Some(comment.trim()).filter(|comment| *comment != "(null)");
        Some((name.trim().parse().ok()?, comment.unwrap_or_default().to_owned()))
    });
    comments.collect()
}
