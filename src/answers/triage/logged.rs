//! Suspects that the log itself names.

use std::collections::{BTreeSet, HashMap};

use super::Answer;
use super::context::{BlamedPeer, JobContext};
use super::lead::Lead;
use super::suspect::{LIKELY, PLAUSIBLE, SURE, Suspect};
use crate::import::log::event::Kind;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::rules::{self, Cause, Rule};
use crate::model::text::plural;
use crate::words::finding::Finding;

/// More hosts than this that lose a link together share a switch, or the subnet manager.
const FEW_HOSTS: usize = 3;

const UNCAUSED_FLUSH: &str = "had requests flushed with no error before them";

/// What an event says of its host.
struct Sign {
    rule: &'static Rule,
    words: &'static str,
    score: u32,
    answer: Answer,
}

impl Sign {
    fn new(rule: &'static Rule, words: &'static str, score: u32) -> Self {
        Self { rule, words, score, answer: Answer::NotACable }
    }
}

/// Adds them, unless the readings already explain the same node.
pub fn add(context: &JobContext, suspects: &mut Vec<Suspect>) {
    let Some(first) = context.first() else { return };
    let hosts_that_lost: BTreeSet<_> = context
        .leads
        .iter()
        .filter(|lead| lead.kind == Kind::LinkLost)
        .filter_map(Lead::host_name)
        .collect();
    let is_outage = hosts_that_lost.len() > FEW_HOSTS;
    let mut found = Vec::new();
    for group in groups(context, is_outage) {
        let Some(lead) = group.iter().min_by_key(|lead| lead.is_distant) else { continue };
        let Some(sign) = sign(context, lead, first, is_outage) else { continue };
        let nodes = BTreeSet::from_iter(group.iter().filter_map(|lead| lead.host.as_ref()?.node()));
        if !suspects.iter().any(|suspect| explains(suspect, lead.kind, &nodes)) {
            found.push(suspect(context, lead, &sign, &nodes));
        }
    }
    suspects.extend(found);
    suspects.extend(blamed_peer(context, suspects));
}

/// The events that make one finding: those of a kind on a host, or on all hosts if they share a cause.
fn groups<'s>(context: &'s JobContext, is_outage: bool) -> Vec<Vec<&'s Lead<'s>>> {
    let mut places = HashMap::new();
    let mut groups = Vec::new();
    for lead in context.leads.iter().filter(|lead| lead.kind != Kind::Retry) {
        let is_shared = lead.kind.is_of_domain() || lead.kind == Kind::LinkLost && is_outage;
        let key = (lead.kind, lead.host_name().filter(|_| !is_shared));
        let place = *places.entry(key).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(lead);
    }
    groups
}

fn sign(context: &JobContext, lead: &Lead, first: &Lead, is_outage: bool) -> Option<Sign> {
    use Kind::*;
    let is_blamed = lead.host_name().is_some_and(|name| {
        first.peer.as_ref().is_some_and(|peer| peer.name == name)
            || context.blamed.as_ref().is_some_and(|peer| peer.name == name)
    });
    let node = lead.host.as_ref().and_then(|host| host.read);
    let may_use_data_direct =
        node.is_some_and(|node| node.ports.iter().any(|port| port.adapter.may_use_data_direct()));
    let of_memory = if lead.peer.is_none() { LIKELY } else { PLAUSIBLE + 10 };
    let sign = match lead.kind {
        LinkLost if is_outage => Sign::new(
            &rules::LOGGED_LINK,
            "lost a link together, which points at a switch or its power",
            LIKELY + 10,
        ),
        LinkLost => Sign {
            answer: Answer::Cable,
            ..Sign::new(&rules::LOGGED_LINK, "lost a link", LIKELY + 10)
        },
        AdapterFatal => {
            Sign::new(&rules::LOGGED_ADAPTER, "reported a fatal adapter error", LIKELY + 10)
        }
        AdapterHung => {
            Sign::new(&rules::LOGGED_ADAPTER, "has an adapter whose firmware hangs", LIKELY + 10)
        }
        AdapterHot => Sign::new(&rules::LOGGED_ADAPTER, "has an adapter that is too hot", LIKELY),
        // It outranks what it causes on its peers: NVLink faults, spent retries and dead processes.
        GpuLost => Sign::new(&rules::GPU_LOST, "lost a GPU", SURE - 3),
        Nvlink => Sign::new(&rules::LOGGED_NVLINK, "logged an NVLink fault", LIKELY + 10),
        NvlinkFallout if !context.has(&[Nvlink, GpuLost]) => Sign::new(
            &rules::LOGGED_NVLINK,
            "logged fallout of an NVLink fault somewhere in its domain",
            PLAUSIBLE,
        ),
        ImexChannel => Sign::new(&rules::LOGGED_IMEX, "has no usable IMEX channel", LIKELY + 10),
        ImexService => {
            Sign::new(&rules::LOGGED_IMEX, "could not share GPU memory through IMEX", LIKELY + 5)
        }
        FabricManager => Sign::new(
            &rules::LOGGED_FABRIC_MANAGER,
            "cannot use its GPUs: the fabric manager is not running, or has not registered them",
            LIKELY + 10,
        ),
        Nvls => Sign::new(
            &rules::LOGGED_NVLS,
            "failed to set up NVLink multicast (NVLS)",
            PLAUSIBLE + 20,
        ),
        Protection if may_use_data_direct => {
            Sign::new(&rules::LOGGED_DATA_DIRECT, "had a local protection error", LIKELY)
        }
        Flush if lead.place == first.place && may_use_data_direct => {
            Sign::new(&rules::LOGGED_DATA_DIRECT, UNCAUSED_FLUSH, PLAUSIBLE)
        }
        Protection => Sign::new(&rules::ACS, "had a local protection error", LIKELY + 5),
        Flush if lead.place == first.place => Sign::new(&rules::ACS, UNCAUSED_FLUSH, PLAUSIBLE),
        Access => Sign::new(&rules::LOGGED_ACCESS, "had an access violation", of_memory),
        Registration => Sign::new(&rules::LOGGED_ACCESS, "could not register memory", of_memory),
        LockedMemory => Sign::new(&rules::LOCKED_MEMORY, "could not register memory", LIKELY),
        ReceiverNotReady => Sign::new(
            &rules::LOGGED_RECEIVER,
            "gave up on a receiver that was not ready",
            PLAUSIBLE + 10,
        ),
        // A dead peer explains only errors of traffic.
        Crashed | Killed if first.kind == Unexplained || first.kind.is_of_domain() => return None,
        // Launchers kill every rank after the first error, so only an earlier death is a cause.
        Crashed | Killed if lead.is_before(first) => Sign::new(
            &rules::LOGGED_PROCESS,
            "had a process die before the first fabric error",
            match lead.host {
                Some(_) if is_blamed => SURE - 5,
                Some(_) => LIKELY + 2,
                None => PLAUSIBLE + 5,
            },
        ),
        Crashed if is_blamed => Sign::new(
            &rules::LOGGED_PROCESS,
            "had a process die, and its peers then timed out",
            LIKELY + 5,
        ),
        _ => return None,
    };
    let score = if lead.is_distant { sign.score.min(LIKELY) } else { sign.score };
    Some(Sign { score, ..sign })
}

