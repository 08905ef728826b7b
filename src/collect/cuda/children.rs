//! The agent's side: it keeps a process for each GPU, and ends one that fails or overstays.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::collect::Agent;
use crate::collect::link::Link;
use crate::collect::protocol::steps::{Outcome, Task};
use crate::collect::protocol::{Reply, Request};
use crate::model::copy::CopyErrorKind::{Crashed, Hung};
use crate::model::text::span;

/// By the GPU's index. A process is out of the map while it works.
#[derive(Clone, Default)]
pub struct Children(Arc<Mutex<BTreeMap<u32, Link>>>);

impl Children {
    fn with<T>(&self, work: impl FnOnce(&mut BTreeMap<u32, Link>) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// After some errors a context is of no more use, so any error ends the process.
    pub fn run(&self, task: Task, patience: Duration) -> Outcome {
        let index = task.index;
        let doing = task.step.doing();
        let deadline = patience + task.step.length();
        let kept = self.with(|children| children.remove(&index));
        let child = match kept.map_or_else(|| Link::child(patience), Ok) {
            Ok(child) => child,
            Err(why) => return Outcome::Failed(Crashed, why.to_string()),
        };
        let start = Instant::now();
        match child.call(Request::Cuda(task), deadline) {
            Ok(Reply::Gpu(failed @ Outcome::Failed(..))) => failed,
            Ok(Reply::Gpu(outcome)) => {
                self.with(|children| children.insert(index, child));
                outcome
            }
            Ok(other) => Outcome::Failed(Crashed, format!("unexpected reply {other:?}")),
            Err(_) if start.elapsed() >= deadline => {
                Outcome::Failed(Hung, format!("CUDA hung for {} while {doing}", span(patience)))
            }
            Err(why) => Outcome::Failed(Crashed, format!("CUDA crashed while {doing}: {why}")),
        }
    }

    /// Ends them all, which frees the GPUs.
    pub fn release(&self) {
        thread::scope(|scope| {
            for child in self.with(std::mem::take).into_values() {
                let _ = thread::Builder::new().spawn_scoped(scope, move || drop(child));
            }
        });
    }
}
