//! What `sweep` shows: each sweep, and the ports whose error counters are not zero.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::layout::Page;
use crate::fabric::Fabric;
use crate::model::counter::{Class, Counter};
use crate::model::finding::PortName;
use crate::model::phy::Phy;
use crate::model::subnet::Datagrams;
use crate::model::text::{join, plural};
use crate::words;

const FEW_PORTS: usize = 5;
const FEW_PHY_ROWS: usize = 5;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SweepView")]
pub struct Swept {
    pub sweeps: Vec<SweepRow>,
    /// Those with physical errors first. Ports with no error are here only with `--all-ports`.
    pub ports: Vec<SweptRow>,
    /// With `--phy`, or from ibdiagnet's files. The highest error rates come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phy: Vec<PhyRow>,
}

#[derive(Serialize, JsonSchema)]
pub struct PhyRow {
    /// An XDR port has a row for each plane.
    pub port: PortName,
    pub peer: Option<PortName>,
    pub reading: Phy,
}

#[derive(Serialize, JsonSchema)]
pub struct SweepRow {
    /// The local port.
    pub from: String,
    pub masters: Vec<PortName>,
    pub datagrams: Datagrams,
    #[serde(skip)]
    skipped_managers: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct SweptRow {
    pub port: PortName,
    /// An XDR port has a row for each plane, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plane: Option<u8>,
    pub peer: Option<PortName>,
    /// The error counters have 64 bits.
    pub wide: bool,
    /// An error counter of PortCounters is left out when it is 0.
    pub totals: BTreeMap<String, u64>,
    /// Of the counters that rose. Null with no window.
    pub rises: Option<BTreeMap<String, u64>>,
}

/// The kind of the port's most telling error, if it has any.
fn worst<'a>(totals: impl Iterator<Item = (&'a String, &'a u64)>) -> Option<Class> {
    let counters = totals.filter(|(_, total)| **total > 0).map(|(name, _)| Counter::named(name));
    counters.filter(Counter::is_standard_error).map(|counter| counter.class).min()
}

pub fn view<'a>(fabric: &'a Fabric<'a>, all: bool) -> Option<Swept> {
    let wiring = &fabric.wiring;
    let sweeps = wiring.sweeps().filter_map(|subnet| subnet.sweep.as_ref()).map(|sweep| {
        let masters = sweep.masters().into_iter();
        SweepRow {
            from: sweep.from.clone(),
            masters: masters.map(|manager| fabric.port_name(manager.end)).collect(),
            datagrams: sweep.datagrams,
            skipped_managers: sweep.skipped_managers,
        }
    });
    let current =
        wiring.as_read.iter().zip(wiring.subnets).filter(|(_, joined)| wiring.is_current(joined));
    let as_read = current.map(|(as_read, _)| as_read).filter(|subnet| subnet.sweep.is_some());
    let ports = as_read.flat_map(|subnet| subnet.swept_ports()).filter_map(|(read_as, port)| {
        let end = wiring.planes.whole_port(read_as);
        let tally = port.counters.get()?;
        let totals = Some(tally.totals()).filter(|totals| all || worst(totals.iter()).is_some())?;
        let mut planes = fabric.end(end).counters_by_plane().into_iter();
        let only = planes.len() == 1;
        let (plane, counters) =
            planes.find(|(plane, _)| only || plane.is_some_and(|it| it.end == read_as))?;
        let rises = counters.was_swept_twice().then(|| {
            let rises = totals
                .keys()
                .filter_map(|name| Some((name.clone(), counters.series(name).whole()?.count)));
            rises.filter(|(_, rise)| *rise > 0).collect()
        });
        let peer = wiring.peers.get(&end).map(|&far| fabric.port_name(far));
        Some(SweptRow {
            port: fabric.port_name(end),
            plane: plane.map(|plane| plane.number),
            peer,
            wide: tally.wide,
            totals,
            rises,
        })
    });
    let mut view =
        Swept { sweeps: sweeps.collect(), ports: ports.collect(), phy: phy_rows(fabric) };
    view.ports.sort_by_cached_key(|row| worst(row.totals.iter()).unwrap_or(Class::Other));
    (!view.sweeps.is_empty()).then_some(view)
}