/// A fault in the readings stands for the event if it is of the same nodes and the same hardware.
fn explains(suspect: &Suspect, kind: Kind, nodes: &BTreeSet<NodeName>) -> bool {
    let finding = &suspect.finding;
    let is_of_gpu = rules::find(finding.id).is_some_and(|rule| rule.cause == Cause::Gpu);
    let is_alike = match kind {
        Kind::GpuLost => finding.is(&rules::GPU_LOST) || finding.is(&rules::GPU_MISSING),
        // The readings cannot see a job's channel, and may show the fault on only some of the nodes.
        _ if kind.is_of_domain() => false,
        Kind::Protection => finding.is(&rules::ACS),
        _ if is_of_gpu => kind.is_of_gpu(),
        _ => kind.is_of_adapter(),
    };
    is_alike && suspect.score >= LIKELY && finding.nodes.iter().any(|node| nodes.contains(node))
}

fn suspect(context: &JobContext, lead: &Lead, sign: &Sign, nodes: &BTreeSet<NodeName>) -> Suspect {
    let device = lead.event.signature.device.as_ref().filter(|_| nodes.len() < 2);
    let device = device.map(|device| format!(" on {device}")).unwrap_or_default();
    let who = if nodes.is_empty() { "a host " } else { "" };
    let text = format!("{who}{}{device}", sign.words);
    let mut finding = lead.quoted(Finding::new(sign.rule, Severity::Critical, text).on(nodes));
    if let Some(host) = lead.host.as_ref().filter(|_| sign.answer == Answer::Cable) {
        let far = host
            .port
            .and_then(|port| context.fabric.wiring.far_end(port))
            .map(|end| context.fabric.port_name(end));
        finding.ports.extend(host.port_name().into_iter().chain(far));
    }
    Suspect::new(finding, sign.score, sign.answer)
}

/// The peer that the ranks blame, unless a suspect already says what is wrong with it.
fn blamed_peer(context: &JobContext, suspects: &[Suspect]) -> Option<Suspect> {
    let BlamedPeer { name: peer, votes } = context.blamed.as_ref()?;
    let mut likely = suspects.iter().filter(|suspect| suspect.score >= LIKELY);
    if likely.any(|suspect| suspect.finding.nodes.iter().any(|node| node.as_str() == peer)) {
        return None;
    }
    let blaming = context.leads.iter().filter(|lead| {
        lead.kind == Kind::Retry && lead.peer.as_ref().is_some_and(|own| own.name == *peer)
    });
    let node = blaming.clone().find_map(|lead| lead.peer.as_ref()?.node());
    let text = format!("retries ran out towards {peer} from {}", plural(*votes, "adapter"));
    let finding = Finding::new(&rules::LOGGED_PEER, Severity::Critical, text).on(&node);
    let finding = blaming.take(3).fold(finding, |finding, lead| lead.quoted(finding));
    Some(Suspect::new(finding, PLAUSIBLE + 15, Answer::Suspect))
}
