//! The pipes to every child, served by one thread. No read or write blocks, so a frozen node holds
//! up no other.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

use super::inbox::{HELLO_ID, Inbox, Replies};
use super::lock;

/// What a pipe holds. A child gets one read of it before the others get theirs.
const CHUNK: usize = 64 << 10;

pub struct Poller {
    epoll: OwnedFd,
    served: Mutex<HashMap<u64, Weak<Mutex<Pipes>>>>,
}

impl Poller {
    /// Starts its thread the first time that this succeeds.
    pub fn shared() -> io::Result<Arc<Self>> {
        static SHARED: Mutex<Option<Arc<Poller>>> = Mutex::new(None);
        let mut shared = lock(&SHARED);
        if let Some(poller) = &*shared {
            return Ok(poller.clone());
        }
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        let poller = Arc::new(Self { epoll, served: Mutex::default() });
        let own = poller.clone();
        thread::Builder::new().spawn(move || own.serve())?;
        Ok(shared.insert(poller).clone())
    }

    fn serve(&self) {
        let mut events = Vec::with_capacity(256);
        let mut buffer = vec![0; CHUNK];
        loop {
            // Only a signal makes it fail.
            let _ = epoll::wait(&self.epoll, spare_capacity(&mut events), None);
            for event in events.drain(..) {
                let pipes = lock(&self.served).get(&event.data.u64()).and_then(Weak::upgrade);
                if let Some(pipes) = pipes {
                    lock(&pipes).serve(&mut buffer);
                }
            }
        }
    }

    /// Also gives the wait for the hello, which may come at any moment.
    pub fn adopt(self: &Arc<Self>, child: &mut Child) -> io::Result<(Arc<Mutex<Pipes>>, Replies)> {
        static KEYS: AtomicU64 = AtomicU64::new(0);
        let key = KEYS.fetch_add(1, Ordering::Relaxed);
        let shared = Arc::new(Mutex::new(Pipes {
            poller: self.clone(),
            key,
            input: None,
            output: None,
            errors: None,
            outbox: VecDeque::new(),
            written: 0,
            inbox: Inbox::default(),
        }));
        lock(&self.served).insert(key, Arc::downgrade(&shared));
        let mut pipes = lock(&shared);
        // An empty pipe can always be written to, so only a change to that is an event.
        pipes.input =
            Some(self.watch(child.stdin.take(), key, EventFlags::OUT | EventFlags::ET)?);
        pipes.output = Some(self.watch(child.stdout.take(), key, EventFlags::IN)?);
        pipes.errors = Some(self.watch(child.stderr.take(), key, EventFlags::IN)?);
        let hello = pipes.inbox.expect(HELLO_ID);
        drop(pipes);
        Ok((shared, hello))
    }

    fn watch<P: AsFd>(
        self: &Arc<Self>,
        pipe: Option<P>,
        key: u64,
        events: EventFlags,
    ) -> io::Result<Watched<P>> {
        let pipe = pipe.ok_or(ErrorKind::BrokenPipe)?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        epoll::add(&self.epoll, &pipe, EventData::new_u64(key), events)?;
        Ok(Watched { pipe, poller: self.clone() })
    }
}

struct Watched<P: AsFd> {
    pipe: P,
    poller: Arc<Poller>,
}

/// Closing is not enough while a child that is starting has a copy of the descriptor.
impl<P: AsFd> Drop for Watched<P> {
    fn drop(&mut self) {
        let _ = epoll::delete(&self.poller.epoll, &self.pipe);
    }
}

/// Those of one child. Each is None once it is closed.
pub struct Pipes {
    poller: Arc<Poller>,
    key: u64,
    input: Option<Watched<ChildStdin>>,
    output: Option<Watched<ChildStdout>>,
    errors: Option<Watched<ChildStderr>>,
    outbox: VecDeque<Arc<[u8]>>,
    /// Of the first in the outbox.
    written: usize,
    pub inbox: Inbox,
}

impl Pipes {
    pub fn send(&mut self, bytes: Arc<[u8]>) {
        self.outbox.push_back(bytes);
        self.flush();
    }

    /// An agent ends when its input does.
    pub fn close_input(&mut self) {
        self.input = None;
        self.outbox.clear();
    }

    pub fn may_still_complain(&self) -> bool {
        self.errors.is_some()
    }

    fn flush(&mut self) {
        while let Some(bytes) = self.outbox.front() {
            let rest = &bytes[self.written..];
            match self.input.as_mut().map(|input| input.pipe.write(rest)) {
                Some(Ok(length)) if length < rest.len() => self.written += length,
                Some(Ok(_)) => {
                    self.outbox.pop_front();
                    self.written = 0;
                }
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => return,
                Some(Err(_)) | None => self.close_input(),
            }
        }
    }

    fn serve(&mut self, buffer: &mut [u8]) {
        self.flush();
        self.inbox.take_errors(read(&mut self.errors, buffer));
        if let Err(reason) = self.inbox.take_output(read(&mut self.output, buffer)) {
            self.inbox.fail(reason);
            self.output = None;
        }
        if self.output.is_none() {
            self.inbox.close();
        }
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        lock(&self.poller.served).remove(&self.key);
    }
}

/// What the pipe holds now. One that has ended is closed.
fn read<'b, P: AsFd + Read>(pipe: &mut Option<Watched<P>>, buffer: &'b mut [u8]) -> &'b [u8] {
    match pipe.as_mut().map(|watched| watched.pipe.read(buffer)) {
        Some(Ok(length @ 1..)) => return &buffer[..length],
        Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
        Some(_) | None => *pipe = None,
    }
    &[]
}
