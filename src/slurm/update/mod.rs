//! One run's update of the file: what to add, what needs consent, and what the comments say.

mod consent;
mod fleet;
pub mod proposal;
mod remarks;

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::health::{BlockHealth, drain_commands};
use super::naming::Pattern;
use super::record::Run;
use super::version::Version;
use super::{Blocks, Body, File, Topology, blocks, emit, switches, validate};
use crate::fabric::{Fabric, RACK_TRAYS};
use crate::model::finding::{Finding, Severity};
use crate::model::ids::NodeName;
use crate::model::subject::Subject;
use crate::model::{hostlist, rules};
use crate::rules::fault::Fault;
use crate::rules::inputs::Seen;
use crate::verdict::Verdict;
use crate::verdict::nodes::Troubles;
use crate::words::Account;
use fleet::{Fleet, choose_default};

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
    pub accepts_changes: bool,
    /// Keep nothing of the health that the previous file holds.
    pub forgets_health: bool,
    /// A date in the previous file that is after this is wrong.
    pub latest_time: Option<Timestamp>,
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

/// Adds its own faults to the verdict, and gives that in words.
pub fn update<'a>(
    fabric: &'a Fabric<'a>,
    verdict: &mut Verdict,
    previous: &File,
    options: &Options,
) -> Result<(Account, Update), NoUpdate> {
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
    let mut misnamed = Vec::new();
    for topology in &mut file.topologies {
        match &mut topology.body {
            Body::Blocks(body) => misnamed.extend(blocks::update(body, fabric, options)),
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
    if !fleet.unplaced.is_empty() {
        let fault =
            Fault::new(&rules::NODE_UNPLACED, Subject::Group, Severity::Critical, Seen::Unplaced);
        verdict.add(fault.on(&fleet.unplaced), fabric);
    }
    let mut account = Account::new(fabric, verdict);
    account.add(misnamed.iter().map(|name| name_finding(name)), fabric.settings);
    let run = Run { fabric, verdict, troubles: &Troubles::new(verdict) };
    let mut remarks = remarks::remarks(&run, &account, &file, &fleet.unplaced, &switch_names);
    let text = emit::emit(&file, &remarks, options.conf);
    validate::validate(&text, &file, options.version).map_err(NoUpdate::Invalid)?;

    let first_blocks =
        file.topologies.iter().find(|topology| matches!(topology.body, Body::Blocks(_)));
    let blocks =
        first_blocks.and_then(|topology| remarks.blocks.remove(&topology.name)).unwrap_or_default();
    let outside =
        fabric.nodes.iter().map(|node| node.name).filter(|node| !fleet.in_blocks.contains(node));
    let sick_outside = outside.filter_map(|node| Some((node, run.troubles.drain_reason(node)?.id)));
    let sick_inside =
        blocks.iter().flat_map(|block| &block.sick).map(|(node, id)| (node, id.as_str()));
    let drain = drain_commands(sick_inside.chain(sick_outside));
    account.add(blocks.iter().filter_map(size_finding), fabric.settings);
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
    Ok((
        account,
        Update { slurm_conf, text, blocks, changes, unplaced: fleet.unplaced, drain, partitions },
    ))
}

fn name_finding(block: &str) -> Finding {
    let text = format!("the hosts of {block} give it no name");
    Finding::new(&rules::BLOCK_NAME, Severity::Warning, text).saw(
        block,
        "no prefix of its own",
        "one",
    )
}

/// A block is short, or holds a second rack's worth of nodes that its domain was not seen to have.
fn size_finding(block: &BlockHealth) -> Option<Finding> {
    let (count, size, unseen) = (block.nodes.len(), block.expected_nodes, block.not_checked.len());
    let rule = match () {
        _ if unseen == count || block.last_known => return None,
        _ if count < size => &rules::BLOCK_SHORT,
        _ if unseen >= size && count >= 2 * size && size >= RACK_TRAYS as usize => {
            &rules::BLOCK_LARGE
        }
        _ => return None,
    };
    let text = format!("{} has {count} of {size} nodes", block.name);
    let nodes = hostlist::fold(&block.nodes);
    Some(Finding::new(rule, Severity::Warning, text).saw(
        &block.name,
        nodes,
        format!("{size} nodes"),
    ))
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
