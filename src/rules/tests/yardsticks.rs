//! What a fleet is held to when all its nodes are alike, and what makes a node verified.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::cluster::{Cluster, LEAF, node, port_of, take_down};
use super::{HEALTHY, judge};
use crate::fabric::learn;
use crate::model::check::Check;
use crate::model::copy::{CopyError, CopyErrorKind, CopyPath};
use crate::model::finding::Severity;
use crate::model::gpu::Gpus;
use crate::model::ids::Guid;
use crate::model::port::{Adapter, Pcie, PhysicalState, Rate};
use crate::model::snapshot::Source;
use crate::model::subnet::{Device, DeviceKind, End, Link};
use crate::model::value::Value::Read;
use crate::report::Report;
use crate::rules::EVERYTHING;
use crate::rules::doubts::Doubt;
use crate::verdict::nodes::NodeFaults;
use crate::verdict::verified::Unshown;

const RAILS: [&str; 4] = ["mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"];
const NOTHING: [&str; 0] = [];

/// Hosts alone, with no probe to contradict a change to their hardware.
fn hosts() -> Cluster {
    let mut cluster = swept();
    cluster.snapshot.subnets.clear();
    cluster
}

fn swept() -> Cluster {
    let mut cluster = HEALTHY.clone();
    cluster.snapshot.probes.clear();
    cluster.snapshot.copies.clear();
    cluster.plan.clear();
    cluster
}

fn unswept() -> Cluster {
    let mut cluster = HEALTHY.clone();
    cluster.snapshot.subnets.clear();
    cluster.plan.clear();
    cluster
}

impl Cluster {
    fn alarms(&self) -> Vec<&'static str> {
        let faults = judge(self).faults.into_iter().filter(|it| it.severity > Severity::Info);
        BTreeSet::from_iter(faults.map(|fault| fault.rule.id)).into_iter().collect()
    }

    fn doubts(&self) -> Vec<Doubt> {
        judge(self).coverage.doubts_of(&node()).cloned().collect()
    }

    fn unshown(&self) -> Vec<Unshown> {
        judge(self).unverified(&self.fabric(), &node()).into_iter().collect()
    }

    #[track_caller]
    fn is_quiet(&self) {
        assert_eq!(self.alarms(), NOTHING);
        assert_eq!(self.doubts(), []);
    }

    fn adapters(&mut self) -> impl Iterator<Item = &mut Vec<Adapter>> {
        self.snapshot.readings.iter_mut().filter_map(|reading| reading.adapters.get_mut())
    }

    fn trays(&mut self) -> impl Iterator<Item = &mut Gpus> {
        self.snapshot.readings.iter_mut().filter_map(|reading| reading.gpus.get_mut())
    }

    fn train(&mut self, rails: &[&str], lanes: u8, speed: &str) {
        for rail in rails {
            for adapter in self.rail(rail) {
                port_of(adapter).rate = Read(Rate::new(lanes, speed).unwrap());
            }
        }
    }

    fn keep_gpus(&mut self, count: usize) {
        for tray in self.trays() {
            tray.devices.truncate(count);
        }
    }

    fn darken(&mut self, rail: &str, physical: PhysicalState) {
        for adapter in self.rail(rail) {
            take_down(port_of(adapter));
            port_of(adapter).physical_state = Read(physical);
        }
    }

    fn add_a_fifth_adapter(&mut self) {
        for adapters in self.adapters() {
            let mut fifth = adapters[0].clone();
            fifth.name = "mlx5_4".into();
            fifth.pci_address = Some("0020:03:00.0".into());
            fifth.node_guid = fifth.node_guid.map(|guid| Guid(guid.0 + 0x80));
            port_of(&mut fifth).gids = Default::default();
            adapters.push(fifth);
        }
    }

    /// Halves the uplinks of the leaves whose names start so, in every sweep.
    fn halve_uplinks(&mut self, leaves: &str) {
        for sweep in self.snapshot.subnets.iter_mut() {
            let switches = sweep.devices.iter().filter(|device| device.is_switch());
            let all = BTreeSet::from_iter(switches.clone().map(|switch| switch.guid));
            let named = switches.filter(|switch| switch.description.starts_with(leaves));
            let named = BTreeSet::from_iter(named.map(|switch| switch.guid));
            for link in &mut sweep.links {
                if link.ends.iter().all(|end| all.contains(&end.guid))
                    && link.ends.iter().any(|end| named.contains(&end.guid))
                {
                    link.rate = Read(Rate::new(2, "NDR").unwrap());
                }
            }
        }
    }

    fn age_nodes_from(&mut self, first: &str) {
        for reading in self.snapshot.readings.iter_mut().filter(|it| it.node.as_str() >= first) {
            reading.time = reading.time.map(|time| time - SignedDuration::from_hours(720));
        }
    }
}

