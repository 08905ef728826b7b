//! The site's limits on steps and jobs, and how many jobs a run should therefore ask for.

use super::{DEADLINE, variable};
use crate::collect::program;

/// Slurm's default.
const USUAL_STEPS: usize = 40_000;
/// A node is reached for its first reading, and again if it moves to its rack's group, and to a
/// group across the tree.
const STEPS_OF_A_NODE: usize = 3;
/// For a coordinator, and those that replace it.
const SPARE_STEPS: usize = 3;

#[derive(Debug, PartialEq)]
pub struct Quota {
    steps_of_a_job: usize,
    /// The jobs that this user can still start.
    jobs: usize,
}

fn ask(name: &str, arguments: &[&str]) -> String {
    program::output(name, arguments, DEADLINE).unwrap_or_default()
}

/// From a line of `scontrol show config`, such as `MaxStepCount = 40000`.
fn setting<'a>(config: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = config.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

fn number(config: &str, name: &str) -> Option<usize> {
    setting(config, name)?.parse().ok()
}

impl Quota {
    /// What Slurm does not say is taken to be no limit. Its refusal then tells.
    pub fn of_site(partition: Option<&str>) -> Self {
        let config = ask("scontrol", &["show", "config"]);
        let remembered = ask("squeue", &["--all", "--noheader", "--states=all", "--format=%i"]);
        // Slurm refuses the job that would reach the count.
        let room = number(&config, "MaxJobCount")
            .map(|most| most.saturating_sub(remembered.lines().count() + 1));
        let is_enforced =
            setting(&config, "AccountingStorageEnforce").is_some_and(|it| it.contains("limits"));
        let own = is_enforced.then(|| jobs_left_to_user(&config, partition)).flatten();
        Self {
            steps_of_a_job: number(&config, "MaxStepCount").unwrap_or(USUAL_STEPS),
            jobs: room.into_iter().chain(own).min().unwrap_or(usize::MAX).max(1),
        }
    }

    /// The most nodes whose steps one job surely has.
    fn nodes_of_a_job(&self) -> usize {
        (self.steps_of_a_job.saturating_sub(SPARE_STEPS) / STEPS_OF_A_NODE).max(1)
    }

    /// A job for each group, or several where the steps of one would run out. Where the site allows
    /// fewer, neighbours share one.
    pub fn jobs_for<T: Clone>(&self, groups: &[Vec<T>]) -> Vec<Vec<T>> {
        let mut jobs = Vec::new();
        for group in groups.iter().filter(|group| !group.is_empty()) {
            let count = group.len().div_ceil(self.nodes_of_a_job());
            jobs.extend(group.chunks(group.len().div_ceil(count)).map(<[T]>::to_vec));
        }
        if jobs.len() <= self.jobs {
            return jobs;
        }
        let mut shared = vec![Vec::new(); self.jobs];
        let count = jobs.len();
        for (place, job) in jobs.into_iter().enumerate() {
            shared[place * self.jobs / count].extend(job);
        }
        shared
    }
}

/// By the user's association, the job's QOS and the partition's.
fn jobs_left_to_user(config: &str, partition: Option<&str>) -> Option<usize> {
    let user = ask("id", &["-un"]);
    let user = user.trim();
    let account = variable("SALLOC_ACCOUNT").unwrap_or_else(|| {
        ask("sacctmgr", &["-nP", "show", "user", user, "format=DefaultAccount"]).trim().to_owned()
    });
    let whose = [
        format!("user={user}"),
        format!("account={account}"),
        format!("cluster={}", setting(config, "ClusterName")?),
    ];
    let fields = "format=DefaultQOS,MaxJobs,MaxSubmit,GrpJobs,GrpSubmit";
    let associations =
        ask("sacctmgr", &["-nP", "show", "assoc", &whose[0], &whose[1], &whose[2], fields]);
    let fields = "format=Name,MaxJobsPU,MaxSubmitPU,MaxJobsPA,MaxSubmitPA,GrpJobs,GrpSubmit";
    let services = ask("sacctmgr", &["-nP", "show", "qos", fields]);
    let shown =
        ask("scontrol", &Vec::from_iter(["show", "partition"].into_iter().chain(partition)));
    let of_partitions = shown.split_whitespace().filter_map(|word| word.strip_prefix("QoS="));
    let named = variable("SALLOC_QOS");
    let most = fewest_jobs(&associations, &services, named.as_deref(), of_partitions.collect())?;
    let own = ask("squeue", &["--all", "--noheader", "--format=%i", &format!("--user={user}")]);
    Some(most.saturating_sub(own.lines().count()))
}

/// Each line of either listing is the name of a QOS, and then limits, of which some are empty.
fn fewest_jobs<'a>(
    associations: &'a str,
    services: &str,
    named: Option<&'a str>,
    mut in_force: Vec<&'a str>,
) -> Option<usize> {
    let usual = associations.lines().filter_map(|line| line.split('|').next());
    in_force.push(named.or(usual.filter(|name| !name.is_empty()).min()).unwrap_or("normal"));
    let services = services
        .lines()
        .filter(|line| line.split('|').next().is_some_and(|name| in_force.contains(&name)));
    let limits = associations.lines().chain(services).flat_map(|line| line.split('|').skip(1));
    limits.filter_map(|limit| limit.parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jobs(steps_of_a_job: usize, jobs: usize, groups: &[usize]) -> Vec<usize> {
        let groups = Vec::from_iter(groups.iter().map(|size| vec![(); *size]));
        Quota { steps_of_a_job, jobs }.jobs_for(&groups).iter().map(Vec::len).collect()
    }

    #[test]
    fn a_group_is_one_job_unless_steps_or_jobs_are_short() {
        assert_eq!(jobs(40_000, 100, &[288, 288, 100]), [288, 288, 100]);
        assert_eq!(jobs(30, 100, &[18, 10]), [9, 9, 5, 5]);
        assert_eq!(jobs(40_000, 2, &[288; 5]), [864, 576]);
        assert_eq!(jobs(1, 100, &[2]), [1, 1]);
    }

    #[test]
    fn only_the_qos_that_a_job_would_get_limits_it() {
        let services = "normal|||||40|\ndebug|1|2||||\nbig|9|||||\n";
        let fewest = |associations, named, of_partition: &[&'static str]| {
            fewest_jobs(associations, services, named, of_partition.to_vec())
        };
        assert_eq!(fewest("||||\n", None, &["N/A"]), Some(40));
        assert_eq!(fewest("|30|20||\n", None, &[]), Some(20));
        assert_eq!(fewest("big||||\n", None, &[]), Some(9));
        assert_eq!(fewest("big||||\n", Some("debug"), &[]), Some(1));
        assert_eq!(fewest("||||\n", None, &["big"]), Some(9));
        assert_eq!(fewest("||||\n", Some("free"), &[]), None);
    }
}
