//! Operations on narrow types, which both back ends compute in 32 bits.

use thunkrt_kernels::map::{Kind, Operation};

use crate::tensor::{BinaryOp, Comparison, ElementType, UnaryOp};

/// The same operation on wider types, if there is one whose narrowed result is the same.
pub(in crate::codegen) fn widened(operation: &Operation) -> Option<Operation> {
    let wide = Operation { operand: widen(operation.operand), result: widen(operation.result), ..*operation };
    (wide != *operation && survives_widening(operation)).then_some(wide)
}

/// The type of at least 32 bits that holds every value of `element`.
fn widen(element: ElementType) -> ElementType {
    match element {
        ElementType::F16 | ElementType::BF16 => ElementType::F32,
        _ if element.is_integer() && element.size() < 4 => ElementType::I32,
        _ => element,
    }
}

fn survives_widening(operation: &Operation) -> bool {
    let Operation { kind, operand, result, .. } = *operation;
    match kind {
        // Floats must saturate at the narrow type's limits, and must not be rounded twice.
        Kind::Convert => {
            widen(result) == result
                || (!operand.is_float() && !result.is_float())
                || operand.size() <= 2 && result.is_float()
        }
        Kind::Binary(BinaryOp::ShiftRightArithmetic) => operand.is_signed(),
        Kind::Binary(BinaryOp::ShiftRightLogical) => operand.is_unsigned(),
        Kind::Binary(BinaryOp::NextAfter | BinaryOp::MultiplyHigh) => false,
        Kind::Unary(UnaryOp::CountLeadingZeros | UnaryOp::PopCount) => false,
        // Widening quietens a NaN, which moves it in the total order.
        Kind::Compare(Comparison { total_order: true, .. }) => !operand.is_float(),
        Kind::Unary(_) | Kind::Binary(_) | Kind::Compare(_) => true,
        _ => false,
    }
}
