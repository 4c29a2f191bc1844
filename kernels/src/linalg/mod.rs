//! Batched dense linear algebra, with LAPACK's conventions and `info` results.
//!
//! Every buffer is dense and row-major, with the batch outermost, and operands are left as they were. Each of
//! [`Planner`]'s methods lists its buffers as `operands -> results`. Positions and `info` are `i32`, counted from 1.
//!
//! There are four ways to run a routine. Tiny real matrices have unrolled kernels, batches of small ones go in `lanes`,
//! and larger ones are `blocked`. The plain loops beside each method serve every other case, and all complex matrices.

/// Evaluates an expression with `$T` as the planner's element type.
macro_rules! by_type {
    ($planner:expr, $T:ident => $body:expr) => {
        by_type!(@arms $planner, $T, $body, F32 f32, F64 f64, C64 num_complex::Complex32, C128 num_complex::Complex64)
    };
    (@arms $planner:expr, $T:ident, $body:expr, $($tag:ident $type:ty),*) => {
        match $planner.element {
            $(crate::ElementType::$tag => {
                type $T = $type;
                $body
            })*
            _ => unreachable!("`Planner::new` takes no other type"),
        }
    };
}

/// Calls a method that is generic over the planner's element type, which is real.
macro_rules! by_real {
    ($planner:ident.$method:ident $arguments:tt) => {
        match $planner.element {
            crate::ElementType::F32 => $planner.$method::<f32> $arguments,
            _ => $planner.$method::<f64> $arguments,
        }
    };
}

/// `Some(planner.method::<T, N>(..))` if the elements are real and the order is small, for a kernel that is unrolled
/// whole and works in registers.
macro_rules! by_small_order {
    ($planner:ident.$method:ident $arguments:tt, $order:expr) => {
        by_small_order!(@arms $planner.$method $arguments, $order, 1 2 3 4 5 6 7 8)
    };
    (@arms $planner:ident.$method:ident $arguments:tt, $order:expr, $($n:literal)*) => {
        match ($planner.element, $order) {
            $((crate::ElementType::F32, $n) => Some($planner.$method::<f32, $n> $arguments),
            (crate::ElementType::F64, $n) => Some($planner.$method::<f64, $n> $arguments),)*
            _ => None,
        }
    };
}

/// A loop up to a small order that is certain to be unrolled, so that the loops inside it have constant bounds.
macro_rules! unrolled {
    (for $index:ident in 0..$order:ident $body:block) => {
        unrolled!(@steps $index, $order, $body, 0 1 2 3 4 5 6 7)
    };
    (@steps $index:ident, $order:ident, $body:block, $($step:literal)*) => {{
        $(if const { $step < $order } {
            let $index: usize = $step;
            $body
        })*
    }};
}

mod block;
mod blocked;
mod cholesky;
mod eig;
mod eigh;
mod field;
mod forms;
mod lanes;
mod loops;
mod lu;
mod matrix;
mod phases;
mod products;
mod qr;
mod reflector;
mod rotation;
mod schur;
mod svd;
mod triangular;
mod tridiagonal;
mod vectors;

use std::ops::Range;

use self::phases::Spread;
pub use self::triangular::Triangle;
use self::vectors::Vectors;
use crate::batch::{self, Batch, Pieces};
use crate::routine::{Memory, Routine, Scratch, Stage};
use crate::{ElementType, Isa};

/// Plans routines for a batch of matrices of one type. No buffer's size may overflow, nor any dimension an `i32`.
#[derive(Clone, Copy, Debug)]
pub struct Planner {
    element: ElementType,
    batch: usize,
    vectors: Vectors,
}

/// A planned routine.
pub struct Linalg(Way);

enum Way {
    /// Each job runs whole on one thread.
    Jobs {
        kernel: JobKernel,
        batch: Batch,
        private: usize,
    },
    Spread(Spread),
}

/// Given only jobs of the batch, with the memory that [`Routine::run`] demands.
type JobKernel = Box<dyn Fn(Job<'_>) + Send + Sync>;

/// One matrix of the batch.
#[derive(Clone, Copy)]
struct Job<'a> {
    memory: &'a Memory,
    index: usize,
}

impl Planner {
    /// `None` unless the type is `f32`, `f64` or complex.
    pub fn new(element: ElementType, batch: usize, isa: Isa) -> Option<Self> {
        let planner = Self { element, batch, vectors: Vectors::new(isa) };
        matches!(element.real(), ElementType::F32 | ElementType::F64).then_some(planner)
    }

