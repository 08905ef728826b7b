//! Holds what another tool printed against fabvet's own readings of the same thing.

use std::collections::{BTreeMap, BTreeSet};

use super::facts;
use super::values::{self, Amount, Facts, Slack};
use super::{Comparison, Opinion};
use crate::fabric::routes::Network;
use crate::fabric::routes::paths::Ending;
use crate::import::{self, peers};
use crate::model::copy::{CopyRates, GpuCopy};
use crate::model::counter::PORT_COUNTERS;
use crate::model::doctor::{FarPort, OwnPort, Question, Transfer};
use crate::model::gpu::Gpus;
use crate::model::ids::NodeName;
use crate::model::port::Port;
use crate::model::snapshot::{Reading, Snapshot};
use crate::model::subnet::{End, Subnet, SweptPort};
use crate::model::text::join;
use crate::model::value::Value;

/// Of the cables, those that are listed: the first that agree, and the first that differ.
const SAME_CABLES: usize = 2;
const OTHER_CABLES: usize = 20;

/// Something that the other tool printed. A listing of cables is kept whole, since only the few that
/// differ are shown.
pub enum Heard {
    Facts(Facts),
    Cables(Box<Subnet>),
    /// `nvidia-smi nvlink` prints nothing for GPUs that have none.
    NoNvlinks,
}

/// Why the output cannot be compared, if it holds nothing that fabvet reads.
pub fn hear(question: &Question, node: &NodeName, text: &str) -> Result<Heard, String> {
    let call = question.call();
    let is_none =
        || format!("{} printed nothing that fabvet compares", call.as_deref().unwrap_or("it"));
    let facts = match question {
        Question::Route(ends) => route(ends, peers::ibtracert_exits(text)),
        Question::Transfer(it) if it.workload.is_latency() => {
            transfer(it, peers::perftest_latency(text), None)
        }
        Question::Transfer(it) => transfer(it, peers::perftest_bandwidth(text), None),
        Question::Copies { .. } => {
            let rates =
                |way| peers::nvbandwidth_rates(text, &format!("device_to_device_memcpy_{way}_ce"));
            copies(rates("write"), rates("read"))
        }
        Question::NvlinkStates | Question::NvlinkErrors if text.trim().is_empty() => {
            return Ok(Heard::NoNvlinks);
        }
        _ if text.trim().is_empty() => Facts::default(),
        _ => {
            let read = import::read(text, Ok(node), true).into_iter().next().ok_or_else(is_none)?;
            let mut theirs = read.map_err(|failure| match &call {
                Some(call) => format!("{call}: {}", failure.error.cause),
                None => failure.error.cause,
            })?;
            if *question == Question::NvlinkErrors && says_all_links_are_inactive(&theirs) {
                return Ok(Heard::NoNvlinks);
            }
            if let (Question::Cables(_), Some(subnet)) = (question, theirs.subnets.pop()) {
                return Ok(Heard::Cables(Box::new(subnet)));
            }
            as_imported(question, &theirs).unwrap_or_default()
        }
    };
    if facts.0.is_empty() { Err(is_none()) } else { Ok(Heard::Facts(facts)) }
}

fn says_all_links_are_inactive(theirs: &Snapshot) -> bool {
    let gpus = theirs.readings.first().and_then(|reading| reading.gpus.get());
    gpus.is_some_and(|gpus| {
        let mut links = gpus.devices.iter().map(|gpu| gpu.links.get());
        links.all(|links| links.is_some_and(|it| it.up() == 0 && it.counters.is_empty()))
    })
}

fn as_imported(question: &Question, theirs: &Snapshot) -> Option<Facts> {
    let counters = |subject: &str| {
        let tally = &theirs.listings.first()?.ports.first()?.tally;
        let counts = tally.values.iter().map(|(name, count)| (name.as_str(), *count));
        Some(facts::of_counters(subject, counts, !tally.wide))
    };
    let module =
        |subject: &str| Some(facts::of_module(subject, theirs.readings.first()?.phy.first()?));
    match question {
        Question::OwnCounters(port) => counters(&label(port)),
        Question::Counters { port, .. } => counters(&port.name),
        Question::OwnModule { port, .. } => module(&label(port)),
        Question::Module { port, .. } => module(&port.name),
        _ => in_reading(question, theirs.readings.first()?),
    }
}

fn label(port: &OwnPort) -> String {
    format!("{}/{}", port.device, port.number)
}

fn own_port<'a>(reading: &'a Reading, port: &OwnPort) -> Option<&'a Port> {
    let adapter = reading.adapters.get()?.iter().find(|adapter| adapter.name == port.device)?;
    adapter.ports.get()?.iter().find(|own| own.number == port.number)
}

