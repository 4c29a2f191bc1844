//! `thunkrt inspect`

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};
use thunkrt::tensor::Dimension;
use thunkrt::thunk::ThunkSequence;
use thunkrt::{Executable, Port, Signature, StepInfo, Tier};

use crate::load::{Needs, Parsed, Source};
use crate::units;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// List how every step runs, and not only those that are interpreted
    #[arg(long)]
    steps: bool,
}

pub fn main(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let parsed = arguments.source.parse(Needs::OnlyFrozen)?;
    if parsed.program.is_open() && !arguments.source.describes_arguments() {
        return show_open(parsed, arguments.json, out);
    }
    let executable = parsed.compile()?.executable;
    if arguments.json {
        writeln!(out, "{}", to_json(&executable))?
    } else {
        print(out, &executable, arguments.steps)?
    }
    Ok(())
}

/// Shows what a program declares, and what it needs before it can be compiled.
fn show_open(Parsed { program, options, .. }: Parsed, as_json: bool, out: &mut dyn Write) -> Result<()> {
    let (name, signature) = (program.name().to_owned(), program.signature());
    // An open program fails before its first phase, with a line for each thing that it lacks.
    let needs = program.compile(&options).err().map(|error| error.to_string()).unwrap_or_default();
    if as_json {
        let (arguments, results) = (ports_to_json(signature.inputs()), ports_to_json(signature.outputs()));
        let needs: Value = needs.lines().collect();
        writeln!(out, "{}", json!({ "name": name, "arguments": arguments, "results": results, "needs": needs }))?;
    } else {
        writeln!(out, "program {name}")?;
        print_ports(out, &signature)?;
        writeln!(out, "\nto compile it")?;
        needs.lines().try_for_each(|need| writeln!(out, "  {need}"))?;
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

/// An open dimension is its name, or null if it has none.
fn ports_to_json(ports: &[Port]) -> Value {
    let dimension = |dimension| match dimension {
        Dimension::Fixed(len) => json!(len),
        Dimension::Named(name) => json!(name),
        _ => Value::Null,
    };
    let port = |port: &Port| {
        let mut described = json!({
            "name": port.name(),
            "type": port.shape().element_type().name(),
            "dims": port.dimensions().map(|dims| dims.into_iter().map(dimension).collect::<Value>()),
            "frozen": port.is_frozen(),
            "donated": port.is_donated(),
        });
        if let Some(result) = port.fed_by() {
            described["fed_by"] = result.into();
        }
        described
    };
    ports.iter().map(port).collect()
}

fn to_json(executable: &Executable) -> Value {
    let step =
        |step: &StepInfo| json!({ "op": step.op(), "location": step.location(), "runs": step.tier().to_string() });
    json!({
        "name": executable.name(),
        "devices": executable.device_count(),
        "arguments": ports_to_json(executable.signature().inputs()),
        "results": ports_to_json(executable.signature().outputs()),
        "thunks": kinds(executable),
        "steps": executable.steps().iter().map(step).collect::<Value>(),
        "memory_bytes": memory(executable).into_iter().map(|(kind, bytes, _)| (kind, bytes)).collect::<Value>(),
    })
}

fn print(out: &mut dyn Write, executable: &Executable, every_step: bool) -> io::Result<()> {
    writeln!(out, "program {}", executable.name())?;
    if executable.device_count() > 1 {
        writeln!(out, "devices {}", executable.device_count())?;
    }
    print_ports(out, executable.signature())?;
    writeln!(out, "\nthunks")?;
    kinds(executable).into_iter().try_for_each(|(kind, count)| writeln!(out, "{count:>9}  {kind}"))?;
    print_steps(out, executable.steps(), every_step)?;
    writeln!(out, "\nmemory")?;
    memory(executable)
        .into_iter()
        .try_for_each(|(kind, size, holder)| writeln!(out, "{:>9}  {kind:<11}  {holder}", units::bytes(size)))
}

pub fn describe_step(step: &StepInfo) -> String {
    step.location().map_or_else(|| step.op().to_owned(), |location| format!("{} at {location}", step.op()))
}

fn print_steps(out: &mut dyn Write, steps: &[StepInfo], every_step: bool) -> io::Result<()> {
    writeln!(out, "\nsteps")?;
    for tier in [Tier::Kernel, Tier::Generated, Tier::Interpreted] {
        let of_tier = || steps.iter().filter(move |step| step.tier() == tier);
        writeln!(out, "{:>9}  {tier}", of_tier().count())?;
        if every_step || tier == Tier::Interpreted {
            of_tier().try_for_each(|step| writeln!(out, "{:>13}{}", "", describe_step(step)))?;
        }
    }
    Ok(())
}

fn print_ports(out: &mut dyn Write, signature: &Signature) -> io::Result<()> {
    // A port displays as its name, a colon and its shape.
    let shape = |port: &Port| port.to_string().split_off(port.name().map_or(0, |name| name.len() + 2));
    let width = signature.inputs().iter().chain(signature.outputs()).map(|port| shape(port).len()).max().unwrap_or(0);
    for (title, ports) in [("arguments", signature.inputs()), ("results", signature.outputs())] {
        writeln!(out, "\n{title}")?;
        for (number, port) in ports.iter().enumerate() {
            let feed = port.fed_by().map(|result| format!("(fed by result {result})"));
            let notes = [
                port.name(),
                port.is_frozen().then_some("(frozen)"),
                port.is_donated().then_some("(donated)"),
                feed.as_deref(),
            ];
            let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(" ");
            writeln!(out, "{}", format!("{number:>9}  {:width$}  {notes}", shape(port)).trim_end())?;
        }
    }
    Ok(())
}
