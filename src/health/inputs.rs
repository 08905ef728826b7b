//! Rules about the inputs themselves: what could not be read, and what a subnet dump leaves open.

use super::Verdict;
use crate::fabric::Fabric;
use crate::fabric::tree::Tree;
use crate::fabric::wiring::switch_name;
use crate::model::finding::{Finding, PortName, Severity};
use crate::model::rules;
use crate::model::text::plural;

pub fn gaps(fabric: &Fabric, verdict: &mut Verdict) {
    for gap in &fabric.snapshot.gaps {
        let Some(file) = &gap.file else { continue };
        let text = format!("{file}: {}", gap.reason);
        let finding = Finding::new(&rules::INPUT_UNREADABLE, Severity::Unknown, text);
        verdict.add(finding.on(&gap.node).saw(file, &gap.reason, "a whole file of a known format"));
    }
    for node in &fabric.nodes {
        let Some(gap) = node.gap.filter(|gap| gap.file.is_none()) else { continue };
        // Without the node's own name, the same cause on many nodes folds into one finding.
        let cause = gap.reason.replace(&format!(" {}", node.name), " NODE");
        let finding = Finding::new(
            &rules::NODE_UNREACHABLE,
            Severity::Unknown,
            format!("no answer: {cause}"),
        );
        verdict.add(finding.on([node.name]).saw(node.name, &gap.reason, "an answer"));
    }
}

pub fn subnet(fabric: &Fabric, verdict: &mut Verdict) {
    verdict.ledger.skipped("switch ports".into(), None);
    verdict.ledger.skipped("cabling".into(), None);
    if fabric.snapshot.subnets.iter().any(|subnet| subnet.partial) {
        verdict
            .ledger
            .skipped("the rest of a subnet dump that lists links from one end only".into(), None);
    }
    let tree = Tree::new(fabric);
    if !tree.unnamed.is_empty() {
        let text = format!(
            "no host name on {}, left out of the tree",
            plural(tree.unnamed.len(), "adapter port")
        );
        let mut finding = Finding::new(&rules::UNNAMED_ADAPTERS, Severity::Info, text);
        for (device, far) in &tree.unnamed {
            let switch = fabric.wiring.devices.get(&far.guid).map(|switch| switch_name(switch));
            let subject =
                format!("{} on {} port {}", device.guid, switch.unwrap_or_default(), far.port);
            finding = finding.saw(subject, format!("\"{}\"", device.description), "a host name");
            let port = fabric.wiring.peers.get(far).map_or(1, |near| near.port);
            finding.ports.push(PortName {
                guid: Some(device.guid),
                name: device.description.clone(),
                port,
            });
        }
        verdict.add(finding);
    }
    for host in &tree.not_compute {
        let finding =
            Finding::new(&rules::NOT_COMPUTE, Severity::Info, "not compute, left out of the tree");
        verdict.add(finding.on([host]).saw(
            host,
            "fewer links and another pattern of name",
            "like its leaf-mates",
        ));
    }
}
