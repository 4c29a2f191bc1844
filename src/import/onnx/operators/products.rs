//! Matrix products, and the determinant.

use super::dequantised;
use crate::diagnostic::{Diagnostic, ensure};
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::node::missing;
use crate::ir::expand::contraction::{self, batched_matmul};
use crate::ir::expand::formula::Term;
use crate::ir::expand::indexing::{take, take_along};
use crate::ir::{Emitter, Op, Value};
use crate::ops::{LibraryOp, LinalgOp};
use crate::tensor::ElementType::{F64, I32};
use crate::tensor::{BinaryOp, Shape};

pub(super) fn matmul(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    match dequantised::matmul(e, n, [false; 2])? {
        Some(product) => Ok(product),
        None => batched_matmul(e, n.input(0)?, n.input(1)?),
    }
}

pub(super) fn einsum(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    contraction::einsum(e, n.text("equation")?.ok_or_else(|| missing("equation"))?, &n.inputs_from(0)?)
}

pub(super) fn gemm(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let ([a, b], flip_a, flip_b) = (n.inputs()?, n.flag("transA", false)?, n.flag("transB", false)?);
    let (rank, flip_a) = (e.rank(a), flip_a && e.rank(a) > 1);
    let fits = rank > 0 && e.dim(a, rank - 1 - usize::from(flip_a))? == e.lengths::<2>(b)?[usize::from(flip_b)];
    ensure!(fits, "{} cannot be multiplied by {}", e.shape(a), e.shape(b));
    let (left, result) = if flip_a { ("...km", "...mn") } else { ("...k", "...n") };
    let equation = format!("{left},{}->{result}", if flip_b { "nk" } else { "kn" });
    let quantised = dequantised::matmul(e, n, [flip_a, flip_b])?;
    let (product, element) = (quantised.map_or_else(|| contraction::einsum(e, &equation, &[a, b]), Ok)?, e.element(a));
    let (alpha, beta) = (n.float("alpha", 1.0)?, n.float("beta", 1.0)?);
    let wide = if element.is_float() || alpha.fract() == 0.0 && beta.fract() == 0.0 { element } else { F64 };
    let scaled = |x: Value, factor: f64| if factor == 1.0 { x.to(wide) } else { x.to(wide) * factor };
    let mut total = scaled(product, alpha);
    if let Some(bias) = n.optional(2).filter(|_| beta != 0.0) {
        total = total + scaled(e.expand(bias, &e.dims(product))?, beta);
    }
    e.compute(total.to(element))
}

pub(super) fn grouped(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, weights, groups] = n.inputs()?;
    let (axes, [rows, choices]) = (if n.flag("transB", false)? { "nk" } else { "kn" }, e.lengths(groups)?);
    e.expect_dims(x, &[rows, e.lengths::<3>(weights)?[if axes == "nk" { 2 } else { 1 }]], "the input")?;
    // With few rows it is cheaper to copy their weights, and with many to multiply by every group's.
    let product = if rows * choices <= e.dim(weights, 0)? {
        let chosen = take(e, weights, groups, 0, 0)?;
        contraction::einsum(e, &format!("mk,ms{axes}->msn"), &[x, chosen])?
    } else {
        let all = contraction::einsum(e, &format!("mk,g{axes}->mgn"), &[x, weights])?;
        take(e, all, groups, 1, 1)?
    };
    let Some(bias) = n.optional(3) else { return Ok(product) };
    let bias = take(e, bias, groups, 0, 0)?;
    e.compute(product + bias)
}

/// The product of the diagonal of the LU factors, with a change of sign for each swap of rows.
pub(super) fn determinant(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let dims = e.dims(x);
    let batch = dims.len().checked_sub(2).filter(|&batch| dims[batch] == dims[batch + 1]);
    let batch = batch.ok_or_else(|| Diagnostic::new("it takes a square matrix, or a batch of them"))?;
    let shapes = [e.shape(x).clone(), Shape::new(I32, &dims[..=batch])?, Shape::new(I32, &dims[..batch])?];
    let factors = e.push(Op::Library(LibraryOp::Linalg(LinalgOp::Lu)), &[x], shapes, Vec::new());
    let row = e.iota(I32, &dims[..=batch], batch)?;
    let column = e.unsqueeze(row, batch + 1)?;
    let diagonal = take_along(e, factors[0], column, batch + 1)?;
    let diagonal = e.pick(diagonal, batch + 1, 0)?;
    let signed = e.compute(factors[1].equals(row + 1).choose(diagonal, diagonal * -1))?;
    e.reduce(BinaryOp::Multiply, signed, &[batch])
}
