//! Chooses the generator for a piece of a nest or a region. What it makes depends on the subject and the target alone.

#![forbid(unsafe_code)]

use thunkrt_kernels::Isa;

use super::cranelift::{self, Machine};
use super::native::{Code, CodeTarget, Subject};
use super::prepare::Body;
use super::vector::ir::SEGMENT;
use super::vector::{self, Overlap};
use crate::diagnostic::Diagnostic;

/// `None` if the subject is better left to kernels and the interpreter, or is past a generator's limits.
pub(super) fn generate(subject: Subject<'_>, target: CodeTarget) -> Result<Option<Code>, Diagnostic> {
    match subject {
        Subject::Piece(body) => piece(body, target),
        Subject::Region(region, layout) => {
            Ok(Machine::of(target).and_then(|machine| cranelift::compile_region(machine, target.isa, region, layout)))
        }
    }
}

fn piece(body: &Body, target: CodeTarget) -> Result<Option<Code>, Diagnostic> {
    let widest = target.vector_bytes.min(target.isa.vector_bytes());
    #[cfg(any(target_arch = "x86_64", feature = "object"))]
    if widest > SEGMENT {
        let code = vector::build(body, &[32, 64][..widest / 32], Overlap::Full);
        let code = code.map(|code| super::x86::compile(&code)).transpose();
        return code.map_err(|error| Diagnostic::new(format!("cannot generate code: {error}")));
    }
    debug_assert!(widest == SEGMENT && target.isa != Isa::Portable);
    // Cranelift spills to the stack, of which a run may take only so much.
    let attempt =
        |overlap| cranelift::compile_vectors(Machine::of(target)?, &vector::build(body, &[SEGMENT], overlap)?);
    Ok(attempt(Overlap::Full).or_else(|| attempt(Overlap::None)))
}
