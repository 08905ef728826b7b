//! What happened to one port, from its successive states.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::events::{
    Banks, Change, ERROR_RATES, Event, ICRC, Link, PortState, REGISTERS, kept_counters,
};
use super::step;
use crate::model::counter::Signal;
use crate::model::phy::is_other_module;
use crate::model::subject::PortId;

/// A state, from the reading that first showed it.
pub struct Turn {
    /// The observer's reading before this one, up to which the previous state held.
    pub previous_reading: Timestamp,
    pub time: Timestamp,
    pub state: PortState,
}

/// The last value that a port was seen to have, over any readings that did not show one.
struct LastKnown<T>(Option<(T, Option<Timestamp>)>);

impl<T> LastKnown<T> {
    /// Where both are known: the last value and until when it was seen.
    fn advance(&mut self, turn: &Turn, now: Option<T>) -> Option<(T, Timestamp)> {
        if let Some((_, until)) = &mut self.0 {
            until.get_or_insert(turn.previous_reading);
        }
        let (was, until) = self.0.replace((now?, None))?;
        Some((was, until?))
    }

    /// The same, if the value has changed.
    fn change(&mut self, turn: &Turn, now: Option<T>) -> Option<(T, T, Timestamp)>
    where
        T: PartialEq + Copy,
    {
        let (was, until) = self.advance(turn, now)?;
        now.filter(|now| *now != was).map(|now| (was, now, until))
    }
}

/// The turns are oldest first.
pub fn events(port: &PortId, source: i64, turns: &[Turn]) -> Vec<Event> {
    let mut link = LastKnown(None);
    let mut gbps = LastKnown(None);
    let mut far = LastKnown(None);
    let mut serial = LastKnown(None);
    let mut boot = LastKnown(None);
    let mut counted = LastKnown(None);
    let mut events = Vec::new();
    for turn in turns {
        let state = &turn.state;
        let mut changes = Vec::new();
        if let Some((_, now, from)) = link.change(turn, state.link) {
            changes.push((from, Change::Link(now)));
        }
        if let Some((was, now, from)) = gbps.change(turn, state.gbps) {
            changes.push((from, Change::Rate { was, now }));
        }
        if let Some((was, _, from)) = far.change(turn, state.far.as_ref()) {
            changes.push((from, Change::Recabled { was: was.clone() }));
        }
        if let Some((was, now, from)) = serial.change(turn, state.serial.as_ref())
            && is_other_module(was, now)
        {
            changes.push((from, Change::Module { was: was.clone(), now: now.clone() }));
        }
        if let Some((.., from)) = boot.change(turn, state.boot.as_ref()) {
            changes.push((from, Change::Restart));
        }
        let has_counters = !state.counters.is_empty();
        if let Some((was, from)) = counted.advance(turn, has_counters.then_some(state)) {
            changes.extend(of_counters(was, state).into_iter().map(|change| (from, change)));
        }
        events.extend(changes.into_iter().map(|(from, change)| Event {
            port: port.clone(),
            far: far.0.as_ref().map(|(far, _)| (*far).clone()),
            source,
            from,
            to: turn.time,
            change,
        }));
    }
    events
}

/// Whether the events after this state need no earlier one.
pub fn is_a_fresh_start(state: &PortState) -> bool {
    state.serial.is_some()
        || state.link == Some(Link::Up) && !state.counters.is_empty() && state.gbps.is_some()
}

fn differ<T: PartialEq>(was: &Option<T>, now: &Option<T>) -> bool {
    was.is_some() && now.is_some() && was != now
}

fn of_counters(was: &PortState, now: &PortState) -> Vec<Change> {
    let mut changes = Vec::from_iter((now.is_blind && !was.is_blind).then_some(Change::Blind));
    // Errors on another cable are not this one's.
    if differ(&was.far, &now.far) {
        return changes;
    }
    let mut was_reset = false;
    let mut link_downs = 0;
    for (counter, meaning) in kept_counters() {
        let by_plane = rises(&was.counters, &now.counters, counter, &mut was_reset);
        let sum = by_plane.values().fold(0, |sum: u64, count| sum.saturating_add(*count));
        match meaning.signal {
            // The planes of a cable go down together.
            Signal::LinkDown => link_downs = by_plane.into_values().fold(link_downs, u64::max),
            _ if sum > 0 => changes.push(Change::Errors { counter, count: sum.min(u64::MAX >> 1) }),
            _ => {}
        }
    }
    changes.extend((link_downs > 0).then_some(Change::LinkDowns(link_downs)));
    changes.extend(of_registers(was, now));
    changes.extend((was_reset && !differ(&was.boot, &now.boot)).then_some(Change::Reset));
    changes
}

