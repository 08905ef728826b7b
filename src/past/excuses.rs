//! Takes off each link the past link-downs that a reboot, an outage or someone's work explains.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::Excuse;
use super::events::{Change, Event, KnownPort, KnownPorts, Link};
use super::links::LinkHistory;
use super::rise::Rise;
use super::state::NEIGHBOURHOOD;
use crate::model::ids::{Guid, NodeName};
use crate::model::limits::Limits;
use crate::model::votes::commonest;

/// A link counts a few errors as it goes down. This many are more than that.
const ERRORS_OF_A_LINK_DOWN: u64 = 100;
/// The firmware and the driver each start a link anew. A long step can hold one more for each hour.
const LINK_DOWNS_OF_A_BOOT: u64 = 5;

/// Links that one device can take down together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group<'a> {
    Host(&'a NodeName),
    Switch(Guid),
    /// The adapters of one name whose switch is unknown.
    Rail(&'a str),
}

fn groups(port: &KnownPort) -> impl Iterator<Item = Group<'_>> {
    let label = &port.label;
    let device = label.host.as_ref().map(Group::Host).or(label.device_guid.map(Group::Switch));
    device.into_iter().chain(label.adapter().filter(|_| port.far.is_none()).map(Group::Rail))
}

/// The links that went down at some time, by the groups that they are in.
struct Neighbours<'a> {
    known: &'a KnownPorts,
    links: HashMap<Group<'a>, Vec<&'a LinkHistory>>,
    /// When each port of those groups last had a link.
    in_use_until: HashMap<Group<'a>, Vec<Timestamp>>,
    /// In order of name.
    hosts: Vec<&'a NodeName>,
    fewest: usize,
}

pub(super) fn apply(known: &KnownPorts, links: &mut [LinkHistory], limits: &Limits) {
    if links.iter().all(|link| link.link_downs.is_empty()) {
        return;
    }
    let neighbours = Neighbours::new(known, links, limits);
    let of_link = |link: &LinkHistory| {
        let downs = link.link_downs.iter().map(|down| down.rise);
        Vec::from_iter(
            downs.map(|down| own_excuse(link, &down).or_else(|| neighbours.excuse(link, &down))),
        )
    };
    let excuses = Vec::from_iter(links.iter().map(of_link));
    for (link, excuses) in links.iter_mut().zip(excuses) {
        link.link_downs.iter_mut().zip(excuses).for_each(|(down, excuse)| down.excused = excuse);
        drop_errors_of_link_downs(link);
    }
}

fn groups_of<'a>(known: &'a KnownPorts, link: &LinkHistory) -> impl Iterator<Item = Group<'a>> {
    link.ends.iter().filter_map(|end| known.get(end)).flat_map(|port| groups(port))
}

impl<'a> Neighbours<'a> {
    fn new(known: &'a KnownPorts, all: &'a [LinkHistory], limits: &Limits) -> Self {
        let mut links = HashMap::<_, Vec<_>>::new();
        for link in all.iter().filter(|link| !link.link_downs.is_empty()) {
            for group in HashSet::<_>::from_iter(groups_of(known, link)) {
                links.entry(group).or_default().push(link);
            }
        }
        let mut in_use_until = HashMap::<_, Vec<_>>::new();
        for port in known.values() {
            for group in groups(port).filter(|group| links.contains_key(group)) {
                in_use_until.entry(group).or_default().extend(port.up_at);
            }
        }
        let on_rails = known.values().filter(|port| port.far.is_none());
        let hosts = BTreeSet::from_iter(on_rails.filter_map(|port| port.label.host.as_ref()));
        let fewest = (limits.shared_cause_links as usize).max(2);
        Self { known, links, in_use_until, hosts: hosts.into_iter().collect(), fewest }
    }

