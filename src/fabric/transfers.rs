//! Ties each probe to the hardware that it ran on. A probe names its ports only by device name.

use jiff::Timestamp;

use super::best::is_same_adapter;
use super::hosts::slot;
use super::{Fabric, HostPort, Node};
use crate::model::ids::NodeName;
use crate::model::port::Adapter;
use crate::model::probe::{Endpoint, GpuEnd, Probe};
use crate::model::snapshot::Reading;
use crate::model::subject::PortId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Sender,
    Receiver,
}

impl Role {
    pub const BOTH: [Self; 2] = [Self::Sender, Self::Receiver];

    pub fn opposite(self) -> Self {
        if self == Self::Sender { Self::Receiver } else { Self::Sender }
    }
}

/// A probe between two ports that are still there.
pub struct Transfer<'a> {
    pub probe: &'a Probe,
    pub sender: PortId,
    pub receiver: PortId,
}

impl Transfer<'_> {
    pub fn port(&self, role: Role) -> &PortId {
        if role == Role::Sender { &self.sender } else { &self.receiver }
    }

    pub fn node(&self, role: Role) -> &NodeName {
        if role == Role::Sender { &self.probe.from.node } else { &self.probe.to.node }
    }

    pub fn gpu(&self, role: Role) -> Option<&GpuEnd> {
        if role == Role::Sender { &self.probe.from_end } else { &self.probe.to_end }.gpu.as_deref()
    }
}

impl<'a> Node<'a> {
    /// The last reading of its ports before this time, which is where that run began.
    pub fn ports_reading_at(&self, time: Timestamp) -> Option<&'a Reading> {
        let mut timed =
            self.readings.iter().filter(|one| one.time.is_some() && one.adapters.get().is_some());
        timed.clone().rfind(|reading| reading.time <= Some(time)).or_else(|| timed.next())
    }
}

/// Its link or its PCIe path is faster than it was. A probe from before such a repair would count as
/// slow, and has tested neither end at today's rate.
fn has_sped_up(then: &Adapter, now: &HostPort) -> bool {
    let port = then.ports.get().into_iter().flatten().find(|it| it.number == now.port.number);
    let gbps = port.filter(|port| port.has_link()).and_then(|port| Some(port.rate.get()?.gbps));
    let rates = [gbps.zip(now.gbps()), then.memory_gbps().zip(now.adapter.memory_gbps())];
    rates.into_iter().flatten().any(|(then, now)| then < now)
}

impl<'a> Fabric<'a> {
    /// None if the adapter that had this name at that time is no longer in the node, or was slower.
    fn probed_port(&self, endpoint: &Endpoint, time: Timestamp) -> Option<PortId> {
        let Endpoint { node, device, port } = endpoint;
        let Some(read) = self.node(node).filter(|node| node.adapters.get().is_some()) else {
            return Some(slot(node, device, *port));
        };
        let then = read.ports_reading_at(time).map_or(read.adapters, |reading| &reading.adapters);
        let then = then.get()?.iter().find(|adapter| adapter.name == *device)?;
        let same = read
            .ports
            .iter()
            .filter(|now| now.port.number == *port && is_same_adapter(now.adapter, then));
        let now = same.max_by_key(|now| now.adapter.name == *device)?;
        (!has_sped_up(then, now)).then(|| now.id.clone())
    }

    /// None for a probe of an adapter that has since been replaced, lost or sped up.
    pub fn transfer<'p>(&self, probe: &'p Probe) -> Option<Transfer<'p>> {
        let sender = self.probed_port(&probe.from, probe.time)?;
        let receiver = self.probed_port(&probe.to, probe.time)?;
        Some(Transfer { probe, sender, receiver })
    }

    /// Oldest first.
    pub fn transfers(&self) -> &[Transfer<'a>] {
        &self.transfers
    }
}
