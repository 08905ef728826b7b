//! How long a port or a node's NVLinks were watched, and what they carried meanwhile.

use std::collections::HashMap;

use jiff::Timestamp;

use super::cable::CableEnd;
use super::series::{Origin, Rise, Series};
use super::{Fabric, Node};
use crate::model::open_fault::Watched;
use crate::model::probe::{Probe, Purpose};
use crate::model::subject::PortId;
use crate::past::trend::packets_watched;

/// The probes that a port sent, or those that it received, by their places among the transfers.
pub(super) type Probed = HashMap<PortId, Vec<usize>>;

/// The steps that lie between these times as one rise, from the source that counted the most.
fn between(series: &Series, from: Timestamp, to: Timestamp) -> Option<Rise> {
    let origins = series.steps().chunk_by(|a, b| a.origin == b.origin);
    let wholes = origins.filter_map(|steps| {
        let read = steps.iter().filter(|step| step.origin != Origin::History).map(|step| step.rise);
        read.filter(|rise| from <= rise.from && rise.to <= to).reduce(Rise::and)
    });
    wholes.max_by_key(|rise| (rise.count, rise.span()))
}

/// The readings of one run are not all taken at one moment, so a step counts by its middle.
fn counted(end: &CableEnd, name: &str, window: Rise) -> Option<f64> {
    let series = end.counters().series(name);
    let totals = series.rises_by_origin().filter_map(|rises| {
        let within = rises.into_iter().filter(|rise| {
            let middle = rise.from.saturating_add(rise.span() / 2).unwrap_or(rise.to);
            (window.from..=window.to).contains(&middle)
        });
        within.reduce(Rise::and)
    });
    // The 32-bit counters stop at their maximum, and then count nothing.
    let is_full = series.largest_total() == Some(u32::MAX.into());
    let most = totals.map(|rise| rise.count).max()?;
    (most > 0 || !is_full).then_some(most as f64)
}

pub(super) fn packets_of(probe: &Probe) -> Option<f64> {
    let mtu = f64::from(probe.mtu.unwrap_or(4096).max(1));
    let by_rate = probe.gbps.map(|gbps| gbps * 1e9 / 8.0 * probe.workload.duration_s / mtu);
    probe.packets().or(by_rate).filter(|_| probe.error.is_none() && !probe.is_loopback())
}

impl CableEnd<'_> {
    /// It has a count of received packets, which has not moved in any step that ends at this time or later.
    pub fn counted_no_packet_since(&self, since: Timestamp) -> bool {
        let series = self.counters().series("port_rcv_packets");
        let later = series.rises_by_origin().flatten().filter(|rise| rise.to >= since);
        later.map(|rise| rise.count).max() == Some(0)
            && series.largest_total() != Some(u32::MAX.into())
    }
}

impl<'a> Fabric<'a> {
    /// The window of the port's error counters that begins at this time or later.
    pub fn watched(&'a self, port: &PortId, since: Timestamp) -> Option<Watched> {
        let end = self.end(port.clone());
        let counters = end.counters();
        let mut names = ["port_rcv_errors", "link_downed", end.link_down_counter()].into_iter();
        let window =
            names.find_map(|name| between(&counters.series(name), since, Timestamp::MAX))?;
        let packets = self.packets_towards(port, window);
        Some(Watched { seconds: window.span().as_secs_f64(), packets, until: window.to })
    }

    /// By its own count, by the far end's or by the probes, whichever saw the most.
    pub fn packets_towards(&'a self, port: &PortId, window: Rise) -> Option<f64> {
        let cable = self.cable(port.clone());
        let end = self.end(port.clone());
        let [sent, received] = self.probes_over(&cable.first.id, window);
        let by_probes = if cable.first.id == *port { received } else { sent };
        let counts = [
            packets_watched(
                counted(&end, "port_rcv_packets", window),
                cable.other_end(&end).and_then(|far| counted(far, "port_xmit_packets", window)),
            ),
            by_probes.into_iter().filter_map(packets_of).reduce(|a, b| a + b),
        ];
        counts.into_iter().flatten().reduce(f64::max)
    }

    /// Whether `--soak` loaded the port's cable in this window.
    pub fn was_soaked(&'a self, port: &PortId, window: Rise) -> bool {
        let probes = self.probes_over(&self.cable(port.clone()).first.id, window);
        probes.iter().flatten().any(|probe| probe.purpose == Purpose::Soak)
    }

    /// Those that a host's port sent in this window, and those that it received.
    fn probes_over(&self, port: &PortId, window: Rise) -> [Vec<&'a Probe>; 2] {
        let directions = self.probed.get_or_init(|| {
            let mut sent = Probed::new();
            let mut received = Probed::new();
            for (place, transfer) in self.transfers.iter().enumerate() {
                sent.entry(transfer.sender.clone()).or_default().push(place);
                received.entry(transfer.receiver.clone()).or_default().push(place);
            }
            [sent, received]
        });
        directions.each_ref().map(|probed| {
            let own =
                probed.get(port).into_iter().flatten().map(|place| self.transfers[*place].probe);
            own.filter(|probe| (window.from..window.to).contains(&probe.time)).collect()
        })
    }
}

impl Node<'_> {
    /// From the first reading of its NVLink counters at this time or later, to the last.
    pub fn nvlink_window(&self, since: Timestamp) -> Option<Rise> {
        let with_counters = self.readings.iter().filter(|reading| {
            let mut gpus = reading.gpus.get().into_iter().flat_map(|gpus| &gpus.devices);
            gpus.any(|gpu| gpu.links.get().is_some_and(|links| !links.counters.is_empty()))
        });
        let mut times =
            with_counters.filter_map(|reading| reading.time).filter(|time| *time >= since);
        Some(Rise { count: 0, from: times.next()?, to: times.next_back()? })
    }
}
