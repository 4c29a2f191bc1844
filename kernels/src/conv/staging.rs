//! Copies a tensor once into shared scratch space: padded with zeros, reordered, and in a type that the kernels take.

use std::ops::Range;

use crate::ElementType;
use crate::dot::micro::{Call, KernelFn, Strides};
use crate::dot::pack::moving_kernel;
use crate::dot::product::share;
use crate::dot::{LINE, ProductError, Settings};

/// One dimension of the source, and the indices wanted from it. Those outside `0..size` give zeros.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    pub size: usize,
    /// In bytes.
    pub stride: isize,
    pub wanted: Range<isize>,
}

impl Extent {
    pub fn whole(size: usize, stride: isize) -> Self {
        Self { size, stride, wanted: 0..size as isize }
    }

    pub fn is_padded(&self) -> bool {
        !self.wanted.is_empty() && (self.wanted.start < 0 || self.wanted.end > self.size as isize)
    }

    /// The part of `range`, which counts from the first wanted index, that lies in the source.
    fn inside(&self, range: Range<usize>) -> Range<usize> {
        let clamp = |index: isize| (index - self.wanted.start).clamp(range.start as isize, range.end as isize) as usize;
        clamp(0)..clamp(self.size as isize)
    }

    fn offset(&self, index: usize) -> isize {
        (self.wanted.start + index as isize).wrapping_mul(self.stride)
    }
}

pub(super) struct Staging {
    kernel: KernelFn,
    /// The copy is planes of rows of columns, dense and in that order.
    planes: Vec<Extent>,
    rows: Extent,
    columns: Extent,
    size: usize,
    /// The rows of all the planes.
    lines: usize,
    /// Where the copy starts in the shared scratch space.
    pub start: usize,
    /// The bytes that it takes there.
    pub bytes: usize,
    /// The strides of the copy, in the order of the extents given.
    pub strides: Vec<isize>,
}

impl Staging {
    /// The types are the source's and the copy's. `order` lists the extents as the copy stores them, outermost first.
    pub fn new(
        [element, copied]: [ElementType; 2],
        extents: &[Extent],
        order: &[usize],
        start: usize,
        settings: &Settings,
    ) -> Result<Self, ProductError> {
        let size = copied.size();
        let (mut strides, mut bytes) = (vec![0; extents.len()], size);
        let mut merged: Vec<Extent> = Vec::new();
        for &index in order.iter().rev() {
            let extent = &extents[index];
            strides[index] = bytes as isize;
            bytes = bytes
                .checked_mul(extent.wanted.len().max(1))
                .filter(|&bytes| bytes <= isize::MAX as usize >> 4)
                .ok_or(ProductError::TooLarge)?;
            match merged.last_mut() {
                _ if extent.wanted == (0..1) && extent.size > 0 => {}
                Some(inner)
                    if inner.wanted == (0..inner.size as isize)
                        && inner.stride.checked_mul(inner.wanted.end) == Some(extent.stride) =>
                {
                    let scale = |index: isize| index.checked_mul(inner.size as isize).ok_or(ProductError::TooLarge);
                    let (wanted, size) =
                        (scale(extent.wanted.start)?..scale(extent.wanted.end)?, scale(extent.size as isize)?);
                    (inner.wanted, inner.size) = (wanted, size as usize);
                }
                _ => merged.push(extent.clone()),
            }
        }
        let mut merged = merged.into_iter();
        let [columns, rows] = [(); 2].map(|()| merged.next().unwrap_or(Extent::whole(1, 0)));
        let planes: Vec<Extent> = merged.collect();
        let lines = planes.iter().chain([&rows]).map(|extent| extent.wanted.len()).product();
        let kernel = moving_kernel(element, copied, settings);
        Ok(Self { kernel, planes, rows, columns, size, lines, start, bytes: bytes.next_multiple_of(LINE), strides })
    }

    pub fn nanoseconds(&self) -> f64 {
        let straight = self.columns.stride == self.size as isize;
        self.bytes as f64 / if straight { 40.0 } else { 3.0 * self.size.min(4) as f64 } + 3.0 * self.lines as f64
    }

    /// Copies some of `parts` equal shares.
    ///
    /// # Safety
    ///
    /// `source` is the whole tensor, `shared` has room for the copy, and no other thread copies these shares.
    pub unsafe fn run(&self, taken: Range<usize>, parts: usize, source: *const u8, shared: *mut u8) {
        let (height, width) = (self.rows.wanted.len(), self.columns.wanted.len());
        let (row_bytes, columns) = (width * self.size, self.columns.inside(0..width));
        let Range { start: mut line, end } = share(self.lines, parts, taken);
        while line < end {
            let rows = line % height..height.min(line % height + end - line);
            let plane = shared.wrapping_add(self.start + (line - rows.start) * row_bytes);
            let at = |row: usize, column: usize| plane.wrapping_add(row * row_bytes + column * self.size);
            let origin = self.planes.iter().try_fold((0, line / height), |(offset, rest), extent| {
                let (index, rest) = (rest % extent.wanted.len(), rest / extent.wanted.len());
                (!extent.inside(index..index + 1).is_empty()).then(|| (offset + extent.offset(index), rest))
            });
            let copied = if origin.is_none() || columns.is_empty() {
                rows.end..rows.end
            } else {
                self.rows.inside(rows.clone())
            };
            // SAFETY: every write is to these rows of the copy, and every read is of indices inside the source.
            unsafe {
                at(rows.start, 0).write_bytes(0, (copied.start - rows.start) * row_bytes);
                at(copied.end, 0).write_bytes(0, (rows.end - copied.end) * row_bytes);
                for row in if columns.len() < width { copied.clone() } else { 0..0 } {
                    at(row, 0).write_bytes(0, columns.start * self.size);
                    at(row, columns.end).write_bytes(0, (width - columns.end) * self.size);
                }
                if let Some((offset, _)) = origin.filter(|_| !copied.is_empty()) {
                    let from =
                        source.offset(offset + self.rows.offset(copied.start) + self.columns.offset(columns.start));
                    let a = Strides { row: self.rows.stride, column: self.columns.stride };
                    let c = Strides { row: row_bytes as isize, column: self.size as isize };
                    let call = Call { rows: copied.len(), columns: columns.len(), a, c, ..Call::default() };
                    (self.kernel)(&call, from, from, at(copied.start, columns.start));
                }
            }
            line += rows.len();
        }
    }
}
