//! Converts between the plan and the file's types.
//!
//! Every conversion names each field and variant of both sides, so a change to the plan does not compile until it is
//! met here. Where the two sides stop being alike, replace the type's line with an `impl` written by hand.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::v1;
use super::wire::{Malformed, Nested};
use crate::diagnostic::{Diagnostic, Place};
use crate::ops::*;
use crate::plan::*;
use crate::tensor::{Allocation, AllocationKind, BinaryOp, Comparison, Dims, ElementType, Relation, Scalar, Shape};
use crate::tensor::{Slice, Strides, Tensor, UnaryOp};

/// Describes a plan, and lists the constants that follow the description. One that allocations share is listed once.
pub(super) fn describe(plan: &Plan, warnings: &[Diagnostic]) -> (v1::Description, Vec<Arc<Tensor>>) {
    let Plan { name, signature, allocations, buffers, steps, devices } = plan;
    let (mut constants, mut numbers) = (Vec::new(), FxHashMap::default());
    let mut describe_allocation = |allocation: &Allocation| {
        let kind = match allocation.kind() {
            AllocationKind::Parameter => v1::AllocationKind::Parameter,
            AllocationKind::Result => v1::AllocationKind::Result,
            AllocationKind::Temporary => v1::AllocationKind::Temporary,
            AllocationKind::Constant(value) => {
                let number = *numbers.entry(Arc::as_ptr(value)).or_insert(constants.len());
                if number == constants.len() {
                    constants.push(value.clone());
                }
                v1::AllocationKind::Constant { number }
            }
        };
        v1::Allocation { size: allocation.size(), kind }
    };
    let allocations = allocations.iter().map(&mut describe_allocation).collect();
    let describe_constant =
        |value: &Arc<Tensor>| v1::Constant { shape: save(value.shape()), checksum: crc32fast::hash(value.bytes()) };
    let description = v1::Description {
        name: name.clone(),
        signature: save(signature),
        devices: save(devices),
        constants: constants.iter().map(describe_constant).collect(),
        allocations,
        buffers: save(buffers),
        steps: save(steps),
        warnings: warnings.iter().map(save).collect(),
    };
    (description, constants)
}

/// The plan and the warnings that a description stands for, given the constants that followed it.
pub(super) fn to_plan(
    description: v1::Description,
    constants: &[Arc<Tensor>],
) -> Result<(Plan, Vec<Diagnostic>), Malformed> {
    let v1::Description { name, signature, devices, constants: _, allocations, buffers, steps, warnings } = description;
    let load_allocation = |v1::Allocation { size, kind }| {
        let kind = match kind {
            v1::AllocationKind::Parameter => AllocationKind::Parameter,
            v1::AllocationKind::Result => AllocationKind::Result,
            v1::AllocationKind::Temporary => AllocationKind::Temporary,
            v1::AllocationKind::Constant { number } => {
                AllocationKind::Constant(constants.get(number).ok_or(Malformed)?.clone())
            }
        };
        Ok(Allocation::new(size, kind))
    };
    let plan = Plan {
        name,
        signature: signature.load()?,
        allocations: allocations.into_iter().map(load_allocation).collect::<Result<_, _>>()?,
        buffers: buffers.load()?,
        steps: steps.load()?,
        devices: devices.load()?,
    };
    Ok((plan, warnings.load()?))
}

/// A type of the file that stands for the plan's type `Live`.
pub(super) trait Saved<Live> {
    fn save(live: &Live) -> Self;
    fn load(self) -> Result<Live, Malformed>;
}

fn save<Live, File: Saved<Live>>(live: &Live) -> File {
    File::save(live)
}

/// Converts structs whose fields have the same names on both sides.
macro_rules! same_fields {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Saved<$name> for v1::$name {
            fn save($name { $($field),* }: &$name) -> Self {
                Self { $($field: save($field)),* }
            }

            fn load(self) -> Result<$name, Malformed> {
                let Self { $($field),* } = self;
                Ok($name { $($field: $field.load()?),* })
            }
        }
    )*};
}

