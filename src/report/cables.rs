//! The list of cables. As CSV it is a plan in UFM's NDT form, with more columns after those.

use schemars::JsonSchema;
use serde::Serialize;

use super::layout::Page;
use super::sheet;
use crate::fabric::Fabric;
use crate::model::finding::PortName;
use crate::model::ids::{Guid, NodeName, natural_order};

const FEW_CABLES: usize = 12;

#[derive(Serialize, JsonSchema)]
pub struct CableRow {
    /// A host's end is first.
    pub ends: [PortName; 2],
    pub host: Option<NodeName>,
    pub rate_gbps: Option<f64>,
    /// The module's, at the first end.
    pub serial: Option<String>,
    /// The name that the host has for its adapter.
    #[serde(skip)]
    pub adapter: Option<String>,
    /// The node GUID of each end, and whether it is a switch.
    #[serde(skip)]
    devices: [(Guid, bool); 2],
}

/// The links to a switch's own SHARP node are no cables.
pub fn rows<'a>(fabric: &'a Fabric<'a>) -> Vec<CableRow> {
    let wiring = &fabric.wiring;
    let is_cable = |end: &crate::model::subnet::End| {
        wiring.devices.get(&end.guid).is_none_or(|device| {
            device.kind != crate::model::subnet::DeviceKind::Adapter || device.is_host_adapter()
        })
    };
    let rows =
        wiring.links().into_iter().filter(|link| link.ends.iter().all(is_cable)).map(|link| {
            let mut ends = link.ends;
            ends.sort_by_key(|end| wiring.is_switch(end.guid));
            CableRow {
                ends: ends.map(|end| fabric.port_name(end)),
                host: fabric.host_of(ends[0]).cloned(),
                adapter: fabric.adapter_name(&ends[0].into()).map(str::to_owned),
                rate_gbps: link.rate.get().map(|rate| rate.gbps),
                serial: fabric.end(ends[0]).serial().cloned(),
                devices: ends.map(|end| (end.guid, wiring.is_switch(end.guid))),
            }
        });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| {
        a.devices[0]
            .1
            .cmp(&b.devices[0].1)
            .then_with(|| natural_order(&a.ends[0].name, &b.ends[0].name))
            .then(a.ends[0].port.cmp(&b.ends[0].port))
    });
    rows
}

pub(super) fn show(page: &mut Page, rows: &[CableRow], verbose: bool) {
    page.heading("Cables");
    if rows.len() > FEW_CABLES && !verbose {
        let of_hosts = rows.iter().filter(|row| !row.devices[0].1).count();
        let between = rows.len() - of_hosts;
        let counts = format!("{of_hosts} to hosts, {between} between switches");
        return page.paragraph(2, format!("{counts}. --verbose or --format csv lists them."));
    }
    let cells = |row: &CableRow| [row.ends[0].to_string(), row.ends[1].to_string(), row.rate()];
    page.table(["from", "to", "Gb/s"], rows.iter().map(cells));
}

impl CableRow {
    pub fn rate(&self) -> String {
        self.rate_gbps.map_or("?".into(), |gbps| gbps.to_string())
    }

    /// The device and the port, as UFM names them.
    fn planned_end(&self, side: usize) -> [String; 2] {
        let end = &self.ends[side];
        if self.devices[side].1 {
            return [end.name.clone(), format!("Port {}", end.port)];
        }
        let number = if end.port == 1 { String::new() } else { format!(" P{}", end.port) };
        let host = self.host.as_ref().filter(|_| side == 0).map(NodeName::to_string);
        [host.unwrap_or(end.name.clone()), format!("{}{number}", end.name)]
    }
}

pub fn csv(rows: &[CableRow], simulated: bool) -> Result<String, csv::Error> {
    let header = [
        "#StartDevice",
        "StartPort",
        "EndDevice",
        "EndPort",
        "LinkType",
        "Gbps",
        "StartCage",
        "EndCage",
        "StartGuid",
        "EndGuid",
        "Serial",
    ];
    let cells = |row: &CableRow| {
        let mut cells = [row.planned_end(0), row.planned_end(1)].concat();
        cells.push(if simulated { "SIMULATED" } else { "Data" }.to_owned());
        cells.push(row.rate_gbps.map(|gbps| gbps.to_string()).unwrap_or_default());
        cells.extend(row.ends.iter().map(|end| sheet::cage(end.cage.as_deref())));
        let guids = row.devices.map(|(guid, _)| guid.real());
        cells.extend(guids.map(|guid| guid.map(|guid| guid.to_string()).unwrap_or_default()));
        cells.push(row.serial.clone().unwrap_or_default());
        cells
    };
    sheet::write(&header, rows.iter().map(cells))
}
