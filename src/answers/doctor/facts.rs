//! The values that are compared. One function takes them from fabvet's reading and from the other tool's.

use std::collections::BTreeSet;

use super::values::{Amount, Facts, Slack};
use crate::model::counter::Counter;
use crate::model::doctor::Question;
use crate::model::gpu::{Gpu, Gpus, Links};
use crate::model::phy::Phy;
use crate::model::port::Adapter;
use crate::model::text::join;

pub fn of_adapters(adapters: &[Adapter]) -> Facts {
    let mut facts = Facts::default();
    // Not every ibstat lists the functions that manage switches.
    let working = || adapters.iter().filter(|adapter| !adapter.management);
    let names = BTreeSet::from_iter(working().map(|adapter| &adapter.name));
    facts.identity("", "adapters", Some(join(names, " ")));
    for adapter in working() {
        facts.word(&adapter.name, "model", adapter.model.get());
        facts.word(&adapter.name, "firmware", adapter.firmware.get());
        facts.identity(&adapter.name, "node GUID", adapter.node_guid.get());
        for port in adapter.ports.get().into_iter().flatten() {
            let subject = &format!("{}/{}", adapter.name, port.number);
            facts.word(subject, "state", port.state.get());
            facts.word(
                subject,
                "physical state",
                port.physical_state.get().map(|it| format!("{it:?}")),
            );
            let layer = if port.is_ethernet() { "Ethernet" } else { "InfiniBand" };
            facts.word(subject, "link layer", port.link_layer.was_asked().then_some(layer));
            // ibstat drops the half of 2.5.
            let rate = port.rate.get().filter(|_| port.has_link());
            facts.word(subject, "rate", rate.map(|rate| format!("{} Gb/s", rate.gbps.floor())));
            if !port.is_ethernet() {
                facts.word(subject, "LID", port.lid.get());
                facts.word(subject, "SM LID", port.sm_lid.get());
            }
        }
    }
    facts
}

/// The twelve error counters. `is_narrow` says that they stop at the standard's width.
pub fn of_counters<'a>(
    subject: &str,
    counts: impl IntoIterator<Item = (&'a str, u64)>,
    is_narrow: bool,
) -> Facts {
    let mut facts = Facts::default();
    for (name, count) in counts {
        let counter = Counter::named(name);
        let is_full = is_narrow && counter.is_saturated(count, false);
        let amount = if is_full { Amount::AtLeast(count) } else { Amount::Count(count) };
        facts.add(subject, name, counter.is_standard_error().then_some(amount));
    }
    facts
}

/// A module's sensors drift between two looks, and an error rate is given to one digit.
pub fn of_module(subject: &str, phy: &Phy) -> Facts {
    let near =
        |value: Option<f64>, unit, slack| Some(Amount::Measure { value: value?, unit, slack });
    let mut facts = Facts::default();
    facts.identity(subject, "serial", phy.serial.as_ref());
    facts.word(subject, "part", phy.part.as_ref());
    facts.add(subject, "temperature", near(phy.temperature_c, "C", Slack::Plus(2.0)));
    for (lane, dbm) in phy.rx_power_dbm.iter().enumerate() {
        facts.add(
            subject,
            &format!("light, lane {lane}"),
            near(Some(*dbm), "dBm", Slack::Plus(0.5)),
        );
    }
    let rates = [
        ("raw BER", phy.raw_ber),
        ("effective BER", phy.effective_ber),
        ("symbol BER", phy.symbol_ber),
    ];
    for (what, rate) in rates {
        facts.add(subject, what, near(rate, "", Slack::Times(3.0)));
    }
    facts
}

/// nvidia-smi and NVML number the GPUs alike.
fn name(gpu: &Gpu) -> String {
    format!("GPU {}", gpu.index)
}

pub fn of_gpus(gpus: &Gpus) -> Facts {
    let mut facts = Facts::default();
    facts.word("", "GPUs", Some(gpus.devices.len()));
    facts.word("", "driver", gpus.driver.get());
    for gpu in &gpus.devices {
        let subject = &name(gpu);
        facts.word(subject, "reachable", Some(if gpu.lost.is_some() { "no" } else { "yes" }));
        facts.word(subject, "model", gpu.name.get());
        facts.identity(subject, "UUID", gpu.uuid.get());
        let mig = if gpu.mig.get() == Some(&true) { "on" } else { "off" };
        facts.word(subject, "MIG", gpu.mig.was_asked().then_some(mig));
        facts.word(subject, "recovery action", gpu.recovery_action.get());
        facts.identity(subject, "chassis serial", gpu.chassis_serial());
        let Some(fabric) = gpu.fabric.get() else { continue };
        facts.word(subject, "registration", Some(format!("{:?}", fabric.state)));
        facts.word(subject, "registered", Some(if fabric.succeeded() { "yes" } else { "no" }));
        facts.identity(subject, "cluster UUID", gpu.domain().map(|domain| domain.cluster));
        facts.word(subject, "clique", gpu.domain().map(|domain| domain.clique));
        for field in fabric.health() {
            facts.word(subject, field.name, Some(if field.fault { "at fault" } else { "sound" }));
        }
    }
    facts
}

pub fn of_nvlink_states(gpus: &Gpus) -> Facts {
    let mut facts = Facts::default();
    for gpu in &gpus.devices {
        let subject = &name(gpu);
        let up = gpu.links.get().map_or(0, Links::up);
        facts.word(subject, "NVLinks up", gpu.links.was_asked().then_some(up));
        let Some(links) = gpu.links.get() else { continue };
        let down = links.usable().filter(|(_, is_up)| !is_up).map(|(link, _)| link);
        facts.word(subject, "NVLinks down", (links.up() > 0).then(|| join(down, " ")));
        let slowest = links.speeds().map(|(_, mbytes)| mbytes as f64 / 1000.0).reduce(f64::min);
        let slack = Slack::Times(1.01);
        let speed = slowest.map(|value| Amount::Measure { value, unit: "GB/s", slack });
        facts.add(subject, "slowest NVLink", speed);
    }
    facts
}

/// How many GPUs have something for that call of nvidia-smi to print.
pub fn of_nvlinks_in_use(question: &Question, gpus: &Gpus) -> Facts {
    let linked = gpus.devices.iter().filter_map(|gpu| gpu.links.get()).filter(|it| it.up() > 0);
    let (what, count) = match question {
        Question::NvlinkErrors => {
            ("GPUs with NVLink counters", linked.filter(|it| !it.counters.is_empty()).count())
        }
        _ => ("GPUs with an NVLink up", linked.count()),
    };
    let mut facts = Facts::default();
    facts.word("", what, Some(count));
    facts
}

/// Each counter's sum over the GPU's links. A bit error rate is no count, and has no sum.
pub fn of_nvlink_errors(gpus: &Gpus) -> Facts {
    let mut facts = Facts::default();
    for gpu in &gpus.devices {
        let counters = gpu.links.get().into_iter().flat_map(|links| links.counters.iter());
        for (counter, counts) in counters.filter(|(counter, _)| !counter.ends_with("_ber")) {
            let sum = counts.iter().filter_map(|count| count.get()).reduce(u64::saturating_add);
            facts.add(&name(gpu), &format!("NVLink {counter}"), sum.map(Amount::Count));
        }
    }
    facts
}
