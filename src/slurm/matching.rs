//! Lets groups keep their names from one run to the next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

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
    let mut shared = BTreeMap::<(usize, usize), usize>::new();
    for (n, members) in new.iter().enumerate() {
        shared.extend(hinted(n).map(|o| ((o, n), 0)));
        for &o in members.iter().filter_map(|member| homes.get(member)) {
            *shared.entry((o, n)).or_default() += 1;
        }
    }
    let mut candidates: Vec<_> = shared.into_iter().collect();
    candidates.sort_by_key(|&((o, n), count)| {
        Reverse((2 * count > old[o].len(), hinted(n) == Some(o), count))
    });
    let (mut matches, mut taken) = (vec![None; new.len()], BTreeSet::new());
    for ((o, n), _) in candidates {
        if matches[n].is_none() && taken.insert(o) {
            matches[n] = Some(o);
        }
    }
    matches
}

/// `stem` and the number after the highest one in use, so that no name returns as another's.
pub fn fresh_name<'a>(stem: &str, used: impl Iterator<Item = &'a String>) -> String {
    let numbers = used.filter_map(|name| name.strip_prefix(stem)?.parse::<u64>().ok());
    format!("{stem}{:02}", u128::from(numbers.max().unwrap_or(0)) + 1)
}
