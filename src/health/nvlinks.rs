//! Rules about each GPU's links: up, and at their speed.

use super::coverage::Check;
use super::gpus::{Fault, each_gpu};
use super::{Verdict, answering};
use crate::fabric::{Fabric, Node};
use crate::model::finding::Severity;
use crate::model::gpu::{Gpu, Links};
use crate::model::limits::Limits;
use crate::model::rules;
use crate::model::text::{join, plural};
use crate::model::value::Value;

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let limits = &fabric.settings.limits;
    for node in answering(fabric) {
        let Some(gpus) = node.gpus.get().filter(|gpus| !gpus.devices.is_empty()) else { continue };
        let set = fabric.settings.expect_for(node.name).and_then(|expect| expect.nvlinks);
        each_gpu(node, verdict, |gpu| {
            // MIG turns NVLink off, and a lost GPU has its own finding.
            if gpu.lost.is_some() || gpu.mig == Value::Read(true) {
                return None;
            }
            unreadable(gpu)
                .or_else(|| down(node, gpu, set, limits))
                .or_else(|| slow(node, gpu, limits))
        });
        let read = |gpu: &Gpu| {
            gpu.links
                .get()
                .is_some_and(|links| links.state.get(0).is_some() || links.counters.is_empty())
                || gpu.lost.is_some()
        };
        if gpus.devices.iter().all(read) {
            verdict.ran(Check::NvlinkLinks, node.name);
        } else if gpus.devices.iter().any(|gpu| !gpu.links.was_asked()) {
            verdict.skipped("NVLink link states and errors (not supplied)", node.name);
        } else if gpus.devices.iter().any(|gpu| gpu.links == Value::Unsupported) {
            verdict.skipped("NVLink link states and errors (not supported)", node.name);
        }
    }
}

fn unreadable(gpu: &Gpu) -> Option<Fault> {
    let of_link = || gpu.links.get()?.state.iter().find_map(|state| state.0.failure());
    let text = format!("cannot read its links: {}", gpu.links.failure().or_else(of_link)?);
    Some(Fault::new(&rules::GPUS_UNREADABLE, Severity::Unknown, text, "each link's state"))
}

/// A PCIe card lists links that no bridge uses, so only on an NVSwitch must all that it lists be up.
pub fn expected(node: &Node, gpu: &Gpu, limits: &Limits) -> usize {
    // `nvlink -s` alone says nothing of switches. A lone GPU, as in a virtual machine, may have no
    // peer, but several of these models are only found on a board that joins them.
    let several = node.gpus.get().is_some_and(|gpus| gpus.devices.len() > 1);
    let on_board = |name: &String| {
        let is = |models: &[&str]| models.iter().any(|model| name.contains(model));
        is(&["B200", "B300"])
            || several && is(&["SXM", "HBM3", " H200"]) && !is(&["GH200", "NVL", "PCIe"])
    };
    let listed =
        if gpu.on_nvswitch() || !gpu.fabric.was_asked() && gpu.name.get().is_some_and(on_board) {
            gpu.links.get().map_or(0, |links| links.usable().count()).max(1)
        } else {
            0
        };
    let rack = if gpu.is_rack_tray() && node.expected.in_domain {
        limits.nvlink_rack_links as usize
    } else {
        0
    };
    listed.max(rack).max(node.expected.nvlinks.unwrap_or(0))
}

fn down(node: &Node, gpu: &Gpu, set: Option<usize>, limits: &Limits) -> Option<Fault> {
    let links = gpu
        .links
        .get()
        .filter(|links| links.state.get(0).is_some() || links.counters.is_empty())?;
    let expected = set.unwrap_or_else(|| expected(node, gpu, limits));
    let up = links.up();
    (up < expected).then(|| {
        let text = match join(links.usable().filter(|(_, up)| !up).map(|(link, _)| link), ", ") {
            _ if up == 0 => "no NVLink is up".to_owned(),
            down if down.is_empty() => format!("{up} of {} up", plural(expected, "NVLink")),
            down => format!("{up} of {} up, down: {down}", plural(expected, "NVLink")),
        };
        Fault::new(&rules::NVLINK_DOWN, Severity::Critical, text, format!("{expected} up"))
    })
}

fn slow(node: &Node, gpu: &Gpu, limits: &Limits) -> Option<Fault> {
    let links: &Links = gpu.links.get()?;
    let published = match gpu.architecture.get().map(String::as_str).filter(|_| gpu.on_nvswitch()) {
        Some("hopper") => limits.nvlink_hopper_mbytes,
        Some("blackwell") => limits.nvlink_blackwell_mbytes,
        _ => 0.0,
    };
    let expected = published.max(node.expected.nvlink_mbytes.unwrap_or(0) as f64);
    let slow: Vec<_> = links
        .speeds()
        .filter(|(_, speed)| (*speed as f64) < expected * limits.nvlink_speed_share)
        .collect();
    let slowest = slow.iter().map(|(_, speed)| speed).min()?;
    let which = join(slow.iter().map(|(link, _)| link), ", ");
    let text = format!("link {which} at {slowest} of {expected} MB/s");
    Some(Fault::new(&rules::NVLINK_SPEED, Severity::Critical, text, format!("{expected} MB/s")))
}
