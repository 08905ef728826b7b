//! The health that a topology file keeps from run to run.

use crate::support::Site;
use crate::support::saved::{AN_HOUR_LATER, BURST, LEAF_BURST};

const DRAINED: &str = "nodename=sim0003 state=drain";

/// The file after a run with each of these arguments in turn.
fn after(site: &Site, runs: &[&str]) -> String {
    site.write("t.yaml", "");
    for run in runs {
        site.run(&format!("topology -o t.yaml --from {run}")).exits(0);
    }
    site.read("t.yaml")
}

#[test]
fn a_fault_stays_until_a_run_could_have_seen_it() {
    let site = Site::new();
    site.saved("burst", BURST).saved("at-leaf", LEAF_BURST);
    site.saved("flaps", r#"last_port("sim0003"; "mlx5_1").counters.read.link_downed = 5"#);
    site.saved("older", r#"at("2025-12-31T23:00:00Z")"#);
    site.saved("busy", AN_HOUR_LATER);
    site.saved("idle", &format!(".probes = [] | {AN_HOUR_LATER}"));
    site.saved("unswept", &format!(".subnets = [] | {AN_HOUR_LATER}"));
    site.saved("other-rack", &format!(r#"only_nodes(. > "sim0018") | {AN_HOUR_LATER}"#));
    let sooner = "(last_readings | .boot | values).uptime_s -= 59";
    site.saved("brief", &format!("only_hosts | {sooner} | {AN_HOUR_LATER}"));
    site.write("brief", site.read("brief").replace("01:01:00Z", "01:00:01Z"));
    let halved = ".rate.read |= (.gbps = 200 | .lanes = 2)";
    site.saved("slow", &format!(r#"only_hosts | last_port("sim0003"; "mlx5_1") |= ({halved})"#));
    let every_port = "(.readings[] | adapters | .ports.read[0])";
    site.saved("all-slow", &format!("only_hosts | {every_port} |= ({halved}) | {AN_HOUR_LATER}"));
    for runs in [
        ["slow", "all-slow"],
        ["burst", "older"],
        ["burst", "idle"],
        ["burst", "other-rack"],
        ["burst", "busy --adapters mlx5_0"],
        ["at-leaf", "unswept"],
        ["flaps", "brief"],
    ] {
        let file = after(&site, &runs);
        assert!(
            file.contains(DRAINED) && file.contains("as of 2026-01-01T00:01:00Z"),
            "{runs:?}\n{file}"
        );
        assert!(!after(&site, &[runs[0], runs[1], "busy"]).contains(DRAINED), "{runs:?}");
    }
}

#[test]
fn capacity_and_the_metrics_know_a_block_that_was_not_read() {
    let site = Site::new();
    site.saved("burst", BURST);
    site.saved("other-rack", &format!(r#"only_nodes(. > "sim0018") | {AN_HOUR_LATER}"#));
    after(&site, &["burst"]);
    site.run("topology -o t.yaml --from other-rack --format prometheus")
        .says(r#"fabvet_block_health{block="block01",health="degraded"} 1"#)
        .says(r#"fabvet_block_read_timestamp_seconds{block="block01"} 1767225660"#)
        .says(r#"fabvet_findings{severity="critical"} 1"#);
    site.run("capacity --topology t.yaml --from other-rack").says("Unavailable: sim0003");
    site.write("t.yaml", site.read("t.yaml").replace('\n', "\r"));
    site.run("capacity --topology t.yaml").says("Unavailable: sim0003");
}

#[test]
fn a_newer_reading_of_one_node_does_not_hide_its_neighbours_fault() {
    let site = Site::new();
    site.saved("sound", ".").saved("burst", &format!("{BURST} | {AN_HOUR_LATER}"));
    site.saved("one", r#"only_nodes(. == "sim0001") | at("2026-01-01T02:00:00Z")"#);
    after(&site, &["sound", "one"]);
    site.run("capacity --topology t.yaml --from burst").says("Unavailable: sim0003");
    assert!(after(&site, &["sound", "one", "burst"]).contains(DRAINED));
}
