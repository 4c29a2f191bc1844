//! Turns a nest into a routine: cuts it into chunks, then gives each piece to the x86 emitter or to the interpreter.

#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use crate::codegen::prepare::{Body, prepare, split};
#[cfg(all(feature = "jit", target_arch = "x86_64"))]
use crate::codegen::x86;
use crate::codegen::{Linker, Memory, Routine, Scratch, Stage, interpreter};
use crate::diagnostic::Diagnostic;
use crate::plan::Nest;

/// Keeps counts of points from overflowing, and gives every axis a bit of a `u64`.
const MAX_POINTS: usize = usize::MAX >> 6;

/// The routine's buffers are the nest's slots, each pointing at the start of its buffer.
pub(super) fn link(nest: &Nest, linker: &mut Linker) -> Result<Arc<dyn Routine>, Diagnostic> {
    if nest.points() > MAX_POINTS {
        return Err(Diagnostic::new(format!("a loop over {:?} points could never finish", nest.extents)));
    }
    let nest = prepare(nest, thunkrt_kernels::maths::has_fma(linker.isa));
    let native = can_be_native(&nest, linker);
    let split = split::split(&nest, native);
    let mut scratch = Scratch { shared: split.shared, private: 0 };
    let mut parts = Vec::new();
    for piece in &split.pieces {
        let kernel = PieceCode::new(&piece.nest, native, linker)?;
        scratch.private = scratch.private.max(kernel.scratch());
        parts.push(LinkedPiece {
            stage: piece.stage,
            chunks: piece.first..piece.first + piece.nest.extents[0],
            kernel,
        });
    }
    Ok(Arc::new(NestRoutine { stages: split.stages, scratch, parts }))
}

#[cfg(all(feature = "jit", target_arch = "x86_64"))]
fn can_be_native(prepared: &Nest, linker: &Linker) -> bool {
    linker.code.is_some() && x86::supports(linker.isa) && !crate::codegen::prepare::has_complex(prepared)
}

#[cfg(not(all(feature = "jit", target_arch = "x86_64")))]
fn can_be_native(_: &Nest, _: &Linker) -> bool {
    false
}

/// Runs a piece of a nest over a range of its first axis.
enum PieceCode {
    Interpreted(interpreter::TileProgram),
    #[cfg(all(feature = "jit", target_arch = "x86_64"))]
    Native(x86::VectorFunction),
}

impl PieceCode {
    #[cfg_attr(not(all(feature = "jit", target_arch = "x86_64")), expect(unused_variables))]
    fn new(piece: &Nest, native: bool, linker: &mut Linker) -> Result<Self, Diagnostic> {
        let body = Body::new(piece, linker.isa);
        #[cfg(all(feature = "jit", target_arch = "x86_64"))]
        if let Some(heap) = linker.code.as_mut().filter(|_| native) {
            let function = x86::VectorFunction::new(&body, heap)
                .map_err(|error| Diagnostic::new(format!("cannot generate code: {error}")))?;
            if let Some(function) = function {
                return Ok(Self::Native(function));
            }
        }
        Ok(Self::Interpreted(interpreter::TileProgram::new(&body)))
    }

    fn scratch(&self) -> usize {
        match self {
            Self::Interpreted(program) => program.scratch(),
            #[cfg(all(feature = "jit", target_arch = "x86_64"))]
            Self::Native(function) => function.scratch(),
        }
    }

    /// # Safety
    ///
    /// As for [`Routine::run`], and `chunks` is a range of the first axis that is not empty.
    #[inline]
    unsafe fn run(&self, chunks: Range<usize>, memory: Memory) {
        // SAFETY: the caller vouches for the memory and the range.
        unsafe {
            match self {
                Self::Interpreted(program) => program.run(chunks, memory),
                #[cfg(all(feature = "jit", target_arch = "x86_64"))]
                Self::Native(function) => function.run(chunks, memory),
            }
        }
    }
}

struct LinkedPiece {
    stage: usize,
    chunks: Range<usize>,
    kernel: PieceCode,
}

struct NestRoutine {
    stages: Vec<Stage>,
    scratch: Scratch,
    /// In the order of their stages.
    parts: Vec<LinkedPiece>,
}

impl Routine for NestRoutine {
    fn stages(&self) -> &[Stage] {
        &self.stages
    }

    fn scratch(&self) -> Scratch {
        self.scratch
    }

    unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: Memory) {
        for part in &self.parts {
            let (start, end) = (chunks.start.max(part.chunks.start), chunks.end.min(part.chunks.end));
            if part.stage == stage && start < end {
                // SAFETY: the caller vouches for the memory, and the range lies within the part's.
                unsafe { part.kernel.run(start - part.chunks.start..end - part.chunks.start, memory) }
            }
        }
    }

    unsafe fn run_all(&self, memory: Memory) {
        for part in &self.parts {
            // SAFETY: the caller vouches for the memory, and the parts are in order.
            unsafe { part.kernel.run(0..part.chunks.end - part.chunks.start, memory) }
        }
    }
}
