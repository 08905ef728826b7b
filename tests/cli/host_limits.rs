//! One coordinator within the limits of its own host.

use std::collections::BTreeSet;

use crate::need;
use crate::support::{FABVET, Ran, Site, list, verbs};

const READ: &str = "--config /dev/null --sysfs /proc/self/cwd/sys --nvml-lib /dev/null";

/// Nodes that are reached by `reach {node}`, which runs these lines first.
fn site(nodes: u32, lines: &str) -> Site {
    let site = Site::new();
    site.hosts(nodes, 1);
    site.script("bin/reach", &format!("echo $1 >>launches\n{lines}\ncd $1; shift; exec \"$@\""));
    site
}

fn run(site: &Site, before: &str, command: &str, nodes: u32) -> Ran {
    site.sh(&format!(
        "{before} fabvet {command} {READ} -w 'n[1-{nodes}]' --launcher 'reach {{node}}'"
    ))
}

fn launches(site: &Site) -> usize {
    site.read("launches").lines().count()
}

#[test]
fn with_few_descriptors_all_are_read_in_turns_and_those_still_connected_are_not_started_again() {
    let site = site(200, "");
    let ran = run(&site, "ulimit -n 256;", "counters --json --interval 10ms", 200).finds(&[]);
    assert_eq!(ran.json()["coverage"]["checked"]["counters"], 200);
    ran.says("The nodes were read in 3 turns, since this host has open files for 7");
    assert!(launches(&site) <= 2 * 200 - 70, "{}", launches(&site));
}

#[test]
fn a_connection_costs_no_thread() {
    let site = site(60, "ls /proc/$PPID/task | wc -l >>threads");
    site.write("fabvet.toml", "[limits]\nfan_out = 4\n");
    site.run("counters -w 'n[1-60]' --launcher 'reach {node}' --sysfs /proc/self/cwd/sys");
    let threads = site.read("threads").lines().map(|count| count.parse::<u32>().unwrap()).max();
    assert!(threads < Some(10), "{threads:?}");
}

/// The agents run here too, so they use up the limit faster than any launcher would.
#[test]
fn under_a_limit_on_processes_every_node_is_read_and_none_is_drained() {
    let site = site(200, "");
    // The limit does not bind root.
    site.script(
        "bin/limited",
        "if ((UID)); then exec prlimit --nproc=$(($(ps -L -U $UID --no-headers | wc -l) + 150)) \"$@\"; fi
         id=$((2000000 + $$)); exec setpriv --reuid $id --regid $id --clear-groups prlimit --nproc=150 \"$@\"",
    );
    site.sh(&format!("cp {FABVET:?} bin/; chmod -R a+rwX .")).exits(0);
    let ran = run(&site, "limited", "check --json --interval 10ms", 200);
    assert_eq!(ran.json()["coverage"]["nodes_read"], 200);
    ran.says("this host has processes for").never_says("unreachable").never_says("temporarily");
}

#[test]
fn a_launcher_that_cannot_fork_makes_the_pool_smaller() {
    let site = site(
        60,
        "exec 8>turn; flock 8
         for slot in {1..12}; do exec 9>slot$slot; flock -n 9 && break; slot=; done; exec 8>&-
         [[ $slot ]] || { echo 'reach: fork: Resource temporarily unavailable' >&2; exit 255; }",
    );
    let ran = run(&site, "", "counters --json --interval 10ms", 60).finds(&[]);
    assert_eq!(ran.json()["coverage"]["checked"]["counters"], 60);
    ran.says("this host has processes for");
}

#[test]
fn one_node_that_always_complains_does_not_make_the_others_take_turns() {
    let site = site(12, "[[ $1 != n5 ]] || { echo 'Cannot allocate memory' >&2; exit 1; }");
    let ran =
        run(&site, "", "counters --json --interval 10ms", 12).finds(&["unknown host-limit n5"]);
    assert_eq!(ran.json()["coverage"]["checked"]["counters"], 11);
    ran.never_says("turns");
}

#[test]
fn a_limit_that_nothing_lifts_is_one_finding_about_this_host_and_drains_nothing() {
    need!(nvml);
    for (complaint, words) in [
        (
            "srun: error: Unable to create step for job 7: Step limit reached for this job",
            "MaxStepCount",
        ),
        ("reach: fork: Resource temporarily unavailable", "ulimit -u"),
    ] {
        let site = Site::new();
        site.rack(1, 1..=4);
        site.on("node[1-4]", "topology --block-size 4 -o t.yaml").exits(0);
        site.script("bin/env", &format!(
            "[[ $2 != node[34] ]] || {{ echo '{complaint}' >&2; exit 1; }}; exec /usr/bin/env \"$@\""
        ));
        let ran =
            site.on("node[1-4]", "topology --json --block-size 4 -o t.yaml").exits(0).says(words);
        assert_eq!(ran.finding("host-limit")["nodes"], serde_json::json!(["node3", "node4"]));
        assert_eq!(ran.json()["blocks"][0]["health"], "unknown");
        ran.never_says("state=drain").never_says("unreachable");
        site.report("t.yaml").never_says("state=drain").never_says("\"id\":\"host-limit\"");
        site.on("node[1-4]", "collect -o saved");
        site.run("check --from saved").exits(3).says("Leave the nodes alone");
        site.on("node[1-4]", "doctor --json").says("host-limit").never_says("node-unreachable");
        site.on("node[1-2]", "topology --json --block-size 4 -o t.yaml").never_says("state=drain");
    }
}

