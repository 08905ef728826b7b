//! Usable capacity against the share of nodes that are down, with a line for each segment size.

use crate::model::text::join;
use crate::topology::capacity::{expected_share, usual_sizes};
use crate::topology::health::BlockHealth;

const WIDTH: f64 = 500.0;
const HEIGHT: f64 = 240.0;
const MOST_PERCENT: u32 = 10;

pub struct Chart {
    pub lines: Vec<Line>,
}

pub struct Line {
    pub size: usize,
    pub points: String,
    pub usable_now: usize,
    pub share_at_5: String,
}

/// The four largest of the usual sizes. The smaller ones all lie near the top.
pub fn chart(blocks: &[BlockHealth]) -> Option<Chart> {
    let totals: Vec<_> = blocks.iter().map(|block| block.nodes.len()).collect();
    let line = |size: usize| {
        let share = |percent: f64| expected_share(&totals, size, percent / 100.0);
        let steps = (0..=4 * MOST_PERCENT).map(|step| f64::from(step) / 4.0);
        let points = steps.map(|percent| {
            format!(
                "{:.0},{:.1}",
                percent / f64::from(MOST_PERCENT) * WIDTH,
                (1.0 - share(percent)) * HEIGHT
            )
        });
        let usable_now =
            blocks.iter().map(|block| block.usable_nodes - block.usable_nodes % size).sum();
        Line {
            size,
            points: join(points, " "),
            usable_now,
            share_at_5: format!("{:.1}%", 100.0 * share(5.0)),
        }
    };
    let lines: Vec<_> =
        usual_sizes(blocks.first()?.expected_nodes).into_iter().rev().take(4).map(line).collect();
    (!lines.is_empty()).then_some(Chart { lines })
}