#[test]
fn a_gpu_that_every_tray_lacks_is_missing_unless_the_settings_say_otherwise() {
    let mut cluster = hosts();
    cluster.keep_gpus(3);
    assert_eq!(cluster.alarms(), ["gpu-missing"]);
    cluster.set("[[expect]]\ngpus = 3");
    cluster.is_quiet();
}

#[test]
fn half_a_tray_raises_no_alarm_and_needs_a_setting() {
    let mut cluster = hosts();
    cluster.keep_gpus(2);
    assert_eq!(cluster.alarms(), NOTHING);
    assert_eq!(cluster.doubts(), [Doubt::Gpus { found: 2, whole: 4 }]);
    cluster.set("[[expect]]\ngpus = 2");
    cluster.is_quiet();
}

#[test]
fn an_unknown_model_is_held_to_nothing() {
    let mut cluster = hosts();
    cluster.keep_gpus(3);
    cluster.train(&RAILS, 1, "SDR");
    for gpu in cluster.trays().flat_map(|tray| &mut tray.devices) {
        gpu.name = Read("NVIDIA Graphics Device".into());
    }
    for adapter in cluster.adapters().flatten() {
        adapter.model = Read("MT9999".into());
        adapter.pcie = Read(Pcie { gigatransfers: 8.0, lanes: 16 });
    }
    cluster.is_quiet();
}

#[test]
fn a_fleet_at_a_rate_that_is_sold_is_quiet() {
    for (lanes, speed) in [(2, "NDR"), (4, "HDR"), (2, "HDR"), (4, "EDR")] {
        let mut cluster = hosts();
        cluster.train(&RAILS, lanes, speed);
        cluster.is_quiet();
    }
}

#[test]
fn a_fleet_at_one_lane_or_sdr_is_a_warning_until_that_rate_is_set() {
    for (lanes, speed, gbps) in [(1, "NDR", 100), (4, "SDR", 10)] {
        let mut cluster = hosts();
        cluster.train(&RAILS, lanes, speed);
        assert_eq!(cluster.alarms(), ["ib-port-rate"]);
        cluster.set(&format!("[[expect]]\nrate_gbps = {gbps}"));
        cluster.is_quiet();
    }
}

#[test]
fn a_slower_rail_needs_a_setting_and_a_slower_storage_port_does_not() {
    let mut cluster = hosts();
    cluster.train(&["mlx5_2"], 2, "NDR");
    assert_eq!(cluster.alarms(), NOTHING);
    let port = "mlx5_2".into();
    assert_eq!(cluster.doubts(), [Doubt::SlowerThanItsRails { port, gbps: 200, others_gbps: 400 }]);
    cluster.set("[[expect]]\nport_rate_gbps = { mlx5_2 = 200 }");
    cluster.is_quiet();

    let mut cluster = hosts();
    cluster.add_a_fifth_adapter();
    cluster.train(&["mlx5_4"], 2, "NDR");
    cluster.is_quiet();
}

