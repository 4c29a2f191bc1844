//! Each thread's last error message.
//!
//! In a library that was loaded with `dlopen`, a thread's first use of a thread-local calls `malloc`, and a failed run
//! must not. So on Linux the messages are in a static table, and a thread-local serves only once that is full.

use std::cell::UnsafeCell;
use std::ffi::c_char;
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) const CAPACITY: usize = 4096;

type Text = [u8; CAPACITY];

thread_local!(static OVERFLOW: UnsafeCell<Text> = const { UnsafeCell::new([0; CAPACITY]) });

/// Whether any thread has used `OVERFLOW`. A thread only needs to see its own store, so it orders nothing.
static HAS_OVERFLOWED: AtomicBool = AtomicBool::new(false);

/// This thread's `OVERFLOW`. It is never inlined, since the optimiser would otherwise look the thread-local up ahead of
/// the branch that needs it, and that lookup is what calls `malloc`.
#[cold]
#[inline(never)]
fn overflow() -> *mut Text {
    HAS_OVERFLOWED.store(true, Relaxed);
    OVERFLOW.with(UnsafeCell::get)
}

/// Replaces this thread's message. One that is too long is cut between two characters.
pub fn set(message: impl Display) {
    const CUT: &[u8] = b"...\0";
    let text = table::find().or_else(table::claim).unwrap_or_else(overflow);
    // SAFETY: the text is this thread's alone, and formatting an error never calls back into this module.
    let text = unsafe { &mut *text };
    if write!(&mut text[..], "{message}\0").is_err() {
        let whole = text[..CAPACITY - CUT.len()].utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
        text[whole..][..CUT.len()].copy_from_slice(CUT);
    }
}

/// This thread's message, or "".
pub fn get() -> *const c_char {
    match table::find() {
        Some(text) => text.cast(),
        None if HAS_OVERFLOWED.load(Relaxed) => overflow().cast(),
        None => c"".as_ptr(),
    }
}

#[cfg(target_os = "linux")]
mod table {
    use std::cell::UnsafeCell;
    use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

    use super::{CAPACITY, Text};

    pub(super) const THREADS: usize = 256;
    /// No thread has this id, since the clocks of threads are negative.
    const FREE: libc::clockid_t = 0;

    struct Texts([UnsafeCell<Text>; THREADS]);

    // SAFETY: a text is used only by the thread that `OWNERS` names for it.
    unsafe impl Sync for Texts {}

    static TEXTS: Texts = Texts([const { UnsafeCell::new([0; CAPACITY]) }; THREADS]);
    /// Relaxed accesses are enough: a text changes hands only after the kernel has said that its thread has ended.
    static OWNERS: [AtomicI32; THREADS] = [const { AtomicI32::new(FREE) }; THREADS];

    /// The id of this thread's CPU clock. It is had without a system call, and can be asked whether the thread lives.
    fn this_thread() -> libc::clockid_t {
        let mut clock = FREE;
        // SAFETY: the thread is alive, and the call writes only `clock`.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
        clock
    }

    fn has_ended(thread: libc::clockid_t) -> bool {
        // SAFETY: the call accepts any id, and a null pointer for the result.
        unsafe { libc::clock_getres(thread, std::ptr::null_mut()) != 0 }
    }

    /// The text that this thread has claimed.
    pub fn find() -> Option<*mut Text> {
        let thread = this_thread();
        OWNERS.iter().position(|owner| owner.load(Relaxed) == thread).map(|index| TEXTS.0[index].get())
    }

    /// Claims a text that was never used, or else that of a thread that has ended.
    pub fn claim() -> Option<*mut Text> {
        let thread = this_thread();
        let claim_if = |is_free: fn(libc::clockid_t) -> bool| {
            let take = |owner| is_free(owner).then_some(thread);
            OWNERS.iter().position(|owner| owner.fetch_update(Relaxed, Relaxed, take).is_ok())
        };
        claim_if(|owner| owner == FREE).or_else(|| claim_if(has_ended)).map(|index| TEXTS.0[index].get())
    }
}

#[cfg(not(target_os = "linux"))]
mod table {
    pub fn find() -> Option<*mut super::Text> {
        None
    }

    pub use find as claim;
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::Barrier;

    #[test]
    fn more_threads_than_the_table_holds_each_keep_their_own_message() {
        let threads = super::table::THREADS + 20;
        let everyone = &Barrier::new(threads);
        std::thread::scope(|scope| {
            for number in 0..threads {
                scope.spawn(move || {
                    super::set(number);
                    everyone.wait();
                    // SAFETY: the message is terminated, and only this thread changes it.
                    let message = unsafe { std::ffi::CStr::from_ptr(super::get()) };
                    assert_eq!(message.to_str().unwrap(), number.to_string());
                });
            }
        });
    }
}
