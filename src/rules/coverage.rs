//! For each subject and check: whether it ran, and on readings of what time.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::doubts::Doubt;
use super::nccl_grade::Quoted;
use crate::fabric::series::Rise;
use crate::model::check::Check;
use crate::model::copy::Hindrance;
use crate::model::ids::NodeName;
use crate::model::probe::GpuWay;
use crate::model::subject::Subject;
use crate::past::events;

/// The times of the readings that a check rests on. None for a file with no time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct When {
    /// The newest.
    pub at: Option<Timestamp>,
    /// For a window, the reading that opens its last step. Otherwise the same.
    pub since: Option<Timestamp>,
    /// It rests on an error rate that does not say for how long it was counted.
    pub is_of_unknown_length: bool,
}

impl From<Option<Timestamp>> for When {
    fn from(at: Option<Timestamp>) -> Self {
        Self { at, since: at, is_of_unknown_length: false }
    }
}

impl From<Rise> for When {
    fn from(window: Rise) -> Self {
        Self { at: Some(window.to), since: Some(window.from), is_of_unknown_length: false }
    }
}

impl When {
    /// A whole is as old as its oldest part. None if there is no part, or one was not checked.
    pub fn of_all(parts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        parts.into_iter().reduce(|a, b| Some(a?.older(b?)))?
    }

    fn older(self, other: Self) -> Self {
        Self {
            at: self.at.min(other.at),
            since: self.since.min(other.since),
            is_of_unknown_length: self.is_of_unknown_length || other.is_of_unknown_length,
        }
    }
}

/// What was not asked for, not supplied or not supported. It does not change the status.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    NoPortsSupplied,
    NoAdapter,
    NoInventory,
    /// By their labels.
    OtherPorts(Vec<String>),
    NoCountersSupplied,
    NoWindow,
    NoInterfaceCounters,
    DataDirectAcs,
    /// With no names, none of them is.
    CountersUnavailable {
        port: String,
        names: Vec<String>,
    },
    NoGpusSupplied,
    NoGpu,
    NoGpuCount,
    PassedThrough {
        gpus: usize,
    },
    NoRegistration,
    NoDomain,
    NoFabricHealth,
    NoNvlinksSupplied,
    NvlinksUnsupported,
    NoNvlinkUp,
    NvlinksAsleep,
    NvlinkErrorsUnsupported,
    NoNvlinkWindow,
    SwitchSide,
    NoTelemetryWindow,
    ResetInTelemetry,
    DarkSwitchPorts {
        ports: usize,
    },
    PartitionMembers,
    NoImex,
    NoImexDaemon,
    ImexNotConfigured,
    ImexSlots {
        unused: usize,
    },
    PhySection {
        device: Option<String>,
        error: String,
    },
    NoProbes,
    SomePortsUnprobed,
    ProbesOfOtherAdapters,
    ProbeRates(Unrated),
    Loopback,
    BeyondPcie {
        path_gbps: u64,
        link_gbps: u64,
    },
    NotProbedAlone,
    NoGpuProbes,
    SomeGpuProbes,
    NoGpuDirect,
    GpusHindered(Hindrance),
    NoCopies,
    SomePeerCopies,
    SomeFabricCopies,
    SmallCopies,
    NcclRuns,
    NcclValues,
    Shards {
        absent: Vec<u16>,
        of: u16,
    },
    NoSweep {
        has_listings: bool,
        why: Option<String>,
    },
    AnotherSubnet {
        why: String,
    },
    HalfListed,
    OnePlane,
    PlanesUnseen,
    SweptWithoutWindow {
        ports: usize,
    },
    Unrouted {
        ports: usize,
    },
    InnerCounters {
        ports: usize,
    },
    /// The other tool's run read none.
    CountersNotInFile {
        tool: String,
        ports: usize,
    },
    FileSetAside(String),
    StillCounters {
        ports: usize,
    },
    BlankCounters {
        ports: usize,
    },
    NoRegisters {
        ports: usize,
    },
    PartOfRegisters {
        check: Check,
        ports: usize,
    },
    RoutesOfPlanes,
    RoutesOfSubnet,
    TablesNotInUse,
    PathsAboveLeaves {
        paths: u64,
    },
    RoutesWithoutLid {
        adapters: usize,
    },
    AdaptiveRoutes {
        is_on: bool,
    },
    Congestion {
        ports: usize,
    },
    LeftOut {
        tool: String,
        counters: Vec<String>,
    },
    NoHistory {
        file: String,
    },
    NotInHistory,
    SweptNotInHistory,
    NoCabling,
    CablingOfSome {
        hosts: usize,
    },
    PlanRows {
        count: usize,
        first_line: usize,
    },
    /// Entries of `[[expect]]` for nodes that this run did not read, counted from 1.
    Expectations(Vec<usize>),
    /// These adapter names of the selection match nothing, and nothing was lost by that.
    Patterns(Vec<String>),
    /// Whether this is meant.
    Meant(Doubt),
}

/// What was checked that belongs to no one node.
#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    Plan { checked: usize, rows: usize },
    Telemetry { links: usize, watched: usize, gpus: usize },
    NvShow { switches: usize, partitions: usize, gpus: usize },
    ListedRates { links: usize },
    Swept(Swept),
    ListedCounters { tool: String, ports: usize },
    Cabling { hosts: usize },
    Routes { paths: u64, adapters: usize },
    Registers { error_rates: usize, modules: usize },
    GpuMemory { way: GpuWay, ports: usize },
    NcclRuns { runs: usize, slowest: Box<Quoted> },
}

