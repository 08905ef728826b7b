//! `triage` on errors by their family, on hosts that differ, and on a tool's output in place of a log.

use crate::support::{Site, text};
use crate::triage::{completion, reading};

#[test]
fn cannot_tell_lists_only_the_causes_of_the_lines_family() {
    let site = Site::new();
    let causes =
        ["GID index", "NVLink that is down", "nodes_config", "M_Key", "IBGDA", "restarted;"];
    for (place, line) in [
        "ERROR: the RDMA ring stalled",
        "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error",
        "cuMemImportFromShareableHandle failed for fabric handles",
        "log_send_error: ERR 5411: DR SMP Send completed with error (IB_TIMEOUT) -- dropping",
        "DeepEP timeout check failed: rank = 3",
        "nixlBackendError: NIXL_ERR_BACKEND",
    ]
    .into_iter()
    .enumerate()
    {
        site.write("log", line);
        let report = site.run("triage --json log").exits(3).says(line).json();
        let action = text(&report["findings"][0]["action"]);
        let listed = Vec::from_iter(causes.into_iter().filter(|cause| action.contains(cause)));
        assert_eq!(listed, [causes[place]], "{line}");
    }
}

#[test]
fn the_line_that_gives_the_cause_is_quoted_and_not_its_echo() {
    let site = Site::new();
    let cause = "ibrc.cpp:9: neither nv_peer_mem, or nvidia_peermem detected. Skipping transport.";
    site.write("log", cause);
    site.run("triage log").exits(0);
    site.write(
        "log",
        format!("{cause}\nnvshmem/transport.cpp:9: Unable to initialize any transports.\n"),
    );
    let report = site.run("triage --json log").exits(2).says("Load nvidia-peermem").json();
    assert_eq!(text(&report["findings"][0]["evidence"][0]["observed"]), cause);
    assert_eq!(text(&report["triage"]["first_error"]["text"]), cause);
}

#[test]
fn ranks_that_cannot_connect_are_never_green() {
    let site = Site::new();
    for line in [
        "n1:7:7 [0] x NCCL WARN socketStartConnect: Connect to 192.0.2.2<4242> failed : Software caused connection abort",
        "n1:7:7 [0] x NCCL WARN Connect to 192.0.2.2<4242> failed : Network is unreachable",
        "[rank3]: RuntimeError: Gloo connectFullMesh failed with [gloo/transport/tcp/pair.cc:9] no error",
        "WARNING: Open MPI failed to TCP connect to a peer MPI process.",
    ] {
        site.write("log", line);
        site.run("triage log").exits(3).says(line).says("GLOO_SOCKET_IFNAME").says("a firewall");
    }
}

#[test]
fn a_line_that_a_forum_has_typeset_gives_the_same_answer() {
    let site = Site::new();
    for line in [
        "fabric manager interface version 580.1 don't match with driver version 580.2",
        "modprobe: ERROR: could not insert 'nvidia_peermem': Invalid argument",
        "Kernel module \"ib_umad\" has not been loaded, fabric manager cannot be started",
    ] {
        site.write("log", line);
        let printed = site.run("triage --json log").exits(2).json();
        let typeset = line.replace('\'', "\u{2019}").replace('"', "\u{201d}");
        site.write("log", typeset.replace(' ', "\u{a0}"));
        let pasted = site.run("triage --json log").exits(2).json();
        assert_eq!(pasted["findings"][0]["summary"], printed["findings"][0]["summary"]);
    }
}

#[test]
fn a_library_that_fails_on_a_sound_fabric_is_among_the_causes() {
    let site = Site::new();
    for (line, status, cause) in [
        ("UCX  ERROR the worker is stuck", 3, "version or build"),
        ("nixlBackendError: NIXL_ERR_BACKEND", 3, "version or build"),
        ("ibgda.cpp:9: NULL value Unable to create ah.", 3, "NVSHMEM's version or build"),
        ("ibv_reg_mr failed: Bad address", 2, "expandable_segments"),
    ] {
        site.write("log", line);
        site.run("triage log").exits(status).says(cause);
    }
}

