//! The folder of `bringup` keeps each run, and no run costs it another's results.

use crate::support::saved::AN_HOUR_LATER;
use crate::support::{Site, lab};

const RESULTS: &str = "cd rack; cksum topology.yaml topology.health.json snapshot.json report.html";
const LIVE: &str = "--no-mads --allow-busy -w 'sim[0001-0018]'";

/// A folder with the first rack, and the readings of the second.
fn site() -> Site {
    let site = Site::new();
    site.saved("first", r#"only_nodes(. <= "sim0018")"#);
    site.saved("second", &format!(r#"only_nodes(. > "sim0018") | {AN_HOUR_LATER}"#));
    site.run("bringup --from first --out rack").exits(0).says("kept this run as rack/runs/");
    site
}

/// For each of these snapshots, the number of nodes that it has read.
fn nodes_in(site: &Site, files: &str) -> Vec<u32> {
    let counts = site.sh(&format!("zcat -f {files} | jq '[.readings[].node] | unique | length'"));
    counts.exits(0).out.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn each_run_is_kept_as_it_was_read() {
    let site = site();
    site.run("bringup --from second --out rack").exits(0);
    site.run("bringup --from second --out rack").exits(0);
    assert_eq!(nodes_in(&site, "rack/runs/* rack/snapshot.json"), [18, 18, 18, 36]);
}

#[test]
fn a_folder_that_kept_no_runs_keeps_what_it_held() {
    let site = site();
    site.sh("rm -r rack/runs; cp rack/snapshot.json was").exits(0);
    site.run("bringup --from second --out rack --forget-health");
    site.sh("zcat rack/runs/0-earlier.json.gz | cmp - was").exits(0);
}

#[test]
fn two_runs_at_once_both_count() {
    let site = site();
    for _ in 0..5 {
        site.sh("rm -r rack; for run in first second; do
                     fabvet bringup --config /dev/null --from $run --out rack &
                 done; wait");
        assert_eq!(nodes_in(&site, "rack/runs/* rack/snapshot.json"), [18, 18, 36]);
        site.report("rack/report.html").says("36 of 36 nodes passed");
        site.report("rack/topology.yaml").says("sim[0001-0018]").says("sim[0019-0036]");
    }
}

#[test]
fn a_run_that_learns_nothing_replaces_nothing() {
    let site = site();
    let before = site.sh(RESULTS).out;
    site.saved("stopped", "only_first | .copies = [] | .interrupted = true");
    for (readings, why) in [
        (format!("{LIVE} --launcher 'false {{node}}'"), "reached no node"),
        (format!("{LIVE} --launcher 'false {{node}}' --from first"), "reached no node"),
        (format!("{LIVE} --launcher 'false {{node}}' --forget-health --accept-changes"), "no node"),
        ("--from stopped".into(), "stopped before it had a result"),
        ("--from demo/snapshot.json".into(), "Give another --out"),
    ] {
        site.run(&format!("bringup --out rack {readings}")).exits(3).says(why).never_says("wrote");
        assert_eq!(site.sh(RESULTS).out, before, "{readings}");
    }
    assert_eq!(nodes_in(&site, "rack/runs/*").len(), 6);
}

#[test]
fn a_run_that_meets_a_damaged_file_replaces_nothing_and_can_be_added_later() {
    for (file, damage) in [
        ("snapshot.json", "truncate -s 999"),
        ("snapshot.json", "truncate -s 0"),
        ("snapshot.json", "sed -i s,snapshot/1,snapshot/2,"),
        ("topology.yaml", "echo '- [' >>"),
    ] {
        let site = site();
        site.sh(&format!("cp rack/{file} whole; {damage} rack/{file}")).exits(0);
        let before = site.sh(RESULTS).out;
        let ran = site.run("bringup --json --from second --out rack").exits(3).says(file);
        assert_eq!(site.sh(RESULTS).out, before, "{damage}");

        let action = ran.finding("topology-not-written")["action"].as_str().unwrap().to_owned();
        site.sh(&format!("cp whole rack/{file}")).exits(0);
        site.run(action.rsplit_once(": fabvet ").unwrap().1).exits(0);
        assert_eq!(nodes_in(&site, "rack/snapshot.json"), [36]);
    }
}

#[test]
fn a_report_that_cannot_be_shown_is_still_saved() {
    let site = site();
    site.run("bringup --from second --out rack >/dev/full 2>/dev/full").exits(3);
    site.report("rack/report.html").says("36 of 36 nodes passed");
}

#[test]
fn results_that_have_nowhere_to_go_are_refused_before_any_node_is_reached() {
    let site = Site::new();
    site.script("bin/reach", "touch reached; exit 1");
    site.sh("touch file; mkdir -p taken/report.html blocked; touch blocked/runs").exits(0);
    for command in [
        "bringup --out file",
        "bringup --out /proc",
        "bringup --out taken",
        "bringup --out blocked",
        "bringup --out fine -o no/such/report",
        "probe bw --save no/such/file",
        "probe lat -o taken",
        "probe nvlink --save /proc/file",
        "probe nvlink -o no/such/report",
    ] {
        let nodes = "--no-mads --allow-busy -w n1,n2 --launcher 'reach {node}'";
        site.run(&format!("{command} {nodes}")).exits(3).says("cannot write");
        assert!(!site.path("reached").exists(), "{command}");
    }
}

#[test]
fn hup_saves_as_term_does_and_nohup_still_holds() {
    let site = Site::new();
    site.hosts(2, 2);
    site.script("bin/reach", "touch reached; cd $1; shift; exec \"$@\"");
    for (start, signal, interval, is_stopped) in
        [("", "TERM", "10m", true), ("", "HUP", "10m", true), ("nohup", "HUP", "3s", false)]
    {
        // The emulator catches every signal itself, so /proc shows none as ignored.
        if start == "nohup" && lab::is_emulated() {
            continue;
        }
        site.sh(&format!(
            "rm -rf reached out
             env --default-signal=HUP {start} fabvet bringup --config /dev/null --out out --no-mads --allow-busy \
                 -w n1,n2 --launcher 'reach {{node}}' --sysfs /proc/self/cwd/sys --nvml-lib /dev/null \
                 -D 10ms --interval {interval} >/dev/full 2>/dev/full & run=$!
             until [[ -e reached ]]; do sleep 0.05; done; sleep 1; kill -{signal} $run; wait $run"
        ))
        .exits(3);
        let interrupted = site.sh("zcat -f out/runs/* out/snapshot.json | jq .interrupted").out;
        assert_eq!(interrupted, format!("{is_stopped}\n").repeat(2), "{start} {signal}");
    }
}
