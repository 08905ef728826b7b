//! What a sweep asks of a fabric that is slow, busy, redirects, or has ports without counters.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use fabvet_probes::mad::{self, BYTES, Class, DATA, Get, fields};
use fabvet_probes::sweep::{Received, Transport};

use super::sweeps::{end, healthy, port, sweep_by, swept};
use super::*;
use crate::model::value::Value;
use crate::sim::mads::Responder;

/// Gives every answer after a delay, and may answer in the responder's place.
pub(super) struct Delayed<'a> {
    responder: Responder<'a>,
    delay: Duration,
    pub intercept: fn(&Get, Duration) -> Option<[u8; BYTES]>,
    /// When each is due, and the class and LID that were asked.
    replies: VecDeque<(Duration, Class, u16, Vec<u8>)>,
    last: Vec<u8>,
    clock: Duration,
    /// The most requests that were outstanding at once: for discovery, for counters, and to one LID.
    pub most: [usize; 3],
}

impl<'a> Delayed<'a> {
    pub fn new(subnet: &'a Subnet, delay: Duration) -> Self {
        Self {
            responder: Responder::new(subnet, end(0, 0)),
            delay,
            intercept: |_, _| None,
            replies: VecDeque::new(),
            last: Vec::new(),
            clock: Duration::ZERO,
            most: [0; 3],
        }
    }
}

impl Transport for Delayed<'_> {
    fn send(&mut self, get: &Get, timeout: Duration) -> io::Result<()> {
        self.responder.send(get, timeout)?;
        let Some(Received::Reply(reply)) = self.responder.receive(Duration::ZERO)? else {
            return Ok(());
        };
        let reply = (self.intercept)(get, self.clock).map_or(reply.to_vec(), Vec::from);
        self.replies.push_back((self.clock + self.delay, get.attribute.class(), get.lid, reply));
        let routed = self.replies.iter().filter(|(_, class, ..)| *class != Class::Subnet);
        let to_one = routed.clone().filter(|(_, _, lid, _)| *lid == get.lid).count();
        let counters = routed.count();
        let now = [self.replies.len() - counters, counters, to_one];
        self.most = std::array::from_fn(|kind| self.most[kind].max(now[kind]));
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received<'_>>> {
        let until = self.clock + wait;
        let Some((due, .., reply)) = self.replies.pop_front_if(|(due, ..)| *due <= until) else {
            self.clock = until;
            return Ok(None);
        };
        self.clock = due;
        self.last = reply;
        Ok(Some(Received::Reply(&self.last)))
    }

    fn now(&self) -> Duration {
        self.clock
    }
}

fn with_status(get: &Get, status: u16) -> [u8; BYTES] {
    let mut reply = *get.bytes();
    fields::IS_RESPONSE.set(&mut reply, 1);
    fields::STATUS.set(&mut reply, status.into());
    reply
}

#[test]
fn slow_switches_never_have_more_requests_than_the_windows() {
    let subnet = healthy();
    let mut link = Delayed::new(&subnet, Duration::from_millis(450));
    let options = sweep::options(&Limits::default(), 0, true);
    let found = sweep::run(&mut link, &options, "test".into(), || EPOCH).unwrap();
    assert_eq!(link.most, [8, 64, 4]);
    assert_eq!(found.links, subnet.links);
    assert_eq!(found.sweep.unwrap().datagrams.timeouts, 0);
}

#[test]
fn a_fabric_that_is_busy_for_a_while_is_read_in_full() {
    let subnet = healthy();
    let mut link = Delayed::new(&subnet, Duration::from_micros(20));
    link.intercept =
        |get, now| (now < Duration::from_millis(800)).then(|| with_status(get, mad::BUSY));
    assert_eq!(sweep_by(&mut link, 0, 0).unwrap().devices, swept(&[&subnet]).subnets[0].devices);
}

#[test]
fn agents_that_redirect_are_read_in_full() {
    let subnet = healthy();
    let mut link = Delayed::new(&subnet, Duration::from_micros(20));
    link.intercept = |get, _| {
        let mut reply = with_status(get, mad::REDIRECT);
        fields::REDIRECT_LID.set(&mut reply[DATA..], get.lid.into());
        fields::REDIRECT_QUEUE_PAIR.set(&mut reply[DATA..], 72);
        (get.destination().queue_pair == 1).then_some(reply)
    };
    let found = sweep_by(&mut link, 0, 0).unwrap();
    let direct = swept(&[&subnet]).subnets.remove(0);
    assert_eq!(found.devices, direct.devices);
    let more = found.sweep.unwrap().datagrams.sent;
    let usual = direct.sweep.unwrap().datagrams.sent;
    assert_eq!(more - usual, subnet.devices.len() as u64, "each agent redirects once");
}

#[test]
fn lid_65535_is_no_lid() {
    let mut subnet = healthy();
    let unassigned = [end(5, 2), end(6, 2)];
    for &at in &unassigned {
        port(&mut subnet, at).address.as_mut().unwrap().lid = 0xffff;
    }
    let mut snapshot = swept(&[&subnet]);
    assert_eq!(brief(&findings(&snapshot)), [""; 0]);
    for at in unassigned {
        let found = port(&mut snapshot.subnets[0], at);
        assert_eq!((found.address.unwrap().lid, &found.counters), (0, &Value::NotRead));
    }
}

#[test]
fn a_sharp_node_or_a_switchs_router_need_not_answer_for_its_counters() {
    let is_unknown = |device_id: u32| {
        let mut subnet = healthy();
        port(&mut subnet, end(5, 2)).counters = Value::Unreadable(String::new());
        let device = subnet.devices.iter_mut().find(|device| device.guid == end(5, 2).guid);
        device.unwrap().device_id = Some(device_id);
        (device_id, findings(&swept(&[&subnet])).iter().any(|it| it.id == "subnet-silent"))
    };
    let expected = BTreeMap::from([(0xcf09, false), (0xc839, false), (0x1021, true)]);
    assert_eq!(BTreeMap::from_iter(expected.keys().copied().map(is_unknown)), expected);
}
