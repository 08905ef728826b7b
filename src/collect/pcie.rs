//! An adapter's PCIe links, from sysfs.

use fabvet_probes::sysfs::{Device, Dir};

use super::attribute::text;
use crate::model::pcie::PcieHop;
use crate::model::port::Pcie;
use crate::model::value::Value;

/// QEMU's and VMware's bridges, whose speeds are made up.
const EMULATORS: [&str; 2] = ["0x1b36", "0x15ad"];

/// `32.0 GT/s PCIe` and `16`. A virtual function has `Unknown` and 0.
pub fn link(function: &Dir, which: &str) -> Value<Pcie> {
    text(function, &format!("{which}_link_speed")).and_then(|speed| {
        text(function, &format!("{which}_link_width")).and_then(|width| {
            let speed = speed.split(' ').next().and_then(|number| number.parse::<f64>().ok());
            match (speed, width.parse()) {
                (Some(gigatransfers @ 1.0..1e4), Ok(lanes @ 1..=32)) => {
                    Value::Read(Pcie { gigatransfers, lanes })
                }
                _ => Value::Unsupported,
            }
        })
    })
}

fn is_emulated(bridge: &Dir) -> bool {
    bridge.text("vendor").is_ok_and(|vendor| EMULATORS.contains(&vendor.as_str()))
}

/// Nearest first. In a virtual machine they say nothing of the real links, and there are none.
pub fn bridges(device: &Device) -> Vec<Dir> {
    let bridges = device.bridges();
    if bridges.iter().any(is_emulated) { Vec::new() } else { bridges }
}

pub fn slowest(bridges: &[Dir]) -> Option<Pcie> {
    let links = bridges.iter().filter_map(|bridge| link(bridge, "current").get().copied());
    links.min_by(|a, b| a.payload_gbps().total_cmp(&b.payload_gbps()))
}

/// A link joins a device, or a switch's upstream port, to the port above it. Between a switch's own
/// ports there is none.
pub fn path(function: &Dir, bridges: &[Dir]) -> Vec<PcieHop> {
    let functions = Vec::from_iter([function].into_iter().chain(bridges));
    functions.chunks_exact(2).map_while(hop).collect()
}

/// The link between two functions, the lower one first.
fn hop(ends: &[&Dir]) -> Option<PcieHop> {
    let lower = link(ends[0], "max").get().copied();
    let upper = link(ends[1], "max").get().copied();
    Some(PcieHop {
        bridge: ends[1].name(),
        link: ends.iter().find_map(|end| link(end, "current").get().copied())?,
        capable: lower.zip(upper).map(|(lower, upper)| Pcie {
            gigatransfers: lower.gigatransfers.min(upper.gigatransfers),
            lanes: lower.lanes.min(upper.lanes),
        }),
    })
}
