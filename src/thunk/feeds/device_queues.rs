//! The queues that a device has, and what becomes of them between runs.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::Direction;
use super::queue::FeedQueue;
use crate::tensor::TensorError;
use crate::thunk::SequencedThunk;

const DEFAULT_DEPTH: usize = 4;

/// What one feed thunk moves at once.
#[derive(Clone, Copy)]
pub(in crate::thunk) struct FeedSize {
    pub largest_bytes: usize,
    pub buffers: usize,
}

/// A device has a queue only if its program has a thunk for it.
pub(in crate::thunk) struct DeviceQueues {
    infeed: Option<Arc<FeedQueue>>,
    outfeed: Option<Arc<FeedQueue>>,
}

impl DeviceQueues {
    /// Each queue has room for `depth` runs of the thunk that moves the most buffers.
    pub(in crate::thunk) fn new(thunks: &[SequencedThunk], depth: Option<usize>) -> Result<Self, TensorError> {
        let depth = depth.unwrap_or(DEFAULT_DEPTH).max(1);
        let declarations = || thunks.iter().map(SequencedThunk::declaration);
        Ok(Self {
            infeed: new_queue(Direction::In, declarations().filter_map(|thunk| thunk.infeed), depth)?,
            outfeed: new_queue(Direction::Out, declarations().filter_map(|thunk| thunk.outfeed), depth)?,
        })
    }

    pub(super) fn get(&self, direction: Direction) -> Option<&Arc<FeedQueue>> {
        match direction {
            Direction::In => self.infeed.as_ref(),
            Direction::Out => self.outfeed.as_ref(),
        }
    }

    /// After a good run, gives up the infeed entries that it took.
    pub(in crate::thunk) fn commit(&self) {
        if let Some(mut infeed) = self.infeed.as_deref().and_then(FeedQueue::device_end) {
            infeed.commit();
        }
    }

    /// After a failed run, gives back the infeed entries that it took.
    pub(in crate::thunk) fn roll_back(&self) {
        if let Some(mut infeed) = self.infeed.as_deref().and_then(FeedQueue::device_end) {
            infeed.roll_back();
        }
    }

    /// Takes over each of another device's queues, with its entries and the host's handle, unless this device's own
    /// has a handle or entries, or is larger.
    pub(in crate::thunk) fn inherit(&mut self, old: &mut Self) {
        for queues in [(&mut self.infeed, &mut old.infeed), (&mut self.outfeed, &mut old.outfeed)] {
            let (Some(ours), Some(theirs)) = queues else { continue };
            if theirs.is_as_large_as(ours) && !ours.is_connected() && ours.len() == 0 {
                // A failed run may have left its handle waiting, and a later run must not be the one to free it.
                theirs.wake();
                std::mem::swap(ours, theirs);
            }
        }
    }
}

fn new_queue(
    direction: Direction,
    sizes: impl Iterator<Item = FeedSize>,
    depth: usize,
) -> Result<Option<Arc<FeedQueue>>, TensorError> {
    let (bytes, counts): (Vec<usize>, Vec<usize>) = sizes.map(|size| (size.largest_bytes, size.buffers)).unzip();
    let (Some(&entry_bytes), Some(&widest)) = (bytes.iter().max(), counts.iter().max()) else { return Ok(None) };
    let capacity = widest.saturating_mul(depth);
    let spare = match direction {
        // With a spare entry for every buffer, a program with no loop can always give back all that it took.
        Direction::In => capacity.max(counts.iter().sum()),
        Direction::Out => 0,
    };
    Ok(Some(Arc::new(FeedQueue::new(direction, entry_bytes, capacity, spare)?)))
}
