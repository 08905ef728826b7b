//! The caller's end of the stream to an agent, which runs as a child process or behind one. It costs
//! three descriptors and no thread.

mod inbox;
mod pipes;

use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::program::{self, last_line};
use super::protocol::{Reply, Request, line};
use super::wait::wait_until;
use super::{Agent, NoReply, Pending, interrupt, shortage};
use crate::model::room::HostLimit;
pub use inbox::{AWAITS_BINARY, KERNEL};
use inbox::{HELLO_ID, Replies};
use pipes::{Pipes, Poller};

/// This path can be run even when the binary has been replaced or removed.
pub const OWN_BINARY: &str = "/proc/self/exe";
const PING_DEADLINE: Duration = Duration::from_secs(3);
/// How long an agent gets to end by itself.
const GRACE: Duration = Duration::from_secs(1);
/// How often a wait looks for Ctrl-C, and how long a call may take after it.
const GLANCE: Duration = Duration::from_millis(250);

pub struct Link {
    program: String,
    child: Mutex<Child>,
    pipes: Arc<Mutex<Pipes>>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn cannot_start(program: &str, error: &io::Error) -> NoReply {
    NoReply::ThisHost {
        limit: shortage::of_error(error).unwrap_or(HostLimit::Launcher),
        cause: format!("cannot start {program}: {error}"),
    }
}

impl Link {
    pub fn start(command: &mut Command, deadline: Duration) -> Result<Self, NoReply> {
        let (link, hello) = Self::spawn(command)?;
        link.await_hello(&hello, deadline)?;
        Ok(link)
    }

    /// Gives a shell its script. Unless that starts an agent, it asks for the binary.
    pub fn start_by_script(
        shell: &mut Command,
        script: &str,
        deadline: Duration,
    ) -> Result<Self, NoReply> {
        let (link, hello) = Self::spawn(shell)?;
        lock(&link.pipes).send(script.as_bytes().into());
        link.await_hello(&hello, deadline)?;
        Ok(link)
    }

    pub fn awaits_binary(&self) -> bool {
        !lock(&self.pipes).inbox.is_greeted
    }

    pub fn send_binary(&self, binary: Arc<[u8]>, deadline: Duration) -> Result<(), NoReply> {
        let mut pipes = lock(&self.pipes);
        let hello = pipes.inbox.expect(HELLO_ID);
        pipes.send(binary);
        drop(pipes);
        self.await_hello(&hello, deadline)
    }

    /// The program's arguments stay out of the log, since a launcher's may hold a token.
    fn await_hello(&self, hello: &Replies, deadline: Duration) -> Result<(), NoReply> {
        let start = Instant::now();
        self.receive(hello, start, deadline, interrupt::is_raised)
            .map_err(|why| lock(&self.pipes).inbox.lack_of_this_host().unwrap_or(why))?;
        if log::log_enabled!(log::Level::Debug) && !self.awaits_binary() {
            log::debug!("{} started an agent in {:?}", self.program, start.elapsed());
            self.log_as("child");
            let _ = self.post(&Request::Log);
        }
        Ok(())
    }

    pub fn log_as(&self, name: &str) {
        name.clone_into(&mut lock(&self.pipes).inbox.name);
    }

    /// Another agent on this node, for work that can hang or crash.
    pub fn child(deadline: Duration) -> Result<Self, NoReply> {
        Self::child_by(&mut Command::new(OWN_BINARY), deadline)
    }

    /// The same, by a command for this binary that has an environment of its own.
    pub fn child_by(command: &mut Command, deadline: Duration) -> Result<Self, NoReply> {
        let mut link = Self::start(command.arg("agent"), deadline)?;
        link.program = "its process".into();
        Ok(link)
    }

