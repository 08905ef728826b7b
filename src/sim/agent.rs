//! A simulated node's answers to the agent's requests.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use fabvet_probes::rc::path::{Gid, GidKind, PortFacts};
use fabvet_probes::rc::{Figure, Measurement, Offer, Spec, Test};

use super::{Fault, RAILS, World, hardware, name, wiring};
use crate::collect::Agent;
use crate::collect::protocol::{Closing, Failure, Reply, Request};
use crate::model::port::Counters;
use crate::model::snapshot::Boot;
use crate::model::value::Value;

const MTU: u32 = 4096;
const PAYLOAD_SHARE: f64 = 0.985;
const SLOW_PORT_SHARE: f64 = 0.3;
const DAMAGED_PACKETS_PER_SECOND: f64 = 7.0;

pub struct Node {
    world: Arc<World>,
    index: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sessions: BTreeMap<u64, Session>,
    counted: [Counters; RAILS as usize],
}

struct Session {
    rail: u32,
    spec: Spec,
    opened: Duration,
    /// The peer's node and rail, found from the LID of the path, and whether this end initiates.
    peer: Option<(u32, u32, bool)>,
}

impl Node {
    pub fn new(world: Arc<World>, index: u32) -> Self {
        Self { world, index, state: Mutex::default() }
    }

    fn boot(&self) -> Option<Boot> {
        Some(Boot {
            id: format!("simulated-{}", name(self.index)),
            uptime_s: 86_400.0 + self.world.elapsed().as_secs_f64(),
        })
    }

    fn offer(&self, rail: u32, spec: &Spec) -> Offer {
        let port = PortFacts {
            number: 1,
            ethernet: false,
            lid: hardware::lid(self.index, rail),
            grh_required: false,
            mtu: MTU,
            gids: vec![Gid {
                index: 0,
                address: hardware::gid(self.index, rail),
                kind: GidKind::IbOrRoceV1,
            }],
            pkeys: vec![(0, 0xffff)],
            reads_in_flight: 16,
        };
        Offer {
            port,
            queue_pairs: (0..spec.queue_pairs()).collect(),
            psn: 0,
            address: 0,
            key: 0,
            cpu: None,
        }
    }

    fn measure(&self, session: &Session) -> Option<Measurement> {
        let ((peer, peer_rail, _), Test::Bandwidth { .. }) = (session.peer?, session.spec.test)
        else {
            return None;
        };
        let world = &self.world;
        let link = |node, rail| Some(wiring::rate(world, node, rail).get()?.gbps);
        let mut gbps = link(self.index, session.rail)?.min(link(peer, peer_rail)?) * PAYLOAD_SHARE;
        if world.has(self.index, Fault::SlowPort { rail: session.rail }) {
            gbps *= SLOW_PORT_SHARE;
        }
        let mut noise = fastrand::Rng::with_seed(
            world.seed ^ u64::from(hardware::lid(self.index, session.rail)) << 32,
        );
        gbps *= 1.0 - 0.01 * noise.f64();
        world.advance_to(session.opened + session.spec.duration);
        let bytes = gbps * 1e9 / 8.0 * session.spec.duration.as_secs_f64();
        let figure = Figure::Bandwidth { gbps, worst_gbps: gbps * (1.0 - 0.01 * noise.f64()) };
        Some(Measurement {
            figure,
            messages: (bytes / f64::from(session.spec.message_bytes)) as u64,
        })
    }

    fn close(&self, session: &Session, counted: &mut Counters) -> Option<Closing> {
        let (peer, peer_rail, sends) = session.peer?;
        let (receiver, rail) = if sends { (peer, peer_rail) } else { (self.index, session.rail) };
        let mut moved = BTreeMap::new();
        if self.world.has(receiver, Fault::DirtyFibre { rail }) {
            let damaged = (DAMAGED_PACKETS_PER_SECOND * session.spec.duration.as_secs_f64()) as u64;
            moved.insert(
                if sends { "packet_seq_err" } else { "port_rcv_errors" }.to_owned(),
                damaged,
            );
        }
        for (name, rise) in &moved {
            let total = counted.get(name).and_then(|count| count.get()).unwrap_or(0);
            counted.insert(name.clone(), (total + rise).into());
        }
        let bytes = if sends { 0 } else { session.spec.message_bytes * session.spec.queue_pairs() };
        Some(Closing { received: None, verified: Ok(bytes.into()), moved: Some(moved) })
    }

    fn answer(&self, request: Request) -> Option<Reply> {
        let State { sessions, counted } =
            &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        Some(match request {
            Request::Ping | Request::CanProbe => Reply::Done,
            Request::ReadPorts(_) => {
                let adapters = (0..).zip(&*counted).map(|(rail, counted)| {
                    hardware::adapter(&self.world, self.index, rail, counted)
                });
                Reply::Ports(self.boot(), Value::Read(adapters.collect()))
            }
            Request::ReadGpus(..) | Request::ReadNvml(_) => {
                Reply::Gpus(self.boot(), Value::Read(hardware::gpus(&self.world, self.index)))
            }
            Request::Prepare { session, device, spec, .. } => {
                let rail =
                    device.strip_prefix("mlx5_")?.parse().ok().filter(|rail| *rail < RAILS)?;
                sessions.insert(
                    session,
                    Session { rail, spec, opened: self.world.elapsed(), peer: None },
                );
                Reply::Offer(self.offer(rail, &spec))
            }
            Request::Connect { session, path, initiator, .. } => {
                let port = u32::from(path.peer_lid.checked_sub(hardware::lid(0, 0))?);
                sessions.get_mut(&session)?.peer = Some((port / RAILS, port % RAILS, initiator));
                Reply::Done
            }
            Request::Run { session } => Reply::Ran(self.measure(sessions.get(&session)?)?),
            Request::Finish { session } => {
                let session = sessions.remove(&session)?;
                Reply::Finished(self.close(&session, &mut counted[session.rail as usize])?)
            }
        })
    }
}

impl Agent for Node {
    fn call(&self, request: Request, _: Duration) -> Result<Reply, String> {
        Ok(self
            .answer(request)
            .unwrap_or_else(|| Reply::Failed(Failure::local("the simulator cannot do that"))))
    }
}
