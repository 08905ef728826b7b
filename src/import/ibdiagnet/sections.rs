//! The tables of a db_csv. No message quotes a row, since some hold keys.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord};

use crate::model::counter::is_a_count;
use crate::model::ids::Guid;
use crate::model::subnet::End;
use crate::model::text::{ParseError, key};

pub struct Sections<'t>(HashMap<&'t str, Section<'t>>);

struct Section<'t> {
    /// Of its header.
    line: usize,
    lines: Vec<&'t str>,
}

pub struct Row<'r> {
    pub line: usize,
    section: &'r str,
    columns: &'r HashMap<String, usize>,
    cells: &'r StringRecord,
}

impl<'t> Sections<'t> {
    pub fn split(text: &'t str) -> Result<Self, ParseError> {
        let mut sections = HashMap::new();
        let mut open = None::<(&str, Section)>;
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            // A spreadsheet pads every line with commas.
            let mark = line.trim_end_matches(',');
            match open.take() {
                Some((name, section)) if mark.strip_prefix("END_") == Some(name) => {
                    if sections.insert(name, section).is_some() && name == "NODES" {
                        return Err(ParseError::new(
                            number,
                            "it holds two runs of ibdiagnet; give each its own file",
                        ));
                    }
                }
                Some((name, mut section)) => {
                    section.lines.push(line);
                    open = Some((name, section));
                }
                None => {
                    let section = Section { line: number + 1, lines: Vec::new() };
                    open = mark.strip_prefix("START_").map(|name| (name, section));
                }
            }
        }
        match open {
            Some((name, section)) => {
                let name = String::from_iter(name.chars().take(40));
                Err(ParseError::new(
                    section.line - 1,
                    format!("the section {name} has no end: the file is cut off"),
                ))
            }
            None => Ok(Self(sections)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Gives the number of rows, which is 0 for a section that is absent.
    pub fn each(
        &self,
        name: &str,
        mut take: impl FnMut(&Row) -> Result<(), ParseError>,
    ) -> Result<usize, ParseError> {
        let Some(section) = self.0.get(name) else { return Ok(0) };
        let lines = (section.line..).zip(&section.lines).filter(|(_, line)| !line.is_empty());
        let (numbers, lines): (Vec<usize>, Vec<&str>) = lines.unzip();
        let text = lines.join("\n");
        let mut reader = ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let mut columns = HashMap::new();
        let mut cells = StringRecord::new();
        for (place, line) in numbers.iter().copied().enumerate() {
            if !reader.read_record(&mut cells).unwrap_or(false) {
                let cause = format!("a damaged row of {name}: its cells do not fit the header");
                return Err(ParseError::new(line, cause));
            } else if place == 0 {
                columns = cells.iter().map(key).zip(0..).collect();
            } else {
                take(&Row { line, section: name, columns: &columns, cells: &cells })?;
            }
        }
        Ok(numbers.len().saturating_sub(1))
    }
}

impl Row<'_> {
    /// `column` is in lower case, with only its letters and digits. None for a blank, N/A or ERR.
    pub fn text(&self, column: &str) -> Option<&str> {
        let cell = self.cells.get(*self.columns.get(column)?)?.trim();
        Some(cell).filter(|cell| !["", "N/A", "NA", "ERR"].contains(cell))
    }

    fn whole(&self, column: &str) -> Option<u64> {
        let text = self.text(column)?;
        match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        }
    }

    /// Also None for -1, and for the values near 2^64 that stand for no answer.
    pub fn number<T: TryFrom<u64>>(&self, column: &str) -> Option<T> {
        self.whole(column).filter(|number| is_a_count(*number))?.try_into().ok()
    }

    pub fn guid(&self, column: &str) -> Option<Guid> {
        self.text(column)?.starts_with("0x").then(|| self.whole(column).map(Guid))?
    }

    pub fn needs<T>(&self, what: &str, value: Option<T>) -> Result<T, ParseError> {
        value.ok_or_else(|| {
            ParseError::new(self.line, format!("a row of {} has no {what}", self.section))
        })
    }

    /// The port that the row is about.
    pub fn end(&self) -> Result<End, ParseError> {
        let port = self.number("portnum").or_else(|| self.number("portnumber"));
        let guid = self.needs("node GUID", self.guid("nodeguid"))?;
        Ok(End { guid, port: self.needs("port number", port)? })
    }
}
