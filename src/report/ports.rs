//! The list of ports that `check` shows.

use schemars::JsonSchema;
use serde::Serialize;

use super::layout::Page;
use crate::fabric::{Fabric, Rail};
use crate::model::port::{LinkLayer, PhysicalState, State};
use crate::model::probe::Endpoint;

/// A field is null where it could not be read.
#[derive(Serialize, JsonSchema)]
pub struct PortRow {
    #[serde(flatten)]
    pub endpoint: Endpoint,
    /// A compute port that is expected to be up.
    pub judged: bool,
    /// Counted from 0. Null where neither the settings nor PCI positions give it.
    pub rail: Option<usize>,
    pub link_layer: Option<LinkLayer>,
    pub state: Option<State>,
    pub physical_state: Option<PhysicalState>,
    /// The nominal rate. Null for a port with no link, and for a software device.
    pub rate_gbps: Option<f64>,
    pub firmware: Option<String>,
}

pub fn rows(fabric: &Fabric) -> Vec<PortRow> {
    let nodes = fabric.nodes.iter().filter(|node| node.gap.is_none());
    let ports = nodes.flat_map(|node| node.ports.iter().map(move |port| (node, port)));
    let rows = ports.map(|(node, port)| PortRow {
        endpoint: node.endpoint(port),
        judged: port.judged,
        rail: if let Some(Rail::Position(rail)) = port.rail { Some(rail) } else { None },
        link_layer: port.port.link_layer.get().copied(),
        state: port.port.state.get().copied(),
        physical_state: port.port.physical_state.get().copied(),
        rate_gbps: port.gbps(),
        firmware: port.adapter.firmware.get().cloned(),
    });
    rows.collect()
}

/// One node's ports are always shown, and a fleet's on request.
pub(super) fn show(page: &mut Page, rows: &[PortRow], verbose: bool) {
    let Some(first) = rows.first() else { return };
    if !verbose && rows.iter().any(|row| row.endpoint.node != first.endpoint.node) {
        return;
    }
    let known = |text: Option<String>| text.unwrap_or_else(|| "unknown".into());
    page.heading("Ports");
    let cells = |row: &PortRow| {
        [
            row.endpoint.to_string(),
            known(row.link_layer.map(|layer| format!("{layer:?}"))),
            known(row.state.map(|state| state.to_string())),
            if row.state == Some(State::Down) {
                "-".into()
            } else {
                known(row.rate_gbps.map(|gbps| gbps.to_string()))
            },
            known(row.firmware.clone()),
            if row.judged { "yes" } else { "no" }.into(),
        ]
    };
    page.table(["port", "link", "state", "Gb/s", "firmware", "judged"], rows.iter().map(cells));
}
