//! Chooses and builds the routine for each computing step.

pub(super) mod callees;
pub(super) mod journal;
mod library;
mod nest;
#[cfg(feature = "compiler")]
pub(super) mod once;
pub(super) mod parts;
#[cfg(feature = "object")]
pub(super) mod record;
pub(super) mod region;
pub(super) mod report;
mod rows;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use thunkrt_kernels::Isa;

use self::parts::Parts;
use self::report::{Report, Tier};
use super::{CodeSource, Routine};
use crate::diagnostic::Diagnostic;
use crate::plan::{BufferId, BufferTable, Dot, Nest, Step, View, Work};
use crate::tensor::AllocationKind;

/// Where one of a routine's pointers points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub buffer: BufferId,
    pub byte_offset: usize,
}

/// A routine, with the addresses that it takes.
pub(crate) struct LinkedRoutine {
    pub routine: Arc<dyn Routine>,
    pub addresses: Vec<Address>,
}

/// A routine, and what does its work.
type Tiered = (Arc<dyn Routine>, Tier);

/// The addresses that the routine of some work takes.
pub(super) fn addresses(work: &Work) -> Vec<Address> {
    let slots = work.nests().flat_map(|(_, buffers)| buffers).map(|&buffer| Address { buffer, byte_offset: 0 });
    let views =
        work.views().into_iter().map(|(view, _)| Address { buffer: view.buffer, byte_offset: view.span().start });
    slots.chain(views).collect()
}

/// The instruction set of this process's kernels.
pub(crate) fn current_isa() -> Result<Isa, Diagnostic> {
    Isa::try_current().map_err(|error| Diagnostic::new(error.to_string()))
}

/// Links the steps of one plan. Nothing that it returns may run until [`Linker::finish`] has succeeded.
pub(crate) struct Linker<'plan> {
    table: BufferTable<'plan>,
    pub(super) isa: Isa,
    /// Whether the routines will run often enough to repay packing their constants ahead.
    packs_constants: bool,
    /// Repeated layers share their code, which saves compiling it and room in the instruction cache.
    nests: FxHashMap<Nest, Tiered>,
    /// They share their products' plans too, which spares the data cache.
    dots: FxHashMap<Dot, Arc<dyn Routine>>,
    code: CodeSource,
    pub(super) parts: Parts,
    /// Whether regions note the step that they are at.
    pub marks_steps: bool,
    report: Report,
}

impl<'plan> Linker<'plan> {
    /// A linker that generates no code.
    pub(crate) fn new(table: impl Into<BufferTable<'plan>>, parts: Parts) -> Result<Self, Diagnostic> {
        Ok(Self::with_code(table, current_isa()?, CodeSource::None, parts))
    }

    pub(crate) fn with_code(table: impl Into<BufferTable<'plan>>, isa: Isa, code: CodeSource, parts: Parts) -> Self {
        let (nests, dots) = Default::default();
        Self {
            table: table.into(),
            isa,
            packs_constants: true,
            nests,
            dots,
            code,
            parts,
            marks_steps: false,
            report: Report::default(),
        }
    }

    /// Links a nest, a copy, a dot, a convolution, a sort, a save or another library op.
    pub(crate) fn routine(&mut self, work: &Work) -> Result<Tiered, Diagnostic> {
        // A thunk that is built by hand has not been through the plan's verifier.
        work.check_shapes()?;
        let kernel = match work {
            Work::Nest { nest, .. } => return self.nest(nest),
            Work::Rows(rows) => return rows::link(rows, self),
            Work::Sort(sort) => return library::sort::link(self, sort),
            Work::Copy { source, .. } => library::copy::link(self, source)?,
            Work::Dot(dot) => self.dot(dot)?,
            Work::Library(call) => library::link(self, call)?,
            Work::Convolution(convolution) => self.parts.convolution()?(self, convolution)?,
            Work::Save(save) => journal::link(save, work.nanoseconds(super::TARGET)),
            _ => return Err(Diagnostic::new("this step is not a routine")),
        };
        Ok((kernel, Tier::Kernel))
    }

    /// The same for a step of a plan, which is reported.
    pub(crate) fn step(&mut self, step: &Step) -> Result<LinkedRoutine, Diagnostic> {
        let (routine, tier) = self.routine(&step.work).map_err(|error| error.or_at(&step.origin.place))?;
        self.report.add_step(step, tier);
        Ok(LinkedRoutine { routine, addresses: addresses(&step.work) })
    }

