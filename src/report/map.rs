//! The fabric as the page draws it: leaves by spines, and switches' front panels.

use std::collections::{BTreeMap, BTreeSet};

use super::work::Job;
use crate::fabric::Fabric;
use crate::fabric::names::cage;
use crate::model::finding::Severity;
use crate::model::ids::{Guid, natural_order};
use crate::model::rules::{self, Cause};
use crate::model::subnet::End;
use crate::model::text::plural;

/// Of more leaves than this, only those with a finding are drawn.
const MOST_LEAVES: usize = 64;
const MOST_SPINES: usize = 48;
const MOST_PANELS: usize = 24;

pub struct Map {
    pub spines: Vec<Cell>,
    pub leaves: Vec<Leaf>,
    /// The switches that are in neither list.
    pub left_out: usize,
    /// Findings about the subnet that are on no one link or switch, with their severities.
    pub not_drawn: BTreeMap<&'static str, Severity>,
    pub panels: Vec<Panel>,
    pub panels_left_out: usize,
}

pub struct Leaf {
    pub name: Cell,
    /// Its hosts, and then each spine.
    pub cells: Vec<Option<Cell>>,
}

pub struct Cell {
    /// A severity, "ok", "unchecked" or "empty".
    pub state: String,
    pub text: String,
    pub title: String,
}

pub struct Panel {
    pub name: Cell,
    /// The odd cages, and the even ones below them.
    pub rows: [Vec<Cage>; 2],
}

pub struct Cage {
    pub label: String,
    pub ports: Vec<Cell>,
}

/// In rising order of concern.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Empty,
    Sound,
    /// It has a link, and its counters were not read at both ends or its switch is at fault.
    Unchecked,
    Found(Severity),
}

impl State {
    fn name(self) -> String {
        match self {
            Self::Empty => "empty".into(),
            Self::Sound => "ok".into(),
            Self::Unchecked => "unchecked".into(),
            Self::Found(severity) => severity.to_string(),
        }
    }
}

struct Drawing<'a> {
    fabric: &'a Fabric<'a>,
    /// The worst job at each port, and the other end that it names.
    jobs: BTreeMap<End, (&'a Job, Option<End>)>,
}

impl<'a> Drawing<'a> {
    fn state(&self, end: End) -> State {
        let wiring = &self.fabric.wiring;
        let was_counted = |end: End| {
            let mut recent = wiring.sweeps().filter(|it| !self.fabric.is_stale(it.time()));
            recent.any(|it| {
                it.device(end.guid).and_then(|it| it.port(end.port)?.counters.get()).is_some()
            })
        };
        let is_sound = |end: End| was_counted(end) && self.job_on_switch(end.guid).is_none();
        match (self.jobs.get(&end), wiring.peers.get(&end)) {
            (Some((job, _)), _) => State::Found(job.severity),
            (None, None) if wiring.swept(end).is_some_and(|it| it.may_have_link()) => {
                State::Unchecked
            }
            (None, None) => State::Empty,
            (None, Some(far)) if is_sound(end) && is_sound(*far) => State::Sound,
            (None, Some(_)) => State::Unchecked,
        }
    }

