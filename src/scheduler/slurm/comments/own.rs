//! Tells the comments that fabvet wrote above a block or a switch from a person's.

use std::cmp::Reverse;

use crate::model::hostlist;
use crate::scheduler::slurm::{DRAIN, NOT_CHECKED, READ_AT, SIGNATURE, SPARE, SWITCHES};
use crate::topology::health::Health;

/// How the lines below a block's health or a switch's names begin.
const DETAIL: &str = "#   ";

pub fn is_comment_or_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

/// The lines without their indentation, and with an empty comment in the place of each blank line
/// and of each comment by a person. What a person wrote can then neither hide a block's health nor
/// pass for a part of it.
pub fn own_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut own = Vec::new();
    let mut is_below_health = false;
    for line in lines.map(str::trim) {
        if is_comment_or_blank(line) {
            is_below_health |= is_health(line);
            let is_own = is_heading(line) || is_detail(line, is_below_health);
            own.push(if is_own { line } else { "#" });
        } else {
            is_below_health = false;
            own.push(line);
        }
    }
    own
}

fn is_health(line: &str) -> bool {
    let Some(text) = line.strip_prefix("# health: ") else { return false };
    let mut parts = text.split(", ");
    let first = parts.next();
    Health::ALL.iter().any(|health| Some(health.to_string().as_str()) == first)
        && parts.any(|part| {
            ["placeholder", NOT_CHECKED].contains(&part) || part.contains(" nodes usable")
        })
}

fn is_date(text: &str) -> bool {
    text == "an unknown time" || text.parse::<jiff::Timestamp>().is_ok()
}

fn is_heading(line: &str) -> bool {
    let text = line.strip_prefix("# ").unwrap_or_default();
    line.starts_with(SIGNATURE)
        || is_health(line)
        || text == NOT_CHECKED
        || text.starts_with(SWITCHES)
        || text.strip_prefix(READ_AT).is_some_and(is_date)
}

fn is_hostlist(text: &str) -> bool {
    !text.contains(' ') && hostlist::expand(text).is_ok()
}

fn is_detail(line: &str, is_below_health: bool) -> bool {
    let Some(text) = line.strip_prefix(DETAIL) else { return false };
    let unseen = text.strip_suffix(NOT_CHECKED).and_then(|text| text.strip_suffix(": "));
    let is_drain = text.starts_with(DRAIN) && text.contains("reason=\"fabvet: ");
    let is_lack = text.starts_with("lacks ")
        && (text.contains(": run fabvet ") || text.contains("[[expect]]"));
    unseen.or(line.strip_prefix(SPARE)).is_some_and(is_hostlist)
        || is_below_health && (is_drain || is_lack || is_fault(text))
}

/// It ends in the id of a rule, which may be a later release's, and perhaps in a source and a date.
fn is_fault(text: &str) -> bool {
    let Some((id, rest)) = text.rsplit_once(" (").and_then(|(_, end)| end.split_once(')')) else {
        return false;
    };
    id.contains('-')
        && id.chars().all(|c| c.is_ascii_lowercase() || c == '-')
        && (rest.is_empty() || rest.starts_with(", by sweep") || rest.starts_with(", as of "))
}

/// Earlier releases named the real switches in a bare list: "# leaf-1, leaf-2, and 3 more". Gives
/// the place of that list among the comments above one switch, unless another is as like it.
pub fn bare_switch_names(comments: &[&str], least: usize) -> Option<usize> {
    let mut lists = Vec::new();
    for (place, comment) in comments.iter().enumerate() {
        let Some(text) = comment.trim().strip_prefix("# ") else { continue };
        let mut names: Vec<_> = text.split(", ").collect();
        names.pop_if(|last| last.starts_with("and ") && last.ends_with(" more"));
        if names.len() >= least && names.is_sorted() && !names.concat().contains(' ') {
            lists.push((Reverse(names.len()), place));
        }
    }
    lists.sort();
    match lists[..] {
        [(longest, _), (next, _), ..] if longest == next => None,
        _ => lists.first().map(|(_, place)| *place),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEALTH: &str = "# health: degraded, last known, 17 of 18 nodes usable";

    #[test]
    fn each_kind_of_comment_that_fabvet_writes_is_its_own() {
        let lines = [
            "# read at 2026-01-01T00:01:00.25Z",
            "# read at an unknown time",
            HEALTH,
            "# health: unknown, placeholder",
            "# health: unknown, not checked",
            "#   n1: GPU 2 (of 4) is slow (nvlink-slow)",
            "#   leaf port 3, errors (ib-crc-errors), by sweep, as of an earlier run",
            "#   n[1-2,4]: not checked",
            "#   scontrol update nodename=n1 state=drain reason=\"fabvet: nvlink-slow\"",
            "#   lacks probes: run fabvet bringup",
            "#   lacks a reason for 2 rails: repair it, or list the ports under [[expect]]",
            "#   spare: n9",
            "# switches: Quantum Mellanox Technologies",
            "# not checked",
        ];
        assert_eq!(own_lines(lines.into_iter()), lines);
    }

    #[test]
    fn a_comment_that_only_resembles_fabvets_is_a_persons() {
        for line in [
            "# read at your own risk",
            "# health: degraded, ask Ann",
            "#   cable swapped (OPS-55)",
            "#   moved here (temporary)",
            "#   lacks a door: ordered",
            "# n1: errors (ib-crc-errors)",
            "#   the power feed: not checked",
            "#   spare: two cables in the cupboard",
            "#   scontrol update nodename=n1 state=drain reason=noisy",
            "",
        ] {
            assert_eq!(own_lines([HEALTH, line].into_iter()), [HEALTH, "#"], "{line}");
        }
    }

    #[test]
    fn the_bare_list_of_switches_is_the_longest_list_of_names() {
        let comments = ["# row A, ticket 7", "# a, b, and 3 more", "# OPS-55"];
        assert_eq!(bare_switch_names(&comments, 1), Some(1));
        assert_eq!(bare_switch_names(&["# leaf-1", "# OPS-55"], 1), None);
        assert_eq!(bare_switch_names(&["# OPS-55"], 2), None);
    }
}
