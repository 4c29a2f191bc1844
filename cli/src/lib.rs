//! The `thunkrt` command, for the binary and the Python package to call. This library is not a stable interface.

mod bench;
mod bind;
mod compile;
mod data;
mod ffi;
mod files;
mod graph;
mod input;
mod inspect;
mod load;
#[cfg(feature = "object")]
mod object;
mod ports;
mod print;
mod run;
mod threads;
mod trace;
mod units;
mod vendor;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;

const EXAMPLES: &str = "\
Examples:
  thunkrt inspect model.onnx
  thunkrt bench model.onnx --dim batch=1
  thunkrt run policy.mlir --inputs inputs.npz
  thunkrt compile policy.mlir -o policy.thunkrt";

/// Runs, times and compiles ONNX models and programs exported from JAX.
#[derive(Parser)]
#[command(name = "thunkrt", version, after_help = EXAMPLES)]
enum Command {
    /// Run a program once, and print or save its results
    Run(run::Arguments),
    /// Time a program's runs, and count their allocations
    Bench(bench::Arguments),
    /// Save a program as an executable, or show it after some of the compiler's phases
    Compile(compile::Arguments),
    /// Print a program's arguments, results, thunks and memory
    Inspect(inspect::Arguments),
    /// Draw a program's thunks and their order, as Graphviz DOT
    Graph(graph::Arguments),
}

/// Runs a command line, whose first word is the program, and returns the exit status. One that is malformed, or asks for
/// help, ends the process.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let out = &mut io::BufWriter::new(io::stdout().lock());
    let outcome = match Command::parse_from(words) {
        Command::Run(arguments) => run::main(&arguments, out),
        Command::Bench(arguments) => bench::main(&arguments, out),
        Command::Compile(arguments) => compile::main(&arguments, out),
        Command::Inspect(arguments) => inspect::main(&arguments, out),
        Command::Graph(arguments) => graph::main(&arguments, out),
    };
    match outcome.and_then(|()| Ok(out.flush()?)) {
        Ok(()) => 0,
        // A reader such as `head` has seen enough.
        Err(error) if error.downcast_ref().is_some_and(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            eprintln!("error: {error:#}");
            1
        }
    }
}