    fn nest(&mut self, nest: &Nest) -> Result<Tiered, Diagnostic> {
        if let Some(linked) = self.nests.get(nest) {
            return Ok(linked.clone());
        }
        let linked = nest::link(nest, self)?;
        self.nests.insert(nest.clone(), linked.clone());
        Ok(linked)
    }

    fn dot(&mut self, dot: &Dot) -> Result<Arc<dyn Routine>, Diagnostic> {
        // A routine is told where its tensors are when it runs, but it may hold a packed copy of a constant.
        let mut key = dot.clone();
        let Dot { lhs, rhs, output, epilogue, .. } = &mut key;
        let variables = [lhs, rhs].into_iter().filter(|operand| self.constant(operand).is_none());
        for view in variables.chain([output]).chain(&mut epilogue.bias) {
            (view.buffer, view.offset) = (BufferId(u32::MAX), 0);
        }
        if let Some(routine) = self.dots.get(&key) {
            return Ok(routine.clone());
        }
        let mut views = [&dot.lhs, &dot.rhs, &dot.output].into_iter().chain(&dot.epilogue.bias);
        let is_f32 = views.all(|view| view.shape.element_type() == crate::tensor::ElementType::F32);
        let link = if is_f32 { self.parts.dot_f32() } else { self.parts.dot() };
        let routine = link?(self, dot)?;
        self.dots.insert(key, routine.clone());
        Ok(routine)
    }

    /// The bytes from a view's first element on, if they are constant.
    pub(super) fn constant(&self, view: &View) -> Option<&'plan [u8]> {
        let slice = self.table.buffers[view.buffer.index()];
        match self.table.allocations[slice.allocation()].kind() {
            AllocationKind::Constant(tensor) => tensor.bytes()[slice.offset()..].get(view.span()),
            _ => None,
        }
    }

    /// Returns how each step runs.
    pub(crate) fn finish(self) -> Result<Report, Diagnostic> {
        self.code.seal().map(|()| self.report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::{Devices, DotDimensions};
    use crate::plan::{Epilogue, Plan, Signature};
    use crate::tensor::{Allocation, ElementType, Shape, Slice, Tensor};

    #[test]
    fn products_share_a_routine_unless_their_constants_or_layouts_differ() {
        let constant = |value: f32| AllocationKind::Constant(Arc::new(Tensor::from_slice(&[4], &[value; 4]).unwrap()));
        let mut kinds = vec![constant(1.0), constant(2.0)];
        kinds.resize(6, AllocationKind::Temporary);
        let plan = Plan {
            name: String::new(),
            signature: Signature::default(),
            buffers: (0..kinds.len()).map(|number| Slice::new(number, 0, 16)).collect(),
            allocations: kinds.into_iter().map(|kind| Allocation::new(16, kind)).collect(),
            steps: Vec::new(),
            devices: Devices::default(),
        };
        let mut linker = Linker::new(&plan, Parts::all()).unwrap();
        let mut link = |buffers: [u32; 3], rhs_strides: [i64; 2]| {
            let shape = Shape::new(ElementType::F32, &[2, 2]).unwrap();
            let [lhs, mut rhs, output] = buffers.map(|buffer| View::dense(BufferId(buffer), shape.clone()));
            rhs.strides = rhs_strides[..].into();
            let (lhs_contracting, rhs_contracting) = ([1][..].into(), [0][..].into());
            let dimensions = DotDimensions { lhs_contracting, rhs_contracting, ..DotDimensions::default() };
            let routine = linker.dot(&Dot { lhs, rhs, output, dimensions, epilogue: Epilogue::default() });
            Arc::as_ptr(&routine.unwrap()).addr()
        };
        let (rows, columns) = ([2, 1], [1, 2]);
        assert_eq!(link([2, 3, 4], rows), link([4, 5, 2], rows));
        assert_ne!(link([2, 3, 4], rows), link([2, 3, 4], columns));
        assert_eq!(link([2, 0, 4], rows), link([3, 0, 5], rows));
        assert_ne!(link([2, 0, 4], rows), link([2, 1, 4], rows));
        assert_ne!(link([2, 0, 4], rows), link([2, 3, 4], rows));
    }
}
