//! Forwarding tables that are wrong, silent, or being rewritten while they are read.

use std::sync::atomic::AtomicUsize;

use super::routed::settings;
use super::sweeps::{end, healthy, port};
use super::*;
use crate::fabric::routes::Network;
use crate::fabric::routes::paths::Ending;
use crate::model::ids::Guid;
use crate::model::port::State;
use crate::model::routes::{NO_ROUTE, NOT_READ};
use crate::model::subnet::{Device, DeviceKind, Link};
use crate::model::value::Value;
use crate::rules::routes::Checked;
use crate::run::subnet::Reader;
use crate::sim::mads::Responder;

/// Changes the subnet's tables, given how often they have been read.
type Edit = fn(&mut Subnet, usize);

struct Edited {
    edit: Edit,
    readings: AtomicUsize,
}

impl Sweeper for Edited {
    fn sweep(&self, limits: &Limits) -> Vec<Result<Subnet, NotSwept>> {
        Simulation(Arc::new(world(2, &[]))).sweep(limits)
    }

    fn extras(&self) -> Extras {
        Extras { routes: true, registers: false }
    }

    fn read_detail(
        &self,
        subnet: &mut Subnet,
        detail: Detail,
        limits: &Limits,
        progress: Progress,
    ) -> std::io::Result<()> {
        let mut whole = routed();
        (self.edit)(&mut whole, self.readings.fetch_add(1, Ordering::SeqCst));
        let access = Access {
            link: &mut Responder::new(&whole, end(0, 0)),
            options: sweep::options(limits, 0, false),
            vendor_keys: &VendorKeys::default(),
        };
        details::read(access, subnet, detail, progress)
    }
}

fn routed() -> Subnet {
    let subnet = healthy();
    Subnet { routes: Some(tables(&subnet)), ..subnet }
}

fn sweep_of(edit: Edit) -> Snapshot {
    let context = Context {
        cluster: &Simulation(Arc::new(world(2, &[]))),
        sweeps: Sweeps::Always(&Edited { edit, readings: 0.into() }),
        nodes: &[],
        places: &Places::default(),
        settings: &Settings::default(),
        timings: &[],
        progress: &drop,
    };
    let mut run = Run::start(context, Snapshot::default());
    run.read_last(Parts::Ports);
    run.finish()
}

fn found(edit: Edit) -> Vec<String> {
    brief(&findings_with(&sweep_of(edit), &settings(Some(false))))
}

fn not_checked(snapshot: &Snapshot, is_adaptive: Option<bool>) -> String {
    let settings = settings(is_adaptive);
    let report = Report::of(&Fabric::without_past(snapshot, &settings), EVERYTHING);
    report.coverage.not_checked.join("; ")
}

/// The switches go on delivering, as they do by the tables of adaptive routing.
fn blank(subnet: &mut Subnet, _: usize) {
    for table in &mut subnet.routes.as_mut().unwrap().tables {
        table.exits.fill(NO_ROUTE);
    }
}

fn set(subnet: &mut Subnet, switch: &str, adapter: End, exit: u8) {
    let lid = subnet.device(adapter.guid).unwrap().address(1).unwrap().lid;
    let guid = subnet.devices.iter().find(|it| it.description == switch).unwrap().guid;
    let table = subnet.routes.as_mut().unwrap().tables.iter_mut().find(|it| it.switch == guid);
    table.unwrap().exits[usize::from(lid)] = exit;
}

#[test]
fn sound_tables_are_read_once_and_raise_nothing() {
    let snapshot = sweep_of(|_, readings| assert_eq!(readings, 0));
    assert_eq!(brief(&findings(&snapshot)), [""; 0]);
    let read = &snapshot.subnets[0].routes.as_ref().unwrap().tables;
    assert_eq!(read, &routed().routes.unwrap().tables);
}

#[test]
fn an_entry_is_reported_only_if_it_is_wrong_twice() {
    let once: Edit =
        |it, n| set(it, "sim-leaf-02-0", end(2, 0), if n == 0 { NO_ROUTE } else { 33 });
    assert_eq!(found(once), [""; 0]);
    assert_eq!(
        found(|it, _| set(it, "sim-leaf-02-0", end(2, 0), NO_ROUTE)),
        ["route-black-hole  [sim-leaf-02-0]"]
    );
}

#[test]
fn an_entry_that_keeps_changing_is_unknown() {
    assert_eq!(
        found(|it, n| set(it, "sim-leaf-02-0", end(2, 0), 1 + n as u8)),
        ["route-unread  []"]
    );
}

