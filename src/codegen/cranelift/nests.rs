//! Compiles a nest as scalar code: unrolled, or in loops.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types;

use super::buffers::{Buffers, Element};
use super::scalars::{Scalars, Val};
use crate::codegen::prepare::multiply_add::factors_of_term;
use crate::ops::Signs;
use crate::plan::{Access, Affine, BufferId, Expr, Indirect, Nest, NodeId, StoreMode};
use crate::tensor::BinaryOp;
use crate::tensor::ElementType::{self, I64};

/// A reduction is cut into chains of about this many terms, which run side by side.
const CHAIN_TERMS: usize = 4;

const MAX_CHAINS: usize = 4;

/// A nest at one point, whose coordinates are `i64` scalars.
struct Point<'a> {
    nest: &'a Nest,
    buffers: &'a [BufferId],
    coordinates: Vec<Val>,
    nodes: Vec<Val>,
    /// For each store that reduces: the totals so far, and the one that this point adds to.
    chains: Vec<Vec<Val>>,
    chain: usize,
    /// Whether the nest is unrolled, so that what follows may wait on this point alone.
    is_alone: bool,
    /// Whether data chooses if an access happens, by making its index negative. A branch on that could not be predicted.
    is_masked: bool,
}

impl<'a> Point<'a> {
    fn new(nest: &'a Nest, buffers: &'a [BufferId], is_alone: bool) -> Self {
        let chains = vec![Vec::new(); nest.stores.len()];
        let expr = |node: NodeId| &nest.nodes[node.index()].expr;
        let is_negative = |node| matches!(expr(node), Expr::Constant(index) if index.integer() < Some(0));
        let mut indices = nest.accesses().flat_map(|(access, ..)| &access.indirect);
        let is_masked =
            indices.any(|term| matches!(*expr(term.index), Expr::Select(_, a, b) if is_negative(a) || is_negative(b)));
        Self { nest, buffers, coordinates: Vec::new(), nodes: Vec::new(), chains, chain: 0, is_alone, is_masked }
    }
}

pub(super) struct NestEmitter<'e, 'a, 'plan> {
    pub scalars: &'e mut Scalars<'a>,
    pub buffers: &'e mut Buffers<'plan>,
}

