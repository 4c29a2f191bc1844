//! The scheduling class of workers. Most of this needs the right to run in real time.

use std::sync::mpsc;
use std::thread;

use thunkrt::tasks::TaskGraph;
use thunkrt::{Pool, PoolError, Spin};

use crate::controls::on_every_thread;
use crate::support::{eventually, pool};

const ORDINARY: (i32, i32) = (libc::SCHED_OTHER, 0);

/// The calling thread's policy and priority.
fn class() -> (i32, i32) {
    let mut priority = 0;
    // SAFETY: the second call writes one `int`, and the first nothing.
    unsafe {
        libc::syscall(libc::SYS_sched_getparam, 0, &raw mut priority);
        (libc::syscall(libc::SYS_sched_getscheduler, 0) as i32, priority)
    }
}

fn enter((policy, priority): (i32, i32)) -> bool {
    // SAFETY: it reads one `int`.
    unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, policy, &raw const priority) == 0 }
}

/// Calls `test` on an ordinary thread of its own, if threads here may run in real time.
fn with_real_time(test: impl FnOnce() + Send + 'static) {
    let check_and_test = || {
        if enter((libc::SCHED_FIFO, 3)) && enter(ORDINARY) {
            test();
        } else {
            eprintln!("skipped: this process may not run in real time");
        }
    };
    thread::spawn(check_and_test).join().unwrap();
}

#[test]
fn workers_take_a_real_time_caller_s_class_and_give_it_up_for_other_work() {
    with_real_time(|| {
        let pool = pool(3);
        for caller in [(libc::SCHED_FIFO, 2), (libc::SCHED_RR, 3), ORDINARY, (libc::SCHED_FIFO, 1)] {
            assert!(enter(caller));
            // A worker looks at the same caller again only after it has slept.
            eventually("the caller's class", || {
                thread::sleep(std::time::Duration::from_millis(2));
                on_every_thread(&pool, |_| class()) == [caller; 3]
            });
        }
        let ((sender, classes), mut graph) = (mpsc::channel(), TaskGraph::new());
        graph.task("background", (), move |(), _| sender.send(class()).unwrap());
        let _run = graph.build(&pool).unwrap().start(());
        assert_eq!(classes.recv().unwrap(), ORDINARY);
    });
}

#[test]
fn workers_keep_their_class_if_they_are_told_to_or_never_sleep() {
    with_real_time(|| {
        for builder in [Pool::builder().inherit_real_time(false), Pool::builder().spin(Spin::Always)] {
            let pool = builder.threads(2).build().unwrap();
            assert!(enter((libc::SCHED_FIFO, 1)));
            assert!(on_every_thread(&pool, |_| class()).contains(&ORDINARY));
            assert!(enter(ORDINARY));
        }
    });
}

#[test]
fn a_real_time_pool_has_its_priority_and_can_give_it_to_the_caller() {
    assert!(matches!(Pool::builder().real_time(0).build(), Err(PoolError::RealTimeRange(0))));
    assert!(matches!(Pool::inline().promote_caller(), Err(PoolError::NotRealTime)));
    with_real_time(|| {
        let pool = Pool::builder().threads(2).real_time(2).build().unwrap();
        let mut classes = on_every_thread(&pool, |_| class());
        classes.sort_unstable();
        assert_eq!(classes, [ORDINARY, (libc::SCHED_FIFO, 2)]);
        pool.promote_caller().unwrap();
        assert_eq!(class(), (libc::SCHED_FIFO, 2));
    });
}

#[test]
fn a_refusal_names_the_limit_to_raise() {
    let unprivileged = || {
        // Version 3 of the kernel's header, for the calling thread, and no capability at all.
        let (header, capabilities) = ([0x2008_0522_u32, 0], [0_u32; 6]);
        // SAFETY: it only reads the two arrays, which have the kernel's layout, and changes only this thread.
        assert_eq!(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), capabilities.as_ptr()) }, 0);
        match Pool::builder().threads(2).real_time(99).build() {
            Ok(_) => eprintln!("skipped: this process's limit allows every priority"),
            Err(error) => {
                let message = error.to_string();
                assert!(message.starts_with("cannot take real-time priority 99: RLIMIT_RTPRIO is "), "{message}");
                assert!(message.contains("Raise it to 99 with `ulimit -r`"), "{message}");
            }
        }
    };
    thread::spawn(unprivileged).join().unwrap();
}
