//! The switches and rails that took their links down, which no cable is blamed for.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::Recorded;
use super::subject::PortIndex;
use crate::model::finding::{PortName, Severity};
use crate::model::ids::Guid;
use crate::model::limits::hours_before;
use crate::model::naming::Fit;
use crate::model::rules;
use crate::model::silence::Silence;
use crate::model::text::plural;
use crate::past::links::LinkHistory;
use crate::past::outages::Outage;
use crate::past::rise::total;
use crate::rules::flaps;
use crate::words::finding::Finding;
use crate::words::moment;

impl Recorded<'_> {
    /// Those of the quiet period, and those that came as often as a repeat offender's.
    pub fn outages(&self, links: &[LinkHistory]) -> Vec<Finding> {
        let all = links.iter().flat_map(|link| &link.outages);
        let each_once = BTreeMap::from_iter(all.map(|it| ((it.switch, it.cables.first()), it)));
        if each_once.is_empty() {
            return Vec::new();
        }
        let silenced = self.silenced_switches();
        each_once.into_values().filter_map(|outage| self.outage(outage, &silenced)).collect()
    }

    fn outage(&self, outage: &Outage, silenced: &BTreeMap<Guid, &Silence>) -> Option<Finding> {
        let limits = self.limits();
        let since = hours_before(self.extent.last, 24.0 * limits.offender_days);
        let quiet = hours_before(self.extent.last, limits.quiet_period_hours);
        let count = total(outage.times.iter().copied().filter(|rise| rise.to >= since));
        let recent = Vec::from_iter(outage.times.iter().copied().filter(|rise| rise.to >= quiet));
        let of_recent = flaps::worst(&recent, limits).map(|(_, severity)| severity);
        let is_repeated = count as f64 >= limits.offender_occasions;
        let severity = of_recent.max(is_repeated.then_some(Severity::Warning))?;
        let when =
            format!("{}, the last at {}", plural(count, "time"), moment(outage.times.last()?.to));
        let ports = outage.cables.iter().filter_map(|cable| self.known.get(cable));
        let hosts = ports.clone().filter_map(|port| port.label.host.as_ref());
        let Some(guid) = outage.switch else {
            let text = format!("one rail went down on all of them at once, {when}");
            return Some(Finding {
                ports: ports.map(|port| port.label.name.clone()).collect(),
                ..Finding::new(&rules::RAIL_FLAP, severity, text).on(hosts)
            });
        };
        let far_ends = ports.clone().filter_map(|port| self.known.get(port.far.as_ref()?));
        let own = ports.chain(far_ends).find(|port| port.label.device_guid == Some(guid));
        let name = own.map_or(guid.to_string(), |port| port.label.name.name.clone());
        let text = format!("switch {name} lost most of its links at once, {when}");
        Some(Finding {
            ports: vec![PortName { guid: Some(guid), name, ..PortName::default() }],
            silenced: silenced.get(&guid).copied().cloned(),
            ..Finding::new(&rules::SWITCH_RESTART, severity, text).on(hosts)
        })
    }

    /// The first silence that covers each switch's restarts.
    fn silenced_switches(&self) -> BTreeMap<Guid, &Silence> {
        let index = LazyCell::new(|| PortIndex::new(self.known));
        let mut silenced = BTreeMap::new();
        for silence in
            self.settings.silences_in_force().filter(|it| it.is_for(&rules::SWITCH_RESTART))
        {
            let named = index.named(&silence.on).unwrap_or_default();
            for end in named.iter().filter(|it| it.fit == Fit::Device).filter_map(|it| it.id.end())
            {
                silenced.entry(end.guid).or_insert(silence);
            }
        }
        silenced
    }
}
