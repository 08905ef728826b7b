//! What one command can know: the readings that it is given, and those that its carrier of the past was given.

use std::rc::Rc;

use crate::snapshot::{Capture, Clock};
use crate::world::{Link, Node, World};

#[derive(Clone, Default)]
pub struct Evidence {
    /// Within a run, the manual promises that each reading is held against those before it.
    runs: Vec<Vec<Rc<Capture>>>,
    /// Also what fabvet may have kept or joined without promising to. Oldest first.
    captures: Vec<Rc<Capture>>,
    /// When a person declared each of these links repaired.
    pub marks: Vec<(Link, i64)>,
    /// When the carrier last lost its figures. It may then ask for any amount of proof.
    pub figures_lost: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Host(Node),
    Sweep,
}

/// One instant of a capture.
#[derive(Clone, Copy)]
pub struct Look<'a> {
    pub capture: &'a Capture,
    pub world: &'a World,
}

impl Evidence {
    pub fn of(captures: &[Rc<Capture>]) -> Self {
        let mut evidence = Self::default();
        for capture in captures {
            evidence.join(capture);
        }
        evidence
    }

    /// Adds to a carrier that keeps readings, and not only faults.
    pub fn join(&mut self, capture: &Rc<Capture>) {
        self.allow(capture);
        if capture.plan.clock != Clock::YearAhead {
            match self.runs.first_mut() {
                Some(run) => run.push(Rc::clone(capture)),
                None => self.runs.push(vec![Rc::clone(capture)]),
            }
        }
    }

    /// Adds readings that are held only against each other.
    pub fn add_run(&mut self, run: &[Rc<Capture>]) {
        for capture in run {
            self.allow(capture);
        }
        if run.iter().all(|capture| capture.plan.clock != Clock::YearAhead) {
            self.runs.push(run.to_vec());
        }
    }

    /// Adds readings that fabvet is free to use or to drop.
    pub fn allow(&mut self, capture: &Rc<Capture>) {
        if !self.captures.iter().any(|known| Rc::ptr_eq(known, capture)) {
            self.captures.push(Rc::clone(capture));
            self.captures.sort_by_key(|each| each.last.now);
        }
    }

    pub fn captures(&self) -> &[Rc<Capture>] {
        &self.captures
    }

    pub fn looks(&self) -> Vec<Look<'_>> {
        looks_of(&self.captures)
    }

    pub fn runs(&self) -> impl Iterator<Item = Vec<Look<'_>>> {
        self.runs.iter().map(|run| looks_of(run))
    }

    pub fn has_wrong_clock(&self) -> bool {
        self.captures.iter().any(|capture| capture.plan.clock != Clock::Right)
    }
}

fn looks_of(captures: &[Rc<Capture>]) -> Vec<Look<'_>> {
    let mut looks = Vec::new();
    for capture in captures {
        looks.extend(capture.looks.iter().map(|world| Look { capture, world }));
    }
    looks
}

impl Source {
    pub fn is_in(self, capture: &Capture) -> bool {
        match self {
            Self::Host(node) => capture.plan.reads(node),
            Self::Sweep => capture.plan.sweep,
        }
    }
}

impl Look<'_> {
    pub fn time(self) -> i64 {
        self.world.now
    }

    pub fn is_last(self) -> bool {
        self.world.now == self.capture.last.now
    }

    pub fn reads_link(self, link: Link) -> bool {
        self.capture.plan.sweep || link.node().is_some_and(|node| self.capture.plan.reads(node))
    }
}
