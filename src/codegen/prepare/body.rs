//! What both back ends need to know about a piece of a nest: its operations, and the role of each axis.

use smallvec::SmallVec;
use thunkrt_kernels::Isa;
use thunkrt_kernels::map::{Kind, Operation};

use crate::ops::Signs;
use crate::plan::{Access, Affine, Expr, Nest, NodeId, StoreMode};
use crate::tensor::{Comparison, ElementType, Relation, Scalar};

/// What an expression computes, unless it is a constant, an index or a load. `element` is its type, and `operand`
/// that of its last operand.
pub(in crate::codegen) fn operation(
    expr: &Expr,
    element: ElementType,
    operand: ElementType,
    isa: Isa,
) -> Option<Operation> {
    let kind = match *expr {
        Expr::Constant(_) | Expr::Index(_) | Expr::Load(_) => return None,
        Expr::Unary(op, _) => Kind::Unary(op),
        Expr::Binary(op, ..) => Kind::Binary(op),
        Expr::Compare(comparison, ..) => Kind::Compare(comparison),
        Expr::Select(..) => Kind::Select,
        Expr::Fma(..) | Expr::MultiplyAdd(Signs::Add, ..) => Kind::Fma,
        Expr::MultiplyAdd(Signs::Subtract, ..) => Kind::FusedSubtract,
        Expr::MultiplyAdd(Signs::SubtractFrom, ..) => Kind::FusedSubtractFrom,
        Expr::Convert(_) => Kind::Convert,
        Expr::Bitcast(_) => Kind::Bitcast,
        Expr::ReducePrecision { exponent_bits, mantissa_bits, .. } => {
            Kind::ReducePrecision { exponent_bits, mantissa_bits }
        }
    };
    Some(Operation { kind, operand, result: element, isa })
}

/// The value of an expression of type `element`, if `constant` knows all its operands and it is no index or load.
#[cfg_attr(not(any(feature = "compiler", feature = "jit")), allow(dead_code, reason = "nothing else folds"))]
pub(crate) fn evaluate(
    expr: &Expr,
    element: ElementType,
    constant: impl Fn(NodeId) -> Option<Scalar>,
) -> Option<Scalar> {
    if let Expr::Constant(value) = *expr {
        return Some(value);
    }
    let mut operands = SmallVec::<[Option<Scalar>; 3]>::new();
    expr.for_each_operand(|operand| operands.push(constant(operand)));
    let operation = operation(expr, element, (*operands.last()?)?.element_type(), Isa::current())?;
    let mut bits = [0; 3];
    for (bits, operand) in bits.iter_mut().zip(operands) {
        *bits = operand?.bits();
    }
    Some(Scalar::from_bits(element, operation.evaluate(bits)))
}

