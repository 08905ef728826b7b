//! Each GPU's NVLinks. A row stands for a run of equal readings, so a sound GPU adds one at each boot.

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::read::{Period, bounds};
use super::{History, Result, Writer, columns};
use crate::model::ids::NodeName;
use crate::past::nvlinks::{GpuRecord, GpuState, SAME_READING, Spell};

/// Part of format 2. A file that lacks them gains them at its next `record`.
const TABLES: &str = "
CREATE TABLE nvlinks (
    -- A GPU's links, as every reading from since to until showed them.
    node TEXT NOT NULL,
    place TEXT NOT NULL, -- its PCI address, else its index
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    gpu INTEGER NOT NULL,
    uuid TEXT,
    rack TEXT, -- its chassis serial, else its cluster UUID
    boot TEXT,
    links INTEGER NOT NULL,
    down TEXT NOT NULL, -- JSON: [LINK]
    counters TEXT, -- JSON: {LINK: {COUNTER: TOTAL}}, without totals of 0; null is no count
    PRIMARY KEY (node, place, since)
) STRICT, WITHOUT ROWID;

CREATE TABLE nvlink_repairs (
    node TEXT NOT NULL,
    place TEXT NOT NULL,
    link INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (node, place, link, time)
) STRICT, WITHOUT ROWID;";

const SPELL: &str = "since, until, gpu, uuid, rack, boot, links, down, counters";
const READINGS_OF_NODE: &str = "readings WHERE source IN (SELECT id FROM sources WHERE kind IN ('node', 'gpus', 'dcgm-exporter') AND node = ?1)";

/// From the columns of `SPELL`, which come first in the row.
fn spell(row: &Row) -> rusqlite::Result<Spell> {
    let down = columns::parsed(row, 7, "list of links", |text| serde_json::from_str(text).ok())?;
    let state = GpuState {
        index: row.get(2)?,
        uuid: row.get(3)?,
        rack: row.get(4)?,
        boot: row.get(5)?,
        links: row.get(6)?,
        down: down.unwrap_or_default(),
        totals: columns::parsed(row, 8, "set of counters", |text| serde_json::from_str(text).ok())?,
    };
    Ok(Spell { since: columns::time(row, 0)?, until: columns::time(row, 1)?, state })
}

impl History {
    fn has_nvlinks(&self) -> Result<bool> {
        Ok(self.value::<i64>("SELECT 1 FROM sqlite_schema WHERE name = 'nvlinks'", [])?.is_some())
    }

    /// Those whose NVLinks were ever recorded, in order of name.
    pub fn gpu_nodes(&self) -> Result<Vec<NodeName>> {
        if !self.has_nvlinks()? {
            return Ok(Vec::new());
        }
        self.rows("SELECT DISTINCT node FROM nvlinks ORDER BY node", [], |row| {
            let name = columns::parsed(row, 0, "node", |name| name.parse().ok())?;
            name.ok_or_else(|| columns::bad(0, "node"))
        })
    }

    /// Each with its place, as things stood at `until`. The node must be one of `gpu_nodes`.
    pub fn gpu_records(
        &self,
        node: &NodeName,
        until: Timestamp,
    ) -> Result<Vec<(String, GpuRecord)>> {
        let until = self.hidden_after.map_or(until, |last| last.min(until));
        let values = (node.as_str(), until.as_millisecond());
        let last = format!("SELECT max(time) FROM {READINGS_OF_NODE} AND time <= ?2");
        let last = self.value(&last, values)?.and_then(|it| Timestamp::from_millisecond(it).ok());
        let query = format!(
            "SELECT {SPELL}, place FROM nvlinks WHERE node = ? AND since <= ? ORDER BY place, since"
        );
        let mut records = Vec::<(String, GpuRecord)>::new();
        let spells: Vec<(Spell, String)> =
            self.rows(&query, values, |row| Ok((spell(row)?, row.get(9)?)))?;
        for (mut spell, place) in spells {
            if spell.until > until {
                spell.until = last.unwrap_or(spell.since).max(spell.since);
            }
            match records.last_mut().filter(|(known, _)| *known == place) {
                Some((_, record)) => record.spells.push(spell),
                None => {
                    let record = GpuRecord {
                        node: node.clone(),
                        spells: vec![spell],
                        repairs: Vec::new(),
                        read_by_link: Vec::new(),
                    };
                    records.push((place, record));
                }
            }
        }
        let repairs: Vec<(String, u8, Timestamp)> = self.rows(
            "SELECT place, link, time FROM nvlink_repairs WHERE node = ? AND time <= ?",
            values,
            |row| Ok((row.get(0)?, row.get(1)?, columns::time(row, 2)?)),
        )?;
        for (place, link, time) in repairs {
            if let Some((_, record)) = records.iter_mut().find(|(known, _)| *known == place) {
                record.repairs.push((link, time));
            }
        }
        Ok(records)
    }

