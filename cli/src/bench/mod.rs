//! `thunkrt bench`

mod allocator;
mod flame;
mod profile;
mod report;
mod tree;

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use thunkrt::{Executable, Runner, Sampler};

use self::profile::Profile;
use self::report::Report;
use crate::files;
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

    /// Then go on as long again, and show where the time goes: the 30 slowest thunks, or N with --profile=N, and a tree of
    /// scopes and functions
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "30")]
    profile: Option<usize>,

    /// Profile likewise, and draw the tree as a flame graph in an SVG file
    #[arg(long, value_name = "FILE")]
    flame: Option<PathBuf>,

    /// Write /tmp/perf-PID.map, from which Linux's perf names generated code
    #[arg(long)]
    perf_map: bool,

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
    arguments.source.check_outputs(&[arguments.tracing.path(), arguments.flame.as_deref()])?;
    arguments.flame.iter().try_for_each(|path| files::extension(path, &["svg"], "A flame graph is SVG").map(drop))?;
    arguments.tracing.check_name()?;
    let pool = arguments.threads.pool()?;
    let parsed = arguments.source.parse(Needs::EverythingOrNothing)?;
    // The marks that let a profile see inside regions cost time, so it has an executable of its own.
    let is_profiled = arguments.profile.is_some() || arguments.flame.is_some();
    let marked = is_profiled.then(|| (parsed.program.clone(), parsed.options.clone().mark_steps(true)));
    let loaded = parsed.compile()?;
    if arguments.perf_map {
        write_perf_map(&loaded.executable)?;
    }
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
    if let Some((program, options)) = marked {
        let executable = program.compile(&options)?;
        bench.runner = executable.runner(&pool)?;
        loaded.set_inputs(&mut bench.runner)?;
        bench.run()?;
        bench.runner.set_profiling(true);
        let sampler = Sampler::start(&executable)?;
        let runs = bench.series(arguments.runs)?.latencies.len();
        let found = Profile::new(bench.runner.profile(), sampler, runs, arguments.profile.unwrap_or(0));
        if let Some(path) = &arguments.flame {
            files::replace(path, |file| Ok(flame::write(file, executable.name(), &found.tree)?))?;
        }
        profile = arguments.profile.and(Some(found));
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

fn write_perf_map(executable: &Executable) -> Result<()> {
    let path = PathBuf::from(format!("/tmp/perf-{}.map", std::process::id()));
    // Anybody can write to that folder, so this never follows a link that is already there.
    _ = std::fs::remove_file(&path);
    let written = std::fs::File::create_new(&path).and_then(|file| executable.write_perf_map(file));
    written.with_context(|| path.display().to_string())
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
