//! A simulated cluster of GB200 NVL72 racks, behind the same interface as a real one.

mod agent;
mod hardware;
mod wiring;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;

use crate::collect::{Agent, Cluster};
use crate::fabric::RACK_TRAYS;
use crate::model::ids::NodeName;
use crate::model::snapshot::Snapshot;

const RAILS: u32 = 4;
const GPUS: u32 = 4;
/// 2026-01-01T00:00:00Z.
const EPOCH: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// A fault of one node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A fibre that damages packets on their way to the node.
    DirtyFibre {
        rail: u32,
    },
    /// A port that sends at a fraction of its rate, with nothing in its state or counters.
    SlowPort {
        rail: u32,
    },
    NarrowLink {
        rail: u32,
    },
    Unregistered {
        gpu: u32,
    },
    RecoveringNvlink {
        gpu: u32,
    },
}

pub struct Simulation(Arc<World>);

struct World {
    racks: u32,
    seed: u64,
    /// By node, counted from 0.
    faults: BTreeMap<u32, Fault>,
    /// Microseconds since `EPOCH`.
    clock: AtomicU64,
}

fn name(node: u32) -> String {
    format!("sim{:04}", node + 1)
}

impl Simulation {
    /// Unless healthy, plants one fault of each kind. With several racks, the first has none.
    pub fn new(racks: u32, seed: u64, healthy: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut part = || random.u32(..RAILS.min(GPUS));
        let planted = [
            Fault::DirtyFibre { rail: part() },
            Fault::SlowPort { rail: part() },
            Fault::NarrowLink { rail: part() },
            Fault::Unregistered { gpu: part() },
            Fault::RecoveringNvlink { gpu: part() },
        ];
        let mut nodes: Vec<_> =
            (if racks > 1 { RACK_TRAYS } else { 0 }..racks * RACK_TRAYS).collect();
        random.shuffle(&mut nodes);
        let faults = nodes.into_iter().zip(planted).filter(|_| !healthy).collect();
        Self(Arc::new(World { racks, seed, faults, clock: AtomicU64::new(0) }))
    }

    pub fn nodes(&self) -> Vec<NodeName> {
        (0..self.0.racks * RACK_TRAYS).filter_map(|node| name(node).parse().ok()).collect()
    }

    /// The subnet, as discovery would list it.
    pub fn discovered(&self) -> Snapshot {
        Snapshot { simulated: true, subnets: vec![wiring::subnet(&self.0)], ..Snapshot::default() }
    }
}

impl World {
    fn elapsed(&self) -> Duration {
        Duration::from_micros(self.clock.load(Ordering::SeqCst))
    }

    /// Things that happen side by side end at the latest of their ends.
    fn advance_to(&self, time: Duration) {
        self.clock.fetch_max(time.as_micros() as u64, Ordering::SeqCst);
    }

    fn has(&self, node: u32, fault: Fault) -> bool {
        self.faults.get(&node) == Some(&fault)
    }
}

impl Cluster for Simulation {
    fn connect(&self, node: &NodeName, _: Duration) -> Result<Box<dyn Agent>, String> {
        let number =
            node.as_str().strip_prefix("sim").and_then(|number| number.parse::<u32>().ok());
        let index =
            number.and_then(|number| number.checked_sub(1)).ok_or("no such simulated node")?;
        Ok(Box::new(agent::Node::new(self.0.clone(), index)))
    }

    fn now(&self) -> Timestamp {
        EPOCH.checked_add(self.0.elapsed()).unwrap_or(EPOCH)
    }

    fn sleep(&self, duration: Duration) {
        self.0.advance_to(self.0.elapsed() + duration);
    }

    fn is_simulated(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::collect::pair::Tuning;
    use crate::collect::protocol::Places;
    use crate::fabric::Fabric;
    use crate::health;
    use crate::model::probe::Workload;
    use crate::model::settings::Settings;
    use crate::run::{Context, Run};

    #[test]
    fn bringup_names_each_planted_fault_once_and_nothing_else() {
        for seed in 0..12 {
            let simulation = Simulation::new(1 + seed as u32 % 2, seed, false);
            let (nodes, settings) = (simulation.nodes(), Settings::default());
            let places = &Places::default();
            let context = Context {
                cluster: &simulation,
                nodes: &nodes,
                places,
                settings: &settings,
                progress: &drop,
            };
            let mut run = Run::start(context, simulation.discovered());
            run.bringup(Workload::line_rate(3.0), &Tuning::default(), Duration::from_secs(10));
            let snapshot = run.finish();
            let findings =
                health::judge(&Fabric::new(&snapshot, &settings), health::EVERYTHING).findings;
            let found = findings.iter().map(|finding| {
                let port = finding.ports.first().map_or(String::new(), |port| port.name.clone());
                (finding.id, crate::model::hostlist::fold(&finding.nodes), port)
            });
            let planted = simulation.0.faults.iter().map(|(&node, fault)| {
                let port = |rail| format!("{} mlx5_{rail}", name(node));
                let (id, port) = match fault {
                    Fault::DirtyFibre { rail } => ("ib-crc-errors", port(rail)),
                    Fault::SlowPort { rail } => ("probe-slow", port(rail)),
                    Fault::NarrowLink { rail } => ("ib-port-rate", port(rail)),
                    Fault::Unregistered { .. } => ("nvlink-registration", String::new()),
                    Fault::RecoveringNvlink { .. } => ("nvlink-errors", String::new()),
                };
                (id, name(node), port)
            });
            assert_eq!(findings.len(), 5, "seed {seed}: {findings:#?}");
            assert_eq!(found.collect::<BTreeSet<_>>(), planted.collect(), "seed {seed}");
        }
    }
}
