//! Fuses products into the sums that use them. This is the one place where that is decided.
//!
//! A fused product is never rounded, so it must have no other use: in `x * s - max(x * s)`, the difference of an exact
//! product and its own rounding could be large enough to overflow a softmax. The decision is made once, after equal
//! expressions have been shared and before any pass copies one. Each copy of a multiply-add then has the same bits.

use super::dead_code::remove_dead_code;
use crate::compiler::analysis::{Definitions, count_uses, for_each_instruction, is_view};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value};
use crate::ops::Signs;
use crate::tensor::{BinaryOp, ElementType, Shape, UnaryOp};
use rustc_hash::FxHashMap;

/// A product that is cut into more slices than this stays rounded, which keeps the search linear.
const MAX_SLICES: usize = 8;

pub(in crate::compiler) fn contract(function: &mut Function) -> Result<(), Diagnostic> {
    let mut finder = Finder::new(function);
    finder.search(&function.body);
    let fusions = finder.fusions;
    if !fusions.is_empty() {
        Emitter::rewrite(function, |out, body| rewrite_block(out, body, &fusions));
        remove_dead_code(function);
    }
    Ok(())
}

/// What a sum becomes.
struct Contraction {
    signs: Signs,
    factors: [Value; 2],
    /// The views that lead from the product to the sum, the last one first. They are applied to each factor instead.
    views: Vec<(Op, Shape)>,
    addend: Value,
}

struct Finder<'f> {
    function: &'f Function,
    definitions: Definitions<'f>,
    uses: Vec<usize>,
    /// By value: the slices that are taken of it.
    slices: FxHashMap<Value, Vec<&'f Instruction>>,
    /// By value: the number of the block that defines it.
    blocks: Vec<usize>,
    blocks_seen: usize,
    /// By value: the longest chain of operations that leads to it from its block's floating-point parameters.
    delays: Vec<usize>,
    /// By the sum's result.
    fusions: FxHashMap<Value, Contraction>,
}

impl<'f> Finder<'f> {
    fn new(function: &'f Function) -> Self {
        let count = function.values.len();
        let mut slices = FxHashMap::<_, Vec<_>>::default();
        for_each_instruction(&function.body, &mut |instruction| {
            if let Op::Slice { .. } = instruction.op {
                slices.entry(instruction.operands[0]).or_default().push(instruction);
            }
        });
        Self {
            function,
            definitions: Definitions::of(function),
            uses: count_uses(function),
            slices,
            blocks: vec![0; count],
            blocks_seen: 0,
            delays: vec![0; count],
            fusions: FxHashMap::default(),
        }
    }

    fn search(&mut self, block: &Block) {
        self.blocks_seen += 1;
        let number = self.blocks_seen;
        for &parameter in &block.parameters {
            self.blocks[parameter.index()] = number;
            self.delays[parameter.index()] = usize::from(self.function.shape(parameter).element_type().is_float());
        }
        for instruction in &block.instructions {
            for region in &instruction.regions {
                self.search(region);
            }
            let local = instruction.operands.iter().filter(|operand| self.blocks[operand.index()] == number);
            let delay = local.map(|operand| self.delays[operand.index()]).max().unwrap_or(0);
            for result in &instruction.results {
                self.blocks[result.index()] = number;
                self.delays[result.index()] = delay + usize::from(delay > 0 && !is_view(&instruction.op));
            }
            if let Some(fusion) = self.fusion(instruction) {
                self.fusions.insert(instruction.results[0], fusion);
            }
        }
    }

    fn fusion(&self, sum: &Instruction) -> Option<Contraction> {
        let Op::Binary(BinaryOp::Add | BinaryOp::Subtract) = sum.op else { return None };
        let (ElementType::F32 | ElementType::F64) = self.function.shape(sum.results[0]).element_type() else {
            return None;
        };
        // Of two products, the sum waits for the one that is ready last, so fusing that one shortens a loop's trip.
        let sides =
            (0..2).filter_map(|side| Some((self.delays[sum.operands[side].index()], self.with_side(sum, side)?)));
        sides.max_by_key(|&(delay, _)| delay).map(|(_, fusion)| fusion)
    }

