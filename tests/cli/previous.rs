//! What a run keeps of the previous file, and what it says of files that it cannot read.

use crate::support::Site;

/// Racks of 18, each node a file in the rack's folder.
fn racks(count: u32) -> Site {
    let site = Site::new();
    for node in 1..=18 * count {
        let rack = node.div_ceil(18);
        site.write(
            &format!("r{rack}/n{node:02}.csv"),
            format!(
                "name, fabric.state, fabric.status, fabric.cliqueId, fabric.clusterUuid\n\
                 NVIDIA GB200, Completed, Success, 7, 00000000-0000-0000-0000-00000000000{rack}\n"
            ),
        );
    }
    site
}

#[test]
fn comments_outside_the_managed_topologies_stay() {
    let site = racks(1);
    site.run("topology --from r1 -o t.yaml").exits(0);
    site.write(
        "t.yaml",
        site.read("t.yaml").replace("---", "# ask first\n---") + "# - topology: old\n",
    );
    for _ in 0..2 {
        site.run("topology --from r1 -o t.yaml").exits(0);
        assert_eq!(site.sh("grep -c -e '^# ask first' -e '^# - topology: old' t.yaml").out, "2\n");
    }
}

#[test]
fn what_a_rewrite_would_lose_is_shown_and_an_odd_key_costs_only_itself() {
    let site = racks(2);
    site.run("topology --from r1 r2 -o good.yaml").exits(0);
    site.write("t.yaml", site.read("good.yaml") + "- [");
    site.run("topology --from r1 -o t.yaml --diff").says("is replaced").says("- nodes: n[19-36]");
    site.write(
        "t.yaml",
        site.read("good.yaml").replace("n[19-36]\n", "n[19-36]\n        rack: B\n"),
    );
    site.run("topology --from r1 -o t.yaml").exits(3).says("the key \"rack\"");
    site.run("topology --from r1 -o t.yaml --accept-changes").exits(0);
    assert!(site.read("t.yaml").contains("nodes: n[19-36]"));
}

#[test]
fn a_node_whose_file_holds_an_error_is_unplaced_and_other_files_are_no_nodes() {
    let site = racks(1);
    site.sh("echo 'ssh: No route to host' >r1/n05.csv; : >r1/n06.csv; echo hello >r1/README")
        .exits(0);
    let ran = site.run("topology --json --from r1").exits(0);
    assert_eq!(ran.finding("topology-node-unplaced")["nodes"], serde_json::json!(["n05", "n06"]));
    site.run("config --learn --from r1").says("r1/n06.csv: line 1: the file is empty");
}

#[test]
fn a_second_rack_in_one_block_is_a_warning() {
    let site = racks(1);
    site.run("topology --from r1 -o t.yaml").exits(0);
    site.run("topology --from r1 -o t.yaml --assign 'block01=x[01-18]'")
        .says("block01 has 36 of 18");
    site.run("verify t.yaml").exits(1).says("topology-block-large");
}

#[test]
fn capacity_takes_unread_nodes_from_the_comments_and_names_the_rest() {
    let site = racks(2);
    site.run("topology --from r1 r2 -o t.yaml").exits(0);
    site.sh("sed -i 's/Success/Insufficient Resources/' r2/n22.csv").exits(0);
    site.run("topology --from r1 r2 -o t.yaml").exits(0);
    site.run("capacity --topology t.yaml --from r1 --segment 16,36")
        .exits(0)
        .says("Unavailable: n22")
        .says("span NVLink domains: segments of 36");
    site.run("topology --from r1 -o t.yaml").exits(0);
    site.run("capacity --topology t.yaml").says("Unavailable: n22");
    site.run("topology --from r1 -o t.yaml --forget-health").exits(0);
    site.run("capacity --topology t.yaml").says("Unavailable: n[19-36]");
    site.sh("grep -v '#' t.yaml >bare.yaml").exits(0);
    site.run("capacity --topology bare.yaml --from r1").says("counted as available: n[19-36]");
}