/// None if the reading is of something else.
fn in_reading(question: &Question, reading: &Reading) -> Option<Facts> {
    match question {
        // That there is no such hardware is a reading too.
        Question::Ports if reading.adapters == Value::Unsupported => Some(facts::of_adapters(&[])),
        Question::Gpus if reading.gpus == Value::Unsupported => {
            Some(facts::of_gpus(&Gpus::default()))
        }
        Question::Ports => reading.adapters.get().map(|adapters| facts::of_adapters(adapters)),
        Question::OwnCounters(port) => {
            let counts = own_port(reading, port)?.all_counters();
            let counts = counts.filter_map(|(name, count)| Some((name.as_str(), count.get()?)));
            Some(facts::of_counters(&label(port), counts, false))
        }
        Question::OwnModule { port, .. } => {
            let mut modules = reading.phy.iter().filter(|phy| phy.port == Some(port.number));
            let phy = modules.find(|phy| phy.device.as_ref() == Some(&port.device))?;
            Some(facts::of_module(&label(port), phy))
        }
        Question::Gpus => reading.gpus.get().map(facts::of_gpus),
        Question::NvlinkStates => reading.gpus.get().map(facts::of_nvlink_states),
        Question::NvlinkErrors => reading.gpus.get().map(facts::of_nvlink_errors),
        Question::Cables(_)
        | Question::Counters { .. }
        | Question::Module { .. }
        | Question::Route(_)
        | Question::Transfer(_)
        | Question::Copies { .. } => None,
    }
}

fn swept<'a>(subnet: &'a Subnet, port: &FarPort) -> Option<&'a SweptPort> {
    subnet.device(port.end.guid)?.port(port.end.port)
}

fn in_sweep(question: &Question, subnet: &Subnet) -> Option<Facts> {
    match question {
        Question::Counters { port, .. } => {
            // A sweep leaves out the error counters that are 0.
            let values = &swept(subnet, port)?.counters.get()?.values;
            let counts = PORT_COUNTERS
                .iter()
                .map(|(name, _)| (*name, values.get(name).copied().unwrap_or(0)));
            Some(facts::of_counters(&port.name, counts, false))
        }
        Question::Module { port, .. } => {
            Some(facts::of_module(&port.name, swept(subnet, port)?.phy.get()?))
        }
        Question::Route(ends @ [a, b]) => {
            subnet.routes.as_ref()?;
            let found = Network::new(subnet).route(a.end, b.end)?;
            let is_known = !matches!(found.ending, Ending::Unknown(_));
            is_known.then(|| route(ends, found.exits.iter().map(|exit| exit.port).collect()))
        }
        Question::Ports
        | Question::OwnCounters(_)
        | Question::OwnModule { .. }
        | Question::Gpus
        | Question::NvlinkStates
        | Question::NvlinkErrors
        | Question::Cables(_)
        | Question::Transfer(_)
        | Question::Copies { .. } => None,
    }
}

fn route([a, b]: &[FarPort; 2], exits: Vec<u8>) -> Facts {
    let mut facts = Facts::default();
    facts.word(&format!("LID {} to {}", a.lid, b.lid), "exit ports", Some(join(exits, " ")));
    facts
}

fn transfer(it: &Transfer, figure: Option<f64>, otherwise: Option<Amount>) -> Facts {
    let (what, unit, factor) = match (it.workload.is_latency(), it.workload.is_on_gpu()) {
        (true, _) => ("median latency", "us", 1.1),
        (false, false) => ("bandwidth", "Gb/s", 1.03),
        (false, true) => ("bandwidth from GPU memory", "Gb/s", 1.03),
    };
    // A software device is as fast as its host's CPUs happen to be.
    let slack = Slack::Times(if it.is_software { 1.5 } else { factor });
    let mut facts = Facts::default();
    let measured = figure.map(|value| Amount::Measure { value, unit, slack });
    facts.add(&label(&it.port), what, measured.or(otherwise));
    facts
}

fn copies(writes: Vec<f64>, reads: Vec<f64>) -> Facts {
    let mut facts = Facts::default();
    for (what, mut rates) in [("median write", writes), ("median read", reads)] {
        rates.sort_by(f64::total_cmp);
        let median = rates.get(rates.len() / 2).copied();
        let slack = Slack::Times(1.03);
        facts.add("GPUs", what, median.map(|value| Amount::Measure { value, unit: "GB/s", slack }));
    }
    facts
}

fn readings_of<'a>(
    node: &'a NodeName,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Reading> {
    let first = snapshot.readings.partition_point(|reading| reading.node < *node);
    snapshot.readings[first..].iter().take_while(move |it| it.node == *node)
}

/// Each of fabvet's own looks at what was asked.
fn ours(Opinion { node, question, .. }: &Opinion, snapshot: &Snapshot) -> Vec<Facts> {
    match question {
        Question::Transfer(it) => {
            let probes = snapshot.probes.iter().filter(|probe| probe.workload == it.workload);
            let figures = probes.map(|probe| probe.latency_us.map(|us| us.p50).or(probe.gbps));
            figures
                .map(|figure| transfer(it, figure, Some(Amount::Word("failed".into()))))
                .collect()
        }
        Question::Copies { .. } => {
            let runs = snapshot.copies.chunk_by(|a, b| a.run == b.run);
            let rates = |run: &[_], way: fn(CopyRates) -> f64| {
                run.iter().filter_map(GpuCopy::measured).map(way).collect()
            };
            runs.map(|run| {
                copies(rates(run, |it| it.write_gb_per_s), rates(run, |it| it.read_gb_per_s))
            })
            .collect()
        }
        _ => {
            let of_node =
                readings_of(node, snapshot).filter_map(|reading| in_reading(question, reading));
            of_node.chain(snapshot.subnets.iter().filter_map(|it| in_sweep(question, it))).collect()
        }
    }
}

