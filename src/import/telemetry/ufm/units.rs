//! The manuals give no unit of light, and contradict NVIDIA's code on that of the time counted. So
//! the cells vote, and no few of them can decide.

use crate::model::settings::LightUnit;

/// No lane has so many milliwatts, or dBm.
const MOST_MILLIWATTS: f64 = 20.0;
/// Ten years. No link is up for so many minutes.
const MOST_MINUTES: f64 = 5.3e6;
/// What modules report for no light.
const NO_LIGHT_DBM: f64 = -40.0;
/// With fewer lower limits than one for so many lanes, they are of odd ports.
const LANES_FOR_A_LIMIT: usize = 32;
const UNITS: [LightUnit; 3] = [LightUnit::Dbm, LightUnit::Milliwatts, LightUnit::Microwatts];

/// Copper gives 0, and -1 is another tool's "none".
pub fn is_blank(light: f64) -> bool {
    light == 0.0 || light == -1.0
}

#[derive(Clone, Copy, Default)]
struct Votes {
    all: usize,
    by_unit: [usize; UNITS.len()],
}

impl Votes {
    fn add(&mut self, unit: Option<LightUnit>) {
        self.all += 1;
        if let Some(unit) = unit {
            self.by_unit[unit as usize] += 1;
        }
    }

    fn has_over(&self, quarters: usize, unit: LightUnit) -> bool {
        4 * self.by_unit[unit as usize] > quarters * self.all
    }

    fn large_majority(&self) -> Option<LightUnit> {
        UNITS.into_iter().find(|unit| self.has_over(3, *unit))
    }
}

/// A module's lower limit is below 1 mW and above 1 µW, so each unit has a range of its own.
pub fn of_lower_limit(limit: f64) -> LightUnit {
    if limit <= 0.0 {
        LightUnit::Dbm
    } else if limit < 1.0 {
        LightUnit::Milliwatts
    } else {
        LightUnit::Microwatts
    }
}

/// None for a value that no lane can have.
pub fn dbm(unit: LightUnit, light: f64) -> Option<f64> {
    let milliwatts = match unit {
        LightUnit::Dbm => return Some(light).filter(|dbm| *dbm <= MOST_MILLIWATTS),
        LightUnit::Milliwatts => light,
        LightUnit::Microwatts => light / 1000.0,
    };
    let dbm = ((1000.0 * milliwatts.log10()).round() / 100.0).max(NO_LIGHT_DBM);
    (0.0..=MOST_MILLIWATTS).contains(&milliwatts).then_some(dbm)
}

#[derive(Clone, Copy, Default)]
pub struct Units {
    /// By the settings.
    pub stated: Option<LightUnit>,
    words: Votes,
    lanes: Votes,
    limits: Votes,
    times: usize,
    long_times: usize,
}

impl Units {
    /// `word` is what follows the number.
    pub fn see_lane(&mut self, light: f64, word: &str) {
        if is_blank(light) && word.is_empty() {
            return;
        }
        self.words.add(match word {
            "dBm" | "dbm" | "DBM" => Some(LightUnit::Dbm),
            "mW" | "mw" | "MW" => Some(LightUnit::Milliwatts),
            "uW" | "uw" | "UW" | "µW" | "μW" => Some(LightUnit::Microwatts),
            _ => None,
        });
        let microwatts = (light > MOST_MILLIWATTS).then_some(LightUnit::Microwatts);
        self.lanes.add(if light < 0.0 { Some(LightUnit::Dbm) } else { microwatts });
    }

    pub fn see_lower_limit(&mut self, limit: f64) {
        if !is_blank(limit) {
            self.limits.add(Some(of_lower_limit(limit)));
        }
    }

    pub fn see_time_counted(&mut self, counted: f64) {
        self.times += 1;
        self.long_times += usize::from(counted > MOST_MINUTES);
    }

    /// Only dBm can be negative, and sent light seldom is, so a quarter of the lanes will do there.
    pub fn of_light(&self) -> Option<LightUnit> {
        let has_limits = LANES_FOR_A_LIMIT * self.limits.all >= self.lanes.all;
        self.stated
            .or(self.words.large_majority())
            .or(self.lanes.large_majority())
            .or(self.lanes.has_over(1, LightUnit::Dbm).then_some(LightUnit::Dbm))
            .or(self.limits.large_majority().filter(|_| has_limits))
    }

    /// There is light, and it cannot be read.
    pub fn lacks_unit_of_light(&self) -> bool {
        self.lanes.all > 0 && self.of_light().is_none()
    }

    pub fn minutes(&self, counted: f64) -> f64 {
        let is_in_milliseconds = 4 * self.long_times > self.times;
        (if is_in_milliseconds { counted / 60_000.0 } else { counted }).floor()
    }
}
