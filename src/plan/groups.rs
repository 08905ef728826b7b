//! Divides a large run's nodes into groups. Only ports of one group are paired, so the groups first
//! hold whole racks, and then trade halves.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::ids::NodeName;

pub type Group = Vec<NodeName>;

/// The nodes that have the same rack, in the order in which each rack first comes.
pub fn racks_of<'n, R: Ord>(
    nodes: impl IntoIterator<Item = (&'n NodeName, R)>,
) -> Vec<Vec<NodeName>> {
    let mut racks = Vec::<Vec<NodeName>>::new();
    let mut places = BTreeMap::new();
    for (node, rack) in nodes {
        let place = *places.entry(rack).or_insert(racks.len());
        match racks.get_mut(place) {
            Some(rack) => rack.push(node.clone()),
            None => racks.push(vec![node.clone()]),
        }
    }
    racks
}

/// Keeps the order, divides no rack, and makes the groups about even. One is over `most_nodes` only
/// if a single rack is.
pub fn divide(racks: Vec<Vec<NodeName>>, most_nodes: usize) -> Vec<Group> {
    let nodes: usize = racks.iter().map(Vec::len).sum();
    let even = nodes.div_ceil(nodes.div_ceil(most_nodes.max(1)).max(1));
    let mut groups = Vec::<Group>::new();
    for rack in racks {
        match groups.last_mut() {
            Some(last) if last.len() < even && last.len() + rack.len() <= most_nodes => {
                last.extend(rack);
            }
            _ => groups.push(rack),
        }
    }
    groups
}

/// Each node's place among the groups.
pub fn places(groups: &[Group]) -> BTreeMap<NodeName, usize> {
    let mut places = BTreeMap::new();
    for (place, group) in groups.iter().enumerate() {
        places.extend(group.iter().map(|node| (node.clone(), place)));
    }
    places
}

/// As many groups as before, of these racks. A node that moves must be reached again, so a rack goes
/// to the group that has most of it, while that has room.
pub fn with_whole_racks(groups: &[Group], racks: Vec<Vec<NodeName>>) -> Vec<Group> {
    let room = groups.iter().map(Vec::len).max().unwrap_or(0);
    let before = places(groups);
    let mut after = vec![Group::new(); groups.len()];
    for rack in racks {
        let mut shares = BTreeMap::<usize, usize>::new();
        for place in rack.iter().filter_map(|node| before.get(node)) {
            *shares.entry(*place).or_default() += 1;
        }
        let with_room = shares.into_iter().filter(|(place, _)| after[*place].len() < room);
        let usual = with_room.rev().max_by_key(|(_, share)| *share).map(|(place, _)| place);
        let emptiest = (0..after.len()).min_by_key(|place| after[*place].len());
        if let Some(place) = usual.or(emptiest) {
            after[place].extend(rack);
        }
    }
    after
}

/// A node that is the only fit one of its group moves to the group with the fewest other fit ones.
pub fn without_loners(groups: &[Group], fit: &BTreeSet<NodeName>) -> Vec<Group> {
    let mut after = groups.to_vec();
    let counts = groups.iter().map(|group| group.iter().filter(|node| fit.contains(node)).count());
    let mut counts = Vec::from_iter(counts);
    for place in 0..after.len() {
        if counts[place] != 1 {
            continue;
        }
        let others = (0..after.len()).filter(|other| *other != place && counts[*other] > 0);
        if let Some(other) = others.min_by_key(|other| counts[*other]) {
            let loner = Vec::from_iter(after[place].extract_if(.., |node| fit.contains(node)));
            after[other].extend(loner);
            counts[place] = 0;
            counts[other] += 1;
        }
    }
    after
}

/// Each group hands the second half of its fit nodes to a distant one, so that pairs of a kept and a
/// new node cross the top of the tree.
pub fn crossed(groups: &[Group], fit: &BTreeSet<NodeName>) -> Vec<Group> {
    let mut living = Vec::from_iter(0..groups.len());
    living.retain(|place| groups[*place].iter().any(|node| fit.contains(node)));
    let distance = distance(living.len());
    let mut after = groups.to_vec();
    for (rank, &place) in living.iter().enumerate().filter(|_| living.len() > 1) {
        let own = Vec::from_iter(groups[place].iter().filter(|node| fit.contains(node)));
        let given = BTreeSet::from_iter(own[own.len() / 2..].iter().copied());
        after[place].retain(|node| !given.contains(node));
        after[living[(rank + distance) % living.len()]].extend(given.into_iter().cloned());
    }
    after
}

