//! The sequence of `record --prometheus`. Each slice of time is one transaction.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;

use super::ask::Since;
use super::nvlinks::record as nvlinks;
use crate::collect::http::Address;
use crate::collect::prometheus::{NoAnswer, Prometheus, Slice};
use crate::fabric::history::exported;
use crate::import::prometheus::exporters::{self, Exporter, Part};
use crate::import::prometheus::stretch::{Bounds, Stretch, Target};
use crate::model::ids::NodeName;
use crate::model::limits::hours_before;
use crate::model::settings::Settings;
use crate::past::events::{Observation, Observer};
use crate::run::Step;
use crate::store::history::{self, Adapters, Cause, HistoryError, Writer};
use crate::words::moment;

const SHORTEST_SLICE_MS: i64 = 60_000;
/// Samples can arrive this long after their time, so the next run asks for it again.
const UNSETTLED_MS: i64 = 600_000;

pub struct Request<'a> {
    pub history: &'a Path,
    pub address: Address,
    pub since: Option<Since>,
    pub settings: &'a Settings,
    pub progress: &'a dyn Fn(Step),
}

/// What has been stored, however the run ended.
#[derive(Default)]
pub struct Filled {
    pub added: usize,
    /// Those whose series the server has in that time.
    pub exporters: Vec<&'static str>,
    /// The time asked for began before this, which is the oldest that the history takes.
    pub cut_at: Option<Timestamp>,
    /// Instances whose ports were left out, since they give no name of a node.
    pub unnamed: BTreeSet<String>,
    /// Hosts whose InfiniBand collector fails now.
    pub failing: BTreeSet<NodeName>,
}

#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error(transparent)]
    File(#[from] HistoryError),
    #[error(transparent)]
    Server(#[from] NoAnswer),
}

struct Filling<'a> {
    request: &'a Request<'a>,
    server: Prometheus,
    /// The URL without its secrets.
    name: String,
    settled: i64,
    filled: &'a mut Filled,
}

fn time_at(time_ms: i64) -> Timestamp {
    Timestamp::from_millisecond(time_ms).unwrap_or_default()
}

pub fn fill(request: &Request, filled: &mut Filled) -> Result<(), Stopped> {
    let server = Prometheus::new(request.address.clone(), request.settings);
    let mut server = server.map_err(NoAnswer::from)?;
    let now = Timestamp::now();
    let end = server.now_ms()?.min(now.as_millisecond());
    let days = request.settings.limits.history_days;
    let asked = match request.since {
        None => hours_before(time_at(end), 24.0 * days),
        Some(Since::Span(span)) => hours_before(time_at(end), span.as_secs_f64() / 3600.0),
        Some(Since::Time(time)) => time,
    };
    let mut period = Slice { start: asked.as_millisecond().clamp(0, end), end };
    let names = server.metric_names(period)?;
    let found = Vec::from_iter(Exporter::ALL.map(|exporter| (exporter, exporter.among(&names))));
    if names.iter().any(|name| name == "node_scrape_collector_success") {
        let label = request.settings.prometheus_node_label.as_deref();
        let failing = server.failing_collectors(end).unwrap_or_default();
        filled.failing.extend(failing.iter().filter_map(|it| exporters::node(&it.labels, label)));
    }
    if found.iter().all(|(_, metrics)| metrics.is_empty()) {
        return Ok(());
    }
    let oldest = history::write(request.history, |writer| {
        writer.declare(false)?;
        nvlinks::prepare(writer)?;
        writer.drop_misdated(now)?;
        Ok(retention(writer, days)?.max(writer.pruned_before()?))
    })?;
    if let Some(oldest) = oldest.filter(|oldest| *oldest > asked) {
        filled.cut_at = request.since.map(|_| oldest);
        period.start = oldest.as_millisecond().min(end);
    }
    let name = request.address.to_string();
    let mut filling = Filling { request, server, name, settled: end - UNSETTLED_MS, filled };
    for (exporter, metrics) in found.iter().filter(|(_, metrics)| !metrics.is_empty()) {
        filling.exporter(*exporter, metrics, period)?;
    }
    Ok(history::write(request.history, |writer| {
        writer.join_adapters()?;
        retention(writer, days)?.map_or(Ok(()), |before| writer.prune(before))
    })?)
}

/// None for an empty history.
fn retention(writer: &Writer, days: f64) -> Result<Option<Timestamp>, Cause> {
    let last = writer.history.first_and_last()?.map(|(_, last)| last.min(Timestamp::now()));
    last.map(|last| writer.history.kept_from(last, days)).transpose()
}

/// The parts of the period that lie in none of these, which are in order of their starts.
fn missing(period: Slice, known: &[(i64, i64)]) -> Vec<Slice> {
    let mut start = period.start;
    let mut slices = Vec::new();
    for &(since, until) in known.iter().chain([&(period.end, period.end)]) {
        let end = since.min(period.end);
        slices.extend((start < end).then_some(Slice { start, end }));
        start = start.max(until);
    }
    slices
}

