//! Sums of products over labelled axes: `einsum`, and the matrix product that broadcasts its batch.

use std::collections::BTreeMap;

use super::Result;
use super::formula::Term;
use crate::ir::{Emitter, Op, Value, ensure};
use crate::ops::DotDimensions;
use crate::tensor::{BinaryOp, Dims, ElementType, Shape};

/// A letter stands for itself. The axes of an ellipsis count up from this, starting with the last.
const ELLIPSIS: usize = 128;

/// A tensor with a label for each axis.
struct Labelled {
    value: Value,
    labels: Dims,
}

/// NumPy's `matmul`.
pub(crate) fn batched_matmul(emitter: &mut Emitter, a: Value, b: Value) -> Result<Value> {
    einsum(emitter, matmul_equation(emitter, a, b)?, &[a, b])
}

/// As [`batched_matmul`], for operands of any types, whose products are summed in `element`.
pub(crate) fn batched_matmul_in(emitter: &mut Emitter, [a, b]: [Value; 2], element: ElementType) -> Result<Value> {
    einsum_in(emitter, matmul_equation(emitter, a, b)?, &[a, b], element)
}

fn matmul_equation(emitter: &Emitter, a: Value, b: Value) -> Result<&'static str> {
    let (left, right) = (emitter.dims(a), emitter.dims(b));
    let fits = !left.is_empty() && left.last() == right.get(right.len().saturating_sub(2));
    ensure!(fits, "{} cannot be multiplied by {}", emitter.shape(a), emitter.shape(b));
    Ok(match (left.len(), right.len()) {
        (1, 1) => "k,k->",
        (1, _) => "k,...kn->...n",
        (_, 1) => "...k,k->...",
        _ => "...mk,...kn->...mn",
    })
}

/// NumPy's `einsum`. The operands are multiplied from left to right.
pub(crate) fn einsum(emitter: &mut Emitter, equation: &str, operands: &[Value]) -> Result<Value> {
    let element = operands.first().map_or(ElementType::F32, |&first| emitter.element(first));
    ensure!(operands.iter().all(|&other| emitter.element(other) == element), "the factors must have one element type");
    einsum_in(emitter, equation, operands, element)
}

fn einsum_in(emitter: &mut Emitter, equation: &str, operands: &[Value], element: ElementType) -> Result<Value> {
    const MOST_OPERANDS: usize = 64;
    let equation = equation.replace(' ', "");
    let (terms, result) = equation.split_once("->").map_or((&*equation, None), |(terms, result)| (terms, Some(result)));
    ensure!(terms.split(',').count() == operands.len(), "`{equation}` does not take {} operands", operands.len());
    ensure!(operands.len() <= MOST_OPERANDS, "it takes at most {MOST_OPERANDS} operands");
    let (mut factors, mut lengths) = (Vec::new(), BTreeMap::new());
    for (term, &value) in terms.split(',').zip(operands) {
        let labels = labels(term, emitter.rank(value).saturating_sub(term.replace("...", "").len()))?;
        ensure!(labels.len() == emitter.rank(value), "`{term}` does not name the axes of {}", emitter.shape(value));
        for (&label, len) in labels.iter().zip(emitter.dims(value)) {
            let known = lengths.entry(label).or_insert(len);
            ensure!(
                *known == len || *known == 1 || len == 1,
                "axes that must agree have the lengths {known} and {len}"
            );
            if *known == 1 {
                *known = len;
            }
        }
        factors.push(Labelled { value, labels });
    }
    let once = |label: &usize| factors.iter().flat_map(|factor| &factor.labels).filter(|&l| l == label).count() == 1;
    let batch = lengths.range(ELLIPSIS..).count();
    let result = match result {
        Some(result) => labels(result, batch)?,
        None => {
            labels("...", batch)?.into_iter().chain(lengths.range(..ELLIPSIS).map(|(&l, _)| l).filter(once)).collect()
        }
    };
    let is_new = |at: usize| lengths.contains_key(&result[at]) && !result[..at].contains(&result[at]);
    ensure!((0..result.len()).all(is_new), "the result of `{equation}` must name axes of the operands, each once");

    let factors = factors.into_iter().map(|factor| distinct_axes(emitter, factor, &lengths));
    let mut factors = factors.collect::<Result<Vec<_>>>()?;
    let mut product = factors.remove(0);
    while !factors.is_empty() {
        let factor = factors.remove(0);
        let later: Dims = factors.iter().flat_map(|factor| &factor.labels).chain(&result).copied().collect();
        product = multiply(emitter, [product, factor], &later, element)?;
    }
    let product = keep_only(emitter, product, &result)?;
    let order = axes_of(&product, &result);
    if order.is_sorted() { Ok(product.value) } else { emitter.transpose(product.value, &order) }
}

