//! The options that say which nodes to read, and how to reach them.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::output::note;
use crate::collect::cargo::Cargo;
use crate::collect::launcher::{Hosts, Launcher, own_name};
use crate::collect::slurm::{self, allocation::Allocation, parts::Terms, reservation};
use crate::model::hostlist::{self, Hostlist};
use crate::model::ids::NodeName;
use crate::model::settings::Settings;
use crate::model::text::{join, shell_word};
use crate::scheduler::slurm::nodes::Roster;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Readings")]
pub struct NodeOptions {
    /// Read these nodes, such as 'node[01-18]' [default: this job's nodes, else this node]
    #[arg(short = 'w', long, value_name = "HOSTLIST")]
    pub nodes: Option<Hostlist>,
    /// Read the nodes of this Slurm partition
    #[arg(short, long, value_name = "NAME")]
    partition: Option<String>,
    /// Read the nodes of this Slurm reservation. With --nodes, use it for those that are in it
    #[arg(long, value_name = "NAME")]
    reservation: Option<String>,
    /// How to reach them: ssh, srun, or a command such as 'kubectl exec -i {node} --' [default: srun in a job or with --partition or --reservation, else ssh]
    #[arg(long)]
    launcher: Option<Launcher>,
    /// Where fabvet is on those nodes [default: where it is here, else a copy is sent for the run]
    #[arg(long, value_name = "PATH")]
    remote_path: Option<String>,
    /// Set by the commands that probe.
    #[arg(skip)]
    pub allow_busy: bool,
    /// This node alone, even inside a job.
    #[arg(skip)]
    pub only_here: bool,
}

impl NodeOptions {
    pub fn has_list(&self) -> bool {
        self.nodes.is_some() || self.asks_slurm()
    }

    fn asks_slurm(&self) -> bool {
        self.partition.is_some() || self.reservation.is_some()
    }

    pub fn names_nodes(&self) -> bool {
        self.has_list() || self.launcher.is_some()
    }

    /// Those listed, else those that are in both the partition and the reservation.
    fn in_slurm(&self, roster: &Roster) -> Result<Vec<NodeName>> {
        let reserved = self.reservation.as_deref().map(reservation::named).transpose()?;
        if let Some(Hostlist(nodes)) = &self.nodes {
            return Ok(nodes.clone());
        }
        let mut nodes = Vec::from_iter(&roster.0);
        if let Some(partition) = &self.partition {
            nodes.retain(|(_, node)| node.is_in(partition));
            ensure!(!nodes.is_empty(), "Slurm has no node in a partition \"{partition}\"");
        }
        if let Some(reserved) = reserved {
            let name = &reserved.name;
            ensure!(
                reserved.is_active,
                "the reservation \"{name}\" is not active; give its nodes with --nodes"
            );
            nodes.retain(|(node, _)| reserved.nodes.contains(node));
            let place = if self.partition.is_some() { "that partition" } else { "any partition" };
            ensure!(!nodes.is_empty(), "the reservation \"{name}\" has no node in {place}");
        }
        Ok(nodes.into_iter().map(|(name, _)| name.clone()).collect())
    }

    fn listed_or_own(&self, job: Option<&Allocation>) -> Result<Vec<NodeName>> {
        match (&self.nodes, job) {
            (Some(Hostlist(nodes)), _) => Ok(nodes.clone()),
            (None, Some(job)) => Ok(job.nodes()),
            (None, None) => {
                ensure!(
                    self.launcher.is_none(),
                    "--launcher needs --nodes or --partition, outside a Slurm job"
                );
                Ok(vec![own_name().map_err(|why| anyhow!("this host's name: {why}"))?])
            }
        }
    }

    /// `otherwise` stands for this node where none is to be read.
    pub fn reach(
        &self,
        settings: &Settings,
        otherwise: Option<Vec<NodeName>>,
    ) -> Result<(Hosts, Vec<NodeName>)> {
        let inherited = Allocation::inherited().filter(|_| !self.only_here);
        let mut roster = self.asks_slurm().then(ask_slurm).transpose()?;
        let passive = otherwise.is_some();
        let nodes = match (otherwise, &roster, &inherited) {
            (Some(nodes), ..) => nodes,
            (_, Some(roster), _) => self.in_slurm(roster)?,
            (.., job) => self.listed_or_own(job.as_ref())?,
        };
        let launcher = match (&self.launcher, &inherited) {
            (Some(launcher), _) => launcher.clone(),
            _ if passive || !self.names_nodes() && are_in_view(&nodes, inherited.as_ref()) => {
                Launcher::Local
            }
            (_, Some(job)) if job.lacks(&nodes).is_empty() => Launcher::Srun,
            (_, None) if self.asks_slurm() => Launcher::Srun,
            _ => Launcher::Ssh,
        };
        let allocation = match inherited {
            None if launcher == Launcher::Srun => {
                let known = roster.take().map_or_else(ask_slurm, Ok)?;
                let deadline = Duration::from_secs_f64(settings.limits.connect_timeout_s);
                let reservation =
                    self.reservation.clone().or(std::env::var("SALLOC_RESERVATION").ok());
                let terms = Terms {
                    partition: self.partition.as_deref(),
                    reservation: reservation.as_deref(),
                };
                Allocation::request(&nodes, terms, &known, deadline)
            }
            inherited => inherited.unwrap_or_default(),
        };
        if let (Launcher::Srun, beyond @ [_, ..]) = (&launcher, &allocation.lacks(&nodes)[..]) {
            let beyond = hostlist::fold(beyond);
            note(format!("srun cannot reach {beyond}; ssh can: {}", ssh_form(&beyond)));
        }
        let own_path = || {
            std::env::current_exe()
                .context("cannot find fabvet's own path")
                .map(|path| path.to_string_lossy().into_owned())
        };
        let path = self
            .remote_path
            .clone()
            .filter(|_| launcher != Launcher::Local)
            .map_or_else(own_path, Ok)?;
        let cargo =
            (self.remote_path.is_none() && launcher != Launcher::Local).then(Cargo::default);
        let roster = roster.unwrap_or_else(Roster::default);
        Ok((
            Hosts {
                launcher,
                path,
                cargo,
                allocation,
                roster,
                allow_busy: self.allow_busy || passive,
            },
            nodes,
        ))
    }
}

fn ask_slurm() -> Result<Roster> {
    slurm::roster(slurm::DEADLINE).map_err(|why| anyhow!("cannot ask Slurm for its nodes: {why}"))
}

/// Whether they are this node alone, and fabvet sees all that its job has here.
fn are_in_view(nodes: &[NodeName], job: Option<&Allocation>) -> bool {
    matches!(nodes, [node] if own_name().is_ok_and(|here| here == *node)
        && !job.is_some_and(|job| job.hides_gpus_of(node)))
}

/// This command again, for these nodes over ssh.
fn ssh_form(nodes: &str) -> String {
    let (mut words, mut arguments) = (
        vec!["fabvet".to_owned()],
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()),
    );
    while let Some(word) = arguments.next() {
        match ["--nodes", "-w", "--partition", "-p", "--reservation", "--launcher"]
            .iter()
            .find_map(|flag| word.strip_prefix(flag))
        {
            Some("") => _ = arguments.next(),
            Some(_) => {}
            None => words.push(word),
        }
    }
    join(
        words
            .iter()
            .map(String::as_str)
            .chain(["--launcher", "ssh", "--nodes", nodes])
            .map(shell_word),
        " ",
    )
}
