//! Writes the text directly, since health lives in comments.

use std::collections::BTreeMap;

use super::{Body, File, GroupId, MANAGED, NOT_CHECKED, READ_AT, SIGNATURE, SPARE};
use crate::model::text::{is_unsafe, join, printable};
use crate::model::{VERSION, hostlist};
use crate::topology::health::{BlockHealth, Health};
use crate::topology::{Block, Blocks, Switch};

/// What the comments say.
#[derive(Default)]
pub struct Remarks {
    pub time: String,
    pub header: Vec<String>,
    /// By topology, one for each of its blocks.
    pub blocks: BTreeMap<String, Vec<BlockHealth>>,
    pub switches: BTreeMap<GroupId, Vec<String>>,
}

#[derive(Default)]
struct Yaml {
    text: String,
}

impl Yaml {
    fn line(&mut self, indent: usize, text: impl AsRef<str>) {
        self.text.extend([&" ".repeat(indent), text.as_ref(), "\n"]);
    }

    fn comment(&mut self, indent: usize, text: impl AsRef<str>) {
        self.line(indent, format!("# {}", printable(text.as_ref())));
    }
}

/// Plain where no YAML reader could take it for anything but text, and quoted otherwise.
fn scalar(text: &str) -> String {
    const WORDS: [&str; 12] =
        ["null", "true", "false", "yes", "no", "on", "off", "y", "n", "inf", "infinity", "nan"];
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-[],".contains(c))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if plain { text.to_owned() } else { quoted(text) }
}

