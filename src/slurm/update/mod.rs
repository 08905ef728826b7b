//! One run's update of the file: what to add, what needs consent, and what the comments say.

mod consent;
mod remarks;

use std::collections::BTreeSet;

use super::health::{BlockHealth, Troubles};
use super::naming::Pattern;
use super::version::Version;
use super::{Blocks, Body, File, Topology, blocks, emit, switches, validate};
use crate::fabric::{Fabric, Node};
use crate::health::Verdict;
use crate::model::finding::{Finding, Severity};
use crate::model::ids::NodeName;
use crate::model::{hostlist, rules};

/// The names of the block, tree and flat topologies that fabvet adds.
pub const NAMES: [&str; 3] = ["nvlink", "infiniband", "flat"];

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub block_size: Option<u32>,
    pub assign: Vec<(String, BTreeSet<NodeName>)>,
    pub remove: BTreeSet<NodeName>,
    pub adopt: Vec<String>,
    pub default: Option<String>,
    /// The sizes above the base.
    pub levels: Option<Vec<u32>>,
    pub placeholders: Vec<String>,
    pub spares: Vec<(String, BTreeSet<NodeName>)>,
    pub pattern: Pattern,
    pub version: Version,
    /// Write a topology.conf, which holds the default topology alone.
    pub conf: bool,
}