impl NestEmitter<'_, '_, '_> {
    pub(super) fn unroll(&mut self, nest: &Nest, buffers: &[BufferId]) {
        // Reduced axes go innermost, so that each result is finished before the next one takes up registers.
        let reduction = nest.stores.iter().find(|store| matches!(store.mode, StoreMode::Reduce { .. }));
        let is_reduced = |axis: &usize| reduction.is_some_and(|store| store.target.position.strides[*axis] == 0);
        let mut axes: Vec<usize> = (0..nest.extents.len()).collect();
        axes.sort_by_key(is_reduced);
        let terms: usize = axes.iter().filter(|axis| is_reduced(axis)).map(|&axis| nest.extents[axis]).product();
        let chains = terms.div_ceil(CHAIN_TERMS).min(MAX_CHAINS);

        let mut point = Point::new(nest, buffers, true);
        point.coordinates = vec![self.scalars.values.integer(I64, 0); axes.len()];
        for number in 0..nest.points() {
            let mut rest = number;
            for &axis in axes.iter().rev() {
                point.coordinates[axis] = self.scalars.values.integer(I64, (rest % nest.extents[axis]) as i128);
                rest /= nest.extents[axis];
            }
            point.chain = number % terms % chains;
            self.body(&mut point);
            if (number + 1) % terms == 0 {
                self.finish_reductions(&mut point);
            }
        }
    }

    fn finish_reductions(&mut self, point: &mut Point) {
        for (number, store) in point.nest.stores.iter().enumerate() {
            let StoreMode::Reduce { op, initial } = store.mode else { continue };
            let mut totals = std::mem::take(&mut point.chains[number]);
            while totals.len() > 1 {
                let sum = |pair: &[Val]| {
                    pair[1..].iter().fold(pair[0], |total, &other| self.scalars.binary(op, total, other))
                };
                totals = totals.chunks(2).map(sum).collect();
            }
            let target = self.element(&store.target, initial.element_type(), point);
            self.buffers.write(self.scalars, target, totals[0]);
        }
    }

    /// The nest has no reduction, and what it writes is not in registers.
    pub(super) fn loop_over(&mut self, nest: &Nest, buffers: &[BufferId]) {
        let (mut point, checkpoint) = (Point::new(nest, buffers, false), self.scalars.values.checkpoint());
        let mut loops = Vec::new();
        self.buffers.hold_bases(self.scalars, buffers);
        for &extent in &nest.extents {
            let (header, zero) =
                (self.scalars.builder.create_block(), self.scalars.builder.ins().iconst(types::I64, 0));
            let counter = self.scalars.builder.append_block_param(header, types::I64);
            self.scalars.builder.ins().jump(header, &[zero.into()]);
            self.scalars.builder.switch_to_block(header);
            point.coordinates.push(self.scalars.values.computed(counter, I64));
            loops.push((header, counter, extent));
        }
        self.scalars.enter_loop();
        self.body(&mut point);
        self.scalars.leave_loop();
        for (header, counter, extent) in loops.into_iter().rev() {
            let (next, after) =
                (self.scalars.builder.ins().iadd_imm_s(counter, 1), self.scalars.builder.create_block());
            let goes_on = self.scalars.builder.ins().icmp_imm_s(IntCC::SignedLessThan, next, extent as i64);
            self.scalars.builder.ins().brif(goes_on, header, &[next.into()], after, &[]);
            self.scalars.builder.switch_to_block(after);
        }
        self.scalars.values.roll_back(checkpoint);
    }

    fn body(&mut self, point: &mut Point) {
        point.nodes.clear();
        for node in &point.nest.nodes {
            let val = match &node.expr {
                Expr::Constant(scalar) => self.scalars.values.constant(*scalar),
                Expr::Index(affine) => {
                    let (offset, rest) = self.affine(affine, point, [], 1);
                    let offset = self.scalars.values.integer(I64, offset.into());
                    let index = rest.map_or(offset, |rest| self.scalars.binary(BinaryOp::Add, rest, offset));
                    self.scalars.compute(node.element, Expr::Convert(index))
                }
                Expr::Load(access) => {
                    let element = self.element(access, node.element, point);
                    self.buffers.read(self.scalars, element)
                }
                &Expr::Select(predicate, a, b) if point.is_masked && node.element.is_float() => {
                    self.scalars.select_without_branch([predicate, a, b].map(|operand| point.nodes[operand.index()]))
                }
                expr => {
                    let mut expr = expr.clone();
                    expr.map_operands(|operand| point.nodes[operand.index()]);
                    self.scalars.compute(node.element, expr)
                }
            };
            point.nodes.push(val);
        }
        for (number, store) in point.nest.stores.iter().enumerate() {
            let (val, of) = (point.nodes[store.value.index()], point.nest.element_of(store.value));
            match store.mode {
                StoreMode::Assign => {
                    let target = self.element(&store.target, of, point);
                    self.buffers.write(self.scalars, target, val);
                }
                StoreMode::Scatter { combine, guard } => {
                    let guard = guard.map(|guard| point.nodes[guard.index()]);
                    self.scatter(&store.target, val, combine, guard, point);
                }
                StoreMode::Reduce { op, initial } => {
                    let chains = &mut point.chains[number];
                    if chains.is_empty() {
                        chains.push(self.scalars.values.constant(initial));
                    }
                    let factors = factors_of_term(point.nest, store).filter(|_| self.scalars.fuses());
                    match (chains.get_mut(point.chain), factors) {
                        (Some(total), Some([a, b])) => {
                            *total = self.scalars.multiply_add(
                                Signs::Add,
                                point.nodes[a.index()],
                                point.nodes[b.index()],
                                *total,
                            );
                        }
                        (Some(total), None) => *total = self.scalars.binary(op, *total, val),
                        (None, _) => chains.push(val),
                    }
                }
            }
        }
    }

    fn scatter(&mut self, access: &Access, val: Val, combine: Option<BinaryOp>, mut guard: Option<Val>, point: &Point) {
        // Where the target is all in memory, a branch is cheaper than storing back what was there.
        let is_variable = |val: Val| self.scalars.values.as_constant(val).is_none();
        let is_in_memory = point.coordinates.iter().copied().any(is_variable)
            || access.indirect.iter().any(|term| term.stride != 0 && is_variable(point.nodes[term.index.index()]));
        let branch = guard.take_if(|&mut guard| is_in_memory && is_variable(guard)).map(|guard| {
            let ([taken, after], holds) =
                ([(); 2].map(|()| self.scalars.builder.create_block()), self.scalars.operand(guard));
            self.scalars.builder.ins().brif(holds, taken, &[], after, &[]);
            self.scalars.builder.switch_to_block(taken);
            let checkpoint = self.scalars.values.checkpoint();
            self.scalars.values.assume(guard);
            (after, checkpoint)
        });
        let target = self.element(access, self.scalars.values.element(val), point);
        let held = self.buffers.read(self.scalars, target);
        let combined = combine.map_or(val, |op| self.scalars.binary(op, held, val));
        let stored = guard.map_or(combined, |guard| self.scalars.select(guard, combined, held));
        self.buffers.write(self.scalars, target, stored);
        if let Some((after, checkpoint)) = branch {
            self.scalars.builder.ins().jump(after, &[]);
            self.scalars.builder.switch_to_block(after);
            self.buffers.release_bases();
            self.scalars.values.roll_back(checkpoint);
            self.buffers.forget(target.buffer);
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
            if let Some(constant) = self.scalars.values.as_constant(val).and_then(|constant| constant.integer()) {
                offset += constant as i64 * stride;
                continue;
            }
            let (op, factor) = match stride.wrapping_mul(scale) {
                factor if factor > 1 && factor.count_ones() == 1 => {
                    (BinaryOp::ShiftLeft, factor.trailing_zeros().into())
                }
                factor => (BinaryOp::Multiply, factor.into()),
            };
            let factor = self.scalars.values.integer(I64, factor);
            let term = self.scalars.binary(op, val, factor);
            rest = Some(rest.map_or(term, |rest| self.scalars.binary(BinaryOp::Add, rest, term)));
        }
        (offset, rest)
    }

    fn element(&mut self, access: &Access, of: ElementType, point: &Point) -> Element {
        let clamp = |term: &Indirect| {
            (
                self.scalars.clamp(point.nodes[term.index.index()], term.max, point.is_alone && !point.is_masked),
                term.stride,
            )
        };
        let indirect: Vec<_> = access.indirect.iter().map(clamp).collect();
        let (position, displacement) = self.affine(&access.position, point, indirect, of.size() as i64);
        Element { buffer: point.buffers[access.slot], of, position, displacement }
    }
}
