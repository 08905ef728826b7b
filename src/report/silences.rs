//! What became of each silence of the settings.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::Fabric;
use crate::fabric::directory::Directory;
use crate::model::silence::Silence;
use crate::words::finding::Finding;

#[derive(Serialize, JsonSchema)]
pub struct SilenceRow {
    #[serde(flatten)]
    pub silence: Silence,
    pub state: SilenceState,
    /// How many of the report's findings it marks.
    pub findings: usize,
    /// Why its name stands for nothing in this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SilenceState {
    Active,
    Expired,
    Unmatched,
}

pub fn rows<'a>(fabric: &'a Fabric<'a>, findings: &[Finding]) -> Vec<SilenceRow> {
    let mut counts = BTreeMap::<_, usize>::new();
    for silence in findings.iter().filter_map(|finding| finding.silenced.as_ref()) {
        *counts.entry(silence).or_default() += 1;
    }
    let directory = LazyCell::new(|| Directory::new(fabric));
    let mut rows = Vec::new();
    for silence in &fabric.settings.silences {
        let findings = counts.get(silence).copied().unwrap_or(0);
        let (state, problem) = match findings {
            _ if silence.has_expired(fabric.settings.today) => (SilenceState::Expired, None),
            0 => (SilenceState::Unmatched, directory.find(&silence.on).err()),
            _ => (SilenceState::Active, None),
        };
        let problem = problem.map(|problem| problem.to_string());
        rows.push(SilenceRow { silence: silence.clone(), state, findings, problem });
    }
    rows
}

/// A sentence for each that is due to be renewed, mended or taken out.
pub fn notes(rows: &[SilenceRow]) -> impl Iterator<Item = String> {
    rows.iter().filter_map(|row| {
        let Silence { on, until, reason, .. } = &row.silence;
        let what = match (row.state, &row.problem) {
            (SilenceState::Active, _) => return None,
            (SilenceState::Expired, _) => format!("expired after {until}"),
            (SilenceState::Unmatched, None) => "matches no finding".into(),
            (SilenceState::Unmatched, Some(problem)) => format!("matches nothing: {problem}"),
        };
        Some(format!("The silence on {on} ({reason}) {what}."))
    })
}
