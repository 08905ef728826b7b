//! `verify --slurm-conf`.

use crate::support::Site;
use crate::verify::GOOD;

#[test]
fn slurm_conf_is_held_against_the_file() {
    let site = Site::new();
    site.write("topology.yaml", GOOD);
    site.write("Nodes.conf", "NodeName=DEFAULT CPUs=4\nNodeName=n[1-7] \\\n CPUs=4\nnodename=n9 Topology=t:gone\nNodeName=n10,cpu1\n");
    site.write("slurm.conf", "Include Nodes.conf\nPartitionName=gpu Nodes=n[1-7,10]\nPartitionName=cpu Nodes=ALL Topology=f\nPartitionName=x Nodes=n1 Topology=ring # old\n");
    site.write("topology.conf", "");
    let ran = site.run("verify topology.yaml --slurm-conf slurm.conf").exits(2).never_says("cpu1");
    let expected = [
        "n10 of slurm.conf is in no block",
        "b2 lists n8",
        "names the topology ring",
        "Topology=t:gone",
        "overrides the topology.conf",
    ];
    expected.iter().fold(ran, |ran, text| ran.says(text));
}

#[test]
fn partitions_get_their_nodes_in_each_way_that_slurm_allows() {
    let site = Site::new();
    site.write("t.yaml", GOOD);
    site.write("site-Nodes", "NodeName=n[1-8]\nNodeName=h[1-2] Features=big,h100\n");
    for (lines, status, words) in [
        ("PartitionName=p Nodes=n[1-8]", 0, "no findings"),
        ("PartitionName=p Nodes=n[1-8],z1", 2, "has z1, which no NodeName line defines"),
        (
            "NodeSet=s Feature=h100\nPartitionName=p Nodes=s",
            2,
            "h[1-2] of slurm.conf is in no block",
        ),
        (
            "PartitionName=DEFAULT Nodes=ALL\nPartitionName=p",
            2,
            "h[1-2] of slurm.conf is in no block",
        ),
        ("Include gone\nPartitionName=p Nodes=n[1-8],z1", 3, "gone: No such file"),
    ] {
        site.write("slurm.conf", format!("ClusterName=site\nInclude %c-Nodes\n{lines}\n"));
        site.run("verify t.yaml --slurm-conf slurm.conf").exits(status).says(words);
    }
}
