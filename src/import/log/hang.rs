//! The lines in which a job says that it stood still, and for whom it waited.

use jiff::SignedDuration;
use regex::Regex;

use super::marker::after;
use super::processes::Process;

/// The most processes that are taken from one line.
const MOST_ABSENT: usize = 64;

/// What the process that printed a line was doing.
#[derive(Clone, Copy, PartialEq)]
pub enum Reporter {
    /// It was in the collective, and gave up.
    Waiting,
    /// It passes on another's timeout, or watches the job. It may be the one that never came.
    Bystander,
}

/// In lower case. The first group is how long it waited, in the unit of the second, or else in seconds.
const TIMEOUTS: &[(&str, Reporter)] = &[
    // PyTorch
    (r"collective operation timeout.* ran for ([0-9]+) (m)illi", Reporter::Waiting),
    (r"collective operation timeout(?:.*timeout\(ms\)=([0-9]+)())?", Reporter::Waiting),
    (r"timeout at nccl work|nccl timeout in ", Reporter::Waiting),
    (r"failed to pass monitoredbarrier in ([0-9]+) (m)s", Reporter::Bystander),
    (r"watchdog got stuck for ([0-9]+) (s)econds", Reporter::Bystander),
    (r"heartbeat monitor timed out|dump signal due to a collective timeout", Reporter::Bystander),
    (r"finished collective #[0-9]+, but didn't join", Reporter::Bystander),
    (r"error or timeout\) detected by watchdog", Reporter::Bystander),
    (
        r"nccl operations have failed or timed out|nccl communicator was aborted",
        Reporter::Bystander,
    ),
    // Horovod
    (r"waiting for remainder of ranks for more than ([0-9]+) (s)econds", Reporter::Bystander),
    // SGLang
    (r"watchdog timeout \(self\.watchdog_timeout=([0-9]+)", Reporter::Bystander),
    // Slurm, when a node has stopped answering
    (r"error: node failure on |cancelled at .* due to node failure", Reporter::Bystander),
    // Gloo
    (r"timed out waiting ([0-9]+)(m)s for (?:recv|send) operation", Reporter::Waiting),
    // JAX. Its "may be stuck" is no timeout: a slow compilation causes it, and the job goes on.
    (r"termination timeout (?:for .* )?of ([0-9]+) (s)econds exceeded", Reporter::Bystander),
    (r"barrier timed out\. (?:id|barrier_id): ", Reporter::Bystander),
    (r"stopped sending heartbeats|/task:[0-9]+ heartbeat timeout", Reporter::Bystander),
    // NCCL's RAS report, as text and as JSON. A MISMATCH alone is seen in any job that runs.
    (
        r"missing communicator data from [0-9]+ |process(?:es are| is) considered dead",
        Reporter::Bystander,
    ),
    (r#""missing_ranks_count": ?[1-9]"#, Reporter::Bystander),
];

/// A process that did not answer.
pub enum Absent {
    /// A host's name or address.
    On(String),
    Numbered(Process),
}

pub struct Timeout {
    pub reporter: Reporter,
    pub waited: Option<SignedDuration>,
    pub rank: Option<u32>,
    pub absent: Vec<Absent>,
}

pub enum Hang {
    Timeout(Timeout),
    /// A line of a list. Under a timeout it is of those that are absent; healthy jobs print such lists too.
    Listed(Absent),
}

#[derive(Clone)]
pub struct Hangs {
    any: Regex,
    timeouts: Vec<(Regex, Reporter)>,
    absent_ranks: Regex,
    absent_task: Regex,
    listed: Regex,
    rank: Regex,
}

impl Hangs {
    pub fn new() -> Result<Self, regex::Error> {
        const LISTED: &str = r"process [0-9]+ on node ([^ ]+) managing gpu|^(?:\[[^\]]*\]:?|[a-z0-9_.-]+:| )*/job:[a-z_]+/replica:[0-9]+/task:([0-9]+) *$";
        let patterns = Vec::from_iter(TIMEOUTS.iter().map(|(pattern, _)| *pattern));
        let timeouts = TIMEOUTS.iter().map(|(pattern, by)| Ok((Regex::new(pattern)?, *by)));
        Ok(Self {
            any: Regex::new(&format!("{}|{LISTED}", patterns.join("|")))?,
            timeouts: timeouts.collect::<Result<_, regex::Error>>()?,
            absent_ranks: Regex::new(
                r"ranks? ([0-9, ]+) failed to pass monitored|\[([0-9, ]+)\] finished collective",
            )?,
            absent_task: Regex::new(r"/task:([0-9]+) heartbeat timeout")?,
            listed: Regex::new(LISTED)?,
            // The prefix has the job's rank. The message has the rank within one group.
            rank: Regex::new(r"\[rank([0-9]+)\]|(?:\[|default_pg\) |pg 0 )rank ([0-9]+)\]")?,
        })
    }

    /// `lower` is the line in lower case.
    pub fn of(&self, line: &str, lower: &str) -> Option<Hang> {
        if !self.any.is_match(lower) {
            return None;
        }
        let mut forms = self.timeouts.iter();
        let Some((found, reporter)) = forms.find_map(|(it, by)| Some((it.captures(lower)?, *by)))
        else {
            return self.listed(line, lower).map(Hang::Listed);
        };
        let amount = found.get(1).and_then(|digits| digits.as_str().parse::<u32>().ok());
        let waited = amount.map(|amount| match found.get(2).map(|unit| unit.as_str()) {
            Some("s") | None => SignedDuration::from_secs(amount.into()),
            Some(_) => SignedDuration::from_millis(amount.into()),
        });
        let rank = numbers(&self.rank, lower).next();
        let ranks = numbers(&self.absent_ranks, lower).map(Process::Rank);
        let tasks = numbers(&self.absent_task, lower).map(Process::Task);
        let node = after(lower, "error: node failure on ").map(|host| Absent::On(host.to_owned()));
        let absent =
            ranks.chain(tasks).map(Absent::Numbered).chain(node).take(MOST_ABSENT).collect();
        Some(Hang::Timeout(Timeout { reporter, waited, rank, absent }))
    }

    fn listed(&self, line: &str, lower: &str) -> Option<Absent> {
        let found = self.listed.captures(lower)?;
        Some(match found.get(1) {
            Some(host) => Absent::On(line.get(host.range())?.to_owned()),
            None => Absent::Numbered(Process::Task(found.get(2)?.as_str().parse().ok()?)),
        })
    }
}

/// Those in the first group that matched.
fn numbers<'a>(pattern: &Regex, lower: &'a str) -> impl Iterator<Item = u32> + 'a {
    let group = pattern.captures(lower).and_then(|found| found.iter().skip(1).flatten().next());
    let list = group.map_or("", |group| group.as_str());
    list.split(',').filter_map(|number| number.trim().parse().ok())
}

/// NCCL's line on a new communicator: the rank in it, and its size.
pub fn announced(lower: &str) -> Option<(u32, u32)> {
    let (_, message) = lower.split_once("nccl info ")?;
    let size = after(message, " nranks ").filter(|_| message.contains(" cudadev "))?;
    Some((after(message, " rank ")?.parse().ok()?, size.parse().ok()?))
}

/// The task's number that `srun --label` puts before each line.
pub fn label(line: &str) -> Option<u32> {
    line.split_once(": ")?.0.trim_start().parse().ok()
}
