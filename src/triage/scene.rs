//! The log's events with their nodes and ports, and how well a finding explains them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Answer, Case, Suspect};
use crate::fabric::addresses::{Addresses, key};
use crate::fabric::{Fabric, HostPort, Node};
use crate::model::event::{Event, Kind};
use crate::model::finding::{Confidence, Finding, PortName, Severity};
use crate::model::ids::NodeName;
use crate::model::rules;
use crate::model::settings::split_port;

/// Scores. A suspect below the first is listed, and is no answer.
pub const PLAUSIBLE: u32 = 30;
pub const LIKELY: u32 = 60;
pub const SURE: u32 = 90;

/// One end of an event, as far as it is known.
pub struct Party<'a> {
    /// A node's name, else an address or "LID 42".
    pub name: String,
    pub is_node: bool,
    pub read: Option<&'a Node<'a>>,
    pub port: Option<&'a HostPort<'a>>,
}

impl Party<'_> {
    pub fn node(&self) -> Option<NodeName> {
        self.name.parse().ok().filter(|_| self.is_node)
    }

    pub fn port_name(&self) -> Option<PortName> {
        Some(self.read?.port_name(self.port?))
    }
}

pub struct Lead<'a> {
    pub event: &'a Event,
    pub kind: Kind,
    pub host: Option<Party<'a>>,
    pub peer: Option<Party<'a>>,
}

impl Lead<'_> {
    pub fn quoted(&self, finding: Finding) -> Finding {
        let Event { file, line, text, count, .. } = self.event;
        let times = if *count > 1 { format!(", {count} times") } else { String::new() };
        finding.saw(format!("{file} line {line}{times}"), text, "no such line")
    }
}

pub struct Scene<'a> {
    pub fabric: &'a Fabric<'a>,
    pub without_log: bool,
    /// Earliest first.
    pub leads: Vec<Lead<'a>>,
    /// Those whose retries ran out towards each peer.
    pub votes: BTreeMap<String, BTreeSet<(String, Option<String>)>>,
    involved: BTreeSet<String>,
    /// The nodes that the log singles out, each with the ports that it names there.
    pointed: BTreeMap<String, Vec<PortName>>,
}

fn own_port<'a>(node: &'a Node<'a>, name: &str) -> Option<&'a HostPort<'a>> {
    let (device, number) = split_port(name);
    node.ports.iter().find(|port| {
        port.is(device, number) || port.is(name, 1) || port.adapter.interfaces.contains_key(name)
    })
}

