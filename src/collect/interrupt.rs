//! Ctrl-C during probes: the first ends the run and keeps its results, and a second ends fabvet.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static RAISED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Slurm sends TERM at a job's time limit, so that counts too.
pub fn arm() -> std::io::Result<()> {
    let raised = RAISED.get_or_init(Arc::default);
    flag::register_conditional_shutdown(SIGINT, 3, raised.clone())?;
    [SIGINT, SIGTERM]
        .into_iter()
        .try_for_each(|signal| flag::register(signal, raised.clone()).map(drop))
}

pub fn is_raised() -> bool {
    RAISED.get().is_some_and(|raised| raised.load(Ordering::Relaxed))
}

/// Keeps the terminal's Ctrl-C from a child that fabvet will end in good order itself.
pub fn shield(command: &mut Command) -> &mut Command {
    if RAISED.get().is_some() { command.process_group(0) } else { command }
}