/// A whole, valid file, and what to tell the operator about it.
pub struct Update {
    pub text: String,
    pub blocks: Vec<BlockHealth>,
    /// Each of these needs `--accept-changes`.
    pub changes: Vec<String>,
    pub unplaced: Vec<NodeName>,
    pub drain: Vec<String>,
    /// Lines for slurm.conf, where the blocks are not the default.
    pub partitions: Vec<String>,
    /// Other lines that slurm.conf should have.
    pub slurm_conf: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoUpdate {
    #[error("the readings hold no NVLink domain and no subnet, so there is no topology to write")]
    NothingToWrite,
    #[error("{0} names no topology in the file")]
    NoSuchTopology(String),
    #[error("the result would not be valid: {0}")]
    Invalid(String),
}

/// Adds its own findings to the verdict.
pub fn update(
    fabric: &Fabric,
    verdict: &mut Verdict,
    previous: &File,
    options: &Options,
) -> Result<Update, NoUpdate> {
    let tree = &fabric.tree;
    let has_blocks = !fabric.domains().is_empty() || !options.assign.is_empty();
    let edits_previous =
        fabric.nodes.iter().any(|node| node.gap.is_some() || node.expected.in_domain)
            || !options.remove.is_empty()
            || options.default.is_some()
            || options.levels.is_some()
            || !options.placeholders.is_empty()
            || !options.spares.is_empty();
    let ours = previous.topologies.iter().any(|topology| !topology.body.groups().is_empty());
    if !(has_blocks || !tree.switches.is_empty() || ours && edits_previous) {
        return Err(NoUpdate::NothingToWrite);
    }
    let named = |name: &String| previous.topologies.iter().any(|topology| topology.name == *name);
    if let Some(name) = options.adopt.iter().find(|name| !named(name)) {
        return Err(NoUpdate::NoSuchTopology(format!("--adopt {name}")));
    }

    let mut file =
        File { simulated: fabric.snapshot.simulated || previous.simulated, ..previous.clone() };
    let wanted = [
        (has_blocks, Body::Blocks(Blocks::default())),
        (!tree.switches.is_empty(), Body::Tree(Vec::new())),
        (true, Body::Flat),
    ];
    for (name, (_, body)) in NAMES.into_iter().zip(wanted).filter(|(_, (wanted, _))| *wanted) {
        ensure(&mut file, name, body);
    }
    let mut switch_names = Vec::new();
    for topology in &mut file.topologies {
        match &mut topology.body {
            Body::Blocks(body) => {
                for name in blocks::update(body, fabric, options) {
                    let finding = Finding::new(
                        &rules::BLOCK_NAME,
                        Severity::Warning,
                        format!("the hosts of {name} give it no name"),
                    );
                    verdict.add_late(finding.saw(name, "no prefix of its own", "one"), fabric);
                }
            }
            Body::Tree(body) => switch_names
                .push((topology.name.clone(), switches::update(body, tree, &options.remove))),
            Body::Flat | Body::Foreign { .. } => {}
        }
    }
    file.topologies.retain(|topology| topology.body != Body::Tree(Vec::new()));

    let fleet = Fleet::new(fabric, &file, options);
    choose_default(&mut file, previous, &fleet, options)?;
    if options.conf {
        let only =
            file.default_topology().filter(|topology| !topology.body.groups().is_empty()).cloned();
        let why = "a topology.conf holds one topology, and none has all these nodes; choose one with --default-topology, or use Slurm 25.05";
        file.topologies = vec![only.ok_or_else(|| NoUpdate::Invalid(why.into()))?];
    }
    for node in &fleet.unplaced {
        let finding =
            Finding::new(&rules::NODE_UNPLACED, Severity::Critical, "in no block").on([node]);
        verdict.add_late(
            finding.saw(node, "no domain, earlier block or chassis serial", "a block"),
            fabric,
        );
    }
    let mut remarks = remarks::remarks(fabric, verdict, &file, &fleet.unplaced, &switch_names);
    let text = emit::emit(&file, &remarks, options.conf);
    validate::validate(&text, &file, options.version).map_err(NoUpdate::Invalid)?;

    let first_blocks =
        file.topologies.iter().find(|topology| matches!(topology.body, Body::Blocks(_)));
    let blocks =
        first_blocks.and_then(|topology| remarks.blocks.remove(&topology.name)).unwrap_or_default();
    let drain = Troubles::new(&verdict.findings).drain(fabric.nodes.iter().map(|node| node.name));
    for block in blocks
        .iter()
        .filter(|b| b.nodes.len() < b.expected_nodes && b.not_checked.len() < b.nodes.len())
    {
        let text =
            format!("{} has {} of {} nodes", block.name, block.nodes.len(), block.expected_nodes);
        let finding = Finding::new(&rules::BLOCK_SHORT, Severity::Warning, text);
        verdict.add_late(
            finding.saw(
                &block.name,
                hostlist::fold(&block.nodes),
                format!("{} nodes", block.expected_nodes),
            ),
            fabric,
        );
    }
    let mut partitions = Vec::new();
    if let Some(topology) =
        first_blocks.filter(|&topology| Some(topology) != file.default_topology())
    {
        let nodes = hostlist::fold(&fleet.in_blocks);
        partitions.push(format!("PartitionName=nvlink Nodes={nodes} Topology={}", topology.name));
        if let Some(default) = file.default_topology().filter(|_| !fleet.others.is_empty()) {
            let nodes = hostlist::fold(&fleet.others);
            partitions.push(format!("PartitionName=other Nodes={nodes} Topology={}", default.name));
        }
    }
    let changes = consent::changes(fabric, previous, &file);
    let line = |topology: &Topology| match (&topology.body, options.conf) {
        (Body::Blocks(_), true) => Some("TopologyPlugin=topology/block".to_owned()),
        (Body::Tree(_), true) => Some("TopologyPlugin=topology/tree".to_owned()),
        (Body::Flat, _) => Some(format!(
            "PartitionName=admin Nodes=ALL Topology={} AllowGroups=root Hidden=YES",
            topology.name
        )),
        _ => None,
    };
    let imex = first_blocks.map(|_| "SwitchType=switch/nvidia_imex".to_owned());
    let slurm_conf = imex.into_iter().chain(file.topologies.iter().filter_map(line)).collect();
    Ok(Update { slurm_conf, text, blocks, changes, unplaced: fleet.unplaced, drain, partitions })
}

/// Adds an empty topology of this kind, unless one that will do is there.
fn ensure(file: &mut File, name: &str, body: Body) {
    let will_do = |topology: &Topology| match (&topology.body, &body) {
        (Body::Foreign { flat, .. }, Body::Flat) => *flat,
        (existing, _) => std::mem::discriminant(existing) == std::mem::discriminant(&body),
    };
    if file.topologies.iter().any(will_do) {
        return;
    }
    let mut name = name.to_owned();
    while file.topologies.iter().any(|topology| topology.name == name) {
        name.insert_str(0, "fabvet-");
    }
    file.topologies.push(Topology { name, default: false, preamble: String::new(), body });
}

/// Where the compute nodes stand with respect to the blocks.
struct Fleet {
    in_blocks: BTreeSet<NodeName>,
    in_tree: BTreeSet<NodeName>,
    /// Nodes that belong in a block, but in no known one.
    unplaced: Vec<NodeName>,
    /// Compute nodes of another kind.
    others: BTreeSet<NodeName>,
}

impl Fleet {
    fn new(fabric: &Fabric, file: &File, options: &Options) -> Self {
        let members = |kind: fn(&Body) -> bool| -> BTreeSet<NodeName> {
            let bodies =
                file.topologies.iter().map(|topology| &topology.body).filter(|body| kind(body));
            bodies.flat_map(Body::groups).flat_map(|(_, nodes)| nodes.iter().cloned()).collect()
        };
        let in_blocks = members(|body| matches!(body, Body::Blocks(_)));
        let in_tree = members(|body| matches!(body, Body::Tree(_)));
        let outside = fabric
            .nodes
            .iter()
            .filter(|n| !in_blocks.contains(n.name) && !options.remove.contains(n.name));
        // A node whose GPUs are unknown is taken for a rack node if it is named like one.
        let patterns: BTreeSet<_> = in_blocks.iter().map(NodeName::pattern).collect();
        let (unplaced, others): (Vec<_>, Vec<_>) = outside.partition(|node| {
            let unknown = node.last_seen_gpus().is_empty()
                && (node.gap.is_some() || node.gpus.failure().is_some());
            let other_kind = |pattern: &String| {
                let mut alike =
                    fabric.nodes.iter().filter(|n| n.gap.is_none() && n.name.pattern() == *pattern);
                !patterns.contains(pattern) && alike.any(|n| !n.last_seen_gpus().is_empty())
            };
            !in_blocks.is_empty()
                && (node.expected.in_domain || unknown && !other_kind(&node.name.pattern()))
        });
        let unplaced: Vec<_> = unplaced.iter().map(|node| node.name.clone()).collect();
        // The one node that a sweep runs from is no compute node just because it was read.
        let is_compute =
            |node: &&&Node| fabric.nodes.len() > 1 || !node.last_seen_gpus().is_empty();
        let others = others
            .iter()
            .filter(is_compute)
            .map(|node| node.name)
            .chain(in_tree.difference(&in_blocks));
        let others = others.filter(|node| unplaced.binary_search(node).is_err()).cloned().collect();
        Self { in_blocks, in_tree, unplaced, others }
    }
}

/// The previous default stays, unless it is our blocks and would strand nodes of another kind.
fn choose_default(
    file: &mut File,
    previous: &File,
    fleet: &Fleet,
    options: &Options,
) -> Result<(), NoUpdate> {
    let position = |is: &dyn Fn(&Topology) -> bool| file.topologies.iter().position(is);
    let blocks =
        position(&|t| matches!(t.body, Body::Blocks(_))).filter(|_| fleet.others.is_empty());
    let tree = position(&|t| matches!(t.body, Body::Tree(_)));
    let tree = tree.filter(|_| {
        fleet.in_tree.is_superset(&fleet.others) && fleet.in_tree.is_superset(&fleet.in_blocks)
    });
    let flat = position(&|t| matches!(t.body, Body::Flat | Body::Foreign { flat: true, .. }));
    let old = previous.default_topology().and_then(|old| position(&|t| t.name == old.name));
    let kept = old
        .filter(|&old| blocks.is_some() || !matches!(file.topologies[old].body, Body::Blocks(_)));
    let chosen = match &options.default {
        Some(name) => position(&|t| t.name == *name),
        None => kept.or(blocks).or(tree).or(flat),
    };
    let asked = || options.default.clone().unwrap_or_default();
    let chosen = chosen
        .ok_or_else(|| NoUpdate::NoSuchTopology(format!("--default-topology {}", asked())))?;
    for (index, topology) in file.topologies.iter_mut().enumerate() {
        if !matches!(topology.body, Body::Foreign { .. }) {
            topology.default = index == chosen;
        }
    }
    match (file.default_topology(), &file.topologies[chosen]) {
        (Some(actual), chosen) if actual.name != chosen.name => Err(NoUpdate::Invalid(format!(
            "making {} the default means editing a topology that is not fabvet's; edit it, or give --adopt",
            chosen.name
        ))),
        _ => Ok(()),
    }
}
