//! Captures from real machines.

use crate::need;
use crate::support::{Site, content, lab, list};

#[test]
fn a_real_pod_gives_a_tree_that_slurm_loads_cleanly() {
    let Some(corpus) = lab::corpus() else { return };
    need!(slurm_oracle);
    let site = Site::new();
    let from = format!("--from {corpus}/ib/nvl72-pod.ibnetdiscover");
    let ran = site.run(&format!("topology --json -o topology.yaml {from}")).exits(0);
    assert_eq!(list(&ran.finding("subnet-unnamed-adapters")["ports"]).count(), 72);
    assert_eq!(
        ran.finding("subnet-not-compute")["nodes"],
        serde_json::json!(["B11-P1-CUFM-02", "ubuntu"])
    );

    let loaded = site.sh("slurm-oracle check topology.yaml").exits(0).out;
    let leaves = loaded.lines().filter(|line| line.contains("Level=0"));
    let leaves: Vec<_> = leaves.map(|line| line.split_once("Nodes=").unwrap().1).collect();
    assert_eq!(leaves.len(), 8);
    let expand =
        format!("slurm-oracle run topology.yaml 'scontrol show hostnames {}'", leaves.join(","));
    let mut hosts: Vec<_> = site.sh(&expand).exits(0).out.lines().map(str::to_owned).collect();
    hosts.sort();
    // The capture's own word on which hosts there are.
    let named = site.sh(&format!(
        "grep -P '^Ca\\t' {corpus}/ib/nvl72-pod.ibnetdiscover | cut -d'\"' -f4 | cut -d' ' -f1 |
         grep -vE '^(localhost|ubuntu|MT[0-9]+|Mellanox|.*CUFM.*)$' | LC_ALL=C sort -u"
    ));
    assert_eq!(hosts.len(), 119);
    assert_eq!(hosts, named.out.lines().collect::<Vec<_>>());
}

#[test]
fn dumps_give_the_counts_of_their_source() {
    let Some(corpus) = lab::corpus() else { return };
    for (file, counts) in [
        ("nvl72-pod.ibnetdiscover", [40, 582, 1114]),
        ("topograph-gb200-isolated.ibnetdiscover", [0, 1, 0]),
        ("kalcher-qdr-2014.ibnetdiscover", [8, 144, 192]),
        ("ibtopotool-1.ibnetdiscover", [2, 4, 7]),
        ("ibtopotool-2.ibnetdiscover", [1, 2, 2]),
        ("hwloc-avakas.ibnetdiscover-p", [25, 281, 569]),
    ] {
        let report = Site::new().run(&format!("check --json --from {corpus}/ib/{file}")).json();
        assert_eq!(
            ["switches", "adapters", "links"].map(|key| report["subnet"][key].clone()),
            counts,
            "{file}"
        );
    }
}

#[test]
fn every_real_tree_loads_in_slurm() {
    let Some(corpus) = lab::corpus() else { return };
    need!(slurm_oracle);
    for file in ["kalcher-qdr-2014.ibnetdiscover", "hwloc-avakas.ibnetdiscover-p"] {
        let site = Site::new();
        site.run(&format!("topology -o topology.yaml --from {corpus}/ib/{file}")).exits(0);
        site.sh("slurm-oracle check topology.yaml").exits(0).says("Level=0");
    }
}

#[test]
fn a_real_gb200_is_one_unverified_block_of_18() {
    let Some(corpus) = lab::corpus() else { return };
    let ran =
        Site::new().run(&format!("topology --from tray1={corpus}/nvlink/smi-qx-gb200-580.xml"));
    let expected = "block_sizes: - 18 blocks: - block: block01 nodes: tray1 - topology: flat";
    assert!(content(&ran.out).contains(expected), "{}", ran.out);
    ran.exits(0).says("# Not verified").says("1 of 18 nodes usable");
}

#[test]
fn real_h100_and_a100_hosts_give_no_block_and_no_alarm() {
    let Some(corpus) = lab::corpus() else { return };
    for file in ["smi-qx-h100-hgx-580.xml", "smi-qx-a100-570.xml"] {
        let from = format!("--json --from {corpus}/nvlink/{file}");
        Site::new().run(&format!("check {from}")).exits(0).finds(&[]);
        let ran = Site::new().run(&format!("topology {from}")).exits(3).finds(&[]);
        assert_eq!(list(&ran.json()["blocks"]).count(), 0);
    }
}

#[test]
fn faults_in_nvidia_smi_output_are_found() {
    let Some(corpus) = lab::corpus() else { return };
    for (file, id) in [("route-unhealthy", "nvlink-unhealthy"), ("lost", "gpu-lost")] {
        let from = format!("--from n1={corpus}/nvlink/smi-qx-gb200-{file}-MOCK.xml");
        Site::new()
            .run(&format!("check --json {from}"))
            .finds(&[&format!("critical {id} n1")])
            .says("GPU 1");
    }
}

#[test]
fn nodes_are_named_by_prefix_header_folder_or_stem() {
    let Some(corpus) = lab::corpus() else { return };
    let site = Site::new();
    site.sh(&format!(
        "cp {corpus}/nvlink/smi-qx-gb200-580.xml x && mkdir -p in/t1 && cp x in/t1/gpu.xml && cp x in/t2.xml
         {{ sed 's/^/t3: /' x; sed 's/^/t4: /' x; }} >in/pdsh.txt
         {{ printf -- '---------------\\nt[5-6] (2)\\n---------------\\n'; cat x; }} >in/clush.txt"
    ))
    .exits(0);
    site.run("topology --from in").exits(0).says("nodes: t[1-6]");
}

#[test]
fn real_sysfs_trees_are_read() {
    let Some(corpus) = lab::corpus() else { return };
    let ran = Site::new().run(&format!("check --json --from h1={corpus}/ib/gpud-h100.sysfs"));
    // In this capture each port's four-bit overrun counter is at 15.
    let report =
        ran.finds(&["warning ib-counter-saturated h1"; 8]).says("link_downed stuck").json();
    assert_eq!(list(&report["ports"]).filter(|port| port["judged"] == true).count(), 8);
    let report = Site::new().run(&format!("check --json --from {corpus}/ib/procfs.sysfs")).json();
    assert_eq!(list(&report["ports"]).count(), 4);
}
