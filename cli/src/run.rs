//! `thunkrt run`

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use thunkrt::Port;

use crate::data::{Borrowed, Format};
use crate::load::{Needs, Source};
use crate::threads::Threads;
use crate::trace::Tracing;
use crate::{print, units};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    threads: Threads,

    /// Save the results as arr_0, arr_1, ... in a .npz, .safetensors or (for one result) .npy file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Save each result under its own name, if it has one that no other has
    #[arg(long, requires = "output")]
    named: bool,

    /// Run this many times, with the state carried on, and give the results of the last
    #[arg(short = 'n', long, value_name = "N", default_value = "1", value_parser = units::parse_count::<u64>)]
    runs: u64,

    /// Fail if a run takes longer than this, such as 500ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_time)]
    timeout: Option<Duration>,

    #[command(flatten)]
    tracing: Tracing,
}

pub fn main(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    arguments.source.check_outputs(&[arguments.output.as_deref(), arguments.tracing.path()])?;
    arguments.tracing.check_name()?;
    let loaded = arguments.source.load(Needs::Everything)?;
    let signature = loaded.executable.signature();
    let ports = signature.outputs();
    let output = arguments.output.as_deref().map(|path| Format::of(path, ports.len()).map(|format| (format, path)));
    let output = output.transpose()?;

    let mut runner = loaded.executable.runner(&arguments.threads.pool()?)?;
    loaded.set_inputs(&mut runner)?;
    arguments.tracing.start(&mut runner);
    for _ in 0..arguments.runs {
        if let Some(timeout) = arguments.timeout {
            runner.set_deadline(Instant::now() + timeout);
        }
        runner.run()?;
    }
    arguments.tracing.finish(&mut runner)?;

    let result = |(number, port): (usize, &Port)| {
        let name = port.name().filter(|&name| arguments.named && signature.output_index(name).is_ok());
        let name = name.map_or_else(|| format!("arr_{number}"), str::to_owned);
        Ok(Borrowed { name, shape: ports[number].shape(), bytes: runner.output_bytes(number)? })
    };
    let results = ports.iter().enumerate().map(result).collect::<Result<Vec<_>>>()?;
    if let Some((format, path)) = output {
        return format.write(path, &results);
    }
    for (number, (port, result)) in ports.iter().zip(&results).enumerate() {
        let name = port.name().map(|name| format!(" ({name})")).unwrap_or_default();
        writeln!(out, "result {number}{name}: {}", port.shape())?;
        print::tensor(out, result)?;
    }
    Ok(())
}
