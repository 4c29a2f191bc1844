//! Races our matrix product against `faer`, `gemm` and, if `OPENBLAS_LIB` names its shared library, OpenBLAS.
//!
//! Standard output gets a JSON line for each peer, case and number of threads. Standard error gets our ratio to the
//! best peer. Arguments select cases by the start of their names, such as `f32` or `f32/8x768x768`.

mod ours;
mod peers;

use std::hint::black_box;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use num_complex::Complex;
use thunkrt::Pool;
use thunkrt_kernels::{Dot, ElementType, Isa};

use crate::peers::{OpenBlas, Scalar, Size};

const ROUNDS: usize = 11;
const SAMPLE: Duration = Duration::from_micros(1500);
/// Long enough for the last contestant's workers to stop spinning.
const PAUSE: Duration = Duration::from_micros(600);
const OURS: &str = "thunkrt";

struct Race {
    filters: Vec<String>,
    pool: Pool,
    rayon: rayon::ThreadPool,
    openblas: Option<OpenBlas>,
}

/// Makes a product once to warm up and then so many times, and returns the time of those.
type Timer<'a> = Box<dyn FnMut(u32) -> Duration + 'a>;

fn time(repeats: u32, mut product: impl FnMut()) -> Duration {
    product();
    let start = Instant::now();
    (0..repeats).for_each(|_| product());
    start.elapsed()
}

/// Values between −1 and 1, in a slice that starts a cache line.
fn matrix<T: Scalar>(storage: &mut Vec<u8>, len: usize) -> &mut [T] {
    storage.resize(len * size_of::<T>() + 64, 0);
    let start = storage.as_ptr().align_offset(64);
    let bytes = &mut storage[start..][..len * size_of::<T>()];
    let values = (0..).map(|index: usize| (index * 7919 % 257) as f32 / 128.0 - 1.0);
    match T::TYPE.real() {
        ElementType::F32 => {
            bytemuck::cast_slice_mut(bytes).iter_mut().zip(values).for_each(|(to, x): (&mut f32, _)| *to = x)
        }
        _ => bytemuck::cast_slice_mut(bytes).iter_mut().zip(values).for_each(|(to, x): (&mut f64, _)| *to = x.into()),
    }
    bytemuck::cast_slice_mut(bytes)
}

fn parts<T: Scalar>(matrix: &[T]) -> Vec<f64> {
    match T::TYPE.real() {
        ElementType::F32 => bytemuck::cast_slice::<T, f32>(matrix).iter().map(|&part| part.into()).collect(),
        _ => bytemuck::cast_slice(matrix).to_vec(),
    }
}