    /// The fusion of one operand of a sum, if that is a product whose elements nothing else sees.
    fn with_side(&self, sum: &Instruction, side: usize) -> Option<Contraction> {
        let subtracts = sum.op == Op::Binary(BinaryOp::Subtract);
        let (mut negates_product, negates_addend) = (subtracts && side == 1, subtracts && side == 0);
        let (mut value, mut views) = (sum.operands[side], Vec::new());
        let product = loop {
            // A product from an enclosing block is computed less often than the sum, so fusing it would save nothing.
            if self.blocks[value.index()] != self.blocks[sum.results[0].index()] || !self.is_used_once(value) {
                return None;
            }
            let definition = self.definitions.get(value)?;
            match &definition.op {
                Op::Binary(BinaryOp::Multiply) => break definition,
                Op::Unary(UnaryOp::Negate) => negates_product = !negates_product,
                Op::Broadcast { .. } => return None,
                op if is_view(op) => views.push((op.clone(), self.function.shape(value).clone())),
                _ => return None,
            }
            value = definition.operands[0];
        };
        let signs = match (negates_product, negates_addend) {
            (false, false) => Signs::Add,
            (false, true) => Signs::Subtract,
            (true, false) => Signs::SubtractFrom,
            (true, true) => return None,
        };
        let factors = [product.operands[0], product.operands[1]];
        (!self.scales_a_kernel(factors)).then_some(Contraction {
            signs,
            factors,
            views,
            addend: sum.operands[1 - side],
        })
    }

    /// Whether each element of a value has one use at most: the value has one, or only slices that do not overlap.
    fn is_used_once(&self, value: Value) -> bool {
        let uses = self.uses[value.index()];
        let Some(slices) = self.slices.get(&value).filter(|slices| slices.len() == uses && uses <= MAX_SLICES) else {
            return uses == 1;
        };
        (0..uses).all(|first| slices[..first].iter().all(|second| self.are_apart(slices[first], second)))
    }

    fn are_apart(&self, first: &Instruction, second: &Instruction) -> bool {
        let range = |slice: &Instruction, dim: usize| match &slice.op {
            Op::Slice { starts, strides } => {
                let length = self.function.shape(slice.results[0]).dims()[dim];
                starts[dim]..starts[dim] + length.saturating_sub(1) * strides[dim] + 1
            }
            _ => 0..usize::MAX,
        };
        (0..self.function.shape(first.results[0]).rank()).any(|dim| {
            let (a, b) = (range(first, dim), range(second, dim));
            a.end <= b.start || b.end <= a.start
        })
    }

    /// Whether the product is a dot or a convolution times a constant, which the kernel's own epilogue applies.
    fn scales_a_kernel(&self, [a, b]: [Value; 2]) -> bool {
        let is_kernel = |value: Value| {
            let op = self.definitions.get(value).map(|definition| &definition.op);
            matches!(op, Some(Op::Dot(_) | Op::Convolution(_))) && self.uses[value.index()] == 1
        };
        [(a, b), (b, a)].into_iter().any(|(kernel, scale)| is_kernel(kernel) && self.definitions.splat(scale).is_some())
    }
}

fn rewrite_block(out: &mut Emitter, block: &mut Block, fusions: &FxHashMap<Value, Contraction>) {
    let start = out.open_block();
    for mut instruction in std::mem::take(&mut block.instructions) {
        for region in &mut instruction.regions {
            rewrite_block(out, region, fusions);
        }
        if let Some(fusion) = instruction.results.first().and_then(|result| fusions.get(result)) {
            out.place = instruction.place.clone();
            let [a, b] = fusion.factors.map(|factor| {
                fusion.views.iter().rfold(factor, |value, (op, shape)| out.one(op.clone(), &[value], shape.clone()))
            });
            instruction.op = Op::MultiplyAdd(fusion.signs);
            instruction.operands = [a, b, fusion.addend][..].into();
        }
        out.keep(instruction);
    }
    block.instructions = out.close_block(start);
}
