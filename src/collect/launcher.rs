//! Starts fabvet's agent on a node: here, through ssh, or through any command.

use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use super::link::Link;
use super::{Agent, Cluster};
use crate::model::ids::NodeName;

#[derive(Clone, Debug)]
pub enum Launcher {
    Local,
    Ssh,
    /// Words, some with `{node}` in them. No shell sees them.
    Template(Vec<String>),
}

impl FromStr for Launcher {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match shlex::split(text) {
            _ if text == "ssh" => Ok(Self::Ssh),
            Some(words) if text.contains("{node}") => Ok(Self::Template(words)),
            Some(_) => {
                Err("give ssh, or a command with {node} in it, such as 'srun -N1 -n1 -w {node}'"
                    .into())
            }
            None => Err("a quote is not closed".into()),
        }
    }
}

pub struct Hosts {
    pub launcher: Launcher,
    /// Where fabvet is on the nodes.
    pub path: String,
}

impl Hosts {
    fn words(&self, node: &NodeName, deadline: Duration) -> Vec<String> {
        let mut words = match &self.launcher {
            Launcher::Local => vec![self.path.clone()],
            Launcher::Template(words) => words
                .iter()
                .map(|word| word.replace("{node}", node.as_str()))
                .chain([self.path.clone()])
                .collect(),
            Launcher::Ssh => {
                let timeout = format!("-oConnectTimeout={}", deadline.as_secs().max(1));
                let ssh = [
                    "ssh",
                    "-T",
                    "-oBatchMode=yes",
                    &timeout,
                    "-oServerAliveInterval=10",
                    "--",
                    node.as_str(),
                ];
                // The remote shell parses the command again.
                let path = shlex::try_quote(&self.path).unwrap_or_default();
                ssh.into_iter().chain([&*path]).map(str::to_owned).collect()
            }
        };
        words.push("agent".into());
        words
    }
}

impl Cluster for Hosts {
    fn connect(&self, node: &NodeName, deadline: Duration) -> Result<Box<dyn Agent>, String> {
        let words = self.words(node, deadline);
        let (program, arguments) = words.split_first().ok_or("the launcher is empty")?;
        Ok(Box::new(Link::start(Command::new(program).args(arguments), deadline)?))
    }
}

/// Slurm's name for this node where Slurm says, else the short host name.
pub fn own_name() -> Result<NodeName, String> {
    let host = || {
        let name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        name.trim().split('.').next().unwrap_or_default().to_owned()
    };
    std::env::var("SLURMD_NODENAME")
        .ok()
        .filter(|name| !name.is_empty())
        .unwrap_or_else(host)
        .parse()
}
