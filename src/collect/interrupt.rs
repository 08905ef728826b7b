//! Ctrl-C, TERM and HUP. During probes the first ends the run and keeps its results. Otherwise
//! fabvet ends at once, but leaves no child and no half-written file.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::descendants;
use super::wait::wait_until;
use crate::store::write::WRITING;

/// Enough for srun to cancel its step.
const GRACE: Duration = Duration::from_secs(1);
/// A file system that hangs must not make fabvet deaf to Ctrl-C.
const WRITE_WAIT: Duration = Duration::from_secs(5);

static KEEPS_RESULTS: AtomicBool = AtomicBool::new(false);
static RAISED: AtomicBool = AtomicBool::new(false);
static STOPPING: AtomicBool = AtomicBool::new(false);
static SPARED: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// `exit` ends the program after a second Ctrl-C during probes.
pub fn watch(exit: fn()) -> std::io::Result<()> {
    let hangup = (!ignores_hangup()).then_some(SIGHUP);
    let signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    std::thread::Builder::new().spawn(move || handle(signals, exit)).map(drop)
}

/// Under nohup, a run is meant to outlast its terminal.
fn ignores_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_none_or(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}

fn handle(mut signals: Signals, exit: fn()) {
    for signal in signals.forever() {
        if !KEEPS_RESULTS.load(SeqCst) {
            stop(|| _ = signal_hook::low_level::emulate_default_handler(signal));
        } else if RAISED.swap(true, SeqCst) && signal == SIGINT {
            stop(exit);
        }
    }
}

/// Lets a write finish and no other begin, ends every process that this one started, and exits.
pub fn stop(exit: impl FnOnce()) {
    STOPPING.store(true, SeqCst);
    let mut no_more_writes = None;
    wait_until(WRITE_WAIT, || {
        no_more_writes = WRITING.try_lock().ok();
        no_more_writes.is_some()
    });
    let mut started = descendants::of(getpid());
    descendants::signal(&unspared(&started), Signal::TERM);
    wait_until(GRACE, || !started.iter().any(descendants::is_running));
    started.extend(descendants::of(getpid()));
    descendants::signal(&unspared(&started), Signal::KILL);
    exit();
}

fn unspared(processes: &[Pid]) -> Vec<Pid> {
    let spared = SPARED.lock().unwrap_or_else(PoisonError::into_inner);
    processes.iter().filter(|process| !spared.contains(process)).copied().collect()
}

/// `stop` ends this child's own children, and leaves it to end by itself after them.
pub fn spare(child: Pid) {
    SPARED.lock().unwrap_or_else(PoisonError::into_inner).push(child);
}

/// Never returns once `stop` has begun, so that nothing is started or reported meanwhile.
pub fn halt_if_stopping() {
    while STOPPING.load(SeqCst) {
        std::thread::park();
    }
}

/// From now on a signal ends the run in good order. Slurm sends TERM at a job's time limit.
pub fn keep_results() {
    KEEPS_RESULTS.store(true, SeqCst);
}

/// For a group's coordinator, which hears of Ctrl-C from its run.
pub fn raise() {
    RAISED.store(true, SeqCst);
}

pub fn is_raised() -> bool {
    RAISED.load(SeqCst)
}

/// Keeps the terminal's Ctrl-C from a child that fabvet will end in good order itself.
pub fn shield(command: &mut Command) -> &mut Command {
    halt_if_stopping();
    if KEEPS_RESULTS.load(SeqCst) { command.process_group(0) } else { command }
}
