//! `triage` after the job has died, and its links have gone quiet.

use crate::need;
use crate::support::cluster::cluster;
use crate::support::{Ran, Site, lab, ports, text};
use crate::triage::completion;

/// The answer, then the first finding's id, confidence and first port.
pub fn verdict(ran: &Ran) -> String {
    let report = ran.json();
    let first = &report["findings"][0];
    let words = [
        &report["triage"]["answer"],
        &first["id"],
        &first["confidence"],
        &first["ports"][0]["name"],
    ];
    Vec::from_iter(words.into_iter().filter(|word| !word.is_null()).map(text)).join(" ")
}

#[test]
fn under_slurm_the_cable_is_named_an_hour_later_from_the_history_or_the_state() {
    need!(cluster_lab);
    let site = Site::new();
    for n in 1..=3 {
        site.node(&format!("node{n}")).rails(2);
    }
    site.write("line", completion("node2", "10.77.0.1", 12, "hca mlx5_1"));
    let counter = "node2/sys/class/infiniband/mlx5_1/ports/1/counters/port_rcv_errors";
    site.script("job", &format!("sleep 1; echo 700 >{counter}; sleep 1; cat line; exit 1"));
    site.write("with-history", "history = \"h\"");
    site.write("with-state", "state_dir = \"/run/local/state\"");
    // Everything then runs an hour ahead of the job, with the same counters.
    cluster(
        &site,
        3,
        r#"look() {
               fabvet --config with-history record -w 'node[1-3]'
               for node in node1 node2 node3; do ssh $node "$(which fabvet) --config $PWD/with-state health-check" || true; done
           } >/dev/null
           look
           job=$(sbatch --parsable -w 'node[1-2]' job)
           until_true "scontrol show job $job | grep -q JobState=FAILED"
           look; look
           later() { FAKETIME=+1h FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) "$@"; }
           later fabvet --config with-history record -w 'node[1-3]'
           for settings in with-history with-state /dev/null; do
               later fabvet --config $settings --json triage --job $job >"$(basename $settings).json" || true
           done
           lab-node kill node2 sshd
           later fabvet --config with-history --json triage --job $job >dead.json || true"#,
    );
    for report in ["with-history.json", "with-state.json", "dead.json"] {
        let ran = site.report(report).says("700 CRC-bearing errors");
        assert_eq!(verdict(&ran), "cable ib-crc-errors high node2 mlx5_1", "{report}");
    }
    assert_eq!(verdict(&site.report("null.json")), "cable ib-lifetime-errors low node2 mlx5_1");
}

/// Job 7 ran on four nodes from 02:00 to 03:30 of the first day. The readings are hourly.
fn job_site(hours: u32, change: &str) -> Site {
    let site = Site::new();
    site.series("series", hours, 60, change);
    site.write("slurm-7.out", completion("sim0003", "198.18.0.19", 12, "hca mlx5_1"));
    site.script(
        "bin/scontrol",
        "printf '   StartTime=%s EndTime=%s Deadline=N/A\\n   NodeList=sim[0003-0004,0019-0020]\\n   WorkDir=%s\\n' \\
            $(date -d 2026-01-01T02:00Z +%s) $(date -d 2026-01-01T03:30Z +%s) $PWD",
    );
    site
}

fn after_the_fact(hours: u32, change: &str) -> Ran {
    let site = job_site(hours, change);
    site.run("record --history h --from series").exits(0);
    site.run(&format!("triage --json --job 7 --history h --from series/{:03}", hours - 1))
}

pub fn burst(node: &str, adapter: &str, count: u32, hour: u32) -> String {
    format!(
        r#"on_host("{node}"; "{adapter}"; "port_rcv_errors"; if $n >= {hour} then {count} else 0 end)"#
    )
}

#[test]
fn what_rose_while_the_job_ran_outranks_more_errors_before_and_after() {
    let during = burst("sim0019", "mlx5_1", 200, 3);
    let before = burst("sim0003", "mlx5_1", 5000, 1);
    let elsewhere = burst("sim0030", "mlx5_1", 9000, 3);
    let ran = after_the_fact(40, &format!("{during} | {before} | {elsewhere}"));
    assert_eq!(verdict(&ran), "cable ib-crc-errors high sim0019 mlx5_1");
    let after = burst("sim0003", "mlx5_1", 5000, 7);
    assert_eq!(
        verdict(&after_the_fact(9, &format!("{during} | {after}"))),
        "cable ib-crc-errors high sim0019 mlx5_1"
    );
    assert_eq!(verdict(&after_the_fact(9, &before)), "cable ib-crc-errors low sim0003 mlx5_1");
    assert_eq!(
        verdict(&after_the_fact(9, &burst("sim0003", "mlx5_1", 2, 3))),
        "cable ib-crc-errors medium sim0003 mlx5_1"
    );
}

