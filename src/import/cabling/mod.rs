//! Cabling plans: UFM's NDT, and NVIDIA's point-to-point sheet, as CSV or XLSX.

mod delimited;
mod header;
mod workbook;

use std::io::{self, BufRead};

use crate::model::cabling::{Location, PlannedCable, PlannedEnd};
use crate::model::text::{ParseError, join, key};
use header::{Columns, Layout};

/// Those that are not empty. A plan for 25,200 nodes has 300,000, or four times that by plane.
const MOST_ROWS: usize = 2_000_000;
/// Cells to the right of these are not read.
const MOST_COLUMNS: usize = 256;
/// Up to each row's last filled one.
const MOST_CELLS: usize = 64_000_000;
/// A workbook stores a repeated text once, and so does a merged cell.
const MOST_TEXT: usize = 256 << 20;

pub fn read(mut source: impl BufRead) -> io::Result<Vec<PlannedCable>> {
    let mut plan = Plan::default();
    let read = if source.fill_buf()?.starts_with(b"PK\x03\x04") {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        workbook::read(&bytes, &mut plan)
    } else {
        delimited::read(delimited::text_of(source)?, &mut plan)
    };
    read.and_then(|()| plan.finish()).map_err(io::Error::other)
}

/// By its first rows.
pub fn recognises(text: &str) -> bool {
    const ROWS: usize = 40;
    const BYTES: usize = 1 << 20;
    let start = text.split_inclusive('\n').take(ROWS).take_while(|line| line.len() < BYTES);
    let mut plan = Plan::default();
    delimited::read(start.collect(), &mut plan).and_then(|()| plan.finish()).is_ok()
}

/// Takes one row at a time, and keeps only the cables.
#[derive(Default)]
struct Plan {
    cables: Vec<PlannedCable>,
    has_header: bool,
    layout: Option<Layout>,
    above: [PlannedEnd; 2],
    rows: usize,
    cells: usize,
    text_bytes: usize,
}

fn over(line: usize, limit: impl std::fmt::Display) -> ParseError {
    ParseError::new(line, format!("the plan is over the limit of {limit}"))
}

impl Plan {
    fn start_sheet(&mut self) {
        self.layout = None;
    }

    fn count_text(&mut self, line: usize, bytes: usize) -> Result<(), ParseError> {
        self.text_bytes += bytes;
        if self.text_bytes > MOST_TEXT {
            return Err(over(line, format!("{} MiB of text in its cells", MOST_TEXT >> 20)));
        }
        Ok(())
    }

    fn count_row(&mut self, line: usize, cells: usize) -> Result<(), ParseError> {
        self.rows += 1;
        self.cells += cells;
        if self.rows > MOST_ROWS {
            return Err(over(line, format!("{MOST_ROWS} rows")));
        }
        if self.cells > MOST_CELLS {
            return Err(over(line, format!("{MOST_CELLS} cells; delete its far columns")));
        }
        Ok(())
    }

    fn add(&mut self, line: usize, cells: &[String]) -> Result<(), ParseError> {
        let Some(last) = cells.iter().rposition(|cell| !cell.is_empty()) else { return Ok(()) };
        self.count_row(line, last + 1)?;
        if let Some(found) = header::layout(cells) {
            self.layout = Some(found);
            self.has_header = true;
            self.above = Default::default();
            return Ok(());
        }
        let is_comment = cells.first().is_some_and(|cell| cell.starts_with('#'));
        let Some(layout) = self.layout.filter(|_| !is_comment) else { return Ok(()) };
        let mut ends = layout.map(|columns| end(columns, cells));
        // A title or a note fills one cell.
        let filled = ends.iter().flat_map(|end| [&end.device, &end.port]);
        let is_cable = filled.filter(|cell| !cell.is_empty()).count() > 1;
        let copied = ends.iter_mut().zip(&mut self.above).map(|(end, above)| fill_down(end, above));
        let copied = copied.sum();
        self.count_text(line, copied)?;
        let is_whole = ends.iter().all(|end| !end.device.is_empty() && !end.port.is_empty());
        if let Some(end) = ends.iter().find(|end| is_whole && is_date(&end.port)) {
            let cause = format!(
                "the port \"{}\" is a date, as Excel makes of a cage such as 17/1; format the column as text, and enter its ports again",
                end.port
            );
            return Err(ParseError::new(line, cause));
        }
        self.cables.extend(is_cable.then_some(PlannedCable { line, ends }));
        Ok(())
    }

    fn finish(self) -> Result<Vec<PlannedCable>, ParseError> {
        match (self.has_header, self.cables.is_empty()) {
            (false, _) => Err(ParseError::new(
                1,
                "no header row: a plan has StartDevice,StartPort,EndDevice,EndPort, or one Name and one Port for each end, on a sheet that is not hidden",
            )),
            (_, true) => Err(ParseError::new(1, "the plan lists no cable")),
            _ => Ok(self.cables),
        }
    }
}

/// In any of the forms that a spreadsheet saves: 17-Jan, Jan-32, 1/17/2001, 2025-01-17, or the
/// number of the day. Which part was the cage depends on the author's locale.
fn is_date(port: &str) -> bool {
    const MONTHS: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let port = port.to_lowercase();
    let parts = port.split(['-', '/', '.', ' ', ':', ',']).filter(|part| !part.is_empty());
    let (numbers, words): (Vec<_>, Vec<_>) = parts.partition(|part| part.parse::<u16>().is_ok());
    match (&numbers[..], &words[..]) {
        ([day], []) => day.len() == 5,
        ([_, ..], [word]) if MONTHS.iter().any(|month| word.starts_with(month)) => true,
        ([first, second, rest @ ..], _) if port.starts_with(char::is_numeric) => {
            [first, second].into_iter().chain(rest.first()).any(|year| year.len() == 4)
        }
        _ => false,
    }
}

/// A merged cell is saved in its first row only, so a port with no device is of the device above.
/// Gives the bytes that were copied.
fn fill_down(end: &mut PlannedEnd, above: &mut PlannedEnd) -> usize {
    if !end.device.is_empty() {
        above.clone_from(end);
    } else if !end.port.is_empty() {
        end.device.clone_from(&above.device);
        end.location = above.location.clone().or(end.location.take());
        let places = above.location.iter().flat_map(|it| it.rack.iter().chain(&it.unit));
        return above.device.len() + places.map(String::len).sum::<usize>();
    }
    0
}

fn end(columns: Columns, cells: &[String]) -> PlannedEnd {
    let Columns { device, port, guid, rack, unit } = columns;
    let [device, port, guid, rack, unit] =
        [Some(device), Some(port), guid, rack, unit].map(|column| {
            column.and_then(|column| cells.get(column)).map(|cell| tidy(cell)).unwrap_or_default()
        });
    let rack = (!rack.is_empty()).then(|| {
        if key(&rack).starts_with("rack") { rack.to_owned() } else { format!("rack {rack}") }
    });
    let unit = (!unit.is_empty()).then(|| format!("U{}", unit.trim_start_matches(['U', 'u'])));
    let location = (rack.is_some() || unit.is_some()).then_some(Location { rack, unit });
    PlannedEnd { device, port, guid: guid.parse().ok(), location }
}

/// Without what a spreadsheet adds: odd blanks, the apostrophe before text, the ".0" after a number.
fn tidy(cell: &str) -> String {
    let cell = cell.trim().trim_start_matches('\'');
    let whole = cell.strip_suffix(".0").filter(|number| number.parse::<u32>().is_ok());
    join(whole.unwrap_or(cell).split_whitespace(), " ")
}
