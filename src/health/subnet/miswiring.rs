//! Finds cables in the wrong place from the fabric's own regularity. Which port of a leaf a host
//! uses does not matter to its traffic, and is not judged.

use std::collections::{BTreeMap, BTreeSet};

use super::Wire;
use crate::fabric::names::switch_name;
use crate::fabric::tree::Folded;
use crate::fabric::{Fabric, Rail, commonest};
use crate::health::Verdict;
use crate::model::finding::{Finding, Severity};
use crate::model::ids::{Guid, NodeName};
use crate::model::rules;
use crate::model::subnet::End;
use crate::model::text::{join, plural};

/// Fewer like hosts than this are no majority.
const QUORUM: usize = 3;

/// A host's cables, each as its own end and the switch's, by its rail or its adapter's name.
type Cables = BTreeMap<String, (End, End)>;

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let mut hosts = BTreeMap::<&NodeName, Cables>::new();
    for (&near, &far) in &fabric.wiring.peers {
        let Some(host) = fabric.host_of(near).filter(|host| {
            fabric.tree.hosts.get(host).is_some_and(|switches| switches.contains(&far.guid))
        }) else {
            continue;
        };
        let label = match fabric.owner(near).and_then(|(_, port)| port.rail) {
            Some(Rail::Position(rail)) => format!("rail {rail}"),
            _ => super::adapter_label(&fabric.port_name(near)),
        };
        hosts.entry(host).or_default().insert(label, (near, far));
    }
    let groups: Vec<_> =
        fabric.tree.switches.iter().filter(|group| !group.nodes.is_empty()).collect();
    let leaves: BTreeMap<Guid, &Folded> = groups
        .iter()
        .flat_map(|group| group.members.iter().map(move |&leaf| (leaf, *group)))
        .collect();
    let (strays, mut judged) = (strays(fabric, &groups, &hosts, verdict), 0);
    for group in &groups {
        let own: Vec<_> = group.nodes.iter().filter_map(|host| hosts.get_key_value(host)).collect();
        let mut schemes = BTreeMap::<Vec<&String>, Vec<&Cables>>::new();
        own.iter().for_each(|(_, cables)| {
            schemes.entry(cables.keys().collect()).or_default().push(cables)
        });
        schemes.retain(|_, like| like.len() >= QUORUM);
        let usual = |like: &[&Cables], label: &String| {
            let leaf = commonest(like.iter().map(|cables| cables[label].1.guid))?;
            (2 * like.iter().filter(|cables| cables[label].1.guid == leaf).count() > like.len())
                .then_some(leaf)
        };
        let schemes: Vec<(BTreeMap<_, _>, _)> = schemes
            .iter()
            .map(|(labels, like)| {
                (labels.iter().map(|&label| (label, usual(like, label))).collect(), like.len())
            })
            .collect();
        for (host, cables) in own {
            // A host is held only against those that name their adapters as it does.
            let like = schemes
                .iter()
                .filter(|(usual, _)| cables.keys().all(|label| usual.contains_key(label)));
            let Some((usual, _)) =
                like.max_by_key(|(usual, count)| (usual.len() == cables.len(), *count))
            else {
                continue;
            };
            judged += 1;
            if strays.contains(host) {
                continue;
            }
            let wrong = cables.iter().filter_map(|(label, &(near, far))| {
                Some((near, far.guid, usual[label].filter(|leaf| *leaf != far.guid)?))
            });
            let (at_home, away): (Vec<_>, Vec<_>) =
                wrong.partition(|(_, leaf, _)| group.members.contains(leaf));
            // A port that is on none of this group's leaves on most hosts is on another network.
            let away = away
                .into_iter()
                .filter(|(_, leaf, home)| leaves.contains_key(leaf) && group.members.contains(home))
                .collect();
            verdict.findings.extend(
                [(at_home, &rules::WRONG_RAIL), (away, &rules::WRONG_RACK)]
                    .into_iter()
                    .filter_map(|(wrong, rule)| moved(fabric, host, &wrong, rule)),
            );
        }
    }
    let all: usize = groups.iter().map(|group| group.nodes.len()).sum();
    verdict
        .ledger
        .beyond_nodes
        .extend((judged > 0).then(|| {
            format!("Held the cabling of {} against their like.", plural(judged, "host"))
        }));
    match all - judged {
        0 if all > 0 => {}
        rest if rest == all => verdict.ledger.skipped("cabling".into(), None),
        rest => verdict.ledger.skipped(
            format!("the cabling of {} with too few like them", plural(rest, "host")),
            None,
        ),
    }
}

