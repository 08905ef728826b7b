//! The units, alert rules and dashboard of contrib/: the units' own lines write the metrics, and
//! promtool evaluates the rules and the queries on them.

use std::collections::BTreeSet;
use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::need;
use crate::support::{FABVET, Site, lab, list, repository, text};

const TEXTFILES: &str = "var/lib/prometheus/node-exporter";
const MINUTES: u32 = 240;
const NVLINK_DOWN: &str = "0.field.165.4=0";

/// A rack of trays that Slurm lists and a stand-in for ssh reaches. `check` reads node1 as its own.
fn cluster() -> Site {
    let site = Site::new();
    site.rack(1, 1..=18);
    fs::create_dir_all(site.path(TEXTFILES)).unwrap();
    let nvml = lab::nvml_double("").unwrap();
    let hardware = format!("--sysfs /proc/self/cwd/sys --nvml-lib {}", nvml.display());
    site.write("etc/default/fabvet", format!("FLEET_OPTIONS='{hardware}'\nUFM_URL=answer\n"));
    site.write(
        "fabvet.toml",
        "state_dir = \"health\"\n[limits]\nboot_grace_s = 0\ndrain_cap = 0\n",
    );
    site.script(
        "bin/fabvet",
        &format!(
            r#"[[ $1 != --config ]] || shift 2
            [[ $1 != check ]] || set -- "$@" --nodes node1 {hardware}
            exec {FABVET} --config fabvet.toml "$@""#
        ),
    );
    site.script(
        "bin/ssh",
        r#"while [[ $1 != node* ]]; do shift; done
        [[ ! -e $1/refusal ]] || { cat $1/refusal >&2; exit 255; }
        cd $1; shift; [[ $1 != -- ]] || shift
        NVML_SCENARIO=.nvml exec sh -c "$*""#,
    );
    site.script(
        "bin/sinfo",
        r#"if [[ $* == '-ho %N' ]]; then echo 'node[1-18]'
        elif [[ $* == *Comment* ]]; then echo 'node1|'; else echo 'node1|node1|all*|idle|Unknown|none'; fi"#,
    );
    site.script("bin/scontrol", "true");
    site
}

fn run(site: &Site, unit: &str) {
    site.sh(&format!("run-unit fabvet-{unit}")).exits(0);
}

/// Runs the unit for UFM on two answers, in which every port has optics. The change is made to the later.
fn record_answers(site: &Site, change: &str) {
    let optics =
        "(last_sweep.devices[].ports[] | select(.counters.read?)).phy = {read: {raw_ber: 1e-9,
        effective_ber: 1e-17, symbol_ber: 1.5e-254, temperature_c: 50, rx_power_dbm: [1, 0.5]}}";
    for (minutes_ago, change) in [(6, "."), (1, change)] {
        let time = Timestamp::now() - SignedDuration::from_mins(minutes_ago);
        site.saved(
            "answer",
            &format!(r#"only_sweeps | only_first | at("{time:.0}") | {optics} | {change}"#),
        );
        run(site, "ufm");
    }
}

/// The series that node_exporter would serve from the files, each with its value.
fn samples(site: &Site) -> Vec<(String, f64)> {
    site.sh(&format!("set -e; for file in {TEXTFILES}/*; do promtool check metrics <$file; done"))
        .exits(0);
    let lines = site.sh(&format!("grep -hv '^#' {TEXTFILES}/*.prom")).exits(0).out;
    let mut seen = BTreeSet::new();
    let mut samples = Vec::new();
    for (series, value) in lines.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        assert!(seen.insert(series), "node_exporter would refuse a second {series}");
        let series = match series.strip_suffix('}') {
            Some(open) => format!("{open},instance=\"host\"}}"),
            None => format!("{series}{{instance=\"host\"}}"),
        };
        samples.push((series, value.parse().unwrap()));
    }
    samples
}

/// The files as they are now, scraped from promtool's time 0 on. Timers that run keep their times fresh.
fn scraped(site: &Site, timers_run: bool) -> Vec<Value> {
    let now = Timestamp::now().as_second() as f64;
    let mut input = Vec::new();
    for (series, value) in samples(site) {
        let values = match series.contains("_timestamp_seconds") {
            true => format!("{}+{}x{MINUTES}", value - now, if timers_run { 60 } else { 0 }),
            false => format!("{value:e}+0x{MINUTES}"),
        };
        input.push(json!({"series": series, "values": values}));
    }
    input
}

#[track_caller]
fn evaluate(site: &Site, input: &[Value], queries: Vec<Value>) {
    let test = json!({
        "rule_files": [repository("contrib/prometheus/fabvet.rules.yml")],
        "tests": [{"interval": "1m", "input_series": input, "promql_expr_test": queries}],
    });
    site.write("test.json", test.to_string());
    site.sh("promtool test rules test.json").exits(0);
}

