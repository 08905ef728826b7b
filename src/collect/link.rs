//! The caller's end of the stream to an agent, which runs as a child process or behind one.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::Agent;
use super::protocol::{HELLO, Reply, Request, line, read_line};
use crate::model::VERSION;
use crate::model::text::span;

/// The hello is delivered as the reply to this id.
const HELLO_ID: u64 = 0;
const PING_DEADLINE: Duration = Duration::from_secs(3);
/// How long an agent gets to end by itself. One that is stuck in the kernel is abandoned.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: HashMap<u64, mpsc::Sender<Reply>>,
    /// Set once no reply can come. Empty if the stream simply ended.
    ended: Option<String>,
    /// The last of standard error, and whether that is all of it.
    complaint: (Vec<u8>, bool),
}

pub struct Link {
    program: String,
    child: Mutex<Child>,
    /// To a thread of its own, since writing to a frozen node can block.
    requests: Option<mpsc::Sender<Vec<u8>>>,
    state: Arc<Mutex<State>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Polls until `done` or the deadline.
pub fn wait_until(deadline: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(2));
    }
    true
}

impl Link {
    pub fn start(command: &mut Command, deadline: Duration) -> Result<Self, String> {
        let program = command
            .get_program()
            .to_string_lossy()
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned();
        let cannot_start = |error| format!("cannot start {program}: {error}");
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = Mutex::new(child.map_err(cannot_start)?);
        let (greeted, hello) = mpsc::channel();
        let state = State { waiting: HashMap::from([(HELLO_ID, greeted)]), ..State::default() };
        let mut link = Self {
            program: program.clone(),
            child,
            requests: None,
            state: Arc::new(Mutex::new(state)),
        };
        link.start_threads().map_err(cannot_start)?;
        link.receive(&hello, deadline).map(|_| link)
    }

    fn start_threads(&mut self) -> io::Result<()> {
        let mut child = lock(&self.child);
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut input), Some(output), Some(errors)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (requests, outbox) = mpsc::channel::<Vec<u8>>();
        self.requests = Some(requests);
        thread::Builder::new()
            .spawn(move || outbox.iter().try_for_each(|line| input.write_all(&line)))?;
        let state = self.state.clone();
        thread::Builder::new().spawn(move || {
            let reason = deliver_replies(output, &state).err().map(|error| error.to_string());
            end(&state, reason.unwrap_or_default());
        })?;
        let state = self.state.clone();
        thread::Builder::new().spawn(move || keep_complaint(errors, &state)).map(drop)
    }

    fn ask(&self, request: &Request, deadline: Duration) -> Result<Reply, String> {
        let (replied, reply) = mpsc::channel();
        let mut state = lock(&self.state);
        if let (None, Some(requests)) = (&state.ended, &self.requests) {
            state.last_id += 1;
            let id = state.last_id;
            let _ = requests.send(line(id, request).map_err(|error| error.to_string())?);
            state.waiting.insert(id, replied);
        } else {
            drop(replied);
        }
        drop(state);
        self.receive(&reply, deadline)
    }

    fn receive(&self, reply: &mpsc::Receiver<Reply>, deadline: Duration) -> Result<Reply, String> {
        reply.recv_timeout(deadline).map_err(|error| match error {
            RecvTimeoutError::Timeout => format!("timed out after {}", span(deadline)),
            RecvTimeoutError::Disconnected => self.why_it_ended(),
        })
    }

    fn why_it_ended(&self) -> String {
        if let Some(reason) = lock(&self.state).ended.clone().filter(|reason| !reason.is_empty()) {
            return reason;
        }
        let status = || lock(&self.child).try_wait().ok().flatten();
        wait_until(GRACE, || status().is_some() && lock(&self.state).complaint.1);
        let status = status()
            .map_or("closed its output".to_owned(), |status| format!("ended with {status}"));
        let complaint = String::from_utf8_lossy(&lock(&self.state).complaint.0).into_owned();
        let last_line = complaint.lines().rfind(|line| !line.trim().is_empty());
        format!(
            "{} {status}{}",
            self.program,
            last_line.map(|line| format!(": {}", line.trim())).unwrap_or_default()
        )
    }
}

impl Agent for Link {
    fn call(&self, request: Request, deadline: Duration) -> Result<Reply, String> {
        self.ask(&request, deadline).inspect_err(|reason| {
            // One stuck call spares the node's other ports. A frozen node is not waited for again.
            if self.ask(&Request::Ping, PING_DEADLINE.min(deadline)).is_err() {
                end(&self.state, reason.clone());
            }
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.requests = None;
        let mut child = lock(&self.child);
        if !wait_until(GRACE, || !matches!(child.try_wait(), Ok(None))) {
            let _ = child.kill();
            wait_until(GRACE / 10, || !matches!(child.try_wait(), Ok(None)));
        }
    }
}

fn end(state: &Mutex<State>, reason: String) {
    let mut state = lock(state);
    state.ended.get_or_insert(reason);
    state.waiting.clear();
}

fn deliver_replies(output: impl Read, state: &Mutex<State>) -> io::Result<()> {
    let mut output = BufReader::new(output);
    let mut greeted = false;
    while let Some(line) = read_line(&mut output)? {
        let (id, reply) = if greeted {
            // Whatever is not a reply was printed by a shell or a library.
            let Ok(message) = serde_json::from_slice::<(u64, Reply)>(&line) else { continue };
            message
        } else {
            let line = String::from_utf8_lossy(&line);
            match line.find("fabvet-agent/").map(|start| line[start..].trim_end()) {
                None => continue,
                Some(hello) if hello.strip_prefix(HELLO) == Some(VERSION) => {
                    (HELLO_ID, Reply::Done)
                }
                Some(hello) => {
                    let hello: String = hello.chars().take(60).collect();
                    return Err(io::Error::other(format!(
                        "version mismatch: it runs {hello}, and this is {HELLO}{VERSION}"
                    )));
                }
            }
        };
        greeted = true;
        if let Some(caller) = lock(state).waiting.remove(&id) {
            let _ = caller.send(reply);
        }
    }
    Ok(())
}

fn keep_complaint(mut errors: impl Read, state: &Mutex<State>) {
    const KEPT: usize = 400;
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = errors.read(&mut buffer) {
        let tail = &mut lock(state).complaint.0;
        tail.extend(&buffer[..length]);
        tail.drain(..tail.len().saturating_sub(KEPT));
    }
    lock(state).complaint.1 = true;
}
