//! What a rack's switch trays say: NMX-T's telemetry and `nv show`, alone and beside the GPUs' word.

use serde_json::{Value, json};

use crate::need;
use crate::support::saved::AN_HOUR_LATER;
use crate::support::{Ran, Site, lab, list, repository, text};

const MODULE_IDS: [u64; 4] = [2, 1, 4, 3];
/// In milliseconds, before the simulated readings.
const EARLIER: u64 = 1_700_000_000_000;

/// One end of a link, in NMX-T's columns.
#[derive(Clone)]
struct Port {
    tray: u64,
    module: u64,
    link: u64,
    is_at_switch: bool,
    cells: Vec<(&'static str, String)>,
}

impl Port {
    fn set(&mut self, column: &str, value: impl ToString) {
        self.cells.iter_mut().find(|(name, _)| *name == column).unwrap().1 = value.to_string();
    }

    fn lose_link(&mut self) {
        self.set("logical_state", "DOWN");
        self.set("link_partner_node_guid", "0x0000000000000000");
        self.set("link_partner_description", "");
    }
}

fn guid(tray: u64, module: u64) -> u64 {
    0xe100_0000_0000_0000 + (tray << 8) + module
}

/// One answer for a rack of 18 trays.
#[derive(Clone)]
struct Answer(Vec<Port>);

impl Answer {
    fn new(time: u64) -> Self {
        Self::wired(time, |link| (link / 2 + 1, link % 2 + 1))
    }

    /// `wiring` gives each link's switch tray and chip.
    fn wired(time: u64, wiring: fn(u64) -> (u64, u64)) -> Self {
        let mut ports = Vec::new();
        for place in 0..18 * 4 * 18 {
            let tray = place / 72 + 1;
            let module = place / 18 % 4 + 1;
            let link = place % 18;
            let (switch, chip) = wiring(link);
            let slot = if tray <= 8 { tray } else { tray + 9 };
            let gpu = (guid(tray, module), link + 1, "GB100 Nvidia Technologies".to_owned());
            let far = (
                0x2c00 + 16 * switch + chip,
                place / 18 + 1,
                format!("MF0;sw{switch:02}:N5400_LD/U{chip}"),
            );
            for (is_at_switch, near, far) in [(false, &gpu, &far), (true, &far, &gpu)] {
                let label =
                    if is_at_switch { format!("acp{}", near.1) } else { format!("GPUP{link}") };
                let cells = vec![
                    ("timestamp", time.to_string()),
                    ("Node_GUID", format!("{:#018x}", near.0)),
                    ("Port_Number", near.1.to_string()),
                    ("port_label", label),
                    ("node_description", near.2.clone()),
                    ("chassis_id", "SIMULATED0001".into()),
                    (
                        "chassis_slot_index",
                        (if is_at_switch { switch + 8 } else { slot }).to_string(),
                    ),
                    ("device_num_on_tray", (if is_at_switch { chip } else { module }).to_string()),
                    ("logical_state", "ACT".into()),
                    ("link_partner_node_guid", format!("{:#018x}", far.0)),
                    ("link_partner_port_num", far.1.to_string()),
                    ("link_partner_description", far.2.clone()),
                    ("down_blame", "Unknown".into()),
                    ("local_reason_opcode", "No_link_down_indication".into()),
                    ("Effective_BER", "1.5e-254".into()),
                    ("Link_Down", "3".into()),
                    ("Symbol_Errors", "0".into()),
                    ("successful_recovery_events", "0".into()),
                ];
                ports.push(Port { tray, module, link, is_at_switch, cells });
            }
        }
        Self(ports)
    }

    fn with(mut self, chosen: impl Fn(&Port) -> bool, change: impl Fn(&mut Port)) -> Self {
        for port in self.0.iter_mut().filter(|port| chosen(port)) {
            change(port);
        }
        self
    }

    fn without(mut self, chosen: impl Fn(&Port) -> bool) -> Self {
        self.0.retain(|port| !chosen(port));
        self
    }

    /// The chip has no rows, and its links no far end.
    fn dead_chip(self, link: u64) -> Self {
        self.without(|it| it.link == link && it.is_at_switch)
            .with(|it| it.link == link, Port::lose_link)
    }

