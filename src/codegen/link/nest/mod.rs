//! Turns a nest into a routine: cuts it into chunks, then gives each piece native code or the interpreter.

#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use super::Tiered;
use crate::codegen::interpreter::Interpreted;
use crate::codegen::native::{Function, Subject};
use crate::codegen::prepare::{Body, has_complex, prepare, split};
use crate::codegen::{Linker, Memory, Routine, Scratch, Stage, Tier};
use crate::diagnostic::Diagnostic;
use crate::plan::Nest;

/// Keeps counts of points from overflowing, and gives every axis a bit of a `u64`.
const MAX_POINTS: usize = usize::MAX >> 6;

/// The routine's buffers are the nest's slots, each pointing at the start of its buffer.
pub(super) fn link(nest: &Nest, linker: &mut Linker) -> Result<Tiered, Diagnostic> {
    if nest.points() > MAX_POINTS {
        return Err(Diagnostic::new(format!("a loop over {:?} points could never finish", nest.extents)));
    }
    let fuses = linker.code.fuses(linker.isa);
    let nest = prepare(nest, fuses);
    // The maths functions of vector code are written with fused multiply-adds.
    let native = !linker.code.is_none() && fuses && !has_complex(&nest);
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
    let is_generated = parts.iter().all(|part| matches!(part.kernel, PieceCode::Native(_)));
    let tier = if is_generated { Tier::Generated } else { Tier::Interpreted };
    Ok((Arc::new(NestRoutine { stages: split.stages, scratch, parts }), tier))
}

/// Runs a piece of a nest over a range of its first axis.
enum PieceCode {
    Interpreted(Box<dyn Interpreted>),
    Native(Function),
}

impl PieceCode {
    fn new(piece: &Nest, native: bool, linker: &mut Linker) -> Result<Self, Diagnostic> {
        let body = Body::new(piece, linker.isa);
        if native && let Some(placed) = linker.code.find(Subject::Piece(&body))? {
            linker.report.unnamed.push(placed.addresses());
            return Function::new(placed, linker, |_| None, None).map(Self::Native);
        }
        Ok(Self::Interpreted(linker.parts.interpreter()?(&body)))
    }

    fn scratch(&self) -> usize {
        match self {
            Self::Interpreted(program) => program.scratch(),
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
                Self::Native(function) => function.run_piece(chunks, memory),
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
