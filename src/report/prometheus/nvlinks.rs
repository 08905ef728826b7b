//! NVLink's counters, for each GPU. Its links are taken together, since there are 18 or 36 of them.

use std::fmt::Display;

use super::Series;
use crate::past::nvlinks::kept_counters;
use crate::report::nvlink::GpuRow;

pub fn add(gpus: &[GpuRow], series: &mut Series) {
    for gpu in gpus {
        let labels: [(_, &dyn Display); 2] = [("node", &gpu.node), ("gpu", &gpu.index)];
        if let Some(up) = gpu.links_up {
            series.set("nvlinks_up", &labels, up);
        }
        if let Some(rate) = gpu.worst_effective_ber {
            series.set("nvlink_bit_error_ratio", &labels, format!("{rate:e}"));
        }
        let totals = kept_counters().filter_map(|name| gpu.errors.get(name).copied());
        if let Some(total) = totals.reduce(u64::saturating_add) {
            series.set("nvlink_errors_total", &labels, total);
        }
        for (name, total) in gpu.errors.iter().filter(|(_, total)| **total > 0) {
            series.set("nvlink_events_total", &[labels[0], labels[1], ("counter", name)], total);
        }
    }
}
