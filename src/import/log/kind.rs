//! The kind of event that a line reports. Lines come here in lower case.

use super::line::after;
use crate::model::event::Kind;

/// Every line that has a meaning holds one of these. Each starts where few ordinary lines look
/// like it, and none is a pattern, so that they are found at the speed of reading.
pub const WORDS: &str = "CL WARN|cl warn|ot completion|OT COMPLETION|ibv_|; OOB |strap : Using|\
    strap: Using|mlx5_log|mlx5_core|UCX  E|UCX  W|UCX E|UCX W|unhandled timeout|ost carrier|\
    ost Carrier|OST CARRIER|NVRM: |SXid|ble NVLink|module event|ut of memory|oom-kill|oom_kill|\
    Segmentation fault|: Killed|SIGKILL|SIGSEGV";

/// The first of these that a line holds decides.
const PHRASES: &[(&str, Kind)] = &[
    ("got cqe with error", Kind::Flush),
    ("client reregist", Kind::Harmless),
    ("insufficient power on the pcie slot", Kind::Harmless),
    ("access_reg", Kind::Harmless),
    ("port active", Kind::Harmless),
    ("cable plugged", Kind::Harmless),
    ("powered down due to insufficient", Kind::AdapterFatal),
    ("port error", Kind::LinkLost),
    ("is down on", Kind::LinkLost),
    ("lost carrier", Kind::LinkLost),
    ("cable error", Kind::LinkLost),
    ("cable unplugged", Kind::LinkLost),
    (": link down", Kind::LinkLost),
    ("local work queue catastrophic", Kind::Completion),
    ("catastrophic", Kind::AdapterFatal),
    ("health compromised", Kind::AdapterFatal),
    ("firmware internal error", Kind::AdapterFatal),
    ("leak of a command resource", Kind::AdapterFatal),
    ("fatal error", Kind::AdapterFatal),
    ("pci slot is unavailable", Kind::AdapterFatal),
    ("access violation", Kind::Access),
    ("remote access", Kind::Access),
    ("remote invalid request", Kind::Access),
    ("remote op", Kind::Access),
    ("transport retry count", Kind::Retry),
    ("unhandled timeout", Kind::Retry),
    ("endpoint timeout", Kind::Retry),
    ("local protection", Kind::Protection),
    ("wr flushed", Kind::Flush),
    ("rnr retry count", Kind::Completion),
    ("rx detect link mask", Kind::Nvlink),
    ("postrxdet", Kind::Nvlink),
    ("uncorrectable nvlink", Kind::NvlinkFallout),
    ("ibv_reg_", Kind::Access),
    ("call to ibv_", Kind::Completion),
    ("out of memory", Kind::Died),
    ("oom-kill", Kind::Died),
    ("oom_kill", Kind::Died),
    ("segmentation fault", Kind::Died),
    (": killed", Kind::Died),
    ("sigkill", Kind::Died),
    ("sigsegv", Kind::Died),
];

pub fn of(line: &str) -> Option<Kind> {
    if line.contains("got completion") {
        return status(line);
    }
    if line.contains("ibv_") && line.contains("cannot allocate memory") {
        return Some(Kind::LockedMemory);
    }
    let of_adapter = ["async", "mlx5_", "port module"].iter().any(|word| line.contains(word));
    let mut phrases = PHRASES.iter().filter(|(_, kind)| *kind != Kind::AdapterFatal || of_adapter);
    xid(line).or_else(|| Some(phrases.find(|(phrase, _)| line.contains(phrase))?.1))
}

/// `12`, or `ibv_wc_retry_exc_err(12)`.
fn status(line: &str) -> Option<Kind> {
    let word = after(line, "with status=").or_else(|| after(line, "with error "));
    Some(match number(word.or_else(|| after(line, "status="))?.rsplit('(').next()?)? {
        12 | 20 => Kind::Retry,
        5 => Kind::Flush,
        4 | 8 => Kind::Protection,
        9..=11 => Kind::Access,
        _ => Kind::Completion,
    })
}

fn number(text: &str) -> Option<u32> {
    text.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Only Xids of NVLink, and an NVSwitch's. A fatal 145 follows on the peers of a link that went down.
fn xid(line: &str) -> Option<Kind> {
    let (before, rest) = line.split_once("xid (")?;
    let (code, is_switch) = (number(rest.split_once("): ")?.1)?, before.ends_with('s'));
    Some(match code {
        _ if is_switch && rest.contains(", fatal") => Kind::Nvlink,
        _ if is_switch => Kind::Harmless,
        144..=150 if rest.contains("nonfatal") => Kind::Harmless,
        145 => Kind::NvlinkFallout,
        45 if rest.contains("previous xid 14") || rest.contains("previous xid 74") => {
            Kind::NvlinkFallout
        }
        74 | 144..=150 => Kind::Nvlink,
        _ => return None,
    })
}
