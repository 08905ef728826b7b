//! Reads a snapshot without holding its text, which can be a gigabyte.
//!
//! JSON parses twice as fast from memory as from a reader. So the items of the long lists are parsed
//! out of a moving window, and the text that is left is parsed at the end. Whatever is unusual or
//! damaged stays in that text, so the last parse alone decides what is an error.

use std::io::{self, BufRead, Read};

use serde::de::{DeserializeOwned, IgnoredAny};

use super::parse_error_after;
use crate::model::snapshot::{SCHEMA, Snapshot};
use crate::model::subnet::Subnet;
use crate::model::text::ParseError;

const WINDOW_BYTES: usize = 1 << 18;

/// Whether these first bytes are those of a snapshot just as this version writes it.
pub fn can_be_streamed(start: &[u8]) -> bool {
    start.starts_with(format!("{{\"schema\":\"{SCHEMA}\"").as_bytes())
}

pub fn read_stream(mut source: impl BufRead) -> io::Result<Result<Snapshot, ParseError>> {
    let mut stream = Stream::new(&mut source);
    let taken = stream.take_lists()?;
    let Stream { window, at, mut kept, cuts, .. } = stream;
    kept.push_str(&window[at..]);
    source.read_to_string(&mut kept)?;
    Ok(match serde_json::from_str::<Snapshot>(&kept) {
        Ok(rest) => Ok(put_back(taken, rest)),
        Err(error) => {
            let before = cuts.iter().filter(|cut| error.line() == 1 && cut.at <= error.column());
            Err(parse_error_after(before.map(|cut| cut.bytes).sum(), error))
        }
    })
}

/// What was taken out of a list came before what stayed in its text.
fn put_back(taken: Snapshot, mut whole: Snapshot) -> Snapshot {
    fn prepend<T>(mut first: Vec<T>, list: &mut Vec<T>) {
        first.append(list);
        *list = first;
    }
    prepend(taken.readings, &mut whole.readings);
    prepend(taken.probes, &mut whole.probes);
    prepend(taken.copies, &mut whole.copies);
    for (taken, whole) in taken.subnets.into_iter().zip(whole.subnets.iter_mut()) {
        prepend(taken.devices, &mut whole.devices);
        prepend(taken.links, &mut whole.links);
        if let Some((taken, whole)) = taken.routes.zip(whole.routes.as_mut()) {
            prepend(taken.tables, &mut whole.tables);
        }
    }
    whole
}

/// Where items were taken out of the text, so that an error can name its column in the file.
struct Cut {
    at: usize,
    bytes: usize,
}

struct Stream<'a> {
    source: &'a mut dyn BufRead,
    window: String,
    /// What comes before this place in the window is used up.
    at: usize,
    /// The text so far, without the items that were taken.
    kept: String,
    cuts: Vec<Cut>,
}

impl<'a> Stream<'a> {
    fn new(source: &'a mut dyn BufRead) -> Self {
        Self { source, window: String::new(), at: 0, kept: String::new(), cuts: Vec::new() }
    }

    fn ahead(&self) -> &str {
        &self.window[self.at..]
    }

    /// At least doubles what is ahead, so that a long item is not parsed too often. False at the source's end.
    fn read_more(&mut self) -> io::Result<bool> {
        self.window.drain(..self.at);
        self.at = 0;
        let more = self.window.len().max(WINDOW_BYTES);
        self.window.shrink_to(2 * more);
        let mut bytes = Vec::with_capacity(more);
        self.source.take(more as u64).read_to_end(&mut bytes)?;
        // So that no character is cut in two.
        self.source.read_until(b'"', &mut bytes)?;
        Ok(bytes.as_slice().read_to_string(&mut self.window)? > 0)
    }

