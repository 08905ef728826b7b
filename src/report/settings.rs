//! The settings, as `config` prints them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::Serialize;
use toml::de::{DeTable, DeValue};

use super::json;
use crate::model::finding::Severity;
use crate::model::imex::ImexMode;
use crate::model::limits::{LIMITS, Limits, USUAL};
use crate::model::scheduler::{KubernetesSettings, SchedulerKind};
use crate::model::server::Server;
use crate::model::settings::{Expect, LightUnit, Settings};
use crate::model::silence::Silence;
use crate::model::site::Site;
use crate::model::text::{ParseError, is_unsafe, printable};

#[derive(Debug, thiserror::Error)]
pub enum NotWritten {
    #[error("cannot write the settings: {0}")]
    Toml(#[from] toml::ser::Error),
    #[error("cannot write the settings: {0}")]
    Text(#[from] std::io::Error),
    #[error("the settings were not written, since they could not be read back: {0}")]
    Syntax(#[from] toml::de::Error),
    #[error("the settings were not written, since they could not be read back: {0}")]
    Refused(#[from] ParseError),
    #[error("the settings were not written, since they would be read back as others")]
    Changed,
}

#[derive(Serialize)]
pub struct SettingsView<'a> {
    schema: &'static str,
    /// Null when the defaults are in force.
    file: Option<&'a str>,
    #[serde(flatten)]
    top: Top<'a>,
    kubernetes: &'a KubernetesSettings,
    limits: Vec<LimitRow<'a>>,
    severity: &'a BTreeMap<&'static str, Severity>,
    expect: &'a [Expect],
    silence: &'a [Silence],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    server: &'a [Server],
}

#[derive(Serialize)]
struct Top<'a> {
    block_size: Option<u32>,
    scheduler: SchedulerKind,
    no_mads: bool,
    adaptive_routing: Option<bool>,
    imex: Option<ImexMode>,
    compute_adapters: &'a [String],
    drain: bool,
    state_dir: Option<&'a Path>,
    snapshot_dir: Option<&'a Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<&'a Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prometheus_node_label: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ufm_light_unit: Option<LightUnit>,
    #[serde(flatten)]
    site: &'a Site,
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
        let mut values = settings.limits.clone();
        let mut defaults = Limits::default();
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
            scheduler: settings.scheduler,
            block_size,
            no_mads,
            adaptive_routing,
            imex,
            compute_adapters,
            drain,
            state_dir: settings.state_dir.as_deref(),
            snapshot_dir: settings.snapshot_dir.as_deref(),
            history: settings.history.as_deref(),
            prometheus_node_label: settings.prometheus_node_label.as_deref(),
            ufm_light_unit: settings.ufm_light_unit,
            site: &settings.site,
        };
        let silence = &settings.silences;
        Self {
            schema: "fabvet.config/1",
            file,
            top,
            kubernetes: &settings.kubernetes,
            limits: limits.collect(),
            severity,
            expect,
            silence,
            server: &settings.servers,
        }
    }
}

/// What is printed besides what the site has set.
#[derive(Clone, Copy, PartialEq)]
pub enum Defaults {
    None,
    /// The limits that sites change, as comments. A file that is saved then follows better defaults.
    Usual,
    All,
}

/// The settings as a file that can be saved and edited, and that has been read back as the same.
pub fn file(
    settings: &Settings,
    source: Option<&str>,
    defaults: Defaults,
) -> Result<String, NotWritten> {
    let text = escaped(sections(&SettingsView::new(settings, source), defaults)?)?;
    let wanted = json::render(&SettingsView::new(settings, None), false)?;
    let read_back = json::render(&SettingsView::new(&Settings::parse(&text)?, None), false)?;
    if read_back == wanted { Ok(text) } else { Err(NotWritten::Changed) }
}

fn entry(key: &str, value: impl Serialize) -> Result<String, toml::ser::Error> {
    toml::to_string(&BTreeMap::from([(key, value)]))
}

