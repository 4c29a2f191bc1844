//! The simulated machine, and what only it can tell: where a run's time goes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::time::Duration;

pub use thunkrt::sim::Instant;
use thunkrt::sim::{self, Prices};
use thunkrt::{Pool, PoolBuilder};

use crate::Fallible;
use crate::measure::{Bench, Case, Figures};
use crate::support::Random;

/// What `calibrate` measured on an AMD Zen 5 virtual machine, between two cores on different dies.
const DEFAULT_PRICES: Prices = Prices {
    hit: 0.6,
    read_miss: 160.0,
    scan_miss: 9.0,
    run_ahead: 150.0,
    write_miss: 160.0,
    update: 7.0,
    fence: 7.0,
    pause: 34.0,
    clock: 33.0,
    system_call: 700.0,
    wake_call: 22_000.0,
    wake_latency: 65_000.0,
    oversleep: 100_000.0,
};

/// Building a runner takes no virtual time, so the workers are still awake.
pub const LEAST_WARM_UP: Duration = Duration::ZERO;

pub struct Machine {
    prices: Prices,
    /// A real machine's medians, and the prices of a cache line at the time, by graph and cores.
    real: HashMap<(String, usize), (f64, String)>,
    explains: bool,
    trace_file: Option<String>,
}

impl Machine {
    pub const DEFAULT_RUNS: usize = 9;
    pub const USAGE: &str = "
  --prices NAME=NS,..  change some of the prices that the first line of the output lists
  --against FILE     take the prices from the output of a real machine, and give each time over the real one
  --explain          say when the cores start and stop, and which accesses wait longest for their lines
  --trace FILE       write a run of the last case for Perfetto
  --check            check the simulator, and that the scheduler scales";

    pub fn new() -> Self {
        Self { prices: DEFAULT_PRICES, real: HashMap::new(), explains: false, trace_file: None }
    }

    pub fn cores(&self) -> usize {
        sim::MAX_CORES
    }

    pub fn default_cores(&self) -> Vec<usize> {
        vec![2, 16, 64]
    }