#[test]
fn a_slow_majority_does_not_lower_the_mark() {
    let mut cluster = hosts();
    cluster.train(&RAILS, 2, "NDR");
    for reading in cluster.readings("sim0036", Source::Sysfs) {
        port_of(&mut reading.adapters.get_mut().unwrap()[0]).rate =
            Read(Rate::new(4, "NDR").unwrap());
    }
    let port = "mlx5_0".into();
    assert_eq!(
        cluster.doubts(),
        [Doubt::SlowerThanLikeNodes { port, gbps: 200, others_gbps: 400 }]
    );
}

#[test]
fn slow_pcie_on_every_node_needs_a_setting_which_can_be_learnt() {
    let gen3 = Pcie { gigatransfers: 8.0, lanes: 16 };
    for is_own_link in [true, false] {
        let mut cluster = hosts();
        for adapter in cluster.adapters().flatten() {
            match is_own_link {
                true => adapter.pcie = Read(gen3),
                false => adapter.pcie_to_memory = Some(gen3),
            }
        }
        assert_eq!(cluster.alarms(), NOTHING);
        assert_eq!(cluster.doubts(), [Doubt::Pcie { gbps: 107, needed_gbps: 400 }]);
        let learnt = learn::expectations(&cluster.fabric(), &cluster.settings);
        cluster.settings.learn(learnt);
        cluster.is_quiet();
    }
}

#[test]
fn a_rail_that_is_dark_or_absent_everywhere_needs_a_setting() {
    let changes: [fn(&mut Cluster); 4] = [
        |it| it.darken("mlx5_3", PhysicalState::Polling),
        |it| it.darken("mlx5_3", PhysicalState::Disabled),
        |it| {
            it.darken("mlx5_2", PhysicalState::Polling);
            it.darken("mlx5_3", PhysicalState::Polling);
        },
        |it| {
            for adapters in it.adapters() {
                adapters.pop();
            }
        },
    ];
    for change in changes {
        let mut cluster = hosts();
        change(&mut cluster);
        assert_eq!(cluster.alarms(), NOTHING);
        assert!(matches!(cluster.doubts()[..], [Doubt::Rails { gpus: 4, .. }]));
        cluster.set("[[expect]]\nports = ['mlx5_0', 'mlx5_1']");
        cluster.is_quiet();
    }
}

#[test]
fn a_majority_that_lacks_half_its_rails_or_an_unknown_gpu_needs_a_setting() {
    let mut cluster = hosts();
    for reading in cluster.snapshot.readings.iter_mut().filter(|it| it.node.as_str() < "sim0030") {
        if let Some(adapters) = reading.adapters.get_mut() {
            adapters.truncate(2);
        }
    }
    assert_eq!(cluster.doubts(), [Doubt::Rails { found: 2, gpus: 4, dark: Vec::new() }]);

    let mut cluster = hosts();
    for (place, tray) in cluster.trays().enumerate() {
        tray.devices.truncate(if place < 60 { 3 } else { 4 });
        for gpu in &mut tray.devices {
            gpu.name = Read("NVIDIA Graphics Device".into());
        }
    }
    assert_eq!(cluster.doubts(), [Doubt::Gpus { found: 3, whole: 4 }]);
}

#[test]
fn a_rail_that_is_down_on_a_whole_rack_is_one_job_without_a_sweep() {
    let mut cluster = hosts();
    cluster.darken("mlx5_2", PhysicalState::Polling);
    cluster.set("[[expect]]\nports = ['mlx5_0', 'mlx5_1', 'mlx5_2', 'mlx5_3']");
    let report = Report::of(&cluster.fabric(), EVERYTHING);
    assert_eq!(report.findings.len(), 1);
    let racks = Vec::from_iter(report.jobs.iter().map(|job| job.near.device.as_str()));
    assert_eq!(racks, ["sim[0001-0018]", "sim[0019-0036]"]);
}

