//! The infeed and outfeed thunks.

use std::sync::Arc;
use std::time::Duration;

use super::queue::{Queue, Slot};
use super::views::invalid;
use super::{Buffer, Declaration, Device, Thunk, ThunkContext, ThunkKind};
use crate::graph::{Resource, ResourceKind, ResourceUse};
use crate::sched::{RunError, Step};
use crate::tensor::ElementType;

/// Fills each buffer, in order, from the device's infeed queue.
///
/// The thunk is pending until there is an entry for every buffer, and then takes them together. An entry of another
/// type or size is taken too, and fails the run. So does waiting while the host has no [`Infeed`](super::Infeed)
/// handle. Infeeds keep their program order; [`ordered`](super::ordered) orders them against other thunks.
pub fn infeed(buffers: &[Buffer]) -> impl Thunk + use<> {
    Feed { direction: Direction::In, buffers: buffers.to_vec() }
}

/// Puts each buffer, in order, in the device's outfeed queue.
///
/// The thunk is pending until there is room for them all. Waiting while the host has no [`Outfeed`](super::Outfeed)
/// handle fails the run. Outfeeds keep their program order; [`ordered`](super::ordered) orders them against other
/// thunks.
pub fn outfeed(buffers: &[Buffer]) -> impl Thunk + use<> {
    Feed { direction: Direction::Out, buffers: buffers.to_vec() }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    In,
    Out,
}

impl Direction {
    pub(super) fn kind(self) -> ThunkKind {
        if self == Self::In { ThunkKind::Infeed } else { ThunkKind::Outfeed }
    }

    pub(super) fn queue(self, device: &Device) -> Option<&Arc<Queue>> {
        if self == Self::In { device.infeed.as_ref() } else { device.outfeed.as_ref() }
    }
}

struct Feed {
    direction: Direction,
    buffers: Vec<Buffer>,
}

impl Feed {
    fn is_ready(&self, queue: &Queue) -> bool {
        self.buffers.len() <= if self.direction == Direction::In { queue.len() } else { queue.capacity() - queue.len() }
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
        result
    }
}

impl Thunk for Feed {
    type State = ();

    fn kind(&self) -> ThunkKind {
        self.direction.kind()
    }

    fn declare(&self, declaration: &mut Declaration) {
        let sizes = self.buffers.iter().map(|buffer| buffer.slice().size());
        let need = Some((sizes.clone().max().unwrap_or(0), self.buffers.len()));
        let queue = if self.direction == Direction::In {
            declaration.transfer(&[], &self.buffers).infeed = need;
            super::INFEED_RESOURCE
        } else {
            declaration.transfer(&self.buffers, &[]).outfeed = need;
            super::OUTFEED_RESOURCE
        };
        declaration.resource(ResourceUse::write(Resource::new(ResourceKind::State, queue)));
        declaration.cost(Duration::from_nanos(50 + sizes.map(|size| size as u64 / 16).sum::<u64>()));
    }

    fn execute(&self, (): &mut (), mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        let kind = self.kind();
        let undeclared = || invalid(format_args!("a thunk ran an {kind} that it had not declared"));
        let queue = self.direction.queue(context.device()).ok_or_else(undeclared)?;
        let attempt = || {
            // Read first, so that what a host sent before it left is still taken.
            let connected = queue.is_connected();
            if self.is_ready(queue) {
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
