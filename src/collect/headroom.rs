//! What this host has left for connections, after what its other processes already take.

use std::fs;
use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, getuid, setrlimit};

use crate::model::room::{HostLimit, Room};
use crate::store::kernel::{cgroups, field, number, text};

/// Children inherit the limit, and some close every descriptor up to it.
const FILES_WANTED: u64 = 32_768;
const FILES_OF_A_LINK: u64 = 3;
/// For a child that is starting, Slurm's commands, a sweep and the results.
const SPARE_FILES: u64 = 32;
const SPARE_TASKS: u64 = 16;
/// A thread takes four. The rest is for the readings.
const MAPS_FOR_A_THREAD: u64 = 16;
/// A probe has two ends.
pub const FEWEST_NODES: usize = 2;

/// What one launcher takes on this host while it runs.
#[derive(Clone, Copy)]
pub struct Cost {
    /// Processes and threads.
    pub tasks: u64,
    pub bytes: u64,
    /// Those that it listens on.
    pub ports: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    pub room: Room,
    /// For fabvet's own work on the nodes.
    pub threads: usize,
}

impl Capacity {
    pub const UNLIMITED: Self = Self { room: Room::UNLIMITED, threads: usize::MAX };
}

/// What cannot be read counts as no limit. A launch that fails then finds it.
#[derive(Debug, PartialEq)]
pub struct Headroom {
    files: u64,
    tasks: u64,
    bytes: u64,
    maps: u64,
    ports: u64,
}

impl Headroom {
    /// First raises the limit on open files as far as it may.
    pub fn of_this_host() -> Self {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.unwrap_or(u64::MAX).min(FILES_WANTED);
        let raised = Rlimit { current: current.map(|now| now.max(wanted)), maximum };
        let _ = setrlimit(Resource::Nofile, raised);
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self::read(Path::new("/"), files, getrlimit(Resource::Nproc).current, getuid().as_raw())
    }

    fn read(root: &Path, most_files: u64, most_tasks: Option<u64>, user: u32) -> Self {
        let proc = root.join("proc");
        let open = fs::read_dir(proc.join("self/fd")).map_or(0, Iterator::count) as u64;
        let of_user = most_tasks.filter(|_| !is_root(&proc, user));
        let mut tasks = vec![of_user.map(|most| most.saturating_sub(tasks_of(&proc, user)))];
        let running = text(&proc.join("loadavg")).split(['/', ' ']).nth(4).map(str::parse);
        for file in ["sys/kernel/threads-max", "sys/kernel/pid_max"] {
            let running = running.clone().and_then(Result::ok).unwrap_or(0);
            tasks.push(number(&proc.join(file)).map(|most| most.saturating_sub(running)));
        }
        let available = field(&text(&proc.join("meminfo")), "MemAvailable:");
        let mut bytes = vec![available.map(|kib| kib.saturating_mul(1024))];
        for group in cgroups(root) {
            tasks.push(left(&group, "pids.max", "pids.current"));
            bytes.push(memory_left(&group));
        }
        Self {
            files: most_files.saturating_sub(open),
            tasks: tasks.into_iter().flatten().min().unwrap_or(u64::MAX),
            bytes: bytes.into_iter().flatten().min().unwrap_or(u64::MAX),
            maps: number(&proc.join("sys/vm/max_map_count")).unwrap_or(u64::MAX),
            ports: local_ports(&proc).unwrap_or(u64::MAX),
        }
    }

    /// The user's other work keeps an eighth of the tasks, and the readings half of the memory.
    pub fn capacity(&self, cost: Cost, threads_wanted: usize) -> Capacity {
        let tasks = (self.tasks - self.tasks / 8).saturating_sub(SPARE_TASKS);
        let threads = (tasks / 16).min(self.maps / MAPS_FOR_A_THREAD).min(threads_wanted as u64);
        let fitting = [
            (self.files.saturating_sub(SPARE_FILES), FILES_OF_A_LINK, HostLimit::OpenFiles),
            (tasks - threads, cost.tasks, HostLimit::Processes),
            (self.bytes / 2, cost.bytes, HostLimit::Memory),
            (self.ports / 2, cost.ports, HostLimit::TcpPorts),
        ];
        let rooms = fitting.into_iter().filter_map(|(left, each, limit)| {
            Some(Room { nodes: (left.checked_div(each)? as usize).max(FEWEST_NODES), limit })
        });
        Capacity { room: rooms.min().unwrap_or(Room::UNLIMITED), threads: threads.max(1) as usize }
    }
}

