//! How the scheduler scales with cores: on this machine, or under `cfg(thunkrt_sim)` on a simulated one.
//! `docs/many-cores.md` explains the output.

#[cfg(not(thunkrt_sim))]
mod calibrate;
#[cfg(thunkrt_sim)]
mod check;
#[cfg_attr(not(thunkrt_sim), path = "real.rs")]
#[cfg_attr(thunkrt_sim, path = "simulated.rs")]
mod machine;
mod measure;
#[path = "../../schedulers/versus/shapes.rs"]
#[allow(dead_code, reason = "the hashes are for the other benchmark")]
mod shapes;
#[path = "../../schedulers/support/mod.rs"]
mod support;
mod workload;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use machine::Machine;
use measure::{Case, Figures};
use thunkrt::{ReadyOrder, RunOptions};

const USAGE: &str = "\
arguments: [OPTION]... [GRAPH]...
  GRAPH              a shape, a size or both: tree, 10us, tree/10us, mix. The default is 10us and mix
  --cores N,N,..     the pool sizes
  --runs N           the timed runs of each case
  --period µS        start a run this often, as an audio callback does, and not back to back
  --critical-path    use that ready order";

type Fallible<T> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match run(&mut std::env::args().skip(1)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &mut dyn Iterator<Item = String>) -> Fallible<()> {
    let (mut machine, mut graphs, mut options) = (Machine::new(), Vec::new(), RunOptions::default());
    let (mut cores, mut runs, mut period) = (machine.default_cores(), Machine::DEFAULT_RUNS, Duration::ZERO);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or_else(|| format!("{argument} needs a value").into());
        let count = |text: &str| {
            let count = text.parse().ok().filter(|&count| count > 0);
            count.ok_or_else(|| format!("{argument} takes positive whole numbers, not `{text}`"))
        };
        match &*argument {
            "--cores" => cores = value()?.split(',').map(count).collect::<Result<_, _>>()?,
            "--runs" => runs = count(&value()?)?,
            "--period" => period = Duration::from_micros(count(&value()?)? as u64),
            "--critical-path" => options = options.ready_order(ReadyOrder::CriticalPath),
            #[cfg(thunkrt_sim)]
            "--check" => return check::run(),
            "--help" => {
                println!("{USAGE}{}", Machine::USAGE);
                return Ok(());
            }
            option if option.starts_with('-') => {
                if !machine.set_option(option, &mut value)? {
                    return Err(format!("there is no option {option}: --help lists them").into());
                }
            }
            _ => graphs.push(argument),
        }
    }
    if let Some(too_many) = cores.iter().find(|&&cores| cores > machine.cores()) {
        return Err(format!("the machine has {} cores, not {too_many}", machine.cores()).into());
    }
    let workloads = choose(if graphs.is_empty() { vec!["10us".into(), "mix".into()] } else { graphs })?;
    machine.describe();
    println!(
        "{:<18}{:>6}{:>11}{:>11}{:>9}{:>9}{:>9}",
        "graph", "cores", "median µs", "worst µs", "speed-up", "bound", "ideal"
    );
    for workload in workloads {
        for &cores in &cores {
            let case = Case { workload: workload.clone(), cores, period, runs, options: options.clone() };
            let (Figures { microseconds, worst, speed_up, of_bound, of_ideal }, remarks) = machine.measure(case)?;
            let [of_bound, of_ideal] = [of_bound, of_ideal].map(|share| share * 100.0);
            let name = &workload.name;
            println!(
                "{name:<18}{cores:>6}{microseconds:>11.2}{worst:>11.2}{speed_up:>9.2}{of_bound:>8.0}%{of_ideal:>8.0}%{remarks}"
            );
        }
    }
    Ok(())
}

/// The workloads that have one of these names, or one of them as a part of theirs.
fn choose(graphs: Vec<String>) -> Fallible<Vec<workload::Workload>> {
    let matches = |name: &str, graph: &String| name == graph || name.split('/').any(|part| part == graph);
    let mut workloads = workload::all();
    if let Some(unknown) = graphs.iter().find(|graph| !workloads.iter().any(|known| matches(&known.name, graph))) {
        let names: Vec<_> = workloads.iter().map(|workload| &*workload.name).collect();
        return Err(format!("there is no graph `{unknown}`, only {}", names.join(" ")).into());
    }
    workloads.retain(|workload| graphs.iter().any(|graph| matches(&workload.name, graph)));
    Ok(workloads)
}
