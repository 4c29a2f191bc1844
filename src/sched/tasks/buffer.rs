//! Typed buffers: their handles, and the table through which a run finds their memory.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::{Read, Write};
use crate::graph::Access;
use crate::sched::berth::Lend;
use crate::sync::Guarded;

/// Whose memory a [`Buffer`] is.
pub mod kind {
    use crate::graph::Access;

    /// The graph's own, which keeps its contents from run to run.
    #[derive(Debug)]
    pub enum Owned {}
    /// The caller's, lent to each run to read.
    #[derive(Debug)]
    pub enum Input {}
    /// The caller's, lent to each run to read and write.
    #[derive(Debug)]
    pub enum Output {}

    pub(super) mod sealed {
        pub trait Sealed {
            /// How the caller lends it, if it does.
            const LENT: Option<crate::graph::Access>;
        }
    }

    /// One of the three kinds.
    pub trait Kind: sealed::Sealed {}
    /// A kind that tasks may write.
    pub trait Writable: Kind {}

    impl sealed::Sealed for Owned {
        const LENT: Option<Access> = None;
    }
    impl sealed::Sealed for Input {
        const LENT: Option<Access> = Some(Access::Read);
    }
    impl sealed::Sealed for Output {
        const LENT: Option<Access> = Some(Access::Write);
    }
    impl<K: sealed::Sealed> Kind for K {}
    impl Writable for Owned {}
    impl Writable for Output {}
}

/// Which buffer of which graph. Lent buffers are numbered apart, so that their numbers survive a hot swap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BufferId {
    pub(super) graph: u64,
    pub(super) lent: bool,
    pub(super) index: usize,
}

/// A handle to a buffer of `T`s in one graph.
pub struct Buffer<T, K = kind::Owned> {
    pub(super) id: BufferId,
    types: PhantomData<fn(T, K) -> T>,
}

/// A handle to a slice that the caller lends to each run to read.
pub type Input<T> = Buffer<T, kind::Input>;

/// A handle to a slice that the caller lends to each run to read and write.
pub type Output<T> = Buffer<T, kind::Output>;

impl<T, K: kind::Kind> Buffer<T, K> {
    /// The buffer must hold `T`s and be of kind `K`.
    pub(super) fn new(graph: u64, index: usize) -> Self {
        Self { id: BufferId { graph, lent: K::LENT.is_some(), index }, types: PhantomData }
    }

    /// Declares that a task reads the buffer. It is given a `&[T]`.
    pub fn read(self) -> Read<T> {
        Read::new(self.id)
    }

    /// Declares that a task writes the buffer. It is given a `&mut [T]`.
    pub fn write(self) -> Write<T>
    where
        K: kind::Writable,
    {
        Write::new(self.id)
    }
}

impl<T, K> Clone for Buffer<T, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, K> Copy for Buffer<T, K> {}

impl<T, K> fmt::Debug for Buffer<T, K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Buffer<{}>({})", type_name::<T>(), self.id.index)
    }
}

/// Where a buffer's elements are.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    pub(super) start: NonNull<()>,
    pub(super) len: usize,
}

// SAFETY: the elements of every buffer are `Send + Sync`.
unsafe impl Send for Memory {}

impl Memory {
    pub(super) fn of<T>(slice: NonNull<[T]>) -> Self {
        Self { start: slice.cast(), len: slice.len() }
    }

    pub(super) fn as_slice<T>(self) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(self.start.cast().as_ptr(), self.len)
    }
}

/// What does not change about a buffer.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Description {
    pub(super) name: Arc<str>,
    pub(super) element: (TypeId, &'static str),
    /// Its length, or the most that may be lent.
    pub(super) capacity: usize,
    pub(super) lent: Option<Access>,
}

pub(super) struct Entry {
    pub(super) description: Description,
    /// Nothing for a buffer that has not been lent. It changes only between runs.
    pub(super) memory: Guarded<Option<Memory>>,
    free: Option<unsafe fn(Memory)>,
}

impl Entry {
    pub(super) fn lent<T: 'static, K: kind::Kind>(name: Arc<str>, capacity: usize) -> Self {
        let description = Description { name, element: (TypeId::of::<T>(), type_name::<T>()), capacity, lent: K::LENT };
        Self { description, memory: Guarded::new(None), free: None }
    }

    pub(super) fn owned<T: 'static>(name: Arc<str>, contents: Box<[T]>) -> Self {
        let mut entry = Self::lent::<T, kind::Owned>(name, contents.len());
        entry.memory = Guarded::new(Some(Memory::of(NonNull::from(Box::leak(contents)))));
        // SAFETY: it is called once, on memory from a box of this type.
        entry.free = Some(|memory| drop(unsafe { Box::from_raw(memory.as_slice::<T>()) }));
        entry
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // SAFETY: we have exclusive access, and a hot swap exchanges memory only between owned entries of one type.
        unsafe {
            if let (Some(free), Some(memory)) = (self.free, self.memory.get()) {
                free(memory);
            }
        }
    }
}

/// A graph's buffers. It is public only to appear in the hidden methods of `Views`.
pub struct Table {
    pub(super) owned: Vec<Entry>,
    pub(super) lent: Vec<Entry>,
    /// What the caller gave to the current run. The box lets the compiler see that the fields above do not change.
    pub(super) context: Box<Guarded<Lend<()>>>,
}

impl Default for Table {
    fn default() -> Self {
        Self { owned: Vec::new(), lent: Vec::new(), context: Box::new(Guarded::new(Lend(std::ptr::null()))) }
    }
}

impl Table {
    #[inline]
    pub(super) fn entry(&self, id: BufferId) -> &Entry {
        &(if id.lent { &self.lent } else { &self.owned })[id.index]
    }
}
