//! The host's ends of the infeed and outfeed queues.

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use super::Direction;
use super::queue::{End, FeedEntry, FeedQueue};
use crate::tensor::{Element, ElementType, Tensor};
use crate::thunk::Device;
use crate::thunk::views::is_viewed_as;
use crate::{Error, ErrorKind};

type HostEnd = End<Arc<FeedQueue>>;

impl HostEnd {
    fn connect(direction: Direction, device: &Device) -> Result<Self, Error> {
        let kind = direction.kind();
        let Some(queue) = device.queues.get(direction) else {
            return Err(Error::new(ErrorKind::NotFound, format!("the program has no {kind}")));
        };
        let taken = || Error::new(ErrorKind::Unavailable, format!("the {kind} of {device:?} already has a handle"));
        queue.host_end().ok_or_else(taken)
    }

    /// Whether the device, which is the queue's only other owner, is gone.
    fn is_closed(&self) -> bool {
        Arc::strong_count(self.queue()) == 1
    }
}

impl fmt::Debug for HostEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} entries", self.queue().len(), self.queue().capacity())
    }
}

/// Sends buffers to a device's infeed thunks. It never blocks, locks or allocates, except to report an error.
#[derive(Debug)]
pub struct Infeed(HostEnd);

impl Infeed {
    pub(crate) fn connect(device: &Device) -> Result<Self, Error> {
        HostEnd::connect(Direction::In, device).map(Self)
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

    /// Sends `count` buffers, of which `buffer` gives the type and the bytes.
    fn send<'a>(&mut self, count: usize, buffer: impl Fn(usize) -> (ElementType, &'a [u8])) -> Result<bool, Error> {
        let (capacity, most) = (self.0.queue().capacity(), self.0.queue().entry_bytes());
        if count > capacity {
            return Err(Error::argument(format!("the infeed holds {capacity} buffers, not {count}")));
        }
        let fill = |index, entry: &mut FeedEntry| {
            let (element, bytes) = buffer(index);
            if bytes.len() > most {
                let found = bytes.len();
                return Err(Error::argument(format!("the program's infeeds take at most {most} bytes, not {found}")));
            }
            entry.fill(element, bytes);
            Ok(())
        };
        let sent = self.0.push(count, fill)?;
        if sent {
            self.0.queue().wake();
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
pub struct Outfeed(HostEnd);

impl Outfeed {
    pub(crate) fn connect(device: &Device) -> Result<Self, Error> {
        HostEnd::connect(Direction::Out, device).map(Self)
    }

    /// The element type and the number of elements of the next buffer, if there is one.
    pub fn peek(&self) -> Option<(ElementType, usize)> {
        self.0.peek(0).map(|entry| (entry.element_type(), entry.element_count()))
    }

    /// Copies the next buffer out of the queue, and returns whether there was one. Predicates are viewed as `u8`.
    ///
    /// # Errors
    ///
    /// If it has another type or length. It then stays in the queue.
    pub fn try_receive<T: Element>(&mut self, elements: &mut [T]) -> Result<bool, Error> {
        let Some(entry) = self.0.peek(0) else { return Ok(false) };
        let element = entry.element_type();
        if !is_viewed_as::<T>(element) || entry.bytes().len() != size_of_val(elements) {
            let (found, wanted) = (entry.element_count(), elements.len());
            return Err(Error::argument(format!(
                "the outfeed holds {found} of {element}, not {wanted} of {}",
                T::TYPE
            )));
        }
        elements.copy_from_slice(bytemuck::cast_slice(entry.bytes()));
        self.0.pop(1);
        self.0.queue().wake();
        Ok(true)
    }

    /// Whether the runner has been dropped, so that nothing more will be added.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}
