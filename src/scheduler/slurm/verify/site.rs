//! A topology against slurm.conf.

use std::collections::BTreeSet;

use super::{about, homes};
use crate::model::finding::Severity;
use crate::model::hostlist::{self, fold};
use crate::model::platform::RACK_TRAYS;
use crate::model::rules;
use crate::model::text::ParseError;
use crate::scheduler::slurm::deployed::{
    Deployed, Entry, Group, Kind, Layout, at, bytes, check_parts, entries,
};
use crate::words::finding::Finding;

const MOST_NODES: usize = 2_000_000;
/// In all partitions and sets together: 400 that each hold 25,000 nodes.
const MOST_MEMBERS: usize = 10_000_000;

/// What slurm.conf says that bears on the topology.
#[derive(Default)]
pub struct Site {
    nodes: BTreeSet<String>,
    partitions: Vec<Partition>,
    /// The names in the hostlists of partitions and sets.
    member_count: usize,
    default_topology: Option<String>,
    pinned: Vec<Pinned>,
    default_nodes: Option<String>,
    node_sets: Vec<NodeSet>,
    features: Vec<NodeFeatures>,
    default_features: Option<String>,
    cluster: String,
    plugin: Option<String>,
    switch_type: Option<String>,
    /// The other kind of topology file lies beside it too.
    pub has_both_files: bool,
    /// An included file could not be read, so there may be more nodes.
    pub is_partial: bool,
}

struct Partition {
    name: String,
    hostlist: String,
    topology: Option<String>,
}

/// A `NodeName` line that names its own place in the topologies.
struct Pinned {
    hostlist: String,
    /// "TOPOLOGY:BLOCK", with commas between several.
    places: String,
}

struct NodeSet {
    name: String,
    hostlist: String,
    feature: Option<String>,
}

/// The features of a `NodeName` line, with commas between them.
struct NodeFeatures {
    hostlist: String,
    features: String,
}

impl NodeFeatures {
    fn has(&self, feature: &str) -> bool {
        self.features.split(',').any(|own| own == feature)
    }
}

fn value(entry: &Entry, key: &str) -> Option<String> {
    entry.last(key).map(str::to_owned)
}

impl Site {
    /// Gives the files that this one includes.
    pub fn add(&mut self, text: &str) -> Result<Vec<String>, ParseError> {
        check_parts(text)?;
        let mut includes = Vec::new();
        for entry in &entries(text) {
            let line = entry.line;
            // Free text, such as a reason, is in quotes and has blanks of its own.
            let words = entry.pairs.iter().flat_map(|pair| [&pair.key, &pair.value]);
            if let Some(c) =
                words.filter(|word| !word.contains(' ')).find_map(|word| bytes::invisible(word))
            {
                return Err(ParseError::new(
                    line,
                    format!("{c} is not a blank to Slurm; retype the line"),
                ));
            }
            let key = &entry.pairs[0].key;
            let name = entry.pairs[0].value.clone();
            let is_default = name.eq_ignore_ascii_case("default");
            let features = value(entry, "features")
                .or(value(entry, "feature"))
                .or(self.default_features.clone());
            if ["partitionname", "nodeset"].contains(&key.as_str()) {
                self.count_members(entry)?;
            }
            match key.as_str() {
                "include" => includes.push(name.replace("%c", &self.cluster)),
                "clustername" => self.cluster = name.to_lowercase(),
                "nodename" if is_default => self.default_features = features,
                "nodename" => {
                    self.nodes
                        .extend(hostlist::expand(&name).map_err(|why| ParseError::new(line, why))?);
                    self.features.extend(
                        features.map(|features| NodeFeatures { hostlist: name.clone(), features }),
                    );
                    self.pinned.extend(
                        value(entry, "topology").map(|places| Pinned { hostlist: name, places }),
                    );
                }
                "nodeset" => self.node_sets.push(NodeSet {
                    name,
                    hostlist: value(entry, "nodes").unwrap_or_default(),
                    feature: value(entry, "feature"),
                }),
                "partitionname" if is_default => {
                    self.default_topology =
                        value(entry, "topology").or(self.default_topology.take());
                    self.default_nodes = value(entry, "nodes").or(self.default_nodes.take());
                }
                "partitionname" => self.partitions.push(Partition {
                    name,
                    hostlist: value(entry, "nodes")
                        .or(self.default_nodes.clone())
                        .unwrap_or_default(),
                    topology: value(entry, "topology").or(self.default_topology.clone()),
                }),
                _ => {
                    self.plugin = value(entry, "topologyplugin").or(self.plugin.take());
                    self.switch_type = value(entry, "switchtype").or(self.switch_type.take());
                }
            }
            if self.nodes.len() > MOST_NODES {
                return Err(ParseError::new(
                    line,
                    format!("it names more than the limit of {MOST_NODES} nodes"),
                ));
            }
        }
        Ok(includes)
    }