#[test]
fn a_suspect_that_cannot_be_read_again_is_unknown() {
    let edit: Edit =
        |it, n| set(it, "sim-leaf-02-0", end(2, 0), if n == 0 { NO_ROUTE } else { NOT_READ });
    assert_eq!(found(edit), ["route-unread  []"]);
}

#[test]
fn a_silent_table_hides_no_fault_of_another() {
    let edit: Edit = |it, _| {
        set(it, "sim-leaf-02-0", end(2, 0), NOT_READ);
        set(it, "sim-leaf-01-1", end(4, 1), 33);
        set(it, "sim-leaf-01-2", end(4, 2), 6);
    };
    let expected = [
        "route-loop  [sim-leaf-01-1]",
        "route-unread  []",
        "route-wrong-delivery  [sim-leaf-01-2]",
    ];
    assert_eq!(found(edit), expected);
}

#[test]
fn a_bad_entry_is_critical_only_where_adaptive_routing_is_known_to_be_off() {
    let mut snapshot = sweep_of(|it, _| set(it, "sim-leaf-02-0", end(2, 0), NO_ROUTE));
    for (read, set, severity) in [
        (None, Some(false), Severity::Critical),
        (Some(false), None, Severity::Critical),
        (None, None, Severity::Unknown),
        (None, Some(true), Severity::Unknown),
        (Some(true), Some(false), Severity::Unknown),
    ] {
        snapshot.subnets[0].adaptive_routing = read;
        let findings = findings_with(&snapshot, &settings(set));
        assert_eq!(brief(&findings), ["route-black-hole  [sim-leaf-02-0]"]);
        assert_eq!(findings[0].severity, severity, "{read:?} {set:?}");
        assert_eq!(findings[0].commands == ["ibdiagnet -r"], severity == Severity::Unknown);
    }
}

#[test]
fn a_reading_with_adaptive_routing_off_speaks_only_for_its_own_subnet() {
    let mut snapshot = sweep_of(|_, _| {});
    let other = Device::new(Guid(7), DeviceKind::Switch, "storage".into());
    let other = Subnet { devices: vec![other], adaptive_routing: Some(false), ..Subnet::default() };
    snapshot.subnets.push(other);
    assert_eq!(Fabric::without_past(&snapshot, &settings(None)).adaptive_routing(), None);
}

#[test]
fn tables_that_the_sweeps_own_answers_contradict_are_not_checked_and_raise_nothing() {
    let snapshot = sweep_of(blank);
    for is_adaptive in [None, Some(true)] {
        assert_eq!(brief(&findings_with(&snapshot, &settings(is_adaptive))), [""; 0]);
        assert!(not_checked(&snapshot, is_adaptive).contains("deliver by other tables"));
    }
    assert_eq!(findings_with(&snapshot, &settings(Some(false)))[0].severity, Severity::Critical);
}

#[test]
fn a_trace_reads_enough_to_tell_that_the_tables_are_not_in_use() {
    let sweeper = &Edited { edit: blank, readings: 0.into() };
    let limits = &Limits::default();
    let subnets = sweeper.sweep(limits).into_iter().flatten().collect();
    let mut snapshot = Snapshot { subnets, ..Snapshot::default() };
    let reader = Reader { sweeper, limits, progress: &drop, sleep: &drop };
    reader.routes_between(&mut snapshot, &[[end(2, 0), end(30, 0)]]).unwrap();
    let settings = settings(None);
    let fabric = Fabric::without_past(&snapshot, &settings);
    assert!(fabric.routing.networks[0].has_unused_tables);
    assert_eq!(fabric.static_route(&end(2, 0).into(), &end(30, 0).into()), None);
}

#[test]
fn many_bad_entries_under_adaptive_routing_are_one_unknown() {
    let snapshot = sweep_of(|it, _| {
        let tables = &mut it.routes.as_mut().unwrap().tables;
        for exit in tables.iter_mut().flat_map(|it| &mut it.exits).filter(|it| **it > 32) {
            *exit = 0;
        }
    });
    assert_eq!(brief(&findings(&snapshot)), ["route-unread  []"]);
}

