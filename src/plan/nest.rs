//! Loop nests: index maps and a scalar body. With the loops and branches of a region they make a loop program.

use std::ops::Range;

use crate::ops::{Signs, rounds};
use crate::tensor::{BinaryOp, Comparison, Dims, ElementType, Scalar, Strides, UnaryOp};

/// A scalar body, evaluated at every point of a box.
///
/// At one point, every load comes before every store. An element that a nest stores to is loaded only by the point
/// that stores it, or by points that differ from that one on an ordered axis. Two slots may hold the same buffer.
///
/// Every node is rounded by itself, so a value that two nests compute has the same bits in both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Nest {
    /// The box, outermost axis first. No extent is zero; with no axes there is one point.
    pub extents: Dims,
    /// This many leading axes are stepped in row-major order, each step seeing the stores of those before it.
    /// The other axes may be reordered, tiled and split between threads.
    pub ordered: usize,
    /// Each node comes after its operands.
    pub nodes: Vec<Node>,
    pub stores: Vec<Store>,
}

/// An index into [`Nest::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(pub u32);

impl NodeId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub element: ElementType,
    pub expr: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expr {
    Constant(Scalar),
    /// A function of the point, as `i32` or `i64`, which it fits.
    Index(Affine),
    /// A predicate is loaded as true for any byte but 0, and stored as 0 or 1.
    Load(Access),
    Unary(UnaryOp, NodeId),
    Binary(BinaryOp, NodeId, NodeId),
    Compare(Comparison, NodeId, NodeId),
    /// The second operand where the first is true, else the third.
    Select(NodeId, NodeId, NodeId),
    /// `a * b + c` of real floats, rounded once.
    Fma(NodeId, NodeId, NodeId),
    /// As Rust's `as`: floats saturate into integers, and NaN gives 0. A predicate is `!= 0`, and a real number takes
    /// a complex one's real part.
    Convert(NodeId),
    /// Between types of one size, neither of them a predicate.
    Bitcast(NodeId),
    ReducePrecision {
        operand: NodeId,
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    /// A product and a sum of `f32` or `f64`: rounded once on a CPU that has a fused multiply-add, and else twice.
    MultiplyAdd(Signs, NodeId, NodeId, NodeId),
}

/// `offset + point · strides`, with a stride for each axis of the nest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Affine {
    pub offset: i64,
    pub strides: Strides,
}

/// An element of a buffer, counted in elements of the type that is loaded or stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    /// A position in the list of buffers that the nest is run on.
    pub slot: usize,
    pub position: Affine,
    /// Added to the position.
    pub indirect: Vec<Indirect>,
}

/// `clamp(index, 0, max) * stride`. The clamp is what keeps every access in bounds, whatever the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Indirect {
    /// An `i32` or `i64` node.
    pub index: NodeId,
    pub max: usize,
    pub stride: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub target: Access,
    pub value: NodeId,
    pub mode: StoreMode,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StoreMode {
    /// Within one step of the ordered axes, no two points store to the same element, and indirect indices are the same.
    Assign,
    /// Stores `initial` combined with the values of all the points that share the target, in an order fixed when
    /// linking. The reduced axes are those where the target's stride is zero, and are the same for all of a nest's
    /// reductions. The target has no indirect part, and the nest has no ordered axis. As in a dot, a product that is a
    /// term of a sum need not be rounded before it is added.
    Reduce { op: BinaryOp, initial: Scalar },
    /// Where `guard` is true or absent, replaces the element with `combine(element, value)`, or with the value.
    /// Points that share an element take effect in an order fixed when linking; row-major if there is no `combine`.
    Scatter { combine: Option<BinaryOp>, guard: Option<NodeId> },
}

impl Expr {
    /// Calls `visit` on every node that this one reads, indirect indices included.
    pub(crate) fn for_each_operand(&self, mut visit: impl FnMut(NodeId)) {
        match *self {
            Self::Constant(_) | Self::Index(_) => {}
            Self::Load(ref access) => access.indirect.iter().for_each(|term| visit(term.index)),
            Self::Unary(_, a) | Self::Convert(a) | Self::Bitcast(a) | Self::ReducePrecision { operand: a, .. } => {
                visit(a)
            }
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => [a, b].into_iter().for_each(visit),
            Self::Select(a, b, c) | Self::Fma(a, b, c) | Self::MultiplyAdd(_, a, b, c) => {
                [a, b, c].into_iter().for_each(visit)
            }
        }
    }

    /// Replaces every node that this one reads.
    pub(crate) fn map_operands(&mut self, mut map: impl FnMut(NodeId) -> NodeId) {
        let mut visit = |id: &mut NodeId| *id = map(*id);
        match self {
            Self::Constant(_) | Self::Index(_) => {}
            Self::Load(access) => access.indirect.iter_mut().for_each(|term| visit(&mut term.index)),
            Self::Unary(_, a) | Self::Convert(a) | Self::Bitcast(a) | Self::ReducePrecision { operand: a, .. } => {
                visit(a)
            }
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => [a, b].into_iter().for_each(visit),
            Self::Select(a, b, c) | Self::Fma(a, b, c) | Self::MultiplyAdd(_, a, b, c) => {
                [a, b, c].into_iter().for_each(visit)
            }
        }
    }
}