#[test]
fn a_flap_and_an_uplink_are_found_and_an_old_total_is_no_suspect() {
    let flap = r#"count("sim-leaf-01-1"; 3; "link_downed"; if $n > 3 then 1 else 0 end)"#;
    assert_eq!(verdict(&after_the_fact(30, flap)), "cable ib-link-flap high sim0003 mlx5_1");
    let uplink = r#"crc("sim-leaf-01-1"; 34; if $n > 2 then 900 else 0 end)"#;
    assert_eq!(verdict(&after_the_fact(9, uplink)), "cable ib-crc-errors medium sim-leaf-01-1");
    let old = after_the_fact(9, &burst("sim0003", "mlx5_1", 700, 0));
    assert_eq!(verdict(&old.never_says("--interval")), "cannot_tell triage-cannot-tell low");
}

#[test]
fn with_no_baseline_a_large_total_on_the_named_port_is_a_weak_suspect() {
    let with = |adapter, total, files| {
        let site = job_site(6, &burst("sim0003", adapter, total, 0));
        verdict(&site.run(&format!("triage --json --job 7 --from series/{files}")))
    };
    for (total, files) in [(700, "005"), (700, "00[45]"), (7000, "005")] {
        assert_eq!(with("mlx5_1", total, files), "cable ib-lifetime-errors low sim0003 mlx5_1");
    }
    for (adapter, total, files) in
        [("mlx5_1", 20, "005"), ("mlx5_2", 700, "005"), ("mlx5_1", 700, "00[15]")]
    {
        assert_eq!(with(adapter, total, files), "cannot_tell triage-cannot-tell low");
    }
}

#[test]
fn the_snapshots_around_the_job_are_picked_from_the_folder() {
    let site = job_site(9, &burst("sim0003", "mlx5_1", 700, 3));
    site.sh("for n in $(seq 0 8); do mv series/00$n series/$n.json; touch -d 2026-01-01T0$n:00Z series/$n.json; done").exits(0);
    site.write("fabvet.toml", "snapshot_dir = \"series\"");
    assert_eq!(
        verdict(&site.run("triage --json --job 7")),
        "cable ib-crc-errors high sim0003 mlx5_1"
    );
}

#[test]
fn a_cable_that_has_been_repaired_since_is_named_as_that() {
    let site = job_site(9, &burst("sim0003", "mlx5_1", 700, 3));
    site.run("record --history h --from series --repaired sim0003:mlx5_1").exits(0);
    let ran = site.run("triage --job 7 --history h --from series/008").exits(2);
    ran.says("It was repaired at 2026-01-01T08:00:00Z").never_says("reseat");
}

#[test]
fn a_replaced_adapter_does_not_pass_the_blame_to_the_peer() {
    let old = r#"on_host("sim0003"; "mlx5_1"; "port_rcv_errors"; if $n == 3 or $n == 4 then 700 else 0 end)"#;
    for readings in [".", "only_hosts"] {
        let site =
            job_site(7, &format!("{readings} | {old} | {}", burst("sim0019", "mlx5_1", 2, 3)));
        site.sh("sed -i s/0x0200000100000009/0x0200000100ffff01/g series/00[56]").exits(0);
        site.run("record --history h --from series").exits(0);
        let ran = site
            .run("triage --json --job 7 --history h --from series/006")
            .says("It was repaired at");
        assert_eq!(verdict(&ran), "cable ib-crc-errors high sim0003 mlx5_1");
    }
}

#[test]
fn errors_since_a_boot_are_counted_by_the_history() {
    let boot = r#"if $n > 2 then (.readings[] | select(.boot and .node == "sim0003")).boot.id = "again" else . end"#;
    let ran =
        after_the_fact(6, &format!("only_hosts | {boot} | {}", burst("sim0003", "mlx5_1", 700, 3)));
    assert_eq!(verdict(&ran), "cable ib-crc-errors high sim0003 mlx5_1");
}

#[test]
fn a_reading_from_before_a_pause_does_not_date_later_errors() {
    let site = job_site(
        201,
        &format!(
            "select($n < 3 or $n > 196) | only_hosts | {}",
            burst("sim0003", "mlx5_1", 700, 199)
        ),
    );
    site.run("record --history h --from series/00[0-2]").exits(0);
    for reading in ["003", "004", "005", "006"] {
        site.run(&format!("record --history h --from series/{reading}")).exits(0);
    }
    site.write("job.log", format!("[2026-01-01T03:00:00Z] {}", site.read("slurm-7.out")));
    site.run("triage job.log --history h").says("long after the job").never_says("CABLE:");
}

