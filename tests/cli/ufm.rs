//! UFM Telemetry in place of a sweep.

use serde_json::{Value, json};

use crate::support::ufm::Answer;
use crate::support::{Ran, Site, lab, list, ports, text};

const UPLINK: (&str, u8) = ("sim-leaf-01-1", 33);
const TO_SIM0003: (&str, u8) = ("sim-leaf-01-1", 3);
const CRC: &str = "PortRcvErrorsExtended";
const RECEIVED: &str = "PortRcvPktsExtended";
const SENT: &str = "PortXmitPktsExtended";
const LIGHT: &str = "rx_power_lane_0";
const FORMATS: [fn(&Answer) -> String; 3] = [Answer::csv, Answer::prometheus, Answer::json];

/// Two healthy racks, whose readings without the sweeps are in `hosts`.
fn healthy() -> (Site, Answer) {
    let site = Site::new();
    site.saved("all", ".").saved("hosts", ".subnets = []");
    let first = site.ufm("all").remove(0);
    (site, first)
}

fn appended(answers: &[Answer]) -> String {
    answers.iter().map(Answer::csv).collect()
}

fn check(site: &Site, answers: &[Answer]) -> Ran {
    site.write("ufm", appended(answers));
    site.run("check --json --from ufm")
}

/// Each finding above info with its nodes and ports.
fn findings(ran: &Ran) -> Vec<String> {
    let report = ran.json();
    let above_info = list(&report["findings"]).filter(|it| it["severity"] != "info");
    let line = |it: &Value| {
        let ports = if it["ports"].is_array() { ports(it) } else { Vec::new() };
        format!("{} {} {} {}", text(&it["severity"]), text(&it["id"]), it["nodes"], ports.join(" "))
    };
    above_info.map(line).collect()
}

fn alarms(ran: &Ran) -> Vec<String> {
    findings(ran).into_iter().filter(|it| !it.starts_with("unknown")).collect()
}

/// One finding, at this port.
#[track_caller]
fn assert_only(ran: &Ran, id: &str, (device, port): (&str, u8)) {
    let found = findings(ran);
    assert_eq!(found.len(), 1, "{found:#?}");
    assert!(found[0].contains(id) && found[0].contains(&format!("{device}/{port}")), "{found:?}");
}

