//! Work on more nodes than this host can hold at once.

use std::collections::BTreeSet;
use std::time::Duration;

use super::suite::SOAK_READINGS;
use super::{Run, Sweeps};
use crate::collect::interrupt;
use crate::collect::pair::Tuning;
use crate::model::ids::NodeName;
use crate::model::probe::Buffers;
use crate::model::room::{InTurns, Room, Work};
use crate::plan::Candidate;

impl Run<'_> {
    /// False if this host has no room for them all at once. Those that cannot be reached are gaps.
    pub(super) fn connect_to(&mut self, nodes: &BTreeSet<&NodeName>) -> bool {
        let start = self.context.cluster.now();
        // To make room for one node, the pool may let go of another.
        while !self.pool.holds(nodes) {
            if nodes.iter().filter(|it| !self.pool.lost.contains(it)).count() > self.pool.capacity {
                return false;
            }
            for (node, reached) in self.pool.each(nodes, |_, _| ()) {
                reached.unwrap_or_else(|reason| self.lose(&node, &reason));
            }
            self.excuse_withdrawn(start);
        }
        true
    }

    /// For the run as a whole. A group's coordinator notes its own turns.
    pub(super) fn room(&self) -> Room {
        if self.groups.is_some() { Room::UNLIMITED } else { self.pool.room() }
    }

    /// Keeps the most turns that this kind of work has taken.
    pub(super) fn note_turns(&mut self, work: Work, turns: usize) {
        if turns > 1 {
            self.snapshot.note_turns(InTurns { work, turns, room: self.pool.room() });
        }
    }

    /// The turns share the soak's time. Each has all of its share in one piece, so that no node is
    /// connected twice.
    pub(super) fn soak_in_turns(
        &mut self,
        ports: Vec<Candidate>,
        length: Duration,
        memory: Buffers,
        tuning: &Tuning,
    ) {
        let whole = self.context;
        let loaded = BTreeSet::from_iter(ports.iter().map(|port| &port.endpoint.node));
        if loaded.len() <= self.room().nodes {
            return self.soak(ports, length, memory, tuning);
        }
        let count = whole.nodes.len();
        let turns = self.pool.room().turns(count);
        self.note_turns(Work::Soak, turns);
        for turn in (0..turns).take_while(|_| !interrupt::is_raised()) {
            if turn > 0 && turn % turns.div_ceil(SOAK_READINGS as usize) == 0 {
                self.sweep(false);
            }
            let nodes = &whole.nodes[turn * count / turns..(turn + 1) * count / turns];
            let names = BTreeSet::from_iter(nodes);
            let own = ports.iter().filter(|port| names.contains(&port.endpoint.node));
            self.context.nodes = nodes;
            self.context.sweeps = Sweeps::Never;
            self.soak(own.cloned().collect(), length / turns as u32, memory, tuning);
            self.context = whole;
        }
    }
}
