//! A mixing desk on two threads, beside rayon: tasks of eight types, whose costs change from block to block.
//! `docs/performance-scheduler.md` describes the output.

mod on_rayon;
mod support;

use std::time::{Duration, Instant};

use on_rayon::{RayonGraph, WAYS};
use support::mix::{Kind, Mix};
use support::{compute, percentile};
use thunkrt::Pool;
use thunkrt::tasks::TaskGraph;

const ROUNDS: usize = 9;
const BLOCKS: usize = 100;
/// The first blocks of a round are not counted. They are whole periods of the convolvers.
const WARM_UP_BLOCKS: usize = 20;

/// The work of one kind of task. The compiler must not merge the kinds, so each has an instruction of its own.
#[inline(never)]
fn process<const KIND: u8>(iterations: u32) {
    std::hint::black_box(KIND);
    compute(iterations);
}

/// Evaluates `$body` with `$process` as the function of that kind. So a closure in it has a type for each kind.
macro_rules! for_kind {
    ($kind:expr, $process:ident => $body:expr) => {
        for_kind!($kind, $process, $body, Clip Delay Equaliser Compressor Saturator Convolver Reverb Sum)
    };
    ($kind:expr, $process:ident, $body:expr, $($name:ident)*) => {
        match $kind {$(
            Kind::$name => {
                let $process = process::<{ Kind::$name as u8 }>;
                $body
            }
        )*}
    };
}

/// The median block, the median of the heavy ones, and the 99th percentile, in nanoseconds.
type Times = [u64; 3];

/// One way to play the mix.
struct Session {
    mix: Mix,
    /// For each block, the iterations of each task.
    work: Vec<Vec<u32>>,
    /// The time from one block's start to the next's. With zero they follow each other at once.
    period: Duration,
}

impl Session {
    fn new(frames: u32, period: Duration) -> Self {
        let mix = Mix::new();
        // The costs are for 256 frames, and 100 ns is 64 iterations.
        let iterations = |task, block| mix.varying_cost(task, block) * frames / 256 * 64 / 100;
        let of_block = |block| (0..mix.kinds.len()).map(|task| iterations(task, block)).collect();
        Self { work: (0..WARM_UP_BLOCKS + BLOCKS).map(of_block).collect(), mix, period }
    }

    /// A task's work, for the peers that call all tasks from one place.
    fn process(&self, block: usize, id: usize) {
        let iterations = self.work[block][id];
        for_kind!(self.mix.kinds[id], process => process(iterations));
    }

    fn play(&self, mut run: impl FnMut(usize)) -> Times {
        let (start, mut times) = (Instant::now(), Vec::with_capacity(self.work.len()));
        for block in 0..self.work.len() {
            std::thread::sleep((self.period * block as u32).saturating_sub(start.elapsed()));
            let began = Instant::now();
            run(block);
            times.push(began.elapsed().as_nanos() as u64);
        }
        let times = &mut times[WARM_UP_BLOCKS..];
        let mut heavy: Vec<_> = (0..BLOCKS).filter(|&block| Mix::is_heavy(block)).map(|block| times[block]).collect();
        [percentile(times, 50), percentile(&mut heavy, 50), percentile(times, 99)]
    }

    fn serial(&self) -> Times {
        self.play(|block| (0..self.mix.kinds.len()).for_each(|id| self.process(block, id)))
    }

    fn thunkrt(&self) -> Times {
        let pool = Pool::builder().threads(2).pin(true).build().unwrap();
        pool.pin_caller().unwrap();
        let (mut graph, mut tasks) = (TaskGraph::<usize>::new(), Vec::new());
        for (id, kind) in self.mix.kinds.iter().enumerate() {
            tasks.push(for_kind!(kind, process => {
                graph.task("", (), move |(), task| process(self.work[*task.context()][id]))
            }));
            self.mix.predecessors[id].iter().for_each(|&earlier| graph.edge(tasks[earlier], tasks[id]));
        }
        let mut runner = graph.build(&pool).unwrap();
        self.play(|block| runner.run(&block).unwrap())
    }

    /// For each figure, the better of its ways.
    fn rayon(&self) -> Times {
        let cores = core_affinity::get_core_ids().unwrap_or_default();
        let pin = move |thread| assert!(core_affinity::set_for_current(cores[thread]), "cannot pin a thread");
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).start_handler(pin).build().unwrap();
        let graph = RayonGraph::new(&self.mix.predecessors);
        let play = |way| pool.install(|| self.play(|block| graph.run(way, &|id| self.process(block, id))));
        (0..WAYS).map(play).fold([u64::MAX; 3], |best, times| [0, 1, 2].map(|figure| best[figure].min(times[figure])))
    }
}

fn main() {
    type Peer = fn(&Session) -> Times;
    let peers: [(&str, Peer); 3] =
        [("serial", Session::serial), ("rayon", Session::rayon), ("thunkrt", Session::thunkrt)];
    println!("frames  period µs  peer       median µs   heavy µs     p99 µs");
    for (frames, period) in [(16, 0), (256, 0), (64, 1333), (128, 2667)] {
        let session = Session::new(frames, Duration::from_micros(period));
        // A thread cannot be unpinned, so each turn gets a new one.
        let turn = |peer: Peer| std::thread::scope(|scope| scope.spawn(|| peer(&session)).join().unwrap());
        let rounds: Vec<_> = (0..ROUNDS).map(|_| peers.map(|(_, peer)| turn(peer))).collect();
        let print = |name: &str, thousandths: &dyn Fn(&[Times; 3], usize) -> u64| {
            let over_rounds = |figure| rounds.iter().map(|round| thousandths(round, figure)).collect::<Vec<_>>();
            let [median, heavy, p99] = [0, 1, 2].map(|figure| percentile(&mut over_rounds(figure), 50) as f64 / 1e3);
            println!("{frames:>6}{period:>11}  {name:<9}{median:>11.2}{heavy:>11.2}{p99:>11.2}");
        };
        for (index, (name, _)) in peers.iter().enumerate() {
            print(name, &|round, figure| round[index][figure]);
        }
        print("lead", &|[_, rayon, ours], figure| 1000 * rayon[figure] / ours[figure]);
    }
}
