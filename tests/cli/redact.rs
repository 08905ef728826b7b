//! `collect --redact`. The simulator's clusters and each rule's case are redacted in unit tests.

use std::collections::BTreeSet;
use std::fs;

use crate::support::redaction::{Mapping, identifiers, leaks};
use crate::support::{Site, lab};

/// False if fabvet reads nothing there.
fn redacts(site: &Site, input: &str, commands: &[&str]) -> bool {
    let collected = site.run(&format!("collect --from {input} -o old.json"));
    if collected.code != Some(0) {
        return false;
    }
    site.run(&format!("collect --from {input} --redact -o new.json")).exits(0);
    let old = site.report("old.json").json();
    let new = site.report("new.json").json();
    assert_eq!(leaks(&old, &new), BTreeSet::new(), "{input}");
    let mapping = Mapping::between(&old, &new);
    for command in commands {
        let report = |file| site.run(&format!("{command} --json --from {file}")).json();
        let expected = mapping.verdict(&report("old.json"));
        assert_eq!(Mapping::default().verdict(&report("new.json")), expected, "{command} {input}");
    }
    true
}

#[test]
fn a_redacted_capture_has_no_identifier_left_and_the_same_findings() {
    let Some(corpus) = lab::corpus() else { return };
    let site = Site::new();
    let folders = fs::read_dir(&corpus).unwrap().map(|entry| entry.unwrap().path());
    let files = folders.flat_map(|folder| fs::read_dir(folder).into_iter().flatten());
    let files = BTreeSet::from_iter(files.map(|entry| entry.unwrap().path()));
    let read = lab::quick_one_in(5, files)
        .filter(|file| redacts(&site, &format!("zeus07={file:?}"), &["check"]))
        .count();
    assert!(read >= if lab::is_quick() { 40 / 5 } else { 40 }, "{read}");
    let together =
        format!("{corpus}/ib/treydock{{.ibnetdiscover-p,-switch.perfquery-x,-hca.perfquery-x}}");
    assert!(redacts(&site, &together, &["check"]));
    // Beside others, a file that cannot be read is a gap that quotes it.
    assert!(redacts(&site, &format!("{corpus}/*/*"), &["check"]));
}

#[test]
fn a_redacted_bring_up_gets_the_same_answer_from_each_command() {
    let site = Site::new();
    site.run("demo --racks 1 --out demo").exits(0);
    let commands = ["check", "counters", "nvlink", "sweep", "cables", "probe bw"];
    assert!(redacts(&site, "demo/snapshot.json", &commands));
    assert!(identifiers(&site.report("old.json").json()).contains("sim0001"));
    site.run("check --from new.json").says("SIMULATED");
}

#[test]
fn what_went_wrong_is_told_without_names_on_both_streams_and_no_other_file_is_left() {
    let site = Site::new();
    site.script("bin/reach", "echo \"$1: hermes (10.9.8.7) refused the connection\" >&2; exit 255");
    site.write("olympus/notes.txt", "apollo");
    let ran = site.run("collect --redact --from olympus -w zeus07 --launcher 'reach {node}'");
    let mut ran = ran.exits(0).says("refused the connection");
    assert_eq!(ran.json()["gaps"].as_array().unwrap().len(), 2);
    assert!(ran.err.contains("refused the connection"), "{}", ran.err);
    for name in ["zeus", "hermes", "10.9.8.7", "olympus", "notes", "apollo"] {
        ran = ran.never_says(name);
    }
    assert_eq!(site.sh("find . -type f | sort").out, "./bin/reach\n./olympus/notes.txt\n");
}
