//! The sequence of `probe bw` and `probe lat`: read, probe the chosen ports, read again.

use std::collections::BTreeSet;
use std::time::Duration;

use super::refusal::Refusal;
use super::rounds::Load;
use super::{Parts, Run};
use crate::collect::interrupt;
use crate::collect::pair::Tuning;
use crate::collect::protocol::{Reply, Request};
use crate::fabric::{Fabric, Node};
use crate::model::probe::{Endpoint, Purpose};
use crate::model::settings::split_port;
use crate::model::text::join;
use crate::model::votes::sole;
use crate::plan::budget::Order;
use crate::plan::suite::{Plan, Suite};
use crate::plan::turns::Turns;
use crate::plan::{self, Pair};

/// The ports that the operator named. With neither, every compute port is probed.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub device: Option<&'a str>,
    pub peer_device: Option<&'a str>,
    pub both_ways: bool,
    /// Run the suite even on one or two nodes.
    pub suite: bool,
}

impl Run<'_> {
    /// More than two nodes get the suite, unless a port is named.
    pub fn probes(
        &mut self,
        choice: Choice,
        order: &Order,
        tuning: &Tuning,
        interval: Duration,
    ) -> Result<(), Refusal> {
        let start = self.context.cluster.now();
        if order.workload.is_on_gpu() {
            self.read(Parts::Both);
            self.find_nearest_gpus();
        } else {
            self.read(Parts::Ports);
        }
        if choice.suite || choice.device.is_none() && self.context.nodes.len() > 2 {
            self.suite(Parts::Ports, order, tuning, interval)?;
        } else {
            let load = Load {
                workload: order.workload,
                tuning,
                turns: &Turns::new(&self.candidates()),
                purpose: Purpose::Planned,
                both_ways: choice.both_ways,
            };
            let pairs = self.choose(choice)?;
            self.also_watch(pairs.iter().flat_map(|(a, b)| [a.clone(), b.clone()]));
            let pairs = pairs.into_iter().map(|(a, b)| ((a.clone(), b.clone()), vec![a, b]));
            self.say("probing".into());
            for round in plan::pack(pairs) {
                self.round(round, load);
            }
            self.run_controls(start, order.workload, tuning);
            self.wait_out(start, interval);
            self.read(Parts::Ports);
        }
        // A shard may have nothing for a node to do.
        if order.shard.is_none() && !interrupt::is_raised() {
            self.note_left_out();
        }
        Ok(())
    }

    /// Says what is missing on each node that took part in no probe.
    fn note_left_out(&mut self) {
        let probed =
            self.snapshot.probes.iter().flat_map(|probe| [&probe.from.node, &probe.to.node]);
        let noted: BTreeSet<_> = probed
            .chain(self.snapshot.unprobed.iter().flat_map(|gap| &gap.node))
            .chain(self.unfit_gpus.iter().map(|gpu| &gpu.node))
            .cloned()
            .collect();
        let with_ports: BTreeSet<_> =
            self.candidates().into_iter().map(|port| port.endpoint.node).collect();
        for node in self.context.nodes.iter().filter(|node| !noted.contains(node)) {
            let lack = if with_ports.contains(node) {
                "no peer port to probe against"
            } else {
                "no active RDMA port to probe"
            };
            match self.pool.get(node).map(|agent| agent.call(Request::CanProbe, self.deadline())) {
                Some(Ok(Reply::Failed(failure))) => {
                    self.unprobed(node, format!("{lack}, and {}", failure.text))
                }
                _ if self.pool.lost.contains(node) => {}
                _ => self.unprobed(node, lack.to_owned()),
            }
        }
    }

    pub(super) fn choose(&self, choice: Choice) -> Result<Vec<Pair>, Refusal> {
        let one_host = self.context.nodes.len() == 1;
        let Some(device) = choice.device else {
            let mut ports = self.candidates();
            if let ([only], true) = (&ports[..], one_host) {
                return Ok(vec![(only.endpoint.clone(), only.endpoint.clone())]);
            }
            // A node whose peer is down must not pass by talking to itself.
            if !one_host && sole(ports.iter().map(|port| &port.endpoint.node)).is_some() {
                ports.clear();
            }
            let plan = Plan::new(Suite::Quick, ports, self.context.nodes);
            return Ok([plan.round(0), plan.round(2)].concat());
        };
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let nodes = self
            .context
            .nodes
            .iter()
            .filter_map(|name| fabric.node(name))
            .filter(|node| node.gap.is_none());
        let nodes: Vec<_> = nodes.collect();
        let hosts = match nodes[..] {
            [only] if one_host => vec![(only, only)],
            _ => plan::neighbours(&nodes).collect(),
        };
        let pairs = hosts.into_iter().map(|(a, b)| {
            let from = named(a, device)?;
            let to = match choice.peer_device {
                Some(peer) => named(b, peer)?,
                None if one_host => {
                    other_ports(&fabric, b, &from).next().unwrap_or_else(|| from.clone())
                }
                None => on_same_rail(&fabric, b, &from).map_or_else(|| named(b, device), Ok)?,
            };
            Ok((from, to))
        });
        pairs.collect()
    }
}

/// The node's ports that can be probed, less `from`.
fn other_ports(fabric: &Fabric, node: &Node, from: &Endpoint) -> impl Iterator<Item = Endpoint> {
    let ports = plan::candidates(fabric, node).into_iter().map(|port| port.endpoint);
    ports.filter(move |port| port != from)
}

fn on_same_rail(fabric: &Fabric, node: &Node, from: &Endpoint) -> Option<Endpoint> {
    let rail = fabric.port(from).and_then(|(_, port)| port.rail)?;
    other_ports(fabric, node, from)
        .find(|other| fabric.port(other).is_some_and(|(_, port)| port.rail == Some(rail)))
}

fn named(node: &Node, name: &str) -> Result<Endpoint, Refusal> {
    let (device, number) = split_port(name);
    let port = node.ports.iter().find(|port| port.is(device, number));
    port.map(|port| node.endpoint(port)).ok_or_else(|| Refusal::NoSuchPort {
        node: node.name.clone(),
        name: name.to_owned(),
        ports: join(node.ports.iter().map(|port| port.label()), ", "),
    })
}
