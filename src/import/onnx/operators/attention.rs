//! Attention, linear attention and rotary embeddings.

use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::ir::expand::contraction::einsum;
use crate::ir::expand::formula::{Formula, Term};
use crate::ir::expand::indexing::take;
use crate::ir::expand::loops::{Step, row, scan};
use crate::ir::expand::precision::widen_half;
use crate::ir::expand::reduction::{keeping, softmax};
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::{Bool, F32, F64, I64};
use crate::tensor::{BinaryOp, Relation, UnaryOp};

/// Gives `x` the axes batch, head, time and feature. If it has three, `attribute` says how many heads its last holds.
fn by_head(e: &mut Emitter, n: &Node<'_>, x: Value, attribute: &str) -> Result<Value> {
    if e.rank(x) == 3 {
        let heads = e.group(x, 2, n.count(attribute, None)?)?;
        return e.move_dimension(heads, 2, 1);
    }
    let (heads, stated) = (e.lengths::<4>(x)?[1], n.int(attribute, 0)?);
    ensure!(stated == 0 || stated == heads as i64, "`{attribute}` is {stated}, but {} has {heads} heads", e.shape(x));
    Ok(x)
}

/// Undoes [`by_head`] for a tensor that had `rank` axes.
fn as_given(e: &mut Emitter, x: Value, rank: usize) -> Result<Value> {
    if rank == 4 { Ok(x) } else { e.move_dimension(x, 1, 2).and_then(|x| e.merge(x, 2..4)) }
}

pub(super) fn attention(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    let [given, keys, values] = n.inputs()?;
    let (element, queries) = (e.element(given), by_head(e, n, given, "q_num_heads")?);
    let mut present = [by_head(e, n, keys, "kv_num_heads")?, by_head(e, n, values, "kv_num_heads")?];
    let past = n.optional(4).map_or(Ok(0), |past| e.dim(past, 2))?;
    for (index, new) in present.iter_mut().enumerate() {
        if let Some(old) = n.optional(4 + index) {
            *new = e.concatenate(&[old, *new], 2)?;
        }
    }
    let ([batch, _, steps, width], [_, groups, len, _]) = (e.lengths(queries)?, e.lengths(present[0])?);
    e.expect_dims(present[0], &[batch, groups, len, width], "the keys")?;
    e.expect_dims(present[1], &[batch, groups, len, e.dim(present[1], 3)?], "the values")?;
    let [queries, keys, values] = [queries, present[0], present[1]].map(|x| widen_half(e, x));

    // The query heads that share a key head are multiplied by it together, so that it is not copied.
    let grouped = e.group(queries, 1, groups)?;
    let product = einsum(e, "bgsqd,bgkd->bgsqk", &[grouped, keys])?;
    let product = e.merge(product, 1..3)?;
    let scaled = e.compute(product * n.optional_float("scale")?.unwrap_or(1.0 / (width as f64).sqrt()))?;
    let cap = n.float("softcap", 0.0)?;
    let capped = if cap > 0.0 { e.compute((scaled / cap).apply(UnaryOp::Tanh) * cap)? } else { scaled };
    let bias = bias(e, n, scaled, past, [steps, len])?;
    let biased = bias.map_or(Ok(capped), |bias| e.compute(capped + bias))?;
    let exact = if n.element("softmax_precision")? == Some(F64) { e.convert(biased, F64) } else { biased };
    let mut shares = softmax(e, exact, &[3])?.to(e.element(scaled));
    if let Some(bias) = bias {
        // A query that may see no key gives zeros.
        let largest = keeping(e, BinaryOp::Maximum, bias, &[e.rank(bias) - 1])?;
        shares = largest.equals(f64::NEG_INFINITY).choose(0, shares);
    }
    let shares = e.compute(shares)?;
    let grouped = e.group(shares, 1, groups)?;
    let y = einsum(e, "bgsqk,bgkd->bgsqd", &[grouped, values])?;
    let y = e.merge(y, 1..3)?;
    let y = as_given(e, y, e.rank(given))?;
    let stage = n.int("qk_matmul_output_mode", 0)?;
    ensure!((0..4).contains(&stage), "`qk_matmul_output_mode` must be from 0 to 3");
    let shown = [scaled, capped, biased, shares][stage as usize];
    Ok(vec![e.convert(y, element), present[0], present[1], e.convert(shown, element)])
}

