//! The verdicts on the real captures and on the demo, pinned so that none changes by accident.
//! `FABVET_GENERATE=1` records them anew. Read the difference before committing it.

use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Ran, Site, lab, list, repository};

/// What was decided, without the wording and without a capture's own names.
fn verdict(ran: &Ran) -> Vec<Value> {
    let Ok(report) = serde_json::from_str::<Value>(&ran.out) else {
        return vec![json!({"refused": ran.code})];
    };
    let findings = list(&report["findings"]).map(|finding| {
        json!({
            "id": finding["id"],
            "severity": finding["severity"],
            "nodes": list(&finding["nodes"]).count(),
            "ports": list(&finding["ports"]).count(),
        })
    });
    let blocks = list(&report["blocks"]).map(|block| {
        json!({"health": block["health"], "usable": block["usable_nodes"], "drain": block["drain"]})
    });
    let whole = json!({
        "status": report["status"],
        "checked": report["coverage"]["checked"],
        "answer": report["triage"]["answer"],
    });
    [whole].into_iter().chain(findings).chain(blocks).collect()
}

fn pin(name: &str, site: &Site, calls: impl Iterator<Item = String>) {
    let mut lines = String::new();
    for call in calls {
        for part in verdict(&site.run(&format!("{call} --json"))) {
            lines += &format!("{}\n", json!([call, part]));
        }
    }
    let path = repository(&format!("tests/verdicts/{name}.jsonl"));
    if env::var_os("FABVET_GENERATE").is_some() {
        fs::write(&path, &lines).unwrap();
    }
    site.write("now", lines);
    site.sh(&format!("diff {path:?} now")).exits(0);
}

#[test]
fn the_demos_verdicts_are_the_recorded_ones() {
    let site = Site::new();
    let calls = (1..=3).flat_map(|seed| {
        let others = ["check", "counters", "nvlink", "sweep", "cables", "probe bw"];
        let others = others.map(|command| format!("{command} --from {seed}/snapshot.json"));
        [format!("demo --racks {seed} --seed {seed} --out {seed}")].into_iter().chain(others)
    });
    pin("demo", &site, calls);
}

#[test]
fn the_captures_verdicts_are_the_recorded_ones() {
    let Some(corpus) = lab::corpus() else { return };
    let site = Site::new();
    site.sh(&format!("ln -s {corpus:?} corpus")).exits(0);
    let pinned = fs::read_to_string(repository("tests/verdicts/corpus.jsonl")).unwrap();
    let mut calls: Vec<_> = pinned
        .lines()
        .map(|line| serde_json::from_str::<(String, Value)>(line).unwrap().0)
        .collect();
    calls.dedup();
    assert!(calls.len() > 50);
    pin("corpus", &site, calls.into_iter());
}
