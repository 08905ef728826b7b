//! RC probes, for a terminal.

use super::layout::Page;
use crate::model::probe::{Probe, ProbeEnd, Purpose, Test};
use crate::model::text::{figure, join, plural};

/// A longer list waits for `--verbose`.
const FEW_PROBES: usize = 16;

pub fn show(page: &mut Page, probes: &[Probe], verbose: bool) {
    if probes.is_empty() {
        return;
    }
    page.heading("Probes");
    if probes.len() > FEW_PROBES && !verbose {
        let (on_gpus, on_hosts): (Vec<_>, Vec<_>) =
            probes.iter().partition(|it| it.workload.is_on_gpu());
        for (memory, probes) in [("host", on_hosts), ("GPU", on_gpus)] {
            if !probes.is_empty() {
                page.line(2, format!("From {memory} memory: {}", probe_summary(&probes)));
            }
        }
        return;
    }
    for probe in probes {
        let result = match (&probe.error, probe.gbps.zip(probe.worst_gbps), probe.latency_us) {
            (None, Some((mean, worst)), _) => {
                format!("{} Gb/s, worst interval {}", figure(mean), figure(worst))
            }
            (None, _, Some(us)) => {
                let min = figure(us.min);
                let p50 = figure(us.p50);
                let p99 = figure(us.p99);
                let max = figure(us.max);
                format!("min {min}, p50 {p50}, p99 {p99}, max {max} us")
            }
            _ if probe.not_run_on.is_some() => "not run".to_owned(),
            _ => "FAILED".to_owned(),
        };
        page.line(2, format!("{} -> {}: {result}{}", probe.from, probe.to, memory(probe)));
        if verbose || probes.len() <= 2 {
            probe_detail(page, probe);
        }
    }
}

fn probe_summary(probes: &[&Probe]) -> String {
    let not_run = probes.iter().filter(|probe| probe.not_run_on.is_some()).count();
    let failed = probes.iter().filter(|it| it.error.is_some() && it.not_run_on.is_none()).count();
    if not_run == probes.len() {
        return format!("{} not run", plural(not_run, "probe"));
    }
    let mut text = format!("{}, {failed} failed", plural(probes.len() - not_run, "probe"));
    text.extend((not_run > 0).then(|| format!(", {not_run} more not run")));
    let mut rates = Vec::from_iter(probes.iter().filter_map(|probe| probe.gbps));
    rates.sort_by(f64::total_cmp);
    if let Some((&low, &high)) = rates.first().zip(rates.last()) {
        let low = figure(low);
        let median = figure(rates[rates.len() / 2]);
        let high = figure(high);
        text += &format!("; {low} to {high} Gb/s, median {median}");
    }
    text
}

fn memory(probe: &Probe) -> String {
    let gpus = [&probe.from_end, &probe.to_end].map(|end| {
        let gpu = end.gpu.as_ref()?;
        Some(format!(
            "GPU {}{}",
            gpu.index,
            gpu.way.map(|way| format!(" by {way}")).unwrap_or_default()
        ))
    });
    match gpus {
        [Some(from), Some(to)] => format!(" ({from} -> {to})"),
        _ if probe.purpose == Purpose::Control => " (again, from host memory)".into(),
        _ => String::new(),
    }
}

fn probe_detail(page: &mut Page, probe: &Probe) {
    let load = &probe.workload;
    let shape = match load.test {
        Test::Bandwidth { queue_pairs, depth, .. } => {
            format!("{} of depth {depth}", plural(queue_pairs, "queue pair"))
        }
        Test::Latency { .. } => plural(probe.messages.unwrap_or(0), "round trip"),
    };
    let mut words = vec![
        format!("{:?} of {} B", load.operation, load.message_bytes)
            .to_lowercase()
            .replace(" b", " B"),
        shape,
    ];
    words.extend(load.is_bidirectional().then(|| "both ways at once".to_owned()));
    words.extend(probe.mtu.map(|mtu| format!("MTU {mtu}")));
    words.extend(probe.bytes_verified.map(|bytes| format!("{bytes} B verified")));
    page.line(4, words.join(", "));
    for (port, end) in [(&probe.from, &probe.from_end), (&probe.to, &probe.to_end)] {
        if let Some(text) = probe_end(end) {
            page.paragraph(4, format!("{port}: {text}"));
        }
    }
}

fn probe_end(end: &ProbeEnd) -> Option<String> {
    let address = end.gid_index.map_or("LID".to_owned(), |index| format!("GID {index}"));
    let cpu = end.cpu.map(|cpu| format!(", CPU {cpu}")).unwrap_or_default();
    let moved = match &end.counters {
        None => "counters not read".to_owned(),
        Some(moved) if moved.is_empty() => "no counter moved".to_owned(),
        Some(moved) => join(moved.iter().map(|(name, rise)| format!("{name} +{rise}")), ", "),
    };
    Some(format!("{address}, pkey {:#06x}, SL {}{cpu}; {moved}", end.pkey?, end.service_level?))
}
