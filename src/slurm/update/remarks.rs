//! Words the comments of the file.

use std::collections::BTreeSet;

use crate::fabric::Fabric;
use crate::fabric::names::switch_name;
use crate::health::Verdict;
use crate::health::coverage::Check;
use crate::model::finding::Severity;
use crate::model::ids::NodeName;
use crate::model::text::{join, plural};
use crate::model::{hostlist, rules};
use crate::slurm::emit::Remarks;
use crate::slurm::health::{BlockHealth, Health, Troubles, assess};
use crate::slurm::{Body, File};

/// The most real switches that a comment names.
const NAMED_SWITCHES: usize = 8;

/// `switch_names` holds, for each tree topology, the name that each switch of the fabric's tree has in it.
pub fn remarks(
    fabric: &Fabric,
    verdict: &Verdict,
    file: &File,
    unplaced: &[NodeName],
    switch_names: &[(String, Vec<String>)],
) -> Remarks {
    let troubles = Troubles::new(&verdict.findings);
    let time = fabric.snapshot.newest().map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    let mut remarks =
        Remarks { time: time.unwrap_or_else(|| "unknown time".into()), ..Remarks::default() };
    for topology in &file.topologies {
        let (Body::Blocks(body), name) = (&topology.body, &topology.name) else { continue };
        let size = body.sizes.first().map_or(0, |&size| size as usize);
        let healths =
            body.blocks.iter().map(|block| assess(block, size, fabric, verdict, &troubles));
        remarks.blocks.insert(name.clone(), healths.collect());
    }
    for (topology, names) in switch_names {
        let written = file.topologies.iter().find(|t| t.name == *topology).map(|t| t.body.groups());
        for (folded, name) in fabric.tree.switches.iter().zip(names) {
            let devices = folded.members.iter().filter_map(|guid| fabric.wiring.devices.get(guid));
            let mut real: Vec<_> = devices.map(|device| switch_name(device)).collect();
            real.sort();
            let more = real.split_off(real.len().min(NAMED_SWITCHES)).len();
            real.extend((more > 0).then(|| format!("and {more} more")));
            let mut notes = Vec::from_iter((!real.is_empty()).then(|| join(real, ", ")));
            let nodes = written
                .iter()
                .flatten()
                .filter(|(switch, _)| *switch == name)
                .flat_map(|(_, nodes)| *nodes);
            let unseen = hostlist::fold(nodes.filter(|node| !folded.nodes.contains(node)));
            notes.extend((!unseen.is_empty()).then(|| format!("  {unseen}: not checked")));
            remarks.switches.insert((topology.clone(), name.clone()), notes);
        }
    }

    let coverage = verdict.ledger.coverage(fabric);
    let blocks: Vec<_> =
        remarks.blocks.values().flatten().filter(|block| !block.nodes.is_empty()).collect();
    let in_blocks: BTreeSet<_> = blocks.iter().flat_map(|block| &block.nodes).collect();
    let header = &mut remarks.header;
    header.push(match blocks.iter().filter(|block| block.verified).count() {
        0 => format!("Not verified: {}. {}", why_not(fabric, verdict, &blocks), coverage.summary),
        verified => format!(
            "Verified: {verified} of {}. {}",
            plural(blocks.len(), "block"),
            coverage.summary
        ),
    });
    header.extend(
        (!coverage.not_checked.is_empty())
            .then(|| format!("Not checked: {}.", join(&coverage.not_checked, ", "))),
    );
    let of_no_block = verdict.findings.iter().filter(|finding| {
        let in_block = |node| in_blocks.contains(node);
        finding.severity > Severity::Info
            && !finding.nodes.iter().chain(&finding.touches).any(in_block)
            || finding.is(&rules::UNNAMED_ADAPTERS)
            || finding.is(&rules::NOT_COMPUTE)
    });
    header.extend(of_no_block.map(|finding| format!("{} ({})", finding.summary, finding.id)));
    if !unplaced.is_empty() {
        header.push(format!("Unplaced, and still able to run jobs: {}", hostlist::fold(unplaced)));
        header.extend(troubles.drain(unplaced.iter()).iter().map(|command| format!("  {command}")));
    }
    remarks
}

fn why_not(fabric: &Fabric, verdict: &Verdict, blocks: &[&BlockHealth]) -> String {
    if fabric.snapshot.simulated {
        return "the readings are simulated".into();
    }
    if blocks.is_empty() {
        return "no NVLink domain was read".into();
    }
    let read = || {
        blocks
            .iter()
            .flat_map(|block| block.nodes.iter().filter(|n| !block.not_checked.contains(n)))
    };
    let unmet = Check::TO_VERIFY
        .iter()
        .filter(|&&check| !read().all(|node| verdict.ledger.has(check, node)));
    let unmet = join(unmet.map(|check| check.name()), ", ");
    let unhealthy = blocks.iter().all(|block| block.health != Health::Healthy);
    let reasons = [
        unhealthy.then(|| "no block is healthy".to_owned()),
        (!unmet.is_empty()).then(|| format!("not run on every node: {unmet}")),
    ];
    join(reasons.into_iter().flatten(), "; ")
}
