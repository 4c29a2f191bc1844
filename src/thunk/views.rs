//! Safe views of the buffers that a thunk declared.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use super::{Buffer, Declaration};
use crate::sched::{RunError, RunErrorKind};
use crate::tensor::{Element, ElementType, Shape};

/// A thunk's part of a runner's pointer table.
#[derive(Clone, Copy)]
pub(crate) struct Pointers(pub *const *mut u8);

// SAFETY: the table is only read during a run, and the types that follow these pointers state their own rules.
unsafe impl Send for Pointers {}
// SAFETY: threads that share these only read the table, which nothing writes during a run.
unsafe impl Sync for Pointers {}

impl Pointers {
    /// The views of a whole declaration.
    ///
    /// # Safety
    ///
    /// The table was laid out for this declaration, which has passed its checks. For `'a`, nothing else writes what it
    /// reads or touches what it writes.
    pub(super) unsafe fn views<'a>(self, declaration: &'a Declaration) -> (Reads<'a>, Writes<'a>) {
        let reads = Reads { pointers: self, buffers: &declaration.reads, shadowed: &declaration.shadowed };
        let pointers = self.skip(declaration.reads.len());
        (reads, Writes { pointers, buffers: &declaration.writes, part: 0, parts: 1, exclusive: PhantomData })
    }

    pub(super) fn skip(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count))
    }
}

/// The buffers that a thunk reads, numbered as it declared them. Elements are in memory order.
#[derive(Clone, Copy)]
pub struct Reads<'a> {
    pointers: Pointers,
    buffers: &'a [Buffer],
    shadowed: &'a [bool],
}

impl<'a> Reads<'a> {
    /// The buffers, with their shapes and layouts.
    pub fn buffers(&self) -> &'a [Buffer] {
        self.buffers
    }

    /// The elements of a buffer. Predicates are viewed as `u8`.
    ///
    /// # Errors
    ///
    /// If there is no such buffer, its elements are not `T`, or it is also written.
    pub fn get<T: Element>(&self, index: usize) -> Result<&'a [T], RunError> {
        check_type::<T>("read", index, find("read", self.buffers, index)?.shape())?;
        self.bytes(index).map(bytemuck::cast_slice)
    }

    /// The bytes of a buffer.
    ///
    /// # Errors
    ///
    /// If there is no such buffer, or it is also written.
    pub fn bytes(&self, index: usize) -> Result<&'a [u8], RunError> {
        let size = find("read", self.buffers, index)?.slice().size();
        if self.shadowed[index] {
            return Err(invalid(format_args!("read {index} is also written, so it has only the mutable view")));
        }
        // SAFETY: the table has this entry, which points at `size` initialised bytes. No write of this thunk overlaps
        // them, and `Pointers::views` rules out everyone else's.
        Ok(unsafe { slice::from_raw_parts(*self.pointers.0.add(index), size) })
    }

    pub(super) fn is_shadowed(&self, index: usize) -> bool {
        self.shadowed[index]
    }
}

/// The buffers that a thunk writes, numbered as it declared them. Elements are in memory order.
///
/// In a chunk of a parallel loop or in a workgroup, each view is that chunk's share of the buffer.
pub struct Writes<'a> {
    pointers: Pointers,
    buffers: &'a [Buffer],
    part: usize,
    parts: usize,
    exclusive: PhantomData<&'a mut [u8]>,
}

impl<'a> Writes<'a> {
    /// The whole buffers, with their shapes and layouts.
    pub fn buffers(&self) -> &'a [Buffer] {
        self.buffers
    }

    /// The elements of a buffer. Predicates are viewed as `u8`.
    ///
    /// # Errors
    ///
    /// If there is no such buffer, or its elements are not `T`.
    pub fn get<T: Element>(&mut self, index: usize) -> Result<&mut [T], RunError> {
        check_type::<T>("write", index, find("write", self.buffers, index)?.shape())?;
        self.bytes(index).map(bytemuck::cast_slice_mut)
    }

    /// The bytes of a buffer.
    ///
    /// # Errors
    ///
    /// If there is no such buffer.
    pub fn bytes(&mut self, index: usize) -> Result<&mut [u8], RunError> {
        let range = self.range(index)?;
        let size = self.buffers[index].shape().element_type().size();
        // SAFETY: the table has this entry, and the range is within its buffer. No write overlaps another, or a read
        // that can be viewed, and the parts of a write are disjoint. `&mut self` rules out a second view of this part.
        Ok(unsafe {
            slice::from_raw_parts_mut((*self.pointers.0.add(index)).add(range.start * size), range.len() * size)
        })
    }

    /// Which elements of the whole buffer the view holds. Chunk `i` of `n` gets `len * i / n..len * (i + 1) / n`.
    ///
    /// # Errors
    ///
    /// If there is no such buffer.
    pub fn range(&self, index: usize) -> Result<Range<usize>, RunError> {
        Ok(share(find("write", self.buffers, index)?.shape().len(), self.part, self.parts))
    }

    /// The first `count` buffers and the rest, each numbered from 0, so that views of both can be held at once.
    pub fn split_at(&mut self, count: usize) -> (Writes<'_>, Writes<'_>) {
        let (first, rest) = self.buffers.split_at(count.min(self.buffers.len()));
        (
            Writes { buffers: first, ..*self },
            Writes { buffers: rest, pointers: self.pointers.skip(first.len()), ..*self },
        )
    }

    /// One of `parts` disjoint shares of whole buffers.
    ///
    /// # Safety
    ///
    /// `part < parts`. While the result lives, the only other views made from `self` are other parts of the same
    /// `parts`.
    pub(super) unsafe fn part(&self, part: usize, parts: usize) -> Writes<'_> {
        Writes { part, parts, ..*self }
    }
}

/// One of `parts` nearly equal, consecutive ranges that make up `0..len`.
pub(super) fn share(len: usize, part: usize, parts: usize) -> Range<usize> {
    if parts == 1 {
        return 0..len;
    }
    let boundary = |part: usize| match len.checked_mul(part) {
        Some(product) => product / parts,
        None => (len as u128 * part as u128 / parts as u128) as usize,
    };
    boundary(part)..boundary(part + 1)
}

pub(super) fn invalid(message: std::fmt::Arguments<'_>) -> RunError {
    RunError::formatted(message).with_kind(RunErrorKind::Invalid)
}

fn find<'a>(role: &str, buffers: &'a [Buffer], index: usize) -> Result<&'a Buffer, RunError> {
    buffers
        .get(index)
        .ok_or_else(|| invalid(format_args!("there is no {role} {index}: the thunk has {}", buffers.len())))
}

fn check_type<T: Element>(role: &str, index: usize, shape: &Shape) -> Result<(), RunError> {
    if !is_viewed_as::<T>(shape.element_type()) {
        return Err(invalid(format_args!("{role} {index} holds {}, not {}", shape.element_type(), T::TYPE)));
    }
    Ok(())
}

/// Whether `T` is the Rust type for these elements.
#[inline]
pub(crate) fn is_viewed_as<T: Element>(element: ElementType) -> bool {
    crate::tensor::is_viewed_as(element, T::TYPE)
}
