//! Checks a nest: its types, then its accesses, then that points which may run at once do not meet in memory.

use super::budget::Budget;
use super::overlap::{Equation, for_each_conflict};
use super::{Checked, MAX_RANK, MAX_STRIDE, Verifier, require};
use crate::plan::{Access, Affine, BufferId, Expr, Nest, Node, NodeId, Store, StoreMode};
use crate::tensor::ElementType::{self, Bool, I32, I64};
use crate::tensor::{BinaryOp, Scalar};

const MAX_POINTS: u64 = 1 << 60;

/// Checks everything that does not depend on the buffers.
pub(super) fn check_body(nest: &Nest) -> Checked {
    let Nest { extents, ordered, nodes, stores } = nest;
    let sound = extents.len() <= MAX_RANK && (1..=MAX_POINTS).contains(&(nest.points() as u64));
    require!(sound && *ordered <= extents.len(), "{extents:?} with {ordered} ordered axes is no box");
    for (id, node) in nodes.iter().enumerate() {
        let mut in_order = true;
        node.expr.for_each_operand(|operand| in_order &= operand.index() < id);
        require!(in_order, "node {id} comes before an operand");
        require!(is_well_typed(nest, node), "node {id} is not well formed as {}: {:?}", node.element, node.expr);
    }
    let mut reduced: Option<Vec<bool>> = None;
    for (number, store) in stores.iter().enumerate() {
        let mut exist = true;
        store.for_each_operand(|operand| exist &= operand.index() < nodes.len());
        require!(
            exist && is_access(nest, &store.target) && fits_mode(nest, store),
            "store {number} is not well formed"
        );
        if matches!(store.mode, StoreMode::Reduce { .. }) {
            let axes =
                store.target.position.strides.iter().zip(extents).map(|(&stride, &extent)| stride == 0 && extent > 1);
            let axes: Vec<_> = axes.collect();
            require!(*reduced.get_or_insert_with(|| axes.clone()) == axes, "the reductions are along different axes");
        }
    }
    Ok(())
}

fn is_well_typed(nest: &Nest, node: &Node) -> bool {
    let (of, element) = (|id| nest.element_of(id), node.element);
    let mut has_small_type = element.is_small();
    node.expr.for_each_operand(|operand| has_small_type |= of(operand).is_small());
    match node.expr {
        // A nest only moves the small types. The compiler has spelled out all else on their bits.
        Expr::Convert(a) if has_small_type => of(a) == element,
        Expr::Unary(..) | Expr::Binary(..) | Expr::Compare(..) | Expr::Fma(..) | Expr::ReducePrecision { .. }
            if has_small_type =>
        {
            false
        }
        Expr::Constant(value) => is_scalar(value, element),
        Expr::Index(ref position) => {
            let (least, greatest) = position.bounds(&nest.extents);
            let fits = match element {
                I32 => i32::try_from(least).and(i32::try_from(greatest)).is_ok(),
                _ => element == I64 && i64::MIN < least && greatest < i64::MAX,
            };
            position.strides.len() == nest.extents.len() && fits
        }
        Expr::Load(ref access) => is_access(nest, access),
        Expr::Unary(op, a) => op.result_type(of(a)) == Some(element),
        Expr::Binary(op, a, b) => of(a) == of(b) && op.result_type(of(a)) == Some(element),
        Expr::Compare(_, a, b) => of(a) == of(b) && element == Bool,
        Expr::Select(test, a, b) => [test, a, b].map(of) == [Bool, element, element],
        Expr::MultiplyAdd(_, a, b, c) => {
            [a, b, c].map(of) == [element; 3] && matches!(element, ElementType::F32 | ElementType::F64)
        }
        Expr::Fma(a, b, c) => [a, b, c].map(of) == [element; 3] && element.is_float(),
        Expr::Convert(_) => true,
        Expr::Bitcast(a) => of(a).size() == element.size() && of(a) != Bool && element != Bool,
        Expr::ReducePrecision { operand, exponent_bits, .. } => {
            of(operand) == element && element.is_float() && exponent_bits > 0
        }
    }
}

fn is_scalar(value: Scalar, element: ElementType) -> bool {
    value == Scalar::from_bits(element, value.bits()) && (element != Bool || value.bits() <= 1)
}

fn is_access(nest: &Nest, access: &Access) -> bool {
    let Access { position: Affine { strides, .. }, indirect, .. } = access;
    let mut all_strides = strides.iter().copied().chain(indirect.iter().map(|term| term.stride));
    strides.len() == nest.extents.len()
        && all_strides.all(|stride| stride.unsigned_abs() <= MAX_STRIDE)
        && indirect.iter().all(|term| matches!(nest.element_of(term.index), I32 | I64) && term.max as u64 <= MAX_STRIDE)
}

fn fits_mode(nest: &Nest, store: &Store) -> bool {
    let element = nest.element_of(store.value);
    let closed = |op: BinaryOp| op.result_type(element) == Some(element) && !element.is_small();
    match store.mode {
        StoreMode::Assign => true,
        StoreMode::Reduce { op, initial } => {
            op.is_reduction()
                && closed(op)
                && is_scalar(initial, element)
                && store.target.indirect.is_empty()
                && nest.ordered == 0
        }
        StoreMode::Scatter { combine, guard } => {
            combine.is_none_or(closed) && guard.is_none_or(|guard| nest.element_of(guard) == Bool)
        }
    }
}

