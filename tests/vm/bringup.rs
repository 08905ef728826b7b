//! The main job, with real probes and the NVML double.

use crate::support::{Site, lab, list};
use crate::{guest, need};

#[test]
fn four_clean_nodes_are_a_verified_block() {
    need!(rdma_vm, nvml, slurm_oracle);
    let site = Site::new();
    (1..=4).for_each(|n| _ = site.node(&format!("node{n}")).gb200(1));
    guest(
        &site,
        4,
        &format!(
            "save report bringup --out out -w 'node[1-4]' --launcher 'enter {{node}}' -D 1 \
             --block-size 4 --nvml-lib {:?}",
            lab::nvml_double("").unwrap()
        ),
    );
    let report = site.report("report").finds(&[]).json();
    for node in ["node1", "node2", "node3", "node4"] {
        for end in ["from", "to"] {
            assert!(list(&report["probes"]).any(|p| p[end]["node"] == node && p["gbps"].is_f64()));
        }
    }
    site.report("out/topology.yaml")
        .says("# Verified: 1 of 1 block.")
        .says("healthy, verified, 4 of 4");
    site.sh("slurm-oracle check out/topology.yaml").exits(0).says("Nodes=node[1-4] BlockSize=4");
}
