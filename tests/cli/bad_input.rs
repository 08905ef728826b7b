//! Bad files, settings and calls, and writes that fail.

use crate::need;
use crate::support::dump::Dump;
use crate::support::{Ran, Site};

#[track_caller]
fn one_message(ran: Ran, words: &str) {
    let ran = ran.exits(3).says(words);
    assert!(ran.out.is_empty() && ran.err.lines().count() == 1, "{ran:?}");
}

fn dump() -> String {
    Dump::default().host("n1", &["leaf"]).host("n2", &["leaf"]).text()
}

#[test]
fn a_bad_file_gets_one_message_with_its_name_line_and_cause() {
    let site = Site::new();
    site.hosts(1, 1);
    let snapshot = site.run("collect --from n1").out;
    let dump = dump();
    for (content, words) in [
        ("", "line 1: the file is empty"),
        ("\nDear all,\n", "line 2: unrecognised content \"Dear all,\""),
        ("C\0A\0 \0", "line 1: it holds NUL bytes, so it is binary or UTF-16"),
        ("<nvidia_smi_log>\n<gpu>\n", "line 2: the XML is cut off"),
        ("<nvidia_smi_log>\n<gpu>\n</nvidia_smi_log>", "line 3: bad XML"),
        (&snapshot[..snapshot.len() / 2], "line 1: the snapshot is cut off"),
        (
            &snapshot.replace("snapshot/1", "snapshot/2"),
            "line 1: the format fabvet.snapshot/2 is newer",
        ),
        (
            "{\n\"schema\": \"fabvet.snapshot/7\", \"other\": 1}",
            "line 2: the format fabvet.snapshot/7 is newer",
        ),
        (&dump[..dump.len() - 20], &format!("line {}: cut-off", dump.lines().count())),
        (&dump[..dump.rfind("vendid").unwrap()], "line"),
    ] {
        site.write("input", content);
        one_message(site.run("check --from input"), &format!("input: {words}"));
    }
    one_message(site.run("topology --from absent"), "absent: No such file");
    site.run("collect --from n1 -o whole.gz && head -c 99 whole.gz >cut.gz").exits(0);
    one_message(site.run("check --from cut.gz"), "cut.gz: the gzip data is cut off");
}

#[test]
fn one_bad_file_among_many_is_a_gap() {
    let site = Site::new();
    site.hosts(2, 1);
    site.node("n2").down("mlx5_0");
    site.write("n3.xml", "<nvidia_smi_log>");
    let ran = site.run("check --json --from n1 n2 n3.xml");
    ran.finds(&["critical ib-port-down n2", "unknown input-unreadable n3"]).says("2 of 3 nodes");
}

#[test]
fn a_wrong_setting_gets_one_message_with_its_line() {
    let site = Site::new();
    for (settings, words) in [
        ("\n[limits]\nlatency = 3", "line 3: there is no limit \"latency\""),
        ("[limits]\nlatency_us = \"low\"", "line 2: invalid type"),
        ("[limits]\nread_timeout_s = nan", "line 2: read_timeout_s must be from 0"),
        ("[limits]\nread_timeout_s = \"3x\"", "line 2: read_timeout_s must be a number, or a time"),
        ("[limits]\nread_timeout_s = \"3d\"", "line 2: read_timeout_s must be from 0"),
        ("[limits]\nfan_out = \"3d\"", "line 2: invalid type"),
        ("[severity]\nib-dwon = \"info\"", "line 2: there is no finding"),
        ("[[expect]]\nnodes = \"n[2-1]\"", "line 2: bad hostlist"),
        ("[[expect]]\ngpu = 4", "line 2: unknown field `gpu`"),
        ("block_size = 0", "line 1: block_size must be"),
        ("[limits", "line 1:"),
    ] {
        site.write("fabvet.toml", settings);
        one_message(site.run("config"), &format!("fabvet.toml: {words}"));
    }
}

#[test]
fn a_limit_that_is_a_time_takes_a_unit() {
    let site = Site::new();
    site.write("fabvet.toml", "[limits]\nquiet_period_hours = \"3d\"\nboot_grace_s = \"1h5m\"\n");
    site.run("config").exits(0).says("quiet_period_hours = 72").says("boot_grace_s = 3900");
}

#[test]
fn a_wrong_call_is_status_3_and_starts_nothing() {
    let site = Site::new();
    for (arguments, words) in [
        ("check -w 'n[1-'", "not closed"),
        ("check -w 'n[1-99999999999]'", "more than 65536"),
        ("check --nodes=-oProxyCommand=x", "not a node name"),
        ("check -w 'n1;touch pwned'", "not a node name"),
        ("check -w n1 --launcher rsh", "{node}"),
        ("probe bw --size 0", "give a size"),
        ("explain nothing", "there is no finding"),
        ("chekc", "check"),
    ] {
        site.run(arguments).exits(3).says(words);
    }
}

#[test]
fn a_full_disk_leaves_the_old_file() {
    need!(namespaces);
    let site = Site::new();
    site.write("dump", dump());
    site.script("steps", "mkdir small && mount -t tmpfs -o size=64k tmpfs small || exit
        for command in topology collect; do fabvet $command --from dump -o small/$command; done 2>/dev/null
        cp -r small before
        cat /dev/zero >small/filler 2>/dev/null
        for command in topology collect; do
            fabvet $command --from dump -o small/$command
            echo status $?
        done
        rm small/filler && diff -r before small");
    let ran = site.sh("unshare --map-root-user --mount ./steps").exits(0).says("No space left");
    assert_eq!(ran.out, "status 3\nstatus 3\n");
}

#[test]
fn a_read_only_folder_leaves_the_old_files() {
    need!(namespaces);
    let site = Site::new();
    site.run("demo --racks 1 --out out").exits(0);
    site.script("steps", "cp -r out before; mount --bind -o ro out out || exit
        for arguments in 'demo --out out' 'check --format prometheus -o out/report.html --from before/snapshot.json'; do
            fabvet --config /dev/null $arguments >/dev/null; echo status $?
        done
        diff -r before out");
    assert_eq!(
        site.sh("unshare --map-root-user --mount ./steps").exits(0).says("Read-only").out,
        "status 3\nstatus 3\n"
    );
}

#[test]
fn a_kill_in_mid_write_leaves_the_old_file() {
    let site = Site::new();
    site.run("demo --racks 1 --out out").exits(0);
    for (command, file) in [("collect", "out/snapshot.json"), ("topology", "out/topology.yaml")] {
        let before = site.read(file);
        // The kernel kills a process that writes past this limit.
        let killed =
            format!("ulimit -c 0 -f 1; exec fabvet {command} --from out/snapshot.json -o {file}");
        assert_eq!(site.sh(&killed).code, None);
        assert_eq!(site.read(file), before);
    }
}

#[test]
fn a_written_file_is_readable_by_slurm_and_keeps_its_mode() {
    let site = Site::new();
    site.write("dump", dump());
    let write = "fabvet topology --from dump -o t.yaml 2>/dev/null; stat -c %a t.yaml";
    assert_eq!(
        site.sh(&format!("umask 022; {write}; chmod 640 t.yaml; {write}")).out,
        "644\n640\n"
    );
}
