//! Short ways to build and run a few thunks.

use std::fmt::{Debug, Display};

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use thunkrt::tensor::{Element, ElementType, Shape, Tensor};
use thunkrt::thunk::{self, Attributes, Buffer, Handlers, Reads, Step, Thunk, ThunkContext, ThunkSequence, Writes};
use thunkrt::{Error, Executable, ExecutableBuilder, Pool, RunError, Runner};

pub fn shape<T: Element>(dims: &[usize]) -> Shape {
    Shape::new(T::TYPE, dims).unwrap()
}

pub fn predicate() -> Shape {
    Shape::scalar(ElementType::Bool)
}

pub fn tensor<T: Element>(dims: &[usize], elements: &[T]) -> Tensor {
    Tensor::from_slice(dims, elements).unwrap()
}

pub fn pool(threads: usize) -> Pool {
    Pool::builder().threads(threads).build().unwrap()
}

pub fn builder() -> ExecutableBuilder {
    Executable::builder("test")
}

pub fn only(thunk: impl Thunk) -> ThunkSequence {
    let mut thunks = ThunkSequence::new();
    thunks.push("op", thunk);
    thunks
}

pub fn runner(program: ExecutableBuilder, thunks: ThunkSequence, threads: usize) -> Runner {
    program.build(thunks).unwrap().runner(&pool(threads)).unwrap()
}

/// Runs one thunk once on two threads.
pub fn run(program: ExecutableBuilder, thunk: Result<impl Thunk, Error>, inputs: &[Tensor]) -> Runner {
    let mut runner = runner(program, only(thunk.unwrap()), 2);
    runner.set_inputs(inputs).unwrap();
    runner.run().unwrap();
    runner
}

/// A custom call to a closure.
pub fn handler<F>(reads: &[&Buffer], writes: &[&Buffer], handler: F) -> impl Thunk + use<F>
where
    F: Fn(ThunkContext<'_>) -> Result<Step, RunError> + Send + Sync + 'static,
{
    let mut handlers = Handlers::new();
    handlers.add("closure", move |context, _| handler(context));
    let [reads, writes] = [reads, writes].map(|buffers| buffers.iter().copied().cloned().collect::<Vec<_>>());
    thunk::custom_call(&handlers, "closure", Attributes::new(), &reads, &writes).unwrap()
}

/// A custom call that finishes at once.
pub fn compute<F>(reads: &[&Buffer], writes: &[&Buffer], work: F) -> impl Thunk + use<F>
where
    F: Fn(Reads<'_>, Writes<'_>) -> Result<(), RunError> + Send + Sync + 'static,
{
    handler(reads, writes, move |mut context| {
        let (reads, writes) = context.buffers();
        work(reads, writes).map(|()| Step::Done)
    })
}

/// Adds `amount` to every `i32` of a buffer.
pub fn add(buffer: &Buffer, amount: i32) -> impl Thunk + use<> {
    compute(&[], &[buffer], move |_, mut writes| {
        writes.get::<i32>(0)?.iter_mut().for_each(|element| *element += amount);
        Ok(())
    })
}

/// Checks a property on the same random cases every time.
pub fn seeded<S: Strategy<Value: Debug>>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 64, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let test = |case| {
        check(case);
        Ok(())
    };
    runner.run(&strategy, test).unwrap();
}

/// Asserts that there is an error, and that its message holds `expected`.
#[track_caller]
pub fn refused<T, E: Display>(result: Result<T, E>, expected: &str) -> E {
    let Err(error) = result else { panic!("expected an error with `{expected}`") };
    assert!(error.to_string().contains(expected), "`{error}` lacks `{expected}`");
    error
}

/// Polls a future on this thread until it is ready.
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(std::thread::Thread);
    impl std::task::Wake for Unpark {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = std::sync::Arc::new(Unpark(std::thread::current())).into();
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut std::task::Context::from_waker(&waker)) {
            std::task::Poll::Ready(output) => return output,
            std::task::Poll::Pending => std::thread::park(),
        }
    }
}
