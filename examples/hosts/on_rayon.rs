//! Runs a graph on rayon's threads, so that a program that already has them starts no more.
//!
//!     cargo run -p thunkrt-host-examples --example on_rayon

use std::error::Error;
use std::sync::{Arc, Barrier};

use thunkrt::tasks::TaskGraph;
use thunkrt::{HostJob, Pool, TaskRunner};

struct Rayon(Arc<rayon::ThreadPool>);

impl TaskRunner for Rayon {
    fn threads(&self) -> usize {
        self.0.current_num_threads()
    }

    fn spawn(&self, job: HostJob) {
        self.0.spawn(|| job.run());
    }

    fn current_worker(&self) -> Option<usize> {
        self.0.current_thread_index()
    }
}

const THREADS: usize = 3;

/// Runs one task on each of rayon's threads, from inside its pool, and returns their indices.
fn visit_every_thread() -> Result<Vec<Option<usize>>, Box<dyn Error>> {
    let host = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(THREADS).build()?);
    let pool = Pool::builder().task_runner(Rayon(Arc::clone(&host))).build()?;

    // Real tasks should not wait for one another. These do, to show that they run side by side.
    let everyone = Barrier::new(THREADS);
    let mut graph = TaskGraph::new();
    let visited = graph.buffer("visited", [None; THREADS]);
    for index in 0..THREADS {
        graph.task("visit", visited.write().range(index..index + 1), |thread, _| {
            everyone.wait();
            thread[0] = rayon::current_thread_index();
        });
    }
    graph.task("sort", visited.write(), |visited, _| visited.sort());

    let mut runner = graph.build(&pool)?;
    host.install(|| runner.run(&()))?;
    Ok(runner.buffer(visited)?.to_vec())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("the tasks ran on rayon's threads {:?}", visit_every_thread()?);
    Ok(())
}

#[test]
fn the_tasks_run_on_rayon_s_threads() {
    assert_eq!(visit_every_thread().unwrap(), [Some(0), Some(1), Some(2)]);
}
