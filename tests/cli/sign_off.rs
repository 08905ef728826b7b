//! `bringup` into a folder that has an earlier run. The runs themselves are in `sim/tests/recheck.rs`.

use crate::support::Site;
use crate::support::saved::{AN_HOUR_LATER, LEAF_BURST};

/// A rack with a narrow link on sim0005, and the same two nodes an hour later without it.
fn site() -> Site {
    let site = Site::new();
    site.run("demo --healthy --racks 1 --out demo").exits(0);
    site.write("before.jq", r#".simulated = false | .subnets = []
        | (.readings[] | select(.node == "sim0005") | .adapters.read?[0].ports.read[0].rate.read | values) |= (.gbps = 200 | .lanes = 2)
        | (.probes[] | select(any(.from, .to; .node == "sim0005" and .device == "mlx5_0"))) |= (.gbps = 196 | .worst_gbps = 196)"#);
    site.write("after.jq", r#"def ours: . == "sim0005" or . == "sim0006";
        .simulated = false | .subnets = []
        | .copies |= map(select((.gpu.node | ours) and (.peer.node | ours)))
        | .readings |= map(select(.node | ours)) | .probes |= map(select((.from.node | ours) and (.to.node | ours)))
        | (.readings[].time, .probes[].time, .copies[].time, .copies[].run) |= sub("T00"; "T01")"#);
    site.sh("for run in before after; do jq -f $run.jq demo/snapshot.json >$run.json; done")
        .exits(0);
    site.run("bringup --from before.json --out rack").exits(2).says("sim0005");
    site
}

#[test]
fn a_run_on_two_nodes_updates_the_racks_page() {
    let site = site();
    site.run("bringup --from after.json --out rack")
        .exits(0)
        .says("kept the earlier results of sim[0001-0004,0007-0018]");
    let page =
        site.report("rack/report.html").says("18 of 18 nodes passed").says("Limits used").out;
    assert_eq!(
        [page.matches("<time>").count(), page.matches("<time>2026-01-01T01").count()],
        [18, 2]
    );
    site.report("rack/topology.yaml").says("health: healthy, verified");
}

#[test]
fn a_node_whose_fault_only_the_topology_remembers_has_not_passed() {
    let site = Site::new();
    site.saved("burst", LEAF_BURST).saved("later", &format!(".subnets = [] | {AN_HOUR_LATER}"));
    site.run("bringup --from burst --out rack").exits(2);
    site.run("bringup --from later --out rack");
    site.report("rack/report.html")
        .says("35 of 36 nodes passed")
        .says("ib-crc-errors (found earlier)");
}

#[test]
fn a_simulated_or_forgotten_run_is_not_carried_over() {
    for (spoil, flag, message) in [
        ("truncate -s 999 rack/snapshot.json", "--forget-health", "wrote"),
        ("cp demo/snapshot.json rack", "", "wrote"),
        ("true", "--forget-health", "wrote"),
    ] {
        let site = site();
        site.sh(spoil).exits(0);
        site.run(&format!("bringup --from after.json --out rack {flag}"))
            .says(message)
            .never_says("kept the earlier");
        site.report("rack/topology.yaml").never_says("healthy, verified");
        assert_eq!(site.read("rack/report.html").matches("<time>").count(), 2);
    }
}
