//! What a task declares, and the views that it is given in return.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use super::buffer::{BufferId, Table};
use crate::graph::{Access, ResourceUse};

/// One use of a buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) buffer: BufferId,
    /// The elements, or nothing for all of them.
    pub(super) range: Option<(usize, usize)>,
}

impl Part {
    /// Where the elements are, if the buffer is one of `table`'s and holds `T`s, and the range is in order.
    #[inline]
    fn resolve<T>(&self, table: &Table) -> *mut [T] {
        let memory = table.entry(self.buffer).memory.expect("a run starts with every buffer bound");
        let (start, end) =
            self.range.map_or((0, memory.len), |(start, end)| (start.min(memory.len), end.min(memory.len)));
        std::ptr::slice_from_raw_parts_mut(memory.as_slice::<T>().cast::<T>().wrapping_add(start), end - start)
    }
}

/// The uses of one task, which its graph may rewrite. It is public only to appear in the hidden methods of `Views`.
#[derive(Default)]
pub struct Declared<'a> {
    pub(super) buffers: Vec<(&'a mut Part, Access)>,
    pub(super) resources: Vec<ResourceUse>,
}

/// What a task uses, which decides both its place in the graph and the views that it is given.
///
/// | Declared | Given |
/// | --- | --- |
/// | [`Read<T>`] | `&[T]` |
/// | [`Write<T>`] | `&mut [T]` |
/// | [`ResourceUse`], `()` | `()` |
/// | a tuple of up to 8, an array or an `Option` of these | the same of their views |
/// | a `Vec` of these | a [`List`] of their views |
///
/// It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say how the task uses it",
    label = "call `.read()` or `.write()` on each buffer here",
    note = "a task declares `buffer.read()` to get a `&[T]`, and `buffer.write()` to get a `&mut [T]`",
    note = "several uses go in a tuple of up to 8, an array or a `Vec`, by value, and a task with none declares `()`"
)]
pub trait Views: Send + Sync + 'static {
    /// What the task is given.
    type Of<'a>;

    #[doc(hidden)]
    fn declare<'a>(&'a mut self, declared: &mut Declared<'a>);

    /// # Safety
    /// `table` is that of the graph that checked these uses, and the caller has the task's turn for `'a`. No other
    /// views of the task are in use.
    #[doc(hidden)]
    unsafe fn resolve<'a>(&'a self, table: &'a Table) -> Self::Of<'a>;
}

macro_rules! buffer_use {
    ($(#[$doc:meta])* $name:ident, $($mutable:ident)?) => {
        $(#[$doc])*
        pub struct $name<T> {
            pub(super) part: Part,
            element: PhantomData<fn(T) -> T>,
        }

        impl<T> $name<T> {
            pub(super) fn new(buffer: BufferId) -> Self {
                Self { part: Part { buffer, range: None }, element: PhantomData }
            }

            /// Uses only these elements of the buffer, so that it conflicts only with uses that overlap them. If a run
            /// is lent a slice that ends sooner, so does the view.
            #[must_use]
            pub fn range(mut self, range: Range<usize>) -> Self {
                self.part.range = Some((range.start, range.end));
                self
            }
        }

        impl<T: 'static> Views for $name<T> {
            type Of<'a> = &'a $($mutable)? [T];

            fn declare<'a>(&'a mut self, declared: &mut Declared<'a>) {
                declared.buffers.push((&mut self.part, Access::$name));
            }

            #[inline]
            unsafe fn resolve<'a>(&'a self, table: &'a Table) -> Self::Of<'a> {
                // SAFETY: the graph orders the task with each that conflicts with it, and has checked that none of its
                // writes overlaps another of its uses.
                unsafe { &$($mutable)? *self.part.resolve(table) }
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($name)).field(&self.part).finish()
            }
        }
    };
}

buffer_use!(
    /// A task's declaration that it reads a buffer.
    Read,
);
buffer_use!(
    /// A task's declaration that it writes a buffer, and may read it.
    Write,
    mut
);

impl Views for () {
    type Of<'a> = ();

    fn declare(&mut self, _: &mut Declared<'_>) {}

    #[inline]
    unsafe fn resolve(&self, _: &Table) {}
}

impl Views for ResourceUse {
    type Of<'a> = ();

    fn declare<'a>(&'a mut self, declared: &mut Declared<'a>) {
        declared.resources.push(*self);
    }

    #[inline]
    unsafe fn resolve(&self, _: &Table) {}
}

macro_rules! tuple_views {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[expect(non_snake_case, reason = "the fields are named after their types")]
        impl<$first: Views, $($rest: Views),*> Views for ($first, $($rest),*) {
            type Of<'a> = ($first::Of<'a>, $($rest::Of<'a>),*);

            fn declare<'a>(&'a mut self, declared: &mut Declared<'a>) {
                let ($first, $($rest),*) = self;
                $first.declare(declared);
                $($rest.declare(declared);)*
            }

            #[inline]
            unsafe fn resolve<'a>(&'a self, table: &'a Table) -> Self::Of<'a> {
                let ($first, $($rest),*) = self;
                // SAFETY: the graph checked the parts together, and each is resolved once during the task's turn.
                unsafe { ($first.resolve(table), $($rest.resolve(table)),*) }
            }
        }

        tuple_views!($($rest)*);
    };
}

tuple_views!(A B C D E F G H);

impl<V: Views, const N: usize> Views for [V; N] {
    type Of<'a> = [V::Of<'a>; N];

    fn declare<'a>(&'a mut self, declared: &mut Declared<'a>) {
        for part in self {
            part.declare(declared);
        }
    }

    unsafe fn resolve<'a>(&'a self, table: &'a Table) -> Self::Of<'a> {
        // SAFETY: the graph checked the parts together, and each is resolved once during the task's turn.
        self.each_ref().map(|part| unsafe { part.resolve(table) })
    }
}

impl<V: Views> Views for Option<V> {
    type Of<'a> = Option<V::Of<'a>>;

    fn declare<'a>(&'a mut self, declared: &mut Declared<'a>) {
        if let Some(part) = self {
            part.declare(declared);
        }
    }

    unsafe fn resolve<'a>(&'a self, table: &'a Table) -> Self::Of<'a> {
        // SAFETY: the part is all that was declared, and is resolved once during the task's turn.
        self.as_ref().map(|part| unsafe { part.resolve(table) })
    }
}

impl<V: Views> Views for Vec<V> {
    type Of<'a> = List<'a, V>;

    fn declare<'a>(&'a mut self, declared: &mut Declared<'a>) {
        for part in self {
            part.declare(declared);
        }
    }

    unsafe fn resolve<'a>(&'a self, table: &'a Table) -> Self::Of<'a> {
        List { parts: self, table }
    }
}

/// The views of a `Vec` of uses, in order. Each is made as it is reached, so that a run allocates nothing.
pub struct List<'a, V> {
    parts: &'a [V],
    table: &'a Table,
}

impl<V: Views> List<'_, V> {
    /// Goes over the remaining views without using them up.
    pub fn reborrow(&mut self) -> List<'_, V> {
        List { parts: self.parts, table: self.table }
    }
}

impl<'a, V: Views> Iterator for List<'a, V> {
    type Item = V::Of<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: the list stands for its parts' views, and gives each out once.
        self.parts.split_off_first().map(|part| unsafe { part.resolve(self.table) })
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.parts = self.parts.get(skipped..).unwrap_or_default();
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.parts.len(), Some(self.parts.len()))
    }
}

impl<V: Views> ExactSizeIterator for List<'_, V> {}

impl<V> fmt::Debug for List<'_, V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("List").field("len", &self.parts.len()).finish()
    }
}
