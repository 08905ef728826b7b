//! What is built as some sites build it on purpose, and as a fault would leave it too. Such a node
//! raises no alarm, and is not verified until the settings say that it is meant.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Found;
use crate::fabric::tiers::{Tiers, Trunk};
use crate::fabric::{Fabric, HostPort, Node};
use crate::model::ids::Guid;
use crate::model::settings::Expect;

/// Rates are in whole Gb/s, and ports go by their labels.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// Fewer than its model or a like tray has. A virtual machine can have a half or a quarter.
    Gpus {
        found: usize,
        whole: usize,
    },
    /// Its rack can be a domain by itself, or one half of a pair.
    LoneRack {
        trays: u32,
    },
    /// The GPUs have too few rails, or cannot share them evenly.
    Rails {
        found: usize,
        gpus: usize,
        dark: Vec<String>,
    },
    SlowerThanItsRails {
        port: String,
        gbps: u32,
        others_gbps: u32,
    },
    SlowerThanLikeNodes {
        port: String,
        gbps: u32,
        others_gbps: u32,
    },
    /// PCIe carries less than its ports do, and than their model is built for.
    Pcie {
        gbps: u32,
        needed_gbps: u32,
    },
    /// Its leaf has an uplink that is slower than its hosts' links, or than like uplinks.
    Uplinks {
        gbps: u32,
        others_gbps: u32,
    },
    /// Most links above its spines are slower than its leaf's uplinks.
    CoreLinks {
        gbps: u32,
        others_gbps: u32,
    },
}

/// The same place on nodes of one kind, with the same card in it.
#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    node_kind: usize,
    place: &'a str,
    number: u8,
    board: Option<&'a String>,
}

fn likeness<'a>(node: &Node, port: &HostPort<'a>) -> Likeness<'a> {
    Likeness {
        node_kind: node.kind,
        place: port.place(),
        number: port.port.number,
        board: port.adapter.board.get(),
    }
}

/// A file with no time verifies nothing, and may have been cut down, so it raises no doubt.
fn with_timed_ports<'f, 'a>(fabric: &'f Fabric<'a>) -> impl Iterator<Item = &'f Node<'a>> {
    fabric.answering().filter(|node| node.ports_read_at.is_some() && gpus_in(node) > 0)
}

fn gpus_in(node: &Node) -> usize {
    node.gpu_census().fitted().max(node.expected.gpus.unwrap_or(0))
}

/// The most that any node of each kind has.
fn most_by_kind<'f, 'a: 'f>(
    nodes: impl Iterator<Item = &'f Node<'a>>,
    count: fn(&Node) -> usize,
) -> HashMap<usize, usize> {
    let mut most = HashMap::<usize, usize>::default();
    for node in nodes {
        let known = most.entry(node.kind).or_default();
        *known = count(node).max(*known);
    }
    most
}

pub fn of_gpus(fabric: &Fabric, found: &mut Found) {
    let trays = fabric.answering().filter(|node| node.expected.in_domain);
    let most = most_by_kind(trays, |node| node.gpu_census().fitted());
    for node in fabric.answering().filter(|node| node.gpus_read_at.is_some()) {
        let fitted = node.gpu_census().fitted();
        let whole = node.gpus_of_model().or(most.get(&node.kind).copied()).unwrap_or(0);
        let is_stated = fabric.settings.expect_for(node.name).is_some_and(|it| it.gpus.is_some());
        let is_a_fault = Some(fitted) < node.expected.gpus;
        if (1..whole).contains(&fitted) && !is_stated && !is_a_fault {
            found.coverage.doubt(Doubt::Gpus { found: fitted, whole }, node.name);
        }
        if let Some(trays) = node.expected.domain_trays
            && node.lasting_imex_list(fabric.settings).is_none()
            && fabric.settings.block_size != Some(trays)
        {
            found.coverage.doubt(Doubt::LoneRack { trays }, node.name);
        }
    }
}

pub fn of_ports(fabric: &Fabric, found: &mut Found) {
    let mut fastest = HashMap::<_, f64>::default();
    for node in with_timed_ports(fabric) {
        for port in node.judged_ports() {
            let known = fastest.entry(likeness(node, port)).or_default();
            *known = known.max(port.gbps().unwrap_or(0.0));
        }
    }
    let most_rails = most_by_kind(with_timed_ports(fabric), even_rails);
    let nothing = Expect::default();
    for node in with_timed_ports(fabric) {
        let expect = fabric.settings.expect_for(node.name).unwrap_or(&nothing);
        let are_chosen = expect.ports.is_some() || !fabric.settings.compute_adapters.is_empty();
        let of_like = most_rails.get(&node.kind).copied().unwrap_or(0);
        let of_rails = if are_chosen { None } else { few_rails(node, of_like) };
        let of_rates = node
            .judged_ports()
            .filter(|port| port.stated_gbps.is_none())
            .filter_map(|port| slow_port(node, port, *fastest.get(&likeness(node, port))?));
        for doubt in of_rails.into_iter().chain(of_rates).chain(slow_pcie(node)) {
            found.coverage.doubt(doubt, node.name);
        }
    }
}

/// Its ports of the model and link layer of its compute ports, whether or not they are judged.
fn like_its_rails<'n, 'a>(node: &'n Node<'a>) -> impl Iterator<Item = &'n HostPort<'a>> {
    let rail = node.judged_ports().next();
    node.ports.iter().filter(move |port| {
        rail.is_some_and(|rail| {
            port.adapter.model == rail.adapter.model
                && port.port.is_ethernet() == rail.port.is_ethernet()
        })
    })
}

