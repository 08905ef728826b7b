//! What each port and NVLink counter means, and what it can contain.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::compact::ByName;
use super::subnet::Tally;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// A fault of this port's own link.
    Physical,
    /// Damage that happened on an earlier link.
    Upstream,
    /// Errors that were repaired, as they are on every fast link.
    Corrected,
    Congestion,
    /// Packets refused by partition or routing rules.
    Configuration,
    /// End-to-end loss and retries, from anywhere on the path.
    Transport,
    Traffic,
    /// A counter that fabvet does not know.
    Other,
}

impl Class {
    /// Whether it counts something that went wrong, or nearly did.
    pub fn is_error(self) -> bool {
        match self {
            Self::Physical
            | Self::Upstream
            | Self::Corrected
            | Self::Congestion
            | Self::Configuration
            | Self::Transport => true,
            Self::Traffic | Self::Other => false,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Physical => "Physical faults of this link",
            Self::Upstream => "Damage done upstream (do not blame this link)",
            Self::Corrected => "Repaired by error correction (normal)",
            Self::Congestion => "Congestion (no cable fault)",
            Self::Configuration => "Partition and routing refusals",
            Self::Transport => "Transport loss and retries (anywhere on the path)",
            Self::Traffic => "Traffic",
            Self::Other => "Other",
        }
    }
}

/// The rule that judges a counter's rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Crc,
    Symbol,
    /// Physical errors passed the port's own threshold.
    Integrity,
    Recovery,
    LinkDown,
    AckTimeout,
    /// Packets went missing. Unlike the retry counters, these stay still on a clean link.
    Loss,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub class: Class,
    pub signal: Signal,
    /// The width at which it stops counting, for error counters that do.
    bits: Option<u32>,
    pub vcrc: bool,
    pub icrc: bool,
    pub holds: &'static str,
}

const fn plain(class: Class, holds: &'static str) -> Counter {
    Counter { class, signal: Signal::None, bits: None, vcrc: false, icrc: false, holds }
}

const fn stops(bits: u32, class: Class, holds: &'static str) -> Counter {
    Counter { bits: Some(bits), ..plain(class, holds) }
}

const fn physical(bits: u32, signal: Signal, holds: &'static str) -> Counter {
    Counter { signal, ..stops(bits, Class::Physical, holds) }
}

const fn transport(signal: Signal, holds: &'static str) -> Counter {
    Counter { signal, ..plain(Class::Transport, holds) }
}

/// Port counters under their sysfs names, the CRC-bearing ones first.
#[rustfmt::skip]
pub const PORT_COUNTERS: &[(&str, Counter)] = &[
    ("port_rcv_errors", Counter { vcrc: true, icrc: true, ..physical(16, Signal::Crc,
        "VCRC, ICRC and link-packet CRC errors, mixed with other physical errors, malformed packets and buffer overruns") }),
    ("port_local_physical_errors", Counter { vcrc: true, icrc: true, ..plain(Class::Physical,
        "the physical part of port_rcv_errors, with VCRC and ICRC errors still mixed. Sweeps only") }),
    ("rx_icrc_encapsulated", Counter { icrc: true, signal: Signal::Crc, ..plain(Class::Physical,
        "RoCE packets with a bad ICRC. On an InfiniBand port, 0 proves nothing") }),
    ("rx_crc_errors", Counter { signal: Signal::Crc, ..plain(Class::Physical,
        "Ethernet frames with a bad CRC, from the port's network interface. RoCE only") }),
    ("symbol_error", physical(16, Signal::Symbol, "bit errors that error correction did not repair")),
    ("local_link_integrity_errors", physical(4, Signal::Integrity, "times that physical errors passed the port's threshold")),
    ("excessive_buffer_overrun_errors", physical(4, Signal::Integrity, "runs of flow-control periods with a receive overrun")),
    ("link_error_recovery", physical(8, Signal::Recovery, "times that the link retrained and stayed up")),
    ("link_downed", physical(8, Signal::LinkDown, "times that the link went down")),
    ("carrier_down_count", Counter { signal: Signal::LinkDown, ..plain(Class::Physical,
        "times that the port's network interface lost its carrier. RoCE only") }),
    ("port_malformed_packet_errors", plain(Class::Physical, "the malformed packets in port_rcv_errors. Sweeps only")),
    ("port_buffer_overrun_errors", plain(Class::Physical, "the buffer overruns in port_rcv_errors. Sweeps only")),
    ("fec_uncorrectable_blocks", plain(Class::Physical, "blocks that error correction could not repair. Sweeps only")),
    ("fec_correctable_blocks", plain(Class::Corrected, "blocks that error correction repaired. Sweeps only")),
    ("fec_corrected_symbols", plain(Class::Corrected, "symbols that error correction repaired. Sweeps only")),
    ("port_rcv_remote_physical_errors", stops(16, Class::Upstream, "packets that an earlier port had already marked as bad")),
    ("port_xmit_wait", plain(Class::Congestion, "ticks spent waiting for credit to send")),
    ("port_xmit_discards", stops(16, Class::Congestion, "packets dropped because the port was down or congested")),
    ("VL15_dropped", stops(16, Class::Congestion, "management packets dropped for lack of buffers")),
    ("out_of_buffer", plain(Class::Congestion, "packets that found no receive posted")),
    ("np_cnp_sent", plain(Class::Congestion, "congestion notices sent")),
    ("rp_cnp_handled", plain(Class::Congestion, "congestion notices obeyed")),
    ("np_ecn_marked_roce_packets", plain(Class::Congestion, "packets that arrived with a congestion mark")),
    ("port_rcv_switch_relay_errors", stops(16, Class::Configuration, "packets that could not be forwarded")),
    ("port_dlid_mapping_errors", plain(Class::Configuration, "packets with no route. Sweeps only")),
    ("port_vl_mapping_errors", plain(Class::Configuration, "packets with no virtual lane. Sweeps only")),
    ("port_looping_errors", plain(Class::Configuration, "packets routed back to where they came from. Sweeps only")),
    ("port_rcv_constraint_errors", stops(8, Class::Configuration, "packets refused on arrival, as by a partition key")),
    ("port_xmit_constraint_errors", stops(8, Class::Configuration, "packets refused on sending, as by a partition key")),
    ("packet_seq_err", transport(Signal::Loss, "times that the peer reported a missing packet")),
    ("rcvd_seq_err", transport(Signal::Loss, "times that the peer reported a missing packet")),
    ("implied_nak_seq_err", transport(Signal::Loss, "times that a read response went missing")),
    ("out_of_sequence", transport(Signal::Loss, "packets that arrived after a missing one")),
    ("out_of_seq_request", transport(Signal::Loss, "packets that arrived after a missing one")),
    ("local_ack_timeout_err", transport(Signal::AckTimeout, "acknowledgements that came too late or never")),
    ("completer_retry_err", transport(Signal::None, "retries. Soft-RoCE makes some on a clean link")),
    ("duplicate_request", transport(Signal::None, "packets that arrived twice")),
    ("retry_exceeded_err", transport(Signal::None, "requests that ran out of retries")),
    ("req_transport_retries_exceeded", transport(Signal::None, "requests that ran out of retries")),
    ("rnr_nak_retry_err", transport(Signal::None, "times that the peer was not ready to receive")),
    ("roce_adp_retrans", transport(Signal::None, "adaptive retransmissions")),
    ("req_cqe_error", transport(Signal::None, "requests that completed with an error")),
    ("resp_cqe_error", transport(Signal::None, "receives that completed with an error")),
];

