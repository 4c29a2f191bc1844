//! Times one run of a prebuilt task graph on two threads, and prints a JSON line for each peer, shape and node size.
//! `docs/performance-scheduler.md` defines the graphs and the fields.

mod measure;
#[path = "../on_rayon.rs"]
mod on_rayon;
mod shapes;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use measure::{Peer, node};
use thunkrt::tasks::TaskGraph;
use thunkrt::{Mode, Pool, ReadyOrder, RunOptions, Spin};

#[global_allocator]
static ALLOCATOR: support::Counting = support::Counting;

const USAGE: &str = "usage: versus_schedulers [--rounds N] [--no-pin] [--shape NAME]... [--work NAME]... \
                     [--mode hot|paced] [PEER]... | --shapes";
const DEFAULT_PEERS: [&str; 5] = ["serial", "rayon", "thunkrt", "thunkrt-graph", "thunkrt-spin"];
const OTHER_PEERS: [&str; 4] = ["thunkrt-lifo", "thunkrt-critical-path", "thunkrt-no-spin", "thunkrt-one-thread"];

struct Settings {
    rounds: usize,
    pin: bool,
    /// Pairs of a flag and a value that it selects.
    filters: Vec<(String, String)>,
}

impl Settings {
    fn wants(&self, flag: &str, name: &str) -> bool {
        let mut chosen = self.filters.iter().filter(|filter| filter.0 == flag).peekable();
        chosen.peek().is_none() || chosen.any(|filter| filter.1 == name)
    }

    fn shapes(&self) -> impl Iterator<Item = shapes::Shape> {
        shapes::all().into_iter().filter(|shape| self.wants("--shape", shape.name))
    }
}

fn pin_to(settings: &Settings, cores: &[core_affinity::CoreId], index: usize) {
    assert!(!settings.pin || core_affinity::set_for_current(cores[index]), "cannot pin a thread");
}

fn run_peer(name: &str, settings: &Settings) {
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    assert!(cores.len() >= 2, "two cores are needed");
    match name {
        "serial" => {
            pin_to(settings, &cores, 0);
            for shape in settings.shapes() {
                let nodes = shape.predecessors.len();
                Peer { name, version: "", settings }.measure(&shape, 1, |_| (0..nodes).for_each(node));
            }
        }
        "rayon" => {
            let start = |thread: rayon::ThreadBuilder| {
                pin_to(settings, &cores, thread.index());
                thread.run();
            };
            let measure = || {
                for shape in settings.shapes() {
                    let graph = on_rayon::RayonGraph::new(&shape.predecessors);
                    Peer { name, version: "1.12", settings }
                        .measure(&shape, on_rayon::WAYS, |way| graph.run(way, &node));
                }
            };
            rayon::ThreadPoolBuilder::new().num_threads(2).build_scoped(start, |pool| pool.install(measure)).unwrap();
        }
        _ => run_ours(Peer { name, version: env!("CARGO_PKG_VERSION"), settings }),
    }
}

fn run_ours(peer: Peer<'_>) {
    let (pool, options) = (Pool::builder().threads(2).pin(peer.settings.pin), RunOptions::default());
    let (pool, options) = match peer.name {
        "thunkrt-graph" => (pool, options.mode(Mode::Graph)),
        "thunkrt-spin" => (pool.spin(Spin::Always), options),
        "thunkrt-no-spin" => (pool.spin(Spin::None), options),
        "thunkrt-lifo" => (pool, options.ready_order(ReadyOrder::Lifo)),
        "thunkrt-critical-path" => (pool, options.ready_order(ReadyOrder::CriticalPath)),
        "thunkrt-one-thread" => (pool, options.worker_limit(1)),
        _ => (pool, options),
    };
    let pool = pool.build().unwrap();
    if peer.settings.pin {
        pool.pin_caller().unwrap();
    }
    for shape in peer.settings.shapes() {
        let mut graph = TaskGraph::<()>::new();
        let tasks: Vec<_> = (0..shape.predecessors.len()).map(|id| graph.task("", (), move |(), _| node(id))).collect();
        shape.edges().for_each(|(from, to)| graph.edge(tasks[from], tasks[to]));
        let mut runner = graph.build(&pool).unwrap();
        runner.set_options(options.clone());
        peer.measure(&shape, 1, |_| runner.run(&()).unwrap());
    }
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Option<(Settings, Vec<String>)> {
    let (mut settings, mut peers) = (Settings { rounds: 3, pin: true, filters: Vec::new() }, Vec::new());
    while let Some(argument) = arguments.next() {
        match &*argument {
            "--bench" => {}
            "--no-pin" => settings.pin = false,
            "--rounds" => settings.rounds = arguments.next()?.parse().ok().filter(|&rounds| rounds > 0)?,
            "--shape" | "--work" | "--mode" => settings.filters.push((argument, arguments.next()?)),
            peer if DEFAULT_PEERS.contains(&peer) || OTHER_PEERS.contains(&peer) => peers.push(argument),
            _ => return None,
        }
    }
    Some((settings, if peers.is_empty() { DEFAULT_PEERS.map(String::from).into() } else { peers }))
}

fn main() -> ExitCode {
    if std::env::args().any(|argument| argument == "--shapes") {
        for shape in shapes::all() {
            println!("{} {} {} {:016x}", shape.name, shape.predecessors.len(), shape.edges().count(), shape.hash());
        }
        return ExitCode::SUCCESS;
    }
    let Some((settings, peers)) = parse(std::env::args().skip(1)) else {
        eprintln!("{USAGE}\npeers: {} {}", DEFAULT_PEERS.join(" "), OTHER_PEERS.join(" "));
        return ExitCode::from(2);
    };
    for peer in peers {
        // A thread cannot be unpinned, so each peer gets a new one.
        std::thread::scope(|scope| drop(scope.spawn(|| run_peer(&peer, &settings))));
    }
    ExitCode::SUCCESS
}
