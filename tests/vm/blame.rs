//! Six nodes under srun, with every link limited to 20 Mbit/s.

use crate::support::{Ran, Site, list};
use crate::{guest, need};

fn probe_with(fault: &str) -> Option<Ran> {
    let site = Site::new();
    site.write("fabvet.toml", "[limits]\nconnect_timeout_s = 120\nread_timeout_s = 60\n");
    need!(rdma_vm, cluster_lab => None);
    let steps = format!(
        "for n in 1 2 3 4 5 6; do limit sw$n 20mbit; limit eth$n 20mbit; done
         {fault}
         cluster-lab -n 6 -- sh -c 'fabvet --config fabvet.toml --json probe bw --partition all >report'"
    );
    guest(&site, 6, &steps);
    Some(site.report("report"))
}

#[track_caller]
fn blames(fault: &str, id: &str, blame: &str) {
    let Some(ran) = probe_with(fault) else { return };
    let finding = ran.finding(id);
    assert_eq!(finding["blame"], blame, "{finding:#}");
    ran.finds(&[&format!("{} {id} node4", finding["severity"].as_str().unwrap())]);
}

#[test]
fn a_limit_in_one_direction_is_blamed_on_that_port_and_direction() {
    blames("limit sw4 8mbit", "probe-slow", "port_receiving");
}

#[test]
#[ignore = "make nightly"]
fn a_slow_link_is_blamed() {
    blames("limit sw4 8mbit; limit eth4 8mbit", "probe-slow", "port");
}

#[test]
#[ignore = "make nightly"]
fn a_lossy_link_is_blamed() {
    // InfiniBand connects without ARP. Here one lost request would fail a probe before it starts.
    let fault = "for n in 1 2 3 4 5 6; do for peer in 1 2 3 4 5 6; do
             ip neighbour replace 10.77.0.$peer lladdr 02:77:00:00:00:0$peer dev eth$n
         done; done
         tc qdisc replace dev eth4 root netem loss 2% rate 20mbit";
    blames(fault, "probe-packet-loss", "port_sending");
}

#[test]
#[ignore = "make nightly"]
fn a_dead_link_is_blamed() {
    blames("tc qdisc replace dev sw4 root netem loss 100%", "probe-failed", "port");
}

#[test]
#[ignore = "make nightly"]
fn with_no_fault_nothing_is_blamed() {
    if let Some(ran) = probe_with("") {
        assert_eq!(list(&ran.finds(&[]).json()["probes"]).count(), 12);
    }
}

#[test]
fn ctrl_c_ends_every_agent_and_keeps_the_results_so_far() {
    need!(rdma_vm);
    let site = Site::new();
    guest(
        &site,
        2,
        r#"limit sw1 20mbit; limit sw2 20mbit
        set -m
        fabvet --config /dev/null --json probe bw "${two[@]}" -D 1 --soak 1h --save snapshot >report &
        # Only the soak has two probes on a port at once.
        until (($(rdma resource show qp link rxe1/1 | grep -c RTS) > 6)); do sleep 0.5; done
        kill -INT -- -$!
        wait $! || echo $? >status
        pgrep fabvet >left"#,
    );
    let report = site.report("report").finds(&["unknown run-interrupted"]).json();
    assert_eq!(list(&report["probes"]).filter(|probe| probe["gbps"].is_f64()).count(), 2);
    assert_eq!(["status", "left"].map(|name| site.read(name)), ["3\n", ""]);
    site.run("probe bw --json --from snapshot").finds(&["unknown run-interrupted"]);
}
