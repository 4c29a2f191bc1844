//! What the scheduler's tests share.

#[path = "../support/random.rs"]
mod random;

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

pub use random::Random;
use thunkrt::tasks::{GraphRunner, TaskGraph};
use thunkrt::{Mode, Pool, RunOptions};

pub fn pool(threads: usize) -> Pool {
    Pool::builder().threads(threads).build().unwrap()
}

/// Treats every task as heavy, so that all are offered to other threads.
pub fn eager() -> RunOptions {
    RunOptions::default().mode(Mode::Graph).measure_costs(false)
}

pub fn build<'env, C: Sync + 'env>(
    graph: TaskGraph<'env, C>,
    pool: &Pool,
    options: RunOptions,
) -> GraphRunner<'env, C> {
    let mut runner = graph.build(pool).unwrap();
    runner.set_options(options);
    runner
}

/// Calls `test` with pools of one and of several threads, in each mode.
pub fn in_every_setting(mut test: impl FnMut(&Pool, RunOptions)) {
    for pool in [Pool::inline(), pool(3)] {
        for options in [RunOptions::default(), RunOptions::default().mode(Mode::Plain), eager()] {
            test(&pool, options);
        }
    }
}

/// Repeats `attempt` until it succeeds. The patience is only there to end a broken test.
pub fn eventually(what: &str, mut attempt: impl FnMut() -> bool) {
    let patience = Instant::now() + Duration::from_secs(120);
    while !attempt() {
        assert!(Instant::now() < patience, "{what} never came about");
    }
}

/// Work that is heavy until a second thread takes part in it, and free after that.
#[derive(Default)]
pub struct Slog {
    first: OnceLock<usize>,
    is_helped: AtomicBool,
}

impl Slog {
    pub fn work(&self, participant: usize) {
        self.is_helped.fetch_or(*self.first.get_or_init(|| participant) != participant, Relaxed);
        if !self.is_helped() {
            thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn is_helped(&self) -> bool {
        self.is_helped.load(Relaxed)
    }
}

pub fn block_on<F: Future + Unpin>(mut future: F) -> F::Output {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match Pin::new(&mut future).poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// A thread outside every pool, which does jobs in order. It ends with its last handle.
#[derive(Clone)]
pub struct Foreign(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Foreign {
    pub fn start() -> Self {
        let (sender, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::spawn(move || jobs.into_iter().for_each(|job| job()));
        Self(sender)
    }

    /// The job's result may be waited for, or dropped.
    pub fn send<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> mpsc::Receiver<T> {
        let (sender, result) = mpsc::sync_channel(1);
        self.0.send(Box::new(move || drop(sender.send(job())))).expect("an earlier job panicked");
        result
    }
}

/// A barrier that fails instead of hanging. Its patience is only there to end a broken test.
pub struct Meeting {
    size: usize,
    arrivals: Mutex<usize>,
    changed: Condvar,
}

impl Meeting {
    pub fn of(size: usize) -> Self {
        Self { size, arrivals: Mutex::new(0), changed: Condvar::new() }
    }

    pub fn attend(&self) {
        let mut arrivals = self.arrivals.lock().unwrap();
        *arrivals += 1;
        let complete = arrivals.next_multiple_of(self.size);
        self.changed.notify_all();
        let waited = self.changed.wait_timeout_while(arrivals, Duration::from_secs(300), |count| *count < complete);
        assert!(!waited.unwrap().1.timed_out(), "the others never came");
    }
}