    /// Returns whether it knows the option.
    pub fn set_option(&mut self, option: &str, value: &mut dyn FnMut() -> Fallible<String>) -> Fallible<bool> {
        match option {
            "--prices" => self.set_prices(&value()?)?,
            "--against" => self.read_real_output(&value()?)?,
            "--explain" => self.explains = true,
            "--trace" => self.trace_file = Some(value()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn named_prices(&mut self) -> [(&'static str, &mut f64); 13] {
        macro_rules! named {
            ($($name:ident)*) => {{
                let Prices { $($name),* } = &mut self.prices;
                [$((stringify!($name), $name)),*]
            }};
        }
        named!(hit read_miss scan_miss run_ahead write_miss update fence pause clock system_call wake_call wake_latency oversleep)
    }

    pub fn set_prices(&mut self, list: &str) -> Fallible<()> {
        for item in list.split(',') {
            let (name, value) = item.split_once('=').unwrap_or((item, ""));
            let price = self.named_prices().into_iter().find(|(known, _)| *known == name);
            // A spin that took no time would never end.
            let value = value.parse().ok().filter(|value| (0.01..1e9).contains(value));
            *price.ok_or_else(|| format!("there is no price `{name}`"))?.1 =
                value.ok_or_else(|| format!("`{item}` needs nanoseconds, from 0.01 to a second"))?;
        }
        Ok(())
    }

    fn read_real_output(&mut self, path: &str) -> Fallible<()> {
        let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
        let prices = text.lines().find_map(|line| line.strip_prefix("measured, with prices "));
        self.set_prices(prices.ok_or_else(|| format!("{path} has no measured prices"))?)?;
        let row = |line: &str| {
            let mut fields = line.split_whitespace();
            let case = (fields.next()?.to_owned(), fields.next()?.parse().ok()?);
            Some((case, (fields.next()?.parse().ok()?, fields.find(|field| field.contains('='))?.to_owned())))
        };
        self.real = text.lines().filter_map(row).collect();
        Ok(())
    }

    pub fn describe(&mut self) {
        println!(
            "simulated, with prices {}",
            self.named_prices().map(|(name, price)| format!("{name}={price}")).join(",")
        );
    }

    /// Runs `main` on a machine that owes nothing to earlier ones.
    pub fn simulate<R: 'static>(&self, main: impl FnOnce() -> R + 'static) -> R {
        // The first runner of a process times the clock, which would shift the first simulation alone.
        sim::run(self.prices, || drop(thunkrt::tasks::TaskGraph::<()>::new().build(&Pool::inline())));
        JITTER.set(Random(1));
        sim::run(self.prices, main)
    }

    pub fn measure(&mut self, case: Case) -> Fallible<(Figures, String)> {
        let real = self.real.get(&(case.workload.name.clone(), case.cores)).cloned();
        let usual_prices = self.prices;
        if let Some((_, prices)) = &real {
            self.set_prices(prices)?;
        }
        let (explains, traces) = (self.explains, self.trace_file.is_some());
        let (figures, explanation, trace) = self.simulate(move || {
            let mut bench = Bench::new(case);
            let figures = bench.measure();
            let explanation = if explains { explain(&mut bench) } else { String::new() };
            let trace = traces.then(|| {
                bench.runner.start_trace(4096);
                bench.time_run();
                bench.runner.finish_trace()
            });
            (figures, explanation, trace)
        });
        self.prices = usual_prices;
        if let Some((path, trace)) = self.trace_file.as_ref().zip(trace) {
            let written = fs::File::create(path).and_then(|file| trace.write_json(std::io::BufWriter::new(file)));
            written.map_err(|error| format!("cannot write {path}: {error}"))?;
        }
        let ratio = real.map(|(real, _)| format!("   {:.2} of the real {real:.2}", figures.microseconds / real));
        Ok((figures, ratio.unwrap_or_default() + &explanation))
    }
}

/// Describes one more run: how many cores compute as it goes on, and where they wait for cache lines.
fn explain(bench: &mut Bench) -> String {
    const STEPS: u32 = 20;
    sim::take_stalls();
    SPANS.set(Some(Vec::new()));
    let time = Duration::from_nanos(bench.time_run().1 as u64);
    let (end, spans) = (Instant::now_for_free(), SPANS.take().unwrap_or_default());
    let mut text = format!("\n    cores that compute, in each {:.1?}:", time / STEPS);
    for step in 0..STEPS {
        // Times are counted back from the end of the run.
        let (from, to) = (time * (STEPS - step) / STEPS, time * (STEPS - step - 1) / STEPS);
        let overlap =
            |&(began, ended): &(Instant, Instant)| (end - began).min(from).saturating_sub((end - ended).max(to));
        _ = write!(text, " {:.0}", spans.iter().map(overlap).sum::<Duration>().div_duration_f64(from - to));
    }
    for stall in sim::take_stalls().iter().take(8) {
        _ = write!(text, "\n    {:>9.1?} in {:>6} misses at {}", stall.time, stall.misses, stall.place);
    }
    text
}

thread_local! {
    /// When each node began and ended, while a run is being explained.
    static SPANS: RefCell<Option<Vec<(Instant, Instant)>>> = const { RefCell::new(None) };
    static JITTER: Cell<Random> = const { Cell::new(Random(1)) };
}

pub fn pool(builder: PoolBuilder) -> Pool {
    builder.build().expect("simulated threads always start")
}

pub fn sleep(time: Duration) {
    sim::wait(time.as_secs_f64() * 1e9);
}

/// Virtual work. It varies by 1% either way, since cores in perfect step would collide as no real ones do.
#[derive(Clone, Copy)]
pub struct Load;

impl Load {
    pub fn new() -> Self {
        Self
    }

    pub fn run(self, nanoseconds: u32) {
        let mut random = JITTER.replace(Random(0));
        let factor = 0.99 + random.below(2001) as f64 / 1e5;
        JITTER.set(random);
        let began = Instant::now_for_free();
        sim::compute(f64::from(nanoseconds) * factor);
        SPANS.with_borrow_mut(|spans| spans.as_mut().map(|spans| spans.push((began, Instant::now_for_free()))));
    }
}

/// Starts each block on a cache line and never uses an address twice. Which words share a line then depends on the
/// scheduler's own layout alone, and not on what the process has allocated before.
struct FreshLines;

#[global_allocator]
static ALLOCATOR: FreshLines = FreshLines;

// SAFETY: each block is the system's, with at least the size and the alignment asked for, and stays valid for ever.
unsafe impl GlobalAlloc for FreshLines {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is the caller's, which is not zero.
        layout.align_to(64).map_or(std::ptr::null_mut(), |layout| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