#[test]
fn the_host_of_a_subnet_manager_is_no_suspect_for_what_it_is_told() {
    let site = Site::new();
    site.write("log", "Jan 01 00:00:01 ufm1 OpenSM[7]: Received Generic Notice type:1 num:130 (Excessive Buffer Overrun Threshold reached) from LID:4");
    assert_eq!(reading(&site.run("triage --json log")), "cable triage-bad-link  1/0/0");
}

fn start(host: &str, version: &str, links: &[&str]) -> String {
    let ports = links.iter().enumerate().map(|(at, link)| format!(" [{at}]mlx5_{at}:1/{link}"));
    format!(
        "{host}:1:1 [0] NCCL INFO NCCL version {version}+cuda12.9\n{host}:1:1 [0] NCCL INFO NET/IB : Using{} [RO]; OOB eth0:{host}<0>\n",
        String::from_iter(ports)
    )
}

#[test]
fn a_host_that_describes_itself_unlike_its_peers_is_a_suspect() {
    let site = Site::new();
    let peers = ["n1", "n2"].map(|host| start(host, "2.27.7", &["IB"; 3])).concat();
    let error = completion("n1", "n2", 12, "");
    for (version, links, status, words) in [
        (
            "2.27.7",
            &["IB"; 2][..],
            2,
            "n3: NCCL lists 2 adapters, and 3 on its peers; it lacks mlx5_2",
        ),
        ("2.27.7", &["RoCE"; 3], 0, "n3: NCCL's adapters are RoCE, and InfiniBand on its peers"),
        ("2.27.7", &["IB", "IB", "IB", "RoCE"], 0, "n3: NCCL's adapters are both"),
        ("2.21.5", &["IB"; 3], 0, "n3: NCCL's version is 2.21.5, and 2.27.7 on its peers"),
    ] {
        let log = format!("{peers}{}", start("n3", version, links));
        site.write("log", &log);
        site.run("triage log").exits(status).says(words);
        site.write("log", log + &error);
        site.run("triage log").exits(2).says("SUSPECT: n3");
    }
    site.write("log", peers + &start("n3", "2.27.7", &["IB"; 4]));
    site.run("triage log").exits(0).says("no findings");
}

fn ibstat(rate: u32, state: &str, physical: &str) -> String {
    let adapter = |number: u32, rate, state, physical| {
        format!(
            "CA 'mlx5_{number}'\n\tCA type: MT4129\n\tNumber of ports: 1\n\tFirmware version: 28.45.4028\n\tNode GUID: 0x020000000000002{number}\n\tPort 1:\n\t\tState: {state}\n\t\tPhysical state: {physical}\n\t\tRate: {rate}\n\t\tBase lid: 1{number}\n\t\tLMC: 0\n\t\tSM lid: 1\n\t\tPort GUID: 0x020000000000002{number}\n\t\tLink layer: InfiniBand\n"
        )
    };
    String::from_iter((0..3).map(|number| adapter(number, 400, "Active", "LinkUp")))
        + &adapter(3, rate, state, physical)
}

#[test]
fn a_tools_output_that_is_given_as_a_log_is_judged_as_a_reading() {
    let site = Site::new();
    site.write("n1.txt", ibstat(400, "Active", "LinkUp"));
    site.run("triage n1.txt").exits(0);
    site.write("n1.txt", ibstat(400, "Active", "LinkUp") + "UCX  ERROR the worker is stuck\n");
    site.run("triage n1.txt").exits(3).says("the worker is stuck");
    for (output, status) in
        [(ibstat(400, "Down", "Polling"), 2), (ibstat(100, "Active", "LinkUp"), 0)]
    {
        site.write("n1.txt", output);
        let checked = site.run("check --json --from n1.txt").json();
        for command in ["triage --json n1.txt", "triage --json n1=<(gzip <n1.txt)"] {
            let report = site.run(command).exits(status).json();
            assert_eq!(report["findings"][0]["summary"], checked["findings"][0]["summary"]);
        }
    }
}

