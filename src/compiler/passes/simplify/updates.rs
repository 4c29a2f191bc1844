//! Keeps the cost of a small update to its slice, where the program goes on to combine whole tensors.
//!
//! `where(p, x.at[i].set(u), x)` becomes an update that is made only if `p`. The gradient of reading `x[i]` is zeros with
//! one slice set, and adding that to a total becomes an update of the total. In a loop either would take quadratic time.

use smallvec::smallvec;

use super::arithmetic::Simpler;
use super::emit::Emitted;
use super::{ScopeKind, Simplifier};
use crate::compiler::analysis::scatter_combiner;
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Indexing, Instruction, Op, Value, Values};
use crate::tensor::{BinaryOp, Dims, ElementType, Scalar, Shape, UnaryOp};

/// A smaller tensor is a few vectors, which cost less than an update.
const LEAST_ELEMENTS: usize = 128;

/// An update is small if the tensor is this many times its size.
const LEAST_RATIO: usize = 4;

/// How many updates in a row are followed, which keeps the search linear.
const MOST_UPDATES: usize = 16;

#[derive(Clone)]
pub(super) struct Update {
    values: Value,
    target: Target,
}

#[derive(Clone)]
enum Target {
    /// With its starts.
    Slice(Values),
    Scatter {
        indexing: Box<Indexing>,
        indices: Value,
        combine: Option<BinaryOp>,
    },
}

