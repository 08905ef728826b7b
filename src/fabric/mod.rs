//! What a snapshot implies, with every source merged once: who each port is, what it is cabled to,
//! what it has counted, and what is expected of it.

pub mod addresses;
pub mod best;
pub mod cable;
pub mod check_state;
pub mod congestion;
pub mod copies;
pub mod counters;
pub mod directory;
mod expect;
pub mod history;
mod host_port;
mod hosts;
mod kinds;
pub mod latest;
pub mod learn;
pub mod levels;
pub mod link_downs;
mod listed;
pub mod locations;
mod membership;
pub mod names;
mod node;
pub mod outages;
pub mod partitions;
pub mod planes;
pub mod planned;
pub mod probed;
pub mod racks;
mod rails;
pub mod registers;
pub mod routes;
mod scope;
pub mod series;
pub mod sets;
pub mod standstill;
mod successors;
pub mod telemetry;
pub mod tiers;
pub mod traffic;
pub mod transfers;
pub mod tree;
pub mod uplinks;
pub mod wiring;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, OnceLock};

use jiff::{SignedDuration, Timestamp};

use crate::model::cabling::PlannedCable;
use crate::model::ids::{Domain, NodeName};
use crate::model::probe::Endpoint;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::past::Past;
pub use host_port::{HostPort, Rail, Share};
pub use node::{Node, Slot};
use tree::Tree;
use wiring::Wiring;

pub struct Fabric<'a> {
    pub snapshot: &'a Snapshot,
    pub settings: &'a Settings,
    pub past: &'a Past,
    /// Empty where none was given.
    pub plan: &'a [PlannedCable],
    /// Every node that was asked for or supplied, in order of name.
    pub nodes: Vec<Node<'a>>,
    pub wiring: Wiring<'a>,
    pub tree: Tree<'a>,
    pub routing: routes::Routing<'a>,
    pub telemetry: telemetry::Telemetry<'a>,
    /// The time of the newest reading.
    pub newest: Option<Timestamp>,
    /// A reading from before this is too old, beside the newest, to prove anything.
    pub recent_since: Option<Timestamp>,
    /// Each node's index in `nodes`.
    places: foldhash::HashMap<&'a NodeName, usize>,
    hosts: hosts::Hosts,
    listed: listed::Listed<'a>,
    transfers: Vec<transfers::Transfer<'a>>,
    link_downs: OnceLock<link_downs::LinkDowns>,
    /// What each port sent, and what it received.
    probed: OnceLock<[traffic::Probed; 2]>,
    last_runs: OnceLock<probed::LastRuns>,
    racks: OnceLock<racks::Racks>,
}

impl<'a> Fabric<'a> {
    pub fn without_past(snapshot: &'a Snapshot, settings: &'a Settings) -> Self {
        static NOTHING: LazyLock<Past> = LazyLock::new(Past::default);
        Self::new(snapshot, &NOTHING, settings)
    }

    /// The snapshot must be normalised, and holds the past's baseline among its readings.
    pub fn new(snapshot: &'a Snapshot, past: &'a Past, settings: &'a Settings) -> Self {
        let wiring = Wiring::new(&snapshot.subnets);
        let mut nodes = nodes_of(snapshot);
        for node in &mut nodes {
            node.check_state = past.states.get(node.name);
            node.nvlink_past = past.nvlinks.get(node.name).map_or(&[], Vec::as_slice);
            node.is_held_to_its_past = !past.forgets_hardware;
            if node.is_held_to_its_past {
                best::recall(node, &wiring);
            }
        }
        expect::apply(&mut nodes, settings, &wiring);
        partitions::apply(&mut nodes, settings);
        let age = SignedDuration::from_secs_f64(settings.limits.reading_age_hours * 3600.0);
        let newest = snapshot.newest();
        let mut fabric = Self {
            snapshot,
            settings,
            past,
            plan: &[],
            places: nodes.iter().enumerate().map(|(place, node)| (node.name, place)).collect(),
            hosts: hosts::Hosts::new(&mut nodes, &wiring, &past.node_names),
            nodes,
            wiring,
            tree: Tree::default(),
            routing: routes::Routing::default(),
            telemetry: telemetry::Telemetry::default(),
            newest,
            recent_since: newest.and_then(|newest| newest.checked_sub(age).ok()),
            listed: BTreeMap::new(),
            transfers: Vec::new(),
            link_downs: OnceLock::new(),
            probed: OnceLock::new(),
            last_runs: OnceLock::new(),
            racks: OnceLock::new(),
        };
        fabric.tree = Tree::new(&fabric);
        fabric.routing = routes::Routing::new(&fabric);
        fabric.telemetry = telemetry::Telemetry::new(&fabric);
        fabric.listed = listed::resolve(&fabric);
        fabric.transfers =
            snapshot.probes.iter().filter_map(|probe| fabric.transfer(probe)).collect();
        fabric
    }

