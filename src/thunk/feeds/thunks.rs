//! The infeed and outfeed thunks.

use std::sync::Arc;
use std::time::Duration;

use super::queue::{Queue, Slot};
use crate::graph::{Resource, ResourceKind, ResourceUse};
use crate::sched::{RunError, Step};
use crate::tensor::{ElementType, TensorError};
use crate::thunk::views::invalid;
use crate::thunk::{Buffer, Declaration, Device, SequencedThunk, Thunk, ThunkContext, ThunkKind};

/// Fills each buffer, in order, from the device's infeed queue.
///
/// The thunk is pending until there is an entry for every buffer, and then takes them together. Waiting while the host
/// has no [`Infeed`](crate::thunk::Infeed) handle fails the run. Infeeds keep their program order;
/// [`ordered`](crate::thunk::ordered) orders them against other thunks.
///
/// A failed run gives back the entries that it took, and the next run gets them again. A loop does not give back those
/// of its earlier trips once they have led to an outfeed, or are more than the queue holds. An entry of another type or
/// size fails the run, and is dropped with those that the run took before it.
pub fn infeed(buffers: &[Buffer]) -> impl Thunk + use<> {
    Feed { direction: Direction::In, buffers: buffers.to_vec() }
}

/// Puts each buffer, in order, in the device's outfeed queue.
///
/// The thunk is pending until there is room for them all. Waiting while the host has no [`Outfeed`](crate::thunk::Outfeed)
/// handle fails the run. Outfeeds keep their program order; [`ordered`](crate::thunk::ordered) orders them against other
/// thunks.
pub fn outfeed(buffers: &[Buffer]) -> impl Thunk + use<> {
    Feed { direction: Direction::Out, buffers: buffers.to_vec() }
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::thunk) enum Direction {
    In,
    Out,
}

impl Direction {
    pub(in crate::thunk) fn kind(self) -> ThunkKind {
        if self == Self::In { ThunkKind::Infeed } else { ThunkKind::Outfeed }
    }

    /// The queue that these thunks need, if any, with room for `depth` of the widest.
    pub(in crate::thunk) fn new_queue(
        self,
        thunks: &[SequencedThunk],
        depth: usize,
    ) -> Result<Option<Arc<Queue>>, TensorError> {
        let need = |thunk: &SequencedThunk| match self {
            Self::In => thunk.declaration().infeed,
            Self::Out => thunk.declaration().outfeed,
        };
        let (sizes, counts): (Vec<usize>, Vec<usize>) = thunks.iter().filter_map(need).unzip();
        let (Some(&slot_bytes), Some(&widest)) = (sizes.iter().max(), counts.iter().max()) else { return Ok(None) };
        let capacity = widest.saturating_mul(depth);
        // With a spare slot for every buffer, a program with no loop can always give back all that it took.
        let spare = if self == Self::In { capacity.max(counts.iter().sum()) } else { 0 };
        Ok(Some(Arc::new(Queue::new(slot_bytes, capacity, spare)?)))
    }

    pub(in crate::thunk) fn queue(self, device: &Device) -> Option<&Arc<Queue>> {
        if self == Self::In { device.infeed.as_ref() } else { device.outfeed.as_ref() }
    }
}

struct Feed {
    direction: Direction,
    buffers: Vec<Buffer>,
}

impl Feed {
    fn is_ready(&self, queue: &Queue) -> bool {
        self.buffers.len() <= if self.direction == Direction::In { queue.len() } else { queue.room() }
    }

