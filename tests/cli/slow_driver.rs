//! An NVML that is slow, as with no persistence daemon, against one that hangs.

use crate::need;
use crate::support::{Ran, Site, lab, list};

fn tray(scenario: &str) -> Site {
    let site = Site::new();
    site.node("node1").rails(1).gb200(1).gpus(scenario);
    site
}

fn health_check(site: &Site, limits: &str) -> Ran {
    site.write("fabvet.toml", format!("state_dir = {:?}\n[limits]\n{limits}", site.path("state")));
    // The health check takes no flags, so the loader must find the double. The emulator has a path of its own.
    let library = lab::nvml_double("").unwrap();
    let folder = library.parent().unwrap();
    site.sh(&format!(
        "SLURMD_NODENAME=node1 NVML_SCENARIO=node1/.nvml LD_LIBRARY_PATH={folder:?} \
         QEMU_SET_ENV=$QEMU_SET_ENV:{folder:?} \
         fabvet health-check --config fabvet.toml --json"
    ))
}

/// One timeout would be enough to call the driver hung.
fn check(site: &Site, wait_s: u32) -> Ran {
    site.write("fabvet.toml", format!("[limits]\nread_timeout_s = {wait_s}\ndriver_timeouts = 1"));
    site.on("node1", "check --json --state state");
    site.on("node1", "check --json --state state")
}

#[test]
fn the_health_check_waits_for_a_driver_that_takes_8_s_to_start() {
    need!(nvml);
    let report = health_check(&tray("start_ms=8000"), "").finds(&[]).json();
    assert_eq!(report["coverage"]["checked"]["nvlink"], 1);
}

#[test]
fn the_health_check_waits_for_nvml_as_long_as_the_settings_say() {
    need!(nvml);
    health_check(&tray("init=hang"), "read_timeout_s = 7").says("NVML: timed out after 7.0 s");
}

#[test]
fn the_gpus_read_before_a_timeout_are_judged_and_the_rest_are_unknown() {
    need!(nvml);
    let site = tray("2.call_ms=600000");
    let ran = check(&site, 3).exits(3).finds(&["unknown gpu-unreadable node1"]);
    let report = ran.says("it read 2 of 4 GPUs").json();
    assert!(report["coverage"]["checked"]["nvlink"].as_u64().unwrap_or(0) == 0, "{report}");
    site.node("node1").gpus("1.field.165.7=0");
    check(&site, 3).finds(&["critical nvlink-down node1", "unknown gpu-unreadable node1"]);
}

#[test]
fn a_timeout_is_a_hang_only_if_no_gpu_has_answered() {
    need!(nvml);
    check(&tray("call_ms=400"), 3).finds(&["unknown gpu-unreadable node1"]).says("0 of 4 GPUs");
    check(&tray("start_ms=2100 call_ms=3000"), 4).finds(&["unknown gpu-unreadable node1"]);
    check(&tray("call_ms=600000"), 3).exits(2).says("gpu-driver-hung");
}

#[test]
fn a_tray_takes_at_most_20_calls_for_fields() {
    need!(nvml);
    let site = tray("log=calls");
    site.on("node1", "check").exits(0);
    assert!((1..=20).contains(&site.read("node1/calls").lines().count()));
}

#[test]
fn a_driver_that_refuses_a_large_call_gives_the_same_readings() {
    need!(nvml);
    let site =
        tray("3.field.213.11=505 persistence=1 1.persistence=0 compute_mode=0 2.compute_mode=3");
    let read = || site.on("node1", "collect").json()["readings"][1]["gpus"]["read"].clone();
    let batched = read();
    site.node("node1").gpus("most_fields=36");
    assert_eq!(read(), batched);
    let of_each = |field: &str| {
        Vec::from_iter(list(&batched["devices"]).map(|gpu| gpu[field]["read"].clone()))
    };
    assert_eq!(of_each("persistence_mode"), [true, false, true, true]);
    assert_eq!(of_each("compute_mode"), ["default", "default", "exclusive_process", "default"]);
}
