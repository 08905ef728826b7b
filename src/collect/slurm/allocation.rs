//! The jobs in which the nodes' agents run, each as a step of its own. In a single step, one dead
//! slurmd would end all the others, and long lines would interleave.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::gres::{self, Gres};
use super::parts::{self, Blocks, LeftOut, Refused, Retry, Terms};
use super::quota::Quota;
use super::salloc::{Holder, Request, Salloc};
use super::variable;
use crate::collect::program;
use crate::model::hostlist::Hostlist;
use crate::model::ids::NodeName;
use crate::model::settings::NodeSet;
use crate::model::text::join;
use crate::plan::groups::{self, Group};
use crate::scheduler::slurm::nodes::Roster;

#[derive(Default)]
pub struct Allocation {
    jobs: Vec<Job>,
    /// Each node's place in `jobs`.
    homes: BTreeMap<NodeName, usize>,
    /// Why each other node that was asked for is not in it.
    left_out: BTreeMap<NodeName, LeftOut>,
    /// None for fabvet's usual one.
    step_name: Option<String>,
}

struct Job {
    id: String,
    gres: OnceLock<BTreeMap<NodeName, Gres>>,
    /// None for the job that fabvet was started in.
    holder: Option<Holder>,
}

impl Job {
    fn gres(&self, node: &NodeName) -> Option<&Gres> {
        self.gres.get_or_init(|| gres::of_job(&self.id)).get(node)
    }

    /// None if Slurm does not say. It forgets a job some minutes after its end.
    fn is_running(&self) -> Option<bool> {
        let ask = ["--noheader", "--states=running", "--format=%i", &format!("--jobs={}", self.id)];
        match program::output("squeue", &ask, super::DEADLINE) {
            Ok(ids) => Some(!ids.trim().is_empty()),
            Err(program::Error::Failed { cause, .. }) if cause.contains("Invalid job id") => {
                Some(false)
            }
            Err(_) => None,
        }
    }
}

/// A TaskProlog leaves its context in the environment of the task, batch scripts included. While
/// the prolog runs, the task's process is still slurmstepd.
fn is_prolog_or_epilog() -> bool {
    let task = variable("SLURM_TASK_PID")
        .and_then(|task| fs::read_to_string(format!("/proc/{task}/comm")).ok());
    let has_task_begun = task.is_some_and(|name| !name.starts_with("slurmstepd"));
    variable("SLURM_SCRIPT_CONTEXT")
        .is_some_and(|context| context != "prolog_task" || !has_task_begun)
}

