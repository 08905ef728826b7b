//! IMEX, as a service and for each job.

use crate::need;
use crate::support::{Site, lab};

fn matrix(states: [&str; 3], cells: [&str; 3], domain: &str) -> String {
    let nodes: String = (0..3)
        .map(|n| {
            format!("Node #{n}   - 192.0.2.{}   - {}   - Version: 570.172\n", n + 1, states[n])
        })
        .collect();
    let rows: String = (0..3).map(|n| format!("       {n}        {}\n", cells[n])).collect();
    format!(
        "Connectivity Table Legend:\n!V! - Version mismatch\n\nNodes:\n{}\n Nodes From\\To  0   1   2\n{rows}\nDomain State: {domain}\n",
        nodes.replace("- 192.0.2.1 ", "* 192.0.2.1 *")
    )
}

#[test]
fn a_live_domain_is_judged_by_its_set_up() {
    need!(nvml);
    let site = Site::new();
    site.rack(1, 1..=3);
    for n in 1..=3 {
        site.write(
            &format!("node{n}/etc/nvidia-imex/nodes_config.cfg"),
            "192.0.2.1\n192.0.2.2\nnode3\n",
        );
        site.write(&format!("node{n}/proc/devices"), "509 nvidia-caps-imex-channels\n");
        site.write(
            &format!("node{n}/proc/net/fib_trie"),
            format!("  |-- 192.0.2.{n}\n     /32 host LOCAL\n"),
        );
    }
    site.script("bin/nvidia-imex-ctl", "[[ -e ../hang ]] && exec sleep 60; cat ../status");
    site.script(
        "bin/systemctl",
        "[[ $3 == nvidia-imex.service ]] && cat unit ../unit 2>/dev/null; true",
    );
    site.write("fabvet.toml", "[limits]\nread_timeout_s = 3\n");
    let judge = || site.on("node[1-3]", "nvlink --json");
    site.write("status", matrix(["UNAVAILABLE"; 3], ["I I I"; 3], "DOWN"));
    judge().exits(0).says("as between jobs");
    site.write("unit", "UnitFileState=enabled\nActiveState=active\n");
    site.write("status", matrix(["READY"; 3], ["C C C"; 3], "UP"));
    judge().exits(0).says("IMEX");
    site.write("status", matrix(["READY"; 3], ["C C !V!", "C C !V!", "!V! !V! C"], "UP"));
    judge().finds(&["critical imex-domain node3"]).says("versions differ");
    site.write(
        "status",
        matrix(["READY", "UNAVAILABLE", "READY"], ["C N C", "I I I", "C N C"], "DEGRADED"),
    );
    site.write("node2/unit", "ActiveState=failed\n");
    judge().finds(&["critical imex-domain node2", "critical imex-down node2"]);
    site.write("hang", "");
    site.write("node2/unit", "");
    site.write("node1/etc/nvidia-imex/nodes_config.cfg", "192.0.2.1\n192.0.2.2\n");
    judge()
        .finds(&["unknown imex-domain node1,node2,node3", "warning imex-node-list node1"])
        .says("lacks node3");
    site.write("fabvet.toml", "imex = \"service\"\n");
    (1..=3).for_each(|n| {
        site.write(&format!("node{n}/etc/nvidia-imex/config.cfg"), "IMEX_CMD_ENABLED=0\n")
    });
    judge().finds(&["critical imex-node-list node1"]);
}

#[test]
fn real_captures_get_their_reading() {
    let Some(corpus) = lab::corpus() else { return };
    let judge = |file| Site::new().run(&format!("nvlink --from node1={corpus}/nvlink/{file}"));
    for file in
        ["imex-ctl-N-gh200-1node.txt", "imex-ctl-N-gh200-2node.txt", "imex-channels-log.txt"]
    {
        judge(file).exits(0).says("IMEX");
    }
    judge("imex-ctl-N-j-580.json").exits(2).says("domain DEGRADED");
}
