//! Words for why a check did not run.

use crate::model::check::Check;
use crate::model::text::{join, plural};
use crate::rules::coverage::{Skip, Unrated};

fn unrated(why: Unrated) -> &'static str {
    match why {
        Unrated::PortNotRead => "a port was not read",
        Unrated::Software => "a software device has no line rate",
        Unrated::RateUnknown => "a port's rate is unknown",
        Unrated::Loopback => "loopback has no line rate",
        Unrated::LightLoad => "the load is too light to fill a link",
        Unrated::FarGpu => "the GPU shares no PCIe switch with its adapter",
        Unrated::NoLatencyLimit => "the latency limit is for small InfiniBand writes and sends",
    }
}

pub(super) fn skip(skip: &Skip) -> String {
    match skip {
        Skip::NoPortsSupplied => "ports and their counters (not supplied)".into(),
        Skip::NoAdapter => "ports (no RDMA adapter found)".into(),
        Skip::NoInventory => "the number and rate of ports (no settings or like nodes)".into(),
        Skip::OtherPorts(labels) => format!("non-compute or unused ports ({})", labels.join(", ")),
        Skip::NoCountersSupplied => "port counters (not supplied)".into(),
        Skip::NoInterfaceCounters => {
            "CRC and carrier counters of RoCE ports (no network interface was read)".into()
        }
        Skip::DataDirectAcs => "ACS on a Data Direct host (run rdma_topo check)".into(),
        Skip::BeyondPcie { path_gbps, link_gbps } => format!(
            "the link's rate above {path_gbps} of {link_gbps} Gb/s (PCIe to host memory carries no more)"
        ),
        Skip::NotProbedAlone => {
            "the full rate of ports that were slow beside others and not retested".into()
        }
        Skip::NoGpuProbes => "probes from GPU memory".into(),
        Skip::SomeGpuProbes => "probes of every port from GPU memory".into(),
        Skip::NoGpuDirect => {
            "probes from GPU memory (no dma-buf, and nvidia-peermem is not loaded)".into()
        }
        Skip::GpusHindered(hindrance) => super::copies::not_checked(*hindrance),
        Skip::NoCopies => "NVLink traffic".into(),
        Skip::SomePeerCopies => "NVLink traffic of every GPU".into(),
        Skip::SomeFabricCopies => "NVLink traffic from every GPU to another node".into(),
        Skip::SmallCopies => "the loss of a single NVLink (copies under 64 MiB hide it)".into(),
        Skip::NcclRuns => "the runs of nccl-tests (see fabvet check)".into(),
        Skip::NcclValues => "the values that nccl-tests computed (run it with -c 1)".into(),
        Skip::NoWindow => "counter rates (no window; use --interval)".into(),
        Skip::CountersUnavailable { port, names } if names.is_empty() => {
            format!("error counters of {port} (unavailable)")
        }
        Skip::CountersUnavailable { port, names } => {
            format!("{} of {port} (unavailable)", names.join(", "))
        }
        Skip::NoGpusSupplied => "nvlink (not supplied)".into(),
        Skip::NoGpu => "nvlink (no NVML library, driver or GPU)".into(),
        Skip::NoGpuCount => "the number of GPUs (no settings or like nodes)".into(),
        Skip::PassedThrough { gpus } => format!("{} (bound to vfio)", plural(gpus, "GPU")),
        Skip::NoRegistration => "NVLink registration (not supplied)".into(),
        Skip::NoDomain => "the NVLink domain (not supplied)".into(),
        Skip::NoFabricHealth => "NVLink fabric health (unknown to this driver)".into(),
        Skip::NoNvlinksSupplied => "NVLink link states and errors (not supplied)".into(),
        Skip::NvlinksUnsupported => "NVLink link states and errors (not supported)".into(),
        Skip::NoNvlinkUp => "NVLinks (none is up, and nothing says that any should be)".into(),
        Skip::NvlinksAsleep => "the speed of NVLinks that are asleep".into(),
        Skip::NvlinkErrorsUnsupported => "NVLink errors (not supported)".into(),
        Skip::NoNvlinkWindow => "NVLink error rates (no window; use --interval)".into(),
        Skip::SwitchSide => "the output of NVLink's switch trays (see fabvet nvlink)".into(),
        Skip::NoTelemetryWindow => "NMX-T's error rates (no window; give two answers)".into(),
        Skip::ResetInTelemetry => "NMX-T's link-downs of GPUs that lost all links, as in a reset".into(),
        Skip::DarkSwitchPorts { ports } => format!("{} with no link and no known far end", plural(ports, "NVLink switch port")),
        Skip::PartitionMembers => "the partitions' members (not all of that rack's GPUs were read, or the rack is not known)".into(),
        Skip::NoImex => "IMEX (not installed or not supplied)".into(),
        Skip::NoImexDaemon => "the IMEX domain (no daemon answers, as between jobs)".into(),
        Skip::ImexNotConfigured => "IMEX (not configured: it cannot read its node list)".into(),
        Skip::ImexSlots { unused } => {
            format!("{} of the IMEX domain that no node has joined", plural(unused, "slot"))
        }
        Skip::PhySection { device, error } => {
            let device = device.as_deref().unwrap_or("a port");
            format!("a section of mlxlink's report on {device} ({error})")
        }
        Skip::NoProbes => "probes".into(),
        Skip::SomePortsUnprobed => "probes of every port both ways".into(),
        Skip::ProbesOfOtherAdapters => {
            "probes of adapters that are no longer there, or were slower then (set aside)".into()
        }
        Skip::ProbeRates(why) => format!("probe rates ({})", unrated(*why)),
        Skip::Loopback => "the cable (a loopback probe never leaves the adapter)".into(),
        Skip::Shards { absent, of } => format!("the pairs of shard {} of {of}", join(absent, ", ")),
        Skip::NoSweep { has_listings, why } => {
            let what = if *has_listings { "counter rates of switch ports" } else { "switch ports" };
            why.as_ref().map_or(what.into(), |why| format!("{what} (not swept: {why})"))
        }
        Skip::AnotherSubnet { why } => format!("another subnet (not swept: {why})"),
        Skip::HalfListed => {
            "the rest of a subnet dump that has timeouts, or lists links from one end only".into()
        }
        Skip::OnePlane => "the other planes of each XDR cable (only one was discovered)".into(),
        Skip::PlanesUnseen => "the planes of XDR cables (only a sweep shows them)".into(),
        Skip::SweptWithoutWindow { ports } => {
            format!("counter rates on {} (no window; use --interval)", plural(ports, "swept port"))
        }
        Skip::Unrouted { ports } => {
            format!("the counters of {} that no LID reaches", plural(ports, "port"))
        }
        Skip::InnerCounters { ports } => {
            format!(
                "the counters of {} of SHARP nodes or routers (no answer)",
                plural(ports, "port")
            )
        }
        Skip::CountersNotInFile { tool, ports } => {
            format!("the counters of {} (not in {tool}'s file)", plural(ports, "port"))
        }
        Skip::StillCounters { ports } => {
            format!("the counters of {} (they stood still while the far end sent; give one more answer)", plural(ports, "port"))
        }
        Skip::BlankCounters { ports } => {
            format!("some error counters of {} (blank in the file)", plural(ports, "port"))
        }
        Skip::FileSetAside(what) => what.clone(),
        Skip::NoRegisters { ports } => format!(
            "the registers of {} (their devices do not offer them, or need --vendor-key-file)",
            plural(ports, "port")
        ),
        Skip::PartOfRegisters { check: Check::Icrc, ports } => {
            format!("new ICRC errors on {} (no window, or not given)", plural(ports, "port"))
        }
        Skip::PartOfRegisters { check: Check::PhyStatus, ports } => {
            format!("the firmware's link status on {} (not given)", plural(ports, "port"))
        }
        Skip::PartOfRegisters { check: Check::PhyErrorRates, ports } => {
            format!(
                "bit error rates on {} (not given, or counted too briefly)",
                plural(ports, "port")
            )
        }
        Skip::PartOfRegisters { check: Check::PhyLight, ports } => {
            format!(
                "the light on {} (their lanes of the module, or its limits, are not known)",
                plural(ports, "port")
            )
        }
        Skip::PartOfRegisters { check, ports } => {
            format!("{} on {} (not given)", check.name(), plural(ports, "port"))
        }
        Skip::RoutesOfPlanes => "routes (those of an XDR fabric are not read)".into(),
        Skip::RoutesOfSubnet => "the routes of a subnet that has no tables".into(),
        Skip::TablesNotInUse => {
            "routes (the switches deliver by other tables than the plain ones; use ibdiagnet -r)"
                .into()
        }
        Skip::PathsAboveLeaves { paths } => {
            format!("{} between hosts above the leaves, which have no route", plural(paths, "path"))
        }
        Skip::RoutesWithoutLid { adapters } => {
            format!("routes to {} with no LID of their own", plural(adapters, "adapter"))
        }
        Skip::AdaptiveRoutes { is_on: true } => "the paths that adaptive routing takes".into(),
        Skip::AdaptiveRoutes { is_on: false } => {
            "the paths that adaptive routing may take (set adaptive_routing)".into()
        }
        Skip::Congestion { ports } => {
            format!("congestion on {} (use --all-ports)", plural(ports, "port"))
        }
        Skip::LeftOut { tool, counters } => format!("{}, left out by {tool}", counters.join(", ")),
        Skip::NoHistory { file } => format!("the past ({file} holds no earlier reading)"),
        Skip::NotInHistory => "the past of ports that were never recorded".into(),
        Skip::SweptNotInHistory => "the past of swept links that were never recorded".into(),
        Skip::NoCabling => "cabling".into(),
        Skip::CablingOfSome { hosts } => {
            format!("the cabling of {} with too few like them", plural(hosts, "host"))
        }
        Skip::PlanRows { count, first_line } => {
            format!(
                "{} of the plan that name no port of the fabric (the first is row {first_line})",
                plural(count, "row")
            )
        }
        Skip::Expectations(entries) => {
            format!("[[expect]] {} (none of its nodes was read)", join(entries, ", "))
        }
        Skip::Meant(doubt) => crate::words::doubts::not_checked(doubt),
        Skip::Patterns(patterns) => {
            format!("adapters named {} (there is none)", patterns.join(", "))
        }
    }
}
