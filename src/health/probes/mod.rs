//! Rules about probe results.

mod blame;
mod grade;
mod results;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::coverage::Check;
use super::{Cable, Verdict};
use crate::fabric::names::switch_name;
use crate::fabric::{Fabric, HostPort, Node};
use crate::model::finding::{Blame, Finding, PortName, Severity};
use crate::model::probe::Endpoint;
use crate::model::rules;
use crate::model::text::{join, plural};
use blame::{Bad, Culprit};
use grade::Grade;
pub use results::Results;
use results::roles;

/// The most probes that one finding quotes.
const QUOTED: usize = 24;

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let signs = verdict
        .findings
        .iter()
        .filter(|finding| finding.is_cable_sign() && finding.severity > Severity::Info);
    let signs: BTreeSet<_> = signs.filter_map(|finding| finding.ports.first().cloned()).collect();
    // A port that is quick to answer can still be slow to send, so neither clears the other.
    let kinds = [false, true]
        .map(|latency| Results::new(fabric, |probe| probe.workload.is_latency() == latency));
    for results in &kinds {
        let mut culprits = BTreeMap::<_, Vec<_>>::new();
        blame::assign(fabric, results, &signs)
            .into_iter()
            .for_each(|(culprit, bad)| culprits.entry(culprit).or_default().push(bad));
        verdict.findings.extend(
            culprits
                .iter()
                .filter_map(|(culprit, bad)| finding(fabric, *culprit, bad, results.graded.len())),
        );
    }
    for (probe, grade) in kinds.iter().flat_map(|results| &results.graded) {
        if let Grade::NotRun(node, reason) = grade {
            let finding =
                Finding::new(&rules::PROBE_NOT_RUN, Severity::Unknown, reason).on([*node]);
            verdict.add(finding.saw(format!("{} to {}", probe.from, probe.to), reason, "a figure"));
            continue;
        }
        if let Grade::Unrated(why) = grade {
            verdict.ledger.skipped(format!("probe rates ({why})"), None);
        }
        verdict.ran(Check::Transfers, &probe.from.node);
        verdict.ran(Check::Transfers, &probe.to.node);
        if probe.is_loopback() {
            verdict
                .skipped("the cable (a loopback probe never leaves the adapter)", &probe.from.node);
        }
    }
    let both_ways = |port: Endpoint| {
        kinds.iter().any(|results| (0..2).all(|role| results.records.contains_key(&(&port, role))))
    };
    for node in &fabric.nodes {
        let mut ports = node.judged_ports().map(|port| node.endpoint(port)).peekable();
        if ports.peek().is_some() && ports.all(both_ways) {
            verdict.ran(Check::Probes, node.name);
        } else if fabric.snapshot.probes.is_empty() {
            verdict.ledger.skipped("probes".into(), None);
        } else if node.gap.is_none() {
            verdict.skipped("probes of every port both ways", node.name);
        }
    }
    let shards = &fabric.snapshot.shards;
    for of in BTreeSet::from_iter(shards.iter().map(|(_, of)| *of)) {
        let absent = join((1..=of).filter(|number| !shards.contains(&(*number, of))), ", ");
        if !absent.is_empty() {
            verdict.ledger.skipped(format!("the pairs of shard {absent} of {of}"), None);
        }
    }
    for gap in &fabric.snapshot.unprobed {
        let Some(node) = gap.node.as_ref().filter(|node| !verdict.ledger.has(Check::Probes, node))
        else {
            continue;
        };
        verdict.add(
            Finding::new(&rules::PROBE_NOT_RUN, Severity::Unknown, &gap.reason).on([node]).saw(
                node,
                &gap.reason,
                "a probe",
            ),
        );
    }
}

/// Since this time each compute port has filled its link both ways, and none of its probes was bad.
pub fn has_passed(fabric: &Fabric, node: &Node, since: Timestamp) -> bool {
    let results = Results::new(fabric, |probe| probe.time > since && !probe.workload.is_latency());
    let passed = |port: &HostPort, role: usize| {
        let own = node.endpoint(port);
        let mut grades = results
            .graded
            .iter()
            .filter(|(probe, _)| !probe.is_loopback() && *roles(probe)[role].0 == own)
            .map(|(_, grade)| grade);
        grades.clone().all(Grade::is_pass)
            && grades.any(|grade| matches!(grade, Grade::Good) || port.adapter.software)
    };
    node.judged_ports().next().is_some()
        && node.judged_ports().all(|port| passed(port, 0) && passed(port, 1))
}

