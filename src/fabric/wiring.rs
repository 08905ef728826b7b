//! Every discovered subnet as one graph, joined to the hosts by GUID.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::HostPort;
use crate::model::ids::{Guid, NodeName};
use crate::model::subnet::{Device, DeviceKind, End, Subnet};

/// The device id of the SHARP aggregation node inside a Quantum switch.
const AGGREGATION_NODE: u32 = 0xcf09;

pub struct Wiring<'a> {
    pub devices: BTreeMap<Guid, &'a Device>,
    /// Each link, from both of its ends.
    pub peers: BTreeMap<End, End>,
}

/// What `ibnetdiscover` lists. The adapters include SHARP aggregation nodes.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct SubnetCounts {
    pub switches: usize,
    pub adapters: usize,
    pub links: usize,
}

impl<'a> Wiring<'a> {
    /// Where dumps disagree on a port, the last wins. A normalised snapshot has the largest last.
    pub fn new(subnets: &'a [Subnet]) -> Self {
        let mut wiring = Self { devices: BTreeMap::new(), peers: BTreeMap::new() };
        for subnet in subnets.iter().rev() {
            for device in &subnet.devices {
                wiring.devices.entry(device.guid).or_insert(device);
            }
            for link in &subnet.links {
                if link.ends.iter().all(|end| !wiring.peers.contains_key(end)) {
                    let [a, b] = link.ends;
                    wiring.peers.extend([(a, b), (b, a)]);
                }
            }
        }
        wiring
    }

    pub fn counts(&self) -> Option<SubnetCounts> {
        let count = |kind| self.devices.values().filter(|device| device.kind == kind).count();
        (!self.devices.is_empty()).then(|| SubnetCounts {
            switches: count(DeviceKind::Switch),
            adapters: count(DeviceKind::Adapter),
            links: self.peers.len() / 2,
        })
    }

    pub fn is_switch(&self, guid: Guid) -> bool {
        self.devices.get(&guid).is_some_and(|device| device.kind == DeviceKind::Switch)
    }

    /// A host's port, as discovery names it.
    pub fn near_end(&self, port: &HostPort) -> Option<End> {
        let guids = [port.adapter.node_guid.get().copied(), port.port.guid()];
        let mut ends = guids.into_iter().flatten().map(|guid| End { guid, port: port.port.number });
        ends.find(|end| self.peers.contains_key(end))
    }

    /// The other end of a host's cable.
    pub fn far_end(&self, port: &HostPort) -> Option<(End, &'a Device)> {
        let end = *self.peers.get(&self.near_end(port)?)?;
        Some((end, self.devices.get(&end.guid)?))
    }
}

pub fn is_aggregation_node(device: &Device) -> bool {
    device.device_id == Some(AGGREGATION_NODE) || device.description.contains("Aggregation Node")
}

/// "leaf-03" from `MF0;leaf-03:MQM9701/U1`. A director's chips keep their part after the slash.
pub fn switch_name(device: &Device) -> String {
    let description = device.description.trim();
    match description.strip_prefix("MF0;").and_then(|rest| rest.split_once(':')) {
        Some((name, model)) => match model.split_once('/') {
            Some((_, chip)) if chip != "U1" => format!("{name}/{chip}"),
            _ => name.to_owned(),
        },
        None if description.is_empty() => device.guid.to_string(),
        None => description.to_owned(),
    }
}

/// The host in a description such as `host mlx5_5` or `host HCA-6`. Factory text has none.
pub fn host_name(description: &str) -> Option<NodeName> {
    const DEVICES: [&str; 9] =
        ["hca-", "mlx4_", "mlx5_", "mthca", "hfi1_", "qib", "ibp", "ibs", "smi"];
    const MAKERS: [&str; 7] =
        ["mellanox", "nvidia", "connectx", "bluefield", "qlogic", "intel", "voltaire"];
    let numbered = |word: &str, stem: &str| {
        word.strip_prefix(stem).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let is_device = |word: &str| DEVICES.iter().any(|stem| numbered(word, stem));
    let lower = description.to_lowercase();
    let words: Vec<_> = lower.split_whitespace().collect();
    let (first, rest) = words.split_first()?;
    let plausible = match rest {
        [second, ..] if is_device(second) => true,
        [] | [_] => {
            let part_number = numbered(first, "mt") && first.len() >= 6;
            let by_maker = |word: &&str| MAKERS.iter().any(|m| word.split('-').next() == Some(m));
            !part_number && !is_device(first) && !words.iter().any(by_maker)
        }
        _ => false,
    };
    let host = description.split_whitespace().next()?.split('.').next()?;
    host.parse().ok().filter(|_| plausible && !host.eq_ignore_ascii_case("localhost"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_host_names_are_taken_from_descriptions() {
        for (description, host) in [
            ("gpu07 mlx5_5", Some("gpu07")),
            (" Gpu07.example.org HCA-6 ", Some("Gpu07")),
            ("gpu07 ibp11s0f0", Some("gpu07")),
            ("gpu07 rail2", Some("gpu07")),
            ("gpu07", Some("gpu07")),
            ("nvidia-07 mlx5_0", Some("nvidia-07")),
            ("mt01 HCA-1 (storage)", Some("mt01")),
            ("localhost HCA-1", None),
            ("localhost.localdomain mlx5_0", None),
            ("(none) mlx5_0", None),
            (" HCA-1", None),
            ("MT4129 ConnectX7   Mellanox Technologies", None),
            ("MT4123 ConnectX6", None),
            ("QLogic Infiniband HCA", None),
            ("Mellanox Technologies", None),
            ("x;reboot mlx5_0", None),
            ("", None),
        ] {
            assert_eq!(
                host_name(description).as_ref().map(NodeName::as_str),
                host,
                "{description}"
            );
        }
    }
}
