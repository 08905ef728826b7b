//! `record --prometheus`, against a real Prometheus.

use std::fmt::Write as _;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::need;
use crate::support::node::guid;
use crate::support::server::{Server, answer};
use crate::support::{Ran, Site, list, ports, text};

/// 2026-01-01.
const START: u64 = 1_767_225_600;
const RECORD: &str = "record --history h --since 2026-01-01T00:00:00Z --prometheus";
const ERRORS: &str = "node_infiniband_port_errors_received_total";
/// Of three days, with a scrape every five minutes.
const MINUTES: u64 = 3 * 1440;

/// OpenMetrics text.
#[derive(Default)]
struct Past(String);

impl Past {
    /// `value` is given the minute.
    fn series(&mut self, metric: &str, labels: &str, value: impl Fn(u64) -> Option<f64>) {
        for minute in (0..=MINUTES).step_by(5) {
            if let Some(value) = value(minute) {
                writeln!(self.0, "{metric}{{{labels}}} {value} {}", START + 60 * minute).unwrap();
            }
        }
    }

    /// An active port, which is not scraped where it has no errors' total.
    fn adapter(&mut self, node: &str, device: &str, errors: impl Fn(u64) -> Option<u64>) {
        let labels = format!(r#"instance="{node}:9100",host="h{node}",device="{device}",port="1""#);
        self.series(ERRORS, &labels, |minute| errors(minute).map(|total| total as f64));
        for (metric, value) in
            [("link_downed_total", 2.0), ("state_id", 4.0), ("rate_bytes_per_second", 5e10)]
        {
            self.series(&format!("node_infiniband_{metric}"), &labels, |it| {
                errors(it).map(|_| value)
            });
        }
    }

    fn load(self, site: &Site) {
        site.write("past", self.0 + "# EOF\n");
        site.sh("prometheus-lab --load past -- true").exits(0);
        site.set_clock("2026-01-04 00:30");
    }
}

/// A total that starts at 100 and rises by these counts at these minutes.
fn rising(steps: &'static [(u64, u64)]) -> impl Fn(u64) -> Option<u64> {
    move |minute| Some(100 + steps.iter().filter(|it| it.0 <= minute).map(|it| it.1).sum::<u64>())
}

fn fleet() -> Past {
    let mut past = Past::default();
    past.adapter("n1", "mlx5_0", rising(&[(600, 30), (1440, 3), (1445, 4), (4000, 12)]));
    past.adapter("n1", "mlx5_1", rising(&[]));
    for node in ["n2", "n3", "n4"] {
        past.adapter(node, "mlx5_0", rising(&[]));
    }
    past
}

const FLEET_EVENTS: &str = "\
01 09:55|01 10:00|n1 mlx5_0|errors|port_rcv_errors|30
01 23:55|02 00:00|n1 mlx5_0|errors|port_rcv_errors|3
02 00:00|02 00:05|n1 mlx5_0|errors|port_rcv_errors|4
03 18:35|03 18:40|n1 mlx5_0|errors|port_rcv_errors|12";

fn fill(site: &Site, flags: &str, record: &str) -> Ran {
    let settings = if site.path("fabvet.toml").exists() { "fabvet.toml" } else { "/dev/null" };
    let clock = crate::support::clock_at(&site.read(".clock"));
    site.script("steps", &format!("{clock} fabvet --config {settings} {record} $PROMETHEUS"));
    site.sh(&format!("prometheus-lab {flags} -- ./steps"))
}

fn events(site: &Site) -> String {
    site.sql(
        "h",
        "SELECT substr(since, 9, 8), substr(time, 9, 8), name, kind, counter, count FROM timeline",
    )
}

fn history(site: &Site, name: &str) -> Value {
    site.run(&format!("history --history h --json {name}")).json()["history"].clone()
}

fn watched(site: &Site, name: &str) -> String {
    let view = history(site, name);
    list(&view["links"][0]["trend"])
        .map(|it| if it["watched"] == true { '_' } else { '?' })
        .collect()
}

#[test]
fn a_real_exporter_of_a_changing_tree_gives_the_events_that_recording_the_tree_does() {
    need!(prometheus);
    let site = Site::new();
    site.node("n1").rails(3).ethernet("mlx5_8", 8).counter("mlx5_0", "port_rcv_errors", 500);
    site.write("n1/proc/stat", "btime 1700000000\n");
    site.script(
        "steps",
        r#"set -e
        put() { echo "$3" >new; mv new n1/sys/class/infiniband/$1/ports/1/$2; }
        scraped() { curl -s --noproxy '*' $PROMETHEUS/api/v1/query -d 'query=count_over_time(node_infiniband_state_id{device="mlx5_0"}[1h])' |
            jq -r '.data.result[0].value[1] // 0'; }
        look() {
            fabvet --config /dev/null record --history direct -w n1 --launcher 'env -C {node}' \
                --sysfs /proc/self/cwd/sys --nvml-lib /dev/null >/dev/null
            local wanted=$(($(scraped) + 3))
            until (($(scraped) >= wanted)); do ((SECONDS < 200)); sleep 0.1; done
        }
        fill() { fabvet --config /dev/null record --history h --since 1h --prometheus $PROMETHEUS; }
        look
        put mlx5_0 counters/port_rcv_errors 530; look
        put mlx5_1 counters/symbol_error 7; look; fill
        put mlx5_2 state '1: DOWN'; look
        put mlx5_2 counters/link_downed 1; look
        put mlx5_2 state '4: ACTIVE'; look; fill
        put mlx5_1 rate '200 Gb/sec (2X NDR)'; look
        put mlx5_0 counters/port_rcv_errors 4; look
        put mlx5_1 counters/symbol_error 65535; look; fill"#,
    );
    site.sh("prometheus-lab --exporter n1 -- ./steps").exits(0).says("of node_exporter");
    let query = "SELECT name, port, kind, counter, count, was, now FROM timeline";
    assert_eq!(site.sql("h", query), site.sql("direct", query));
    assert_eq!(site.sql("h", query).lines().count(), 10);
}

#[test]
fn true_samples_date_each_rise_and_a_second_run_adds_only_what_is_new() {
    need!(prometheus);
    let site = Site::new();
    fleet().load(&site);
    site.set_clock("2026-01-03 12:00");
    fill(&site, "", "record --history h --since 1d --prometheus").exits(0);
    assert_eq!(events(&site), "");
    site.set_clock("2026-01-04 00:30");
    fill(&site, "", RECORD).exits(0).says("of node_exporter");
    assert_eq!(events(&site), FLEET_EVENTS);
    let rows = "SELECT count(*) FROM readings UNION ALL SELECT count(*) FROM states";
    let before = site.sql("h", rows);
    fill(&site, "", RECORD).exits(0).says("Recorded 0 readings");
    assert_eq!((site.sql("h", rows), events(&site)), (before, FLEET_EVENTS.into()));
    site.run("history --history h").says("ib-repeat-offender").says("n1 mlx5_0");
    assert_eq!(watched(&site, "n1:mlx5_1"), "_".repeat(24));
}

#[test]
fn a_server_that_refuses_large_queries_is_asked_for_less_time_and_fewer_series() {
    need!(prometheus);
    let site = Site::new();
    fleet().load(&site);
    // A day of one series has 289 samples.
    fill(&site, "--query.max-samples=200", RECORD).exits(0);
    assert_eq!(events(&site), FLEET_EVENTS);
    site.sh("rm h*").exits(0);
    fill(&site, "--query.max-samples=1", RECORD).exits(3).says("422").says("too many samples");
}

#[test]
fn a_run_that_is_cut_short_keeps_its_slices_and_the_next_asks_only_for_the_rest() {
    need!(prometheus);
    let site = Site::new();
    fleet().load(&site);
    let address = site.path("address");
    let third_day = AtomicUsize::new(0);
    let relay = Server::new(move |request, stream| {
        let is_late = request.contains(&format!("time={}", START + 3 * 86_400 + 1800));
        if is_late && request.contains("changes") && third_day.fetch_add(1, Ordering::Relaxed) == 0
        {
            return stream.write_all(answer("502 No", "", "").as_bytes()).unwrap();
        }
        let host = std::fs::read_to_string(&address).unwrap();
        let mut real = TcpStream::connect(host.trim()).unwrap();
        real.write_all(request.replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes())
            .unwrap();
        let mut reply = Vec::new();
        real.read_to_end(&mut reply).unwrap();
        let _ = stream.write_all(&reply);
    });
    let clock = crate::support::clock_at("2026-01-04 00:30").replace("'@", "'");
    let record = format!("{clock} fabvet --config /dev/null {RECORD} {}", relay.url());
    site.script("steps", &format!("echo ${{PROMETHEUS#*//}} >address; {record}"));
    site.sh("prometheus-lab -- ./steps").exits(3).says("502 Bad Gateway").says("run it again");
    assert_eq!(events(&site).lines().count(), 3);
    let asked = relay.requests().len();
    site.sh("prometheus-lab -- ./steps").exits(0);
    assert_eq!(events(&site), FLEET_EVENTS);
    let first_day = format!("time={}", START + 86_400);
    assert!(relay.requests()[..asked].iter().any(|it| it.contains(&first_day)));
    assert!(!relay.requests()[asked..].iter().any(|it| it.contains(&first_day)));
    assert!(!relay.requests().iter().any(|it| it.contains("query_range")));
}

#[test]
fn a_gap_or_a_failed_collector_is_not_looked_at_and_what_rose_meanwhile_spans_it() {
    need!(prometheus);
    let site = Site::new();
    let mut past = Past::default();
    let around =
        |minute| (!(1085..1800).contains(&minute)).then_some(if minute < 1800 { 5 } else { 9 });
    past.adapter("n1", "mlx5_0", around);
    past.adapter("n2", "mlx5_0", around);
    past.series("node_boot_time_seconds", r#"instance="n2:9100""#, |_| Some(1.7e9));
    let collector = r#"instance="n3:9100",collector="infiniband""#;
    past.series("node_scrape_collector_success", collector, |_| Some(0.0));
    past.load(&site);
    site.set_clock("2026-01-04 00:01");
    fill(&site, "", RECORD).exits(0).says("collector fails, or finds no adapter, on n3");
    let both =
        ["n1", "n2"].map(|it| format!("01 18:00|02 06:00|{it} mlx5_0|errors|port_rcv_errors|4"));
    assert_eq!(events(&site), both.join("\n"));
    for name in ["n1:mlx5_0", "n2:mlx5_0"] {
        assert_eq!(watched(&site, name), "______????______________");
    }
}

#[test]
fn a_reboot_opens_a_window_at_zero_and_a_boot_time_that_wobbles_is_no_reboot() {
    need!(prometheus);
    let site = Site::new();
    let mut past = Past::default();
    past.adapter("n1", "mlx5_0", |minute| Some(if minute < 3000 { 800 } else { 20 }));
    past.series("node_boot_time_seconds", r#"instance="n1:9100""#, |minute| {
        Some(
            if minute < 3000 { 1.7e9 } else { (START + 179_900) as f64 }
                + (minute / 700 % 2) as f64,
        )
    });
    past.load(&site);
    fill(&site, "", RECORD).exits(0);
    let step = "03 01:55|03 02:00|n1 mlx5_0";
    assert_eq!(events(&site), format!("{step}|errors|port_rcv_errors|20\n{step}|restart||"));
}

#[test]
fn the_settings_name_the_nodes_label_and_leave_out_ports_that_carry_no_job() {
    need!(prometheus);
    let site = Site::new();
    let mut past = fleet();
    past.adapter("n2", "mlx5_8", rising(&[(600, 500), (900, 500), (1200, 500)]));
    // A function that manages NVSwitches has a state, and no counter.
    let managing = r#"instance="n2:9100",device="mlx5_1",port="1""#;
    past.series("node_infiniband_state_id", managing, |it| {
        Some(if it % 100 == 0 { 1.0 } else { 4.0 })
    });
    past.load(&site);
    site.write(
        "fabvet.toml",
        "prometheus_node_label = 'host'\ncompute_adapters = ['mlx5_0', 'mlx5_1']",
    );
    fill(&site, "", RECORD).exits(0);
    assert_eq!(events(&site), FLEET_EVENTS.replace("n1", "hn1"));
}

#[test]
fn an_exporters_port_joins_its_cable_in_either_order_and_its_errors_count_once() {
    need!(prometheus);
    for sweeps_first in [true, false] {
        let site = Site::new();
        let mut past = Past::default();
        past.adapter("sim0001.site", "mlx5_0", rising(&[(600, 30), (2000, 12)]));
        past.load(&site);
        site.series("sweeps", 3, 720, r#".readings = [] | crc("sim0001 mlx5_0"; 1; if $n > 0 then 130 else 100 end) | .simulated = false"#);
        site.set_clock("2026-01-04 00:30");
        if !sweeps_first {
            fill(&site, "", RECORD).exits(0);
        }
        site.run("record --history h --from sweeps").exits(0);
        fill(&site, "", RECORD).exits(0);
        let view = history(&site, "sim0001:mlx5_0");
        let links = Vec::from_iter(list(&view["links"]));
        assert_eq!((links.len(), &links[0]["crc_errors"]), (1, &json!(42)), "{view:#}");
        assert!(ports(links[0])[1].starts_with("sim-leaf"));
        assert_eq!(site.sql("h", "SELECT count(*) FROM ports WHERE key LIKE '%/%'"), "0");
    }
}

#[test]
fn infiniband_exporter_gives_the_switches_ports_and_the_cables_that_the_hosts_ports_join() {
    need!(prometheus);
    let site = Site::new();
    let mut past = fleet();
    for port in [1, 2] {
        let labels = format!(r#"instance="sm:9315",guid="0x00000000000000aa",port="{port}""#);
        let errors = |minute| Some(if port == 1 && minute >= 3000 { 7.0 } else { 0.0 });
        past.series("infiniband_switch_port_receive_errors_total", &labels, errors);
        let far = format!(
            r#"{labels},switch="leaf-1",uplink="n{port} mlx5_0",uplink_guid="{:#x}",uplink_port="1",uplink_type="CA""#,
            guid("n", port)
        );
        past.series("infiniband_switch_uplink_info", &far, |_| Some(1.0));
    }
    past.load(&site);
    fill(&site, "", RECORD).exits(0).says("infiniband_exporter and node_exporter");
    let view = history(&site, "");
    let links = Vec::from_iter(list(&view["links"]));
    assert_eq!((links.len(), &links[0]["crc_errors"]), (1, &json!(56)));
    assert_eq!(ports(links[0]), ["n1 mlx5_0/1", "leaf-1/1"]);
}

#[test]
fn ufms_ports_keep_their_own_times_a_rate_of_zero_is_unknown_and_fading_light_is_a_warning() {
    need!(prometheus);
    let site = Site::new();
    let mut past = Past::default();
    for port in 1..=8 {
        let labels = format!(
            r#"instance="ufm:9001",node_guid="aa",port_num="{port}",node_description="MF0;leaf-1:MQM9700/U1",link_partner_node_guid="0xbb",link_partner_port_num="{port}""#
        );
        let is_bad = port == 2;
        for minute in (0..MINUTES).step_by(5) {
            let total = if is_bad && minute >= 600 { 9 } else { 0 };
            let time = START + 60 * minute + port;
            writeln!(past.0, "PortRcvErrorsExtended{{{labels}}} {total} {time}").unwrap();
        }
        past.series("Effective_BER", &labels, |it| {
            Some(if is_bad && it < 2000 { 1e-9 } else { 0.0 })
        });
        let light = |minute: u64| {
            if port == 3 { 1.0 - minute.saturating_sub(2880) as f64 / 200.0 } else { 1.0 }
        };
        past.series("rx_power_lane_0", &labels, |it| Some(10f64.powf(light(it) / 10.0)));
    }
    past.load(&site);
    site.write("fabvet.toml", "ufm_light_unit = 'mW'");
    fill(&site, "", RECORD).exits(0).says("of UFM");
    assert_eq!(events(&site), "01 09:55|01 10:00|leaf-1|errors|port_rcv_errors|9");
    assert_eq!(watched(&site, "leaf-1:2"), "_".repeat(24));
    let report = site.run("history --history h --json").json();
    let warned = list(&report["findings"]).filter(|it| text(&it["summary"]).contains("dB"));
    assert_eq!(Vec::from_iter(warned.map(|it| ports(it)[0].clone())), ["leaf-1/3"], "{report:#}");
}

#[test]
fn dcgms_sums_are_of_all_a_gpus_links_and_survive_a_change_of_labels() {
    need!(prometheus);
    let site = Site::new();
    let mut past = Past::default();
    let errors = rising(&[(600, 30), (2000, 12), (3000, 5)]);
    for (pod, minutes) in [("a", 0..2000), ("b", 2000..9999)] {
        for gpu in [0, 1] {
            let labels = format!(r#"instance="n1:9400",gpu="{gpu}",UUID="GPU-{gpu}",pod="{pod}""#);
            past.series("DCGM_FI_DEV_NVLINK_COUNT_RX_ERRORS", &labels, |minute| {
                errors(minute * gpu).filter(|_| minutes.contains(&minute)).map(|it| it as f64)
            });
        }
    }
    past.load(&site);
    fill(&site, "", RECORD).exits(0).says("of dcgm-exporter");
    let view = history(&site, "");
    let links = Vec::from_iter(list(&view["links"]));
    assert_eq!((links.len(), &links[0]["other_errors"]), (1, &json!(47)));
    site.run("history --history h")
        .exits(1)
        .says("n1 GPU 1, all links")
        .says("nvlink-repeat-offender");
    assert_eq!(watched(&site, "n1:gpu0"), "_".repeat(24));
}
