//! Other tools' output, as a customer pastes it into a ticket.

use std::collections::BTreeSet;

use crate::need;
use crate::support::{Site, lab, list, ports};

#[test]
fn every_capture_gets_its_reading_plain_and_behind_prefixes() {
    let Some(corpus) = lab::corpus() else { return };
    let site = Site::new();
    let cases = [
        ("check -v", "ib/gpud-a100.ibstat", 0, "mlx5_0/1 Ethernet Active"),
        ("check", "ib/gpud-h100-polling.ibstat", 1, "Ethernet Down"),
        ("check", "ib/gpud-ibpanic.ibstat", 3, "ports of mlx5_8: ibstat failed"),
        ("counters", "ib/treydock-switch.perfquery-x", 0, "2 ports from perfquery"),
        ("counters", "ib/treydock-hca.perfquery-x", 0, "1 port from perfquery"),
        ("counters", "ib/treydock.perfquery-E", 0, "1 port from perfquery"),
        (
            "nvlink",
            "nvlink/smi-multi-h100-590.txt",
            0,
            "Completed, Success health: not reported links: 18 of 18 up, slowest 26562",
        ),
        ("nvlink", "nvlink/nvlink-s-a100.txt", 0, "12 of 12 up"),
        ("nvlink", "nvlink/nvlink-s-gb200-gpu0.txt", 0, "18 of 18 up, slowest 53125"),
        ("nvlink", "nvlink/nvlink-s-b200-all-inactive.txt", 2, "GPU 2, no NVLink is up"),
        (
            "nvlink",
            "nvlink/smi-q-insufficient-resources.txt",
            2,
            "registration failed: Insufficient Resources",
        ),
        ("nvlink", "nvlink/smi-q-in-progress-580.txt", 2, "still in progress"),
        ("nvlink", "nvlink/smi-q-unhealthy.txt", 2, "dd461278.2 1 n1"),
        ("nvlink", "nvlink/topo-m-gb200-570-partial.txt", 0, "NVLink registration (not supplied)"),
        ("check", "mlxlink/eth-100g-bf3-dac-m-c.txt", 0, "no findings"),
        ("check", "mlxlink/eth-400g-cx7-optic-m-c.json", 0, "no findings"),
        ("check", "mlxlink/ib-hdr100-cx6-c-grepped-8-ports.txt", 0, "no findings"),
        ("check", "mlxlink/ib-ndr-cx7-dac-m.txt", 0, "no findings"),
        ("check", "mlxlink/ib-sdr-cx5-cable-speed-not-enabled.txt", 1, "Cable speed not enabled"),
    ];
    for (command, file, status, words) in lab::quick_one_in(3, cases) {
        let forms = format!(
            "cp {corpus}/{file} plain; sed 's/^/n1: /;s/$/\\r/' plain >prefixed; sed 's/^[ \\t]*//' plain >flat; (printf -- '----------\\nn1\\n----------\\n'; cat plain) >folded"
        );
        site.sh(&format!("rm -f plain; {forms}")).exits(0);
        for from in ["n1=plain", "prefixed", "n1=flat", "folded"] {
            site.run(&format!("{command} --from {from}")).says(words).exits(status);
        }
    }
    let snapshot = site
        .run(&format!("collect --from n1={corpus}/mlxlink/ib-hdr100-cx6-c-grepped-8-ports.txt"))
        .json();
    assert_eq!(
        list(&snapshot["readings"][0]["phy"])
            .filter(|phy| phy["raw_ber"].as_f64() > Some(1e-9) && phy["device"].is_string())
            .count(),
        8
    );
}

