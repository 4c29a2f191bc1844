//! Misuse that must not compile. This compiles, and each case below differs from one of its parts by its one fault:
//!
//! ```
//! # use thunkrt::thunk::*;
//! fn handle(mut context: ThunkContext<'_>, total: &std::sync::OnceLock<u8>) {
//!     let (reads, mut writes) = context.buffers();
//!     let (mut first, mut rest) = writes.split_at(1);
//!     drop((reads.bytes(0), first.bytes(0), rest.bytes(0)));
//!     drop(context.parallel_for(2, Default::default(), |_, reads, _| reads.bytes(0).map(|all| _ = total.set(all[0]))));
//!     context.defer().access(|reads, _| reads.bytes(0).map(<[u8]>::len));
//! }
//! ```
//!
//! Two mutable views of one buffer:
//! ```compile_fail,E0499
//! fn handle(mut writes: thunkrt::thunk::Writes<'_>) {
//!     drop((writes.bytes(0), writes.bytes(0)));
//! }
//! ```
//!
//! Keeping a view while a handle can reach the buffers:
//! ```compile_fail,E0505
//! fn handle(mut context: thunkrt::thunk::ThunkContext<'_>) {
//!     let (reads, _) = context.buffers();
//!     drop((context.defer(), reads));
//! }
//! ```
//!
//! Keeping a view past a handle's access:
//! ```compile_fail
//! fn handle(context: thunkrt::thunk::ThunkContext<'_>) {
//!     context.defer().access(|reads, _| reads.bytes(0));
//! }
//! ```
//!
//! Keeping a view past its chunk:
//! ```compile_fail,E0521
//! fn handle(mut context: thunkrt::thunk::ThunkContext<'_>, kept: &std::sync::OnceLock<&[u8]>) {
//!     drop(context.parallel_for(2, Default::default(), |_, reads, _| reads.bytes(0).map(|all| _ = kept.set(all))));
//! }
//! ```
//!
//! Running a thunk's loop from another thread:
//! ```compile_fail,E0277
//! fn handle(context: thunkrt::thunk::ThunkContext<'_>) {
//!     std::thread::scope(|scope| drop(scope.spawn(move || drop(context))));
//! }
//! ```
//!
//! Reading an output across a run:
//! ```compile_fail,E0502
//! fn run(mut runner: thunkrt::Runner) {
//!     drop((runner.output_bytes(0), runner.run()));
//! }
//! ```
//!
//! Lending one slice as both an input and an output:
//! ```compile_fail,E0502
//! fn run(mut runner: thunkrt::Runner, data: &mut [u8]) {
//!     drop(runner.bind().input_bytes(0, data).unwrap().output_bytes(0, data).unwrap().run());
//! }
//! ```
//!
//! Registering a kernel on raw pointers without `unsafe`:
//! ```compile_fail,E0133
//! thunkrt::thunk::FunctionLibrary::new().add_raw("raw", |_, _| Ok(()));
//! ```
