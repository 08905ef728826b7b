//! Rules about each NVLink's error counters and bit error rates.

use super::coverage::Check;
use super::{Verdict, answering};
use crate::fabric::{Fabric, Node};
use crate::model::counter::{Class, NVLINK_COUNTERS};
use crate::model::finding::{Finding, Severity};
use crate::model::gpu::{Gpu, Links, unpack_ber};
use crate::model::limits::Limits;
use crate::model::rules::{self, Rule};
use crate::model::text::span;
use crate::model::value::Counts;

/// One counter of one link.
struct Note {
    rule: &'static Rule,
    severity: Severity,
    link: usize,
    observed: String,
    expected: String,
}

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let limits = &fabric.settings.limits;
    for node in answering(fabric) {
        let gpus = node.gpus.get().into_iter().flat_map(|gpus| &gpus.devices);
        let linked = gpus.filter_map(|gpu| {
            Some((
                gpu,
                gpu.links.get().filter(|links| {
                    links.up() > 0 || links.state.get(0).is_none() && !links.counters.is_empty()
                })?,
            ))
        });
        let mut whole = None;
        for (gpu, links) in linked {
            let (mut notes, over_window) = counters(node, gpu, links, limits);
            notes.extend(error_rates(links, limits));
            report(node, gpu, notes, verdict);
            if links.counters.is_empty() {
                verdict.skipped("NVLink errors (not supported)", node.name);
            } else if !over_window {
                verdict.skipped("NVLink error rates (no window; use --interval)", node.name);
            }
            whole = Some(whole.unwrap_or(true) && over_window);
        }
        if whole == Some(true) {
            verdict.ran(Check::NvlinkErrors, node.name);
        }
    }
}

/// The notes, and whether every counter was judged over a window.
fn counters(node: &Node, gpu: &Gpu, links: &Links, limits: &Limits) -> (Vec<Note>, bool) {
    let window = node.link_window(gpu, limits);
    let (mut notes, mut over_window) = (Vec::new(), None);
    for &(name, class) in NVLINK_COUNTERS {
        let is_zero = |links: &Links| links.counters.get(name).is_some_and(Counts::is_zero);
        if is_zero(links)
            && window.iter().flat_map(|window| window.series()).all(|links| is_zero(links))
        {
            over_window = Some(over_window.unwrap_or(true) && window.is_some());
            continue;
        }
        for (link, count) in links.counters.get(name).into_iter().flat_map(Counts::iter).enumerate()
        {
            let mut note = |rule, severity, observed, expected: &str| {
                notes.push(Note { rule, severity, link, observed, expected: expected.to_owned() });
            };
            let is_up =
                links.state.get(link).and_then(|state| state.get()).is_some_and(|state| state != 0);
            if let Some(reason) = count.0.failure().filter(|_| is_up && class == Class::Physical) {
                note(
                    &rules::GPUS_UNREADABLE,
                    Severity::Unknown,
                    format!("{name} unreadable: {reason}"),
                    "a count",
                );
                over_window = Some(false);
            }
            let Some(total) = count.get() else { continue };
            let value = |links: &Links| links.counters.get(name)?.get(link)?.get();
            let rise = window.as_ref().and_then(|window| Some((window.span, window.rise(value)?)));
            if let Some((window, rise)) = rise.filter(|(_, rise)| rise.count > 0) {
                let severity =
                    severity(name, class, rise.count as f64, window.as_secs_f64(), limits);
                note(
                    &rules::NVLINK_ERRORS,
                    severity,
                    format!("{name} +{} in {}", rise.count, span(window)),
                    "no rise",
                );
            }
            let judged = rise.is_some_and(|(_, rise)| !rise.reset);
            over_window = Some(over_window.unwrap_or(true) && judged);
            if rise.is_some() && !judged {
                note(
                    &rules::COUNTER_RESET,
                    Severity::Info,
                    format!("{name} went down"),
                    "the same or higher",
                );
            }
            if !judged && total > 0 && class == Class::Physical {
                let recovery = name.starts_with("link_recovery");
                let limit = if recovery {
                    limits.nvlink_lifetime_recoveries
                } else {
                    limits.lifetime_errors
                };
                let severity =
                    if total as f64 >= limit { Severity::Warning } else { Severity::Info };
                note(
                    &rules::NVLINK_LIFETIME,
                    severity,
                    format!("{name} {total} in total"),
                    &format!("fewer than {limit}"),
                );
            }
        }
    }
    (notes, over_window == Some(true))
}

fn severity(name: &str, class: Class, count: f64, seconds: f64, limits: &Limits) -> Severity {
    let critical = match name {
        "crc" => count / seconds >= limits.nvlink_crc_critical_per_second,
        _ => count >= limits.nvlink_errors_critical,
    };
    match class {
        Class::Physical if critical => Severity::Critical,
        Class::Physical => Severity::Warning,
        _ => Severity::Info,
    }
}

fn error_rates(links: &Links, limits: &Limits) -> Vec<Note> {
    let mut notes = Vec::new();
    for (name, limit) in
        [("effective_ber", limits.nvlink_effective_ber), ("symbol_ber", limits.nvlink_symbol_ber)]
    {
        for (link, packed) in
            links.counters.get(name).into_iter().flat_map(Counts::iter).enumerate()
        {
            if let Some(rate) = packed.get().map(unpack_ber).filter(|rate| *rate > limit) {
                let (observed, expected) =
                    (format!("{name} {rate:e}"), format!("at most {limit:e}"));
                notes.push(Note {
                    rule: &rules::NVLINK_LIFETIME,
                    severity: Severity::Warning,
                    link,
                    observed,
                    expected,
                });
            }
        }
    }
    notes
}

/// One finding for a GPU, led by its worst note.
fn report(node: &Node, gpu: &Gpu, mut notes: Vec<Note>, verdict: &mut Verdict) {
    notes.sort_by_key(|note| std::cmp::Reverse(note.severity));
    let Some(worst) = notes.first() else { return };
    let more =
        if notes.len() > 1 { format!(", and {} more", notes.len() - 1) } else { String::new() };
    let text = format!("GPU {} link {}, {}{more}", gpu.index, worst.link, worst.observed);
    let finding = Finding::new(worst.rule, worst.severity, text).on([node.name]);
    verdict.add(notes.iter().fold(finding, |finding, note| {
        finding.saw(
            format!("{} GPU {} link {}", node.name, gpu.index, note.link),
            &note.observed,
            &note.expected,
        )
    }));
}