/// Converts enums whose variants have the same names on both sides. Each is written as a pattern of the plan's type,
/// with the file's names for its fields.
macro_rules! same_variants {
    ($($name:ident { $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)? })*) => {$(
        impl Saved<$name> for v1::$name {
            fn save(live: &$name) -> Self {
                match live {$(
                    $name::$variant $(($($item),*))? $({ $($field),* })? => {
                        Self::$variant $({ $($item: save($item)),* })? $({ $($field: save($field)),* })?
                    }
                )*}
            }

            fn load(self) -> Result<$name, Malformed> {
                match self {$(
                    Self::$variant $({ $($item),* })? $({ $($field),* })? => in_own_frame(|| {
                        Ok($name::$variant $(($($item.load()?),*))? $({ $($field: $field.load()?),* })?)
                    }),
                )*}
            }
        }
    )*};
}

/// An unoptimised build gives every arm of a `match` stack space of its own, which adds up in a recursion.
fn in_own_frame<T>(arm: impl FnOnce() -> T) -> T {
    arm()
}

same_fields! {
    Signature { parameters, results }
    Port { name, shape, allocation, fed_by }
    Devices { replicas, partitions }
    Convention { operands, results }
    Place { line, column, source, stack }
    View { buffer, shape, offset, strides }

    Step { work, origin }
    Origin { op, place }
    Region { steps, locals }
    While { test, body }
    Rows { count, nests }

    Nest { extents, ordered, nodes, stores }
    Node { element, expr }
    Affine { offset, strides }
    Access { slot, position, indirect }
    Indirect { index, max, stride }
    Store { target, value, mode }
    Comparison { relation, total_order }

    Dot { lhs, rhs, output, dimensions, epilogue }
    DotDimensions { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting }
    Epilogue { scale, bias, activation }
    Convolution { input, kernel, output, dimensions, epilogue }
    ConvolutionDimensions { input, kernel, output, window, feature_groups, batch_groups }
    WindowDimension { size, stride, padding, input_dilation, window_dilation, reversed }
    Sort { operands, dimension, stable, order }

    Collective { kind, groups, channel, global_ids }
}

same_variants! {

    Expr {
        Constant(value),
        Index(position),
        Load(access),
        Unary(op, operand),
        Binary(op, lhs, rhs),
        Compare(comparison, lhs, rhs),
        Select(test, on_true, on_false),
        Fma(lhs, rhs, addend),
        MultiplyAdd(signs, lhs, rhs, addend),
        Convert(operand),
        Bitcast(operand),
        ReducePrecision { operand, exponent_bits, mantissa_bits },
    }
    StoreMode { Assign, Reduce { op, initial }, Scatter { combine, guard } }

    SortOrder { Key { descending }, Comparator(nest) }
    LinalgOp {
        Cholesky { lower },
        Lu,
        TriangularSolve { left, lower, transposition, unit_diagonal },
        Qr,
        PivotedQr,
        FormQ,
        ApplyQ { left, adjoint },
        TridiagonalSolve,
        Eigh { lower, vectors },
        Eig { left_vectors, right_vectors },
        Svd { vectors, full },
        Schur { vectors },
        Hessenberg { start, end },
        Tridiagonal { lower },
        PerturbedTridiagonalSolve,
    }

    External {
        CustomCall { target, attributes, convention },
        Infeed,
        Outfeed,
        ReplicaId,
        PartitionId,
        RngState { delta },
        Collective(collective),
    }
    Attribute {
        Bool(value),
        Integer(value),
        Float(bits),
        Bytes(bytes),
        Array(items),
        Dictionary(fields),
        Number { element, bits },
        Numbers { element, bytes },
    }
    Passing { Token, RowMajor, Permuted(minor_to_major) }
    CollectiveKind { AllReduce(op), AllGather, ReduceScatter(op), AllToAll, Permute, Broadcast }
}

impl Saved<Work> for v1::Work {
    fn save(work: &Work) -> Self {
        match work {
            Work::Nest { nest, buffers } => Self::Nest { nest: save(nest), buffers: save(buffers) },
            Work::Copy { source, target } => Self::Copy { source: save(source), target: save(target) },
            Work::Dot(dot) => Self::Dot { dot: save(dot) },
            Work::Convolution(convolution) => Self::Convolution { convolution: save(convolution) },
            Work::Sort(sort) => Self::Sort { sort: save(sort) },
            Work::Library(call) => save_library_call(call),
            Work::Region(region) => Self::Region { region: save(region) },
            Work::While(repeat) => Self::While { repeat: save(repeat) },
            Work::Conditional { selector, branches } => {
                Self::Conditional { selector: save(selector), branches: save(branches) }
            }
            Work::Fail { message } => Self::Fail { message: save(message) },
            Work::External { op, operands, results, ordered } => {
                Self::External { op: save(op), operands: save(operands), results: save(results), ordered: *ordered }
            }
            Work::Rows(rows) => Self::Rows { rows: save(rows) },
            Work::Save(_) => unreachable!("linking adds these to a copy of the plan, which is never saved"),
        }
    }

