//! What many links suffer at once is one finding, and what they do not stays each cable's own.

use crate::support::{Site, list, text};
use crate::triage::completion;

/// Each finding above info, as its id and its number of nodes.
fn found(site: &Site, change: &str) -> Vec<String> {
    site.saved("saved", change);
    let report = site.run("check --json --from saved").json();
    let findings = list(&report["findings"]).filter(|finding| finding["severity"] != "info");
    findings.map(|it| format!("{} {}", text(&it["id"]), list(&it["nodes"]).count())).collect()
}

/// The last reading of the second port of the nodes with these numbers.
fn ports(numbers: &str) -> String {
    format!(r#"last_port("sim\(({numbers}) + 10000 | tostring[1:])"; "mlx5_1")"#)
}

fn count(numbers: &str, counter: &str, total: u32) -> String {
    format!("{}.counters.read.{counter} = {total}", ports(numbers))
}

const RACK: &str = "range(1; 19)";
const RESTART: &str = r#"restart("sim-leaf-01-1")"#;

fn triage(site: &Site) -> String {
    site.write("log", completion("sim0003", "198.18.0.5", 12, "hca mlx5_1"));
    site.run("triage log --from saved").out
}

#[test]
fn a_leafs_restart_is_one_finding_and_no_cable() {
    let site = Site::new();
    let one = ["subnet-switch-restart 18"];
    assert_eq!(found(&site, RESTART), one);
    assert!(
        triage(&site)
            .starts_with("NOT A CABLE: sim-leaf-01-1. A switch lost all its links at once")
    );
    let but_one = r#"(last_sweep | swept("sim-leaf-01-1"; 5)).counters.read.values = {}"#;
    assert_eq!(found(&site, &format!("{RESTART} | {but_one}")), ["subnet-switch-restart 17"]);
    let cut = format!("{RESTART} | {}", count(RACK, "symbol_error", 12));
    assert_eq!(found(&site, &cut), one);
    assert!(!site.run("topology --from saved").out.contains("state=drain"));
}

#[test]
fn a_restart_hides_no_cable_that_has_more_to_show() {
    let site = Site::new();
    let cut = format!("{RESTART} | {}", count(RACK, "symbol_error", 12));
    for (more, id) in [
        (count("3", "symbol_error", 900), "ib-symbol-errors 1"),
        (count("3", "port_rcv_errors", 12), "ib-crc-errors 1"),
        (count("3", "link_downed", 6), "ib-link-flap 1"),
    ] {
        assert_eq!(found(&site, &format!("{cut} | {more}")), [id, "subnet-switch-restart 18"]);
    }
}

#[test]
fn with_no_sweep_neighbours_in_step_share_a_cause_and_others_do_not() {
    let site = Site::new();
    let flaps = |numbers, times| count(numbers, "link_downed", times);
    let hosts = |change: String| found(&site, &format!("only_hosts | {change}"));
    assert_eq!(hosts(flaps("range(1; 9)", 2)), ["subnet-rail-flap 8"]);
    assert_eq!(hosts(flaps("2, 19, 35", 2)).concat().matches("subnet").count(), 0);
    let out_of_step = [flaps("2", 3), flaps("3", 40), flaps("4", 17)].join(" | ");
    assert_eq!(hosts(out_of_step), ["ib-link-flap 1"; 3]);
    hosts(format!("{} |= down", ports(RACK)));
    assert!(triage(&site).starts_with("NOT A CABLE"));
    hosts(format!("{} |= down", ports("3")));
    assert!(triage(&site).starts_with("CABLE"));
}
