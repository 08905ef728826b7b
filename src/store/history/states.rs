//! One source's states of one port, and the events that follow from them.

use jiff::Timestamp;
use rusqlite::params;

use super::columns::{self, ChangeColumns, STATE};
use super::{History, Result};
use crate::model::subject::PortId;
use crate::past::changes::{self, Turn};
use crate::past::events::{Event, PortState};

#[derive(Clone, Copy)]
pub struct Track<'h> {
    pub history: &'h History,
    pub source: i64,
    pub port: i64,
}

impl Track<'_> {
    /// Sets the state at a reading, and leaves it as it was at the source's next one, if there is
    /// one. Gives whether the port's events may have changed.
    pub fn set(
        self,
        was: &PortState,
        now: &PortState,
        time: i64,
        next: Option<i64>,
    ) -> Result<bool> {
        let has_changed = was != now;
        if has_changed {
            self.insert(time, now)?;
        }
        let Some(next) = next else { return Ok(has_changed) };
        let key = (self.source, self.port, next);
        let query = format!("SELECT {STATE} FROM states WHERE (source, port, time) = (?, ?, ?)");
        let later: Vec<_> = self.history.rows(&query, key, columns::state)?;
        match later.first() {
            None if has_changed => self.insert(next, was)?,
            Some(later) if later == now => {
                self.history
                    .run("DELETE FROM states WHERE (source, port, time) = (?, ?, ?)", key)?;
            }
            _ => {}
        }
        Ok(has_changed || !later.is_empty())
    }

    fn insert(self, time: i64, state: &PortState) -> Result<()> {
        let counters = serde_json::to_string(&state.counters).map_err(std::io::Error::from)?;
        let values = params![
            self.source,
            self.port,
            time,
            state.link.map(columns::link_word),
            state.gbps,
            state.far.as_ref().map(PortId::to_string),
            state.serial,
            state.boot,
            (!state.counters.is_empty()).then_some(counters),
            state.is_blind,
        ];
        self.history
            .run("INSERT INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            .map(drop)
    }

    /// Removes the events from this time on, and gives those that the states now imply.
    pub fn rework_events(self, id: &PortId, since: i64) -> Result<Vec<Event>> {
        let mut query = self.history.db.prepare_cached(&format!(
            "SELECT {STATE}, time, (SELECT max(time) FROM readings WHERE source = ?1 AND time < states.time)
            FROM states WHERE source = ?1 AND port = ?2 ORDER BY time DESC"
        ))?;
        let mut turns = Vec::new();
        let mut rows = query.query((self.source, self.port))?;
        while let Some(row) = rows.next()? {
            let time = columns::time(row, 7)?;
            let previous_reading = columns::optional_time(row, 8)?.unwrap_or(Timestamp::MIN);
            let state = columns::state(row)?;
            let is_enough = time.as_millisecond() < since && changes::is_a_fresh_start(&state);
            turns.push(Turn { previous_reading, time, state });
            if is_enough {
                break;
            }
        }
        turns.reverse();
        // Retention may have removed the reading before.
        for place in 1..turns.len() {
            turns[place].previous_reading =
                turns[place].previous_reading.max(turns[place - 1].time);
        }
        self.history.run(
            "DELETE FROM events WHERE port = ? AND source = ? AND time >= ? AND NOT is_marked",
            (self.port, self.source, since),
        )?;
        let mut events = changes::events(id, self.source, &turns);
        events.retain(|event| event.to.as_millisecond() >= since);
        Ok(events)
    }
}

impl History {
    /// `is_marked` is for an event that follows from no state.
    pub(super) fn add_event(&self, event: &Event, is_marked: bool) -> Result<()> {
        let ChangeColumns { kind, counter, count, was, now } = (&event.change).into();
        let values = params![
            event.port.to_string(),
            event.far.as_ref().map(PortId::to_string),
            event.source,
            event.from.as_millisecond(),
            event.to.as_millisecond(),
            kind,
            counter,
            count,
            was,
            now,
            is_marked,
        ];
        let insert = "INSERT INTO events VALUES (
            (SELECT id FROM ports WHERE key = ?), (SELECT id FROM ports WHERE key = ?),
            ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(insert, values).map(drop)
    }
}
