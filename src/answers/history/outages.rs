//! The switches and rails that took their links down, which no cable is blamed for.

use std::collections::{BTreeMap, BTreeSet};

use super::Recorded;
use super::subject::ports_named;
use crate::fabric::series::stretches;
use crate::model::counter::Signal;
use crate::model::finding::{Finding, PortName, Severity};
use crate::model::ids::Guid;
use crate::model::limits::hours_before;
use crate::model::naming::Fit;
use crate::model::rules;
use crate::model::silence::Silence;
use crate::model::text::plural;
use crate::past::Excuse;
use crate::past::links::LinkHistory;
use crate::past::rise::{Rise, best_of, total};
use crate::rules::rises::grade;
use crate::words::moment;

/// What took several links down at once.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Outage<'a> {
    why: Excuse,
    /// The adapter's name, which tells one rail from another.
    rail: Option<&'a str>,
}

impl Recorded<'_> {
    /// Those of the quiet period, and those that came as often as a repeat offender's.
    pub fn outages(&self, links: &[LinkHistory]) -> Vec<Finding> {
        let since = hours_before(self.extent.last, 24.0 * self.limits().offender_days);
        let mut causes = BTreeMap::<_, Vec<_>>::new();
        for (place, link) in links.iter().enumerate() {
            let near = link.ends.first().and_then(|end| self.known.get(end));
            for down in link.link_downs.iter().filter(|down| down.rise.to >= since) {
                let Some((count, why)) = down.excused.filter(|(_, why)| why.is_outage()) else {
                    continue;
                };
                let rail =
                    near.and_then(|port| port.label.adapter()).filter(|_| why == Excuse::Rail);
                causes
                    .entry(Outage { why, rail })
                    .or_default()
                    .push((place, Rise { count, ..down.rise }));
            }
        }
        causes
            .into_iter()
            .filter_map(|(cause, downs)| self.outage(cause.why, links, downs))
            .collect()
    }

    /// Each link-down comes with its link's index in `links`, as `best_of` takes them.
    fn outage(
        &self,
        why: Excuse,
        links: &[LinkHistory],
        downs: Vec<(usize, Rise)>,
    ) -> Option<Finding> {
        let limits = self.limits();
        let places = BTreeSet::from_iter(downs.iter().map(|(place, _)| *place));
        let ends = places.iter().flat_map(|place| &links[*place].ends);
        let labels = ends.filter_map(|end| Some(&self.known.get(end)?.label));
        let times = best_of(downs);
        let count = total(times.iter().copied());
        let quiet = hours_before(self.extent.last, limits.quiet_period_hours);
        let recent = Vec::from_iter(times.iter().copied().filter(|rise| rise.to >= quiet));
        let grades =
            stretches(&recent).into_iter().map(|rise| grade(Signal::LinkDown, &rise, limits));
        let is_repeated = count as f64 >= limits.offender_occasions;
        let severity = grades.chain(is_repeated.then_some(Severity::Warning)).max()?;
        let when = format!("{}, the last at {}", plural(count, "time"), moment(times.last()?.to));
        let hosts = labels.clone().filter_map(|label| label.host.as_ref());
        let Excuse::Switch(guid) = why else {
            let text = format!("one rail went down on all of them at once, {when}");
            let ports = labels.clone().map(|label| label.name.clone()).collect();
            return Some(Finding {
                ports,
                ..Finding::new(&rules::RAIL_FLAP, severity, text).on(hosts)
            });
        };
        let name = &labels.clone().find(|label| label.device_guid == Some(guid))?.name.name;
        let text = format!("switch {name} lost most of its links at once, {when}");
        let mut silences =
            self.settings.silences_in_force().filter(|it| it.is_for(&rules::SWITCH_RESTART));
        Some(Finding {
            ports: vec![PortName { guid: Some(guid), name: name.clone(), ..PortName::default() }],
            silenced: silences.find(|it| self.names_switch(it, guid)).cloned(),
            ..Finding::new(&rules::SWITCH_RESTART, severity, text).on(hosts)
        })
    }

    fn names_switch(&self, silence: &Silence, switch: Guid) -> bool {
        let named = ports_named(self.known, &silence.on).unwrap_or_default();
        named.iter().any(|port| {
            port.fit == Fit::Device && port.id.end().is_some_and(|end| end.guid == switch)
        })
    }
}
