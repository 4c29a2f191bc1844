//! Chooses and builds the routine for each computing step.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use thunkrt_kernels::Isa;

#[cfg(feature = "jit")]
use super::code_heap::CodeHeap;
use super::{Routine, library};
use crate::plan::{BufferId, Diagnostic, Nest, Plan, View, Work};
use crate::tensor::AllocationKind;

/// Where one of a routine's pointers points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub buffer: BufferId,
    pub byte_offset: usize,
}

/// A routine, with the addresses that it takes.
pub(crate) struct Linked {
    pub routine: Arc<dyn Routine>,
    pub addresses: Vec<Address>,
}

/// Links the steps of one plan. Nothing that it returns may run until [`Linker::finish`] has succeeded.
pub(crate) struct Linker<'plan> {
    plan: &'plan Plan,
    pub(super) isa: Isa,
    /// Repeated layers share their code, which saves compiling it and room in the instruction cache.
    nests: FxHashMap<Nest, Arc<dyn Routine>>,
    /// `None` if no code is to be generated.
    #[cfg(feature = "jit")]
    pub(super) code: Option<CodeHeap>,
}

impl<'plan> Linker<'plan> {
    /// `native` allows generated code, where the build and the system do too.
    pub(crate) fn new(plan: &'plan Plan, native: bool) -> Result<Self, Diagnostic> {
        #[cfg(not(feature = "jit"))]
        let _ = native;
        Ok(Self {
            plan,
            nests: FxHashMap::default(),
            isa: Isa::try_current().map_err(|error| Diagnostic::new(error.to_string()))?,
            #[cfg(feature = "jit")]
            code: native.then(CodeHeap::new).flatten(),
        })
    }

    /// Links a nest, a copy, a dot, a convolution, a sort, a top-k, an FFT or linear algebra.
    pub(crate) fn routine(&mut self, work: &Work) -> Result<Linked, Diagnostic> {
        let routine = match work {
            Work::Nest { nest, buffers } => {
                let addresses = buffers.iter().map(|&buffer| Address { buffer, byte_offset: 0 }).collect();
                return Ok(Linked { routine: self.nest(nest)?, addresses });
            }
            Work::Rows(rows) => return super::rows::link(rows, self),
            Work::Copy { source, target } => library::copy::link(self, source, target)?,
            Work::Dot(dot) => library::dot::link(self, dot)?,
            Work::Sort(sort) => library::sort::link(self, sort)?,
            Work::TopK(top) => library::sort::link_top_k(top)?,
            Work::Fft(fft) => library::fft::link(fft)?,
            Work::Linalg(linalg) => library::linalg::link(self, linalg)?,
            Work::Convolution(convolution) => library::convolution::link(self, convolution)?,
            _ => return Err(Diagnostic::new("this step is not a routine")),
        };
        let addresses =
            work.views().into_iter().map(|(view, _)| Address { buffer: view.buffer, byte_offset: view.span().start });
        Ok(Linked { routine, addresses: addresses.collect() })
    }

    pub(super) fn nest(&mut self, nest: &Nest) -> Result<Arc<dyn Routine>, Diagnostic> {
        if let Some(routine) = self.nests.get(nest) {
            return Ok(routine.clone());
        }
        let routine = super::nest::link(nest, self)?;
        self.nests.insert(nest.clone(), routine.clone());
        Ok(routine)
    }

    pub(super) fn plan(&self) -> &'plan Plan {
        self.plan
    }

    /// The bytes from a view's first element on, if they are constant.
    pub(super) fn constant(&self, view: &View) -> Option<&'plan [u8]> {
        let slice = self.plan.buffers[view.buffer.index()];
        match self.plan.allocations[slice.allocation()].kind() {
            AllocationKind::Constant(tensor) => tensor.bytes()[slice.offset()..].get(view.span()),
            _ => None,
        }
    }

    pub(crate) fn finish(self) -> Result<(), Diagnostic> {
        #[cfg(feature = "jit")]
        if let Some(code) = self.code {
            code.seal().map_err(|error| Diagnostic::new(format!("cannot make generated code executable: {error}")))?;
        }
        Ok(())
    }
}