/// Each of `wrong` is a host's port, the leaf that it is on, and the one that it belongs on.
fn moved(
    fabric: &Fabric,
    host: &NodeName,
    wrong: &[(End, Guid, Guid)],
    rule: &rules::Rule,
) -> Option<Finding> {
    let leaf = |guid: Guid| {
        fabric.wiring.devices.get(&guid).map(|device| switch_name(device)).unwrap_or_default()
    };
    let ends: Vec<Vec<_>> = wrong
        .iter()
        .map(|&(near, ..)| {
            Wire::new(fabric, near).ends().into_iter().map(|end| fabric.port_name(end)).collect()
        })
        .collect();
    let label = |index: usize| super::adapter_label(&ends[index][0]);
    let finding = match wrong {
        [] => return None,
        [a, b] if (a.1, a.2) == (b.2, b.1) => {
            let finding = Finding::new(
                rule,
                Severity::Warning,
                format!("the cables of {} and {} are swapped", label(0), label(1)),
            );
            finding.action(format!(
                "Swap these two cables at the host: {} and {}.",
                ends[0][0].name, ends[1][0].name
            ))
        }
        _ => Finding::new(
            rule,
            Severity::Warning,
            join(
                wrong.iter().enumerate().map(|(index, (_, is, home))| {
                    format!("{} is on {}, and belongs on {}", label(index), leaf(*is), leaf(*home))
                }),
                "; ",
            ),
        ),
    };
    let finding =
        wrong.iter().zip(&ends).fold(finding.on([host]), |finding, ((.., home), ends)| {
            finding.saw(&ends[0].name, &ends[ends.len() - 1], leaf(*home))
        });
    Some(Finding { ports: ends.concat(), ..finding })
}

/// The hosts that have half their cables or more on another rack's leaves. Its rack is its NVLink domain, else its
/// name's prefix. Where leaves do not follow racks, nothing is said.
fn strays<'a>(
    fabric: &Fabric,
    groups: &[&'a Folded],
    cables: &BTreeMap<&NodeName, Cables>,
    verdict: &mut Verdict,
) -> BTreeSet<&'a NodeName> {
    let by_domain =
        |host: &NodeName| Some(format!("the NVLink domain {}", fabric.node(host)?.domain()?));
    let by_name = |host: &NodeName| Some(format!("the rack {}", host.rack()?));
    let mut named = BTreeSet::new();
    for rack_of in [&by_domain as &dyn Fn(&NodeName) -> Option<String>, &by_name] {
        let racks: Vec<Vec<_>> = groups
            .iter()
            .map(|group| {
                group.nodes.iter().filter_map(|host| Some((rack_of(host)?, host))).collect()
            })
            .collect();
        let owner = |hosts: &Vec<(String, _)>| {
            let rack = commonest(hosts.iter().map(|(rack, _)| rack))?;
            (hosts.len() >= QUORUM
                && 4 * hosts.iter().filter(|(own, _)| own == rack).count() > 3 * hosts.len())
            .then(|| rack.clone())
        };
        let owners: Vec<_> = racks.iter().map(owner).collect();
        let homes: BTreeMap<_, _> = owners
            .iter()
            .zip(groups)
            .filter_map(|(rack, group)| Some((rack.as_ref()?, group)))
            .collect();
        for (hosts, owner) in racks.iter().zip(&owners).filter(|(_, owner)| owner.is_some()) {
            for (rack, host) in hosts.iter().filter(|(rack, _)| Some(rack) != owner.as_ref()) {
                let Some(home) = homes.get(rack).filter(|_| named.insert(*host)) else { continue };
                let leaves = join(
                    home.members
                        .iter()
                        .filter_map(|guid| fabric.wiring.devices.get(guid))
                        .map(|device| switch_name(device)),
                    ", ",
                );
                let own = cables.get(host).into_iter().flat_map(Cables::values);
                let wrong = own.filter(|(_, far)| !home.members.contains(&far.guid));
                let wrong: Vec<_> = wrong
                    .map(|&(near, far)| [near, far].map(|end| fabric.port_name(end)))
                    .collect();
                let text = format!(
                    "is in {rack}, and has {} on the leaves of {}",
                    join(wrong.iter().map(|[near, _]| super::adapter_label(near)), ", "),
                    owner.as_deref().unwrap_or_default()
                );
                let finding = Finding::new(&rules::WRONG_RACK, Severity::Warning, text).on([*host]);
                let finding = wrong
                    .iter()
                    .fold(finding, |finding, [near, far]| finding.saw(&near.name, far, &leaves));
                verdict.add(Finding { ports: wrong.concat(), ..finding });
            }
        }
    }
    named
}