impl Allocation {
    /// The job that fabvet runs in. A prolog, an epilog, and each of a step's several tasks, look
    /// only at their own node.
    pub fn inherited() -> Option<Self> {
        if is_prolog_or_epilog()
            || variable("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks != "1")
        {
            return None;
        }
        let Hostlist(nodes) = variable("SLURM_JOB_NODELIST")?.parse().ok()?;
        let mut allocation = Self::default();
        allocation.add(variable("SLURM_JOB_ID")?, nodes, None);
        Some(allocation)
    }

    /// Jobs that another process holds.
    pub fn of_jobs(jobs: &BTreeMap<String, NodeSet>, step_name: &str) -> Self {
        let mut allocation = Self::default();
        allocation.step_name = Some(step_name.to_owned());
        for (id, NodeSet(nodes)) in jobs {
            allocation.add(id.clone(), nodes.iter().cloned().collect(), None);
        }
        allocation
    }

    pub fn jobs(&self) -> BTreeMap<String, NodeSet> {
        let mut jobs = BTreeMap::new();
        for (node, &home) in &self.homes {
            let NodeSet(nodes) =
                jobs.entry(self.jobs[home].id.clone()).or_insert(NodeSet(BTreeSet::new()));
            nodes.insert(node.clone());
        }
        jobs
    }

    /// Takes those of the nodes that Slurm can give at once, in one job for each group if it will.
    pub fn request(groups: &[Group], terms: Terms, roster: &Roster, deadline: Duration) -> Self {
        let mut allocation = Self::default();
        let mut blocks = Blocks::default();
        let whole =
            parts::first_requests(&groups.concat(), terms, roster, &mut allocation.left_out);
        let jobs = groups::places(&Quota::of_site(terms.partition).jobs_for(groups));
        let mut requests = Vec::from_iter(whole.iter().flat_map(|it| parts::divided(it, &jobs)));
        while !requests.is_empty() {
            let Retry { again, given_up } = blocks.retry(allocation.take(requests, deadline));
            for Refused { request, why } in given_up {
                let nodes = request.nodes.into_iter();
                allocation.left_out.extend(nodes.map(|node| (node, LeftOut::Refused(why.clone()))));
            }
            requests = again;
        }
        allocation
    }

    /// Asks for all the jobs before it waits for any, and gives those that were refused.
    fn take(&mut self, requests: Vec<Request>, deadline: Duration) -> Vec<Refused> {
        let asked = Vec::from_iter(requests.iter().map(|request| Salloc::start(request, deadline)));
        let mut refused = Vec::new();
        for (request, salloc) in requests.into_iter().zip(asked) {
            match salloc.and_then(Salloc::granted) {
                Ok((id, holder)) => self.add(id, request.nodes, Some(holder)),
                Err(why) => refused.push(Refused { request, why }),
            }
        }
        refused
    }

    fn add(&mut self, id: String, nodes: Vec<NodeName>, holder: Option<Holder>) {
        self.homes.extend(nodes.into_iter().map(|node| (node, self.jobs.len())));
        self.jobs.push(Job { id, gres: OnceLock::new(), holder });
    }

    fn job(&self, node: &NodeName) -> Option<&Job> {
        self.jobs.get(*self.homes.get(node)?)
    }

    pub fn nodes(&self) -> Vec<NodeName> {
        self.homes.keys().cloned().collect()
    }

    pub fn is_running(&self) -> bool {
        !self.jobs.is_empty() && self.jobs.iter().all(|job| job.is_running() == Some(true))
    }

    /// Those of the nodes whose job Slurm has ended.
    pub fn ended(&self, nodes: &BTreeSet<&NodeName>) -> BTreeMap<NodeName, LeftOut> {
        let mut has_ended = BTreeMap::new();
        let mut ended = BTreeMap::new();
        for &node in nodes {
            let Some(job) = self.job(node) else { continue };
            if *has_ended.entry(&job.id).or_insert_with(|| job.is_running() == Some(false)) {
                ended.insert(node.clone(), LeftOut::Ended(job.id.clone()));
            }
        }
        ended
    }

    /// Whether fabvet was started in a step that has fewer GPUs than its job has on this node.
    pub fn hides_gpus_of(&self, here: &NodeName) -> bool {
        let own = variable("SLURM_STEP_GPUS").map_or(0, |list| list.split(',').count());
        variable("SLURM_STEP_ID").is_some()
            && self.job(here).and_then(|job| job.gres(here)).is_some_and(|gres| gres.gpus() > own)
    }

    /// srun, ready for the program's name.
    pub fn step(&self, node: &NodeName) -> Result<Command, LeftOut> {
        let Some(job) = self.job(node) else {
            return Err(self.left_out.get(node).cloned().unwrap_or(LeftOut::Outside));
        };
        let mut srun = super::job_command("srun");
        srun.args([format!("--jobid={}", job.id), format!("--nodelist={node}")]);
        srun.args(job.gres(node).map(Gres::srun_option));
        srun.args([
            "--overlap",
            "--nodes=1",
            "--ntasks=1",
            "--mpi=none",
            "--cpu-bind=none",
            "--quiet",
        ]);
        srun.arg(format!("--job-name={}", self.step_name.as_deref().unwrap_or("fabvet")));
        Ok(srun)
    }

    /// Kills the steps that have this name, and waits for their end. One on a dead node has none.
    pub fn end_steps(&self, name: &str) {
        let steps = self.steps_named(name);
        if steps.is_empty() {
            return;
        }
        let arguments = ["--signal=KILL"].into_iter().chain(steps.iter().map(String::as_str));
        let _ = program::output("scancel", &Vec::from_iter(arguments), super::DEADLINE);
        let start = Instant::now();
        while start.elapsed() < super::DEADLINE && !self.steps_named(name).is_empty() {
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    fn steps_named(&self, name: &str) -> Vec<String> {
        let jobs = format!("--jobs={}", join(self.jobs.iter().map(|job| &job.id), ","));
        let ask = ["--noheader", "--steps", "--format=%j %i", &jobs];
        let listing = program::output("squeue", &ask, super::DEADLINE).unwrap_or_default();
        let ids = listing.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        ids.map(String::from).collect()
    }

    pub fn holds(&self, node: &NodeName) -> bool {
        self.homes.contains_key(node)
    }

    /// Those of the nodes that are not in it.
    pub fn lacks<'a>(&self, nodes: &'a [NodeName]) -> Vec<&'a NodeName> {
        nodes.iter().filter(|node| !self.holds(node)).collect()
    }
}

/// Gives all the jobs back before it waits for any.
impl Drop for Allocation {
    fn drop(&mut self) {
        for holder in self.jobs.iter_mut().filter_map(|job| job.holder.as_mut()) {
            holder.release();
        }
    }
}
