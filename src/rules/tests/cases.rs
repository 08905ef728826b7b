//! For each rule that judges readings, a change that raises it.

use jiff::Timestamp;

use super::cluster::*;
use crate::model::copy::{CopyErrorKind, GpuGap, GpuName, Hindrance};
use crate::model::finding::Severity::{self, Critical, Info, Unknown, Warning};
use crate::model::gpu::RegistrationState;
use crate::model::ids::Uuid;
use crate::model::port::{Pcie, PhysicalState, Rate, State};
use crate::model::probe::{GpuWay, Purpose};
use crate::model::routes::{NO_ROUTE, NOT_READ};
use crate::model::rules::*;
use crate::model::snapshot::{Snapshot, Source};
use crate::model::subnet::Manager;
use crate::model::value::Value::{self, Read, Unreadable};
use crate::model::value::timed_out;
use crate::past::Lookup;
use crate::past::events::Extent;
use crate::past::state::CheckState;

pub struct Case(pub &'static Rule, pub Severity, pub fn(&mut Cluster));

pub fn all() -> impl Iterator<Item = &'static Case> {
    [INPUTS, PORTS, COUNTERS, ROCE, PROBES, GPU_PROBES, GPUS, SUBNET, ROUTES].into_iter().flatten()
}

fn refused<T>() -> Value<T> {
    Unreadable("permission denied".into())
}

const INPUTS: &[Case] = &[
    Case(&NODE_UNREACHABLE, Unknown, |it| it.snapshot.gaps.push(it.gap(Some(node()), None))),
    Case(&HOST_LIMIT, Unknown, |it| {
        let host_limit = Some(crate::model::room::HostLimit::Processes);
        it.snapshot
            .gaps
            .push(crate::model::snapshot::Gap { host_limit, ..it.gap(Some(node()), None) });
    }),
    Case(&INPUT_UNREADABLE, Unknown, |it| it.snapshot.gaps.push(it.gap(None, Some("a.txt")))),
    Case(&SWEEP_FAILED, Unknown, |it| it.snapshot.gaps.push(it.gap(None, None))),
    Case(&INTERRUPTED, Unknown, |it| it.snapshot.interrupted = true),
    Case(&NOTHING_CHECKED, Unknown, |it| {
        it.snapshot = Snapshot::default();
        it.plan.clear();
    }),
    Case(&UNMATCHED, Unknown, |it| it.set("compute_adapters = ['mlx5-0']")),
    Case(&STALE, Unknown, |it| it.snapshot.provenance.asked_at = Some(Timestamp::MAX)),
    Case(&HISTORY_STOPPED, Unknown, |it| {
        let last = Timestamp::UNIX_EPOCH;
        it.past.lookup = Some(Lookup::Read(Extent { readings: 1, first: last, last }));
    }),
    Case(&SAME_MACHINE, Unknown, |it| it.gpu().uuid = Read("GPU-simulated-7-0".into())),
    Case(&SET_ASIDE, Unknown, |it| {
        let mut pasted = it.last(Source::Sysfs).clone();
        pasted.time = None;
        take_down(port_of(&mut pasted.adapters.get_mut().unwrap()[0]));
        it.snapshot.readings.push(pasted);
    }),
];

