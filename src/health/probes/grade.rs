//! Grades one probe by itself.

use crate::fabric::Fabric;
use crate::model::counter::{Class, Counter, Signal};
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::limits::Limits;
use crate::model::probe::{Endpoint, Operation, Probe, Test, Workload};
use crate::model::rules::{self, Rule};
use crate::model::text::{figure, join};

/// Header and CRC bytes of each packet. RoCE's include Ethernet's preamble and gap.
const INFINIBAND_OVERHEAD: f64 = 26.0;
const ROCE_OVERHEAD: f64 = 82.0;
/// With less than this in flight, or with smaller messages, no link is expected to fill.
const FILLING_BYTES: u64 = 4 << 20;
/// The published latency limit is for messages that fit in a cache line or two.
const SMALL_MESSAGE: u32 = 128;

pub enum Grade<'a> {
    Good,
    /// It worked, and there is no rate to hold it to, for this reason.
    Unrated(&'static str),
    Bad(Fault),
    NotRun(&'a NodeName, String),
}

impl Grade<'_> {
    pub fn is_pass(&self) -> bool {
        matches!(self, Self::Good | Self::Unrated(_))
    }
}

pub struct Fault {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub text: String,
    pub expected: String,
}

fn bad<'a>(rule: &'static Rule, severity: Severity, text: String, expected: String) -> Grade<'a> {
    Grade::Bad(Fault { rule, severity, text, expected })
}

pub fn grade<'a>(fabric: &Fabric, probe: &'a Probe) -> Grade<'a> {
    let limits = &fabric.settings.limits;
    let speed = match (&probe.error, &probe.not_run_on, probe.gbps, probe.latency_us) {
        (Some(error), Some(node), ..) => return Grade::NotRun(node, error.clone()),
        (Some(error), None, ..) => {
            return bad(
                &rules::PROBE_FAILED,
                Severity::Critical,
                error.clone(),
                "a finished transfer".into(),
            );
        }
        (None, _, Some(gbps), _) if gbps > 0.0 => bandwidth(fabric, probe, gbps),
        (None, _, None, Some(latency)) if latency.p50 > 0.0 => {
            latency_of(fabric, probe, latency.p50)
        }
        _ => Grade::NotRun(&probe.from.node, "impossible result: no positive figure".into()),
    };
    match (loss(fabric, probe, limits), speed) {
        // Loss explains slowness, so it leads, at the worse of the two severities.
        (Some(loss), Grade::Bad(slow)) => Grade::Bad(Fault { severity: slow.severity, ..loss }),
        (Some(loss), Grade::Good | Grade::Unrated(_)) => Grade::Bad(loss),
        (_, speed) => speed,
    }
}

/// "node1 rxe1/1 rcvd_seq_err +45" for each chosen error counter that moved.
pub fn errors_moved(probe: &Probe, chosen: fn(Counter) -> bool) -> Vec<String> {
    let moved = probe.moved().filter(|(_, name, _)| {
        let counter = Counter::named(name);
        matches!(counter.class, Class::Physical | Class::Transport) && chosen(counter)
    });
    moved.map(|(port, name, rise)| format!("{port} {name} +{rise}")).collect()
}

fn loss(fabric: &Fabric, probe: &Probe, limits: &Limits) -> Option<Fault> {
    let is_loss = |counter: Counter| counter.signal == Signal::Loss;
    let rises = probe.moved().filter(|(_, name, _)| is_loss(Counter::named(name)));
    let events: f64 = rises.map(|(.., rise)| rise as f64).sum();
    let software = fabric.port(&probe.from).is_some_and(|(_, port)| port.adapter.software);
    let most =
        if software { limits.software_loss_per_packet } else { limits.probe_loss_per_packet };
    let per_message = probe.workload.message_bytes.div_ceil(probe.mtu?.max(1));
    let packets = probe.messages? as f64 * f64::from(per_message);
    (events >= limits.probe_loss_events.max(1.0) && events / packets > most).then(|| Fault {
        rule: &rules::PROBE_LOSS,
        severity: Severity::Warning,
        text: format!(
            "passed, but lost packets among {packets}: {}",
            join(errors_moved(probe, is_loss), ", ")
        ),
        expected: format!("fewer than {} sequence errors", limits.probe_loss_events),
    })
}

