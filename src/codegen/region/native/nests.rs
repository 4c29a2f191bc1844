//! Compiles a nest as scalar code: unrolled, or in loops.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types;
use rustc_hash::FxHashMap;

use super::Translator;
use super::memory::Element;
use super::values::Val;
use crate::plan::{Access, Affine, BufferId, Expr, Indirect, Nest, StoreMode};
use crate::tensor::ElementType::{self, I64};
use crate::tensor::{BinaryOp, Relation, Scalar, UnaryOp};

/// A reduction of at most this many terms is one chain; a longer one is a tree of such chains, to cut its latency.
const CHAIN_TERMS: usize = 4;

/// A nest at one point, whose coordinates are `i64` scalars.
struct Point<'a> {
    nest: &'a Nest,
    buffers: &'a [BufferId],
    coordinates: Vec<Val>,
    nodes: Vec<Val>,
    /// By store and target: a reduction's terms so far, and where they go.
    terms: Vec<(usize, Element, Vec<Val>)>,
    term_lists: FxHashMap<(usize, i64), usize>,
}

impl<'a> Point<'a> {
    fn new(nest: &'a Nest, buffers: &'a [BufferId]) -> Self {
        Self {
            nest,
            buffers,
            coordinates: Vec::new(),
            nodes: Vec::new(),
            terms: Vec::new(),
            term_lists: FxHashMap::default(),
        }
    }
}

impl Translator<'_, '_> {
    pub(super) fn unroll(&mut self, nest: &Nest, buffers: &[BufferId]) {
        let mut point = Point::new(nest, buffers);
        for mut rest in 0..nest.points() {
            point.coordinates.clear();
            for &extent in nest.extents.iter().rev() {
                point.coordinates.insert(0, self.values.integer(I64, (rest % extent) as i128));
                rest /= extent;
            }
            self.body(&mut point);
        }
        for (store, target, terms) in point.terms {
            if let StoreMode::Reduce { op, initial } = nest.stores[store].mode {
                let initial = self.values.constant(initial);
                let total = self.reduce(op, &[&[initial], &terms[..]].concat());
                self.write(target, total);
            }
        }
    }

    fn reduce(&mut self, op: BinaryOp, terms: &[Val]) -> Val {
        if terms.len() <= CHAIN_TERMS + 1 {
            return terms[1..].iter().fold(terms[0], |total, &term| self.binary(op, total, term));
        }
        let (left, right) = terms.split_at(terms.len().div_ceil(2));
        let (left, right) = (self.reduce(op, left), self.reduce(op, right));
        self.binary(op, left, right)
    }