#[test]
fn beside_files_the_jobs_nodes_are_read_and_not_this_one() {
    let site = job_site(2, ".");
    site.script("bin/ssh", "echo \"$*\" >>calls; exit 255");
    site.node("login").rails(1);
    site.set_clock("2026-01-03 00:00");
    let ran = site.run("triage --json --job 7 --from series/001 --sysfs login/sys");
    let report = ran.json();
    assert!(site.read("calls").contains("sim0019") && report["coverage"]["nodes"] == 36);
    assert!(report["triage"]["readings_age_s"].as_f64() > Some(86_400.0));
    assert_eq!(report["triage"]["readings_after_failure"], false);
}

#[test]
fn node_takes_a_switch_or_a_link_and_reaches_out_to_neither() {
    let site =
        job_site(2, r#"crc("sim-spine-01"; 5; 400 * $n) | crc("sim-leaf-01-1"; 3; 400 * $n)"#);
    site.script("bin/ssh", "touch called; exit 255");
    site.run("record --history h --from series").exits(0);
    site.set_clock("2026-01-03 00:00");
    site.run("triage --node sim-leaf-02-3 --history h").exits(3).says("input-stale");
    site.write("fabvet.toml", "[limits]\nreading_age_hours = 1e6\n");
    for readings in ["--from series", "--history h"] {
        let ask = |name| site.run(&format!("triage --json --node {name} {readings}"));
        for name in ["sim-spine-01", "sim-leaf-02-0:33"] {
            let finding = ask(name).exits(2).finding("ib-crc-errors");
            assert_eq!(ports(&finding), ["sim-leaf-02-0/33", "sim-spine-01/5"]);
        }
        assert_eq!(verdict(&ask("sim-leaf-02-3").exits(0)), "no_fabric_error triage-elsewhere");
    }
    assert!(!site.path("called").exists());
    site.run("triage --node 'MF0;leaf:U1' --from series")
        .exits(3)
        .says("no switch or link of that name");
    site.run("triage --node sim-spine-9 --from series").exits(3).says("For a switch, add --sweep");
}

const UPLINK_DURING: &str = r#"crc("sim-leaf-01-1"; 34; if $n > 2 then 900 else 0 end)"#;

#[test]
fn errors_on_the_way_while_the_job_ran_outrank_later_ones_on_the_named_port() {
    for hour in lab::quick_one_in(3, [5, 7, 13]) {
        let later = burst("sim0003", "mlx5_1", 5000, hour);
        let ran = after_the_fact(14, &format!("{UPLINK_DURING} | {later}"));
        assert_eq!(verdict(&ran), "cable ib-crc-errors medium sim-leaf-01-1", "hour {hour}");
    }
}

#[test]
fn the_later_errors_began_the_less_they_explain() {
    let from = |hour| after_the_fact(14, &burst("sim0003", "mlx5_1", 5000, hour));
    assert_eq!(verdict(&from(5)), "cable ib-crc-errors high sim0003 mlx5_1");
    assert_eq!(verdict(&from(7)), "cable ib-crc-errors low sim0003 mlx5_1");
    let ran = from(13).exits(3).says("long after the job had failed, and is not its cause");
    assert_eq!(verdict(&ran.never_says("no fault since")), "cannot_tell triage-cannot-tell low");
}

#[test]
fn errors_long_after_are_no_cause_without_a_history_either() {
    let site = job_site(14, &burst("sim0003", "mlx5_1", 5000, 13));
    let ran = site.run("triage --json --job 7 --from series/01[23]").says("is not its cause");
    assert_eq!(verdict(&ran), "cannot_tell triage-cannot-tell low");
}

#[test]
fn errors_long_before_are_no_cause_once_later_readings_show_that_they_stopped() {
    let site = job_site(14, &burst("sim0003", "mlx5_1", 5000, 1));
    site.write("log", format!("[2026-01-01T12:30:00Z] {}", site.read("slurm-7.out")));
    let with = |files| verdict(&site.run(&format!("triage --json log --from {files}")));
    assert_eq!(with("series"), "cannot_tell triage-cannot-tell low");
    assert_eq!(with("series/00[01]"), "cable ib-crc-errors medium sim0003 mlx5_1");
}

#[test]
fn a_link_that_went_down_long_after_the_job_did_not_end_it() {
    let from = |hour| {
        let down = r#"unplug("sim-leaf-01-1"; 3)"#;
        verdict(&after_the_fact(
            14,
            &format!("only_sweeps | if $n >= {hour} then {down} else . end"),
        ))
    };
    assert!(from(4).starts_with("cable ib-port-down"), "{}", from(4));
    assert_eq!(from(12), "cannot_tell triage-cannot-tell low");
}
