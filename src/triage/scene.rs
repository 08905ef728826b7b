//! Where the log points, and how well a finding explains it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::lead::{Lead, leads};
use super::{Answer, Case, Suspect};
use crate::fabric::Fabric;
use crate::model::event::Kind;
use crate::model::finding::{Confidence, Finding, PortName, Severity};
use crate::model::ids::NodeName;
use crate::model::rules;

/// Scores. A suspect below the first is listed, and is no answer.
pub const PLAUSIBLE: u32 = 30;
pub const LIKELY: u32 = 60;
pub const SURE: u32 = 90;

pub struct Scene<'a> {
    pub fabric: &'a Fabric<'a>,
    pub without_log: bool,
    /// Earliest first.
    pub leads: Vec<Lead<'a>>,
    /// The peer that the ranks blame, with its votes.
    pub voted: Option<(String, usize)>,
    pub unrelated_lines: u64,
    involved: HashSet<String>,
    /// The nodes that the log singles out, each with the ports that it names there.
    pointed: BTreeMap<String, Vec<PortName>>,
}

/// The peer that several hosts or adapters blame, if they are a third of all and no other comes near.
fn voted(leads: &[Lead]) -> Option<(String, usize)> {
    let mut voters = HashMap::<_, HashSet<_>>::new();
    for lead in leads.iter().filter(|lead| lead.kind == Kind::Retry) {
        if let Some((host, peer)) = lead.host.as_ref().zip(lead.peer.as_ref()) {
            voters
                .entry(&peer.name)
                .or_default()
                .insert((&host.name, &lead.event.signature.device));
        }
    }
    let mut ranks: Vec<_> = voters.iter().map(|(peer, voters)| (voters.len(), *peer)).collect();
    ranks.sort_unstable_by_key(|(votes, _)| *votes);
    let all: usize = ranks.iter().map(|(votes, _)| votes).sum();
    let ((votes, peer), next) = (ranks.pop()?, ranks.last().map_or(1, |(votes, _)| *votes));
    (3 * votes >= all && votes >= 2 * next).then(|| (peer.clone(), votes))
}

impl<'a> Scene<'a> {
    pub fn new(fabric: &'a Fabric<'a>, case: &Case<'a>) -> Self {
        let (leads, unrelated_lines) = leads(fabric, case);
        let parties = leads.iter().flat_map(Lead::parties).filter(|party| party.is_node);
        let involved = parties
            .map(|party| party.name.clone())
            .chain(case.nodes.iter().map(ToString::to_string))
            .collect();
        let mut scene = Self {
            fabric,
            without_log: case.without_log,
            voted: voted(&leads),
            leads,
            unrelated_lines,
            involved,
            pointed: BTreeMap::new(),
        };
        let is_own =
            |lead: &&Lead| matches!(lead.kind, Kind::LinkLost | Kind::AdapterFatal | Kind::Nvlink);
        let mut pointed = BTreeMap::<_, Vec<_>>::new();
        for lead in scene.first().into_iter().chain(scene.leads.iter().filter(is_own)) {
            let rail = lead.host.as_ref().and_then(|host| host.port?.rail);
            for party in lead.parties() {
                // Where the log names no port of the peer, NCCL pairs those of one rail.
                let on_rail = || {
                    let mut ports = party.read?.judged_ports();
                    Some(party.read?.port_name(ports.find(|p| rail.is_some() && p.rail == rail)?))
                };
                let ports = pointed.entry(party.name.clone()).or_default();
                ports.extend(party.port_name().or_else(on_rail));
            }
        }
        let asked = case.nodes.iter().filter(|_| case.without_log).map(ToString::to_string);
        let voted = scene.voted.iter().map(|(peer, _)| peer.clone());
        voted.chain(asked).for_each(|name| _ = pointed.entry(name).or_default());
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
        let is_elsewhere = self.is_off_the_path(&finding);
        let nearness = match () {
            _ if !self.without_log && !self.has(symptoms) => return None,
            _ if by_port => 50,
            _ if !named.is_empty() && by_other_port => 25,
            _ if !named.is_empty() => 40,
            _ if finding.nodes.iter().any(|node| self.involves(node)) => 10,
            _ if is_elsewhere => return Some(self.suspect(finding, PLAUSIBLE / 2)),
            _ if finding.touches.iter().any(|node| self.pointed.contains_key(node.as_str())) => 20,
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

    /// A bad cable that nothing in the log leads to. A leaf's uplink carries only what its own
    /// hosts send to other leaves.
    fn is_off_the_path(&self, finding: &Finding) -> bool {
        let Some(first) = self.first().filter(|_| finding.is_cable_sign()) else { return false };
        let ends: Vec<_> = first.parties().filter_map(|party| party.node()).collect();
        let under = ends.iter().filter(|node| finding.touches.contains(node)).count();
        match finding.touches.is_empty() {
            true => self.involved.is_empty() || finding.nodes.is_empty() && first.peer.is_none(),
            false => under == 2 || !finding.touches.iter().any(|node| self.involves(node)),
        }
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
                lead.parties()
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
