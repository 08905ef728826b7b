//! Finds the link-downs that many links had at the same moment, and takes them off each cable.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::cable::{Cable, CableEnd};
use super::link_downs::LinkDown;
use super::series::Rise;
use super::{Fabric, Rail};
use crate::model::ids::{Guid, NodeName};
use crate::model::subject::PortId;
use crate::model::votes::commonest;

/// The links of one switch do not all notice its loss in the same second.
const SLACK: SignedDuration = SignedDuration::from_secs(5);

/// A leaf serves neighbouring nodes, or every second or fourth. Among the nodes that were read,
/// those that are further apart than this have sound links between them.
const NEAR: usize = 4;

type ByCable = BTreeMap<PortId, Vec<LinkDown>>;

pub struct Outage {
    /// None where only the hosts' side is known, or some of the switch's links stayed up.
    pub switch: Option<Guid>,
    /// Each by its first end.
    pub cables: BTreeSet<PortId>,
    /// Nodes that this run did not read, and that saw it too.
    pub witnesses: BTreeSet<NodeName>,
    /// Each time that it happened, oldest first.
    pub times: Vec<Rise>,
    /// Only earlier checks saw it.
    pub is_remembered: bool,
}

/// Cables that one device could take down together.
struct Group<'a> {
    switch: Option<Guid>,
    cables: Vec<Cable<'a>>,
    /// The share of them that may have been seen to stay up.
    tolerance: Tolerance,
    witnesses: Vec<(&'a NodeName, Rise)>,
}

#[derive(Clone, Copy)]
enum Tolerance {
    /// One in ten, since a host that rebooted meanwhile has lost its count.
    Few,
    Minority,
    /// Which of the cables share a leaf is unknown.
    Any,
}

pub(super) fn find<'a>(fabric: &'a Fabric<'a>, downs: &mut ByCable) -> Vec<Outage> {
    let mut groups = switches(fabric, downs);
    groups.extend(leaves(fabric, downs));
    groups.extend(rails(fabric, downs));
    groups.iter().filter_map(|group| group.outage(fabric, downs)).collect()
}

/// Each switch that has a link that went down. The one with the most comes first, since a spine
/// whose links all lead to one restarted leaf has not restarted itself.
fn switches<'a>(fabric: &'a Fabric<'a>, downs: &ByCable) -> Vec<Group<'a>> {
    let mut counts = BTreeMap::<Guid, usize>::new();
    for cable in downs.keys().map(|id| fabric.cable(id.clone())) {
        for end in cable.ends().filter(|end| end.is_on_switch()).filter_map(|end| end.id.end()) {
            *counts.entry(end.guid).or_default() += 1;
        }
    }
    let mut switches = Vec::from_iter(counts);
    switches.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let group = |(switch, _)| Group {
        switch: Some(switch),
        cables: cables_of(fabric, switch).collect(),
        tolerance: Tolerance::Few,
        witnesses: Vec::new(),
    };
    switches.into_iter().map(group).collect()
}

fn cables_of<'a>(fabric: &'a Fabric<'a>, switch: Guid) -> impl Iterator<Item = Cable<'a>> {
    let cables = fabric.wiring.links_of(switch).map(|(near, _)| fabric.cable(near));
    cables.filter(|cable| !cable.is_inside_switch())
}

/// The hosts' cables of each leaf.
fn leaves<'a>(fabric: &'a Fabric<'a>, downs: &ByCable) -> Vec<Group<'a>> {
    let of_hosts = downs
        .keys()
        .map(|id| fabric.cable(id.clone()))
        .filter(|cable| cable.first.node().is_some());
    let leaves: BTreeSet<_> =
        of_hosts.filter_map(|cable| Some(cable.second?.id.end()?.guid)).collect();
    let group = |leaf| Group {
        switch: None,
        cables: cables_of(fabric, leaf).filter(|cable| cable.first.node().is_some()).collect(),
        tolerance: Tolerance::Minority,
        witnesses: Vec::new(),
    };
    leaves.into_iter().map(group).collect()
}

/// Ports whose leaf is unknown, in runs of neighbouring nodes on one rail.
pub fn neighbours_on_a_rail<'a>(
    fabric: &'a Fabric<'a>,
    is_wanted: impl Fn(&PortId) -> bool,
) -> Vec<Vec<Cable<'a>>> {
    let mut rails = BTreeMap::<_, Vec<_>>::new();
    for (place, node) in fabric.nodes.iter().enumerate() {
        for port in node.judged_ports().filter(|port| is_wanted(&port.id)) {
            let rail = port.rail.filter(|rail| matches!(rail, Rail::Position(_)));
            let slot = rail.is_none().then(|| port.slot());
            rails.entry((rail, slot)).or_default().push((place, &port.id));
        }
    }
    let runs = rails.values().flat_map(|ports| ports.chunk_by(|a, b| b.0 - a.0 <= NEAR));
    runs.map(|run| run.iter().map(|(_, id)| fabric.cable((*id).clone())).collect()).collect()
}

fn rails<'a>(fabric: &'a Fabric<'a>, downs: &ByCable) -> Vec<Group<'a>> {
    // Neighbours' own checks are the only witnesses where this run has not watched the leaf.
    let is_wanted = |id: &PortId| {
        let is_watched =
            fabric.cable(id.clone()).second.is_some() && fabric.past.neighbours.is_empty();
        downs.contains_key(id) && !is_watched
    };
    let group = |cables: Vec<Cable<'a>>| {
        let slots: BTreeSet<_> =
            cables.iter().filter_map(|cable| Some(cable.first.host?.1.slot())).collect();
        let mut witnesses = Vec::new();
        for (node, flaps) in &fabric.past.neighbours {
            let on_rail = flaps.iter().filter(|flap| slots.contains(&flap.port));
            let downs = on_rail.map(|flap| LinkDown::remembered(flap, cables[0].first.id.clone()));
            witnesses.extend(downs.map(|down| (node, down.rise)));
        }
        Group { switch: None, cables, tolerance: Tolerance::Any, witnesses }
    };
    neighbours_on_a_rail(fabric, is_wanted).into_iter().map(group).collect()
}

