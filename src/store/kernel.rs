//! Figures from /proc and from cgroups. A file that cannot be read gives none.

use std::fs;
use std::path::{Path, PathBuf};

/// A process can give itself a name that is not UTF-8.
pub fn text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// None also for a cgroup's "max".
pub fn number(path: &Path) -> Option<u64> {
    text(path).trim().parse().ok()
}

/// The number after the name, in a line such as `VmRSS:   1024 kB`.
pub fn field(text: &str, name: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines
        .find_map(|mut words| words.next().filter(|it| *it == name).and(words.next())?.parse().ok())
}

/// This process's own and all above them, in either version of cgroups.
pub fn cgroups(root: &Path) -> Vec<PathBuf> {
    let mut groups = Vec::new();
    for line in text(&root.join("proc/self/cgroup")).lines() {
        if let [_, controller @ ("" | "pids" | "memory"), path] =
            Vec::from_iter(line.splitn(3, ':'))[..]
        {
            let mount = root.join("sys/fs/cgroup").join(controller);
            let own = Path::new(path.trim_start_matches('/'));
            groups.extend(own.ancestors().map(|group| mount.join(group)));
        }
    }
    groups
}
