//! The description in a file of format 1. Fields mean what the plan's fields of the same names mean.
//!
//! Released files depend on every code, and on the order and the type of every field, so no line here may change. A
//! later format only adds lines that are marked `since N`, and declares its new types in a file of its own.

use smallvec::SmallVec;

pub(super) use super::v3::{Convention, Passing};
use super::wire::{Code, Malformed, Nested, Reader, Wire, Writer, choices, codes, records};
use crate::ops::{Activation, FftKind, Signs, Transposition};
use crate::tensor::{BinaryOp, ElementType, Relation, UnaryOp};

pub(super) type Dims = SmallVec<[usize; 4]>;
type Strides = SmallVec<[i64; 4]>;
type BufferId = u32;
type NodeId = u32;

// The program as a whole.
records! {
    struct Description {
        name: String,
        signature: Signature,
        devices: Devices,
        /// In the order in which their bytes follow the description.
        constants: Vec<Constant>,
        allocations: Vec<Allocation>,
        buffers: Vec<Slice>,
        steps: Vec<Step>,
        warnings: Vec<Warning>,
    }
    struct Signature { parameters: Vec<Port>, results: Vec<Port> }
    struct Port { name: Option<String>, shape: Shape, allocation: usize, fed_by since 2: Option<usize> }
    struct Devices { replicas: usize, partitions: usize }
    struct Constant { shape: Shape, checksum: u32 }
    struct Allocation { size: usize, kind: AllocationKind }
    struct Slice { allocation: usize, offset: usize, size: usize }
    struct Warning { place: Place, message: String }
    struct Place { line: u32, column: u32, source: Option<String>, stack since 3: Option<String> }
}

choices! {
    enum AllocationKind { 0 => Parameter, 1 => Result, 2 => Constant { number: usize }, 3 => Temporary }
}

// Tensors and their elements.
records! {
    struct Shape { element: ElementType, dims: Dims }
    struct View { buffer: BufferId, shape: Shape, offset: usize, strides: Strides }
    /// The bytes are zero beyond the size of the element.
    struct Scalar { element: ElementType, bytes: [u8; 16] }
}

codes! {
    enum ElementType covers ElementType::ALL {
        0 => Bool, 1 => I8, 2 => I16, 3 => I32, 4 => I64, 5 => U8, 6 => U16, 7 => U32, 8 => U64,
        9 => F16, 10 => BF16, 11 => F32, 12 => F64, 13 => C64, 14 => C128,
        15 since 3 => I2, 16 since 3 => I4, 17 since 3 => U2, 18 since 3 => U4,
        19 since 3 => F4E2M1FN, 20 since 3 => F6E2M3FN, 21 since 3 => F6E3M2FN,
        22 since 3 => F8E3M4, 23 since 3 => F8E4M3, 24 since 3 => F8E4M3FN, 25 since 3 => F8E4M3FNUZ,
        26 since 3 => F8E4M3B11FNUZ, 27 since 3 => F8E5M2, 28 since 3 => F8E5M2FNUZ, 29 since 3 => F8E8M0FNU,
    }
}

// Steps and control flow.
records! {
    struct Step { work: Nested<Work>, origin: Origin }
    struct Origin { op: String, place: Place }
    struct Region { steps: Vec<Step>, locals: Vec<BufferId> }
    struct While { test: LoopTest, body: Vec<Step> }
    struct Rows { count: usize, nests: Vec<(Nest, Vec<BufferId>)> }
}