/// NVLink counters under NVML's names. Only GPUs up to Hopper have a CRC counter.
#[rustfmt::skip]
pub const NVLINK_COUNTERS: &[(&str, Class)] = &[
    ("crc", Class::Physical),
    ("replay", Class::Physical),
    ("recovery", Class::Physical),
    ("link_recovery_failed_events", Class::Physical),
    ("link_recovery_successful_events", Class::Physical),
    ("link_recovery_events", Class::Physical),
    ("rcv_errors", Class::Physical),
    ("rcv_general_errors", Class::Physical),
    ("symbol_errors", Class::Physical),
    ("effective_errors", Class::Physical),
    ("local_link_integrity_errors", Class::Physical),
    ("malformed_packet_errors", Class::Physical),
    ("buffer_overrun_errors", Class::Physical),
    ("rcv_remote_errors", Class::Upstream),
    ("xmit_discards", Class::Congestion),
];

impl Counter {
    /// A port counter's meaning, and its place in listings.
    pub fn lookup(name: &str) -> (usize, Self) {
        let traffic = ["_data", "_packets", "_pkts", "_requests", "_sends", "_recvs", "_deferred"];
        match PORT_COUNTERS.iter().enumerate().find(|(_, (known, _))| *known == name) {
            Some((place, (_, counter))) => (place, *counter),
            None if traffic.iter().any(|end| name.ends_with(end)) => {
                (usize::MAX, plain(Class::Traffic, ""))
            }
            None => (usize::MAX, plain(Class::Other, "")),
        }
    }

    pub fn named(name: &str) -> Self {
        Self::lookup(name).1
    }

    /// One of the twelve error counters of PortCounters, which every InfiniBand port has.
    pub fn is_standard_error(&self) -> bool {
        self.bits.is_some()
    }

    /// Whether it counts a fault, so that the port is blind while it is stuck.
    pub fn counts_errors(&self) -> bool {
        self.is_standard_error() || self.signal != Signal::None
    }

    /// Stuck at its maximum. `is_wide` says that it does not stop at the standard's width; a value
    /// above that width shows the same. Wide counters stop at 32 bits, or give no count.
    pub fn is_saturated(&self, total: u64, is_wide: bool) -> bool {
        let is_full = |bits: u32| total == u64::MAX >> (64 - bits);
        let is_narrow_and_full = !is_wide && self.bits.is_some_and(is_full);
        self.counts_errors() && (is_narrow_and_full || is_full(32) || !is_a_count(total))
    }
}

/// No link counts to 2^63. Firmware gives values at and just below 2^64 for a counter that it lacks
/// or that has run backwards.
pub fn is_a_count(total: u64) -> bool {
    total < 1 << 63
}

impl Tally {
    /// For an error counter that another tool's file left blank, since one that is left out is 0.
    pub const BLANK: u64 = 1 << 63;

    /// Some error counter has a value in neither width.
    pub fn has_blanks(&self) -> bool {
        let is_blank = |name: &str, narrow: &ByName<u64>| narrow.get(name) == Some(&Self::BLANK);
        let mut blank = self.values.iter().filter(|(_, count)| **count == Self::BLANK);
        blank.any(|(name, _)| self.narrow.as_ref().is_none_or(|narrow| is_blank(name, narrow)))
    }

    /// The error counters of PortCounters, if they were read.
    pub fn narrow_errors(&self) -> Option<&ByName<u64>> {
        if self.wide { self.narrow.as_ref() } else { Some(&self.values) }
    }

    /// Each counter at the higher of its two widths, without what is no count.
    pub fn totals(&self) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::new();
        let all = self.values.iter().chain(self.narrow.iter().flat_map(ByName::iter));
        for (name, &count) in all.filter(|(_, count)| is_a_count(**count)) {
            let total = totals.entry(name.clone()).or_insert(count);
            *total = count.max(*total);
        }
        totals
    }
}
