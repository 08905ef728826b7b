//! A job's nodes and logs: from the controller while it remembers the job, else from accounting.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::DEADLINE;
use crate::collect::program;
use crate::model::hostlist::Hostlist;
use crate::model::ids::NodeName;
use crate::scheduler::slurm::nodes::RunningJob;

pub struct Job {
    pub nodes: Vec<NodeName>,
    /// Those that exist.
    pub logs: Vec<PathBuf>,
    pub start: Option<Timestamp>,
    /// None while it runs.
    pub end: Option<Timestamp>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("give a job's number, such as 4242 or 4242_7")]
    NotAnId,
    #[error(transparent)]
    Slurm(#[from] program::Error),
    #[error("it has not been given any node")]
    NoNodes,
}

/// A job's fields as Slurm prints them. One that it does not give is empty.
struct Record {
    nodes: String,
    work_dir: String,
    stdout: String,
    stderr: String,
    name: String,
    user: String,
    start: String,
    end: String,
}

pub fn id(text: &str) -> Result<String, Error> {
    let is_id = text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || "_+".contains(c));
    is_id.then(|| text.to_owned()).ok_or(Error::NotAnId)
}

/// A job's name comes last, since it may hold the separator.
pub fn running() -> Result<Vec<RunningJob>, program::Error> {
    let states = "--states=running,suspended,configuring";
    let arguments = ["--all", "--noheader", states, "--format=%i|%u|%N|%j"];
    Ok(program::output("squeue", &arguments, DEADLINE)?.lines().filter_map(running_job).collect())
}

fn running_job(line: &str) -> Option<RunningJob> {
    let [id, user, nodes, name] = Vec::from_iter(line.splitn(4, '|'))[..] else { return None };
    let Hostlist(nodes) = nodes.parse().ok()?;
    Some(RunningJob { id: id.into(), user: user.into(), name: name.into(), nodes })
}

/// Slurm is asked for seconds since 1970. It says "Unknown" or "None" of a time yet to come.
fn time(text: &str) -> Option<Timestamp> {
    let time = text.parse().ok().and_then(|second| Timestamp::from_second(second).ok());
    time.or_else(|| TimeZone::system().to_timestamp(text.parse().ok()?).ok())
        .filter(|time| *time <= Timestamp::now())
}

/// What follows `key` in the first of the texts that starts with it.
fn after<'a>(key: &str, mut texts: impl Iterator<Item = &'a str>) -> String {
    texts.find_map(|text| text.strip_prefix(key)).unwrap_or_default().to_owned()
}

fn from_controller(id: &str) -> Result<Record, program::Error> {
    let shown = program::output("scontrol", &["show", "job", id], DEADLINE)?;
    // A path has a line of its own, and may hold blanks.
    let lines = shown.lines().map(str::trim);
    let times = lines.clone().find(|line| line.starts_with("StartTime=")).unwrap_or_default();
    Ok(Record {
        nodes: after("NodeList=", lines.clone()),
        work_dir: after("WorkDir=", lines.clone()),
        stdout: after("StdOut=", lines.clone()),
        stderr: after("StdErr=", lines),
        name: String::new(),
        user: String::new(),
        start: after("StartTime=", times.split(' ')),
        end: after("EndTime=", times.split(' ')),
    })
}

/// The first `N` values of sacct's answer. Those that it lacks are empty.
fn sacct<const N: usize>(id: &str, fields: &str) -> Option<[String; N]> {
    let arguments =
        ["--noheader", "--parsable2", "--allocations", "--jobs", id, "--format", fields];
    let shown = program::output("sacct", &arguments, DEADLINE).ok()?;
    let mut values = shown.lines().next()?.split('|');
    Some(std::array::from_fn(|_| values.next().unwrap_or_default().to_owned()))
}

/// Accounting has the logs' paths from 24.05.
fn from_accounting(id: &str) -> Option<Record> {
    let [nodes, work_dir, stdout, stderr, name, user] =
        sacct(id, "NodeList,WorkDir,StdOut,StdErr,JobName,User")
            .or_else(|| sacct(id, "NodeList,WorkDir"))?;
    // A job's name may hold the separator, so the times are asked for apart.
    let [start, end] = sacct(id, "Start,End").unwrap_or_default();
    Some(Record { nodes, work_dir, stdout, stderr, name, user, start, end })
}

impl Record {
    /// Fills in one of sbatch's filename patterns.
    fn log_path(&self, id: &str, pattern: &str) -> PathBuf {
        let (parent, task) = id.split_once('_').unwrap_or((id, ""));
        let file = [
            ("%j", id),
            ("%J", id),
            ("%A", parent),
            ("%a", task),
            ("%x", &self.name),
            ("%u", &self.user),
        ]
        .iter()
        .fold(pattern.to_owned(), |path, (code, value)| path.replace(code, value));
        Path::new(&self.work_dir).join(file)
    }
}

pub fn describe(id: &str) -> Result<Job, Error> {
    let record = from_controller(id).or_else(|why| from_accounting(id).ok_or(why))?;
    let mut logs: Vec<_> = [record.stdout.as_str(), record.stderr.as_str(), "slurm-%j.out"]
        .iter()
        .map(|pattern| record.log_path(id, pattern))
        .filter(|path| path.is_file())
        .collect();
    logs.sort();
    logs.dedup();
    let Hostlist(nodes) = record.nodes.parse().map_err(|_| Error::NoNodes)?;
    Ok(Job { nodes, logs, start: time(&record.start), end: time(&record.end) })
}
