//! The kind of event that a line reports.

use regex::bytes::{Regex, RegexSet, RegexSetBuilder};

use super::event::Kind;
use super::forms::{self, Forms};
use super::marker::after;
use super::tone::{Tone, ascii};

/// What stands before a completion's status in Open MPI, perftest, NVSHMEM, Gloo and others.
const STATUS: &str = r"(?:cq with status .*status number|failed status|ibv_poll_cq failed, status:|ibv_wc_success\.|\bwc(?:\.|->|_| )status ?[=:]?|wc error:) ?(\d+)";

#[derive(Clone)]
struct Table {
    patterns: RegexSet,
    forms: Forms,
}

impl Table {
    fn new(forms: Forms) -> Result<Self, regex::Error> {
        let patterns = forms.iter().map(|(pattern, _)| pattern);
        Ok(Self { patterns: RegexSetBuilder::new(patterns).unicode(false).build()?, forms })
    }

    fn kind(&self, lower: &str) -> Option<Kind> {
        let first = self.patterns.matches(lower.as_bytes()).into_iter().next()?;
        Some(self.forms.get(first)?.1)
    }
}

#[derive(Clone)]
pub struct Kinds {
    pub tone: Tone,
    gpu: Table,
    of_driver: Regex,
    driver: Table,
    of_verbs: Regex,
    status: Regex,
    verbs: Table,
    host: Table,
}

impl Kinds {
    pub fn new() -> Result<Self, regex::Error> {
        Ok(Self {
            tone: Tone::new()?,
            gpu: Table::new(forms::GPU)?,
            of_driver: ascii(forms::OF_DRIVER)?,
            driver: Table::new(forms::DRIVER)?,
            of_verbs: ascii(forms::OF_VERBS)?,
            status: ascii(STATUS)?,
            verbs: Table::new(forms::VERBS)?,
            host: Table::new(forms::HOST)?,
        })
    }

    /// `lower` is the line in lower case.
    pub fn of(&self, line: &str, lower: &str) -> Option<Kind> {
        // Two ranks can write into one line.
        if lower.contains("nccl info") && !lower.contains("nccl warn") {
            return None;
        }
        let kind = nccl_status(lower)
            .or_else(|| xid(lower))
            .or_else(|| self.gpu.kind(lower))
            .or_else(|| self.of_driver(lower))
            .or_else(|| self.of_verbs(lower))
            .or_else(|| self.host.kind(lower))?;
        Some(if may_be_survived(kind) && self.tone.is_mild(line, lower) {
            Kind::Harmless
        } else {
            kind
        })
    }

    fn of_driver(&self, lower: &str) -> Option<Kind> {
        self.of_driver.is_match(lower.as_bytes()).then(|| self.driver.kind(lower))?
    }

    fn of_verbs(&self, lower: &str) -> Option<Kind> {
        let is_of_fabric = self.tone.is_of_fabric(lower);
        if !is_of_fabric && !self.of_verbs.is_match(lower.as_bytes()) {
            return None;
        }
        let known = self.status(lower).or_else(|| self.verbs.kind(lower));
        known.or_else(|| (is_of_fabric && self.tone.is_error(lower)).then_some(Kind::Unexplained))
    }

    fn status(&self, lower: &str) -> Option<Kind> {
        let digits = self.status.captures(lower.as_bytes())?.get(1)?;
        // Unlike NCCL, these programs also report the flushes of a queue pair that they close.
        match of_status(number(lower.get(digits.range())?)?)? {
            Kind::Flush => Some(Kind::FollowUp),
            kind => Some(kind),
        }
    }
}

/// Programs try these calls to learn what a host offers, or try them again.
fn may_be_survived(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        Unexplained | Connect | Completion | Registration | LockedMemory | Nvls | ImexChannel
    )
}

/// `12`, or `ibv_wc_retry_exc_err(12)`.
fn nccl_status(lower: &str) -> Option<Kind> {
    if !lower.contains("got completion") {
        return None;
    }
    let word = after(lower, "with status=").or_else(|| after(lower, "with error "));
    of_status(number(word.or_else(|| after(lower, "status="))?.rsplit('(').next()?)?)
}

/// The values of `enum ibv_wc_status`.
fn of_status(status: u32) -> Option<Kind> {
    Some(match status {
        0 => return None,
        12 | 20 => Kind::Retry,
        13 => Kind::ReceiverNotReady,
        5 => Kind::Flush,
        4 | 8 => Kind::Protection,
        9..=11 => Kind::Access,
        _ => Kind::Completion,
    })
}

fn number(text: &str) -> Option<u32> {
    text.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// A fatal 145 follows on the peers of a link that went down, or of a GPU that is lost.
fn xid(lower: &str) -> Option<Kind> {
    let (_, rest) = lower.split_once(" xid (")?;
    Some(match number(rest.split_once("): ")?.1)? {
        79 => Kind::GpuLost,
        74 => Kind::Nvlink,
        144..=150 if rest.contains("nonfatal") => Kind::Harmless,
        145 => Kind::NvlinkFallout,
        144..=150 => Kind::Nvlink,
        45 if rest.contains("previous xid 14") || rest.contains("previous xid 74") => {
            Kind::NvlinkFallout
        }
        // The GPU's firmware hangs, or NVLink has an error that software can cause.
        119 | 120 | 137 | 155 => Kind::Unexplained,
        _ => return None,
    })
}
