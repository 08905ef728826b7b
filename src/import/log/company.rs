//! Lines that count only beside certain others, or only without them.

use foldhash::HashSet;

use super::event::{Event, Kind, Signature};
use super::table::{Family, When};

fn counts(event: &Event, when: When) -> bool {
    event.signature.row.is_some_and(|row| row.when == when)
}

fn families<'e>(events: impl Iterator<Item = &'e Event>) -> HashSet<Family> {
    events.filter_map(|event| event.signature.family()).collect()
}

fn drop_outside(events: &mut [Event], when: When, families: &HashSet<Family>) {
    for event in events.iter_mut().filter(|event| counts(event, when)) {
        if event.signature.family().is_none_or(|family| !families.contains(&family)) {
            event.signature = Signature::bare(Kind::Harmless);
        }
    }
}

/// A library that goes on without what it lacks has had no error.
pub fn drop_idle_hints(events: &mut [Event]) {
    let hinted = families(events.iter().filter(|event| counts(event, When::BeforeFailure)));
    drop_outside(events, When::AfterCause, &hinted);
    let failures = events.iter().filter(|event| event.signature.kind == Kind::Unexplained);
    let failed = families(failures.filter(|event| !counts(event, When::Alone)));
    drop_outside(events, When::BeforeFailure, &failed);
}

/// A launcher kills the ranks after any error, and a crash in another file may be of another time.
pub fn drop_echoes(events: &mut Vec<Event>) {
    let (echoes, others): (Vec<_>, Vec<_>) = events.iter().partition(|it| counts(it, When::Alone));
    let is_explained = others.iter().any(|other| match other.signature.kind {
        Kind::Harmless | Kind::Killed => false,
        Kind::Crashed => echoes.iter().any(|echo| echo.file == other.file),
        // Triage may find that these are of a link outside the fabric, or of another time.
        kind => !kind.is_of_adapter() && !kind.is_of_nvlsm(),
    });
    if is_explained {
        events.retain(|event| !counts(event, When::Alone));
    }
}