fn escape(c: char) -> String {
    match is_unsafe(c) || "\"\\".contains(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

pub fn emit(file: &File, remarks: &Remarks, conf: bool) -> String {
    file.comments.put_back(own_text(file, remarks, conf), file, conf)
}

/// The file without a person's comments inside the managed topologies.
fn own_text(file: &File, remarks: &Remarks, conf: bool) -> String {
    let mut yaml = Yaml::default();
    yaml.line(0, format!("{SIGNATURE} {VERSION} from readings of {}.", remarks.time));
    if file.simulated {
        yaml.line(0, "# SIMULATED readings: this describes no real cluster.");
    }
    for line in &remarks.header {
        yaml.comment(0, line);
    }
    let ours = file.managed();
    yaml.line(0, format!("{MANAGED}[{}]", join(ours.map(|topology| quoted(&topology.name)), ", ")));
    if conf {
        emit_conf(&mut yaml, file, remarks);
        return yaml.text;
    }
    yaml.line(0, "---");
    for topology in &file.topologies {
        yaml.text += &topology.preamble;
        if let Body::Foreign { text, .. } = &topology.body {
            yaml.text += text;
            continue;
        }
        yaml.line(0, format!("- topology: {}", scalar(&topology.name)));
        yaml.line(2, format!("cluster_default: {}", topology.default));
        match &topology.body {
            Body::Blocks(blocks) => {
                emit_blocks(
                    &mut yaml,
                    blocks,
                    remarks.blocks.get(&topology.name).map_or(&[], Vec::as_slice),
                );
            }
            Body::Tree(switches) => emit_tree(&mut yaml, &topology.name, switches, remarks),
            Body::Flat | Body::Foreign { .. } => yaml.line(2, "flat: true"),
        }
    }
    yaml.text + &file.epilogue
}

fn emit_blocks(yaml: &mut Yaml, topology: &Blocks, healths: &[BlockHealth]) {
    yaml.line(2, "block:");
    yaml.line(4, "block_sizes:");
    for size in &topology.sizes {
        yaml.line(6, format!("- {size}"));
    }
    yaml.line(4, "blocks:");
    for (block, health) in topology.blocks.iter().zip(healths) {
        health_comments(yaml, 6, block, health);
        yaml.line(6, format!("- block: {}", scalar(&block.name)));
        if !block.nodes.is_empty() {
            yaml.line(8, format!("nodes: {}", scalar(&hostlist::fold(&block.nodes))));
        }
    }
}

fn emit_tree(yaml: &mut Yaml, topology: &str, switches: &[Switch], remarks: &Remarks) {
    yaml.line(2, "tree:");
    yaml.line(4, "switches:");
    for switch in switches {
        match remarks.switches.get(&GroupId::new(topology, &switch.name)) {
            Some(notes) => {
                for note in notes {
                    yaml.comment(6, note);
                }
            }
            None => yaml.comment(6, "not checked"),
        }
        yaml.line(6, format!("- switch: {}", scalar(&switch.name)));
        if !switch.nodes.is_empty() {
            yaml.line(8, format!("nodes: {}", scalar(&hostlist::fold(&switch.nodes))));
        }
        if !switch.children.is_empty() {
            yaml.line(8, format!("children: {}", scalar(&hostlist::fold(&switch.children))));
        }
    }
}

fn health_comments(yaml: &mut Yaml, indent: usize, block: &Block, health: &BlockHealth) {
    let is_unread = health.never_checked.len() == health.nodes.len();
    let standing = match (health.health, health.verified) {
        (_, true) => ", verified",
        _ if health.last_known => ", last known",
        (Health::Healthy, false) => ", not verified",
        _ => "",
    };
    let size = match health.nodes.len() {
        0 => "placeholder".to_owned(),
        _ if is_unread => NOT_CHECKED.to_owned(),
        _ => format!("{} nodes usable", health.usable()),
    };
    let domain = block.domain.map(|domain| format!(", domain {domain}")).unwrap_or_default();
    if !is_unread {
        // In full, since two readings of one second must still be told apart.
        let time = health.read_at.map_or("an unknown time".into(), |time| time.to_string());
        yaml.comment(indent, format!("{READ_AT}{time}"));
    }
    yaml.comment(indent, format!("health: {}{standing}, {size}{domain}", health.health));
    if let Some(lacks) = &health.lacks {
        yaml.comment(indent, format!("  lacks {lacks}"));
    }
    for note in &health.notes {
        yaml.comment(indent, format!("  {note}"));
    }
    if !is_unread && !health.never_checked.is_empty() {
        yaml.comment(indent, format!("  {}: {NOT_CHECKED}", hostlist::fold(&health.never_checked)));
    }
    for command in &health.drain {
        yaml.comment(indent, format!("  {command}"));
    }
    if !block.spares.is_empty() {
        yaml.line(indent, format!("{SPARE}{}", hostlist::fold(&block.spares)));
    }
}

/// " Key=names", or nothing for an empty list.
fn conf_list(key: &str, names: String) -> String {
    if names.is_empty() { names } else { format!(" {key}={names}") }
}

fn emit_conf(conf: &mut Yaml, file: &File, remarks: &Remarks) {
    for topology in &file.topologies {
        match &topology.body {
            Body::Blocks(body) => {
                for (block, health) in
                    body.blocks.iter().zip(remarks.blocks.get(&topology.name).into_iter().flatten())
                {
                    health_comments(conf, 0, block, health);
                    conf.line(
                        0,
                        format!(
                            "BlockName={}{}",
                            block.name,
                            conf_list("Nodes", hostlist::fold(&block.nodes))
                        ),
                    );
                }
                conf.line(0, format!("BlockSizes={}", join(&body.sizes, ",")));
            }
            Body::Tree(switches) => {
                for Switch { name, nodes, children } in switches {
                    for note in remarks
                        .switches
                        .get(&GroupId::new(&topology.name, name))
                        .into_iter()
                        .flatten()
                    {
                        conf.comment(0, note);
                    }
                    conf.line(
                        0,
                        format!(
                            "SwitchName={name}{}{}",
                            conf_list("Nodes", hostlist::fold(nodes)),
                            conf_list("Switches", hostlist::fold(children))
                        ),
                    );
                }
            }
            Body::Flat | Body::Foreign { .. } => {}
        }
    }
}
