//! One fault, one finding.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::model::finding::{Finding, Severity};
use crate::model::rules::CABLE_SIGNS;

/// A bad cable raises errors, flaps and fails its probe. The most telling sign keeps the finding,
/// with the worst severity and all the evidence.
pub fn one_per_cable(findings: Vec<Finding>) -> Vec<Finding> {
    let rank = |finding: &Finding| CABLE_SIGNS.iter().position(|rule| finding.is(rule));
    let (mut signs, mut kept): (Vec<_>, Vec<_>) = findings.into_iter().partition(|finding| {
        rank(finding).is_some()
            && finding.severity > Severity::Info
            && !finding.ports.is_empty()
            && (finding.nodes.len() == 1 || finding.nodes.is_empty() && finding.ports.len() == 2)
    });
    signs.sort_by_key(rank);
    let mut cables = BTreeMap::new();
    for sign in signs {
        match cables.entry(sign.ports.clone()) {
            Entry::Vacant(cable) => _ = cable.insert(sign),
            Entry::Occupied(mut cable) => {
                let first = cable.get_mut();
                first.folded.extend((sign.severity == Severity::Critical).then_some(sign.id));
                first.blame = first.blame.or(sign.blame);
                first.severity = first.severity.max(sign.severity);
                first.evidence.extend(sign.evidence);
            }
        }
    }
    kept.extend(cables.into_values());
    kept
}

/// Findings that differ only in their node become one that lists the nodes.
pub fn equal_findings(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups = BTreeMap::new();
    for finding in findings {
        let key = (
            finding.id,
            finding.severity,
            finding.text.clone(),
            finding.action.clone(),
            finding.folded.clone(),
        );
        match groups.entry(key) {
            Entry::Vacant(group) => _ = group.insert(finding),
            Entry::Occupied(mut group) => {
                let first = group.get_mut();
                first.nodes.extend(finding.nodes);
                first.ports.extend(finding.ports);
                first.touches.extend(finding.touches);
                if !first.evidence.starts_with(&finding.evidence) {
                    first.evidence.extend(finding.evidence);
                }
            }
        }
    }
    groups.into_values().map(|finding| finding.on([])).collect()
}
