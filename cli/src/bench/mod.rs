//! `thunkrt bench`

mod allocator;
mod profile;
mod report;

use std::io::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;
use thunkrt::Runner;

use self::profile::Profile;
use self::report::Report;
use crate::load::{Loaded, Needs, Source};
use crate::threads::Threads;
use crate::trace::Tracing;
use crate::units;

/// Longer runs are recorded as taking this long.
const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// Tracing costs time, so it has runs of its own.
const TRACED_RUNS: u64 = 20;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    threads: Threads,

    /// How many seconds to go on
    #[arg(short, long, value_name = "S", default_value = "1", value_parser = units::parse_seconds)]
    seconds: Duration,

    /// Make exactly this many timed runs, after the first run
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "seconds", value_parser = units::parse_count::<u64>)]
    runs: Option<u64>,

    /// Start a run this often, such as every 1ms, and count those that end after the next is due
    #[arg(long, value_name = "TIME", value_parser = units::parse_time)]
    period: Option<Duration>,

    /// Then go on as long again with each thunk timed, and list the 30 slowest, or N with --profile=N
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "30")]
    profile: Option<usize>,

    #[command(flatten)]
    tracing: Tracing,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// What a series of runs showed.
struct Series {
    latencies: Histogram<u64>,
    /// The most allocations and frees in any run.
    allocations: u64,
    missed: u64,
}

struct Bench<'a> {
    arguments: &'a Arguments,
    loaded: &'a Loaded,
    runner: Runner,
    /// The arguments that a run overwrites, and that are not fed back.
    donated: Vec<usize>,
}

pub fn main(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    arguments.source.check_outputs(&[arguments.tracing.path()])?;
    arguments.tracing.check_name()?;
    let pool = arguments.threads.pool()?;
    let loaded = arguments.source.load(Needs::EverythingOrNothing)?;
    let start = Instant::now();
    let mut runner = loaded.executable.runner(&pool)?;
    let compile = loaded.elapsed + start.elapsed();
    loaded.set_inputs(&mut runner)?;

    let ports = loaded.executable.signature().inputs();
    if ports
        .iter()
        .zip(&loaded.inputs)
        .any(|(port, input)| input.is_none() && !port.is_frozen() && port.fed_by().is_none())
    {
        eprintln!("warning: no --inputs were given, so every argument is zero");
    }
    let donated =
        (0..ports.len()).filter(|&number| ports[number].is_donated() && ports[number].fed_by().is_none()).collect();
    let mut bench = Bench { arguments, loaded: &loaded, runner, donated };
    allocator::start_counting();
    let (first, first_allocations) = bench.run()?;
    let mut series = bench.series(arguments.runs)?;
    series.allocations = series.allocations.max(first_allocations);

    if arguments.tracing.is_on() {
        arguments.tracing.start(&mut bench.runner);
        bench.series(Some(series.latencies.len().min(TRACED_RUNS)))?;
        arguments.tracing.finish(&mut bench.runner)?;
    }
    let mut profile = None;
    if let Some(shown) = arguments.profile {
        bench.runner.set_profiling(true);
        let runs = bench.series(arguments.runs)?.latencies.len();
        profile = Some(Profile::new(bench.runner.profile(), runs, shown));
    }
    let (name, first) = (loaded.executable.name(), first.end - first.start);
    let report = Report { name, threads: pool.threads(), compile, first, period: arguments.period, series, profile };
    if arguments.json {
        writeln!(out, "{}", report.json())?
    } else {
        report.print(out)?
    }
    Ok(())
}

impl Bench<'_> {
    /// When a run started and ended, and how many allocations and frees it made.
    fn run(&mut self) -> Result<(Range<Instant>, u64)> {
        let before = allocator::count();
        let start = Instant::now();
        let outcome = self.runner.run();
        let end = Instant::now();
        let allocations = allocator::count() - before;
        outcome?;
        for &number in &self.donated {
            match &self.loaded.inputs[number] {
                Some(tensor) => self.runner.set_input(number, tensor)?,
                None => self.runner.input_bytes_mut(number)?.fill(0),
            }
        }
        Ok((start..end, allocations))
    }

    /// Without a number of runs, it goes on for the time asked for.
    fn series(&mut self, runs: Option<u64>) -> Result<Series> {
        let Arguments { seconds, period, .. } = *self.arguments;
        let latencies = Histogram::new_with_max(LONGEST.as_nanos() as u64, 3)?;
        let mut series = Series { latencies, allocations: 0, missed: 0 };
        let begun = Instant::now();
        let mut due = begun;
        loop {
            let (run, allocations) = self.run()?;
            series.latencies.saturating_record((run.end - run.start).as_nanos() as u64);
            series.allocations = series.allocations.max(allocations);
            if let Some(period) = period {
                due += period;
                // After a miss the schedule starts afresh, or one long run would count again in those that follow.
                series.missed += u64::from(run.end > due);
                due = due.max(run.end);
            }
            if runs.map_or(run.end.max(due) - begun >= seconds, |runs| series.latencies.len() >= runs) {
                return Ok(series);
            }
            if due > run.end {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
            }
        }
    }
}
