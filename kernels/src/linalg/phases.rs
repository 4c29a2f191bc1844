//! A decomposition as phases of independent parts, with the memory that they share.
//!
//! For a few large matrices each phase is a stage, whose parts threads share. Otherwise one job runs all the phases of a
//! matrix. The arithmetic is the same either way.

use std::marker::PhantomData;
use std::ops::Range;

use super::block::Block;
use super::field::Real;
use super::products::Products;
use super::{Job, Linalg, Planner, Way};
use crate::routine::{Memory, SCRATCH_ALIGNMENT, Scratch, Stage};

/// A batch of so many keeps threads busy with whole matrices.
const AMPLE_BATCH: usize = 8;

/// Each phase moves the matrix between cores, which costs a quicker decomposition more than sharing saves.
const SHARED_NANOSECONDS: u64 = 600_000;

#[derive(Clone, Copy)]
enum Home {
    Buffer(usize),
    /// At this offset in the space that belongs to the matrix, and lasts from phase to phase.
    Workspace(usize),
    /// At this offset in the space that belongs to a part while it runs.
    Private(usize),
}

/// Where a row-major matrix will be when the routine runs.
#[derive(Clone, Copy)]
pub(super) struct Site<R> {
    home: Home,
    rows: usize,
    columns: usize,
    /// The step between rows.
    stride: usize,
    transposed: bool,
    element: PhantomData<R>,
}

impl<R> Site<R> {
    /// One matrix of an operand or a result.
    pub fn buffer(buffer: usize, rows: usize, columns: usize) -> Self {
        Self { home: Home::Buffer(buffer), rows, columns, stride: columns, transposed: false, element: PhantomData }
    }

    pub fn transposed_if(self, transposed: bool) -> Self {
        Self { transposed: self.transposed != transposed, ..self }
    }

    pub fn first_columns(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    /// The rows and the columns.
    pub fn shape(self) -> (usize, usize) {
        if self.transposed { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }
}

/// One part of a phase, for one matrix of the batch.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub job: Job<'a>,
    pub index: usize,
    workspace: *mut u8,
}

impl Part<'_> {
    pub fn has_failed(self, info: usize) -> bool {
        // SAFETY: plans name their documented buffer, which no other part of a phase writes.
        unsafe { self.job.operand::<i32>(info, 1)[0] != 0 }
    }

    /// # Safety
    ///
    /// The site is a documented buffer, or was reserved by this routine's plan. No operand is written, and no element
    /// that one part of the phase writes is touched by another.
    #[inline]
    pub unsafe fn at<R: Real>(self, site: Site<R>) -> Block<R> {
        // SAFETY: the memory is as large as the plan asked, and outlives the part.
        unsafe {
            let start = match site.home {
                Home::Buffer(buffer) => self.job.buffer::<R>(buffer).add(self.job.index * site.rows * site.stride),
                Home::Workspace(offset) => self.workspace.add(offset).cast(),
                Home::Private(offset) => self.job.memory.private.add(offset).cast(),
            };
            Block::new(start, site.rows, site.stride).with_columns(0..site.columns).transposed_if(site.transposed)
        }
    }
}

struct Phase {
    parts: usize,
    nanoseconds: u64,
    run: Box<dyn Fn(Part<'_>) + Send + Sync>,
}

/// The phases of a routine that is being planned.
pub(super) struct Plan<R: Real> {
    pub products: Products<R>,
    batch: usize,
    phases: Vec<Phase>,
    workspace: usize,
    private: usize,
}

impl<R: Real> Plan<R> {
    pub fn new(planner: Planner) -> Self {
        Self {
            products: Products::new(planner.vectors),
            batch: planner.batch,
            phases: vec![],
            workspace: 0,
            private: 0,
        }
    }

    /// A matrix that lasts from phase to phase. It starts a cache line.
    pub fn reserve(&mut self, rows: usize, columns: usize) -> Site<R> {
        Site { home: Home::Workspace(grow::<R>(&mut self.workspace, rows, columns)), ..Site::buffer(0, rows, columns) }
    }