    fn count_members(&mut self, entry: &Entry) -> Result<(), ParseError> {
        let list = entry.last("nodes").or(self.default_nodes.as_deref()).unwrap_or_default();
        let is_all = list.eq_ignore_ascii_case("all");
        self.member_count += if is_all { self.nodes.len() } else { hostlist::count(list) };
        if self.member_count > MOST_MEMBERS {
            let cause = format!(
                "its partitions and sets have more than the limit of {MOST_MEMBERS} members"
            );
            return Err(ParseError::new(entry.line, cause));
        }
        Ok(())
    }

    /// The names that a list stands for, whether or not they are defined.
    fn members(&self, list: &str) -> Vec<String> {
        let names = self.expand(list).into_iter();
        names.flat_map(|name| self.resolve(name)).take(MOST_NODES).collect()
    }

    fn expand(&self, list: &str) -> Vec<String> {
        match list.eq_ignore_ascii_case("all") {
            true => self.nodes.iter().cloned().collect(),
            false => hostlist::expand(list).unwrap_or_default(),
        }
    }

    /// The nodes of the set with this name, or else the name itself.
    fn resolve(&self, name: String) -> Vec<String> {
        let Some(set) = self.node_sets.iter().find(|set| set.name == name) else {
            return vec![name];
        };
        let with_feature = self
            .features
            .iter()
            .filter(|line| set.feature.as_ref().is_some_and(|feature| line.has(feature)));
        let lists = with_feature.map(|line| &line.hostlist).chain([&set.hostlist]);
        lists.flat_map(|list| self.expand(list)).collect()
    }

    /// Never true while an included file is unread, since that may define the node.
    fn lacks(&self, node: &str) -> bool {
        !self.is_partial && !self.nodes.contains(node)
    }
}

fn conflict(severity: Severity, text: String) -> Finding {
    Finding::new(&rules::TOPOLOGY_SLURM_CONF, severity, &text).saw(
        "slurm.conf",
        text,
        "agreement with the topology",
    )
}

fn judge_partitions(file: &Deployed, site: &Site, found: &mut Vec<Finding>) {
    for Partition { name: partition, hostlist, topology } in &site.partitions {
        let mut unknown = site.members(hostlist);
        unknown.retain(|node| site.lacks(node));
        if !unknown.is_empty() {
            let nodes = fold(&unknown);
            let text =
                format!("the partition {partition} has {nodes}, which no NodeName line defines");
            found.push(conflict(Severity::Critical, text));
        }
        if let Some(name) = topology.as_ref().filter(|name| file.topology(name).is_none()) {
            let text = format!(
                "the partition {partition} names the topology {name}, which is not in the file"
            );
            found.push(conflict(Severity::Critical, text));
        }
    }
}

fn judge_pinned(file: &Deployed, site: &Site, found: &mut Vec<Finding>) {
    for Pinned { hostlist, places } in &site.pinned {
        for place in places.split(',') {
            let (name, unit) = place.split_once(':').unwrap_or((place, ""));
            let is_missing = file.topology(name).is_none_or(|layout| {
                let group = match layout.kind {
                    Kind::Block => unit,
                    // The node's place in it follows the name.
                    Kind::Torus => unit.split(':').next().unwrap_or(unit),
                    // Slurm makes a switch or a ring that it lacks.
                    Kind::Tree | Kind::Ring | Kind::Flat | Kind::Other => return false,
                };
                layout.groups.iter().all(|other| other.name != group)
            });
            if is_missing {
                let text =
                    format!("NodeName={hostlist} names Topology={place}, which is not in the file");
                found.push(conflict(Severity::Critical, text));
            }
        }
    }
}

