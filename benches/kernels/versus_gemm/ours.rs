//! Our product on our pool, split as a thunk would split it.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::Duration;

use thunkrt::Pool;
use thunkrt::tasks::TaskGraph;
use thunkrt_kernels::routine::{Memory, Routine, SCRATCH_ALIGNMENT};
use thunkrt_kernels::{Dot, Element};

use crate::{Timer, time};

/// The addresses of the three matrices, and of the shared scratch space and then each thread's.
struct Addresses([*mut u8; 3], Vec<*mut u8>);

// SAFETY: threads share the matrices only through the chunks of a routine, and each has its own scratch space.
unsafe impl Sync for Addresses {}

impl Addresses {
    fn memory(&self, thread: usize) -> Memory {
        Memory { buffers: self.0.as_ptr(), shared: self.1[0], private: self.1[1 + thread] }
    }
}

/// `dot` was planned for these matrices. The repeats all happen in one task, as the peers' do inside their pool.
pub fn on_pool<'a, T: Element>(pool: &Pool, dot: &'a Dot, a: &'a [T], b: &'a [T], c: &'a Mutex<&mut [T]>) -> Timer<'a> {
    let sizes = std::iter::once(dot.scratch().shared).chain(vec![dot.scratch().private; pool.participants()]);
    let mut scratch: Vec<Vec<u8>> = sizes.map(|bytes| vec![0; bytes + SCRATCH_ALIGNMENT]).collect();
    let mut graph = TaskGraph::<u32>::new();
    let elapsed = graph.buffer("elapsed", [Duration::ZERO]);
    graph.task("dot", elapsed.write(), move |elapsed, task| {
        let mut c = c.lock().unwrap();
        let aligned =
            |bytes: &mut Vec<u8>| bytes.as_mut_ptr().wrapping_add(bytes.as_ptr().align_offset(SCRATCH_ALIGNMENT));
        let matrices = [a.as_ptr().cast_mut(), b.as_ptr().cast_mut(), c.as_mut_ptr()].map(<*mut T>::cast);
        let addresses = Addresses(matrices, scratch.iter_mut().map(aligned).collect());
        let own = addresses.memory(task.participant());
        elapsed[0] = if dot.stages().iter().all(|stage| stage.chunks == 1) {
            // SAFETY: the memory is as planned.
            time(*task.context(), || unsafe { dot.run_all(black_box(own)) })
        } else {
            time(*task.context(), || {
                for (index, stage) in dot.stages().iter().enumerate() {
                    // SAFETY: the memory is as planned, and the loop hands each chunk to one thread.
                    let body = |chunks, thread| unsafe { Routine::run(dot, index, chunks, addresses.memory(thread)) };
                    task.parallel_for(stage.chunks, Duration::from_nanos(stage.nanoseconds), body).unwrap();
                }
            })
        };
    });
    let mut runner = graph.build(pool).unwrap();
    Box::new(move |repeats| {
        runner.run(&repeats).unwrap();
        runner.buffer(elapsed).unwrap()[0]
    })
}
