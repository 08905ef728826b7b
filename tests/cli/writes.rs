//! Runs at the same time, files that cannot be written, and runs that are stopped.

use crate::support::lab;
use crate::support::{Site, content};

fn two_racks() -> Site {
    let site = Site::new();
    site.saved("first", r#"only_nodes(. <= "sim0018")"#)
        .saved("second", r#"only_nodes(. > "sim0018")"#);
    site
}

#[test]
fn two_runs_at_once_lose_no_rack() {
    let site = two_racks();
    for _ in 0..10 {
        site.sh("rm -rf out; mkdir out; for rack in first second; do
                     fabvet topology --config /dev/null --from $rack -o out/t.yaml &
                 done; wait");
        let written = content(&site.read("out/t.yaml"));
        assert!(
            written.contains("sim[0001-0018]") && written.contains("sim[0019-0036]"),
            "{written}"
        );
        assert_eq!(site.sh("ls -A out").out, "t.health.json\nt.yaml\nt.yaml.bak\n");
    }
}

#[test]
fn a_health_file_that_cannot_be_written_is_status_3_and_keeps_the_old_topology() {
    let site = two_racks();
    site.run("topology --from first -o t.yaml").exits(0);
    let before = site.read("t.yaml");
    for obstacle in ["mkdir t.health.json", "ln -s /dev/full t.health.json"] {
        site.sh(&format!("rm -r t.health.json; {obstacle}")).exits(0);
        site.run("topology --from second -o t.yaml").exits(3).says("cannot write t.health.json");
        assert_eq!(site.read("t.yaml"), before);
    }
}

#[test]
fn a_backup_keeps_its_originals_mode_and_a_dangling_link_stays_a_link() {
    let site = two_racks();
    let ran = site.sh("umask 022; mkdir real links; ln -s ../real/t.yaml links/t.yaml
        write() { fabvet topology --config /dev/null --from $1 -o links/t.yaml 2>/dev/null; }
        write first; stat -c %F links/t.yaml; stat -c %a real/t.yaml
        chmod 600 real/t.yaml; write second; stat -c %a real/t.yaml links/t.yaml.bak");
    assert_eq!(ran.out, "symbolic link\n644\n600\n600\n");
}

#[test]
fn a_killed_write_leaves_no_temporary_file() {
    let site = two_racks();
    let killed =
        site.sh("mkdir out; ulimit -c 0 -f 1; exec fabvet collect --from first -o out/snapshot");
    assert_eq!(killed.code, None);
    assert_eq!(site.sh("ls -A out").out, "");
}

#[test]
fn no_child_of_a_launcher_outlives_a_stopped_or_timed_out_run() {
    let site = Site::new();
    site.script("bin/hang", "(trap '' TERM; exec sleep 600) & echo $! >child; wait");
    site.write("quick.toml", "[limits]\nconnect_timeout_s = 1\n");
    let cases = [
        ("check --config /dev/null", "kill -TERM $run"),
        ("check --config /dev/null", "kill -INT $run"),
        ("bringup --out out --allow-busy --no-mads --config /dev/null", "kill -TERM $run"),
        ("check --config quick.toml", ":"),
    ];
    for (command, end) in lab::quick_one_in(4, cases) {
        site.sh(&format!(
            "rm -f child; fabvet {command} -w n1 --launcher 'hang {{node}}' >/dev/null 2>&1 & run=$!
             until [[ -s child ]]; do sleep 0.05; done; {end}; wait $run
             for try in $(seq 100); do grep -qs ') [^Z]' /proc/$(<child)/stat || exit 0; sleep 0.05; done
             kill -KILL $(<child); echo '{command}: {end}'; exit 1"
        ))
        .exits(0);
    }
}