#[test]
fn a_tools_output_that_is_not_judged_is_never_green() {
    let site = Site::new();
    site.write("log", "mlx5_0 port 1 ==> ib0 (Down)\n");
    site.run("triage log").exits(3).says("the output of ibdev2netdev").says("give ibstat");
    site.write("log", "mlx5_0 port 1 ==> ib0 (Down)\0\n");
    site.run("triage log").exits(3);
    site.write(
        "log",
        r#"{"port_guid": "0x2", "link_down_counter": 9, "symbol_error_counter": 70}"#,
    );
    site.run("triage log").exits(3).says("log is the output of a tool");
    site.write("log", "vendid=0x2c9\ncaguid=0x2\nCa\t1 \"H-0200000000000020\"\t\t# \"n1 HCA-1\"\n");
    site.run("triage log").exits(3);
}

#[test]
fn a_document_that_is_no_log_is_not_green_and_a_log_in_json_is() {
    let site = Site::new();
    for (content, status, words) in [
        ("$ nv show system health -o json\n{\n  \"status\": \"Not OK\"\n}\n", 2, "not healthy"),
        ("$ nv show cluster apps -o json\n{\n  \"status\": \"not ok\"\n}\n", 3, "as JSON"),
        (r#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#, 3, "as JSON"),
        ("            operational  applied\nstatus      Not OK\n", 3, "nv show"),
        ("StartDevice,StartPort,EndDevice,EndPort\nn1,mlx5_0,leaf1,3\n", 3, "cables --plan"),
        ("SwitchName=leaf1 Nodes=n[1-4]\n", 3, "fabvet verify"),
        ("n1: \tState: Active\nn2: \tState: Down\n", 3, "all that ibstat prints"),
        ("{\"text\": \"started\"}\n{\"text\": \"done\"}\n", 0, "no findings"),
        (r#"[{"message": "started"}, {"message": "done"}]"#, 0, "no findings"),
        (r#"{"communicators": [{"missing_ranks_count": 0}]}"#, 0, "no findings"),
    ] {
        site.write("log", content);
        site.run("triage log").exits(status).says(words);
    }
}

#[test]
fn a_tool_that_is_not_judged_is_named_beside_one_that_is() {
    let site = Site::new();
    let sound = ibstat(400, "Active", "LinkUp");
    for (more, status, words) in [
        ("|  NvLink Link Status  |\n    gpuId 0:\n        D D D D\n", 3, "output of dcgmi nvlink"),
        (
            " #bytes     #iterations    BW peak[Gb/sec]\n 65536  5000  3.1\n",
            3,
            "output of perftest",
        ),
        ("mlx5_0 port 1 ==> ib0 (Down)\n", 0, "output of ibdev2netdev"),
    ] {
        site.write("n1.txt", format!("{sound}{more}"));
        for command in ["triage --json n1.txt", "check --json --from n1.txt"] {
            site.run(command).exits(status).says(words);
        }
    }
}

#[test]
fn a_training_log_stays_green_whatever_its_script_printed_first() {
    let site = Site::new();
    let table = "Thu Jan  1 00:00:00 2026\n| NVIDIA-SMI 580.82.07    Driver Version: 580.82.07 |\n";
    site.write("log", format!("{table}step 1: loss 3.1\n"));
    site.run("triage log").exits(0);
    site.write("log", ibstat(10, "Down", "Disabled") + "{'loss': 3.1, 'epoch': 0.1}\n");
    site.run("triage log").exits(0).says("a tool's output within log");
}

#[test]
fn a_kernel_line_beside_a_tools_output_does_not_hide_a_port_that_is_down() {
    let site = Site::new();
    let ibstat = "CA 'mlx5_0'\n\tCA type: MT4129\n\tNumber of ports: 1\n\tPort 1:\n\t\tState: Down\n\
                  \t\tPhysical state: Polling\n\t\tRate: 10\n\t\tLink layer: InfiniBand\n";
    site.write("alone", ibstat);
    site.write("both", format!("[    9.000001] mlx5_core 0000:0d:00.0: enabling device\n{ibstat}"));
    let alone = site.run("triage alone").code;
    assert!(alone != Some(0) && site.run("triage both").code == alone);
}

#[test]
fn a_missing_module_is_the_cause_however_nvshmem_says_that_its_start_failed() {
    let site = Site::new();
    let cause = "WARN: neither nv_peer_mem, or nvidia_peermem detected. Skipping transport.";
    let survivable = "WARN: init failed for remote transport: ibrc";
    for failure in [
        survivable,
        "transport.cpp:9: init failed for remote transport: ucx",
        "transport.cpp:9: Unable to initialize any transports. returning error.",
    ] {
        site.write("log", format!("{cause}\n{failure}\n"));
        site.run("triage log").exits(2).says("Load nvidia-peermem");
    }
    site.write("log", survivable);
    site.run("triage log").exits(0);
}

const GIVEN_UP: [&str; 12] = [
    "torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 1/3 clients joined.",
    "torch.distributed.DistStoreError: wait timeout after 600000ms, keys: /default_pg/0//cuda//0",
    "torch.distributed.DistNetworkError: The client socket has timed out after 300000ms while trying to connect to (n1, 4242).",
    "[rank3]: RuntimeError: Socket Timeout",
    "RuntimeError: Timed out initializing process group in store based barrier on rank: 1",
    "torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError",
    "torch.distributed.elastic.rendezvous.api.RendezvousConnectionError: The connection to the C10d store has failed.",
    "n1:7:9 [0] include/socket.h:9 NCCL WARN Connect to 192.0.2.2<4242> failed : Connection refused",
    "RuntimeError: [gloo/transport/tcp/pair.cc:9] connect [192.0.2.2]:4242: Connection refused",
    "n1:7:9 [0] misc/socket.cc:9 NCCL WARN Net : Connection closed by remote peer n2<4242>",
    "ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely.",
    "HorovodInternalError: Horovod has been shut down.",
];

#[test]
fn a_job_that_gave_up_and_does_not_say_why_is_never_green() {
    let site = Site::new();
    for line in GIVEN_UP {
        site.write("log", format!("{line}\nsrun: error: n1: task 0: Killed\n"));
        site.run("triage log").exits(3).says("CANNOT TELL").says(line);
    }
}

#[test]
fn giving_up_adds_nothing_to_a_log_that_shows_why() {
    let site = Site::new();
    let echoes = GIVEN_UP.join("\n");
    site.write("log", format!("torch.OutOfMemoryError: CUDA out of memory.\n{echoes}\n"));
    site.run("triage log").exits(0);
    let lost = "NVRM: Xid (PCI:0009:01:00): 79, GPU has fallen off the bus.";
    site.write("log", format!("{echoes}\n{lost}\n"));
    site.run("triage log").exits(2).never_says("triage-unexplained");
}

#[test]
fn trouble_with_a_store_that_a_job_outlives_is_no_error() {
    let site = Site::new();
    site.write(
        "log",
        "[W101 00:00:01.5 socket.cpp:9] [c10d] The client socket has failed to connect to [n1]:4242 (errno: 111 - Connection refused).\n\
         W0101 The node 'n2' has failed to send a keep-alive heartbeat to the rendezvous 'j' due to an error of type RendezvousTimeoutError.\n\
         n1:7:9 [0] NCCL INFO Call to connect returned Connection refused, retrying\n",
    );
    site.run("triage log").exits(0);
}

#[test]
fn horovods_stall_is_a_hang() {
    let site = Site::new();
    site.write(
        "log",
        "[1,0]<stderr>:[2026-01-01 00:10:00.5: W horovod/common/stall_inspector.cc:9] One or more \
         tensors were submitted to be reduced, gathered or broadcasted by subset of ranks and are \
         waiting for remainder of ranks for more than 60 seconds.\n",
    );
    site.run("triage log").exits(3).says("the job stalled");
}
