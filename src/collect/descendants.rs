//! The processes that a launcher started. Ending only the launcher would leave them running.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

/// Children, their children, and so on. A daemon that has detached itself, such as ssh's shared
/// connection, is no longer among them.
pub fn of(parent: Pid) -> Vec<Pid> {
    let mut found = children(parent);
    let mut visited = 0;
    while let Some(&next) = found.get(visited) {
        found.extend(children(next));
        visited += 1;
    }
    found
}

fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

/// False also for one that has ended and has not been waited for.
pub fn is_running(process: &Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    status.rsplit_once(") ").is_some_and(|(_, state)| !state.starts_with('Z'))
}

pub fn signal(processes: &[Pid], signal: Signal) {
    for process in processes.iter().filter(|process| is_running(process)) {
        let _ = kill_process(*process, signal);
    }
}
