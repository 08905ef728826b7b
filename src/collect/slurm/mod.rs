//! Asks Slurm's own commands about its nodes.

pub mod allocation;
pub mod control;
mod gres;
pub mod job;
pub mod parts;
mod quota;
pub mod reservation;
mod salloc;

use std::collections::BTreeMap;
use std::env;
use std::process::Command;
use std::time::Duration;

use super::program;
use crate::model::hostlist::Hostlist;
use crate::model::ids::NodeName;
use crate::scheduler::slurm::nodes::{NodeState, Roster};

/// Past Slurm's own default message timeout.
pub const DEADLINE: Duration = Duration::from_secs(12);

pub fn is_present() -> bool {
    program::find("sinfo").is_some()
}

/// salloc or srun. Slurm's settings for a job's own steps would change the number of tasks, or
/// their input and output.
fn job_command(name: &str) -> Command {
    let mut command = Command::new(program::find(name).unwrap_or(name.into()));
    for (key, _) in env::vars_os() {
        let text = key.to_string_lossy();
        let kept =
            ["SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS"].iter().any(|stem| text.starts_with(stem));
        if !kept && (text.starts_with("SLURM_") || text.starts_with("SRUN_")) {
            command.env_remove(&key);
        }
    }
    command
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// A value in what scontrol shows. The key ends in `=`.
fn field<'a>(shown: &'a str, key: &str) -> Option<&'a str> {
    let value = shown.split_whitespace().find_map(|word| word.strip_prefix(key));
    value.filter(|value| *value != "(null)")
}

fn nodes_in(shown: &str) -> Vec<NodeName> {
    let list = field(shown, "Nodes=").and_then(|list| list.parse().ok());
    list.map_or_else(Vec::new, |Hostlist(nodes)| nodes)
}

pub fn roster(deadline: Duration) -> Result<Roster, program::Error> {
    let listing = program::output(
        "sinfo",
        &["--all", "--noheader", "--Node", "--format=%N|%n|%P|%T %F|%H|%E"],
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
        // For one node, %F is "1/0/0/1" while a job runs or completes on it.
        let (state, counts) = state.split_once(' ').unwrap_or((state, ""));
        let allocated = counts.split('/').next().and_then(|count| count.parse::<u32>().ok());
        let reason = if reason == "none" { "" } else { reason };
        let node = nodes.entry(name).or_insert_with(|| NodeState {
            host: host.into(),
            state: state.into(),
            is_allocated: allocated.map(|count| count > 0),
            reason: reason.into(),
            since: since.parse().ok().and_then(|second| jiff::Timestamp::from_second(second).ok()),
            partitions: Vec::new(),
        });
        node.partitions.push(partition.into());
    }
    Ok(Roster(nodes))
}