/// The payload that a port's link can carry, and the lesser of that and its PCIe path's.
fn capacity(fabric: &Fabric, endpoint: &Endpoint, mtu: f64) -> Result<(f64, f64), &'static str> {
    let (_, port) = fabric.port(endpoint).ok_or("a port was not read")?;
    if port.adapter.software {
        return Err("a software device has no line rate");
    }
    let rate =
        port.port.rate.get().filter(|_| port.port.has_link()).ok_or("a port's rate is unknown")?;
    let link = match port.port.is_ethernet() {
        true => rate.gbps * mtu / (mtu + ROCE_OVERHEAD),
        false => rate.data_gbps() * mtu / (mtu + INFINIBAND_OVERHEAD),
    };
    let own = port.adapter.pcie.get().map_or(link, |pcie| pcie.payload_gbps().min(link));
    // On GB300 the way to host memory has half the adapter's rate. A virtual bridge's is made up.
    let above = port.adapter.pcie_to_memory.map(|pcie| pcie.payload_gbps());
    Ok((link, above.filter(|gbps| *gbps > own / 3.0).map_or(own, |gbps| gbps.min(own))))
}

fn bandwidth<'a>(fabric: &Fabric, probe: &'a Probe, gbps: f64) -> Grade<'a> {
    let (limits, workload) = (&fabric.settings.limits, &probe.workload);
    let mtu = f64::from(probe.mtu.unwrap_or(4096));
    let (link, mut expected) =
        match (capacity(fabric, &probe.from, mtu), capacity(fabric, &probe.to, mtu)) {
            (Ok(from), Ok(to)) => (from.0.min(to.0), from.1.min(to.1)),
            (Err(why), _) | (_, Err(why)) => return Grade::Unrated(why),
        };
    if probe.is_loopback() {
        return Grade::Unrated("loopback has no line rate");
    }
    if gbps > 1.1 * link {
        let reason =
            format!("impossible result: {} Gb/s on a link that carries {link:.0}", figure(gbps));
        return Grade::NotRun(&probe.from.node, reason);
    }
    let Test::Bandwidth { queue_pairs, depth, bidirectional } = workload.test else {
        return Grade::Good;
    };
    let in_flight = [queue_pairs, depth, workload.message_bytes]
        .map(u64::from)
        .into_iter()
        .fold(1, u64::saturating_mul);
    if workload.message_bytes < Workload::MESSAGE_BYTES || in_flight < FILLING_BYTES {
        return Grade::Unrated("the load is too light to fill a link");
    }
    if bidirectional {
        expected *= limits.bidirectional_share;
    }
    let (share, worst) = (gbps / expected, probe.worst_gbps.unwrap_or(gbps));
    if share < limits.bandwidth_warning_share.max(limits.bandwidth_critical_share) {
        let severity = if share < limits.bandwidth_critical_share {
            Severity::Critical
        } else {
            Severity::Warning
        };
        let text = format!(
            "{} Gb/s, {:.0}% of the {expected:.0} that the path can carry",
            figure(gbps),
            share * 100.0
        );
        let least = expected * limits.bandwidth_warning_share;
        return bad(&rules::PROBE_SLOW, severity, text, format!("at least {least:.0} Gb/s"));
    }
    let least = gbps * limits.worst_interval_share;
    if worst < least {
        let text = format!("dipped to {} Gb/s, from a mean of {}", figure(worst), figure(gbps));
        return bad(
            &rules::PROBE_SLOW,
            Severity::Warning,
            text,
            format!("at least {least:.0} Gb/s throughout"),
        );
    }
    Grade::Good
}

fn latency_of<'a>(fabric: &Fabric, probe: &Probe, median: f64) -> Grade<'a> {
    let infiniband = fabric.port(&probe.from).is_some_and(|(_, port)| !port.port.is_ethernet());
    let small = probe.workload.message_bytes <= SMALL_MESSAGE
        && probe.workload.operation != Operation::Read;
    let limit = fabric.settings.limits.latency_us;
    match infiniband && small {
        false => Grade::Unrated("the latency limit is for small InfiniBand writes and sends"),
        true if median <= limit => Grade::Good,
        true => {
            let text = format!("median latency {} us", figure(median));
            bad(&rules::PROBE_SLOW, Severity::Warning, text, format!("at most {limit} us"))
        }
    }
}
