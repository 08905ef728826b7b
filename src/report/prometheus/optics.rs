//! Error rates, light and temperature. A large subnet has too many ports for a series each, so each
//! quantity gives its spread over all of them, and its worst ports by name.

use std::fmt::Display;

use super::Series;
use crate::model::phy::Phy;
use crate::report::swept::PhyRow;

/// The ports that each quantity names.
pub const WORST_PORTS: usize = 100;
const PERCENTILES: [usize; 5] = [0, 1, 50, 99, 100];

struct Quantity {
    of_port: &'static str,
    spread: &'static str,
    /// Which of the error rates it is.
    kind: Option<&'static str>,
    is_worse_when_low: bool,
    read: fn(&Phy) -> Option<f64>,
}

const fn error_rate(kind: &'static str, read: fn(&Phy) -> Option<f64>) -> Quantity {
    Quantity {
        of_port: "port_bit_error_ratio",
        spread: "ports_bit_error_ratio",
        kind: Some(kind),
        is_worse_when_low: false,
        read,
    }
}

const QUANTITIES: [Quantity; 5] = [
    error_rate("raw", |phy| phy.raw_ber),
    error_rate("effective", |phy| phy.effective_ber),
    error_rate("symbol", |phy| phy.symbol_ber),
    Quantity {
        of_port: "port_rx_power_dbm",
        spread: "ports_rx_power_dbm",
        kind: None,
        is_worse_when_low: true,
        read: |phy| phy.rx_power_dbm.iter().copied().reduce(f64::min),
    },
    Quantity {
        of_port: "port_temperature_celsius",
        spread: "ports_temperature_celsius",
        kind: None,
        is_worse_when_low: false,
        read: |phy| phy.temperature_c,
    },
];

pub fn add(rows: &[PhyRow], series: &mut Series) {
    for quantity in &QUANTITIES {
        let values = rows.iter().filter_map(|row| Some(((quantity.read)(&row.reading)?, row)));
        let mut values = Vec::from_iter(values.filter(|(value, _)| value.is_finite()));
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let Some(last) = values.len().checked_sub(1) else { continue };
        let kind = quantity.kind.as_ref().map(|kind| ("kind", kind as &dyn Display));
        for percentile in &PERCENTILES {
            let mut labels = Vec::from_iter(kind);
            labels.push(("percentile", percentile));
            series.set(quantity.spread, &labels, quantity.text(values[last * percentile / 100].0));
        }
        if quantity.is_worse_when_low {
            values.reverse();
        }
        // The worst comes last, and so stands for all the planes of an XDR port.
        for (value, row) in &values[values.len().saturating_sub(WORST_PORTS)..] {
            let (peer, peer_port) = row.peer.as_ref().map_or(("", 0), |it| (&it.name, it.port));
            let mut labels: Vec<(_, &dyn Display)> = vec![
                ("device", &row.port.name),
                ("port", &row.port.port),
                ("peer", &peer),
                ("peer_port", &peer_port),
            ];
            labels.extend(kind);
            series.set(quantity.of_port, &labels, quantity.text(*value));
        }
    }
}

impl Quantity {
    /// A rate of 1e-255 would take as many digits.
    fn text(&self, value: f64) -> String {
        if self.kind.is_some() { format!("{value:e}") } else { value.to_string() }
    }
}
