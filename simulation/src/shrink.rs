//! Leaves out of a failing list whatever it does not need in order to fail.

use anyhow::Result;

/// Tries without ever smaller stretches, until no single item can go.
pub fn shrink<T: Clone>(
    mut items: Vec<T>,
    mut fails: impl FnMut(&[T]) -> Result<bool>,
) -> Result<Vec<T>> {
    let mut stretch = items.len().div_ceil(4);
    while stretch > 0 {
        let before = items.len();
        let mut start = 0;
        while start < items.len() {
            let mut shorter = items.clone();
            shorter.drain(start..items.len().min(start + stretch));
            if fails(&shorter)? {
                items = shorter;
            } else {
                start += stretch;
            }
        }
        if stretch > 1 || items.len() == before {
            stretch /= 2;
        }
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::shrink;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let left = shrink((0..30).collect(), |items| {
            Ok([3, 4, 27].iter().all(|item| items.contains(item)))
        });
        assert_eq!(left.unwrap(), [3, 4, 27]);
    }

    #[test]
    fn an_item_goes_once_a_later_one_that_needed_it_has_gone() {
        let left = shrink(vec![1, 2, 3], |items| {
            Ok(items.contains(&3) && (items.contains(&1) || !items.contains(&2)))
        });
        assert_eq!(left.unwrap(), [3]);
    }
}
