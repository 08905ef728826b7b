//! Suspects that the log itself names.

use std::collections::{BTreeSet, HashSet};

use super::lead::Lead;
use super::scene::{LIKELY, PLAUSIBLE, SURE, Scene};
use super::{Answer, Suspect};
use crate::model::event::Kind;
use crate::model::finding::{Finding, Severity};
use crate::model::rules::{self, Rule};
use crate::model::text::plural;

/// More hosts than this that lose a link together share a switch, or the subnet manager.
const FEW_HOSTS: usize = 3;

/// Adds them, unless the readings already explain the same node.
pub fn add(scene: &Scene, suspects: &mut Vec<Suspect>) {
    let Some(first) = scene.first() else { return };
    let before_first = |lead: &Lead| {
        std::ptr::from_ref(lead) < std::ptr::from_ref(first) && lead.event.file == first.event.file
            || lead.event.time.zip(first.event.time).is_some_and(|(own, first)| own < first)
    };
    let name = |lead: &'_ Lead| lead.host.as_ref().map(|host| host.name.clone());
    let lost: BTreeSet<_> =
        scene.leads.iter().filter(|lead| lead.kind == Kind::LinkLost).filter_map(name).collect();
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    for lead in scene.leads.iter().filter(|lead| lead.kind != Kind::Retry).filter(|lead| {
        seen.insert((
            lead.kind as u8,
            name(lead).filter(|_| lead.kind != Kind::LinkLost || lost.len() <= FEW_HOSTS),
        ))
    }) {
        let is_blamed = name(lead).is_some_and(|name| {
            first.peer.as_ref().is_some_and(|peer| peer.name == name)
                || scene.voted.as_ref().is_some_and(|(peer, _)| *peer == name)
        });
        let is_oom = ["oom", "ut of memory", "SEGV", "egmentation"]
            .iter()
            .any(|word| lead.event.text.contains(word));
        let (rule, words, score, answer): (&Rule, _, _, _) = match lead.kind {
            Kind::LinkLost if lost.len() > FEW_HOSTS => (
                &rules::LOGGED_LINK,
                "lost a link together, which points at a switch or its power",
                LIKELY + 10,
                Answer::NotACable,
            ),
            Kind::LinkLost => (&rules::LOGGED_LINK, "lost a link", LIKELY + 10, Answer::Cable),
            Kind::AdapterFatal => (
                &rules::LOGGED_ADAPTER,
                "reported a fatal adapter error",
                LIKELY + 10,
                Answer::NotACable,
            ),
            Kind::Nvlink => {
                (&rules::LOGGED_NVLINK, "logged an NVLink fault", LIKELY + 10, Answer::NotACable)
            }
            Kind::NvlinkFallout if !scene.has(&[Kind::Nvlink]) => (
                &rules::LOGGED_NVLINK,
                "logged fallout of an NVLink fault somewhere in its domain",
                PLAUSIBLE,
                Answer::NotACable,
            ),
            Kind::Protection => {
                (&rules::ACS, "had a local protection error", LIKELY + 5, Answer::NotACable)
            }
            Kind::Flush if std::ptr::eq(lead, first) && !lead.event.text.contains("Got CQE") => (
                &rules::ACS,
                "had requests flushed with no error before them",
                PLAUSIBLE,
                Answer::NotACable,
            ),
            Kind::Access => (
                &rules::LOGGED_ACCESS,
                if lead.event.text.contains("ibv_reg") {
                    "could not register memory"
                } else {
                    "had an access violation"
                },
                if lead.peer.is_none() { LIKELY } else { PLAUSIBLE + 10 },
                Answer::NotACable,
            ),
            Kind::LockedMemory => {
                (&rules::LOCKED_MEMORY, "could not register memory", LIKELY, Answer::NotACable)
            }
            // After the first error, launchers kill every rank.
            Kind::Died if before_first(lead) => (
                &rules::LOGGED_PROCESS,
                "had a process die before the first fabric error",
                match lead.host {
                    Some(_) if is_blamed => SURE - 5,
                    Some(_) => LIKELY + 2,
                    None => PLAUSIBLE + 5,
                },
                Answer::NotACable,
            ),
            Kind::Died if is_blamed && is_oom => (
                &rules::LOGGED_PROCESS,
                "had a process die, and its peers then timed out",
                LIKELY + 5,
                Answer::NotACable,
            ),
            _ => continue,
        };
        let mut nodes = Vec::from_iter(lead.host.as_ref().and_then(|host| host.node()));
        if lead.kind == Kind::LinkLost && lost.len() > FEW_HOSTS {
            nodes = lost.iter().filter_map(|name| name.parse().ok()).collect();
        }
        let explains = |suspect: &Suspect| {
            suspect.score >= LIKELY && suspect.finding.nodes.iter().any(|node| nodes.contains(node))
        };
        if matches!(
            lead.kind,
            Kind::LinkLost | Kind::AdapterFatal | Kind::Nvlink | Kind::NvlinkFallout
        ) && suspects.iter().any(explains)
        {
            continue;
        }
        let device = lead
            .event
            .signature
            .device
            .as_ref()
            .filter(|_| nodes.len() < 2)
            .map(|device| format!(" on {device}"))
            .unwrap_or_default();
        let who = if nodes.is_empty() { "a host " } else { "" };
        let mut finding = lead.quoted(
            Finding::new(rule, Severity::Critical, format!("{who}{words}{device}")).on(&nodes),
        );
        if let Some(host) = lead.host.as_ref().filter(|_| answer == Answer::Cable) {
            let far = host
                .port
                .and_then(|port| scene.fabric.wiring.far_end(port))
                .map(|end| scene.fabric.port_name(end));
            finding.ports.extend(host.port_name().into_iter().chain(far));
        }
        found.push(Suspect::new(finding, score, answer));
    }
    if let Some((peer, votes)) = &scene.voted
        && !suspects.iter().chain(&found).any(|suspect| {
            suspect.score >= LIKELY
                && suspect.finding.nodes.iter().any(|node| node.as_str() == peer)
        })
    {
        let blaming = || {
            scene.leads.iter().filter(|lead| {
                lead.kind == Kind::Retry && lead.peer.as_ref().is_some_and(|own| own.name == *peer)
            })
        };
        let node = blaming().find_map(|lead| lead.peer.as_ref()?.node());
        let finding = Finding::new(
            &rules::LOGGED_PEER,
            Severity::Critical,
            format!("retries ran out towards {peer} from {}", plural(*votes, "adapter")),
        )
        .on(&node);
        found.push(Suspect::new(
            blaming().take(3).fold(finding, |finding, lead| lead.quoted(finding)),
            PLAUSIBLE + 15,
            Answer::Suspect,
        ));
    }
    suspects.extend(found);
}
