//! A bar chart of each of the worst links' errors over time.

use crate::answers::history::{HistoryView, LinkRow};
use crate::model::text::plural;
use crate::report::history;

const BAR_WIDTH: usize = 24;
const HEIGHT: f64 = 60.0;

pub struct Trend {
    pub name: String,
    pub notes: Vec<String>,
    pub most: u64,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub x: usize,
    pub height: f64,
    pub went_down: bool,
    pub is_watched: bool,
    pub title: String,
}

pub fn trends(view: &HistoryView) -> Vec<Trend> {
    let mut trends = Vec::new();
    for row in &view.ranking {
        let why = vec![row.why.clone()];
        trends.push(match history::link_of(view, row) {
            Some(link) => trend(link, [why, history::counts(link)].concat()),
            None => Trend { name: row.name.clone(), notes: why, most: 0, bars: Vec::new() },
        });
        let members = history::members(view, row).iter();
        trends.extend(members.map(|link| trend(link, history::counts(link))));
    }
    trends
}

fn trend(link: &LinkRow, notes: Vec<String>) -> Trend {
    let most = link.trend.iter().map(|bucket| bucket.errors).max().unwrap_or(0);
    let bars = link.trend.iter().enumerate().map(|(place, bucket)| Bar {
        x: place * BAR_WIDTH,
        height: (bucket.errors as f64 / most.max(1) as f64 * HEIGHT).ceil(),
        went_down: bucket.link_downs > 0,
        is_watched: bucket.watched,
        title: format!(
            "From {}: {}, {}{}",
            bucket.from,
            plural(bucket.errors, "error"),
            plural(bucket.link_downs, "link-down"),
            if bucket.watched { "" } else { ", not looked at" }
        ),
    });
    Trend { name: link.name(), notes, most, bars: bars.collect() }
}
