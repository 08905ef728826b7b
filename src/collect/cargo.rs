//! Starts the agent on a node that may lack the binary, in one launch. A shell there runs the node's
//! own, else the copy that an earlier agent left with a keeper, else one that it is sent.
//!
//! A copy is in a file that is removed before it is filled, so none can stay on a disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::link::{AWAITS_BINARY, KERNEL, Link, OWN_BINARY, lock};
use super::protocol::{Reply, Request};
use super::shortage::BOOT_ID;
use super::{Agent, NoReply};
use crate::model::ids::NodeName;

/// A keeper ends by itself after this, even if the run is killed.
const LEASE: Duration = Duration::from_secs(600);

pub const SCRIPT_START: &str = "read -r k";

pub struct Cargo {
    /// Read when a node first lacks it.
    binary: OnceLock<Arc<[u8]>>,
    /// In the name of this run's copies.
    mark: u64,
    copies: Mutex<BTreeMap<NodeName, Holder>>,
}

/// What holds a node's copy open.
#[derive(Clone, Copy)]
enum Holder {
    Agent,
    Keeper { pid: u32 },
}

impl Default for Cargo {
    fn default() -> Self {
        Self { binary: OnceLock::new(), mark: fastrand::u64(..), copies: Mutex::default() }
    }
}

impl Cargo {
    /// `path` is where the node would have its own.
    pub fn start(
        &self,
        shell: &mut Command,
        node: &NodeName,
        path: &str,
        deadline: Duration,
    ) -> Result<Link, NoReply> {
        let link = Link::start_by_script(shell, &self.script(node, path)?, deadline)?;
        let mut copies = lock(&self.copies);
        if link.awaits_binary() || copies.contains_key(node) {
            copies.insert(node.clone(), Holder::Agent);
        }
        drop(copies);
        if link.awaits_binary() {
            link.send_binary(self.binary()?, 3 * deadline).map_err(|why| match why {
                NoReply::ThisHost { .. } => why,
                why => NoReply::CopyFailed { path: path.to_owned(), cause: Box::new(why) },
            })?;
        }
        Ok(link)
    }

    fn binary(&self) -> Result<Arc<[u8]>, NoReply> {
        // Or each of the nodes that ask together would have it read into memory.
        let _alone = lock(&self.copies);
        if let Some(binary) = self.binary.get() {
            return Ok(binary.clone());
        }
        let bytes = std::fs::read(OWN_BINARY).map_err(|error| NoReply::no_binary(&error))?;
        Ok(self.binary.get_or_init(|| bytes.into()).clone())
    }

    /// One line, since a shell may read ahead of the command that it runs.
    fn script(&self, node: &NodeName, path: &str) -> Result<String, NoReply> {
        let size = std::fs::metadata(OWN_BINARY).map_err(|error| NoReply::no_binary(&error))?.len();
        let path = shlex::try_quote(path).unwrap_or_default();
        let run = "exec /proc/self/fd/4 agent";
        let kept = self.take_over(node).map(|taken| format!("{taken} && {run}; "));
        Ok(format!(
            "{SCRIPT_START} <{BOOT_ID}; echo \"{KERNEL}$k\"; {}[ -x {path} ] && exec {path} agent; \
             f=$(mktemp \"${{TMPDIR:-/tmp}}/fabvet-{}.XXXXXX\") && chmod 700 \"$f\" && \
             exec 3>\"$f\" 4<\"$f\" && rm \"$f\" && echo {AWAITS_BINARY} && head -c {size} >&3 && \
             exec 3>&- && {run}; [ -z \"$f\" ] || rm -f \"$f\"; exit 1\n",
            kept.unwrap_or_default(),
            self.mark
        ))
    }

    /// Opens the keeper's copy as descriptor 4, and ends the keeper. Its id may be another's by now,
    /// so the file must be this user's and this run's.
    fn take_over(&self, node: &NodeName) -> Option<String> {
        let Holder::Keeper { pid } = *lock(&self.copies).get(node)? else { return None };
        Some(format!(
            "[ -f /proc/{pid}/fd/0 ] && command exec 4</proc/{pid}/fd/0 && [ -O /proc/self/fd/4 ] && \
             case $(readlink /proc/self/fd/4) in */fabvet-{}.*) kill {pid};; *) false;; esac",
            self.mark
        ))
    }

    /// For an agent that is about to end, on a node that may be needed again.
    pub fn keep(&self, node: &NodeName, agent: &dyn Agent, deadline: Duration) {
        let is_a_copy = lock(&self.copies).contains_key(node);
        if is_a_copy && let Ok(Reply::Kept { pid }) = agent.call(Request::KeepCopy, deadline) {
            lock(&self.copies).insert(node.clone(), Holder::Keeper { pid });
        }
    }

    pub fn nodes_with_keepers(&self) -> Vec<NodeName> {
        let copies = lock(&self.copies);
        let kept = copies.iter().filter(|(_, holder)| matches!(holder, Holder::Keeper { .. }));
        kept.map(|(node, _)| node.clone()).collect()
    }

    pub fn end_keeper(&self, shell: &mut Command, node: &NodeName, deadline: Duration) {
        if let Some(taken) = self.take_over(node) {
            // It starts no agent, so the wait ends when the shell does.
            let _ = Link::start_by_script(shell, &format!("{taken}; exit\n"), deadline);
            lock(&self.copies).remove(node);
        }
    }
}

/// On the node: leaves this binary open in a process that outlasts the agent, and gives its id.
pub fn start_keeper() -> io::Result<u32> {
    let mut sleep = Command::new("sleep");
    sleep.arg(LEASE.as_secs().to_string()).current_dir("/").process_group(0);
    sleep.stdin(File::open(OWN_BINARY)?).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(sleep.spawn()?.id())
}
