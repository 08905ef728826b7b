//! `sweep --phy` under ibsim, which offers no registers, and registers in the history.

use crate::need;
use crate::support::Site;

#[test]
fn switches_without_the_class_are_not_checked_and_raise_nothing() {
    need!(ibsim);
    let site = Site::new().two_racks();
    site.write("keys", "0x5ec2e7\n");
    site.subnet(
        "",
        "save plain collect --sweep; save more collect --sweep --phy --vendor-key-file keys",
    );
    // Under ibsim, OpenSM stops answering once its host has had any vendor's datagram, as from vendstat.
    site.subnet("", "save report sweep --phy");
    let sent = |file| {
        site.report(file).json()["subnets"][0]["sweep"]["datagrams"]["sent"].as_u64().unwrap()
    };
    assert_eq!(sent("more") - sent("plain"), 144 + 12, "one query for each device");
    assert!(!site.read("more").contains("5ec2e7"));
    site.report("report").finds(&[]).says("the registers of 800 ports");
}

#[test]
fn the_history_keeps_an_uplinks_module_error_rate_and_icrc_errors() {
    let site = Site::new();
    let readings = [("A1", "1e-16", 0), ("A1", "3e-12", 40), ("B2", "1e-17", 40)];
    for (day, (serial, rate, icrc)) in (1..).zip(readings) {
        site.saved("day", &format!(
            r#".readings = [] | .probes = [] | .subnets |= [.[0] | .sweep.time = "2025-12-0{day}T00:00:00Z"]
            | (.subnets[].devices[] | select(.description == "sim-leaf-01-0").ports[] | select(.number == 34)).phy
                = {{read: {{serial: "{serial}", effective_ber: {rate}, icrc_errors: {{read: {icrc}}}}}}}"#
        ));
        site.run("record --history h.db --from day").exits(0);
        // A sweep without registers between them loses nothing.
        site.sh(r#"jq 'del(.subnets[].devices[].ports[].phy) | .subnets[].sweep.time |= sub("T00"; "T12")' day >plain"#).exits(0);
        site.run("record --history h.db --from plain").exits(0);
    }
    let ran = site.run("history sim-leaf-01-0:34 --history h.db");
    let ran = ran.says("40 ICRC errors").says("module A1 replaced by B2");
    ran.says("effective BER from 1e-15 or less to about 1e-12");
}

#[test]
fn of_sweeps_given_together_a_rate_of_unknown_length_and_a_shortened_serial_end_nothing() {
    let site = Site::new();
    for (name, time, phy) in [
        ("bad", "01:00", r#"effective_ber: 1e-8, serial: "MT2314XZ0042""#),
        ("soon", "01:01", r#"effective_ber: 1e-17, serial: "MT2314XZ""#),
        ("then", "01:30", r#"effective_ber: 1e-17, serial: "MT2314XZ0042""#),
        ("worse", "01:40", r#"effective_ber: 1e-9, serial: "MT2314XZ0042""#),
        ("late", "03:06", r#"effective_ber: 1e-17, serial: "MT2314XZ0043""#),
    ] {
        site.saved(
            name,
            &format!(
                r#"only_sweeps | only_first | at("2026-01-01T{time}:00Z")
            | (last_sweep | swept("sim-leaf-01-0"; 34)).phy = {{read: {{{phy}}}}}"#
            ),
        );
    }
    site.saved("plain", r#"only_sweeps | only_first | at("2026-01-01T04:00:00Z")"#);
    for (files, count) in [
        ("bad soon", 1),
        ("bad soon then", 1),
        ("bad soon plain", 1),
        ("bad worse", 1),
        ("bad late", 0),
    ] {
        let report = site.run(&format!("sweep --json --from {files}")).json();
        let findings = report["findings"].as_array().unwrap().iter();
        assert_eq!(findings.filter(|it| it["id"] == "ib-phy-ber").count(), count, "{files}");
    }
    site.run("record --history h --from bad soon then late").exits(0);
    assert_eq!(
        site.sql("h", "SELECT now FROM events WHERE kind = 'module'").trim(),
        "MT2314XZ0043"
    );
}

#[test]
fn a_good_rate_of_unknown_length_ends_a_bad_one_only_once_the_minutes_have_passed() {
    let site = Site::new();
    site.saved("first", "only_sweeps | only_first");
    for file in ["h", "counted"] {
        site.run(&format!("record --history {file} --from first")).exits(0);
    }
    for (file, time, phy, is_open) in [
        ("h", "01:00", "effective_ber: 1e-8", true),
        ("h", "01:01", "effective_ber: 1e-17", true),
        ("h", "03:00", "effective_ber: 1e-17", true),
        ("h", "03:06", "effective_ber: 1e-17", false),
        ("counted", "01:00", "effective_ber: 1e-8", true),
        ("counted", "01:01", "effective_ber: 1e-17, minutes_counted: 9000", false),
    ] {
        let name = format!("{file}{}", time.replace(':', ""));
        site.saved(
            &name,
            &format!(
                r#"only_sweeps | only_first | at("2026-01-01T{time}:00Z")
            | (last_sweep | swept("sim-leaf-01-0"; 34)).phy = {{read: {{{phy}}}}}"#
            ),
        );
        site.run(&format!("record --history {file} --from {name}")).exits(0);
        let ran = site.run(&format!("history --json --history {file}"));
        assert_eq!(ran.out.contains("ib-phy-ber"), is_open, "{name}");
    }
}

#[test]
fn a_later_sweep_ends_a_bad_error_rate_only_if_it_reads_that_ports_registers() {
    let site = Site::new();
    let sweep = |name, hour, port, rate| {
        site.saved(name, &format!(
            r#"only_sweeps | only_first | at("2026-01-01T0{hour}:00:00Z")
            | (last_sweep | swept("sim-leaf-01-0"; {port})).phy = {{read: {{effective_ber: {rate}}}}}"#
        ));
    };
    sweep("bad", 1, 34, "1e-8");
    sweep("other-port", 2, 35, "1e-17");
    sweep("sound", 3, 34, "1e-17, minutes_counted: 9000");
    site.saved("plain", r#"only_sweeps | only_first | at("2026-01-01T04:00:00Z")"#);
    for (later, is_open) in
        [("plain", true), ("other-port", true), ("sound", false), ("sound plain", false)]
    {
        let ran = site.run(&format!("sweep --json --from bad {later}"));
        assert_eq!(ran.out.contains("ib-phy-ber"), is_open, "{later}");
    }
}
