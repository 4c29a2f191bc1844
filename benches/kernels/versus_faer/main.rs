//! Times our decompositions of `f64` against faer's, on one thread, and counts what each allocates once it is prepared.
//!
//! The arguments are the orders to time.

mod peer;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use thunkrt_kernels::linalg::{Linalg, Planner, Triangle};
use thunkrt_kernels::routine::{Memory, Routine, SCRATCH_ALIGNMENT};
use thunkrt_kernels::{ElementType, Isa};

const ROUTINES: [&str; 6] = ["cholesky", "solve", "lu", "qr", "eigh", "svd"];
const ORDERS: [usize; 5] = [16, 48, 128, 256, 1000];
const ROUNDS: usize = 5;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's conditions are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's conditions are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn plan(routine: &str, n: usize) -> Linalg {
    let planner = Planner::new(ElementType::F64, 1, Isa::current()).unwrap();
    let lower = Triangle { left: true, lower: true, transposed: false, conjugated: false, unit_diagonal: false };
    match routine {
        "cholesky" => planner.cholesky(n, true),
        "solve" => planner.triangular_solve(n, n, lower),
        "lu" => planner.lu(n, n),
        "qr" => planner.qr(n, n),
        "eigh" => planner.eigh(n, true, true),
        _ => planner.svd(n, n, true, false),
    }
}

/// One run of our routine. Every buffer starts as a copy of `a`, which is as large as any of them needs to be.
fn prepare(routine: &str, n: usize, a: &[f64]) -> Box<dyn FnMut()> {
    let routine = plan(routine, n);
    let mut buffers = vec![a.to_vec(); 6];
    let sizes = [routine.scratch().shared, routine.scratch().private];
    let mut scratch = sizes.map(|bytes| vec![0u8; bytes + SCRATCH_ALIGNMENT]);
    Box::new(move || {
        let pointers: [*mut u8; 6] = std::array::from_fn(|buffer| buffers[buffer].as_mut_ptr().cast());
        let [shared, private] = scratch
            .each_mut()
            .map(|bytes| bytes.as_mut_ptr().wrapping_add(bytes.as_ptr().align_offset(SCRATCH_ALIGNMENT)));
        // SAFETY: the buffers are apart and large enough, and the scratch space is as planned.
        unsafe { routine.run_all(Memory { buffers: pointers.as_ptr(), shared, private }) }
    })
}

/// Symmetric and positive definite, with eigenvalues that are well spread.
fn matrix(n: usize) -> Vec<f64> {
    let noise = |i: usize, j: usize| ((i.min(j) * n + i.max(j)).pow(2) % 8191) as f64 / 4095.0 - 1.0;
    (0..n * n).map(|at| noise(at / n, at % n) + if at / n == at % n { 2.0 * (n as f64).sqrt() } else { 0.0 }).collect()
}

fn time(repeats: u32, run: &mut dyn FnMut()) -> Duration {
    let start = Instant::now();
    (0..repeats).for_each(|_| run());
    start.elapsed() / repeats
}

fn main() {
    let asked: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    println!("| Routine | Order | thunkrt | faer | Ratio | Allocations of thunkrt | Of faer |");
    for routine in ROUTINES {
        for &n in if asked.is_empty() { &ORDERS[..] } else { &asked } {
            let a = matrix(n);
            // A new thread has none of the buffers that an earlier case left in thread-local storage.
            let race = || {
                let mut sides = [prepare(routine, n, &a), peer::prepare(routine, n, &a)];
                let (mut best, mut allocations) = ([Duration::MAX; 2], [0; 2]);
                let repeats = (2_000_000 / n.pow(3)).clamp(1, 100) as u32;
                for side in (0..2).cycle().take(2 * ROUNDS) {
                    let before = ALLOCATIONS.load(Relaxed);
                    best[side] = best[side].min(time(repeats, &mut sides[side]));
                    allocations[side] += ALLOCATIONS.load(Relaxed) - before;
                }
                (best, allocations)
            };
            let ([ours, theirs], allocations) = std::thread::scope(|scope| scope.spawn(race).join().unwrap());
            let ratio = theirs.div_duration_f64(ours);
            println!(
                "| {routine} | {n} | {ours:.1?} | {theirs:.1?} | {ratio:.2} | {} | {} |",
                allocations[0], allocations[1]
            );
        }
    }
}
