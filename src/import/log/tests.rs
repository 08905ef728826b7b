//! The kind, host and device that lines are given. The lines are made up, in their programs' forms.

use std::sync::LazyLock;

use super::event::Content;
use super::*;
use Kind::*;

static SCANNER: LazyLock<Scanner> =
    LazyLock::new(|| Scanner::new("2026-06-01T00:00[UTC]".parse().unwrap()).unwrap());

pub fn scan(bytes: impl AsRef<[u8]>) -> Log {
    let mut scanner = SCANNER.clone();
    crate::run::log::scan(&mut scanner, "log", None, bytes.as_ref()).unwrap();
    scanner.finish()
}

fn errors(text: &str) -> Vec<Signature> {
    let signatures = scan(text).events.into_iter().map(|event| event.signature);
    signatures.filter(|signature| signature.kind != Harmless).collect()
}

fn kinds(text: &str) -> Vec<Kind> {
    errors(text).iter().map(|signature| signature.kind).collect()
}

fn assert_kinds(cases: &[(Kind, &str)]) {
    let wrong = cases.iter().filter(|(kind, line)| kinds(line) != [*kind]);
    let wrong = Vec::from_iter(wrong.map(|(_, line)| format!("{:?} {line}", kinds(line))));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[rustfmt::skip]
pub const OF_GPUS: &[(Kind, &str)] = &[
    (ImexChannel, "n1:7:7 [0] mnnvl.cc:9 NCCL WARN MNNVL (cliqueSize 4) is available but not working on this system. Check the IMEX channel configuration (/dev/nvidia-caps-imex-channels)."),
    (ImexChannel, "E0101 00:00:01.5 7 nvlink_transport.cpp:9] cuMemCreate failed: 800"),
    (ImexService, "[rank2]: MNNVL (cliqueSize 4) is available but not working on this system. Check the IMEX configuration (nvidia-imex-ctl -N)."),
    (ImexService, "n1:7:7 [0] init.cc:9 NCCL WARN MNNVL (cliqueSize 4) is available but not supported on this system. Check the IMEX configuration."),
    (FabricManager, "n1:7:7 [0] init.cc:9 NCCL WARN Cuda failure 802 'system not yet initialized'"),
    (FabricManager, "cuda/__init__.py:9: UserWarning: CUDA initialization: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized"),
    (FabricManager, "E cuda_driver.cc:9] failed call to cuInit: CUDA_ERROR_SYSTEM_NOT_READY"),
    (FabricManager, "CUDARuntimeError: cudaErrorSystemNotReady"),
    (FabricManager, "cudaGetDeviceCount failed: 802"),
    (FabricManager, "nv-fabricmanager[7]: fabric manager NVIDIA GPU driver interface version 1 don't match with driver version 2."),
    (FabricManager, "nvidia-nvswitch: Version mismatch, kernel version 2 user version 1"),
    (ImexChannel, "mem_heap.cpp:9: non-zero status: 800 cuMemCreate failed"),
    (Nvls, "n1:7:9 [3] transport/nvls.cc:9 (nvlsAllocateMem) NCCL WARN Cuda failure 401 'the operation cannot be performed in the present state'"),
    (Nvls, "[rank1]: Failed to bind NVLink SHARP (NVLS) Multicast memory of size 4194304 : CUDA error 1 'invalid argument'."),
    (Nvls, "[Jan 01 2026 00:00:01] [ERROR] [tid 7] failed to find the GPU handle 9 in the multicast team request setup 3."),
    (Nvlink, "[Jan 01 2026 00:00:01] [ERROR] [tid 7] detected NVSwitch fatal error 20034 on fid 0 on NVSwitch pci bus id 00000000:05:00.0"),
    (Nvlink, "NVRM: Xid (PCI:0000:2a:00): 74, pid=7, NVLink: fatal error detected on link 3"),
    (NvlinkFallout, "cupy: CUDARuntimeError: cudaErrorNvlinkUncorrectable"),
    (GpuLost, "NVRM: Xid (PCI:0000:2a:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus."),
    (GpuLost, "NVRM: GPU 0000:2a:00.0: RmInitAdapter failed! (0x22:0x56:762)"),
    (GpuLost, "Unable to determine the device handle for GPU0000:2A:00.0: Unknown Error"),
    (GpuLost, "pynvml.NVMLError_GpuIsLost: GPU is lost"),
];

#[rustfmt::skip]
pub const OF_ADAPTERS: &[(Kind, &str)] = &[
    (AdapterHung, "mlx5_core 0000:2b:00.0: wait_func:9:(pid 7): ACCESS_REG(0x805) timeout. Will cause a leak of a command resource"),
    (AdapterHung, "mlx5_core 0000:2b:00.0: wait_func_handle_exec_timeout:9:(pid 7): cmd[2]: CREATE_QP(0x500) No done completion"),
    (AdapterHung, "mlx5_core 0000:2b:00.0: poll_health:9:(pid 0): device's health compromised - reached miss count"),
    (AdapterHot, "mlx5_core 0000:2b:00.0: temp_warn:9:(pid 0): High temperature on sensors with bit set 0 1"),
    (AdapterFatal, "mlx5_core 0000:2b:00.0: poll_health:9:(pid 0): Fatal error 1 detected"),
    (AdapterFatal, "[    7.000001] mlx5_core: probe of 0000:2b:00.0 failed with error -110"),
    (AdapterFatal, "mlx5_core 0000:2b:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Transaction Layer"),
    (AdapterFatal, "n1:7:9 [0] x NCCL WARN NET/IB : mlx5_2:1 async fatal event: local catastrophic error"),
    (LinkLost, "mlx5_core 0000:2b:00.0: Port module event[error]: module 0, Cable error, High Temperature"),
    (LinkLost, "n1:7:9 [0] x NCCL WARN NET/IB : mlx5_2:1 Got non-fatal async event: port error(10)"),
    (LinkLost, "  Error number:      10 (IBV_EVENT_PORT_ERR)"),
];

#[rustfmt::skip]
pub const OF_VERBS: &[(Kind, &str)] = &[
    (Retry, "ibrc.cpp:9: non-zero status: 12 ibv_poll_cq failed, status: 12"),
    (Retry, " Failed status 12: wr_id 0 syndrom 0x81"),
    (Retry, "Failed status transport retry counter exceeded (12) for wr_id 2"),
    (Retry, "[enforce fail at gloo/transport/ibverbs/pair.cc:9] wc->status == IBV_WC_SUCCESS. 12 vs 0. Send for slot 0"),
    (Retry, "[n1:7 :0] ib_mlx5_log.c:9 UCX  DIAG  Transport retry count exceeded on mlx5_1:1/IB (synd 0x15 vend 0x81)"),
    (Retry, "The InfiniBand retry count between two MPI processes has been"),
    (Retry, "INFO worker: n1:7:9 [0] x NCCL WARN NET/IB: Got completion from peer n2<1> with status=12 len=0"),
    (ReceiverNotReady, "[n1:7 :0] ib_mlx5_log.c:9 UCX  ERROR Receive-no-ready retry count exceeded on mlx5_1:1/IB (synd 0x16)"),
    (ReceiverNotReady, "from n1 to: n2 error polling HP CQ with status RECEIVER NOT READY RETRY EXCEEDED ERROR status number 13 for wr_id 1"),
    (ReceiverNotReady, "n1:7:9 [0] x NCCL WARN NET/IB: Got completion from peer n2<1> with status=IBV_WC_RNR_RETRY_EXC_ERR(13) len=0"),
    (Protection, "E0101 00:00:01.5 7 worker_pool.cpp:9] Worker: Process failed for slice (local_nic: erdma_1, retry_cnt: 0): local protection error"),
    (Access, "ibrc.cpp:9: non-zero status: 10 ibv_poll_cq failed, status: 10"),
    (Completion, "[n1:7 :0] ib_mlx5_log.c:9 Local length on mlx5_1:1/IB (synd 0x1 vend 0x68)"),
    (Completion, "[n1:7 :0] ib_device.c:9 UCX  ERROR IB Async event on mlx5_1: fatal error on QPN 0x12"),
    (FollowUp, " Failed status 5: wr_id 0 syndrom 0xf9"),
    (Connect, "ibrc.cpp:9: non-zero status: 101 ibv_modify_qp failed"),
    (Connect, "ibgda.cpp:9: NULL value Unable to create ah."),
    (Connect, "Failed to modify QP 77 to RTR"),
    (Connect, "[n1:7:0] ib_device.c:9 UCX  ERROR ibv_create_ah(dlid=49152 sl=0) for UD mlx5 connect on mlx5_1 failed: Connection timed out"),
    (LockedMemory, "[n1:7:0] ib_md.c:9 UCX  ERROR ibv_reg_mr(address=0x7f, length=9) failed: Cannot allocate memory"),
    (Registration, "n1:7:9 [0] x NCCL WARN Call to ibv_reg_dmabuf_mr failed with error Operation not supported"),
];

pub const IN_NO_KNOWN_FORM: &str = "\
n1:7:9 [0] transport/net_ib.cc:9 NCCL WARN NET/IB : unable to allocate requests
n1:7:9 [0] x NCCL WARN NET/OFI Request 0x7f completed with error. RC: 103
n1:7:9 [0] transport/p2p.cc:9 NCCL WARN Cuda failure 400 'invalid resource handle'
n1:7:9 [0] transport/nvls.cc:9 NCCL WARN Cuda failure 700 'an illegal memory access was encountered'
RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error
CUDA error in cuMemImportFromShareableHandle: invalid device ordinal
transport.cpp:9: init failed for transport: IBGDA
/opt/nvshmem/src/host/transport/transport.cpp:9: non-zero status: 7 connect EPS failed
 Completion with error at client
MPIDI_OFI_handle_cq_error(9): OFI poll failed
[Jan 01 2026 00:00:01] [WARNING] [tid 7] Lost connection to node 3 with address 192.0.2.3
DeepEP dispatch forwarder timeout (RDMA meta), channel: 3, RDMA: 1, nvl: 0
libfabric:7:1::efa:cq:efa_rdm_txe_handle_error():9<warn> err: 5, message: Invalid address
[n1:7:0] ib_md.c:9 UCX  ERROR ibv_open_device(mlx5_0) failed: Out of memory
mlx5_core 0000:2b:00.0: mlx5_cmd_out_err:9:(pid 7): CREATE_MKEY(0x200) op_mod(0x0) failed, status limits exceeded(0x8)
n1 systemd[1]: nvidia-imex.service: Failed with result 'signal'.
n1 systemd[1]: Failed to start NVIDIA fabric manager service.
[Jan 01 2026 00:00:01] [ERROR] [tid 7] Node disconnect event detected for node 3 with address 192.0.2.3
NVRM: Xid (PCI:0000:2a:00): 155, pid=7, NVLINK: SW Defined Error
WARNING: NVLink 3 failed to train
ERROR: port 0 failed on the HCA
ERROR: RDMA transport error, falling back to TCP
rdma_bind_addr: cannot assign the address";

const OF_HEALTHY_RUNS: &str = "\
n1:7:9 [0] NCCL INFO Call to ibv_query_ece not supported
n1:7:9 [0] NCCL INFO Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1, retrying 1/35 after 100 msec of sleep
n1:7:9 [0] NCCL INFO Failed to open libibverbs.so[.1]
n1:7:9 [0] NCCL INFO NET/Plugin: Failed to find ncclCollNetPlugin_v9 symbol in /opt/nccl_rdma_sharp_plugin
n1:7:9 [0] NCCL INFO NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0'
n1:7:9 [0] x NCCL WARN NET/IB : mlx5_0:1 Got non-fatal async event: client reregistration(17)
n1:7:9 [0] x NCCL WARN NET/IB : mlx5_0:1 GID table changed
n1:7:9 [0] x NCCL WARN NET/OFI aws-ofi-nccl initialization failed
INFO 01-01 00:00:01 [probe.py:9] ibv_reg_dmabuf_mr failed, so buffers are copied
I0101 00:00:01.5 7 topology.cpp:9] could not read the RDMA device's NUMA node
WARNING 01-01 00:00:01 [all_reduce.py:9] Failed to create the MNNVL workspace. Falling back to NCCL.
WARNING: There was an error initializing an OpenFabrics device.
libibverbs: Warning: couldn't load driver 'libefa-rdmav34.so'
WARNING: failed to open IMEX log file  errno = No such file or directory
+ srun --error=job.err --export=NCCL_IB_HCA=mlx5,NCCL_IB_TIMEOUT=22 train --rdma-timeout 30
settings: {'transport': 'rdma', 'timeout': 600, 'errors': 0}
NVLink check: 18 links, 0 errors
n1 systemd[1]: RDMA Node Description Daemon was skipped because of a failed condition check
n1 systemd-udevd[7]: ib0: Could not generate persistent MAC
[    5.000001] mlx5_core: module verification failed: signature and/or required key missing
[    6.000001] mlx5_core 0000:2b:00.0: Port module event: module 0, Cable plugged
[    6.000002] mlx5_core 0000:2b:00.0: mlx5_cmd_out_err:9:(pid 7): QUERY_VPORT_COUNTER(0x770) op_mod(0x0) failed, status bad operation(0x2)
[    7.000001] nvidia-nvlink: Nvlink Core is being initialized, major device number 509
[    7.000002] NVRM: knvlinkSetUniqueFabricBaseAddress_GV100: Fabric base addr 0 is assigned to GPU 0
[ 9000.000001] mlx5_core 0000:2b:00.0: PCIe Bus Error: severity=Corrected, type=Physical Layer
[Jan 01 2026 00:00:01] [ERROR] [tid 7] detected NVSwitch non-fatal error 12028 on fid 0
[ 9000.000001] nvidia-peermem nv_get_p2p_free_callback:9 ERROR detected invalid context, skipping further processing
ibrc.cpp:nvshmemt_init:9: neither nv_peer_mem, or nvidia_peermem detected. Skipping transport.
WARN: cudaHostRegister with IoMemory failed with error=800. We may need to use a fallback path.
WARN: ibgda_nic_mem_gpu_map failed. We may need to use the CPU fallback path.
[n1:7 :0] ucp_context.c:9 UCX  WARN  network device 'mlx5_9:1' is not available, please use one or more of: 'eth0'(tcp)
W0101 00:00:01.5 7 rdma_context.cpp:9] Device mlx5_8 port not active
WARNING 01-01 00:00:01 [nixl_connector.py:9] NIXL is not available
n1:7:9 [0] NCCL INFO socketPollConnect: connect returned No route to host, retrying (1/34) after sleep for 100 msec
Jan 01 00:00:01 000001 [7F01] 0x02 -> SUBNET UP
Jan 01 00:00:01 000001 [7F01] 0x01 -> mcmr_rcv_join_mgrp: ERR 1B11: Port 0x02 (n1 mlx5_0) failed to join non-existing multicast group with MGID ff12:601b:ffff::16
-I- Links Check finished successfully
-E- No such file";

