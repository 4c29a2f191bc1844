//! `thunkrt compile`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::files;
use crate::load::{Needs, Source};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

    /// Save the executable here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn main(arguments: &Arguments, _out: &mut dyn Write) -> Result<()> {
    let loaded = arguments.source.load(Needs::OnlyFrozen)?;
    arguments.output.iter().try_for_each(|path| files::replace(path, |file| Ok(loaded.executable.write_to(file)?)))
}
