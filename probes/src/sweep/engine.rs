//! Keeps many requests in flight. It does no I/O and has no clock: jobs, datagrams and times come
//! in, and datagrams to send and answers go out.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::Duration;

use crate::mad::fields::TRANSACTION;
use crate::mad::{self, Attribute, Class, Get, Response};

/// An answer that takes longer than this share of the timeout is probably not coming, so its place
/// in the windows is given away. Otherwise a few silent ports would stall all the others.
const HOLD_SHARE: u32 = 10;

#[derive(Clone, Copy, Debug)]
pub struct Windows {
    pub subnet: usize,
    pub performance: usize,
    /// Of each class, to or through one device.
    pub each_device: usize,
    pub timeout: Duration,
    pub retries: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub sent: u64,
    pub timeouts: u64,
    pub late: u64,
    pub duplicate: u64,
    pub malformed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Silent,
    /// With this status.
    Refused(u16),
    Malformed,
}

/// A question about one port of one device, which is known by its index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job {
    pub attribute: Attribute,
    pub device: usize,
    pub port: u8,
}

pub type Answer<'a> = Result<&'a [u8], Miss>;

struct Flight {
    job: Job,
    tries_left: u32,
    sent: Duration,
}

/// The jobs of one class.
#[derive(Default)]
struct Lane {
    /// By device: its waiting jobs with their tries, and how many places it holds.
    devices: Vec<(VecDeque<(Job, u32)>, usize)>,
    /// The devices that have a job waiting and a place free, each once.
    ready: VecDeque<usize>,
    held: usize,
}

pub struct Engine {
    windows: Windows,
    lanes: HashMap<Class, Lane>,
    /// By transaction id, which is also the order of sending and so of deadlines.
    flights: BTreeMap<u32, Flight>,
    /// Flights up to this id no longer hold a place.
    released: u32,
    last: u32,
    given_up: HashSet<u32>,
    pub traffic: Traffic,
}

impl Engine {
    pub fn new(windows: Windows) -> Self {
        let (lanes, flights, given_up, traffic) = Default::default();
        let windows = Windows { each_device: windows.each_device.max(1), ..windows };
        Self { windows, lanes, flights, released: 0, last: 0, given_up, traffic }
    }

    pub fn push(&mut self, job: Job) {
        self.push_with(job, self.windows.retries);
    }

    /// For a job that has already used up its retries by another path.
    pub fn push_again(&mut self, job: Job) {
        self.push_with(job, self.windows.retries / 2);
    }

    fn push_with(&mut self, job: Job, retries: u32) {
        let lane = self.lanes.entry(job.attribute.0).or_default();
        if lane.devices.len() <= job.device {
            lane.devices.resize_with(job.device + 1, Default::default);
        }
        let (waiting, held) = &mut lane.devices[job.device];
        if waiting.is_empty() && *held < self.windows.each_device {
            lane.ready.push_back(job.device);
        }
        waiting.push_back((job, retries));
    }

    /// The next datagram that the windows allow. `build` gives None for a job that is no longer needed.
    pub fn next(
        &mut self,
        now: Duration,
        mut build: impl FnMut(Job) -> Option<Get>,
    ) -> Option<Get> {
        let windows = self.windows;
        for (class, window) in
            [(Class::Subnet, windows.subnet), (Class::Performance, windows.performance)]
        {
            let Some(lane) = self.lanes.get_mut(&class) else { continue };
            while lane.held < window.max(1) {
                let Some(device) = lane.ready.pop_front() else { break };
                let (waiting, held) = &mut lane.devices[device];
                let Some((job, tries_left)) = waiting.pop_front() else { continue };
                let get = build(job);
                *held += usize::from(get.is_some());
                if !waiting.is_empty() && *held < windows.each_device {
                    lane.ready.push_back(device);
                }
                let Some(mut get) = get else { continue };
                lane.held += 1;
                // Each try has an id of its own: the kernel refuses one that is still outstanding.
                self.last += 1;
                TRANSACTION.set(&mut get.bytes, self.last.into());
                self.flights.insert(self.last, Flight { job, tries_left, sent: now });
                self.traffic.sent += 1;
                return Some(get);
            }
        }
        None
    }

    fn release(&mut self, job: Job) {
        let lane = self.lanes.entry(job.attribute.0).or_default();
        let (waiting, held) = &mut lane.devices[job.device];
        if !waiting.is_empty() && *held == self.windows.each_device {
            lane.ready.push_back(job.device);
        }
        (*held, lane.held) = (*held - 1, lane.held - 1);
    }

    fn land(&mut self, id: u32) -> Option<Flight> {
        let flight = self.flights.remove(&id)?;
        if id > self.released {
            self.release(flight.job);
        }
        Some(flight)
    }

    /// Gives the job if it has no try left.
    fn retry(&mut self, Flight { job, tries_left, .. }: Flight) -> Option<Job> {
        tries_left.checked_sub(1).map(|left| self.push_with(job, left)).is_none().then_some(job)
    }

