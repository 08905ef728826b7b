//! The lines with which infiniband-diags' tools say that a device did not answer. They go on, and
//! exit 0, so these lines are the only sign that a scan is partial.

use std::collections::BTreeSet;

use crate::model::snapshot::Snapshot;
use crate::model::subnet::Listing;

/// MlnxExtPortInfo and PortInfoExtended. Many devices refuse them, and discovery loses nothing.
const OPTIONAL_ATTRIBUTES: [&str; 2] = ["0xff90:", "0x33:"];

/// Where a request went that failed, from libibnetdisc's or libibmad's line:
///
/// `query_smp.c:197; umad (DR path slid 0; dlid 0; 0,1,7 Attr 0x11:0) bad status 110; ...`
/// `ibwarn: [71] mad_rpc: _do_madrpc failed; dport (Lid 12)`
fn address(line: &str) -> Option<String> {
    let port = match line.split_once("_do_madrpc failed; dport (") {
        Some((_, rest)) => rest.split(')').next()?,
        None => {
            // A mail program may have wrapped the rest of the line.
            let rest = line.split_once("query_smp.c:")?.1.split_once("mad (")?.1;
            let (port, attribute) = rest.split_once("Attr").unwrap_or((rest, ""));
            let attribute = attribute.trim_start();
            let is_optional = OPTIONAL_ATTRIBUTES.iter().any(|id| attribute.starts_with(id));
            (!is_optional).then_some(port)?
        }
    };
    Some(match port.rsplit_once(';').filter(|_| port.contains("DR path")) {
        Some((_, route)) => format!("directed route {}", route.trim()),
        None => port.trim().replacen("Lid", "LID", 1),
    })
}

/// Each address once.
pub fn silent(text: &str) -> Vec<String> {
    BTreeSet::from_iter(text.lines().filter_map(address)).into_iter().collect()
}

/// Whether discovery, which goes by directed route, may have missed devices.
pub fn hides_devices(text: &str) -> bool {
    text.lines().any(|line| line.contains("DR path") && address(line).is_some())
}

/// Adds them to what was read from the same text.
pub fn note(text: &str, tool: &str, snapshot: &mut Snapshot) {
    let silent = silent(text);
    if silent.is_empty() {
        return;
    }
    if hides_devices(text) {
        for subnet in snapshot.subnets.iter_mut() {
            subnet.partial = true;
        }
    }
    match snapshot.listings.first_mut() {
        Some(listing) => listing.silent = silent,
        None => snapshot.listings.push(Listing { tool: tool.into(), silent, ..Listing::default() }),
    }
}
