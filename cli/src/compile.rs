//! `thunkrt compile`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::ArgGroup;
use clap::builder::PossibleValuesParser;
use thunkrt::compile::PhaseCompiler;

use crate::files;
use crate::load::{Needs, Source};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("results").args(["output", "emit"]).required(true).multiple(true)))]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

    /// Save the executable here. With --phases, save the partial program, which every command can resume
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Run only these phases, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = phase_names())]
    phases: Option<Vec<String>>,

    /// Print the program after each phase
    #[arg(long)]
    emit: bool,

    #[cfg(feature = "object")]
    #[command(flatten)]
    object: crate::object::Arguments,
}

fn phase_names() -> PossibleValuesParser {
    let compiler: &'static PhaseCompiler = Box::leak(Box::new(PhaseCompiler::standard()));
    PossibleValuesParser::new(compiler.phase_names())
}

pub fn main(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    arguments.source.check_outputs(&[arguments.output.as_deref()])?;
    #[cfg(feature = "object")]
    let object = arguments.object.request(&arguments.source, arguments.output.as_deref())?;
    let mut parsed = arguments.source.parse(Needs::OnlyFrozen)?;
    let compiler = PhaseCompiler::standard();
    let mut phases = compiler.phase_names();
    match &arguments.phases {
        Some(chosen) => phases = chosen.iter().map(String::as_str).collect(),
        None => {
            let last_done = phases.iter().rposition(|&phase| parsed.program.phases().iter().any(|done| done == phase));
            phases.drain(..last_done.map_or(0, |last| last + 1));
        }
    }
    let mut text = String::new();
    if arguments.emit && phases.is_empty() {
        text = parsed.program.to_string();
    }
    let outcome = phases.into_iter().try_fold(parsed.program, |program, phase| {
        let program = compiler.run(program, &[phase], &parsed.options)?;
        if arguments.emit {
            text += &format!("// after {phase}\n{}\n\n", program.to_string().trim_end());
        }
        Ok::<_, thunkrt::Error>(program)
    });
    // What came before a failing phase is still shown, and a closed pipe does not stop the file from being saved.
    let printed = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    parsed.program = outcome?;
    match (&arguments.output, &arguments.phases) {
        (Some(path), Some(_)) => files::replace(path, |file| Ok(file.write_all(&parsed.program.to_bytes()?)?))?,
        #[cfg(feature = "object")]
        _ if let Some(object) = object => object.write(&parsed.compile()?.executable)?,
        (Some(path), None) => {
            let executable = parsed.compile()?.executable;
            files::replace(path, |file| Ok(executable.write_to(file)?))?;
        }
        (None, _) => {}
    }
    Ok(printed?)
}