const PORTS: &[Case] = &[
    Case(&PORTS_UNREADABLE, Unknown, |it| it.last(Source::Sysfs).adapters = refused()),
    Case(&PORT_DOWN, Critical, |it| take_down(it.port())),
    Case(&PORT_INIT, Critical, |it| it.port().state = Read(State::Init)),
    Case(&PORT_RATE, Critical, |it| it.port().rate = Read(Rate::new(2, "NDR").unwrap())),
    Case(&PORT_MISSING, Critical, |it| {
        it.last(Source::Sysfs).adapters.get_mut().unwrap().remove(0);
    }),
    Case(&FIRMWARE_UNEXPECTED, Warning, |it| it.set("[[expect]]\nfirmware = '1.2.3'")),
    Case(&DRIVER_UNEXPECTED, Warning, |it| it.set("[[expect]]\ndriver = ['1.2', '1.3']")),
    Case(&PORT_IDLE, Warning, |it| {
        it.snapshot.subnets.clear();
        it.snapshot.probes.clear();
        for adapter in it.rail("mlx5_0").take(2 * 20) {
            take_down(port_of(adapter));
        }
    }),
    Case(&PCIE_LINK, Warning, |it| {
        it.adapter().pcie = Read(Pcie { gigatransfers: 32.0, lanes: 8 })
    }),
    Case(&ACS, Warning, |it| it.adapter().acs_redirect = Read(true)),
    Case(&FIRMWARE_DRIFT, Info, |it| it.adapter().firmware = Read("28.39.1002".into())),
    Case(&PHY_STATUS, Warning, |it| it.phy().opcode = Some(15)),
    Case(&PHY_BER, Warning, |it| it.phy().symbol_ber = Some(1e-9)),
    Case(&FEC_EDGE, Warning, |it| {
        it.phy().fec = Some("RS(272,257) + PLR".into());
        it.phy().fec_histogram = vec![9_000_000_000, 800_000, 90_000, 9000, 3000, 900, 300, 90];
    }),
    Case(&PHY_MODULE, Critical, |it| it.phy().temperature_c = Some(95.0)),
    Case(&ICRC_ERRORS, Critical, |it| it.phy().icrc_errors = Read(420)),
];

const COUNTERS: &[Case] = &[
    Case(&CRC_ERRORS, Critical, |it| it.counts("port_rcv_errors", [0, 420])),
    Case(&SYMBOL_ERRORS, Critical, |it| it.counts("symbol_error", [0, 4200])),
    Case(&LINK_INTEGRITY, Critical, |it| it.counts("local_link_integrity_errors", [0, 9])),
    Case(&LINK_RECOVERY, Warning, |it| it.counts("link_error_recovery", [0, 90])),
    Case(&LINK_FLAP, Critical, |it| it.counts("link_downed", [0, 5])),
    Case(&ACK_TIMEOUTS, Warning, |it| it.counts("local_ack_timeout_err", [0, 4200])),
    Case(&UPSTREAM_DAMAGE, Info, |it| it.counts("port_rcv_remote_physical_errors", [0, 40])),
    Case(&CONGESTION, Info, |it| it.counts("port_xmit_discards", [0, 400])),
    Case(&COUNTER_SATURATED, Warning, |it| {
        it.snapshot.subnets.clear();
        it.plan.clear();
        it.counts("symbol_error", [65_535; 2]);
    }),
    Case(&COUNTER_RESET, Info, |it| {
        it.snapshot.subnets.clear();
        it.plan.clear();
        it.counts("port_rcv_errors", [90, 0]);
    }),
    Case(&LIFETIME_ERRORS, Warning, |it| {
        it.counts("port_rcv_errors", [5000; 2]);
        it.readings(NODE, Source::Sysfs).next().unwrap().forget_counters();
        it.snapshot.subnets.remove(0);
        it.swept(ADAPTER, 1).counters = Value::NotRead;
    }),
    Case(&SWITCH_RESTART, Warning, |it| {
        for tally in it.device(LEAF).ports.iter_mut().filter_map(|port| port.counters.get_mut()) {
            tally.values.extend([("link_downed".to_owned(), 1)]);
        }
    }),
    Case(&RAIL_FLAP, Critical, |it| {
        it.snapshot.subnets.clear();
        it.plan.clear();
        let last_of_each_node = it.rail("mlx5_0").skip(1).step_by(2);
        for adapter in last_of_each_node.take(18) {
            set_counter(adapter, "link_downed", 2);
        }
    }),
];

const ROCE: &[Case] = &[
    Case(&ROCE_RETRANSMISSIONS, Warning, |it| {
        it.change_to_roce();
        it.counts("roce_adp_retrans", [0, 5_000_000]);
    }),
    Case(&ROCE_RETRIES, Warning, |it| {
        it.change_to_roce();
        it.counts("req_transport_retries_exceeded", [0, 40]);
    }),
    Case(&ROCE_MTU, Warning, |it| {
        it.change_to_roce();
        it.adapter().interfaces = [("eth0".into(), 1500)].into();
    }),
];

