//! What `explain` and `config` print.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::layout::Page;
use crate::model::finding::Severity;
use crate::model::imex::ImexMode;
use crate::model::limits::{LIMITS, Limits};
use crate::model::rules::Rule;
use crate::model::settings::{Expect, Settings};
use crate::model::silence::Silence;

pub fn rule_list(rules: impl Iterator<Item = &'static Rule>) -> String {
    let mut page = Page::default();
    page.table(["finding", "means"], rules.map(|rule| [rule.id.into(), rule.title.into()]));
    page.text
}

pub fn runbook(rule: &Rule, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    page.heading(&format!("{}: {}", rule.id, rule.title));
    for text in [rule.meaning, &format!("Next: {}", rule.action)] {
        page.gap();
        page.paragraph(0, text);
    }
    page.text
}

#[derive(Serialize)]
pub struct SettingsView<'a> {
    schema: &'static str,
    /// Null when the defaults are in force.
    file: Option<&'a str>,
    #[serde(flatten)]
    top: Top<'a>,
    limits: Vec<LimitRow<'a>>,
    severity: &'a BTreeMap<&'static str, Severity>,
    expect: &'a [Expect],
    silence: &'a [Silence],
}

#[derive(Serialize)]
struct Top<'a> {
    block_size: Option<u32>,
    no_mads: bool,
    adaptive_routing: Option<bool>,
    imex: Option<ImexMode>,
    compute_adapters: &'a [String],
    drain: bool,
    state_dir: Option<&'a Path>,
    snapshot_dir: Option<&'a Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<&'a Path>,
}

#[derive(Serialize)]
struct LimitRow<'a> {
    name: &'static str,
    value: f64,
    default: f64,
    meaning: &'static str,
    /// The settings file, if it sets this limit, else where the default comes from.
    source: &'a str,
}

impl<'a> SettingsView<'a> {
    pub fn new(settings: &'a Settings, file: Option<&'a str>) -> Self {
        let (mut values, mut defaults) = (settings.limits.clone(), Limits::default());
        let limits = LIMITS.iter().map(|limit| LimitRow {
            name: limit.name,
            value: *(limit.field)(&mut values),
            default: *(limit.field)(&mut defaults),
            meaning: limit.meaning,
            source: file.filter(|_| settings.changed.contains(limit.name)).unwrap_or(limit.source),
        });
        let &Settings {
            block_size,
            no_mads,
            adaptive_routing,
            imex,
            drain,
            ref compute_adapters,
            ref severity,
            ref expect,
            ..
        } = settings;
        let top = Top {
            block_size,
            no_mads,
            adaptive_routing,
            imex,
            compute_adapters,
            drain,
            state_dir: settings.state_dir.as_deref(),
            snapshot_dir: settings.snapshot_dir.as_deref(),
            history: settings.history.as_deref(),
        };
        let silence = &settings.silences;
        Self {
            schema: "fabvet.config/1",
            file,
            top,
            limits: limits.collect(),
            severity,
            expect,
            silence,
        }
    }
}

/// The settings as a file that can be saved and edited.
pub fn settings_file(view: &SettingsView, with_defaults: bool) -> Result<String, toml::ser::Error> {
    let mut page = Page::default();
    if with_defaults {
        page.line(0, format!("# Settings from {}", view.file.unwrap_or("the defaults")));
    }
    let is_set =
        |line: &&str| with_defaults || !(line.ends_with("= false") || line.ends_with("= []"));
    for line in toml::to_string(&view.top)?.lines().filter(is_set) {
        page.line(0, line);
    }
    let limits = view.limits.iter().filter(|limit| with_defaults || limit.value != limit.default);
    for (index, limit) in limits.enumerate() {
        page.gap();
        if index == 0 {
            page.line(0, "[limits]");
        }
        page.line(0, format!("# {}.", limit.meaning));
        page.line(0, format!("# Source: {}", limit.source));
        page.line(0, format!("{} = {:?}", limit.name, limit.value));
    }
    if !view.severity.is_empty() {
        page.gap();
        page.line(0, "[severity]");
        for (id, severity) in view.severity {
            page.line(0, format!("{id} = \"{severity}\""));
        }
    }
    if !view.expect.is_empty() {
        page.gap();
        for line in toml::to_string(&BTreeMap::from([("expect", view.expect)]))?.lines() {
            page.line(0, line);
        }
    }
    if !view.silence.is_empty() {
        page.gap();
        for line in toml::to_string(&BTreeMap::from([("silence", view.silence)]))?.lines() {
            page.line(0, line);
        }
    }
    Ok(page.text)
}
