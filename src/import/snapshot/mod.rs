//! fabvet's own snapshots.

mod stream;

use serde::Deserialize;

use crate::model::VERSION;
use crate::model::snapshot::{SCHEMA, Snapshot};
use crate::model::text::{ParseError, line_at};
pub use stream::{can_be_streamed, read_stream};

pub fn recognises(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// By its start alone, since a snapshot can be large.
pub fn is_ours(text: &str) -> bool {
    recognises(text) && text.as_bytes().windows(8).take(200).any(|word| word == b"\"fabvet.")
}

pub fn read(text: &str) -> Result<Snapshot, ParseError> {
    #[derive(Deserialize)]
    struct Head {
        schema: Option<String>,
    }

    let whole = serde_json::from_str::<Snapshot>(text);
    // Another format is refused by its name, not by the first field that differs.
    let schema = match &whole {
        Ok(snapshot) => Some(snapshot.schema.clone()),
        Err(_) => serde_json::from_str::<Head>(text).map_err(parse_error)?.schema,
    };
    let cause = match schema.as_deref() {
        Some(SCHEMA) => return whole.map_err(parse_error),
        Some(other) if other.starts_with("fabvet.snapshot/") => {
            format!(
                "the format {other} is newer than fabvet {VERSION}, which reads {SCHEMA}; upgrade fabvet"
            )
        }
        Some(other) => format!("this is {other}, not a snapshot; `fabvet collect` writes one"),
        None => "unrecognised JSON: it is not a fabvet snapshot".to_owned(),
    };
    Err(ParseError::new(line_at(text, text.find("\"schema\"").unwrap_or(0)), cause))
}

fn parse_error(error: serde_json::Error) -> ParseError {
    parse_error_after(0, error)
}

fn parse_error_after(columns: usize, error: serde_json::Error) -> ParseError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let cause = if error.is_eof() { "the snapshot is cut off" } else { cause };
    ParseError::new(error.line(), format!("{cause} (column {})", columns + error.column()))
}