fn covers(rise: &Rise, moment: Timestamp) -> bool {
    moment.duration_since(rise.from) > -SLACK && rise.to.duration_since(moment) >= -SLACK
}

/// The link-downs around this moment that nothing accounts for yet.
fn own_around(downs: &ByCable, cable: &Cable, moment: Timestamp) -> u64 {
    let all = downs.get(&cable.first.id).into_iter().flatten().map(LinkDown::own);
    all.filter(|own| covers(own, moment)).fold(0, |sum, own| sum.saturating_add(own.count))
}

/// Whether a link-down at this moment would have been counted at this end.
fn was_watched(end: &CableEnd, moment: Timestamp) -> bool {
    let series = end.counters().series(end.link_down_counter());
    let mut steps = series.steps().iter().filter(|step| !step.was_reset);
    let in_window = steps.any(|step| step.rise.from < moment && moment <= step.rise.to);
    let by_earlier_checks = end
        .host
        .and_then(|(node, _)| node.memory)
        .is_some_and(|memory| !memory.readings.is_empty());
    let past = end.fabric.past;
    let by_history = past.watched.contains(&end.id)
        && past.extent().is_some_and(|extent| extent.first < moment && moment <= extent.last);
    series.stuck_at().is_none() && (in_window || by_earlier_checks || by_history)
}

impl Group<'_> {
    fn outage(&self, fabric: &Fabric, downs: &mut ByCable) -> Option<Outage> {
        let fewest = (fabric.settings.limits.shared_cause_links as usize).max(2);
        let own = self.cables.iter().filter_map(|cable| downs.get(&cable.first.id)).flatten();
        let theirs = self.witnesses.iter().map(|(_, rise)| rise.to);
        let moments: BTreeSet<_> = own.map(|down| down.rise.to).chain(theirs).collect();
        let mut outage = Outage {
            switch: self.switch,
            cables: BTreeSet::new(),
            witnesses: BTreeSet::new(),
            times: Vec::new(),
            is_remembered: true,
        };
        for moment in moments {
            let counts = self.counts_around(downs, moment);
            // Links that each went down a different number of times did not do so together.
            let is_in_step = BTreeSet::from_iter(&counts).len() < counts.len();
            if counts.len() >= fewest && is_in_step && self.is_whole(downs, moment, counts.len()) {
                // A cable that went down more often than the rest keeps the excess as its own.
                let times = commonest(counts.iter().map(|count| std::cmp::Reverse(*count)));
                self.take_off(downs, moment, times.map_or(1, |times| times.0), &mut outage);
            }
        }
        (!outage.cables.is_empty()).then_some(outage)
    }

    /// How often each link that went down around this moment did so.
    fn counts_around(&self, downs: &ByCable, moment: Timestamp) -> Vec<u64> {
        let mut witnesses = BTreeMap::<_, u64>::new();
        for (node, rise) in self.witnesses.iter().filter(|(_, rise)| covers(rise, moment)) {
            let count = witnesses.entry(node).or_default();
            *count = count.saturating_add(rise.count);
        }
        let own = self.cables.iter().map(|cable| own_around(downs, cable, moment));
        own.chain(witnesses.into_values()).filter(|count| *count > 0).collect()
    }

    /// Whether few enough of the links were seen to stay up.
    fn is_whole(&self, downs: &ByCable, moment: Timestamp, went_down: usize) -> bool {
        // A switch that restarts clears its own counters, so only the far ends can vouch for it.
        let is_far = |end: &&CableEnd| {
            end.id.end().map(|end| end.guid) != self.switch || self.switch.is_none()
        };
        let stayed_up = self.cables.iter().filter(|cable| {
            let mut all = downs.get(&cable.first.id).into_iter().flatten();
            !all.any(|down| covers(&down.rise, moment))
                && cable.ends().filter(is_far).any(|end| was_watched(end, moment))
        });
        match self.tolerance {
            Tolerance::Few => stayed_up.count() * 10 <= went_down,
            Tolerance::Minority => stayed_up.count() < went_down,
            Tolerance::Any => true,
        }
    }

    fn take_off(&self, downs: &mut ByCable, moment: Timestamp, times: u64, outage: &mut Outage) {
        let mut during = None::<Rise>;
        for cable in &self.cables {
            let mut left = times;
            let all = downs.get_mut(&cable.first.id).into_iter().flatten();
            for down in all.filter(|down| covers(&down.rise, moment)) {
                let taken = left.min(down.own().count);
                if taken == 0 {
                    continue;
                }
                left -= taken;
                down.shared += taken;
                outage.cables.insert(cable.first.id.clone());
                outage.is_remembered &= down.is_remembered;
                let widest = during.get_or_insert(Rise { count: times, ..down.rise });
                widest.from = widest.from.min(down.rise.from);
                widest.to = widest.to.max(down.rise.to);
            }
        }
        if let Some(during) = during {
            outage.times.push(during);
            let witnesses = self.witnesses.iter().filter(|(_, rise)| covers(rise, moment));
            outage.witnesses.extend(witnesses.map(|(node, _)| (*node).clone()));
        }
    }
}