    /// The nest has no reduction, and what it writes is not in registers.
    pub(super) fn loop_over(&mut self, nest: &Nest, buffers: &[BufferId]) {
        let (mut point, checkpoint) = (Point::new(nest, buffers), self.values.checkpoint());
        let mut loops = Vec::new();
        self.hold_bases(buffers);
        for &extent in &nest.extents {
            let (header, zero) = (self.builder.create_block(), self.builder.ins().iconst(types::I64, 0));
            let counter = self.builder.append_block_param(header, types::I64);
            self.builder.ins().jump(header, &[zero.into()]);
            self.builder.switch_to_block(header);
            point.coordinates.push(self.values.computed(counter, I64));
            loops.push((header, counter, extent));
        }
        self.body(&mut point);
        for (header, counter, extent) in loops.into_iter().rev() {
            let (next, after) = (self.builder.ins().iadd_imm_s(counter, 1), self.builder.create_block());
            let goes_on = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, next, extent as i64);
            self.builder.ins().brif(goes_on, header, &[next.into()], after, &[]);
            self.builder.switch_to_block(after);
        }
        self.values.roll_back(checkpoint);
    }

    fn body(&mut self, point: &mut Point) {
        point.nodes.clear();
        for node in &point.nest.nodes {
            let val = match &node.expr {
                Expr::Constant(scalar) => self.values.constant(*scalar),
                Expr::Index(affine) => {
                    let (offset, rest) = self.affine(affine, point, [], 1);
                    let offset = self.values.integer(I64, offset.into());
                    let index = rest.map_or(offset, |rest| self.binary(BinaryOp::Add, rest, offset));
                    self.compute(node.element, Expr::Convert(index))
                }
                Expr::Load(access) => {
                    let element = self.element(access, node.element, point);
                    self.read(element)
                }
                expr => {
                    let mut expr = expr.clone();
                    expr.map_operands(|operand| point.nodes[operand.index()]);
                    self.compute(node.element, expr)
                }
            };
            point.nodes.push(val);
        }
        for (number, store) in point.nest.stores.iter().enumerate() {
            let (val, of) = (point.nodes[store.value.index()], point.nest.element_of(store.value));
            match store.mode {
                StoreMode::Assign => {
                    let target = self.element(&store.target, of, point);
                    self.write(target, val);
                }
                StoreMode::Scatter { combine, guard } => {
                    let guard = guard.map(|guard| point.nodes[guard.index()]);
                    self.scatter(&store.target, val, combine, guard, point);
                }
                StoreMode::Reduce { .. } => {
                    let target = self.element(&store.target, of, point);
                    let list = *point.term_lists.entry((number, target.position)).or_insert_with(|| {
                        point.terms.push((number, target, Vec::new()));
                        point.terms.len() - 1
                    });
                    point.terms[list].2.push(val);
                }
            }
        }
    }

    fn scatter(&mut self, access: &Access, val: Val, combine: Option<BinaryOp>, mut guard: Option<Val>, point: &Point) {
        // In a loop, whose target is all in memory, a branch is cheaper than storing back what was there.
        let is_looped = point.coordinates.iter().any(|&coordinate| self.values.as_constant(coordinate).is_none());
        let branch = guard.take_if(|_| is_looped).map(|guard| {
            let ([taken, after], holds) = ([(); 2].map(|()| self.builder.create_block()), self.operand(guard));
            self.builder.ins().brif(holds, taken, &[], after, &[]);
            self.builder.switch_to_block(taken);
            let checkpoint = self.values.checkpoint();
            self.values.assume(guard);
            (after, checkpoint)
        });
        let target = self.element(access, self.values.element(val), point);
        let held = self.read(target);
        let combined = combine.map_or(val, |op| self.binary(op, held, val));
        let stored = guard.map_or(combined, |guard| self.select(guard, combined, held));
        self.write(target, stored);
        if let Some((after, checkpoint)) = branch {
            self.builder.ins().jump(after, &[]);
            self.switch_to(after);
            self.values.roll_back(checkpoint);
            self.cells.remove(&target.buffer);
        }
    }

    /// Splits `affine` plus further terms into its constant part, and the rest times `scale` if there is any.
    fn affine(
        &mut self,
        affine: &Affine,
        point: &Point,
        more: impl IntoIterator<Item = (Val, i64)>,
        scale: i64,
    ) -> (i64, Option<Val>) {
        let (mut offset, mut rest) = (affine.offset, None);
        let terms = point.coordinates.iter().copied().zip(affine.strides.iter().copied()).chain(more);
        for (val, stride) in terms.filter(|&(_, stride)| stride != 0) {
            if let Some(constant) = self.values.as_constant(val).and_then(|constant| constant.integer()) {
                offset += constant as i64 * stride;
                continue;
            }
            let (op, factor) = match stride.wrapping_mul(scale) {
                factor if factor > 1 && factor.count_ones() == 1 => {
                    (BinaryOp::ShiftLeft, factor.trailing_zeros().into())
                }
                factor => (BinaryOp::Multiply, factor.into()),
            };
            let factor = self.values.integer(I64, factor);
            let term = self.binary(op, val, factor);
            rest = Some(rest.map_or(term, |rest| self.binary(BinaryOp::Add, rest, term)));
        }
        (offset, rest)
    }

    fn element(&mut self, access: &Access, of: ElementType, point: &Point) -> Element {
        let clamp = |term: &Indirect| (self.clamp(point.nodes[term.index.index()], term.max), term.stride);
        let indirect: Vec<_> = access.indirect.iter().map(clamp).collect();
        let (position, displacement) = self.affine(&access.position, point, indirect, of.size() as i64);
        Element { buffer: point.buffers[access.slot], of, position, displacement }
    }

    /// An index as an `i64` in `0..=max`. The test is that of a scatter's guard, so behind one nothing is left of it.
    fn clamp(&mut self, index: Val, max: usize) -> Val {
        let signed = self.values.element(index);
        let unsigned = if signed == ElementType::I32 { ElementType::U32 } else { ElementType::U64 };
        let highest = Scalar::identity(BinaryOp::Minimum, signed).integer().unwrap_or(0).min(max as i128);
        let (size, bound) = (self.compute(unsigned, Expr::Bitcast(index)), self.values.integer(unsigned, highest));
        let is_inside = self.compare(Relation::LessOrEqual, size, bound);
        let (inverted, sign_bit) = (self.unary(UnaryOp::Not, size), self.like(size, signed.size() as i128 * 8 - 1));
        let unless_negative = self.binary(BinaryOp::ShiftRightArithmetic, inverted, sign_bit);
        let nearest = self.binary(BinaryOp::And, unless_negative, bound);
        let clamped = self.select(is_inside, size, nearest);
        self.compute(I64, Expr::Convert(clamped))
    }
}
