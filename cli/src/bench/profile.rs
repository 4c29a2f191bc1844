//! The time of a run, thunk by thunk.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};
use thunkrt::{Sampler, ThunkProfile};

use super::tree::Tree;
use crate::units::time;

pub struct Profile {
    /// Each with its number in program order, the slowest first.
    thunks: Vec<(usize, ThunkProfile)>,
    runs: f64,
    shown: usize,
    pub tree: Tree,
}

impl Profile {
    pub fn new(thunks: Vec<ThunkProfile>, sampler: Sampler, runs: u64, shown: usize) -> Self {
        let steps = sampler.finish(&thunks).into_iter();
        let tree = Tree::new(steps.map(|(info, time)| (info, time.as_nanos() as f64 / runs as f64)));
        let mut thunks: Vec<_> = thunks.into_iter().enumerate().collect();
        thunks.sort_by_key(|(_, thunk)| Reverse(thunk.time()));
        Self { thunks, runs: runs as f64, shown, tree }
    }

    fn per_run(&self, total: Duration) -> f64 {
        total.as_nanos() as f64 / self.runs
    }

    pub fn json(&self) -> Value {
        let entry = |(number, thunk): &(usize, ThunkProfile)| {
            json!({
                "thunk": number,
                "depth": thunk.depth(),
                "kind": thunk.kind().to_string(),
                "op": thunk.info().op(),
                "location": thunk.info().location(),
                "calls_per_run": thunk.calls() as f64 / self.runs,
                "ns_per_run": self.per_run(thunk.time()),
                "estimate_ns": thunk.estimate().map(|estimate| estimate.as_nanos() as u64),
            })
        };
        self.thunks.iter().map(entry).collect()
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let total: Duration = self.thunks.iter().map(|(_, thunk)| thunk.time()).sum();
        let share = |part: Duration| {
            let percent = 100.0 * part.div_duration_f64(total.max(Duration::from_nanos(1)));
            format!("{percent:>5.1}% {:>9}", time(self.per_run(part)))
        };
        let mut kinds = BTreeMap::<String, (usize, Duration)>::new();
        for (_, thunk) in &self.thunks {
            let (count, spent) = kinds.entry(thunk.kind().to_string()).or_default();
            (*count, *spent) = (*count + 1, *spent + thunk.time());
        }
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort_by_key(|(_, (_, spent))| Reverse(*spent));
        writeln!(out, "\n share     a run  thunks  kind")?;
        for (kind, (count, spent)) in kinds {
            writeln!(out, "{} {count:>7}  {kind}", share(spent))?;
        }

        writeln!(out, "\n share     a run   calls    a call  estimate  thunk  kind         op and place")?;
        for (number, thunk) in self.thunks.iter().take(self.shown) {
            let (calls, info) = (thunk.calls() as f64, thunk.info());
            let each = time(thunk.time().as_nanos() as f64 / calls.max(1.0));
            let estimate = thunk.estimate().map_or("-".to_owned(), |estimate| time(estimate.as_nanos() as f64));
            let place = info.location().map(|place| format!(" at {place}")).unwrap_or_default();
            write!(out, "{} {:>7.0} {each:>9} {estimate:>9} ", share(thunk.time()), calls / self.runs)?;
            writeln!(out, "{number:>6}  {:<12} {}{place}", thunk.kind().to_string(), info.op())?;
        }
        match self.thunks.get(self.shown..) {
            Some(rest @ [_, ..]) => {
                writeln!(out, "{}  in {} more", share(rest.iter().map(|(_, thunk)| thunk.time()).sum()), rest.len())
            }
            _ => Ok(()),
        }
    }
}
