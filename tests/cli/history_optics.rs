//! Light and error rates in the history: the warnings, their end, and the backtest.

use serde_json::{Value, json};

use crate::support::{Site, list, ports};

/// Every linked port has sound registers. `near` and `far` change those of one uplink's two ends.
pub const WORDS: &str = r#"
    def near(f): (last_sweep | swept("sim-spine-01"; 5)).phy.read |= f;
    def far(f): (last_sweep.devices[] | select(.description == "sim-spine-01").guid) as $guid
        | (last_sweep.links[].ends | select(any(. == {$guid, port: 5}))[] | select(.guid != $guid)) as $far
        | (last_sweep.devices[] | select(.guid == $far.guid).ports[] | select(.number == $far.port)).phy.read |= f;
    only_sweeps | .copies = []
    | (last_sweep.devices[].ports[] | select(.number > 0 and .state.read == "active")).phy = {read: {
        fec: "RS(272,257) + PLR", raw_ber: 1e-9, effective_ber: 1e-17, serial: "A1", temperature_c: 50,
        rx_power_dbm: [1, 1, 1, 1], tx_power_dbm: [2, 2, 2, 2], rx_range_dbm: [-8, 6]}}"#;

/// From the fourth day on, one lane loses 1 dB a day.
const FADES: &str = "near(.rx_power_dbm[2] = 1 - ([0, $n - 6] | max) / 2)";
const FADING: [&str; 1] = ["warning ib-link-fading"];

/// Read twice a day.
fn recorded(count: u32, story: &str) -> Site {
    let site = Site::new();
    site.recorded(count, 720, &format!("{WORDS} | {story}"));
    site
}

#[test]
fn a_fading_lane_is_one_warning_in_every_command_with_its_pace_and_its_limit() {
    let site = recorded(18, FADES);
    for command in ["history", "sweep --from series/017", "check --from series/017"] {
        let ran = site.run(&format!("{command} --history h --json")).exits(1).finds(&FADING);
        let ran = ran.says("on lane 2 fell from 1.0 dBm to -3.5 dBm").says("by 1.00 dB a day");
        let ran = ran.says("reaches its limit of -8.0 dBm in 4 days").says("replace the fibre");
        let ran = ran.never_says("proof.json");
        assert!(ports(&ran.finding("ib-link-fading")).contains(&"sim-spine-01/5".into()));
    }
    site.run("sweep --history h --json --from series/008").finds(&[]);
    site.run("history sim-spine-01:6 --history h --json").finds(&[]);
    site.run("history sim-spine-01:5 --history h --json").finds(&FADING);
}

#[test]
fn readings_in_any_order_give_the_same_warning() {
    let site = recorded(18, FADES);
    let order = "9 17 3 0 12 15 1 16 8 5 14 2 11 7 13 4 10 6 9";
    let record = "fabvet --config /dev/null record --history mixed --from series/$(printf %03d $n)";
    site.sh(&format!("set -e; for n in {order}; do {record}; done")).exits(0);
    let summary = |file| {
        let ran = site.run(&format!("history --json --history {file}"));
        ran.finding("ib-link-fading")["summary"].clone()
    };
    assert_eq!(summary("mixed"), summary("h"));
}

