//! Turns a seed into a story. Its operator has a habit, so that one carrier of the past sees much of what happens.

use fastrand::Rng;

use super::chance::Chance;
use super::{Command, Past, Step, Story, drains, seconds};
use crate::oracle::{AMPLE, DeadJob, SHORTEST_PROOF_S};
use crate::snapshot::{Clock, Plan, Probes};
use crate::world::{DAY, Event, Fabric, HOUR, Layout, Link, MINUTE, Node, Outcome};

/// Ten times this, and the story itself, still fit in the 90 days that a history keeps.
const LONGEST_ILLNESS_S: i64 = 4 * DAY;

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    Snapshots,
    Topology,
    Folder,
    History,
}

const HABITS: [Habit; 4] = [Habit::Snapshots, Habit::Topology, Habit::Folder, Habit::History];

struct Author {
    chance: Chance,
    habit: Habit,
    longest_wait_s: i64,
    steps: Vec<Step>,
}

pub fn invent(seed: u64) -> Story {
    let mut rng = Rng::with_seed(seed);
    // Small racks, which the settings declare, make many more stories in the same time.
    let (racks, trays_per_rack, fabric) = match rng.u32(..20) {
        0 => (1, 18, Fabric::Ndr),
        1 => (3, 4, Fabric::Ndr),
        2..4 => (1, 6, Fabric::Xdr),
        4..11 => (2, 6, Fabric::Ndr),
        _ => (1, 6, Fabric::Ndr),
    };
    let layout = Layout { racks, trays_per_rack, fabric };
    let mut chance = Chance { rng, layout, broken: Vec::new() };
    if chance.percent(12) {
        return drains::invent(chance);
    }
    let habit = chance.one_of(HABITS);
    let longest_wait_s = chance.one_of([30 * MINUTE, 30 * MINUTE, 8 * HOUR, 5 * DAY]);
    let mut author = Author { chance, habit, longest_wait_s, steps: Vec::new() };
    author.write();
    Story { layout, steps: author.steps }
}

impl Author {
    fn write(&mut self) {
        let layout = self.chance.layout;
        if self.chance.percent(40) {
            self.happen(Event::Jobs(true));
        }
        if self.chance.percent(60) {
            self.run(self.habit, Plan::everything(layout));
        }
        let can_break = self.chance.percent(92);
        for _ in 0..self.chance.rng.usize(8..18) {
            let is_due = can_break && self.chance.broken.is_empty();
            match self.chance.rng.u32(..100) {
                drawn if can_break && (drawn < 6 || (is_due && drawn < 50)) => {
                    self.break_something()
                }
                0..19 => self.steps.extend(self.chance.change().map(Step::Happen)),
                19..35 => self.steps.push(Step::Happen(self.chance.routine())),
                35..48 => {
                    self.steps.push(Step::Wait(self.chance.rng.i64(MINUTE..self.longest_wait_s)))
                }
                48..58 => self.do_chore(),
                _ => {
                    let habit = if self.chance.percent(80) {
                        self.habit
                    } else {
                        self.chance.one_of(HABITS)
                    };
                    let plan = self.plan(habit);
                    self.run(habit, plan);
                }
            }
        }
        if seconds(&self.steps) < LONGEST_ILLNESS_S && self.chance.percent(40) {
            self.recover();
        } else if self.habit == Habit::History {
            self.steps.push(Step::Triage);
            self.ask_history();
        }
    }

    fn happen(&mut self, event: Event) {
        self.steps.push(Step::Happen(event));
    }

    /// Most faults are then looked at closely, so that the rest of the story has something to forget.
    fn break_something(&mut self) {
        let events = self.chance.faults();
        let needs_time = events
            .iter()
            .any(|event| matches!(event, Event::Break(defect, _) if defect.is_counted()));
        self.steps.extend(events.into_iter().map(Step::Happen));
        if self.chance.percent(25) {
            return;
        }
        let mut plan =
            Plan { registers: self.chance.rng.bool(), ..Plan::everything(self.chance.layout) };
        plan.during = self.chance.percent(25).then(|| self.chance.routine());
        if needs_time && self.chance.percent(70) {
            plan.interval_s = self.chance.one_of([20 * MINUTE, 3 * HOUR, 6 * HOUR]);
            self.happen(Event::Jobs(true));
            self.run(self.habit, plan);
            self.steps.push(Step::Happen(Event::Jobs(self.chance.percent(30))));
        } else {
            self.run(self.habit, plan);
        }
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
        let intervals = if self.habit == Habit::History { 6 } else { 1 };
        let proof = Plan {
            looks: intervals + 1,
            interval_s: proof_s / intervals as i64 + 1,
            ..everything.clone()
        };
        self.run(self.habit, proof);
        self.run(self.habit, everything);
    }