    /// A job touches about `elements` elements, each in `depth` vectorised multiply-adds, and needs `private` bytes.
    fn routine(self, (elements, depth): (usize, usize), private: usize, kernel: JobKernel) -> Linalg {
        let bytes = self.element.size() * if self.element.is_complex() { 3 } else { 1 };
        let nanoseconds = (elements as u64).saturating_mul(64 + (depth * bytes) as u64) / 64;
        Linalg::of_jobs(self.batch, nanoseconds + 5, private, kernel)
    }

    /// Whether the elements are real, and the order is at least the one from which blocks repay their copies.
    fn suits_blocks(self, order: usize, least: usize) -> bool {
        !self.element.is_complex() && order >= least
    }
}

impl Linalg {
    fn of_jobs(jobs: usize, nanoseconds_each: u64, private: usize, kernel: JobKernel) -> Self {
        Self(Way::Jobs { kernel, batch: Batch::new(jobs, nanoseconds_each), private })
    }
}

impl<'a> Job<'a> {
    /// Where a buffer starts, for the whole batch.
    ///
    /// # Safety
    ///
    /// The routine documents the buffer.
    #[inline(always)]
    unsafe fn buffer<T>(self, buffer: usize) -> *mut T {
        // SAFETY: the table has an address for each buffer.
        unsafe { self.memory.buffers.add(buffer).read().cast() }
    }

    /// # Safety
    ///
    /// The routine documents `buffer` as an operand with `len` elements of `T` for each matrix.
    #[inline(always)]
    unsafe fn operand<T>(self, buffer: usize, len: usize) -> &'a [T] {
        // SAFETY: the job is one of the batch, and no result overlaps an operand.
        unsafe { batch::operand(*self.memory, buffer, self.index, len) }
    }

    /// # Safety
    ///
    /// Likewise for a result, which the kernel takes once.
    #[inline(always)]
    unsafe fn result<T>(self, buffer: usize, len: usize) -> &'a mut [T] {
        // SAFETY: the job is one of the batch, and this thread's.
        unsafe { batch::result(*self.memory, buffer, self.index, len) }
    }

    /// # Safety
    ///
    /// Likewise for an `info` result.
    #[inline(always)]
    unsafe fn info(self, buffer: usize) -> &'a mut i32 {
        // SAFETY: it is a result of one `i32`.
        unsafe { &mut self.result(buffer, 1)[0] }
    }

    /// # Safety
    ///
    /// The routine was planned with `bytes` of scratch space, which the kernel takes once.
    #[inline(always)]
    unsafe fn scratch(self, bytes: usize) -> Pieces<'a> {
        // SAFETY: the space is this thread's.
        unsafe { Pieces::private(*self.memory, bytes) }
    }
}

impl Routine for Linalg {
    fn stages(&self) -> &[Stage] {
        match &self.0 {
            Way::Jobs { batch, .. } => batch.stages(),
            Way::Spread(spread) => &spread.stages,
        }
    }

    fn scratch(&self) -> Scratch {
        match &self.0 {
            &Way::Jobs { private, .. } => Scratch { shared: 0, private },
            Way::Spread(spread) => spread.scratch,
        }
    }

    unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: Memory) {
        match &self.0 {
            Way::Jobs { kernel, batch, .. } => {
                batch.jobs_of(chunks).for_each(|index| kernel(Job { memory: &memory, index }))
            }
            // SAFETY: the conditions are the caller's.
            Way::Spread(spread) => unsafe { spread.run(stage, chunks, &memory) },
        }
    }

    unsafe fn run_all(&self, memory: Memory) {
        match &self.0 {
            Way::Jobs { kernel, batch: Batch { jobs: 1, .. }, .. } => kernel(Job { memory: &memory, index: 0 }),
            Way::Jobs { kernel, batch, .. } => (0..batch.jobs).for_each(|index| kernel(Job { memory: &memory, index })),
            Way::Spread(spread) => {
                for (index, stage) in spread.stages.iter().enumerate() {
                    // SAFETY: the caller vouches for the memory, and the stages run in order on one thread.
                    unsafe { spread.run(index, 0..stage.chunks, &memory) }
                }
            }
        }
    }
}
