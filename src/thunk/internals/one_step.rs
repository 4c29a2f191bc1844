//! Links one step with no plan round it, so that a thunk that is built by hand gets the same routine as a compiled one.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::code_thunk::kind_of;
use crate::Error;
use crate::codegen::{Linker, Parts, Routine};
use crate::plan::{BufferId, BufferTable, View, Work};
use crate::tensor::{Allocation, AllocationKind, Slice, Tensor};
use crate::thunk::{Buffer, CodeThunk, ThunkKind};

#[derive(Default)]
pub(in crate::thunk) struct OneStep {
    /// Each with the constant allocation that it lies in, if that is known.
    buffers: Vec<(Buffer, Option<Arc<Tensor>>)>,
}

impl OneStep {
    pub(in crate::thunk) fn view(&mut self, buffer: &Buffer) -> View {
        self.view_in(buffer, None)
    }

    pub(in crate::thunk) fn view_in(&mut self, buffer: &Buffer, constant: Option<Arc<Tensor>>) -> View {
        self.buffers.push((buffer.clone(), constant));
        let id = BufferId(self.buffers.len() as u32 - 1);
        View { buffer: id, shape: buffer.shape().clone(), offset: 0, strides: buffer.strides() }
    }

    /// Checks the work's shapes and plans it. The routine takes the first element of each of the work's views.
    pub(in crate::thunk) fn routine(&self, work: Work, parts: Parts) -> Result<Arc<dyn Routine>, Error> {
        // The real allocations are not known yet, so each buffer stands alone.
        let stand_in = |(number, (buffer, constant)): (usize, &(Buffer, Option<Arc<Tensor>>))| {
            let (offset, size) = (buffer.slice().offset(), buffer.slice().size());
            let kind = constant.clone().map_or(AllocationKind::Result, AllocationKind::Constant);
            (Allocation::new(offset + size, kind), Slice::new(number, offset, size))
        };
        let (allocations, buffers): (Vec<_>, Vec<_>) = self.buffers.iter().enumerate().map(stand_in).unzip();
        let table = BufferTable { allocations: &allocations, buffers: &buffers };
        let linked = Linker::new(table, parts).and_then(|mut linker| {
            let (routine, _) = linker.routine(&work)?;
            linker.finish().map(|_| routine)
        });
        linked.map_err(|diagnostic| Error::thunk(diagnostic.message))
    }

    /// Makes the thunk for work that reads some views and then writes others.
    pub(in crate::thunk) fn link(self, work: Work) -> Result<CodeThunk, Error> {
        let side = |written| -> Vec<_> {
            let views = work.views().into_iter().filter(|&(_, writes)| writes == written);
            views.map(|(view, _)| self.buffers[view.buffer.index()].0.clone()).collect()
        };
        let (kind, operands, results) = (kind_of(&work), side(false), side(true));
        check_apart(kind, &operands, &results)?;
        Ok(CodeThunk::of_routine(kind, self.routine(work, Parts::all())?, &operands, &results))
    }
}

/// Refuses a result that overlaps an operand or another result.
pub(in crate::thunk) fn check_apart(kind: ThunkKind, operands: &[Buffer], results: &[Buffer]) -> Result<(), Error> {
    for (index, result) in results.iter().enumerate() {
        if operands.iter().chain(&results[..index]).any(|other| other.slice().overlaps(result.slice())) {
            return Err(Error::thunk(format!("result {index} of the {kind} overlaps another of its buffers")));
        }
    }
    Ok(())
}
