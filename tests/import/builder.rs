//! Computations made in Rust.

use thunkrt::compile::ComputationBuilder;
use thunkrt::tensor::ElementType::{F32, I32};
use thunkrt::tensor::{Shape, Tensor};
use thunkrt::{CompileOptions, Program};

use crate::{assert_close, run};

#[test]
fn loops_and_branches_use_what_was_made_before_them() {
    let mut builder = ComputationBuilder::new("powers");
    let matrix = builder.input("matrix", Shape::new(F32, &[2, 2]).unwrap());
    let trips = builder.input("trips", Shape::scalar(I32));
    let [zero, one] = [0.0, 1.0].map(|value| builder.scalar(I32, value));
    let start = builder.iota(&Shape::new(F32, &[2]).unwrap(), 0);
    let last = builder.while_loop(
        &[zero, start],
        |builder, state| builder.less(state[0], trips),
        |builder, state| vec![builder.add(state[0], one), builder.matmul(matrix, state[1])],
    );
    let skipped = builder.equal(trips, zero);
    let sum = builder.conditional(
        skipped,
        |builder| vec![builder.scalar(F32, -1.0)],
        |builder| vec![builder.reduce_sum(last[1], &[0])],
    );
    let computation = builder.build(&[("last", last[1]), ("sum", sum[0])]).unwrap();
    let executable = Program::from(computation).compile(&CompileOptions::new()).unwrap();

    let floats = |dims: &[usize], values: &[f32]| Tensor::from_slice(dims, values).unwrap();
    for (trips, last, sum) in [(10, [55.0, 89.0], 144.0), (0, [0.0, 1.0], -1.0)] {
        let inputs = [floats(&[2, 2], &[0.0, 1.0, 1.0, 1.0]), Tensor::from_slice::<i32>(&[], &[trips]).unwrap()];
        assert_close(&run(&executable, &inputs).unwrap(), &[floats(&[2], &last), floats(&[], &[sum])], "Fibonacci");
    }
}

#[test]
fn a_mistake_is_reported_with_its_line_of_rust() {
    let mut builder = ComputationBuilder::new("mismatch");
    let [x, y] = [2, 3].map(|len| builder.input("x", Shape::new(F32, &[len]).unwrap()));
    let (sum, line) = (builder.add(x, y), line!());
    let message = builder.build(&[("sum", sum)]).unwrap_err().to_string();
    assert!(message.contains("(f32[2], f32[3])") && message.contains(&format!("{}:{line}:", file!())), "{message}");
}

#[test]
fn an_operand_cannot_leave_its_builder_or_its_branch() {
    let foreign = ComputationBuilder::new("other").scalar(F32, 1.0);
    let mut builder = ComputationBuilder::new("borrower");
    let negated = builder.negate(foreign);
    assert!(builder.shape(negated).is_none());
    assert!(builder.build(&[("y", negated)]).unwrap_err().to_string().contains("another builder"));

    let (mut builder, mut escaped) = (ComputationBuilder::new("leak"), None);
    let predicate = builder.scalar(thunkrt::tensor::ElementType::Bool, 1.0);
    builder.conditional(
        predicate,
        |builder| vec![*escaped.insert(builder.scalar(F32, 1.0))],
        |builder| vec![builder.scalar(F32, 2.0)],
    );
    assert!(builder.build(&[("y", escaped.unwrap())]).unwrap_err().to_string().contains("not defined here"));
}
