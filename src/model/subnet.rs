//! Switches, adapters and the links between them, as discovery lists them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::Guid;
use super::port::Rate;
use super::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Subnet {
    pub devices: Vec<Device>,
    /// Each cable once, the lower end first.
    pub links: Vec<Link>,
    /// Some links were listed from one end only, so others may be missing altogether.
    pub partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeviceKind {
    Switch,
    Adapter,
    Router,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// The node GUID. `ibnetdiscover -p` gives an adapter's port GUID instead.
    pub guid: Guid,
    pub kind: DeviceKind,
    /// Set by the device's owner, so it can hold anything.
    pub description: String,
    pub device_id: Option<u32>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct End {
    pub guid: Guid,
    pub port: u8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub ends: [End; 2],
    pub rate: Value<Rate>,
}

impl Link {
    pub fn new(a: End, b: End, rate: Value<Rate>) -> Self {
        Self { ends: [a.min(b), a.max(b)], rate }
    }
}
