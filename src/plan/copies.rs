//! Rounds of copies between GPUs. No GPU is twice in one round, and every domain has its share of each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pack;
use super::suite::{Suite, flat_pairs, flat_rounds};
use crate::model::copy::{CopyPath, GpuName};
use crate::model::ids::Domain;
use crate::model::limits::Limits;
use crate::model::probe::Purpose;
use crate::rules::copies::grade::{self, CopySymptom, Graded, Record, Records};

pub const SMALLEST_COPY: u32 = 1 << 20;
pub const LARGEST_COPY: u32 = 512 << 20;

#[derive(Clone, Copy)]
pub struct CopyOrder {
    pub suite: Suite,
    pub bytes: u32,
    pub soak: Option<Duration>,
}

impl CopyOrder {
    pub fn of(suite: Suite, limits: &Limits) -> Self {
        let bytes = (limits.copy_mib * f64::from(1 << 20)) as u32;
        Self { suite, bytes: bytes.clamp(SMALLEST_COPY, LARGEST_COPY), soak: None }
    }
}

/// What the copies of one round are marked with.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pass {
    pub run: Timestamp,
    pub purpose: Purpose,
    pub bytes: u32,
    pub length: Duration,
}

/// Each GPU is to pass with this many peers, and a suspect gets this many new ones.
const PEERS: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GpuEndpoint {
    pub name: GpuName,
    pub pci_address: String,
    /// None if it can copy only within its node.
    pub domain: Option<Domain>,
    /// Memory in use then says nothing of whether it is busy.
    pub is_known_idle: bool,
}

/// Each pair is run both ways.
pub type CopyRound<'a> = Vec<[&'a GpuEndpoint; 2]>;

/// The GPUs of one node, or of one domain.
struct Ring<'a> {
    path: CopyPath,
    endpoints: Vec<&'a GpuEndpoint>,
}

pub struct CopyPlan<'a> {
    suite: Suite,
    rings: Vec<Ring<'a>>,
}

impl<'a> Ring<'a> {
    fn joins(&self, a: &GpuEndpoint, b: &GpuEndpoint) -> bool {
        a.name != b.name && CopyPath::between(&a.name, &b.name) == self.path
    }

    fn round(&self, suite: Suite, round: usize) -> impl Iterator<Item = [&'a GpuEndpoint; 2]> {
        let places = flat_pairs(suite, round, self.endpoints.len());
        places
            .into_iter()
            .map(|(a, b)| [self.endpoints[a], self.endpoints[b]])
            .filter(|[a, b]| self.joins(a, b))
    }

    /// New peers, the least used first, for each GPU that is in doubt or short of clean results.
    fn helped<'r>(&self, records: &Records<'r>) -> Vec<[&'a GpuEndpoint; 2]>
    where
        'a: 'r,
    {
        let none = Record::default();
        let record =
            |endpoint: &'a GpuEndpoint| records.get(&(&endpoint.name, self.path)).unwrap_or(&none);
        let is_sound = |endpoint: &&&'a GpuEndpoint| {
            !record(endpoint).clean.is_empty() && !record(endpoint).is_mostly_bad()
        };
        let mut helpers =
            Vec::from_iter(self.endpoints.iter().filter(is_sound).map(|endpoint| (*endpoint, 0)));
        let mut pairs = Vec::new();
        for &endpoint in &self.endpoints {
            let own = record(endpoint);
            let wanted =
                if own.is_mostly_bad() { PEERS } else { PEERS.saturating_sub(own.clean.len()) };
            if wanted == 0 {
                continue;
            }
            helpers.sort_by_key(|(_, uses)| *uses);
            let is_new = |helper: &GpuEndpoint| {
                !own.clean.iter().chain(&own.bad).any(|it| **it == helper.name)
            };
            let usable =
                helpers.iter_mut().filter(|(it, _)| self.joins(endpoint, it) && is_new(it));
            for (helper, uses) in usable.take(wanted) {
                *uses += 1;
                pairs.push([endpoint, *helper]);
            }
        }
        pairs
    }
}

