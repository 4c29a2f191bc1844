//! What `thunkrt bench` prints.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::Series;
use super::profile::Profile;
use crate::units::time;

const ROWS: usize = 14;
const BAR: f64 = 50.0;

pub struct Report<'a> {
    pub name: &'a str,
    pub threads: usize,
    pub compile: Duration,
    pub first: Duration,
    pub period: Option<Duration>,
    pub series: Series,
    pub profile: Option<Profile>,
}

impl Report<'_> {
    /// Each figure's name for people and in JSON, and its value in nanoseconds.
    fn latencies(&self) -> [(&'static str, &'static str, u64); 7] {
        let latencies = &self.series.latencies;
        [
            ("min", "min_ns", latencies.min()),
            ("p50", "p50_ns", latencies.value_at_quantile(0.5)),
            ("p90", "p90_ns", latencies.value_at_quantile(0.9)),
            ("p99", "p99_ns", latencies.value_at_quantile(0.99)),
            ("p99.9", "p999_ns", latencies.value_at_quantile(0.999)),
            ("max", "max_ns", latencies.max()),
            ("mean", "mean_ns", latencies.mean().round() as u64),
        ]
    }

    pub fn json(&self) -> Value {
        let mut object = json!({
            "name": self.name,
            "threads": self.threads,
            "runs": self.series.latencies.len(),
            "compile_ns": self.compile.as_nanos() as u64,
            "first_ns": self.first.as_nanos() as u64,
            "allocations_per_run": self.series.allocations,
        });
        self.latencies().into_iter().for_each(|(_, key, value)| object[key] = value.into());
        if let Some(period) = self.period {
            object["period_ns"] = (period.as_nanos() as u64).into();
            object["missed"] = self.series.missed.into();
        }
        if let Some(profile) = &self.profile {
            object["profile"] = profile.json();
            object["profile_tree"] = profile.tree.json();
        }
        object
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let (runs, took) = (self.series.latencies.len(), |duration: Duration| time(duration.as_nanos() as f64));
        writeln!(out, "program      {}", self.name)?;
        writeln!(out, "threads      {}", self.threads)?;
        writeln!(out, "compile      {}", took(self.compile))?;
        writeln!(out, "first run    {}", took(self.first))?;
        writeln!(out, "timed runs   {runs}")?;
        writeln!(out, "allocations  {} at most in a run", self.series.allocations)?;
        if let Some(period) = self.period {
            writeln!(out, "missed       {} with a period of {}", self.series.missed, took(period))?;
        }
        let latencies = self.latencies();
        writeln!(out, "\n{}", latencies.map(|(label, ..)| format!("{label:>10}")).concat())?;
        writeln!(out, "{}\n", latencies.map(|(.., value)| format!("{:>10}", time(value as f64))).concat())?;
        self.print_histogram(out)?;
        self.profile.iter().try_for_each(|profile| profile.print(out).and_then(|()| profile.tree.print(out)))
    }

    /// The rows grow by one ratio up to the 99th percentile, and the last holds the tail.
    fn print_histogram(&self, out: &mut dyn Write) -> io::Result<()> {
        let latencies = &self.series.latencies;
        let (low, high) = (latencies.min().max(1) as f64, latencies.value_at_quantile(0.99) as f64);
        let step = ((high / low).ln() / (ROWS - 1) as f64).max(0.02);
        let mut counts = [0; ROWS];
        for bin in latencies.iter_recorded() {
            let row = ((bin.value_iterated_to() as f64 / low).ln() / step) as usize;
            counts[row.min(ROWS - 1)] += bin.count_at_value();
        }
        let tallest = counts.into_iter().max().unwrap_or(0) as f64;
        let used = counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        for (row, &count) in counts[..used].iter().enumerate() {
            let bar = "#".repeat((BAR * count as f64 / tallest).ceil() as usize);
            let line = format!(">= {:>8} {count:>9} {bar}", time(low * (step * row as f64).exp()));
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