/// What is added to the scores, if anything: the mask, and −∞ for each key that a query may not see.
fn bias(e: &mut Emitter, n: &Node<'_>, scores: Value, past: usize, [steps, len]: [usize; 2]) -> Result<Option<Value>> {
    let (query, key, element) = (e.positions(I64, steps, 1)?, e.positions(I64, len, 0)?, e.element(scores));
    let (mut conditions, mut position) = (Vec::<Formula>::new(), query + past);
    if let Some(lengths) = n.optional(6) {
        ensure!(n.optional(4).is_none(), "it cannot take both `nonpad_kv_seqlen` and a past");
        let lengths = e.starting_at(lengths, 0, 4)?;
        position = query + lengths - steps;
        conditions.push(key.below(lengths));
    }
    let ahead = e.compute(key - position)?;
    if n.flag("is_causal", false)? {
        conditions.push(ahead.is(Relation::LessOrEqual, 0));
    }
    for (name, sign) in [("left_window_size", -1), ("right_window_size", 1)] {
        let reach = n.int(name, -1)?;
        ensure!(reach >= -1, "`{name}` must be −1 or more");
        conditions.extend((reach >= 0).then(|| (ahead * sign).is(Relation::LessOrEqual, reach)));
    }
    let mut bias = None;
    if let Some(mask) = n.optional(3) {
        let is_predicate = e.element(mask) == Bool;
        let mask = if is_predicate { mask } else { e.convert(mask, element) };
        let last = e.rank(mask).saturating_sub(1);
        ensure!(e.dim(mask, last)? <= len, "the mask is longer than the {len} keys");
        // Opset 24 made a short mask hide the keys past its end. Before that it could only be broadcast.
        let hidden = if is_predicate { 0.0 } else { f64::NEG_INFINITY };
        let mask = if n.opset < 24 && e.dim(mask, last)? == 1 { mask } else { e.fit(mask, last, len, hidden)? };
        if is_predicate { conditions.push(mask.formula()) } else { bias = Some(mask) }
    }
    let Some(visible) = conditions.into_iter().reduce(|all, one| all & one) else { return Ok(bias) };
    e.compute(visible.choose(bias.map_or(0.to(element), Term::formula), f64::NEG_INFINITY)).map(Some)
}

