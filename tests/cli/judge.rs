//! Several faults at once, and faults beside other readings: none is lost.

use crate::support::{Site, list};

#[test]
fn two_slow_or_failing_nodes_are_both_named_and_neither_block_is_verified() {
    let site = Site::new();
    let of_two = r#"(.probes[] | select(.from.node == "sim0003" or .from.node == "sim0030"))"#;
    for change in [".gbps = 100 | .worst_gbps = 100", r#".error = "retries ran out" | del(.gbps)"#]
    {
        site.saved("two", &format!("{of_two} |= ({change})"));
        let report = site.run("topology --json --from two").exits(0).json();
        let named: Vec<_> = list(&report["findings"]).flat_map(|f| list(&f["nodes"])).collect();
        assert_eq!(named, ["sim0003", "sim0030"]);
        for block in list(&report["blocks"]) {
            assert!(block["verified"] == false && list(&block["drain"]).count() == 1, "{block}");
        }
    }
}

/// 420 damaged packets reach sim0003 between the two readings.
const BURST: &str = r#"last_port("sim0003"; "mlx5_0").counters.read.port_rcv_errors = 420"#;

#[test]
fn an_older_snapshot_does_not_dilute_a_burst() {
    let site = Site::new();
    site.saved("burst", BURST).saved("old", r#"only_first | at("2025-12-29T00:00:00Z")"#);
    for files in ["burst", "old burst"] {
        site.run(&format!("check --json --from {files}"))
            .finds(&["critical ib-crc-errors sim0003"])
            .says("420 CRC-bearing errors in 60 s");
    }
}
