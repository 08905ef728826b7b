//! PM_DELTA, which holds what each counter rose by while ibdiagnet paused, as an earlier sweep.

use jiff::SignedDuration;

use super::counters::tally;
use super::sections::Sections;
use crate::model::compact::ByName;
use crate::model::counter::{Class, Counter, is_a_count};
use crate::model::subnet::{Subnet, Sweep, Tally};
use crate::model::text::ParseError;
use crate::model::value::Value;

/// Without `--pm_pause_time`.
const USUAL_PAUSE: SignedDuration = SignedDuration::from_secs(1);

/// The subnet as it was before the pause. None where that was short, and no link erred in it.
pub fn earlier(sections: &Sections, subnet: &mut Subnet) -> Result<Option<Subnet>, ParseError> {
    let mut deltas = Vec::new();
    sections.each("PM_DELTA", |row| {
        if let Value::Read(delta) = tally(row) {
            deltas.push((row.end()?, delta));
        }
        Ok(())
    })?;
    let pause = pause(sections)?;
    let is_of_use = pause >= Sweep::GLANCE || deltas.iter().any(|(_, delta)| has_errors(delta));
    let time = subnet.time().and_then(|time| time.checked_sub(pause).ok());
    let Some(time) = time.filter(|_| is_of_use && !deltas.is_empty()) else { return Ok(None) };
    let mut earlier = subnet.as_baseline().without_counters();
    earlier.sweep = earlier.sweep.map(|sweep| Sweep { time, ..sweep });
    for (end, delta) in deltas {
        let now = subnet.port_mut(end).and_then(|port| port.counters.get_mut());
        if let Some((now, then)) = now.zip(earlier.port_mut(end)) {
            then.counters = before(now, &delta).map_or(Value::NotRead, Value::Read);
        }
    }
    Ok(Some(earlier))
}

fn pause(sections: &Sections) -> Result<SignedDuration, ParseError> {
    let mut seconds = None::<u32>;
    sections.each("RUN_INFO", |row| {
        let words = row.text("args").unwrap_or_default().split([' ', '=']);
        let mut rest = words.filter(|it| !it.is_empty()).skip_while(|it| *it != "--pm_pause_time");
        seconds = rest.nth(1).and_then(|word| word.parse().ok());
        Ok(())
    })?;
    Ok(SignedDuration::from_secs(seconds.unwrap_or(0).into()).max(USUAL_PAUSE))
}

fn has_errors(delta: &Tally) -> bool {
    let totals = delta.totals();
    totals.iter().any(|(name, count)| *count > 0 && Counter::named(name).class == Class::Physical)
}

/// In the widths that both have.
fn before(now: &mut Tally, delta: &Tally) -> Option<Tally> {
    if now.wide && delta.wide {
        let narrow = now.narrow.as_mut().zip(delta.narrow.as_ref());
        let narrow = narrow.map(|(now, delta)| subtract(now, delta));
        return Some(Tally {
            wide: true,
            values: subtract(&mut now.values, &delta.values),
            narrow,
        });
    }
    let narrow = if now.wide { now.narrow.as_mut()? } else { &mut now.values };
    Some(Tally { values: subtract(narrow, delta.narrow_errors()?), ..Tally::default() })
}

/// A total that is below its rise was read before the pause, and is raised to hold it.
fn subtract(totals: &mut ByName<u64>, rises: &ByName<u64>) -> ByName<u64> {
    let mut before = totals.to_map();
    // Error counters that are at 0 are left out.
    before.retain(|name, _| Counter::named(name).is_standard_error());
    for (name, &rise) in rises.iter() {
        let total = match totals.get(name) {
            Some(total) => *total,
            None if Counter::named(name).is_standard_error() => 0,
            None => continue,
        };
        if !is_a_count(total) || !is_a_count(rise) {
            before.insert(name.clone(), Tally::BLANK);
            continue;
        }
        before.insert(name.clone(), total.saturating_sub(rise));
        if total < rise {
            totals.extend([(name.clone(), rise)]);
        }
    }
    before.into_iter().collect()
}
