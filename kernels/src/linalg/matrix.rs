//! Dense matrices as slices of equally long lines.

use super::field::Field;

/// Writes the transpose of `source`, whose lines are `len` long, conjugating it if asked.
pub(super) fn transpose<T: Field>(source: &[T], len: usize, conjugate: bool, target: &mut [T]) {
    const BAND: usize = 8;
    let lines = source.len().checked_div(len).unwrap_or(0);
    for first in (0..lines).step_by(BAND) {
        let band = first..lines.min(first + BAND);
        for position in 0..len {
            for line in band.clone() {
                target[position * lines + line] = source[line * len + position].conjugate_if(conjugate);
            }
        }
    }
}

/// Ones on the diagonal, and zeros elsewhere.
pub(super) fn set_identity<T: Field>(matrix: &mut [T], len: usize) {
    matrix.fill(T::zero());
    matrix.iter_mut().step_by(len + 1).take(len).for_each(|value| *value = T::one());
}

/// Two different lines.
pub(super) fn two_lines<T>(matrix: &mut [T], len: usize, first: usize, second: usize) -> (&mut [T], &mut [T]) {
    let (before, after) = matrix.split_at_mut(first.max(second) * len);
    let (low, high) = (&mut before[first.min(second) * len..][..len], &mut after[..len]);
    if first < second { (low, high) } else { (high, low) }
}

pub(super) fn swap_lines<T>(matrix: &mut [T], len: usize, first: usize, second: usize) {
    if first != second {
        let (first, second) = two_lines(matrix, len, first, second);
        first.swap_with_slice(second);
    }
}

/// The length of a line in scratch space: whole cache lines, an odd number of them, so that a column does not crowd
/// into a few of the cache's sets.
pub(super) fn padded<T>(len: usize) -> usize {
    let per_line = 64 / size_of::<T>();
    (len.div_ceil(per_line) | 1) * per_line
}