/// The most rails that its links would give its GPUs in equal shares.
fn even_rails(node: &Node) -> usize {
    let linked = like_its_rails(node).filter(|port| port.port.has_link());
    let gpus = gpus_in(node);
    (1..=linked.count()).rfind(|rails| gpus.is_multiple_of(*rails)).unwrap_or(0)
}

/// Nodes are built with a rail for each GPU, for each two or four of them, or with two for each.
/// Beside a rail for each GPU, a dark port is taken to be spare.
fn few_rails(node: &Node, of_like: usize) -> Option<Doubt> {
    let gpus = gpus_in(node);
    let found = node.judged_ports().count().max(node.expected.ports);
    let dark =
        Vec::from_iter(like_its_rails(node).filter(|port| !port.judged && !port.port.has_link()));
    let is_doubtful = if found < gpus {
        let has_fewer = even_rails(node).max(found) < of_like;
        found > 0
            && (!gpus.is_multiple_of(found)
                || has_fewer
                || dark.iter().any(|port| port.port.is_trying()))
    } else {
        found + dark.len() >= found.next_multiple_of(gpus) && found % gpus > gpus / 2
    };
    is_doubtful.then(|| Doubt::Rails {
        found,
        gpus,
        dark: dark.iter().map(|port| port.label()).collect(),
    })
}

/// One that is below what is expected of it has a fault instead.
fn slow_port(node: &Node, port: &HostPort, like_gbps: f64) -> Option<Doubt> {
    let own = port.gbps().filter(|own| Some(*own) >= port.expected_gbps)?;
    let faster = node.judged_ports().filter_map(HostPort::gbps).filter(|other| *other > own);
    let gbps = own as u32;
    // Beside a faster rail for each GPU, it is the storage port.
    match faster.clone().reduce(f64::max) {
        Some(_) if faster.count() >= gpus_in(node) => None,
        Some(others) => {
            Some(Doubt::SlowerThanItsRails { port: port.label(), gbps, others_gbps: others as u32 })
        }
        None => (own < like_gbps).then(|| Doubt::SlowerThanLikeNodes {
            port: port.label(),
            gbps,
            others_gbps: like_gbps as u32,
        }),
    }
}

fn slow_pcie(node: &Node) -> Option<Doubt> {
    let short = node.judged_ports().filter_map(|port| {
        let gbps = port.adapter.memory_gbps().filter(|_| !port.has_less_pcie_than_expected())?;
        let needed = port.pcie_gbps_of_model()?.min(node.expected.pcie_gbps.unwrap_or(f64::MAX));
        (gbps < needed).then_some(Doubt::Pcie { gbps: gbps as u32, needed_gbps: needed as u32 })
    });
    short.min()
}

/// The rate of the slowest and what it is held to, if most are slower than both their ends and the
/// links below them could be, or than like links are. A few slow ones among sound ones are faults.
fn mostly_slow(
    trunks: &[&Trunk],
    below_gbps: f64,
    fastest: &HashMap<[Option<u32>; 2], f64>,
) -> Option<[u32; 2]> {
    let slow = trunks.iter().filter_map(|trunk| {
        let of_below = below_gbps.min(trunk.top_gbps().unwrap_or(0.0));
        let others = of_below.max(fastest.get(&trunk.models).copied().unwrap_or(0.0));
        (trunk.gbps < others).then_some([trunk.gbps as u32, others as u32])
    });
    slow.clone().min().filter(|_| 2 * slow.count() > trunks.len())
}

pub fn of_uplinks(fabric: &Fabric, found: &mut Found) {
    let mut leaves = BTreeMap::<Guid, Vec<&Node>>::new();
    for node in with_timed_ports(fabric) {
        for far in node.judged_ports().filter_map(|port| fabric.wiring.far_end(port)) {
            leaves.entry(far.guid).or_default().push(node);
        }
    }
    if leaves.is_empty() {
        return;
    }
    let tiers = Tiers::new(&fabric.wiring);
    let mut fastest = HashMap::<_, f64>::default();
    for uplink in leaves.keys().flat_map(|leaf| tiers.uplinks(*leaf)) {
        let known = fastest.entry(uplink.models).or_default();
        *known = known.max(uplink.gbps);
    }
    for (leaf, nodes) in leaves {
        let uplinks = Vec::from_iter(tiers.uplinks(leaf));
        let slow_uplinks =
            mostly_slow(&uplinks, tiers.fastest_host_gbps(leaf).unwrap_or(0.0), &fastest);
        let uplink_gbps = uplinks.iter().map(|uplink| uplink.gbps).fold(0.0, f64::max);
        let slow_core = mostly_slow(&tiers.core_links(leaf), uplink_gbps, &HashMap::default());
        for node in nodes {
            if let (Some([gbps, others_gbps]), None) = (slow_uplinks, node.expected.uplink_gbps) {
                found.coverage.doubt(Doubt::Uplinks { gbps, others_gbps }, node.name);
            }
            if let (Some([gbps, others_gbps]), None) = (slow_core, node.expected.core_gbps) {
                found.coverage.doubt(Doubt::CoreLinks { gbps, others_gbps }, node.name);
            }
        }
    }
}
