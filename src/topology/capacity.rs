//! The nodes that jobs can use at each size of segment. A segment never spans blocks.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

/// The share of nodes that are down, on which the advice rests unless another is given.
const USUAL_UNAVAILABLE: f64 = 0.05;

#[derive(Serialize, JsonSchema)]
pub struct Capacity {
    /// Always "fabvet.capacity/1".
    pub schema: &'static str,
    pub simulated: bool,
    pub topology: String,
    pub block_size: usize,
    pub nodes: usize,
    pub unavailable_nodes: Vec<String>,
    /// Where that list comes from.
    pub health_from: Vec<&'static str>,
    /// The time of the oldest comment of the file that was used. Null if none has a time.
    pub comments_as_of: Option<String>,
    /// Nodes whose health none of those gives. They count as available.
    pub not_checked: Vec<String>,
    /// Sizes above a block. Such a segment spans NVLink domains, and is not counted.
    pub too_large: Vec<usize>,
    pub unavailable_rate: Option<f64>,
    pub segments: Vec<Segment>,
    /// Of the sizes above half a block, the one with the best expected share.
    pub advised_segment: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Segment {
    pub size: usize,
    /// The largest job that fits now.
    pub usable_nodes: usize,
    /// Null without `--unavailable`.
    pub expected_share: Option<f64>,
    /// Null if no one repair frees a segment.
    pub best_repair: Option<Repair>,
}

#[derive(Serialize, JsonSchema)]
pub struct Repair {
    pub node: String,
    pub block: String,
    pub frees_nodes: usize,
}

/// The expected share of nodes in whole segments, when each is down with this probability.
pub fn expected_share(blocks: &[usize], size: usize, unavailable: f64) -> f64 {
    let mut counts = BTreeMap::<_, usize>::new();
    for &nodes in blocks {
        *counts.entry(nodes).or_default() += 1;
    }
    counts
        .iter()
        .map(|(&nodes, &count)| expected_usable(nodes, size, unavailable) * count as f64)
        .sum::<f64>()
        / blocks.iter().sum::<usize>().max(1) as f64
}

/// The expected number of one block's nodes that are in whole segments.
fn expected_usable(nodes: usize, size: usize, unavailable: f64) -> f64 {
    odds(nodes, unavailable).enumerate().map(|(up, chance)| chance * (up - up % size) as f64).sum()
}

/// The logarithm of `chance` to this power. Any chance to the power 0 is 1, even a chance of 0.
fn log_power(chance: f64, times: usize) -> f64 {
    if times == 0 { 0.0 } else { times as f64 * chance.ln() }
}

/// The binomial chance of each number of nodes being up, by logarithms so that it cannot overflow.
fn odds(nodes: usize, unavailable: f64) -> impl Iterator<Item = f64> {
    (0..=nodes).scan(0.0, move |ways: &mut f64, up| {
        let chance =
            (*ways + log_power(1.0 - unavailable, up) + log_power(unavailable, nodes - up)).exp();
        *ways += ((nodes - up) as f64 / (up + 1) as f64).ln();
        Some(chance)
    })
}

/// Powers of two, half a block and a block.
pub fn usual_sizes(base: usize) -> Vec<usize> {
    let sizes = (0..usize::BITS)
        .map(|power| 1 << power)
        .take_while(|size| *size < base)
        .chain([base / 2, base])
        .filter(|size| *size > 0);
    Vec::from_iter(sizes.collect::<std::collections::BTreeSet<_>>())
}

#[derive(Debug, thiserror::Error)]
#[error("a segment of {size} is larger than a block of {base}, so it would span NVLink domains")]
pub struct SegmentTooLarge {
    size: usize,
    base: usize,
}

/// Which of a block's nodes can take jobs.
struct BlockNodes<'a> {
    name: &'a str,
    up: usize,
    down: Vec<&'a String>,
}

/// Among equal repairs, the one that also helps the most other sizes.
fn best_repair(blocks: &[BlockNodes], size: usize, sizes: &[usize]) -> Option<Repair> {
    let one_short = blocks
        .iter()
        .rev()
        .filter(|block| !block.down.is_empty() && (block.up + 1).is_multiple_of(size));
    let best = one_short.max_by_key(|block| {
        sizes.iter().filter(|size| (block.up + 1).is_multiple_of(**size)).sum::<usize>()
    })?;
    Some(Repair { node: best.down[0].clone(), block: best.name.to_owned(), frees_nodes: size })
}

fn advised_segment(base: usize, unavailable: f64) -> usize {
    let full = base.min(1024);
    let shares =
        (full / 2 + 1..=full).map(|size| (expected_share(&[full], size, unavailable), size));
    shares.max_by(|(a, _), (b, _)| a.total_cmp(b)).map_or(base, |(_, size)| size)
}

/// A topology of blocks, whoever wrote it.
pub struct ListedBlocks<'a> {
    pub topology: &'a str,
    pub base_size: usize,
    pub blocks: Vec<ListedBlock<'a>>,
}

/// Its nodes are as they were listed: in that order, and perhaps in another block too.
pub struct ListedBlock<'a> {
    pub name: &'a str,
    pub nodes: &'a [String],
}

pub fn capacity(
    listed: &ListedBlocks,
    sizes: &[usize],
    is_down: impl Fn(&str) -> bool,
    unavailable: Option<f64>,
) -> Result<Capacity, SegmentTooLarge> {
    let base = listed.base_size;
    let mut seen = HashSet::new();
    let (too_large, sizes): (Vec<_>, Vec<_>) = sizes.iter().partition(|size| **size > base);
    if let Some(&size) = too_large.first().filter(|_| sizes.is_empty()) {
        return Err(SegmentTooLarge { size, base });
    }
    let blocks = listed.blocks.iter().map(|block| {
        let (down, up): (Vec<_>, Vec<_>) =
            block.nodes.iter().filter(|node| seen.insert(*node)).partition(|node| is_down(node));
        BlockNodes { name: block.name, up: up.len(), down }
    });
    let blocks: Vec<_> = blocks.collect();
    let totals: Vec<_> = blocks.iter().map(|block| block.up + block.down.len()).collect();
    let sizes = if sizes.is_empty() { usual_sizes(base) } else { sizes };
    let segments = sizes.iter().map(|&size| Segment {
        size,
        usable_nodes: blocks.iter().map(|block| block.up - block.up % size).sum(),
        expected_share: unavailable
            .map(|rate| (expected_share(&totals, size, rate) * 1e4).round() / 1e4),
        best_repair: best_repair(&blocks, size, &sizes),
    });
    Ok(Capacity {
        schema: "fabvet.capacity/1",
        simulated: false,
        topology: listed.topology.to_owned(),
        block_size: base,
        nodes: totals.iter().sum(),
        unavailable_nodes: blocks
            .iter()
            .flat_map(|block| &block.down)
            .map(|node| node.to_string())
            .collect(),
        health_from: Vec::new(),
        comments_as_of: None,
        not_checked: Vec::new(),
        too_large,
        unavailable_rate: unavailable,
        segments: segments.collect(),
        advised_segment: advised_segment(base, unavailable.unwrap_or(USUAL_UNAVAILABLE)),
    })
}