/// Between two states of one port in one cable.
fn of_registers(was: &PortState, now: &PortState) -> Vec<Change> {
    let both = |name| register(was, name).zip(register(now, name));
    let icrc = both(ICRC).and_then(|(was, now)| Some(step::between(was, now)?.count));
    let rates = ERROR_RATES.into_iter().filter_map(|rate| {
        let (was, now) = both(rate)?;
        (was != now).then_some(Change::ErrorRate { rate, was, now })
    });
    icrc.filter(|count| *count > 0).map(Change::Icrc).into_iter().chain(rates).collect()
}

fn register(state: &PortState, name: &str) -> Option<u64> {
    *state.counters.get(REGISTERS)?.get(name)?
}

/// For each plane, what the width that counted more has added.
fn rises<'b>(
    was: &Banks,
    now: &'b Banks,
    counter: &str,
    was_reset: &mut bool,
) -> BTreeMap<&'b str, u64> {
    let mut by_plane = BTreeMap::new();
    for (bank, totals) in now {
        let total =
            |totals: &BTreeMap<String, Option<u64>>| *totals.get(counter).unwrap_or(&Some(0));
        let both = was.get(bank).and_then(total).zip(total(totals));
        let Some(step) = both.and_then(|(was, now)| step::between(was, now)) else { continue };
        *was_reset |= step.was_reset;
        let plane = bank.split_once('.').map_or("", |(_, plane)| plane);
        let most = by_plane.entry(plane).or_insert(0);
        *most = step.count.max(*most);
    }
    by_plane
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ids::Guid;
    use crate::model::subnet::End;

    fn up(counters: &str) -> PortState {
        let counters = serde_json::from_str(&counters.replace("crc", "port_rcv_errors")).unwrap();
        PortState { link: Some(Link::Up), counters, ..PortState::default() }
    }

    /// The readings are ten seconds apart, and each state lasts for two of them.
    fn changes(states: Vec<PortState>) -> Vec<(i64, i64, Change)> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let turns = (1..).zip(states).map(|(place, state)| Turn {
            previous_reading: at(20 * place - 10),
            time: at(20 * place),
            state,
        });
        let port = End { guid: Guid(1), port: 1 }.into();
        let events = events(&port, 1, &Vec::from_iter(turns)).into_iter();
        events.map(|event| (event.from.as_second(), event.to.as_second(), event.change)).collect()
    }

    fn crc(count: u64) -> Change {
        Change::Errors { counter: "port_rcv_errors", count }
    }

    #[test]
    fn errors_while_a_port_was_not_seen_span_the_whole_gap() {
        let states =
            vec![up(r#"{"host":{"crc":2}}"#), PortState::default(), up(r#"{"host":{"crc":9}}"#)];
        assert_eq!(changes(states), [(30, 60, crc(7))]);
    }

    #[test]
    fn what_a_counter_holds_after_a_reset_or_a_boot_is_new() {
        let old = up(r#"{"host":{"crc":50}}"#);
        let new = up(r#"{"host":{"crc":4}}"#);
        assert_eq!(
            changes(vec![old.clone(), new.clone()]),
            [(30, 40, crc(4)), (30, 40, Change::Reset)]
        );
        let booted = |id: &str, state| PortState { boot: Some(id.into()), ..state };
        let kept = vec![booted("a", old.clone()), booted("b", old.clone())];
        assert_eq!(changes(kept), [(30, 40, Change::Restart)]);
        assert_eq!(
            changes(vec![booted("a", old), booted("b", new)]),
            [(30, 40, Change::Restart), (30, 40, crc(4))]
        );
    }

    #[test]
    fn planes_add_up_and_widths_do_not() {
        let old = up(r#"{"narrow.1":{},"wide.1":{},"narrow.2":{},"wide.2":{"crc":null}}"#);
        let new = up(r#"{"narrow.1":{"crc":5,"link_downed":1},"wide.1":{"crc":5},
            "narrow.2":{"crc":2,"link_downed":1},"wide.2":{"crc":900}}"#);
        assert_eq!(changes(vec![old, new]), [(30, 40, crc(7)), (30, 40, Change::LinkDowns(1))]);
    }
}
