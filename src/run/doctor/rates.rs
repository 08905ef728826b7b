//! `doctor --probe`: fabvet's probes and the other tools', in turn, on two idle nodes.

use super::{SLACK, printed};
use crate::answers::doctor::compare::{compare, hear};
use crate::answers::doctor::{Examination, Opinion};
use crate::collect::interrupt;
use crate::collect::pair::Tuning;
use crate::collect::protocol::Request;
use crate::fabric::Fabric;
use crate::model::doctor::{OwnPort, Question, Transfer};
use crate::model::ids::NodeName;
use crate::model::probe::{Buffers, Endpoint, GpuWay, Probe, ProbeEnd, Purpose, Workload};
use crate::plan::Pair;
use crate::plan::copies::CopyOrder;
use crate::plan::suite::Suite;
use crate::plan::turns::Turns;
use crate::run::Run;
use crate::run::probe::Choice;
use crate::run::rounds::Load;

/// Rates that differ are measured again, since one run can be disturbed.
const TRIES: usize = 3;
const DURATION_S: f64 = 3.0;
/// For perftest to send where fabvet's own probe has failed.
const SOME_MESSAGES: u64 = 1000;
/// perftest's own port may be in use.
const TCP_PORTS: std::ops::Range<u16> = 18_600..19_600;

/// What is asked of the other tool on each node, the one that measures first.
type Asking = Vec<(NodeName, Question)>;

impl<'a> Run<'a> {
    pub(super) fn compare_rates(&mut self, found: &mut Examination) {
        let all = self.context.nodes;
        let busy = self.off_limits(all);
        let is_free = |node| !busy.contains_key(node) && found.inspections.contains_key(node);
        let mut groups = all.windows(2).chain(all.chunks(1));
        let Some(nodes @ [first, ..]) = groups.find(|nodes| nodes.iter().all(is_free)) else {
            found.probed = Some(None);
            return;
        };
        found.probed = Some(Some(first.clone()));
        self.context.nodes = nodes;
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let gpus = fabric.node(first).map_or(0, |node| node.present_gpus().len());
        drop(fabric);

        let any = Choice { device: None, peer_device: None, both_ways: false, suite: false };
        if let Some(pair) = self.choose(any).ok().and_then(|pairs| pairs.into_iter().next()) {
            let line_rate = Workload::line_rate(DURATION_S);
            let mut workloads = vec![line_rate, Workload::latency(DURATION_S)];
            if gpus > 0 {
                self.find_nearest_gpus();
                workloads.push(line_rate.in_memory(Buffers::Gpu));
            }
            for workload in workloads {
                found.opinions.extend(self.in_turn(|run| run.probe_once(&pair, workload)));
            }
        }
        if gpus > 1 {
            self.context.nodes = &nodes[..1];
            found.opinions.extend(self.in_turn(|run| run.copy_once(first)));
        }
        self.context.nodes = all;
    }

    /// `ours` measures once, and says what the other tool is to do. None if it never could.
    fn in_turn(&mut self, ours: impl Fn(&mut Self) -> Option<Asking>) -> Option<Opinion> {
        let mut opinion = None::<Opinion>;
        for _ in (0..TRIES).take_while(|_| !interrupt::is_raised()) {
            let Some(asking) =
                ours(self).filter(|_| self.off_limits(self.context.nodes).is_empty())
            else {
                break;
            };
            let (node, question) = asking.first()?.clone();
            self.say(format!("running {}", question.peer()));
            let heard = self.ask_all(asking).and_then(|text| hear(&question, &node, &text));
            let known = opinion.get_or_insert(Opinion { node, question, heard: Ok(Vec::new()) });
            match (&mut known.heard, heard) {
                (Ok(all), Ok(heard)) => all.push(heard),
                (Ok(all), Err(why)) if all.is_empty() => known.heard = Err(why),
                (_, _) => break,
            }
            if compare(known, &self.snapshot).iter().all(|it| it.agree) {
                break;
            }
        }
        opinion
    }

    /// What the first printed. It waits for each, so that none outlives the run.
    fn ask_all(&self, asking: Asking) -> Result<String, String> {
        let deadline = self.deadline() + self.cuda_deadline();
        let mut started = Vec::new();
        for (node, question) in asking.into_iter().rev() {
            let agent = self.pool.get(&node).ok_or("its node stopped answering")?;
            let request = Request::AskPeer(self.context.places.clone(), question, deadline);
            started.push(agent.start(request, deadline + SLACK));
        }
        let mut results = Vec::from_iter(started.into_iter().map(printed));
        match (results.pop(), results.pop()) {
            // A client that finds no server says only that.
            (Some(Err(client)), Some(Err(server))) if client != server => {
                Err(format!("{server}; {client}"))
            }
            (first, _) => first.unwrap_or(Err("nothing was asked".into())),
        }
    }

    fn probe_once(&mut self, pair: &Pair, workload: Workload) -> Option<Asking> {
        self.say("probing".into());
        let before = self.snapshot.probes.len();
        let turns = &Turns::new(&self.candidates());
        let tuning = &Tuning::default();
        let load = Load { workload, tuning, turns, purpose: Purpose::Retest, both_ways: false };
        self.round(vec![pair.clone()], load);
        let probe = self.snapshot.probes.get(before)?;
        let Probe { from, to, from_end, to_end, .. } = probe;
        let fabric = Fabric::without_past(&self.snapshot, self.context.settings);
        let is_software = fabric.port(from).is_some_and(|(_, port)| port.adapter.software);
        let tcp_port = fastrand::u16(TCP_PORTS);
        let question = |port: &Endpoint, end: &ProbeEnd, server: Option<&str>| {
            let gpu = end.gpu.as_ref();
            let transfer = Transfer {
                workload,
                port: OwnPort { device: port.device.clone(), number: port.port },
                gid_index: end.gid_index,
                mtu: probe.mtu,
                messages: probe.messages.unwrap_or(SOME_MESSAGES),
                gpu: gpu.map(|it| (it.pci_address.clone(), it.way.unwrap_or(GpuWay::NotOffered))),
                tcp_port,
                server: server.map(String::from),
                is_software,
            };
            (port.node.clone(), Question::Transfer(transfer))
        };
        let server = if from.node == to.node { "localhost" } else { to.node.as_str() };
        Some(vec![question(from, from_end, Some(server)), question(to, to_end, None)])
    }

    /// nvbandwidth takes every GPU of its node, so all must be free.
    fn copy_once(&mut self, node: &NodeName) -> Option<Asking> {
        let before = self.snapshot.copies.len();
        let order = CopyOrder::of(Suite::Quick, &self.context.settings.limits);
        self.copies(order);
        let is_free = self.unfit_gpus.iter().all(|gpu| gpu.node != *node);
        let question = Question::Copies { mib: order.bytes >> 20 };
        (is_free && self.snapshot.copies.len() > before).then(|| vec![(node.clone(), question)])
    }
}
