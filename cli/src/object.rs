//! `thunkrt compile --object`

use std::path::{Path, PathBuf};

use anyhow::Result;
use thunkrt::{Executable, Tier};

use crate::files;
use crate::inspect::describe_step;
use crate::load::Source;

#[derive(clap::Args)]
#[group(id = "object_options")]
pub struct Arguments {
    /// Write an object file for the system's linker, and beside it a C header that ends in .h
    #[arg(long, requires = "output", conflicts_with_all = ["phases", "no_native", "vector_bits"])]
    object: bool,

    /// What the object is for: x86_64 or aarch64, or a Linux triple that starts so [default: this architecture]
    #[arg(long, value_name = "TRIPLE", requires = "object")]
    target: Option<String>,

    /// Call the object's symbol NAME_object [default: the output's name]
    #[arg(long, requires = "object")]
    name: Option<String>,
}

pub struct Request<'a> {
    output: &'a Path,
    header: PathBuf,
    name: String,
    target: &'a str,
}

impl Arguments {
    /// `None` unless an object is asked for.
    pub fn request<'a>(&'a self, source: &Source, output: Option<&'a Path>) -> Result<Option<Request<'a>>> {
        let Some(output) = output.filter(|_| self.object) else { return Ok(None) };
        let header = output.with_extension("h");
        source.check_outputs(&[Some(output), Some(&header)])?;
        let stem = output.file_stem().unwrap_or_default().to_string_lossy();
        let words = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let of_output =
            if words.starts_with(|c: char| c.is_ascii_digit()) { format!("program_{words}") } else { words };
        let target = self.target.as_deref().unwrap_or(std::env::consts::ARCH);
        Ok(Some(Request { output, header, name: self.name.clone().unwrap_or(of_output), target }))
    }
}

impl Request<'_> {
    pub fn write(&self, executable: &Executable) -> Result<()> {
        let object = executable.to_object(&self.name, self.target)?;
        // A header that somebody wrote by hand may well have the name that this one takes.
        let is_ours = |text: Vec<u8>| text.starts_with(b"/* Written by thunkrt ");
        if std::fs::read(&self.header).is_ok_and(|text| !is_ours(text)) {
            anyhow::bail!(
                "{} is not a header that thunkrt wrote: move it, or choose another output",
                self.header.display()
            );
        }
        for step in object.steps().iter().filter(|step| step.tier() == Tier::Interpreted) {
            eprintln!("warning: {} will be interpreted", describe_step(step));
        }
        files::replace(self.output, |file| Ok(file.write_all(object.bytes())?))?;
        files::replace(&self.header, |file| Ok(file.write_all(object.header().as_bytes())?))
    }
}