pub const OF_OTHER_FAILURES: &str = r#"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB
n1:7:9 [0] transport/p2p.cc:9 NCCL WARN Cuda failure 2 'out of memory'
FileNotFoundError: [Errno 2] No such file or directory: '/data/rdma/nvlink-test/x.pt'
srun: error: rdma-node-7: task 3: Exited with exit code 1
WARN connect to the metrics server failed: Connection timed out
ERROR: No matching distribution found for torch
ValueError: failed to load the LoRA adapter
grpc: transport error: remote access is denied
OSError: exception: access violation reading 0x0
nvlink error   : Undefined reference to 'f' in 'a.o'
pcieport 0000:00:01.0: pciehp: Slot(3): Link Down, error 5
NVRM: Xid (PCI:0000:2a:00): 31, pid=7, name=python, Ch 00000008, MMU Fault"#;

#[test]
fn failures_of_gpus_nvlink_and_its_services_are_told_apart() {
    assert_kinds(OF_GPUS);
}

#[test]
fn adapters_that_hang_overheat_or_fail_are_told_apart() {
    assert_kinds(OF_ADAPTERS);
}

#[test]
fn verbs_errors_are_read_whichever_program_prints_them() {
    assert_kinds(OF_VERBS);
}

#[test]
fn any_other_error_about_the_fabric_is_unexplained() {
    assert_kinds(&Vec::from_iter(IN_NO_KNOWN_FORM.lines().map(|line| (Unexplained, line))));
}

