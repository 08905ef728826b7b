//! Slurm's topology.yaml: reading it, bringing it up to date, and writing it with its health.

pub mod availability;
mod blocks;
pub mod capacity;
pub mod deployed;
pub mod drain;
mod emit;
pub mod health;
mod levels;
mod matching;
pub mod naming;
pub mod parse;
pub mod record;
mod switches;
pub mod update;
mod validate;
pub mod verify;
pub mod version;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::ids::{Domain, NodeName};

/// The first words of the file, and of the header line that says what fabvet may edit.
const SIGNATURE: &str = "# Written by fabvet";
const MANAGED: &str = "# Managed by fabvet: ";

/// Words of the comments above a block, which later runs read back.
const SPARE: &str = "#   spare: ";
const READ_AT: &str = "read at ";
const NOT_CHECKED: &str = "not checked";
const DRAIN: &str = "scontrol update nodename=";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    pub simulated: bool,
    pub topologies: Vec<Topology>,
    /// Someone's comment lines after the last topology.
    pub epilogue: String,
    /// What the text held that a rewrite drops.
    pub dropped: Vec<String>,
    /// The health that was written above each block, by topology and block.
    pub records: BTreeMap<(String, String), record::Record>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    pub name: String,
    pub default: bool,
    /// Someone's comment lines above it.
    pub preamble: String,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Blocks(Blocks),
    Tree(Vec<Switch>),
    Flat,
    /// Not ours to edit, so kept as text.
    Foreign {
        text: String,
        flat: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blocks {
    pub sizes: Vec<u32>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub name: String,
    pub nodes: BTreeSet<NodeName>,
    /// As last seen. It lets a later run add nodes that the block has not held yet.
    pub domain: Option<Domain>,
    /// Those of its nodes that may be away without degrading it.
    pub spares: BTreeSet<NodeName>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Switch {
    pub name: String,
    pub nodes: BTreeSet<NodeName>,
    pub children: Vec<String>,
}

impl File {
    /// Slurm takes the first that says it is the default, else the first of all.
    fn default_topology(&self) -> Option<&Topology> {
        self.topologies.iter().find(|topology| topology.default).or(self.topologies.first())
    }
}

impl Body {
    /// Each block or leaf, with its nodes.
    fn groups(&self) -> Vec<(&String, &BTreeSet<NodeName>)> {
        match self {
            Self::Blocks(blocks) => blocks.blocks.iter().map(|b| (&b.name, &b.nodes)).collect(),
            Self::Tree(switches) => switches.iter().map(|s| (&s.name, &s.nodes)).collect(),
            Self::Flat | Self::Foreign { .. } => Vec::new(),
        }
    }
}
