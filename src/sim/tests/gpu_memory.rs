//! Probes from GPU memory: a broken GPUDirect is never a cable, and a bad cable never GPUDirect.

use super::*;
use crate::model::probe::{Buffers, Purpose};
use crate::rules::Family;
use crate::run::probe::Choice;

/// `probe bw --memory gpu`.
fn probed(world: World) -> Snapshot {
    let choice = Choice { device: None, peer_device: None, both_ways: true, suite: false };
    let order = Order::of(Suite::Quick, Workload::line_rate(3.0).in_memory(Buffers::Gpu));
    let steps =
        |run: &mut Run| run.probes(choice, &order, &Tuning::default(), Duration::ZERO).unwrap();
    run(&Simulation(Arc::new(world)), false, steps)
}

fn found(snapshot: &Snapshot) -> Vec<Finding> {
    let families = [Family::Ports, Family::Probes, Family::GpuProbes { is_asked: true }];
    Report::of(&Fabric::without_past(snapshot, &Settings::default()), &families).findings
}

const FAULTS: [(Fault, u32, u32); 4] = [
    (Fault::SlowGpuDirect, 2, 1),
    (Fault::SlowPort, 3, 1),
    (Fault::BrokenGpuDirect, 8, 0),
    (Fault::BlackHole, 12, 3),
];

#[test]
fn four_faults_at_once_each_get_their_own_name() {
    let expected = [
        "gpudirect-failed sim0009 [sim0009 mlx5_0]",
        "gpudirect-slow sim0003 [sim0003 mlx5_1]",
        "probe-failed sim0013 [sim0013 mlx5_3]",
        "probe-slow sim0004 [sim0004 mlx5_1]",
    ];
    for generation in [Generation::Ndr, Generation::Xdr] {
        let sick = || World { generation, ..world(1, &FAULTS) };
        assert_eq!(brief(&found(&probed(sick()))), expected);
        let brought_up = findings(&bringup(&Simulation(Arc::new(sick())), true, with_everything()));
        assert_eq!(brief(&brought_up), expected);
        let mut of_gpus = brought_up.iter().filter(|it| it.id.starts_with("gpudirect"));
        assert!(
            of_gpus.all(|it| it.ports.len() == 1 && it.action.ends_with("Leave the cable alone."))
        );
    }
}

#[test]
fn without_its_control_a_bad_probe_names_no_cable_and_drains_nothing() {
    let mut snapshot = probed(world(1, &FAULTS[1..2]));
    snapshot.probes.retain(|probe| probe.purpose != Purpose::Control);
    let [finding] = &found(&snapshot)[..] else { panic!() };
    assert_eq!((finding.id, finding.severity), ("gpudirect-slow", Severity::Warning));
    assert!(finding.summary.ends_with("not tried from host memory"));
    let (node, device) = finding.ports[0].name.split_once(' ').unwrap();
    let again = format!("fabvet probe bw --nodes {node},PEER --device {device} --memory gpu");
    assert_eq!(finding.commands, [again]);
}

#[test]
fn data_direct_tests_the_rate_that_host_memory_cannot() {
    let xdr = |faults| World { generation: Generation::Xdr, ..world(1, faults) };
    let not_checked = |order| {
        let snapshot = bringup(&Simulation(Arc::new(xdr(&[]))), true, order);
        Report::of(&Fabric::without_past(&snapshot, &Settings::default()), EVERYTHING).coverage
    };
    let is_limited = |text: &String| text.starts_with("the link's rate above");
    let without = not_checked(Order { with_gpus: false, ..with_everything() });
    assert!(without.not_checked.iter().any(is_limited));
    let with = not_checked(with_everything());
    assert!(!with.not_checked.iter().any(is_limited));
    assert!(with.summary.contains("GPU memory by Data Direct on 72 ports."), "{}", with.summary);

    // A lost plane leaves more than host memory can send, and only a sweep shows it.
    let [finding] = &found(&probed(xdr(&[(Fault::NarrowLink, 3, 1)])))[..] else { panic!() };
    assert!(
        finding.summary.ends_with("too slow to tell the link from GPUDirect"),
        "{}",
        finding.summary
    );
}
