//! Which lines of a log count, and which are of another time, host or link.

use crate::support::Site;
use crate::triage::{completion, reading};

#[test]
fn each_form_of_a_fabric_error_gets_its_answer() {
    let site = Site::new();
    let lower = completion("n1", "192.0.2.2", 12, "").to_lowercase();
    let ucx = "[n1:1:0:1] ib_mlx5_log.c:1  Transport retry count exceeded on mlx5_0:1/RoCE (synd 0x15)
               [n1:1:0:1] ib_mlx5_log.c:1  DCI QP 0x3 wqe[9]: SEND [rqpn 0x5 dgid ::ffff:192.0.2.7 tc 0]";
    for (line, words) in [
        (
            "[rank3]: NET/IB : Got completion from peer 192.0.2.2<1> with status=12 len=0",
            "towards 192.0.2.2",
        ),
        (&lower, "between n1 and 192.0.2.2"),
        (ucx, "between n1 and 192.0.2.7"),
        (
            "n1:7:9 [0] x NCCL WARN Call to ibv_modify_qp failed with 110 Connection timed out",
            "is on n1",
        ),
        (
            "[n1:1 :0] x UCX  ERROR Send completion with error: transport retry counter exceeded",
            "is on n1",
        ),
        ("[n1:2:0:2] ud_ep.c:270  Fatal: UD endpoint 0x7f: unhandled timeout error", "is on n1"),
        (
            "nvidia-nvswitch1: SXid (PCI:0000:10:00.0): 20034, Fatal, Link 12",
            "A CABLE: triage-nvlink",
        ),
        ("RuntimeError: CUDA error: uncorrectable NVLink error detected", "A CABLE: triage-nvlink"),
        (
            "mlx5_core 0000:0d:00.0: Health issue observed, firmware internal error",
            "A CABLE: triage-adapter",
        ),
        (
            "mlx5_core 0000:0d:00.0: Cable error, ports have been powered down due to insufficient power",
            "A CABLE: triage-adapter",
        ),
        (
            "NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory",
            "A CABLE: host-locked-memory",
        ),
        (
            "NCCL WARN Call to ibv_reg_mr_iova2 failed with error Invalid argument",
            "A CABLE: triage-access",
        ),
        ("nvidia-nvswitch1: SXid (PCI:0000:10:00.0): 12028, Non-fatal, Link 3", "NO FABRIC ERROR"),
    ] {
        site.write("log", line);
        site.run("triage log").says(words);
    }
}

#[test]
fn what_is_no_readable_log_is_never_taken_for_a_clean_one() {
    let site = Site::new();
    let line = completion("n1", "192.0.2.2", 12, "");
    let utf16: Vec<_> = line.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, words) in [
        (&b"\xfd7zXZ\0\0"[..], "packed by xz"),
        (b"PK\x03\x04", "packed by zip"),
        (br#"{"schema": "fabvet.snapshot/1"}"#, "give a snapshot with --from"),
        (&utf16, "between n1 and 192.0.2.2"),
    ] {
        site.write("log", content);
        site.run("triage log").exits(3).says(words);
    }
}

#[test]
fn a_link_that_is_down_while_the_driver_starts_is_no_fault() {
    let site = Site::new();
    let start = "Jan 01 23:59:58 n1 kernel: mlx5_core 0000:01:00.0: firmware version: 28.45.4028\n";
    let unplugged = "mlx5_core 0000:01:00.0: Port module event: module 0, Cable unplugged";
    for (log, status) in [
        (format!("[   11.097374] {unplugged}"), 0),
        (format!("[91111.097374] {unplugged}"), 2),
        (format!("{start}Jan 02 00:00:01 n1 kernel: {unplugged}"), 0),
        (format!("{start}Jan 02 03:00:01 n1 kernel: {unplugged}"), 2),
        (format!("[   11.097374] {}", unplugged.replace("unplugged", "error")), 2),
    ] {
        site.write("log", log);
        site.run("triage log").exits(status);
    }
}

#[test]
fn a_hosts_own_event_counts_only_near_the_failure() {
    let site = Site::new();
    let vote = |host| format!("2026-01-01T12:00:00Z {}", completion(host, "n9", 12, ""));
    site.write("job", ["n1", "n2", "n3"].map(vote).concat());
    let lost =
        |time: &str, host: &str| format!("{time} {host} systemd-networkd[8]: ib0: Lost carrier\n");
    let (long_ago, earlier, then) =
        ("2025-11-02T09:00:00Z", "2026-01-01T09:00:00Z", "2026-01-01T11:59:30Z");
    for (syslog, expected) in [
        (lost(long_ago, "n9"), "suspect triage-peer n9"),
        (lost(earlier, "n7"), "suspect triage-peer n9"),
        ("CUDA out of memory. Retrying\n".into(), "suspect triage-peer n9"),
        (lost(earlier, "n9"), "cable triage-link-event n9"),
        (lost(then, "n7"), "cable triage-link-event n7"),
        (lost(long_ago, "n9") + &lost(then, "n9"), "cable triage-link-event n9"),
    ] {
        site.write("syslog", &syslog);
        let answer = reading(&site.run("triage --json <(cat syslog job)"));
        assert!(answer.starts_with(expected), "{syslog}{answer}");
    }
}

/// The demo has a dirty fibre on sim0032's mlx5_3, and on an uplink of the second rack.
#[test]
fn a_bad_cable_is_the_answer_only_where_the_log_leads_to_it() {
    let site = Site::new();
    site.run("demo --out demo").exits(0);
    let error = |second: u8, host, peer: u8, rail: u8| {
        let line = completion(host, &format!("198.18.0.{peer}"), 12, &format!("hca mlx5_{rail}"));
        format!("2026-01-01T00:00:{second}Z {line}")
    };
    let untimed = "srun: error: sim0001: task 0: Killed\n";
    for (log, words) in [
        (error(30, "sim0001", 2, 0), "CANNOT TELL"),
        (error(30, "sim0020", 21, 0), "CANNOT TELL"),
        ("NCCL WARN NET/IB : Got completion with error 12, opcode 0".into(), "CANNOT TELL"),
        (error(30, "sim0020", 2, 0), "CABLE (SIMULATED): ib-crc-errors, medium"),
        (error(30, "sim0005", 32, 1), "CABLE (SIMULATED): ib-crc-errors, medium"),
        (
            error(50, "sim0001", 2, 0) + &error(10, "sim0005", 32, 3) + untimed,
            "ib-crc-errors, high",
        ),
    ] {
        site.write("log", log);
        site.run("triage log --from demo/snapshot.json").says(words);
    }
}
