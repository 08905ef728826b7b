//! What `trace` says of each link, from saved readings. `routes.rs` has its routes.

use std::collections::BTreeSet;

use crate::support::{Ran, Site, list, text};

const TRACE: &str = "trace --json sim0005 sim0025 --from";
const UPLINK: &str = r#"(last_sweep | swept("sim-leaf-01-2"; 34)).counters.read.values"#;

/// Each link that is not ok, as "SWITCH:PORT HEALTH" by its end at sim-leaf-01-2.
fn not_ok(ran: &Ran) -> Vec<String> {
    let report = ran.json();
    let mut links = BTreeSet::new();
    for hop in list(&report["trace"]["pairs"]).flat_map(|pair| list(&pair["other_links"])) {
        let end = if hop["to"]["name"] == "sim-leaf-01-2" { &hop["to"] } else { &hop["from"] };
        if hop["health"] != "ok" {
            links.insert(format!(
                "{}:{} {}",
                text(&end["name"]),
                end["port"],
                text(&hop["health"])
            ));
        }
    }
    links.into_iter().collect()
}

#[test]
fn a_link_is_ok_only_with_counters_that_were_read_and_hold_no_error() {
    let site = Site::new();
    let in_both = UPLINK.replace("last_sweep", ".subnets[]");
    for (change, expected) in [
        ("only_last".to_owned(), None),
        (format!("only_last | {UPLINK}.link_downed = 1"), None),
        (format!("only_last | {UPLINK}.port_rcv_errors = 90"), Some("holds_errors")),
        (format!("{in_both}.port_rcv_errors = 900"), Some("holds_errors")),
        (format!("{UPLINK}.port_rcv_errors = 900"), Some("critical")),
        (UPLINK.replace(".read.values", r#" = "not_read" | only_last"#), Some("not_checked")),
    ] {
        site.saved("now", &format!("{change} | only_sweeps"));
        let expected = Vec::from_iter(expected.map(|health| format!("sim-leaf-01-2:34 {health}")));
        assert_eq!(not_ok(&site.run(&format!("{TRACE} now"))), expected, "{change}");
    }
}

#[test]
fn the_links_of_a_switch_that_restarted_are_not_ok() {
    let site = Site::new();
    site.saved("now", r#"only_sweeps | restart("sim-leaf-01-2")"#);
    let ran = site.run(&format!("{TRACE} now")).says("subnet-switch-restart");
    assert!(not_ok(&ran).iter().any(|link| link.starts_with("sim-leaf-01-2:34")), "{}", ran.out);
}

#[test]
fn a_dead_leaf_of_either_host_is_shown_although_no_route_crosses_it() {
    let site = Site::new();
    let dead = r#"reduce (range(1; 19), range(33; 37)) as $port (.; unplug("sim-leaf-01-2"; $port))
        | last_sweep.devices |= map(select(.description | . != "sim-leaf-01-2" and (test("^sim00(0|1[0-8]).* mlx5_2") | not)))"#;
    site.series("series", 2, 60, &format!("only_sweeps | if $n == 1 then {dead} else . end"));
    site.run(&format!("{TRACE} series")).exits(2).finding("subnet-switch-gone");
    site.run("trace sim0025 sim0005 --from series").exits(2);
    site.run("trace sim0025 sim0026 --from series").exits(0);
}
