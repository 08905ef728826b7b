//! GPUs whose driver runs without NVLink, and so supports no query of links or of the fabric.

use crate::need;
use crate::support::node::H100;
use crate::support::{Site, list};

const SXM: &str = "NVIDIA_H100_80GB_HBM3";

/// As driver 580 answers for an H100 in a virtual machine.
fn switched_off(site: &Site, node: &str, gpus: u32, name: &str) {
    site.node(node).gpus(&format!(
        "init=0 driver=580.178.04 gpus={gpus} name={name} architecture=9 mig=0 processes=0 \
         fabric=0 fabric_version=3 links=0 field.230=0 pci_bus=0x40"
    ));
    site.cuda(node, &format!("gpus={gpus}"));
}

fn smi_report(gpus: usize, name: &str, fabric: &str) -> String {
    let gpu = format!("<gpu><product_name>{name}</product_name><fabric>{fabric}</fabric></gpu>");
    format!(
        "<nvidia_smi_log><driver_version>580.178.04</driver_version>{}</nvidia_smi_log>\n",
        gpu.repeat(gpus).replace('_', " ").replace("product name", "product_name")
    )
}

const NO_FABRIC: &str = "<state>N/A</state><status>N/A</status>";

#[test]
fn a_bring_up_with_nothing_to_probe_is_unknown() {
    need!(cuda);
    let site = Site::new();
    switched_off(&site, "n1", 1, SXM);
    site.on("n1", "check --json").exits(0);
    let ran = site.on_gpus("n1", "bringup --json --no-mads --allow-busy --out out").exits(3);
    ran.finds(&["unknown nothing-checked"]);
    site.report("out/topology.health.json").finds(&["unknown nothing-checked"]);
    site.run("bringup --from out/snapshot.json --out again").exits(3).says("verified nothing");
}

#[test]
fn several_gpus_of_a_board_are_unknown_and_cards_stay_quiet() {
    need!(nvml);
    for (gpus, name) in [(4, SXM), (8, SXM), (8, "NVIDIA_A100-SXM4-80GB"), (4, "NVIDIA_GB200")] {
        let site = Site::new();
        switched_off(&site, "n1", gpus, name);
        site.on("n1", "nvlink --json").finds(&["unknown gpu-unreadable n1"]).says("NvLinkDisable");
    }
    for name in ["NVIDIA_H100_PCIe", "NVIDIA_H100_NVL", "NVIDIA_L40S"] {
        let site = Site::new();
        switched_off(&site, "n1", 8, name);
        site.on("n1", "nvlink --json").exits(0).finds(&[]);
    }
}

#[test]
fn one_such_node_among_sound_peers_is_named() {
    need!(nvml);
    let site = Site::new();
    site.node("n1").gpus(H100);
    site.node("n2").gpus(H100);
    switched_off(&site, "n3", 8, "NVIDIA_H100");
    site.on("n[1-3]", "nvlink --json").finds(&["unknown gpu-unreadable n3"]);
}

#[test]
fn saved_output_of_a_switched_board_with_no_fabric_state_is_unknown() {
    let site = Site::new();
    for (gpus, name, status) in [
        (8, SXM, 3),
        (8, "NVIDIA_B200", 3),
        (1, SXM, 0),
        (1, "NVIDIA_B200", 0),
        (4, SXM, 0),
        (8, "NVIDIA_A100-SXM4-80GB", 0),
        (8, "NVIDIA_H100_PCIe", 0),
    ] {
        site.write("q.xml", smi_report(gpus, name, NO_FABRIC));
        site.run("nvlink --from n1=q.xml").exits(status);
    }
}

#[test]
fn saved_output_with_no_links_is_unknown_only_where_most_like_nodes_list_them() {
    let site = Site::new();
    let name = "NVIDIA A100-SXM4-80GB";
    let mut links = String::new();
    for gpu in 0..4 {
        links += &format!("GPU {gpu}: {name} (UUID: GPU-{gpu})\n");
        for link in 0..12 {
            links += &format!("\t Link {link}: 25 GB/s\n");
        }
    }
    site.write("s.txt", links);
    site.write("q.xml", smi_report(4, name, NO_FABRIC));
    let command = "nvlink --json --from n1=q.xml n2=q.xml n3=q.xml n1=s.txt";
    site.run(command).finds(&[]);
    site.run(&format!("{command} n2=s.txt")).finds(&["unknown gpu-unreadable n3"]);
}

fn with_smi(site: &Site, report: &str) {
    site.write("q.xml", report);
    site.script("bin/nvidia-smi", "[[ $1 == nvlink ]] || cat ../q.xml");
}

#[test]
fn doctor_offers_copies_only_where_the_probe_can_make_them() {
    need!(cuda);
    let site = Site::new();
    switched_off(&site, "n1", 1, SXM);
    site.on_gpus("n1", "doctor").says("NO probe nvlink within a node: needs linked GPUs");
    site.on_gpus("n1", "probe nvlink --allow-busy").exits(3).says("no copy was made");
    site.cuda_rack(1);
    site.on_gpus("node1", "doctor").says("yes probe nvlink within a node");
}

#[test]
fn no_links_on_both_sides_is_agreement_and_on_one_side_is_not_compared() {
    need!(cuda);
    let site = Site::new();
    switched_off(&site, "n1", 1, SXM);
    with_smi(&site, &smi_report(1, SXM, NO_FABRIC));
    let agrees = |site: &Site| {
        let report = site.on_gpus("n1", "doctor --json").never_says("printed nothing").json();
        let all = list(&report["doctor"]["comparisons"]);
        let of_links = all.filter(|it| it["what"] == "GPUs with an NVLink up");
        Vec::from_iter(of_links.map(|it| it["agree"] == true))
    };
    assert_eq!(agrees(&site), [true]);
    site.node("n1").gpus("links=18 field.165=1");
    assert!(agrees(&site).is_empty());
    site.on_gpus("n1", "doctor").says("NOT COMPARED (nvidia-smi nvlink -s printed no link)");
}

#[test]
fn a_call_that_prints_nothing_is_named_and_confirms_nothing() {
    need!(cuda);
    let site = Site::new();
    switched_off(&site, "n1", 1, SXM);
    with_smi(&site, "");
    let ran = site.on_gpus("n1", "doctor").exits(3).says("doctor-not-compared");
    ran.says("NOT COMPARED (nvidia-smi -q -x printed nothing");
}
