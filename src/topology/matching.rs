//! Lets groups keep their names from one run to the next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// An old group and a new one, by their indexes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pairing {
    old: usize,
    new: usize,
}

/// For each new group, the old group that it continues, if any. No old group is given twice.
///
/// Holding most of an old group's members counts first, then `hinted`, then any shared member.
pub fn continuations<T: Ord>(
    old: &[&BTreeSet<T>],
    new: &[&BTreeSet<T>],
    hinted: impl Fn(usize) -> Option<usize>,
) -> Vec<Option<usize>> {
    let homes = old.iter().enumerate().flat_map(|(o, members)| members.iter().map(move |m| (m, o)));
    let homes: BTreeMap<_, _> = homes.collect();
    let mut shared = BTreeMap::<Pairing, usize>::new();
    for (index, members) in new.iter().enumerate() {
        shared.extend(hinted(index).map(|old| (Pairing { old, new: index }, 0)));
        for &old in members.iter().filter_map(|member| homes.get(member)) {
            *shared.entry(Pairing { old, new: index }).or_default() += 1;
        }
    }
    let mut candidates: Vec<_> = shared.into_iter().collect();
    candidates.sort_by_key(|&(pairing, count)| {
        let holds_most = 2 * count > old[pairing.old].len();
        let is_hinted = hinted(pairing.new) == Some(pairing.old);
        Reverse((holds_most, is_hinted, count))
    });
    let mut matches = vec![None; new.len()];
    let mut taken = BTreeSet::new();
    for (Pairing { old, new }, _) in candidates {
        if matches[new].is_none() && taken.insert(old) {
            matches[new] = Some(old);
        }
    }
    matches
}

/// `stem` and the number after the highest one in use, so that a gap in the numbers stays a gap.
pub fn fresh_name<'a>(stem: &str, used: impl Iterator<Item = &'a String>) -> String {
    let numbers = used.filter_map(|name| name.strip_prefix(stem)?.parse::<u64>().ok());
    format!("{stem}{:02}", u128::from(numbers.max().unwrap_or(0)) + 1)
}