#[test]
fn ufms_answers_give_the_findings_of_the_sweeps_that_they_were_made_from() {
    let clusters = [(1, "ndr"), (2, "ndr"), (3, "ndr"), (4, "xdr"), (5, "xdr"), (6, "rubin")];
    for (seed, fabric) in lab::quick_one_in(4, clusters) {
        let site = Site::new();
        site.run(&format!("demo --seed {seed} --fabric {fabric} --out demo"));
        site.sh("jq -c '.subnets = []' demo/snapshot.json >hosts
             jq -c '.readings = [] | .probes = [] | .copies = []' demo/snapshot.json >sweeps")
            .exits(0);
        let answers = site.ufm("sweeps");
        site.write("ufm", String::from_iter(answers.iter().map(FORMATS[seed % 3])));
        for (theirs, ours) in [("sweeps", "ufm"), ("demo/snapshot.json", "hosts ufm")] {
            let expected = findings(&site.run(&format!("check --json --from {theirs}")));
            assert!(!expected.is_empty());
            let found = findings(&site.run(&format!("check --json --from {ours}")));
            assert_eq!(found, expected, "seed {seed}, {ours}");
        }
    }
}

#[test]
fn each_format_gives_the_same_snapshot_with_the_optics_of_each_port() {
    let (site, first) = healthy();
    let snapshots = FORMATS.map(|format| {
        site.write("ufm", format(&first) + &format(&first.later(300)));
        site.run("collect --from ufm").exits(0).json()["subnets"].take()
    });
    assert!(snapshots.iter().all(|it| *it == snapshots[0]));
    let times = Vec::from_iter(list(&snapshots[0]).map(|it| text(&it["sweep"]["time"])));
    assert_eq!(times, ["2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z"]);
    let phy = &snapshots[0][1]["devices"][0]["ports"][0]["phy"]["read"];
    let fields = [
        "raw_ber",
        "symbol_ber",
        "temperature_c",
        "rx_power_dbm",
        "fec_histogram",
        "fec",
        "tx_power_dbm",
    ];
    assert_eq!(
        Value::from_iter(fields.map(|name| phy[name].clone())),
        json!([1e-9, 0.0, 45.0, [1.0], [900_000_000, 1200], "RS(544,514) + PLR", [1.99]])
    );
}

#[test]
fn with_no_mads_it_verifies_a_block_and_a_stale_or_partial_answer_does_not() {
    let (site, _) = healthy();
    site.write("fabvet.toml", "no_mads = true");
    // With no count of resends, only a switch can show that what a host sent came whole.
    site.saved("resent", ".subnets = [] | .probes[].from_end.counters = null");
    let loaded = site.ufm("all").into_iter().zip(0_u64..);
    let answers = Vec::from_iter(loaded.map(|(it, place)| it.with_all(RECEIVED, place << 30)));
    let verified = |out: &str, answers: &[Answer]| {
        site.write("ufm", appended(answers));
        site.set_clock("2026-01-01 00:05");
        let ran = site.run(&format!("bringup --json --no-mads --from resent ufm --out {out}"));
        Vec::from_iter(list(&ran.json()["blocks"]).map(|block| block["verified"] == true))
    };
    assert_eq!(verified("whole", &answers), [true, true]);
    assert_eq!(verified("one", &answers[1..]), [false, false]);
    let stale = Vec::from_iter(answers.iter().map(|it| it.later(-3 * 86_400)));
    assert_eq!(verified("stale", &stale), [false, false]);
    let lacking = Vec::from_iter(answers.iter().map(|it| it.clone().columns(|name| name != CRC)));
    assert_eq!(verified("lacking", &lacking), [false, false]);
    let old_leaves = answers.iter().map(|it| it.clone().with_rows_of(&answers[0], "leaf"));
    assert_eq!(verified("old", &Vec::from_iter(old_leaves)), [false, false]);
    let frozen = answers.iter().map(|it| it.clone().with_all(RECEIVED, 5000));
    assert_eq!(verified("frozen", &Vec::from_iter(frozen)), [false, false]);
}

#[test]
fn it_answers_sweep_cables_topology_diff_and_triage() {
    let (site, first) = healthy();
    site.write("fabvet.toml", "no_mads = true");
    site.set_clock("2026-01-01 00:06");
    site.write("before", first.csv());
    site.write("after", first.later(300).with(TO_SIM0003, CRC, 900).csv());
    site.run("sweep --from before").exits(0).says("12 switches, 144 adapters, 176 links");
    let cables = site.run("cables --format csv --from before").exits(0);
    assert_eq!(cables.rows().len(), 176);
    cables.says("SN0200000100000000P1");
    let topology =
        |from: &str| crate::support::content(&site.run(&format!("topology --from {from}")).out);
    assert_eq!(topology("hosts before"), topology("all"));
    assert!(topology("before").contains("sim[0001-0018]"));
    site.run("diff before after").says("sim0003").says("900");
    site.run("triage --node sim0003 --from before after")
        .says("sim0003: mlx5_1 to sim-leaf-01-1 port 3");
}

#[test]
fn a_hot_module_weak_light_and_a_bad_error_rate_are_found() {
    let (site, first) = healthy();
    for (column, value, id) in [
        ("Module_Temperature", "76C", "phy-module"),
        ("rx_power_lane_0", "0.1", "phy-module"),
        ("Symbol_BER", "1e-11", "phy-ber"),
    ] {
        assert_only(&check(&site, &[first.clone().with(UPLINK, column, value)]), id, UPLINK);
    }
}

#[test]
fn a_port_that_vanishes_is_down() {
    let (site, first) = healthy();
    let later = first.later(300);
    for now in [
        later.clone().without_link(UPLINK),
        later.clone().without_port(UPLINK),
        later.clone().with(UPLINK, "phy_state", 2),
    ] {
        assert_only(&check(&site, &[first.clone(), now]), "ib-port-down", UPLINK);
    }
    let is_of_leaf = |name: &String| name == UPLINK.0;
    let dead = later.rows(|row| !row.values().any(is_of_leaf));
    let found = alarms(&check(&site, &[first, dead]));
    assert!(found.len() == 1 && found[0].contains("switch"), "{found:#?}");
}

#[test]
fn a_link_that_comes_back_as_the_first_row_is_of_the_new_answer() {
    let (site, first) = healthy();
    let before = first.clone().without_link(("sim0001 mlx5_0", 1));
    site.write("ufm", before.prometheus() + &first.later(300).prometheus());
    site.run("check --json --from ufm").finds(&[]).exits(0);
}

#[test]
fn a_cut_off_answer_or_one_shard_is_unknown_and_raises_no_alarm() {
    let (site, first) = healthy();
    let later = first.later(300);
    let mut endings = vec![later.shard(0, 3).csv(), later.shard(1, 2).csv()];
    let rows = Vec::from_iter(later.csv().lines().map(|line| format!("{line}\n")));
    endings.extend([2, 100, rows.len() - 1].map(|count| rows[..count].concat()));
    for ending in endings {
        site.write("ufm", first.csv() + &ending);
        let ran = site.run("check --json --from ufm").exits(3);
        assert_eq!(alarms(&ran), [""; 0]);
    }
    for format in FORMATS {
        let whole = format(&later);
        for share in [3, 50, 97] {
            let cut = format(&first) + &whole[..whole.len() * share / 100];
            for text in [cut.clone(), cut + &format(&first.later(600))] {
                site.write("ufm", text);
                assert_eq!(alarms(&site.run("check --json --from ufm")), [""; 0], "{share}%");
            }
        }
    }
}

#[test]
fn shards_and_endpoints_in_files_of_their_own_are_one_answer() {
    let (site, first) = healthy();
    let answers = [first.clone(), first.later(300).with(UPLINK, CRC, 900).without_link(TO_SIM0003)];
    let expected = findings(&check(&site, &answers));
    assert_eq!(expected.len(), 2, "{expected:#?}");
    for number in 0..3 {
        let shards = answers.each_ref().map(|it| it.shard(number, 3).later(number.into()));
        site.write(&format!("shards/{number}"), appended(&shards));
    }
    assert_eq!(findings(&site.run("check --json --from shards")), expected);
    for lag in [-200, 0, 10] {
        site.write("9001", appended(&answers.each_ref().map(Answer::of_fast_endpoint)));
        site.write(
            "9002",
            appended(&answers.each_ref().map(|it| it.of_slow_endpoint().later(lag))),
        );
        assert_eq!(findings(&site.run("check --json --from 9002 9001")), expected, "{lag}");
    }
    assert_eq!(findings(&site.run("check --json --from 9002")), expected);
}

#[test]
fn counters_alone_are_judged_on_the_links_of_an_earlier_sweep() {
    let (site, first) = healthy();
    let answers = [first.later(300), first.later(600).with(UPLINK, CRC, 900)];
    site.write("9001", appended(&answers.each_ref().map(Answer::of_fast_endpoint)));
    assert_only(&site.run("check --json --from all 9001"), "ib-crc-errors", UPLINK);
}

#[test]
fn two_fabrics_do_not_hide_each_other() {
    let (site, first) = healthy();
    site.write("compute", appended(&[first.clone(), first.later(60).with(UPLINK, CRC, 900)]));
    let other = appended(&[first.clone(), first.later(60), first.later(120)]);
    site.write("storage", other.replace("0x02", "0x07").replace("sim", "disk"));
    assert_only(&site.run("check --json --from compute storage"), "ib-crc-errors", UPLINK);
}

#[test]
fn a_missing_column_is_unknown_and_a_repeated_sample_is_no_window() {
    let (site, first) = healthy();
    let lacking = first.clone().columns(|name| name != CRC);
    let ran = check(&site, &[lacking, first.later(3000).with(UPLINK, CRC, 9)]);
    assert_eq!(alarms(&ran), [""; 0]);
    site.write("ufm", appended(&[first.clone(), first]));
    site.run("sweep --verbose --from ufm")
        .says("its collector may have stopped")
        .says("counter totals on 352");
}

/// An answer every 5 minutes, in the 30th of which a link counts errors.
fn hours(first: &Answer) -> Vec<Answer> {
    let count = |place| if place < 30 { 0 } else { 200 };
    Vec::from_iter((0..70).map(|it| first.later(300 * it).with(UPLINK, CRC, count(it))))
}

#[test]
fn of_many_answers_a_few_are_kept_and_no_burst_is_diluted() {
    let (site, first) = healthy();
    let answers = hours(&first);
    let alone = check(&site, &answers[29..31]).finding("ib-crc-errors");
    let among_many = check(&site, &answers).finding("ib-crc-errors");
    assert_eq!(among_many["severity"], alone["severity"]);
    site.run("check --from ufm").says("200 CRC-bearing errors in 5 min");
    let kept = site.run("collect --from ufm").json();
    let links = Vec::from_iter(list(&kept["subnets"]).map(|it| list(&it["links"]).count()));
    assert_eq!(links, [176, 1, 1, 176, 176]);
}

#[test]
fn every_answer_reaches_the_history_once() {
    let (site, first) = healthy();
    site.set_clock("2026-01-01 06:00");
    site.write("ufm", appended(&hours(&first)));
    let counts = |ran: Ran| ["added", "known"].map(|name| ran.json()[name].as_u64().unwrap());
    // Each has its counters and its registers.
    assert_eq!(counts(site.run("record --json --history h --from ufm").exits(0)), [140, 0]);
    let again = site.run("record --json --history h --from ufm").says("UFM gave no new sample");
    assert_eq!(counts(again), [0, 140]);
    let report = site.run("history --json --history h").json();
    let links = Vec::from_iter(list(&report["history"]["links"]).map(ports));
    assert!(links.len() == 1 && links[0].contains(&"sim-leaf-01-1/33".into()), "{links:?}");
}

#[test]
fn a_timer_records_both_endpoints_and_a_port_that_vanishes_between_its_runs() {
    let (site, first) = healthy();
    site.set_clock("2026-01-01 00:11");
    let erring = first.clone().with(UPLINK, CRC, 900);
    for (place, answer) in (0..).zip([&first, &erring, &erring.clone().without_link(TO_SIM0003)]) {
        site.write("9001", answer.of_fast_endpoint().later(300 * place).prometheus());
        site.write("9002", answer.of_slow_endpoint().later(300 * place - 100).csv());
        site.run("record --history h --from 9001 9002").exits(0);
    }
    site.run("history --history h sim-leaf-01-1:33").says("900");
    let found = alarms(&site.run("check --json --history h --from 9001 9002"));
    assert!(
        found.len() == 2 && found.concat().contains("ib-port-down [\"sim0003\"]"),
        "{found:#?}"
    );
}

#[test]
fn an_answer_with_few_columns_is_judged_and_recorded_however_it_was_saved() {
    let (site, first) = healthy();
    site.set_clock("2026-01-01 00:11");
    let wanted = ["node_description", "link_partner", "phy_state", "PortRcvErrors"];
    let answers = [first.clone(), first.later(300).with(UPLINK, CRC, 900)].map(|it| {
        it.of_slow_endpoint().columns(|name| wanted.iter().any(|it| name.starts_with(it)))
    });
    let text = appended(&answers);
    for (before, line_end) in [("", "\r"), ("\u{feff}", "\r\n"), ("[root@ufm ~]# curl x\n", "\n")] {
        site.write("ufm", format!("{before}{}", text.replace('\n', line_end)));
        assert_only(&site.run("check --json --from ufm"), "ib-crc-errors", UPLINK);
    }
    site.run("sweep --verbose --from ufm").says("some error counters of 352 ports");
    site.run("record --history h --from ufm").exits(0);
    assert_only(&site.run("history --json --history h"), "ib-crc-errors", UPLINK);
}

#[test]
fn latin_1_aliases_and_a_host_with_a_colon_are_read() {
    let (site, first) = healthy();
    let text = appended(&[first.clone(), first.later(300).with(TO_SIM0003, CRC, 900)])
        .replace(CRC, "Infiniband_RcvErrors_u_Errors")
        .replace("timestamp", "ts")
        .replace("node_description", "Node_Description")
        .replace(" mlx5_", ":ib")
        .replace("45C", "45°C")
        .replace("sim-leaf", "blätter");
    site.write("ufm", Vec::from_iter(text.chars().map(|c| c as u8)));
    let ran = site.run("check --json --from ufm").finds(&["critical ib-crc-errors sim0003"]);
    assert_eq!(ports(&ran.finding("ib-crc-errors")), ["sim0003 ib1/1", "blätter-01-1/3"]);
}

#[test]
fn rows_with_no_time_are_refused_with_the_cause() {
    let site = Site::new();
    site.write("ufm", "Node_GUID,Port_Number,phy_state,Link_Down\n0x2c9,1,5,0\n");
    site.run("check --from ufm").exits(3).says("UFM Telemetry has no time in 1 row");
}

fn not_checked(ran: &Ran) -> String {
    ran.json()["coverage"]["not_checked"].to_string()
}

#[test]
fn no_one_cell_changes_the_unit_of_the_others() {
    let (site, first) = healthy();
    let weak = first.clone().with(UPLINK, LIGHT, 0.1);
    for column in [LIGHT, "tx_power_lane_0", "rx_power_low_th"] {
        for wild in ["65.535", "-3", "1.2 dBm"] {
            let answer = weak.clone().with(TO_SIM0003, column, wild);
            assert_only(&check(&site, &[answer]), "phy-module", UPLINK);
        }
    }
    let long = first.with(TO_SIM0003, "Time_since_last_clear_Min", 4_294_967_295_u32);
    assert_only(&check(&site, &[long.with(UPLINK, "Symbol_BER", "1e-11")]), "phy-ber", UPLINK);
}

#[test]
fn light_has_the_unit_that_the_site_or_most_cells_show_and_else_is_not_checked() {
    let (site, first) = healthy();
    let bare = first.clone().columns(|name| !name.ends_with("_th") && !name.starts_with("tx_"));
    let read = |answer: &Answer| {
        site.write("ufm", answer.csv());
        let snapshot = site.run("collect --from ufm").json();
        snapshot["subnets"][0]["devices"][0]["ports"][0]["phy"]["read"]["rx_power_dbm"][0].as_f64()
    };
    for (light, dbm) in [("2 dBm", 2.0), ("2mW", 3.01), ("-2", -2.0), ("2000", 3.01)] {
        assert_eq!(read(&bare.clone().with_all(LIGHT, light)), Some(dbm), "{light}");
    }
    assert_eq!(read(&first.with_all("rx_power_low_th", -8)), Some(1.26));
    let unclear = bare.with(UPLINK, LIGHT, -0.3);
    assert_eq!(read(&unclear), None);
    let ran = site.run("check --json --from ufm").finds(&[]);
    assert!(not_checked(&ran).contains("light, until ufm_light_unit is set"));
    site.set_clock("2026-01-01 00:01");
    site.run("record --history h --from ufm").exits(0).says("not recorded: light");
    for (unit, dbm) in [("dBm", 1.26), ("mW", 1.0), ("uW", -29.0)] {
        site.write("fabvet.toml", format!("ufm_light_unit = '{unit}'"));
        assert_eq!(read(&unclear), Some(dbm));
        assert!(!not_checked(&site.run("check --json --from ufm")).contains("ufm_light_unit"));
    }
}

#[test]
fn an_old_row_keeps_its_link_and_has_no_counters_wherever_it_stands() {
    let (site, first) = healthy();
    let later = first.later(600).with(UPLINK, CRC, 900);
    for devices in ["sim0001 mlx5_0", "sim-leaf-02-1"] {
        let ports = first.0.iter().filter(|row| row["node_description"] == devices).count();
        for format in FORMATS {
            let now = later.clone().with_rows_of(&first, devices);
            site.write("ufm", format(&first) + &format(&now));
            let ran = site.run("check --json --from ufm");
            assert_only(&ran, "ib-crc-errors", UPLINK);
            assert!(
                not_checked(&ran).contains(&format!("new readings of {ports} port")),
                "{devices}"
            );
        }
    }
    let ahead = later.with_rows_of(&first.later(90_000), "sim0002 mlx5_0");
    assert_only(&check(&site, &[first, ahead]), "ib-crc-errors", UPLINK);
}

#[test]
fn counters_that_stand_still_while_the_far_end_sends_are_not_called_quiet() {
    const DOUBT: &str = "the counters of 1 port (they stood still";
    let (site, first) = healthy();
    // Every port sends these totals, and all but one receive them.
    let judged = |port, sent: &[u64], received: &[u64]| {
        let answers = sent.iter().zip(received).zip(0..).map(|((sent, received), step)| {
            let answer = first.later(300 * step).with_all(SENT, sent).with_all(RECEIVED, sent);
            answer.with(port, RECEIVED, received)
        });
        check(&site, &Vec::from_iter(answers))
    };
    let busy = [1, 2, 3, 4].map(|step| step * 1_000_000_000);
    for port in [UPLINK, TO_SIM0003, ("sim0003 mlx5_1", 1)] {
        for received in [&[0, 0][..], &[7, 7, 7], &[busy[0], busy[1], busy[1], busy[1]]] {
            assert_only(&judged(port, &busy, received).exits(3), "subnet-silent", port);
        }
        assert!(not_checked(&judged(port, &busy, &[7, 7]).exits(0)).contains(DOUBT));
    }
    let full = u64::from(u32::MAX);
    for (sent, received) in [
        (&busy[..], &busy[..]),
        (&busy, &[7, 7, 7, busy[3]]),
        (&busy, &[full, full, full]),
        (&[busy[0]; 3], &[0, 0, 0]),
        (&[0, 900_000, 1_800_000], &[0, 0, 0]),
    ] {
        let ran = judged(UPLINK, sent, received).exits(0);
        assert!(!not_checked(&ran).contains("stood still"), "{sent:?} {received:?}");
    }
    // Of many answers, the one that ends the job is kept for the port that erred, and not for its partner.
    let answers = (0..24).map(|step: i64| {
        let packets = step.min(6) * 1_000_000_000;
        let answer = first.later(300 * step).with_all(SENT, packets).with_all(RECEIVED, packets);
        answer.with(UPLINK, CRC, if step < 6 { 0 } else { 900 })
    });
    let ran = check(&site, &Vec::from_iter(answers));
    assert_only(&ran, "ib-crc-errors", UPLINK);
    assert!(!not_checked(&ran).contains("stood still"));
}

#[test]
fn a_port_that_counts_none_of_its_partners_packets_proves_no_repair() {
    let (site, first) = healthy();
    site.set_clock("2026-01-03 00:01");
    let at = |hour: i64| {
        let packets = (hour + 1) * 1_000_000_000;
        let answer = first.later(3600 * hour).with_all(SENT, packets);
        answer.with_all(RECEIVED, packets).with(UPLINK, CRC, 500 * hour.min(2))
    };
    for (file, stuck_at, is_proved) in
        [("a", None, true), ("b", Some(0), false), ("c", Some(7), false)]
    {
        site.write("ufm", appended(&[0, 1, 2].map(at)));
        site.run(&format!("record --history {file} --from ufm")).exits(0);
        site.write("ufm", at(3).csv());
        site.run(&format!("record --history {file} --from ufm --repaired sim-leaf-01-1:33"));
        let after = (1..=8).map(|step| match stuck_at {
            Some(total) => at(6 * step).with(UPLINK, RECEIVED, total),
            None => at(6 * step),
        });
        site.write("ufm", appended(&Vec::from_iter(after)));
        site.run(&format!("record --history {file} --from ufm")).exits(0);
        let ran = site.run(&format!("history --json --history {file}"));
        let clean = ran.json()["history"]["links"][0]["clean"].take();
        assert_eq!(clean["proved"], is_proved, "{file}: {clean}");
    }
}

#[test]
fn with_no_speed_or_no_width_the_rates_are_not_checked() {
    let (site, first) = healthy();
    for (column, is_listed) in
        [("Link_speed_active", true), ("Link_width_active", true), ("", false)]
    {
        let ran = check(&site, &[first.clone().columns(|name| name != column)]);
        assert_eq!(not_checked(&ran).contains("the rates of 176 links"), is_listed);
    }
}

#[test]
fn a_placeholder_is_no_serial() {
    let (site, first) = healthy();
    for word in ["Unknown", "None", "null", "Not Available", "0x0", "FFFFFFFF", "NA2231X"] {
        site.write("ufm", first.clone().with_all("Cable_SN", word).csv());
        let snapshot = site.run("collect --from ufm").json();
        let serial = &snapshot["subnets"][0]["devices"][0]["ports"][0]["phy"]["read"]["serial"];
        assert_eq!(serial.is_string(), word == "NA2231X", "{word}");
    }
}