    fn spawn(command: &mut Command) -> Result<(Self, Replies), NoReply> {
        /// A child takes eight descriptors while it starts, so one starts at a time.
        static STARTING: Mutex<()> = Mutex::new(());
        let path = command.get_program().to_string_lossy();
        let program = path.rsplit('/').next().unwrap_or_default().to_owned();
        shortage::own_kernel();
        let poller = Poller::shared().map_err(|error| cannot_start(&program, &error))?;
        let starting = lock(&STARTING);
        let child = interrupt::shield(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        drop(starting);
        let mut child = child.map_err(|error| cannot_start(&program, &error))?;
        match poller.adopt(&mut child) {
            Ok((pipes, hello)) => Ok((Self { program, child: Mutex::new(child), pipes }, hello)),
            Err(error) => {
                program::end(&mut child, GRACE);
                Err(cannot_start(&program, &error))
            }
        }
    }

    fn post(&self, request: &Request) -> Result<Replies, NoReply> {
        let mut pipes = lock(&self.pipes);
        pipes.inbox.last_id += 1;
        let id = pipes.inbox.last_id;
        if !pipes.inbox.is_closed() {
            pipes.send(line(id, request).map_err(NoReply::stream)?.into());
        }
        Ok(pipes.inbox.expect(id))
    }

    /// `is_called_off` ends the wait early.
    fn receive(
        &self,
        reply: &Replies,
        start: Instant,
        deadline: Duration,
        is_called_off: fn() -> bool,
    ) -> Result<Reply, NoReply> {
        loop {
            let allowed = if is_called_off() { deadline.min(GLANCE) } else { deadline };
            match reply.recv_timeout(allowed.saturating_sub(start.elapsed()).min(GLANCE)) {
                Ok(reply) => return reply,
                Err(_) if is_called_off() => return Err(NoReply::Interrupted),
                Err(RecvTimeoutError::Disconnected) => return Err(self.why_it_ended()),
                Err(_) if start.elapsed() >= deadline => {
                    return Err(NoReply::TimedOut(deadline));
                }
                Err(_) => {}
            }
        }
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().ok().flatten()
    }

    fn why_it_ended(&self) -> NoReply {
        if let Some(reason) = &lock(&self.pipes).inbox.failure {
            return reason.clone();
        }
        wait_until(GRACE, || {
            self.exit_status().is_some() && !lock(&self.pipes).may_still_complain()
        });
        let status = self.exit_status();
        let complaint = lock(&self.pipes).inbox.complaint();
        // After the cause, srun adds a line that only gives the task's exit code.
        let is_of_exit = self.program == "srun" && complaint.contains("Exited with exit code");
        let before = complaint.trim_end().rsplit_once('\n').filter(|_| is_of_exit);
        let cause = complaint
            .lines()
            .find(|line| line.contains("execve"))
            .or(before.and_then(|(lines, _)| last_line(lines)))
            .or(last_line(&complaint));
        NoReply::Ended { program: self.program.clone(), status, cause: cause.map(String::from) }
    }

    /// If the agent still answers a ping, only one call is stuck and the link stays. Otherwise the
    /// link is ended, so that later calls fail without waiting.
    fn end_if_silent(&self, reason: &NoReply, patience: Duration) {
        let pong = self.post(&Request::Ping);
        match pong
            .and_then(|pong| self.receive(&pong, Instant::now(), patience, interrupt::is_raised))
        {
            Ok(_) | Err(NoReply::ThisHost { .. }) => {}
            Err(_) => lock(&self.pipes).inbox.fail(reason.clone()),
        }
    }
}

impl Agent for Link {
    fn start(&self, request: Request, deadline: Duration) -> Pending<'_> {
        let start = Instant::now();
        let posted = self.post(&request);
        // After Ctrl-C, a coordinator still has results to hand over.
        let is_called_off =
            if matches!(request, Request::Group(_)) { || false } else { interrupt::is_raised };
        Box::new(move || {
            let reply = self.receive(&posted?, start, deadline, is_called_off);
            if log::log_enabled!(log::Level::Debug) {
                let outcome = reply.as_ref().map_or_else(NoReply::to_string, kind_of);
                let name = lock(&self.pipes).inbox.name.clone();
                log::debug!(
                    "{name}: {} gave {outcome} in {:?}",
                    kind_of(&request),
                    start.elapsed()
                );
            }
            reply.inspect_err(|reason| self.end_if_silent(reason, PING_DEADLINE.min(deadline)))
        })
    }

    fn take_shortage(&self) -> Option<NoReply> {
        lock(&self.pipes).inbox.exhausted.take()
    }
}

/// The name of a request's or a reply's case. What it holds can be a key to memory.
fn kind_of(message: &impl std::fmt::Debug) -> String {
    format!("{message:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

impl Drop for Link {
    fn drop(&mut self) {
        lock(&self.pipes).close_input();
        program::end(&mut lock(&self.child), GRACE);
    }
}

#[cfg(any(test, fuzzing))]
pub fn deliver_to_nobody(output: &[u8]) {
    let mut inbox = inbox::Inbox::default();
    inbox.take_errors(output);
    let _ = inbox.take_output(output);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::protocol::HELLO;
    use crate::model::VERSION;

    const DEADLINE: Duration = Duration::from_secs(60);

    fn stand_in(script: &str) -> Link {
        let script = format!("echo {HELLO}{VERSION}; {script}");
        Link::start(Command::new("sh").args(["-c", &script]), DEADLINE).unwrap()
    }

    #[test]
    fn a_reply_of_megabytes_arrives_beside_a_child_that_never_reads_and_one_that_never_stops() {
        let deaf = stand_in("exec sleep 60");
        lock(&deaf.pipes).send(vec![0; 1 << 20].into());
        let _noisy = stand_in("exec yes >&2");
        let link = stand_in(
            r#"read -r line; printf '[1,{"Failed":{"of_fabric":false,"text":"'
               head -c 5000000 /dev/zero | tr '\0' x; echo '"}}]'"#,
        );
        let reply = link.call(Request::Ping, DEADLINE);
        assert!(matches!(reply, Ok(Reply::Failed(failure)) if failure.text.len() == 5_000_000));
    }
}