/// The limit on processes does not bind root, unless it is root only in a user namespace.
fn is_root(proc: &Path, user: u32) -> bool {
    user == 0 && text(&proc.join("self/uid_map")).split_whitespace().nth(1) == Some("0")
}

fn tasks_of(proc: &Path, user: u32) -> u64 {
    let mut tasks = 0;
    for entry in fs::read_dir(proc).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().parse::<u32>().is_ok() {
            let status = text(&entry.path().join("status"));
            if field(&status, "Uid:") == Some(user.into()) {
                tasks += field(&status, "Threads:").unwrap_or(1);
            }
        }
    }
    tasks
}

fn left(group: &Path, most: &str, used: &str) -> Option<u64> {
    Some(number(&group.join(most))?.saturating_sub(number(&group.join(used))?))
}

/// The page cache counts as used, and is given up when memory is short.
fn memory_left(group: &Path) -> Option<u64> {
    let free = left(group, "memory.max", "memory.current")
        .or_else(|| left(group, "memory.limit_in_bytes", "memory.usage_in_bytes"))?;
    let stat = text(&group.join("memory.stat"));
    let cached = ["active_file", "inactive_file"]
        .into_iter()
        .filter_map(|name| field(&stat, &format!("total_{name}")).or_else(|| field(&stat, name)));
    Some(cached.fold(free, u64::saturating_add))
}

fn local_ports(proc: &Path) -> Option<u64> {
    let range = text(&proc.join("sys/net/ipv4/ip_local_port_range"));
    let mut ends = range.split_whitespace().map(str::parse::<u64>);
    let first = ends.next()?.ok()?;
    ends.next()?.ok()?.checked_sub(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    const COST: Cost = Cost { tasks: 2, bytes: 4 << 20, ports: 4 };

    fn capacity(files: &[(&str, &str)], most_tasks: Option<u64>, user: u32) -> Capacity {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Headroom::read(root.path(), 30_032, most_tasks, user).capacity(COST, 256)
    }

    #[test]
    fn the_users_other_threads_count_against_the_limit_on_processes_which_does_not_bind_root() {
        let files = [
            ("proc/7/status", "Uid:\t1000\t0\t0\t0\nThreads:\t512\n"),
            ("proc/8/status", "Uid:\t0\t1000\t0\t0\nThreads:\t400\n"),
            ("proc/self/uid_map", "0 0 4294967295\n"),
        ];
        let room = Room { nodes: 202, limit: HostLimit::Processes };
        assert_eq!(capacity(&files, Some(1024), 1000), Capacity { room, threads: 27 });
        let room = Room { nodes: 10_000, limit: HostLimit::OpenFiles };
        assert_eq!(capacity(&files, Some(1024), 0), Capacity { room, threads: 256 });
    }

    #[test]
    fn the_tightest_cgroup_above_this_process_binds_in_either_version() {
        let second = [
            ("proc/self/cgroup", "0::/user/session\n"),
            ("sys/fs/cgroup/user/session/pids.max", "max\n"),
            ("sys/fs/cgroup/user/session/pids.current", "3\n"),
            ("sys/fs/cgroup/user/pids.max", "600\n"),
            ("sys/fs/cgroup/user/pids.current", "88\n"),
        ];
        assert_eq!(
            capacity(&second, None, 0).room,
            Room { nodes: 202, limit: HostLimit::Processes }
        );
        let first = [
            ("proc/self/cgroup", "4:memory:/job\n"),
            ("proc/meminfo", "MemAvailable: 99999999 kB\n"),
            ("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "1073741824\n"),
            ("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "1073741824\n"),
            (
                "sys/fs/cgroup/memory/job/memory.stat",
                "inactive_file 0\ntotal_inactive_file 536870912\n",
            ),
        ];
        assert_eq!(capacity(&first, None, 0).room, Room { nodes: 64, limit: HostLimit::Memory });
    }

    #[test]
    fn maps_bound_the_threads_and_ports_the_nodes() {
        let files = [
            ("proc/sys/vm/max_map_count", "1600\n"),
            ("proc/sys/net/ipv4/ip_local_port_range", "60000\t60800\n"),
        ];
        let room = Room { nodes: 100, limit: HostLimit::TcpPorts };
        assert_eq!(capacity(&files, None, 0), Capacity { room, threads: 100 });
    }
}
