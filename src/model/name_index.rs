//! Narrows down what a typed name can stand for, so that many names are not each held against every
//! port. `Name::fit` and `Name::is_node` still decide.

use foldhash::HashMap;

use super::ids::{Guid, NodeName};
use super::naming::{Name, PortLabel, short};

/// A name shares one with everything that it stands for. Text is in lower case.
#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Whole(String),
    /// A host that has a domain, without it.
    Short(String),
    Guid(Guid),
}

impl Key {
    fn whole(text: &str) -> Self {
        Self::Whole(text.to_ascii_lowercase())
    }

    pub fn of_name(name: &Name) -> Vec<Self> {
        let mut keys = Vec::from_iter(name.guid().map(Self::Guid));
        for host in name.host_and_adapter().map(|(host, _)| host).into_iter().chain([name.device]) {
            keys.extend([Self::whole(host), Self::Short(host.to_ascii_lowercase())]);
            keys.extend(host.contains('.').then(|| Self::whole(short(host))));
        }
        keys
    }

    pub fn of_node(node: &NodeName) -> Vec<Self> {
        let host = node.as_str();
        let mut keys = vec![Self::whole(host)];
        keys.extend(host.contains('.').then(|| Self::Short(short(host).to_ascii_lowercase())));
        keys
    }

    pub fn of_port(label: &PortLabel) -> Vec<Self> {
        let mut keys = label.host.as_ref().map(Self::of_node).unwrap_or_default();
        keys.push(Self::whole(&label.name.name));
        keys.extend(label.name.guid.into_iter().chain(label.device_guid).map(Self::Guid));
        keys
    }
}

/// The places in a list that have each key.
pub struct NameIndex(HashMap<Key, Vec<usize>>);

impl NameIndex {
    pub fn new(keys_of_each: impl Iterator<Item = Vec<Key>>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::default();
        for (place, keys) in keys_of_each.enumerate() {
            for key in keys {
                places.entry(key).or_default().push(place);
            }
        }
        Self(places)
    }

    /// Those that have any of these keys, in the order of the list.
    pub fn places(&self, keys: &[Key]) -> Vec<usize> {
        let found = keys.iter().filter_map(|key| self.0.get(key));
        let mut places = Vec::from_iter(found.flatten().copied());
        places.sort_unstable();
        places.dedup();
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::finding::PortName;

    fn label(name: &str, host: Option<&str>, guid: u64) -> PortLabel {
        PortLabel {
            name: PortName {
                name: name.into(),
                port: 1,
                guid: Some(Guid(guid)),
                ..PortName::default()
            },
            host: host.map(|host| host.parse().unwrap()),
            device_guid: Some(Guid(guid + 1)),
        }
    }

    #[test]
    fn a_name_leads_to_the_ports_that_it_fits_and_not_to_their_like() {
        let labels = [
            label("n1.rack1 mlx5_0", Some("n1.rack1"), 0x10),
            label("n1.rack2 mlx5_0", Some("n1.rack2"), 0x20),
            label("N2 mlx5_0", Some("N2"), 0x30),
            label("Leaf 03", None, 0x40),
            label("Leaf 04", None, 0x50),
            label("MF0;leaf.5:MQM9700/U1", None, 0x60),
        ];
        let index = NameIndex::new(labels.iter().map(Key::of_port));
        for (text, places) in [
            ("N1", &[0, 1][..]),
            ("n1.RACK2", &[1]),
            ("n1:mlx5_0", &[0, 1]),
            ("n1.rack1 mlx5_0/1", &[0]),
            ("n2.site", &[2]),
            ("n2.site:mlx5_0", &[2]),
            ("leaf 03 port 1", &[3]),
            ("0x50", &[4]),
            ("0x051:1", &[4]),
            ("mf0;leaf.5:mqm9700/u1:1", &[5]),
            ("n3", &[]),
        ] {
            let name = Name::new(text);
            let fitting = (0..labels.len()).filter(|&place| name.fit(&labels[place]).is_some());
            assert_eq!(Vec::from_iter(fitting), places, "{text}");
            assert_eq!(index.places(&Key::of_name(&name)), places, "{text}");
        }
    }
}
