//! What NVLink's Xids and nvlsm's lines say of a link, and of a whole rack. The lines are made up.

use std::ops::{Range, RangeInclusive};

use serde_json::json;

use crate::support::{Ran, Site, lab, list, text};

const GPUS: [&str; 4] = ["0008:01:00", "0009:01:00", "0018:01:00", "0019:01:00"];
const RACK: RangeInclusive<u32> = 1..=18;
const BAD_SIGNAL: u32 = 4;
const PEER_DISABLED: u32 = 33;
const BY_COMMAND: u32 = 15;

fn xid(gpu: usize, rest: &str) -> String {
    format!("NVRM: Xid (PCI:{}): {rest}\n", GPUS[gpu])
}

pub fn down(gpu: usize, link: u32, sub_code: u32) -> String {
    let word = sub_code << 20 | link << 13 | 0x1c6;
    xid(gpu, &format!("149, NETIR_LINK_EVT Fatal XC0 i0 Link {link:02} ({word:#010x} 0x00000000)"))
}

pub fn bit_errors(gpu: usize, link: u32) -> String {
    xid(
        gpu,
        &format!("149, NETIR_BER_EVENT Nonfatal XC0 i0 Link {link:02} (0x00080226 0x00000001)"),
    )
}

fn non_fatal(gpu: usize, contained: u32) -> String {
    xid(
        gpu,
        &format!("145, RLW_SRC_TRACK Nonfatal XC{contained} i0 Link 02 (0x040848e2 0x00000008)"),
    )
}

pub fn reset(to: &str) -> String {
    xid(1, &format!("154, GPU recovery action changed from 0x4 (Drain and Reset) to {to}"))
}

