//! Lowers a sort: by keys where the comparator compares some, and by the comparator otherwise.

use rustc_hash::{FxHashMap, FxHashSet};

use super::elementwise::evaluate_region;
use crate::compiler::analysis::for_each_use;
use crate::compiler::lower::builder::PlanBuilder;
use crate::compiler::lower::draft::Index;
use crate::compiler::lower::task::{Job, Transfer};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Instruction, Op, Value};
use crate::plan::{BufferId, Expr, Sort, SortOrder, StoreMode, View, Work};
use crate::tensor::{BinaryOp, Comparison, ElementType, Relation, Scalar};

/// With more keys than this, a pass for each is no quicker than calling the comparator.
const MAX_KEYS: usize = 8;

/// What a comparator orders by.
struct SortKey {
    /// The value that it computes from the left elements.
    value: Value,
    descending: bool,
    /// Whether −0 and +0 tie, unlike in the total order that the kernel sorts by.
    zeros_tie: bool,
}

pub(in crate::compiler::lower) fn lower_sort(
    builder: &mut PlanBuilder,
    sort: &Instruction,
    dimension: usize,
    stable: bool,
    results: &[BufferId],
) -> Result<(Job, Vec<Transfer>), Diagnostic> {
    let comparator = &sort.regions[0];
    let mut operands: Vec<View> = sort.results.iter().map(|&result| builder.whole_view(result)).collect();
    let mut transfers: Vec<_> =
        sort.operands.iter().zip(results).map(|(&operand, &to)| builder.transfer(operand, to)).collect();
    let sorting = |operands, stable, order| Work::Sort(Box::new(Sort { operands, dimension, stable, order }));
    let Some(keys) = sort_keys(builder, comparator) else {
        // A comparator is given elements and nothing else, so what it captures is sorted along with them.
        let captured = captured_values(builder, sort);
        for &value in &captured {
            operands.push(extra_operand(builder, sort, value, false, &mut transfers)?);
        }
        let order = comparator_order(builder, comparator, &captured)?;
        return Ok((Job::Works(vec![sorting(operands, stable, order)]), transfers));
    };
    // Stable sorts from the least significant key to the most give the lexicographic order.
    let mut passes = Vec::new();
    for key in &keys {
        let given = comparator.parameters.iter().step_by(2).position(|&left| left == key.value && !key.zeros_tie);
        if given.is_none() {
            operands.push(extra_operand(builder, sort, key.value, key.zeros_tie, &mut transfers)?);
        }
        let mut moved = operands.clone();
        moved.swap(0, given.unwrap_or(operands.len() - 1));
        passes.insert(0, sorting(moved, stable || keys.len() > 1, SortOrder::Key { descending: key.descending }));
    }
    Ok((Job::Works(passes), transfers))
}

/// The keys, most significant first, if the comparator is `first < first' or (first == first' and …)`.
fn sort_keys(builder: &PlanBuilder, comparator: &Block) -> Option<Vec<SortKey>> {
    let applying =
        |value: Value, op| builder.facts().definitions.get(value).filter(|definition| definition.op == Op::Binary(op));
    let (mut keys, mut rest) = (Vec::new(), comparator.results[0]);
    while let Some(either) = applying(rest, BinaryOp::Or).filter(|_| keys.len() < MAX_KEYS) {
        let both = applying(either.operands[1], BinaryOp::And)?;
        let (decides, ties) =
            (builder.facts().definitions.get(either.operands[0])?, builder.facts().definitions.get(both.operands[0])?);
        let Op::Compare(comparison) = decides.op else { return None };
        if ties.op != Op::Compare(Comparison { relation: Relation::Equal, ..comparison })
            || ties.operands != decides.operands
        {
            return None;
        }
        keys.push(sort_key(builder, comparator, either.operands[0])?);
        rest = both.operands[1];
    }
    keys.push(sort_key(builder, comparator, rest)?);
    Some(keys)
}

/// The key, if a verdict is `f(left) < f(right)` or `f(left) > f(right)`.
fn sort_key(builder: &PlanBuilder, comparator: &Block, verdict: Value) -> Option<SortKey> {
    let last = builder.facts().definitions.get(verdict)?;
    let Op::Compare(comparison) = last.op else { return None };
    let element = builder.shape(last.operands[0]).element_type();
    if !matches!(comparison.relation, Relation::Less | Relation::Greater) || element.is_complex() {
        return None;
    }
    let (left, right) = (last.operands[0], last.operands[1]);
    let (value, swapped) = [(left, right, false), (right, left, true)]
        .into_iter()
        .find_map(|(left, right, swapped)| mirrors(builder, comparator, left, right).then_some((left, swapped)))?;
    let descending = (comparison.relation == Relation::Greater) != swapped;
    Some(SortKey { value, descending, zeros_tie: element.is_float() && !comparison.total_order })
}

