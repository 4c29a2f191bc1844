//! `Pack` and `Unpack`, which keep small codes in a stream of bits.

use crate::diagnostic::{Diagnostic, ensure};
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::ir::expand::formula::Term;
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::{U8, U32, U64};
use crate::tensor::{BinaryOp, Scalar, Shape};

/// Numbers that are written as `count` digits in some radix, the least significant first.
#[derive(Clone, Copy)]
struct Digits {
    radix: u64,
    count: usize,
}

impl Digits {
    fn bits(count: usize) -> Self {
        Self { radix: 2, count }
    }

    /// How the codes make up groups, and how each group is written in bits.
    fn of(n: &Node<'_>) -> Result<[Self; 2]> {
        let (radix, count) = match n.optional_int("bits")? {
            Some(bits @ 1..=8) => (1 << bits, 1),
            Some(bits) => return Err(Diagnostic::new(format!("`bits` must be from 1 to 8, but is {bits}"))),
            None => (n.count("radix", None)? as i64, n.count("group_size", None)?),
        };
        let values = radix.checked_pow(count as u32).filter(|_| (2..=256).contains(&radix));
        let values =
            values.ok_or_else(|| Diagnostic::new("`radix` must be from 2 to 256, and a group must fit 63 bits"))?;
        Ok([Self { radix: radix as u64, count }, Self::bits((values - 1).ilog2() as usize + 1)])
    }

    fn place_values(self, e: &mut Emitter) -> Result<Value> {
        e.table(Shape::new(U64, &[self.count])?, |place| Scalar::from_bits(U64, self.radix.pow(place as u32).into()))
    }

    /// Turns the digits along the last axis into numbers. Those that the last number lacks are zeros.
    fn join(self, e: &mut Emitter, digits: Value) -> Result<Value> {
        let last = e.rank(digits) - 1;
        let numbers = e.dim(digits, last)?.div_ceil(self.count);
        let digits = e.fit(digits, last, numbers * self.count, 0.0)?;
        let terms = e.regroup(digits, last..last + 1, &[numbers, self.count])? * self.place_values(e)?;
        let terms = e.compute(terms)?;
        e.reduce(BinaryOp::Add, terms, &[last + 1])
    }

    /// Turns the numbers along the last axis into digits, and keeps the first `len` of those.
    fn split(self, e: &mut Emitter, numbers: Value, len: Option<usize>) -> Result<Value> {
        let last = e.rank(numbers) - 1;
        let digits = e.unsqueeze(numbers, last + 1)? / self.place_values(e)? % self.radix as usize;
        let digits = e.compute(digits).and_then(|digits| e.merge(digits, last..last + 2))?;
        len.map_or(Ok(digits), |len| e.narrow(digits, last, 0, len))
    }
}

/// Gives `convert` the input as `u64`, with the node's axis last.
fn along_axis(
    e: &mut Emitter,
    n: &Node<'_>,
    convert: impl FnOnce(&mut Emitter, Value) -> Result<Value>,
) -> Result<Value> {
    let x = e.convert(n.input(0)?, U64);
    let (axis, last) = (n.axis(-1, e.rank(x))?, e.rank(x) - 1);
    let rows = e.move_dimension(x, axis, last)?;
    convert(e, rows).and_then(|rows| e.move_dimension(rows, last, axis))
}

pub(super) fn pack(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let ([codes, bits], word) = (Digits::of(n)?, n.element("output_type")?.unwrap_or(U8));
    ensure!(matches!(word, U8 | U32), "the words must be u8 or u32");
    along_axis(e, n, |e, x| {
        let groups = codes.join(e, x)?;
        let stream = bits.split(e, groups, None)?;
        let words = Digits::bits(8 * word.size()).join(e, stream)?;
        e.compute(words.to(word))
    })
}

pub(super) fn unpack(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let ([codes, bits], word, count) = (Digits::of(n)?, e.element(n.input(0)?), n.known_size(e, 1, "count")?);
    ensure!(matches!(word, U8 | U32), "the words must be u8 or u32");
    let (len, word) = (count.div_ceil(codes.count) * bits.count, Digits::bits(8 * word.size()));
    along_axis(e, n, |e, words| {
        let needed = len.div_ceil(word.count);
        ensure!(e.dims(words).last() == Some(&needed), "{count} codes take {needed} words");
        let stream = word.split(e, words, Some(len))?;
        let groups = bits.join(e, stream)?;
        codes.split(e, groups, Some(count)).map(|codes| e.convert(codes, U8))
    })
}
