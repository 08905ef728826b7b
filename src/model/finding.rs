//! A finding: the thing, the number, the window, the limit and the next step.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::{Guid, NodeName};
use super::rules::{self, Cause, Rule};
use super::silence::Silence;
use super::task::Task;

/// In rising order of rank: critical outranks unknown, which outranks warning.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
    Unknown,
    Critical,
}

impl Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct PortName {
    /// Null where the input holds none.
    pub guid: Option<Guid>,
    pub name: String,
    pub port: u8,
    /// On a switch of a known model: the front-panel cage, then the place within it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cage: Option<String>,
    /// From `triage`: the rack and U of the plan, or the chassis and slot that the GPUs report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// From `triage`: the module's serial number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<String>,
}

impl PortName {
    /// As a summary writes it, without the location and the serial that `triage` adds.
    pub fn plain(&self) -> String {
        Self { location: None, serial: None, ..self.clone() }.to_string()
    }
}

impl Display for PortName {
    /// "leaf-03 port 33 (cage 17/1)".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {}", self.name, self.port)?;
        let parts = [("cage ", &self.cage), ("", &self.location), ("serial ", &self.serial)];
        let parts = super::text::join(
            parts.iter().filter_map(|(word, text)| Some(format!("{word}{}", text.as_ref()?))),
            "; ",
        );
        if parts.is_empty() { Ok(()) } else { write!(f, " ({parts})") }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Evidence {
    pub subject: String,
    pub observed: String,
    pub expected: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

/// What the probes, with their retests, point at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Blame {
    /// In both directions.
    Port,
    PortSending,
    PortReceiving,
    Node,
    Leaf,
    /// A link between switches, which the bad probes' static routes share.
    Link,
    /// Most probes are bad, whichever ports they use.
    Fabric,
    Gpu,
    /// Most copies in an NVLink domain are bad, whichever GPUs they use.
    Domain,
    CannotTell,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    /// `fabvet explain ID` prints its runbook.
    pub id: &'static str,
    pub severity: Severity,
    pub summary: String,
    pub action: String,
    /// Only what is suspected or affected.
    pub nodes: Vec<NodeName>,
    /// For a cable, the host's end and then, if known, the switch's. For missing links, the ports
    /// that lack them.
    pub ports: Vec<PortName>,
    pub evidence: Vec<Evidence>,
    /// From `triage`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
    /// Of the file that `verify` read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// Where probes went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    /// For a fault that was found earlier: why these readings do not prove it gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unproved: Option<String>,
    /// The silence that keeps it out of the status, the metrics of findings and drains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silenced: Option<Silence>,
    /// The summary without its nodes, so that equal findings can fold into one.
    #[serde(skip)]
    pub text: String,
    /// Nodes that suffer from it without being at fault.
    #[serde(skip)]
    pub touches: Vec<NodeName>,
    /// Only a switch has counted it.
    #[serde(skip)]
    pub by_sweep: bool,
    /// Its rows of the work list. With none, it is one row.
    #[serde(skip)]
    pub tasks: Vec<Task>,
}

impl Finding {
    pub fn new(rule: &Rule, severity: Severity, text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            id: rule.id,
            severity,
            summary: text.clone(),
            action: rule.action.to_owned(),
            nodes: Vec::new(),
            ports: Vec::new(),
            evidence: Vec::new(),
            text,
            blame: None,
            unproved: None,
            silenced: None,
            line: None,
            confidence: None,
            touches: Vec::new(),
            by_sweep: false,
            tasks: Vec::new(),
        }
    }

    pub fn on<'a>(mut self, nodes: impl IntoIterator<Item = &'a NodeName>) -> Self {
        self.nodes.extend(nodes.into_iter().cloned());
        self.nodes.sort();
        self.nodes.dedup();
        if !self.nodes.is_empty() && self.line.is_none() {
            self.summary = format!("{}: {}", super::hostlist::fold(&self.nodes), self.text);
        }
        self
    }

    pub fn action(self, action: impl Into<String>) -> Self {
        Self { action: action.into(), ..self }
    }

    pub fn saw(
        mut self,
        subject: impl Display,
        observed: impl Display,
        expected: impl Display,
    ) -> Self {
        let [subject, observed, expected] =
            [subject.to_string(), observed.to_string(), expected.to_string()];
        self.evidence.push(Evidence { subject, observed, expected });
        self
    }

    pub fn may_be_of_a_cable(&self) -> bool {
        rules::find(self.id)
            .is_some_and(|it| matches!(it.cause, Cause::Cable | Cause::CableOrSwitch))
    }

    pub fn is(&self, rule: &Rule) -> bool {
        self.id == rule.id
    }
}