fn phy_rows(fabric: &Fabric) -> Vec<PhyRow> {
    let mut rows = Vec::from_iter(fabric.registers().filter_map(|registers| {
        Some(PhyRow {
            reading: Phy::clone(registers.phy.get()?),
            port: fabric.port_name(registers.port),
            peer: fabric.wiring.peers.get(&registers.port).map(|far| fabric.port_name(*far)),
        })
    }));
    let rates = |phy: &Phy| [phy.symbol_ber, phy.effective_ber, phy.raw_ber];
    rows.retain(|row| row.reading != Phy { fec: row.reading.fec.clone(), ..Phy::default() });
    rows.sort_by(|a, b| {
        rates(&b.reading).partial_cmp(&rates(&a.reading)).unwrap_or(std::cmp::Ordering::Equal)
    });
    rows
}

fn show_phy(page: &mut Page, rows: &[PhyRow], verbose: bool) {
    if rows.is_empty() {
        return;
    }
    page.heading("Physical layer, highest error rates first");
    let shown = if verbose { usize::MAX } else { FEW_PHY_ROWS };
    for row in rows.iter().take(shown) {
        let peer = row.peer.as_ref().map(|peer| format!(", from {peer}")).unwrap_or_default();
        page.line(2, format!("{}{peer}", row.port));
        page.paragraph(4, words::phy::figures(&row.reading));
        if let Some(down) = &row.reading.last_down {
            page.paragraph(4, words::phy::last_down(*down));
        }
    }
    if rows.len() > shown {
        page.line(2, format!("and {} more (--verbose)", rows.len() - shown));
    }
}

pub(super) fn show(page: &mut Page, view: &Swept, verbose: bool) {
    page.heading("Sweep");
    for SweepRow { from, masters, datagrams, skipped_managers } in &view.sweeps {
        let Datagrams { sent, timeouts, late, duplicate, malformed } = *datagrams;
        let odd = [
            (timeouts, "timed out"),
            (late, "late"),
            (duplicate, "duplicate"),
            (malformed, "malformed"),
        ];
        let odd: String = odd
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!(", {count} {word}"))
            .collect();
        let none = if *skipped_managers { "not looked for" } else { "none seen" };
        let master = if masters.is_empty() { none.into() } else { join(masters, ", ") };
        // Another tool's file does not say how many it sent.
        let sent = if sent > 0 { format!(": {}", plural(sent, "datagram")) } else { String::new() };
        page.paragraph(2, format!("From {from}{sent}{odd}. Subnet manager: {master}."));
    }
    let shown = if verbose { usize::MAX } else { FEW_PORTS };
    for row in view.ports.iter().take(shown) {
        let peer = row.peer.as_ref().map(|peer| format!(", from {peer}")).unwrap_or_default();
        let plane = row.plane.map(|plane| format!(" plane {plane}")).unwrap_or_default();
        page.line(2, format!("{}{plane}{peer}", row.port));
        let counters = row.totals.iter().filter(|(name, total)| {
            **total > 0 && (verbose || Counter::named(name).class.is_error())
        });
        let counters = counters.map(|(name, total)| {
            let rise = row
                .rises
                .as_ref()
                .and_then(|rises| rises.get(name))
                .map(|rise| format!(" (+{rise})"));
            format!("{name}={total}{}", rise.unwrap_or_default())
        });
        page.paragraph(4, join(counters, ", "));
    }
    if view.ports.len() > shown {
        page.line(2, format!("and {} more (--verbose)", view.ports.len() - shown));
    }
    show_phy(page, &view.phy, verbose);
}
