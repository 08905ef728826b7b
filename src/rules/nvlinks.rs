//! Rules about each GPU's links: up, and at their speed.

use super::Found;
use super::coverage::Skip;
use super::fault::{Fault, Quantity, Shortfall};
use super::gpus::{OffSign, Seen, of_gpu};
use crate::fabric::{Fabric, Node};
use crate::model::check::Check;
use crate::model::finding::Severity::{Critical, Unknown};
use crate::model::gpu::{Gpu, Links};
use crate::model::limits::Limits;
use crate::model::rules;
use crate::model::switch_side::LinkSet;
use crate::model::value::Value;

pub fn judge(fabric: &Fabric, found: &mut Found) {
    let limits = &fabric.settings.limits;
    for node in fabric.answering().filter(|node| !node.present_gpus().is_empty()) {
        for gpu in node.present_gpus().iter().filter(|gpu| gpu.may_use_nvlink()) {
            match unreadable(node, gpu).or_else(|| switched_off(node, gpu, limits)) {
                Some(fault) => found.add(fault),
                None => found.extend(nvlink_down(node, gpu, limits)),
            }
            found.extend(nvlink_speed(node, gpu, limits));
        }
        if node.gpu_census().is_whole() {
            cover(node, limits, found);
        }
    }
}

/// `nvidia-smi nvlink -e` gives counters and no states.
fn with_states(gpu: &Gpu) -> Option<&Links> {
    gpu.links.get().filter(|links| links.state.get(0).is_some() || links.counters.is_empty())
}

fn cover(node: &Node, limits: &Limits, found: &mut Found) {
    let gpus = node.present_gpus();
    let coverage = &mut found.coverage;
    let has_no_nvlink = gpus.iter().all(|gpu| {
        with_states(gpu).is_some_and(|links| links.up() == 0)
            && node.expected_nvlinks(gpu, limits) == 0
    });
    if has_no_nvlink {
        coverage.skip(Skip::NoNvlinkUp, node.name);
    } else if gpus.iter().all(|gpu| with_states(gpu).is_some() || gpu.lost.is_some()) {
        coverage.ran(Check::NvlinkLinks, node.name, node.gpus_read_at);
    } else if gpus.iter().any(|gpu| !gpu.links.was_asked()) {
        coverage.skip(Skip::NoNvlinksSupplied, node.name);
    } else if gpus.iter().any(|gpu| gpu.links == Value::Unsupported) {
        coverage.skip(Skip::NvlinksUnsupported, node.name);
    }
    let mut states =
        gpus.iter().filter_map(|gpu| gpu.links.get()).flat_map(|links| links.state.iter());
    // What speed a sleeping link reports is not published.
    if states.any(|state| state.get() == Some(Links::ASLEEP)) {
        coverage.skip(Skip::NvlinksAsleep, node.name);
    } else if gpus
        .iter()
        .all(|gpu| gpu.links.get().is_some_and(|links| links.speeds().next().is_some()))
    {
        coverage.ran(Check::NvlinkSpeed, node.name, node.gpus_read_at);
    }
}

fn unreadable(node: &Node, gpu: &Gpu) -> Option<Fault> {
    let of_link =
        gpu.links.get().and_then(|links| links.state.iter().find_map(|state| state.0.failure()));
    let reason = gpu.links.failure().or(of_link)?.to_owned();
    Some(of_gpu(&rules::GPUS_UNREADABLE, node, gpu, Unknown, Seen::LinksUnreadable { reason }))
}

/// With NVLink off, the driver supports no query of links or of the fabric, and
/// `nvidia-smi nvlink` prints nothing, so saved output shows it only by what it lacks.
fn switched_off(node: &Node, gpu: &Gpu, limits: &Limits) -> Option<Fault> {
    // GPUs before Hopper have no fabric state, and nor has a board with no switches.
    let should_register = gpu.model().is_some_and(|model| model.generation.is_some())
        && node.gpus_of_model().is_some();
    let sign = match gpu.links {
        Value::Unsupported => OffSign::LinksUnsupported,
        Value::NotRead if gpu.fabric != Value::Unsupported => return None,
        Value::NotRead if should_register => OffSign::NoFabricState,
        Value::NotRead if node.expected.most_list_nvlinks => OffSign::OnlyOthersListLinks,
        Value::NotRead | Value::Read(_) | Value::Unreadable(_) => return None,
    };
    (node.expected_nvlinks(gpu, limits) > 0)
        .then(|| of_gpu(&rules::GPUS_UNREADABLE, node, gpu, Unknown, Seen::NvlinkOff(sign)))
}

fn nvlink_down(node: &Node, gpu: &Gpu, limits: &Limits) -> Option<Fault> {
    let links = with_states(gpu)?;
    let expected = node.expected_nvlinks(gpu, limits);
    (links.up() < expected).then(|| {
        let down = links.usable().filter(|(_, is_up)| !is_up).map(|(link, _)| link).collect();
        let listed = LinkSet::from_iter(links.usable().map(|(link, _)| link));
        let all = LinkSet::ALL.iter().take(if gpu.is_rack_tray() { expected } else { 0 });
        let unlisted = LinkSet::from_iter(all).without(listed);
        let count = Shortfall::count(Quantity::Nvlinks, links.up(), expected);
        of_gpu(
            &rules::NVLINK_DOWN,
            node,
            gpu,
            Critical,
            Seen::LinksDown { count, down, unlisted, besides: 0 },
        )
    })
}

fn nvlink_speed(node: &Node, gpu: &Gpu, limits: &Limits) -> Option<Fault> {
    let generation = gpu.nvlink_generation().filter(|_| gpu.on_nvswitch());
    let published = generation.map_or(0.0, |generation| (generation.mbytes)(limits));
    let earlier = node
        .readings_of(gpu)
        .filter_map(|then| then.links.get()?.speeds().map(|(_, speed)| speed).min());
    let usual = earlier.chain(node.expected.nvlink_mbytes).max().unwrap_or(0);
    let expected_mbytes = published.max(usual as f64);
    let speeds = gpu.links.get()?.speeds();
    let (links, speeds): (Vec<_>, Vec<_>) = speeds
        .filter(|(_, speed)| (*speed as f64) < expected_mbytes * limits.nvlink_speed_share)
        .unzip();
    let seen =
        Seen::LinksSlow { links, slowest_mbytes: speeds.into_iter().min()?, expected_mbytes };
    Some(of_gpu(&rules::NVLINK_SPEED, node, gpu, Critical, seen))
}
