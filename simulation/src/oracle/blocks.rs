//! The invariants on the blocks that `topology` and `bringup` write.

use super::evidence::Source;
use super::signs::Sign;
use super::status::STALE_S;
use super::{Oracle, Strength};
use crate::report::{Block, Report};
use crate::snapshot::{Capture, Probes};
use crate::world::{DAY, Defect, Fabric, Fault, Link, Node, Part};

impl<'a> Oracle<'a> {
    pub fn blocks(&mut self, report: &Report, current: &Capture) {
        self.nothing_sound_is_blamed(report);
        for block in &report.blocks {
            let mut nodes = self.world.layout.nodes();
            nodes.retain(|&node| block.has(node));
            self.sick_is_not_green(block, &nodes, current);
            self.sound_is_not_drained(block, &nodes);
            if block.verified {
                self.verified_is_earned(block, &nodes, current);
            } else if report.alarms().all(|finding| finding.id != "ib-repeat-offender") {
                self.sound_is_verified(block, &nodes, current);
            }
        }
    }

    fn sick_is_not_green(&mut self, block: &Block, nodes: &[Node], current: &Capture) {
        let mut alarms: Vec<&'a Fault> = Vec::new();
        let mut doubts: Vec<&'a Fault> = Vec::new();
        for sign in self.signs.iter().filter(|sign| self.is_filed_under(sign, nodes)) {
            match sign.strength {
                Strength::Alarm => alarms.push(sign.fault),
                Strength::Doubt if sign.look.time() == current.last.now => doubts.push(sign.fault),
                Strength::Doubt => {}
            }
        }
        if block.is_healthy() && !alarms.is_empty() {
            self.missed("sick-is-healthy", alarms.clone(), &block.line());
        } else if block.verified {
            self.missed("sick-is-verified", doubts, &block.line());
        }
        let all_copies_failed = self.alarms().any(|sign| {
            sign.fault.defect == Defect::FailedCopies
                && self.is_filed_under(sign, nodes)
                && nodes.iter().all(|&node| sign.look.capture.plan.reads(node))
        });
        if all_copies_failed && block.usable_nodes == self.world.layout.trays_per_rack {
            alarms.retain(|fault| fault.defect == Defect::FailedCopies);
            self.missed(
                "sick-is-usable",
                alarms,
                &format!("Every node of {} is usable", block.name),
            );
        }
    }

    /// A run changes the health of the blocks whose nodes it reads.
    fn is_filed_under(&self, sign: &Sign, nodes: &[Node]) -> bool {
        let mut served = sign.fault.part.nodes_served(self.world.layout);
        served.retain(|&node| nodes.contains(&node) && sign.look.capture.plan.reads(node));
        // An uplink serves only the nodes that have a link to its leaf.
        if let Part::Link(Link::Uplink { rail, .. }) = sign.fault.part {
            served.retain(|&node| sign.look.world.is_up(Link::Host { node, rail }));
        }
        match sign.source {
            Source::Host(node) => served.contains(&node),
            Source::Sweep => !served.is_empty(),
        }
    }

    fn sound_is_not_drained(&mut self, block: &Block, nodes: &[Node]) {
        for &node in nodes {
            let is_suspect =
                self.suspects.iter().any(|part| part.nodes(self.world.layout).contains(&node));
            if block.drains(node) && !is_suspect {
                self.breach(
                    "sound-is-drained",
                    "",
                    format!("{node} is to be drained: {}", block.notes.join("; ")),
                );
            }
        }
    }

    fn verified_is_earned(&mut self, block: &Block, nodes: &[Node], current: &Capture) {
        for &node in nodes {
            if let Some(lack) = self.lack(node, current) {
                let detail = format!(
                    "{}, but {node} has no recent {}",
                    block.line(),
                    lack.replace('-', " ")
                );
                self.breach("verified-unearned", lack, detail);
            }
        }
    }

    /// What "verified" needs, and no recent reading of the node's present hardware has.
    fn lack(&self, node: Node, current: &Capture) -> Option<&'static str> {
        let layout = self.world.layout;
        let mut recent: Vec<&Capture> =
            self.evidence.captures().iter().map(AsRef::as_ref).collect();
        recent.retain(|capture| current.last.now - capture.last.now < STALE_S);
        let is_swept = recent.iter().any(|capture| capture.plan.sweep);
        // Only a reading of the node tells that it has a new tray.
        let newest = self.evidence.captures().iter().rfind(|capture| capture.plan.reads(node))?;
        recent.retain(|capture| {
            capture.plan.reads(node)
                && capture.last.tray(node).generation == newest.last.tray(node).generation
        });
        let probes = recent.iter().map(|capture| capture.plan.probes).max().unwrap_or(Probes::None);
        let has_resent = current.resent.iter().any(|link| link.node() == Some(node));
        if probes == Probes::None {
            Some("probes")
        } else if !recent.iter().any(|capture| capture.plan.copies_from(node, layout)) {
            Some("copies")
        } else if layout.fabric == Fabric::Xdr && !is_swept && probes == Probes::FromHost {
            Some("view-of-planes")
        } else if has_resent && !is_swept {
            Some("probes-without-resends")
        } else {
            None
        }
    }

    fn sound_is_verified(&mut self, block: &Block, nodes: &[Node], current: &Capture) {
        let layout = self.world.layout;
        // Probes cross racks, so only another rack's GPU is surely no concern of this one.
        let is_sound = self
            .suspects
            .iter()
            .all(|part| matches!(part, Part::Gpu(gpu) if !nodes.contains(&gpu.node)));
        let is_undisturbed = current.looks.first().is_some_and(|first| {
            layout
                .links()
                .into_iter()
                .all(|link| first.cable(link).is_undisturbed_until(current.last.cable(link)))
        });
        // A window's first reading verifies nothing once it is a day old.
        let is_recent = current.plan.seconds() < DAY / 2 && self.is_fresh(current);
        if is_sound && is_undisturbed && is_recent && current.plan.is_everything(layout) {
            let was_repaired = if self.world.faults.is_empty() { "never-sick" } else { "repaired" };
            let detail = format!(
                "Nothing is wrong with it, but {}: {}",
                block.line(),
                block.notes.join("; ")
            );
            self.breach("sound-is-unverified", was_repaired, detail);
        }
    }
}
