//! The most that a node or a subnet can have. Past that a file is of something else, and the work
//! on it would grow faster than the file.

use std::collections::BTreeSet;

use crate::model::gpu::Gpu;
use crate::model::snapshot::Reading;
use crate::model::text::ParseError;

#[derive(Clone, Copy)]
pub struct Bound {
    most: usize,
    what: &'static str,
}

pub const GPUS: Bound = Bound { most: 256, what: "GPUs in one node" };
/// Each virtual function is one.
pub const ADAPTERS: Bound = Bound { most: 4096, what: "adapters in one node" };
/// There are no more unicast LIDs.
pub const DEVICES: Bound = Bound { most: 0xc000, what: "devices in one subnet" };
/// Twice what so many devices have in a tree of three tiers and four planes.
pub const PORTS: Bound = Bound { most: 2_000_000, what: "ports in one subnet" };
/// A node description has 64 bytes, and a name map may give a longer one. Each row gets a copy.
pub const DESCRIPTION: Bound = Bound { most: 1024, what: "bytes in a device's name" };

/// Shorter XML is parsed sooner than it is searched first.
const LONG_XML: usize = 1 << 20;

impl Bound {
    pub fn check(self, count: usize, line: usize) -> Result<(), ParseError> {
        let Self { most, what } = self;
        if count > most {
            return Err(ParseError::new(line, format!("it is over the limit of {most} {what}")));
        }
        Ok(())
    }
}

/// A tool that ran in a loop lists each GPU many times.
pub fn check_gpus(gpus: &[Gpu]) -> Result<(), ParseError> {
    GPUS.check(BTreeSet::from_iter(gpus.iter().map(|gpu| gpu.index)).len(), 1)
}

pub fn check_xml(text: &str) -> Result<(), ParseError> {
    if text.len() < LONG_XML {
        return Ok(());
    }
    let first_log = text.split("</nvidia_smi_log>").next().unwrap_or_default();
    let mut count = 1;
    for (at, tag) in first_log.match_indices("<gpu") {
        let before = first_log[..at].trim_end();
        let follows_one = before.ends_with("</gpu>") || before.ends_with("/>");
        count +=
            usize::from(follows_one && first_log[at + tag.len()..].starts_with([' ', '>', '/']));
    }
    GPUS.check(count, 1)
}

pub fn checked(reading: Reading) -> Result<Reading, ParseError> {
    GPUS.check(reading.gpus.get().map_or(0, |gpus| gpus.devices.len()), 1)?;
    ADAPTERS.check(reading.adapters.get().map_or(0, Vec::len), 1)?;
    Ok(reading)
}
