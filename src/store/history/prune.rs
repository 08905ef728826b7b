//! Retention.

use jiff::{SignedDuration, Timestamp};

use super::{Result, Writer};

/// Old rows go in batches of at least this much time, since finding them takes a look at every port.
const BATCH: SignedDuration = SignedDuration::from_hours(1);

/// Each removes what is older than its one parameter. The state that holds at that time stays.
const DELETIONS: [&str; 8] = [
    "DELETE FROM states WHERE (source, port, time) IN (
        SELECT states.source, states.port, time FROM watches CROSS JOIN states USING (source, port)
        WHERE time < (SELECT max(time) FROM states AS held
            WHERE held.source = watches.source AND held.port = watches.port AND time <= ?))",
    "DELETE FROM traffic WHERE (source, port, time) IN (
        SELECT traffic.source, traffic.port, time FROM watches CROSS JOIN traffic USING (source, port)
        WHERE has_erred AND time < ?)",
    "DELETE FROM readings WHERE source IN (SELECT id FROM sources) AND time < ?",
    "DELETE FROM events WHERE time < ?",
    "DELETE FROM probes WHERE time < ?",
    "DELETE FROM copies WHERE time < ?",
    "DELETE FROM baselines WHERE time < ?",
    "DELETE FROM traffic WHERE (source, port) IN (
        SELECT source, port FROM watches WHERE has_erred AND NOT EXISTS (
            SELECT 1 FROM events WHERE events.port = watches.port AND time >= ? AND kind = 'errors'))",
];

impl Writer<'_> {
    /// No reading from before this can be added, since the states around it are gone.
    pub fn pruned_before(&self) -> Result<Option<Timestamp>> {
        let fact = self.history.fact("pruned_before")?;
        Ok(fact.and_then(|time| Timestamp::from_millisecond(time).ok()))
    }

    pub fn prune(&self, before: Timestamp) -> Result<()> {
        let history = self.history;
        let oldest = history.first_and_last()?.map(|(first, _)| first);
        if oldest.is_none_or(|oldest| before.duration_since(oldest) < BATCH) {
            return Ok(());
        }
        for deletion in DELETIONS {
            history.run(deletion, [before.as_millisecond()])?;
        }
        history.run(
            "UPDATE watches SET has_erred = 0 WHERE has_erred AND NOT EXISTS (
                SELECT 1 FROM events WHERE events.port = watches.port AND kind = 'errors')",
            [],
        )?;
        self.prune_nvlinks(before)?;
        self.prune_optics(before)?;
        history.set_fact("pruned_before", before.as_millisecond())
    }
}