impl<'a> Scene<'a> {
    pub fn new(fabric: &'a Fabric<'a>, case: &Case<'a>) -> Self {
        let addresses = Addresses::new(fabric);
        let announced: BTreeMap<_, _> =
            case.log.hosts.iter().map(|(address, host)| (key(address), host)).collect();
        let swept: BTreeMap<_, _> =
            fabric.tree.hosts.keys().map(|host| (key(host.as_str()), host)).collect();
        let party = |name: &str| {
            let host = announced.get(&key(name)).map_or(name, |host| host.as_str());
            let read = addresses.node(name).or_else(|| addresses.node(host));
            let known = read.map(|node| node.name).or(swept.get(&key(host)).copied());
            Party {
                name: known.map_or(host.to_owned(), ToString::to_string),
                is_node: known.is_some() || key(host).parse::<std::net::IpAddr>().is_err(),
                read,
                port: None,
            }
        };
        let of_port = |(node, port): (&'a Node<'a>, _)| Party {
            name: node.name.to_string(),
            is_node: true,
            read: Some(node),
            port: Some(port),
        };
        let lead = |event: &'a Event| {
            let signature = &event.signature;
            let mut host = signature
                .local_gid
                .as_deref()
                .and_then(|gid| addresses.port(gid))
                .map(of_port)
                .or_else(|| signature.host.as_deref().map(party));
            if let Some(host) = &mut host {
                host.port =
                    host.port.or_else(|| own_port(host.read?, signature.device.as_deref()?));
            }
            let (port, lid) = (
                signature.peer_port.as_deref(),
                signature.peer_port.as_deref().and_then(|lid| lid.parse().ok()),
            );
            let by_sweep = || Some(party(fabric.host_of(addresses.end(lid?)?)?.as_str()));
            let unknown = || {
                lid.map(|lid| Party {
                    name: format!("LID {lid}"),
                    is_node: false,
                    read: None,
                    port: None,
                })
            };
            let peer = port
                .and_then(|port| addresses.port(port))
                .map(of_port)
                .or_else(by_sweep)
                .or_else(|| signature.peer.as_deref().map(party))
                .or_else(unknown);
            // A management or storage link is not the job's.
            let is_other = signature.kind == Kind::LinkLost
                && host.as_ref().is_some_and(|host| match host.port {
                    Some(port) => !port.judged,
                    None => {
                        signature.device.as_deref().is_some_and(|name| {
                            ["eth", "en", "bond"].iter().any(|stem| name.starts_with(stem))
                        }) && host.read.is_none_or(|node| {
                            node.judged_ports().all(|port| !port.port.is_ethernet())
                        })
                    }
                });
            Lead { event, kind: if is_other { Kind::Harmless } else { signature.kind }, host, peer }
        };
        let leads: Vec<_> =
            case.log.events.iter().map(lead).filter(|lead| lead.kind != Kind::Harmless).collect();
        let parties = leads
            .iter()
            .flat_map(|lead| [&lead.host, &lead.peer])
            .flatten()
            .filter(|party| party.is_node);
        let involved = parties
            .map(|party| party.name.clone())
            .chain(case.nodes.iter().map(ToString::to_string))
            .collect();
        let mut votes = BTreeMap::<_, BTreeSet<_>>::new();
        for lead in leads.iter().filter(|lead| lead.kind == Kind::Retry) {
            let voter = lead
                .host
                .as_ref()
                .map(|host| (host.name.clone(), lead.event.signature.device.clone()));
            lead.peer.iter().zip(voter).for_each(|(peer, voter)| {
                _ = votes.entry(peer.name.clone()).or_default().insert(voter)
            });
        }
        let mut scene = Self {
            fabric,
            without_log: case.without_log,
            leads,
            votes,
            involved,
            pointed: BTreeMap::new(),
        };
        let is_own =
            |lead: &&Lead| matches!(lead.kind, Kind::LinkLost | Kind::AdapterFatal | Kind::Nvlink);
        let mut pointed = BTreeMap::<_, Vec<_>>::new();
        for party in scene
            .first()
            .into_iter()
            .chain(scene.leads.iter().filter(is_own))
            .flat_map(|lead| [&lead.host, &lead.peer])
            .flatten()
        {
            pointed.entry(party.name.clone()).or_default().extend(party.port_name());
        }
        let asked = case.nodes.iter().filter(|_| case.without_log).map(ToString::to_string);
        scene
            .voted()
            .map(|(peer, _)| peer.clone())
            .into_iter()
            .chain(asked)
            .for_each(|name| _ = pointed.entry(name).or_default());
        scene.pointed = pointed;
        scene
    }

    /// The earliest error of the fabric that is no fallout. Flushes count when there is nothing else.
    pub fn first(&self) -> Option<&Lead<'a>> {
        let errors = || self.leads.iter().filter(|lead| lead.kind != Kind::Died);
        errors()
            .find(|lead| !matches!(lead.kind, Kind::Flush | Kind::NvlinkFallout))
            .or_else(|| errors().next())
    }

    pub fn has(&self, kinds: &[Kind]) -> bool {
        self.leads.iter().any(|lead| kinds.contains(&lead.kind))
    }

    /// The peer that several hosts or adapters blame, if they are a third of all and no other comes near, with its votes.
    pub fn voted(&self) -> Option<(&String, usize)> {
        let mut ranks: Vec<_> =
            self.votes.iter().map(|(peer, voters)| (peer, voters.len())).collect();
        ranks.sort_by_key(|(_, votes)| std::cmp::Reverse(*votes));
        let all: usize = ranks.iter().map(|(_, votes)| votes).sum();
        ranks.first().copied().filter(|(_, votes)| {
            3 * *votes >= all && *votes >= 2 * ranks.get(1).map_or(1, |(_, next)| *next)
        })
    }

    pub fn involves(&self, node: &NodeName) -> bool {
        self.involved.contains(node.as_str())
    }

    /// None for a finding that cannot have caused these errors.
    pub fn weigh(&self, finding: Finding, fresh: bool) -> Option<Suspect> {
        let of_gpus = ["nvlink-", "gpu-", "imex-"].iter().any(|stem| finding.id.starts_with(stem));
        let symptoms: &[Kind] = if of_gpus {
            &[Kind::Nvlink, Kind::NvlinkFallout]
        } else {
            &[Kind::Retry, Kind::LinkLost, Kind::AdapterFatal, Kind::Completion]
        };
        let is_total = finding.is(&rules::LIFETIME_ERRORS)
            || finding.is(&rules::COUNTER_SATURATED)
            || finding.is(&rules::NVLINK_LIFETIME);
        // These slow a job, and end none.
        let is_mild = [
            rules::PORT_RATE.id,
            rules::PCIE_LINK.id,
            rules::UPLINKS_SHORT.id,
            rules::PROBE_SLOW.id,
            rules::ACK_TIMEOUTS.id,
        ]
        .contains(&finding.id)
            || finding.id.starts_with("cable-");
        let named: Vec<_> =
            finding.nodes.iter().filter_map(|node| self.pointed.get(node.as_str())).collect();
        let by_port = named.iter().copied().flatten().any(|port| finding.ports.contains(port));
        let by_other_port = named.iter().all(|ports| !ports.is_empty()) && finding.ports.len() == 2;
        let nearness = match () {
            _ if !self.without_log && !self.has(symptoms) => return None,
            _ if by_port => 50,
            _ if !named.is_empty() => {
                if by_other_port {
                    25
                } else {
                    40
                }
            }
            _ if finding.nodes.iter().any(|node| self.involves(node)) => 10,
            _ if finding.touches.iter().any(|node| self.pointed.contains_key(node.as_str())) => 25,
            // Adaptive routing can take any link between switches.
            _ if finding.nodes.is_empty() && !self.without_log => 10,
            _ if self.involved.is_empty() => 0,
            _ => return None,
        };
        let weight = match finding.severity {
            _ if is_mild => {
                return Some(
                    self.suspect(finding, if self.without_log { nearness } else { nearness / 2 }),
                );
            }
            _ if is_total => 10,
            Severity::Critical => 50,
            _ => 40,
        };
        // From the switch's side alone, a dead adapter and a pulled cable look the same.
        let one_sided = finding.is(&rules::PORT_DOWN)
            && finding
                .nodes
                .iter()
                .any(|node| self.fabric.node(node).is_none_or(|node| node.gap.is_some()));
        // What was wrong before the failure may have been mended since.
        Some(self.suspect(
            finding,
            if fresh && !one_sided {
                nearness + weight
            } else {
                (nearness + weight).min(SURE - 10)
            },
        ))
    }

    fn suspect(&self, finding: Finding, score: u32) -> Suspect {
        let of_cable = finding.is_cable_sign()
            || finding.is(&rules::LIFETIME_ERRORS)
            || finding.id.starts_with("cable-");
        let is_open = finding.is(&rules::COUNTER_SATURATED)
            || finding.is(&rules::HOST_SHORT)
            || finding.is(&rules::ACK_TIMEOUTS);
        let finding = self
            .leads
            .iter()
            .find(|lead| {
                [&lead.host, &lead.peer]
                    .into_iter()
                    .flatten()
                    .any(|party| finding.nodes.iter().any(|node| node.as_str() == party.name))
            })
            .map_or(finding.clone(), |lead| lead.quoted(finding));
        Suspect::new(
            finding,
            score,
            if is_open {
                Answer::Suspect
            } else if of_cable {
                Answer::Cable
            } else {
                Answer::NotACable
            },
        )
    }
}

impl Suspect {
    pub(super) fn new(finding: Finding, score: u32, answer: Answer) -> Self {
        let confidence = [(SURE, Confidence::High), (LIKELY, Confidence::Medium)]
            .into_iter()
            .find(|(least, _)| score >= *least);
        Self {
            finding: Finding {
                confidence: Some(confidence.map_or(Confidence::Low, |(_, confidence)| confidence)),
                ..finding
            },
            score,
            answer,
        }
    }
}
