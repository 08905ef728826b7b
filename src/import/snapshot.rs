//! fabvet's own snapshots.

use std::io::{self, BufReader, Read};

use serde::Deserialize;

use crate::model::VERSION;
use crate::model::snapshot::{SCHEMA, Snapshot};
use crate::model::text::{ParseError, line_at};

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

/// Reads a snapshot without holding its text, which can be a gigabyte.
pub fn read_stream(mut source: impl Read) -> io::Result<Result<Snapshot, ParseError>> {
    // The parser takes single bytes, which are fast only from a `BufReader` that it owns. With
    // `dyn` it is compiled once for all sources.
    let source = BufReader::with_capacity(1 << 16, &mut source as &mut dyn Read);
    match serde_json::from_reader(source) {
        Err(error) if error.is_io() => Err(error.into()),
        parsed => Ok(parsed.map_err(parse_error)),
    }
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
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let cause = if error.is_eof() { "the snapshot is cut off" } else { cause };
    ParseError::new(error.line(), format!("{cause} (column {})", error.column()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::snapshot::{Reading, Source};

    const PACKED: &[u8] = include_bytes!("../../tests/format-1/snapshot.json.gz");

    fn of_nodes() -> String {
        let reading = |n| Reading::new(format!("node{n}").parse().unwrap(), Source::Sysfs);
        let readings = (0..9000).map(reading).collect();
        serde_json::to_string(&Snapshot { readings, ..Snapshot::default() }).unwrap()
    }

    #[test]
    fn a_stream_gives_what_the_whole_text_gives() {
        let bringup = io::read_to_string(flate2::read::GzDecoder::new(PACKED)).unwrap();
        let long = format!(r#"{{"note":"{}","node":"node5000""#, "€".repeat(1 << 18));
        for text in [bringup, of_nodes().replace(r#"{"node":"node5000""#, &long)] {
            assert!(can_be_streamed(text.as_bytes()));
            assert!(read_stream(text.as_bytes()).unwrap().unwrap() == read(&text).unwrap());
        }
    }

    #[test]
    fn a_damaged_stream_is_refused_with_the_cause_and_its_place() {
        let text = of_nodes();
        let middle = r#"{"node":"node5000""#;
        let at = text.find(middle).unwrap();
        for (damaged, line, cause) in [
            (text[..at].to_owned(), 1, format!("the snapshot is cut off (column {at})")),
            (text.replace(middle, "\n]"), 2, "trailing comma (column 1)".into()),
            (text.replace(middle, r#"{"node":5000"#), 1, "expected a string".into()),
            (text.replace(middle, r#"{"node":"a b""#), 1, "is not a node name".into()),
            (text.replace(r#""probes":[]"#, r#""readings":[]"#), 1, "duplicate field".into()),
            (text.repeat(2), 1, format!("trailing characters (column {})", text.len() + 1)),
        ] {
            let error = read_stream(damaged.as_bytes()).unwrap().err().unwrap();
            assert!(error.line == line && error.cause.contains(&cause), "{error}");
        }
    }

    #[test]
    fn a_source_that_fails_is_not_taken_for_a_damaged_snapshot() {
        let cut = flate2::read::GzDecoder::new(&PACKED[..PACKED.len() / 2]);
        assert!(read_stream(cut).is_err());
    }
}
