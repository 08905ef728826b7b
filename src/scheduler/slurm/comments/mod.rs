//! A person's comments inside the topologies that fabvet rewrites. Each is lifted from the previous
//! file with the line that it belongs to, and put back at that line of the new one.

mod own;
mod place;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::deployed::{self, Kind};
use super::{File, MANAGED, NOT_CHECKED, SWITCHES};
use own::is_comment_or_blank;
pub use own::own_lines;
pub use place::Named;
use place::{Place, places};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comments {
    by_place: BTreeMap<Place, Around>,
}

/// The comments of one line, each from its `#`.
#[derive(Clone, Debug, Default, PartialEq)]
struct Around {
    above: Vec<String>,
    beside: Vec<String>,
    below: Vec<String>,
}

/// The previous file.
pub struct Source<'a> {
    pub text: &'a str,
    pub conf: bool,
    /// The indexes of the lines of fabvet's header.
    pub header: Range<usize>,
    pub topologies: &'a [Named<'a>],
    /// The names of the topologies that fabvet wrote, as against those that it now adopts.
    pub managed: &'a [String],
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The comment at the end of a line. In YAML it follows a blank, and is outside quotes.
fn beside(line: &str, conf: bool) -> Option<&str> {
    let mut quote = None;
    let mut before = ' ';
    for (offset, c) in line.char_indices() {
        match (c, quote) {
            ('#', None) if conf || before.is_whitespace() => {
                return Some(line[offset..].trim_end());
            }
            ('"' | '\'', None) if !conf && !before.is_alphanumeric() => quote = Some(c),
            (_, Some(open)) if c == open && before != '\\' => quote = None,
            _ => {}
        }
        before = c;
    }
    None
}

impl Source<'_> {
    /// The topologies whose switches an earlier release named in bare lists.
    fn trees_with_bare_names(&self) -> BTreeSet<&str> {
        if self.text.contains(&format!("# {SWITCHES}")) {
            return BTreeSet::new();
        }
        let trees = self.topologies.iter().filter(|(layout, _)| layout.kind == Kind::Tree);
        let names = trees.filter_map(|(_, name)| *name);
        names.filter(|name| self.managed.iter().any(|managed| managed == name)).collect()
    }
}

impl Comments {
    pub fn lift(source: &Source) -> Self {
        let lines: Vec<_> = source.text.lines().collect();
        let own = own_lines(lines.iter().copied());
        let places = places(&lines, source.topologies);
        let with_bare_names = source.trees_with_bare_names();
        let margin = source
            .topologies
            .first()
            .and_then(|(first, _)| lines.get(first.line.checked_sub(1)?).map(|line| indent(line)));
        let mut comments = Self::default();
        let mut last: Option<&Place> = None;
        let mut waiting = Vec::new();
        let mut is_unchecked = false;
        for index in (0..=lines.len()).filter(|index| !source.header.contains(index)) {
            let line = lines.get(index);
            if let Some(line) = line.filter(|line| is_comment_or_blank(line)) {
                is_unchecked |= own[index].strip_prefix("# ") == Some(NOT_CHECKED);
                waiting.extend((own[index] == "#" && !line.trim().is_empty()).then_some(*line));
                continue;
            }
            let place = places.get(index).and_then(Option::as_ref);
            let inside = place.filter(|it| source.conf || it.group.is_some() || it.key.is_some());
            if inside.is_none() && !source.conf {
                // Those at the margin stand between topologies, and are kept as text.
                while waiting.pop_if(|comment| Some(indent(comment)) <= margin).is_some() {}
            }
            if let Some(Place { topology, group: Some(_), key: None }) = inside
                && with_bare_names.contains(topology.as_str())
                && !is_unchecked
                // A topology.conf had no list above a switch that was not checked.
                && let Some(list) = own::bare_switch_names(&waiting, 1 + usize::from(source.conf))
            {
                waiting.remove(list);
            }
            let depth = line.map_or(0, |line| indent(line));
            let deeper = waiting.iter().take_while(|it| !source.conf && indent(it) > depth).count();
            if let Some(last) = last {
                let below = if inside.is_some() { deeper } else { waiting.len() };
                comments.add(last, |around| &mut around.below, waiting.drain(..below));
            }
            if let Some(place) = inside {
                comments.add(place, |around| &mut around.above, waiting.drain(..));
            }
            if let Some((place, line)) = place.zip(line) {
                comments.add(place, |around| &mut around.beside, beside(line, source.conf));
            }
            waiting.clear();
            is_unchecked = false;
            last = place;
        }
        comments
    }