fn behind(prefix: &str, lines: &str) -> String {
    lines.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

fn syslog(trays: RangeInclusive<u32>, lines: impl Fn(u32) -> String) -> String {
    trays.map(|n| behind(&format!("Mar  3 10:00:00 sim{n:04} kernel: "), &lines(n))).collect()
}

fn on_every_gpu(links: Range<u32>, sub_code: u32) -> String {
    links.flat_map(|link| (0..4).map(move |gpu| down(gpu, link, sub_code))).collect()
}

/// A chip that died, with all that follows on a tray.
fn dead_chip(_tray: u32) -> String {
    non_fatal(0, 1) + &on_every_gpu(5..6, PEER_DISABLED) + &reset("0x1 (GPU Reset Required)")
}

fn nvlsm(tray: u32, chip: u32, ports: RangeInclusive<u32>) -> String {
    String::from_iter(ports.map(|port| {
        format!(
            "Mar 03 10:00:01 000001 [7F01] 0x02 -> osm_spst_rcv_process: Switch 0x020000000000{tray:02}{chip:02} \
             MF0;nvsw{tray}:N5400_LD/U{chip} port {port} (acp{port}) changed state from ACTIVE to DOWN\n"
        )
    }))
}

/// The answer, and each finding as "ID BLAME".
fn parts(ran: &Ran) -> String {
    let report = ran.json();
    let findings = list(&report["findings"])
        .map(|it| format!("; {} {}", text(&it["id"]), it["blame"].as_str().unwrap_or("-")));
    format!("{}{}", text(&report["triage"]["answer"]), String::from_iter(findings))
}

fn triage(log: &str) -> Ran {
    let site = Site::new();
    site.write("log", log);
    site.run("triage --json log")
}

const CHIP: &str = "not_a_cable; nvlink-switch-down switch_chip";
const HARMLESS: &str = "no_fabric_error";

#[test]
fn each_reason_for_a_link_down_has_its_own_answer_and_next_step() {
    for (sub_code, expected, next) in [
        (BAD_SIGNAL, "cable; triage-nvlink-signal -", "cartridge inspected"),
        (42, "cable; triage-nvlink-signal -", "firmware"),
        (PEER_DISABLED, "suspect; triage-nvlink-far-end -", "Replace nothing in this node"),
        (BY_COMMAND, "not_a_cable; triage-nvlink-software -", "change of partition"),
        (38, "not_a_cable; triage-nvlink-software -", "no further reset"),
        (0, "not_a_cable; triage-nvlink -", "usually fallout"),
        (63, "not_a_cable; triage-nvlink -", "reset the GPU"),
    ] {
        let ran = triage(&down(2, 8, sub_code)).exits(2).says(next);
        assert_eq!(parts(&ran.says(&format!("0018:01:00 link 8 (sub-code {sub_code})"))), expected);
    }
}

#[test]
fn a_line_that_a_terminal_wrapped_keeps_its_link_and_its_sub_code() {
    let line = behind("[  812.000001] ", &down(2, 8, BAD_SIGNAL));
    for width in [64, 72, 80, 90] {
        let (first, rest) = line.split_at(width);
        triage(&format!("{first}\n{rest}")).says("link 8 (sub-code 4)");
    }
}

#[test]
fn the_gpu_that_had_the_cause_is_named_and_not_the_first_with_fallout() {
    let ended = |gpu, by| xid(gpu, &format!("45, pid=7, Ch 00000002 caused by previous Xid {by}"));
    let fallout = syslog(1..=9, |_| non_fatal(0, 1) + &ended(0, 145) + &down(1, 3, 0));
    let fallout = fallout.replace("Link 03", "Link -1");
    for cause in [ended(3, 149), down(3, 7, BAD_SIGNAL) + &ended(3, 149)] {
        let report = triage(&(fallout.clone() + &syslog(10..=10, |_| cause.clone()))).json();
        let summaries = Vec::from_iter(list(&report["findings"]).map(|it| text(&it["summary"])));
        assert!(matches!(summaries[..], [only] if only.starts_with("sim0010: ")), "{summaries:?}");
        assert!(summaries[0].contains("on 0019:01:00"), "{summaries:?}");
    }
}

#[test]
fn a_non_fatal_line_is_harmless_until_it_repeats() {
    assert_eq!(parts(&triage(&non_fatal(0, 0))), HARMLESS);
    assert_eq!(parts(&triage(&(bit_errors(0, 3) + &bit_errors(1, 4)))), HARMLESS);
    triage(&non_fatal(0, 0).repeat(10)).exits(3).says("storm");
    let contained = triage(&syslog(RACK, |_| non_fatal(0, 1).repeat(5))).says("Replace nothing");
    assert_eq!(parts(&contained), "not_a_cable; triage-nvlink -");
    let repeated = triage(&bit_errors(0, 3).repeat(2)).says("0008:01:00 link 3");
    assert_eq!(parts(&repeated), "cable; triage-nvlink-ber -");
    for stamps in [
        ["Mar  3 10:00:00 n1 kernel: ", "Apr 13 10:00:00 n1 kernel: "],
        ["[ 9.000001] ", "[900000.000001] "],
    ] {
        let apart = stamps.map(|stamp| behind(stamp, &bit_errors(0, 3))).concat();
        assert_eq!(parts(&triage(&apart)), HARMLESS);
    }
}

#[test]
fn a_request_for_a_reset_is_never_lost() {
    let asked = reset("0x1 (GPU Reset Required)");
    assert_eq!(parts(&triage(&asked)), "not_a_cable; triage-gpu-reset -");
    assert_eq!(parts(&triage(&reset("0x0 (None)"))), HARMLESS);
    let log =
        syslog(1..=1, |_| down(0, 2, BAD_SIGNAL)) + &syslog(2..=4, |_| non_fatal(1, 1) + &asked);
    assert_eq!(
        parts(&triage(&log).says("a reboot on sim[0002-0004]")),
        "cable; triage-nvlink-signal -"
    );
}

#[test]
fn a_racks_logs_give_one_finding_and_one_row_for_a_chip_however_they_were_gathered() {
    let site = Site::new();
    site.write("syslog", syslog(RACK, dead_chip));
    let by_pdsh = RACK.map(|n| behind(&format!("sim{n:04}: [  812.000001] "), &dead_chip(n)));
    site.write("pdsh", String::from_iter(by_pdsh));
    for tray in RACK {
        site.write(&format!("dmesg{tray}"), dead_chip(tray));
    }
    let named = String::from_iter(RACK.map(|n| format!("sim{n:04}=dmesg{n} ")));
    for logs in ["syslog", "pdsh", &named, "dmesg*"] {
        let ran = site.run(&format!("triage --json {logs}")).exits(2);
        assert_eq!(parts(&ran.says("link 5 went down on 72 GPUs").never_says("reseat")), CHIP);
        let rows = site.run(&format!("triage --format csv {logs}")).rows();
        assert_eq!(
            Vec::from_iter(rows.iter().map(|row| &row["Device"])),
            ["probably switch tray 3"]
        );
    }
}

#[test]
fn each_pattern_in_a_racks_logs_is_its_part() {
    let tray = triage(&syslog(RACK, |_| on_every_gpu(4..6, 37)));
    assert_eq!(parts(&tray), "not_a_cable; nvlink-switch-down switch_tray");
    let cartridge = triage(&syslog(1..=9, |n| down(2, n, BAD_SIGNAL))).says("cartridge of GPU 2");
    assert_eq!(parts(&cartridge), "cable; nvlink-switch-down cartridge");
    let elsewhere = syslog(1..=9, |n| down(2, n, BAD_SIGNAL)).replace(GPUS[2], "0000:5d:00");
    triage(&elsewhere).says("cartridge of GPU 0000:5d:00");
    let erring = triage(&syslog(1..=9, |n| bit_errors(n as usize % 4, 5)));
    assert_eq!(parts(&erring), "not_a_cable; nvlink-switch-errors switch_chip");
    let all = triage(&syslog(RACK, |_| on_every_gpu(0..18, 37)));
    assert_eq!(parts(&all), "not_a_cable; nvlink-switch-down domain");
    let board = (0..8).map(|gpu| down(0, gpu, 37).replace(GPUS[0], &format!("0000:{gpu}a:00")));
    let board = String::from_iter(board);
    assert_eq!(parts(&triage(&syslog(1..=1, |_| board.clone())).says("board's own")), CHIP);
}

#[test]
fn silent_trays_do_not_clear_a_switch_and_a_second_fault_is_kept() {
    assert_eq!(parts(&triage(&syslog(1..=3, dead_chip))), CHIP);
    assert_eq!(parts(&triage(&syslog(1..=1, dead_chip)).says("Too few trays")), CHIP);
    let log = syslog(RACK, dead_chip) + &syslog(7..=7, |_| down(1, 12, BAD_SIGNAL));
    let ran = triage(&log).says("sim0007: lost an NVLink to a bad signal on 0009:01:00 link 12");
    assert_eq!(parts(&ran), format!("{CHIP}; triage-nvlink-signal -"));
}

#[test]
fn chance_other_racks_other_months_and_a_planned_reset_are_no_switch() {
    let one = |n: u32| down(n as usize % 4, 5, BAD_SIGNAL);
    let of_racks = (1..=6).map(|n| behind(&format!("r{n}n1 kernel: "), &one(n)));
    let of_months =
        (1..=6).map(|n| behind(&format!("2026-0{n}-01T00:00:00Z n{n} kernel: "), &one(n)));
    let planned = syslog(RACK, |_| on_every_gpu(0..18, BY_COMMAND));
    assert_eq!(parts(&triage(&planned)), "not_a_cable; triage-nvlink-software -");
    for log in [syslog(1..=2, one), of_racks.collect(), of_months.collect()] {
        triage(&log).exits(2).never_says("nvlink-switch");
    }
}

#[test]
fn nvlsm_names_the_switch_tray_and_a_tray_that_reboots_is_none() {
    let site = Site::new();
    let rebooted = String::from_iter((0..18).map(|n| nvlsm(n / 2, n % 2 + 1, 9..=12)));
    site.write("nvlsm", rebooted.clone() + &nvlsm(6, 1, 1..=72));
    assert_eq!(parts(&site.run("triage --json nvlsm").says("72 ports of its chip U1")), CHIP);
    assert_eq!(site.run("triage --format csv nvlsm").rows()[0]["Device"], "switch tray nvsw6");
    site.write("syslog", syslog(RACK, dead_chip));
    assert_eq!(parts(&site.run("triage --json syslog nvlsm").says("Start with nvsw6")), CHIP);
    let both = triage(&(nvlsm(6, 1, 1..=72) + &nvlsm(6, 2, 1..=72)));
    assert_eq!(parts(&both), "not_a_cable; nvlink-switch-down switch_tray");
    triage(&rebooted).exits(3).says("no switch stands out");
    triage(&nvlsm(6, 1, 61..=61).replace("acp61", "sw7p1s1")).exits(3).says("trunk");
}

#[test]
fn logs_and_readings_of_the_same_part_are_one_answer() {
    let site = Site::new();
    site.saved("sound", ".");
    site.write("log", syslog(RACK, dead_chip));
    site.write("one", syslog(3..=3, |_| down(0, 5, PEER_DISABLED)));
    // The trays that are read, and the GPUs of each whose link is still down.
    for (last_read, gpus, log) in [
        ("sim0036", 4, "log"),
        ("sim0036", 4, "one"),
        ("sim0001", 4, "log"),
        ("sim0001", 1, "log"),
        ("sim0036", 0, "log"),
    ] {
        let mut snapshot = site.snapshot("sound");
        for gpu in snapshot.last_gpus(|node| node <= "sim0018") {
            if gpu["index"].as_u64() < Some(gpus) {
                gpu["links"]["read"]["state"][5] = json!(0);
            }
        }
        snapshot.keep_nodes(|node| node <= last_read);
        snapshot.save(&site, "sick");
        let ran = site.run(&format!("triage --json {log} --from sick")).says("sim[0001-0018]: ");
        assert_eq!(
            parts(&ran.says("switch tray 3 of chassis SIMULATED0001")),
            CHIP,
            "{last_read} {gpus}"
        );
    }
}

#[test]
fn the_readings_of_a_rack_outweigh_the_log_of_one_tray() {
    let site = Site::new();
    site.saved("sound", ".");
    site.write("log", syslog(3..=3, |_| on_every_gpu(5..6, BAD_SIGNAL)));
    let mut snapshot = site.snapshot("sound");
    for gpu in snapshot.last_gpus(|node| node == "sim0003") {
        gpu["links"]["read"]["state"][5] = json!(0);
    }
    snapshot.save(&site, "sick");
    assert_eq!(parts(&site.run("triage --json log --from sick")), "not_a_cable; nvlink-down -");
}

#[test]
fn bit_errors_are_listed_but_do_not_explain_a_failed_send() {
    let failed = crate::triage::completion("sim0001", "sim0002", 12, "");
    let ran = triage(&(syslog(1..=1, |_| bit_errors(0, 3).repeat(3)) + &failed));
    let ran = ran.says("between sim0001 and sim0002");
    assert_eq!(parts(&ran), "cannot_tell; triage-cannot-tell -; triage-nvlink-ber -");
}

#[test]
fn the_public_xid_logs_get_their_readings() {
    let Some(corpus) = lab::corpus() else { return };
    for (name, expected, words) in [
        (
            "xid145-149-gb200",
            "cable; triage-nvlink-signal -",
            "0008:01:00 link 8 and 0018:01:00 link 9 (sub-code 4)",
        ),
        (
            "xid149-peer-disabled",
            "suspect; triage-nvlink-far-end -",
            "0008:01:00 links 1, 14 and 0009:01:00 links 0, 1, 15 (sub-code 33)",
        ),
    ] {
        let ran = Site::new().run(&format!("triage --json {corpus}/logs/{name}.log")).exits(2);
        assert_eq!(parts(&ran.says(words)), expected);
    }
}

#[test]
fn a_few_stray_links_on_the_same_gpu_of_their_trays_are_no_cartridge() {
    triage(&syslog(1..=3, |n| down(0, 4 * n, BAD_SIGNAL))).exits(2).never_says("nvlink-switch");
    let same_link = triage(&syslog(1..=3, |_| down(0, 5, BAD_SIGNAL)));
    assert_eq!(parts(&same_link), "cable; nvlink-switch-down cartridge");
}

#[test]
fn logs_alone_guess_the_switch_trays_number() {
    triage(&syslog(RACK, dead_chip)).says("a switch chip: probably switch tray 3");
}

#[test]
fn a_few_trays_that_lose_every_link_do_not_speak_for_the_switch_trays() {
    let cut_off = |trays| triage(&syslog(trays, |_| on_every_gpu(0..18, PEER_DISABLED)));
    for trays in [1..=3, 5..=12] {
        let ran = cut_off(trays).exits(2).never_says("nvlink-switch");
        assert!(parts(&ran).starts_with("suspect; triage-nvlink-far-end -"), "{}", parts(&ran));
    }
    for trays in [1..=9, RACK] {
        assert_eq!(parts(&cut_off(trays)), "not_a_cable; nvlink-switch-down domain");
    }
}