    fn load(self) -> Result<Work, Malformed> {
        match self {
            Self::Region { region } => region.load().map(Work::Region),
            Self::While { repeat } => repeat.load().map(Work::While),
            Self::Conditional { selector, branches } => {
                in_own_frame(|| Ok(Work::Conditional { selector: selector.load()?, branches: branches.load()? }))
            }
            Self::Nest { nest, buffers } => {
                in_own_frame(|| Ok(Work::Nest { nest: nest.load()?, buffers: buffers.load()? }))
            }
            Self::Rows { rows } => rows.load().map(Work::Rows),
            Self::Copy { source, target } => {
                in_own_frame(|| Ok(Work::Copy { source: source.load()?, target: target.load()? }))
            }
            Self::Dot { dot } => dot.load().map(Work::Dot),
            Self::Convolution { convolution } => convolution.load().map(Work::Convolution),
            Self::Sort { sort } => sort.load().map(Work::Sort),
            Self::TopK { top_k } => in_own_frame(|| {
                let v1::TopK { input, values, indices } = *top_k;
                load_library_call(LibraryOp::TopK, vec![input], vec![values, indices])
            }),
            Self::Fft { fft } => in_own_frame(|| {
                let v1::Fft { kind, lengths, input, output } = *fft;
                load_library_call(LibraryOp::Fft { kind, lengths }, vec![input], vec![output])
            }),
            Self::Linalg { linalg } => in_own_frame(|| {
                let v1::Linalg { op, operands, results } = *linalg;
                load_library_call(LibraryOp::Linalg(op.load()?), operands, results)
            }),
            Self::SparseProduct { operands, results } => {
                in_own_frame(|| load_library_call(LibraryOp::SparseProduct, operands, results))
            }
            Self::PackedDot { operands, results } => {
                in_own_frame(|| load_library_call(LibraryOp::PackedDot, operands, results))
            }
            Self::Fail { message } => Ok(Work::Fail { message }),
            Self::External { op, operands, results, ordered } => in_own_frame(|| {
                Ok(Work::External { op: op.load()?, operands: operands.load()?, results: results.load()?, ordered })
            }),
        }
    }
}

/// The file has a kind of step for each library op. The op's shape rule fixes how many views the call has.
fn save_library_call(LibraryCall { op, operands, results }: &LibraryCall) -> v1::Work {
    match op {
        LibraryOp::TopK => {
            let top_k = v1::TopK { input: save(&operands[0]), values: save(&results[0]), indices: save(&results[1]) };
            v1::Work::TopK { top_k: Box::new(top_k) }
        }
        LibraryOp::Fft { kind, lengths } => {
            let fft =
                v1::Fft { kind: *kind, lengths: save(lengths), input: save(&operands[0]), output: save(&results[0]) };
            v1::Work::Fft { fft: Box::new(fft) }
        }
        LibraryOp::PackedDot => v1::Work::PackedDot { operands: save(operands), results: save(results) },
        LibraryOp::Linalg(op) => {
            let linalg = v1::Linalg { op: save(op), operands: save(operands), results: save(results) };
            v1::Work::Linalg { linalg: Box::new(linalg) }
        }
        LibraryOp::SparseProduct => v1::Work::SparseProduct { operands: save(operands), results: save(results) },
    }
}

fn load_library_call(op: LibraryOp, operands: Vec<v1::View>, results: Vec<v1::View>) -> Result<Work, Malformed> {
    Ok(Work::library(op, operands.load()?, results.load()?))
}

impl Saved<LoopTest> for v1::LoopTest {
    fn save(test: &LoopTest) -> Self {
        match test {
            LoopTest::Counted { trips, counter: None } => Self::Trips { trips: *trips },
            LoopTest::Counted { trips, counter: Some(counter) } => {
                Self::Counted { trips: *trips, counter: save(counter) }
            }
            LoopTest::Condition { steps, flag } => Self::Condition { steps: save(steps), flag: save(flag) },
        }
    }

