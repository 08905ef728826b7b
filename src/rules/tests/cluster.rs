//! Two healthy simulated racks, and the means to break them. Most changes are to `NODE`, and to its
//! first adapter or GPU.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::fabric::Fabric;
use crate::import;
use crate::model::cabling::PlannedCable;
use crate::model::copy::{CopyError, CopyErrorKind, GpuCopy};
use crate::model::gpu::{Gpu, Gpus, Links, Registration};
use crate::model::ids::{Guid, NodeName};
use crate::model::imex::Imex;
use crate::model::phy::Phy;
use crate::model::port::{Adapter, LinkLayer, PhysicalState, Port, State};
use crate::model::probe::{Buffers, Probe, Purpose};
use crate::model::settings::Settings;
use crate::model::snapshot::{Gap, Reading, Snapshot, Source};
use crate::model::subnet::{DeadEnd, Device, End, Link, Subnet, SweptPort};
use crate::model::value::Value::{self, Read};
use crate::model::value::{Count, Counts};
use crate::past::Past;
use crate::sim::Generation;
use crate::sim::tests::{healthy, healthy_bringup, tables};

pub const NODE: &str = "sim0003";
pub const ADAPTER: &str = "sim0003 mlx5_0";
/// The adapter is on its port 3.
pub const LEAF: &str = "sim-leaf-01-0";

#[derive(Clone)]
pub struct Cluster {
    pub snapshot: Snapshot,
    pub settings: Settings,
    pub past: Past,
    pub plan: Vec<PlannedCable>,
}

pub fn node() -> NodeName {
    NODE.parse().unwrap()
}

/// A count for each of a GPU's links: this one for the first.
pub fn first_link(first: u64, others: u64) -> Counts {
    Vec::from_iter((0..18).map(|link| Count::from(if link == 0 { first } else { others }))).into()
}

fn is_from_the_adapter(probe: &Probe) -> bool {
    probe.from.node == node() && probe.from.device == "mlx5_0"
}

impl Cluster {
    /// With a sound report from mlxlink beside each reading of `NODE`'s ports.
    pub fn healthy(window: Range<Duration>) -> Self {
        let mut snapshot = healthy_bringup(window);
        let phy = Phy {
            device: Some("mlx5_0".into()),
            state: Some("Active".into()),
            opcode: Some(0),
            symbol_ber: Some(0.0),
            minutes_counted: Some(600.0),
            temperature_c: Some(45.0),
            icrc_errors: Read(0),
            ..Phy::default()
        };
        let of_ports = |it: &&Reading| it.node == node() && it.source == Source::Sysfs;
        let reports = Vec::from_iter(snapshot.readings.iter().filter(of_ports).map(|it| Reading {
            time: it.time,
            boot: it.boot.clone(),
            phy: vec![phy.clone()],
            ..Reading::new(node(), Source::Mlxlink)
        }));
        snapshot.readings.extend(reports);
        snapshot.normalise();
        let mut cluster = Self {
            snapshot,
            settings: Settings::default(),
            past: Past::default(),
            plan: Vec::new(),
        };
        cluster.plan_for_the_leaf(Some);
        cluster.sweep().routes = Some(tables(cluster.sweep()));
        cluster.gpus().fabric_manager = Read("inactive".into());
        for rail in 0..4 {
            for it in cluster.rail(&format!("mlx5_{rail}")) {
                it.acs_redirect = Read(false);
            }
        }
        cluster
    }

    /// The same racks on Quantum-X800 switches.
    pub fn change_to_xdr(&mut self) {
        self.snapshot = healthy(Generation::Xdr, Duration::ZERO..Duration::from_secs(60));
    }

    /// The same racks on Ethernet, with jumbo frames.
    pub fn change_to_roce(&mut self) {
        self.snapshot.subnets.clear();
        self.plan.clear();
        for rail in 0..4 {
            for adapter in self.rail(&format!("mlx5_{rail}")) {
                adapter.interfaces = [(format!("eth{rail}"), 9000)].into();
                port_of(adapter).link_layer = Read(LinkLayer::Ethernet);
            }
        }
    }

