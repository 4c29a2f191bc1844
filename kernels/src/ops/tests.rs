//! Holds the rest of the crate to the table.

use super::*;
use crate::Isa;
use crate::map::{Kind, Operation};
use crate::maths::{Function, Visitor, visit_binary, visit_unary};

#[test]
fn a_function_is_marked_as_vectorised_if_and_only_if_it_is_written_over_lanes() {
    struct Exists;
    impl Visitor for Exists {
        type Output = ();

        fn visit<F: Function>(self) {}
    }
    let unary = UnaryOp::ALL.iter().map(|&op| (op.name(), op.cost(), visit_unary(op, Exists)));
    let binary = BinaryOp::ALL.iter().map(|&op| (op.name(), op.cost(), visit_binary(op, Exists)));
    for (name, cost, over_lanes) in unary.chain(binary) {
        assert_eq!(cost.is_maths_function() && cost.is_vectorised, over_lanes.is_some(), "{name}");
    }
}

/// Evaluating panics on an op that the table allows for a type and that nobody has written for it.
#[test]
fn every_op_is_defined_on_every_type_that_it_takes() {
    for &operand in ElementType::ALL.iter().filter(|element| !element.is_small()) {
        let unary = UnaryOp::ALL.iter().map(|&op| (Kind::Unary(op), op.result_type(operand)));
        let binary = BinaryOp::ALL.iter().map(|&op| (Kind::Binary(op), op.result_type(operand)));
        for (kind, result) in unary.chain(binary) {
            let Some(result) = result else { continue };
            let operation = Operation { kind, operand, result, isa: Isa::Portable };
            let bits = operation.evaluate([1, 1, 0]);
            assert!(result != ElementType::Bool || bits <= 1, "{operation:?}");
        }
    }
}

#[test]
fn the_type_rules_are_those_of_the_specification() {
    use ElementType::*;
    assert_eq!([I8, C64, Bool].map(|operand| UnaryOp::Abs.result_type(operand)), [Some(I8), Some(F32), None]);
    assert_eq!([BF16, I32, C64].map(|operand| UnaryOp::IsFinite.result_type(operand)), [Some(Bool), None, None]);
    assert_eq!([F64, F16, C64].map(|operand| BinaryOp::Complex.result_type(operand)), [Some(C128), None, None]);
    assert_eq!([Bool, U8, F32].map(|operand| BinaryOp::Xor.result_type(operand)), [Some(Bool), Some(U8), None]);
}
