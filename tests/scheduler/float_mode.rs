//! Every thread of a run has the caller's floating-point mode.

use std::arch::asm;
use std::hint::black_box;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use thunkrt::tasks::TaskGraph;
use thunkrt::{HostJob, Pool};

use crate::controls::{Host, on_every_thread};
use crate::support::{Meeting, block_on, build, eager, pool};

/// The default, flushing subnormals, and rounding upwards.
const MODES: [u32; 3] = if cfg!(target_arch = "x86_64") { [0x1f80, 0x9fc0, 0x5f80] } else { [0, 1 << 24, 1 << 22] };

fn set_mode(mode: u32) {
    // SAFETY: the word is valid, and these tests rely on no arithmetic for their soundness.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("ldmxcsr [{}]", in(reg) &raw const mode);
        #[cfg(target_arch = "aarch64")]
        asm!("msr fpcr, {}", in(reg) u64::from(mode));
    }
}

/// This thread's mode, as its arithmetic shows it.
fn mode() -> u32 {
    let flushes = black_box(black_box(f32::MIN_POSITIVE) / black_box(4.0)).to_bits() == 0;
    let rounds_up = black_box(black_box(1.0_f32) + black_box(1e-20)) > 1.0;
    MODES[usize::from(flushes) + 2 * usize::from(rounds_up)]
}

#[test]
fn workers_follow_the_caller_from_run_to_run_whatever_mode_built_the_pool() {
    set_mode(MODES[1]);
    let pool = pool(3);
    for wanted in MODES.into_iter().chain([MODES[0]]) {
        set_mode(wanted);
        assert_eq!(on_every_thread(&pool, |_| mode()), [wanted; 3]);
    }
}

#[test]
fn so_do_the_helpers_of_loops_and_of_nested_runs() {
    let (pool, both, seen) = (pool(2), Meeting::of(2), Mutex::new(Vec::new()));
    let note = || {
        both.attend();
        seen.lock().unwrap().push(mode());
    };
    let (mut inner, mut outer) = (TaskGraph::new(), TaskGraph::new());
    for _ in 0..2 {
        inner.task("note", (), |(), _| note());
    }
    let mut inner = build(inner, &pool, eager());
    outer.task("both", (), move |(), task| {
        task.parallel_for(2, Duration::from_secs(1), |_, _| note())?;
        inner.run_within(task.as_parent(), &())
    });
    let mut outer = outer.build(&pool).unwrap();
    for wanted in MODES.into_iter().rev() {
        set_mode(wanted);
        outer.run(&()).unwrap();
        assert_eq!(std::mem::take(&mut *seen.lock().unwrap()), [wanted; 4]);
    }
}

#[test]
fn a_started_run_keeps_the_mode_of_its_start_whoever_polls_it() {
    // SAFETY: no task here relies on subnormals for its soundness.
    let flushing = unsafe { Pool::builder().threads(2).flush_subnormals(true) }.build().unwrap();
    for (pool, at_start, wanted) in [(Pool::inline(), 2, 2), (pool(2), 1, 1), (flushing, 0, 1)] {
        let mut graph = TaskGraph::new();
        let seen = graph.buffer("seen", [0]);
        graph.task("note", seen.write(), |seen, _| seen[0] = mode());
        let runner = graph.build(&pool).unwrap();
        set_mode(MODES[at_start]);
        let future = runner.start(());
        assert_eq!(mode(), MODES[at_start]);
        set_mode(MODES[0]);
        let (runner, result) = block_on(future);
        result.unwrap();
        assert_eq!((runner.buffer(seen).unwrap()[0], mode()), (MODES[wanted], MODES[0]));
    }
}

#[test]
fn a_host_s_threads_get_their_own_mode_back() {
    static AFTERWARDS: Mutex<Option<mpsc::Sender<u32>>> = Mutex::new(None);
    let (sender, afterwards) = mpsc::channel();
    *AFTERWARDS.lock().unwrap() = Some(sender);
    let spawn = |job: HostJob| {
        let Some(sender) = AFTERWARDS.lock().unwrap().clone() else { return };
        thread::spawn(move || {
            set_mode(MODES[2]);
            job.run();
            sender.send(mode()).unwrap();
        });
    };
    let pool = Pool::builder().task_runner(Host(spawn)).build().unwrap();
    set_mode(MODES[1]);
    assert_eq!(on_every_thread(&pool, |_| mode()), [MODES[1]; 3]);
    set_mode(MODES[0]);
    *AFTERWARDS.lock().unwrap() = None;
    let afterwards: Vec<_> = afterwards.iter().collect();
    assert!(afterwards.len() >= 2 && afterwards.iter().all(|&mode| mode == MODES[2]), "{afterwards:x?}");
}

#[cfg(feature = "compiler")]
#[test]
fn constants_are_folded_alike_whatever_mode_loads_the_program() {
    let text = b"func.func @main() -> tensor<2xf32> {
      %a = stablehlo.constant dense<[1.0e-30, 1.0]> : tensor<2xf32>
      %b = stablehlo.constant dense<[1.0e-10, 1.0e-20]> : tensor<2xf32>
      %product = stablehlo.multiply %a, %b : tensor<2xf32>
      %c = stablehlo.constant dense<[0.0, 1.0]> : tensor<2xf32>
      %sum = stablehlo.add %product, %c : tensor<2xf32>
      return %sum : tensor<2xf32> }";
    for loading in MODES {
        set_mode(loading);
        let executable = thunkrt::Executable::from_bytes(text).unwrap();
        assert_eq!(mode(), loading);
        set_mode(MODES[0]);
        let mut runner = executable.runner(&Pool::inline()).unwrap();
        runner.run().unwrap();
        assert_eq!(runner.output::<f32>(0).unwrap(), [1e-30 * 1e-10, 1.0]);
    }
}
