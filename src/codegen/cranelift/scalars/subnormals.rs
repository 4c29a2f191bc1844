//! Multiplies and divides `f32` by way of `f64`, with the same bits.
//!
//! Intel's cores take over a hundred cycles for a product of a subnormal number, but convert one at full speed, and as an
//! `f64` it is normal. A product is exact there, and a quotient has so many digits to spare that a second rounding is harmless.

use cranelift_codegen::ir::InstBuilder;

use super::Scalars;
use super::values::Val;
use crate::plan::{Expr, Node};
use crate::tensor::BinaryOp::{Add, And, Divide, Minimum, Multiply, Or, Subtract};
use crate::tensor::ElementType::{F32, F64, U32, U64};
use crate::tensor::Relation::{Equal, Less, NotEqual};

/// Products of a number below this are soon subnormal, if they are not yet.
const TINY: f32 = f32::MIN_POSITIVE * 65536.0;

/// The bits that are zero in every `f64` that is halfway between two `f32`.
const BELOW_A_TIE: i128 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS - 1)) - 1;

/// Whether an Intel core could be slowed in computing a node.
pub(in crate::codegen::cranelift) fn is_product(node: &Node) -> bool {
    node.element == F32
        && matches!(node.expr, Expr::Binary(Multiply | Divide, ..) | Expr::Fma(..) | Expr::MultiplyAdd(..))
}

impl Scalars<'_> {
    /// Whether any of some `f32` is [`TINY`] and not zero.
    pub(in crate::codegen::cranelift) fn is_any_tiny(&mut self, singles: &[Val]) -> Val {
        let mut least = self.values.integer(U32, -1);
        for &single in singles {
            // Doubling drops the sign, and the subtraction takes a zero round to the top.
            let bits = self.compute(U32, Expr::Bitcast(single));
            let size = self.binary(Add, bits, bits);
            let key = self.binary_with(Subtract, size, 1);
            least = self.binary(Minimum, least, key);
        }
        self.compare_with(Less, least, 2 * i128::from(TINY.to_bits()) - 1)
    }

    pub(super) fn widened_product(&mut self, node: &Node) -> Option<Val> {
        if !self.widens_products || !is_product(node) {
            return None;
        }
        let mut wide = node.expr.clone();
        wide.map_operands(|operand| self.compute(F64, Expr::Convert(operand)));
        let result = self.compute(F64, wide.clone());
        let narrowed = self.compute(F32, Expr::Convert(result));
        let (&Expr::Fma(a, b, c), Expr::Fma(left, right, term)) = (&node.expr, wide) else { return Some(narrowed) };

        // A sum is rounded wrongly the second time only if the first rounding put it on a tie. That is rare, and left to the CPU.
        let (bits, product) = (self.compute(U64, Expr::Bitcast(result)), self.binary(Multiply, left, right));
        let (low_bits, widened) =
            (self.binary_with(And, bits, BELOW_A_TIE), self.compute(F64, Expr::Convert(narrowed)));
        let is_exact = [[product, term], [term, product]].map(|[one, other]| {
            let rest = self.binary(Subtract, result, one);
            self.compare(Equal, rest, other)
        });
        let is_safe = [
            self.binary(And, is_exact[0], is_exact[1]),
            self.compare(Equal, widened, result),
            self.compare_with(NotEqual, low_bits, 0),
        ];
        let is_safe = is_safe.into_iter().reduce(|one, other| self.binary(Or, one, other))?;
        let narrowed = self.operand(narrowed);
        let sum = self.unless_rarely(is_safe, narrowed, |scalars| {
            let [a, b, c] = [a, b, c].map(|val| scalars.operand(val));
            scalars.builder.ins().fma(a, b, c)
        });
        Some(self.values.computed(sum, F32))
    }
}
