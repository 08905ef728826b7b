//! Drives one run: connects to the nodes, reads them, probes, and keeps it all in a snapshot.

pub mod bringup;
mod parallel;
pub mod probe;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::collect::pair::{Pair, Tuning};
use crate::collect::protocol::{Places, Reply, Request};
use crate::collect::sweep::Sweeper;
use crate::collect::{Agent, Cluster};
use crate::fabric::wiring::Wiring;
use crate::model::ids::NodeName;
use crate::model::probe::{Probe, Workload};
use crate::model::settings::Settings;
use crate::model::snapshot::{Gap, Reading, Snapshot, Source};
use crate::model::subnet::Subnet;
use crate::model::text::{plural, span};
use crate::model::value::Value;
use crate::plan::{self, Round};

/// Nodes that are reached or read at once.
const FAN_OUT: usize = 64;
/// Probes that run at once. Each holds a thread here.
const PROBES_AT_ONCE: usize = 1024;

/// Which of a node's parts to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Parts {
    Ports,
    Gpus,
    Both,
}

/// Whether each reading also sweeps the subnet.
#[derive(Clone, Copy)]
pub enum Sweeps<'a> {
    Never,
    /// A failure is only noted.
    IfPossible(&'a dyn Sweeper),
    Always(&'a dyn Sweeper),
}

/// Everything that a run needs from its caller.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub cluster: &'a dyn Cluster,
    pub nodes: &'a [NodeName],
    pub sweeps: Sweeps<'a>,
    pub places: &'a Places,
    pub settings: &'a Settings,
    pub progress: &'a (dyn Fn(String) + Sync),
}

pub struct Run<'a> {
    context: Context<'a>,
    agents: BTreeMap<&'a NodeName, Box<dyn Agent>>,
    /// Always normalised.
    pub snapshot: Snapshot,
}

impl<'a> Run<'a> {
    /// Adds to the `earlier` readings. A node that cannot be reached becomes a gap.
    pub fn start(context: Context<'a>, earlier: Snapshot) -> Self {
        let mut run = Self { context, agents: BTreeMap::new(), snapshot: earlier };
        run.snapshot.simulated |= context.cluster.is_simulated();
        (context.progress)(format!("reaching {}", plural(context.nodes.len(), "node")));
        let deadline = Duration::from_secs_f64(context.settings.limits.connect_timeout_s);
        let connect = |node| (node, context.cluster.connect(node, deadline));
        for (node, agent) in parallel::map(context.nodes, FAN_OUT, connect) {
            match agent {
                Ok(agent) => _ = run.agents.insert(node, agent),
                Err(reason) => run.lose(node, reason),
            }
        }
        run.snapshot.normalise();
        run
    }

    fn lose(&mut self, node: &NodeName, reason: String) {
        let time = Some(self.context.cluster.now());
        self.snapshot.gaps.push(Gap { node: Some(node.clone()), file: None, time, reason });
    }

    fn deadline(&self) -> Duration {
        Duration::from_secs_f64(self.context.settings.limits.read_timeout_s)
    }

    pub fn read(&mut self, parts: Parts) {
        let (Context { cluster, places, progress, .. }, deadline) = (self.context, self.deadline());
        progress(format!("reading {}", plural(self.agents.len(), "node")));
        let read = |(node, agent): (&'a NodeName, &dyn Agent)| {
            let ports =
                (parts != Parts::Gpus).then(|| (Request::ReadPorts(places.clone()), deadline));
            // The agent's own deadlines for NVML must pass first, so that it can say what hung.
            let patience = 2 * deadline + Duration::from_secs(10);
            let gpus = (parts != Parts::Ports)
                .then(|| (Request::ReadGpus(places.clone(), deadline), patience));
            let mut readings = Vec::new();
            for (request, wait) in ports.into_iter().chain(gpus) {
                let (source, boot, adapters, gpus) = match agent.call(request, wait) {
                    Ok(Reply::Ports(boot, adapters)) => {
                        (Source::Sysfs, boot, adapters, Value::NotRead)
                    }
                    Ok(Reply::Gpus(boot, gpus)) => (Source::Nvml, boot, Value::NotRead, gpus),
                    Ok(Reply::Failed(failure)) => return (node, readings, Some(failure.text)),
                    Ok(_) => {
                        return (
                            node,
                            readings,
                            Some("its agent gave a reply of the wrong kind".into()),
                        );
                    }
                    Err(reason) => return (node, readings, Some(reason)),
                };
                readings.push(Reading {
                    node: node.clone(),
                    source,
                    time: Some(cluster.now()),
                    boot,
                    adapters,
                    gpus,
                });
            }
            (node, readings, None)
        };
        let agents = self.agents.iter().map(|(&node, agent)| (node, &**agent));
        for (node, readings, failure) in parallel::map(agents, FAN_OUT, read) {
            self.snapshot.readings.extend(readings);
            failure.into_iter().for_each(|reason| self.lose(node, reason));
        }
        self.sweep();
        self.snapshot.normalise();
    }

