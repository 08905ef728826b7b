//! The rules: a fabric and its settings in, findings and coverage out.

mod counters;
pub mod coverage;
mod fold;
mod gpus;
mod imex;
mod inputs;
pub mod memory;
mod nvlink_errors;
mod nvlinks;
mod phy;
mod ports;
pub mod probes;
mod rises;
pub mod subnet;

use crate::fabric::{Fabric, HostPort, Node};
use crate::model::finding::{Finding, PortName, Severity};
use crate::model::ids::NodeName;
use crate::model::rules::{self, Rule};
use coverage::{Check, Ledger};

/// One family of rules.
pub type Family = fn(&Fabric, &mut Verdict);

pub const PORTS: Family = ports::judge;
pub const COUNTERS: Family = counters::judge;
pub const PHY: Family = phy::judge;
pub const GPUS: Family = gpus::judge;
/// Only whether each node's domain could be read.
pub const MEMBERSHIP: Family = gpus::readable;
pub const IMEX: Family = imex::judge;
pub const NVLINKS: Family = nvlinks::judge;
pub const NVLINK_ERRORS: Family = nvlink_errors::judge;
pub const PROBES: Family = probes::judge;
/// It explains some findings of the others, so it goes after them.
pub const SUBNET: Family = subnet::judge;
pub const EVERYTHING: &[Family] =
    &[PORTS, COUNTERS, PHY, GPUS, NVLINKS, NVLINK_ERRORS, IMEX, PROBES, SUBNET];

#[derive(Default)]
pub struct Verdict {
    /// Worst first, once `judge` returns.
    pub findings: Vec<Finding>,
    pub ledger: Ledger,
}

/// For a command that looks at the subnet only when it has been swept.
pub fn with_subnet(fabric: &Fabric, families: &[Family]) -> Vec<Family> {
    families
        .iter()
        .copied()
        .chain(
            (fabric.wiring.sweeps().next().is_some() || !fabric.snapshot.listings.is_empty())
                .then_some(SUBNET),
        )
        .collect()
}

pub fn judge(fabric: &Fabric, families: &[Family]) -> Verdict {
    conclude(fabric, families, Verdict::default())
}

/// Starts from what the command itself has found.
pub fn conclude(fabric: &Fabric, families: &[Family], mut verdict: Verdict) -> Verdict {
    inputs::gaps(fabric, &mut verdict);
    for family in families {
        family(fabric, &mut verdict);
    }
    let mut findings = std::mem::take(&mut verdict.findings);
    if verdict.ledger.is_empty() && findings.iter().all(|f| f.severity == Severity::Info) {
        findings.push(Finding::new(
            &rules::NOTHING_CHECKED,
            Severity::Unknown,
            "nothing could be checked",
        ));
    }
    findings.iter_mut().for_each(|finding| adjust(finding, fabric));
    verdict.findings = fold::equal_findings(fold::one_per_cable(findings));
    verdict.sort();
    verdict
}

/// Applies the settings' severities. Unknown stays unknown: no setting makes it healthy.
fn adjust(finding: &mut Finding, fabric: &Fabric) {
    if let (Severity::Warning | Severity::Critical, Some(severity)) =
        (finding.severity, fabric.settings.severity.get(finding.id))
    {
        finding.severity = *severity;
    }
}

impl Verdict {
    /// Adds a finding that was made after the rules ran.
    pub fn add_late(&mut self, mut finding: Finding, fabric: &Fabric) {
        adjust(&mut finding, fabric);
        self.findings.push(finding);
        self.sort();
    }

    fn sort(&mut self) {
        self.findings.sort_by(|a, b| {
            let rest = || (a.line, &a.nodes, a.id, &a.text).cmp(&(b.line, &b.nodes, b.id, &b.text));
            b.severity.cmp(&a.severity).then_with(rest)
        });
    }

    fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn ran(&mut self, check: Check, node: &NodeName) {
        self.ledger.ran(check, node);
    }

    fn skipped(&mut self, what: impl Into<String>, node: &NodeName) {
        self.ledger.skipped(what.into(), Some(node));
    }
}

/// A host port, with what is needed to name its cable.
#[derive(Clone, Copy)]
struct Cable<'a> {
    fabric: &'a Fabric<'a>,
    node: &'a Node<'a>,
    port: &'a HostPort<'a>,
}

impl Cable<'_> {
    /// "node07 mlx5_2".
    fn subject(&self) -> String {
        format!("{} {}", self.node.name, self.port.label())
    }

    /// "mlx5_2 to leaf-03 port 7", as far as that is known.
    fn label(&self) -> String {
        match self.fabric.wiring.far_end(self.port) {
            Some(end) => format!("{} to {}", self.port.label(), self.fabric.port_name(end)),
            None => self.port.label(),
        }
    }

    fn ends(&self) -> Vec<PortName> {
        let near = self.node.port_name(self.port);
        let far = self.fabric.wiring.far_end(self.port).map(|end| self.fabric.port_name(end));
        std::iter::once(near).chain(far).collect()
    }

    fn finding(&self, rule: &Rule, severity: Severity, text: impl std::fmt::Display) -> Finding {
        let finding = Finding::new(rule, severity, format!("{}, {text}", self.label()));
        Finding { ports: self.ends(), ..finding.on([self.node.name]) }
    }

    /// For a fault that is not the cable's: it names the host's end alone.
    fn host_finding(
        &self,
        rule: &Rule,
        severity: Severity,
        text: impl std::fmt::Display,
    ) -> Finding {
        let finding = Finding::new(rule, severity, format!("{}, {text}", self.port.label()));
        Finding { ports: self.ends().into_iter().take(1).collect(), ..finding.on([self.node.name]) }
    }
}

/// The nodes whose present state is known.
fn answering<'a>(fabric: &'a Fabric<'a>) -> impl Iterator<Item = &'a Node<'a>> {
    fabric.nodes.iter().filter(|node| node.gap.is_none())
}
