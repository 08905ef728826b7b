//! What `isolate` shows.

use super::Section;
use crate::answers::isolate::{HostLinks, Isolation, LinkState, Touch, TouchedJob, Uplinks};
use crate::model::hostlist;
use crate::model::text::{join, plural};

pub fn sections(isolation: &Isolation) -> Vec<Section> {
    let neighbours = isolation.module_neighbours.iter();
    let jobs = match &isolation.jobs {
        None => Vec::new(),
        Some(jobs) if jobs.is_empty() => vec!["None uses it.".to_owned()],
        Some(jobs) => jobs.iter().map(job).collect(),
    };
    let order =
        if isolation.host.is_some() { " (wait for its jobs to end after the drain)" } else { "" };
    let place = if isolation.host.is_some() { ", from another node" } else { "" };
    vec![
        Section::prose("The link", cost(isolation)),
        Section::prose(
            "Pulling a module also takes down",
            neighbours.map(|other| format!("{} to {}", other.port, other.peer)).collect(),
        ),
        Section::prose("Running jobs", jobs),
        Section::commands(format!("To take it out{order}"), isolation.commands.clone()),
        Section::commands(format!("To put it back{place}"), isolation.undo.clone()),
    ]
}

fn cost(isolation: &Isolation) -> Vec<String> {
    let state = match (isolation.state, isolation.rate_gbps) {
        (LinkState::Up, Some(gbps)) => format!("up at {gbps} Gb/s"),
        (LinkState::Up, None) => "up".into(),
        (LinkState::Down, _) => "down".into(),
        (LinkState::Disabled, _) => "disabled already".into(),
    };
    let mut lines = vec![format!("{}: {state}.", join(&isolation.ports, " to "))];
    if let Some(HostLinks { node, links, links_left }) = &isolation.host {
        let links = plural(links, "link");
        lines.push(format!(
            "It belongs to {node}, which keeps {links_left} of its {links} that are up."
        ));
    }
    let Some(uplinks) = &isolation.uplinks else { return lines };
    let Uplinks { switch, nodes, links, links_left, gbps, gbps_left, faulty_left } = uplinks;
    if links_left < links {
        let nodes = if nodes.is_empty() { "no node".into() } else { hostlist::fold(nodes) };
        lines.push(format!(
            "It carries a share of the traffic in and out of {switch}, which serves {nodes}."
        ));
    }
    if *links > 0 {
        let links = plural(links, "uplink");
        let rate =
            if *gbps > 0.0 { format!(", {gbps_left} of {gbps} Gb/s") } else { String::new() };
        lines.push(format!("{switch} keeps {links_left} of {links}{rate}."));
    }
    lines
        .extend(faulty_left.iter().map(|port| format!("Of those, {port} has a fault of its own.")));
    lines
}

fn job(TouchedJob { job, touch }: &TouchedJob) -> String {
    let touch = match touch {
        Touch::LosesTheLink => "loses the link",
        Touch::MayCrossIt => "may cross it, and stalls until the subnet is routed again",
        Touch::LosesANeighbour => "loses a link if the module is pulled",
    };
    format!("{} ({}, {}) on {} {touch}.", job.id, job.name, job.user, hostlist::fold(&job.nodes))
}
