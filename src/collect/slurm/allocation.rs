//! The one job in which every node's agent runs, each as a step of its own. In a single step, one
//! dead slurmd would end all the others, and long lines would interleave.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::collect::{interrupt, program};
use crate::fabric::commonest;
use crate::model::hostlist::{self, Hostlist};
use crate::model::ids::NodeName;
use crate::model::scheduler::Roster;

#[derive(Default)]
pub struct Allocation {
    job: String,
    pub nodes: BTreeSet<NodeName>,
    /// Why each other node that was asked for is not in it.
    left_out: BTreeMap<NodeName, String>,
    /// salloc, around a shell that ends when its input does, so that no job outlives fabvet.
    holder: Option<Child>,
}

/// Slurm's settings for a job's own steps would change the number of tasks, or their input and output.
fn slurm_command(name: &str) -> Command {
    let mut command = Command::new(name);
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

impl Allocation {
    /// The job that fabvet runs in. A prolog, an epilog, and each of a step's several tasks, look
    /// only at their own node.
    pub fn inherited() -> Option<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        if variable("SLURM_SCRIPT_CONTEXT").is_some()
            || variable("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks != "1")
        {
            return None;
        }
        let Hostlist(nodes) = variable("SLURM_JOB_NODELIST")?.parse().ok()?;
        Some(Self {
            job: variable("SLURM_JOB_ID")?,
            nodes: nodes.into_iter().collect(),
            left_out: BTreeMap::new(),
            holder: None,
        })
    }

    pub fn is_running(&self) -> bool {
        let ask =
            ["--noheader", "--states=running", "--format=%i", &format!("--jobs={}", self.job)];
        !self.job.is_empty()
            && program::output("squeue", &ask, super::DEADLINE)
                .is_ok_and(|ids| !ids.trim().is_empty())
    }

    /// Takes those of the nodes that Slurm can give at once.
    pub fn request(
        nodes: &[NodeName],
        partition: Option<&str>,
        roster: &Roster,
        deadline: Duration,
    ) -> Self {
        let known = || nodes.iter().filter_map(|node| roster.0.get(node));
        let widest = commonest(
            known()
                .flat_map(|node| &node.partitions)
                .map(|name| (name.ends_with('*'), name.trim_end_matches('*'))),
        );
        let partition = partition.or(widest.map(|(_, name)| name)).unwrap_or_default();
        let mut allocation = Self::default();
        for node in nodes {
            let why = match roster.0.get(node) {
                None => "Slurm has no such node".to_owned(),
                Some(known) if !known.is_in_service() || !known.runs_no_job() => {
                    format!("Slurm has it as {}", known.state)
                }
                Some(known) if !known.is_in(partition) => {
                    format!("it is not in the partition {partition}")
                }
                Some(_) => {
                    allocation.nodes.insert(node.clone());
                    continue;
                }
            };
            allocation.left_out.insert(node.clone(), why);
        }
        if !allocation.nodes.is_empty()
            && let Err(why) = allocation.hold(partition, deadline)
        {
            allocation.left_out.extend(
                std::mem::take(&mut allocation.nodes).into_iter().map(|node| (node, why.clone())),
            );
        }
        allocation
    }

    /// An exclusive job gets every GPU, which Slurm may otherwise hide.
    fn hold(&mut self, partition: &str, deadline: Duration) -> Result<(), String> {
        let mut salloc = slurm_command("salloc");
        salloc.args(["--quiet", "--job-name=fabvet", "--exclusive", "--mem=0", "--no-kill"]);
        salloc.args([
            format!("--immediate={}", deadline.as_secs().max(1)),
            format!("--partition={partition}"),
        ]);
        salloc.args([
            format!("--nodes={}", self.nodes.len()),
            format!("--nodelist={}", hostlist::fold(&self.nodes)),
        ]);
        salloc.args(["sh", "-c", "echo $SLURM_JOB_ID; read -r end; true"]);
        let child = interrupt::shield(&mut salloc)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let child =
            self.holder.insert(child.map_err(|error| format!("cannot start salloc: {error}"))?);
        let (errors, out, (sender, first_line)) =
            (program::drain(child.stderr.take()), child.stdout.take(), mpsc::channel());
        let _ = std::thread::Builder::new()
            .spawn(move || sender.send(BufReader::new(out?).lines().next()?.ok()?).ok());
        // A prolog may take a while after the job is granted.
        self.job = first_line.recv_timeout(6 * deadline).map_err(|_| {
            let errors = errors.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
            program::last_line(&errors).unwrap_or("salloc gave no job in time").to_owned()
        })?;
        Ok(())
    }

    /// srun, ready for the program's name.
    pub fn step(&self, node: &NodeName) -> Result<Command, String> {
        if !self.nodes.contains(node) {
            let why =
                self.left_out.get(node).map_or("it is outside this allocation", String::as_str);
            return Err(format!("srun cannot reach it: {why}"));
        }
        let mut srun = slurm_command("srun");
        srun.args([format!("--jobid={}", self.job), format!("--nodelist={node}")]);
        srun.args([
            "--overlap",
            "--nodes=1",
            "--ntasks=1",
            "--mpi=none",
            "--cpu-bind=none",
            "--quiet",
            "--job-name=fabvet",
        ]);
        Ok(srun)
    }

    /// Those of the nodes that are not in it.
    pub fn lacks<'a>(&self, nodes: &'a [NodeName]) -> Vec<&'a NodeName> {
        nodes.iter().filter(|node| !self.nodes.contains(node)).collect()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(holder) = &mut self.holder {
            holder.stdin = None;
            program::end(holder, Duration::from_secs(3));
        }
    }
}
