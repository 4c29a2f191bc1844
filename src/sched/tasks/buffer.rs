//! Typed buffers: their handles, and the table through which a run finds their memory.

#![forbid(unsafe_code)]

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::group::Trips;
use super::{Read, Write};
use crate::graph::Access;
use crate::sync::SharedPtr;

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
    #[diagnostic::on_unimplemented(
        message = "an input cannot be written",
        label = "use `.read()`, or declare the buffer with `graph.output`"
    )]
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

/// Where a buffer's elements are. They are `Send` and `Sync` in every buffer.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    start: SharedPtr<()>,
    pub(super) len: usize,
}

impl Memory {
    pub(super) fn of<T>(slice: NonNull<[T]>) -> Self {
        Self { start: SharedPtr(slice.cast()), len: slice.len() }
    }

    pub(super) fn as_slice<T>(self) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(self.start.0.cast().as_ptr(), self.len)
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

impl Description {
    /// What messages call it.
    pub(super) fn role(&self) -> &'static str {
        match self.lent {
            None => "buffer",
            Some(Access::Read) => "input",
            Some(Access::Write) => "output",
        }
    }
}

pub(super) struct BufferEntry {
    /// It is boxed to keep the entries small, since a run reads only their memory.
    pub(super) description: Box<Description>,
    /// Nothing for a buffer that has not been lent.
    pub(super) memory: Option<Memory>,
    /// The `Vec` that has the elements of one of the graph's own buffers. They are reached only through `memory`.
    owner: Option<Box<dyn Send + Sync>>,
}

impl BufferEntry {
    pub(super) fn lent<T: 'static, K: kind::Kind>(name: Arc<str>, capacity: usize) -> Self {
        let description = Description { name, element: (TypeId::of::<T>(), type_name::<T>()), capacity, lent: K::LENT };
        Self { description: Box::new(description), memory: None, owner: None }
    }

    pub(super) fn owned<T: Send + Sync + 'static>(name: Arc<str>, contents: Box<[T]>) -> Self {
        // Unlike a box, a `Vec` can be moved while pointers to its elements stay valid.
        let mut contents = contents.into_vec();
        let start = NonNull::new(contents.as_mut_ptr()).expect("a `Vec` is never at null");
        let memory = Some(Memory::of(NonNull::slice_from_raw_parts(start, contents.len())));
        let description = Self::lent::<T, kind::Owned>(name, contents.len()).description;
        Self { description, memory, owner: Some(Box::new(contents)) }
    }

    /// Exchanges the elements of two buffers of one type and length.
    pub(super) fn swap_contents(&mut self, other: &mut Self) {
        assert!(self.description == other.description);
        std::mem::swap(&mut self.memory, &mut other.memory);
        std::mem::swap(&mut self.owner, &mut other.owner);
    }
}

/// A graph's buffers, and all else that its tasks share. It is public only to appear in the hidden methods of `Views`.
pub struct Table {
    pub(super) owned: Vec<BufferEntry>,
    pub(super) lent: Vec<BufferEntry>,
    /// What the caller gave to the current run.
    pub(super) context: SharedPtr<()>,
    pub(super) trips: Trips,
}

impl Default for Table {
    fn default() -> Self {
        Self { owned: Vec::new(), lent: Vec::new(), context: SharedPtr::new(&()), trips: Trips::default() }
    }
}

impl Table {
    #[inline]
    pub(super) fn entry(&self, id: BufferId) -> &BufferEntry {
        // With an `if`, the compiler adds branches to the loop over alike tasks, and four instructions to each task.
        &std::hint::select_unpredictable(id.lent, &self.lent, &self.owned)[id.index]
    }
}