/// At that minute exactly these alerts fire, each as its name and the labels that tell it apart.
fn firing(minute: u32, alerts: &[(&str, &str)]) -> Value {
    let samples = alerts.iter().map(|(name, labels)| {
        json!({"labels": format!("{{alertname=\"Fabvet{name}\",{labels}}}"), "value": 1})
    });
    json!({
        "expr": r#"count by (alertname, id, node, cable, block, reason, report) (ALERTS{alertstate="firing"})"#,
        "eval_time": format!("{minute}m"),
        "exp_samples": Vec::from_iter(samples),
    })
}

const SWEEP: &str = "run-unit fabvet-record ibsim-lab run";

#[test]
fn a_healthy_cluster_raises_no_alert_until_its_timers_stop_or_never_ran() {
    need!(promtool, ibsim, nvml);
    let site = cluster().two_racks();
    let host = json!({"series": r#"node_infiniband_info{device="mlx5_0",instance="host"}"#, "values": "1x240"});
    let reports = ["", r#"report="history""#, r#"report="optics""#, r#"report="fleet""#];
    let mut missing = firing(40, &reports.map(|report| ("Missing", report)));
    // The host's own alert is beside that of the cluster.
    missing["exp_samples"][0]["value"] = json!(2);
    evaluate(&site, std::slice::from_ref(&host), vec![firing(20, &[]), missing]);

    for unit in ["metrics", "metrics", "fleet"] {
        run(&site, unit);
    }
    site.subnet("", &format!("{SWEEP}; {SWEEP}; run-unit fabvet-optics ibsim-lab run"));
    let mut input = scraped(&site, true);
    input.push(host);
    evaluate(&site, &input, vec![firing(1, &[]), firing(70, &[]), firing(MINUTES, &[])]);

    let [own, history, optics, fleet] = reports.map(|report| ("Stale", report));
    let stages = vec![
        firing(20, &[]),
        firing(35, &[own, history]),
        firing(65, &[own, history, fleet]),
        firing(185, &[own, history, fleet, optics]),
    ];
    evaluate(&site, &scraped(&site, false), stages);
}

#[test]
fn errors_between_switches_alert_at_once_and_a_lost_uplink_when_it_lasts() {
    need!(promtool, ibsim, nvml);
    let site = cluster().two_racks();
    for unit in ["metrics", "fleet"] {
        run(&site, unit);
    }
    let faults = r#"plant spine-02 1 PortRcvErrors=5000; sim Unlink spine-01 "[2]""#;
    site.subnet("", &format!("{SWEEP}; {faults}; {SWEEP}; run-unit fabvet-optics ibsim-lab run"));
    let errors = (
        "Critical",
        r#"id="ib-crc-errors",cable="leaf-g000-r0 port 35 (cage 18/1) to spine-02 port 1 (cage 1/1)""#,
    );
    let short =
        ("Warning", r#"id="subnet-uplinks-short",cable="leaf-g000-r0 port 38 (cage 19/2)""#);
    let down = (
        "Warning",
        r#"id="ib-port-down",cable="leaf-g000-r0 port 38 (cage 19/2) to spine-01 port 2 (cage 1/2)""#,
    );
    evaluate(
        &site,
        &scraped(&site, true),
        vec![firing(1, &[errors]), firing(65, &[errors, down, short])],
    );
    let ran = site.run("history --history var/lib/fabvet-history/fabric.db --json");
    let rows = list(&ran.json()["history"]["ranking"]).count();
    assert_eq!(rows, 2, "the lost uplink is one row for both its findings");
}

#[test]
fn a_sweep_that_fails_leaves_the_metrics_to_go_stale() {
    need!(nvml);
    let site = cluster();
    record_answers(&site, ".");
    let file = format!("{TEXTFILES}/fabvet-history.prom");
    site.write(&file, "old");
    site.sh("run-unit fabvet-record").exits(1).says("cannot sweep");
    assert_eq!(site.read(&file), "old");
}

#[test]
fn a_sick_tray_that_the_cap_keeps_in_service_alerts_with_its_block() {
    need!(promtool, nvml);
    let site = cluster();
    record_answers(&site, ".");
    site.node("node1").gpus(NVLINK_DOWN);
    site.sh("fabvet check --state health --drain").says("the cap of 0 drained nodes is reached");
    for unit in ["metrics", "fleet"] {
        run(&site, unit);
    }
    let at_once = [
        ("Critical", r#"id="nvlink-down",node="node1""#),
        ("Critical", r#"id="drain-withheld",node="node1""#),
        ("DrainWithheld", r#"reason="cap""#),
    ];
    let later = [&at_once[..], &[("BlockDegraded", r#"block="block01",report="fleet""#)]].concat();
    evaluate(&site, &scraped(&site, true), vec![firing(1, &at_once), firing(65, &later)]);
}

#[test]
fn a_node_that_does_not_answer_alerts_by_name_and_a_limit_of_this_host_once_as_unknown() {
    need!(promtool, nvml);
    let site = cluster();
    record_answers(&site, ".");
    for unit in ["metrics", "fleet"] {
        run(&site, unit);
    }
    site.write("node5/refusal", "ssh: connect to host node5 port 22: No route to host\n");
    for node in ["node6", "node7"] {
        site.write(&format!("{node}/refusal"), "fork: Cannot allocate memory\n");
    }
    run(&site, "fleet");
    let alerts = [("NodeUnreachable", r#"node="node5""#), ("Unknown", r#"id="host-limit""#)];
    evaluate(&site, &scraped(&site, true), vec![firing(16, &[]), firing(35, &alerts)]);
}

#[test]
fn the_nodes_timer_gives_the_history_their_nvlinks() {
    need!(nvml);
    let site = cluster();
    run(&site, "nodes");
    site.node("node3").gpus(NVLINK_DOWN);
    run(&site, "nodes");
    let ran = site.run("history --history var/lib/fabvet-history/fabric.db --json");
    assert_eq!(ran.json()["history"]["ranking"][0]["name"], "node3");
}

#[test]
fn every_query_of_the_dashboard_gives_data() {
    need!(promtool, nvml);
    let site = cluster();
    record_answers(
        &site,
        r#"(last_sweep | swept("sim-spine-01"; 5)).counters.read.values.port_rcv_errors = 900"#,
    );
    for unit in ["metrics", "fleet"] {
        run(&site, unit);
    }
    let dashboard =
        fs::read_to_string(repository("contrib/grafana/fabvet.dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let mut queries = Vec::new();
    for panel in list(&dashboard["panels"]) {
        assert!(list(&panel["targets"]).count() > 0, "{panel}");
        queries.extend(list(&panel["targets"]).map(|target| {
            json!({
                "expr": format!("count({}) > bool 0", text(&target["expr"])),
                "eval_time": "60m",
                "exp_samples": [{"labels": "{}", "value": 1}],
            })
        }));
    }
    assert!(queries.len() > 20);
    evaluate(&site, &scraped(&site, true), queries);
}

#[test]
fn the_optics_take_525_series_however_many_ports_there_are_and_name_the_worst() {
    need!(promtool, nvml);
    let site = cluster();
    let dim = r#"(last_sweep | swept("sim-spine-01"; 5)).phy.read |= (.rx_power_dbm = [1, -3.5] | .raw_ber = 2e-7)"#;
    record_answers(&site, dim);
    let all = samples(&site);
    let is_of_optics =
        |name: &str| ["_ratio{", "_dbm{", "_celsius{"].iter().any(|it| name.contains(it));
    assert_eq!(all.iter().filter(|(name, _)| is_of_optics(name)).count(), 525);
    let port = r#"device="sim-spine-01",port="5",peer="sim-leaf-02-0",peer_port="33""#;
    site.report(&format!("{TEXTFILES}/fabvet-optics.prom"))
        .says(r#"fabvet_swept_ports{state="linked",report="optics"} 352"#)
        .says(&format!(r#"fabvet_port_rx_power_dbm{{{port},report="optics"}} -3.5"#))
        .says(&format!(r#"fabvet_port_bit_error_ratio{{{port},kind="raw",report="optics"}} 2e-7"#))
        .says(r#"fabvet_ports_rx_power_dbm{percentile="0",report="optics"} -3.5"#)
        .says(r#"fabvet_ports_rx_power_dbm{percentile="50",report="optics"} 0.5"#);
}

#[test]
fn a_sound_tray_takes_at_most_100_series_and_an_nvlink_counter_adds_one_for_its_gpu() {
    need!(promtool, nvml);
    let site = cluster();
    site.node("node1").rails(4);
    run(&site, "metrics");
    run(&site, "metrics");
    let sound = samples(&site);
    assert!(sound.len() <= 100, "{}", sound.len());
    assert_eq!(sound.iter().filter(|(name, _)| name.starts_with("fabvet_nvlink")).count(), 4 * 3);
    site.node("node1").gpus("2.field.207.3=4 2.field.207.9=5");
    run(&site, "metrics");
    assert_eq!(
        samples(&site).iter().filter(|(name, _)| name.starts_with("fabvet_nvlink")).count(),
        13
    );
    site.report(&format!("{TEXTFILES}/fabvet.prom"))
        .says(r#"fabvet_nvlink_errors_total{node="node1",gpu="2"} 9"#)
        .says(r#"fabvet_nvlinks_up{node="node1",gpu="2"} 18"#);
}

#[test]
fn systemd_accepts_every_unit() {
    need!(systemd);
    let site = Site::new();
    // It looks for the program only in the system's folders.
    let copy = format!(
        "cp {:?}/* . && sed -i -E 's|^(ExecStart=-?)fabvet|\\1{FABVET}|' *.service",
        repository("contrib/systemd")
    );
    site.sh(&copy).exits(0);
    let ran = site.sh("systemd-analyze verify --man=no ./*.service ./*.timer").exits(0);
    ran.never_says("fabvet-");
}
