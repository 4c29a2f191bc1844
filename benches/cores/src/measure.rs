//! Times one workload on some number of cores. The same code runs on the real machine and on the simulated one.

use std::sync::Arc;
use std::time::Duration;

use thunkrt::tasks::{GraphRunner, TaskGraph};
use thunkrt::{Pool, RunOptions};

use crate::machine::{self, Instant, Load};
use crate::workload::{Form, Workload};

#[derive(Clone)]
pub struct Case {
    pub workload: Workload,
    pub cores: usize,
    /// The time from one run's start to the next's. With zero they follow each other at once.
    pub period: Duration,
    pub runs: usize,
    pub options: RunOptions,
}

/// Medians over a case's runs, but for `worst`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures {
    pub microseconds: f64,
    pub worst: f64,
    pub speed_up: f64,
    /// The bound of work and span, and the ideal scheduler's time, as shares of the run's time.
    pub of_bound: f64,
    pub of_ideal: f64,
}

/// A case's graph, ready to be timed. Each run is given its number.
pub struct Bench {
    case: Case,
    pub runner: GraphRunner<'static, usize>,
    next_run: usize,
    due: Instant,
}

impl Bench {
    /// The first runs time their nodes and wake the workers, so they are left out. Learning a period takes longer.
    const WARM_UP_RUNS: usize = 12;
    const PACED_WARM_UP_RUNS: usize = 40;

    pub fn new(case: Case) -> Self {
        let graph = graph_of(&case.workload, Load::new());
        let pool = machine::pool(Pool::builder().threads(case.cores));
        let mut runner = graph.build(&pool).expect("the shapes have no cycles");
        runner.set_options(case.options.clone());
        let mut bench = Self { case, runner, next_run: 0, due: Instant::now() };
        let runs = if bench.case.period.is_zero() { Self::WARM_UP_RUNS } else { Self::PACED_WARM_UP_RUNS };
        let began = Instant::now();
        while bench.next_run < runs || began.elapsed() < machine::LEAST_WARM_UP {
            bench.time_run();
        }
        bench
    }

    /// The run's number, and its time in nanoseconds.
    pub fn time_run(&mut self) -> (usize, f64) {
        let run = self.next_run;
        self.next_run += 1;
        if !self.case.period.is_zero() {
            let now = Instant::now();
            // A beat that has been missed is dropped.
            while self.due <= now {
                self.due += self.case.period;
            }
            machine::sleep(self.due - now);
        }
        let began = Instant::now();
        self.runner.run(&run).expect("no task fails");
        (run, began.elapsed().as_secs_f64() * 1e9)
    }

    pub fn measure(&mut self) -> Figures {
        let times: Vec<_> = (0..self.case.runs).map(|_| self.time_run()).collect();
        let Case { workload, cores, .. } = &self.case;
        let over_time = |of: &dyn Fn(usize) -> u64| median(times.iter().map(|&(run, time)| of(run) as f64 / time));
        Figures {
            microseconds: median(times.iter().map(|(_, time)| time / 1e3)),
            worst: times.iter().map(|(_, time)| time / 1e3).fold(0.0, f64::max),
            speed_up: over_time(&|run| workload.work(run)),
            of_bound: over_time(&|run| workload.bound(run, *cores)),
            of_ideal: over_time(&|run| workload.ideal(run, *cores)),
        }
    }
}

fn graph_of(workload: &Workload, load: Load) -> TaskGraph<'static, usize> {
    let (mut graph, nodes) = (TaskGraph::<usize>::new(), workload.predecessors.len());
    let work = || {
        let cost = Arc::clone(&workload.cost);
        move |node, run| load.run(cost(node, run))
    };
    match workload.form {
        Form::Tasks => {
            let mut tasks = Vec::new();
            for (node, predecessors) in workload.predecessors.iter().enumerate() {
                let work = work();
                tasks.push(graph.task(&node.to_string(), (), move |(), task| work(node, *task.context())));
                predecessors.iter().for_each(|&earlier| graph.edge(tasks[earlier], tasks[node]));
            }
        }
        Form::Chunks => {
            let (work, total) = (work(), Duration::from_nanos(workload.work(0)));
            graph.task("loop", (), move |(), task| {
                let run = *task.context();
                task.parallel_for(nodes, total, |chunks, _| chunks.for_each(|chunk| work(chunk, run)))
            });
        }
        Form::Trips { width } => {
            let members = |graph: &mut TaskGraph<'static, usize>| {
                for member in 0..width {
                    let work = work();
                    graph.task(&member.to_string(), (), move |(), task| {
                        work(task.trip() * width + member, *task.context())
                    });
                }
            };
            graph.group_while("repeat", (), move |(), task| task.trip() < nodes / width, members);
        }
    }
    graph
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
