//! Whole readings, kept so that a later command has a window and knows what has been lost.

use std::io::{self, BufWriter};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::Serialize;

use super::pauses::before_pause;
use super::{Cause, History, Result, Writer, columns};
use crate::fabric::latest::latest;
use crate::import;
use crate::model::ids::NodeName;
use crate::model::snapshot::{Reading, Snapshot};
use crate::model::subnet::Subnet;
use crate::past::events::Observer;
use crate::past::losses::lost_since;

/// The most that one may unpack to.
const MOST_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Whole = 1,
    Lost = 0,
}

fn pack(snapshot: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut packed =
        BufWriter::with_capacity(1 << 16, GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    crate::report::json::write(&mut packed, snapshot)?;
    packed.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
}

fn unpack(packed: &[u8]) -> Result<Snapshot> {
    let damaged = |why: String| Cause::Damaged(format!("a baseline: {why}"));
    let text = io::read_to_string(io::Read::take(GzDecoder::new(packed), MOST_BYTES));
    let text = text.map_err(|error| damaged(error.to_string()))?;
    let mut snapshot = import::snapshot::read(&text).map_err(|error| damaged(error.cause))?;
    snapshot.sort();
    Ok(snapshot)
}

impl History {
    /// The newest `most` from before this time, oldest first.
    fn baselines(&self, source: i64, part: Part, before: i64, most: i64) -> Result<Vec<Snapshot>> {
        let packed: Vec<Vec<u8>> = self.rows(
            "SELECT snapshot FROM baselines WHERE source = ? AND is_whole = ? AND time < ?
            ORDER BY time DESC LIMIT ?",
            (source, part as i64, before, most),
            |row| row.get(0),
        )?;
        packed.iter().rev().map(|packed| unpack(packed)).collect()
    }

    fn subnets(&self, source: i64, part: Part, before: i64, most: i64) -> Result<Vec<Subnet>> {
        let before = self.hidden_after.map_or(before, |it| before.min(it.as_millisecond() + 1));
        Ok(self
            .baselines(source, part, before, most)?
            .into_iter()
            .flat_map(|it| it.subnets)
            .collect())
    }

    /// Oldest first.
    pub fn sweeps_before(&self, source: i64, time: Timestamp, most: u8) -> Result<Vec<Subnet>> {
        self.subnets(source, Part::Whole, time.as_millisecond(), most.into())
    }

    /// Oldest first.
    pub fn losses_before(&self, source: i64, time: Timestamp) -> Result<Vec<Subnet>> {
        self.subnets(source, Part::Lost, time.as_millisecond(), i64::MAX)
    }

    /// In order of time. Only the two newest of each kind have their counters: the readings between
    /// them and an older one are gone, so a window from that would misdate what was counted.
    pub fn readings_of(&self, node: &NodeName) -> Result<Vec<Reading>> {
        let mut readings = self.kept_readings(node)?;
        for place in 0..readings.len() {
            let later =
                readings[place + 1..].iter().filter(|it| it.source == readings[place].source);
            if later.count() >= 2 {
                readings[place].forget_counters();
            }
        }
        Ok(readings)
    }

    fn kept_readings(&self, node: &NodeName) -> Result<Vec<Reading>> {
        let Some(source) = self.node_source("node", node.as_str())? else { return Ok(Vec::new()) };
        let kept = self.baselines(source, Part::Whole, i64::MAX, 1)?;
        let readings = kept.into_iter().flat_map(|snapshot| snapshot.readings);
        let last = self.hidden_after.unwrap_or(Timestamp::MAX);
        Ok(readings.filter(|reading| reading.time <= Some(last)).collect())
    }
}

impl Writer<'_> {
    fn keep(&self, source: i64, part: Part, snapshot: &Snapshot) -> Result<()> {
        let time = snapshot.newest().unwrap_or_default().as_millisecond();
        let values = (source, part as i64, time, pack(snapshot)?);
        self.history.run("INSERT OR REPLACE INTO baselines VALUES (?, ?, ?, ?)", values).map(drop)
    }

    fn keep_subnet(&self, source: i64, part: Part, subnet: Subnet) -> Result<()> {
        let simulated = self.history.is_simulated()?;
        let snapshot = Snapshot { subnets: vec![subnet].into(), simulated, ..Snapshot::default() };
        self.keep(source, part, &snapshot)
    }

    /// `has_other_links` says that it differs from the sweep before it, so that losses may have too.
    pub fn keep_sweep(&self, source: i64, subnet: &Subnet, has_other_links: bool) -> Result<()> {
        let history = self.history;
        let newest: Option<i64> = history
            .value("SELECT max(time) FROM baselines WHERE source = ? AND is_whole", [source])?;
        let is_newest = subnet.time().map(Timestamp::as_millisecond) > newest;
        if (has_other_links || !is_newest)
            && let Some(stored) = history.subnets(source, Part::Whole, i64::MAX, 1)?.first()
        {
            let [older, newer] = if is_newest { [stored, subnet] } else { [subnet, stored] };
            let parts = history.subnets(source, Part::Lost, i64::MAX, i64::MAX)?;
            history.run("DELETE FROM baselines WHERE source = ? AND NOT is_whole", [source])?;
            for lost in parts.iter().chain([older]).map(|older| lost_since(older, newer)) {
                if !lost.links.is_empty() {
                    self.keep_subnet(source, Part::Lost, lost)?;
                }
            }
        }
        self.keep_subnet(source, Part::Whole, subnet.as_baseline())?;
        let times: Vec<_> = history.rows(
            "SELECT time FROM baselines WHERE source = ? AND is_whole ORDER BY time",
            [source],
            |row| columns::time(row, 0),
        )?;
        let last_before_pause = before_pause(&times);
        for time in times.iter().rev().skip(2).filter(|time| Some(**time) != last_before_pause) {
            let delete = "DELETE FROM baselines WHERE source = ? AND is_whole AND time = ?";
            history.run(delete, (source, time.as_millisecond()))?;
        }
        Ok(())
    }

    pub(super) fn drop_baselines_after(&self, last: Timestamp) -> Result<()> {
        let history = self.history;
        let sources: Vec<i64> = history.rows(
            "SELECT id FROM sources JOIN baselines ON source = id WHERE kind = 'node' AND time > ?",
            [last.as_millisecond()],
            |row| row.get(0),
        )?;
        // All of a node's readings are in one row, which is dated by the newest.
        for source in sources {
            for mut kept in history.baselines(source, Part::Whole, i64::MAX, 1)? {
                kept.split_off_after(last);
                if !kept.readings.is_empty() {
                    self.keep(source, Part::Whole, &kept)?;
                }
            }
        }
        history.run("DELETE FROM baselines WHERE time > ?", [last.as_millisecond()]).map(drop)
    }

    /// Leaves only the newest sweep of this subnet.
    pub fn forget_losses(&self, source: i64) -> Result<()> {
        let delete = "DELETE FROM baselines WHERE source = ?1
            AND time < (SELECT max(time) FROM baselines WHERE source = ?1)";
        self.history.run(delete, [source]).map(drop)
    }

    /// Of these and the earlier ones from `since` on: the two newest of each kind, the last before
    /// a pause, and any that shows more hardware.
    pub fn keep_readings(&self, node: &NodeName, new: &[Reading], since: Timestamp) -> Result<()> {
        let source = self.source(&Observer::Node(node.clone()), std::iter::empty())?;
        let stored = self.history.kept_readings(node)?;
        let mut all = Snapshot { readings: new.to_vec(), ..Snapshot::default() };
        let is_given =
            |old: &Reading| new.iter().any(|it| (it.time, it.source) == (old.time, old.source));
        all.readings.extend(stored.into_iter().filter(|old| !is_given(old)));
        all.readings.retain(|reading| reading.time >= Some(since));
        all.sort();
        let mut kept = latest(&all);
        for newest in std::mem::take(&mut kept.readings) {
            let like = Vec::from_iter(all.readings.iter().filter(|it| it.source == newest.source));
            let times = Vec::from_iter(like.iter().filter_map(|it| it.time));
            let (older, two) = like.split_at(like.len().saturating_sub(2));
            let last_before_pause = before_pause(&times);
            let whole = older.iter().filter(|it| it.time == last_before_pause).chain(two);
            let whole = Vec::from_iter(whole.map(|it| (*it).clone()));
            kept.readings.extend(whole.iter().all(|it| it.time != newest.time).then_some(newest));
            kept.readings.extend(whole);
        }
        kept.simulated = self.history.is_simulated()?;
        kept.sort();
        self.history.run("DELETE FROM baselines WHERE source = ?", [source])?;
        if kept.readings.is_empty() { Ok(()) } else { self.keep(source, Part::Whole, &kept) }
    }
}
