//! The agents that are connected. With more nodes than this host has room for, they take turns.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::{Context, parallel};
use crate::collect::headroom::FEWEST_NODES;
use crate::collect::{Agent, NoReply, interrupt};
use crate::model::ids::NodeName;
use crate::model::room::{HostLimit, Room};

/// The pool is made smaller this many times before that is taken not to help.
const TRIES: usize = 3;

pub type Agents = BTreeMap<NodeName, Box<dyn Agent>>;

pub struct Pool<'a> {
    context: Context<'a>,
    /// It falls when this host turns out to have less room.
    pub capacity: usize,
    limit: HostLimit,
    pub fan_out: usize,
    most_threads: usize,
    agents: Agents,
    /// These are not waited for a second time.
    pub lost: BTreeSet<NodeName>,
    /// No more work follows, so each new agent ends as soon as its own is done.
    pub is_closing: bool,
}

/// What came of the work on one node.
struct Visit<R> {
    node: NodeName,
    /// One that was started for it, and is to be kept.
    new_agent: Option<Box<dyn Agent>>,
    result: Result<R, NoReply>,
}

/// A node that this host had no room for.
struct Refused {
    node: NodeName,
    limit: HostLimit,
    reason: NoReply,
}

type Results<R> = Vec<(NodeName, Result<R, NoReply>)>;

