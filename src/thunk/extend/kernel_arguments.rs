//! The argument list of a kernel, with what a code generator may assume about each argument.

#![forbid(unsafe_code)]

use rustc_hash::FxHashMap;

use crate::Error;
use crate::tensor::{ALIGNMENT, Allocation, AllocationKind, Shape, Slice};
use crate::thunk::Buffer;
use crate::thunk::declaration::SliceUse;

/// The alignment of each kind of allocation, in bytes.
///
/// The default is what holds without any copy: 1 for inputs and outputs, which may be the caller's own slices, and 64
/// for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignments {
    port: usize,
    constant: usize,
    temporary: usize,
}

impl Alignments {
    /// The alignments of inputs and outputs, of constants, and of temporaries.
    ///
    /// # Errors
    ///
    /// If one is not a power of two.
    pub fn new(port: usize, constant: usize, temporary: usize) -> Result<Self, Error> {
        [port, constant, temporary].into_iter().try_for_each(check_alignment)?;
        Ok(Self { port, constant, temporary })
    }
}

impl Default for Alignments {
    fn default() -> Self {
        Self { port: 1, constant: ALIGNMENT, temporary: ALIGNMENT }
    }
}

pub(super) fn check_alignment(alignment: usize) -> Result<(), Error> {
    if !alignment.is_power_of_two() {
        return Err(Error::thunk(format!("an alignment must be a power of two, not {alignment}")));
    }
    Ok(())
}

/// Who provides an argument's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArgumentKind {
    /// It is a slice of one of the program's allocations.
    Managed,
    /// It is outside the program's allocations.
    Unmanaged,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelArgument {
    shape: Shape,
    buffer: Option<Buffer>,
    is_result: bool,
    alignment: usize,
    written: bool,
    aliased: bool,
    slice_index: Option<usize>,
}

impl KernelArgument {
    /// Who provides the memory.
    pub fn kind(&self) -> ArgumentKind {
        if self.buffer.is_some() { ArgumentKind::Managed } else { ArgumentKind::Unmanaged }
    }

    /// The element type and dimensions.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Where a managed argument is.
    pub fn slice(&self) -> Option<Slice> {
        self.buffer.as_ref().map(Buffer::slice)
    }

    /// The alignment that its allocation and its offset give. For an unmanaged argument it is 0 if scalar, else 1.
    pub fn alignment(&self) -> usize {
        self.alignment
    }

    /// Whether it is unmanaged, or the same slice as some result.
    pub fn written(&self) -> bool {
        self.written
    }

    /// Whether it is unmanaged, or overlaps a different slice while either of the two is written.
    pub fn aliased(&self) -> bool {
        self.aliased
    }

    /// The number of a managed argument's slice, counting distinct slices in order of first appearance.
    pub fn slice_index(&self) -> Option<usize> {
        self.slice_index
    }
}

/// The arguments of a kernel: operands, then results, then unmanaged ones, unless results have been interleaved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelArguments {
    arguments: Vec<KernelArgument>,
    interleaved: bool,
}

impl KernelArguments {
    /// Describes operands and results that lie in these allocations.
    ///
    /// # Errors
    ///
    /// If a buffer is not within its allocation.
    pub fn new(
        allocations: &[Allocation],
        alignments: Alignments,
        operands: &[Buffer],
        results: &[Buffer],
    ) -> Result<Self, Error> {
        let base = |slice: Slice| -> Result<usize, Error> {
            Ok(match (slice.size() != 0).then(|| allocation_of(allocations, slice)).transpose()? {
                Some(AllocationKind::Constant(_)) => alignments.constant,
                Some(AllocationKind::Temporary) => alignments.temporary,
                _ => alignments.port,
            })
        };
        let mut all = Self::unplaced(operands, results);
        for (argument, buffer) in all.arguments.iter_mut().zip(operands.iter().chain(results)) {
            // The largest power of two that divides both the allocation's alignment and the offset.
            argument.alignment = 1 << (base(buffer.slice())? | buffer.slice().offset()).trailing_zeros();
        }
        Ok(all)
    }

    /// Arguments in allocations that are not known yet, so that nothing is assumed of their alignment.
    pub(in crate::thunk) fn unplaced(operands: &[Buffer], results: &[Buffer]) -> Self {
        let describe = |(position, buffer): (usize, &Buffer)| KernelArgument {
            shape: buffer.shape().clone(),
            buffer: Some(buffer.clone()),
            is_result: position >= operands.len(),
            alignment: 1,
            written: false,
            aliased: false,
            slice_index: None,
        };
        let arguments = operands.iter().chain(results).enumerate().map(describe).collect();
        Self { arguments, interleaved: false }.analysed()
    }

    /// Appends arguments that lie outside the program's allocations.
    ///
    /// # Errors
    ///
    /// If the results have been interleaved.
    pub fn with_unmanaged(mut self, shapes: &[Shape]) -> Result<Self, Error> {
        if self.interleaved && !shapes.is_empty() {
            return Err(Error::thunk("unmanaged arguments cannot be combined with interleaved results"));
        }
        self.arguments.extend(shapes.iter().map(|shape| KernelArgument {
            shape: shape.clone(),
            buffer: None,
            is_result: false,
            alignment: usize::from(shape.rank() != 0),
            written: true,
            aliased: true,
            slice_index: None,
        }));
        Ok(self)
    }

