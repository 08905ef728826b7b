//! The health that an earlier run wrote above a block, and how much of it still stands. Those
//! comments are a stored format: `emit` writes them, and every later release reads them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::deployed::Group;
use super::health::Health;
use super::{DRAIN, NOT_CHECKED, READ_AT, SIGNATURE};
use crate::fabric::{Fabric, Node};
use crate::model::check::Check;
use crate::model::finding::Severity;
use crate::model::hostlist;
use crate::model::ids::NodeName;
use crate::model::rules::{self, Cause, Clears, Harm, Rule};
use crate::verdict::Verdict;
use crate::verdict::nodes::Troubles;
use crate::verdict::proof::{OldErrors, Sought, knows_what_to_expect};

/// What follows the id of a fault that an earlier run found.
pub const AS_OF: &str = ", as of ";
/// Before that, for one that only a switch has counted.
pub const BY_SWEEP: &str = ", by sweep";
pub const UNDATED: &str = "an earlier run";

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// None where the readings had no time.
    pub read_at: Option<Timestamp>,
    pub health: Health,
    pub was_verified: bool,
    pub usable_nodes: usize,
    pub faults: Vec<KeptFault>,
    /// Nodes of which that run knew nothing either.
    pub not_checked: BTreeSet<NodeName>,
}

/// A fault that an earlier run found, and that no run since could have seen.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct KeptFault {
    pub id: String,
    /// Critical if it has a drain command, unknown if something could not be read, else a warning.
    pub severity: Severity,
    pub summary: String,
    /// None for a fault that the whole block suffers from.
    pub nodes: Vec<NodeName>,
    /// Those of them that have a drain command for it.
    pub drained: Vec<NodeName>,
    /// Null where the readings had no time.
    #[schemars(with = "Option<String>")]
    pub as_of: Option<Timestamp>,
    /// Only a switch has counted it, so only a sweep can end it.
    pub by_sweep: bool,
}

/// None if the block has no health comment.
pub fn read(lines: &[&str], block: &Group) -> Option<Record> {
    let above = lines.get(..block.line.saturating_sub(1))?.iter().rev();
    let mut comments: Vec<_> =
        above.map_while(|line| Some(line.trim().strip_prefix('#')?.trim())).collect();
    let health_line = comments.iter().position(|line| line.starts_with("health: "))?;
    let dated = comments.get(health_line + 1).and_then(|line| line.strip_prefix(READ_AT));
    let parts: Vec<_> = comments[health_line].trim_start_matches("health: ").split(", ").collect();
    let is_unread = parts.contains(&NOT_CHECKED);
    let read_at =
        dated.map_or_else(|| header_time(lines).filter(|_| !is_unread), |time| time.parse().ok());
    comments.truncate(health_line);
    comments.reverse();

    let members: BTreeSet<NodeName> =
        block.nodes().iter().filter_map(|name| name.parse().ok()).collect();

    let mut faults: Vec<_> =
        comments.iter().filter_map(|line| fault(line, read_at, &members)).collect();
    for (list, rest) in comments.iter().filter_map(|line| line.strip_prefix(DRAIN)?.split_once(' '))
    {
        let id = rest.trim_end_matches('"').rsplit(' ').next().unwrap_or_default();
        members_in(list, &members)
            .into_iter()
            .for_each(|node| add_drain(&mut faults, node, id, read_at));
    }
    let unseen =
        comments.iter().filter_map(|line| line.strip_suffix(NOT_CHECKED)?.strip_suffix(": "));
    let not_checked = if is_unread {
        members.clone()
    } else {
        unseen.flat_map(|list| members_in(list, &members)).collect()
    };
    let usable = parts
        .iter()
        .find_map(|part| part.strip_suffix(" nodes usable")?.split(' ').next()?.parse().ok());
    Some(Record {
        read_at,
        health: Health::ALL
            .into_iter()
            .find(|health| Some(&&*health.to_string()) == parts.first())?,
        was_verified: parts.contains(&"verified"),
        usable_nodes: usable.unwrap_or(0),
        faults,
        not_checked,
    })
}