/// How a node is computed.
#[derive(Clone, Debug)]
pub(in crate::codegen) enum Computed<'nest> {
    /// No store needs it.
    Unused,
    Constant(Scalar),
    Index(&'nest Affine),
    Load(&'nest Access),
    /// Never a comparison by `Greater` or `GreaterOrEqual`.
    Operation(Operation, SmallVec<[NodeId; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::codegen) enum Role {
    /// Stepped one at a time. The first axis, which counts chunks, is among these.
    Ordered,
    Parallel,
    Reduced,
}

/// A piece of a nest, whose axes are sorted by their roles.
pub(in crate::codegen) struct Body<'nest> {
    pub nest: &'nest Nest,
    pub isa: Isa,
    pub nodes: Vec<Computed<'nest>>,
    pub roles: SmallVec<[Role; 8]>,
    /// For each node, a bit for every axis along which its value can change.
    pub varies: Vec<u64>,
    /// Whether the points must be visited in row-major order.
    pub scatters: bool,
}

impl<'nest> Body<'nest> {
    pub(in crate::codegen) fn new(nest: &'nest Nest, isa: Isa) -> Self {
        let mut users = vec![0_u32; nest.nodes.len()];
        nest.stores.iter().for_each(|store| store.for_each_operand(|node| users[node.index()] += 1));
        for (index, node) in nest.nodes.iter().enumerate().rev() {
            if users[index] > 0 {
                node.expr.for_each_operand(|operand| users[operand.index()] += 1);
            }
        }
        let mut body = Self {
            nest,
            isa,
            nodes: Vec::with_capacity(users.len()),
            roles: (0..nest.extents.len()).map(|axis| role(nest, axis)).collect(),
            varies: Vec::with_capacity(users.len()),
            scatters: scatters(nest),
        };
        for (node, &count) in nest.nodes.iter().zip(&users) {
            let mut operands = SmallVec::<[NodeId; 3]>::new();
            node.expr.for_each_operand(|operand| operands.push(operand));
            let mut varies = operands.iter().fold(0, |axes, operand| axes | body.varies[operand.index()]);
            let computed = match &node.expr {
                _ if count == 0 => Computed::Unused,
                Expr::Constant(value) => Computed::Constant(*value),
                Expr::Index(position) => {
                    varies |= moving_axes(position);
                    Computed::Index(position)
                }
                Expr::Load(access) => {
                    // Each ordered step may have stored to the element. The chunks do not see each other's stores.
                    varies |= moving_axes(&access.position) | ((1 << nest.ordered) - 2);
                    Computed::Load(access)
                }
                expr => {
                    let operand = nest.element_of(operands[operands.len() - 1]);
                    let operation = operation(expr, node.element, operand, isa).expect("the leaves are matched above");
                    without_greater(operation, operands)
                }
            };
            body.nodes.push(computed);
            body.varies.push(varies);
        }
        body
    }

    /// Every load that is needed and every store, with its type and whether it is a store.
    pub(in crate::codegen) fn accesses(&self) -> impl Iterator<Item = (&'nest Access, ElementType, bool)> {
        let nest = self.nest;
        let loads = self.nodes.iter().zip(&nest.nodes).filter_map(|(computed, node)| match *computed {
            Computed::Load(access) => Some((access, node.element, false)),
            _ => None,
        });
        loads.chain(nest.stores.iter().map(|store| (&store.target, nest.element_of(store.value), true)))
    }

    /// The axes along which an access's indirect part changes.
    pub(in crate::codegen) fn indirect_axes(&self, access: &Access) -> u64 {
        access.indirect.iter().fold(0, |axes, term| axes | self.varies[term.index.index()])
    }

    /// The axes along which an access moves.
    pub(in crate::codegen) fn access_axes(&self, access: &Access) -> u64 {
        moving_axes(&access.position) | self.indirect_axes(access)
    }
}

/// Turns `a > b` into `b < a`, and `a >= b` into `b <= a`.
fn without_greater<'nest>(mut operation: Operation, mut operands: SmallVec<[NodeId; 3]>) -> Computed<'nest> {
    if let Kind::Compare(Comparison { relation: relation @ (Relation::Greater | Relation::GreaterOrEqual), .. }) =
        &mut operation.kind
    {
        *relation = if *relation == Relation::Greater { Relation::Less } else { Relation::LessOrEqual };
        operands.swap(0, 1);
    }
    Computed::Operation(operation, operands)
}

fn moving_axes(position: &Affine) -> u64 {
    position.strides.iter().enumerate().fold(0, |axes, (axis, &stride)| axes | u64::from(stride != 0) << axis)
}

pub(super) fn scatters(nest: &Nest) -> bool {
    nest.stores.iter().any(|store| matches!(store.mode, StoreMode::Scatter { .. }))
}

pub(super) fn role(nest: &Nest, axis: usize) -> Role {
    let reduction = nest.stores.iter().find(|store| matches!(store.mode, StoreMode::Reduce { .. }));
    match reduction {
        _ if axis < nest.ordered => Role::Ordered,
        Some(store) if store.target.position.strides[axis] == 0 => Role::Reduced,
        _ => Role::Parallel,
    }
}
