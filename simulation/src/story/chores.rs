//! The operator's steps in a story.

use super::habit::Habit;
use super::invent::Author;
use super::{Command, Step};
use crate::oracle::DeadJob;
use crate::snapshot::{Clock, Plan};
use crate::world::{DAY, Event, Fabric, HOUR, Layout, Link, MINUTE, Node, Part};

impl Author {
    pub fn run(&mut self, habit: Habit, mut plan: Plan) {
        if habit == Habit::Snapshots && !plan.nodes.is_empty() && self.chance.percent(10) {
            // Only a node's uptime tells the true order, and a sweep or a probe has none.
            plan = Plan {
                looks: 2,
                interval_s: plan.interval_s,
                clock: Clock::StepsBack,
                ..Plan::look_at(plan.nodes)
            };
        }
        let command = habit.command(&plan, &mut self.chance);
        self.steps.push(Step::Read(plan, command));
        if matches!(command, Command::Record { .. }) && self.chance.percent(60) {
            self.ask_history();
        }
    }

    pub fn record(&mut self, repaired: Option<Link>) {
        self.steps.push(Step::Read(Plan::timer(self.chance.layout), Command::Record { repaired }));
    }

    pub fn ask_history(&mut self) {
        let link = self.chance.broken_link().filter(|_| self.chance.percent(70));
        let since_s = self.chance.percent(40).then(|| self.chance.one_of([HOUR, 8 * HOUR, DAY]));
        self.steps.push(Step::History { link, since_s });
    }

    pub fn do_chore(&mut self) {
        let layout = self.chance.layout;
        let everything = Plan::everything(layout);
        let step = match (self.habit, self.chance.rng.u32(..10)) {
            // The routes of an XDR fabric are not checked.
            (Habit::Snapshots, _) if layout.fabric == Fabric::Xdr => return,
            (Habit::Snapshots, _) => {
                let node = self.chance.node();
                let plan = Plan { routes: true, looks: 2, ..Plan::timer(layout) };
                Step::Read(plan, Command::Trace([node, opposite(node, layout)]))
            }
            (Habit::Topology, 0..4) => Step::Capacity,
            (Habit::Topology, 4..6) => Step::CommentOnBlock,
            (Habit::Topology, _) => Step::DeleteHealthFile,
            (Habit::Folder, 0) => Step::BringupReachesNoNode,
            (Habit::Folder, 1) => Step::HostRunsShort,
            (Habit::Folder, 2..7) => {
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

    /// A job dies, hangs or crawls between two of the timer's readings, and someone asks why, at once or days later.
    pub fn kill_job(&mut self) {
        let link = self.chance.broken_link().unwrap_or(self.chance.host_link());
        let Link::Host { node: peer, rail } = link else { return };
        self.chance.broken.push(Part::Link(link));
        self.happen(Event::Jobs(true));
        self.record(None);
        if self.chance.rng.bool() {
            let node = opposite(peer, self.chance.layout);
            self.steps.push(Step::JobDies(DeadJob { node, peer, rail }));
        } else {
            self.steps.push(Step::JobSticks(self.chance.stuck_job()));
            self.steps.push(Step::Wait(30 * MINUTE));
        }
        self.record(None);
        self.steps.push(Step::Happen(Event::Jobs(self.chance.rng.bool())));
        if self.chance.rng.bool() {
            self.steps.push(Step::Wait(2 * DAY));
            self.record(None);
        }
        self.steps.push(Step::Triage);
    }
}

fn opposite(node: Node, layout: Layout) -> Node {
    let count = layout.nodes().len();
    Node((node.0 + count / 2) % count)
}