#[test]
fn healthy_runs_and_other_failures_hold_no_fabric_error() {
    let lines = OF_HEALTHY_RUNS.lines().chain(OF_OTHER_FAILURES.lines());
    let logs = lines.chain([OF_HEALTHY_RUNS, OF_OTHER_FAILURES]);
    let wrong = Vec::from_iter(logs.filter(|log| kinds(log).iter().any(|kind| !kind.is_death())));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_device_and_the_peer_are_those_that_the_line_names() {
    for (line, device, peer) in [
        (
            "NCCL WARN NET/IB : ibp3:1 async fatal event on QP (0x7f): local access violation work queue error",
            "ibp3:1",
            None,
        ),
        (
            "Process failed for slice (local_nic: mlx5_7, peer_nic: 192.0.2.2:4242@mlx5_4): transport retry counter exceeded",
            "mlx5_7",
            Some("192.0.2.2"),
        ),
        (
            "NCCL WARN Call to ibv_modify_qp failed with 22, on dev mlx5_2:1, curr state INIT, remote GID N/A",
            "mlx5_2:1",
            None,
        ),
        ("NVRM: Xid (PCI:0009:01:00): 79, GPU has fallen off the bus.", "0009:01:00", None),
        (
            "mlx5_core 0000:2b:00.1: poll_health:9:(pid 0): Fatal error 1 detected",
            "0000:2b:00.1",
            None,
        ),
    ] {
        let signature = errors(line).remove(0);
        assert_eq!(signature.device.as_deref(), Some(device));
        assert_eq!(signature.peer.or(signature.peer_port).as_deref(), peer);
    }
}

fn cut(line: &str, width: usize) -> String {
    line.as_bytes()
        .chunks(width)
        .map(|piece| format!("{}\n", String::from_utf8_lossy(piece)))
        .collect()
}

fn wrapped_at_blanks(line: &str, width: usize) -> String {
    let mut text = String::new();
    for word in line.split(' ') {
        let column = text.len() - text.rfind('\n').map_or(0, |end| end + 1);
        if column > 0 {
            text.push(if column + 1 + word.len() > width { '\n' } else { ' ' });
        }
        text += word;
    }
    text + "\n"
}

#[test]
fn a_wrapped_retry_error_reads_as_the_whole_line() {
    let line = "node-1:70001:70002 [0] transport/net_ib.cc:2000 NCCL WARN NET/IB: Got completion from peer 192.0.2.2<4242> with status=12 opcode=129 len=1024 vendor err 129 (Recv) localGid ::ffff:198.51.100.1 remoteGids::ffff:198.51.100.2 hca mlx5_3";
    for width in 60..=200 {
        for text in [cut(line, width), wrapped_at_blanks(line, width)] {
            let log = scan(text.repeat(2));
            let [event] = &log.events[..] else { panic!("{text}{:#?}", log.events) };
            assert_eq!(
                (&event.signature, event.line, event.count),
                (&errors(line)[0], 1, 2),
                "{text}"
            );
        }
    }
}

#[test]
fn no_error_is_lost_at_the_usual_widths_of_a_terminal() {
    let mut lost = Vec::new();
    for (_, line) in [OF_GPUS, OF_ADAPTERS, OF_VERBS].concat() {
        for width in [72, 80, 100, 120, 132] {
            let forms = [cut(line, width), wrapped_at_blanks(line, width)];
            lost.extend(forms.into_iter().filter(|text| errors(text).is_empty()));
        }
    }
    assert!(lost.is_empty(), "{lost:#?}");
}

#[test]
fn the_next_message_is_not_taken_for_the_rest_of_a_line() {
    let log = "n1:7:9 [0] transport/net_ib.cc:9 NCCL WARN NET/IB : the doorbell is stuck again\n\
               n2:7:9 [0] x NCCL WARN NET/IB : Got async event : port error\n";
    let found = Vec::from_iter(errors(log).into_iter().map(|it| (it.kind, it.host.unwrap())));
    assert_eq!(found, [(Unexplained, "n1".into()), (LinkLost, "n2".into())]);
}

#[test]
fn a_flood_of_unknown_errors_leaves_room_for_a_known_one() {
    let flood: String = (0..2 * MOST_UNEXPLAINED)
        .map(|host| format!("n{host}:7:9 [0] NCCL WARN NET/IB odd\n"))
        .collect();
    let log = scan(flood + OF_ADAPTERS[0].1);
    assert_eq!((log.events.len(), log.dropped), (MOST_UNEXPLAINED + 1, MOST_UNEXPLAINED as u64));
    assert_eq!(log.events.last().unwrap().signature.kind, AdapterHung);
}

#[test]
fn the_fabric_managers_stamp_is_a_time() {
    let log = scan("[Jan 02 2026 03:04:05] [ERROR] [tid 7] the socket closed");
    assert_eq!(log.events[0].time, "2026-01-02T03:04:05Z".parse().ok());
}

#[test]
fn a_completion_reads_the_same_by_the_quick_way_as_by_the_grammar() {
    for tail in [
        "status=12 opcode=0 len=0 vendor err 129 (Recv) hca ibP2p3s0",
        "status=4 len=0 (Send) localGid FE80::1 remoteGidsFE80::2 hca mlx5_3",
        "status=IBV_WC_WR_FLUSH_ERR(5) opcode=IBV_WC_SEND(0) localGid ::ffff:192.0.2.1 remoteGid ::",
        "status=22",
    ] {
        let line = format!(
            "3: n-1.x:7:9 [0] a.cc:9 NCCL WARN NET/IB: Got completion from peer N2<1> with {tail}"
        );
        let slow = line.replace("Got completion", "got completion");
        assert_eq!(Vec::from_iter(completion::of(&line)), errors(&slow), "{line}");
    }
}

#[test]
fn each_line_is_counted_once_wherever_a_block_ends() {
    let line = "n1:7:9 [0] x NCCL WARN NET/IB: Got completion from peer n2<1> with status=12 hca mlx5_0 error\n";
    let log = scan(line.repeat(40_000) + OF_ADAPTERS[0].1);
    let found = Vec::from_iter(log.events.iter().map(|event| (event.line, event.count)));
    assert_eq!((found, log.lines), (vec![(1, 40_000), (40_001, 1)], 40_001));
}

#[test]
fn a_long_line_is_quoted_with_its_error_and_its_end() {
    let line = format!("{} RDMA error: {} the cause", "é".repeat(300), "wörd ".repeat(100));
    let text = &scan(line).events[0].text;
    assert!(
        text.contains("RDMA error") && text.ends_with("the cause") && text.len() < 420,
        "{text}"
    );
}

#[test]
fn only_text_is_text() {
    let line = "step 9, loss 0.3 \x1b[1m█▌ 损失\r\n";
    for (bytes, expected) in [
        (Vec::from(line), Content::Text),
        ([&[0; 300_000], line.as_bytes()].concat(), Content::Text),
        (b"caf\xe9 is in Latin-1\n".into(), Content::Text),
        (line.encode_utf16().flat_map(u16::to_le_bytes).collect(), Content::Binary),
        (line.encode_utf16().flat_map(u16::to_be_bytes).collect(), Content::Binary),
        (vec![0xff; 99], Content::Binary),
        (b"\n \n".into(), Content::Blank),
    ] {
        assert_eq!(scan(bytes).files["log"], expected);
    }
}
