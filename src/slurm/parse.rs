//! Reads a topology.yaml. Ours and adopted topologies become data, and the rest stay text.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Block, Blocks, Body, File, MANAGED, SIGNATURE, Switch, Topology};
use crate::model::hostlist;
use crate::model::ids::{Domain, NodeName};
use crate::model::text::Flaw;

#[derive(Deserialize)]
struct Head {
    topology: Option<String>,
    cluster_default: Option<bool>,
    flat: Option<serde_json::Value>,
}

/// Unknown keys are refused: Slurm ignores them, but rewriting would drop them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ours {
    #[serde(rename = "topology")]
    _name: IgnoredAny,
    #[serde(rename = "cluster_default")]
    _default: Option<IgnoredAny>,
    block: Option<RawBlocks>,
    tree: Option<RawTree>,
    flat: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawBlocks {
    block_sizes: Option<Vec<u32>>,
    blocks: Vec<RawBlock>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawBlock {
    block: String,
    nodes: Option<Names>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawTree {
    switches: Vec<RawSwitch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawSwitch {
    switch: String,
    nodes: Option<Names>,
    children: Option<Names>,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
struct Names(Vec<NodeName>);

impl TryFrom<String> for Names {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        hostlist::expand(&text)?.iter().map(|name| name.parse()).collect::<Result<_, _>>().map(Self)
    }
}

fn nodes(names: Option<Names>) -> BTreeSet<NodeName> {
    names.unwrap_or_default().0.into_iter().collect()
}

fn yaml<T: DeserializeOwned>(text: &str, first_line: usize) -> Result<T, Flaw> {
    serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line() as usize);
        let message = error.without_snippet().to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        Flaw::new(first_line + line.saturating_sub(1), cause)
    })
}

/// The text of one entry of the top-level list.
#[derive(Default)]
struct Item {
    preamble: String,
    text: String,
    line: usize,
}

pub fn parse(text: &str, adopt: &[String]) -> Result<File, Flaw> {
    let heads: Vec<Head> = yaml(text, 1)?;
    if heads.is_empty() {
        return Err(Flaw::new(1, "the file holds no topology"));
    }
    let (header, mut items) = split(text);
    if items.len() != heads.len() {
        // Flow style, or JSON. Each entry keeps its meaning, if not its layout.
        let values: Vec<serde_json::Value> = yaml(text, 1)?;
        let item = |value| Item { text: format!("- {value}\n"), line: 1, ..Item::default() };
        items = values.iter().map(item).collect();
    }
    let listed = header.iter().find_map(|line| line.strip_prefix(MANAGED));
    let managed: Vec<String> = match listed {
        Some(names) => yaml(names, 1)
            .map_err(|_| Flaw::new(1, "the header's list of managed topologies is damaged"))?,
        None if header.is_empty() => Vec::new(),
        None => super::update::NAMES.map(String::from).into(),
    };
    let mut topologies = Vec::new();
    for (head, item) in heads.into_iter().zip(items) {
        let name = head.topology.unwrap_or_default();
        let body = if managed.contains(&name) || adopt.contains(&name) {
            body(&item)?
        } else {
            Body::Foreign { text: item.text, flat: head.flat == Some(true.into()) }
        };
        let default = head.cluster_default.unwrap_or(false);
        topologies.push(Topology { name, default, preamble: item.preamble, body });
    }
    Ok(File { simulated: header.iter().any(|line| line.starts_with("# SIMULATED")), topologies })
}

/// Our header's lines, and the list's entries moved to the left margin.
fn split(text: &str) -> (Vec<&str>, Vec<Item>) {
    let (mut header, mut items) = (Vec::new(), Vec::<Item>::new());
    let (mut comments, mut margin, mut in_header) = (String::new(), None, false);
    for (number, line) in (1..).zip(text.lines()) {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        in_header =
            line.starts_with('#') && (in_header || items.is_empty() && line.starts_with(SIGNATURE));
        let remark = content.trim().is_empty() || content.starts_with('#');
        if in_header {
            header.push(line);
        } else if line.starts_with('%') || ["---", "..."].iter().any(|mark| line.starts_with(mark))
        {
            continue;
        } else if remark && margin.is_none_or(|margin| indent <= margin) {
            comments.extend([content, "\n"]);
        } else {
            let margin = *margin.get_or_insert(indent);
            if indent == margin && content.split_whitespace().next() == Some("-") {
                items.push(Item {
                    preamble: std::mem::take(&mut comments),
                    line: number,
                    ..Item::default()
                });
            }
            if let Some(item) = items.last_mut() {
                item.text.extend([
                    &std::mem::take(&mut comments),
                    &line[margin.min(indent)..],
                    "\n",
                ]);
            }
        }
    }
    if let Some(last) = items.last_mut() {
        last.text += &comments;
    }
    (header, items)
}

fn body(item: &Item) -> Result<Body, Flaw> {
    let [ours]: [Ours; 1] = yaml(&item.text, item.line)?;
    match (ours.block, ours.tree, ours.flat) {
        (Some(raw), None, None) => {
            let mut domains = recorded_domains(&item.text);
            if domains.len() != raw.blocks.len() {
                domains = vec![None; raw.blocks.len()];
            }
            let block = |(raw, domain): (RawBlock, _)| Block {
                name: raw.block,
                nodes: nodes(raw.nodes),
                domain,
            };
            let blocks = raw.blocks.into_iter().zip(domains).map(block).collect();
            Ok(Body::Blocks(Blocks { sizes: raw.block_sizes.unwrap_or_default(), blocks }))
        }
        (None, Some(raw), None) => {
            let switch = |raw: RawSwitch| Switch {
                name: raw.switch,
                nodes: nodes(raw.nodes),
                children: raw
                    .children
                    .unwrap_or_default()
                    .0
                    .into_iter()
                    .map(String::from)
                    .collect(),
            };
            Ok(Body::Tree(raw.switches.into_iter().map(switch).collect()))
        }
        (None, None, Some(true)) => Ok(Body::Flat),
        _ => {
            Err(Flaw::new(item.line, "a topology needs exactly one of block, tree and flat: true"))
        }
    }
}

/// For each block, the domain in the health comment above it.
fn recorded_domains(text: &str) -> Vec<Option<Domain>> {
    let (mut domains, mut above) = (Vec::new(), None);
    for line in text.lines().map(str::trim) {
        if line.starts_with("# health:") {
            above = line.rsplit_once(", domain ").and_then(|(_, domain)| Domain::parse(domain));
        } else if line.starts_with("- block:") {
            domains.push(above.take());
        }
    }
    domains
}