/// A load or a store, placed in its allocation.
struct PlacedAccess<'a> {
    access: &'a Access,
    /// Of one element, in bytes.
    size: usize,
    /// The address that the access's position is counted from.
    base: usize,
}

impl Verifier<'_> {
    pub(super) fn nest(&self, nest: &Nest, buffers: &[BufferId]) -> Checked {
        check_body(nest)?;
        for &buffer in buffers {
            self.buffer(buffer)?;
        }
        // Stores come first, so that a store's number is its position in these lists.
        let stores = nest.stores.iter().map(|store| (&store.target, nest.element_of(store.value), true));
        let count = nest.stores.len() + nest.loads().count();
        let (mut placed, mut spans) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (access, element, writes) in stores.chain(nest.loads().map(|(access, element)| (access, element, false))) {
            let &buffer =
                buffers.get(access.slot).ok_or_else(|| format!("there is no buffer in slot {}", access.slot))?;
            spans.push(self.place(buffer, access.span(&nest.extents, element), element, writes)?);
            placed.push(PlacedAccess { access, size: element.size(), base: self.buffer(buffer)?.offset() });
        }

        let free = |axis: usize| axis >= nest.ordered && nest.extents[axis] > 1;
        if !(0..nest.extents.len()).any(free) {
            return Ok(());
        }
        // Whether each node can differ between two points of one step of the ordered axes.
        let mut varies = Vec::with_capacity(nest.nodes.len());
        for node in &nest.nodes {
            let mut moves = match &node.expr {
                Expr::Index(position) | Expr::Load(Access { position, .. }) => {
                    position.strides.iter().enumerate().any(|(axis, &stride)| stride != 0 && free(axis))
                }
                _ => false,
            };
            node.expr.for_each_operand(|operand| moves |= varies[operand.index()]);
            varies.push(moves);
        }
        let is_uniform = |index: NodeId| !varies[index.index()];

        for (number, store) in nest.stores.iter().enumerate() {
            if store.mode == StoreMode::Assign {
                require!(store.target.indirect.iter().all(|term| is_uniform(term.index)), "store {number} scatters");
            }
            // Points may share an element of a scatter or of a reduction, since linking fixes their order.
            if !matches!(store.mode, StoreMode::Scatter { .. }) {
                let mut equation = Equation::default();
                for (axis, &stride) in store.target.position.strides.iter().enumerate() {
                    if free(axis) && (stride != 0 || store.mode == StoreMode::Assign) {
                        equation.add_difference(stride.into(), nest.extents[axis]);
                    }
                }
                let repeats = equation.has_solution_between_points(&self.budget)?;
                require!(!repeats, "two points of store {number} write one element");
            }
        }
        for_each_conflict(&spans, &self.budget, |store, other| {
            let meets = meet(nest, &placed[store], &placed[other], is_uniform, &self.budget)?;
            require!(!meets, "a point uses what another writes in store {store}");
            Ok(())
        })
    }
}

/// Whether two different points of one step of the ordered axes may touch a byte, one through each access.
fn meet(
    nest: &Nest,
    a: &PlacedAccess<'_>,
    b: &PlacedAccess<'_>,
    is_uniform: impl Fn(NodeId) -> bool,
    budget: &Budget,
) -> Checked<bool> {
    budget.spend(nest.extents.len() + a.access.indirect.len() + b.access.indirect.len())?;
    let bytes = |placed: &PlacedAccess<'_>, elements: i64| i128::from(elements) * placed.size as i128;
    let starts = [a, b].map(|placed| placed.base as i128 + bytes(placed, placed.access.position.offset));
    let mut equation = Equation::sharing_a_byte(starts, [a.size, b.size]);
    // While the accesses move alike, a solution tells whether its two points are one.
    let mut alike = true;
    for (axis, &extent) in nest.extents.iter().enumerate().filter(|(_, extent)| **extent > 1) {
        let [first, second] = [a, b].map(|placed| bytes(placed, placed.access.position.strides[axis]));
        if axis < nest.ordered {
            equation.add_index(first - second, extent);
        } else if first == second {
            equation.add_difference(first, extent);
        } else {
            alike = false;
            equation.add_index(first, extent);
            equation.add_index(-second, extent);
        }
    }
    // Indirect terms cancel if both accesses have the same ones, and every point gives them the same values.
    let terms = &a.access.indirect;
    let cancel = a.size == b.size && *terms == b.access.indirect && terms.iter().all(|term| is_uniform(term.index));
    if !cancel {
        for (placed, sign) in [(a, 1), (b, -1)] {
            for term in &placed.access.indirect {
                equation.add_index(sign * bytes(placed, term.stride), term.max + 1);
            }
        }
    }
    if alike { equation.has_solution_between_points(budget) } else { equation.has_solution(budget) }
}
