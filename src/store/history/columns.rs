//! The model's values as the file's columns, and back.

use jiff::Timestamp;
use rusqlite::Row;
use rusqlite::types::Type;

use crate::model::subject::PortId;
use crate::past::events::kept_counters;
use crate::past::events::{Change, ERROR_RATES, Link, PortState};

/// For a value that fabvet cannot have written.
pub fn bad(column: usize, what: &str) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, Type::Text, format!("a bad {what}").into())
}

pub fn optional_time(row: &Row, column: usize) -> rusqlite::Result<Option<Timestamp>> {
    let time = |ms| Timestamp::from_millisecond(ms).map_err(|_| bad(column, "time"));
    row.get::<_, Option<i64>>(column)?.map(time).transpose()
}

pub fn time(row: &Row, column: usize) -> rusqlite::Result<Timestamp> {
    optional_time(row, column)?.ok_or_else(|| bad(column, "time"))
}

pub fn parsed<T>(
    row: &Row,
    column: usize,
    what: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> rusqlite::Result<Option<T>> {
    let text = row.get_ref(column)?.as_str_or_null().map_err(|_| bad(column, what))?;
    text.map(|text| parse(text).ok_or_else(|| bad(column, what))).transpose()
}

pub fn link_word(link: Link) -> &'static str {
    match link {
        Link::Up => "up",
        Link::Down => "down",
        Link::Disabled => "disabled",
    }
}

fn link_named(word: &str) -> Option<Link> {
    [Link::Up, Link::Down, Link::Disabled].into_iter().find(|link| link_word(*link) == word)
}

pub const STATE: &str = "link, gbps, states.far, states.serial, boot, counters, is_blind IS 1";

/// From the columns of `STATE`, which come first in the row.
pub fn state(row: &Row) -> rusqlite::Result<PortState> {
    let counters = parsed(row, 5, "set of counters", |text| serde_json::from_str(text).ok())?;
    Ok(PortState {
        link: parsed(row, 0, "state", link_named)?,
        gbps: row.get(1)?,
        far: parsed(row, 2, "port", PortId::from_key)?,
        serial: row.get(3)?,
        boot: row.get(4)?,
        counters: counters.unwrap_or_default(),
        is_blind: row.get(6)?,
    })
}

#[derive(Default)]
pub struct ChangeColumns {
    pub kind: &'static str,
    pub counter: Option<&'static str>,
    pub count: Option<u64>,
    pub was: Option<String>,
    pub now: Option<String>,
}

impl From<&Change> for ChangeColumns {
    fn from(change: &Change) -> Self {
        let plain = |kind| Self { kind, ..Self::default() };
        let between = |kind, was, now| Self { was: Some(was), now, ..plain(kind) };
        match change {
            Change::Errors { counter, count } => {
                Self { counter: Some(counter), count: Some(*count), ..plain("errors") }
            }
            Change::LinkDowns(count) => Self { count: Some(*count), ..plain("link_downs") },
            Change::Reset => plain("reset"),
            Change::Blind => plain("blind"),
            Change::Link(link) => plain(link_word(*link)),
            Change::Rate { was, now } => between("rate", was.to_string(), Some(now.to_string())),
            Change::Restart => plain("restart"),
            Change::Recabled { was } => between("recabled", was.to_string(), None),
            Change::Module { was, now } => between("module", was.clone(), Some(now.clone())),
            Change::Icrc(count) => Self { count: Some(*count), ..plain("icrc_errors") },
            Change::ErrorRate { rate, was, now } => Self {
                counter: Some(rate),
                ..between("error_rate", format!("1e-{was}"), Some(format!("1e-{now}")))
            },
            Change::Repaired => plain("repaired"),
        }
    }
}

pub const CHANGE: &str = "kind, counter, count, was, now";

/// From the columns of `CHANGE`, which come first in the row.
pub fn change(row: &Row) -> rusqlite::Result<Change> {
    let text = |column| row.get_ref(column).ok()?.as_str().ok();
    let count = row.get::<_, Option<u64>>(2)?;
    let change = || {
        Some(match text(0)? {
            "errors" => {
                let name = text(1)?;
                let (counter, _) = kept_counters().find(|(known, _)| *known == name)?;
                Change::Errors { counter, count: count? }
            }
            "link_downs" => Change::LinkDowns(count?),
            "reset" => Change::Reset,
            "blind" => Change::Blind,
            "rate" => Change::Rate { was: text(3)?.parse().ok()?, now: text(4)?.parse().ok()? },
            "restart" => Change::Restart,
            "recabled" => Change::Recabled { was: PortId::from_key(text(3)?)? },
            "module" => Change::Module { was: text(3)?.into(), now: text(4)?.into() },
            "icrc_errors" => Change::Icrc(count?),
            "error_rate" => {
                let rate = ERROR_RATES.into_iter().find(|rate| text(1) == Some(rate))?;
                let exponent = |column| text(column)?.strip_prefix("1e-")?.parse().ok();
                Change::ErrorRate { rate, was: exponent(3)?, now: exponent(4)? }
            }
            "repaired" => Change::Repaired,
            word => Change::Link(link_named(word)?),
        })
    };
    change().ok_or_else(|| bad(0, "event"))
}
