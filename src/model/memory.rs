//! What the health check keeps of one node from run to run.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::snapshot::Reading;

pub const SCHEMA: &str = "fabvet.state/1";

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    /// Always "fabvet.state/1".
    pub schema: String,
    /// The newest of each source.
    pub readings: Vec<Reading>,
    /// The compute ports seen, by PCI address or name and then `/PORT`, with their best rate in Gb/s.
    pub ports: BTreeMap<String, Option<f64>>,
    /// The most seen.
    pub gpus: usize,
    pub nvlinks: usize,
    pub nvlink_domain: bool,
    /// When this hardware was first taken from the node itself. Null if settings, like nodes or
    /// `--forget` vouch for it.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub learnt: Option<Timestamp>,
    /// The link-downs of the last 24 hours.
    pub flaps: Vec<Flap>,
    /// Checks in a row in which the GPU driver timed out.
    pub timeouts: u32,
    /// For each critical finding, the checks in a row that have seen it.
    pub sightings: BTreeMap<String, u32>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Flap {
    pub port: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub count: u64,
}
