//! Sorts entries that hold a 32-bit key above a 32-bit position. No two are equal, so the result is the stable one.

/// Below this length, clearing and summing the histograms costs more than comparing.
const SHORTEST: usize = 192;

/// From this length on, three passes of 11 bits beat four of 8.
const WIDE_DIGITS: usize = 4096;

/// How many counters [`sort`] needs for a line of this length.
pub(super) fn counters(len: usize) -> usize {
    match len {
        ..SHORTEST => 0,
        SHORTEST..WIDE_DIGITS => 4 << 8,
        _ => 3 << 11,
    }
}

pub(super) fn entry(key: u32, position: u32) -> u64 {
    u64::from(key) << 32 | u64::from(position)
}

/// Sorts entries whose positions ascend. `spare` is at least as long.
pub(super) fn sort(entries: &mut [u64], spare: &mut [u64], counters: &mut [u32]) {
    match entries.len() {
        ..SHORTEST => entries.sort_unstable(),
        _ if entries.is_sorted() => {}
        SHORTEST..WIDE_DIGITS => by_digits::<4, { 1 << 8 }>(entries, spare, counters),
        _ => by_digits::<3, { 1 << 11 }>(entries, spare, counters),
    }
}

/// Least significant digit first, skipping any digit that all the keys share.
fn by_digits<const DIGITS: usize, const BASE: usize>(entries: &mut [u64], spare: &mut [u64], counters: &mut [u32]) {
    let digit = |entry: u64, place: usize| (entry >> (32 + place as u32 * BASE.ilog2())) as usize % BASE;
    let histograms = &mut counters.as_chunks_mut::<BASE>().0[..DIGITS];
    histograms.as_flattened_mut().fill(0);
    for &entry in &*entries {
        (0..DIGITS).for_each(|place| histograms[place][digit(entry, place)] += 1);
    }
    let len = entries.len();
    let (mut from, mut to, mut in_spare) = (entries, &mut spare[..len], false);
    for (place, starts) in histograms.iter_mut().enumerate() {
        if starts[digit(from[0], place)] as usize == len {
            continue;
        }
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &entry in &*from {
            let next = &mut starts[digit(entry, place)];
            to[*next as usize] = entry;
            *next += 1;
        }
        (from, to, in_spare) = (to, from, !in_spare);
    }
    if in_spare {
        to.copy_from_slice(from);
    }
}