/// Counts of the ports that have a link, on switches and on adapters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Swept {
    pub ports: usize,
    pub counter_totals: usize,
    /// Those whose counters were judged over a window.
    pub counters: usize,
}

#[derive(Default)]
pub struct Coverage {
    ran: BTreeMap<Check, HashMap<Subject, Arc<When>>>,
    /// A node's ports, and all those of a sweep, have the same times and share one copy.
    last: Option<Arc<When>>,
    /// Each with the nodes that it holds for, or with none if it holds for the run.
    pub skipped: BTreeMap<Skip, BTreeSet<NodeName>>,
    doubts: HashMap<NodeName, BTreeSet<Doubt>>,
    pub extents: Vec<Extent>,
    /// What the history added. By itself it checks nothing.
    pub history: Option<events::Extent>,
}

fn keep_later(subjects: &mut HashMap<Subject, Arc<When>>, subject: Subject, when: Arc<When>) {
    match subjects.entry(subject) {
        Entry::Vacant(new) => _ = new.insert(when),
        Entry::Occupied(mut known) if when.at > known.get().at => _ = known.insert(when),
        Entry::Occupied(_) => {}
    }
}

impl Coverage {
    /// Where two sources cover one subject, the later counts.
    pub fn ran(&mut self, check: Check, subject: impl Into<Subject>, when: impl Into<When>) {
        let when = when.into();
        self.last.take_if(|last| **last != when);
        let when = self.last.get_or_insert_with(|| Arc::new(when)).clone();
        keep_later(self.ran.entry(check).or_default(), subject.into(), when);
    }

    /// As if the other's checks had run after these.
    pub fn absorb(&mut self, other: Self) {
        let Self { ran, last: _, skipped, doubts, extents, history } = other;
        for (check, subjects) in ran {
            let known = self.ran.entry(check).or_default();
            if known.is_empty() {
                *known = subjects;
                continue;
            }
            for (subject, when) in subjects {
                keep_later(known, subject, when);
            }
        }
        for (what, nodes) in skipped {
            self.skipped.entry(what).or_default().extend(nodes);
        }
        for (node, doubts) in doubts {
            self.doubts.entry(node).or_default().extend(doubts);
        }
        self.extents.extend(extents);
        self.history = history.or(self.history);
    }

    pub fn ran_if(&mut self, check: Check, subject: impl Into<Subject>, when: Option<When>) {
        if let Some(when) = when {
            self.ran(check, subject, when);
        }
    }

    pub fn skip(&mut self, what: Skip, node: &NodeName) {
        self.skipped.entry(what).or_default().insert(node.clone());
    }

    pub fn doubt(&mut self, doubt: Doubt, node: &NodeName) {
        self.doubts.entry(node.clone()).or_default().insert(doubt.clone());
        self.skip(Skip::Meant(doubt), node);
    }

    pub fn doubts_of(&self, node: &NodeName) -> impl Iterator<Item = &Doubt> {
        self.doubts.get(node).into_iter().flatten()
    }

    pub fn skip_everywhere(&mut self, what: Skip) {
        self.skipped.entry(what).or_default();
    }

    pub fn when(&self, check: Check, subject: &Subject) -> Option<When> {
        let own = self.ran.get(&check).and_then(|subjects| Some(**subjects.get(subject)?));
        match check {
            // A window holds its totals, so a port that has one records only that.
            Check::CounterTotals => own.or_else(|| self.when(Check::Counters, subject)),
            _ => own,
        }
    }

    pub fn has(&self, check: Check, node: &NodeName) -> bool {
        self.when(check, &node.into()).is_some()
    }

    /// Each check that reports count, on each node on which it ran in full.
    pub fn on_nodes(&self) -> impl Iterator<Item = (Check, &NodeName, When)> {
        self.ran.iter().filter(|(check, _)| check.is_reported()).flat_map(|(check, subjects)| {
            subjects.iter().filter_map(|(subject, when)| match subject {
                Subject::Node(node) => Some((*check, node, **when)),
                _ => None,
            })
        })
    }

    pub fn swept(&self) -> Option<Swept> {
        self.extents
            .iter()
            .find_map(|extent| if let Extent::Swept(swept) = extent { Some(*swept) } else { None })
    }

    pub fn is_empty(&self) -> bool {
        self.extents.is_empty() && self.on_nodes().next().is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unrated {
    PortNotRead,
    Software,
    RateUnknown,
    Loopback,
    LightLoad,
    NoLatencyLimit,
    FarGpu,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coverage_that_is_joined_keeps_the_later_time_and_every_skip() {
        let a: NodeName = "a".parse().unwrap();
        let b: NodeName = "b".parse().unwrap();
        let early = Timestamp::from_second(1).ok();
        let late = Timestamp::from_second(2).ok();
        let mut first = Coverage::default();
        first.ran(Check::Ports, &a, early);
        first.ran(Check::Ports, &b, late);
        first.skip(Skip::NoWindow, &a);
        let mut second = Coverage::default();
        second.ran(Check::Ports, &a, late);
        second.ran(Check::Ports, &b, early);
        second.ran(Check::Counters, &b, early);
        second.skip(Skip::NoWindow, &b);
        first.absorb(second);
        assert_eq!(first.when(Check::Ports, &(&a).into()), Some(late.into()));
        assert_eq!(first.when(Check::Ports, &(&b).into()), Some(late.into()));
        assert_eq!(first.when(Check::Counters, &(&b).into()), Some(early.into()));
        assert_eq!(first.skipped[&Skip::NoWindow], BTreeSet::from([a, b]));
    }
}