    /// Moves each result to its position, with the operands filling the gaps in order. No positions changes nothing.
    ///
    /// # Errors
    ///
    /// Unless there is one position for each result, they ascend and are in range, and no argument is unmanaged.
    pub fn interleaved(self, positions: &[usize]) -> Result<Self, Error> {
        if positions.is_empty() {
            return Ok(self);
        }
        if self.iter().any(|argument| argument.buffer.is_none()) {
            return Err(Error::thunk("interleaved results cannot be combined with unmanaged arguments"));
        }
        let total = self.len();
        let (results, mut arguments): (Vec<_>, Vec<_>) = self.arguments.into_iter().partition(|one| one.is_result);
        if let Some(position) = positions.iter().find(|&&position| position >= total) {
            return Err(Error::thunk(format!("result position {position} is out of range for {total} arguments")));
        }
        if positions.len() != results.len() || !positions.is_sorted_by(|a, b| a < b) {
            let count = results.len();
            return Err(Error::thunk(format!("{count} results need as many ascending positions, not {positions:?}")));
        }
        for (&position, result) in positions.iter().zip(results) {
            arguments.insert(position, result);
        }
        Ok(Self { arguments, interleaved: true }.analysed())
    }

    /// The slice of each argument, if it is managed.
    pub fn slices(&self) -> impl Iterator<Item = Option<Slice>> {
        self.iter().map(KernelArgument::slice)
    }

    /// The shape of each argument.
    pub fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.iter().map(KernelArgument::shape)
    }

    /// Whether each argument is written.
    pub fn output_flags(&self) -> impl Iterator<Item = bool> {
        self.iter().map(KernelArgument::written)
    }

    /// The kind of each argument.
    pub fn kinds(&self) -> impl Iterator<Item = ArgumentKind> {
        self.iter().map(KernelArgument::kind)
    }

    /// The managed operands or results, in order.
    pub(in crate::thunk) fn buffers(&self, results: bool) -> Vec<Buffer> {
        self.iter().filter(|argument| argument.is_result == results).filter_map(|one| one.buffer.clone()).collect()
    }

    pub(in crate::thunk) fn slice_uses(&self) -> impl Iterator<Item = SliceUse> {
        self.iter().filter_map(|argument| {
            let buffer = argument.buffer.as_ref()?;
            let alignment = argument.alignment.max(buffer.alignment());
            Some(SliceUse { slice: buffer.slice(), writes: argument.written, alignment })
        })
    }

    /// Raises the alignment of every managed argument to a promise that building the executable will check.
    pub(super) fn aligned_to(mut self, alignment: usize) -> Self {
        for argument in self.arguments.iter_mut().filter(|argument| argument.buffer.is_some()) {
            argument.alignment = argument.alignment.max(alignment);
        }
        self
    }

    /// Works out `slice_index`, `written` and `aliased` for the managed arguments.
    fn analysed(mut self) -> Self {
        // Each distinct slice, with whether any result is that slice.
        let (mut numbers, mut distinct) = (FxHashMap::default(), Vec::new());
        for argument in &mut self.arguments {
            let Some(slice) = argument.slice() else { continue };
            let number = *numbers.entry(slice).or_insert_with(|| {
                distinct.push((slice, false));
                distinct.len() - 1
            });
            distinct[number].1 |= argument.is_result;
            argument.slice_index = Some(number);
        }

        // In order of their starts, the slices that overlap one come straight after it.
        let mut by_start: Vec<usize> = (0..distinct.len()).filter(|&number| distinct[number].0.size() != 0).collect();
        by_start.sort_unstable_by_key(|&number| (distinct[number].0.allocation(), distinct[number].0.offset()));
        let mut aliased = vec![false; distinct.len()];
        // Of the slices that start earlier, one overlaps a slice if the one that ends last does. Of those that start
        // later, one does if the first does. Each sweep keeps that candidate among all slices, and among written ones.
        let end = |slice: Slice| (slice.allocation(), slice.offset().saturating_add(slice.size()));
        let (mut any, mut written) = (Slice::default(), Slice::default());
        for &number in &by_start {
            let (slice, is_written) = distinct[number];
            aliased[number] = slice.overlaps(if is_written { any } else { written });
            any = std::cmp::max_by_key(any, slice, |&slice| end(slice));
            if is_written {
                written = std::cmp::max_by_key(written, slice, |&slice| end(slice));
            }
        }
        (any, written) = (Slice::default(), Slice::default());
        for &number in by_start.iter().rev() {
            let (slice, is_written) = distinct[number];
            aliased[number] |= slice.overlaps(if is_written { any } else { written });
            any = slice;
            if is_written {
                written = slice;
            }
        }

        for argument in &mut self.arguments {
            if let Some(number) = argument.slice_index {
                (argument.written, argument.aliased) = (distinct[number].1, aliased[number]);
            }
        }
        self
    }
}

impl std::ops::Deref for KernelArguments {
    type Target = [KernelArgument];

    fn deref(&self) -> &[KernelArgument] {
        &self.arguments
    }
}

/// The kind of the allocation that holds all of a slice.
pub(crate) fn allocation_of(allocations: &[Allocation], slice: Slice) -> Result<&AllocationKind, Error> {
    let (number, offset, size) = (slice.allocation(), slice.offset(), slice.size());
    let allocation = allocations.get(number).ok_or_else(|| {
        Error::thunk(format!("there is no allocation {number}: the program has {}", allocations.len()))
    })?;
    if offset.checked_add(size).is_none_or(|end| end > allocation.size()) {
        let whole = allocation.size();
        return Err(Error::thunk(format!(
            "{size} bytes at offset {offset} overrun allocation {number}, of {whole} bytes"
        )));
    }
    Ok(allocation.kind())
}
