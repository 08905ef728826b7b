//! `isolate`, and how a port that was taken out is reported.

use serde_json::json;

use crate::need;
use crate::support::saved::LEAF_BURST;
use crate::support::{Site, list, ports, text};

/// Its squeue shows three jobs. Any call that would change something is written down.
fn site() -> Site {
    let site = Site::new();
    site.saved("sound", ".");
    site.script(
        "bin/squeue",
        "echo '1|ann|sim[0001-0004]|in|one rack'; echo '2|bo|sim[0018-0019]|across'; echo '3|cy|sim0030|apart'",
    );
    for program in ["scontrol", "ibportstate"] {
        site.script(&format!("bin/{program}"), "echo \"$*\" >>calls");
    }
    site
}

fn jobs(isolation: &serde_json::Value) -> Vec<String> {
    let line = |job: &serde_json::Value| format!("{} {}", text(&job["id"]), text(&job["touch"]));
    list(&isolation["jobs"]).map(line).collect()
}

#[test]
fn a_hosts_link_gets_a_drain_and_a_port_command_from_either_end_and_none_is_run() {
    let site = site();
    let by = |name| site.run(&format!("isolate {name} --from sound --json")).exits(0).json();
    let isolation = &by("sim0003:mlx5_1")["isolate"];
    assert_eq!(isolation, &by("sim-leaf-01-1:3")["isolate"]);
    assert_eq!(isolation["host"], json!({"node": "sim0003", "links": 4, "links_left": 3}));
    assert_eq!(isolation["module_neighbours"][0]["node"], "sim0004");
    assert_eq!(jobs(isolation), ["1 loses_the_link"]);
    let leaf = text(&isolation["ports"][1]["guid"]);
    let commands = Vec::from_iter(list(&isolation["commands"]).map(text));
    assert!(commands[0].starts_with("scontrol update nodename=sim0003 state=drain"));
    assert_eq!(commands[1], format!("ibportstate -G {leaf} 3 disable"));
    assert_eq!(
        isolation["undo"],
        json!([
            format!("ibportstate -G {leaf} 3 enable"),
            "scontrol update nodename=sim0003 state=resume"
        ])
    );
    assert!(!site.path("calls").exists());
}

#[test]
fn an_uplink_says_what_is_left_and_which_of_that_is_bad_too() {
    let site = site();
    site.saved("other", &LEAF_BURST.replace("; 3)", "; 35)"));
    let report = site.run("isolate sim-leaf-01-1:33 --from other --json").exits(0).json();
    let uplinks = &report["isolate"]["uplinks"];
    assert_eq!(uplinks["links_left"], uplinks["links"].as_u64().unwrap() - 1);
    assert_eq!(uplinks["gbps_left"], uplinks["gbps"].as_f64().unwrap() - 400.0);
    assert_eq!(jobs(&report["isolate"]), ["2 may_cross_it"]);
    site.run("isolate sim-leaf-01-1:33 --from other")
        .says("which serves sim[0001-0018]")
        .says("Of those, sim-leaf-01-1 port 35 (cage 18/1) has a fault of its own")
        .never_says("scontrol");
}

#[test]
fn an_xdr_cable_gets_a_command_for_each_plane() {
    let site = Site::new();
    site.run("demo --healthy --fabric xdr --out out").exits(0);
    let report = site.run("isolate sim0003:mlx5_1 --from out/snapshot.json --json").exits(0).json();
    let commands = list(&report["isolate"]["commands"]).map(text);
    assert_eq!(commands.filter(|command| command.ends_with("disable")).count(), 4);
}

#[test]
fn a_typo_a_whole_switch_and_a_silent_slurm_are_named() {
    let site = site();
    site.run("isolate sim-leaf-1-1:3 --from sound").exits(3).says("no node, switch or port");
    site.run("isolate sim-leaf-01-1 --from sound").exits(3).says("name one of its ports");
    site.script("bin/squeue", "exit 1");
    let ran = site.run("isolate sim0003:mlx5_1 --from sound").exits(0);
    ran.says("Not checked:").says("running jobs (").never_says("None uses it");
}

#[test]
fn the_printed_command_disables_the_port_which_is_then_no_cable_to_reseat() {
    need!(ibsim);
    let site = Site::new().two_racks();
    site.subnet(
        "",
        r#"save before collect --sweep
           save plan isolate leaf-g000-r1:33
           save manager isolate leaf-g000-r0:1
           # Its answer is lost if it is routed over that very link.
           on $(jq -r '.isolate.commands[0]' plan) >/dev/null || true
           save alone sweep
           save against sweep --sweep --from before
           save again isolate leaf-g000-r1:33"#,
    );
    site.report("manager").finds(&["critical isolate-last-path"]).says("only manager");
    let alone = site.report("alone").finding("subnet-port-disabled");
    assert_eq!(ports(&alone), ["leaf-g000-r1/33"]);
    site.report("against").says("link is disabled at leaf-g000-r1 port 33").never_says("eseat");
    let again = site.report("again").json();
    assert_eq!(
        [&again["isolate"]["state"], &again["isolate"]["commands"]],
        [&json!("disabled"), &json!([])]
    );
    assert_eq!(again["isolate"]["undo"], site.report("plan").json()["isolate"]["undo"]);
}

#[test]
fn a_switchs_last_path_is_refused() {
    need!(ibsim);
    let site = Site::new().two_racks();
    site.subnet(
        "",
        "for port in $(seq 35 64); do sim Unlink leaf-g001-r1 \"[$port]\"; done
         save spare isolate leaf-g001-r1:33
         sim Unlink leaf-g001-r1 '[34]'
         save last isolate leaf-g001-r1:33",
    );
    assert_eq!(site.report("spare").finds(&[]).json()["isolate"]["uplinks"]["links_left"], 1);
    let last = site.report("last").finds(&["critical isolate-last-path"]);
    last.says("last path between leaf-g001-r1 and the rest").never_says("ibportstate");
}

#[test]
fn a_host_whose_switch_port_is_disabled_has_no_cable_to_reseat_even_with_no_earlier_reading() {
    let with_disabled = |port: u8| {
        let site = Site::new();
        let change = format!(
            r#"unplug("sim-leaf-01-2"; 5) | last_sweep.devices |= map(select(.description != "sim0005 mlx5_2"))
            | (adapter("sim0005"; "mlx5_2").ports.read[0] |= down)
            | (last_sweep | swept("sim-leaf-01-2"; {port})).physical_state = "disabled""#
        );
        site.series("series", 1, 1, &change);
        site.run("check --from series").exits(2)
    };
    with_disabled(5).says("probably disabled at sim-leaf-01-2 port 5").never_says("eseat");
    with_disabled(25).says("Reseat the cable");
}
