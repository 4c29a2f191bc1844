//! Which tensors of the IR each value of the syntax tree stands for. A tuple stands for several, and a token for none.

use crate::import::Result;
use crate::import::xla_common::syntax::{Operation, Region, Type, ValueId};
use crate::ir::{Emitter, Value, Values, ensure};
use crate::tensor::Dimension;

pub(super) struct Bindings<'p> {
    types: &'p [Type],
    /// By `ValueId`. A value that is out of scope has no tensors.
    values: Vec<Values>,
}

impl<'p> Bindings<'p> {
    pub fn new(types: &'p [Type]) -> Self {
        Self { types, values: vec![Values::new(); types.len()] }
    }

    /// Makes values of the program stand for tensors, which must be of their types.
    pub fn bind(
        &mut self,
        emitter: &Emitter,
        values: impl Iterator<Item = ValueId>,
        mut tensors: &[Value],
    ) -> Result<()> {
        for value in values {
            let type_ = &self.types[value as usize];
            ensure!(type_.leaves() <= tensors.len(), "it has more results or region arguments than it should");
            let own;
            (own, tensors) = tensors.split_at(type_.leaves());
            check_type(emitter, type_, &mut own.iter())?;
            self.values[value as usize] = Values::from_slice(own);
        }
        ensure!(tensors.is_empty(), "it has fewer results or region arguments than it should");
        Ok(())
    }

    pub fn operands(&self, operation: &Operation<'_>) -> Result<Values> {
        let mut tensors = Values::new();
        for &operand in &operation.operands {
            let own = &self.values[operand as usize];
            ensure!(
                own.len() == self.types[operand as usize].leaves(),
                "an operand of `{}` is not defined here",
                operation.name
            );
            tensors.extend_from_slice(own);
        }
        Ok(tensors)
    }

    /// Ends the scope of a region's values, so that a damaged file cannot use them outside it.
    pub fn forget(&mut self, region: &Region<'_>) {
        let parameters = region.parameters.iter().map(|&(parameter, _)| parameter);
        for value in parameters.chain(region.operations.iter().flat_map(|operation| operation.results.clone())) {
            self.values[value as usize].clear();
        }
    }
}

fn check_type(emitter: &Emitter, type_: &Type, tensors: &mut std::slice::Iter<'_, Value>) -> Result<()> {
    match type_ {
        Type::Token => {}
        Type::Tuple(members) => members.iter().try_for_each(|member| check_type(emitter, member, tensors))?,
        Type::Open(element, dims) => {
            if let Some(actual) = tensors.next().map(|&tensor| emitter.shape(tensor)) {
                let fits = actual.element_type() == *element && Dimension::admit(dims, actual.dims());
                ensure!(fits, "it gives {actual} where the program says {type_}");
            }
        }
        _ => {
            if let (Some(&tensor), Type::Tensor(stated)) = (tensors.next(), type_) {
                let actual = emitter.shape(tensor);
                ensure!(actual == stated, "it gives {actual} where the program says {stated}");
            }
        }
    }
    Ok(())
}
