//! Rough times for work that is not linked yet. They decide what is grouped and what is kept apart, never a result.

use super::library::shapes;
use super::{Expr, LoopTest, Nest, Node, Step, Target, Work};
use crate::ops::{self, product_nanoseconds};
use crate::tensor::Cost;

/// What a loop whose trip count depends on its data is assumed to make.
pub(crate) const ASSUMED_TRIPS: u64 = 1000;

impl Expr {
    /// What it costs, if it computes something from its operands.
    pub(crate) fn cost(&self) -> Option<Cost> {
        match *self {
            Self::Constant(_) | Self::Load(_) => None,
            Self::Unary(op, _) => Some(op.cost()),
            Self::Binary(op, ..) => Some(op.cost()),
            Self::ReducePrecision { .. } => Some(Cost::SCALAR_BITS),
            Self::Index(_) | Self::Compare(..) | Self::Select(..) | Self::Convert(_) | Self::Bitcast(_) => {
                Some(Cost::TRIVIAL)
            }
            Self::Fma(..) | Self::MultiplyAdd(..) => Some(Cost::TRIVIAL),
        }
    }

    /// About how many instructions it takes in scalar code.
    pub(crate) fn instructions(&self) -> u64 {
        match self {
            // Each indirect index is clamped, scaled and added.
            Self::Load(access) => 1 + 3 * access.indirect.len() as u64,
            _ => self.cost().map_or(0, |cost| cost.scalar_instructions),
        }
    }

    /// Whether it is a function such as `exp`, which no CPU has an instruction for.
    #[cfg(feature = "compiler")]
    pub(crate) fn is_maths_function(&self) -> bool {
        self.cost().is_some_and(Cost::is_maths_function)
    }
}

impl Nest {
    /// About how many instructions one point takes.
    pub(crate) fn instructions(&self) -> u64 {
        // A complex quotient or function is made of about four real ones.
        let instructions = |node: &Node| match node.expr.instructions() {
            several @ 4.. if node.element.is_complex() => 4 * several,
            instructions => instructions,
        };
        self.nodes.iter().map(instructions).sum::<u64>() + self.stores.len() as u64
    }

    fn nanoseconds(&self, target: Target) -> u64 {
        let widest = self.nodes.iter().map(|node| node.element.size()).max().unwrap_or(1);
        let lanes = (target.vector_bytes / widest.max(4)).min(self.width()).max(1);
        // A core does about six vector instructions in a nanosecond.
        let in_vectors = (self.points().div_ceil(lanes) as u64).saturating_mul(self.instructions()) / 6;
        // An op that is not vectorised makes a call at every point, however wide the vectors are.
        let call =
            |node: &Node| Some(node.expr.cost().filter(|cost| !cost.is_vectorised)?.picoseconds(node.element, 0));
        let in_calls = (self.points() as u64).saturating_mul(self.nodes.iter().filter_map(call).sum()) / 1000;
        in_vectors + in_calls + 1
    }

    /// How many points can be computed side by side.
    pub(crate) fn width(&self) -> usize {
        self.extents.iter().skip(self.ordered).fold(1, |points: usize, &extent| points.saturating_mul(extent))
    }
}

impl Work {
    /// About how long it takes on one thread.
    pub(crate) fn nanoseconds(&self, target: Target) -> u64 {
        let total =
            |steps: &[Step]| steps.iter().map(|step| step.work.nanoseconds(target)).fold(0, u64::saturating_add);
        let bytes = || self.views().iter().map(|(view, _)| view.span().len() as u64).fold(0, u64::saturating_add);
        match self {
            Self::Nest { .. } | Self::Rows(_) => {
                self.nests().map(|(nest, _)| nest.nanoseconds(target)).fold(0, u64::saturating_add)
            }
            Self::Copy { .. } => bytes() / 64 + 1,
            Self::Dot(dot) => {
                let depth = dot.dimensions.depth(&dot.lhs.shape);
                product_nanoseconds([&dot.lhs.shape, &dot.output.shape], depth, bytes(), target.vector_bytes)
            }
            Self::Convolution(convolution) => {
                let depth = convolution.dimensions.depth(&convolution.kernel.shape);
                product_nanoseconds(
                    [&convolution.input.shape, &convolution.output.shape],
                    depth,
                    bytes(),
                    target.vector_bytes,
                )
            }
            Self::Sort(_) => ops::sort::nanoseconds(bytes()),
            Self::Library(call) => call.op.nanoseconds(&shapes(&call.operands), bytes()),
            Self::External { .. } => bytes() / 4 + 20,
            Self::Save(save) => (save.runs.logged_bytes() / 32 + 5) as u64,
            Self::Fail { .. } => 0,
            Self::Region(region) => total(&region.steps),
            Self::While(repeat) => match &repeat.test {
                LoopTest::Counted { trips, .. } => total(&repeat.body).saturating_add(1).saturating_mul(*trips),
                LoopTest::Condition { steps, .. } => {
                    total(steps).saturating_add(total(&repeat.body)).saturating_add(1).saturating_mul(ASSUMED_TRIPS)
                }
            },
            Self::Conditional { branches, .. } => branches.iter().map(|branch| total(branch)).max().unwrap_or(0),
        }
    }
}
