//! The known forms of message, by their source. They are matched in lower case, and within a table
//! the first that matches decides.

use super::event::Kind::{self, *};

pub type Forms = &'static [(&'static str, Kind)];

/// CUDA, NVML, NCCL's NVLink transports, the NVIDIA driver and the fabric manager. CUDA's errors are
/// printed by number, by the driver's or the runtime's name for them, or by their description.
pub const GPU: Forms = &[
    (r"fallen off the bus|gpu[ _]?is[ _]?lost|rminitadapter failed", GpuLost),
    (r"unable to determine the device handle for", GpuLost),
    (r"system not yet initiali[sz]ed|error_?system_?not_?ready", FabricManager),
    (r"(cuda|cuinit).*(error|failure|failed|returned)( code)?[ :=(]+802\b", FabricManager),
    (r"fabric ?manager (is not running|.*(don't|does not) match with)", FabricManager),
    (r"nvswitch\d*: version mismatch", FabricManager),
    (r"check the imex channel|cumemcreate.*(\b800\b|not.permitted)|: 800 cumemcreate", ImexChannel),
    (r"mnnvl .*available but not (working|supported)", ImexService),
    (r"(nvswitch|nvl) non.?fatal error|sxid \(.*non-fatal", Harmless),
    (r"(nvswitch|nvl) fatal error|sxid \(.*, fatal|rx detect link mask|postrxdet", Nvlink),
    (r"uncorrectable nvlink|nvlink_?uncorrectable", NvlinkFallout),
    // The program's own errors surface in whichever CUDA call comes next.
    (r"(nvls|multicast)\.cc.*cuda failure.*(out of memory|illegal|launch|assert)", Unexplained),
    (r"(nvls|multicast)\.cc.*cuda failure|failed to bind nvlink sharp", Nvls),
    (r"cumulticast\w+.*(fail|error)|(fail|error).*(cumulticast|multicast team)", Nvls),
    (r"p2p\.cc.*cuda failure.*out of memory", Crashed),
    // A peer's memory could not be mapped. IMEX is one cause, and a container's isolation another.
    (r"transport/p2p\.cc.*cuda failure|cuda failure 800 'operation not permitted'", Unexplained),
    (r"nvmldevicegethandle\w+\(\d*\) failed: unknown error", Unexplained),
    // `nvlink` is also the name of CUDA's linker.
    (r"nvlink (error|fatal|warning) +:|failed to \w+ imex log file", Harmless),
];

pub const OF_DRIVER: &str = r"mlx[45]_core|mlx5_\w+:\d+:\(pid|port module event";

/// The adapter's kernel driver.
pub const DRIVER: Forms = &[
    (r"leak of a command resource|no done completion|out of queue timeout", AdapterHung),
    (r"health compromised|firmware over \d+ ms in", AdapterHung),
    (r"powered down due to insufficient", AdapterFatal),
    (r"cable error|cable unplugged|: link down", LinkLost),
    (r"high temperature", AdapterHot),
    (r"fatal error|firmware internal error|unrecoverable|catastrophic", AdapterFatal),
    (
        r"pci slot is unavailable|pci_err_detected|handling bad device|severity=uncorrect",
        AdapterFatal,
    ),
    (r"health recovery failed|(probe (of|with) .*|(init|load)_one )failed", AdapterFatal),
    // Firmware refuses what it does not offer, as on the functions that manage NVSwitches.
    (r"(access_reg|query_\w+)\(.*failed, status bad (op|param)", Harmless),
    (r"access_reg\(0x805\) op_mod", Harmless),
    (r"insufficient power on the pcie slot|cable plugged|waiting for fw (pre-)?init", Harmless),
    (r"severity=correct|error status/mask|module verification failed", Harmless),
];

/// The phrases of libibverbs, of the mlx5 provider and of UCX that need no other word beside them.
pub const OF_VERBS: &str = r"retry count(er)? exceeded|retry exceeded error|error polling \w+ cq|ucx +(error|warn|diag)|ucp_\w+|async (fatal |error )?event|ud endpoint|completion with error|failed status|local_nic|allocate mr";

/// NCCL and its plugins, UCX, Open MPI, NVSHMEM, libfabric, Gloo, Mooncake and perftest. Most pass on
/// libibverbs's own names for a completion's status and for an event.
pub const VERBS: Forms = &[
    (
        r"got cqe with error|communicator encountered a fatal error|request flushed|wr_flush_err",
        FollowUp,
    ),
    (r"wr flushed", Flush),
    (r"\bport error|event_port_err|is down on|event.* port \d+ is down", LinkLost),
    (r"work queue catastrophic|\bcq error|fatal error on qp|event_(qp_fatal|cq_err)", Completion),
    (r"catastrophic|device( is |.)fatal|async.*: fatal error", AdapterFatal),
    (r"rnr.retry|receive.no.ready|receiver not ready", ReceiverNotReady),
    (r"transport retry count|retry exceeded error|retry_exc_err|infiniband retry count", Retry),
    (r"unhandled timeout|endpoint timeout", Retry),
    (r"local protection|loc_prot_err", Protection),
    (r"access violation|remote (access|invalid request|op(eration)?\b)|wc_rem_", Access),
    (r"client.reregist|port active|gid table change|(lid|p_?key|sm) change", Harmless),
    (
        r"communication established|last wqe reached|send queue drained|path migrated|srq limit",
        Harmless,
    ),
    (r"(reg_\w*mr|create_(cq|qp)|register memory).*cannot allocate memory", LockedMemory),
    (r"ibv_reg_\w+.*fail|failed to register (memory|region)|couldn't allocate mr", Registration),
    (r"(ibv_(modify_qp|create_ah)|rdma_(resolve_\w+|connect)).*(fail|error)", Connect),
    (r"(failed|unable) to (modify qp|create ah)|error modify?ing qp", Connect),
    (r"call to ibv_.*fail|\(synd 0x", Completion),
    // The line with the status follows.
    (r"completion with error", Unexplained),
    // At start-up, a library that lacks a device or a plugin says so and takes another.
    (r"libibverbs: warning|failed to open libibverbs|error initializing an openfabrics", Harmless),
    (r"net/ofi.*(only efa|initialization failed|protocol|no eligible provider|gdrcopy)", Harmless),
    (r"libfabric:.*:core:(core|fabric):|callbacks suppressed|systemd-udevd", Harmless),
];

/// Lines that need not speak of the fabric.
pub const HOST: Forms = &[
    (r"lost carrier", LinkLost),
    (r"out of memory|oom[-_]kill|segmentation fault|sigsegv", Crashed),
    (r": killed|sigkill", Killed),
];