    fn load(self) -> Result<LoopTest, Malformed> {
        Ok(match self {
            Self::Trips { trips } => LoopTest::Counted { trips, counter: None },
            Self::Counted { trips, counter } => LoopTest::Counted { trips, counter: Some(counter.load()?) },
            Self::Condition { steps, flag } => LoopTest::Condition { steps: steps.load()?, flag: flag.load()? },
        })
    }
}

impl Saved<Shape> for v1::Shape {
    fn save(shape: &Shape) -> Self {
        Self { element: shape.element_type(), dims: shape.dims().into() }
    }

    fn load(self) -> Result<Shape, Malformed> {
        Shape::new(self.element, &self.dims).map_err(|_| Malformed)
    }
}

impl Saved<Scalar> for v1::Scalar {
    fn save(scalar: &Scalar) -> Self {
        Self { element: scalar.element_type(), bytes: scalar.to_bytes() }
    }

    fn load(self) -> Result<Scalar, Malformed> {
        let scalar = Scalar::from_bytes(self.element, &self.bytes);
        if scalar.to_bytes() == self.bytes { Ok(scalar) } else { Err(Malformed) }
    }
}

impl Saved<Slice> for v1::Slice {
    fn save(slice: &Slice) -> Self {
        Self { allocation: slice.allocation(), offset: slice.offset(), size: slice.size() }
    }

    fn load(self) -> Result<Slice, Malformed> {
        Ok(Slice::new(self.allocation, self.offset, self.size))
    }
}

impl Saved<Diagnostic> for v1::Warning {
    fn save(warning: &Diagnostic) -> Self {
        Self { place: save(&warning.place), message: warning.message.clone() }
    }

    fn load(self) -> Result<Diagnostic, Malformed> {
        Ok(Diagnostic::at(&self.place.load()?, self.message))
    }
}

impl Saved<Arc<str>> for String {
    fn save(text: &Arc<str>) -> Self {
        text.to_string()
    }

    fn load(self) -> Result<Arc<str>, Malformed> {
        Ok(self.into())
    }
}

/// Converts indices, which the file holds as plain numbers.
macro_rules! numbered {
    ($($name:ident),*) => {$(
        impl Saved<$name> for u32 {
            fn save(id: &$name) -> Self {
                id.0
            }

            fn load(self) -> Result<$name, Malformed> {
                Ok($name(self))
            }
        }
    )*};
}

numbered!(BufferId, NodeId);

/// Types that both sides use: plain values, and enums without fields, whose variants the format gives codes.
macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Saved<$type> for $type {
            fn save(live: &Self) -> Self {
                Clone::clone(live)
            }

            fn load(self) -> Result<Self, Malformed> {
                Ok(self)
            }
        }
    )*};
}

unchanged!(bool, u8, u32, u64, usize, i64, String, Dims, Strides);
unchanged!(ElementType, UnaryOp, BinaryOp, Relation, Signs, Activation, FftKind, Transposition);

impl<Live, File: Saved<Live>> Saved<Vec<Live>> for Vec<File> {
    fn save(items: &Vec<Live>) -> Self {
        items.iter().map(save).collect()
    }

    fn load(self) -> Result<Vec<Live>, Malformed> {
        let mut items = Vec::with_capacity(self.len());
        for item in self {
            items.push(item.load()?);
        }
        Ok(items)
    }
}

impl<Live, File: Saved<Live>> Saved<Option<Live>> for Option<File> {
    fn save(value: &Option<Live>) -> Self {
        value.as_ref().map(save)
    }

    fn load(self) -> Result<Option<Live>, Malformed> {
        self.map(File::load).transpose()
    }
}

impl<Live, File: Saved<Live>> Saved<Box<Live>> for Box<File> {
    fn save(value: &Box<Live>) -> Self {
        Box::new(File::save(value))
    }

    fn load(self) -> Result<Box<Live>, Malformed> {
        File::load(*self).map(Box::new)
    }
}

impl<Live, File: Saved<Live>> Saved<Live> for Nested<File> {
    fn save(value: &Live) -> Self {
        Self(save(value))
    }

    fn load(self) -> Result<Live, Malformed> {
        self.0.load()
    }
}

impl<LiveA, LiveB, A: Saved<LiveA>, B: Saved<LiveB>> Saved<(LiveA, LiveB)> for (A, B) {
    fn save((a, b): &(LiveA, LiveB)) -> Self {
        (save(a), save(b))
    }

    fn load(self) -> Result<(LiveA, LiveB), Malformed> {
        Ok((self.0.load()?, self.1.load()?))
    }
}