    /// # Safety
    ///
    /// The caller is the device's side of the queue, which is ready.
    unsafe fn transfer(&self, queue: &Queue, context: &mut ThunkContext<'_>) -> Result<(), RunError> {
        let ((reads, mut writes), count) = (context.buffers(), self.buffers.len());
        let element = |index: usize| self.buffers[index].shape().element_type();
        if self.direction == Direction::Out {
            let fill = |index, slot: &mut Slot| reads.bytes(index).map(|bytes| slot.fill(element(index), bytes));
            // SAFETY: the device's side of an outfeed is its producer.
            return unsafe { queue.push(count, fill) }.map(drop);
        }
        // SAFETY: the device's side of an infeed is its consumer, and no slot outlives this statement.
        let result = (0..count).filter_map(|index| Some((index, unsafe { queue.peek(index) }?))).try_for_each(
            |(index, slot)| {
                let (target, found, bytes) = (writes.bytes(index)?, slot.element_type(), slot.bytes());
                let same_type =
                    found == element(index) || (element(index), found) == (ElementType::Bool, ElementType::U8);
                if !same_type || bytes.len() != target.len() {
                    let (shape, len) = (self.buffers[index].shape(), bytes.len() / found.size());
                    return Err(invalid(format_args!(
                        "infeed buffer {index} is {shape}, but the host sent {len} of {found}"
                    )));
                }
                target.copy_from_slice(bytes);
                Ok(())
            },
        );
        // SAFETY: as above, and the queue was ready.
        unsafe { queue.pop(count) };
        if result.is_err() {
            // Given back, the entry would fail every later run too.
            queue.commit();
        }
        result
    }
}

/// When an infeed thunk last took entries.
#[derive(Clone, Copy)]
struct Take {
    run: u64,
    /// The position of the first in the queue.
    position: u64,
    /// How many entries the device had put in its outfeed by then.
    answers: u64,
}

impl Take {
    fn now(infeed: &Queue, context: &ThunkContext<'_>) -> Self {
        let answers = context.device().outfeed.as_ref().map_or(0, |outfeed| outfeed.pushed());
        Self { run: context.run_id(), position: infeed.uncommitted().end, answers }
    }

    /// Whether a loop has come round since this take, and has sent the host something on the way. Giving back the
    /// entries of that trip would have the host answered twice. Only the first infeed of a trip finds this true, since
    /// committing then covers the takes of the others.
    fn is_answered(self, infeed: &Queue, now: Self) -> bool {
        self.run == now.run && self.answers != now.answers && infeed.uncommitted().contains(&self.position)
    }
}

impl Thunk for Feed {
    type State = Option<Take>;

    fn kind(&self) -> ThunkKind {
        self.direction.kind()
    }

    fn declare(&self, declaration: &mut Declaration) {
        let sizes = self.buffers.iter().map(|buffer| buffer.slice().size());
        let need = Some((sizes.clone().max().unwrap_or(0), self.buffers.len()));
        let queue = if self.direction == Direction::In {
            declaration.transfer(&[], &self.buffers).infeed = need;
            crate::thunk::INFEED_RESOURCE
        } else {
            declaration.transfer(&self.buffers, &[]).outfeed = need;
            crate::thunk::OUTFEED_RESOURCE
        };
        declaration.resource(ResourceUse::write(Resource::new(ResourceKind::State, queue)));
        declaration.cost(Duration::from_nanos(50 + sizes.map(|size| size as u64 / 16).sum::<u64>()));
    }

    fn execute(&self, last: &mut Option<Take>, mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        let kind = self.kind();
        let undeclared = || invalid(format_args!("a thunk ran an {kind} that it had not declared"));
        let queue = self.direction.queue(context.device()).ok_or_else(undeclared)?;
        let attempt = || {
            let take = (self.direction == Direction::In).then(|| Take::now(queue, &context));
            if let (Some(last), Some(now)) = (*last, take)
                && last.is_answered(queue, now)
            {
                queue.commit();
            }
            // Read first, so that what a host sent before it left is still taken.
            let connected = queue.is_connected();
            if self.is_ready(queue) {
                *last = take;
                // SAFETY: this runs as the device's side.
                return unsafe { self.transfer(queue, &mut context) }.map(|()| Step::Done);
            }
            if !connected {
                return Err(invalid(format_args!(
                    "the {kind} would wait for ever: the host has no handle to its queue"
                )));
            }
            // SAFETY: this runs as the device's side.
            let waits =
                unsafe { queue.wait(|| context.node.defer(), || self.is_ready(queue) || !queue.is_connected()) };
            Ok(if waits { Step::Pending } else { Step::Poll })
        };
        queue.as_device(attempt).ok_or_else(undeclared)?
    }
}
