//! Runs in groups, under real Slurm.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::need;
use crate::support::cluster::cluster;
use crate::support::{Site, cuda, lab, list, text, verbs};

/// `fab` runs fabvet so that its steps find each node's doubles. `coordinators` prints how many srun
/// each process has started and still holds, and `coordinator` the one process that does so on a node.
const HELPERS: &str = r#"here=$PWD
    fab() { (. node1/bashrc; exec fabvet --config "$here/fabvet.toml" --json "$@"); }
    coordinators() { ps -C srun -o ppid=,pid=,comm= | awk '{ parent[$2] = $1 }
        END { for (pid in parent) if (!(parent[pid] in parent)) held[parent[pid]]++; for (p in held) print held[p] }'; }
    coordinator() { lab-node run "$1" sh -c 'for srun in $(pgrep --ns $$ --nslist uts -x srun); do
               parent=$(ps -o ppid= -p $srun); [ "$(ps -o comm= -p $parent)" = srun ] || echo $parent; done' | sort -u; }
    steps() { grep -c 'launch task StepId' /run/lab/node*/slurmd.log | awk -F: '{ sum += $2 } END { print sum }'; }"#;

fn plain_nodes(count: u32) -> Site {
    let site = Site::new();
    for node in 1..=count {
        site.node(&format!("node{node}")).rails(1);
    }
    site
}

/// Racks of so many trays, in groups of one rack, with the doubles. They have no line rate, and the
/// nodes share this host's processors.
fn racks(count: u32, trays: u32) -> Site {
    let site = Site::new();
    site.cuda_rack(count * trays);
    site.verbs_subnet(count * trays);
    for node in 0..count * trays {
        site.node(&format!("node{}", node + 1)).gb200(node / trays + 1);
    }
    let shares =
        ["bandwidth_warning", "bandwidth_critical", "gpu_memory", "peer", "worst_interval"];
    let shares = shares.map(|name| format!("{name}_share = 0\n")).concat();
    let waits = "connect_timeout_s = 60\nread_timeout_s = 120\ncuda_timeout_s = 120";
    site.write(
        "fabvet.toml",
        format!(
            "block_size = {trays}\n[limits]\ngroup_nodes = {trays}\ncopy_mib = 1\n{shares}{waits}\n"
        ),
    );
    site.write("before", "export CLUSTER_LAB_CONF=MaxStepCount=30\n");
    site
}

fn with_doubles(site: &Site, nodes: u32, steps: &str) {
    let nvml = lab::nvml_double("").unwrap();
    let cuda = cuda::double("").unwrap();
    let bringup = format!(
        "bringup=(bringup --out \"$here/out\" --no-mads -D 100ms --launcher srun --nvml-lib {nvml:?} --cuda-lib {cuda:?})"
    );
    cluster(site, nodes, &format!("{HELPERS}\n{bringup}\n{steps}"));
}

fn number(node: &Value) -> u32 {
    text(node)["node".len()..].parse().unwrap()
}

fn verified_blocks(site: &Site, report: &str) -> Vec<bool> {
    let report = site.report(report).json();
    list(&report["blocks"]).map(|block| block["verified"] == true).collect()
}

#[test]
fn with_30_steps_to_a_job_one_check_reads_72_nodes_twice_alone_and_in_groups() {
    need!(cluster_lab);
    let site = plain_nodes(72);
    site.write("before", "export CLUSTER_LAB_CONF=MaxStepCount=30\n");
    site.write("fabvet.toml", "[limits]\nconnect_timeout_s = 120\nread_timeout_s = 120\n");
    cluster(
        &site,
        72,
        &format!(
            "{HELPERS}
         save alone check -p all --interval 1s
         until_true '[[ ! $(squeue -h) ]]'
         steps >alone.steps
         echo 'group_nodes = 18' >>fabvet.toml
         save grouped check -p all --interval 5s & run=$!
         while kill -0 $run 2>/dev/null; do coordinators >>held; sleep 0.5; done
         steps >both.steps
         until_true '[[ ! $(squeue -h) ]]'"
        ),
    );
    for name in ["alone", "grouped"] {
        let report = site.report(name).finds(&[]).json();
        assert_eq!(report["coverage"]["nodes_read"], 72, "{name}");
        assert_eq!(
            report["coverage"]["checked"],
            site.report("alone").json()["coverage"]["checked"]
        );
    }
    site.report("grouped.err").says("working in 4 groups of up to 18 nodes, in 8 jobs");
    assert_eq!([site.read("alone.steps"), site.read("both.steps")], ["72\n", "148\n"]);
    assert_eq!(site.read("held").lines().map(|held| held.parse::<u32>().unwrap()).max(), Some(18));
}

#[test]
fn groups_of_one_rack_verify_every_block_and_probe_and_soak_between_groups_all_at_once() {
    need!(cluster_lab, cuda);
    if !verbs::is_built() {
        return;
    }
    let site = racks(3, 4);
    with_doubles(
        &site,
        12,
        "fab \"${bringup[@]}\" -w 'node[1-12]' --soak 10s >all 2>all.err & run=$!
         while kill -0 $run 2>/dev/null; do coordinators >>held; sleep 0.5; done",
    );
    site.report("all").finds(&[]);
    assert_eq!(verified_blocks(&site, "all"), [true; 3]);
    let most = site.read("held").lines().map(|held| held.parse::<u32>().unwrap()).max();
    assert_eq!(most, Some(4));

    let snapshot = site.report("out/snapshot.json").json();
    let mut senders = BTreeMap::<_, BTreeSet<_>>::new();
    let mut slices = BTreeMap::<_, Vec<Timestamp>>::new();
    for probe in list(&snapshot["probes"]) {
        let [from, to] = ["from", "to"].map(|end| (number(&probe[end]["node"]) - 1) / 4);
        let port = probe["from"].to_string();
        if probe["purpose"] == "soak" {
            slices.entry(port.clone()).or_default().push(text(&probe["time"]).parse().unwrap());
        }
        if from != to {
            senders.entry(probe["purpose"] == "soak").or_default().insert(port);
        }
    }
    assert_eq!(Vec::from_iter(senders.values().map(BTreeSet::len)), [24, 24]);
    // In turns, some port's first slice would begin after another's second.
    let last_first = slices.values().map(|times| times[0]).max();
    assert!(last_first < slices.values().map(|times| times[1]).min(), "{slices:?}");
    assert_eq!(snapshot["in_turns"], Value::Null);
}

#[test]
fn a_cancelled_group_costs_its_own_nodes_and_the_printed_command_adds_those_with_one_block_as_their_peer()
 {
    need!(cluster_lab, cuda);
    if !verbs::is_built() {
        return;
    }
    let site = racks(3, 4);
    with_doubles(
        &site,
        12,
        r#"FABVET_DEBUG=1 fab "${bringup[@]}" -w 'node[1-12]' >first 2>first.err & run=$!
           until_true 'grep -q "node5: node6: Run gave" first.err'
           scancel "$(squeue -h -w node5 -o %i)"
           wait $run || true
           until_true '[[ ! $(squeue -h) ]]'
           (. node1/bashrc; eval "$(grep '^  fabvet ' "$here/first.err")") >second 2>second.err || true"#,
    );
    site.report("first").finds(&["unknown host-limit node5,node6,node7,node8"]);
    site.report("first").says("was cancelled").never_says("State=DRAIN");
    assert_eq!(verified_blocks(&site, "first"), [true, false, true]);
    site.report("first.err").says("--nodes 'node[1-8]'\n");
    site.report("second").finds(&[]);
    assert_eq!(verified_blocks(&site, "second"), [true; 3]);
}

#[test]
fn a_killed_or_frozen_coordinator_is_replaced_and_a_queued_group_costs_its_own_nodes() {
    need!(cluster_lab);
    let site = plain_nodes(8);
    site.write(
        "fabvet.toml",
        "[limits]\ngroup_nodes = 2\nconnect_timeout_s = 5\nread_timeout_s = 5\n",
    );
    site.script(
        "late/salloc",
        "[[ $* != *node[[]7-8* && $* != *=node[78]* ]] || set -- --begin=now+1hour \"$@\"
         exec /usr/bin/salloc \"$@\"",
    );
    cluster(
        &site,
        8,
        &(HELPERS.to_owned()
            + r#"
           PATH=$PWD/late:$PATH FABVET_DEBUG=1 save report check -p all --interval 6s & run=$!
           until_true '[[ $(grep -c "ReadGpus gave" report.err) == 6 ]]'
           sleep 1
           kill -KILL $(coordinator node1)
           kill -STOP $(coordinator node3)
           wait $run
           until_true '[[ ! $(squeue -h) ]]'"#),
    );
    let report = site.report("report").finds(&["unknown host-limit node7,node8"]);
    assert_eq!(report.json()["coverage"]["nodes_read"], 6);
    site.report("report.err")
        .says("coordinator on node1 failed")
        .says("coordinator on node3 failed");
}

#[test]
fn a_group_whose_nodes_are_all_dead_has_each_of_them_unreachable() {
    need!(cluster_lab);
    let site = plain_nodes(6);
    site.write("fabvet.toml", "[limits]\ngroup_nodes = 3\nconnect_timeout_s = 3\n");
    cluster(
        &site,
        6,
        "export -f save
         salloc -Q -N 6 --no-kill bash -c 'for n in 1 4 5 6; do lab-node kill node$n slurmd; done; save report check'",
    );
    let report = site.report("report").json();
    assert!(
        list(&report["findings"]).all(|finding| finding["id"] == "node-unreachable"),
        "{report}"
    );
    let nodes = list(&report["findings"]).flat_map(|finding| list(&finding["nodes"]).map(number));
    assert_eq!(BTreeSet::from_iter(nodes), BTreeSet::from([1, 4, 5, 6]));
    assert_eq!(report["coverage"]["nodes_read"], 2);
}

#[test]
fn a_coordinator_killed_in_an_nvlink_soak_loses_no_earlier_fault_and_leaves_no_gpu_busy() {
    need!(cluster_lab, cuda);
    if !verbs::is_built() {
        return;
    }
    let site = racks(2, 2);
    site.cuda("node2", "1.corrupt=1");
    with_doubles(
        &site,
        4,
        r#"FABVET_DEBUG=1 fab probe nvlink --soak 8s -p all "${bringup[@]: -4}" >report 2>report.err & run=$!
           until_true 'grep -q "node1: node2: OnGpu gave" report.err'
           until_true '[[ $(grep -c "node1: node2: ReadGpus gave" report.err) == 2 ]]'
           sed -i /corrupt/d node2/.cuda
           kill -STOP $(coordinator node1); sleep 1; kill -KILL $(coordinator node1)
           wait $run || true"#,
    );
    site.report("report").finds(&["critical nvlink-copy-corrupt node2"]);
    site.report("report.err").says("coordinator on node1 failed");
}

#[test]
fn ctrl_c_ends_every_groups_job_and_keeps_what_is_done() {
    need!(cluster_lab, cuda);
    if !verbs::is_built() {
        return;
    }
    let site = racks(2, 2);
    with_doubles(
        &site,
        4,
        r#"set -m
           FABVET_DEBUG=1 fab "${bringup[@]}" -w 'node[1-4]' --soak 1h >report 2>report.err & run=$!
           until_true 'grep -q "node1: node4: Run gave" report.err'
           kill -INT -- -$run
           wait $run || true
           until_true '[[ ! $(squeue -h) && ! $(pgrep -x fabvet) ]]'"#,
    );
    let snapshot = site.report("out/snapshot.json").json();
    assert_eq!(snapshot["interrupted"], true);
    assert_eq!(list(&snapshot["gaps"]).count(), 0, "{}", snapshot["gaps"]);
    // The doubles offer no way to GPU memory.
    let probes = list(&snapshot["probes"]).filter(|probe| probe["workload"]["memory"] == "host");
    for results in [Vec::from_iter(probes), Vec::from_iter(list(&snapshot["copies"]))] {
        assert!(results.len() >= 8, "{results:?}");
        assert!(results.iter().all(|result| result["error"].is_null()), "{results:?}");
    }
    assert_eq!(verified_blocks(&site, "report"), [false; 2]);
}

#[test]
fn groups_share_jobs_where_slurm_has_room_for_fewer_and_work_inside_a_users_job() {
    need!(cluster_lab);
    let site = plain_nodes(8);
    site.write("before", "export CLUSTER_LAB_CONF=MaxJobCount=4\n");
    site.write("fabvet.toml", "[limits]\ngroup_nodes = 2\nconnect_timeout_s = 60\n");
    cluster(
        &site,
        8,
        "salloc -Q -N 8 fabvet --config fabvet.toml --json check >inside 2>inside.err
         until_true '[[ ! $(squeue -h) ]]'
         save outside check -p all",
    );
    for (name, jobs) in [("inside", "1 job"), ("outside", "2 jobs")] {
        assert_eq!(site.report(name).finds(&[]).json()["coverage"]["nodes_read"], 8);
        site.report(&format!("{name}.err")).says(&format!("4 groups of up to 2 nodes, in {jobs}"));
    }
}

/// For bench/groups, which gives the binary and the size. The peer only starts `true` on each node.
#[test]
#[ignore = "a benchmark"]
fn time_of_groups() {
    need!(cluster_lab, cuda);
    let nodes: u32 = std::env::var("NODES").map_or(20, |nodes| nodes.parse().unwrap());
    if !verbs::is_built() {
        return;
    }
    let site = racks(nodes / 10, 10);
    site.write("before", "");
    site.write(
        "fabvet.toml",
        site.read("fabvet.toml").replace("group_nodes = 10", "group_nodes = 50"),
    );
    if let Ok(binary) = std::env::var("FABVET") {
        site.sh(&format!("mkdir -p bin && ln -s {binary:?} bin/fabvet")).exits(0);
    }
    let steps = r#"controller_ms() { awk '{ print 10 * ($14 + $15) }' /proc/$(cat /run/lab/slurmctld.pid)/stat; }
        measure() {
            local name=$1 before=$(steps) spent=$(controller_ms) start=$EPOCHREALTIME; shift
            "$@" >$name 2>$name.err & local run=$!
            (while sleep 1; do coordinators >>$name.held; pgrep -c -x srun >>$name.all || true; done) & local watch=$!
            wait $run || true
            local seconds=$(awk "BEGIN { printf \"%.1f\", $EPOCHREALTIME - $start }")
            kill $watch
            echo "groups: $name takes $seconds s and $(($(steps) - before)) steps, with $(sort -n $name.all | tail -1) srun processes, and at most $(sort -n $name.held | tail -1) steps held by one process; slurmctld works for $(($(controller_ms) - spent)) ms"
            until_true '[[ ! $(squeue -h) ]]'
        }
        { measure true salloc -Q -N $(sinfo -ho %D) sh -c 'scontrol show hostnames | xargs -P 64 -I % srun --overlap -N1 -n1 -w % true'
          measure check fab check -p all --nvml-lib "${bringup[-3]}"
          measure bringup fab "${bringup[@]}" -p all
        } >figures"#;
    with_doubles(&site, nodes, steps);
    print!("\n{}", site.read("figures"));
    assert_eq!(verified_blocks(&site, "bringup"), vec![true; nodes as usize / 10]);
}