    /// The worst that is about the whole switch, such as a restart or a hole in its routes.
    fn job_on_switch(&self, guid: Guid) -> Option<&'a Job> {
        self.jobs.get(&End::whole_switch(guid)).map(|(job, _)| *job)
    }

    /// A switch's name, marked with its own finding.
    fn heading(&self, guid: Guid, name: String) -> Cell {
        let job = self.job_on_switch(guid);
        let state = job.map_or(State::Empty, |job| State::Found(job.severity));
        let title = job.map(|job| job.text.clone()).unwrap_or_default();
        Cell { state: state.name(), text: name, title }
    }

    /// Of the jobs at the switch and at its ports.
    fn worst(&self, guid: Guid) -> Option<Severity> {
        let own = self.jobs.range(End::all_of(guid));
        own.map(|(_, (job, _))| job.severity).max()
    }

    /// Each port that has a link or should, with where that leads.
    fn ports(&self, switch: Guid) -> BTreeMap<End, Option<End>> {
        let of_jobs =
            self.jobs.range(End { guid: switch, port: 1 }..=End { guid: switch, port: u8::MAX });
        let mut ports = BTreeMap::from_iter(of_jobs.map(|(near, (_, far))| (*near, *far)));
        ports.extend(self.fabric.wiring.links_of(switch).map(|(near, far)| (near, Some(far))));
        ports
    }

    fn leads_to_host(&self, far: Option<End>) -> bool {
        let device = far.and_then(|far| self.fabric.wiring.devices.get(&far.guid));
        device.is_some_and(|device| device.is_host_adapter())
    }

    fn cell(&self, leaf: &str, beyond: &str, ports: Vec<End>) -> Option<Cell> {
        let state = ports.iter().map(|end| self.state(*end)).max()?;
        let up = ports.iter().filter(|end| self.fabric.cable(**end).link().is_some()).count();
        let text = if up == ports.len() { up.to_string() } else { format!("{up}/{}", ports.len()) };
        let title = format!("{leaf} to {beyond}: {up} of {} up", plural(ports.len(), "link"));
        Some(Cell { state: state.name(), text, title })
    }

    fn leaf(&self, guid: Guid, spines: &[Guid]) -> Leaf {
        let name = self.fabric.switch_name(guid);
        let ports = self.ports(guid);
        let those = |is_chosen: &dyn Fn(Option<End>) -> bool| {
            Vec::from_iter(ports.iter().filter(|(_, far)| is_chosen(**far)).map(|(near, _)| *near))
        };
        let hosts =
            self.cell(&name, "hosts", those(&|far| self.leads_to_host(far) || far.is_none()));
        let uplinks = spines.iter().map(|spine| {
            let ports = those(&|far| far.is_some_and(|far| far.guid == *spine));
            self.cell(&name, &self.fabric.switch_name(*spine), ports)
        });
        let cells = [hosts].into_iter().chain(uplinks).collect();
        Leaf { name: self.heading(guid, name), cells }
    }

    fn port(&self, end: End) -> Cell {
        let far = self.fabric.wiring.peers.get(&end).map(|far| self.fabric.port_name(*far));
        let title = match (self.jobs.get(&end), far) {
            (Some((job, _)), _) => job.text.clone(),
            (None, Some(far)) => format!("to {far}"),
            (None, None) => "no link".into(),
        };
        Cell { state: self.state(end).name(), text: end.port.to_string(), title }
    }

    /// A model whose cages are unknown is drawn port by port.
    fn panel(&self, guid: Guid) -> Option<Panel> {
        let device = self.fabric.wiring.devices.get(&guid)?;
        let last = device.port_count.or_else(|| Some(self.ports(guid).last_key_value()?.0.port))?;
        let has_cages = cage(device, 1).is_some();
        let mut cages = Vec::<Cage>::new();
        for port in (1..=last).filter(|port| !has_cages || cage(device, *port).is_some()) {
            let end = End { guid, port };
            let label = self.fabric.module_cage(end).or(cage(device, port)).unwrap_or_default();
            match cages.last_mut().filter(|last| has_cages && last.label == label) {
                Some(cage) => cage.ports.push(self.port(end)),
                None => cages.push(Cage { label, ports: vec![self.port(end)] }),
            }
        }
        let mut rows = [Vec::new(), Vec::new()];
        for (place, cage) in cages.into_iter().enumerate() {
            rows[place % 2].push(cage);
        }
        let name = self.fabric.port_name(End::whole_switch(guid)).name;
        Some(Panel { name: self.heading(guid, name), rows })
    }

    /// At most so many, those with a finding before any other, in order of name.
    fn chosen(&self, mut switches: Vec<Guid>, most: usize) -> Vec<Guid> {
        switches.sort_by_cached_key(|guid| std::cmp::Reverse(self.worst(*guid)));
        switches.truncate(most);
        switches.sort_by(|a, b| {
            natural_order(&self.fabric.switch_name(*a), &self.fabric.switch_name(*b))
        });
        switches
    }
}

fn not_drawn(jobs: &[Job]) -> BTreeMap<&'static str, Severity> {
    let mut worst = BTreeMap::new();
    for job in jobs.iter().filter(|job| job.near.end.is_none()) {
        let cause = rules::find(job.id).map(|rule| rule.cause);
        if matches!(cause, Some(Cause::Manager | Cause::Switch)) {
            let severity = worst.entry(job.id).or_insert(job.severity);
            *severity = job.severity.max(*severity);
        }
    }
    worst
}

impl Map {
    /// None with no switch to draw.
    pub fn new<'a>(fabric: &'a Fabric<'a>, jobs: &'a [Job]) -> Option<Self> {
        let mut drawing = Drawing { fabric, jobs: BTreeMap::new() };
        for job in jobs {
            for (near, far) in [(job.near.end, job.far.end), (job.far.end, job.near.end)] {
                let Some(near) = near else { continue };
                let known = drawing.jobs.entry(near).or_insert((job, far));
                if job.severity > known.0.severity {
                    *known = (job, far);
                }
            }
        }
        let wiring = &fabric.wiring;
        let switches =
            Vec::from_iter(wiring.devices.keys().copied().filter(|it| wiring.is_switch(*it)));
        let is_leaf =
            |guid: &Guid| wiring.links_of(*guid).any(|(_, far)| drawing.leads_to_host(Some(far)));
        let mut leaves = Vec::from_iter(switches.iter().copied().filter(is_leaf));
        if leaves.len() > MOST_LEAVES {
            leaves.retain(|leaf| drawing.worst(*leaf).is_some());
        }
        let leaves = drawing.chosen(leaves, MOST_LEAVES);
        let beyond = leaves.iter().flat_map(|leaf| drawing.ports(*leaf).into_values().flatten());
        let spines =
            BTreeSet::from_iter(beyond.map(|far| far.guid).filter(|it| wiring.is_switch(*it)));
        let spines = drawing.chosen(spines.into_iter().collect(), MOST_SPINES);
        let named =
            Vec::from_iter(switches.iter().copied().filter(|it| drawing.worst(*it).is_some()));
        let panels = drawing.chosen(named.clone(), MOST_PANELS);
        (!switches.is_empty()).then(|| Self {
            left_out: switches.len() - BTreeSet::from_iter(leaves.iter().chain(&spines)).len(),
            leaves: leaves.iter().map(|leaf| drawing.leaf(*leaf, &spines)).collect(),
            spines: spines.iter().map(|it| drawing.heading(*it, fabric.switch_name(*it))).collect(),
            not_drawn: not_drawn(jobs),
            panels_left_out: named.len() - panels.len(),
            panels: panels.into_iter().filter_map(|switch| drawing.panel(switch)).collect(),
        })
    }
}
