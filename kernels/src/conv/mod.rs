//! Convolution, on the kernels of the matrix product.

mod depthwise;
mod dimensions;
mod general;
mod geometry;
mod phase;
mod staging;

use std::ops::Range;

pub use dimensions::ConvolutionDimensions;

use self::depthwise::Depthwise;
use self::geometry::Geometry;
use self::staging::Staging;
use crate::dot::matrix::RHS;
use crate::dot::micro::Catalogue;
use crate::dot::product::{Product, chunks_for};
use crate::dot::{Checked, Extents, slice_methods};
use crate::routine::{Memory, Routine, Scratch, Stage};
use crate::{Layout, ProductError, ProductOptions};

#[derive(Default)]
struct Plan {
    /// The copies that stand in for the input and the kernel. They are the first stage, if there are any.
    stagings: [Option<Staging>; 2],
    /// One for each phase. Their chunks, end to end, are the last stage.
    parts: Vec<Part>,
}

struct Part {
    /// The bytes by which each tensor's address moves.
    offsets: [isize; 4],
    work: Work,
}

enum Work {
    Product(Box<Product>),
    Depthwise(Box<Depthwise>),
}

impl Work {
    fn stage(&self) -> Stage {
        match self {
            Self::Product(product) => product.stage,
            Self::Depthwise(depthwise) => depthwise.stage,
        }
    }

    fn scratch(&self) -> usize {
        match self {
            Self::Product(product) => product.scratch(),
            Self::Depthwise(depthwise) => depthwise.scratch,
        }
    }
}

/// A convolution whose kernels, blocks and chunks have been chosen for its shapes. It can be shared between threads.
///
/// ```
/// use thunkrt_kernels::{Convolution, ConvolutionDimensions, ElementType, Layout, ProductOptions};
///
/// // One signal of one channel, and a filter that takes differences.
/// let [signal, filter] = [4, 2].map(|length| Layout::row_major(ElementType::F32, &[1, 1, length]));
/// let dimensions = ConvolutionDimensions::new(&[0, 1, 2], &[0, 1, 2], &[0, 1, 2]).padding(&[(1, 0)]);
/// let convolution = Convolution::new(&signal, &filter, &signal, &dimensions, &ProductOptions::new())?;
/// let mut output = [0.0f32; 4];
/// convolution.run(&[1.0f32, 4.0, 9.0, 16.0], &[-1.0f32, 1.0], &mut output, &mut convolution.workspace()?)?;
/// assert_eq!(output, [1.0, 3.0, 5.0, 7.0]);
/// # Ok::<(), thunkrt_kernels::ProductError>(())
/// ```
pub struct Convolution {
    extents: Extents,
    plan: Plan,
    stages: Vec<Stage>,
    scratch: Scratch,
}

impl Convolution {
    /// Plans a convolution of any rank. Types are as for [`Dot::new`](crate::Dot::new).
    ///
    /// The zeros of padding and dilation may be skipped, so an infinite weight need not turn them into NaN.
    ///
    /// # Errors
    ///
    /// If the dimensions or types disagree, the output's elements overlap, a size overflows, a constant does not fit
    /// its layout, or the CPU lacks the instruction set.
    pub fn new(
        input: &Layout,
        kernel: &Layout,
        output: &Layout,
        dimensions: &ConvolutionDimensions,
        options: &ProductOptions<'_>,
    ) -> Result<Self, ProductError> {
        let Checked { settings, extents, constants, .. } =
            options.check(["input", "kernel"], [input, kernel, output], Catalogue::ALL)?;
        let windows = dimensions.check([input, kernel, output]).map_err(ProductError::Shape)?;
        if output.is_empty() {
            return Ok(Self { extents, plan: Plan::default(), stages: Vec::new(), scratch: Scratch::default() });
        }
        let geometry =
            Geometry::new(dimensions, &windows, [input, kernel, options.bias.as_ref().unwrap_or(output), output])?;
        let kernel_sizes: Vec<_> = windows.iter().map(|window| window.kernel).collect();
        let plan = if let Some(kernel) = depthwise::choose(&geometry, &kernel_sizes, &settings) {
            depthwise::plan(kernel, &geometry, &kernel_sizes, &settings)
        } else {
            // SAFETY: the instruction set and the constant were checked.
            unsafe { general::plan(&geometry, &settings, constants[RHS]) }
        }?;

        let stagings = || plan.stagings.iter().flatten();
        let copying: f64 = stagings().map(Staging::nanoseconds).sum();
        let copy = stagings().next().map(|_| Stage { chunks: chunks_for(copying), nanoseconds: copying.ceil() as u64 });
        let work = plan.parts.iter().map(|part| part.work.stage()).reduce(|all, part| Stage {
            chunks: all.chunks + part.chunks,
            nanoseconds: all.nanoseconds.saturating_add(part.nanoseconds),
        });
        let scratch = Scratch {
            shared: stagings().map(|staging| staging.bytes).sum(),
            private: plan.parts.iter().map(|part| part.work.scratch()).max().unwrap_or(0),
        };
        Ok(Self { extents, stages: copy.into_iter().chain(work).collect(), plan, scratch })
    }
}

slice_methods!(Convolution, input, kernel);

/// The buffers are the input, the kernel, the bias if there is one, and the output.
#[doc(hidden)]
impl Routine for Convolution {
    fn stages(&self) -> &[Stage] {
        &self.stages
    }

    fn scratch(&self) -> Scratch {
        self.scratch
    }

    unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: Memory) {
        // SAFETY: the caller passes the buffers that were planned.
        let mut tensors = unsafe { self.extents.tensors(memory.buffers) };
        let copying = stage + 1 < self.stages.len();
        for (tensor, staging) in tensors.iter_mut().zip(&self.plan.stagings) {
            match staging {
                // SAFETY: the tensor is as planned, the shared space was sized for this copy, and no other thread has these chunks.
                Some(staging) if copying => unsafe {
                    staging.run(chunks.clone(), self.stages[stage].chunks, *tensor, memory.shared)
                },
                Some(staging) => *tensor = memory.shared.wrapping_add(staging.start),
                None => {}
            }
        }
        let mut first = 0;
        for part in if copying { &[] } else { self.plan.parts.as_slice() } {
            let end = first + part.work.stage().chunks;
            let own = chunks.start.clamp(first, end) - first..chunks.end.clamp(first, end) - first;
            let tensors = [0, 1, 2, 3].map(|tensor| tensors[tensor].wrapping_offset(part.offsets[tensor]));
            // SAFETY: the tensors are as planned, the stage before has finished the copies, and the parts write disjoint outputs.
            unsafe {
                match &part.work {
                    _ if own.is_empty() => {}
                    Work::Product(product) => product.run(own, tensors, memory.private),
                    Work::Depthwise(depthwise) => depthwise.run(own, tensors, memory.private),
                }
            }
            first = end;
        }
    }
}
