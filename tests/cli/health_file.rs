//! The report that is saved beside a topology.

use serde_json::Value;

use crate::support::{Site, list};

fn total(report: &Value, field: &str) -> usize {
    list(&report["probe_summaries"]).map(|row| row[field].as_u64().unwrap() as usize).sum()
}

#[test]
fn sound_probes_are_summed_up_for_each_block_and_json_still_lists_them() {
    let site = Site::new();
    site.run("demo --healthy --racks 4 --out out").exits(0);
    let whole = site.run("topology --json --from out/snapshot.json -o t.yaml").exits(0).json();
    let saved = site.report("t.health.json").json();
    assert!(site.read("t.health.json").len() < 20_000);
    assert_eq!(list(&saved["probes"]).count(), 0);
    assert!(saved["copies"].is_null() && whole["probe_summaries"].is_null());
    assert_eq!(saved["blocks"], whole["blocks"]);
    assert_eq!(
        total(&saved, "count"),
        list(&whole["probes"]).chain(list(&whole["copies"])).count()
    );

    let block = &whole["blocks"][1];
    let own = list(&whole["probes"]).filter(|probe| {
        probe["workload"]["memory"] == "gpu"
            && list(&block["nodes"]).any(|node| *node == probe["from"]["node"])
    });
    let mut rates = Vec::from_iter(own.filter_map(|probe| probe["gbps"].as_f64()));
    rates.sort_by(f64::total_cmp);
    let row = list(&saved["probe_summaries"])
        .find(|row| row["block"] == block["name"] && row["measurement"] == "gpu_memory_gbps")
        .unwrap();
    assert_eq!(row["count"], rates.len());
    assert_eq!(row["min"], rates[0]);
    assert_eq!(row["median"], rates[rates.len() / 2]);
    assert_eq!(row["max"], rates[rates.len() - 1]);
}

#[test]
fn a_failed_probe_and_a_slow_one_stay_in_full() {
    let site = Site::new();
    site.run("demo --healthy --racks 4 --out out").exits(0);
    let mut snapshot = site.report("out/snapshot.json").json();
    for probe in snapshot["probes"].as_array_mut().unwrap() {
        if probe["from"]["node"] == "sim0003" {
            probe["gbps"] = 90.into();
            probe["worst_gbps"] = 80.into();
        }
        if probe["from"]["node"] == "sim0060" {
            probe["error"] = "retries ran out".into();
        }
    }
    site.write("bad.json", snapshot.to_string());
    let whole = site.run("topology --json --from bad.json -o t.yaml").exits(0).json();
    let saved = site.report("t.health.json").json();
    let failed = Vec::from_iter(list(&whole["probes"]).filter(|it| !it["error"].is_null()));
    let slow = Vec::from_iter(list(&whole["probes"]).filter(|it| it["gbps"] == 90.0));
    assert!(!failed.is_empty() && !slow.is_empty());
    for probe in failed.iter().chain(&slow) {
        assert!(list(&saved["probes"]).any(|it| it == *probe), "{probe}");
    }
    assert_eq!(total(&saved, "errors"), failed.len());
    assert!(list(&saved["probes"]).count() < list(&whole["probes"]).count() / 4);
}

#[test]
fn a_finding_on_every_node_lists_no_more_than_the_limit_and_loses_no_error() {
    let site = Site::new();
    site.run("demo --healthy --racks 8 --out out").exits(0);
    let mut snapshot = site.report("out/snapshot.json").json();
    let probes = snapshot["probes"].as_array_mut().unwrap();
    for probe in probes.iter_mut() {
        probe["gbps"] = 90.into();
    }
    probes.last_mut().unwrap()["error"] = "retries ran out".into();
    site.write("bad.json", snapshot.to_string());
    site.run("topology --from bad.json -o t.yaml");
    let saved = site.report("t.health.json").json();
    assert_eq!(list(&saved["copies"]).count(), 2000);
    assert_eq!(list(&saved["probes"]).filter(|probe| !probe["error"].is_null()).count(), 1);
}
