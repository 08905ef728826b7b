//! Work that mostly waits, spread over a bounded number of threads.

use std::sync::{Mutex, PoisonError};
use std::thread;

/// The results come in no particular order.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    width: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<_> = items.into_iter().collect();
    let helpers = items.len().min(width).saturating_sub(1);
    let (queue, results) = (Mutex::new(items.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let worker = || {
        while let Some(result) = next().map(&work) {
            results.lock().unwrap_or_else(PoisonError::into_inner).push(result);
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            // A thread that cannot start only makes the rest do more.
            let _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
    results.into_inner().unwrap_or_else(PoisonError::into_inner)
}