#[test]
fn the_real_tools_output_agrees_with_a_live_sweep() {
    need!(ibsim);
    let site = Site::new().two_racks();
    // ibsim cuts the reply to the query for service levels short, which can crash ibqueryerrors.
    site.subnet(
        "",
        "plant leaf-g001-r2 7 PortRcvErrors=4000; plant leaf-g001-r2 7 PortRcvErrorDetails.PortLocalPhysicalErrors=3000
         plant 'rack000-n03 mlx5_1' 1 SymbolErrorCounter=65535
         save sweep collect --sweep
         on iblinkinfo >links; on iblinkinfo -l >lines; on ibnetdiscover >dump
         on ibqueryerrors --skip-sl -r --details >query || true; on ibqueryerrors --skip-sl >bare || true
         guid=0x$(id leaf-g001-r2 | tr -d '\"S-')
         (on perfquery -G $guid 7; on perfquery -G 0x02000002000000d1 1; on perfquery -x -G $guid 7) >perf
         on perfquery -E -G $guid 7 >details
         sim Error spine-00 ' 100 18'; on ibqueryerrors --skip-sl >failed || true",
    );
    let cables = |from| {
        BTreeSet::from_iter(
            list(&site.run(&format!("cables --json --from {from}")).json()["cables"]).map(
                |cable| {
                    let mut ends = [0, 1].map(|side| {
                        format!("{} {}", cable["ends"][side]["name"], cable["ends"][side]["port"])
                    });
                    ends.sort();
                    format!("{ends:?} {}", cable["rate_gbps"])
                },
            ),
        )
    };
    assert!(
        cables("sweep").len() == 400
            && cables("links") == cables("sweep")
            && cables("lines") == cables("sweep")
    );
    let judged = |from| {
        let ran = site.run(&format!("sweep --json --from {from}")).finds(&[
            "warning ib-counter-saturated rack000-n03",
            "warning ib-lifetime-errors rack001-n06",
        ]);
        ["ib-counter-saturated", "ib-lifetime-errors"]
            .map(|id| (ports(&ran.finding(id)), ran.finding(id)["evidence"][0]["observed"].clone()))
    };
    for from in ["query", "bare links", "bare dump", "perf lines", "perf dump"] {
        assert_eq!(judged(from), judged("sweep"), "{from}");
    }
    site.run("counters --from details dump").exits(1).says("port_local_physical_errors 3000");
    site.run("counters --from perf").exits(1).says("LID");
    site.run("counters --from failed").exits(3).says("unanswered");
}

#[test]
fn the_real_tools_timeouts_are_noticed() {
    need!(ibsim);
    let site = Site::new().two_racks();
    site.subnet(
        "",
        "sim Error leaf-g001-r2 ' 100 17'
         for tool in ibnetdiscover iblinkinfo 'ibqueryerrors --skip-sl'; do
             on $tool >${tool% *}.out 2>${tool% *}.err || true
         done",
    );
    for tool in ["ibnetdiscover", "iblinkinfo", "ibqueryerrors"] {
        site.write("both", site.read(&format!("{tool}.err")) + &site.read(&format!("{tool}.out")));
        site.run("sweep --json --from both")
            .exits(3)
            .says("so its scan is partial: directed route 0,");
    }
}

#[test]
fn a_nodes_several_reports_make_one_reading() {
    let site = Site::new();
    site.write("n1/query.csv", "index, name, fabric.state, fabric.status, fabric.cliqueId, fabric.clusterUuid\n0, NVIDIA GB200, Completed, Success, 7, 00000000-0000-0000-0000-000000000001\n");
    let head = "GPU 0: NVIDIA GB200 (UUID: GPU-1)\n";
    site.write(
        "n1/s.txt",
        (0..18).fold(head.to_owned(), |text, link| {
            format!(
                "{text}\t Link {link}: {}\n",
                if link == 5 { "<inactive>" } else { "53.125 GB/s" }
            )
        }),
    );
    site.write("n1/e.txt", format!("{head}\t Link 2: Link recovery successful events: 505\n\t Link 2: Effective BER: 15e-255\n\t Link 3: Effective BER: 3e-9\n"));
    let ran = site
        .run("nvlink --json --from .")
        .finds(&["critical nvlink-down n1", "warning nvlink-lifetime-errors n1"]);
    ran.says("down: 5").says("505 in total").says("effective_ber 3e-9").says("000000000001.7");
}

#[test]
fn phy_runs_the_link_tools_read_only_and_within_a_deadline() {
    need!(nvml);
    let site = Site::new();
    site.hosts(1, 2);
    site.write("fabvet.toml", "[limits]\nread_timeout_s = 3\n");
    site.script("bin/mstlink", r#"[[ $2 == 0000:11:00.0 ]] && exec sleep 60
        echo '{"result": {"output": {"Module Info": {"Vendor Serial Number": "MT1", "Temperature [C]": "72 [-10..80]"},
              "Physical Counters and BER Info": {"Symbol BER": "2E-12", "Time Since Last Clear [Min]": "900"}}}}'"#);
    site.script("bin/mstreg", r#"echo "$*" >>../calls; [[ $* == *plane_ind* && $* != *lp_gl* ]] || exit 1
        printf 'port_llu_rx_icrc_error_high | 0x00000000\nport_llu_rx_icrc_error_low  | 0x%08x\n' $((20 * $(wc -l <../calls)))"#);
    let ran = site.on("n1", "check --json --phy --interval 10ms");
    let ran = ran.finds(&[
        "critical ib-icrc-errors n1",
        "unknown ib-unreadable n1",
        "warning ib-phy-ber n1",
    ]);
    ran.says("module at 72 C").says("mstlink gave no answer");
    assert!(
        site.read("calls")
            .lines()
            .all(|call| call.contains("--get") && !call.contains("clr") && !call.contains("--set"))
    );
}
