//! What must be green: every part but the suspects. A suspect has or had a fault, and lacks ample proof that it is gone.

use super::evidence::{Evidence, Look};
use crate::snapshot::{Capture, Clock};
use crate::world::{Defect, Fault, HOUR, Link, Node, Part, Side, World};

/// A proof lasts this many times as long as its fault can have taken to show, under as many times the packets.
pub const AMPLE: i64 = 10;
/// Work on a cable counts a link-down, which may be held against it for a day.
pub const SHORTEST_PROOF_S: i64 = 25 * HOUR;
const BUSY_PACKETS_PER_S: u64 = 100_000;
/// The manual takes no more than 5 link-downs for reboots.
const PLAUSIBLE_REBOOTS: usize = 3;
/// Half of the total at which the manual warns.
const MANY_DOWNS: u64 = 5;

pub fn suspects(world: &World, evidence: &Evidence) -> Vec<Part> {
    let layout = world.layout;
    let unsettled = world.faults.iter().filter(|fault| !is_settled(fault, world, evidence));
    let mut parts: Vec<Part> = unsettled.map(|fault| fault.part).collect();
    for node in layout.nodes() {
        if reboot_may_pass_for_flaps(node, &parts, world, evidence) {
            parts.extend(node.links().map(Part::Link));
        }
    }
    parts
}

/// A sweep knows a reboot by the links that went down together. A faulty one of them can hide that, and so can a
/// counter that was cleared and has come back to its old total.
fn reboot_may_pass_for_flaps(
    node: Node,
    suspects: &[Part],
    world: &World,
    evidence: &Evidence,
) -> bool {
    let reboots = world.tray(node).reboots;
    let has_suspect_link = suspects
        .iter()
        .any(|part| node.links().iter().any(|&link| part.has_link(world.layout, link)));
    let mut sweeps = evidence.looks();
    sweeps.retain(|look| look.capture.plan.sweep);
    let has_uneven_totals = sweeps.windows(2).any(|pair| {
        let old = node.links().map(|link| pair[0].world.cable(link).end(Side::Upper));
        let new = node.links().map(|link| pair[1].world.cable(link).end(Side::Upper));
        old.iter().any(|counters| counters.downs != old[0].downs)
            && old.iter().zip(new).any(|(old, new)| old.resets < new.resets && new.downs > 0)
    });
    reboots > PLAUSIBLE_REBOOTS || (reboots > 0 && (has_suspect_link || has_uneven_totals))
}

fn is_settled(fault: &Fault, world: &World, evidence: &Evidence) -> bool {
    let looks = evidence.looks();
    if looks.iter().all(|look| look.time() < fault.began) {
        return true;
    }
    let Some(ended) = fault.ended else { return false };
    let scars = looks.iter().filter(|&&look| shows_scar(fault, look));
    let last_sign = scars.map(|look| look.time()).fold(ended, i64::max);
    if looks.iter().all(|look| look.time() > last_sign) {
        return true;
    }
    if evidence.figures_lost.is_some_and(|lost| lost > fault.began) {
        return false;
    }
    evidence.captures().iter().any(|capture| proves(capture, fault, last_sign, world, &looks))
}

/// Whether a counter that the fault left behind is stuck, or is read with no window to tell its age.
fn shows_scar(fault: &Fault, look: Look) -> bool {
    let mut links = fault.part.links(look.world.layout).into_iter();
    look.time() > fault.began
        && links.any(|link| {
            Side::BOTH.into_iter().any(|side| {
                let counters = look.world.cable(link).end(side);
                let is_large = counters.errors > 0 || counters.downs >= MANY_DOWNS;
                counters.is_stuck() || (is_large && look.capture.plan.looks == 1)
            })
        })
}

fn proves(capture: &Capture, fault: &Fault, last_sign: i64, world: &World, looks: &[Look]) -> bool {
    let Some(first) = capture.looks.first() else { return false };
    let last = &capture.last;
    let is_fair = capture.plan.is_everything(world.layout)
        && capture.plan.clock == Clock::Right
        && first.now > last_sign
        && !last.faults.iter().any(|other| other.lived_within(first.now, last.now));
    if !is_fair || (fault.defect == Defect::BadBer && !capture.plan.registers) {
        return false;
    }
    if fault.defect.is_in_tray()
        && !matches!(fault.defect, Defect::NoAdapter | Defect::NvlinkErrors)
    {
        return true;
    }
    let Some((from, to)) = widest_window(fault, last_sign, world, looks) else { return false };
    let is_long = last.now - first.now >= SHORTEST_PROOF_S.max(AMPLE * (to.now - from.now));
    let nodes = fault.part.nodes(world.layout);
    let stayed_up = nodes.iter().all(|&node| first.tray(node).reboots == last.tray(node).reboots);
    let mut links = fault.part.links(world.layout).into_iter();
    is_long
        && stayed_up
        && links.all(|link| is_clean_under_load(link, first, last, packets(link, from, to)))
}

/// No window in which fabvet saw the fault, or another of the same part, is wider than this.
fn widest_window<'a>(
    fault: &Fault,
    last_sign: i64,
    world: &World,
    looks: &[Look<'a>],
) -> Option<(&'a World, &'a World)> {
    let alike = world.faults.iter().filter(|other| other.part.overlaps(fault.part, world.layout));
    let began = alike.map(|other| other.began).fold(fault.began, i64::min);
    let mut whole = looks.to_vec();
    whole.retain(|look| {
        look.capture.plan.reads_all(world.layout) && look.capture.plan.clock == Clock::Right
    });
    let from = whole.iter().rfind(|look| look.time() < began).or(looks.first())?;
    let to = whole.iter().find(|look| look.time() > last_sign)?;
    Some((from.world, to.world))
}

fn is_clean_under_load(link: Link, first: &World, last: &World, packets_to_show: u64) -> bool {
    let is_unbroken = first.cable(link).is_undisturbed_until(last.cable(link));
    let busy = BUSY_PACKETS_PER_S * (last.now - first.now).unsigned_abs();
    is_unbroken && packets(link, first, last) >= busy.max(AMPLE.unsigned_abs() * packets_to_show)
}

fn packets(link: Link, from: &World, to: &World) -> u64 {
    to.cable(link).packets - from.cable(link).packets
}