const PROBES: &[Case] = &[
    Case(&PROBE_SLOW, Critical, |it| {
        for probe in it.retests() {
            probe.gbps = Some(100.0);
        }
    }),
    Case(&PROBE_FAILED, Critical, |it| {
        for probe in it.retests() {
            probe.error = Some("retries ran out".into());
        }
    }),
    Case(&PROBE_LOSS, Warning, |it| {
        for probe in it.probes() {
            probe.from_end.counters = Some([("packet_seq_err".to_owned(), 90_000)].into());
        }
    }),
    Case(&PROBE_NOT_RUN, Unknown, |it| {
        for probe in it.probes() {
            probe.error = Some("no verbs library".into());
            probe.not_run_on = Some(node());
        }
    }),
    Case(&PROBE_PCIE_LIMIT, Info, |it| {
        it.adapter().pcie_to_memory = Some(Pcie { gigatransfers: 16.0, lanes: 16 });
    }),
    Case(&PROBE_CONTENTION, Info, |it| {
        let probe = it.probes().next().unwrap();
        let mut alone = probe.clone();
        probe.gbps = Some(100.0);
        alone.purpose = Purpose::Retest;
        alone.time += std::time::Duration::from_secs(30);
        it.snapshot.probes.push(alone);
    }),
];

const GPU_PROBES: &[Case] = &[
    Case(&COPY_CORRUPT, Critical, |it| it.fail_copies(CopyErrorKind::Corrupt)),
    Case(&COPY_FAILED, Critical, |it| it.fail_copies(CopyErrorKind::Hung)),
    Case(&COPY_SLOW, Warning, |it| {
        for copy in it.copies() {
            copy.rates.as_mut().unwrap().read_gb_per_s = 750.0;
        }
    }),
    Case(&GPU_NOT_PROBED, Unknown, |it| {
        let gpu = it.copies().next().unwrap().gpu.clone();
        let time = it.now().unwrap();
        it.snapshot.gpu_gaps.push(GpuGap {
            gpu,
            time,
            hindrance: Hindrance::Failed,
            reason: "hung".into(),
        });
    }),
    Case(&GPUDIRECT_SLOW, Critical, |it| {
        for probe in it.gpu_probes() {
            probe.gbps = Some(100.0);
        }
    }),
    Case(&GPUDIRECT_FAILED, Critical, |it| {
        for probe in it.gpu_probes() {
            probe.error = Some("ibv_reg_mr failed".into());
            probe.not_run_on = Some(node());
        }
    }),
    Case(&GPUDIRECT_MISSING, Warning, |it| {
        for probe in it.gpu_probes() {
            probe.error = Some("no way".into());
            probe.not_run_on = Some(node());
            probe.from_end.gpu.as_mut().unwrap().way = Some(GpuWay::NotOffered);
        }
    }),
];

