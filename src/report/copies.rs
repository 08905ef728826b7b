//! Copies over NVLink, for a terminal.

use super::layout::Page;
use crate::model::copy::{CopyPath, CopyRates, GpuCopy, GpuResult};
use crate::model::text::{figure, plural};

pub fn rates(rates: Option<CopyRates>) -> String {
    rates.map_or("failed".into(), |it| {
        format!("writes {}, reads {} GB/s", figure(it.write_gb_per_s), figure(it.read_gb_per_s))
    })
}

pub fn result(result: &GpuResult) -> String {
    let path = if result.between_nodes { "between nodes" } else { "within its node" };
    format!("{} {path}: {}", result.gpu, rates(result.rates))
}

pub fn show(page: &mut Page, copies: &[GpuCopy], verbose: bool) {
    if copies.is_empty() {
        return;
    }
    page.heading("NVLink copies");
    for (path, title) in CopyPath::BOTH.into_iter().zip(["Between nodes", "Within nodes"]) {
        let own = Vec::from_iter(copies.iter().filter(|copy| copy.path() == path));
        if !own.is_empty() {
            page.line(2, format!("{title}: {}", summary(&own)));
        }
        for copy in own.iter().filter(|_| verbose) {
            page.line(4, format!("{} with {}: {}", copy.gpu, copy.peer, rates(copy.measured())));
        }
    }
}

fn summary(copies: &[&GpuCopy]) -> String {
    let measured = Vec::from_iter(copies.iter().filter_map(|copy| copy.measured()));
    let mut rates =
        Vec::from_iter(measured.iter().flat_map(|it| [it.write_gb_per_s, it.read_gb_per_s]));
    rates.sort_by(f64::total_cmp);
    let count =
        format!("{}, {} failed", plural(copies.len(), "test"), copies.len() - measured.len());
    match rates[..] {
        [low, .., high] => {
            let low = figure(low);
            let median = figure(rates[rates.len() / 2]);
            let high = figure(high);
            format!("{count}; {low} to {high} GB/s, median {median}")
        }
        _ => count,
    }
}