    fn add<'a>(
        &mut self,
        place: &Place,
        side: fn(&mut Around) -> &mut Vec<String>,
        comments: impl IntoIterator<Item = &'a str>,
    ) {
        for comment in comments {
            side(self.by_place.entry(place.clone()).or_default()).push(comment.trim().to_owned());
        }
    }

    /// The new text, with the comments in it. One whose line is gone goes above its block or
    /// switch. Where that is gone too, it goes to the end of the file.
    pub fn put_back(&self, text: String, file: &File, conf: bool) -> String {
        if self.by_place.is_empty() {
            return text;
        }
        let Ok(read) = deployed::read(text.as_bytes(), conf) else { return text };
        let names = file.topologies.iter().map(|it| (!it.body.is_foreign()).then_some(&*it.name));
        let topologies: Vec<_> = read.topologies.iter().zip(names).collect();
        let lines: Vec<_> = text.lines().collect();
        let places = places(&lines, &topologies);
        let mut by_place = self.moved_to(&places.iter().flatten().collect());

        let mut new = String::new();
        let mut own: Vec<&str> = Vec::new();
        for (line, place) in lines.into_iter().zip(&places) {
            if is_comment_or_blank(line) && !line.starts_with(MANAGED) {
                own.push(line);
                continue;
            }
            let around = place.as_ref().and_then(|place| by_place.remove(place));
            write_around(&mut new, around.unwrap_or_default(), &own, line, conf);
            own.clear();
        }
        write_comments(&mut new, 0, own);
        for (Place { topology, group, .. }, around) in by_place {
            let name = group.unwrap_or(topology).escape_debug().to_string();
            write_comments(&mut new, 0, [format!("# These were on {name}, which is gone:")]);
            write_comments(&mut new, 0, around.into_lines());
        }
        new
    }

    /// Those whose line is not among these go above the line that opens its group or topology.
    fn moved_to(&self, written: &BTreeSet<&Place>) -> BTreeMap<Place, Around> {
        let mut moved = BTreeMap::<_, Around>::new();
        for (place, around) in self.by_place.clone() {
            if written.contains(&place) {
                moved.insert(place, around);
            } else {
                moved.entry(place.opening()).or_default().above.extend(around.into_lines());
            }
        }
        moved
    }
}

impl Around {
    fn into_lines(self) -> impl Iterator<Item = String> {
        self.above.into_iter().chain(self.beside).chain(self.below)
    }
}

/// A person's comments go above fabvet's own, which stay next to their line.
fn write_around(text: &mut String, mut around: Around, own: &[&str], line: &str, conf: bool) {
    // An earlier release's bare list of switches is known for sure once they are read again.
    let names = own.iter().find_map(|own| own.trim().strip_prefix("# ")?.strip_prefix(SWITCHES));
    around.above.retain(|comment| names.is_none() || comment.strip_prefix("# ") != names);
    write_comments(text, indent(line), around.above);
    write_comments(text, 0, own);
    *text += line;
    for comment in &around.beside {
        text.extend([" ", comment]);
    }
    *text += "\n";
    let keys_indent = if conf { 0 } else { line.len() - line.trim_start_matches([' ', '-']).len() };
    write_comments(text, keys_indent, around.below);
}

fn write_comments(text: &mut String, indent: usize, lines: impl IntoIterator<Item: AsRef<str>>) {
    for line in lines {
        text.extend([&" ".repeat(indent), line.as_ref(), "\n"]);
    }
}
