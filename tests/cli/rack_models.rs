//! Vera Rubin and NVL36 racks, and the newer versions of the fabric's health.

use std::ops::RangeInclusive;

use crate::need;
use crate::partitions::blocks;
use crate::support::{Ran, Site, content, lab};

/// As an early driver shows it.
const RUBIN: &str = "name=NVIDIA_Graphics_Device architecture=13 links=36 field.147=36 \
                     field.164=41000 fabric_version=5";
const WRITE: &str = "topology --json -o t.yaml";

fn rubin(change: &str, command: &str) -> Ran {
    let site = Site::new();
    site.script("bin/systemctl", "case \"$*\" in *fabricmanager*) printf 'ActiveState=failed\\nUnitFileState=enabled\\n';; esac");
    for name in ["node1", "node2"] {
        site.node(name).rails(2).gb200(1).gpus(RUBIN).gpus(change);
    }
    site.on("node[1-2]", command)
}

#[test]
fn a_rubin_tray_is_held_to_its_platform_whatever_it_is_called() {
    need!(nvml);
    let zero = format!("cluster={} clique=0", "0".repeat(32));
    for name in ["NVIDIA_Graphics_Device", "NVIDIA_VR_NVL72_ES"] {
        let check = |change: &str| rubin(&format!("name={name} {change}"), "nvlink --json");
        check("").exits(0).finds(&[]);
        check("field.164=20000").exits(2).says("41000");
        check("links=32 field.147=32").exits(2).says("32 of 36");
        check(&zero).finds(&["critical nvlink-no-domain node1,node2"]);
    }
    assert_eq!(blocks(&rubin("", WRITE)), ["block01 degraded 2/18 2"]);
}

#[test]
fn rubin_outside_a_rack_needs_no_domain_and_does_need_its_fabric_manager() {
    need!(nvml);
    let board = format!("cluster={} clique=0 serial=0", "0".repeat(32));
    rubin(&board, "nvlink --json").finds(&["critical nvlink-fabric-manager node1,node2"]);
}

#[test]
fn the_newest_fabric_info_is_asked_for_first() {
    need!(nvml);
    let full = 1 << 18;
    let limited = 2 << 18;
    for (change, capacity) in [
        (format!("fabric_version=5 mask_v5={limited}"), Some("limited")),
        (format!("fabric_version=4 mask_v4={full} mask_v5={limited}"), Some("full")),
        (format!("fabric_version=3 mask_v4={full}"), None),
        (format!("no_cliques=1 mask_v5={full}"), Some("full")),
    ] {
        let ran = rubin(&change, "nvlink --json");
        let report = ran.exits(if capacity == Some("limited") { 2 } else { 0 }).json();
        let health = &report["nvlink"]["gpus"][0]["health"];
        assert_eq!(health["access capacity"].as_str(), capacity, "{change}");
        assert_eq!(health["summary"], "Healthy");
        assert_eq!(report["nvlink"]["domains"][0]["clique"], 32766);
    }
}

#[test]
fn a_real_rubin_is_a_healthy_tray_of_18_until_its_fabric_manager_is_gone() {
    let Some(corpus) = lab::corpus() else { return };
    let site = Site::new();
    let capture = format!("{corpus}/nvlink/smi-qx-vrnvl72-615-excerpt.xml");
    site.run(&format!("check --json --from n1={capture}")).exits(0).finds(&[]);
    let ran = site.run(&format!("topology --from n1={capture}"));
    assert!(content(&ran.out).contains("block_sizes: - 18 blocks"), "{}", ran.out);
    site.sh(&format!("sed 's/>Connected</>Disconnected</' {capture} >cut.xml"));
    site.run("check --from n1=cut.xml").exits(2).says("global fabric manager: disconnected");
}