impl Race {
    fn contestants<'a, T: Scalar>(
        &'a self,
        dot: &'a Dot,
        size: Size,
        (a, b, c): (&'a [T], &'a [T], &'a Mutex<&mut [T]>),
    ) -> Vec<(&'static str, usize, Timer<'a>)> {
        let mut workspace = dot.workspace().unwrap();
        let alone = move |repeats| {
            let c = &mut *c.lock().unwrap();
            time(repeats, || dot.run(black_box(a), black_box(b), c, &mut workspace).unwrap())
        };
        let mut contestants: Vec<(_, _, Timer<'a>)> =
            vec![(OURS, 1, Box::new(alone)), (OURS, 2, ours::on_pool(&self.pool, dot, a, b, c))];
        for threads in [1, 2] {
            for (name, product) in [("faer", peers::faer::<T> as fn(_, &_, &_, &mut _, _)), ("gemm", peers::gemm)] {
                let timer = move |repeats| {
                    let c: &mut [T] = &mut c.lock().unwrap();
                    let mut run = || time(repeats, || product(size, black_box(a), black_box(b), c, threads));
                    if threads > 1 { self.rayon.install(run) } else { run() }
                };
                contestants.push((name, threads, Box::new(timer)));
            }
            if let Some(openblas) = &self.openblas {
                let timer = move |repeats| {
                    let (product, c) = (openblas.product::<T>(threads), &mut *c.lock().unwrap());
                    time(repeats, || product(size, black_box(a), black_box(b), c))
                };
                contestants.push(("openblas", threads, Box::new(timer)));
            }
        }
        contestants
    }

    fn run<T: Scalar>(&self, [m, n, k]: [usize; 3]) {
        let name = format!("{}/{m}x{n}x{k}", T::TYPE);
        if !self.filters.is_empty() && !self.filters.iter().any(|filter| name.starts_with(filter)) {
            return;
        }
        let [a, b, c] = &mut [Vec::new(), Vec::new(), Vec::new()];
        let (a, b, c) = (matrix::<T>(a, m * k), matrix::<T>(b, k * n), Mutex::new(matrix::<T>(c, m * n)));
        let dot = Dot::matmul::<T>(m, n, k).unwrap();
        let mut contestants = self.contestants(&dot, Size { m, n, k }, (a, b, &c));

        let mut expected = None;
        let mut calibrate = |(peer, _, timer): &mut (&str, usize, Timer<'_>)| {
            c.lock().unwrap().fill(T::ZERO);
            let once = timer(1);
            let result = parts(&c.lock().unwrap());
            let agrees = |(x, y): (&f64, &f64)| (x - y).abs() <= 1e-5 * k as f64;
            assert!(
                expected.get_or_insert_with(|| result.clone()).iter().zip(&result).all(agrees),
                "{peer} differs on {name}"
            );
            let once = if once < SAMPLE / 100 { timer(100) / 100 } else { once };
            (SAMPLE.div_duration_f64(once.max(Duration::from_nanos(1))) as u32).max(1)
        };
        let repeats: Vec<u32> = contestants.iter_mut().map(&mut calibrate).collect();
        let mut samples = vec![Vec::new(); contestants.len()];
        for _ in 0..ROUNDS {
            for (((_, _, timer), &repeats), samples) in contestants.iter_mut().zip(&repeats).zip(&mut samples) {
                std::thread::sleep(PAUSE);
                samples.push(timer(repeats).as_nanos() as f64 / f64::from(repeats));
            }
        }

        let median = |mut values: Vec<f64>| *values.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1;
        let ratio = |theirs: usize, ours: usize| {
            median(samples[theirs].iter().zip(&samples[ours]).map(|(x, y)| x / y).collect())
        };
        let mut summary = format!("{name:24}");
        for ((peer, threads, _), samples) in contestants.iter().zip(&samples) {
            let (element, p50) = (T::TYPE, median(samples.clone()));
            println!(
                r#"{{"peer":"{peer}","type":"{element}","m":{m},"n":{n},"k":{k},"threads":{threads},"p50_ns":{p50:.1}}}"#
            );
        }
        for (ours, threads) in [1, 2].into_iter().enumerate() {
            // A peer that is faster alone may run alone.
            let rivals = contestants.iter().enumerate().filter(|(_, rival)| rival.0 != OURS && rival.1 <= threads);
            let (ratio, peer) =
                rivals.map(|(index, rival)| (ratio(index, ours), rival.0)).min_by(|x, y| x.0.total_cmp(&y.0)).unwrap();
            summary += &format!(" | {threads}: {:10.0} ns, {ratio:5.2} × {peer:8}", median(samples[ours].clone()));
        }
        eprintln!("{summary} | 2 against 1: {:.2}", ratio(0, 1));
    }
}

fn main() {
    if std::env::var_os("OPENBLAS_THREAD_TIMEOUT").is_none() {
        // Its idle workers would spin through the next contestant's turn. 2²⁰ cycles is less than the pause.
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("OPENBLAS_THREAD_TIMEOUT", "20") };
    }
    let race = Race {
        filters: std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect(),
        pool: Pool::builder().threads(2).build().unwrap(),
        rayon: rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap(),
        openblas: OpenBlas::load(),
    };
    let skipped = if race.openblas.is_none() { "; OpenBLAS is skipped, as OPENBLAS_LIB is not set" } else { "" };
    eprintln!("on {}{skipped}", Isa::try_current().unwrap());
    let skinny = [[1, 768, 768], [1, 3072, 768], [8, 768, 768], [128, 1536, 384], [131, 257, 193]];
    for size in [4, 8, 16, 32, 64, 128, 256, 1024].map(|side| [side; 3]).into_iter().chain(skinny) {
        race.run::<f32>(size);
    }
    for size in [[16; 3], [256; 3]] {
        race.run::<f64>(size);
        race.run::<Complex<f32>>(size);
        race.run::<Complex<f64>>(size);
    }
}
