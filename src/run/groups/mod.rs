//! A run on more nodes than one process should hold. Each group of them has a coordinator on one of
//! its own nodes. The run plans, sweeps and judges as ever, and gives all the groups each step at once.

pub mod coordinator;
mod link;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Context, Run, parallel};
use crate::collect::protocol::group::{Assignment, Learnt, Outcome, Setup, Task};
use crate::collect::{NoReply, interrupt};
use crate::fabric::{Fabric, Node};
use crate::model::copy::GpuName;
use crate::model::ids::NodeName;
use crate::model::probe::Endpoint;
use crate::model::snapshot::{Reading, Snapshot};
use crate::model::text::plural;
use crate::plan::groups::{self, Group};
use link::{GroupLink, GroupLost};

pub struct Groups {
    members: Vec<Group>,
    /// Each node's place in `members`.
    places: BTreeMap<NodeName, usize>,
    /// One for each group.
    links: Vec<GroupLink>,
    setup: Setup,
}

impl Groups {
    /// None where one process holds every agent.
    pub fn of(context: Context) -> Option<Self> {
        let (members, reach) = context.cluster.groups()?;
        let settings = context.settings;
        let setup = Setup {
            reach,
            places: context.places.clone(),
            limits: settings.limits.clone(),
            compute_adapters: settings.compute_adapters.clone(),
            expect: settings.expect.to_vec(),
        };
        let links = members.iter().map(|_| GroupLink::default()).collect();
        Some(Self { places: groups::places(&members), members, links, setup })
    }

    pub fn count(&self) -> usize {
        self.members.iter().filter(|group| !group.is_empty()).count()
    }

    fn regroup(&mut self, members: Vec<Group>) {
        self.places = groups::places(&members);
        self.members = members;
    }
}

/// Ends the coordinators together.
impl Drop for Groups {
    fn drop(&mut self) {
        let count = self.links.len();
        parallel::map(std::mem::take(&mut self.links), count, drop);
    }
}

