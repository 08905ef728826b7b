//! The sequence of `probe bw` and `probe lat`: read, probe the chosen ports, read again.

use super::{Parts, Run};
use crate::collect::pair::Tuning;
use crate::collect::protocol::{Reply, Request};
use crate::fabric::{Fabric, Node, sole};
use crate::model::ids::NodeName;
use crate::model::probe::{Endpoint, Workload};
use crate::model::settings::split_port;
use crate::model::text::join;
use crate::plan::{self, Pair};

/// The ports that the operator named. With neither, every compute port is probed.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub device: Option<&'a str>,
    pub peer_device: Option<&'a str>,
    pub both_ways: bool,
}

impl Run<'_> {
    /// Gives each node that took part in no probe, with what is missing there.
    pub fn probes(
        &mut self,
        choice: Choice,
        workload: Workload,
        tuning: &Tuning,
    ) -> Result<Vec<(NodeName, String)>, String> {
        self.read(Parts::Ports);
        let pairs = self.choose(choice)?;
        let probed =
            |node: &NodeName| pairs.iter().any(|(a, b)| a.node == *node || b.node == *node);
        let left_out =
            self.agents.iter().filter(|(node, _)| !probed(node)).map(|(&node, agent)| {
                let has_port = self.candidates().iter().any(|port| port.endpoint.node == *node);
                let lack = if has_port {
                    "no peer port to probe against"
                } else {
                    "no active RDMA port to probe"
                };
                match agent.call(Request::CanProbe, self.deadline()) {
                    Ok(Reply::Failed(failure)) => {
                        (node.clone(), format!("{lack}, and {}", failure.text))
                    }
                    _ => (node.clone(), lack.to_owned()),
                }
            });
        let left_out = left_out.collect();
        self.probe(pairs, choice.both_ways, workload, tuning);
        self.read(Parts::Ports);
        Ok(left_out)
    }

    fn choose(&self, choice: Choice) -> Result<Vec<Pair>, String> {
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
            return Ok(plan::pairs(&ports));
        };
        let fabric = Fabric::new(&self.snapshot, self.context.settings);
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
        let pair = |(a, b): (&Node, &Node)| {
            let from = named(a, device)?;
            let others = || {
                plan::candidates(b)
                    .into_iter()
                    .map(|port| port.endpoint)
                    .filter(|port| *port != from)
            };
            let rail = fabric.port(&from).and_then(|(_, port)| port.rail);
            let on_rail = |port: &Endpoint| {
                rail.is_some() && fabric.port(port).is_some_and(|(_, port)| port.rail == rail)
            };
            let to = match choice.peer_device {
                Some(peer) => named(b, peer)?,
                None if one_host => others().next().unwrap_or_else(|| from.clone()),
                None => others().find(on_rail).map_or_else(|| named(b, device), Ok)?,
            };
            Ok((from, to))
        };
        hosts.into_iter().map(pair).collect()
    }
}

fn named(node: &Node, name: &str) -> Result<Endpoint, String> {
    let (device, number) = split_port(name);
    let port = node.ports.iter().find(|port| port.is(device, number));
    port.map(|port| node.endpoint(port)).ok_or_else(|| {
        let ports = join(node.ports.iter().map(|port| port.label()), ", ");
        format!(
            "{} has no port {name}; it has {}",
            node.name,
            if ports.is_empty() { "no RDMA adapter" } else { &ports }
        )
    })
}
