//! Misuse that must not compile. This compiles, and each case below differs from it by its one fault:
//!
//! ```
//! # use thunkrt::{Pool, tasks::TaskGraph};
//! let (mut kept, mut total) = (Vec::new(), 0);
//! let mut graph = TaskGraph::<()>::new();
//! let (input, buffer) = (graph.input::<u8>("input", 1), graph.buffer("buffer", [0_u8]));
//! graph.task("a", (input.read(), buffer.write()), |(input, buffer), _| buffer[0] = input[0]);
//! graph.task("b", buffer.read(), |view, _| kept.push(view[0]));
//! graph.task("c", (), |(), task| task.parallel_for(2, Default::default(), |_, _| ()).map(|()| total += 1));
//! graph.deferred_task("d", buffer.write(), |mut handle, _| {
//!     handle.access(|view| view[0]);
//!     handle.complete();
//! });
//! let mut runner = graph.build(&Pool::inline()).unwrap();
//! runner.bind().input(input, &[1]).unwrap().run(&()).unwrap();
//! ```
//!
//! Writing through a read:
//! ```compile_fail,E0594
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! let buffer = graph.buffer("buffer", [0_u8]);
//! graph.task("a", buffer.read(), |view, _| view[0] = 1);
//! ```
//!
//! Writing an input:
//! ```compile_fail,E0277
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! graph.input::<u8>("input", 1).write();
//! ```
//!
//! Keeping a view past its task:
//! ```compile_fail,E0521
//! let mut kept = Vec::new();
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! let buffer = graph.buffer("buffer", [0_u8]);
//! graph.task("b", buffer.read(), |view, _| kept.push(view));
//! ```
//!
//! Keeping a view past a handle's access:
//! ```compile_fail
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! let buffer = graph.buffer("buffer", [0_u8]);
//! graph.deferred_task("d", buffer.write(), |mut handle, _| {
//!     handle.access(|view| view);
//!     handle.complete();
//! });
//! ```
//!
//! Two tasks that capture one variable mutably:
//! ```compile_fail,E0499
//! let mut total = 0;
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! graph.task("a", (), |(), _| total += 1);
//! graph.task("b", (), |(), _| total += 1);
//! ```
//!
//! A task that cannot move between threads:
//! ```compile_fail,E0277
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! let shared = std::rc::Rc::new(0);
//! graph.task("a", (), move |(), _| drop(shared.clone()));
//! ```
//!
//! A context that cannot be shared between threads:
//! ```compile_fail,E0599
//! thunkrt::tasks::TaskGraph::<std::cell::Cell<u8>>::new();
//! ```
//!
//! Using a task from the other threads of its loop:
//! ```compile_fail,E0277
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! graph.task("c", (), |(), task| task.parallel_for(2, Default::default(), |_, _| drop(task.as_parent())));
//! ```
//!
//! Starting a nested run from another thread than its parent's:
//! ```compile_fail,E0277
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! graph.task("c", (), |(), task| {
//!     let parent = task.as_parent();
//!     std::thread::scope(|scope| drop(scope.spawn(move || drop(parent))));
//! });
//! ```
//!
//! Keeping a stop signal past its task:
//! ```compile_fail,E0521
//! let mut kept = Vec::new();
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! graph.task("c", (), |(), task| kept.push(task.stop_signal()));
//! ```
//!
//! Leaving a view in the run's context:
//! ```compile_fail
//! let mut graph = thunkrt::tasks::TaskGraph::<std::sync::OnceLock<&[u8]>>::new();
//! let buffer = graph.buffer("buffer", [0_u8]);
//! graph.task("b", buffer.read(), |view, task| drop(task.context().set(view)));
//! ```
//!
//! Holding two views of one part of a list:
//! ```compile_fail,E0499
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! let buffer = graph.buffer("buffer", [0_u8]);
//! graph.task("a", vec![buffer.write()], |mut list, _| drop((list.reborrow().next(), list.next())));
//! ```
//!
//! Changing a buffer's type by subtyping:
//! ```compile_fail,E0308
//! # use thunkrt::tasks::Buffer;
//! fn weaken(buffer: Buffer<for<'a> fn(&'a u8)>) -> Buffer<fn(&'static u8)> {
//!     buffer
//! }
//! ```
//!
//! Giving a short-lived context to tasks that may keep it:
//! ```compile_fail
//! # use thunkrt::tasks::TaskGraph;
//! fn shorten<'a>(graph: TaskGraph<'static, &'static u8>) -> TaskGraph<'static, &'a u8> {
//!     graph
//! }
//! ```
//!
//! Lending one slice as both an input and an output:
//! ```compile_fail,E0502
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! let (input, output) = (graph.input::<u8>("input", 1), graph.output::<u8>("output", 1));
//! let mut runner = graph.build(&thunkrt::Pool::inline()).unwrap();
//! let mut data = [0];
//! runner.bind().input(input, &data).unwrap().output(output, &mut data).unwrap().run(&()).unwrap();
//! ```
//!
//! Freeing a slice before its run:
//! ```compile_fail,E0505
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! let input = graph.input::<u8>("input", 1);
//! let mut runner = graph.build(&thunkrt::Pool::inline()).unwrap();
//! let data = vec![0];
//! let binding = runner.bind().input(input, &data).unwrap();
//! drop(data);
//! binding.run(&()).unwrap();
//! ```
//!
//! Starting, and so being able to leak, a run whose tasks borrow:
//! ```compile_fail,E0373
//! let mut total = 0;
//! # let mut graph = thunkrt::tasks::TaskGraph::<()>::new();
//! graph.task("a", (), |(), _| total += 1);
//! std::mem::forget(graph.build(&thunkrt::Pool::inline()).unwrap().start(()));
//! ```
//!
//! Changing the floating-point mode without `unsafe`:
//! ```compile_fail,E0133
//! thunkrt::Pool::builder().flush_subnormals(true);
//! ```

#![forbid(unsafe_code)]
