//! A topology against what `scontrol show topology` prints for it.

use std::collections::{BTreeMap, BTreeSet};

use super::about;
use crate::model::finding::Severity;
use crate::model::hostlist::{self, fold};
use crate::model::rules;
use crate::scheduler::slurm::deployed::{Entry, Kind, Layout, at, entries};
use crate::words::finding::Finding;

fn differs(line: usize, text: String) -> Finding {
    at(line, &rules::TOPOLOGY_NOT_LIVE, Severity::Warning, text)
}

/// scontrol prints "(null)" for a value that is not set.
fn value<'a>(entry: &'a Entry, key: &str) -> Option<&'a str> {
    entry.first(key).filter(|value| *value != "(null)")
}

/// scontrol exits 0 on an unknown name, so a listing with no block or switch means that.
pub fn judge(layout: &Layout, listing: &str) -> Vec<Finding> {
    let mut live = BTreeMap::new();
    let mut order = Vec::new();
    let mut sizes = BTreeSet::new();
    for entry in entries(listing) {
        sizes.extend(value(&entry, "blocksize").and_then(|size| size.parse::<u64>().ok()));
        if let Some(name) = value(&entry, "blockname").or(value(&entry, "switchname")) {
            let members = hostlist::expand(
                value(&entry, "switches").or(value(&entry, "nodes")).unwrap_or_default(),
            );
            live.insert(name.to_owned(), BTreeSet::from_iter(members.unwrap_or_default()));
            order.push(name.to_owned());
        }
    }
    if live.is_empty() {
        return vec![differs(
            layout.line,
            format!("the controller does not have the topology {}", layout.name),
        )];
    }
    let mut found = Vec::new();
    for group in &layout.groups {
        let own: BTreeSet<_> =
            group.nodes.as_deref().unwrap_or(group.children()).iter().cloned().collect();
        let Some(theirs) = live.remove(&group.name) else {
            found.push(differs(group.line, format!("the controller does not have {}", group.name)));
            continue;
        };
        for (names, words) in [(&own - &theirs, "lacks"), (&theirs - &own, "also has")]
            .into_iter()
            .filter(|(names, _)| !names.is_empty())
        {
            let finding = differs(
                group.line,
                format!("in the controller, {} {words} {}", group.name, fold(&names)),
            );
            found.push(about(finding, names.iter().filter(|_| group.nodes.is_some())));
        }
    }
    if !live.is_empty() {
        found.push(differs(layout.line, format!("the controller also has {}", fold(live.keys()))));
    }
    // The controller lists no level that is larger than the cluster.
    let own: BTreeSet<_> = layout.sizes.iter().copied().collect();
    let needed = own
        .iter()
        .filter(|size| **size as usize <= layout.base_size().saturating_mul(layout.groups.len()));
    if !own.is_empty()
        && !sizes.is_empty()
        && (sizes.first() != own.first()
            || !sizes.is_superset(&needed.copied().collect())
            || !sizes.is_subset(&own))
    {
        found.push(differs(
            layout.sizes_line,
            format!("the controller has the sizes {:?}", Vec::from_iter(sizes)),
        ));
    }
    if found.is_empty()
        && layout.kind == Kind::Block
        && own.len() > 1
        && !order.iter().eq(layout.groups.iter().map(|group| &group.name))
    {
        found.push(differs(
            layout.line,
            "the controller has the blocks in another order, which groups them otherwise".into(),
        ));
    }
    found
}