impl<'a> CopyPlan<'a> {
    pub fn new(suite: Suite, endpoints: &'a [GpuEndpoint]) -> Self {
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        for endpoint in endpoints {
            nodes.entry(&endpoint.name.node).or_default().push(endpoint);
            if let Some(domain) = endpoint.domain {
                domains.entry(domain).or_default().push(endpoint);
            }
        }
        // So that a GPU's neighbours are on other trays.
        for endpoints in domains.values_mut() {
            endpoints.sort_by_key(|it| (it.name.index, &it.name.node));
        }
        let of_domains =
            domains.into_values().map(|endpoints| Ring { path: CopyPath::Fabric, endpoints });
        let of_nodes =
            nodes.into_values().map(|endpoints| Ring { path: CopyPath::Peer, endpoints });
        Self { suite, rings: of_domains.chain(of_nodes).collect() }
    }

    fn rings(&self, path: CopyPath) -> impl Iterator<Item = &Ring<'a>> {
        self.rings.iter().filter(move |ring| ring.path == path)
    }

    /// The path and the number of each round that has a pair.
    pub fn rounds(&self) -> Vec<(CopyPath, usize)> {
        let of_path = |path| {
            let most =
                self.rings(path).map(|ring| flat_rounds(self.suite, ring.endpoints.len())).max();
            (0..most.unwrap_or(0)).map(move |round| (path, round))
        };
        let has_a_pair = |(path, round): &(CopyPath, usize)| {
            self.rings(*path).any(|ring| ring.round(self.suite, *round).next().is_some())
        };
        CopyPath::BOTH.into_iter().flat_map(of_path).filter(has_a_pair).collect()
    }

    pub fn round(&self, path: CopyPath, round: usize) -> CopyRound<'a> {
        self.rings(path).flat_map(|ring| ring.round(self.suite, round)).collect()
    }

    /// Keeps every GPU busy: across its domain where it can be, and else within its node.
    pub fn soak_round(&self, slice: usize) -> CopyRound<'a> {
        let mut taken = BTreeSet::new();
        let mut pairs = Vec::new();
        for ring in &self.rings {
            for pair in [slice % 2, 0].into_iter().flat_map(|round| ring.round(Suite::Quick, round))
            {
                if pair.iter().all(|endpoint| !taken.contains(&endpoint.name)) {
                    taken.extend(pair.map(|endpoint| &endpoint.name));
                    pairs.push(pair);
                }
            }
        }
        pairs
    }

    /// After these results: new peers for the suspects, and the same again for a slow pair that
    /// singles out neither of its GPUs.
    pub fn retests(&self, graded: &[Graded]) -> Vec<CopyRound<'a>> {
        let records = grade::records(graded);
        let mut pairs = Vec::from_iter(self.rings.iter().flat_map(|ring| ring.helped(&records)));
        let endpoints = self.rings(CopyPath::Peer).flat_map(|ring| &ring.endpoints);
        let endpoints = BTreeMap::from_iter(endpoints.map(|endpoint| (&endpoint.name, *endpoint)));
        for Graded { copy, .. } in
            graded.iter().filter(|it| matches!(it.symptom, Some(CopySymptom::Slow(_))))
        {
            let [a, b] = copy.ends().map(|gpu| records[&(gpu, copy.path())].is_mostly_bad());
            if let (true, [Some(gpu), Some(peer)]) =
                (a == b, copy.ends().map(|gpu| endpoints.get(gpu)))
            {
                pairs.push([*gpu, *peer]);
            }
        }
        let once = pairs.into_iter().map(|mut pair| {
            pair.sort_by_key(|endpoint| &endpoint.name);
            (pair.map(|endpoint| &endpoint.name), pair)
        });
        pack(BTreeMap::from_iter(once).into_iter().map(|(names, pair)| (pair, names.to_vec())))
    }
}