    /// A matrix that each part has to itself. It starts a cache line.
    pub fn reserve_private(&mut self, rows: usize, columns: usize) -> Site<R> {
        Site { home: Home::Private(grow::<R>(&mut self.private, rows, columns)), ..Site::buffer(0, rows, columns) }
    }

    /// The time of as many multiply-adds in products as the product of `sizes`.
    pub fn time(&self, sizes: [usize; 3]) -> u64 {
        let count = sizes.iter().fold(1, |count: u64, &size| count.saturating_mul(size as u64));
        count / (2 * self.products.loops.lanes as u64)
    }

    /// Adds a phase, unless it has no parts. The time is that of them all.
    pub fn phase(&mut self, parts: usize, nanoseconds: u64, run: impl Fn(Part<'_>) + Send + Sync + 'static) {
        if parts > 0 {
            self.phases.push(Phase { parts, nanoseconds: nanoseconds.saturating_add(100), run: Box::new(run) });
        }
    }

    /// Likewise, but the phase does nothing for a matrix whose `info` an earlier one has set. Only a phase of one part may.
    pub fn phase_unless_failed(
        &mut self,
        info: usize,
        parts: usize,
        nanoseconds: u64,
        run: impl Fn(Part<'_>) + Send + Sync + 'static,
    ) {
        self.phase(parts, nanoseconds, move |part| {
            if !part.has_failed(info) {
                run(part);
            }
        });
    }

    /// Adds a phase that fills the results of a matrix whose `info` is set with NaN.
    pub fn spoil_on_failure(&mut self, info: usize, results: Vec<Site<R>>) {
        self.phase(1, 0, move |part| {
            for &result in results.iter().filter(|_| part.has_failed(info)) {
                // SAFETY: there is no other part, and no other view.
                unsafe { part.at(result).elements() }.fill(R::nan());
            }
        });
    }

    pub fn finish(self) -> Linalg {
        schedule(self.phases, self.batch, self.workspace, self.private)
    }
}

/// Adds a matrix to a space, and returns its offset. A size that saturates can never be allocated.
fn grow<R>(space: &mut usize, rows: usize, columns: usize) -> usize {
    let bytes = rows.saturating_mul(columns).saturating_mul(size_of::<R>());
    let end = space.saturating_add(bytes).checked_next_multiple_of(SCRATCH_ALIGNMENT);
    std::mem::replace(space, end.unwrap_or(usize::MAX))
}

fn schedule(phases: Vec<Phase>, batch: usize, workspace: usize, private: usize) -> Linalg {
    let nanoseconds = phases.iter().map(|phase| phase.nanoseconds).fold(0, u64::saturating_add);
    let gains = phases.iter().any(|phase| phase.parts > 1) && (phases.len() == 1 || nanoseconds >= SHARED_NANOSECONDS);
    if gains && (1..AMPLE_BATCH).contains(&batch) {
        let stage = |phase: &Phase| Stage {
            chunks: batch * phase.parts,
            nanoseconds: phase.nanoseconds.saturating_mul(batch as u64),
        };
        let scratch = Scratch { shared: workspace.saturating_mul(batch), private };
        return Linalg(Way::Spread(Spread { stages: phases.iter().map(stage).collect(), phases, workspace, scratch }));
    }
    let kernel = move |job: Job<'_>| {
        let workspace = job.memory.private.wrapping_add(private);
        for phase in &phases {
            (0..phase.parts).for_each(|index| (phase.run)(Part { job, index, workspace }));
        }
    };
    Linalg::of_jobs(batch, nanoseconds, private.saturating_add(workspace), Box::new(kernel))
}

/// Phases as stages, with a chunk for each part of each matrix.
pub(super) struct Spread {
    pub stages: Vec<Stage>,
    pub scratch: Scratch,
    phases: Vec<Phase>,
    workspace: usize,
}

impl Spread {
    /// # Safety
    ///
    /// As for [`crate::routine::Routine::run`].
    pub unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: &Memory) {
        let Phase { parts, run, .. } = &self.phases[stage];
        for chunk in chunks {
            let job = Job { memory, index: chunk / parts };
            run(Part { job, index: chunk % parts, workspace: memory.shared.wrapping_add(job.index * self.workspace) });
        }
    }
}