choices! {
    enum Work {
        0 => Nest { nest: Nest, buffers: Vec<BufferId> },
        1 => Copy { source: View, target: View },
        2 => Dot { dot: Box<Dot> },
        3 => Convolution { convolution: Box<Convolution> },
        4 => Sort { sort: Box<Sort> },
        5 => TopK { top_k: Box<TopK> },
        6 => Fft { fft: Box<Fft> },
        7 => Linalg { linalg: Box<Linalg> },
        8 => Region { region: Region },
        9 => While { repeat: Box<While> },
        10 => Conditional { selector: View, branches: Vec<Vec<Step>> },
        11 => Fail { message: String },
        12 => External { op: External, operands: Vec<View>, results: Vec<View>, ordered: bool },
        13 => Rows { rows: Rows },
        14 since 3 => SparseProduct { operands: Vec<View>, results: Vec<View> },
        15 since 3 => PackedDot { operands: Vec<View>, results: Vec<View> },
    }
    enum LoopTest {
        0 => Trips { trips: u64 },
        1 => Condition { steps: Vec<Step>, flag: View },
        2 since 2 => Counted { trips: u64, counter: View },
    }
}

// Nests.
records! {
    struct Nest { extents: Dims, ordered: usize, nodes: Vec<Node>, stores: Vec<Store> }
    struct Node { element: ElementType, expr: Expr }
    struct Affine { offset: i64, strides: Strides }
    struct Access { slot: usize, position: Affine, indirect: Vec<Indirect> }
    struct Indirect { index: NodeId, max: usize, stride: i64 }
    struct Store { target: Access, value: NodeId, mode: StoreMode }
    struct Comparison { relation: Relation, total_order: bool }
}

choices! {
    enum Expr {
        0 => Constant { value: Scalar },
        1 => Index { position: Affine },
        2 => Load { access: Access },
        3 => Unary { op: UnaryOp, operand: NodeId },
        4 => Binary { op: BinaryOp, lhs: NodeId, rhs: NodeId },
        5 => Compare { comparison: Comparison, lhs: NodeId, rhs: NodeId },
        6 => Select { test: NodeId, on_true: NodeId, on_false: NodeId },
        7 => Fma { lhs: NodeId, rhs: NodeId, addend: NodeId },
        8 => Convert { operand: NodeId },
        9 => Bitcast { operand: NodeId },
        10 => ReducePrecision { operand: NodeId, exponent_bits: u32, mantissa_bits: u32 },
        11 since 2 => MultiplyAdd { signs: Signs, lhs: NodeId, rhs: NodeId, addend: NodeId },
    }
    enum StoreMode {
        0 => Assign,
        1 => Reduce { op: BinaryOp, initial: Scalar },
        2 => Scatter { combine: Option<BinaryOp>, guard: Option<NodeId> },
    }
}

codes! {
    enum UnaryOp {
        0 => Abs, 1 => Acos, 2 => Acosh, 3 => Asin, 4 => Asinh, 5 => Atan, 6 => Atanh, 7 => BesselI1e, 8 => Cbrt,
        9 => Ceil, 10 => Cos, 11 => Cosh, 12 => CountLeadingZeros, 13 => Digamma, 14 => Erf, 15 => ErfInv, 16 => Erfc,
        17 => Exp, 18 => Expm1, 19 => Floor, 20 => Imag, 21 => IsFinite, 22 => Lgamma, 23 => Log, 24 => Log1p,
        25 => Logistic, 26 => Negate, 27 => Not, 28 => PopCount, 29 => Real, 30 => RoundAway, 31 => RoundEven,
        32 => Rsqrt, 33 => Sign, 34 => Sin, 35 => Sinh, 36 => Sqrt, 37 => Tan, 38 => Tanh, 39 since 2 => Log2,
    }
    enum BinaryOp {
        0 => Add, 1 => And, 2 => Atan2, 3 => Complex, 4 => Divide, 5 => Maximum, 6 => Minimum, 7 => Multiply,
        8 => MultiplyHigh, 9 => NextAfter, 10 => Or, 11 => Polygamma, 12 => Power, 13 => Remainder, 14 => ShiftLeft,
        15 => ShiftRightArithmetic, 16 => ShiftRightLogical, 17 => Subtract, 18 => Xor, 19 => Zeta,
    }
    enum Relation { 0 => Equal, 1 => NotEqual, 2 => Less, 3 => LessOrEqual, 4 => Greater, 5 => GreaterOrEqual }
}

