//! The symbol errors that a sound link makes by chance.

use super::rise::Rise;
use crate::model::limits::Limits;

/// A large fleet has a million ports, and is judged many times a day.
const TOO_RARE: f64 = 1e-8;

/// Whether a sound link could have counted this many symbol errors in this time.
pub fn explains(rise: &Rise, limits: &Limits) -> bool {
    let per_hour = limits.sound_symbol_errors_per_hour.min(limits.errors_warning_per_hour);
    let mean = per_hour * rise.span().as_secs_f64() / 3600.0;
    let count = rise.count as f64;
    if count <= mean {
        return true;
    }
    // Poisson's chance of this count, by Stirling's formula, and a geometric bound on those above it.
    let exactly =
        (count * (mean / count).ln() + count - mean).exp() / (std::f64::consts::TAU * count).sqrt();
    exactly * (count + 1.0) / (count + 1.0 - mean) > TOO_RARE
}

/// Whether some run of these rises of symbol errors is over the limit, and by more than chance.
pub fn has_a_run_beyond(rises: &[Rise], limits: &Limits) -> bool {
    let mut run = None::<Rise>;
    rises.iter().any(|rise| {
        let longer = run.map(|run| run.and(*rise)).filter(|run| is_over_the_limit(run, limits));
        let run = run.insert(longer.unwrap_or(*rise));
        is_over_the_limit(run, limits) && !explains(run, limits)
    })
}

fn is_over_the_limit(rise: &Rise, limits: &Limits) -> bool {
    rise.per_second() * 3600.0 > limits.errors_warning_per_hour
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn rise(count: u64, from: i64, to: i64) -> Rise {
        let from = Timestamp::from_second(from).unwrap();
        Rise { count, from, to: Timestamp::from_second(to).unwrap() }
    }

    #[test]
    fn chance_explains_more_errors_in_a_longer_time() {
        for (seconds, most) in [(1, 2), (60, 4), (300, 6), (3600, 17), (86_400, 121)] {
            assert!(explains(&rise(most, 0, seconds), &Limits::default()), "{seconds}");
            assert!(!explains(&rise(most + 1, 0, seconds), &Limits::default()), "{seconds}");
        }
        assert!(!explains(&rise(u64::MAX, 0, 0), &Limits::default()));
    }

    #[test]
    fn a_site_that_allows_no_error_allows_none_by_chance() {
        let limits = Limits { errors_warning_per_hour: 0.0, ..Limits::default() };
        assert!(!explains(&rise(1, 0, 86_400), &limits));
    }

    #[test]
    fn a_steady_rate_over_the_limit_is_found_although_chance_explains_each_step() {
        let every = |seconds: i64| {
            let steps = (0..100).map(|step| rise(1, step * seconds, step * seconds + 300));
            has_a_run_beyond(&Vec::from_iter(steps), &Limits::default())
        };
        assert!(every(300));
        assert!(!every(1500));
    }
}