/// The block's nodes that a comment's hostlist names.
fn members_in(list: &str, members: &BTreeSet<NodeName>) -> Vec<NodeName> {
    let names = hostlist::expand(list.trim_matches('\'')).unwrap_or_default();
    names
        .iter()
        .filter_map(|name| name.parse().ok())
        .filter(|node| members.contains(node))
        .collect()
}

/// Format 1 dated only the whole file.
fn header_time(lines: &[&str]) -> Option<Timestamp> {
    let header = lines
        .iter()
        .take_while(|line| !line.starts_with("---"))
        .find(|line| line.starts_with(SIGNATURE))?;
    header.trim_end().trim_end_matches('.').rsplit(' ').next()?.parse().ok()
}

/// "node22: WORDS (ID)", perhaps without the nodes, and perhaps with a date.
fn fault(
    line: &str,
    read_at: Option<Timestamp>,
    members: &BTreeSet<NodeName>,
) -> Option<KeptFault> {
    let dated = line.rsplit_once(AS_OF).filter(|(_, date)| !date.contains(')'));
    let (note, as_of) = dated.map_or((line, read_at), |(note, date)| (note, date.parse().ok()));
    let by_sweep = note.ends_with(BY_SWEEP);
    let (words, id) = note.trim_end_matches(BY_SWEEP).strip_suffix(')')?.rsplit_once(" (")?;
    let named = words.split_once(": ").map(|(list, summary)| (members_in(list, members), summary));
    let (nodes, summary) =
        named.filter(|(nodes, _)| !nodes.is_empty()).unwrap_or((Vec::new(), words));
    let severity = if is_of_input(id) { Severity::Unknown } else { Severity::Warning };
    is_an_id(id).then(|| KeptFault {
        id: id.into(),
        severity,
        summary: summary.into(),
        nodes,
        drained: Vec::new(),
        as_of,
        by_sweep,
    })
}

/// An id goes into a drain command, so it may hold nothing that a shell would act on.
fn is_an_id(id: &str) -> bool {
    !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

fn is_of_input(id: &str) -> bool {
    rules::find(id).is_some_and(|rule| rule.cause == Cause::Input)
}

fn add_drain(faults: &mut Vec<KeptFault>, node: NodeName, id: &str, as_of: Option<Timestamp>) {
    if !is_an_id(id) {
        return;
    }
    let place = faults
        .iter()
        .position(|fault| fault.id == id && fault.nodes.contains(&node))
        .unwrap_or_else(|| {
            let summary = rules::find(id).map_or("drained", |rule| rule.title).to_owned();
            let nodes = vec![node.clone()];
            faults.push(KeptFault {
                id: id.into(),
                severity: Severity::Unknown,
                summary,
                nodes,
                drained: Vec::new(),
                as_of,
                by_sweep: false,
            });
            faults.len() - 1
        });
    faults[place].drained.push(node);
    if !is_of_input(id) {
        faults[place].severity = Severity::Critical;
    }
}

/// This run's readings, judged.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub fabric: &'a Fabric<'a>,
    pub verdict: &'a Verdict,
    pub troubles: &'a Troubles<'a>,
}