    fn plan(&mut self, habit: Habit) -> Plan {
        let chance = &mut self.chance;
        let mut plan = Plan::everything(chance.layout);
        if chance.percent(45) {
            plan.nodes = some_nodes(chance);
        }
        plan.sweep = chance.percent(70);
        plan.registers = plan.sweep && chance.percent(25);
        if habit == Habit::Folder || chance.percent(if habit == Habit::Topology { 65 } else { 35 })
        {
            plan.probes =
                if chance.percent(75) { Probes::FromHostAndGpu } else { Probes::FromHost };
            plan.copies = chance.percent(80);
        } else {
            plan.probes = Probes::None;
            plan.copies = false;
            plan.looks = chance.one_of([1, 2, if habit == Habit::History { 4 } else { 2 }]);
            if plan.sweep && habit != Habit::Topology && chance.percent(35) {
                plan.nodes.clear();
            }
        }
        if plan.looks > 1 {
            plan.interval_s = chance.one_of([MINUTE, MINUTE, MINUTE, 20 * MINUTE, 3 * HOUR]);
            plan.during = chance.percent(25).then(|| chance.routine());
        }
        if habit != Habit::Snapshots && chance.percent(3) {
            plan.clock = Clock::YearAhead;
        }
        plan
    }

    fn run(&mut self, habit: Habit, plan: Plan) {
        let chance = &mut self.chance;
        let back = chance.rng.usize(1..4);
        let silenced = chance.broken_link().filter(|_| chance.percent(20));
        let command = match (habit, chance.rng.u32(..20)) {
            (Habit::Snapshots, 0..2) => Command::Check { past: Past::None, silenced },
            (Habit::Snapshots, 2..10) => Command::Check { past: Past::Snapshots(back), silenced },
            (Habit::Snapshots, 10..17) => Command::Diff(back),
            (Habit::Snapshots, _) => Command::CompareCommands(back),
            (Habit::Topology, 0..4) => Command::Topology(Past::Snapshots(1)),
            (Habit::Topology, 4) => Command::Topology(Past::History),
            (Habit::Topology, _) => Command::Topology(Past::None),
            (Habit::Folder, _) => Command::Bringup,
            (Habit::History, 0..5) if plan.clock == Clock::Right => {
                Command::Check { past: Past::History, silenced }
            }
            (Habit::History, 5..8) => Command::Record { repaired: chance.broken_link() },
            (Habit::History, _) => Command::Record { repaired: None },
        };
        self.steps.push(Step::Read(plan, command));
        if matches!(command, Command::Record { .. }) && self.chance.percent(50) {
            self.ask_history();
        }
    }

    fn ask_history(&mut self) {
        let link = self.chance.broken_link().filter(|_| self.chance.percent(70));
        self.steps.push(Step::History { link, since: self.chance.percent(30) });
    }

    fn do_chore(&mut self) {
        let chance = &mut self.chance;
        let layout = chance.layout;
        let everything = Plan::everything(layout);
        let window = Plan { looks: 2, ..Plan::look_at(layout.nodes()) };
        let step = match (self.habit, chance.rng.u32(..10)) {
            (Habit::Snapshots, 0..6) if layout.fabric == Fabric::Ndr => {
                let node = chance.node();
                Step::Read(
                    Plan { sweep: true, routes: true, ..window },
                    Command::Trace([node, opposite(node, layout)]),
                )
            }
            (Habit::Snapshots, _) => {
                let check = Command::Check { past: Past::None, silenced: None };
                Step::Read(Plan { clock: Clock::StepsBack, ..window }, check)
            }
            (Habit::Topology, 0..4) => Step::Capacity,
            (Habit::Topology, 4..7) => Step::CommentOnBlock,
            (Habit::Topology, _) => Step::DeleteHealthFile,
            (Habit::Folder, 0..4) => Step::BringupReachesNoNode,
            (Habit::Folder, 4..7) => {
                let mut first = layout.nodes();
                let second = first.split_off(first.len() / 2);
                Step::BringupsAtOnce([first, second].map(|nodes| Plan {
                    nodes,
                    sweep: false,
                    ..everything.clone()
                }))
            }
            (Habit::Folder, 7..9) => Step::Read(everything, Command::BringupIntoDamagedFolder),
            (Habit::Folder, _) => {
                Step::Rechecks(Plan { nodes: vec![Node(0), Node(1)], ..everything })
            }
            (Habit::History, _) => return self.kill_job(),
        };
        self.steps.push(step);
    }

    /// A job dies between two of the timer's readings.
    fn kill_job(&mut self) {
        let layout = self.chance.layout;
        let link = self.chance.broken_link().unwrap_or(self.chance.host_link());
        let Link::Host { node: peer, rail } = link else { return };
        let timer = Step::Read(
            Plan { sweep: true, ..Plan::look_at(layout.nodes()) },
            Command::Record { repaired: None },
        );
        let job = DeadJob { node: opposite(peer, layout), peer, rail };
        self.steps.extend([
            Step::Happen(Event::Jobs(true)),
            timer.clone(),
            Step::JobDies(job),
            timer,
        ]);
        self.steps.extend([Step::Happen(Event::Jobs(self.chance.rng.bool())), Step::Triage]);
    }
}

/// The sick nodes with or without a neighbour, a rack, or a few in a row.
fn some_nodes(chance: &mut Chance) -> Vec<Node> {
    let layout = chance.layout;
    let mut nodes = match chance.rng.u32(..4) {
        0 => layout.nodes_of(chance.rack()),
        1 => layout.nodes().into_iter().skip(chance.any_node().0).take(3).collect(),
        _ => chance.sick_nodes(),
    };
    while nodes.len() < 2 {
        nodes.push(chance.any_node());
        nodes.sort();
        nodes.dedup();
    }
    nodes
}

fn opposite(node: Node, layout: Layout) -> Node {
    let count = layout.nodes().len();
    Node((node.0 + count / 2) % count)
}