impl Run<'_> {
    pub(super) fn group_of(&self, node: &NodeName) -> Option<usize> {
        self.groups.as_ref()?.places.get(node).copied()
    }

    /// Gives every group the same task.
    pub(super) fn delegate(&mut self, doing: &str, task: &Task) -> Vec<Outcome> {
        let count = self.groups.as_ref().map_or(0, |groups| groups.members.len());
        self.delegate_each(Some(doing), vec![Some(task.clone()); count])
    }

    /// Gives each group a task of the items that are of its nodes, if it has any.
    pub(super) fn delegate_shares<T>(
        &mut self,
        items: Vec<T>,
        node_of: fn(&T) -> &NodeName,
        task: impl Fn(Vec<T>) -> Task,
    ) -> Vec<Outcome> {
        let Some(groups) = &self.groups else { return Vec::new() };
        let mut shares = Vec::from_iter(groups.members.iter().map(|_| Vec::new()));
        for item in items {
            if let Some(&place) = groups.places.get(node_of(&item)) {
                shares[place].push(item);
            }
        }
        let tasks = shares.into_iter().map(|share| (!share.is_empty()).then(|| task(share)));
        self.delegate_each(None, tasks.collect())
    }

    /// Gives each group its own task, all at once, and adds what they bring to the run. Gives what
    /// is left of their outcomes.
    fn delegate_each(&mut self, doing: Option<&str>, tasks: Vec<Option<Task>>) -> Vec<Outcome> {
        let Some(mut groups) = self.groups.take() else { return Vec::new() };
        if tasks.iter().flatten().any(Task::needs_idle_nodes) {
            self.choose_ports_to_watch();
        }
        let mut work = Vec::new();
        for ((group, link), task) in groups.members.iter_mut().zip(&mut groups.links).zip(tasks) {
            group.retain(|node| !self.pool.lost.contains(node));
            if let Some(task) = task.filter(|_| !group.is_empty() && !interrupt::is_raised()) {
                work.push((link, self.assignment(group, task)));
            }
        }
        let all = work.len();
        let done = AtomicUsize::new(0);
        let results = parallel::map(work, self.pool.threads(all), |(link, assignment)| {
            let result = link.work(self.context.cluster, &groups.setup, &assignment);
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            if let Some(doing) = doing {
                self.say(format!("{doing}: {done} of {} done", plural(all, "group")));
            }
            (assignment.nodes, result)
        });
        self.groups = Some(groups);

        let mut outcomes = Vec::new();
        for (nodes, result) in results {
            match result {
                Ok(outcome) => outcomes.push(outcome),
                Err(why) => self.lose_group(nodes, &why),
            }
        }
        self.absorb(&mut outcomes);
        outcomes
    }

    fn assignment(&self, nodes: &[NodeName], task: Task) -> Assignment {
        let mut assignment = Assignment::of_no_node(self.context.cluster.now());
        assignment.nodes = nodes.to_vec();
        assignment.nvml_deadline = self.nvml_deadline;
        assignment.learnt = self.learnt_of(nodes);
        for node in nodes {
            let ports = self.usage.ports.as_ref().and_then(|ports| ports.get(node));
            assignment.watched.extend(ports.map(|ports| (node.clone(), ports.clone())));
        }
        if matches!(task, Task::FindNearestGpus) {
            let readings = nodes.iter().flat_map(|node| newest_of(&self.snapshot, node));
            assignment.readings.readings = readings.collect();
            let own = BTreeSet::from_iter(nodes.iter().map(Some));
            let gaps = self.snapshot.gaps.iter().filter(|gap| own.contains(&gap.node.as_ref()));
            assignment.readings.gaps = gaps.cloned().collect();
        }
        Assignment { task, ..assignment }
    }

    fn learnt_of(&self, nodes: &[NodeName]) -> Learnt {
        let mut learnt = Learnt::default();
        for node in nodes {
            learnt.looked_at.extend(self.usage.looked_at.get(node).map(|at| (node.clone(), *at)));
            learnt.in_use.extend(self.usage.found.get(node).map(|why| (node.clone(), why.clone())));
            let gpus = self.unfit_gpus.range(GpuName { node: node.clone(), index: 0 }..);
            learnt.unfit_gpus.extend(gpus.take_while(|gpu| gpu.node == *node).cloned());
            let first = Endpoint { node: node.clone(), device: String::new(), port: 0 };
            let ports = self.nearest_gpus.iter().flat_map(|nearest| nearest.range(&first..));
            for (port, gpu) in ports.take_while(|(port, _)| port.node == *node) {
                learnt.nearest_gpus.push((port.clone(), gpu.clone()));
            }
        }
        learnt
    }

    fn learn(&mut self, learnt: Learnt) {
        self.usage.looked_at.extend(learnt.looked_at);
        self.usage.found.extend(learnt.in_use);
        self.unfit_gpus.extend(learnt.unfit_gpus);
        if !learnt.nearest_gpus.is_empty() {
            self.nearest_gpus.get_or_insert_default().extend(learnt.nearest_gpus);
        }
    }

    fn absorb(&mut self, outcomes: &mut [Outcome]) {
        let mut news = Snapshot::default();
        let mut disturbed = BTreeMap::new();
        for outcome in outcomes {
            self.learn(std::mem::take(&mut outcome.learnt));
            self.pool.lost.append(&mut outcome.lost);
            self.refused_imports.extend(outcome.refused_imports.drain(..));
            disturbed.append(&mut outcome.disturbed);
            // The groups work side by side, so a step takes as long as the slowest.
            let timings = std::mem::take(&mut outcome.snapshot.timings);
            for (pass, timing) in timings.into_iter().enumerate() {
                match news.timings.get_mut(pass) {
                    Some(slowest) if slowest.seconds >= timing.seconds => {}
                    Some(slowest) => *slowest = timing,
                    None => news.timings.push(timing),
                }
            }
            news.absorb(std::mem::take(&mut outcome.snapshot));
        }
        if interrupt::is_raised() {
            news.gaps.retain(|gap| gap.node.as_ref().is_none_or(|node| !self.has_read(node)));
        }
        let refused = BTreeSet::from_iter(news.unprobed.iter().map(|gap| &gap.node));
        self.snapshot.unprobed.retain(|gap| !refused.contains(&gap.node));
        self.snapshot.absorb(news);
        self.drop_rates(disturbed);
    }

    fn lose_group(&mut self, nodes: Vec<NodeName>, why: &GroupLost) {
        let withdrawn = self.context.cluster.withdrawn(&nodes.iter().collect());
        let otherwise = NoReply::ThisHost { limit: why.limit(), cause: why.to_string() };
        for node in nodes {
            if !(interrupt::is_raised() && self.has_read(&node)) {
                self.lose(&node, withdrawn.get(&node).unwrap_or(&otherwise));
            }
            self.pool.give_up(node);
        }
    }

    /// After a reading of the GPUs.
    pub(super) fn group_by_racks(&mut self) {
        let Some(groups) = &mut self.groups else { return };
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let nodes = groups.members.iter().flatten();
        let racks = groups::racks_of(
            nodes.map(|name| (name, fabric.node(name).and_then(Node::domain).ok_or(name))),
        );
        groups.regroup(groups::with_whole_racks(&groups.members, racks));
    }

    /// A port is paired only within its group, so one that would have no peer there joins another.
    pub(super) fn join_loners(&mut self) {
        let Some(mut groups) = self.groups.take() else { return };
        let fit = self.fit_for_probes();
        groups.regroup(groups::without_loners(&groups.members, &fit));
        self.groups = Some(groups);
    }

    fn fit_for_probes(&self) -> BTreeSet<NodeName> {
        let nodes = self.candidates().into_iter().map(|port| port.endpoint.node);
        nodes.filter(|node| self.may_probe(node)).collect()
    }

    /// False if no node has moved. The nodes that move are reached here, so that no
    /// group starts its probes later than the others.
    pub(super) fn cross_groups(&mut self) -> bool {
        let Some(mut groups) = self.groups.take() else { return false };
        let fit = self.fit_for_probes();
        let joined = groups::without_loners(&groups.members, &fit);
        let crossed = groups::crossed(&joined, &fit);
        let has_moved = crossed != groups.members;
        groups.regroup(crossed);
        self.groups = Some(groups);
        if has_moved {
            self.delegate("trading nodes between groups", &Task::Connect);
        }
        has_moved
    }
}

/// The node's last reading from each source. Counters are most of its size, and plan nothing.
fn newest_of(snapshot: &Snapshot, node: &NodeName) -> Vec<Reading> {
    let readings = &snapshot.readings;
    let up_to_node = &readings[..readings.partition_point(|reading| reading.node <= *node)];
    let mut newest = Vec::<Reading>::new();
    for reading in up_to_node.iter().rev().take_while(|reading| reading.node == *node) {
        if reading.time.is_some() && newest.iter().all(|it| it.source != reading.source) {
            let mut reading = reading.clone();
            reading.forget_counters();
            newest.push(reading);
        }
    }
    newest
}