    /// Oldest first.
    pub fn times_read(&self, node: &NodeName, period: &Period) -> Result<Vec<Timestamp>> {
        let (start, end) = bounds(period);
        let query =
            format!("SELECT time FROM {READINGS_OF_NODE} AND time BETWEEN ?2 AND ?3 ORDER BY time");
        self.rows(&query, (node.as_str(), start, end), |row| columns::time(row, 0))
    }
}

impl Writer<'_> {
    /// False if the file had them already.
    pub fn add_nvlink_tables(&self) -> Result<bool> {
        let is_lacking = !self.history.has_nvlinks()?;
        if is_lacking {
            self.history.db.execute_batch(TABLES)?;
        }
        Ok(is_lacking)
    }

    pub fn add_gpu_state(
        &self,
        node: &NodeName,
        place: &str,
        time: Timestamp,
        state: GpuState,
    ) -> Result<()> {
        let history = self.history;
        let time = time.as_millisecond();
        let key = (node.as_str(), place, time);
        let nearest = |which: &str| {
            let query = format!(
                "SELECT {SPELL} FROM nvlinks WHERE node = ? AND place = ? AND {which} LIMIT 1"
            );
            history.rows::<_, Vec<_>>(&query, key, spell).map(|mut found| found.pop())
        };
        let mut since = time;
        let mut until = time;
        if let Some(before) = nearest("since <= ? ORDER BY since DESC")? {
            let first = before.since.as_millisecond();
            let last = before.until.as_millisecond();
            if first == time || last == time || last > time && before.state == state {
                return Ok(());
            }
            if last > time {
                let (earlier, later) = self.readings_around(node, time)?;
                self.put(node, place, (first, earlier.unwrap_or(first).max(first)), &before.state)?;
                self.put(node, place, (later.unwrap_or(last).min(last), last), &before.state)?;
            } else if before.state == state {
                since = first;
            }
        }
        if let Some(after) = nearest("since > ? ORDER BY since")?.filter(|it| it.state == state) {
            until = after.until.as_millisecond();
            let key = (node.as_str(), place, after.since.as_millisecond());
            history.run("DELETE FROM nvlinks WHERE (node, place, since) = (?, ?, ?)", key)?;
        }
        self.put(node, place, (since, until), &state)
    }

    fn readings_around(&self, node: &NodeName, time: i64) -> Result<(Option<i64>, Option<i64>)> {
        let values = (node.as_str(), time, SAME_READING.as_millis() as i64);
        let earlier = format!("SELECT max(time) FROM {READINGS_OF_NODE} AND time < ?2 - ?3");
        let later = format!("SELECT min(time) FROM {READINGS_OF_NODE} AND time > ?2 + ?3");
        Ok((self.history.value(&earlier, values)?, self.history.value(&later, values)?))
    }

    fn put(&self, node: &NodeName, place: &str, times: (i64, i64), state: &GpuState) -> Result<()> {
        let down = serde_json::to_string(&state.down).map_err(std::io::Error::from)?;
        let totals = state.totals.as_ref().map(serde_json::to_string).transpose();
        let values = params![
            node.as_str(),
            place,
            times.0,
            times.1,
            state.index,
            state.uuid,
            state.rack,
            state.boot,
            state.links,
            down,
            totals.map_err(std::io::Error::from)?,
        ];
        let insert = "INSERT OR REPLACE INTO nvlinks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.history.run(insert, values).map(drop)
    }

    pub fn add_nvlink_repair(
        &self,
        node: &NodeName,
        place: &str,
        link: u8,
        time: Timestamp,
    ) -> Result<()> {
        let values = (node.as_str(), place, link, time.as_millisecond());
        self.history
            .run("INSERT OR IGNORE INTO nvlink_repairs VALUES (?, ?, ?, ?)", values)
            .map(drop)
    }

    /// A row stays while it is the baseline of a later one that is kept whole.
    pub(super) fn prune_nvlinks(&self, before: Timestamp) -> Result<()> {
        let before = [before.as_millisecond()];
        self.history.run(
            "DELETE FROM nvlinks WHERE until < ?1 AND coalesce((SELECT min(since) FROM nvlinks AS next
                WHERE (next.node, next.place) = (nvlinks.node, nvlinks.place)
                    AND next.since > nvlinks.since), 0) < ?1",
            before,
        )?;
        self.history.run("DELETE FROM nvlink_repairs WHERE time < ?", before).map(drop)
    }

    /// `believed` is the time of the last reading that stays.
    pub(super) fn drop_nvlinks_after(&self, now: Timestamp, believed: Timestamp) -> Result<()> {
        let history = self.history;
        let times = [now, believed].map(Timestamp::as_millisecond);
        history.run("DELETE FROM nvlinks WHERE since > ?", [now.as_millisecond()])?;
        history.run("UPDATE nvlinks SET until = max(since, ?2) WHERE until > ?1", times)?;
        history
            .run("UPDATE OR REPLACE nvlink_repairs SET time = ?2 WHERE time > ?1", times)
            .map(drop)
    }
}
