//! The agent: serves requests from standard input until it ends.

use std::collections::HashMap;
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};

use super::cuda::children::Children;
use super::cuda::shared::SharedProcesses;
use super::cuda::{nearest, worker};
use super::link::Link;
use super::protocol::group::{GroupReply, GroupRequest};
use super::protocol::{Failure, HELLO, Places, Reply, Request, read_line, send};
use super::session::Worker;
use super::usage::Watcher;
use super::wait::wait_until;
use super::{
    Agent, NoReply, agent_log, cargo, gpus, host, imex, inspect, peers, phy, ports, shortage,
};
use crate::model::VERSION;
use crate::model::room::HostLimit;
use crate::model::value::Value;
use crate::store::state;

/// After that, the end of the process frees a GPU's memory.
const TIME_TO_FREE: Duration = Duration::from_millis(800);
/// What NVML's process gets beyond its own wait, to say what it has read.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// `coordinate` answers a run that gives this agent a group of other nodes.
pub fn serve(mut coordinate: impl FnMut(GroupRequest) -> GroupReply) -> io::Result<()> {
    // The first newline ends whatever the remote shell left unfinished.
    io::stdout().write_all(format!("\n{HELLO}{VERSION}\n").as_bytes())?;
    shortage::own_kernel();
    let mut sessions = HashMap::<u64, Worker>::new();
    let children = Children::default();
    let processes = SharedProcesses::default();
    let watcher = Watcher::default();
    let mut cuda = None;
    let mut in_cuda = Vec::new();
    let mut input = io::stdin().lock();
    while let Some(text) = read_line(&mut input)? {
        // A launcher that starts the agent whatever it is asked passes on the script for a shell.
        if text.starts_with(cargo::SCRIPT_START.as_bytes()) {
            continue;
        }
        let text = str::from_utf8(&text).map_err(io::Error::other)?;
        let (id, request): (u64, Request) = serde_json::from_str(text)?;
        let started = match request {
            Request::Ping => aside(id, || Reply::Done),
            Request::KeepCopy => cargo::start_keeper().map(|pid| send(id, &Reply::Kept { pid })),
            Request::Group(request) => {
                send(id, &Reply::Group(coordinate(request)));
                Ok(())
            }
            Request::Log => {
                agent_log::start();
                Ok(())
            }
            Request::Inspect { places, state_folder, may_open_umad } => aside(id, move || {
                Reply::Inspected(Box::new(inspect::inspect(&places, &state_folder, may_open_umad)))
            }),
            Request::AskPeer(places, question, deadline) => {
                aside(id, move || Reply::Printed(peers::ask(&question, &places.sysfs, deadline)))
            }
            Request::ReadPorts(places) => aside(id, move || {
                Reply::Ports(
                    host::boot(places.root()),
                    host::read(places.root()),
                    ports::read_sysfs(&places.sysfs),
                )
            }),
            Request::ReadGpus(places, deadline) => {
                aside(id, move || gpus_in_child(places, deadline))
            }
            Request::ReadNvml(places, wait) => aside(id, move || match gpus::read(places, wait) {
                Ok(gpus) => Reply::Gpus(None, gpus),
                Err(error) => failed(&error),
            }),
            Request::ReadUse(watch) => {
                let watcher = watcher.clone();
                let held = children.gpus();
                aside(id, move || Reply::Use(watcher.look(&watch, &held)))
            }
            Request::ReadProcesses(places) => {
                aside(id, move || Reply::Processes(gpus::processes(&places)))
            }
            Request::ReadImex(places, deadline) => aside(id, move || {
                Reply::Imex(host::read(places.root()), imex::read(places.root(), deadline))
            }),
            Request::ReadPhy(places, deadline) => aside(id, move || {
                Reply::Phy(host::boot(places.root()), phy::read(&places.sysfs, deadline))
            }),
            Request::ReadState(folder, node) => {
                aside(id, move || match state::peek(&folder, &node) {
                    Ok(memory) => Reply::State(memory.map(Box::new)),
                    Err(error) => Reply::Failed(Failure::local(error)),
                })
            }
            Request::CanProbe => aside(id, || match fabvet_probes::rc::available() {
                Ok(()) => Reply::Done,
                Err(error) => Reply::Failed(error.into()),
            }),
            Request::OnGpu(task, patience) => {
                let children = children.clone();
                aside(id, move || Reply::Gpu(children.run(task, patience)))
            }
            Request::Cuda(task) => cuda
                .take()
                .map_or_else(worker::Worker::start, Ok)
                .and_then(|worker| cuda.insert(worker).pass(id, task)),
            Request::ReleaseGpus => {
                let children = children.clone();
                aside(id, move || {
                    children.release();
                    Reply::Done
                })
            }
            Request::PairGpus { places, devices, gpus } => {
                aside(id, move || Reply::Paired(nearest::pair_up(&places.sysfs, &devices, &gpus)))
            }
            Request::Prepare(end) => {
                let session = end.session;
                let is_on_gpu = end.gpu.is_some();
                Worker::start(id, end).map(|(worker, thread)| {
                    sessions.insert(session, worker);
                    in_cuda.extend(is_on_gpu.then_some(thread));
                })
            }
            Request::PrepareApart(end, patience) => {
                let session = end.session;
                Worker::apart(id, end, processes.clone(), patience)
                    .map(|worker| _ = sessions.insert(session, worker))
            }
            Request::Connect { session, .. } | Request::Run { session } => {
                pass(sessions.get(&session), id, request)
            }
            Request::Finish { session } => pass(sessions.remove(&session).as_ref(), id, request),
        };
        if let Err(error) = started {
            send(id, &failed(&error));
        }
    }
    children.release();
    drop(sessions);
    in_cuda.extend(cuda.map(worker::Worker::finish));
    leave_cuda(&in_cuda)
}

