//! The infeed and outfeed thunks.

#![forbid(unsafe_code)]

use std::time::Duration;

use super::Direction;
use super::device_queues::FeedSize;
use super::queue::{End, FeedEntry, FeedQueue};
use crate::graph::{Resource, ResourceKind, ResourceUse};
use crate::sched::{RunError, Step};
use crate::tensor::is_viewed_as;
use crate::thunk::views::invalid;
use crate::thunk::{
    Buffer, Declaration, INFEED_RESOURCE, OUTFEED_RESOURCE, Reads, Thunk, ThunkContext, ThunkKind, Writes,
};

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
/// The thunk is pending until there is room for them all. Waiting while the host has no
/// [`Outfeed`](crate::thunk::Outfeed) handle fails the run. Outfeeds keep their program order;
/// [`ordered`](crate::thunk::ordered) orders them against other thunks.
pub fn outfeed(buffers: &[Buffer]) -> impl Thunk + use<> {
    Feed { direction: Direction::Out, buffers: buffers.to_vec() }
}

struct Feed {
    direction: Direction,
    buffers: Vec<Buffer>,
}

impl Feed {
    /// Whether the queue has an entry for every buffer, or room for one.
    fn is_ready(&self, queue: &FeedQueue) -> bool {
        match self.direction {
            Direction::In => queue.len() >= self.buffers.len(),
            Direction::Out => queue.room() >= self.buffers.len(),
        }
    }

    fn send(&self, end: &mut End<&FeedQueue>, reads: Reads<'_>) -> Result<(), RunError> {
        let fill = |index: usize, entry: &mut FeedEntry| {
            entry.fill(self.buffers[index].shape().element_type(), reads.bytes(index)?);
            Ok(())
        };
        end.push(self.buffers.len(), fill).map(drop)
    }

    fn receive(&self, end: &mut End<&FeedQueue>, mut writes: Writes<'_>) -> Result<(), RunError> {
        let copied = (0..self.buffers.len()).try_for_each(|index| {
            let entry = end.peek(index).expect("the queue has an entry for every buffer");
            self.copy_entry(index, entry, writes.bytes(index)?)
        });
        end.pop(self.buffers.len());
        if copied.is_err() {
            // If the entry were given back, it would fail every later run too.
            end.commit();
        }
        copied
    }

    fn copy_entry(&self, index: usize, entry: &FeedEntry, target: &mut [u8]) -> Result<(), RunError> {
        let (shape, found) = (self.buffers[index].shape(), entry.element_type());
        let same_type = is_viewed_as(shape.element_type(), found);
        if !same_type || entry.bytes().len() != target.len() {
            let len = entry.element_count();
            return Err(invalid(format_args!("infeed buffer {index} is {shape}, but the host sent {len} of {found}")));
        }
        target.copy_from_slice(entry.bytes());
        Ok(())
    }
}

/// When an infeed thunk took entries.
#[derive(Clone, Copy)]
struct Take {
    run: u64,
    /// The position of the first in the queue.
    position: u64,
    /// How many entries the device had put in its outfeed by then.
    answers: u64,
}

impl Take {
    fn now(infeed: &End<&FeedQueue>, context: &ThunkContext<'_>) -> Self {
        let answers = context.device().queues.get(Direction::Out).map_or(0, |outfeed| outfeed.pushed());
        Self { run: context.run_id(), position: infeed.uncommitted().end, answers }
    }

    /// Whether a loop has come round since this take, and has sent the host something on the way. Giving back the
    /// entries of that trip would have the host answered twice. Only the first infeed of a trip finds this true, since
    /// committing then covers the takes of the others.
    fn is_answered(self, infeed: &End<&FeedQueue>, now: Self) -> bool {
        self.run == now.run && self.answers != now.answers && infeed.uncommitted().contains(&self.position)
    }
}

impl Thunk for Feed {
    /// An infeed's latest take.
    type State = Option<Take>;

    fn kind(&self) -> ThunkKind {
        self.direction.kind()
    }

    fn declare(&self, declaration: &mut Declaration) {
        let sizes = self.buffers.iter().map(|buffer| buffer.slice().size());
        let size = FeedSize { largest_bytes: sizes.clone().max().unwrap_or(0), buffers: self.buffers.len() };
        let queue = match self.direction {
            Direction::In => {
                declaration.buffers(&[], &self.buffers);
                declaration.infeed = Some(size);
                INFEED_RESOURCE
            }
            Direction::Out => {
                declaration.buffers(&self.buffers, &[]);
                declaration.outfeed = Some(size);
                OUTFEED_RESOURCE
            }
        };
        declaration.resource(ResourceUse::write(Resource::new(ResourceKind::State, queue)));
        declaration.cost(Duration::from_nanos(50 + sizes.map(|size| size as u64 / 16).sum::<u64>()));
    }

    fn execute(&self, latest: &mut Option<Take>, mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        let kind = self.kind();
        // The queue's resource keeps thunks that declared it apart, so only one that did not can find its end taken.
        let undeclared = || invalid(format_args!("a thunk ran an {kind} that it had not declared"));
        let queue = context.device().queues.get(self.direction).ok_or_else(undeclared)?;
        let mut end = queue.device_end().ok_or_else(undeclared)?;

        // This is read first, so that what a host sent before it left is still taken.
        let is_connected = queue.is_connected();
        let is_ready = self.is_ready(queue);
        match self.direction {
            Direction::In => {
                let now = Take::now(&end, &context);
                if latest.is_some_and(|latest| latest.is_answered(&end, now)) {
                    end.commit();
                }
                if is_ready {
                    *latest = Some(now);
                    return self.receive(&mut end, context.buffers().1).map(|()| Step::Done);
                }
            }
            Direction::Out if is_ready => return self.send(&mut end, context.buffers().0).map(|()| Step::Done),
            Direction::Out => {}
        }
        if !is_connected {
            return Err(invalid(format_args!("the {kind} would wait for ever: the host has no handle to its queue")));
        }
        let waits = end.wait(|| context.node.defer(), || self.is_ready(queue) || !queue.is_connected());
        Ok(if waits { Step::Pending } else { Step::Poll })
    }
}