const GPUS: &[Case] = &[
    Case(&GPUS_UNREADABLE, Unknown, |it| it.last(Source::Nvml).gpus = refused()),
    Case(&GPU_HIDDEN, Unknown, |it| it.gpus().bus = vec![Default::default(); 5]),
    Case(&GPU_LOST, Critical, |it| it.gpu().lost = Some("fallen off the bus".into())),
    Case(&GPU_MISSING, Critical, |it| _ = it.gpus().devices.pop()),
    Case(&GPU_RECOVERY, Critical, |it| it.gpu().recovery_action = Read("Reset".into())),
    Case(&DRIVER_HUNG, Critical, |it| {
        it.past.states.insert(node(), CheckState { timeouts: 3, ..CheckState::default() });
        it.last(Source::Nvml).gpus = Unreadable(timed_out(std::time::Duration::from_secs(10)));
    }),
    Case(&REGISTRATION, Critical, |it| it.registration().status = "Insufficient Resources".into()),
    Case(&FABRIC_MANAGER, Critical, |it| {
        for gpu in &mut it.gpus().devices {
            gpu.name = Read("NVIDIA A100".into());
            gpu.fabric = Value::Unsupported;
            gpu.nvswitch_links = Read(12);
        }
        it.set("[[expect]]\nnvlink_domain = false");
        it.gpus().fabric_manager = Read("failed".into());
    }),
    Case(&NO_DOMAIN, Critical, |it| {
        for registration in it.gpus().devices.iter_mut().filter_map(|gpu| gpu.fabric.get_mut()) {
            registration.state = RegistrationState::Completed;
            registration.cluster_uuid = Some(Uuid(0));
        }
    }),
    Case(&SPLIT_NODE, Critical, |it| it.registration().clique = Some(7)),
    Case(&STRAY_TRAY, Critical, |it| {
        for registration in it.gpus().devices.iter_mut().filter_map(|gpu| gpu.fabric.get_mut()) {
            registration.clique = Some(7);
        }
    }),
    Case(&FABRIC_UNHEALTHY, Critical, |it| it.registration().health_summary = Some(2)),
    Case(&NVLINK_DOWN, Critical, |it| it.nvlinks().state = first_link(0, 1)),
    Case(&NVLINK_SPEED, Critical, |it| it.nvlinks().speed_mbytes = first_link(26_562, 53_125)),
    Case(&NVLINK_ERRORS, Critical, |it| it.nvlink_recoveries([0, 30])),
    Case(&NVLINK_LIFETIME, Warning, |it| {
        it.nvlink_recoveries([5000; 2]);
        it.readings(NODE, Source::Nvml).next().unwrap().forget_counters();
    }),
    Case(&SWITCH_LINKS_DOWN, Critical, |it| it.rack_links(true, |it| it.state = first_link(0, 1))),
    Case(&SWITCH_LINKS_SLOW, Critical, |it| {
        it.rack_links(true, |links| links.speed_mbytes = first_link(26_562, 53_125));
    }),
    Case(&SWITCH_ERRORS, Critical, |it| it.rack_recoveries([0, 30])),
    Case(&SWITCH_LIFETIME, Warning, |it| {
        it.rack_recoveries([5000; 2]);
        it.rack_links(false, |links| links.counters = Default::default());
    }),
    Case(&SWITCH_COPIES, Warning, |it| {
        let is_of_cartridge = |gpu: &GpuName| gpu.index == 1 && gpu.node.as_str() <= "sim0018";
        let copies = it.snapshot.copies.iter_mut();
        for copy in copies.filter(|copy| copy.ends().into_iter().any(is_of_cartridge)) {
            copy.rates.as_mut().unwrap().read_gb_per_s = 750.0;
        }
    }),
    Case(&IMEX_DOWN, Critical, |it| {
        it.set("imex = \"service\"");
        it.imex().service = Read("failed".into());
    }),
    Case(&IMEX_CHANNELS, Warning, |it| it.imex().channels = Value::Unsupported),
    Case(&IMEX_LIST, Warning, |it| _ = it.imex().node_list.get_mut().unwrap().pop()),
    Case(&IMEX_DOMAIN, Critical, |it| {
        let status = it.imex().status.get_mut().unwrap();
        status.state = "DEGRADED".into();
        status.members[2].state = "UNAVAILABLE".into();
    }),
];

