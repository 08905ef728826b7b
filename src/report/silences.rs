//! What became of each silence of the settings.

use schemars::JsonSchema;
use serde::Serialize;

use crate::fabric::Fabric;
use crate::model::silence::Silence;
use crate::verdict::silences::in_force;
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
    let named = in_force(fabric);
    let row = |silence: &Silence| {
        let findings = findings.iter().filter(|it| it.silenced.as_ref() == Some(silence)).count();
        let state = match findings {
            _ if silence.has_expired(fabric.settings.today) => SilenceState::Expired,
            0 => SilenceState::Unmatched,
            _ => SilenceState::Active,
        };
        let own = named.iter().find(|(own, _)| *own == silence).filter(|_| findings == 0);
        let problem = own.and_then(|(_, named)| Some(named.as_ref().err()?.to_string()));
        SilenceRow { silence: silence.clone(), state, findings, problem }
    };
    fabric.settings.silences.iter().map(row).collect()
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
