//! Matrix products, and all else that `dot_general` covers.
//!
//! From the outside in: `matrix` reduces any contraction to a batch of products, `strategy` picks a way to run one by its `cycles`,
//! `product` cuts the batch into chunks, `blocks` walks a chunk, `pack` moves what the kernels cannot use in place,
//! `strip` calls the kernels, and `micro` holds them.

mod blocks;
pub(crate) mod calls;
mod cycles;
pub(crate) mod epilogue;
mod error;
mod layout;
pub(crate) mod matrix;
pub(crate) mod micro;
mod options;
pub(crate) mod pack;
pub(crate) mod product;
mod slices;
mod split;
pub(crate) mod strategy;
pub(crate) mod strip;

use std::ops::Range;

pub use error::ProductError;
pub use layout::Layout;
pub use options::{Activation, ProductOptions};
pub(crate) use options::{Checked, Extents, Settings};
pub use slices::Workspace;
pub(crate) use slices::{Aligned, slice_methods};

use self::matrix::{Contraction, Dimension};
use self::micro::Catalogue;
use self::product::{Product, Shortcut};
use self::split::Split;
use crate::Element;
use crate::routine::{Memory, Routine, Scratch, Stage};

/// The bytes of a cache line.
pub(crate) const LINE: usize = 64;

/// Which dimensions of a product's operands are paired, as in `dot_general`.
///
/// The output's dimensions are the batch, then the left operand's other dimensions, then the right's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct DotDimensions {
    batch: Vec<[usize; 2]>,
    contracting: Vec<[usize; 2]>,
}

impl DotDimensions {
    /// Pairs nothing, which gives an outer product.
    pub fn new() -> Self {
        Self::default()
    }

    /// The product of two matrices.
    pub fn matmul() -> Self {
        Self::new().contract(1, 0)
    }

    /// Sums over a dimension of each operand.
    pub fn contract(mut self, lhs: usize, rhs: usize) -> Self {
        self.contracting.push([lhs, rhs]);
        self
    }

    /// Makes a separate product for each index of a dimension of each operand.
    pub fn batch(mut self, lhs: usize, rhs: usize) -> Self {
        self.batch.push([lhs, rhs]);
        self
    }

    /// The dimensions of one operand that are in no pair.
    fn free(&self, side: usize, operand: &Layout) -> Result<Vec<usize>, String> {
        let mut free: Vec<usize> = (0..operand.dims.len()).collect();
        for pair in self.batch.iter().chain(&self.contracting) {
            let (name, index) = (Dot::OPERANDS[side], pair[side]);
            match free.iter().position(|&dimension| dimension == index) {
                Some(position) => free.remove(position),
                None if index < operand.dims.len() => {
                    return Err(format!("dimension {index} of the {name} is paired twice"));
                }
                None => {
                    return Err(format!("the {name} has dimensions {:?}, and so no dimension {index}", operand.dims));
                }
            };
        }
        Ok(free)
    }
}

/// A product whose kernels, blocks and chunks have been chosen for its shapes. It can be shared between threads.
///
/// ```
/// use thunkrt_kernels::Dot;
///
/// let dot = Dot::matmul::<f32>(2, 2, 3)?;
/// let mut workspace = dot.workspace()?;
/// let (a, b) = ([1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], [1.0f32, 0.0, 0.0, 1.0, 1.0, 1.0]);
/// let mut c = [0.0f32; 4];
/// dot.run(&a, &b, &mut c, &mut workspace)?;
/// assert_eq!(c, [4.0, 5.0, 10.0, 11.0]);
/// # Ok::<(), thunkrt_kernels::ProductError>(())
/// ```
pub struct Dot {
    extents: Extents,
    plan: Plan,
    shortcut: Option<Shortcut>,
    scratch: Scratch,
}

enum Plan {
    /// The output has no elements.
    Empty,
    Whole(Box<Product>),
    Split(Box<Split>),
}

impl Dot {
    const OPERANDS: [&str; 2] = ["left operand", "right operand"];

    /// Plans the product of an `m × k` and a `k × n` matrix. All three matrices are dense and row-major.
    ///
    /// # Errors
    ///
    /// If a size overflows, or `THUNKRT_ISA` is wrong.
    pub fn matmul<T: Element>(m: usize, n: usize, k: usize) -> Result<Self, ProductError> {
        let [lhs, rhs, output] = [[m, k], [k, n], [m, n]].map(|dims| Layout::row_major(T::TYPE, &dims));
        Self::new(&lhs, &rhs, &output, &DotDimensions::matmul(), &ProductOptions::new())
    }

    /// Plans any product.
    ///
    /// The tensors are all integers or predicates, all real floats, or all complex, and none has wider elements than
    /// the output. An operand of 8-bit integers may also have an output of `f32`. Integers wrap,
    /// and 16-bit floats are summed in `f32`.
    ///
    /// # Errors
    ///
    /// If the dimensions or types disagree, the output's elements overlap, a size overflows, a constant does not fit
    /// its layout, or the CPU lacks the instruction set.
    pub fn new(
        lhs: &Layout,
        rhs: &Layout,
        output: &Layout,
        dimensions: &DotDimensions,
        options: &ProductOptions<'_>,
    ) -> Result<Self, ProductError> {
        Self::from_catalogue([lhs, rhs, output], dimensions, options, Catalogue::ALL)
    }

