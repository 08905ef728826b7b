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

/// A row of `sacctmgr show assoc`. An account's own has no user.
struct Association<'a> {
    user: &'a str,
    account: &'a str,
    parent: &'a str,
    default_qos: &'a str,
    allowed_qos: &'a str,
    of_user: [&'a str; 2],
    of_group: [&'a str; 2],
}

const ASSOCIATIONS: &str =
    "format=User,Account,ParentName,DefaultQOS,QOS,MaxJobs,MaxSubmit,GrpJobs,GrpSubmit";
const SERVICES: &str = "format=Name,MaxJobsPU,MaxSubmitPU,MaxJobsPA,MaxSubmitPA,GrpJobs,GrpSubmit";

fn association(line: &str) -> Option<Association<'_>> {
    let [user, account, parent, default_qos, allowed_qos, jobs, submitted, all, all_submitted] =
        Vec::from_iter(line.split('|'))[..]
    else {
        return None;
    };
    let of_user = [jobs, submitted];
    let of_group = [all, all_submitted];
    Some(Association { user, account, parent, default_qos, allowed_qos, of_user, of_group })
}

/// Whose job it would be.
struct Applicant<'a> {
    user: &'a str,
    account: &'a str,
    /// The one that salloc is told.
    qos: Option<&'a str>,
    partitions_qos: Vec<&'a str>,
}

/// The fewest jobs that any limit allows.
#[derive(Debug, PartialEq)]
struct Allowance {
    of_user: Option<usize>,
    /// Those of others count against it too.
    shared: Option<usize>,
}

fn jobs_left_to_user(config: &str, partition: Option<&str>) -> Option<usize> {
    let user = ask("id", &["-un"]);
    let user = user.trim();
    let account = variable("SALLOC_ACCOUNT").unwrap_or_else(|| {
        ask("sacctmgr", &["-nP", "show", "user", user, "format=DefaultAccount"]).trim().to_owned()
    });
    let cluster = format!("cluster={}", setting(config, "ClusterName")?);
    let shown =
        ask("scontrol", &Vec::from_iter(["show", "partition"].into_iter().chain(partition)));
    let qos = variable("SALLOC_QOS");
    let applicant = Applicant {
        user,
        account: &account,
        qos: qos.as_deref(),
        partitions_qos: shown.split_whitespace().filter_map(|it| it.strip_prefix("QoS=")).collect(),
    };
    let Allowance { of_user, shared } = allowance(
        &ask("sacctmgr", &["-nP", "show", "assoc", &cluster, ASSOCIATIONS]),
        &ask("sacctmgr", &["-nP", "show", "qos", SERVICES]),
        applicant,
    );
    let limits = [(of_user, format!("--user={user}")), (shared, format!("--account={account}"))];
    let left = limits.into_iter().filter_map(|(most, whose)| {
        let most = most?;
        let jobs = ask("squeue", &["--all", "--noheader", "--format=%i", &whose]);
        Some(most.saturating_sub(jobs.lines().count()))
    });
    left.min()
}

/// By the user's association, the accounts above it, the job's QOS and the partition's.
fn allowance(associations: &str, services: &str, applicant: Applicant) -> Allowance {
    let rows = Vec::from_iter(associations.lines().filter_map(association));
    let mut of_user = Vec::new();
    let mut shared = Vec::new();
    let mut in_force = applicant.partitions_qos;
    for own in rows.iter().filter(|it| (it.user, it.account) == (applicant.user, applicant.account))
    {
        of_user.extend(own.of_user.into_iter().chain(own.of_group));
        let default = Some(own.default_qos).filter(|name| !name.is_empty());
        let only = Some(own.allowed_qos).filter(|list| !list.is_empty() && !list.contains(','));
        in_force.push(applicant.qos.or(default).or(only).unwrap_or("normal"));
    }
    let mut account = applicant.account;
    for _ in 0..rows.len() {
        let Some(row) = rows.iter().find(|it| it.user.is_empty() && it.account == account) else {
            break;
        };
        shared.extend(row.of_group);
        account = row.parent;
    }
    for line in services.lines() {
        if let [name, jobs, submitted, ref of_many @ ..] = Vec::from_iter(line.split('|'))[..]
            && in_force.contains(&name)
        {
            of_user.extend([jobs, submitted]);
            shared.extend(of_many);
        }
    }
    Allowance { of_user: fewest(&of_user), shared: fewest(&shared) }
}

/// An empty field is no limit.
fn fewest(limits: &[&str]) -> Option<usize> {
    limits.iter().filter_map(|limit| limit.parse().ok()).min()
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

    fn allowed(own: &str, qos: Option<&str>, partitions_qos: &[&str]) -> [Option<usize>; 2] {
        let associations = format!(
            "|root|||normal||||\n|lab|root||normal|||70|\n|team|lab||normal||||90\n\
             |other|root||normal|||1|\nbo|team|||normal|1|||\nal|team||{own}\n"
        );
        let services = "normal||||||\ndebug|1|2||||\nbig|9||||40|\n";
        let partitions_qos = partitions_qos.to_vec();
        let applicant = Applicant { user: "al", account: "team", qos, partitions_qos };
        let Allowance { of_user, shared } = allowance(&associations, services, applicant);
        [of_user, shared]
    }

    #[test]
    fn only_the_users_own_association_the_accounts_above_it_and_the_jobs_qos_limit_it() {
        assert_eq!(allowed("|normal,debug||||", None, &["N/A"]), [None, Some(70)]);
        assert_eq!(allowed("|normal|30|20||", None, &[]), [Some(20), Some(70)]);
        assert_eq!(allowed("big|normal,big||||", None, &[]), [Some(9), Some(40)]);
        assert_eq!(allowed("|big||||", None, &[]), [Some(9), Some(40)]);
        assert_eq!(allowed("big|big,debug||||", Some("debug"), &[]), [Some(1), Some(70)]);
        assert_eq!(allowed("|normal||||", None, &["big"]), [Some(9), Some(40)]);
    }
}
