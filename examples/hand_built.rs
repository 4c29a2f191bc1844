//! A thunk sequence built by hand: power iteration, as a loop of a dot, a custom call and a copy.
//!
//!     cargo run --example hand_built

use thunkrt::tensor::{ElementType, Shape, Tensor};
use thunkrt::thunk::{self, Attributes, DotDimensions, Handlers, Step, ThunkContext, ThunkSequence};
use thunkrt::{Error, Executable, Pool, RunError};

/// Scales a vector to unit length, stores the length, and says whether that has moved by more than the tolerance.
fn normalise(mut context: ThunkContext<'_>, attributes: &Attributes) -> Result<Step, RunError> {
    let (reads, mut writes) = context.buffers();
    let product = reads.get::<f64>(0)?;
    let length = product.iter().map(|x| x * x).sum::<f64>().sqrt();
    if length == 0.0 {
        return Err(RunError::new("the vector has vanished"));
    }
    writes.get::<f64>(0)?.iter_mut().zip(product).for_each(|(unit, x)| *unit = x / length);
    let previous = std::mem::replace(&mut writes.get::<f64>(1)?[0], length);
    writes.get::<u8>(2)?[0] = u8::from((length - previous).abs() > attributes.float("tolerance")?);
    Ok(Step::Done)
}

fn power_iteration(size: usize) -> Result<Executable, Error> {
    let doubles = |dims: &[usize]| Shape::new(ElementType::F64, dims);
    let mut program = Executable::builder("power iteration");
    let matrix = program.input("matrix", doubles(&[size, size])?);
    let guess = program.input("guess", doubles(&[size])?);
    let vector = program.output("eigenvector", doubles(&[size])?);
    let value = program.output("eigenvalue", doubles(&[])?);
    let zero = program.constant(Tensor::zeros(doubles(&[])?)?);
    let product = program.temporary(doubles(&[size])?);
    let moving = program.temporary(Shape::scalar(ElementType::Bool));

    let mut handlers = Handlers::new();
    handlers.add("normalise", normalise);
    let (attributes, results) =
        (Attributes::new().with("tolerance", 1e-12), [vector.clone(), value.clone(), moving.clone()]);
    let mut step = ThunkSequence::new();
    step.push("multiply", thunk::dot(&matrix, &vector, &product, DotDimensions::new().contract(1, 0))?);
    step.push("normalise", thunk::custom_call(&handlers, "normalise", attributes, &[product], &results)?);

    // The step decides whether to go on, so it is the loop's condition, and the body is empty.
    let mut thunks = ThunkSequence::new();
    thunks.push("start", thunk::copy(&guess, &vector)?);
    thunks.push("reset", thunk::copy(&zero, &value)?);
    thunks.push("iterate", thunk::while_loop(&moving, step, ThunkSequence::new(), None)?);
    program.build(thunks)
}

fn main() -> Result<(), Error> {
    let mut runner = power_iteration(2)?.runner(&Pool::inline())?;
    runner.bind().input("matrix", &[2.0, 1.0, 1.0, 2.0])?.input("guess", &[1.0, 0.0])?.run()?;
    let (value, vector) = (runner.output::<f64>("eigenvalue")?[0], runner.output::<f64>("eigenvector")?);
    println!("the largest eigenvalue is {value:.6}, with the eigenvector {vector:.4?}");
    assert!((value - 3.0).abs() < 1e-9);
    Ok(())
}
