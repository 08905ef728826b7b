//! `--memory gpu`: real packets into and out of the CUDA double's memory.

use crate::support::{Site, cuda, lab, list};
use crate::{guest, need};

/// In the guest, `offer NODE WAYS` says how that node's adapter can reach GPU memory.
pub fn on_gpus(site: &Site, nodes: u32, steps: &str) {
    site.cuda_rack(nodes);
    let double = cuda::double("").unwrap();
    site.script(
        "bin/with-gpus",
        &format!(
            "cd $1; . ./ways; export NVML_SCENARIO=.nvml CUDA_SCENARIO=.cuda CUDA_DOUBLE={double:?}
         node=$1; shift; exec on-node $node env LD_PRELOAD={:?} \"$@\"",
            cuda::gpudirect()
        ),
    );
    guest(
        site,
        nodes,
        &format!(
            r#"offer() {{
               echo "export GPUDIRECT=$2" >$1/ways
               rm -rf $1/sys/module
               [[ $2 != *peermem* ]] || install -D /dev/null $1/sys/module/nvidia_peermem/version
           }}
           for node in node?; do
               rm -r $node/sys/class/infiniband; ln -s /sys/class/infiniband $node/sys/class/
               offer $node dmabuf
           done
           gpus=(--launcher 'with-gpus {{node}}' --sysfs /proc/self/cwd/sys --nvml-lib {:?} --cuda-lib {double:?} -D 1)
           pair=(probe bw --memory gpu -w node1,node2 "${{gpus[@]}}")
           {steps}"#,
            lab::nvml_double("").unwrap()
        ),
    );
}

#[test]
fn real_bytes_move_by_each_way_and_a_broken_one_is_not_a_cable() {
    need!(rdma_vm, cuda);
    let site = Site::new();
    on_gpus(
        &site,
        2,
        r#"
        save dma_buf "${pair[@]}"
        offer node1 peermem; offer node2 peermem
        save peermem "${pair[@]}"
        save small "${pair[@]}" --op send --size 64
        save read "${pair[@]}" --op read
        offer node2 peermem,broken
        save broken "${pair[@]}" --both-ways
        offer node2 none
        save missing "${pair[@]}"
        offer node1 none
        save nowhere "${pair[@]}"
        for n in 1 2; do
            offer node$n dmabuf,datadirect
            switch=devices/pci0000:00/0000:00:00.0/0000:01:00.0
            mkdir -p node$n/sys/{bus/pci/devices,$switch/{0000:03:00.0,0000:42:00.0}}
            echo 0x15b3 >node$n/sys/$switch/0000:03:00.0/vendor; echo 0x2100 >node$n/sys/$switch/0000:03:00.0/device
            ln -sr node$n/sys/$switch/* node$n/sys/bus/pci/devices/
            echo "export DATA_DIRECT_rxe$n=/$switch/0000:03:00.0" >>node$n/ways
        done
        save data_direct "${pair[@]}"
        sed -i 's/,datadirect//' node?/ways
        save old_firmware "${pair[@]}""#,
    );
    let ways = [
        ("dma_buf", "dma_buf", 0),
        ("peermem", "peermem", 0),
        ("small", "peermem", 0),
        ("read", "peermem", 0),
        ("data_direct", "data_direct", 2),
        ("old_firmware", "dma_buf", 2),
    ];
    for (name, way, gpu) in ways {
        let probe = &site.report(name).finds(&[]).json()["probes"][0];
        for end in ["from_end", "to_end"] {
            assert!(
                probe[end]["gpu"]["way"] == way && probe[end]["gpu"]["index"] == gpu,
                "{name}: {probe}"
            );
        }
        assert!(probe["bytes_verified"].as_u64() >= Some(256), "{probe}");
        let packets = probe["to_end"]["counters"]["rcvd_pkts"].as_u64();
        assert!(packets >= probe["messages"].as_u64(), "{probe}");
    }
    let broken = site.report("broken").finds(&["critical gpudirect-failed node2"]).json();
    assert!(list(&broken["probes"]).any(|it| it["purpose"] == "control" && it["gbps"].is_f64()));
    site.report("missing").finds(&["warning gpudirect-missing node2"]);
    site.report("nowhere").finds(&["unknown gpu-not-probed node1"]).says("modprobe nvidia-peermem");
}

#[test]
fn a_bringup_says_which_paths_carried_traffic() {
    need!(rdma_vm, cuda);
    let site = Site::new();
    site.write("small.toml", "[limits]\ncopy_mib = 1\n");
    let bringup = r#"fabvet bringup --config small.toml --json --out out -w node1,node2 --block-size 2 "${gpus[@]}" >report"#;
    on_gpus(&site, 2, bringup);
    site.report("report").finds(&[]);
    site.report("out/topology.yaml")
        .says("# Verified: 1 of 1 block.")
        .says("probes, probes from GPU memory, NVLink copies within nodes, NVLink copies between nodes.")
        .says("GPU memory by dma-buf on 2 ports.");
}
