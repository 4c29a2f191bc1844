//! `thunkrt inspect`

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};
use thunkrt::thunk::ThunkSequence;
use thunkrt::{Executable, Port};

use crate::load::{Needs, Source};
use crate::units;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let executable = arguments.source.load(Needs::OnlyFrozen)?.executable;
    if arguments.json {
        writeln!(out, "{}", to_json(&executable))?
    } else {
        print(out, &executable)?
    }
    Ok(())
}

/// How many thunks of each kind there are, nested ones included.
fn kinds(executable: &Executable) -> BTreeMap<String, usize> {
    let (mut counts, mut sequences) = (BTreeMap::new(), Vec::<&ThunkSequence>::from([executable.thunks()]));
    while let Some(sequence) = sequences.pop() {
        for thunk in sequence.iter() {
            *counts.entry(thunk.kind().to_string()).or_default() += 1;
            sequences.extend(thunk.nested().iter().map(|(_, nested)| nested));
        }
    }
    counts
}

/// Each kind of memory, with its size and who holds it.
fn memory(executable: &Executable) -> [(&'static str, usize, &'static str); 6] {
    let memory = executable.memory();
    [
        ("constants", memory.constants(), "shared by all runners"),
        ("inputs", memory.inputs(), "for each runner"),
        ("outputs", memory.outputs(), "for each runner"),
        ("temporaries", memory.temporaries(), "for each runner"),
        ("backups", memory.backups(), "for each runner, to keep donated arguments through a failed run"),
        ("scratch", memory.scratch(1), "for each runner, and at most as much again for each further thread"),
    ]
}

fn to_json(executable: &Executable) -> Value {
    let port = |port: &Port| {
        let (element, dims) = (port.shape().element_type().name(), port.shape().dims());
        json!({ "name": port.name(), "type": element, "dims": dims, "frozen": port.is_frozen(), "donated": port.is_donated() })
    };
    json!({
        "name": executable.name(),
        "devices": executable.device_count(),
        "arguments": executable.signature().inputs().iter().map(port).collect::<Value>(),
        "results": executable.signature().outputs().iter().map(port).collect::<Value>(),
        "thunks": kinds(executable),
        "memory_bytes": memory(executable).into_iter().map(|(kind, bytes, _)| (kind, bytes)).collect::<Value>(),
    })
}

fn print(out: &mut dyn Write, executable: &Executable) -> io::Result<()> {
    writeln!(out, "program {}", executable.name())?;
    if executable.device_count() > 1 {
        writeln!(out, "devices {}", executable.device_count())?;
    }
    let signature = executable.signature();
    let shapes = signature.inputs().iter().chain(signature.outputs()).map(|port| port.shape().to_string().len());
    let width = shapes.max().unwrap_or(0);
    for (title, ports) in [("arguments", signature.inputs()), ("results", signature.outputs())] {
        writeln!(out, "\n{title}")?;
        for (number, port) in ports.iter().enumerate() {
            let notes = [port.name(), port.is_frozen().then_some("(frozen)"), port.is_donated().then_some("(donated)")];
            let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(" ");
            writeln!(out, "{}", format!("{number:>9}  {:width$}  {notes}", port.shape().to_string()).trim_end())?;
        }
    }
    writeln!(out, "\nthunks")?;
    kinds(executable).into_iter().try_for_each(|(kind, count)| writeln!(out, "{count:>9}  {kind}"))?;
    writeln!(out, "\nmemory")?;
    memory(executable)
        .into_iter()
        .try_for_each(|(kind, size, holder)| writeln!(out, "{:>9}  {kind:<11}  {holder}", units::bytes(size)))
}
