//! Divides nodes among jobs: by partition and reservation, and further when Slurm refuses a job.

use std::collections::BTreeMap;

use super::reservation::{self, Reservation};
use super::salloc::{Refusal, Request};
use super::{DEADLINE, field, nodes_in};
use crate::collect::program;
use crate::model::ids::NodeName;
use crate::model::platform::RACK_TRAYS;
use crate::model::text::shell_word;
use crate::model::votes::commonest;
use crate::plan::groups::racks_of;
use crate::scheduler::slurm::nodes::{NodeState, Roster};

/// A job that is refused within one block is asked for again in this many pieces.
const PIECES: usize = 8;
/// With more pieces than this at once, the cause is not in a few nodes, and asking on would only
/// load the controller.
const MOST_PIECES: usize = 64;

/// What the operator said of the jobs.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub partition: Option<&'a str>,
    pub reservation: Option<&'a str>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum LeftOut {
    #[error("Slurm has no such node")]
    Unknown,
    #[error("Slurm has it as {0}")]
    State(String),
    #[error("Slurm has it as {0}, and it runs a job")]
    Busy(String),
    #[error("it is in a reservation; add --reservation {}", shell_word(.0))]
    Reserved(String),
    #[error("it is not in the partition {0}")]
    Partition(String),
    #[error("it is outside this allocation")]
    Outside,
    #[error("job {0} was cancelled, or has reached its time limit")]
    Ended(String),
    #[error(transparent)]
    Refused(Refusal),
}

/// The fewest jobs that could hold those of the nodes that are free.
pub fn first_requests(
    nodes: &[NodeName],
    terms: Terms,
    roster: &Roster,
    left_out: &mut BTreeMap<NodeName, LeftOut>,
) -> Vec<Request> {
    // If Slurm does not say, salloc refuses a reserved node, and gives its own reason.
    let mut reservations = reservation::all().unwrap_or_default();
    reservations.retain(|reservation| reservation.is_active);
    let mut free = Vec::new();
    for node in nodes {
        match admit(node, terms, roster, &reservations) {
            Ok(admitted) => free.push(admitted),
            Err(why) => _ = left_out.insert(node.clone(), why),
        }
    }
    let mut requests = Vec::new();
    while let Some(first) = free.first() {
        let reservation = first.reservation;
        let partitions = free
            .iter()
            .filter(|node| node.reservation == reservation)
            .flat_map(|node| &node.state.partitions)
            .map(|name| (name.ends_with('*'), name.trim_end_matches('*')));
        let widest = commonest(partitions).map(|(_, name)| name);
        let Some(partition) = terms.partition.or(widest) else { break };
        let taken = free
            .extract_if(.., |node| node.reservation == reservation && node.state.is_in(partition));
        requests.push(Request {
            nodes: taken.map(|node| node.name.clone()).collect(),
            partition: partition.into(),
            reservation: reservation.map(String::from),
            in_segments_of_one: false,
        });
    }
    requests
}

struct Free<'a> {
    name: &'a NodeName,
    state: &'a NodeState,
    reservation: Option<&'a str>,
}

fn admit<'a>(
    name: &'a NodeName,
    terms: Terms<'a>,
    roster: &'a Roster,
    reservations: &[Reservation],
) -> Result<Free<'a>, LeftOut> {
    let state = roster.0.get(name).ok_or(LeftOut::Unknown)?;
    if state.runs_a_job() {
        return Err(LeftOut::Busy(state.state.clone()));
    } else if !state.can_start_a_job() {
        return Err(LeftOut::State(state.state.clone()));
    } else if let Some(partition) = terms.partition.filter(|partition| !state.is_in(partition)) {
        return Err(LeftOut::Partition(partition.into()));
    }
    let mut holders = reservations.iter().filter(|reservation| reservation.nodes.contains(name));
    let reservation = terms.reservation.filter(|ours| holders.clone().any(|one| one.name == *ours));
    match (reservation, holders.next()) {
        (None, Some(other)) => Err(LeftOut::Reserved(other.name.clone())),
        _ => Ok(Free { name, state, reservation }),
    }
}