const SUBNET: &[Case] = &[
    Case(&SILENT, Unknown, |it| it.swept(LEAF, 3).counters = refused()),
    Case(&NO_MANAGER, Critical, |it| it.sweep().sweep.as_mut().unwrap().managers.clear()),
    Case(&TWO_MASTERS, Critical, |it| {
        let end = it.end(LEAF, 0);
        let managers = &mut it.sweep().sweep.as_mut().unwrap().managers;
        managers.push(Manager { end, ..managers[0].clone() });
    }),
    Case(&DUPLICATE_GUID, Critical, Cluster::clone_the_adapter),
    Case(&DUPLICATE_LID, Critical, |it| it.swept(ADAPTER, 1).address.as_mut().unwrap().lid = 2),
    Case(&DUPLICATE_NAME, Warning, |it| it.device(ADAPTER).description = "sim0004 mlx5_0".into()),
    Case(&PORTS_DISABLED, Info, |it| {
        it.swept(LEAF, 20).physical_state = Some(PhysicalState::Disabled)
    }),
    Case(&UNNAMED_ADAPTERS, Info, |it| {
        it.only_the_last_sweep();
        it.device(ADAPTER).description = "MT4129 ConnectX7 Mellanox Technologies".into();
    }),
    Case(&NOT_COMPUTE, Info, |it| {
        it.only_the_last_sweep();
        it.device(ADAPTER).description = "storage1 mlx5_0".into();
    }),
    Case(&SUBNET_FIRMWARE, Info, |it| {
        for device in it.sweep().devices.iter_mut() {
            device.firmware = Some("31.2014".into());
        }
        it.device(LEAF).firmware = Some("31.2010".into());
    }),
    Case(&SWITCH_GONE, Critical, |it| {
        let leaf = it.guid(LEAF);
        it.unplug(|end| end.guid == leaf);
    }),
    Case(&PLANE_DOWN, Critical, |it| {
        it.change_to_xdr();
        let plane = it.end(ADAPTER, 3);
        it.unplug(|end| *end == plane);
    }),
    Case(&CHIP_GONE, Critical, |it| {
        it.change_to_xdr();
        let chip = it.guid(&format!("MF0;{LEAF}:Q3400_RA/U3"));
        it.unplug(|end| end.guid == chip);
    }),
    Case(&RAIL_MISSING, Critical, |it| {
        it.only_the_last_sweep();
        let leaf = it.guid(LEAF);
        it.unplug(|end| end.guid == leaf);
    }),
    Case(&HOST_SHORT, Warning, |it| {
        it.only_the_last_sweep();
        let adapter = it.guid(ADAPTER);
        it.unplug(|end| end.guid == adapter);
    }),
    Case(&UPLINKS_SHORT, Warning, |it| {
        it.only_the_last_sweep();
        let uplink = it.end(LEAF, 33);
        it.unplug(|end| *end == uplink);
    }),
    Case(&DARK_TRAYS, Info, |it| {
        it.only_the_last_sweep();
        let adapters = [0, 1, 2, 3].map(|rail| it.guid(&format!("sim0003 mlx5_{rail}")));
        it.unplug(|end| adapters.contains(&end.guid));
    }),
    Case(&WRONG_RAIL, Warning, |it| it.cross([ADAPTER, "sim0003 mlx5_1"])),
    Case(&WRONG_RACK, Warning, |it| it.cross([ADAPTER, "sim0021 mlx5_0"])),
    Case(&CABLE_MISPLACED, Warning, |it| {
        it.plan_for_the_leaf(|port| Some(if port == 3 { 20 } else { port }));
    }),
    Case(&CABLE_EXTRA, Warning, |it| it.plan_for_the_leaf(|port| (port != 3).then_some(port))),
    Case(&PLAN_UNMATCHED, Unknown, |it| {
        for row in it.plan.iter_mut().skip(1) {
            row.ends[1].port = "Blade 1_Port 1/1".into();
        }
    }),
    Case(&CABLE_MISSING, Critical, |it| {
        it.only_the_last_sweep();
        let adapter = it.guid(ADAPTER);
        it.unplug(|end| end.guid == adapter);
    }),
];

const ROUTES: &[Case] = &[
    Case(&ROUTE_HOLE, Critical, |it| it.route(LEAF, ADAPTER, NO_ROUTE)),
    Case(&ROUTE_WRONG, Critical, |it| it.route(LEAF, ADAPTER, 4)),
    Case(&ROUTE_DEAD_PORT, Critical, |it| it.route(LEAF, ADAPTER, 20)),
    Case(&ROUTE_LOOP, Critical, |it| it.route(LEAF, ADAPTER, 33)),
    Case(&ROUTES_UNREAD, Unknown, |it| it.route(LEAF, ADAPTER, NOT_READ)),
    Case(&CREDIT_LOOP, Warning, |it| {
        let spines = [33, 34].map(|uplink| it.spine(uplink));
        let a = LEAF;
        let b = "sim-leaf-02-0";
        let target = "sim-leaf-01-1";
        it.route_via(&[a, &spines[0], b, &spines[1], target], "sim0001 mlx5_1");
        it.route_via(&[b, &spines[1], a, &spines[0], target], "sim0002 mlx5_1");
    }),
    Case(&ROUTE_IMBALANCE, Warning, |it| {
        it.set("adaptive_routing = false\n[limits]\nroute_imbalance_factor = 3");
        for exit in it.exits(LEAF).iter_mut().filter(|exit| (34..=36).contains(*exit)) {
            *exit = 33;
        }
    }),
];
