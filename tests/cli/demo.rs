//! The simulated cluster.

use crate::need;
use crate::support::{Site, list};

#[test]
fn a_healthy_demo_raises_nothing_and_is_never_verified() {
    let report = Site::new().run("demo --healthy --racks 3 --json").exits(0).finds(&[]).json();
    assert_eq!(
        list(&report["blocks"])
            .filter(|b| b["health"] == "healthy" && b["verified"] == false)
            .count(),
        3
    );
}

#[test]
fn simulated_readings_stay_labelled_when_read_back() {
    let site = Site::new();
    site.run("demo --out out").exits(0).says("SIMULATED");
    site.report("out/topology.yaml").says("SIMULATED").says("Not verified");
    for command in ["check", "counters", "nvlink", "topology", "collect", "config --learn"] {
        site.run(&format!("{command} --from out/snapshot.json")).says("SIMULATED");
    }
    need!(slurm_oracle);
    site.sh("slurm-oracle check out/topology.yaml")
        .exits(0)
        .says("BlockName=block02")
        .says("SwitchName=spine01");
}

#[test]
fn a_demo_never_replaces_a_real_file() {
    let site = Site::new();
    site.write("out/topology.yaml", "- topology: ours\n  flat: true\n");
    site.run("demo --out out").exits(3).says("not written by a demo");
    assert_eq!(site.read("out/topology.yaml"), "- topology: ours\n  flat: true\n");
}

#[test]
fn an_impossible_probe_result_is_no_pass() {
    let site = Site::new();
    site.run("demo --healthy --racks 1 --out out").exits(0);
    for gbps in [-3.0, 0.0, 9000.0] {
        let mut snapshot = site.report("out/snapshot.json").json();
        snapshot["probes"][0]["gbps"] = gbps.into();
        site.write("odd.json", snapshot.to_string());
        site.run("check --from odd.json").exits(3).says("impossible result");
    }
}

#[test]
fn every_finding_has_a_runbook() {
    let site = Site::new();
    for finding in list(&site.run("demo --json").json()["findings"]) {
        site.run(&format!("explain {}", finding["id"])).exits(0).says("Next:");
    }
}