    /// A spine whose links lead to one leaf has not restarted with it, so the larger group counts.
    fn excuse(&self, link: &LinkHistory, down: &Rise) -> Option<(u64, Excuse)> {
        let excuses = groups_of(self.known, link).filter_map(|group| {
            let others =
                self.links.get(&group)?.iter().filter(|other| self.is_near(group, link, other));
            let counts = Vec::from_iter(others.filter_map(|other| count_during(other, down)));
            Some((counts.len(), self.excuse_by(group, link, down, &counts)?))
        });
        excuses.max_by_key(|(links, _)| *links).map(|(_, excuse)| excuse)
    }

    fn is_near(&self, group: Group, a: &LinkHistory, b: &LinkHistory) -> bool {
        let place = |link: &LinkHistory| {
            let host = self.known.get(link.ends.first()?)?.label.host.as_ref()?;
            self.hosts.binary_search(&host).ok()
        };
        !matches!(group, Group::Rail(_))
            || place(a).zip(place(b)).is_some_and(|(a, b)| a.abs_diff(b) <= NEIGHBOURHOOD)
    }

    /// `counts` says how often each link of the group went down meanwhile.
    fn excuse_by(
        &self,
        group: Group,
        link: &LinkHistory,
        down: &Rise,
        counts: &[u64],
    ) -> Option<(u64, Excuse)> {
        let in_use = self.in_use_until.get(&group)?.iter().filter(|until| **until >= down.from);
        let is_most = 2 * counts.len() > in_use.count();
        // Links that each went down a different number of times did not do so together.
        let times = commonest(counts.iter().map(|count| std::cmp::Reverse(*count)))?.0;
        let in_step = counts.iter().filter(|count| **count == times).count();
        let is_outage = counts.len() >= self.fewest && in_step > 1;
        let shared = times.min(down.count);
        match group {
            Group::Host(_) => {
                let hours = down.span().as_secs() / 3600;
                let could_be_boots = down.count <= LINK_DOWNS_OF_A_BOOT.saturating_add(hours)
                    && !link.downs_seen_by_host.iter().any(|own| own.overlaps(down.from, down.to));
                (is_most && counts.len() > 1 && could_be_boots)
                    .then_some((down.count, Excuse::HostRestart))
            }
            Group::Switch(guid) => (is_most && is_outage).then_some((shared, Excuse::Switch(guid))),
            Group::Rail(_) => is_outage.then_some((shared, Excuse::Rail)),
        }
    }
}

/// How often the link went down in that time, if it did.
fn count_during(link: &LinkHistory, during: &Rise) -> Option<u64> {
    let first = link.link_downs.partition_point(|down| down.rise.to <= during.from);
    let within = link.link_downs[first..].iter().take_while(|down| down.rise.from < during.to);
    within.map(|down| down.rise.count).reduce(u64::saturating_add)
}

fn own_excuse(link: &LinkHistory, down: &Rise) -> Option<(u64, Excuse)> {
    let first = link.other_events.partition_point(|event| event.to <= down.from);
    let meanwhile = link.other_events[first..].iter().filter(|event| event.from <= down.to);
    let found_down = meanwhile.clone().find(|event| event.change == Change::Link(Link::Down));
    // A link that was found down before anyone came had failed by itself.
    let work = |event: &Event| {
        let had_failed = found_down.is_some_and(|found| found.to < event.to);
        Some((down.count.saturating_sub(had_failed.into()), Excuse::Work))
    };
    meanwhile.into_iter().find_map(|event| match event.change {
        Change::Repaired => work(event),
        _ if event.from == down.to => None,
        Change::Restart => Some((down.count, Excuse::HostRestart)),
        Change::Link(Link::Disabled) | Change::Module { .. } | Change::Recabled { .. } => {
            work(event)
        }
        _ => None,
    })
}

fn drop_errors_of_link_downs(link: &mut LinkHistory) {
    let excused = link.link_downs.iter().filter(|down| down.own().count == 0);
    let excused = Vec::from_iter(excused.map(|down| down.rise));
    for errors in &mut link.errors {
        errors.rises.retain(|rise| {
            rise.count >= ERRORS_OF_A_LINK_DOWN
                || !excused.iter().any(|down| rise.overlaps(down.from, down.to))
        });
    }
    link.errors.retain(|errors| !errors.rises.is_empty());
}
