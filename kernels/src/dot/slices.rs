//! Runs a planned product or convolution on slices, with no `unsafe` for the caller.

use bytemuck::{Pod, Zeroable};

use super::options::Extents;
use super::{LINE, ProductError};
use crate::Element;
use crate::routine::{Memory, Routine, Scratch};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; LINE]);

/// Bytes that start a cache line.
#[derive(Clone)]
pub(crate) struct Aligned(Vec<Line>);

impl Aligned {
    /// Returns `None` if the memory cannot be had.
    pub fn zeroed(bytes: usize) -> Option<Self> {
        let mut lines = Vec::new();
        lines.try_reserve_exact(bytes.div_ceil(LINE)).ok()?;
        lines.resize(bytes.div_ceil(LINE), Line::zeroed());
        Some(Self(lines))
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    /// For reading only.
    #[inline]
    pub fn address(&self) -> *mut u8 {
        self.0.as_ptr().cast_mut().cast()
    }
}

/// The scratch space of a run. Make one for each thread that runs a plan, and keep it, so that runs never allocate.
#[derive(Clone)]
pub struct Workspace {
    shared: Aligned,
    private: Aligned,
}

impl Workspace {
    pub(crate) fn new(scratch: Scratch) -> Result<Self, ProductError> {
        let zeroed = |bytes| Aligned::zeroed(bytes).ok_or(ProductError::TooLarge);
        Ok(Self { shared: zeroed(scratch.shared)?, private: zeroed(scratch.private)? })
    }
}

impl std::fmt::Debug for Workspace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Workspace").field("bytes", &((self.shared.0.len() + self.private.0.len()) * LINE)).finish()
    }
}

impl Extents {
    /// Picks the operands, the bias and the output from a routine's buffers.
    ///
    /// # Safety
    ///
    /// There is a buffer for each tensor that was planned.
    #[inline(always)]
    pub(crate) unsafe fn tensors(&self, buffers: *const *mut u8) -> [*mut u8; 4] {
        // SAFETY: there are three pointers, and a fourth with a bias. Without one, the output stands in for it and is not read.
        unsafe { [*buffers, *buffers.add(1), *buffers.add(2), *buffers.add(2 + usize::from(self.bias.is_some()))] }
    }

    /// Checks the slices, and runs `routine` on them. `D` is only used if there is a bias.
    ///
    /// # Safety
    ///
    /// `routine` was planned for these extents.
    #[inline(always)]
    pub(crate) unsafe fn run<A: Element, B: Element, D: Element, C: Element>(
        &self,
        routine: &impl Routine,
        (lhs, rhs): (&[A], &[B]),
        bias: Option<&[D]>,
        output: &mut [C],
        workspace: &mut Workspace,
    ) -> Result<(), ProductError> {
        self.operands[0].check(A::TYPE, lhs.len())?;
        self.operands[1].check(B::TYPE, rhs.len())?;
        self.output.check(C::TYPE, output.len())?;
        let output = output.as_mut_ptr().cast::<u8>();
        let third = match (bias, &self.bias) {
            (Some(bias), Some(extent)) => {
                extent.check(D::TYPE, bias.len()).map(|()| bias.as_ptr().cast_mut().cast())?
            }
            (None, None) => output,
            _ => return Err(ProductError::Bias),
        };
        let (shared, private) = (workspace.shared.bytes_mut(), workspace.private.bytes_mut());
        let scratch = routine.scratch();
        if shared.len() < scratch.shared || private.len() < scratch.private {
            return Err(ProductError::Workspace);
        }
        let buffers = [lhs.as_ptr().cast_mut().cast(), rhs.as_ptr().cast_mut().cast(), third, output];
        let memory = Memory { buffers: buffers.as_ptr(), shared: shared.as_mut_ptr(), private: private.as_mut_ptr() };
        // SAFETY: every slice and both scratch spaces were checked, and only the borrowed output is written.
        unsafe { routine.run_all(memory) };
        Ok(())
    }
}

/// Gives a plan that has a field `extents` its safe methods, with its operands named.
macro_rules! slice_methods {
    ($plan:ty, $lhs:ident, $rhs:ident) => {
        impl $plan {
            /// Allocates the scratch space that a run needs.
            ///
            /// # Errors
            ///
            /// If the memory cannot be had.
            pub fn workspace(&self) -> Result<$crate::Workspace, ProductError> {
                $crate::Workspace::new(self.scratch())
            }

            /// Computes the output on this thread, without allocating. It writes nothing between strided elements.
            ///
            /// # Errors
            ///
            /// If a slice has the wrong type or is too short, the workspace is too small, or the plan has a bias.
            /// The output is then as it was.
            #[inline]
            pub fn run<A: $crate::Element, B: $crate::Element, C: $crate::Element>(
                &self,
                $lhs: &[A],
                $rhs: &[B],
                output: &mut [C],
                workspace: &mut $crate::Workspace,
            ) -> Result<(), ProductError> {
                // SAFETY: the extents are this plan's.
                unsafe { self.extents.run(self, ($lhs, $rhs), None::<&[C]>, output, workspace) }
            }

            /// Like [`Self::run`], for a plan with a bias.
            ///
            /// # Errors
            ///
            /// If a slice has the wrong type or is too short, the workspace is too small, or the plan has no bias.
            #[inline]
            pub fn run_with_bias<A: $crate::Element, B: $crate::Element, D: $crate::Element, C: $crate::Element>(
                &self,
                $lhs: &[A],
                $rhs: &[B],
                bias: &[D],
                output: &mut [C],
                workspace: &mut $crate::Workspace,
            ) -> Result<(), ProductError> {
                // SAFETY: the extents are this plan's.
                unsafe { self.extents.run(self, ($lhs, $rhs), Some(bias), output, workspace) }
            }
        }

        impl std::fmt::Debug for $plan {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($plan)).field("stages", &self.stages()).finish_non_exhaustive()
            }
        }
    };
}

pub(crate) use slice_methods;
