//! What `history` shows in a terminal and in a ticket.

use super::Section;
use super::layout::Page;
use crate::answers::history::{Bucket, DETAILED, EventRow, HistoryView, LinkRow, RankRow};
use crate::model::finding::PortName;
use crate::model::text::{join, plural};
use crate::past::nvlinks::Nvlink;
use crate::words::{self, moment};

const BARS: [char; 7] = ['▂', '▃', '▄', '▅', '▆', '▇', '█'];
const FEW_MEMBERS: usize = 3;
const FEW_EVENTS: usize = 40;

/// A bar for errors, each against the link's worst. `x` is a link-down with no errors.
pub fn sparkline(trend: &[Bucket]) -> String {
    let most = trend.iter().map(|bucket| bucket.errors).max().unwrap_or(0);
    let mark = |bucket: &Bucket| match bucket {
        Bucket { errors: 0, link_downs: 0, watched: true, .. } => '_',
        Bucket { errors: 0, link_downs: 0, watched: false, .. } => '?',
        Bucket { errors: 0, .. } => 'x',
        Bucket { errors, .. } => BARS[(*errors as f64 / most as f64 * 6.0).round() as usize],
    };
    trend.iter().map(mark).collect()
}

/// "420 CRC-bearing errors, 2 link-downs, on 3 occasions; climbing".
pub fn totals(link: &LinkRow) -> String {
    let counts = [
        (link.crc_errors, "CRC-bearing error"),
        (link.other_errors, "other error"),
        (link.link_downs, "link-down"),
        (link.excused_link_downs, "excused link-down"),
        (link.occasions, "occasion"),
    ];
    let mut parts =
        Vec::from_iter(counts.iter().filter(|it| it.0 > 0).map(|(n, noun)| plural(n, noun)));
    if let Some(count) = link.recoveries.filter(|count| *count > 0) {
        parts.insert(0, words::history::recoveries(count));
    }
    if parts.is_empty() {
        parts.push("no error was recorded".into());
    }
    let marks = [
        (link.repeat_offender, "repeat offender"),
        (link.climbing, "climbing"),
        (link.replaced, "replaced"),
    ];
    parts.extend(marks.iter().filter(|it| it.0).map(|(_, mark)| (*mark).to_owned()));
    join(parts, ", ")
}

fn times(link: &LinkRow) -> Option<String> {
    Some(format!("first {}, last {}", link.first.as_ref()?, link.last.as_ref()?))
}

fn event(event: &EventRow) -> String {
    let PortName { name, port, .. } = &event.port;
    let place = event.nvlink.as_ref().map_or_else(|| format!("{name}:{port}"), Nvlink::typed);
    format!("{}  {place}  {}", event.time, event.summary)
}

pub fn link_of<'a>(view: &'a HistoryView, row: &RankRow) -> Option<&'a LinkRow> {
    view.links.get(row.link?)
}

/// The NVLinks that a part's finding stands for.
pub fn members<'a>(view: &'a HistoryView, row: &RankRow) -> &'a [LinkRow] {
    view.links.get(row.members.clone()).unwrap_or_default()
}

/// What it has counted, when, and what that proves.
pub fn counts(link: &LinkRow) -> Vec<String> {
    let clean = link.clean.as_ref().map(|clean| clean.summary.clone());
    [Some(totals(link)), times(link), clean].into_iter().flatten().collect()
}

fn show_link(page: &mut Page, link: &LinkRow, indent: usize) {
    if !link.trend.is_empty() {
        page.line(indent, sparkline(&link.trend));
    }
    for text in counts(link) {
        page.paragraph(indent, text);
    }
}

pub fn show(page: &mut Page, view: &HistoryView, verbose: bool) {
    if !view.ranking.is_empty() {
        page.heading("Links, worst first");
        page.line(2, "_ quiet   ? not looked at   x link-down   ▂▅█ errors");
    }
    let shown = if verbose { usize::MAX } else { DETAILED };
    for (rank, row) in (1..).zip(view.ranking.iter().take(shown)) {
        page.gap();
        page.line(2, format!("{rank}. {}", row.name));
        page.paragraph(4, &row.why);
        if let Some(link) = link_of(view, row) {
            show_link(page, link, 4);
        }
        let members = members(view, row);
        let few = if verbose { usize::MAX } else { FEW_MEMBERS };
        for link in members.iter().take(few) {
            page.line(4, link.name());
            show_link(page, link, 6);
        }
        if members.len() > few {
            page.line(4, format!("and {} more (--verbose)", members.len() - few));
        }
    }
    if view.ranking.len() > shown {
        page.gap();
        page.line(2, format!("and {} more (--verbose)", view.ranking.len() - shown));
    }
    let Some(events) = view.events.as_ref().filter(|events| !events.is_empty()) else { return };
    page.heading("Timeline");
    let shown = Vec::from_iter(events.iter().filter(|event| verbose || event.kind != "probe"));
    let shown = &shown[if verbose { 0 } else { shown.len().saturating_sub(FEW_EVENTS) }..];
    if shown.len() < events.len() {
        let more = events.len() - shown.len();
        page.line(2, format!("{more} more with --verbose: earlier events, and probe results"));
    }
    for row in shown {
        page.line(2, event(row));
    }
}

pub fn links(view: &HistoryView) -> Section {
    let mut lines = Vec::new();
    for row in &view.ranking {
        let counted = link_of(view, row).map(|link| format!(" {}", join(counts(link), "; ")));
        lines.push(format!("{}: {}{}", row.name, row.why, counted.unwrap_or_default()));
        for link in members(view, row) {
            lines.push(format!("{}: {}", link.name(), join(counts(link), "; ")));
        }
    }
    Section::prose("Links, worst first", lines)
}

pub fn timeline(view: &HistoryView) -> Section {
    Section::prose("Timeline", view.events.iter().flatten().map(event).collect())
}

pub fn copies(view: &HistoryView) -> Section {
    let newest = &view.gpus[view.gpus.len().saturating_sub(FEW_EVENTS)..];
    let lines =
        newest.iter().map(|it| format!("{}  {}", moment(it.run), super::copies::result(it)));
    Section::commands("NVLink copies", lines.collect())
}
