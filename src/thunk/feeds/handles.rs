//! The host's ends of the infeed and outfeed queues.

use std::fmt;
use std::sync::Arc;

use super::queue::{Queue, Slot};
use super::thunks::Direction;
use crate::tensor::{Element, ElementType, Tensor};
use crate::thunk::Device;
use crate::thunk::views::is_viewed_as;
use crate::{Error, ErrorKind};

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
