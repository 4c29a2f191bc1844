//! Infeed and outfeed: the thunks, and the host's ends of their queues.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::queue::{Queue, Slot};
use super::views::{invalid, is_viewed_as};
use super::{Buffer, Declaration, Device, Thunk, ThunkContext, ThunkKind};
use crate::graph::{Resource, ResourceKind, ResourceUse};
use crate::sched::{RunError, Step};
use crate::tensor::{Element, ElementType, Tensor};
use crate::{Error, ErrorKind};

/// Fills each buffer, in order, from the device's infeed queue.
///
/// The thunk is pending until there is an entry for every buffer, and then takes them together. An entry of another
/// type or size is taken too, and fails the run. So does waiting while the host has no [`Infeed`] handle.
/// Infeeds keep their program order; [`ordered`](super::ordered) orders them against other thunks.
pub fn infeed(buffers: &[Buffer]) -> impl Thunk + use<> {
    Feed { direction: Direction::In, buffers: buffers.to_vec() }
}

/// Puts each buffer, in order, in the device's outfeed queue.
///
/// The thunk is pending until there is room for them all. Waiting while the host has no [`Outfeed`] handle fails the
/// run. Outfeeds keep their program order; [`ordered`](super::ordered) orders them against other thunks.
pub fn outfeed(buffers: &[Buffer]) -> impl Thunk + use<> {
    Feed { direction: Direction::Out, buffers: buffers.to_vec() }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    Out,
}

impl Direction {
    fn kind(self) -> ThunkKind {
        if self == Self::In { ThunkKind::Infeed } else { ThunkKind::Outfeed }
    }

    fn queue(self, device: &Device) -> Option<&Arc<Queue>> {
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

/// The host's side of a queue.
struct Host(Arc<Queue>);

impl Host {
    fn connect(direction: Direction, device: &Device) -> Result<Self, Error> {
        let kind = direction.kind();
        match direction.queue(device) {
            None => Err(Error::new(ErrorKind::NotFound, format!("the program has no {kind}"))),
            Some(queue) if queue.connect() => Ok(Self(queue.clone())),
            Some(_) => {
                Err(Error::new(ErrorKind::Unavailable, format!("the {kind} of {device:?} already has a handle")))
            }
        }
    }

    fn is_closed(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} entries", self.0.len(), self.0.capacity())
    }
}

/// Sends buffers to a device's infeed thunks. It never blocks, locks or allocates, except to report an error.
#[derive(Debug)]
pub struct Infeed(Host);

impl Infeed {
    pub(crate) fn connect(device: &Device) -> Result<Self, Error> {
        Host::connect(Direction::In, device).map(Self)
    }

    /// Copies one buffer into the queue, and returns whether there was room.
    ///
    /// # Errors
    ///
    /// If it is larger than any that the program takes.
    pub fn try_send<T: Element>(&mut self, elements: &[T]) -> Result<bool, Error> {
        self.send(1, |_| (T::TYPE, bytemuck::cast_slice(elements)))
    }

    /// Copies all of the tensors into the queue or none, and returns whether there was room.
    ///
    /// # Errors
    ///
    /// If one is larger than any that the program takes, or the queue could never hold so many.
    pub fn try_send_all(&mut self, tensors: &[Tensor]) -> Result<bool, Error> {
        self.send(tensors.len(), |index| (tensors[index].shape().element_type(), tensors[index].bytes()))
    }

    fn send<'a>(&mut self, count: usize, entry: impl Fn(usize) -> (ElementType, &'a [u8])) -> Result<bool, Error> {
        let queue = &self.0.0;
        if count > queue.capacity() {
            return Err(Error::argument(format!("the infeed holds {} buffers, not {count}", queue.capacity())));
        }
        let fill = |index, slot: &mut Slot| match entry(index) {
            (_, bytes) if bytes.len() > queue.slot_bytes() => {
                let (most, found) = (queue.slot_bytes(), bytes.len());
                Err(Error::argument(format!("the program's infeeds take at most {most} bytes, not {found}")))
            }
            (element, bytes) => {
                slot.fill(element, bytes);
                Ok(())
            }
        };
        // SAFETY: a queue has one handle, which is an infeed's producer, and this has it by `&mut`.
        let sent = unsafe { queue.push(count, fill) }?;
        if sent {
            queue.wake();
        }
        Ok(sent)
    }

    /// Whether the runner has been dropped, so that nothing more will be taken.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

/// Receives buffers from a device's outfeed thunks. It never blocks, locks or allocates, except to report an error.
#[derive(Debug)]
pub struct Outfeed(Host);

impl Outfeed {
    pub(crate) fn connect(device: &Device) -> Result<Self, Error> {
        Host::connect(Direction::Out, device).map(Self)
    }

    /// The element type and the number of elements of the next buffer, if there is one.
    pub fn peek(&self) -> Option<(ElementType, usize)> {
        // SAFETY: a queue has one handle, which is an outfeed's consumer, and it pops only through `&mut self`.
        unsafe { self.0.0.peek(0) }.map(|slot| (slot.element_type(), slot.bytes().len() / slot.element_type().size()))
    }

    /// Copies the next buffer out of the queue, and returns whether there was one. Predicates are viewed as `u8`.
    ///
    /// # Errors
    ///
    /// If it has another type or length. It then stays in the queue.
    pub fn try_receive<T: Element>(&mut self, elements: &mut [T]) -> Result<bool, Error> {
        let queue = &self.0.0;
        // SAFETY: this is the only consumer, and the slot is not used after the pop.
        let Some(slot) = (unsafe { queue.peek(0) }) else { return Ok(false) };
        let element = slot.element_type();
        if !is_viewed_as::<T>(element) || slot.bytes().len() != size_of_val(elements) {
            let (found, wanted) = (slot.bytes().len() / element.size(), elements.len());
            return Err(Error::argument(format!(
                "the outfeed holds {found} of {element}, not {wanted} of {}",
                T::TYPE
            )));
        }
        elements.copy_from_slice(bytemuck::cast_slice(slot.bytes()));
        // SAFETY: this is the only consumer, and has seen the slot.
        unsafe { queue.pop(1) };
        queue.wake();
        Ok(true)
    }

    /// Whether the runner has been dropped, so that nothing more will be added.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}