#[test]
fn the_demo_has_rubin_whose_copies_have_a_floor_and_whose_dead_chip_is_one_finding() {
    let site = Site::new();
    site.run("demo --fabric rubin --racks 1 --healthy --json --out demo").exits(0).finds(&[]);
    site.sh("jq '.copies[].rates[] *= 0.6' demo/snapshot.json >slow").exits(0);
    site.run("check --json --from slow").says("copy").exits(1);

    let mut snapshot = site.snapshot("demo/snapshot.json");
    for gpu in snapshot.last_gpus(|_| true) {
        gpu["links"]["read"]["state"][35] = 0.into();
        gpu["fabric"]["read"]["health_mask"] = (0xaa | 2 << 18).into();
    }
    snapshot.save(&site, "dead");
    site.run("check --json --from dead").says("switch tray 9").never_says("nvlink-unhealthy");
}

/// Trays of an NVL36, whose nodes are numbered from `first`.
fn nvl36(site: &Site, cluster: u32, first: u32, trays: RangeInclusive<u32>) {
    for tray in trays {
        let slot = if tray < 4 { tray + 1 } else { tray + 10 };
        let node = site.node(&format!("node{}", first + tray)).rails(2).gb200(cluster);
        node.gpus(&format!("serial=36{first:04} tray={tray} slot={slot}"));
    }
}

#[test]
fn an_nvl36_is_whole_with_9_trays_and_two_in_one_domain_with_18() {
    need!(nvml);
    let site = Site::new();
    nvl36(&site, 1, 1, 0..=8);
    let written = |nodes| blocks(&site.on(nodes, "topology --json"));
    assert_eq!(written("node[1-9]"), ["block01 healthy 9/9 9"]);
    assert_eq!(written("node[1-8]"), ["block01 degraded 8/9 8"]);
    // The nodes that do not answer may be its other half.
    assert_eq!(written("node[1-18]"), ["block01 degraded 9/18 9"]);
    nvl36(&site, 1, 10, 0..=8);
    assert_eq!(written("node[1-18]"), ["block01 healthy 18/18 18"]);
    assert_eq!(written("node[1-12]"), ["block01 degraded 12/18 12"]);
    site.node("node3").gpus("clique=7");
    site.on("node[1-18]", "nvlink --json").finds(&["critical nvlink-stray-tray node3"]);
}

#[test]
fn an_nvl36_beside_larger_racks_stays_whole_while_it_is_not_read() {
    need!(nvml);
    let site = Site::new();
    nvl36(&site, 1, 1, 0..=8);
    site.rack(2, 21..=22);
    for nodes in ["node[1-9,21-22]", "node[21-22]", "node[21-22]"] {
        let ran = site.on(nodes, WRITE).exits(0);
        assert_eq!(blocks(&ran), ["block01 healthy 9/9 9", "block02 degraded 2/18 2"]);
    }
}

#[test]
fn an_nvl36_with_no_imex_list_is_not_verified_until_its_size_is_stated() {
    let site = Site::new();
    let nvl36 = r#"only_nodes(. <= "sim0009")
        | (.readings[].gpus.read?.devices[]?.platform.read | select(.tray >= 4)) |= (.slot = .tray + 10)
        | del(.readings[].imex)"#;
    site.saved("half", nvl36);
    let lacks = |site: &Site| {
        let ran = site.run("topology --json --from half");
        assert_eq!(blocks(&ran), ["block01 healthy 9/9 9"]);
        ran.json()["blocks"][0]["lacks"].as_str().unwrap_or_default().to_owned()
    };
    let remedy = "may be half of an NVL36x2: read the other rack too, or set block_size = 9";
    assert!(lacks(&site).contains(remedy), "{}", lacks(&site));
    site.write("fabvet.toml", "block_size = 18");
    assert!(lacks(&site).contains(remedy), "{}", lacks(&site));
    site.write("fabvet.toml", "block_size = 9");
    assert!(!lacks(&site).contains("NVL36x2"), "{}", lacks(&site));
}