impl Affine {
    /// The least and the greatest value over a box. They saturate where a damaged nest would overflow.
    pub(crate) fn bounds(&self, extents: &[usize]) -> (i64, i64) {
        let reaches =
            self.strides.iter().zip(extents).map(|(stride, &extent)| reach(*stride, extent.saturating_sub(1)));
        reaches.fold((self.offset, self.offset), widen)
    }
}

fn reach(stride: i64, steps: usize) -> i64 {
    stride.saturating_mul(i64::try_from(steps).unwrap_or(i64::MAX))
}

fn widen((low, high): (i64, i64), reach: i64) -> (i64, i64) {
    (low.saturating_add(reach.min(0)), high.saturating_add(reach.max(0)))
}

impl Access {
    /// The bytes that can be touched. If a damaged nest reaches before its buffer, they fit no buffer.
    pub(crate) fn span(&self, extents: &[usize], element: ElementType) -> Range<usize> {
        let reaches = self.indirect.iter().map(|term| reach(term.stride, term.max));
        let (low, high) = reaches.fold(self.position.bounds(extents), widen);
        match (usize::try_from(low), usize::try_from(high)) {
            (Ok(low), Ok(high)) => low.saturating_mul(element.size())..(high + 1).saturating_mul(element.size()),
            _ => 0..usize::MAX,
        }
    }
}

impl Store {
    /// Whether it is a reduction whose error grows with the number of terms that one running total takes.
    pub(crate) fn accumulates_error(&self) -> bool {
        matches!(self.mode, StoreMode::Reduce { op, initial } if rounds(op, initial.element_type()))
    }

    /// Calls `visit` on every node that the store reads.
    pub(crate) fn for_each_operand(&self, mut visit: impl FnMut(NodeId)) {
        visit(self.value);
        self.target.indirect.iter().for_each(|term| visit(term.index));
        if let StoreMode::Scatter { guard: Some(guard), .. } = self.mode {
            visit(guard);
        }
    }

    /// Replaces every node that the store reads.
    pub(crate) fn map_operands(&mut self, mut map: impl FnMut(NodeId) -> NodeId) {
        self.value = map(self.value);
        for term in &mut self.target.indirect {
            term.index = map(term.index);
        }
        if let StoreMode::Scatter { guard: Some(guard), .. } = &mut self.mode {
            *guard = map(*guard);
        }
    }
}

impl Nest {
    pub(crate) fn points(&self) -> usize {
        self.extents.iter().fold(1, |points: usize, &extent| points.saturating_mul(extent))
    }

    pub(crate) fn element_of(&self, node: NodeId) -> ElementType {
        self.nodes[node.index()].element
    }

    /// Every load, with the type that it reads.
    pub(crate) fn loads(&self) -> impl Iterator<Item = (&Access, ElementType)> {
        self.nodes.iter().filter_map(|node| match &node.expr {
            Expr::Load(access) => Some((access, node.element)),
            _ => None,
        })
    }

    /// Every load and then every store, with its type and whether it is a store.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = (&Access, ElementType, bool)> {
        let stores = self.stores.iter().map(|store| (&store.target, self.element_of(store.value), true));
        self.loads().map(|(access, element)| (access, element, false)).chain(stores)
    }

    pub(crate) fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let loads = self.nodes.iter_mut().filter_map(|node| match &mut node.expr {
            Expr::Load(access) => Some(access),
            _ => None,
        });
        loads.chain(self.stores.iter_mut().map(|store| &mut store.target))
    }

    /// For each axis, whether a node's value can change along it.
    pub(crate) fn axes_of(&self, node: NodeId) -> Vec<bool> {
        let (mut varies, mut is_used) = (vec![false; self.extents.len()], vec![false; node.index() + 1]);
        is_used[node.index()] = true;
        for id in (0..=node.index()).rev() {
            let expr = &self.nodes[id].expr;
            if is_used[id] {
                expr.for_each_operand(|operand| is_used[operand.index()] = true);
                if let Expr::Index(position) | Expr::Load(Access { position, .. }) = expr {
                    for (varies, &stride) in varies.iter_mut().zip(&position.strides) {
                        *varies |= stride != 0;
                    }
                }
            }
        }
        varies
    }

    /// Every function of the point: in indices, loads and stores.
    pub(crate) fn affines_mut(&mut self) -> impl Iterator<Item = &mut Affine> {
        let nodes = self.nodes.iter_mut().filter_map(|node| match &mut node.expr {
            Expr::Index(position) | Expr::Load(Access { position, .. }) => Some(position),
            _ => None,
        });
        nodes.chain(self.stores.iter_mut().map(|store| &mut store.target.position))
    }
}
