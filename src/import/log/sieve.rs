//! Picks the lines that may have a meaning out of a log, at about the speed of reading it.

use std::ops::{Range, RangeInclusive};

use aho_corasick::{Span, packed};

use super::blocks::{Block, REACH};
use super::event::Content;
use super::wrap::{Message, Wrap};
use crate::import::text::count_lines;

/// Every line that has a meaning holds one of these. They are the words of an error or of NCCL's
/// start, and not those of the fabric, which fill a healthy NCCL log.
///
/// The search (Teddy) has eight buckets, and stops wherever each of four bytes has both of its halves
/// from the same place in some word of one bucket. So words start where they are least like ordinary
/// text, and each group is a bucket whose mixtures are rare. A test counts the stops.
const WORDS: [&str; 8] = [
    "No available|no active IB|fatal|Fatal|FATAL|nranks |No IB|fail|Fail|FAIL",
    "-zero status|etry count|/replica:|rror|RROR|ost carrier|ost Carrier|ost connection|ERR ",
    "ging GPU|imed out|eartbeat|imeout|ismatch|SIGKILL|ainder of ranks",
    "SM PORT|SM port|PU is lost|Using |PU RDMA|L version|No suitable|No RDMA|NVRM: |Segmentation fault",
    "y UCX|ut of memory|_ERR|No match|NULL|WARN|No local|_LD/U",
    "cliqueSize|num:|ncompatib|ks_count|SIGSEGV|nv_peer",
    "Got completion|got completion|got stuck|-E- |n't |mmunicator data|not |-W- |abric manager|abric Manager|abric\u{a0}",
    "dered dead|able to|abled for HCA|abled between|tate is |nNodes |mlx5_log|mlx5_core|mlx5_port",
];

/// The lengths that a wrapped line's first piece can have.
const WRAP_WIDTHS: RangeInclusive<usize> = 40..=200;
/// How much of what follows such a piece may be joined to it.
const WRAP_REST: usize = 512;

pub struct Found {
    /// The lines that ended in its chunk before it.
    pub lines_before: u64,
    /// The offsets in the file of its telling word and of its end.
    pub span: Range<u64>,
    pub message: Message,
}

/// What one block holds.
pub struct Chunk {
    pub found: Vec<Found>,
    pub lines: u64,
    /// Of the file, by its first part that is not blank.
    pub content: Content,
}

#[derive(Clone)]
pub struct Sieve {
    words: packed::Searcher,
    wrap: Wrap,
}

/// Teddy deals its words to the buckets in turn, so the shorter groups repeat some.
fn dealt_words() -> Vec<&'static str> {
    let longest = WORDS.iter().map(|group| group.split('|').count()).max().unwrap_or(0);
    let turns = (0..longest).map(|turn| WORDS.map(|group| group.split('|').cycle().nth(turn)));
    turns.flatten().flatten().collect()
}

impl Sieve {
    pub fn new() -> Result<Self, regex::Error> {
        let mut narrow = packed::Config::new();
        // Sixteen buckets would halve the speed.
        narrow.heuristic_pattern_limits(false).only_teddy_fat(Some(false));
        let mut without_simd = packed::Config::new();
        without_simd.only_rabin_karp(true);
        let words = [narrow, without_simd]
            .iter()
            .find_map(|config| config.builder().extend(dealt_words()).build())
            .ok_or_else(|| regex::Error::Syntax("the sieve has too many words".into()))?;
        Ok(Self { words, wrap: Wrap::new()? })
    }

    /// Blocks can be sifted in any order. A line that lies across two may be found in both.
    pub fn sift(&self, block: &Block) -> Chunk {
        let Block { bytes, own, offset, .. } = block;
        let mut from = own.start;
        let mut counted = own.start;
        let mut lines = 0;
        let mut found = Vec::new();
        while let Some(word) = self.words.find_in(bytes, Span { start: from, end: bytes.len() })
            && word.start() < own.end
        {
            let at = word.start();
            let low = at.saturating_sub(REACH);
            let high = bytes.len().min(at + REACH);
            let start = memchr::memrchr2(b'\n', b'\r', &bytes[low..at])
                .map_or(low, |before| low + before + 1);
            from = memchr::memchr2(b'\n', b'\r', &bytes[at..high]).map_or(high, |rest| at + rest);
            let rest = if WRAP_WIDTHS.contains(&(from - start)) { WRAP_REST } else { 0 };
            let after = &bytes[from..bytes.len().min(from + rest)];
            if let Some(message) = self.wrap.message(&bytes[start..from], after) {
                lines += count_lines(&bytes[counted..at]);
                counted = at;
                let span = offset + at as u64..offset + from as u64;
                found.push(Found { lines_before: lines, span, message });
            }
        }
        lines += count_lines(&bytes[counted..own.end]);
        let has_open_line = block.is_last && bytes.last().is_some_and(|byte| *byte != b'\n');
        Chunk { found, lines: lines + u64::from(has_open_line), content: block.content }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDINARY: &str = "\
[2026-01-01 10:00:00] iteration 100/ 50000 | consumed samples: 51200 | elapsed time per iteration (ms): 1234.5 | learning rate: 1.0E-04 | global batch size: 512 | lm loss: 2.1E+00 | grad norm: 0.5 | number of skipped iterations: 0 |
{'loss': 1.2, 'grad_norm': 0.3, 'learning_rate': 1e-5, 'epoch': 0.1}
[rank0]:[titan] 2026-01-01 10:00:00,123 - root - INFO - step: 10  loss: 7.1  memory: 50GiB(60%)  tps: 6,000  mfu: 35%
node17:4242:4300 [3] NCCL INFO Channel 03/0 : 17[3] -> 18[3] [send] via NET/IB/3/GDRDMA";

    fn stops_at(group: &str, bytes: &[u8]) -> bool {
        bytes.iter().enumerate().all(|(place, byte)| {
            let mut there = group.split('|').map(|word| word.as_bytes()[place]);
            there.clone().any(|own| own & 15 == byte & 15) && there.any(|own| own >> 4 == byte >> 4)
        })
    }

    #[test]
    fn the_search_seldom_stops_in_an_ordinary_line() {
        let windows = ORDINARY.as_bytes().windows(4);
        let stops = windows.filter(|bytes| WORDS.iter().any(|group| stops_at(group, bytes)));
        let stops = Vec::from_iter(stops.map(String::from_utf8_lossy));
        assert!(stops.len() <= 1, "{stops:?}");
    }

    /// Teddy puts words with the same low halves together, whatever their turn.
    #[test]
    fn words_that_start_alike_are_in_one_group() {
        let mut groups = std::collections::HashMap::new();
        for (turn, word) in dealt_words().into_iter().enumerate() {
            let halves = Vec::from_iter(word.as_bytes()[..4].iter().map(|byte| byte & 15));
            assert_eq!(*groups.entry(halves).or_insert(turn % 8), turn % 8, "{word}");
        }
    }
}
