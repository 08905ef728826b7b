//! Cabling plans: UFM's NDT, and NVIDIA's point-to-point sheet, as CSV or XLSX.

use std::collections::BTreeMap;
use std::io::Cursor;

use calamine::{DataType, Reader, Xlsx};

use crate::model::cabling::{PlannedCable, PlannedEnd};
use crate::model::text::{Flaw, key};

const MOST_ROWS: usize = 2_000_000;
const MOST_COLUMNS: usize = 256;
/// Of a workbook's parts, unpacked.
const MOST_BYTES: u64 = 512 << 20;

/// A row's number, and its cells.
type Row = (usize, Vec<String>);

/// For each end: its device, port, GUID, rack and U. The headings repeat, so order tells the ends apart.
type Columns = [[Option<usize>; 5]; 2];

fn columns(cells: &[String]) -> Option<Columns> {
    let role = |cell: &String| {
        let name = key(cell.rsplit(':').next().unwrap_or_default());
        let ends = |words: &[&str]| words.iter().any(|word| name.ends_with(word));
        let is_unit =
            ["u", "uheight", "au", "zu", "ru", "sourceu", "destinationu"].contains(&&*name);
        [
            ends(&["device", "name"]) && !name.contains("rack") && !name.contains("port"),
            ends(&["port", "portname"]),
            ends(&["guid"]),
            ends(&["rack"]),
            is_unit,
        ]
        .iter()
        .position(|is| *is)
    };
    let nth = |wanted, end| {
        cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| role(cell) == Some(wanted))
            .map(|(column, _)| column)
            .nth(end)
    };
    let mut found = [0, 1].map(|end| [0, 1, 2, 3, 4].map(|wanted| nth(wanted, end)));
    // NVIDIA's manual heads the second U "Name" too, so the name nearest its port is the device.
    let between = found[0][1].zip(found[1][1]).map_or(0..0, |(first, second)| first..second);
    found[1][0] = between.rev().find(|&column| role(&cells[column]) == Some(0)).or(found[1][0]);
    (found[1][0].is_some() && found[1][1].is_some()).then_some(found)
}

pub fn read(bytes: Vec<u8>) -> Result<Vec<PlannedCable>, Flaw> {
    let sheets = if bytes.starts_with(b"PK\x03\x04") {
        workbook(bytes)?
    } else {
        vec![delimited(&super::text::decode(bytes))?]
    };
    let (mut cables, mut any_header) = (Vec::new(), false);
    for rows in sheets {
        let mut layout = None;
        for (line, cells) in rows {
            if let Some(found) = columns(&cells) {
                (layout, any_header) = (Some(found), true);
            } else if let Some(layout) =
                layout.filter(|_| !cells.first().is_some_and(|cell| cell.starts_with('#')))
            {
                let ends = layout.map(|columns| {
                    end(columns.map(|column| {
                        column
                            .and_then(|column| cells.get(column))
                            .map_or("", |cell| cell.trim_start_matches('\''))
                    }))
                });
                // A title or a note fills one cell.
                let filled = ends
                    .iter()
                    .flat_map(|end| [&end.device, &end.port])
                    .filter(|cell| !cell.is_empty())
                    .count();
                cables.extend((filled > 1).then_some(PlannedCable { line, ends }));
            }
        }
    }
    match (any_header, cables.is_empty()) {
        (false, _) => Err(Flaw::new(
            1,
            "no header row: a plan has StartDevice,StartPort,EndDevice,EndPort, or a Name and a Port for each end",
        )),
        (_, true) => Err(Flaw::new(1, "the plan lists no cable")),
        _ => Ok(cables),
    }
}

fn end([device, port, guid, rack, unit]: [&str; 5]) -> PlannedEnd {
    let rack = (!rack.is_empty()).then(|| {
        if key(rack).starts_with("rack") { rack.to_owned() } else { format!("rack {rack}") }
    });
    let unit = (!unit.is_empty()).then(|| format!("U{}", unit.trim_start_matches(['U', 'u'])));
    let location = rack.into_iter().chain(unit).reduce(|rack, unit| format!("{rack}, {unit}"));
    PlannedEnd {
        device: device.to_owned(),
        port: port.to_owned(),
        guid: guid.parse().ok(),
        location,
    }
}

fn too_many(line: usize) -> Flaw {
    Flaw::new(line, format!("the plan is over the limit of {MOST_ROWS} rows"))
}

/// The separator is the one that gives a header.
fn delimited(text: &str) -> Result<Vec<Row>, Flaw> {
    let rows = |separator| {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        // A record's position is that of any empty lines before it.
        let line = |position: &csv::Position| {
            position.line() as usize
                + text
                    .as_bytes()
                    .iter()
                    .skip(position.byte() as usize)
                    .take_while(|byte| **byte == b'\n')
                    .count()
        };
        reader.into_records().flatten().map(move |record| {
            (
                record.position().map_or(0, line),
                Vec::from_iter(record.iter().take(MOST_COLUMNS).map(String::from)),
            )
        })
    };
    if text.lines().count() > MOST_ROWS {
        return Err(too_many(MOST_ROWS));
    }
    let separator = b",;\t|"
        .iter()
        .find(|&&separator| rows(separator).take(1000).any(|(_, cells)| columns(&cells).is_some()));
    Ok(separator.map(|&separator| rows(separator).collect()).unwrap_or_default())
}

/// Cell by cell, since one far cell would make a whole sheet's grid huge.
fn workbook(bytes: Vec<u8>) -> Result<Vec<Vec<Row>>, Flaw> {
    let damaged = |error: &dyn std::fmt::Display| {
        Flaw::new(1, format!("the workbook is cut off, damaged or no XLSX: {error}"))
    };
    let mut archive = zip::ZipArchive::new(Cursor::new(&bytes)).map_err(|error| damaged(&error))?;
    let mut room = MOST_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(|error| damaged(&error))?;
        let size = std::io::copy(&mut std::io::Read::take(part, room + 1), &mut std::io::sink())
            .map_err(|error| damaged(&error))?;
        room = room.checked_sub(size).ok_or_else(|| {
            Flaw::new(
                1,
                format!("unpacked, the workbook is over the limit of {} MiB", MOST_BYTES >> 20),
            )
        })?;
    }
    let mut book = Xlsx::new(Cursor::new(&bytes)).map_err(|error| damaged(&error))?;
    let (mut sheets, mut count) = (Vec::new(), 0);
    for name in book.sheet_names() {
        let (Ok(mut reader), mut rows) =
            (book.worksheet_cells_reader(&name), BTreeMap::<usize, Vec<String>>::new())
        else {
            continue;
        };
        while let Some(cell) = reader.next_cell().map_err(|error| damaged(&error))? {
            let (line, column) =
                (cell.get_position().0 as usize + 1, cell.get_position().1 as usize);
            let Some(text) = cell.get_value().as_string().filter(|_| column < MOST_COLUMNS) else {
                continue;
            };
            let cells = rows.entry(line).or_default();
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = text.trim().to_owned();
            if count + rows.len() > MOST_ROWS {
                return Err(too_many(line));
            }
        }
        count += rows.len();
        sheets.push(rows.into_iter().collect());
    }
    Ok(sheets)
}
