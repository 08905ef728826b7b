//! A finding that may explain the log, and the scale on which such findings are ranked.

use super::Answer;
use crate::words::finding::{Confidence, Finding};

/// A suspect that scores less is listed, but does not decide the answer.
pub const PLAUSIBLE: u32 = 30;
/// The least score for medium confidence.
pub const LIKELY: u32 = 60;
/// The least score for high confidence.
pub const SURE: u32 = 90;

pub struct Suspect {
    pub finding: Finding,
    /// How well it explains the log.
    pub score: u32,
    /// Triage's answer, if this suspect ranks first.
    pub answer: Answer,
}

impl Suspect {
    pub fn new(finding: Finding, score: u32, answer: Answer) -> Self {
        let confidence = if score >= SURE {
            Confidence::High
        } else if score >= LIKELY {
            Confidence::Medium
        } else {
            Confidence::Low
        };
        Self { finding: Finding { confidence: Some(confidence), ..finding }, score, answer }
    }
}
