//! The history's NVLinks: each one's past for the rules, and its errors as a fault for the proof.

pub mod ask;
pub mod record;

use jiff::Timestamp;

use crate::model::ids::NodeName;
use crate::model::limits::{Limits, hours_before};
use crate::model::naming::NvlinkName;
use crate::model::open_fault::{OpenFault, Watched};
use crate::past::links::LinkHistory;
use crate::past::nvlinks::{GpuRecord, Nvlink, NvlinkPast};
use crate::past::recall::Depth;
use crate::past::{Clean, Past};
use crate::store::history::{Cause, History};
use crate::verdict::recorded::{Counted, counted_on_nvlink};

/// One place of a node, with the links of it that have gone wrong.
pub struct RecordedGpu {
    place: String,
    record: GpuRecord,
    troubled: Vec<(u8, LinkHistory)>,
}

/// Of the chosen nodes, as things stood at `until`.
pub fn load(
    history: &History,
    until: Timestamp,
    is_chosen: impl Fn(&NodeName) -> bool,
) -> Result<Vec<RecordedGpu>, Cause> {
    let mut gpus = Vec::new();
    for node in history.gpu_nodes()?.iter().filter(|node| is_chosen(node)) {
        let mut records = history.gpu_records(node, until)?;
        drop_sums_beside_links(&mut records);
        let is_in_use =
            Vec::from_iter(records.iter().map(|(_, record)| {
                records.iter().all(|(_, other)| !has_taken_over(other, record))
            }));
        for ((place, record), _) in records.into_iter().zip(is_in_use).filter(|(_, it)| *it) {
            gpus.push(RecordedGpu { place, troubled: record.troubled(), record });
        }
    }
    Ok(gpus)
}

/// An exporter's sums count only up to the first reading that has the GPU's links one by one, and
/// from the last.
fn drop_sums_beside_links(records: &mut [(String, GpuRecord)]) {
    let by_link = records.iter().filter(|(_, record)| !record.is_summed());
    let spans = by_link.filter_map(|(_, it)| it.spells.first().zip(it.spells.last()));
    let spans =
        Vec::from_iter(spans.map(|(first, last)| (last.state.index, first.since, last.until)));
    for (_, record) in records.iter_mut().filter(|(_, record)| record.is_summed()) {
        let index = record.nvlink(0).gpu;
        let own = spans.iter().filter(|(gpu, ..)| *gpu == index);
        record.read_by_link = own.map(|(_, since, until)| (*since, *until)).collect();
    }
}

/// A new tray may have its GPUs at other addresses.
fn has_taken_over(new: &GpuRecord, old: &GpuRecord) -> bool {
    let ends = new.spells.first().zip(old.spells.last());
    let is_alike = new.is_summed() == old.is_summed();
    ends.filter(|_| is_alike)
        .is_some_and(|(new, old)| new.state.index == old.state.index && new.since > old.until)
}

/// Tells the rules of each link's offence and, for an incident, of what it has counted.
pub fn recall(
    gpus: &[RecordedGpu],
    as_of: Timestamp,
    depth: Depth,
    limits: &Limits,
    past: &mut Past,
) {
    // Errors that are still open are among the stored faults.
    let depth = if depth == Depth::Incident { depth } else { Depth::Offences };
    for gpu in gpus.iter().filter(|gpu| !gpu.record.is_summed()) {
        let own = past.nvlinks.entry(gpu.record.node.clone()).or_default();
        for (link, history) in &gpu.troubled {
            if let Some(known) = history.as_past(as_of, depth, limits) {
                own.push(NvlinkPast {
                    errors: known.errors,
                    offence: known.offence,
                    ..gpu.bare_past(*link)
                });
            }
        }
    }
}

impl RecordedGpu {
    fn bare_past(&self, link: u8) -> NvlinkPast {
        NvlinkPast {
            gpu: self.record.nvlink(link).gpu,
            link: link.into(),
            uuid: self.record.last().and_then(|state| state.uuid.clone()),
            errors: Vec::new(),
            offence: None,
        }
    }

    fn links_named(&self, name: &NvlinkName) -> Vec<u8> {
        let named = self.record.links().filter(|link| {
            let Nvlink { node, gpu, link } = self.record.nvlink(*link);
            name.fits(&node, gpu, link)
        });
        named.collect()
    }

    /// What the link has counted, and the same as a fault. It tells the past how long the link has
    /// been clean since, and whether copies have loaded it.
    fn fault(
        &self,
        history: &History,
        (number, link): (u8, &LinkHistory),
        limits: &Limits,
        past: &mut Past,
    ) -> Result<Option<(Counted, OpenFault)>, Cause> {
        let nvlink = self.record.nvlink(number);
        let newest = self.record.spells.last().map(|spell| spell.until).unwrap_or_default();
        let start = hours_before(newest, 24.0 * limits.offender_days);
        let Some(counted) = counted_on_nvlink(link, start, limits) else { return Ok(None) };
        let since = link.clean_since(limits).unwrap_or_default().max(counted.window().to);
        if let Some(until) = self.record.counted_at(number).filter(|until| *until > since) {
            let results = history.gpu_results(&nvlink.node, &(since..=until))?;
            let had_copies =
                results.iter().any(|it| it.gpu.index == nvlink.gpu && it.rates.is_some());
            let seconds = until.duration_since(since).as_secs_f64();
            let watched = Watched { seconds, packets: None, until };
            past.clean.insert(nvlink.id(), Clean { since, watched, had_copies });
        }
        let open = counted.open_fault(link, &Default::default(), |_| 0.0, limits);
        Ok(Some((counted, open)))
    }
}