impl Simplifier<'_> {
    pub(super) fn simplify_updates(&mut self, op: &Op, operands: &[Value], shape: &Shape) -> Simpler {
        match (op, operands) {
            _ if shape.len() < LEAST_ELEMENTS => Ok(None),
            (Op::Select, &[predicate, on_true, on_false]) => {
                self.select_between_updates(predicate, [on_true, on_false])
            }
            (Op::Binary(BinaryOp::Add), &[a, b]) => {
                self.add_sparse(a, b, false)?.map_or_else(|| self.add_sparse(b, a, false), |sum| Ok(Some(sum)))
            }
            (Op::Binary(BinaryOp::Subtract), &[a, b]) => self.add_sparse(a, b, true),
            _ => Ok(None),
        }
    }

    fn is_small_part(&self, part: Value, whole: Value) -> bool {
        self.shape(part).len() <= self.shape(whole).len() / LEAST_RATIO
    }

    /// The small update that gives a value, with the tensor that it changes.
    fn update_behind(&self, value: Value) -> Option<(Value, Update)> {
        let Instruction { op, operands, regions, .. } = self.definition(value)?;
        let update = match (op, &operands[..]) {
            (Op::DynamicUpdateSlice, &[_, values, ref starts @ ..]) => {
                Update { values, target: Target::Slice(starts.into()) }
            }
            (Op::Scatter(indexing), &[_, indices, values]) => {
                let combine = scatter_combiner(&regions[0])?;
                Update { values, target: Target::Scatter { indexing: indexing.clone(), indices, combine } }
            }
            _ => return None,
        };
        self.is_small_part(update.values, value).then_some((operands[0], update))
    }

    fn update(&mut self, base: Value, Update { values, target }: Update) -> Emitted {
        let shape = self.shape(base).clone();
        match target {
            Target::Slice(starts) => self.update_slice(base, values, &starts, None),
            Target::Scatter { indexing, indices, combine } => {
                let site = self.open_scope(ScopeKind::Element);
                let [held, given] = [(); 2].map(|()| self.new_value(Shape::scalar(shape.element_type()), site));
                let results = vec![combine.map_or(Ok(given), |op| self.binary(op, held, given))?];
                let region = Block { parameters: vec![held, given], instructions: self.close_scope(), results };
                Ok(self.insert(Op::Scatter(indexing), smallvec![base, indices, values], vec![region], &[shape])[0])
            }
        }
    }

    /// Sets a slice of `base` to `values`, or combines it with them.
    pub(super) fn update_slice(
        &mut self,
        base: Value,
        mut values: Value,
        starts: &[Value],
        combine: Option<BinaryOp>,
    ) -> Emitted {
        if let Some(op) = combine {
            let held = self.window(base, starts, values)?;
            values = self.binary(op, held, values)?;
        }
        self.emit(Op::DynamicUpdateSlice, &[&[base, values], starts].concat(), self.shape(base).clone())
    }

    /// A slice of a tensor that is filled in at known places, as a slice of the one update or constant that holds it.
    pub(super) fn slice_of_update(
        &mut self,
        mut whole: Value,
        starts: &[usize],
        strides: &[usize],
        dims: &[usize],
    ) -> Simpler {
        for _ in 0..MOST_UPDATES {
            let Some(Instruction { op: Op::DynamicUpdateSlice, operands, .. }) = self.definition(whole) else { break };
            let (base, values, mut within) = (operands[0], operands[1], Dims::new());
            let mut is_apart = false;
            for (dim, &len) in self.shape(values).dims().iter().enumerate() {
                let Some(first) = self.known_start(operands[2 + dim], self.shape(base).dims()[dim] - len) else {
                    return Ok(None);
                };
                let last = starts[dim] + dims[dim].saturating_sub(1) * strides[dim];
                is_apart |= last < first || starts[dim] >= first + len;
                within.extend(starts[dim].checked_sub(first).filter(|_| last < first + len));
            }
            if within.len() == dims.len() {
                return self
                    .rearrange(Op::Slice { starts: within, strides: strides.into() }, &[values], dims)
                    .map(Some);
            } else if !is_apart {
                return Ok(None);
            }
            whole = base;
        }
        // Any other tensor would have to outlive its update.
        self.splat_of(whole).map(|scalar| self.splat(scalar, dims)).transpose()
    }

    /// Where a window starts, if that is the same in every run. It cannot start after `last`.
    pub(super) fn known_start(&self, start: Value, last: usize) -> Option<usize> {
        Some(if last == 0 { 0 } else { self.splat_of(start)?.integer()?.clamp(0, last as i128) as usize })
    }

    /// The part of `whole` that starts at `starts` and has the dimensions of `like`.
    fn window(&mut self, whole: Value, starts: &[Value], like: Value) -> Emitted {
        let dims = Dims::from_slice(self.shape(like).dims());
        self.rearrange(Op::DynamicSlice, &[&[whole], starts].concat(), &dims)
    }

    /// If both sides are updates of one tensor: that tensor, with each side's updates made where it is chosen.
    fn select_between_updates(&mut self, predicate: Value, sides: [Value; 2]) -> Simpler {
        let [first, second] = sides.map(|side| {
            let (mut values, mut updates) = (vec![side], Vec::new());
            while let Some((base, update)) =
                self.update_behind(values[updates.len()]).filter(|_| updates.len() < MOST_UPDATES)
            {
                values.push(base);
                updates.push(update);
            }
            (values, updates)
        });
        let meeting = first
            .0
            .iter()
            .enumerate()
            .find_map(|(at, value)| Some([at, second.0.iter().position(|other| other == value)?]));
        let Some(counts) = meeting else { return Ok(None) };
        let mut result = first.0[counts[0]];
        for (updates, count, is_true) in [(first.1, counts[0], true), (second.1, counts[1], false)] {
            for update in updates.into_iter().take(count).rev() {
                let Some(guarded) = self.guarded(update, result, predicate, is_true)? else { return Ok(None) };
                result = self.update(result, guarded)?;
            }
        }
        Ok(Some(result))
    }

    /// An update that changes `base` only where `predicate` is `wanted`.
    fn guarded(
        &mut self,
        mut update: Update,
        base: Value,
        predicate: Value,
        wanted: bool,
    ) -> Result<Option<Update>, Diagnostic> {
        let (predicate, chosen, idle) = match &mut update.target {
            Target::Slice(starts) => {
                let held = self.window(base, starts, update.values)?;
                (self.window(predicate, starts, update.values)?, &mut update.values, held)
            }
            // A scatter drops an index that is out of range.
            Target::Scatter { indexing, indices, .. } => {
                let Some(predicate) = self.by_index(predicate, indexing, *indices)? else { return Ok(None) };
                let nowhere = self.like(*indices, Scalar::from_integer(self.shape(*indices).element_type(), -1))?;
                (predicate, indices, nowhere)
            }
        };
        *chosen = if wanted { self.select(predicate, *chosen, idle)? } else { self.select(predicate, idle, *chosen)? };
        Ok(Some(update))
    }

    /// A predicate on a scatter's operand as one on its signed indices, if it varies only along the batch that they share.
    fn by_index(&mut self, predicate: Value, indexing: &Indexing, indices: Value) -> Simpler {
        let Some(Instruction { op: Op::Broadcast { dimensions }, operands, .. }) = self.definition(predicate) else {
            return Ok(None);
        };
        let (source, shape) = (operands[0], self.shape(indices).clone());
        let varying = dimensions.iter().zip(self.shape(source).dims()).filter(|(_, len)| **len != 1);
        let in_indices = |(dim, &len): (&usize, &usize)| {
            Some((
                indexing.indices_batching_dims[indexing.operand_batching_dims.iter().position(|other| other == dim)?],
                len,
            ))
        };
        let can_miss = shape.element_type().is_signed() && !indexing.index_map.is_empty();
        let Some((places, lengths)) = varying.map(in_indices).collect::<Option<(Dims, Dims)>>().filter(|_| can_miss)
        else {
            return Ok(None);
        };
        let source = self.reshape(source, &lengths)?;
        self.broadcast(source, places, shape.dims()).map(Some)
    }

    /// `total ± sparse`, as updates of `total`. Unlike adding zeros, that leaves the sign of its other zeros alone.
    fn add_sparse(&mut self, mut total: Value, sparse: Value, subtracts: bool) -> Simpler {
        let Some(mut terms) = self.terms_of(sparse, MOST_UPDATES)?.filter(|terms| !terms.is_empty()) else {
            return Ok(None);
        };
        let earlier = self.terms_of(total, MOST_UPDATES)?;
        for term in &mut terms {
            if subtracts {
                term.values = self.emit(Op::Unary(UnaryOp::Negate), &[term.values], self.shape(term.values).clone())?;
            }
            total = match &term.target {
                Target::Slice(starts) => self.update_slice(total, term.values, starts, Some(BinaryOp::Add))?,
                Target::Scatter { .. } => self.update(total, term.clone())?,
            };
        }
        let all = earlier.map(|earlier| [earlier, terms].concat()).filter(|all| all.len() <= MOST_UPDATES);
        self.sparse_sums.extend(all.map(|all| (total, all)));
        Ok(Some(total))
    }

    /// The small tensors that a value is the sum of, each with its place, if the value is zero elsewhere.
    fn terms_of(&mut self, value: Value, depth: usize) -> Result<Option<Vec<Update>>, Diagnostic> {
        let element = self.shape(value).element_type();
        let is_zero = |this: &Self, value: Value| this.splat_of(value) == Some(Scalar::zero(element));
        if is_zero(self, value) || self.sparse_sums.contains_key(&value) {
            return Ok(Some(self.sparse_sums.get(&value).cloned().unwrap_or_default()));
        }
        let Some(depth) = depth.checked_sub(1).filter(|_| element != ElementType::Bool) else { return Ok(None) };
        if let Some((base, mut update)) = self.update_behind(value) {
            let adds = match &mut update.target {
                Target::Slice(_) => is_zero(self, base),
                Target::Scatter { indexing, indices, combine } => {
                    let sets_one_place = is_zero(self, base) && self.shape(*indices).len() == indexing.index_map.len();
                    combine.replace(BinaryOp::Add).map_or(sets_one_place, |op| op == BinaryOp::Add)
                }
            };
            let earlier = if adds { self.terms_of(base, depth)? } else { None };
            return Ok(earlier.map(|earlier| [earlier, vec![update]].concat()));
        }
        let Some(Instruction { op, operands, .. }) = self.definition(value) else { return Ok(None) };
        match (op, &operands[..]) {
            (Op::Pad { low, interior }, &[values, fill])
                if is_zero(self, fill) && self.is_small_part(values, value) =>
            {
                let (dims, whole) = (self.shape(values).dims(), self.shape(value).dims());
                let fits =
                    |dim: usize| interior[dim] == 0 && (0..=whole[dim] as i64 - dims[dim] as i64).contains(&low[dim]);
                let Some(low) = (0..dims.len()).all(fits).then(|| low.clone()) else { return Ok(None) };
                let starts = low.iter().map(|&start| self.integer(ElementType::I64, start.into()));
                Ok(Some(vec![Update { values, target: Target::Slice(starts.collect::<Result<_, _>>()?) }]))
            }
            // A step of gradient descent scales the gradient first.
            (Op::Binary(BinaryOp::Multiply), &[a, b]) => {
                let finite =
                    |value: Value| self.splat_of(value).filter(|scale| scale.float().is_some_and(f64::is_finite));
                let Some((scale, rest)) = finite(a).zip(Some(b)).or(finite(b).zip(Some(a))) else { return Ok(None) };
                let mut terms = self.terms_of(rest, depth)?;
                for term in terms.iter_mut().flatten() {
                    let scale = self.like(term.values, scale)?;
                    term.values = self.binary(BinaryOp::Multiply, term.values, scale)?;
                }
                Ok(terms)
            }
            _ => Ok(None),
        }
    }
}