#[test]
fn a_new_module_ends_the_warning_and_so_does_a_marked_repair() {
    let story = format!(r#"if $n < 18 then {FADES} else near(.serial = "B2") end"#);
    let site = Site::new();
    site.series("series", 19, 720, &format!("{WORDS} | {story}"));
    site.run("record --history h --from series/00* series/01[0-7]").exits(0);
    site.run("history --history h --json").finds(&FADING);
    site.run("sweep --history h --json --from series/018").finds(&[]);
    site.sh("sqlite3 h '.backup marked'").exits(0);
    site.run("record --history h --from series/018").exits(0);
    site.run("history --history h --json").finds(&[]);
    site.run("record --history marked --from series/017 --repaired sim-spine-01:5").exits(0);
    site.run("history --history marked --json").finds(&[]);
}

#[test]
fn a_new_module_that_leaves_the_light_low_keeps_the_warning_and_points_at_the_other_parts() {
    let story = format!(r#"{FADES} | if $n < 18 then . else far(.serial = "B2") end"#);
    let site = Site::new();
    site.series("series", 19, 720, &format!("{WORDS} | {story}"));
    site.run("record --history h --from series/00* series/01[0-7]").exits(0);
    let in_hand = site.run("sweep --history h --json --from series/018");
    site.run("record --history h --from series/018").exits(0);
    for ran in [in_hand, site.run("history --history h --json")] {
        let ran = ran.exits(1).finds(&FADING).says("has not brought it back");
        ran.says("replace the fibre").says("replace the module at sim-spine-01");
    }
}

#[test]
fn an_average_that_only_thins_out_after_a_burst_ends_its_warning() {
    let burst = "near(.minutes_counted = 720 * ($n - 7) | .raw_ber = 1e-5 / ($n - 7))";
    let site = recorded(18, &format!("if $n > 7 then {burst} else . end"));
    site.run("sweep --history h --json --from series/010").finds(&FADING);
    site.run("history --history h --json").finds(&[]);
}

#[test]
fn a_nodes_mlxlink_alone_shows_a_fading_link_and_guesses_the_part() {
    let site = Site::new();
    let mlxlink = r#"only_hosts | .copies = [] | .readings += [first(.readings[] | select(.node == "sim0003"))
        | {node, time, source: "mlxlink", phy: [{device: "mlx5_1", port: 1, serial: "A1",
            rx_power_dbm: [if $n < 7 then 1 else -3 end]}]}]"#;
    site.recorded(11, 720, &format!(".readings[].phy = [] | {mlxlink}"));
    let ran = site.run("history --history h --json").finds(&["warning ib-link-fading sim0003"]);
    ran.says("in one step").says("probably the fibre");
}

#[test]
fn noise_adds_no_rows_and_retention_keeps_the_levels_that_still_hold() {
    let noise = "(last_sweep.devices[].ports[].phy.read // empty).rx_power_dbm[0] = $n % 2";
    let site = Site::new();
    site.series("series", 18, 720, &format!("{WORDS} | {noise} | {FADES}"));
    site.run("record --history h --from series/00[0-6]").exits(0);
    assert_eq!(site.sql("h", "SELECT count(*) FROM optics"), "2");
    site.run("record --history h --from series/00[7-9] series/01[0-6]").exits(0);
    site.write("fabvet.toml", "[limits]\nhistory_days = 7.2");
    site.run("record --history h --from series/017").exits(0);
    let older = "SELECT count(*) FROM optics WHERE time < (SELECT min(time) FROM readings)";
    assert_eq!(site.sql("h", older), "1");
    // Only the first reading had stored the limit and the light that is sent.
    let ran = site.run("history --history h --json").finds(&FADING).says("to -3.5 dBm");
    ran.says("its limit of -8.0 dBm").says("good light is sent");
}

#[test]
fn a_damaged_row_of_optics_is_refused_by_name() {
    let site = recorded(2, ".");
    site.sh(r#"sqlite3 h "UPDATE optics SET changes = x'0102'""#).exits(0);
    site.run("history --history h").exits(3).says("a row of optics is cut off");
}

#[test]
fn the_edge_of_fec_needs_one_reading_and_depends_on_the_mode() {
    let site = Site::new();
    let bins = ".fec_histogram = [9e9, 8e6, 9e5, 9e4, 9e3, 900, 300, 90]";
    site.series("weak", 1, 1, &format!("{WORDS} | near({bins})"));
    site.series("strong", 1, 1, &format!(r#"{WORDS} | near({bins} | .fec = "RS(544,514)")"#));
    let ran = site.run("sweep --json --from weak").finds(&["warning ib-fec-edge"]);
    ran.says("6 or more symbol errors, where 7 can be corrected");
    site.run("sweep --json --from strong").finds(&[]);
}

fn backtest(site: &Site, file: &str) -> Value {
    site.run(&format!("history --backtest --json --history {file}")).json()["backtest"].clone()
}

fn raised(backtest: &Value) -> Vec<Value> {
    list(&backtest["warnings"]).map(|it| json!([it["raised"], it["kind"], it["ports"]])).collect()
}

#[test]
fn the_backtest_scores_each_kind_and_never_looks_ahead() {
    let story = format!(
        r#"{FADES} | crc("sim-spine-01"; 5; if $n > 19 then 50 else 0 end)
        | crc("sim-spine-02"; 2; 30 * ([$n / 4 | floor, 4] | min))
        | count("sim-spine-02"; 3; "link_downed"; if $n > 2 then 1 else 0 end)"#
    );
    let site = recorded(22, &story);
    let whole = backtest(&site, "h");
    assert_eq!((&whole["failures"], &whole["all"]["failures_warned_of"]), (&json!(6), &json!(2)));
    let kinds = &whole["kinds"];
    assert_eq!(kinds["fading"]["median_lead_hours"], 72.0);
    assert_eq!(kinds["fading"]["failed"], 1);
    assert_eq!(kinds["repeat_offender"]["failed"], 1);
    assert_eq!(kinds["first_link_down"]["too_young"], 1);
    site.run("history --backtest --history h").says("cables had 6 failures, and 2 had a warning");

    for day in 0..11 {
        let readings = format!("series/{:03} series/{:03}", 2 * day, 2 * day + 1);
        site.run(&format!("record --history cut --from {readings}")).exits(0);
        let cut = backtest(&site, "cut");
        let mut known_then = raised(&whole);
        known_then.retain(|warning| warning[0].as_str() <= cut["until"].as_str());
        assert_eq!(raised(&cut), known_then, "day {day}");
        let is_warned = site.run("history --json --history cut").out.contains("ib-link-fading");
        assert_eq!(is_warned, cut["kinds"]["fading"]["warnings"] == 1, "day {day}");
    }

    site.write("fabvet.toml", "[limits]\noffender_days = 5");
    assert_eq!(backtest(&site, "h")["kinds"]["first_link_down"]["came_to_nothing"], 1);
}
