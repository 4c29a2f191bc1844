//! Ops that reach outside the program: to a handler, a queue or another device.

use crate::tensor::{BinaryOp, Dims, ElementType};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum External {
    CustomCall {
        target: String,
        attributes: Vec<(String, Attribute)>,
        /// `None` for a Python callback, and in a file from a release that did not record it.
        convention: Option<Convention>,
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

/// How a custom call's operands and results are passed to a handler that follows XLA's foreign function interface. The
/// call's own operands and results are these without the tokens, and are row-major.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Convention {
    pub operands: Vec<Passing>,
    pub results: Vec<Passing>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Passing {
    Token,
    /// The next tensor as it is.
    RowMajor,
    /// The next tensor with its dimensions in this order in memory, fastest first.
    Permuted(Dims),
}

impl Convention {
    /// That of a call with no tokens and no layouts.
    pub(crate) fn row_major(operands: usize, results: usize) -> Self {
        Self { operands: vec![Passing::RowMajor; operands], results: vec![Passing::RowMajor; results] }
    }
}

/// A result of a custom call that holds a copy of an operand when the handler starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Alias {
    pub result: usize,
    pub operand: usize,
}

impl Alias {
    /// A call keeps its aliases among its attributes, where the saved format has room for them. No handler sees it.
    pub(crate) const ATTRIBUTE: &str = "thunkrt.output_operand_aliases";

    #[cfg(feature = "compiler")]
    pub(crate) fn attribute(aliases: &[Self]) -> Option<(String, Attribute)> {
        let numbers = aliases.iter().flat_map(|alias| [alias.result, alias.operand]);
        let numbers = numbers.map(|number| Attribute::Integer(number as i64)).collect();
        (!aliases.is_empty()).then(|| (Self::ATTRIBUTE.to_owned(), Attribute::Array(numbers)))
    }

    /// Reads what [`Self::attribute`] wrote, unless it is damaged.
    pub(crate) fn all(attribute: &Attribute) -> Option<Vec<Self>> {
        let Attribute::Array(numbers) = attribute else { return None };
        let alias = |pair: &[Attribute]| match *pair {
            [Attribute::Integer(result), Attribute::Integer(operand)] => {
                Some(Self { result: result.try_into().ok()?, operand: operand.try_into().ok()? })
            }
            _ => None,
        };
        numbers.chunks(2).map(alias).collect()
    }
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
    /// A number whose type is neither `i64` nor `f64`.
    Number {
        element: ElementType,
        bits: u64,
    },
    /// An array of numbers of one type, as they lie in memory.
    Numbers {
        element: ElementType,
        bytes: Vec<u8>,
    },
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

/// How many copies of a program make one launch. Each gets the same arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Devices {
    pub replicas: usize,
    pub partitions: usize,
}

impl Default for Devices {
    fn default() -> Self {
        Self { replicas: 1, partitions: 1 }
    }
}

#[cfg(feature = "compiler")]
impl External {
    /// About how many words of memory its attributes take.
    pub(crate) fn words(&self) -> usize {
        match self {
            Self::CustomCall { target, attributes, .. } => target.len() / 8 + words_of_fields(attributes),
            Self::Collective(collective) => collective.groups.iter().map(|group| 3 + group.len() / 2).sum(),
            Self::Infeed | Self::Outfeed | Self::ReplicaId | Self::PartitionId | Self::RngState { .. } => 0,
        }
    }
}

#[cfg(feature = "compiler")]
fn words_of_fields(fields: &[(String, Attribute)]) -> usize {
    fields.iter().map(|(name, value)| name.len() / 8 + value.words()).sum()
}

#[cfg(feature = "compiler")]
impl Attribute {
    fn words(&self) -> usize {
        4 + match self {
            Self::Bytes(bytes) => bytes.len() / 8,
            // A handler in Rust is given an attribute for each.
            Self::Numbers { element, bytes } => 4 * (bytes.len() / element.size()),
            Self::Array(items) => items.iter().map(Self::words).sum(),
            Self::Dictionary(fields) => words_of_fields(fields),
            Self::Bool(_) | Self::Integer(_) | Self::Float(_) | Self::Number { .. } => 0,
        }
    }
}
