//! The steps of a plan. Each step of a sequence becomes one thunk.

use super::{BufferId, Convolution, Dot, LibraryCall, Nest, Rows, Save, Sort, View};
use crate::diagnostic::Place;
use crate::ops::External;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub work: Work,
    pub origin: Origin,
}

/// The operation that a step computes, for traces and errors.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub op: String,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    /// A nest, with the buffer in each of its slots.
    Nest {
        nest: Nest,
        buffers: Vec<BufferId>,
    },
    /// Between views of one shape that do not overlap. The target is dense.
    Copy {
        source: View,
        target: View,
    },
    Dot(Box<Dot>),
    Convolution(Box<Convolution>),
    Sort(Box<Sort>),
    Library(Box<LibraryCall>),
    Region(Region),
    While(Box<While>),
    /// A predicate takes branch 0 when true and 1 when false. An `i32` out of range takes the last branch.
    Conditional {
        selector: View,
        branches: Vec<Vec<Step>>,
    },
    /// Ends the run with an error.
    Fail {
        message: String,
    },
    /// Work that reaches outside the program, on dense views. Steps that are `ordered` keep their order.
    External {
        op: External,
        operands: Vec<View>,
        results: Vec<View>,
        ordered: bool,
    },
    Rows(Rows),
    Save(Box<Save>),
}

/// Steps that run in order on one thread as one kernel: one native function, where code can be generated.
/// They hold no external work or further region.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub steps: Vec<Step>,
    /// Buffers that nothing outside the region uses, so that they can live in registers. Sorted.
    pub locals: Vec<BufferId>,
}

#[derive(Clone, Debug)]
pub(crate) struct While {
    pub test: LoopTest,
    pub body: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) enum LoopTest {
    /// Before each trip, its number, from 0, is written to `counter`: one `i32` or `i64` that can hold `trips`.
    Counted { trips: u64, counter: Option<View> },
    /// Before each trip, `steps` run and the predicate `flag` says whether to go on.
    Condition { steps: Vec<Step>, flag: View },
}

impl Work {
    /// The sequences directly inside this work.
    pub(crate) fn sequences(&self) -> Vec<&[Step]> {
        match self {
            Self::Region(Region { steps, .. }) => vec![steps],
            Self::While(repeat) => match &repeat.test {
                LoopTest::Counted { .. } => vec![&repeat.body],
                LoopTest::Condition { steps, .. } => vec![steps, &repeat.body],
            },
            Self::Conditional { branches, .. } => branches.iter().map(Vec::as_slice).collect(),
            _ => Vec::new(),
        }
    }

    /// The nests that this work runs itself, each with the buffer in each of its slots.
    pub(crate) fn nests(&self) -> impl Iterator<Item = (&Nest, &[BufferId])> {
        let (one, many) = match self {
            Self::Nest { nest, buffers } => (Some((nest, &buffers[..])), &[][..]),
            Self::Rows(rows) => (None, &rows.nests[..]),
            _ => (None, &[][..]),
        };
        one.into_iter().chain(many.iter().map(|(nest, buffers)| (nest, &buffers[..])))
    }

    /// Whether this work, or any nested in it, passes a test.
    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.sequences().into_iter().flatten().any(|step| step.work.any(test))
    }

    pub(crate) fn sequences_mut(&mut self) -> Vec<&mut Vec<Step>> {
        match self {
            Self::Region(Region { steps, .. }) => vec![steps],
            Self::While(repeat) => match &mut repeat.test {
                LoopTest::Counted { .. } => vec![&mut repeat.body],
                LoopTest::Condition { steps, .. } => vec![steps, &mut repeat.body],
            },
            Self::Conditional { branches, .. } => branches.iter_mut().collect(),
            _ => Vec::new(),
        }
    }
}
