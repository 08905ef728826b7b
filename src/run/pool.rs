//! The agents that are connected. With more nodes than descriptors, they take turns.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Context, parallel};
use crate::collect::{Agent, NoReply, interrupt};
use crate::model::ids::NodeName;

pub struct Pool<'a> {
    context: Context<'a>,
    pub capacity: usize,
    pub fan_out: usize,
    agents: BTreeMap<NodeName, Box<dyn Agent>>,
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

impl<'a> Pool<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let fan_out = (context.settings.limits.fan_out as usize).max(1);
        Self {
            context,
            capacity: context.cluster.capacity(),
            fan_out,
            agents: BTreeMap::new(),
            lost: BTreeSet::new(),
            is_closing: false,
        }
    }

    /// For work of which this many pieces may wait at once.
    pub fn threads(&self, at_once: usize) -> usize {
        if self.context.cluster.is_slow_to_answer() { at_once } else { 1 }
    }

    pub fn get(&self, node: &NodeName) -> Option<&dyn Agent> {
        self.agents.get(node).map(|agent| &**agent)
    }

    /// Does the work on each node as soon as it is reached, and gives why the others were not.
    /// There must be no more nodes than the capacity.
    pub fn each<R: Send>(
        &mut self,
        nodes: &BTreeSet<&NodeName>,
        work: impl Fn(&NodeName, &dyn Agent) -> R + Sync,
    ) -> Vec<(NodeName, Result<R, NoReply>)> {
        let new = nodes
            .iter()
            .filter(|node| !self.agents.contains_key(**node) && !self.lost.contains(**node))
            .count();
        if self.agents.len() + new > self.capacity {
            let (kept, idle) = std::mem::take(&mut self.agents)
                .into_iter()
                .partition(|(node, _)| nodes.contains(node));
            self.agents = kept;
            parallel::map::<_, ()>(BTreeMap::into_values(idle), self.threads(self.fan_out), drop);
        }
        let wanted = nodes.iter().filter(|node| !self.lost.contains(**node));
        let threads = self.threads(self.fan_out);
        let visits = parallel::map(wanted, threads, |node| self.visit(node, &work));
        let results = visits.into_iter().map(|Visit { node, new_agent, result }| {
            self.agents.extend(new_agent.map(|agent| (node.clone(), agent)));
            self.lost.extend(result.is_err().then(|| node.clone()));
            (node, result)
        });
        results.collect()
    }

    /// Connects to the node unless it is connected, and does the work.
    fn visit<R>(&self, node: &NodeName, work: impl Fn(&NodeName, &dyn Agent) -> R) -> Visit<R> {
        let deadline = Duration::from_secs_f64(self.context.settings.limits.connect_timeout_s);
        let fresh = match self.get(node) {
            Some(agent) => {
                return Visit {
                    node: node.clone(),
                    new_agent: None,
                    result: Ok(work(node, agent)),
                };
            }
            None if interrupt::is_raised() => Err(NoReply::Interrupted),
            None => self.context.cluster.connect(node, deadline),
        };
        let result = fresh.as_ref().map(|agent| work(node, &**agent)).map_err(NoReply::clone);
        Visit { node: node.clone(), new_agent: fresh.ok().filter(|_| !self.is_closing), result }
    }
}

impl Drop for Pool<'_> {
    fn drop(&mut self) {
        let threads = self.threads(self.fan_out);
        parallel::map(std::mem::take(&mut self.agents).into_values(), threads, drop);
    }
}