#[test]
fn a_launcher_that_is_not_installed_is_no_fault_of_a_node() {
    let ran = Site::new().run("check --json -w n1 --launcher 'no-such-launcher {node}'");
    ran.exits(3).finds(&["unknown host-limit n1"]).says("cannot start no-such-launcher");
}

#[test]
fn more_states_are_saved_than_there_are_descriptors() {
    let site = site(150, "");
    run(&site, "ulimit -n 100;", "check --json --state state", 150).never_says("state-damaged");
    assert_eq!(site.sh("ls state/*.json | wc -l").out, "150\n");
}

/// Nodes on which the script finds no fabvet at this host's path. `head` receives the binary.
fn bare_site(nodes: u32) -> Site {
    let site = site(
        nodes,
        &format!(
            "export TMPDIR=$PWD/tmp SENT=$PWD/sent
             exec < <(read -r script; echo \"${{script//'{FABVET}'//absent}}\"; exec cat)"
        ),
    );
    site.script("bin/head", "echo $PWD >>$SENT; exec /usr/bin/head \"$@\"");
    site.sh("mkdir tmp").exits(0);
    site
}

#[test]
fn a_node_that_lacks_the_binary_costs_one_launch() {
    let site = bare_site(3);
    let ran = run(&site, "", "counters --json --interval 10ms", 3).finds(&[]);
    assert_eq!(ran.json()["coverage"]["nodes_read"], 3);
    assert_eq!((launches(&site), site.read("sent").lines().count()), (3, 3));
}

#[test]
fn in_turns_a_node_is_sent_the_binary_once_and_keeps_no_file_and_no_process() {
    let site = bare_site(6);
    let ran = run(&site, "ulimit -n 40;", "doctor --json --no-mads", 6);
    assert_eq!(ran.json()["coverage"]["nodes_read"], 6);
    assert!(launches(&site) > 12, "{}", launches(&site));
    assert_eq!(site.read("sent").lines().count(), 6);
    site.sh("rmdir tmp && ! ls -l /proc/[0-9]*/fd/ 2>/dev/null | grep \"$PWD/tmp\"").exits(0);
}

#[test]
fn a_launcher_with_no_shell_or_with_a_command_of_its_own_still_works() {
    for lines in [
        "[[ $2 != sh ]] || { echo 'exec: \"sh\": executable file not found' >&2; exit 1; }",
        "set -- $1 fabvet agent",
    ] {
        let ran = run(&site(2, lines), "", "counters --json --interval 10ms", 2).finds(&[]);
        assert_eq!(ran.json()["coverage"]["nodes_read"], 2);
    }
}

#[test]
fn a_soak_in_turns_keeps_to_its_time_and_the_estimate_and_the_report_say_so() {
    if !verbs::is_built() {
        return;
    }
    let site = site(8, "source ./$1/.verbs");
    site.verbs_between(8);
    let probe = "probe bw --allow-busy --suite quick -D 50ms --soak 2s";
    let whole = run(&site, "", &format!("{probe} --dry-run --json"), 8).json();
    // Some descriptors are open already, so it is room for four or five nodes.
    let few = "ulimit -n 53;";
    let plan = run(&site, few, &format!("{probe} --dry-run --json"), 8).json();
    assert!(whole["in_turns"].is_null() && plan["in_turns"][1]["turns"] == 2, "{plan}");
    assert!(plan["estimated_s"].as_f64() > whole["estimated_s"].as_f64());
    run(&site, few, &format!("{probe} --dry-run"), 8).says("The soak takes 2 turns");

    let ran = run(&site, few, &format!("{probe} --json --save saved"), 8);
    ran.says("The soak took 2 turns").says("the whole fabric under load at once");
    site.run("check --json --from saved").says("The soak took 2 turns");
    let saved = site.report("saved").json();
    let soaked = Vec::from_iter(list(&saved["probes"]).filter(|it| it["purpose"] == "soak"));
    let senders = BTreeSet::from_iter(soaked.iter().map(|it| it["from"]["node"].as_str()));
    let seconds: f64 = soaked.iter().map(|it| it["workload"]["duration_s"].as_f64().unwrap()).sum();
    assert_eq!((senders.len(), seconds), (8, 8.0));
}