/// Each cable, and its rate where that is known.
type Cables = BTreeMap<[End; 2], Option<f64>>;

fn cables_of(subnet: &Subnet) -> Cables {
    subnet.links.iter().map(|link| (link.ends, link.rate.get().map(|rate| rate.gbps))).collect()
}

/// fabvet's looks, and the other tool's. Where either got no answer from part of the subnet, only
/// the cables that both have are compared.
fn cables(from: &OwnPort, theirs: &Subnet, snapshot: &Snapshot) -> (Vec<Facts>, Facts) {
    let is_from =
        |it: &&Subnet| it.sweep.as_ref().and_then(|it| it.own_port()).as_ref() == Some(from);
    let sweeps = Vec::from_iter(snapshot.subnets.iter().filter(is_from));
    let is_whole = !theirs.partial && sweeps.iter().all(|sweep| !sweep.partial);
    let ours = Vec::from_iter(sweeps.iter().map(|sweep| cables_of(sweep)));
    let listed = cables_of(theirs);
    let shown = |cables: &Cables, ends: &[End; 2]| match (cables.get(ends), listed.get(ends)) {
        (None, _) => "no cable".to_owned(),
        (Some(Some(gbps)), None | Some(Some(_))) => format!("{gbps} Gb/s"),
        (Some(_), _) => "a cable".to_owned(),
    };
    let mut all = BTreeSet::from_iter(ours.iter().flat_map(Cables::keys).chain(listed.keys()));
    all.retain(|ends| is_whole || ours.iter().chain([&listed]).all(|it| it.contains_key(*ends)));
    let (same, other): (Vec<&[End; 2]>, Vec<_>) = all
        .into_iter()
        .partition(|ends| ours.iter().any(|own| shown(own, ends) == shown(&listed, ends)));
    let look = |cables: &Cables| {
        let mut facts = Facts::default();
        facts.add(
            &label(from),
            "cables, each compared",
            is_whole.then_some(Amount::Count(cables.len() as u64)),
        );
        for ends in other.iter().take(OTHER_CABLES).chain(same.iter().take(SAME_CABLES)) {
            let names = ends.map(|end| {
                let device = sweeps.iter().chain([&theirs]).find_map(|it| it.device(end.guid));
                format!("{} port {}", device.map_or("", |it| &it.description), end.port)
            });
            facts.word(&names.join(" to "), "cable", Some(shown(cables, ends)));
        }
        facts
    };
    (ours.iter().map(look).collect(), look(&listed))
}

/// A value that the other tool has and fabvet lacks is a disagreement, unless fabvet has read nothing
/// of its subject.
pub fn compare(opinion: &Opinion, snapshot: &Snapshot) -> Vec<Comparison> {
    let mut ours = ours(opinion, snapshot);
    let mut theirs = Vec::new();
    for heard in opinion.heard.iter().flatten() {
        match (heard, &opinion.question) {
            (Heard::Facts(facts), _) => theirs.push(facts.clone()),
            (Heard::Cables(subnet), Question::Cables(from)) => {
                let (own, listed) = cables(from, subnet, snapshot);
                ours = own;
                theirs.push(listed);
            }
            (Heard::Cables(_), _) => {}
            (Heard::NoNvlinks, question) => {
                let read = readings_of(&opinion.node, snapshot).filter_map(|it| it.gpus.get());
                ours = read.map(|gpus| facts::of_nvlinks_in_use(question, gpus)).collect();
                let none = facts::of_nvlinks_in_use(question, &Gpus::default());
                // A tool that is broken prints nothing too, so this contradicts no link.
                theirs.extend(ours.contains(&none).then_some(none));
            }
        }
    }
    let facts = theirs.first().into_iter().flat_map(|look| &look.0);
    let is_read = |subject: &str| match opinion.question {
        // There is nothing to speak of where fabvet reads no counter, or makes no copy that works.
        Question::NvlinkErrors | Question::Copies { .. } => !ours.is_empty(),
        _ => ours.iter().any(|look| look.speaks_of(subject)),
    };
    let shared = facts.filter(|fact| is_read(&fact.subject));
    Vec::from_iter(shared.map(|fact| {
        let own = values::amounts(&ours, fact);
        let other = values::amounts(&theirs, fact);
        Comparison {
            peer: opinion.question.peer(),
            node: opinion.node.clone(),
            subject: fact.subject.clone(),
            what: fact.what.clone(),
            fabvet: values::text(&own),
            other: values::text(&other),
            agree: other.iter().any(|amount| amount.agrees_with(&own)),
            is_identity: matches!(fact.amount, Amount::Identity(_)),
        }
    }))
}
