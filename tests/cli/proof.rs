//! What `diff` needs before it calls a fault fixed.

use crate::support::Site;
use crate::support::saved::{AN_HOUR_LATER, BURST, LEAF_BURST};

#[test]
fn errors_are_fixed_only_by_a_window_that_would_have_shown_them() {
    let site = Site::new();
    site.saved("burst", BURST);
    site.saved("rare", &BURST.replace("420", "1"));
    site.saved("at-leaf", LEAF_BURST);
    site.saved("busy", AN_HOUR_LATER);
    site.saved("idle", &format!(".probes = [] | {AN_HOUR_LATER}"));
    site.saved("cleared", &format!("only_last | {AN_HOUR_LATER}"));
    site.saved("unswept", &format!(".subnets = [] | {AN_HOUR_LATER}"));
    for old in ["burst", "at-leaf"] {
        site.run(&format!("diff {old} busy")).exits(0).says("1 fixed");
    }
    for pair in ["burst idle", "burst cleared", "rare busy", "at-leaf unswept"] {
        site.run(&format!("diff {pair}")).exits(3).says("0 fixed").says("1 not checked again");
    }
}

#[test]
fn a_cable_is_the_same_one_under_other_names() {
    let site = Site::new();
    site.saved("burst", BURST).saved("later", &format!("{BURST} | {AN_HOUR_LATER}"));
    site.write("later", site.read("later").replace("sim-leaf", "tor").replace("mlx5_", "ib"));
    site.run("diff burst later").exits(2).says("0 fixed, 0 new, 1 still there");
}

#[test]
fn what_the_new_snapshot_lacks_is_named() {
    let site = Site::new();
    site.saved("all", ".")
        .saved("one", &format!(r#"only_nodes(. == "sim0001") | {AN_HOUR_LATER}"#));
    site.run("diff all one").exits(3).says("every reading of sim[0002-0036]");
}

#[test]
fn errors_between_the_two_snapshots_are_new() {
    let site = Site::new();
    let total =
        r#"adapter("sim0003"; "mlx5_1").ports.read[0].counters.read.port_rcv_errors = 25000"#;
    site.saved("sound", ".").saved("later", &format!("{total} | {AN_HOUR_LATER}"));
    site.run("diff sound later").exits(2).says("1 new").says("25000 CRC-bearing errors");
}
