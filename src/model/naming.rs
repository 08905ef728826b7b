//! A node, a switch or a port as people type it.

use super::finding::PortName;
use super::hostlist;
use super::ids::{Guid, NodeName};

/// `leaf-03`, `leaf-03:7`, the cage `leaf-03:4/1`, `node07`, `node07:mlx5_2`, or a GUID in place of
/// a name. Letter case and a host's domain do not matter.
pub struct Name<'a> {
    pub(super) device: &'a str,
    port: Option<&'a str>,
}

/// `node07:gpu2:5`, all the links of `node07:gpu2`, link 5 of every GPU in `node07:nvlink:5`, or all of
/// `node07:nvlink`. The node may be a hostlist.
pub struct NvlinkName {
    nodes: Vec<String>,
    gpu: Option<u32>,
    link: Option<u8>,
}

/// All that a port may be called.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct PortLabel {
    pub name: PortName,
    pub host: Option<NodeName>,
    /// Its device's, which on an adapter can differ from the port's.
    pub device_guid: Option<Guid>,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// The port's whole switch or node.
    Device,
    Port,
}

fn is_number_or_cage(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == '/')
}

/// A host without its domain.
pub(super) fn short(host: &str) -> &str {
    host.split_once('.').map_or(host, |(first, _)| first)
}

fn is_same_host(typed: &str, host: &NodeName) -> bool {
    let host = host.as_str();
    typed.eq_ignore_ascii_case(host)
        || typed.eq_ignore_ascii_case(short(host))
        || short(typed).eq_ignore_ascii_case(host)
}

impl<'a> Name<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.trim();
        let mut splits = [" port ", ":", "/"].into_iter().filter_map(|mark| text.rsplit_once(mark));
        match splits.find(|(_, port)| is_number_or_cage(port.trim())) {
            Some((device, port)) => Self { device: device.trim(), port: Some(port.trim()) },
            None => Self { device: text, port: None },
        }
    }

    pub fn is_node(&self, node: &NodeName) -> bool {
        self.port.is_none() && is_same_host(self.device, node)
    }

    pub fn fit(&self, label: &PortLabel) -> Option<Fit> {
        let is_host = label.host.as_ref().is_some_and(|host| is_same_host(self.device, host));
        if !is_host && !self.is_switch_or_adapter(label) {
            return None;
        }
        let Some(port) = self.port else {
            return Some(if is_host || label.host.is_none() { Fit::Device } else { Fit::Port });
        };
        let is_its_cage = port.contains('/') && label.name.cage.as_deref() == Some(port);
        (is_its_cage || port.parse() == Ok(label.name.port)).then_some(Fit::Port)
    }

    pub(super) fn guid(&self) -> Option<Guid> {
        self.device.parse().ok()
    }

    pub(super) fn host_and_adapter(&self) -> Option<(&'a str, &'a str)> {
        self.device.split_once([':', ' '])
    }

    fn is_switch_or_adapter(&self, label: &PortLabel) -> bool {
        if self.device.starts_with("0x") {
            let guid = self.guid();
            return guid.is_some() && [label.name.guid, label.device_guid].contains(&guid);
        }
        let is_adapter = || {
            let (host, adapter) = self.host_and_adapter()?;
            let is_same = is_same_host(host, label.host.as_ref()?)
                && adapter.trim().eq_ignore_ascii_case(label.adapter()?);
            Some(is_same)
        };
        self.device.eq_ignore_ascii_case(&label.name.name) || is_adapter() == Some(true)
    }
}

impl NvlinkName {
    /// None for a name of any other form.
    pub fn new(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, ':').map(str::trim);
        let nodes = parts.next()?;
        let gpu = match parts.next()?.to_ascii_lowercase().as_str() {
            "nvlink" => None,
            gpu => Some(gpu.strip_prefix("gpu")?.trim().parse().ok()?),
        };
        let link = parts.next().map(str::parse).transpose().ok()?;
        Some(Self { nodes: hostlist::expand(nodes).ok()?, gpu, link })
    }

    pub fn has_node(&self, node: &NodeName) -> bool {
        self.nodes.iter().any(|typed| is_same_host(typed, node))
    }

    pub fn fits(&self, node: &NodeName, gpu: u32, link: u8) -> bool {
        self.gpu.is_none_or(|it| it == gpu)
            && self.link.is_none_or(|it| it == link)
            && self.has_node(node)
    }

    /// Its nodes that are none of these.
    pub fn nodes_beyond(&self, found: &[&NodeName]) -> Vec<&String> {
        let is_found = |typed: &str| found.iter().any(|node| is_same_host(typed, node));
        self.nodes.iter().filter(|typed| !is_found(typed)).collect()
    }
}

impl PortLabel {
    /// "mlx5_2".
    pub fn adapter(&self) -> Option<&str> {
        self.host.as_ref().and(self.name.name.split_once(' ')).map(|(_, adapter)| adapter.trim())
    }

    /// A name that stands for this port.
    pub fn typed(&self) -> String {
        match (self.host.as_ref().zip(self.adapter()), self.name.port) {
            (Some((host, adapter)), 1) => format!("{host}:{adapter}"),
            (Some((host, adapter)), port) => format!("{host}:{adapter}:{port}"),
            (None, port) => format!("{}:{port}", self.name.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(name: &str, host: Option<&str>, port: u8) -> PortLabel {
        let cage = host.is_none().then(|| "4/1".into());
        let name = PortName { name: name.into(), port, cage, ..PortName::default() };
        PortLabel { name, host: host.map(|host| host.parse().unwrap()), device_guid: Some(Guid(9)) }
    }

    #[test]
    fn a_switch_port_goes_by_its_number_its_cage_or_its_guid() {
        let fit = |text| Name::new(text).fit(&label("Leaf 03", None, 7));
        for text in ["leaf 03:7", " LEAF 03 : 07 ", "leaf 03:4/1", "Leaf 03 port 7", "0x09:7"] {
            assert_eq!(fit(text), Some(Fit::Port), "{text}");
        }
        assert_eq!([fit("leaf 03"), fit("0x9")], [Some(Fit::Device); 2]);
        for text in ["leaf 03:4", "leaf 03:71", "leaf 0:7", "leaf", "leaf 03:", "0x8", "", ":7"] {
            assert_eq!(fit(text), None, "{text}");
        }
    }

    #[test]
    fn a_hosts_port_goes_by_its_adapter() {
        let label = label("n1.site mlx5_2", Some("n1.site"), 1);
        let typed = label.typed();
        let fit = |text| Name::new(text).fit(&label);
        for text in ["n1:mlx5_2", "N1 mlx5_2:1", "n1.site:mlx5_2/1", "n1:1", &typed] {
            assert_eq!(fit(text), Some(Fit::Port), "{text}");
        }
        assert_eq!(fit("n1"), Some(Fit::Device));
        for text in ["n10", "n1.other", "n1:mlx5_21", "n1:mlx5_2:2", "mlx5_2", "n1:2"] {
            assert_eq!(fit(text), None, "{text}");
        }
    }
}