/// The recurrence itself, one step at a time. Its state is a matrix from keys to values for each head.
pub(super) fn linear(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    // It only suggests how to divide the work.
    n.without_effect(&["chunk_size"]);
    let rules =
        [("gated_delta", (true, true)), ("linear", (false, false)), ("gated", (true, false)), ("delta", (false, true))];
    let ([query, key, value], (decays, corrects)) = (n.inputs()?, n.choice("update_rule", &rules)?);
    let (query_heads, key_heads) = (n.count("q_num_heads", None)?, n.count("kv_num_heads", None)?);
    let heads = if n.int("v_num_heads", 0)? == 0 { key_heads } else { n.count("v_num_heads", None)? };
    ensure!(heads % key_heads == 0, "`v_num_heads` must be a multiple of `kv_num_heads`");
    let ([batch, steps, _], element) = (e.lengths(query)?, e.element(query));
    let wide = if element == F64 { F64 } else { F32 };
    // Each gets the axes time, batch, head and feature.
    let sequence = |e: &mut Emitter, x: Value, heads: usize, copies: usize| {
        e.expect_dims(x, &[batch, steps, e.dim(x, 2)?], "each sequence")?;
        let x = e.convert(x, wide);
        let x = e.group(x, 2, heads)?;
        e.repeat(x, 2, copies).and_then(|x| e.move_dimension(x, 1, 0))
    };
    let (query, key) =
        (sequence(e, query, query_heads, heads / key_heads)?, sequence(e, key, key_heads, heads / key_heads)?);
    let (query, value) = (e.group(query, 2, heads)?, sequence(e, value, heads, 1)?);
    let decay = decays.then(|| sequence(e, n.input(4)?, heads, 1)).transpose()?;
    let rate = corrects.then(|| sequence(e, n.input(5)?, e.dim(n.input(5)?, 2)?, 1)).transpose()?;
    let dims = [batch, heads, e.dim(key, 3)?, e.dim(value, 3)?];
    let past = n.optional(3).map_or_else(|| e.filled(element, 0.0, &dims), Ok)?;
    e.expect_dims(past, &dims, "`past_state`")?;
    let scale = Some(n.float("scale", 0.0)?).filter(|&scale| scale != 0.0).unwrap_or(1.0 / (dims[2] as f64).sqrt());

    let initial = e.convert(past, wide);
    let Step { state, outputs } = scan(e, steps, &[initial], |e, state, trip| {
        let (mut state, query, key, mut value) =
            (state[0], row(e, query, trip)?, row(e, key, trip)?, row(e, value, trip)?);
        if let Some(decay) = decay {
            let decay = row(e, decay, trip).and_then(|decay| e.unsqueeze(decay, 3))?;
            state = e.compute(state * decay.apply(UnaryOp::Exp))?;
        }
        if let Some(rate) = rate {
            let (rate, recalled) = (row(e, rate, trip)?, einsum(e, "bhk,bhkv->bhv", &[key, state])?);
            value = e.compute(rate * (value - recalled))?;
        }
        let (key, value) = (e.unsqueeze(key, 3)?, e.unsqueeze(value, 2)?);
        state = e.compute(state + key * value)?;
        let read = einsum(e, "bhsk,bhkv->bhsv", &[query, state])?;
        let mut outputs = vec![e.compute(read * scale)?];
        outputs.extend(n.wants(2).then_some(state));
        Ok(Step { state: vec![state], outputs })
    })?;
    let y = e.move_dimension(outputs[0], 0, 1).and_then(|y| e.merge(y, 2..5))?;
    let mut results = vec![e.convert(y, element), e.convert(state[0], e.element(past))];
    if let Some(&states) = outputs.get(1) {
        let states = e.move_dimension(states, 0, 1)?;
        results.push(e.convert(states, e.element(past)));
    }
    Ok(results)
}

pub(super) fn rotary_embedding(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let given = n.input(0)?;
    let x = by_head(e, n, given, "num_heads")?;
    let width = e.dim(x, 3)?;
    let turned = if n.int("rotary_embedding_dim", 0)? == 0 { width } else { n.count("rotary_embedding_dim", None)? };
    ensure!(turned <= width && turned % 2 == 0, "it turns an even number of features, up to {width}, and not {turned}");
    let [cos, sin] = [1, 2].map(|index| {
        let table = n.optional(3).map_or(n.input(index), |positions| take(e, n.input(index)?, positions, 0, 0))?;
        ensure!(
            e.lengths::<3>(table)?[2] == turned / 2,
            "the tables must have {} angles for each position",
            turned / 2
        );
        e.unsqueeze(table, 1)
    });
    let (cos, sin, is_interleaved) = (cos?, sin?, n.flag("interleaved", false)?);
    let (front, rest) = (e.narrow(x, 3, 0, turned)?, e.narrow(x, 3, turned, width - turned)?);
    let (parts, axis) = if is_interleaved { ([turned / 2, 2], 4) } else { ([2, turned / 2], 3) };
    let pairs = e.regroup(front, 3..4, &parts)?;
    let (a, b) = (e.pick(pairs, axis, 0)?, e.pick(pairs, axis, 1)?);
    let pairs = [e.compute(a * cos - b * sin)?, e.compute(a * sin + b * cos)?];
    let front = e.stack(&pairs, axis).and_then(|pairs| e.merge(pairs, 3..5))?;
    let y = e.concatenate(&[front, rest], 3)?;
    as_given(e, y, e.rank(given))
}
