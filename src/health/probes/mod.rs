//! Rules about probe results, and which end of a bad one is to blame.

mod grade;

use std::collections::{BTreeMap, BTreeSet};

use super::coverage::Check;
use super::{Cable, Verdict};
use crate::fabric::{Fabric, sole};
use crate::model::finding::{Finding, PortName, Severity};
use crate::model::probe::{Endpoint, Probe};
use crate::model::rules;
use crate::model::text::join;
use grade::Fault;
pub use grade::{Grade, grade};

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    // A pair that was probed again, as after a repair, is judged by its newest result.
    let key = |p: &Probe| (p.from.clone(), p.to.clone(), format!("{:?}", p.workload));
    let newest: BTreeMap<_, _> =
        fabric.snapshot.probes.iter().map(|probe| (key(probe), probe)).collect();
    let graded: Vec<_> = newest.into_values().map(|probe| (probe, grade(fabric, probe))).collect();
    let mut evidence = Evidence::default();
    for (probe, grade) in graded.iter().filter(|(probe, _)| !probe.is_loopback()) {
        evidence.add(probe, grade);
    }
    let signs = verdict
        .findings
        .iter()
        .filter(|finding| finding.is_cable_sign() && finding.severity > Severity::Info);
    let signs: BTreeSet<_> = signs.filter_map(|finding| finding.ports.first().cloned()).collect();
    let mut faults = BTreeMap::<_, Vec<_>>::new();
    for (probe, grade) in &graded {
        match grade {
            Grade::Bad(fault) => faults
                .entry(evidence.suspects(fabric, probe, &signs))
                .or_default()
                .push((*probe, fault)),
            Grade::NotRun(node, reason) => {
                let finding =
                    Finding::new(&rules::PROBE_NOT_RUN, Severity::Unknown, reason).on([*node]);
                verdict.add(finding.saw(
                    format!("{} to {}", probe.from, probe.to),
                    reason,
                    "a figure",
                ));
            }
            Grade::Unrated(why) => verdict.ledger.skipped(format!("probe rates ({why})"), None),
            Grade::Good => {}
        }
    }
    // A bad pair needs no finding of its own once one of its ends is blamed alone.
    let pairs: Vec<_> = faults.keys().filter(|suspects| suspects.len() > 1).cloned().collect();
    for pair in pairs {
        let mut alone = pair.iter().map(|&port| BTreeSet::from([port]));
        if let Some(blamed) = alone.find(|port| faults.contains_key(port)) {
            let explained = faults.remove(&pair).unwrap_or_default();
            faults.entry(blamed).or_default().extend(explained);
        }
    }
    for (suspects, faults) in faults {
        verdict.findings.extend(finding(fabric, &suspects, &faults));
    }
    for node in &fabric.nodes {
        let mut ports = node.judged_ports().map(|port| node.endpoint(port)).peekable();
        let both_ways =
            |port: Endpoint| evidence.tried.get(&port).is_some_and(|ways| *ways == [true; 2]);
        if ports.peek().is_some() && ports.all(both_ways) {
            verdict.ran(Check::Probes, node.name);
        } else if graded.is_empty() {
            verdict.ledger.skipped("probes".into(), None);
        } else if node.gap.is_none() {
            verdict.skipped("probes of every port both ways", node.name);
        }
    }
    for (probe, _) in graded.iter().filter(|(_, grade)| !matches!(grade, Grade::NotRun(..))) {
        verdict.ran(Check::Transfers, &probe.from.node);
        verdict.ran(Check::Transfers, &probe.to.node);
        if probe.is_loopback() {
            verdict
                .skipped("the cable (a loopback probe never leaves the adapter)", &probe.from.node);
        }
    }
}

/// For each port: as a sender, and as a receiver.
#[derive(Default)]
struct Evidence<'a> {
    tried: BTreeMap<&'a Endpoint, [bool; 2]>,
    passed_with: BTreeMap<&'a Endpoint, [BTreeSet<&'a Endpoint>; 2]>,
}

impl<'a> Evidence<'a> {
    fn add(&mut self, probe: &'a Probe, grade: &Grade) {
        for (role, (port, peer)) in roles(probe).into_iter().enumerate() {
            self.tried.entry(port).or_default()[role] |= !matches!(grade, Grade::NotRun(..));
            if matches!(grade, Grade::Good | Grade::Unrated(_)) {
                self.passed_with.entry(port).or_default()[role].insert(peer);
            }
        }
    }

    /// An end that shows a fault of its own is the suspect. Else, an end that passed in the same
    /// role with another peer is cleared. If that singles neither out, both are named.
    fn suspects(
        &self,
        fabric: &Fabric,
        probe: &'a Probe,
        signs: &BTreeSet<PortName>,
    ) -> BTreeSet<&'a Endpoint> {
        let is_out = |port: &Endpoint| {
            fabric
                .port(port)
                .is_none_or(|(node, port)| node.gap.is_some() || !port.port.is_active())
        };
        let cleared = |role: usize, port, peer| {
            self.passed_with
                .get(port)
                .is_some_and(|peers| peers[role].iter().any(|other| *other != peer))
        };
        let both = BTreeSet::from([&probe.from, &probe.to]);
        let out: Vec<_> = both.iter().copied().filter(|port| is_out(port)).collect();
        let ends = roles(probe).into_iter().enumerate();
        let uncleared = ends.filter(|&(role, (port, peer))| !cleared(role, port, peer));
        let has_sign = |port: &Endpoint| {
            fabric.port(port).is_some_and(|(node, port)| signs.contains(&node.port_name(port)))
        };
        let one = sole(out).or_else(|| sole(uncleared.map(|(_, (port, _))| port)));
        let one = one.or_else(|| sole(both.iter().copied().filter(|port| has_sign(port))));
        one.map_or(both, |port| BTreeSet::from([port]))
    }
}

fn roles(probe: &Probe) -> [(&Endpoint, &Endpoint); 2] {
    [(&probe.from, &probe.to), (&probe.to, &probe.from)]
}

fn finding(
    fabric: &Fabric,
    suspects: &BTreeSet<&Endpoint>,
    faults: &[(&Probe, &Fault)],
) -> Option<Finding> {
    let (probe, worst) = faults.iter().max_by_key(|(_, fault)| fault.severity)?;
    let cables: Vec<_> = suspects
        .iter()
        .filter_map(|port| fabric.port(port))
        .map(|(node, port)| Cable { fabric, node, port })
        .collect();
    let mut finding = match cables[..] {
        [cable] if suspects.len() == 1 => {
            let sending = suspects.contains(&probe.from);
            let way = if sending {
                format!("sending to {}", probe.to)
            } else {
                format!("receiving from {}", probe.from)
            };
            cable.finding(worst.rule, worst.severity, format!("{way}: {}", worst.text))
        }
        _ => {
            let text = format!("{} to {}: {}", probe.from, probe.to, worst.text);
            let finding = Finding::new(worst.rule, worst.severity, text)
                .on(suspects.iter().map(|port| &port.node));
            Finding { ports: cables.iter().flat_map(Cable::ends).collect(), ..finding }
        }
    };
    for (probe, fault) in faults {
        let subject = format!("probe {} to {}", probe.from, probe.to);
        finding = finding.saw(&subject, &fault.text, &fault.expected);
        let moved = join(grade::errors_moved(probe, |_| true), ", ");
        if !moved.is_empty() && fault.rule.id != rules::PROBE_LOSS.id {
            finding = finding.saw(&subject, moved, "no error counter moves");
        }
    }
    Some(finding)
}