fn comment(text: &str) -> String {
    format!("# {}\n", printable(text))
}

fn sections(view: &SettingsView, defaults: Defaults) -> Result<String, toml::ser::Error> {
    let mut top = toml::Table::try_from(&view.top)?;
    let mut head = String::new();
    if defaults != Defaults::None {
        head = comment(&format!("Settings from {}", view.file.unwrap_or("the defaults")));
    }
    if defaults == Defaults::Usual {
        head += &comment(
            "fabvet config --all prints every default, and man fabvet.toml has every key.",
        );
    }
    if defaults != Defaults::All {
        let unset = toml::Table::try_from(SettingsView::new(&Settings::default(), None).top)?;
        top.retain(|key, value| unset.get(key) != Some(value));
    }
    // Every other tool shows a partition key in hexadecimal.
    let pkey = top.remove("pkey").and(view.top.site.pkey).map(|key| format!("pkey = {key:#06x}\n"));
    let mut sections = vec![head + &toml::to_string(&top)? + &pkey.unwrap_or_default()];
    if defaults == Defaults::All || *view.kubernetes != KubernetesSettings::default() {
        sections.push(entry("kubernetes", view.kubernetes)?);
    }
    sections.push(limits(view, defaults)?);
    if !view.severity.is_empty() {
        sections.push(entry("severity", view.severity)?);
    }
    if !view.expect.is_empty() {
        sections.push(entry("expect", view.expect)?);
    }
    if !view.silence.is_empty() {
        sections.push(entry("silence", view.silence)?);
    }
    if !view.server.is_empty() {
        sections.push(entry("server", view.server)?);
    }
    sections.retain(|section| !section.is_empty());
    Ok(sections.join("\n"))
}

fn limits(view: &SettingsView, defaults: Defaults) -> Result<String, toml::ser::Error> {
    // Where only ber_warning is written, it sets ber_plain_warning too.
    let has_ber_warning =
        view.limits.iter().any(|it| it.name == "ber_warning" && it.value != it.default);
    let mut entries = Vec::new();
    for limit in &view.limits {
        let would_follow = has_ber_warning && limit.name == "ber_plain_warning";
        let is_set =
            limit.value != limit.default || view.file == Some(limit.source) || would_follow;
        let meaning = comment(&format!("{}.", limit.meaning));
        let line = entry(limit.name, limit.value)?;
        if defaults == Defaults::All {
            entries.push(meaning + &comment(&format!("Source: {}", limit.source)) + &line);
        } else if is_set {
            entries.push(meaning + &line);
        } else if defaults == Defaults::Usual && USUAL.contains(&limit.name) {
            entries.push(format!("{meaning}#{line}"));
        }
    }
    Ok(if entries.is_empty() { String::new() } else { format!("[limits]\n{}", entries.join("\n")) })
}

/// TOML allows characters in a string that are not safe on a terminal. Such a string is written as
/// in JSON, whose escapes TOML shares.
fn escaped(mut text: String) -> Result<String, NotWritten> {
    let mut strings = Vec::new();
    let table = DeTable::parse(&text)?;
    find_strings(&DeValue::Table(table.into_inner()), 0..0, &mut strings);
    strings.retain(|(_, string)| string.contains(is_unsafe));
    strings.sort_by_key(|(span, _)| span.start);
    for (span, string) in strings.into_iter().rev() {
        text.replace_range(span, json::render(&string, false)?.trim_end());
    }
    Ok(text)
}

fn find_strings(value: &DeValue, span: Range<usize>, strings: &mut Vec<(Range<usize>, String)>) {
    match value {
        DeValue::String(string) => strings.push((span, string.to_string())),
        DeValue::Array(items) => {
            for item in items.iter() {
                find_strings(item.get_ref(), item.span(), strings);
            }
        }
        DeValue::Table(table) => {
            for (key, item) in table.iter() {
                strings.push((key.span(), key.get_ref().to_string()));
                find_strings(item.get_ref(), item.span(), strings);
            }
        }
        _ => {}
    }
}
