//! IMEX, the service through which the nodes of an NVLink domain share GPU memory.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Imex {
    /// The lines of nodes_config.cfg, each an address or a name.
    pub node_list: Value<Vec<String>>,
    /// The channel devices. Unsupported if the driver has none to offer.
    pub channels: Value<Vec<String>>,
    /// systemd's ActiveState for nvidia-imex, where it is enabled to run from boot.
    pub service: Value<String>,
    /// From `nvidia-imex-ctl -N`.
    pub status: Value<ImexStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImexStatus {
    /// UP, DEGRADED or DOWN.
    pub state: String,
    #[serde(deserialize_with = "super::compact::rack_list")]
    pub members: Vec<ImexMember>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImexMember {
    pub address: String,
    pub state: String,
    pub version: Option<String>,
    /// Each member to which it is not connected, with the cell of the matrix, such as N or !V!.
    pub broken: Vec<(String, String)>,
}

/// Who starts the daemon.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ImexMode {
    Service,
    PerJob,
}
