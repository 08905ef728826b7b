//! What a job's or a kernel's log says.

use std::collections::BTreeMap;

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Completion status 12, or a response timeout.
    Retry,
    /// Status 5, which follows another error on the same queue pair.
    Flush,
    /// Status 4 or 8.
    Protection,
    /// An access violation from either side, or a refused registration.
    Access,
    /// Any other failed completion or verbs call.
    Completion,
    /// A port error, a lost carrier or a module fault.
    LinkLost,
    AdapterFatal,
    Nvlink,
    /// An Xid that follows from a fault elsewhere.
    NvlinkFallout,
    /// A process was killed, crashed or ran out of memory.
    Died,
    LockedMemory,
    /// Alarming, and seen on healthy hosts too.
    Harmless,
}

/// Lines that are equal in all this are one event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub kind: Kind,
    pub host: Option<String>,
    /// The host's own adapter, interface or PCI address.
    pub device: Option<String>,
    pub local_gid: Option<String>,
    /// The address of the peer's socket, which is not that of its RDMA port.
    pub peer: Option<String>,
    /// The peer's port: a GID, or a LID in decimal.
    pub peer_port: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub signature: Signature,
    /// Of its first line.
    pub time: Option<Timestamp>,
    pub file: String,
    pub line: u64,
    pub text: String,
    pub count: u64,
}

#[derive(Clone, Default)]
pub struct Log {
    /// In order of first appearance.
    pub events: Vec<Event>,
    /// The host of each address that NCCL announced.
    pub hosts: BTreeMap<String, String>,
    pub lines: u64,
    /// Lines that were dropped past the limit of distinct events.
    pub dropped: u64,
}
