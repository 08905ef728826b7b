//! `--state`: each node's memory, held from its reading to its writing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::health::memory::Memories;
use crate::model::finding::{Finding, Severity};
use crate::model::ids::NodeName;
use crate::model::memory::Memory;
use crate::model::rules;
use crate::model::snapshot::{Reading, Snapshot};
use crate::store::state::Slot;

#[derive(Default)]
pub struct Remembered {
    pub memories: Memories,
    slots: Vec<(NodeName, Slot)>,
    troubles: Vec<String>,
}

impl Remembered {
    /// Trouble with the folder is a warning, and the check goes on.
    pub fn open(folder: Option<&Path>, nodes: &BTreeSet<NodeName>) -> Self {
        let mut all = Self::default();
        for (folder, node) in folder.iter().cycle().zip(nodes) {
            match Slot::open(folder, node) {
                Ok(slot) => {
                    all.memories.insert(
                        node.clone(),
                        slot.load().map_err(|why| all.troubles.push(why)).unwrap_or_default(),
                    );
                    all.slots.push((node.clone(), slot));
                }
                Err(error) => {
                    all.troubles.push(format!("cannot keep state in {}: {error}", folder.display()))
                }
            }
        }
        all
    }

    /// Adds the last readings, which open the window.
    pub fn recall(&mut self, snapshot: &mut Snapshot, forget: bool, acknowledge: bool) {
        for (node, memory) in &mut self.memories {
            let first = snapshot.readings.partition_point(|reading| reading.node < *node);
            let now = snapshot.readings[first..]
                .iter()
                .take_while(|reading| reading.node == *node)
                .filter_map(|reading| reading.time)
                .max();
            if memory.schema.is_empty() {
                memory.learnt = now;
            }
            // The repair itself took the link down.
            if acknowledge {
                (memory.flaps, memory.readings, memory.learnt) = Default::default();
            }
            if forget {
                *memory = Memory {
                    readings: std::mem::take(&mut memory.readings),
                    flaps: std::mem::take(&mut memory.flaps),
                    ..Memory::default()
                };
            }
            // After a step of the clock, or beside a check that started later, they would pass for the newest.
            memory.readings.retain(|reading| {
                reading.node == *node
                    && reading
                        .time
                        .zip(now)
                        .is_some_and(|(then, now)| now.duration_since(then).as_secs_f64() > 0.0)
            });
        }
        let last: BTreeMap<_, _> = snapshot
            .readings
            .iter()
            .map(|own| ((own.node.clone(), own.source as u8), own.time))
            .collect();
        // What came before another check's reading has been counted by that check.
        snapshot.readings.retain(|own| {
            let mut kept =
                self.memories.get(&own.node).into_iter().flat_map(|memory| &memory.readings);
            let is_last = |reading: &Reading| {
                last.get(&(reading.node.clone(), reading.source as u8)) == Some(&reading.time)
            };
            is_last(own) || !kept.any(|kept| kept.source == own.source && kept.time > own.time)
        });
        snapshot.readings.extend(self.memories.values().flat_map(|memory| memory.readings.clone()));
        snapshot.normalise();
    }

    /// Gives a finding for each trouble with the folder.
    pub fn save(&mut self) -> Vec<Finding> {
        for (node, slot) in self.slots.drain(..) {
            let saved = self.memories.get(&node).map_or(Ok(()), |memory| slot.save(memory.clone()));
            self.troubles.extend(saved.err().map(|error| error.to_string()));
        }
        self.troubles.dedup();
        self.troubles
            .iter()
            .map(|why| {
                Finding::new(&rules::STATE_DAMAGED, Severity::Warning, why).saw(
                    "state",
                    why,
                    "a whole file",
                )
            })
            .collect()
    }
}