impl<'a> Pool<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let fan_out = (context.settings.limits.fan_out as usize).max(1);
        let capacity = context.cluster.capacity(4 * fan_out);
        Self {
            context,
            capacity: capacity.room.nodes,
            limit: capacity.room.limit,
            fan_out,
            most_threads: capacity.threads,
            agents: BTreeMap::new(),
            lost: BTreeSet::new(),
            is_closing: false,
        }
    }

    /// Takes over the agents of these nodes, and ends the others.
    pub fn adopt(&mut self, mut agents: Agents, nodes: &[NodeName]) {
        self.agents = nodes.iter().filter_map(|node| agents.remove_entry(node)).collect();
        parallel::map(agents.into_values(), self.threads(self.fan_out), drop);
    }

    pub fn hand_over(&mut self) -> Agents {
        std::mem::take(&mut self.agents)
    }

    pub fn give_up(&mut self, node: NodeName) {
        self.agents.remove(&node);
        self.lost.insert(node);
    }

    pub fn room(&self) -> Room {
        Room { nodes: self.capacity, limit: self.limit }
    }

    /// For work of which this many pieces may wait at once.
    pub fn threads(&self, at_once: usize) -> usize {
        if self.context.cluster.is_slow_to_answer() { at_once.min(self.most_threads) } else { 1 }
    }

    pub fn get(&self, node: &NodeName) -> Option<&dyn Agent> {
        self.agents.get(node).map(|agent| &**agent)
    }

    /// Whether each is connected, or never will be.
    pub fn holds(&self, nodes: &BTreeSet<&NodeName>) -> bool {
        self.is_closing
            || nodes.iter().all(|node| self.agents.contains_key(node) || self.lost.contains(node))
    }

    /// Does the work on each node as soon as it is reached, and gives why the others were not.
    /// Those that are connected come first. Work that this host had no room for is done again.
    pub fn each<R: Send>(
        &mut self,
        nodes: &BTreeSet<&NodeName>,
        work: impl Fn(&NodeName, &dyn Agent) -> R + Sync,
    ) -> Results<R> {
        let wanted = nodes.iter().filter(|node| !self.lost.contains(node));
        let mut waiting = VecDeque::from_iter(wanted.map(|&node| node.clone()));
        let mut results = Vec::new();
        waiting.make_contiguous().sort_by_key(|node| !self.agents.contains_key(node));
        while !waiting.is_empty() {
            let wave = BTreeSet::from_iter(waiting.drain(..waiting.len().min(self.capacity)));
            let refused = self.wave(&wave, &work, &mut results);
            waiting.extend(self.shrink_for(refused, &work, &mut results));
        }
        results
    }

    fn wave<R: Send>(
        &mut self,
        nodes: &BTreeSet<NodeName>,
        work: &(impl Fn(&NodeName, &dyn Agent) -> R + Sync),
        results: &mut Results<R>,
    ) -> Vec<Refused> {
        self.make_room(nodes);
        let visits =
            parallel::map(nodes, self.threads(self.fan_out), |node| self.visit(node, work));
        let mut refused = Vec::new();
        for Visit { node, new_agent, result } in visits {
            self.agents.extend(new_agent.map(|agent| (node.clone(), agent)));
            match result {
                Err(reason @ NoReply::ThisHost { limit, .. })
                    if limit.is_freed_by_disconnecting() =>
                {
                    refused.push(Refused { node, limit, reason });
                }
                result => {
                    self.lost.extend(result.is_err().then(|| node.clone()));
                    results.push((node, result));
                }
            }
        }
        refused
    }

    /// Makes the pool smaller until one of the nodes gets through alone, and gives the rest to be
    /// tried again. If none does, they are lost and the pool keeps its size: it was not the cause.
    fn shrink_for<R: Send>(
        &mut self,
        mut refused: Vec<Refused>,
        work: &(impl Fn(&NodeName, &dyn Agent) -> R + Sync),
        results: &mut Results<R>,
    ) -> Vec<NodeName> {
        let room = self.room();
        let most_threads = self.most_threads;
        for tried in 0..TRIES {
            let Some(Refused { node, limit, .. }) = refused.pop() else { return Vec::new() };
            // It may be enough to start fewer at once.
            let threads = self.threads(self.fan_out);
            let held = self.agents.len().max(if tried == 0 { threads } else { 0 });
            self.capacity = (held.min(self.capacity) * 3 / 4).max(FEWEST_NODES);
            self.limit = limit;
            self.most_threads = (threads / 2).min(self.capacity).max(1);
            log::debug!("short of {limit:?}: the pool now holds {} nodes", self.capacity);
            match self.wave(&BTreeSet::from([node]), work, results).pop() {
                Some(again) => refused.insert(0, again),
                None => return refused.into_iter().map(|it| it.node).collect(),
            }
        }
        self.capacity = room.nodes;
        self.limit = room.limit;
        self.most_threads = most_threads;
        for Refused { node, reason, .. } in refused {
            self.give_up(node.clone());
            results.push((node, Err(reason)));
        }
        Vec::new()
    }

    /// Ends as few other agents as it must.
    fn make_room(&mut self, nodes: &BTreeSet<NodeName>) {
        let new = nodes.iter().filter(|node| !self.agents.contains_key(node)).count();
        let excess = (self.agents.len() + new).saturating_sub(self.capacity);
        let others = self.agents.keys().filter(|node| !nodes.contains(node));
        let leaving = Vec::from_iter(others.take(excess).cloned());
        let leaving = Vec::from_iter(leaving.iter().filter_map(|it| self.agents.remove_entry(it)));
        parallel::map(leaving, self.threads(self.fan_out), |(node, agent)| {
            if !self.is_closing && !interrupt::is_raised() {
                self.context.cluster.expect_again(&node, &*agent, self.deadline());
            }
        });
    }

    fn deadline(&self) -> Duration {
        Duration::from_secs_f64(self.context.settings.limits.connect_timeout_s)
    }

    /// Connects to the node unless it is connected, and does the work.
    fn visit<R>(&self, node: &NodeName, work: impl Fn(&NodeName, &dyn Agent) -> R) -> Visit<R> {
        let fresh = match self.get(node) {
            Some(agent) => {
                let result = work_on(node, agent, work);
                return Visit { node: node.clone(), new_agent: None, result };
            }
            None if interrupt::is_raised() => Err(NoReply::Interrupted),
            None => self.context.cluster.connect(node, self.deadline()),
        };
        let result =
            fresh.as_ref().map_err(NoReply::clone).and_then(|agent| work_on(node, &**agent, work));
        let is_kept = !self.is_closing && result.is_ok();
        Visit { node: node.clone(), new_agent: fresh.ok().filter(|_| is_kept), result }
    }
}

/// The result is void if this host's shortage is in it.
fn work_on<R>(
    node: &NodeName,
    agent: &dyn Agent,
    work: impl Fn(&NodeName, &dyn Agent) -> R,
) -> Result<R, NoReply> {
    agent.take_shortage();
    let result = work(node, agent);
    agent.take_shortage().map_or(Ok(result), Err)
}

impl Drop for Pool<'_> {
    fn drop(&mut self) {
        let threads = self.threads(self.fan_out);
        parallel::map(std::mem::take(&mut self.agents).into_values(), threads, drop);
        let cluster = self.context.cluster;
        parallel::map(cluster.expected_again(), threads.min(self.capacity), |node| {
            cluster.dismiss(&node, self.deadline());
        });
    }
}
