//! What several readings agree on.

use std::collections::BTreeMap;

/// The one value that all the items have.
pub fn sole<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    let first = items.next()?;
    items.all(|item| item == first).then_some(first)
}

/// The commonest value. A tie goes to the greatest, since faults take things away.
pub fn commonest<T: Ord>(items: impl IntoIterator<Item = T>) -> Option<T> {
    heaviest(items.into_iter().map(|item| (item, 1)))
}

/// The value with the greatest total weight, and the greatest such value.
pub fn heaviest<T: Ord>(items: impl IntoIterator<Item = (T, u64)>) -> Option<T> {
    let mut totals = BTreeMap::<T, u64>::new();
    for (item, weight) in items {
        let total = totals.entry(item).or_default();
        *total = total.saturating_add(weight);
    }
    totals.into_iter().max_by_key(|(_, total)| *total).map(|(item, _)| item)
}
