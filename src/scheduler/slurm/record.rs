//! A topology file as a carrier of the past. Its last comments hold each block's health and each open
//! fault as one line of JSON, so that the file keeps them wherever it is copied.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::deployed::{Kind, Layout};
use super::{GroupId, comments, format_1};
use crate::model::open_fault::OpenFault;
use crate::model::text::ParseError;
use crate::topology::health::Record;

const MARK: &str = "#fabvet ";
const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Format(u32),
    Block { topology: String, name: String, record: Record },
    Fault(Box<OpenFault>),
}

/// What earlier runs have left in a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub records: BTreeMap<GroupId, Record>,
    pub faults: Vec<OpenFault>,
}

/// To YAML, a carriage return alone ends a line too.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// The text that Slurm and people read.
pub fn without_data(text: &str) -> String {
    text.split_inclusive(['\n']).filter(|line| !line.trim_start().starts_with(MARK)).collect()
}

impl Stored {
    /// `layouts` are those of the text, each with the name that its records go by.
    pub fn read<'l>(
        text: &str,
        layouts: impl Iterator<Item = (&'l str, &'l Layout)>,
    ) -> Result<Self, ParseError> {
        let mut stored = Self::default();
        let mut has_data = false;
        for (index, line) in lines(text).enumerate() {
            let Some(data) = line.trim_start().strip_prefix(MARK) else { continue };
            has_data = true;
            let damaged = |why| {
                ParseError::new(index + 1, format!("fabvet's record of health is damaged: {why}"))
            };
            match serde_json::from_str(data).map_err(damaged)? {
                Line::Format(..=FORMAT) => {}
                Line::Format(newer) => {
                    return Err(ParseError::new(
                        index + 1,
                        format!("its record of health has format {newer}; upgrade fabvet"),
                    ));
                }
                Line::Block { topology, name, record } => {
                    _ = stored.records.insert(GroupId::new(&topology, &name), record)
                }
                Line::Fault(fault) => stored.faults.push(*fault),
            }
        }
        if !has_data {
            let own = comments::own_lines(lines(text));
            for (name, layout) in layouts.filter(|(_, layout)| layout.kind == Kind::Block) {
                for block in &layout.groups {
                    let Some((record, faults)) = format_1::read(&own, block) else { continue };
                    stored.records.insert(GroupId::new(name, &block.name), record);
                    stored.faults.extend(faults);
                }
            }
        }
        Ok(stored)
    }

    /// The one topology of a topology.conf has no name, and a topology can be renamed.
    pub fn record(&self, topology: &str, block: &str) -> Option<&Record> {
        let only = self.records.keys().next().map(|first| &first.topology);
        let only = only.filter(|name| {
            self.records.keys().next_back().is_some_and(|last| last.topology == **name)
        });
        self.records.get(&GroupId::new(only.map_or(topology, String::as_str), block))
    }

    /// Readings older than the file's are ignored, so a date from a clock that ran ahead would keep
    /// out every reading until that date.
    pub fn drop_dates_after(&mut self, latest: jiff::Timestamp) {
        for record in self.records.values_mut() {
            record.read_at.take_if(|time| *time > latest);
        }
        for fault in &mut self.faults {
            fault.drop_dates_after(latest);
        }
    }

    pub fn text(self) -> Result<String, serde_json::Error> {
        let blocks = self.records.into_iter().map(|(id, record)| Line::Block {
            topology: id.topology,
            name: id.group,
            record,
        });
        let faults = self.faults.into_iter().map(|fault| Line::Fault(Box::new(fault)));
        let mut text = String::new();
        for line in [Line::Format(FORMAT)].into_iter().chain(blocks).chain(faults) {
            text.extend([MARK, &in_ascii(&serde_json::to_string(&line)?), "\n"]);
        }
        Ok(text)
    }
}

/// JSON leaves characters as they are that YAML refuses, or takes for the end of a line.
fn in_ascii(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_stays_on_its_line_and_reads_back() {
        let text = "a\u{85}b\u{2028}\u{7f}\u{1f600}\n";
        let json = in_ascii(&serde_json::to_string(text).unwrap());
        assert!(json.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn a_damaged_or_newer_record_is_refused_with_its_line() {
        for data in ["{\"fault\":", "{\"format\":3}"] {
            let error =
                Stored::read(&format!("---\n{MARK}{data}\n"), std::iter::empty()).unwrap_err();
            assert_eq!(error.line, 2, "{data}");
        }
    }
}
