//! The open faults that no event shows, such as a missing GPU or a switch that is gone.

use jiff::Timestamp;

use super::{Cause, History, Result, Writer, columns};
use crate::model::open_fault::OpenFault;
use crate::model::subject::PortId;
use crate::past::events::Packets;

/// Added in format 2.
pub(super) const TABLE: &str = "
-- The faults that are open, but for the errors and link-downs that events holds.
CREATE TABLE open_faults (
    id TEXT NOT NULL, -- of its finding
    seen_at INTEGER,
    fault TEXT NOT NULL -- JSON: its subject, its words, and what its proof needs
) STRICT;";

impl History {
    /// None for a file that has not been written to since format 1, which kept only the baselines.
    pub fn open_faults(&self) -> Result<Option<Vec<OpenFault>>> {
        if self
            .value::<i64>("SELECT 1 FROM sqlite_schema WHERE name = 'open_faults'", [])?
            .is_none()
        {
            return Ok(None);
        }
        let rows: Vec<String> =
            self.rows("SELECT fault FROM open_faults ORDER BY rowid", [], |row| row.get(0))?;
        let faults = rows.iter().map(|text| serde_json::from_str(text));
        let faults = faults.collect::<serde_json::Result<_>>();
        faults.map(Some).map_err(|error| Cause::Damaged(format!("an open fault: {error}")))
    }

    /// The time of the source's newest reading.
    pub fn last_reading(&self, source: i64) -> Result<Option<Timestamp>> {
        let time = self.value("SELECT max(time) FROM readings WHERE source = ?", [source])?;
        Ok(time.and_then(|time| Timestamp::from_millisecond(time).ok()))
    }

    fn sources_of(&self, port: i64) -> Result<&[i64]> {
        if self.sources_by_port.get().is_none() {
            let mut all = foldhash::HashMap::<_, Vec<_>>::default();
            self.rows::<_, ()>("SELECT source, port FROM watches ORDER BY source", [], |row| {
                all.entry(row.get(1)?).or_default().push(row.get(0)?);
                Ok(())
            })?;
            self.sources_by_port.get_or_init(|| all);
        }
        Ok(self.sources_by_port.get().and_then(|all| all.get(&port)).map_or(&[], Vec::as_slice))
    }

    /// For each source, its totals of the packets towards the port from this time on, oldest first.
    pub fn traffic(
        &self,
        port: &PortId,
        since: Timestamp,
    ) -> Result<Vec<Vec<(Timestamp, Packets)>>> {
        let row = self.value("SELECT id FROM ports WHERE key = ?", [port.to_string()])?;
        let Some(port) = row else { return Ok(Vec::new()) };
        let query = "SELECT time, received, sent_by_far_end FROM traffic
            WHERE source = ? AND port = ? AND time >= ? ORDER BY time";
        let of_sources = self.sources_of(port)?.iter().map(|source| {
            self.rows(query, (source, port, since.as_millisecond()), |row| {
                let packets = Packets { received: row.get(1)?, sent_by_far_end: row.get(2)? };
                Ok((columns::time(row, 0)?, packets))
            })
        });
        of_sources.collect()
    }
}

impl Writer<'_> {
    /// Replaces them all, and so makes a file of format 1 one of format 2.
    pub fn keep_open_faults(&self, faults: &[OpenFault]) -> Result<()> {
        let history = self.history;
        match history.open_faults()? {
            Some(stored) if stored == faults => return Ok(()),
            Some(_) => _ = history.run("DELETE FROM open_faults", [])?,
            None => {
                history.db.execute_batch(TABLE)?;
                history.db.pragma_update(None, "user_version", super::FORMAT)?;
            }
        }
        for fault in faults {
            let text = serde_json::to_string(fault).map_err(std::io::Error::from)?;
            let seen_at = fault.seen_at.map(Timestamp::as_millisecond);
            history.run("INSERT INTO open_faults VALUES (?, ?, ?)", (&fault.id, seen_at, text))?;
        }
        Ok(())
    }
}
