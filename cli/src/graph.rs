//! `thunkrt graph`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::files;
use crate::load::{Needs, Source};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

    /// Write the DOT text here instead of printing it
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn main(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    arguments.source.check_outputs(&[arguments.output.as_deref()])?;
    if let Some(path) = &arguments.output {
        files::extension(path, &["dot", "gv", "txt"], "Name it .dot, and draw it with Graphviz's `dot`")?;
    }
    let picture = arguments.source.load(Needs::OnlyFrozen)?.executable.picture()?.render();
    let write = |target: &mut dyn Write| Ok(target.write_all(picture.as_bytes())?);
    match &arguments.output {
        Some(path) => files::replace(path, write),
        None => write(out),
    }
}
