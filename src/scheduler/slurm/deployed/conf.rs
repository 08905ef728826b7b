//! topology.conf, and the `Key=value` lines that it shares with slurm.conf and `scontrol show`.

use super::tree::MOST_PARTS;
use super::{Deployed, Group, Kind, Layout, at, bytes};
use crate::model::finding::Severity;
use crate::model::rules;
use crate::model::text::ParseError;

/// One line, with those that continue it.
pub struct Entry {
    pub line: usize,
    /// Never empty. The first says what kind of line it is.
    pub pairs: Vec<Pair>,
}

pub struct Pair {
    /// In lower case.
    pub key: String,
    pub value: String,
}

impl Entry {
    /// The first value that the line gives this key.
    pub fn first(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|pair| pair.key == key).map(|pair| pair.value.as_str())
    }

    /// The last value that the line gives this key, which is the one that Slurm takes.
    pub fn last(&self, key: &str) -> Option<&str> {
        self.pairs.iter().rfind(|pair| pair.key == key).map(|pair| pair.value.as_str())
    }
}

fn starts_with_conf_key(line: &str) -> bool {
    ["blockname", "switchname", "ringname", "blocksizes"]
        .iter()
        .any(|key| line.get(..key.len()).is_some_and(|start| start.eq_ignore_ascii_case(key)))
}

pub fn is_conf(text: &str) -> bool {
    text.lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))
        .is_some_and(starts_with_conf_key)
}

/// C's `isspace`. To Slurm, a no-break space is part of a word.
fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0b'
}

/// A word takes up to a hundred times its length as an entry.
pub fn check_parts(text: &str) -> Result<(), ParseError> {
    let mut parts = 0;
    for (number, line) in (1..).zip(text.lines()) {
        parts += line.split('#').next().unwrap_or_default().split_ascii_whitespace().count();
        if parts > MOST_PARTS {
            let cause = format!("it has more than the limit of {MOST_PARTS} parts");
            return Err(ParseError::new(number, cause));
        }
    }
    Ok(())
}

/// A backslash continues a line. A word with no `=` is a key with no value, and `Include FILE` is a key with one.
pub fn entries(text: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut joined = String::new();
    let mut start = 1;
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.split('#').next().unwrap_or_default().trim_end_matches(is_blank);
        if joined.is_empty() {
            start = number;
        }
        joined += line.strip_suffix('\\').unwrap_or(line);
        if line.ends_with('\\') {
            continue;
        }
        let whole = std::mem::take(&mut joined);
        let tight = match whole.trim_matches(is_blank).split_once(is_blank) {
            Some((word, file)) if word.eq_ignore_ascii_case("include") => {
                format!("include={}", file.trim())
            }
            _ => whole
                .split('=')
                .map(|part| part.trim_matches(is_blank))
                .collect::<Vec<_>>()
                .join("="),
        };
        let mut quoted = false;
        let words = tight.split(|c: char| {
            quoted ^= c == '"';
            is_blank(c) && !quoted
        });
        let pairs = words.filter(|word| !word.is_empty()).map(|word| {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            // Slurm takes "" as an empty list, but rejects a key with nothing after it. A blank
            // stands for the first, so that the two can be told apart.
            let value = if value == "\"\"" { " " } else { value.trim_matches('"') };
            Pair { key: key.to_lowercase(), value: value.to_owned() }
        });
        let pairs: Vec<_> = pairs.collect();
        entries.extend((!pairs.is_empty()).then_some(Entry { line: start, pairs }));
    }
    entries
}

/// As Slurm reads one: in decimal or hexadecimal, with k for 1024, or unlimited.
fn is_number(text: &str) -> bool {
    let text = text.to_lowercase();
    let digits = text.strip_suffix('k').unwrap_or(&text);
    let (digits, radix) = digits.strip_prefix("0x").map_or((digits, 10), |hex| (hex, 16));
    u32::from_str_radix(digits, radix).is_ok() || ["unlimited", "infinite"].contains(&&*text)
}

pub fn read(text: &str, file: &mut Deployed) {
    let mut layout = Layout {
        name: "default".into(),
        line: 1,
        sizes_line: 1,
        default: true,
        ..Layout::default()
    };
    for entry in entries(text) {
        let line = entry.line;
        if file.is_over_limit(line) {
            return;
        }
        let pairs = &entry.pairs;
        let Pair { key, value: name } = &pairs[0];
        if let Some(c) = pairs.iter().find_map(|pair| bytes::foreign(&pair.key)) {
            file.reject(
                line,
                format!("{c} is neither a blank nor a letter to Slurm; retype the line"),
            );
            continue;
        }
        let (kind, known): (_, &[&str]) = match key.as_str() {
            "blockname" => (Kind::Block, &["nodes"]),
            "switchname" => (Kind::Tree, &["nodes", "switches", "linkspeed"]),
            "ringname" => (Kind::Ring, &["nodes"]),
            "blocksizes" => (Kind::Block, &[]),
            "include" => {
                let finding = at(
                    line,
                    &rules::TOPOLOGY_DOUBTFUL,
                    Severity::Unknown,
                    "an Include, which fabvet does not follow here",
                );
                file.problems.push(finding);
                layout.is_partial = true;
                continue;
            }
            _ => {
                file.reject(line, format!("a line must start with BlockName=, BlockSizes=, SwitchName= or RingName=, not \"{key}\""));
                continue;
            }
        };
        if layout.kind != Kind::Other && layout.kind != kind {
            file.reject(line, "topology.conf holds only one of blocks, switches and rings");
        }
        layout.kind = kind;
        for Pair { key, .. } in pairs[1..].iter().filter(|pair| !known.contains(&pair.key.as_str()))
        {
            file.reject(line, format!("the key \"{key}\" is unknown here"));
        }
        for Pair { key, .. } in pairs.iter().filter(|pair| pair.value.is_empty()) {
            file.reject(line, format!("the key \"{key}\" has no value"));
        }
        if pairs.iter().any(|pair| pair.key == "linkspeed" && !is_number(&pair.value)) {
            file.reject(line, "LinkSpeed must be a plain number");
        }
        if key == "blocksizes" && !layout.sizes.is_empty() {
            let text = "a second BlockSizes, which replaces the first";
            file.problems.push(at(line, &rules::TOPOLOGY_DOUBTFUL, Severity::Warning, text));
        }
        let nodes = entry.last("nodes").map(|names| file.hostlist(line, names));
        let children = entry.last("switches").map(|names| file.hostlist(line, names));
        if key != "blocksizes" {
            file.check_name(line, name);
            layout.groups.push(Group { name: name.clone(), line, nodes, children, torus: None });
        } else if let Ok(sizes) =
            name.trim_end().split(',').filter(|size| !size.is_empty()).map(str::parse).collect()
        {
            layout.sizes = sizes;
            layout.sizes_line = line;
        } else {
            file.reject(line, "BlockSizes must be whole numbers with commas between");
        }
    }
    if layout.kind == Kind::Other && !layout.is_partial {
        file.reject(1, "the file holds no block, no switch and no ring");
    }
    file.topologies.push(layout);
}
