//! `--trace`

use std::path::{Path, PathBuf};

use anyhow::Result;
use thunkrt::Runner;

use crate::files;

const EVENTS_PER_THREAD: usize = 1 << 16;

#[derive(clap::Args)]
pub struct Tracing {
    /// Record what each thread did, in a JSON file that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Tracing {
    pub fn is_on(&self) -> bool {
        self.trace.is_some()
    }

    pub fn path(&self) -> Option<&Path> {
        self.trace.as_deref()
    }

    pub fn check_name(&self) -> Result<()> {
        if let Some(path) = &self.trace {
            files::extension(path, &["json", "txt"], "A trace is JSON")?;
        }
        Ok(())
    }

    pub fn start(&self, runner: &mut Runner) {
        if self.is_on() {
            runner.start_trace(EVENTS_PER_THREAD);
        }
    }

    pub fn finish(&self, runner: &mut Runner) -> Result<()> {
        let Some(path) = &self.trace else { return Ok(()) };
        let trace = runner.finish_trace();
        if trace.lost() > 0 {
            eprintln!(
                "warning: the trace holds the last {} events, and not the {} before them",
                trace.events().len(),
                trace.lost()
            );
        }
        files::replace(path, |file| Ok(trace.write_json(file)?))
    }
}