/// The nodes that a group lists, and slurm.conf does not.
fn undefined_nodes(group: &Group, site: &Site) -> Option<Finding> {
    let unknown: Vec<_> = group.nodes().iter().filter(|node| site.lacks(node)).collect();
    if unknown.is_empty() {
        return None;
    }
    let text = format!("{} lists {}, which slurm.conf does not", group.name, fold(&unknown));
    Some(about(at(group.line, &rules::TOPOLOGY_SLURM_CONF, Severity::Warning, text), &unknown))
}

/// The nodes that slurm.conf schedules by this topology, and that have no place in it.
fn unplaced_nodes(layout: &Layout, is_default: bool, site: &Site) -> Option<Finding> {
    let users = site.partitions.iter().filter(|partition| {
        partition.topology.as_ref().map_or(is_default, |name| *name == layout.name)
    });
    let mut nodes: BTreeSet<_> =
        users.flat_map(|partition| site.members(&partition.hostlist)).collect();
    if is_default && site.partitions.is_empty() {
        nodes.extend(site.nodes.iter().cloned());
    }
    let pinned: BTreeSet<_> =
        site.pinned.iter().flat_map(|pinned| site.members(&pinned.hostlist)).collect();
    let homes = homes(layout);
    nodes.retain(|node| {
        site.nodes.contains(node) && !homes.contains_key(node.as_str()) && !pinned.contains(node)
    });
    if nodes.is_empty() {
        return None;
    }
    let is_block = layout.kind == Kind::Block;
    let severity = if is_block { Severity::Critical } else { Severity::Warning };
    let place = match layout.kind {
        Kind::Tree => "under no leaf".to_owned(),
        kind => format!("in no {}", kind.noun()?),
    };
    let text = format!("{} of slurm.conf is {place} of {}", fold(&nodes), layout.name);
    let finding = at(layout.line, &rules::NODE_UNPLACED, severity, text)
        .action("Add it to the file, or give its partition another Topology=.");
    Some(about(finding, &nodes))
}

/// `nvlink` says that the readings hold a multi-node domain.
pub fn judge(file: &Deployed, site: &Site, nvlink: bool) -> Vec<Finding> {
    let mut found = Vec::new();
    judge_partitions(file, site, &mut found);
    judge_pinned(file, site, &mut found);
    let default = file.default_index();
    for (index, layout) in file.topologies.iter().enumerate() {
        if layout.kind.noun().is_some() {
            found.extend(layout.groups.iter().filter_map(|group| undefined_nodes(group, site)));
            found.extend(unplaced_nodes(layout, index == default, site));
        }
    }
    let kind = file.default_topology().map(|layout| format!("topology/{}", layout.kind.key()));
    if site.has_both_files {
        found.push(conflict(
            Severity::Warning,
            "topology.yaml overrides the topology.conf beside it, and TopologyPlugin".into(),
        ));
    } else if let Some(kind) = kind.filter(|kind| file.conf && site.plugin.as_ref() != Some(kind)) {
        found.push(conflict(
            Severity::Critical,
            format!("this topology.conf needs TopologyPlugin={kind}"),
        ));
    }
    let mut blocks = file.topologies.iter().filter(|layout| layout.kind == Kind::Block);
    if site.switch_type.as_deref() != Some("switch/nvidia_imex")
        && blocks.any(|layout| nvlink || layout.base_size() == RACK_TRAYS as usize)
    {
        let finding = Finding::new(
            &rules::IMEX_SWITCH_TYPE,
            if nvlink { Severity::Warning } else { Severity::Info },
            "slurm.conf lacks SwitchType=switch/nvidia_imex",
        );
        found.push(finding.saw(
            "SwitchType",
            site.switch_type.as_deref().unwrap_or("not set"),
            "switch/nvidia_imex",
        ));
    }
    found
}