/// The labels of a term whose ellipsis, if it has one, stands for `batch` axes.
fn labels(term: &str, batch: usize) -> Result<Dims> {
    let (before, batch, after) = term.split_once("...").map_or((term, 0, ""), |(before, after)| (before, batch, after));
    ensure!(before.bytes().chain(after.bytes()).all(|b| b.is_ascii_alphabetic()), "`{term}` is not a list of axes");
    let (before, after) = (before.bytes().map(usize::from), after.bytes().map(usize::from));
    Ok(before.chain((ELLIPSIS..ELLIPSIS + batch).rev()).chain(after).collect())
}

fn axes_of(factor: &Labelled, labels: &[usize]) -> Dims {
    labels.iter().filter_map(|label| factor.labels.iter().position(|other| other == label)).collect()
}

/// Drops the axes that are only broadcast, and takes the diagonal of those that share a label.
fn distinct_axes(emitter: &mut Emitter, factor: Labelled, lengths: &BTreeMap<usize, usize>) -> Result<Labelled> {
    let Labelled { mut value, mut labels } = factor;
    for axis in (0..labels.len()).rev() {
        let (label, dims) = (labels[axis], emitter.dims(value));
        let twin = (0..axis).find(|&other| labels[other] == label && dims[other] == dims[axis]);
        if dims[axis] != lengths[&label] {
            value = emitter.pick(value, axis, 0)?;
        } else if let Some(twin) = twin {
            let (row, column) =
                (emitter.iota(ElementType::I32, &dims, twin)?, emitter.iota(ElementType::I32, &dims, axis)?);
            let diagonal = emitter.compute(row.equals(column).choose(value, 0))?;
            value = emitter.reduce(BinaryOp::Add, diagonal, &[axis])?;
        } else {
            continue;
        }
        labels.remove(axis);
    }
    Ok(Labelled { value, labels })
}

/// Sums over every other axis.
fn keep_only(emitter: &mut Emitter, factor: Labelled, kept: &[usize]) -> Result<Labelled> {
    let (labels, summed): (Dims, Dims) = factor.labels.iter().copied().partition(|label| kept.contains(label));
    if summed.is_empty() {
        return Ok(factor);
    }
    Ok(Labelled { value: emitter.reduce(BinaryOp::Add, factor.value, &axes_of(&factor, &summed))?, labels })
}

/// Multiplies two factors, and sums over the axes that are not needed `later`.
fn multiply(emitter: &mut Emitter, [a, b]: [Labelled; 2], later: &[usize], element: ElementType) -> Result<Labelled> {
    let a = keep_only(emitter, a, &[later, &b.labels].concat())?;
    let b = keep_only(emitter, b, &[later, &a.labels].concat())?;
    let (shared, rows): (Dims, Dims) = a.labels.iter().copied().partition(|label| b.labels.contains(label));
    let (batch, summed): (Dims, Dims) = shared.iter().copied().partition(|label| later.contains(label));
    let columns: Dims = b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
    let dimensions = DotDimensions {
        lhs_batch: axes_of(&a, &batch),
        rhs_batch: axes_of(&b, &batch),
        lhs_contracting: axes_of(&a, &summed),
        rhs_contracting: axes_of(&b, &summed),
    };
    let (mut labels, mut dims) = (Dims::new(), Dims::new());
    for (factor, kept) in [(&a, batch), (&a, rows), (&b, columns)] {
        dims.extend(axes_of(factor, &kept).into_iter().map(|axis| emitter.shape(factor.value).dims()[axis]));
        labels.extend(kept);
    }
    Ok(Labelled {
        value: emitter.one(Op::Dot(Box::new(dimensions)), &[a.value, b.value], Shape::new(element, &dims)?),
        labels,
    })
}