fn finding(fabric: &Fabric, culprit: Culprit, bad: &[Bad], all: usize) -> Option<Finding> {
    let (probe, worst) = bad.iter().max_by_key(|(_, fault)| fault.severity)?;
    let cable =
        |port: &Endpoint| fabric.port(port).map(|(node, port)| Cable { fabric, node, port });
    let new = |text: String| Finding::new(worst.rule, worst.severity, text);
    let involved = || {
        Vec::from_iter(
            bad.iter()
                .flat_map(|(probe, _)| [&probe.from.node, &probe.to.node])
                .cloned()
                .collect::<BTreeSet<_>>(),
        )
    };
    let (count, pair) = (plural(bad.len(), "probe"), format!("{} to {}", probe.from, probe.to));
    let (blame, finding) = match culprit {
        Culprit::Port(port) => {
            let (blame, way) = match (
                bad.iter().any(|(probe, _)| probe.from == *port),
                bad.iter().any(|(probe, _)| probe.to == *port),
            ) {
                (true, false) => (Blame::PortSending, format!("sending only, as to {}", probe.to)),
                (false, true) => {
                    (Blame::PortReceiving, format!("receiving only, as from {}", probe.from))
                }
                _ => (Blame::Port, "in both directions".to_owned()),
            };
            let text = format!("{way}: {}", worst.text);
            let unread = || new(format!("{}, {text}", port.device)).on([&port.node]);
            (
                blame,
                cable(port)
                    .map_or_else(unread, |cable| cable.finding(worst.rule, worst.severity, &text)),
            )
        }
        Culprit::Node(node) => {
            let action = "Look at the node's load, PCIe settings and firmware. Its cables are not likely to be all at fault.";
            (Blame::Node, new(format!("on every port: {}", worst.text)).action(action).on([node]))
        }
        Culprit::Leaf(guid) => {
            let name = switch_name(fabric.wiring.devices.get(&guid)?);
            let finding = new(format!("leaf {name}, in {count}: {}", worst.text)).action(
                "Run fabvet sweep --interval 60s under load, and look at this leaf's uplinks.",
            );
            let touches = fabric
                .wiring
                .links_of(guid)
                .filter_map(|(_, far)| fabric.host_of(far))
                .cloned()
                .collect();
            (
                Blame::Leaf,
                Finding {
                    ports: vec![PortName {
                        guid: Some(guid),
                        name,
                        port: 0,
                        ..PortName::default()
                    }],
                    touches,
                    ..finding
                },
            )
        }
        Culprit::Fabric => {
            let action = "Look for what all the nodes share: firmware, PCIe settings, MTU, routing or the subnet manager.";
            (
                Blame::Fabric,
                Finding {
                    touches: involved(),
                    ..new(format!(
                        "{} of {all} probes, throughout the fabric: {}",
                        bad.len(),
                        worst.text
                    ))
                    .action(action)
                },
            )
        }
        Culprit::Either(ends) => {
            let ports = ends.into_iter().filter_map(cable).flat_map(|cable| cable.ends()).collect();
            (
                Blame::CannotTell,
                Finding {
                    ports,
                    ..new(format!("{pair}: {}; cannot tell which end", worst.text)).on(&involved())
                },
            )
        }
        Culprit::Path(_) => {
            let finding = new(format!(
                "{pair}: {}; both ports pass with other peers, so cannot tell where",
                worst.text
            ));
            let finding = finding.action(
                "Run fabvet sweep --interval 60s under load, to see the links between them.",
            );
            (Blame::CannotTell, Finding { touches: involved(), ..finding })
        }
        Culprit::Contention => (
            Blame::CannotTell,
            Finding::new(
                &rules::PROBE_CONTENTION,
                Severity::Info,
                format!("{count} slow only beside others"),
            ),
        ),
    };
    Some(bad.iter().take(QUOTED).fold(
        Finding { blame: Some(blame), ..finding },
        |finding, (probe, fault)| {
            let subject = format!("probe {} to {}", probe.from, probe.to);
            let (finding, moved) = (
                finding.saw(&subject, &fault.text, &fault.expected),
                join(grade::errors_moved(probe, |_| true), ", "),
            );
            if moved.is_empty() || fault.rule.id == rules::PROBE_LOSS.id {
                finding
            } else {
                finding.saw(&subject, moved, "no error counter moves")
            }
        },
    ))
}
