//! The memory of an input that slides: a ring, written out twice so that the input is contiguous wherever it starts.

#![forbid(unsafe_code)]

use crate::runtime::link::state::Slide;

/// Makes the rest of the ring agree with the input, which starts at `start`.
pub(super) fn mirror(ring: &mut [u8], start: usize) {
    let size = ring.len() / 2;
    ring.copy_within(start..size, start + size);
    ring.copy_within(size..start + size, 0);
}

/// Moves the input along a mirrored ring, takes in the new part of `output`, and returns where the input then starts.
pub(super) fn advance(ring: &mut [u8], start: usize, slide: &Slide, output: &[u8]) -> usize {
    let size = output.len();
    let wrapped = |offset: usize| if offset < size { offset } else { offset - size };
    let start = wrapped(start + slide.shift);
    for row in (0..size).step_by(slide.row) {
        let new = &output[row..][slide.new.clone()];
        let at = wrapped(start + row + slide.new.start);
        ring[at..][..new.len()].copy_from_slice(new);
        let (before_end, after_end) = new.split_at(new.len().min(size - at));
        ring[at + size..][..before_end.len()].copy_from_slice(before_end);
        if !after_end.is_empty() {
            ring[..after_end.len()].copy_from_slice(after_end);
        }
    }
    start
}