#[test]
fn hosts_on_two_spines_need_no_route_between_them_and_do_need_one_from_the_leaves() {
    let mut subnet = healthy();
    let hosts = [(end(2, 0), "sim-spine-01"), (end(3, 0), "sim-spine-02")];
    for (adapter, name) in hosts {
        let spine = subnet.devices.iter().find(|it| it.description == name).unwrap().guid;
        let link = subnet.links.iter_mut().find(|it| it.ends.contains(&adapter)).unwrap();
        *link = Link::new(adapter, End { guid: spine, port: 60 }, link.rate.clone());
        port(&mut subnet, End { guid: spine, port: 60 }).state = Value::Read(State::Active);
    }
    subnet.normalise();
    subnet.routes = Some(tables(&subnet));
    let walked = |subnet: &Subnet| {
        let walked = Checked::new(&Network::new(subnet), &Limits::default()).walked;
        (walked.bad.len(), walked.unrouted_paths)
    };
    set(&mut subnet, hosts[0].1, hosts[1].0, NO_ROUTE);
    set(&mut subnet, hosts[1].1, hosts[0].0, NO_ROUTE);
    assert_eq!(walked(&subnet), (0, 2));
    set(&mut subnet, "sim-leaf-02-0", hosts[0].0, NO_ROUTE);
    assert_eq!(walked(&subnet), (1, 2));
}

#[test]
fn a_trace_reads_one_block_for_each_hop() {
    let sweeper = &Edited { edit: |_, _| {}, readings: 0.into() };
    let limits = &Limits::default();
    let subnets = sweeper.sweep(limits).into_iter().flatten().collect();
    let mut snapshot = Snapshot { subnets, ..Snapshot::default() };
    let sent = |it: &Snapshot| it.subnets[0].sweep.as_ref().unwrap().datagrams.sent;
    let before = sent(&snapshot);
    let reader = Reader { sweeper, limits, progress: &drop, sleep: &drop };
    reader.routes_between(&mut snapshot, &[[end(2, 0), end(30, 0)]]).unwrap();
    // Three switches each way, and each is asked for its top LID too.
    assert!((6..=12).contains(&(sent(&snapshot) - before)));
    let route = |subnet| Network::new(subnet).route(end(2, 0), end(30, 0)).unwrap();
    assert_eq!(route(&snapshot.subnets[0]), route(&routed()));
    assert_eq!(brief(&findings(&snapshot)), [""; 0]);
}

#[test]
fn walking_by_destination_loses_the_paths_that_walking_each_pair_does() {
    let sound = routed();
    let mut faulty = 0;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut subnet = sound.clone();
        let tables = &mut subnet.routes.as_mut().unwrap().tables;
        for _ in 0..random.usize(1..60) {
            let exits = &mut random.choice(tables.iter_mut()).unwrap().exits;
            let wrong = [random.u8(..9), random.u8(30..37), NO_ROUTE, NOT_READ];
            *random.choice(exits.iter_mut()).unwrap() = random.choice(wrong).unwrap();
        }
        let network = Network::new(&subnet);
        let walked = Checked::new(&network, &Limits::default()).walked;
        let ends = || network.adapters.iter().map(|adapter| adapter.end);
        let pairs =
            ends().flat_map(|from| ends().filter(move |to| *to != from).map(move |to| [from, to]));
        let mut counts = [0; 3];
        for [from, to] in pairs {
            counts[0] += 1;
            match network.route(from, to).unwrap().ending {
                Ending::Lost(_) => counts[1] += 1,
                Ending::Unknown(_) => counts[2] += 1,
                Ending::Delivered => {}
            }
        }
        let lost = walked.bad.iter().map(|entry| entry.senders).sum();
        assert_eq!([walked.paths, lost, walked.unknown_paths], counts, "seed {seed}");
        faulty += usize::from(lost > 0);
    }
    assert!(faulty > 30);
}

/// For bench/routes: gives the subnet in `$NET` LIDs and tables, and saves it as `$SNAPSHOT`.
#[test]
#[ignore = "it makes the input of bench/routes"]
fn save_generated_tables() {
    let text = std::fs::read_to_string(std::env::var("NET").unwrap()).unwrap();
    let mut snapshot =
        crate::import::read(&text, "".parse().as_ref(), false).remove(0).ok().unwrap();
    let subnet = &mut snapshot.subnets[0];
    for (lid, device) in (1..).zip(&mut subnet.devices) {
        device.lids = vec![(1, lid)];
    }
    subnet.routes = Some(tables(subnet));
    assert!(Network::new(subnet).has_tables());
    crate::store::write_snapshot(std::env::var("SNAPSHOT").unwrap().as_ref(), &snapshot).unwrap();
}