    /// The next value and its length. None if it is damaged, or holds the end of a line.
    fn peek<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, usize)>> {
        // Those who call this look at the two bytes after the value.
        const MARGIN: usize = 2;
        loop {
            let text = self.ahead();
            let mut values = serde_json::Deserializer::from_str(text).into_iter();
            match values.next() {
                Some(Ok(value)) if values.byte_offset() + MARGIN <= text.len() => {
                    let length = values.byte_offset();
                    let is_one_line = !text[..length].contains('\n');
                    return Ok(is_one_line.then_some((value, length)));
                }
                Some(Err(error)) if !error.is_eof() && error.column() < text.len() => {
                    return Ok(None);
                }
                _ if !self.read_more()? => return Ok(None),
                _ => {}
            }
        }
    }

    fn keep(&mut self, length: usize) {
        self.kept.push_str(&self.window[self.at..][..length]);
        self.at += length;
    }

    fn keep_if(&mut self, mark: char) -> bool {
        let is_next = self.ahead().starts_with(mark);
        self.keep(usize::from(is_next));
        is_next
    }

    fn keep_value<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some((value, length)) = self.peek()? else { return Ok(None) };
        self.keep(length);
        Ok(Some(value))
    }

    /// Whether it reached the list's end.
    fn take_list<T: DeserializeOwned>(&mut self, items: &mut Vec<T>) -> io::Result<bool> {
        if !self.keep_if('[') {
            return Ok(false);
        }
        let mut cut = Cut { at: self.kept.len(), bytes: 0 };
        while let Some((item, length)) = self.peek()? {
            let length = match self.ahead().as_bytes()[length..] {
                [b',', b'{', ..] => length + 1,
                [b']', ..] => length,
                _ => break,
            };
            items.push(item);
            self.at += length;
            cut.bytes += length;
        }
        self.cuts.push(cut);
        Ok(self.keep_if(']'))
    }

    /// Gives `take` each field of an object, up to the first that is not as fabvet writes it.
    /// Whether it reached the object's end.
    fn take_fields(
        &mut self,
        mut take: impl FnMut(&mut Self, &str) -> io::Result<bool>,
    ) -> io::Result<bool> {
        let mut goes_on = self.keep_if('{');
        while goes_on
            && let Some(field) = self.keep_value::<String>()?
            && self.keep_if(':')
            && take(self, &field)?
        {
            if self.keep_if('}') {
                return Ok(true);
            }
            goes_on = self.keep_if(',');
        }
        Ok(false)
    }

    fn pass_over(&mut self) -> io::Result<bool> {
        Ok(self.keep_value::<IgnoredAny>()?.is_some())
    }

    /// One sweep can be 100 MB, so each stays in the text and only its own lists are taken.
    fn take_subnets(&mut self, subnets: &mut Vec<Subnet>) -> io::Result<bool> {
        let mut goes_on = self.keep_if('[');
        while goes_on && self.ahead().starts_with('{') {
            let mut subnet = Subnet::default();
            let is_whole = self.take_fields(|stream, field| match field {
                "devices" => stream.take_list(&mut subnet.devices),
                "links" => stream.take_list(&mut subnet.links),
                "routes" => stream.take_fields(|stream, field| match field {
                    "tables" => stream.take_list(&mut subnet.routes.get_or_insert_default().tables),
                    _ => stream.pass_over(),
                }),
                _ => stream.pass_over(),
            })?;
            subnets.push(subnet);
            if !is_whole {
                return Ok(false);
            }
            goes_on = self.keep_if(',');
        }
        Ok(self.keep_if(']'))
    }

    fn take_lists(&mut self) -> io::Result<Snapshot> {
        let mut taken = Snapshot::default();
        self.read_more()?;
        self.take_fields(|stream, field| match field {
            "readings" => stream.take_list(&mut taken.readings),
            "subnets" => stream.take_subnets(&mut taken.subnets),
            "probes" => stream.take_list(&mut taken.probes),
            "copies" => stream.take_list(&mut taken.copies),
            _ => stream.pass_over(),
        })?;
        Ok(taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::routes::{Routes, Table};
    use crate::model::snapshot::{Reading, Source};

    #[track_caller]
    fn is_read_as_a_whole_text_is(text: &str) {
        let streamed = read_stream(text.as_bytes()).unwrap().map_err(|it| (it.line, it.cause));
        let whole = serde_json::from_str::<Snapshot>(text).map_err(super::super::parse_error);
        let whole = whole.map_err(|it| (it.line, it.cause));
        assert_eq!(streamed.as_ref().err(), whole.as_ref().err());
        assert!(streamed == whole);
    }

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
            text.replace(middle, r#"{"node":"node5000","note":[[1, 2],{"probes":[3]}]"#),
            text.replace(r#""simulated":false"#, r#""simulated":0"#),
            text.replace(r#""probes":[]"#, r#""readings":[]"#),
            text.replace(r#"}],"subnets""#, r#"},],"subnets""#),
            text.replace(r#""interrupted":false"#, r#""interrupted":7"#),
            format!("{text}{text}"),
        ] {
            is_read_as_a_whole_text_is(&text);
        }
    }

    /// Two sweeps with routes, and probes.
    fn of_a_bringup() -> Snapshot {
        let packed = include_bytes!("../../../tests/format-1/snapshot.json.gz");
        let text = io::read_to_string(flate2::read::GzDecoder::new(&packed[..])).unwrap();
        let mut snapshot = super::super::read(&text).unwrap();
        assert_eq!(snapshot.subnets.len(), 2);
        for subnet in snapshot.subnets.iter_mut() {
            let tables = subnet.devices.iter().map(|device| Table::unread(device.guid)).collect();
            subnet.routes = Some(Routes { tables, ..Routes::default() });
        }
        snapshot
    }

    #[test]
    fn every_long_list_is_taken_out_of_the_text() {
        let mut snapshot = of_a_bringup();
        // One item that is longer than the window.
        snapshot.subnets[0].devices[1].description = "€".repeat(2 * WINDOW_BYTES);
        let text = serde_json::to_string(&snapshot).unwrap();
        is_read_as_a_whole_text_is(&text);
        let mut source = text.as_bytes();
        let mut stream = Stream::new(&mut source);
        stream.take_lists().unwrap();
        for (list, times) in
            [("readings", 1), ("probes", 1), ("devices", 2), ("links", 2), ("tables", 2)]
        {
            assert_eq!(stream.kept.matches(&format!("\"{list}\":[]")).count(), times, "{list}");
        }
    }

    #[test]
    fn a_change_anywhere_in_a_sweep_gives_what_the_whole_text_gives() {
        let mut subnets = of_a_bringup().subnets;
        for subnet in subnets.iter_mut() {
            subnet.devices.truncate(2);
            for device in &mut subnet.devices {
                device.ports.clear();
            }
            subnet.links.truncate(2);
            if let Some(routes) = &mut subnet.routes {
                routes.tables.truncate(2);
            }
        }
        let text = serde_json::to_string(&Snapshot { subnets, ..Snapshot::default() }).unwrap();
        for (at, mark) in text.match_indices(['{', '}', '[', ']', ',', ':']) {
            let (before, after) = (&text[..at], &text[at + 1..]);
            is_read_as_a_whole_text_is(before);
            for new in ["", &format!(" {mark}"), &format!("{mark}\n"), &mark.repeat(2)] {
                is_read_as_a_whole_text_is(&format!("{before}{new}{after}"));
            }
        }
    }
}
