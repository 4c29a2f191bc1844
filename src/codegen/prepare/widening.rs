//! Operations on integers of 8 and 16 bits, which a back end can compute in 32.

use thunkrt_kernels::map::{Kind, Operation};

use crate::tensor::{BinaryOp, ElementType, UnaryOp};

/// The same operation on wider integers, if there is one whose narrowed result is the same.
pub(in crate::codegen) fn widened(operation: &Operation) -> Option<Operation> {
    let wide = Operation { operand: widen(operation.operand), result: widen(operation.result), ..*operation };
    (wide != *operation && survives_widening(operation)).then_some(wide)
}

fn widen(element: ElementType) -> ElementType {
    if element.is_integer() && element.size() < 4 { ElementType::I32 } else { element }
}

fn survives_widening(operation: &Operation) -> bool {
    let Operation { kind, operand, .. } = *operation;
    match kind {
        // A float must saturate at the narrow type's own limits.
        Kind::Convert => !operand.is_float(),
        Kind::Binary(BinaryOp::ShiftRightArithmetic) => operand.is_signed(),
        Kind::Binary(BinaryOp::ShiftRightLogical) => operand.is_unsigned(),
        Kind::Binary(BinaryOp::MultiplyHigh) => false,
        Kind::Unary(UnaryOp::CountLeadingZeros | UnaryOp::PopCount) => false,
        Kind::Unary(_) | Kind::Binary(_) | Kind::Compare(_) => true,
        _ => false,
    }
}