impl Run<'_> {
    /// When this run last read any of these nodes.
    pub fn read_at(&self, nodes: &BTreeSet<NodeName>) -> Option<Timestamp> {
        let read = nodes.iter().filter_map(|name| self.fabric.node(name));
        read.filter_map(|node| node.read_at().max(node.gap.and_then(|gap| gap.time))).max()
    }

    /// Whether this check has looked at the node since the fault was found.
    fn could_see(&self, check: Check, name: &NodeName, fault: &KeptFault) -> bool {
        self.verdict.could_see(self.fabric, &Sought::new(check, name).since(fault.as_of)).is_ok()
    }

    fn got_no_answer(&self, name: &NodeName) -> bool {
        self.fabric.node(name).is_some_and(|node| node.gap.is_some())
    }

    /// Whether the kept fault can be dropped for this node: this run has found it there again, and
    /// so reports it itself, or could have found it and did not.
    fn has_settled(&self, fault: &KeptFault, name: &NodeName) -> bool {
        let mut now = self.troubles.around(name).filter(|now| now.rule.id == fault.id);
        if now.any(|now| now.names(name) != fault.nodes.is_empty()) {
            return true;
        }
        let Some(rule) = rules::find(&fault.id).filter(|rule| rule.needs != Check::Command) else {
            return self.could_see(Check::Answer, name, fault);
        };
        let Some(node) = self.fabric.node(name) else {
            return self.could_see(rule.needs, name, fault);
        };
        let has_yardstick = if rule.cause == Cause::Gpu {
            node.expected.gpus.is_some()
        } else {
            node.expected.ports_known
        };
        let was_busy = self.could_see(Check::Probes, name, fault)
            || node.judged_ports().all(|port| {
                self.fabric
                    .exposure(&port.id)
                    .is_some_and(|exposure| exposure.is_busy(&self.fabric.settings.limits))
            });
        // A port or counter fault that names no node is on a link between switches, which only a
        // sweep reads.
        let is_beyond_hosts = fault.nodes.is_empty()
            && matches!(rule.needs, Check::Counters | Check::CounterTotals | Check::Ports);
        // The file does not keep the old error rate, so the quiet time that clears the fault is the
        // shortest that `diff` accepts.
        let errors = (rule.clears == Clears::Time && rule.harm != Harm::InThePast && !was_busy)
            .then_some(OldErrors { rise: None, packets: None, port: None, needs_load: false });
        let sought = Sought { errors, ..Sought::new(check_for(rule), name).since(fault.as_of) };
        self.verdict.could_see(self.fabric, &sought).is_ok()
            && fault.has_its_ports_back(node)
            && (!fault.by_sweep
                || self.verdict.sees_far_ends(self.fabric, node, check_for(rule), fault.as_of))
            && knows_what_to_expect(rule, node, has_yardstick)
            && (rule.clears != Clears::Traffic || rule.harm == Harm::InThePast || was_busy)
            && (!is_beyond_hosts || self.could_see(Check::Sweep, name, fault))
    }
}

impl KeptFault {
    fn is_open_on(&self, node: &NodeName, run: Option<&Run>) -> bool {
        run.is_none_or(|run| !run.has_settled(self, node))
    }

    /// Whether this run judged the ports that the fault names, at the rate then expected. The fault
    /// could otherwise vanish because the run left the adapter out, or because its peers became as
    /// slow. The file has the adapter and the rate only in the comment's words, so a comment
    /// without them passes.
    fn has_its_ports_back(&self, node: &Node) -> bool {
        let words: Vec<_> = self.summary.split([' ', ',', '/', ':']).collect();
        let least_gbps = match words[..] {
            [.., "expected", gbps, "Gb", "s"] => gbps.parse::<f64>().ok(),
            _ => None,
        };
        let mut named =
            node.ports.iter().filter(|port| words.contains(&port.adapter.name.as_str()));
        named.all(|port| port.judged && port.gbps() >= least_gbps)
    }
}

/// A fault that one reading of the counters raised needs no window to clear it either.
fn check_for(rule: &Rule) -> Check {
    if rule.harm == Harm::InThePast { rule.needs.at_a_glance() } else { rule.needs }
}

impl Record {
    /// Whether the file knows these nodes from later readings than this run's.
    pub fn is_newer_than(&self, run: &Run, nodes: &BTreeSet<NodeName>) -> bool {
        run.read_at(nodes).is_some_and(|now| Some(now) < self.read_at)
    }

    /// Its faults on these nodes that this run has not settled.
    pub fn faults_kept(&self, run: Option<&Run>, members: &BTreeSet<NodeName>) -> Vec<KeptFault> {
        let run = run.filter(|run| !self.is_newer_than(run, members));
        let mut kept = Vec::new();
        for fault in &self.faults {
            let mut open = fault.clone();
            open.nodes.retain(|node| members.contains(node) && fault.is_open_on(node, run));
            open.drained.retain(|node| open.nodes.contains(node));
            // A fault of the whole block ends once every node that answered has settled it.
            // Otherwise one dead node would keep it in the file for ever.
            let mut witnesses = members
                .iter()
                .filter(|node| run.is_none_or(|run| !run.got_no_answer(node)))
                .peekable();
            let stands = match fault.nodes.is_empty() {
                true => {
                    witnesses.peek().is_none() || witnesses.any(|node| fault.is_open_on(node, run))
                }
                false => !open.nodes.is_empty(),
            };
            kept.extend(stands.then_some(open));
        }
        kept
    }
}