    /// Takes a datagram that arrived. Gives the job that it settles, if any.
    pub fn receive<'a>(&mut self, bytes: &'a [u8]) -> Option<(Job, Answer<'a>)> {
        let (id, response) = (mad::transaction(bytes).unwrap_or(0), Response::parse(bytes));
        let Some(flight) = self.flights.get(&id) else {
            *match response {
                Some(_) if self.given_up.remove(&id) => &mut self.traffic.late,
                Some(_) if (1..=self.last).contains(&id) => &mut self.traffic.duplicate,
                _ => &mut self.traffic.malformed,
            } += 1;
            return None;
        };
        let response = response.filter(|response| response.is_of(flight.job.attribute));
        let flight = self.land(id)?;
        let miss = match response.map(|response| (response.status(), response.data())) {
            Some((0, data)) => return Some((flight.job, Ok(data))),
            Some((status, _)) if status & 1 == 0 => {
                return Some((flight.job, Err(Miss::Refused(status))));
            }
            Some((busy, _)) => Miss::Refused(busy),
            None => {
                self.traffic.malformed += 1;
                Miss::Malformed
            }
        };
        self.retry(flight).map(|job| (job, Err(miss)))
    }

    /// Takes word that a request got no answer. Gives its job if that was the last try.
    pub fn lose(&mut self, id: u32) -> Option<Job> {
        let flight = self.land(id)?;
        self.traffic.timeouts += 1;
        self.given_up.insert(id);
        self.retry(flight)
    }

    /// Moves the clock. Gives a job whose last try has timed out, while there is one.
    pub fn expire(&mut self, now: Duration) -> Option<Job> {
        while let Some((id, job, _)) = self.oldest_holder().filter(|(.., until)| *until <= now) {
            self.release(job);
            self.released = id;
        }
        while let Some((id, _)) = self.oldest().filter(|(_, deadline)| *deadline <= now) {
            if let Some(job) = self.lose(id) {
                return Some(job);
            }
        }
        None
    }

    fn oldest(&self) -> Option<(u32, Duration)> {
        self.flights.first_key_value().map(|(&id, flight)| (id, flight.sent + self.windows.timeout))
    }

    fn oldest_holder(&self) -> Option<(u32, Job, Duration)> {
        let (&id, flight) = self.flights.range(self.released + 1..).next()?;
        Some((id, flight.job, flight.sent + self.windows.timeout / HOLD_SHARE))
    }

    /// When `expire` next has something to do. None with nothing in flight.
    pub fn deadline(&self) -> Option<Duration> {
        let (_, deadline) = self.oldest()?;
        Some(self.oldest_holder().map_or(deadline, |(.., until)| until.min(deadline)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mad::fields::{IS_RESPONSE, STATUS};

    const TIMEOUT: Duration = Duration::from_millis(500);

    fn engine(jobs: impl IntoIterator<Item = (usize, u8)>) -> Engine {
        let windows =
            Windows { subnet: 8, performance: 6, each_device: 4, timeout: TIMEOUT, retries: 1 };
        let mut engine = Engine::new(windows);
        for (device, port) in jobs {
            engine.push(Job { attribute: Attribute::PORT_COUNTERS, device, port });
        }
        engine
    }

    fn send_all(engine: &mut Engine, now: Duration) -> Vec<Get> {
        let build = |job: Job| Some(Get::counters(job.attribute, job.port, job.device as u16));
        std::iter::from_fn(|| engine.next(now, build)).collect()
    }

    fn answer(get: &Get, status: u64) -> [u8; mad::BYTES] {
        let mut bytes = get.bytes;
        IS_RESPONSE.set(&mut bytes, 1);
        STATUS.set(&mut bytes, status);
        bytes
    }

    #[test]
    fn neither_window_is_passed() {
        assert_eq!(send_all(&mut engine((1..=9).map(|port| (0, port))), Duration::ZERO).len(), 4);
        let mut engine = engine((0..9).map(|device| (device, 1)));
        let sent = send_all(&mut engine, Duration::ZERO);
        assert_eq!(sent.len(), 6);
        assert_eq!(engine.receive(&answer(&sent[2], 0)).map(|(job, _)| job.device), Some(2));
        assert_eq!(send_all(&mut engine, Duration::ZERO).len(), 1);
    }

    #[test]
    fn silent_requests_wait_side_by_side() {
        let (mut engine, mut now, mut failed) =
            (engine((0..30).map(|device| (device, 1))), Duration::ZERO, 0);
        send_all(&mut engine, now);
        while let Some(deadline) = engine.deadline() {
            now = deadline;
            failed += std::iter::from_fn(|| engine.expire(now)).count();
            send_all(&mut engine, now);
        }
        assert_eq!((failed, engine.traffic.timeouts), (30, 60));
        assert!(now < 3 * TIMEOUT, "{now:?}");
    }

    #[test]
    fn odd_replies_are_counted_and_settle_nothing() {
        let mut engine = engine([(0, 1)]);
        let first = send_all(&mut engine, Duration::ZERO).remove(0);
        assert_eq!(engine.expire(TIMEOUT), None);
        let second = answer(&send_all(&mut engine, TIMEOUT)[0], 0);
        assert!(engine.receive(&answer(&first, 0)).is_none() && engine.receive(&[1; 9]).is_none());
        assert!(matches!(engine.receive(&second), Some((_, Ok(_)))));
        assert!(engine.receive(&second).is_none());
        let expected = Traffic { sent: 2, timeouts: 1, late: 1, duplicate: 1, malformed: 1 };
        assert_eq!(engine.traffic, expected);
    }

    #[test]
    fn busy_and_short_replies_are_tried_again_and_a_refusal_is_not() {
        let mut engine = engine([(0, 1), (1, 1), (2, 1)]);
        let sent = send_all(&mut engine, Duration::ZERO);
        assert!(engine.receive(&answer(&sent[0], 1)).is_none());
        assert!(engine.receive(&answer(&sent[1], 0)[..100]).is_none());
        assert!(matches!(
            engine.receive(&answer(&sent[2], 0xc)),
            Some((_, Err(Miss::Refused(0xc))))
        ));
        assert_eq!(send_all(&mut engine, Duration::ZERO).len(), 2);
    }
}
