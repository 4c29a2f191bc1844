//! A stable merge sort that trusts its comparator with nothing: whatever it answers, the result is a permutation, found
//! in O(n log n) calls. The standard library's sorts allocate or panic.

/// Sorts `items` so that `less` is false of each item and the one before it. `spare` is at least as long.
pub(super) fn sort(items: &mut [u64], spare: &mut [u64], less: &mut impl FnMut(u64, u64) -> bool) {
    let spare = &mut spare[..items.len()];
    spare.copy_from_slice(items);
    sort_into(spare, items, less);
}

/// Both slices start with the same items, and `target` ends with them in order.
fn sort_into(source: &mut [u64], target: &mut [u64], less: &mut impl FnMut(u64, u64) -> bool) {
    if target.len() < 2 {
        return;
    }
    let middle = target.len() / 2;
    let (left, right) = source.split_at_mut(middle);
    sort_into(&mut target[..middle], left, less);
    sort_into(&mut target[middle..], right, less);

    let (mut from_left, mut from_right) = (0, 0);
    let in_order = middle >= 8 && !less(right[0], left[middle - 1]);
    while !in_order && from_left < left.len() && from_right < right.len() {
        let take_right = less(right[from_right], left[from_left]);
        target[from_left + from_right] =
            std::hint::select_unpredictable(take_right, right[from_right], left[from_left]);
        from_right += usize::from(take_right);
        from_left += usize::from(!take_right);
    }
    let rest = left[from_left..].iter().chain(&right[from_right..]);
    target[from_left + from_right..].iter_mut().zip(rest).for_each(|(slot, &item)| *slot = item);
}
