//! A stack of our own for the passes that recurse once for each level of a program's nesting.
//!
//! A caller's may be as small as musl's 128 KiB. Switching stacks keeps the work on the caller's thread, and costs a
//! mapping and the pages that are touched.

#![forbid(unsafe_code)]

use std::fmt;
use std::ops::{Deref, DerefMut};

/// Calls `work` on a stack that holds the deepest program. A call from inside another stays where it is.
#[cfg(feature = "tensor")]
pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    use std::cell::Cell;

    /// The deepest program takes a quarter of this in an unoptimised build. The rest is for the user's phases and
    /// libraries, which are called from here.
    const BYTES: usize = 8 << 20;

    thread_local!(static HAS_ROOM: Cell<bool> = const { Cell::new(false) });

    struct Leave;

    impl Drop for Leave {
        fn drop(&mut self) {
            HAS_ROOM.set(false);
        }
    }

    if HAS_ROOM.get() {
        return work();
    }
    // A destructor cannot report that the address space has run out, and most programs fit any stack.
    let Ok(stack) = corosensei::stack::DefaultStack::new(BYTES) else { return work() };
    HAS_ROOM.set(true);
    let _leave = Leave;
    corosensei::on_stack(stack, work)
}

/// Only tensor programs nest deeply.
#[cfg(not(feature = "tensor"))]
pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// A tree that the user's code may hold. It is cloned, printed and dropped [with room](with_room).
pub(crate) struct Deep<T>(Option<T>);

const PRESENT: &str = "the value is taken only as its holder ends";

impl<T> Deep<T> {
    pub(crate) fn new(tree: T) -> Self {
        Self(Some(tree))
    }

    #[cfg(feature = "tensor")]
    pub(crate) fn into_inner(mut self) -> T {
        self.0.take().expect(PRESENT)
    }
}

impl<T> Deref for Deep<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect(PRESENT)
    }
}

impl<T> DerefMut for Deep<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect(PRESENT)
    }
}

impl<T: Clone> Clone for Deep<T> {
    fn clone(&self) -> Self {
        with_room(|| Self(self.0.clone()))
    }
}

impl<T: fmt::Debug> fmt::Debug for Deep<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_room(|| T::fmt(self, f))
    }
}

impl<T> Drop for Deep<T> {
    fn drop(&mut self) {
        if self.0.is_some() {
            with_room(|| self.0 = None);
        }
    }
}
