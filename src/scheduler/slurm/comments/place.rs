//! Names each line of a topology file by what it says, so that it is found again after an update.

use super::own::is_comment_or_blank;
use crate::scheduler::slurm::deployed::Layout;

/// The keys that belong to a topology even where they follow its last block or switch.
const TOPOLOGY_KEYS: [&str; 4] = ["topology", "cluster_default", "block_sizes", "blocksizes"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub topology: String,
    /// The block or switch.
    pub group: Option<String>,
    /// None for the line that opens the group, or else the topology.
    pub key: Option<String>,
}

impl Place {
    /// The line that opens its group, or else its topology.
    pub fn opening(&self) -> Self {
        Self { key: None, ..self.clone() }
    }
}

/// A topology as it was read, under the name that fabvet has for it. None if it is not fabvet's.
pub type Named<'a> = (&'a Layout, Option<&'a str>);

/// The place of each line. Comments have none, nor have the lines of another's topology.
pub fn places(lines: &[&str], topologies: &[Named]) -> Vec<Option<Place>> {
    (1..).zip(lines).map(|(number, line)| place(number, line, topologies)).collect()
}

fn place(number: usize, line: &str, topologies: &[Named]) -> Option<Place> {
    if is_comment_or_blank(line) || line.starts_with("...") {
        return None;
    }
    let begun = topologies.partition_point(|(layout, _)| layout.line <= number);
    let (layout, name) = topologies[..begun].last()?;
    let key = line.trim_start_matches([' ', '\t', '-']).split([':', '=', ' ', '\t']).next()?;
    let key = key.to_lowercase();
    let begun = layout.groups.partition_point(|group| group.line <= number);
    let group = layout.groups[..begun]
        .last()
        .filter(|group| group.line == number || !TOPOLOGY_KEYS.contains(&key.as_str()));
    let is_opening = group.map_or(key == "topology", |group| group.line == number);
    Some(Place {
        topology: (*name)?.to_owned(),
        group: group.map(|group| group.name.clone()),
        key: (!is_opening).then_some(key),
    })
}