    /// As [`Self::new`], if every tensor is `f32`. A program that calls only this links the kernels of no other type.
    #[cfg(feature = "internals")]
    #[doc(hidden)]
    pub fn of_f32(
        lhs: &Layout,
        rhs: &Layout,
        output: &Layout,
        dimensions: &DotDimensions,
        options: &ProductOptions<'_>,
    ) -> Result<Self, ProductError> {
        if [lhs, rhs, output].into_iter().chain(&options.bias).any(|layout| layout.element != crate::ElementType::F32) {
            return Err(ProductError::Shape("a tensor of this product is not f32".into()));
        }
        Self::from_catalogue([lhs, rhs, output], dimensions, options, Catalogue::F32)
    }

    fn from_catalogue(
        layouts @ [lhs, rhs, output]: [&Layout; 3],
        dimensions: &DotDimensions,
        options: &ProductOptions<'_>,
        catalogue: &'static Catalogue,
    ) -> Result<Self, ProductError> {
        let Checked { settings, types, extents, constants } = options.check(Self::OPERANDS, layouts, catalogue)?;
        let rows = dimensions.free(0, lhs).map_err(ProductError::Shape)?;
        let columns = dimensions.free(1, rhs).map_err(ProductError::Shape)?;
        let mut pairs = dimensions.batch.iter().chain(&dimensions.contracting);
        if let Some(&[left, right]) = pairs.find(|&&[left, right]| lhs.dims[left] != rhs.dims[right]) {
            return Err(ProductError::Shape(format!(
                "dimension {left} of the left operand has size {}, but dimension {right} of the right has size {}",
                lhs.dims[left], rhs.dims[right]
            )));
        }

        let pair = |&[left, right]: &[usize; 2]| Dimension {
            size: lhs.dims[left],
            strides: [lhs.stride(left), rhs.stride(right), 0, 0],
        };
        let mut contraction = Contraction {
            batch: dimensions.batch.iter().map(pair).collect(),
            rows: rows.iter().map(|&at| Dimension { size: lhs.dims[at], strides: [lhs.stride(at), 0, 0, 0] }).collect(),
            columns: columns
                .iter()
                .map(|&at| Dimension { size: rhs.dims[at], strides: [0, rhs.stride(at), 0, 0] })
                .collect(),
            depth: dimensions.contracting.iter().map(pair).collect(),
            types,
        };
        let kept: Vec<_> =
            contraction.batch.iter_mut().chain(&mut contraction.rows).chain(&mut contraction.columns).collect();
        let expected: Vec<usize> = kept.iter().map(|dimension| dimension.size).collect();
        if expected != output.dims {
            let message = format!("the product has dimensions {expected:?}, but the output has {:?}", output.dims);
            return Err(ProductError::Shape(message));
        }
        for (index, dimension) in kept.into_iter().enumerate() {
            dimension.strides[matrix::BIAS] = options.bias.as_ref().map_or(0, |bias| bias.stride(index));
            dimension.strides[matrix::OUTPUT] = output.stride(index);
        }
        if output.is_empty() {
            return Ok(Self { extents, plan: Plan::Empty, scratch: Scratch::default(), shortcut: None });
        }
        // SAFETY: the instruction set and the constants were checked.
        if let Some(split) = unsafe { Split::new(&contraction, &settings, constants) }? {
            return Ok(Self { extents, scratch: split.scratch, plan: Plan::Split(Box::new(split)), shortcut: None });
        }
        // SAFETY: the CPU has the instruction set, and each constant was checked to hold its whole operand.
        let product = Box::new(unsafe { Product::new(contraction, &settings, constants) }?);
        let scratch = Scratch { shared: 0, private: product.scratch() };
        Ok(Self { extents, scratch, shortcut: product.shortcut(), plan: Plan::Whole(product) })
    }

    /// Out of line, so that the shortcut needs no stack frame.
    ///
    /// # Safety
    ///
    /// As for [`Routine::run_all`].
    #[inline(never)]
    unsafe fn run_plan(&self, buffers: *const *mut u8, shared: *mut u8, private: *mut u8) {
        // SAFETY: the buffers and the scratch spaces are as planned, this thread has every chunk, and the stages run in order.
        unsafe {
            if let Plan::Whole(product) = &self.plan {
                return product.run_all(self.extents.tensors(buffers), private);
            }
            for (index, stage) in self.stages().iter().enumerate() {
                Routine::run(self, index, 0..stage.chunks, Memory { buffers, shared, private });
            }
        }
    }
}

slice_methods!(Dot, lhs, rhs);

/// The buffers are the left operand, the right, the bias if there is one, and the output.
#[doc(hidden)]
impl Routine for Dot {
    fn stages(&self) -> &[Stage] {
        match &self.plan {
            Plan::Empty => &[],
            Plan::Whole(product) => std::slice::from_ref(&product.stage),
            Plan::Split(split) => &split.stages,
        }
    }

    #[inline]
    fn scratch(&self) -> Scratch {
        self.scratch
    }

    unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: Memory) {
        // SAFETY: `Routine::run` provides the planned buffers and scratch spaces, and chunks that no other thread has.
        unsafe {
            let tensors = self.extents.tensors(memory.buffers);
            match &self.plan {
                Plan::Empty => {}
                Plan::Whole(product) => product.run(chunks, tensors, memory.private),
                Plan::Split(split) => split.run(stage, chunks, tensors, memory),
            }
        }
    }

    #[inline(always)]
    unsafe fn run_all(&self, memory: Memory) {
        // SAFETY: `Routine::run_all` provides the planned buffers and scratch spaces, and no other thread runs this product.
        unsafe {
            match &self.shortcut {
                Some(shortcut) => shortcut.run(memory.buffers),
                None => self.run_plan(memory.buffers, memory.shared, memory.private),
            }
        }
    }
}
