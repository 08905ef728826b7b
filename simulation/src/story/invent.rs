//! Turns a seed into a story. Its operator has a habit, so that one carrier of the past sees much of what happens.

use std::str::FromStr;

use fastrand::Rng;

use super::chance::Chance;
use super::habit::Habit;
use super::{Step, Story, drains, jobs, nvlink, seconds};
use crate::oracle::{AMPLE, SHORTEST_PROOF_S};
use crate::snapshot::{AHEAD_S, Clock, Plan};
use crate::world::{DAY, Event, Fabric, HOUR, Layout, MINUTE, Outcome, Part};

/// Ten times this, and the story itself, still fit in the 90 days that a history keeps.
const LONGEST_ILLNESS_S: i64 = 4 * DAY;

pub struct Author {
    pub chance: Chance,
    pub habit: Habit,
    pub steps: Vec<Step>,
}

/// What a story is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Plot {
    /// Weeks of faults, repairs and commands.
    Life,
    Drains,
    Jobs,
    Nvlink,
}

impl FromStr for Plot {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "life" => Ok(Self::Life),
            "drains" => Ok(Self::Drains),
            "jobs" => Ok(Self::Jobs),
            "nvlink" => Ok(Self::Nvlink),
            _ => Err("it must be life, drains, jobs, nvlink or optics"),
        }
    }
}

/// The seed chooses the plot, unless one is given.
pub fn invent(seed: u64, plot: Option<Plot>) -> Story {
    let mut rng = Rng::with_seed(seed);
    // Small racks, which the settings declare, make many more stories in the same time.
    let (racks, trays_per_rack, fabric) = match rng.u32(..30) {
        0 => (1, 18, Fabric::Ndr),
        1 => (3, 4, Fabric::Ndr),
        2..5 => (1, 6, Fabric::Xdr),
        5..13 => (2, 6, Fabric::Ndr),
        _ => (1, 6, Fabric::Ndr),
    };
    let layout = Layout { racks, trays_per_rack, fabric };
    let mut chance = Chance { rng, layout, broken: Vec::new() };
    let drawn = match chance.rng.u32(..100) {
        0..12 => Plot::Drains,
        12..22 => Plot::Jobs,
        22..32 => Plot::Nvlink,
        _ => Plot::Life,
    };
    match plot.unwrap_or(drawn) {
        Plot::Drains => return drains::invent(chance),
        Plot::Jobs => return jobs::invent(chance),
        Plot::Nvlink => return nvlink::invent(chance),
        Plot::Life => {}
    }
    let habit = chance.one_of(Habit::ALL);
    let mut author = Author { chance, habit, steps: Vec::new() };
    author.begin();
    author.go_on();
    author.end();
    Story { layout, steps: author.steps }
}

impl Author {
    pub fn happen(&mut self, event: Event) {
        self.steps.push(Step::Happen(event));
    }

    fn begin(&mut self) {
        if self.chance.percent(40) {
            self.happen(Event::Jobs(true));
        }
        if self.chance.percent(65) {
            self.run(self.habit, Plan::everything(self.chance.layout));
        }
        if self.habit == Habit::History && self.chance.percent(20) {
            self.kill_job();
        }
    }

    fn go_on(&mut self) {
        let longest_wait_s = self.chance.one_of([30 * MINUTE, 30 * MINUTE, 8 * HOUR, 5 * DAY]);
        let mut break_share = if self.chance.percent(8) { 0 } else { 60 };
        for _ in 0..self.chance.rng.usize(6..15) {
            if self.chance.percent(break_share) {
                break_share = 6;
                self.break_something();
                continue;
            }
            match self.chance.rng.u32(..100) {
                0..12 => self.change_something(),
                12..26 => self.steps.push(Step::Happen(self.chance.routine())),
                26..40 => self.steps.push(Step::Wait(self.chance.rng.i64(MINUTE..longest_wait_s))),
                40..49 => self.do_chore(),
                _ => {
                    let keeps_habit = self.chance.percent(88);
                    let habit =
                        if keeps_habit { self.habit } else { self.chance.one_of(Habit::ALL) };
                    let plan = habit.plan(&mut self.chance);
                    self.run(habit, plan);
                }
            }
        }
    }

    fn end(&mut self) {
        if self.habit == Habit::History {
            self.steps.push(Step::Triage);
            self.ask_history();
        }
        if self.habit == Habit::History && self.chance.percent(8) {
            self.let_the_recorders_clock_jump();
        } else if seconds(&self.steps) < LONGEST_ILLNESS_S && self.chance.percent(35) {
            self.recover();
        }
    }

    /// Most faults are then looked at closely, so that the rest of the story has something to forget.
    fn break_something(&mut self) {
        let events = self.chance.faults();
        let needs_time = events
            .iter()
            .any(|event| matches!(event, Event::Break(defect, _) if defect.is_counted()));
        self.steps.extend(events.into_iter().map(Step::Happen));
        if self.chance.percent(20) {
            return;
        }
        let mut plan =
            Plan { registers: self.chance.rng.bool(), ..Plan::everything(self.chance.layout) };
        plan.during = self.chance.percent(25).then(|| self.chance.disturbance());
        if needs_time && self.chance.percent(70) {
            self.soak(plan);
        } else {
            self.run(self.habit, plan);
        }
    }

    fn change_something(&mut self) {
        let Some(event) = self.chance.change() else { return };
        self.happen(event);
        if let Event::Repair(Part::Link(link), _) = event
            && self.habit == Habit::History
            && self.chance.percent(70)
        {
            self.record(Some(link));
            self.soak(Plan { looks: 3, ..Plan::timer(self.chance.layout) });
        }
    }

    fn soak(&mut self, plan: Plan) {
        let interval_s = self.chance.one_of([20 * MINUTE, 3 * HOUR, 6 * HOUR]);
        self.happen(Event::Jobs(true));
        self.run(self.habit, Plan { interval_s, ..plan });
        self.steps.push(Step::Happen(Event::Jobs(self.chance.percent(35))));
    }

    /// Everything is repaired, and then loaded for long enough to prove it.
    fn recover(&mut self) {
        for part in self.chance.broken.clone() {
            self.happen(Event::Repair(part, Outcome::Cured));
        }
        self.happen(Event::Clear(None));
        self.happen(Event::Jobs(true));
        let everything = Plan { registers: true, ..Plan::everything(self.chance.layout) };
        let proof_s = SHORTEST_PROOF_S.max((AMPLE + 1) * (seconds(&self.steps) + HOUR));
        let intervals = if self.habit == Habit::History { 4 } else { 1 };
        let interval_s = proof_s / intervals as i64 + 1;
        let proof = Plan { looks: intervals + 1, interval_s, ..everything.clone() };
        self.steps.push(Step::Read(proof, self.habit.keeping_command()));
        self.run(self.habit, everything);
        if self.habit == Habit::History {
            self.ask_history();
        }
    }

    /// The real clock cannot be moved. So the story is put a year back, and the wrong time is the present.
    fn let_the_recorders_clock_jump(&mut self) {
        let ahead = Plan { clock: Clock::YearAhead, ..Plan::timer(self.chance.layout) };
        self.steps.push(Step::Read(ahead, self.habit.keeping_command()));
        self.record(None);
        self.steps.push(Step::Wait(AHEAD_S));
    }
}