    fn csv(&self) -> String {
        let mut lines = vec![Vec::from_iter(self.0[0].cells.iter().map(|it| it.0)).join(",")];
        for port in &self.0 {
            lines.push(Vec::from_iter(port.cells.iter().map(|it| it.1.as_str())).join(","));
        }
        lines.join("\n") + "\n"
    }

    fn prometheus(&self) -> String {
        let mut lines = String::from("# TYPE Link_Down counter\n");
        for port in &self.0 {
            let (labels, series) = port.cells[1..].split_at(13);
            let labels = Vec::from_iter(labels.iter().map(|(name, it)| format!("{name}=\"{it}\"")));
            for (name, value) in series {
                lines += &format!("{name}{{{}}}  {value} {}\n", labels.join(", "), port.cells[0].1);
            }
        }
        lines
    }
}

fn judged(content: impl AsRef<[u8]>) -> Ran {
    let site = Site::new();
    site.write("nmxt", content);
    site.run("nvlink --json --from nmxt")
}

fn alarms(ran: &Ran) -> Vec<String> {
    let report = ran.json();
    let alarms = list(&report["findings"]).filter(|finding| finding["severity"] != "info");
    alarms
        .map(|it| format!("{} {}", text(&it["id"]), it["blame"].as_str().unwrap_or("-")))
        .collect()
}

/// The first rack's readings in `nodes`, with their ids, after a change to each GPU by its tray.
fn rack(change: impl Fn(u64, &mut Value)) -> Site {
    let site = Site::new();
    site.saved("sound", ".");
    let mut snapshot = site.snapshot("sound");
    snapshot.keep_nodes(|node| node <= "sim0018");
    for tray in 1..=18 {
        for gpu in snapshot.last_gpus(|node| node == format!("sim{tray:04}")) {
            let module = MODULE_IDS[gpu["index"].as_u64().unwrap() as usize];
            gpu["platform"]["read"]["module_id"] = json!(module);
            gpu["platform"]["read"]["fabric_guid"] = json!(format!("{:#018x}", guid(tray, module)));
            change(tray, gpu);
        }
    }
    snapshot.save(&site, "nodes");
    site
}

#[test]
fn a_sound_answer_is_ok_in_both_forms_and_says_that_it_has_no_window() {
    let answer = Answer::new(EARLIER);
    for content in [answer.csv(), answer.prometheus()] {
        judged(content)
            .exits(0)
            .says("the state of 1296 links of 72 GPUs.")
            .says("give two answers");
    }
}

#[test]
fn a_dead_chip_is_one_finding_that_names_its_tray_for_sure() {
    let answer = Answer::new(EARLIER).dead_chip(5);
    let utf16 = format!("\u{feff}$ curl sw01:9352\r\n{}", answer.csv().replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
    for content in [answer.csv().into_bytes(), answer.prometheus().into_bytes(), utf16] {
        let ran = judged(content).exits(2).says("link 5 is down on 72 of 72 GPUs");
        assert_eq!(alarms(&ran), ["nvlink-switch-down switch_chip"]);
        ran.says("a switch chip: switch tray sw03 (slot 11)").never_says("probably");
    }
}

#[test]
fn links_are_grouped_into_trays_by_the_real_wiring() {
    let answer = Answer::wired(EARLIER, |link| (9 - link % 9, link / 9 + 1));
    let down = |it: &mut Port| it.set("logical_state", "DOWN");
    let ran = judged(answer.with(|it| it.link % 9 == 2, down).csv());
    assert_eq!(alarms(&ran), ["nvlink-switch-down switch_tray"]);
    ran.says("links 2, 11 are down").says("switch tray sw07 (slot 15)");
}

#[test]
fn a_tray_that_nothing_names_stays_a_guess() {
    let ran = judged(Answer::new(EARLIER).dead_chip(4).dead_chip(5).csv());
    assert_eq!(alarms(&ran), ["nvlink-switch-down switch_tray"]);
    ran.says("probably switch tray 3");
}

#[test]
fn two_answers_make_a_window_in_one_file_or_in_two() {
    let first = Answer::new(EARLIER).csv();
    let later = Answer::new(EARLIER + 300_000);
    judged(first.clone() + &later.csv()).exits(0).says("errors over a window on 1296");
    let recover = |it: &mut Port| it.set("successful_recovery_events", 40);
    let later = later.with(|it| it.link == 7 && it.is_at_switch, recover);
    let site = Site::new();
    site.write("a", &first);
    site.write("b", later.prometheus());
    for ran in [site.run("nvlink --json --from b a"), judged(first + &later.csv())] {
        assert_eq!(alarms(&ran), ["nvlink-switch-errors switch_chip"]);
        ran.exits(2).says("switch tray sw04 (slot 12)").says("at the switch");
    }
}

#[test]
fn a_drop_of_every_link_is_unknown_and_one_link_that_drops_is_a_fault() {
    let after = |chosen: fn(&Port) -> bool| {
        let later = Answer::new(EARLIER + 300_000).with(chosen, |it| it.set("Link_Down", 4));
        judged(Answer::new(EARLIER).csv() + &later.csv())
    };
    after(|it| (it.tray, it.module) == (3, 2))
        .exits(3)
        .says("every link of 1 GPU")
        .says("slot03 GPU 2");
    after(|it| it.tray == 3).exits(3).says("every link of 4 GPUs");
    after(|_| true).exits(3).says("every link of 72 GPUs");
    assert_eq!(
        alarms(&after(|it| (it.tray, it.module, it.link) == (3, 1, 9))),
        ["nvlink-errors -"]
    );
}

#[test]
fn one_bad_link_names_its_slot_its_far_end_and_why_it_went_down() {
    let is_it = |it: &Port| (it.tray, it.module, it.link) == (18, 2, 10);
    let answer = Answer::new(EARLIER).with(is_it, |it| {
        it.set("logical_state", "DOWN");
        it.set("down_blame", "Local_phy");
        it.set("local_reason_opcode", "Alignment_loss");
    });
    let ran =
        judged(answer.csv()).says("unread-tray-SIMULATED0001-slot27: GPU 2, 17 of 18 NVLinks up");
    assert_eq!(alarms(&ran), ["nvlink-down -"]);
    ran.says("to sw06 chip U1 port 70; last link-down at this end: the signal's lock was lost")
        .says("the far end, switch tray sw06 (slot 14).");
    let noisy = Answer::new(EARLIER).with(is_it, |it| it.set("Effective_BER", "2e-5"));
    assert_eq!(alarms(&judged(noisy.csv())), ["nvlink-lifetime-errors -"]);
}

#[test]
fn what_the_answer_lacks_is_unknown() {
    let whole = Answer::new(EARLIER);
    let is_one = |it: &Port| (it.tray, it.module, it.link) == (2, 2, 2);
    let blank = |it: &mut Port| {
        for column in ["Effective_BER", "Symbol_Errors", "successful_recovery_events"] {
            it.set(column, "N/A");
        }
    };
    let later = Answer::new(EARLIER + 30_000).without(|it| it.tray == 7);
    let csv = whole.csv();
    for (content, words) in [
        (whole.clone().without(is_one).csv(), "no state for 1 of 1296 links"),
        (whole.clone().with(is_one, |it| it.set("logical_state", "?")).csv(), "no state for 1 of"),
        (whole.clone().with(is_one, blank).csv(), "no error counter or rate for 1 link"),
        (
            whole.clone().with(is_one, |it| it.set("Symbol_Errors", "x")).csv(),
            "no value of symbolerrors",
        ),
        (whole.clone().without(|it| !it.is_at_switch).csv(), "no GPU for 1296 switch ports"),
        (
            whole
                .without(|it| it.tray == 7 && !it.is_at_switch)
                .with(|it| it.tray == 7, Port::lose_link)
                .csv(),
            "of which 72 down",
        ),
        (Answer::new(EARLIER).without(|it| it.module == 4).csv(), "no state for 324 of 1296"),
        (csv.clone() + &later.csv(), "no state for 72 of"),
        (csv[..csv.len() - 20].to_owned(), "nmxt: line 2593: cut-off"),
    ] {
        judged(content).exits(3).says(words);
    }
}

#[test]
fn both_sides_give_one_finding_on_the_nodes_whichever_shows_it() {
    let dead = Answer::new(EARLIER).dead_chip(5).csv().replacen("timestamp", "other", 1);
    for (shown_by_gpus, answer) in
        [(18, &dead), (6, &dead), (0, &dead), (18, &Answer::new(EARLIER).csv())]
    {
        let site = rack(|tray, gpu| {
            gpu["links"]["read"]["state"][5] = json!(u64::from(tray > shown_by_gpus));
        });
        site.write("nmxt", answer);
        let ran = site.run("nvlink --json --from nodes nmxt");
        assert_eq!(alarms(&ran), ["nvlink-switch-down switch_chip"]);
        ran.says("sim[0001-0018]: link 5 is down on 72 of 72 GPUs");
        let rows = site.run("nvlink --format csv --from nodes nmxt").rows();
        assert_eq!(
            Vec::from_iter(rows.iter().map(|it| &it["Device"])),
            ["switch tray sw03 (slot 11)"]
        );
    }
}

#[test]
fn a_tray_that_only_the_switch_side_shows_is_never_drained_or_put_in_a_block() {
    let site = rack(|_, _| {});
    let mut nodes = site.snapshot("nodes");
    nodes.keep_nodes(|node| node <= "sim0016");
    nodes.save(&site, "some");
    let answer = Answer::new(EARLIER).dead_chip(5).csv();
    site.write("nmxt", answer.replacen("timestamp", "other", 1));
    let ran = site.run("topology --from some nmxt -o t.yaml --json");
    assert_eq!(list(&ran.json()["blocks"][0]["nodes"]).count(), 16);
    let all = site.run("topology --from some nmxt");
    let kept = site.run("topology --from some -o t.yaml");
    let printed = all.out + &all.err + &kept.out + &kept.err + &site.read("t.yaml");
    assert!(printed.contains("nodename='sim[0001-0016]'"), "{printed}");
    assert!(
        !printed.lines().any(|it| it.contains("scontrol") && it.contains("unread")),
        "{printed}"
    );
}

#[test]
fn errors_that_only_the_switch_saw_are_not_proved_gone_by_the_gpus() {
    const MINUTE: u64 = 60_000;
    const AS_THE_NODES: u64 = 1_767_225_600_000;
    let site = rack(|_, _| {});
    let is_it = |it: &Port| (it.tray, it.module, it.link) == (3, 1, 9) && it.is_at_switch;
    let later = Answer::new(AS_THE_NODES + MINUTE).with(is_it, |it| it.set("Symbol_Errors", 900));
    site.write("nmxt", Answer::new(AS_THE_NODES).csv() + &later.csv());
    site.run("topology --from nodes nmxt -o t.yaml --json").says("sim0003: GPU 1 link 9");
    site.saved("later", AN_HOUR_LATER);
    site.run("topology --from later -o t.yaml --json").says("two answers of NMX-T");
}

#[test]
fn a_cartridges_finding_gives_the_module_id() {
    let site = rack(|_, gpu| {
        if gpu["index"] == 2 {
            gpu["links"]["read"]["state"] = Value::from(vec![0; 18]);
        }
    });
    site.run("nvlink --json --from nodes").says("the cable cartridge of GPU 2 (module id 4)");
    let down = |it: &mut Port| it.set("logical_state", "DOWN");
    let alone = judged(Answer::new(EARLIER).with(|it| it.module == 4, down).csv());
    assert_eq!(alarms(&alone), ["nvlink-switch-down cartridge"]);
    alone.says("(module id 4)");
}

#[test]
fn a_redacted_snapshot_keeps_the_join_and_no_name() {
    let site = rack(|_, _| {});
    let answer = Answer::new(EARLIER).dead_chip(5).csv();
    site.write("nmxt", answer.replacen("timestamp", "other", 1));
    site.run("collect --from nodes nmxt --redact -o shared");
    let shared = site.read("shared");
    assert!(["sw03", "0xe100", "SIMULATED0001"].iter().all(|it| !shared.contains(it)));
    let ran = site.run("nvlink --json --from shared").says("72 of 72 GPUs").says("(slot 11)");
    assert_eq!(alarms(&ran), ["nvlink-switch-down switch_chip"]);
}

#[test]
fn a_rack_is_read_from_json_too() {
    let mut answer = Answer::new(EARLIER);
    for port in answer.0.iter_mut().filter(|port| port.link == 5) {
        port.lose_link();
    }
    let object = |port: &Port| Value::from_iter(port.cells.iter().cloned());
    let list = Value::from_iter(answer.0.iter().map(object));
    for text in [list.to_string(), format!("{:#}", json!({ "ports": list }))] {
        assert_eq!(alarms(&judged(text)), ["nvlink-switch-down switch_chip"]);
    }
}

#[test]
fn ufms_rows_are_told_from_nmx_ts_in_one_file() {
    let site = Site::new();
    let ufm = std::fs::read_to_string(repository("fuzz/seeds/readings-ufm.csv")).unwrap();
    site.write("both", ufm + &Answer::new(1_767_225_900_000).csv());
    let ran = site.run("check --verbose --from both").says("900 CRC-bearing errors");
    ran.says("1 switch, 1 adapter, 1 link");
    site.run("nvlink --from both").says("1296 links");
}

#[test]
fn a_switch_tray_that_is_not_ok_is_a_finding_and_joins_that_of_its_links() {
    let site = Site::new();
    site.write("sw03.json", r#"{"status": "OK", "status-led": "green", "issues": {}}"#);
    site.run("nvlink --from sw03.json").exits(0).says("the health of 1 switch tray");
    site.write("sw03.json", r#"{"status": "Fine", "status-led": "green"}"#);
    site.run("nvlink --from sw03.json").exits(3);
    site.write("sw03.json", r#"{"status": "Not OK", "issues": {"ASIC2": {"issue": "not OK"}}}"#);
    let alone = site.run("nvlink --json --from sw03.json").exits(1);
    assert_eq!(alarms(&alone), ["nvlink-switch-unhealthy -"]);
    site.write("nmxt", Answer::new(EARLIER).dead_chip(5).csv());
    let both = site.run("nvlink --json --from sw03.json nmxt");
    assert_eq!(alarms(&both), ["nvlink-switch-down switch_chip"]);
    both.says("switch tray sw03 is not healthy: ASIC2: not OK");
}

#[test]
fn a_partition_is_held_against_the_gpus_own_word() {
    let site = rack(|_, _| {});
    let with = |partitions: Value| {
        site.write(
            "sw01.json",
            format!("admin@sw01:~$ nv show sdn partition -o json\n{partitions:#}\n"),
        );
        site.run("nvlink --json --from nodes sw01.json")
    };
    let one =
        |id: &str, gpus: &str, health: &str| json!({id: {"num-gpus": gpus, "health": health}});
    with(one("32766", "72", "healthy")).exits(0).says("held against 72 GPUs");
    with(one("32766", "72", "unhealthy")).exits(2).says("nvlink-partition-unhealthy");
    with(one("32766", "72", "new word")).exits(3);
    with(one("32766", "68", "healthy")).exits(1).says("given by 72 GPUs, and its partition has 68");
    with(one("7", "72", "healthy")).exits(1).says("the switch lists no such partition");
    let places = (1..=17).flat_map(|tray| (1..=4).map(move |module| (tray, module)));
    let members = places.map(|(tray, module)| {
        (format!("1.{tray}.1.{module}"), json!({"uuid": guid(tray, module).to_string()}))
    });
    let ran =
        with(json!({"num-gpus": 68, "health": "healthy", "locations": Value::from_iter(members)}));
    assert_eq!(alarms(&ran), ["nvlink-partition-mismatch -"]);
    ran.says("sim0018: GPU 0 gives clique 32766, and that partition does not list it, and 3 more");
}

#[test]
fn nvml_gives_the_module_id_and_the_fabric_guid() {
    need!(nvml);
    let site = Site::new();
    site.node("n1").gb200(7).gpus("1.module=1 1.fabric_guid=0xe1d04a69816f16bc");
    let snapshot = site.on("n1", "collect").json();
    let gpus = &snapshot["readings"][1]["gpus"]["read"]["devices"];
    let ids =
        |gpu: &Value| ["module_id", "fabric_guid"].map(|it| gpu["platform"]["read"][it].clone());
    assert_eq!(ids(&gpus[1]), [json!(1), json!("0xe1d04a69816f16bc")]);
    assert_eq!(ids(&gpus[0]), [Value::Null, Value::Null]);
}

#[test]
fn nvidia_smis_text_gives_the_module_id_and_the_fabric_guid() {
    let site = Site::new();
    site.write(
        "n1",
        "==============NVSMI LOG==============\nGPU 00000008:01:00.0\n  Product Name : NVIDIA GB200\n  \
         Platform Info\n    Chassis Serial Number : 182\n    Module Id : 2\n    GPU Fabric GUID : 0xe1d04a69816f16bc\n",
    );
    site.run("collect --from n1").says(r#""module_id":2,"fabric_guid":"0xe1d04a69816f16bc""#);
}

#[test]
fn the_captures_of_the_switch_side_are_read_rightly() {
    let Some(corpus) = lab::corpus() else { return };
    let site = Site::new();
    let line = format!("--from {corpus}/nvswitch/nmxt-gb200-one-line.prom");
    let port = &site.run(&format!("collect {line}")).json()["nvswitch"]["ports"][0];
    assert_eq!([&port["end"]["port"], &port["far"]["port"]], [11, 71]);
    assert_eq!(["slot", "tray", "device"].map(|it| &port["place"][it]), [27, 17, 2]);
    let sample = &port["samples"][0];
    assert_eq!(sample["time"], "2026-06-20T22:19:14.087Z");
    assert_eq!([&sample["is_up"], &sample["symbol_errors"]], [&json!(true), &Value::Null]);
    assert_eq!(sample["last_down"]["remote_reason"], 4);
    site.run(&format!("nvlink --json {line}")).exits(3).says("no state for 17 of 18 links");
    let from = |file: &str| format!("nvlink --json --from {corpus}/nvswitch/nvue-{file}-MOCK.json");
    site.run(&from("system-health")).exits(1).says("FAN2/1: out of range");
    site.run(&from("sdn-partition")).exits(2).says("partition 2").says("partition 3");
    site.run(&from("interface")).exits(3);
    site.run(&format!("collect --from {corpus}/nvlink/smi-qx-gb200-580.xml"))
        .says(r#""module_id":2,"fabric_guid":"0x0000000000000001""#);
}

#[test]
fn record_says_that_it_keeps_no_telemetry_without_its_nodes() {
    let site = Site::new();
    site.write("nmxt", Answer::new(1_767_225_600_000).dead_chip(5).csv());
    site.run("record --history h.db --from nmxt").exits(3).says("telemetry was not recorded");
}

#[test]
fn a_drop_of_every_link_is_a_reset_if_the_gpus_counters_or_a_boot_show_one() {
    let dropped = |time| Answer::new(time).with(|it| it.tray == 3, |it| it.set("Link_Down", 4));
    let cleared = dropped(EARLIER + 300_000)
        .with(|it| it.tray == 3 && !it.is_at_switch, |it| it.set("Link_Down", 0));
    judged(Answer::new(EARLIER).csv() + &cleared.csv()).exits(0).says("as in a reset");

    // The nodes were read in the first minute of 2026.
    let read = 1_767_225_600_000;
    let site = rack(|_, _| {});
    site.write("nmxt", Answer::new(read - 1_800_000).csv() + &dropped(read - 600_000).csv());
    for (uptime_s, status) in [(1200, 0), (86_400, 3)] {
        site.sh(&format!(
            r#"jq '(.readings[] | select(.node == "sim0003") | .boot | values).uptime_s = {uptime_s}' nodes >booted"#
        ));
        site.run("nvlink --from booted nmxt").exits(status).says("as in a reset");
    }
}
