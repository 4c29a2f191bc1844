//! Measures functions before they are translated. Shared regions and types can make one exponentially larger than its
//! file, so each is measured once.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::Limits;
use crate::import::Result;
use crate::import::xla_common::syntax::{Operation, Region, SyntaxTree, Type, ValueId};
use crate::ir::weight;

#[derive(Clone, Copy, Default)]
struct Size {
    operations: usize,
    height: usize,
}

pub(super) struct Census<'p> {
    program: &'p SyntaxTree<'p>,
    limits: &'p Limits,
    regions: FxHashMap<*const Region<'p>, Size>,
    tuples: FxHashMap<*const [Type], usize>,
    operations: usize,
}

impl<'p> Census<'p> {
    pub fn new(program: &'p SyntaxTree<'p>, limits: &'p Limits) -> Self {
        Self { program, limits, regions: FxHashMap::default(), tuples: FxHashMap::default(), operations: 0 }
    }

    /// Counts a function, and refuses it if the program is then past a limit.
    pub fn add(&mut self, function: &Operation<'p>) -> Result<()> {
        let Size { operations, height } = self.region(&function.regions[0]);
        self.operations = self.operations.saturating_add(operations);
        self.limits.admit_nesting(height)?;
        self.limits.admit_operations(self.operations)
    }

    fn region(&mut self, region: &Rc<Region<'p>>) -> Size {
        if let Some(&known) = self.regions.get(&Rc::as_ptr(region)) {
            return known;
        }
        let parameters = self.values(region.parameters.iter().map(|&(parameter, _)| parameter));
        let mut size = Size { operations: weight(parameters) - 1, height: 0 };
        for operation in &region.operations {
            let values = self.values(operation.operands.iter().copied().chain(operation.results.clone()));
            size.operations = size.operations.saturating_add(weight(values));
            for inner in &operation.regions {
                let Size { operations, height } = self.region(inner);
                // The region of a map is emitted a second time, on whole tensors or in a loop's body.
                let times = if operation.kind == "map" { 2 } else { 1 };
                size.operations = size.operations.saturating_add(operations.saturating_mul(times));
                size.height = size.height.max(height + 1);
            }
        }
        // Only a region that is shared can be met again.
        if Rc::strong_count(region) > 1 {
            self.regions.insert(Rc::as_ptr(region), size);
        }
        size
    }

    fn values(&mut self, values: impl Iterator<Item = ValueId>) -> usize {
        let program = self.program;
        values.map(|value| self.parts(&program.types[value as usize])).fold(0, usize::saturating_add)
    }

    /// Counts a type and all its members, however deep they are nested.
    fn parts(&mut self, type_: &Type) -> usize {
        let Type::Tuple(members) = type_ else { return 1 };
        if let Some(&known) = self.tuples.get(&Rc::as_ptr(members)) {
            return known;
        }
        let parts = members.iter().map(|member| self.parts(member)).fold(1, usize::saturating_add);
        self.tuples.insert(Rc::as_ptr(members), parts);
        parts
    }
}