/// Whether `right` is to the right elements what `left` is to the left ones.
fn mirrors(builder: &PlanBuilder, comparator: &Block, left: Value, right: Value) -> bool {
    let (mut pending, mut seen) = (vec![(left, right)], FxHashSet::default());
    while let Some((left, right)) = pending.pop() {
        let is_outer = left == right && builder.facts().get(left).depth <= builder.depth();
        if is_outer || !seen.insert((left, right)) || comparator.parameters.chunks(2).any(|pair| pair == [left, right])
        {
            continue;
        }
        match [left, right].map(|value| builder.facts().definitions.get(value)) {
            [Some(a), Some(b)]
                if a.op == b.op && a.regions.is_empty() && builder.shape(left) == builder.shape(right) =>
            {
                pending.extend(a.operands.iter().copied().zip(b.operands.iter().copied()));
            }
            _ => return false,
        }
    }
    true
}

fn captured_values(builder: &PlanBuilder, sort: &Instruction) -> Vec<Value> {
    let mut captured = Vec::new();
    let comparator = &sort.regions[0];
    comparator.instructions.iter().for_each(|instruction| for_each_use(instruction, &mut |value| captured.push(value)));
    captured.extend(&comparator.results);
    captured.retain(|&value| {
        builder.facts().get(value).depth <= builder.depth() && builder.facts().definitions.splat(value).is_none()
    });
    captured.sort();
    captured.dedup();
    captured
}

/// A further tensor to sort, which holds what `value` is when each element is the comparator's left one.
fn extra_operand(
    builder: &mut PlanBuilder,
    sort: &Instruction,
    value: Value,
    zeros_tie: bool,
    transfers: &mut Vec<Transfer>,
) -> Result<View, Diagnostic> {
    let (comparator, element) = (&sort.regions[0], builder.shape(value).element_type());
    let shape = builder.shape(sort.operands[0]).with_element(element);
    let (from, to) = (builder.temporary(&shape), builder.temporary(&shape));
    builder.just_before(|builder| {
        let Some(draft) = builder.new_draft(shape.dims(), 0) else { return Ok(()) };
        let at = builder.draft(draft).identity();
        let elements = sort.operands.iter().map(|&operand| builder.request(draft, operand, at.clone()));
        let known = comparator.parameters.iter().copied().step_by(2).zip(elements).collect();
        let mut node = evaluate_region(builder, draft, comparator, known, &[value])?[0];
        let nest = builder.draft(draft);
        if zeros_tie {
            let zero = nest.push(element, Expr::Constant(Scalar::zero(element)));
            node = nest.push(element, Expr::Binary(BinaryOp::Add, node, zero));
        }
        nest.store(from, at, node, StoreMode::Assign);
        builder.add_task(Job::Nests(vec![draft]), Vec::new(), false);
        Ok::<(), Diagnostic>(())
    })?;
    transfers.push(Transfer { from, to });
    Ok(View::dense(to, shape))
}

fn comparator_order(
    builder: &mut PlanBuilder,
    comparator: &Block,
    captured: &[Value],
) -> Result<SortOrder, Diagnostic> {
    let draft = builder.new_draft(&[], 0).expect("a box with no axes has one point");
    let slot = |number: usize| Index::default().within(BufferId(number as u32));
    let count = comparator.parameters.len();
    let captures = captured.iter().enumerate().map(|(position, value)| (count + 2 * position, value));
    let mut known = FxHashMap::default();
    for (number, &value) in comparator.parameters.iter().enumerate().chain(captures) {
        let element = builder.shape(value).element_type();
        known.insert(value, builder.draft(draft).push(element, Expr::Load(slot(number))));
    }
    let verdict = evaluate_region(builder, draft, comparator, known, &comparator.results)?[0];
    debug_assert_eq!(builder.shape(comparator.results[0]).element_type(), ElementType::Bool);
    builder.draft(draft).store(
        BufferId((count + 2 * captured.len()) as u32),
        Index::default(),
        verdict,
        StoreMode::Assign,
    );
    let finished = builder.finish_newest_draft();
    let Some(Work::Nest { mut nest, buffers }) = finished else { unreachable!("a draft finishes as a nest") };
    nest.accesses_mut().for_each(|access| access.slot = buffers[access.slot].index());
    Ok(SortOrder::Comparator(nest))
}
