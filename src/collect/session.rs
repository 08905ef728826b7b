//! The agent's side of one probe: a thread that owns the queue pairs and follows requests.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use fabvet_probes::rc::{Session, Spec};
use fabvet_probes::sysfs::Device;

use super::agent::send;
use super::ports;
use super::protocol::{Closing, Failure, Reply, Request};
use crate::model::port::Port;

/// Longer than the kernel caches hw_counters by default.
const COUNTER_LIFESPAN: Duration = Duration::from_millis(20);

pub struct Worker {
    requests: mpsc::Sender<(u64, Request)>,
    stop: Arc<AtomicBool>,
}

impl Worker {
    /// Replies to request `id` with the session's offer.
    pub fn start(
        id: u64,
        device: Device,
        port: u8,
        spec: Spec,
        cpu: Option<usize>,
    ) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let stop = Arc::new(AtomicBool::new(false));
        let worker = Self { requests, stop: stop.clone() };
        thread::Builder::new().spawn(move || match Session::open(&device, port, spec, cpu) {
            Ok(session) => {
                send(id, &Reply::Offer(session.offer().clone()));
                follow(session, &inbox, &stop, || ports::read_counters(&device.port(port)));
            }
            Err(error) => send(id, &Reply::Failed(error.into())),
        })?;
        Ok(worker)
    }

    /// False if the session has ended.
    pub fn pass(&self, id: u64, request: Request) -> bool {
        if matches!(request, Request::Finish { .. }) {
            self.stop.store(true, Ordering::Release);
        }
        self.requests.send((id, request)).is_ok()
    }
}

/// The last reply goes out before the session is dropped, since that can block in the kernel.
fn follow(
    mut session: Session,
    inbox: &mpsc::Receiver<(u64, Request)>,
    stop: &AtomicBool,
    counters: impl Fn() -> Port,
) {
    let failed = |error: fabvet_probes::rc::Error| Reply::Failed(error.into());
    let (mut before, mut served, mut initiates) = (None, Ok(None), false);
    for (id, request) in inbox {
        match request {
            Request::Connect { path, peer, initiator, .. } => {
                (before, initiates) = (Some(counters()), initiator);
                let connected = session.connect(&path, peer);
                let serves = connected.is_ok() && !initiator;
                send(id, &connected.map_or_else(failed, |()| Reply::Done));
                if serves {
                    served = session.serve(stop).map_err(Failure::from);
                }
            }
            Request::Run { .. } => send(id, &session.run(stop).map_or_else(failed, Reply::Ran)),
            _ => {
                thread::sleep(COUNTER_LIFESPAN);
                let closing = Closing {
                    received: served.clone().ok().flatten(),
                    verified: served.and_then(|_| Ok(session.verify(initiates)?)),
                    moved: before.and_then(|before| moved(&before, &counters())),
                };
                return send(id, &Reply::Finished(closing));
            }
        }
    }
}

/// None if no counter could be read both times.
fn moved(before: &Port, after: &Port) -> Option<BTreeMap<String, u64>> {
    let rises = after.all_counters().filter_map(|(name, count)| {
        Some((name.clone(), count.get()?.checked_sub(before.counter(name)?.get()?)?))
    });
    let mut rises = rises.peekable();
    rises.peek().is_some().then(|| rises.filter(|(_, rise)| *rise > 0).collect())
}
