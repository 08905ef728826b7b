//! fabvet's own snapshots.

use std::io::{self, BufReader, Read};

use serde::Deserialize;

use crate::model::VERSION;
use crate::model::snapshot::{SCHEMA, Snapshot};
use crate::model::text::{Flaw, line_at};

pub fn recognises(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// By its start alone, since a snapshot can be large.
pub fn is_ours(text: &str) -> bool {
    recognises(text) && text.as_bytes().windows(8).take(200).any(|word| word == b"\"fabvet.")
}

/// Whether these first bytes are those of a snapshot just as this version writes it.
pub fn can_be_streamed(start: &[u8]) -> bool {
    start.starts_with(format!("{{\"schema\":\"{SCHEMA}\"").as_bytes())
}

/// Holds only the readings, and never the text, which can be a gigabyte.
pub fn read_stream(source: BufReader<impl Read>) -> io::Result<Result<Snapshot, Flaw>> {
    match serde_json::from_reader(source) {
        Err(error) if error.is_io() => Err(error.into()),
        parsed => Ok(parsed.map_err(flaw)),
    }
}

pub fn read(text: &str) -> Result<Snapshot, Flaw> {
    #[derive(Deserialize)]
    struct Head {
        schema: Option<String>,
    }

    let whole = serde_json::from_str::<Snapshot>(text);
    // Another format is refused by its name, not by the first field that differs.
    let schema = match &whole {
        Ok(snapshot) => Some(snapshot.schema.clone()),
        Err(_) => serde_json::from_str::<Head>(text).map_err(flaw)?.schema,
    };
    let cause = match schema.as_deref() {
        Some(SCHEMA) => return whole.map_err(flaw),
        Some(other) if other.starts_with("fabvet.snapshot/") => {
            format!(
                "the format {other} is newer than fabvet {VERSION}, which reads {SCHEMA}; upgrade fabvet"
            )
        }
        Some(other) => format!("this is {other}, not a snapshot; `fabvet collect` writes one"),
        None => "unrecognised JSON: it is no fabvet snapshot".to_owned(),
    };
    Err(Flaw::new(line_at(text, text.find("\"schema\"").unwrap_or(0)), cause))
}

fn flaw(error: serde_json::Error) -> Flaw {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let cause = if error.is_eof() { "the snapshot is cut off" } else { cause };
    Flaw::new(error.line(), format!("{cause} (column {})", error.column()))
}
