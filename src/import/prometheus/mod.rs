//! The answers of Prometheus' HTTP API, and what the exporters' metrics mean.

pub mod exporters;
pub mod stretch;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(from = "(f64, Number)")]
pub struct Sample {
    pub time_ms: i64,
    pub value: f64,
}

/// A sample's value, which comes as text.
struct Number(f64);

#[derive(Debug, Deserialize)]
pub struct Series {
    #[serde(rename = "metric")]
    pub labels: Labels,
    /// Of an instant vector.
    pub value: Option<Sample>,
    /// Of a range vector.
    #[serde(default)]
    pub values: Vec<Sample>,
}

/// The data of an answer to a query.
#[derive(Deserialize)]
pub struct Evaluated<T> {
    pub result: T,
}

#[derive(Deserialize)]
struct Envelope<T> {
    status: String,
    data: Option<T>,
    error: Option<String>,
    #[serde(default)]
    warnings: Option<Vec<String>>,
    #[serde(default, rename = "isPartial")]
    is_partial: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadAnswer {
    #[error("the answer was cut off")]
    CutOff,
    #[error("the answer is not one of Prometheus' API; give the URL that /api/v1 lies below")]
    Foreign,
    #[error("{0}")]
    Refused(String),
    #[error("the answer may be incomplete: {0}")]
    Partial(String),
}

impl From<(f64, Number)> for Sample {
    fn from((seconds, Number(value)): (f64, Number)) -> Self {
        /// Beyond the year 5000. Differences of such times cannot overflow.
        const LATEST_MS: f64 = 1e14;
        Self { time_ms: (seconds * 1e3).round().clamp(0.0, LATEST_MS) as i64, value }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        struct Text;
        impl serde::de::Visitor<'_> for Text {
            type Value = Number;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a number in quotes")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Number, E> {
                text.parse().map(Number).map_err(E::custom)
            }
        }
        source.deserialize_str(Text)
    }
}

pub fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, BadAnswer> {
    let envelope = serde_json::from_slice::<Envelope<T>>(body).map_err(|error| {
        if error.is_eof() && !body.is_empty() { BadAnswer::CutOff } else { BadAnswer::Foreign }
    })?;
    if envelope.status != "success" {
        return Err(envelope.error.map_or(BadAnswer::Foreign, |it| BadAnswer::Refused(start(&it))));
    }
    // A store behind Thanos or VictoriaMetrics did not answer, so a missing series proves nothing.
    match envelope.warnings.iter().flatten().next() {
        Some(warning) => Err(BadAnswer::Partial(start(warning))),
        None if envelope.is_partial => Err(BadAnswer::Partial("a store did not answer".into())),
        None => envelope.data.ok_or(BadAnswer::Foreign),
    }
}

fn start(text: &str) -> String {
    text.chars().take(200).collect()
}
