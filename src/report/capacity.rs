//! What `capacity` prints.

use super::layout::Page;
use crate::model::hostlist;
use crate::model::text::{join, plural};
use crate::topology::capacity::Capacity;

pub fn render(capacity: &Capacity, width: Option<usize>) -> String {
    let Capacity { nodes, block_size, advised_segment, unavailable_nodes: down, .. } = capacity;
    let mut page = Page::new(width);
    let label = if capacity.simulated { " (SIMULATED)" } else { "" };
    page.line(
        0,
        format!(
            "{}{label}: {} of {nodes} nodes available, in blocks of {block_size}.",
            capacity.topology,
            nodes - down.len()
        ),
    );
    page.paragraph(
        0,
        match &capacity.health_from[..] {
            [] => "Health was not checked: give --live, --nodes or --from.".to_owned(),
            sources => format!("Health is from {}.", join(sources, " and ")),
        },
    );
    if let Some(time) = &capacity.comments_as_of {
        page.line(0, format!("The oldest of those comments is from {time}."));
    }
    if !down.is_empty() {
        page.line(0, format!("Unavailable: {}", hostlist::fold(down)));
    }
    if !capacity.not_checked.is_empty() && !capacity.health_from.is_empty() {
        let nodes = hostlist::fold(&capacity.not_checked);
        page.paragraph(0, format!("Not checked, and counted as available: {nodes}"));
    }
    if !capacity.too_large.is_empty() {
        let sizes = join(&capacity.too_large, ", ");
        page.paragraph(
            0,
            format!("Not counted, since they span NVLink domains: segments of {sizes}"),
        );
    }
    page.gap();
    let rows = capacity.segments.iter().map(|segment| {
        let repair = segment.best_repair.as_ref().map(|repair| {
            format!("{} in {} frees {}", repair.node, repair.block, repair.frees_nodes)
        });
        let share = segment.expected_share.map(|share| format!("{share:.4}"));
        [
            segment.size.to_string(),
            segment.usable_nodes.to_string(),
            share.unwrap_or("-".into()),
            repair.unwrap_or("-".into()),
        ]
    });
    page.table(["segment", "usable nodes", "expected share", "best repair"], rows);
    page.gap();
    page.paragraph(
        0,
        format!(
            "Advice: --segment={advised_segment}, which survives {} in each block.",
            plural(block_size - advised_segment, "lost node")
        ),
    );
    page.text
}