    pub fn with_plan(self, plan: &'a [PlannedCable]) -> Self {
        Self { plan, ..self }
    }

    pub fn node(&self, name: &NodeName) -> Option<&Node<'a>> {
        self.nodes.get(*self.places.get(name)?)
    }

    /// The nodes whose present state is known.
    pub fn answering(&self) -> impl Iterator<Item = &Node<'a>> {
        self.nodes.iter().filter(|node| node.gap.is_none())
    }

    /// A reading with no time may be of any age, and so is not known to be stale.
    pub fn is_stale(&self, time: Option<Timestamp>) -> bool {
        time.is_some() && time < self.recent_since
    }

    /// The time from which even the newest reading is too old to speak of the present.
    pub fn old_from(&self) -> Option<Timestamp> {
        let newest = self.newest?;
        newest.checked_add(newest.duration_since(self.recent_since?)).ok()
    }

    /// The readings lie ahead of this host's clock, so their age is unknown.
    pub fn is_clock_in_doubt(&self) -> bool {
        self.snapshot.provenance.ahead.iter().any(|ahead| !ahead.is_set_aside)
    }

    pub fn port(&self, endpoint: &Endpoint) -> Option<(&Node<'a>, &HostPort<'a>)> {
        let node = self.node(&endpoint.node)?;
        Some((node, node.ports.iter().find(|port| port.is(&endpoint.device, endpoint.port))?))
    }

    /// Judges the ports that were probed, and no others.
    pub fn focus_on_probes(&mut self) {
        let ends =
            self.transfers.iter().flat_map(|transfer| [&transfer.sender, &transfer.receiver]);
        let probed: BTreeSet<_> = ends.collect();
        for node in &mut self.nodes {
            node.ports.retain(|port| probed.contains(&port.id));
            for port in &mut node.ports {
                port.judged = true;
            }
            node.expected.ports = 0;
        }
        self.hosts = hosts::Hosts::new(&mut self.nodes, &self.wiring, &self.past.node_names);
        self.transfers =
            self.snapshot.probes.iter().filter_map(|probe| self.transfer(probe)).collect();
    }

    /// The nodes of each multi-node NVLink domain.
    pub fn domains(&self) -> BTreeMap<Domain, Vec<&Node<'a>>> {
        self.nodes_by(Node::domain)
    }

    /// The same, with each stray tray where it belongs.
    pub fn home_domains(&self) -> BTreeMap<Domain, Vec<&Node<'a>>> {
        self.nodes_by(Node::home_domain)
    }

    fn nodes_by(
        &self,
        domain_of: fn(&Node<'a>) -> Option<Domain>,
    ) -> BTreeMap<Domain, Vec<&Node<'a>>> {
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for node in &self.nodes {
            if let Some(domain) = domain_of(node) {
                domains.entry(domain).or_default().push(node);
            }
        }
        domains
    }
}

fn nodes_of(snapshot: &Snapshot) -> Vec<Node<'_>> {
    let mut nodes = BTreeMap::new();
    for readings in snapshot.readings.chunk_by(|a, b| a.node == b.node) {
        nodes.insert(&readings[0].node, Node::new(&readings[0].node, readings));
    }
    for gap in &snapshot.gaps {
        let Some(name) = &gap.node else { continue };
        let node = nodes.entry(name).or_insert_with(|| Node::new(name, &[]));
        // A later reading closes the gap of a launcher. An unreadable file stays a finding.
        if node.readings.is_empty() || gap.file.is_none() && gap.time >= node.read_at() {
            node.gap = Some(gap);
        }
    }
    nodes.into_values().collect()
}
