//! Timed copies between two buffers. The GPU times them itself, and has work queued throughout.

use std::collections::VecDeque;
use std::ffi::c_uint;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use super::library::{Handle, Library};
use super::{Code, Error, Memory};

/// Not measured: they wake sleeping links, and let the host get ahead of the GPU.
const WARM_UP_COPIES: usize = 4;
const COPIES_IN_BATCH: usize = 16;
const BATCHES: usize = 3;
/// A long run keeps this many queued, which is 80 ms of work at the default size.
const BATCHES_AHEAD: usize = 16;
const POLL_EVERY: Duration = Duration::from_micros(200);
const NON_BLOCKING: c_uint = 1;

#[derive(Clone, Copy)]
pub enum Direction {
    Write,
    Read,
}

/// The GPU of `own` copies to or from `remote`, for at least `length`. Gives the median rate of the
/// batches, in decimal gigabytes a second.
pub fn timed(
    own: &Memory,
    remote: &Memory,
    direction: Direction,
    length: Duration,
) -> Result<f64, Error> {
    let [to, from] = match direction {
        Direction::Write => [remote, own],
        Direction::Read => [own, remote],
    };
    let stream = Stream::new(own.gpu.enter()?, to, from)?;
    let start = Instant::now();
    let mut marks = VecDeque::from([stream.enqueue(WARM_UP_COPIES)?]);
    for _ in 0..if length.is_zero() { BATCHES } else { BATCHES_AHEAD } {
        marks.push_back(stream.enqueue(COPIES_IN_BATCH)?);
    }
    let mut seconds = Vec::new();
    while start.elapsed() < length {
        wait_for(|| marks[1].query())?;
        seconds.push(marks[1].seconds_since(&marks[0])?);
        marks.pop_front();
        marks.push_back(stream.enqueue(COPIES_IN_BATCH)?);
    }
    wait_for(|| stream.query())?;
    for (earlier, later) in marks.iter().zip(marks.iter().skip(1)) {
        seconds.push(later.seconds_since(earlier)?);
    }
    seconds.sort_by(f64::total_cmp);
    let rate = (COPIES_IN_BATCH * stream.bytes) as f64 / 1e9 / seconds[seconds.len() / 2];
    let is_possible = rate.is_finite() && rate > 0.0;
    is_possible.then_some(rate).ok_or(Error::Impossible("the copies took no time"))
}

/// The caller's deadline ends a wait that never does.
fn wait_for(query: impl Fn() -> Result<(), Error>) -> Result<(), Error> {
    loop {
        match query() {
            Err(error) if error.code() == Some(Code::NOT_READY) => std::thread::sleep(POLL_EVERY),
            done => return done,
        }
    }
}

struct Stream<'a> {
    lib: &'static Library,
    raw: Handle,
    to: &'a Memory,
    from: &'a Memory,
    bytes: usize,
}

impl<'a> Stream<'a> {
    fn new(lib: &'static Library, to: &'a Memory, from: &'a Memory) -> Result<Self, Error> {
        let mut raw = null_mut();
        // SAFETY: a pointer to a local of the declared type.
        lib.create_stream.with(|call| unsafe { call(&mut raw, NON_BLOCKING) })?;
        Ok(Self { lib, raw, to, from, bytes: to.bytes().min(from.bytes()) })
    }

    /// Gives an event that marks their end.
    fn enqueue(&self, copies: usize) -> Result<Event, Error> {
        let to = self.to.address();
        let from = self.from.address();
        for _ in 0..copies {
            // SAFETY: a live stream, and two GPU buffers that each hold this many bytes.
            self.lib.copy.with(|call| unsafe { call(to, from, self.bytes, self.raw) })?;
        }
        let event = Event::new(self.lib)?;
        // SAFETY: a live event and a live stream.
        self.lib.record_event.with(|call| unsafe { call(event.raw, self.raw) })?;
        Ok(event)
    }

    fn query(&self) -> Result<(), Error> {
        // SAFETY: a live stream.
        self.lib.query_stream.with(|call| unsafe { call(self.raw) })
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        // SAFETY: a live stream, destroyed once.
        let _ = self.lib.destroy_stream.with(|call| unsafe { call(self.raw) });
    }
}

struct Event {
    lib: &'static Library,
    raw: Handle,
}

impl Event {
    fn new(lib: &'static Library) -> Result<Self, Error> {
        let mut raw = null_mut();
        // SAFETY: a pointer to a local of the declared type.
        lib.create_event.with(|call| unsafe { call(&mut raw, 0) })?;
        Ok(Self { lib, raw })
    }

    fn query(&self) -> Result<(), Error> {
        // SAFETY: a live event.
        self.lib.query_event.with(|call| unsafe { call(self.raw) })
    }

    fn seconds_since(&self, earlier: &Self) -> Result<f64, Error> {
        let mut milliseconds = 0.0;
        // SAFETY: a pointer to a local of the declared type, and two live events.
        self.lib.elapsed.with(|call| unsafe { call(&mut milliseconds, earlier.raw, self.raw) })?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: a live event, destroyed once.
        let _ = self.lib.destroy_event.with(|call| unsafe { call(self.raw) });
    }
}