/// The longest with which the trades form one ring of all the groups. Otherwise a fabric could be
/// split in two with no probe between the halves.
fn distance(groups: usize) -> usize {
    let mut distances = (1..=groups / 2).rev();
    distances.find(|far| (1..groups).all(|trades| trades * far % groups != 0)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn racks(sizes: &[usize]) -> Vec<Vec<NodeName>> {
        let rack = |(rack, &size)| {
            Vec::from_iter((0..size).map(|tray| format!("r{rack}n{tray}").parse().unwrap()))
        };
        sizes.iter().enumerate().map(rack).collect()
    }

    fn sizes(groups: &[Group]) -> Vec<usize> {
        groups.iter().map(Vec::len).collect()
    }

    #[test]
    fn one_rack_too_many_makes_two_even_groups() {
        assert_eq!(sizes(&divide(racks(&[18; 17]), 288)), [162, 144]);
        assert_eq!(sizes(&divide(racks(&[18; 4]), 18)), [18; 4]);
        assert_eq!(sizes(&divide(racks(&[36, 18]), 18)), [36, 18]);
    }

    #[test]
    fn groups_that_already_hold_whole_racks_stay_also_beside_a_lost_one() {
        let mut groups = divide(racks(&[18; 12]), 54);
        groups[1].clear();
        let living = groups.concat().chunks(18).map(<[_]>::to_vec).collect();
        assert_eq!(with_whole_racks(&groups, living), groups);
    }

    #[test]
    fn crossing_gives_every_living_group_half_of_another() {
        for count in 2..8 {
            let mut groups = divide(racks(&vec![18; count + 1]), 18);
            groups[1].clear();
            let before = places(&groups);
            for (place, group) in
                crossed(&groups, &before.keys().cloned().collect()).iter().enumerate()
            {
                let own = group.iter().filter(|node| before[*node] == place).count();
                assert_eq!((own, group.len()), if place == 1 { (0, 0) } else { (9, 18) });
            }
        }
    }

    #[test]
    fn the_trades_join_all_the_groups_in_one_ring() {
        assert_eq!([2, 3, 4, 6, 88].map(distance), [1, 1, 1, 1, 43]);
    }

    #[test]
    fn no_fit_node_is_alone_in_its_group_before_or_after_crossing() {
        let groups = racks(&[3, 3, 3, 1]);
        for chosen in 0..1 << 10 {
            let nodes = groups.concat().into_iter().enumerate();
            let fit = nodes.filter(|(bit, _)| chosen >> bit & 1 == 1).map(|(_, node)| node);
            let fit = BTreeSet::from_iter(fit);
            let joined = without_loners(&groups, &fit);
            for groups in [crossed(&joined, &fit), joined] {
                assert_eq!(groups.concat().len(), 10);
                for group in groups.iter().filter(|_| fit.len() > 1) {
                    assert_ne!(group.iter().filter(|node| fit.contains(node)).count(), 1);
                }
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_the_names_order_no_rack_is_divided_no_node_lost_and_no_group_grows_far(
            sizes in prop::collection::vec(1..=18usize, 1..40),
            most in 18..100usize,
            seed: u64,
        ) {
            let racks = racks(&sizes);
            let mut nodes = racks.concat();
            fastrand::Rng::with_seed(seed).shuffle(&mut nodes);
            let by_name = divide(nodes.iter().map(|node| vec![node.clone()]).collect(), most);
            let groups = with_whole_racks(&by_name, racks.clone());
            let places = places(&groups);
            prop_assert_eq!(groups.concat().len(), nodes.len());
            for rack in &racks {
                prop_assert!(rack.iter().all(|node| places[node] == places[&rack[0]]));
            }
            prop_assert!(groups.iter().all(|group| group.len() < most + 18));
            prop_assert!(super::places(&crossed(&groups, &nodes.iter().cloned().collect())).keys().eq(places.keys()));
        }
    }
}