impl Filling<'_> {
    fn exporter(
        &mut self,
        exporter: Exporter,
        metrics: &[(usize, &str)],
        period: Slice,
    ) -> Result<(), Stopped> {
        let path = self.request.history;
        let known = history::write(path, |it| it.history.fetched(&self.name, exporter.name()))?;
        let mut has_series = known.iter().any(|(_, until)| *until > period.start);
        let mut length = exporter.longest_slice_ms();
        for Slice { mut start, end } in missing(period, &known) {
            while start < end {
                // A short rest would cost as many queries, and could not show a scrape's interval.
                let is_last = end - start < length + length / 4;
                let slice = Slice { start, end: if is_last { end } else { start + length } };
                let text = format!("{} from {}", exporter.name(), moment(time_at(start)));
                (self.request.progress)(Step { text, rounds: None });
                let mut targets = match self.server.targets(exporter, metrics, slice) {
                    Err(NoAnswer::TooMuch(_)) if slice.end - start > SHORTEST_SLICE_MS => {
                        length = (slice.end - start) / 2;
                        continue;
                    }
                    targets => targets?,
                };
                start = slice.end;
                // A time with nothing is asked for again, since the server may yet be backfilled.
                if targets.is_empty() {
                    continue;
                }
                has_series = true;
                // Where two jobs scrape one node, the one that began first is taken.
                targets.sort_by_cached_key(Target::first_time);
                let added = history::write(path, |it| self.store(it, exporter, &targets, slice))?;
                self.filled.added += added;
            }
        }
        self.filled.exporters.extend(has_series.then_some(exporter.name()));
        Ok(())
    }

    /// Gives the number of new readings.
    fn store(
        &mut self,
        writer: &Writer,
        exporter: Exporter,
        targets: &[Target],
        slice: Slice,
    ) -> Result<usize, Cause> {
        let settings = self.request.settings;
        writer.join_adapters()?;
        let adapters = writer.history.adapters()?;
        let mut added = 0;
        for target in targets {
            let mut parts = target.parts.iter().filter(|(part, _)| **part != Part::Host);
            let Some(series) = parts.find_map(|(_, all)| all.first()) else { continue };
            let instance = exporters::label(&series.labels, "instance").unwrap_or_default();
            let node = exporters::node(&series.labels, settings.prometheus_node_label.as_deref());
            let name = match (exporter, &node) {
                (Exporter::Node | Exporter::Dcgm, Some(node)) => node.to_string(),
                (Exporter::Node | Exporter::Dcgm, None) => {
                    self.filled.unnamed.insert(instance.to_owned());
                    continue;
                }
                // Jobs may read different ports or counters at one instance.
                (Exporter::Infiniband | Exporter::Ufm, _) => {
                    let job = exporters::label(&series.labels, "job").unwrap_or_default();
                    format!("{instance} {job}").trim().to_owned()
                }
            };
            let source = writer.exporter_source(exporter.name(), &name)?;
            let after = writer.history.last_reading_until(source, slice.end)?;
            let bounds = Bounds { after, settled: self.settled };
            let Some(stretch) = target.stretch(exporter, bounds) else { continue };
            added += stretch.times.len();
            let observed = Observed { exporter, node: node.as_ref(), source, stretch };
            observed.add_ports(writer, &adapters, settings)?;
            observed.add_gpus(writer)?;
        }
        if slice.start < self.settled {
            let until = slice.end.min(self.settled);
            writer.note_fetched(&self.name, exporter.name(), slice.start, until)?;
        }
        Ok(added)
    }
}

/// One target's new scrapes.
struct Observed<'a> {
    exporter: Exporter,
    node: Option<&'a NodeName>,
    source: i64,
    stretch: Stretch<'a>,
}

impl Observed<'_> {
    fn add_ports(
        &self,
        writer: &Writer,
        known: &Adapters,
        settings: &Settings,
    ) -> Result<(), Cause> {
        let Stretch { times, tracks } = &self.stretch;
        let Some((&first, &last)) = times.first().zip(times.last()) else { return Ok(()) };
        let mut boots = writer.history.boot_times(self.source)?;
        let units = exported::units(self.exporter, tracks);
        let mut ports = Vec::new();
        let mut registers = Vec::new();
        for track in tracks {
            let port = exported::port((self.exporter, self.node), track, &mut boots, settings);
            let Some(mut port) = port else { continue };
            port.id = known.id_at(port.id, first);
            registers.extend(exported::registers(
                (self.exporter, units),
                track,
                &port,
                &settings.limits,
            ));
            ports.push(port);
        }
        writer.add_scrapes(self.source, times, &ports)?;
        if !registers.is_empty() {
            let time = time_at(last);
            writer.add(&Observation { observer: Observer::Registers, time, ports: registers })?;
        }
        Ok(())
    }

    fn add_gpus(&self, writer: &Writer) -> Result<(), Cause> {
        let Some(node) = self.node else { return Ok(()) };
        let Stretch { times, tracks } = &self.stretch;
        for turns in tracks.iter().filter_map(|track| exported::gpu(self.exporter, track)) {
            for ((since, state), until) in turns.iter().zip(history::ends(&turns, times)) {
                let place = format!("all links of {}", state.index);
                for time in [*since, until] {
                    writer.add_gpu_state(node, &place, time_at(time), state.clone())?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_times_that_were_not_fetched_are_asked_for() {
        let slice = |start, end| Slice { start, end };
        let known = [(0, 20), (30, 50), (40, 45), (120, 130)];
        assert_eq!(missing(slice(10, 100), &known), [slice(20, 30), slice(50, 100)]);
        assert_eq!(missing(slice(32, 48), &known), []);
    }
}