#[test]
fn a_sweep_from_before_the_probes_does_not_explain_their_resends() {
    let mut cluster = HEALTHY.clone();
    for sweep in cluster.snapshot.subnets.iter_mut().filter_map(|it| it.sweep.as_mut()) {
        sweep.time -= SignedDuration::from_hours(2);
    }
    let probe = cluster.probes().next().unwrap();
    probe.from_end.counters = Some([("packet_seq_err".into(), 1)].into());
    assert_eq!(cluster.unshown(), [Unshown::FarEnd]);
}

#[test]
fn unused_ports_need_no_setting() {
    let mut spare = hosts();
    spare.add_a_fifth_adapter();
    spare.darken("mlx5_4", PhysicalState::Polling);
    spare.is_quiet();

    let mut half_cabled = hosts();
    half_cabled.darken("mlx5_1", PhysicalState::Disabled);
    half_cabled.darken("mlx5_3", PhysicalState::Disabled);
    half_cabled.is_quiet();
}

#[test]
fn one_leafs_slow_uplinks_are_a_fault_and_every_leafs_need_a_setting() {
    let mut cluster = swept();
    cluster.halve_uplinks(LEAF);
    assert_eq!(cluster.alarms(), ["ib-port-rate"]);
    cluster.halve_uplinks("sim-leaf");
    assert_eq!(cluster.alarms(), NOTHING);
    assert_eq!(cluster.doubts(), [Doubt::Uplinks { gbps: 200, others_gbps: 400 }]);
    cluster.set("[[expect]]\nuplink_gbps = 200");
    cluster.is_quiet();
    cluster.set("[[expect]]\nuplink_gbps = 400");
    assert_eq!(cluster.alarms(), ["ib-port-rate"]);
}

fn learnt_uplinks(cluster: &mut Cluster) -> Vec<Option<f64>> {
    let learnt = learn::expectations(&cluster.fabric(), &cluster.settings);
    cluster.settings.learn(learnt);
    cluster.settings.expect.iter().map(|entry| entry.uplink_gbps).collect()
}

#[test]
fn the_uplinks_rate_is_learnt_from_most_leaves_and_a_stated_one_stays() {
    let mut all_slow = swept();
    all_slow.halve_uplinks("sim-leaf");
    assert_eq!(learnt_uplinks(&mut all_slow), [Some(200.0)]);
    all_slow.is_quiet();

    let mut one_slow = swept();
    one_slow.halve_uplinks(LEAF);
    assert_eq!(learnt_uplinks(&mut one_slow), [Some(400.0)]);
    assert_eq!(one_slow.alarms(), ["ib-port-rate"]);

    let mut unswept = hosts();
    unswept.set("[[expect]]\nnodes = 'sim[0001-0018]'\nuplink_gbps = 200");
    assert_eq!(learnt_uplinks(&mut unswept), [Some(200.0), None]);
}

#[test]
fn links_above_the_spines_that_are_all_slow_need_a_setting() {
    let with_core = |lanes| {
        let mut cluster = swept();
        for sweep in cluster.snapshot.subnets.iter_mut() {
            let spines = sweep.devices.iter().filter(|it| it.description.contains("spine"));
            let spines = Vec::from_iter(spines.cloned());
            let guid = Guid(spines[0].guid.0 + 0x1000);
            let mut core = Device::new(guid, DeviceKind::Switch, "core".into());
            core.device_id = spines[0].device_id;
            sweep.devices.push(core);
            for (port, spine) in (1..).zip(spines) {
                let rate = Read(Rate::new(lanes, "NDR").unwrap());
                sweep.links.push(Link::new(
                    End { guid: spine.guid, port: 60 },
                    End { guid, port },
                    rate,
                ));
            }
            sweep.normalise();
        }
        cluster
    };
    with_core(4).is_quiet();
    let mut cluster = with_core(2);
    assert_eq!(cluster.alarms(), NOTHING);
    assert_eq!(cluster.doubts(), [Doubt::CoreLinks { gbps: 200, others_gbps: 400 }]);
    learnt_uplinks(&mut cluster);
    cluster.is_quiet();
    cluster.set("[[expect]]\ncore_gbps = 400");
    assert_eq!(cluster.alarms(), ["ib-port-rate"]);
}

