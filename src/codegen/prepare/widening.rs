//! Operations on integers of 8 and 16 bits, which a back end can compute in 32.

use thunkrt_kernels::map::{Kind, Operation};

use crate::tensor::{BinaryOp, ElementType};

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
        // These hold if widening fills the new bits with what the shift would bring in.
        Kind::Binary(BinaryOp::ShiftRightArithmetic) => operand.is_signed(),
        Kind::Binary(BinaryOp::ShiftRightLogical) => operand.is_unsigned(),
        Kind::Binary(op) => !op.depends_on_width(),
        Kind::Unary(op) => !op.depends_on_width(),
        Kind::Compare(_) => true,
        Kind::Select | Kind::Bitcast | Kind::ReducePrecision { .. } => false,
        Kind::Fma | Kind::FusedSubtract | Kind::FusedSubtractFrom => false,
    }
}
