//! The machine that this runs on.

use std::hint::black_box;
pub use std::thread::sleep;
use std::time::Duration;
pub use std::time::Instant;

use thunkrt::{Pool, PoolBuilder};

use crate::Fallible;
use crate::calibrate::{Distance, fixed_prices, two_cores};
use crate::measure::{Bench, Case, Figures, median};
use crate::support::compute;

/// The workers fall asleep while a runner is built, and a few short runs are over before they are up again.
pub const LEAST_WARM_UP: Duration = Duration::from_millis(10);

pub struct Machine {
    cores: usize,
}

impl Machine {
    pub const DEFAULT_RUNS: usize = 101;
    pub const USAGE: &str = "";

    pub fn new() -> Self {
        Self { cores: std::thread::available_parallelism().map_or(1, usize::from) }
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    /// The powers of two, and the whole machine.
    pub fn default_cores(&self) -> Vec<usize> {
        (1..).map(|power| 1 << power).take_while(|&cores| cores < self.cores).chain([self.cores]).collect()
    }

    /// It has no options of its own.
    pub fn set_option(&mut self, _: &str, _: &mut dyn FnMut() -> Fallible<String>) -> Fallible<bool> {
        Ok(false)
    }

    pub fn describe(&self) {
        match two_cores() {
            Some(cores) => println!("measured, with prices {}", fixed_prices(cores)),
            None => println!("measured, on one core, which gives no prices"),
        }
    }

    /// The remark gives the prices of a cache line, if they were the same before the case and after it.
    pub fn measure(&self, case: Case) -> Fallible<(Figures, String)> {
        const ATTEMPTS: usize = 8;
        // A thread cannot be unpinned, so each measurement gets a new one.
        let measure = |case| std::thread::spawn(|| Bench::new(case).measure()).join().map_err(|_| "a thread failed");
        if let Some(cores) = two_cores() {
            for _ in 0..ATTEMPTS {
                let (before, figures) = (Distance::measure(cores), measure(case.clone())?);
                if before.is_like(&Distance::measure(cores)) {
                    return Ok((figures, format!("   {}", before.prices())));
                }
            }
        }
        Ok((measure(case)?, String::new()))
    }
}

/// A pool whose threads, this one included, each have a core.
pub fn pool(builder: PoolBuilder) -> Pool {
    let pool = builder.pin(true).build().expect("the machine has the cores");
    pool.pin_caller().expect("the pool is pinned");
    pool
}

/// Arithmetic that lasts a given time at the speed that the machine had when this was made.
#[derive(Clone, Copy)]
pub struct Load {
    iterations_per_nanosecond: f32,
}

impl Load {
    pub fn new() -> Self {
        const ITERATIONS: u32 = 50_000;
        let time = |_| {
            let began = Instant::now();
            compute(black_box(ITERATIONS));
            began.elapsed().as_secs_f64() * 1e9
        };
        Self { iterations_per_nanosecond: (f64::from(ITERATIONS) / median((0..31).map(time))) as f32 }
    }

    pub fn run(self, nanoseconds: u32) {
        compute((nanoseconds as f32 * self.iterations_per_nanosecond + 0.5) as u32);
    }
}
