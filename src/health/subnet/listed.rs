//! Rules about the counters that ibqueryerrors and perfquery printed. They are totals only.

use std::collections::HashMap;

use super::Wire;
use super::counters::{add_totals, blind, lifetime};
use crate::fabric::Fabric;
use crate::fabric::addresses::Addresses;
use crate::health::Verdict;
use crate::model::finding::{Finding, Severity};
use crate::model::ids::Guid;
use crate::model::rules;
use crate::model::subnet::{End, ListedPort};
use crate::model::text::plural;

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    if fabric.snapshot.listings.is_empty() {
        return;
    }
    let (addresses, mut totals, mut described) =
        (Addresses::new(fabric), Vec::new(), HashMap::new());
    let mut by_port = HashMap::new();
    for device in fabric.wiring.devices.values() {
        let swept = device.ports.iter().filter_map(|port| Some(port.address?.guid));
        by_port.extend(swept.chain(device.port_guids.clone()).map(|guid| (guid, device.guid)));
        described
            .entry(device.description.trim())
            .and_modify(|only| *only = None)
            .or_insert(Some(device.guid));
    }
    let guid_of = |listed: &ListedPort| {
        let by_host = || fabric.wiring.near_end(addresses.port(&listed.lid?.to_string())?.1);
        let by_lid =
            || listed.lid.and_then(|lid| addresses.end(lid)).or_else(by_host).map(|end| end.guid);
        let known = listed.guid.filter(|guid| fabric.wiring.devices.contains_key(guid));
        known.or_else(|| by_port.get(&listed.guid?).copied()).or_else(by_lid).or_else(|| {
            described
                .get(listed.description.as_str())
                .copied()
                .flatten()
                .filter(|_| !listed.description.is_empty())
        })
    };
    for listing in &fabric.snapshot.listings {
        for listed in &listing.ports {
            let near =
                End { guid: guid_of(listed).or(listed.guid).unwrap_or(Guid(0)), port: listed.port };
            let wire = Wire { fabric, near, alias: Some(listed) };
            verdict.findings.extend(blind(wire, &listed.tally));
            totals.extend(lifetime(wire, &listed.tally, |_| true));
        }
        if listing.failures > 0 {
            let finding = Finding::new(
                &rules::SILENT,
                Severity::Unknown,
                format!("{} had {}", listing.tool, plural(listing.failures, "unanswered request")),
            );
            verdict.add(finding.saw(&listing.tool, listing.failures, 0));
        }
        if listing.unlisted > 0 {
            let count = plural(listing.unlisted, "port");
            let text = format!("{} found errors on {count} that the text lacks", listing.tool);
            let finding = Finding::new(&rules::INPUT_UNREADABLE, Severity::Unknown, text);
            verdict.add(finding.saw(&listing.tool, count, "a line for each"));
        }
        if !listing.left_out.is_empty() {
            let names = listing.left_out.join(", ");
            verdict.ledger.skipped(format!("{names}, left out by {}", listing.tool), None);
        }
        let checked = format!(
            "Counter totals of {} from {}.",
            plural(listing.ports_checked, "port"),
            listing.tool
        );
        verdict.ledger.beyond_nodes.extend((listing.ports_checked > 0).then_some(checked));
    }
    add_totals(totals, verdict);
}
