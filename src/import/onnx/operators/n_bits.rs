//! ONNX Runtime's `MatMulNBits`: a product whose weights are codes of a few bits, with scales and zero points by block.

use crate::diagnostic::{Diagnostic, ensure};
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::ir::expand::contraction::einsum;
use crate::ir::expand::elementwise::bitcast;
use crate::ir::expand::formula::Term;
use crate::ir::expand::indexing::take;
use crate::ir::expand::packed::PackedWeights;
use crate::ir::{Emitter, Value};
use crate::ops::packed_dot::WORD;
use crate::tensor::ElementType::{F32, U2, U4, U8, U32};
use crate::tensor::{ElementType, Shape};

/// The weights, with a row for each column of the product.
struct Weights {
    code: ElementType,
    block: usize,
    /// Bytes that hold whole blocks of codes.
    bytes: Value,
    /// These two have a column for each block. The zero point may be a scalar.
    scales: Value,
    zeros: Value,
}

pub(super) fn matmul(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    // It permits a less precise product.
    n.without_effect(&["accuracy_level"]);
    let (depth, columns, block) = (n.count("K", None)?, n.count("N", None)?, n.count("block_size", None)?);
    let code = match n.int("bits", 4)? {
        2 => U2,
        4 => U4,
        8 => U8,
        bits => return Err(Diagnostic::new(format!("`bits` must be 2, 4 or 8, but is {bits}"))),
    };
    ensure!(block.is_power_of_two() && block >= 16, "`block_size` must be a power of two from 16, but is {block}");
    let ([x, bytes, scales], blocks) = (n.inputs()?, depth.div_ceil(block));
    ensure!(e.element(x) == F32 && e.dims(x).last() == Some(&depth), "input 0 must be rows of {depth} floats");
    let row_bytes = |codes: usize| (codes * code.bits() as usize).div_ceil(8);
    let zeros = match n.optional(3) {
        Some(zeros) if e.element(zeros) == U8 => {
            let bytes = matrix(e, zeros, U8, [columns, row_bytes(blocks)], "the zero points")?;
            unpack(e, bytes, code).and_then(|zeros| e.narrow(zeros, 1, 0, blocks))?
        }
        Some(zeros) => matrix(e, zeros, F32, [columns, blocks], "the zero points")?,
        None => e.filled(U8, f64::from(1 << (code.bits() - 1)), &[])?,
    };
    let bytes = matrix(e, bytes, U8, [columns, row_bytes(blocks * block)], "the weights")?;
    let scales = matrix(e, scales, F32, [columns, blocks], "the scales")?;
    let weights = Weights { code, block, bytes, scales, zeros };

    let product = match n.optional(4) {
        None if code == U4 && e.element(zeros) != F32 => weights.multiply_as_stored(e, x)?,
        groups => weights.multiply_widened(e, x, groups)?,
    };
    let Some(bias) = n.optional(5) else { return Ok(product) };
    e.expect_dims(bias, &[columns], "the bias")?;
    e.compute(product + bias)
}

impl Weights {
    /// Codes of 4 bits lie as the kernel takes them, but for the order of their words.
    fn multiply_as_stored(&self, e: &mut Emitter, x: Value) -> Result<Value> {
        let ([columns, len], mut dims) = (e.lengths(self.bytes)?, e.dims(x));
        let bytes = e.group(self.bytes, 1, 2 * len / WORD)?;
        let words = bitcast(e, bytes, &Shape::new(U32, &[columns, 2 * len / WORD])?)?;
        let zeros = e.convert(self.zeros, U8);
        let [words, scales, zeros] =
            [words, self.scales, zeros].map(|x| if e.rank(x) == 0 { Ok(x) } else { e.transpose(x, &[1, 0]) });
        let rows = e.merge(x, 0..dims.len() - 1)?;
        let product = PackedWeights { words: words?, scales: scales?, zeros: zeros? }.multiply(e, rows)?;
        dims.pop();
        dims.push(columns);
        e.reshape(product, &dims)
    }

    /// The product with the numbers that the codes stand for. `groups` gives the block of each term.
    fn multiply_widened(&self, e: &mut Emitter, x: Value, groups: Option<Value>) -> Result<Value> {
        let (last, codes) = (e.rank(x) - 1, unpack(e, self.bytes, self.code)?);
        // A last block that is not full is multiplied whole, by zeros, so that the compiler finds blocks of one size.
        let len = if groups.is_some() { e.dim(x, last)? } else { e.dim(codes, 1)? };
        let (x, codes) = (e.fit(x, last, len, 0.0)?, e.narrow(codes, 1, 0, len)?);
        let [scales, zeros] = [self.scales, self.zeros].map(|by_block| {
            let by_block = e.convert(by_block, F32);
            match groups {
                _ if e.rank(by_block) == 0 => Ok(by_block),
                None => e.repeat(by_block, 1, self.block),
                Some(groups) => {
                    ensure!(e.rank(groups) == 1 && e.dim(groups, 0)? >= len, "`g_idx` must list {len} blocks");
                    let groups = e.narrow(groups, 0, 0, len)?;
                    take(e, by_block, groups, 1, 0)
                }
            }
        });
        let weights = e.compute((codes.to(F32) - zeros?) * scales?)?;
        einsum(e, "...k,nk->...n", &[x, weights])
    }
}

/// An input of any shape that has the elements of this matrix.
fn matrix(e: &mut Emitter, x: Value, element: ElementType, dims: [usize; 2], what: &str) -> Result<Value> {
    let expected = Shape::new(element, &dims)?;
    let fits = e.element(x) == element && e.shape(x).len() == expected.len();
    ensure!(fits, "{what} must have the elements of {expected}, but are {}", e.shape(x));
    e.reshape(x, &dims)
}

/// A matrix of codes, from bytes that hold each row with its first code in the lowest bits.
fn unpack(e: &mut Emitter, bytes: Value, code: ElementType) -> Result<Value> {
    if code == U8 {
        return Ok(bytes);
    }
    let [rows, len] = e.lengths(bytes)?;
    let codes = bitcast(e, bytes, &Shape::new(code, &[rows, len, 8 / code.bits() as usize])?)?;
    e.merge(codes, 1..3)
}
