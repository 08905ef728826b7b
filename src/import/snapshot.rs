//! fabvet's own snapshots.

use std::io::{self, BufReader, Read};

use serde::Deserialize;

use crate::model::VERSION;
use crate::model::snapshot::{Reading, SCHEMA, Snapshot};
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

/// Holds only the readings, and never the text, which can be a gigabyte. JSON parses twice as fast
/// from memory as from a reader, so the readings, which are most of it, are taken window by window.
pub fn read_stream(mut source: impl Read) -> io::Result<Result<Snapshot, Flaw>> {
    const WINDOW: u64 = 1 << 18;
    const OPENING: &[u8] = b"\"readings\":[";
    let mut window = Vec::new();
    source.by_ref().take(WINDOW).read_to_end(&mut window)?;
    let opening = window.windows(OPENING.len()).take(200).position(|word| word == OPENING);
    let head = Vec::from_iter(window.drain(..opening.map_or(0, |start| start + OPENING.len())));
    let mut readings = Vec::new();
    let mut bytes_taken = 0;
    // Line numbers stay right, since no line's end is taken out.
    while opening.is_some() && !window.contains(&b'\n') {
        let taken = take_readings(&window, &mut readings);
        window.drain(..taken);
        bytes_taken += taken;
        if taken == 0 || source.by_ref().take(WINDOW).read_to_end(&mut window)? == 0 {
            break;
        }
    }
    let rest = BufReader::new(head.as_slice().chain(&window[..]).chain(source));
    match serde_json::from_reader::<_, Snapshot>(rest) {
        Ok(mut snapshot) => {
            readings.append(&mut snapshot.readings);
            Ok(Ok(Snapshot { readings, ..snapshot }))
        }
        Err(error) if error.is_io() => Err(error.into()),
        Err(error) if error.line() == 1 => Ok(Err(flaw_after(bytes_taken, error))),
        Err(error) => Ok(Err(flaw(error))),
    }
}

/// Takes each whole reading that a comma follows, and gives how many bytes they were.
fn take_readings(text: &[u8], readings: &mut Vec<Reading>) -> usize {
    let mut taken = 0;
    loop {
        let mut values = serde_json::Deserializer::from_slice(&text[taken..]).into_iter();
        let Some(Ok(reading)) = values.next() else { return taken };
        let end = taken + values.byte_offset();
        if !text[end..].starts_with(b",{") {
            return taken;
        }
        readings.push(reading);
        taken = end + 1;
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
    flaw_after(0, error)
}

fn flaw_after(columns: usize, error: serde_json::Error) -> Flaw {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let cause = if error.is_eof() { "the snapshot is cut off" } else { cause };
    Flaw::new(error.line(), format!("{cause} (column {})", columns + error.column()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::snapshot::Source;

    #[test]
    fn a_stream_gives_what_the_whole_text_gives_whether_sound_cut_or_damaged() {
        let reading = |n| Reading::new(format!("node{n}").parse().unwrap(), Source::Sysfs);
        let readings = (0..9000).map(reading).collect();
        let text = serde_json::to_string(&Snapshot { readings, ..Snapshot::default() }).unwrap();
        let middle = r#"{"node":"node5000""#;
        for text in [
            text.clone(),
            text[..text.len() / 2].to_owned(),
            text.replace(middle, r#"{"node":5000"#),
            text.replace(middle, &format!("\n{middle}")),
            text.replace(middle, "\n]"),
        ] {
            let whole = read(&text).map(|it| it.readings).map_err(|flaw| flaw.line);
            let streamed = read_stream(text.as_bytes()).unwrap();
            assert_eq!(streamed.map(|it| it.readings).map_err(|flaw| flaw.line), whole);
        }
    }
}
