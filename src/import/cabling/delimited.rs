//! A plan's rows, from CSV.

use std::io::{self, BufRead, BufReader, Read};

use super::header::{self, Layout};
use super::{MOST_COLUMNS, MOST_ROWS, Plan, over};
use crate::import::text;
use crate::model::text::ParseError;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// A row of all of Excel's columns, each with a quoted nothing, is shorter.
const LONGEST_EMPTY_ROW: u64 = 1 << 16;

/// Each empty row becomes an empty line as it is read. Excel saves a million once a column is formatted.
pub fn text_of(source: impl Read) -> io::Result<String> {
    let mut source = BufReader::new(text::utf8(source));
    let mut kept = Vec::new();
    loop {
        let start = kept.len();
        if source.by_ref().take(LONGEST_EMPTY_ROW).read_until(b'\n', &mut kept)? == 0 {
            return text::plain(kept);
        }
        let is_whole =
            kept[..start].last().is_none_or(|byte| *byte == b'\n') && kept.ends_with(b"\n");
        if is_whole && is_empty(&kept[start..]) {
            kept.truncate(start);
            kept.push(b'\n');
        }
    }
}

fn is_empty(line: &[u8]) -> bool {
    let mut cells = line.split(|byte| SEPARATORS.contains(byte));
    cells.all(|cell| matches!(cell.trim_ascii(), b"" | b"\"\""))
}

/// The separator is the one that gives a header. With none there are no rows.
pub fn read(mut text: String, plan: &mut Plan) -> Result<(), ParseError> {
    if let Some((index, _)) = text.lines().enumerate().filter(|it| !it.1.is_empty()).nth(MOST_ROWS)
    {
        return Err(over(index + 1, format!("{MOST_ROWS} rows")));
    }
    let found = SEPARATORS.map(char::from).into_iter().find_map(|separator| {
        let layout =
            records(&text, separator).take(1000).find_map(|(_, cells)| header::layout(&cells));
        Some((separator, layout?))
    });
    let Some((separator, layout)) = found else { return Ok(()) };
    // A quote that is open at the end of the file swallows this row, and so shows like any other.
    let last_row = format!("\n{}", format!("0{separator}").repeat(MOST_COLUMNS));
    text.reserve_exact(last_row.len());
    text += &last_row;
    let mut rows = records(&text, separator).peekable();
    while let Some((line, cells)) = rows.next() {
        if cells.iter().any(|cell| holds_rows(cell, separator, &layout)) {
            let cause =
                "a quote (\") opens a cell in this row and is not closed; close or remove it";
            return Err(ParseError::new(line, cause));
        }
        if rows.peek().is_some() {
            plan.add(line, &cells)?;
        }
    }
    Ok(())
}

/// A note may have several lines, but none with a number in both of the columns for ports.
fn holds_rows(cell: &str, separator: char, layout: &Layout) -> bool {
    cell.lines().skip(1).any(|line| {
        let mut ports = layout.iter().map(|end| line.split(separator).nth(end.port));
        ports.all(|port| port.is_some_and(|port| port.contains(|c: char| c.is_ascii_digit())))
    })
}

/// Each row's number, and its cells.
fn records(text: &str, separator: char) -> impl Iterator<Item = (usize, Vec<String>)> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator as u8)
        .from_reader(text.as_bytes());
    reader.into_records().flatten().map(move |record| {
        // A record's position is that of any empty lines before it.
        let line = record.position().map_or(0, |position| {
            let rest = text.as_bytes().iter().skip(position.byte() as usize);
            position.line() as usize + rest.take_while(|byte| **byte == b'\n').count()
        });
        let cells = record.iter().take(MOST_COLUMNS).map(|cell| cell.trim_matches([' ', '\t']));
        (line, cells.map(String::from).collect())
    })
}