// Library ops.
records! {
    struct Dot { lhs: View, rhs: View, output: View, dimensions: DotDimensions, epilogue: Epilogue }
    struct DotDimensions { lhs_batch: Dims, rhs_batch: Dims, lhs_contracting: Dims, rhs_contracting: Dims }
    struct Epilogue { scale: Option<Scalar>, bias: Option<View>, activation: Option<Activation> }
    struct Convolution { input: View, kernel: View, output: View, dimensions: ConvolutionDimensions, epilogue: Epilogue }
    struct ConvolutionDimensions {
        input: Dims,
        kernel: Dims,
        output: Dims,
        window: Vec<WindowDimension>,
        feature_groups: usize,
        batch_groups: usize,
    }
    struct WindowDimension {
        size: usize,
        stride: usize,
        padding: (i64, i64),
        input_dilation: usize,
        window_dilation: usize,
        reversed: bool,
    }
    struct Sort { operands: Vec<View>, dimension: usize, stable: bool, order: SortOrder }
    struct TopK { input: View, values: View, indices: View }
    struct Fft { kind: FftKind, lengths: Dims, input: View, output: View }
    struct Linalg { op: LinalgOp, operands: Vec<View>, results: Vec<View> }
}

choices! {
    enum SortOrder {
        0 => Key { descending: bool },
        1 => Comparator { nest: Nest },
    }
    enum LinalgOp {
        0 => Cholesky { lower: bool },
        1 => Lu,
        2 => TriangularSolve { left: bool, lower: bool, transposition: Transposition, unit_diagonal: bool },
        3 => Qr,
        4 => PivotedQr,
        5 => FormQ,
        6 => ApplyQ { left: bool, adjoint: bool },
        7 => TridiagonalSolve,
        8 => Eigh { lower: bool, vectors: bool },
        9 => Eig { left_vectors: bool, right_vectors: bool },
        10 => Svd { vectors: bool, full: bool },
        11 since 3 => Schur { vectors: bool },
        12 since 3 => Hessenberg { start: usize, end: usize },
        13 since 3 => Tridiagonal { lower: bool },
        14 since 3 => PerturbedTridiagonalSolve,
    }
}

codes! {
    enum Activation { 0 => Relu }
    enum FftKind { 0 => Forward, 1 => Inverse, 2 => RealToComplex, 3 => ComplexToReal }
    enum Transposition { 0 => None, 1 => Transpose, 2 => Adjoint }
}

// Work that reaches outside the program.
records! {
    struct Collective { kind: CollectiveKind, groups: Vec<Vec<u32>>, channel: Option<i64>, global_ids: Option<bool> }
}

choices! {
    enum External {
        0 => CustomCall { target: String, attributes: Vec<(String, Attribute)>, convention since 3: Option<Convention> },
        1 => Infeed,
        2 => Outfeed,
        3 => ReplicaId,
        4 => PartitionId,
        5 => RngState { delta: i64 },
        6 => Collective { collective: Collective },
    }
    enum Attribute {
        0 => Bool { value: bool },
        1 => Integer { value: i64 },
        2 => Float { bits: u64 },
        3 => Bytes { bytes: Vec<u8> },
        4 => Array { items: Nested<Vec<Attribute>> },
        5 => Dictionary { fields: Nested<Vec<(String, Attribute)>> },
        6 since 3 => Number { element: ElementType, bits: u64 },
        7 since 3 => Numbers { element: ElementType, bytes: Vec<u8> },
    }
    enum CollectiveKind {
        0 => AllReduce { op: BinaryOp },
        1 => AllGather,
        2 => ReduceScatter { op: BinaryOp },
        3 => AllToAll,
        4 => Permute,
        5 => Broadcast,
    }
}
