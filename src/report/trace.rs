//! What `trace` shows.

use super::Section;
use crate::answers::trace::{Hop, LinkHealth, Outcome, Trace, TracedPair, TracedRoute};
use crate::model::finding::PortName;
use crate::model::text::{join, plural};

/// Of more other links than this, only those with a finding or errors are listed.
const FEW_LINKS: usize = 8;

pub fn sections(trace: &Trace) -> Vec<Section> {
    let mut sections = Vec::new();
    for pair in &trace.pairs {
        sections.extend(pair.there.iter().map(|it| route(&pair.from, &pair.to, it)));
        sections.extend(pair.back.iter().map(|it| route(&pair.to, &pair.from, it)));
        sections.push(others(pair));
    }
    let has_choice = trace.pairs.iter().any(|pair| pair.shortest_paths > 1 && pair.there.is_some());
    let note = match trace.adaptive_routing {
        Some(false) => "It is off, so packets take the static routes.",
        Some(true) => "It is on, so packets may take any of the shortest paths.",
        None => "It is not known to be off, so packets may take any of the shortest paths.",
    };
    sections.extend(has_choice.then(|| Section::prose("Adaptive routing", vec![note.into()])));
    sections
}

fn hop(hop: &Hop) -> String {
    let health = match hop.health {
        LinkHealth::Ok => "ok",
        LinkHealth::HoldsErrors => "holds errors",
        LinkHealth::NotChecked => "not checked",
        LinkHealth::Warning => "warning",
        LinkHealth::Unknown => "unknown",
        LinkHealth::Critical => "critical",
    };
    let ids = if hop.findings.is_empty() {
        String::new()
    } else {
        format!(" ({})", join(&hop.findings, ", "))
    };
    format!("{} > {}: {health}{ids}", hop.from, hop.to)
}

fn route(from: &PortName, to: &PortName, route: &TracedRoute) -> Section {
    let mut lines = Vec::from_iter(route.hops.iter().map(hop));
    lines.extend(route.stops_at.as_ref().map(|switch| match route.outcome {
        Outcome::Lost => format!("It never arrives: see the finding on {switch}."),
        _ => format!("The rest is unknown, from {switch} on."),
    }));
    Section::prose(
        format!("Static route from {} to {} (LID {})", from.name, to.name, route.lid),
        lines,
    )
}

fn is_suspect(link: &Hop) -> bool {
    !link.findings.is_empty() || link.health == LinkHealth::HoldsErrors
}

fn others(pair: &TracedPair) -> Section {
    let links = &pair.other_links;
    let mut lines = Vec::from_iter(
        links.iter().filter(|it| links.len() <= FEW_LINKS || is_suspect(it)).map(hop),
    );
    for (health, words) in [(LinkHealth::Ok, "ok"), (LinkHealth::NotChecked, "not checked")] {
        let count = links.iter().filter(|link| link.health == health).count();
        if count > 0 && links.len() > FEW_LINKS {
            lines.push(format!("{}: {words} (--json lists them)", plural(count, "link")));
        }
    }
    let which = if pair.there.is_some() { "Other links" } else { "Links" };
    let paths = plural(pair.shortest_paths, "shortest path");
    Section::prose(
        format!("{which} of the {paths} between {} and {}", pair.from.name, pair.to.name),
        lines,
    )
}
