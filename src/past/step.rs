//! What a counter counted between two readings. The readings in hand and the history both ask here.

use crate::model::counter::is_a_count;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counted {
    pub count: u64,
    /// It went down, so it has started anew, and what it counted before that is lost.
    pub was_reset: bool,
}

/// All that a counter holds after a reset is new. One that has not gone down may have been reset
/// too, but a reboot does not clear every adapter, so only its rise is known to be new.
pub fn between(was: u64, now: u64) -> Option<Counted> {
    let count = now.checked_sub(was).unwrap_or(now);
    (is_a_count(was) && is_a_count(now)).then_some(Counted { count, was_reset: now < was })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_opens_a_window_at_zero_and_what_is_no_count_opens_none() {
        assert_eq!(between(950, 900), Some(Counted { count: 900, was_reset: true }));
        assert_eq!(between(950, 950), Some(Counted { count: 0, was_reset: false }));
        assert_eq!(between(950, 957), Some(Counted { count: 7, was_reset: false }));
        assert_eq!([between(u64::MAX - 40, 7), between(7, u64::MAX)], [None, None]);
    }
}