#[test]
fn a_tray_is_verified_only_with_copies_to_other_trays() {
    let mut cluster = HEALTHY.clone();
    assert_eq!(cluster.unshown(), []);
    cluster.snapshot.copies.retain(|copy| copy.path() == CopyPath::Peer);
    assert_eq!(cluster.unshown(), [Unshown::NotRun(Check::Copies)]);
}

#[test]
fn one_resend_needs_the_switchs_counters_except_on_a_software_device() {
    for (mut cluster, unshown) in [(HEALTHY.clone(), vec![]), (unswept(), vec![Unshown::FarEnd])] {
        assert_eq!(cluster.unshown(), []);
        let probe = cluster.probes().next().unwrap();
        probe.from_end.counters = Some([("packet_seq_err".into(), 1)].into());
        assert_eq!(cluster.unshown(), unshown);
        for adapter in cluster.adapters().flatten() {
            adapter.software = true;
        }
        assert_eq!(cluster.unshown(), []);
    }
}

#[test]
fn a_probe_whose_counters_were_not_read_does_not_stand_for_the_switchs() {
    let mut cluster = unswept();
    cluster.probes().next().unwrap().to_end.counters = None;
    assert_eq!(cluster.unshown(), [Unshown::FarEnd]);
}

#[test]
fn an_xdr_link_needs_its_planes_seen_or_filled() {
    let mut cluster = unswept();
    cluster.change_to_xdr();
    cluster.snapshot.probes.retain(|probe| !probe.workload.is_on_gpu());
    assert!(!cluster.unshown().contains(&Unshown::Planes));
    cluster.snapshot.subnets.clear();
    assert!(cluster.unshown().contains(&Unshown::Planes));
    for probe in cluster.snapshot.probes.iter_mut() {
        probe.gbps = Some(780.0);
    }
    assert!(!cluster.unshown().contains(&Unshown::Planes));
}

#[test]
fn the_trays_of_a_rack_whose_copies_all_fail_are_unfit() {
    let mut cluster = HEALTHY.clone();
    for copy in cluster.snapshot.copies.iter_mut().filter(|it| it.gpu.node.as_str() <= "sim0018") {
        let error =
            CopyError { kind: CopyErrorKind::Failed, at: copy.gpu.clone(), text: "no".into() };
        copy.rates = None;
        copy.error = Some(Box::new(error));
    }
    let verdict = judge(&cluster);
    assert_eq!(Vec::from_iter(verdict.faults.iter().map(|fault| fault.nodes.len())), [18]);
    assert!(NodeFaults::new(&verdict).drain_reason(&node()).is_some());
}

#[test]
fn readings_are_unknown_once_most_of_them_are_old() {
    for (first_old, alarms) in [("sim0030", &[][..]), ("sim0005", &["input-stale"])] {
        let mut cluster = hosts();
        cluster.age_nodes_from(first_old);
        assert_eq!(cluster.alarms(), alarms);
    }
}

#[test]
fn a_range_that_matches_nothing_is_a_typo_only_beside_like_nodes_with_no_entry() {
    for (nodes, is_a_typo) in [
        ("sim[0001-0018],sin[0019-0036]", true),
        ("sim[0001-0018,1019-1036]", true),
        ("sim[0001-0018],sim[019-036]", true),
        ("sim[0001-0035],smi0036", true),
        ("sim[0001-0072],other[1-9]", false),
        ("sim[0001-0018]", false),
        ("sim[0019-0054]", false),
    ] {
        let mut cluster = hosts();
        cluster.set(&format!("[[expect]]\nnodes = '{nodes}'\nrate_gbps = 400"));
        assert_eq!(cluster.alarms() == ["settings-unmatched"], is_a_typo, "{nodes}");
    }
}
