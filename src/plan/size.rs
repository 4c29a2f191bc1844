//! Measures a verified plan against the limits.

use super::{Plan, Step, Work};
use crate::diagnostic::{Diagnostic, Limits};
use crate::tensor::{Allocation, AllocationKind};

impl Plan {
    /// What a runner allocates for the inputs, the outputs and the temporaries of all the devices.
    pub(crate) fn arena_bytes(&self) -> usize {
        let devices = self.devices.replicas.saturating_mul(self.devices.partitions);
        let bytes = |allocation: &Allocation| match allocation.kind() {
            AllocationKind::Constant(_) => 0,
            AllocationKind::Parameter => allocation.size(),
            AllocationKind::Result | AllocationKind::Temporary => allocation.size().saturating_mul(devices),
        };
        self.allocations.iter().map(bytes).fold(0, usize::saturating_add)
    }

    /// Checks what importing checks of a module, for a plan that was saved.
    pub(crate) fn check_limits(&self, limits: &Limits) -> Result<(), Diagnostic> {
        for port in self.signature.parameters.iter().chain(&self.signature.results) {
            limits.admit_shape(&port.shape)?;
        }
        limits.admit_operations(count_steps(&self.steps, 0, limits)?)
    }
}

fn count_steps(steps: &[Step], depth: usize, limits: &Limits) -> Result<usize, Diagnostic> {
    limits.admit_nesting(depth)?;
    let mut count = steps.len();
    for Step { work, origin } in steps {
        for (view, _) in work.views() {
            limits.admit_shape(&view.shape).map_err(|problem| problem.or_at(&origin.place))?;
        }
        // A region is no level of the user's program, and regions do not nest, so it is not counted.
        let depth = depth + usize::from(!matches!(work, Work::Region(_)));
        for inner in work.sequences() {
            count += count_steps(inner, depth, limits)?;
        }
    }
    Ok(count)
}
