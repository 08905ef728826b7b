//! A link that is narrower or slower than its peers.

use std::collections::BTreeMap;

use super::Wire;
use crate::fabric::names::is_host_adapter;
use crate::fabric::{Fabric, commonest};
use crate::health::Verdict;
use crate::model::finding::Severity;
use crate::model::ids::Guid;
use crate::model::rules;

/// Fewer peers than this are no rule: they give a warning at most.
const QUORUM: usize = 4;

/// The models at the two ends, and for a host the pattern of its name.
type Kind = ([Option<u32>; 2], Option<String>);

/// Peers are links of one kind on the same switch, since a storage network can have the same
/// adapters at another rate. Where a switch has too few, they are that kind's links anywhere.
pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let wiring = &fabric.wiring;
    let links = wiring.links().into_iter().filter_map(|link| {
        let wire = Wire::new(fabric, link.ends[0]);
        let ends = wire.ends();
        let devices =
            [*wiring.devices.get(&ends[0].guid)?, *wiring.devices.get(&ends.get(1)?.guid)?];
        let mut models = devices.map(|device| device.device_id);
        models.sort();
        let pattern = is_host_adapter(devices[0])
            .then(|| fabric.host_of(ends[0]).map(|host| host.pattern()).unwrap_or_default());
        let switches: Vec<Guid> =
            devices.iter().filter(|device| device.is_switch()).map(|device| device.guid).collect();
        let rate = link.rate.get().filter(|_| pattern.is_some() || devices[0].is_switch())?;
        Some((wire, (models, pattern), switches, (rate, &link.could_be)))
    });
    let links: Vec<(_, Kind, _, _)> = links.collect();
    let mut peers = BTreeMap::<(&Kind, Option<Guid>), Vec<u64>>::new();
    for (_, kind, switches, (rate, _)) in &links {
        for place in switches.iter().copied().map(Some).chain([None]) {
            peers.entry((kind, place)).or_default().push((rate.gbps * 1e3) as u64);
        }
    }
    let usual: BTreeMap<_, _> = peers
        .into_iter()
        .map(|(key, rates)| (key, (rates.len(), commonest(rates).unwrap_or(0))))
        .collect();
    for (wire, kind, switches, (rate, could_be)) in &links {
        let nearby = switches
            .iter()
            .map(|&switch| usual[&(kind, Some(switch))])
            .filter(|(count, _)| *count >= QUORUM);
        let (count, mbps) = nearby.min_by_key(|(_, mbps)| *mbps).unwrap_or(usual[&(kind, None)]);
        let expected = mbps as f64 / 1e3;
        let of_host = kind.1.as_ref().is_some_and(|pattern| !pattern.is_empty());
        let by_host = wire.of_host().is_some_and(|cable| cable.port.expected_gbps.is_some());
        let (severity, whose, expected) = match could_be {
            _ if rate.gbps < expected && by_host => continue,
            _ if rate.gbps < expected => (
                if of_host && count >= QUORUM { Severity::Critical } else { Severity::Warning },
                "its peers run at",
                format!("{expected} Gb/s"),
            ),
            // A whole fabric can have slower cables than ports by design, but not narrower ones.
            Some(better) if better.contains('X') || count < QUORUM => {
                (Severity::Warning, "both ends allow", better.clone())
            }
            _ => continue,
        };
        let text = format!("link at {rate}, {whose} {expected}");
        let finding = wire.finding(&rules::PORT_RATE, severity, text);
        verdict.add(finding.saw(fabric.port_name(wire.ends()[0]), rate, expected));
    }
}
