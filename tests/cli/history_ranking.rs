//! What `history` says to replace, in which order, and its work list.

use serde_json::{Value, json};

use crate::history_nvlinks::WORDS;
use crate::support::{Ran, Site, list, ports, text};

/// `spine` is a port of one spine, whose cable `halve` slows.
const MORE: &str = r#"
    def spine($port; $total): crc("sim-spine-01"; $port; $total);
    def halve($port): (last_sweep.devices[] | select(.description == "sim-spine-01").guid) as $guid
        | (last_sweep.links[] | select(any(.ends[]; . == {$guid, $port})).rate.read) |= (.gbps = 200 | .lanes = 2);
"#;

fn days(count: u32, change: &str) -> Site {
    let site = Site::new();
    site.recorded(count, 1440, &format!("{WORDS} {MORE} .copies = [] | {change}"));
    site
}

fn history(site: &Site, options: &str) -> Ran {
    site.run(&format!("history --history h {options}"))
}

/// The spine's port of each link, in order.
fn spine_ports(report: &Value) -> Vec<u64> {
    list(&report["history"]["links"])
        .map(|link| link["ports"][1]["port"].as_u64().unwrap())
        .collect()
}

#[test]
fn many_errors_go_above_a_steady_trickle_and_climbing_ones_above_more_that_have_ended() {
    let site = days(
        15,
        "only_sweeps | spine(1; 4 * $n) | spine(2; 5000 * ([$n - 9, 0] | max))
        | spine(3; 20000 * ([$n, 2] | min)) | spine(4; pow(2; $n - 6) | floor)",
    );
    let report = history(&site, "--json").json();
    assert_eq!(spine_ports(&report), [2, 4, 3, 1]);
    let ranking = &report["history"]["ranking"];
    assert!(text(&ranking[1]["why"]).contains("Its errors are climbing."), "{ranking}");
    assert!(text(&ranking[2]["why"]).contains("It has counted nothing for 12 days."), "{ranking}");
}

#[test]
fn faults_that_count_nothing_are_ranked_among_those_that_do_in_both_fabrics() {
    let site = days(
        4,
        r#"spine(1; 300 * $n) | recovered(sick; 5; $n)
        | if $n > 0 then halve(2) | unplug("sim-spine-01"; 3)
            | (gpus("sim0019"), (.readings[] | select(.node > "sim0019").gpus.read?.devices[]?)).links.read.state[4] = 0
          else . end"#,
    );
    let report = history(&site, "--json").json();
    let ranking = Vec::from_iter(list(&report["history"]["ranking"]));
    let ids = Vec::from_iter(ranking.iter().map(|row| text(&row["finding"])));
    let expected =
        ["nvlink-switch-down", "ib-port-down", "ib-port-rate", "ib-crc-errors", "nvlink-errors"];
    assert_eq!(ids, expected, "{ranking:#?}");
    for (row, port) in ranking[1..4].iter().zip([3, 2, 1]) {
        let link = &report["history"]["links"][row["link"].as_u64().unwrap() as usize];
        assert_eq!(ports(link)[1], format!("sim-spine-01/{port}"));
    }
    history(&site, "")
        .says("3. sim-leaf")
        .says("A link is narrow or slow (")
        .says("sim0009 GPU 2 link 5");

    let sheet = history(&site, "--format csv");
    let rows = sheet.rows();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["Finding"])), expected);
    assert!(
        rows[0]["Rack"].starts_with("chassis ") && rows[0]["Device"].contains("switch tray 3"),
        "{rows:?}"
    );
    assert!(rows[4]["Rack"].starts_with("chassis ") && rows[4]["Device"] == "sim0009", "{rows:?}");
    let of_check = site.run("check --from series/003 --format csv");
    assert_eq!(sheet.out.lines().next(), of_check.out.lines().next());
}

