//! A plan's rows, from each visible sheet of a workbook.

use std::io::{self, Cursor, Read};

use calamine::{DataRef, DataType, Reader, SheetVisible, Xlsx};

use super::{MOST_COLUMNS, Plan};
use crate::model::text::ParseError;

/// Of all its parts, unpacked. A million formatted, empty rows of 40 columns take 900 MB.
const MOST_BYTES: u64 = 1 << 30;
/// Of the table of its texts, which unlike a sheet is held whole.
const MOST_SHARED_BYTES: u64 = 128 << 20;

fn damaged(error: impl std::fmt::Display) -> ParseError {
    ParseError::new(1, format!("the workbook is cut off, damaged or not XLSX: {error}"))
}

/// The sizes that a zip file states can be wrong, so each part is unpacked.
fn check_size(bytes: &[u8]) -> Result<(), ParseError> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut room = MOST_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let is_shared = part.name_raw().to_ascii_lowercase().ends_with(b"sharedstrings.xml");
        let (most, limit, what) = match is_shared && MOST_SHARED_BYTES < room {
            true => (MOST_SHARED_BYTES, MOST_SHARED_BYTES, "the workbook's table of texts"),
            false => (room, MOST_BYTES, "the workbook"),
        };
        let size = io::copy(&mut part.take(most + 1), &mut io::sink()).map_err(damaged)?;
        if size > most {
            let cause = format!("unpacked, {what} is over the limit of {} MiB", limit >> 20);
            return Err(ParseError::new(1, cause));
        }
        room -= size;
    }
    Ok(())
}

/// Cell by cell, since one far cell would make a whole sheet's grid huge.
pub fn read(bytes: &[u8], plan: &mut Plan) -> Result<(), ParseError> {
    check_size(bytes)?;
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    // People hide the plan's earlier versions.
    let visible = book.sheets_metadata().iter().filter(|it| it.visible == SheetVisible::Visible);
    for name in Vec::from_iter(visible.map(|sheet| sheet.name.clone())) {
        let Ok(mut reader) = book.worksheet_cells_reader(&name) else { continue };
        plan.start_sheet();
        let mut line = 0;
        let mut cells = Vec::new();
        while let Some(cell) = reader.next_cell().map_err(damaged)? {
            let (row, column) = cell.get_position();
            let column = column as usize;
            let Some(text) = text_of(cell.get_value()) else { continue };
            if row as usize + 1 != line {
                plan.add(line, &cells)?;
                cells.clear();
                line = row as usize + 1;
            }
            plan.count_text(line, text.len())?;
            if column < MOST_COLUMNS {
                cells.resize(cells.len().max(column + 1), String::new());
                text.trim().clone_into(&mut cells[column]);
            }
        }
        plan.add(line, &cells)?;
    }
    Ok(())
}

fn text_of(cell: &DataRef) -> Option<String> {
    match cell {
        DataRef::DateTime(date) => {
            // Beyond Excel's last day, the reader's arithmetic overflows.
            let is_date = (0.0..3e6).contains(&date.as_f64());
            let (year, month, day, ..) = is_date.then(|| date.to_ymd_hms_milli())?;
            Some(format!("{year}-{month:02}-{day:02}"))
        }
        DataRef::DateTimeIso(date) => Some(date.clone()),
        _ => cell.as_string(),
    }
}