    pub fn fabric(&self) -> Fabric<'_> {
        Fabric::new(&self.snapshot, &self.past, &self.settings).with_plan(&self.plan)
    }

    pub fn set(&mut self, settings: &str) {
        self.settings = Settings::parse(settings).unwrap();
    }

    /// Plans each host's cable to `LEAF` for the port that `planned` gives for its real one.
    pub fn plan_for_the_leaf(&mut self, planned: fn(u8) -> Option<u8>) {
        let rows = (1..=18)
            .filter_map(|port| Some(format!("sim{port:04},mlx5_0,{LEAF},{}\n", planned(port)?)));
        let text = format!("Name,Port,Name,Port\n{}", String::from_iter(rows));
        self.plan = import::cabling::read(text.as_bytes()).unwrap();
    }

    pub fn now(&self) -> Option<Timestamp> {
        self.snapshot.newest()
    }

    pub fn gap(&self, node: Option<NodeName>, file: Option<&str>) -> Gap {
        Gap {
            host_limit: None,
            node,
            file: file.map(String::from),
            time: self.now(),
            reason: "refused".into(),
        }
    }

    pub fn readings(
        &mut self,
        name: &str,
        source: Source,
    ) -> impl DoubleEndedIterator<Item = &mut Reading> {
        let readings = self.snapshot.readings.iter_mut();
        readings.filter(move |reading| reading.node.as_str() == name && reading.source == source)
    }

    pub fn last(&mut self, source: Source) -> &mut Reading {
        self.readings(NODE, source).next_back().unwrap()
    }

    /// Each reading of every node's adapter of this name.
    pub fn rail(&mut self, name: &str) -> impl Iterator<Item = &mut Adapter> {
        let readings = self.snapshot.readings.iter_mut();
        let adapters = readings.filter_map(|reading| reading.adapters.get_mut()).flatten();
        adapters.filter(move |adapter| adapter.name == name)
    }

    pub fn adapter(&mut self) -> &mut Adapter {
        &mut self.last(Source::Sysfs).adapters.get_mut().unwrap()[0]
    }

    pub fn port(&mut self) -> &mut Port {
        port_of(self.adapter())
    }

    /// The counter in the first reading, and in the last.
    pub fn counts(&mut self, name: &str, totals: [u64; 2]) {
        for (reading, total) in self.readings(NODE, Source::Sysfs).zip(totals) {
            set_counter(&mut reading.adapters.get_mut().unwrap()[0], name, total);
        }
    }

    pub fn phy(&mut self) -> &mut Phy {
        &mut self.last(Source::Mlxlink).phy[0]
    }

    pub fn gpus(&mut self) -> &mut Gpus {
        self.last(Source::Nvml).gpus.get_mut().unwrap()
    }

    pub fn gpu(&mut self) -> &mut Gpu {
        &mut self.gpus().devices[0]
    }

    pub fn registration(&mut self) -> &mut Registration {
        self.gpu().fabric.get_mut().unwrap()
    }

    pub fn nvlinks(&mut self) -> &mut Links {
        self.gpu().links.get_mut().unwrap()
    }

    pub fn nvlink_recoveries(&mut self, totals: [u64; 2]) {
        for (reading, total) in self.readings(NODE, Source::Nvml).zip(totals) {
            let links = reading.gpus.get_mut().unwrap().devices[0].links.get_mut().unwrap();
            links
                .counters
                .extend([("link_recovery_successful_events".into(), first_link(total, 0))]);
        }
    }

    /// Changes the links of every GPU of the first rack, in its first reading or its last.
    pub fn rack_links(&mut self, is_last: bool, change: impl Fn(&mut Links)) {
        for tray in 1..=18 {
            let name = format!("sim{tray:04}");
            let mut readings = Vec::from_iter(self.readings(&name, Source::Nvml));
            let reading = if is_last { readings.pop() } else { readings.into_iter().next() };
            for gpu in &mut reading.unwrap().gpus.get_mut().unwrap().devices {
                change(gpu.links.get_mut().unwrap());
            }
        }
    }

    pub fn rack_recoveries(&mut self, totals: [u64; 2]) {
        for (is_last, total) in [false, true].into_iter().zip(totals) {
            self.rack_links(is_last, |links| {
                let counts = first_link(total, 0);
                links.counters.extend([("link_recovery_successful_events".into(), counts)]);
            });
        }
    }

    pub fn imex(&mut self) -> &mut Imex {
        Arc::make_mut(self.last(Source::Imex).imex.as_mut().unwrap())
    }

    /// Those that the adapter sent.
    pub fn probes(&mut self) -> impl Iterator<Item = &mut Probe> {
        let probes = self.snapshot.probes.iter_mut();
        probes.filter(|probe| is_from_the_adapter(probe) && !probe.workload.is_on_gpu())
    }

    /// The adapter's probes from GPU memory, each with a control that passed.
    pub fn gpu_probes(&mut self) -> impl Iterator<Item = &mut Probe> {
        let is_it = |probe: &&mut Probe| is_from_the_adapter(probe) && probe.workload.is_on_gpu();
        let controls =
            Vec::from_iter(self.snapshot.probes.iter_mut().filter(is_it).map(|probe| Probe {
                purpose: Purpose::Control,
                workload: probe.workload.in_memory(Buffers::Host),
                from_end: Default::default(),
                to_end: Default::default(),
                ..probe.clone()
            }));
        self.snapshot.probes.extend(controls);
        self.snapshot.probes.iter_mut().filter(is_it)
    }

    /// Those that the first GPU made.
    pub fn copies(&mut self) -> impl Iterator<Item = &mut GpuCopy> {
        self.snapshot
            .copies
            .iter_mut()
            .filter(|copy| copy.gpu.node == node() && copy.gpu.index == 0)
    }

    pub fn fail_copies(&mut self, kind: CopyErrorKind) {
        for copy in self.copies() {
            copy.rates = None;
            copy.error =
                Some(Box::new(CopyError { kind, at: copy.gpu.clone(), text: "no".into() }));
        }
    }

    /// The same, as if each had run alone.
    pub fn retests(&mut self) -> impl Iterator<Item = &mut Probe> {
        for probe in self.probes() {
            probe.purpose = Purpose::Retest;
        }
        self.probes()
    }

    pub fn sweep(&mut self) -> &mut Subnet {
        self.snapshot.subnets.last_mut().unwrap()
    }

    /// Leaves the last sweep with no past, and no host's reading beside it.
    pub fn only_the_last_sweep(&mut self) {
        let subnets = vec![self.sweep().clone()].into();
        self.snapshot = Snapshot { subnets, ..Snapshot::default() };
    }

    pub fn device(&mut self, name: &str) -> &mut Device {
        self.sweep().devices.iter_mut().find(|device| device.description == name).unwrap()
    }

    pub fn guid(&mut self, name: &str) -> Guid {
        self.device(name).guid
    }

    pub fn end(&mut self, name: &str, port: u8) -> End {
        End { guid: self.guid(name), port }
    }

    pub fn swept(&mut self, name: &str, number: u8) -> &mut SweptPort {
        self.device(name).ports.iter_mut().find(|port| port.number == number).unwrap()
    }

    pub fn exits(&mut self, switch: &str) -> &mut Vec<u8> {
        let guid = self.guid(switch);
        let tables = &mut self.sweep().routes.as_mut().unwrap().tables;
        &mut tables.iter_mut().find(|table| table.switch == guid).unwrap().exits
    }

    /// Makes the switch send the adapter's packets out by this port, with adaptive routing off.
    pub fn route(&mut self, switch: &str, adapter: &str, exit: u8) {
        self.settings.adaptive_routing = Some(false);
        let lid = self.swept(adapter, 1).address.unwrap().lid;
        self.exits(switch)[usize::from(lid)] = exit;
    }

    /// The same, by the first port that leads to another switch.
    pub fn route_via(&mut self, path: &[&str], adapter: &str) {
        for hop in path.windows(2) {
            let guids = [hop[0], hop[1]].map(|name| self.guid(name));
            let ways = self.sweep().links.iter().flat_map(|it| [it.ends, [it.ends[1], it.ends[0]]]);
            let exit =
                Vec::from_iter(ways).into_iter().find(|ends| ends.map(|it| it.guid) == guids);
            self.route(hop[0], adapter, exit.unwrap()[0].port);
        }
    }

    /// The switch on this port of `LEAF`.
    pub fn spine(&mut self, uplink: u8) -> String {
        let near = self.end(LEAF, uplink);
        let far = self.fabric().wiring.peers[&near];
        self.sweep().device(far.guid).unwrap().description.clone()
    }

    /// Takes these cables out of the last sweep, with the devices that it then cannot reach.
    pub fn unplug(&mut self, is_cut: impl Fn(&End) -> bool) {
        let sweep = self.sweep();
        let cut = Vec::from_iter(sweep.links.extract_if(.., |link| link.ends.iter().any(&is_cut)));
        for end in cut.iter().flat_map(|link| link.ends) {
            let device = sweep.devices.iter_mut().find(|device| device.guid == end.guid).unwrap();
            let port = device.ports.iter_mut().find(|port| port.number == end.port).unwrap();
            port.state = Read(State::Down);
            port.physical_state = Some(PhysicalState::Polling);
            port.counters = Value::NotRead;
        }
        let linked = Vec::from_iter(sweep.links.iter().flat_map(|link| link.ends));
        sweep.devices.retain(|device| linked.iter().any(|end| end.guid == device.guid));
    }

    /// Swaps the cables of two adapters.
    pub fn cross(&mut self, names: [&str; 2]) {
        let [a, b] = names.map(|name| self.end(name, 1));
        let other = |end| {
            if end == a {
                b
            } else if end == b {
                a
            } else {
                end
            }
        };
        for link in self.snapshot.subnets.iter_mut().flat_map(|sweep| &mut sweep.links) {
            *link = Link::new(other(link.ends[0]), other(link.ends[1]), link.rate.clone());
        }
    }

    /// A free port of the leaf leads to a second device with the adapter's GUID.
    pub fn clone_the_adapter(&mut self) {
        let claimed = self.end(ADAPTER, 1);
        let port = self.swept(LEAF, 20);
        port.state = Read(State::Active);
        port.dead_end = Some(DeadEnd::Duplicate(claimed));
    }
}

pub fn port_of(adapter: &mut Adapter) -> &mut Port {
    &mut adapter.ports.get_mut().unwrap()[0]
}

pub fn set_counter(adapter: &mut Adapter, name: &str, total: u64) {
    port_of(adapter).counters.get_mut().unwrap().extend([(name.to_owned(), total.into())]);
}

pub fn take_down(port: &mut Port) {
    port.state = Read(State::Down);
    port.physical_state = Read(PhysicalState::Polling);
}
