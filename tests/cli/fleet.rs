//! Reaching nodes: real sshd, launcher templates, and agents that misbehave.

use crate::need;
use crate::support::{Site, content, lab};

#[test]
fn two_racks_over_ssh_keep_their_sick_and_absent_nodes() {
    need!(cluster_lab, slurm_oracle);
    let site = Site::new();
    site.rack(1, 1..=18);
    site.rack(2, 19..=36);
    site.write("node3/bashrc", "printf 'Welcome to node3, with no newline'");
    site.script("steps", &format!(
        "set -e
         write() {{
             fabvet topology --json --config /dev/null -o topology.yaml --nvml-lib {:?} -w \"$1\" >\"$2.json\"
             cp topology.yaml \"$2.yaml\"
         }}
         write 'node[1-36]' first
         printf '%s\\n' 2.status=23 2.clique=0 2.cluster=0 serial=0 >>node22/.nvml
         lab-node kill node7 sshd
         write 'node[1-36]' second
         write 'node[19-36]' third",
        lab::nvml_double("").unwrap()
    ));
    site.sh("cluster-lab -n 36 -r . -- ./steps").exits(0);

    site.report("first.json").finds(&[]);
    let blocks =
        "- 18 blocks: - block: block01 nodes: node[1-18] - block: block02 nodes: node[19-36] -";
    for file in ["first.yaml", "second.yaml", "third.yaml"] {
        assert!(content(&site.read(file)).contains(blocks), "{}", site.read(file));
    }
    site.report("second.json")
        .finds(&["critical nvlink-registration node22", "unknown node-unreachable node7"]);
    site.report("second.yaml")
        .says("scontrol update nodename=node7 state=drain reason=\"fabvet: node-unreachable\"")
        .says("scontrol update nodename=node22 state=drain reason=\"fabvet: nvlink-registration\"")
        .says("degraded, 17 of 18 nodes usable");
    site.report("third.yaml").says("health: degraded, last known, 17 of 18 nodes usable");

    site.sh("slurm-oracle check second.yaml").exits(0);
    site.write(
        "ask",
        "sbatch -N32 --segment=16 -o /dev/null --wrap true >/dev/null
        for try in $(seq 100); do [ \"$(squeue -h -o %N)\" ] && break; sleep 0.2; done
        scontrol show hostnames \"$(squeue -h -o %N)\"",
    );
    let placed = site.sh("slurm-oracle run second.yaml \"$(cat ask)\"").exits(0).out;
    let in_first = |node: &&str| node["node".len()..].parse::<u32>().unwrap() <= 18;
    assert_eq!((placed.lines().filter(in_first).count(), placed.lines().count()), (16, 32));
}

#[test]
fn an_agent_that_misbehaves_costs_only_its_node() {
    let site = Site::new();
    site.hosts(1, 2);
    site.write("fabvet.toml", "[limits]\nconnect_timeout_s = 3\nread_timeout_s = 3\n");
    let hello = format!("echo fabvet-agent/1 {}", env!("CARGO_PKG_VERSION"));
    site.script(
        "launch",
        &format!(
            "node=$1; shift
         case $node in
             n1) echo noise; printf half; exec \"$@\" ;;
             absent) exec /nonexistent/fabvet ;;
             old) echo fabvet-agent/1 0.0.1; read -r ;;
             frozen) exec sleep 60 ;;
             half) {hello}; read -r; printf '[1,{{\"Por' ;;
             garbage) {hello}; head -c 99999 /dev/urandom; exec sleep 60 ;;
             endless) {hello}; exec cat /dev/zero ;;
         esac"
        ),
    );
    let nodes = "n1,absent,old,frozen,half,garbage,endless";
    let ran = site
        .run(&format!("counters --json -w {nodes} --launcher './launch {{node}}' --sysfs n1/sys"));
    assert_eq!(ran.json()["coverage"]["nodes_read"], 1);
    let causes = ["No such file", "version mismatch", "0.0.1", "timed out", "longer than 16 MiB"];
    causes.iter().fold(ran.exits(3), |ran, cause| ran.says(cause));
}

#[test]
fn a_saved_snapshot_gives_the_report_of_its_readings() {
    need!(nvml);
    let site = Site::new();
    site.rack(1, 1..=3);
    site.node("node2").down("mlx5_1");
    let live =
        site.on("node[1-4]", "bringup --no-mads --allow-busy --json --out out -D 10ms").json();
    let saved = site.run("topology --json --from out/snapshot.json").json();
    assert_eq!(live, saved);
    assert_eq!(live["status"], "critical");
}
