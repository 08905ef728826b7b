//! What format 1 stored must open in every later version. These fixtures are never rewritten.

use serde_json::Value;

use crate::support::{Site, list, repository};

fn site() -> Site {
    let site = Site::new();
    site.sh(&format!(
        "cp -r {}/. .; mv settings.toml fabvet.toml",
        repository("tests/format-1").display()
    ))
    .exits(0);
    site
}

/// Everything in `old` is in `new`: with the same value if `exactly`, else with the same type.
#[track_caller]
fn holds(old: &Value, new: &Value, exactly: bool, path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().filter(|(key, _)| *key != "written_by").for_each(|(key, value)| {
                holds(
                    value,
                    new.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone")),
                    exactly,
                    &format!("{path}.{key}"),
                );
            })
        }
        (Value::Array(old), Value::Array(new)) => {
            assert!(!exactly || old.len() == new.len(), "{path}");
            old.iter().zip(new).for_each(|(old, new)| holds(old, new, exactly, path));
        }
        _ => assert!(
            old == new || !exactly && std::mem::discriminant(old) == std::mem::discriminant(new),
            "{path}: {old} became {new}"
        ),
    }
}

#[test]
fn a_snapshot_opens_whole_and_its_report_keeps_every_field() {
    let site = site();
    site.sh("gunzip -k snapshot.json.gz report.json.gz").exits(0);
    holds(
        &site.report("snapshot.json").json(),
        &site.run("collect --from snapshot.json.gz").exits(0).json(),
        true,
        "snapshot",
    );
    let (old, new) = (
        site.report("report.json").json(),
        site.run("topology --json --from snapshot.json.gz -o topology.yaml").exits(0).json(),
    );
    holds(&old, &new, false, "report");
    let ids = |report: &Value| {
        Vec::from_iter(
            list(&report["findings"])
                .map(|finding| [finding["id"].clone(), finding["nodes"].clone()]),
        )
    };
    assert!(
        ids(&old).iter().all(|found| ids(&new).contains(found))
            && old["blocks"][0]["nodes"] == new["blocks"][0]["nodes"]
    );
}

#[test]
fn settings_and_state_open_whole() {
    let site = site();
    let settings = site.run("config --json").exits(0).json();
    holds(&site.report("settings.json").json(), &settings, true, "settings");
    site.node("n1").adapter("mlx5_0", 0);
    let ran = site.sh(
        "SLURMD_NODENAME=n1 fabvet check --json --config /dev/null --state state --sysfs n1/sys",
    );
    ran.never_says("state-damaged").says("ib-port-missing").says("gpu-missing");
}