    fn sweep(&mut self) {
        let (Sweeps::IfPossible(sweeper) | Sweeps::Always(sweeper)) = self.context.sweeps else {
            return;
        };
        (self.context.progress)("sweeping the subnet".into());
        let results = sweeper.sweep(&self.context.settings.limits);
        for result in results {
            match (result, self.context.sweeps) {
                (Ok(subnet), _) => self.snapshot.subnets.push(subnet),
                (Err(reason), Sweeps::IfPossible(_)) => self.snapshot.not_swept = Some(reason),
                (Err(reason), _) => {
                    let time = Some(self.context.cluster.now());
                    self.snapshot.gaps.push(Gap { node: None, file: None, time, reason });
                }
            }
        }
    }

    pub fn wait(&self, interval: Duration) {
        let swept = self.snapshot.subnets.iter().any(|subnet| subnet.sweep.is_some());
        if (swept || !self.agents.is_empty()) && !interval.is_zero() {
            (self.context.progress)(format!("waiting {} to read again", span(interval)));
            self.context.cluster.sleep(interval);
        }
    }

    /// Drops all but each node's newest readings, which open the next window.
    pub fn forget(&mut self) {
        let mut seen = std::collections::BTreeSet::new();
        self.snapshot.readings.reverse();
        self.snapshot
            .readings
            .retain(|reading| seen.insert((reading.node.clone(), reading.source as u8)));
        self.snapshot.readings.reverse();
        // Older sweeps stay only for links that have since gone, and without their counters.
        let wiring = Wiring::new(&self.snapshot.subnets);
        let is_in =
            |list: &[&Subnet], subnet| list.iter().any(|other| std::ptr::eq(*other, subnet));
        let has_lost = |subnet: &Subnet| {
            subnet.links.iter().any(|link| wiring.lost.iter().any(|lost| std::ptr::eq(*lost, link)))
        };
        let kept = self.snapshot.subnets.iter().filter_map(|subnet| {
            match is_in(&wiring.current, subnet) {
                true => Some(subnet.clone()),
                false => has_lost(subnet).then(|| subnet.clone().without_counters()),
            }
        });
        self.snapshot.subnets = kept.collect();
    }

    /// Runs the pairs, each port with one peer at a time, and then the other way if asked.
    fn probe(
        &mut self,
        pairs: Vec<plan::Pair>,
        both_ways: bool,
        workload: Workload,
        tuning: &Tuning,
    ) {
        let rounds =
            plan::rounds(pairs).into_iter().flat_map(|round| match plan::reversed(&round) {
                back if workload.is_bidirectional() => {
                    vec![round.into_iter().zip(back).flat_map(<[_; 2]>::from).collect()]
                }
                back if both_ways => vec![round, back],
                _ => vec![round],
            });
        let rounds: Vec<Round> = rounds.collect();
        for (number, round) in (1..).zip(&rounds) {
            (self.context.progress)(format!("probing, round {number} of {}", rounds.len()));
            for batch in round.chunks(PROBES_AT_ONCE) {
                let probes = self.probe_at_once(batch, workload, tuning);
                self.snapshot.probes.extend(probes);
            }
        }
        self.snapshot.normalise();
    }

    /// All are connected before any starts, so that they load the fabric together.
    fn probe_at_once(
        &self,
        pairs: &[plan::Pair],
        workload: Workload,
        tuning: &Tuning,
    ) -> Vec<Probe> {
        let time = self.context.cluster.now();
        let connect = |(from, to): &plan::Pair| {
            let agents = [&**self.agents.get(&from.node)?, &**self.agents.get(&to.node)?];
            let probe = Probe::new(from.clone(), to.clone(), time, workload);
            Some(Pair::connect(probe, agents, self.context.places, tuning, self.deadline()))
        };
        let connected = parallel::map(pairs, FAN_OUT, connect);
        parallel::map(connected.into_iter().flatten(), PROBES_AT_ONCE, Pair::run)
    }

    /// Ends the agents.
    pub fn finish(self) -> Snapshot {
        parallel::map(self.agents.into_values(), FAN_OUT, drop);
        self.snapshot
    }
}