#[test]
fn a_first_link_down_is_listed_with_no_alarm_and_a_reboots_is_not() {
    let site = days(
        5,
        r#"only_sweeps | if $n > 1 then count("sim-spine-01"; 5; "link_downed"; 1) | spine(6; 1)
        | reduce range(4) as $rail (.; count("sim-leaf-02-\($rail)"; 2; "link_downed"; 1)) else . end"#,
    );
    let report = history(&site, "--json").exits(0).finds(&[]).json();
    assert_eq!(spine_ports(&report), [5, 6]);
    let rows = history(&site, "--format csv").exits(0).rows();
    assert_eq!(rows.len(), 1, "{rows:?}");
    assert_eq!([&rows[0]["FarPort"], &rows[0]["Severity"]], ["5", "info"]);
    assert!(rows[0]["Problem"].contains("1 link-down that no reboot, outage or repair explains"));
}

#[test]
fn a_silenced_link_and_then_a_repaired_one_come_last_and_are_no_work() {
    let site =
        days(4, "only_sweeps | spine(5; 9000 * $n) | spine(6; 900 * $n) | spine(7; 20 * $n)");
    site.run("record --history h --from series/003 --repaired sim-spine-01:5").exits(0);
    site.write(
        "fabvet.toml",
        "[[silence]]\non = \"sim-spine-01:6\"\nuntil = 2999-01-01\nreason = \"ordered\"",
    );
    let report = history(&site, "--json").json();
    assert_eq!(spine_ports(&report), [7, 6, 5]);
    let standings = Vec::from_iter(list(&report["history"]["ranking"]).map(|row| &row["standing"]));
    assert_eq!(json!(standings), json!(["in_use", "silenced", "repaired"]));
    assert_eq!(history(&site, "--format csv").rows().len(), 1);
}

#[test]
fn the_work_list_has_serials_that_only_an_earlier_sweep_read() {
    let site = days(
        3,
        r#"only_sweeps | crc("sim-leaf-01-1"; 3; 500 * $n) | if $n == 0 then
            (last_sweep | swept("sim-leaf-01-1"; 3)).phy = {read: {serial: "LEAF1"}}
            | (last_sweep | swept("sim0003 mlx5_1"; 1)).phy = {read: {serial: "HOST1"}} else . end"#,
    );
    let rows = history(&site, "--format csv").rows();
    let columns = ["Device", "Port", "Serial", "FarDevice", "FarCage", "FarSerial"];
    let cells = columns.map(|column| rows[0][column].as_str());
    assert_eq!(cells[..4], ["sim0003", "mlx5_1", "HOST1", "sim-leaf-01-1"]);
    assert!(cells[4].contains("2/1") && cells[5] == "LEAF1", "{cells:?}");
    assert!(rows[0]["SharesModuleWith"].contains("sim0004"), "{rows:?}");
}

#[test]
fn a_switch_tray_is_one_row_for_all_its_nvlinks_and_has_its_rack() {
    let site = days(4, r#"only_nodes(. <= "sim0018") | recovered(rack; 5; $n)"#);
    let report = history(&site, "--json").json();
    assert_eq!(list(&report["history"]["ranking"]).count(), 1);
    assert_eq!(list(&report["history"]["links"]).count(), 72);
    let rows = history(&site, "--format csv").rows();
    assert!(rows.len() == 1 && rows[0]["Rack"].starts_with("chassis "), "{rows:?}");
    assert_eq!(rows[0]["Device"], "probably switch tray 3");
}

#[test]
fn fading_links_go_above_a_trickle_of_errors_and_the_one_nearer_its_limit_first() {
    let site = Site::new();
    site.recorded(
        29,
        720,
        r#"only_sweeps | crc("sim-spine-01"; 1; 2 * $n) | crc("sim-spine-01"; 4; 5000 * $n)
        | (last_sweep.devices[].ports[] | select(.counters.read?)).phy
            = {read: {raw_ber: 1e-9, rx_power_dbm: [1, 1], rx_range_dbm: [-8, 5]}}
        | (last_sweep | swept("sim-spine-01"; 2)).phy.read.rx_power_dbm[0] = 1 - $n / 7
        | (last_sweep | swept("sim-spine-01"; 3)).phy.read.rx_power_dbm[0] = 1 - $n / 4"#,
    );
    let report = history(&site, "--json").json();
    assert_eq!(spine_ports(&report), [4, 3, 2, 1], "{:#}", report["findings"]);
    let rows = history(&site, "--format csv").rows();
    assert_eq!(rows[1]["Finding"], "ib-link-fading");
    assert!(rows[1]["Problem"].contains("reaches its limit"), "{rows:?}");
}
