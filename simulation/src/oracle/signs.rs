//! What must not be green: faults that still exist, and that fabvet was shown beyond doubt.

use super::evidence::{Evidence, Look, Source};
use super::{counted, lasting};
use crate::world::{Fault, World};

pub struct Sign<'a> {
    pub fault: &'a Fault,
    pub look: Look<'a>,
    pub source: Source,
    pub strength: Strength,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// It could be meant, so it need only keep a block from being verified.
    Doubt,
    Alarm,
}

/// The signs of each fault that `world` has now.
pub fn signs<'a>(world: &'a World, evidence: &'a Evidence) -> Vec<Sign<'a>> {
    let mut signs = Vec::new();
    for fault in world.active() {
        let nodes = fault.part.nodes(world.layout);
        let sources = nodes.iter().copied().map(Source::Host).chain([Source::Sweep]);
        for source in sources {
            for mut looks in evidence.runs() {
                looks.retain(|look| source.is_in(look.capture));
                // A new tray is other hardware, of which the old one's readings say nothing.
                looks.retain(|look| {
                    nodes.iter().all(|&node| {
                        look.world.tray(node).generation == world.tray(node).generation
                    })
                });
                for (index, &look) in looks.iter().enumerate() {
                    if let Some(strength) = strength(fault, source, &looks[..index], look, evidence)
                    {
                        signs.push(Sign { fault, look, source, strength });
                    }
                }
            }
        }
    }
    signs
}

fn strength(
    fault: &Fault,
    source: Source,
    earlier: &[Look],
    look: Look,
    evidence: &Evidence,
) -> Option<Strength> {
    let layout = look.world.layout;
    let is_masked = look.world.active().any(|other| {
        !other.is(fault) && !other.defect.is_counted() && other.part.overlaps(fault.part, layout)
    });
    if is_masked || fault.began > look.time() {
        None
    } else if fault.defect.is_counted() {
        counted::shows(fault, source, *earlier.last()?, look, evidence).then_some(Strength::Alarm)
    } else {
        lasting::strength(fault, source, earlier, look)
    }
}

impl Sign<'_> {
    /// Whether a person has since declared the link repaired, which closes what it counted until then.
    pub fn is_closed_by_name(&self, evidence: &Evidence) -> bool {
        let layout = self.look.world.layout;
        let mut marks = evidence.marks.iter();
        marks.any(|&(link, time)| {
            self.fault.part.has_link(layout, link) && self.began_before(time, evidence)
        })
    }

    /// A counter's rise may lie anywhere after the source's previous look.
    fn began_before(&self, time: i64, evidence: &Evidence) -> bool {
        let mut looks = evidence.looks();
        looks.retain(|look| look.time() < self.look.time() && self.source.is_in(look.capture));
        match looks.last() {
            Some(previous) if self.fault.defect.is_counted() => previous.time() < time,
            _ => self.look.time() <= time,
        }
    }
}