/// The driver's exit handlers must not run beside a thread that is still in it.
fn leave_cuda(threads: &[thread::JoinHandle<()>]) -> io::Result<()> {
    if !wait_until(TIME_TO_FREE, || threads.iter().all(thread::JoinHandle::is_finished)) {
        kill_process(getpid(), Signal::KILL)?;
    }
    Ok(())
}

/// Answers request `id` from a thread of its own, so that work which hangs holds up no other.
fn aside(id: u64, work: impl FnOnce() -> Reply + Send + 'static) -> io::Result<()> {
    thread::Builder::new().spawn(move || send(id, &work())).map(drop)
}

fn pass(worker: Option<&Worker>, id: u64, request: Request) -> io::Result<()> {
    let passed = worker.is_some_and(|worker| worker.pass(id, request));
    if passed { Ok(()) } else { Err(io::Error::other("the probe's session has ended")) }
}

fn failed(error: &io::Error) -> Reply {
    match shortage::of_error(error) {
        Some(limit) => exhausted(limit, error.to_string()),
        None => Reply::Failed(Failure::local(error)),
    }
}

fn exhausted(limit: HostLimit, cause: String) -> Reply {
    Reply::Exhausted { kernel: shortage::own_kernel().into(), limit, cause }
}

/// NVML can hang or crash, and must not take the ports and probes with it.
fn gpus_in_child(places: Places, deadline: Duration) -> Reply {
    let boot = host::boot(places.root());
    let request = Request::ReadNvml(places, deadline);
    let reply =
        Link::child(deadline).and_then(|child| child.call(request, deadline + TIME_TO_ANSWER));
    let gpus = match reply {
        Ok(Reply::Gpus(_, gpus)) => gpus.map(gpus::with_fabric_manager),
        Ok(other) => Value::Unreadable(format!("NVML: unexpected reply {other:?}")),
        Err(NoReply::ThisHost { limit, cause }) if limit.is_freed_by_disconnecting() => {
            return exhausted(limit, cause);
        }
        Err(reason) => Value::Unreadable(format!("NVML: {reason}")),
    };
    Reply::Gpus(boot, gpus)
}