pub struct Refused {
    pub request: Request,
    pub why: Refusal,
}

pub struct Retry {
    /// What to ask for in place of the refused jobs.
    pub again: Vec<Request>,
    /// Those for which nothing is left to try.
    pub given_up: Vec<Refused>,
}

/// The blocks of each partition's topology, asked for when a job is first refused.
#[derive(Default)]
pub struct Blocks(BTreeMap<String, BTreeMap<NodeName, usize>>);

impl Blocks {
    /// A block topology places a job in as few blocks as its size allows, and refuses other lists.
    pub fn retry(&mut self, refused: Vec<Refused>) -> Retry {
        let mut again = Vec::new();
        let mut in_one_block = Vec::new();
        let mut given_up = Vec::new();
        for Refused { request, why } in refused {
            let can_be_divided = matches!(why, Refusal::Rejected(_) | Refusal::NotStarted { .. });
            if !can_be_divided || request.nodes.len() == 1 {
                given_up.push(Refused { request, why });
                continue;
            }
            match self.divide(&request) {
                blocks if blocks.len() == 1 => in_one_block.push(Refused { request, why }),
                // Slurm 24.11 refuses segments beside a list of nodes.
                blocks if request.in_segments_of_one => again.extend(blocks),
                _ => again.push(Request { in_segments_of_one: true, ..request }),
            }
        }
        let pieces = Vec::from_iter(in_one_block.iter().flat_map(|Refused { request, .. }| {
            let chunks = request.nodes.chunks(request.nodes.len().div_ceil(PIECES));
            chunks.map(|nodes| part_of(request, nodes.to_vec()))
        }));
        if pieces.len() <= MOST_PIECES {
            again.extend(pieces);
        } else {
            given_up.extend(in_one_block);
        }
        Retry { again, given_up }
    }

    fn divide(&mut self, request: &Request) -> Vec<Request> {
        let homes =
            self.0.entry(request.partition.clone()).or_insert_with_key(|name| homes(Some(name)));
        divided(request, homes)
    }
}

/// The nodes of each of Slurm's blocks, in the order given. Of the others, so many in a row are
/// probably a rack.
pub fn likely_racks(
    nodes: &[NodeName],
    partition: Option<&str>,
    most: usize,
) -> Vec<Vec<NodeName>> {
    let homes = homes(partition);
    let in_a_row = most.clamp(1, RACK_TRAYS as usize);
    let counted = nodes.iter().enumerate();
    let racks =
        racks_of(counted.map(|(count, node)| (node, homes.get(node).ok_or(count / in_a_row))));
    // Under some topologies a block is a whole hall.
    racks.iter().flat_map(|rack| rack.chunks(most.max(1))).map(<[_]>::to_vec).collect()
}

/// A job for the nodes of each place. Those that have none share one.
pub fn divided(request: &Request, places: &BTreeMap<NodeName, usize>) -> Vec<Request> {
    let mut by_place = BTreeMap::<_, Vec<_>>::new();
    for node in &request.nodes {
        by_place.entry(places.get(node)).or_default().push(node.clone());
    }
    by_place.into_values().map(|nodes| part_of(request, nodes)).collect()
}

fn part_of(whole: &Request, nodes: Vec<NodeName>) -> Request {
    Request { nodes, in_segments_of_one: false, ..whole.clone() }
}

/// The number of each node's block. It is empty for a topology of another kind.
fn homes(partition: Option<&str>) -> BTreeMap<NodeName, usize> {
    let shown = partition
        .and_then(|name| program::output("scontrol", &["show", "partition", name], DEADLINE).ok());
    let shown = shown.unwrap_or_default();
    let mut arguments = vec!["show", "topology"];
    arguments.extend(field(&shown, "Topology="));
    let listing = program::output("scontrol", &arguments, DEADLINE).unwrap_or_default();
    let blocks = listing.lines().filter(|line| line.starts_with("BlockName=")).map(nodes_in);
    blocks
        .enumerate()
        .flat_map(|(block, nodes)| nodes.into_iter().map(move |node| (node, block)))
        .collect()
}
