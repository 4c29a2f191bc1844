//! The steps of a plan. Each step of a sequence becomes one thunk.

use super::{BufferId, Convolution, Dot, Fft, Linalg, Nest, Origin, Rows, Sort, TopK, View};
use crate::tensor::BinaryOp;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub work: Work,
    pub origin: Origin,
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
    TopK(Box<TopK>),
    Fft(Box<Fft>),
    Linalg(Box<Linalg>),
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
    Trips(u64),
    /// Before each trip, `steps` run and the predicate `flag` says whether to go on.
    Condition {
        steps: Vec<Step>,
        flag: View,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum External {
    CustomCall {
        target: String,
        attributes: Vec<(String, Attribute)>,
    },
    Infeed,
    Outfeed,
    /// Writes a `u32`.
    ReplicaId,
    /// Writes a `u32`.
    PartitionId,
    /// Writes the 128-bit counter as `u64[2]`, then adds to it.
    RngState {
        delta: i64,
    },
    /// Has one operand and one result. Parts are consecutive, equal ranges of their elements, in rank order.
    Collective(Collective),
}

/// A constant that a custom call's handler is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Attribute {
    Bool(bool),
    Integer(i64),
    /// The bits of an `f64`.
    Float(u64),
    Bytes(Vec<u8>),
    Array(#[cfg_attr(feature = "compiler", serde(deserialize_with = "super::partial::nested"))] Vec<Attribute>),
    Dictionary(
        #[cfg_attr(feature = "compiler", serde(deserialize_with = "super::partial::nested"))] Vec<(String, Attribute)>,
    ),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Collective {
    pub kind: CollectiveKind,
    /// The groups, or for a permutation the pairs of source and target. No groups means everyone.
    pub groups: Vec<Vec<u32>>,
    pub channel: Option<i64>,
    /// `use_global_device_ids`, for the kinds that have it.
    pub global_ids: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum CollectiveKind {
    AllReduce(#[cfg_attr(feature = "compiler", serde(with = "super::partial::binary_op"))] BinaryOp),
    AllGather,
    ReduceScatter(#[cfg_attr(feature = "compiler", serde(with = "super::partial::binary_op"))] BinaryOp),
    AllToAll,
    Permute,
    Broadcast,
}

impl External {
    /// About how many words of memory its attributes take.
    pub(crate) fn words(&self) -> usize {
        match self {
            Self::CustomCall { target, attributes } => target.len() / 8 + words_of_fields(attributes),
            Self::Collective(collective) => collective.groups.iter().map(|group| 3 + group.len() / 2).sum(),
            _ => 0,
        }
    }
}

fn words_of_fields(fields: &[(String, Attribute)]) -> usize {
    fields.iter().map(|(name, value)| name.len() / 8 + value.words()).sum()
}

impl Attribute {
    fn words(&self) -> usize {
        4 + match self {
            Self::Bytes(bytes) => bytes.len() / 8,
            Self::Array(items) => items.iter().map(Self::words).sum(),
            Self::Dictionary(fields) => words_of_fields(fields),
            Self::Bool(_) | Self::Integer(_) | Self::Float(_) => 0,
        }
    }
}

impl Work {
    /// The sequences directly inside this work.
    pub(crate) fn sequences(&self) -> Vec<&[Step]> {
        match self {
            Self::Region(Region { steps, .. }) => vec![steps],
            Self::While(repeat) => match &repeat.test {
                LoopTest::Trips(_) => vec![&repeat.body],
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
                LoopTest::Trips(_) => vec![&mut repeat.body],
                LoopTest::Condition { steps, .. } => vec![steps, &mut repeat.body],
            },
            Self::Conditional { branches, .. } => branches.iter_mut().collect(),
            _ => Vec::new(),
        }
    }
}
