//! How the cluster is cabled, and what its parts are called.

use std::fmt;
use std::ops::Range;

/// Adapters in a tray, and so leaves in a rack.
pub const RAILS: usize = 4;
pub const GPUS: usize = 4;
pub const SPINES: usize = 4;
const FIRST_UPLINK_PORT: usize = 33;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fabric {
    Ndr,
    Xdr,
}

/// Racks of trays, with a leaf for each rail of each rack and a cable from every leaf to every spine.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub racks: usize,
    pub trays_per_rack: usize,
    pub fabric: Fabric,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gpu {
    pub node: Node,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Switch {
    Leaf { rack: usize, rail: usize },
    Spine(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Host { node: Node, rail: usize },
    Uplink { rack: usize, rail: usize, spine: usize },
}

/// An end of a link. The lower one is further from the spines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Lower,
    Upper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Device {
    Adapter { node: Node, rail: usize },
    Switch(Switch),
}

impl Layout {
    pub fn nodes(self) -> Vec<Node> {
        (0..self.racks * self.trays_per_rack).map(Node).collect()
    }

    pub fn nodes_of(self, rack: usize) -> Vec<Node> {
        let first = rack * self.trays_per_rack;
        (first..first + self.trays_per_rack).map(Node).collect()
    }

    pub fn rack_of(self, node: Node) -> usize {
        node.0 / self.trays_per_rack
    }

    pub fn planes(self) -> Range<usize> {
        match self.fabric {
            Fabric::Ndr => 0..1,
            Fabric::Xdr => 0..4,
        }
    }

    pub fn links(self) -> Vec<Link> {
        let mut links: Vec<Link> = self.nodes().into_iter().flat_map(Node::links).collect();
        for rack in 0..self.racks {
            for rail in 0..RAILS {
                links.extend((0..SPINES).map(|spine| Link::Uplink { rack, rail, spine }));
            }
        }
        links
    }

    /// The device at this end, and its port's number.
    pub fn end(self, link: Link, side: Side) -> (Device, usize) {
        match (link, side) {
            (Link::Host { node, rail }, Side::Lower) => (Device::Adapter { node, rail }, 1),
            (Link::Host { node, rail }, Side::Upper) => {
                let leaf = Switch::Leaf { rack: self.rack_of(node), rail };
                (Device::Switch(leaf), node.0 % self.trays_per_rack + 1)
            }
            (Link::Uplink { rack, rail, spine }, Side::Lower) => {
                (Device::Switch(Switch::Leaf { rack, rail }), FIRST_UPLINK_PORT + spine)
            }
            (Link::Uplink { rack, rail, spine }, Side::Upper) => {
                (Device::Switch(Switch::Spine(spine)), rack * RAILS + rail + 1)
            }
        }
    }

    /// Which end of the link is on this switch.
    pub fn side_on(self, link: Link, switch: Switch) -> Option<Side> {
        Side::BOTH.into_iter().find(|&side| self.end(link, side).0 == Device::Switch(switch))
    }
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Lower, Self::Upper];
}

impl Node {
    pub fn links(self) -> [Link; RAILS] {
        std::array::from_fn(|rail| Link::Host { node: self, rail })
    }

    pub fn gpus(self) -> [Gpu; GPUS] {
        std::array::from_fn(|index| Gpu { node: self, index })
    }

    pub fn address(self) -> String {
        format!("198.18.0.{}", self.0 + 1)
    }
}

impl Link {
    pub fn node(self) -> Option<Node> {
        match self {
            Self::Host { node, .. } => Some(node),
            Self::Uplink { .. } => None,
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "node{:02}", self.0 + 1)
    }
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Leaf { rack, rail } => write!(f, "leaf-{:02}-{rail}", rack + 1),
            Self::Spine(spine) => write!(f, "spine-{:02}", spine + 1),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Adapter { node, rail } => write!(f, "{node} mlx5_{rail}"),
            Self::Switch(switch) => switch.fmt(f),
        }
    }
}

/// The name that fabvet's commands take.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Host { node, rail } => write!(f, "{node}:mlx5_{rail}"),
            Self::Uplink { rack, rail, spine } => {
                write!(f, "{}:{}", Switch::Leaf { rack, rail }, FIRST_UPLINK_PORT + spine)
            }
        }
    }
}

/// The nodes as a hostlist.
pub fn hostlist(nodes: &[Node]) -> String {
    let runs = nodes.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| match run {
        [first, .., last] => format!("{:02}-{:02}", first.0 + 1, last.0 + 1),
        _ => run.iter().map(|only| format!("{:02}", only.0 + 1)).collect(),
    });
    format!("node[{}]", runs.collect::<Vec<_>>().join(","))
}
