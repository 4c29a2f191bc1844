//! What needs no C++: the hand-over of tasks and of futures. `tests/ffi` runs real handlers.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};

use super::abi::{self, CallFrame, Header, Status};
use super::future::Future;
use super::tasks::{Load, Tasks};
use super::{Handler, TypeId};
use crate::tensor::{ElementType, Shape};
use crate::thunk::{Attributes, Handlers, ThunkSequence, custom_call};
use crate::{Executable, Pool, RunErrorKind};

unsafe extern "C-unwind" fn note_thread(data: *mut c_void) {
    // SAFETY: each test passes a variable of this type that nothing else is using.
    unsafe { *data.cast() = Some(std::thread::current().id()) };
}

#[test]
fn a_task_goes_to_a_thread_that_is_there_or_else_runs_at_once() {
    let (tasks, here) = (Tasks::default(), Some(std::thread::current().id()));
    let mut ran_on = None::<std::thread::ThreadId>;
    let data = (&raw mut ran_on).cast();
    // SAFETY: the variable outlives every task, and is read only while none is running.
    let run = || unsafe { tasks.try_run(note_thread, data) };
    assert!(!run(), "no call is open");

    tasks.open(Some(&Load::default()));
    assert!(run());
    tasks.close();
    assert_eq!(ran_on, here);

    tasks.open(Some(&Load::of(1, u64::MAX)));
    let server = std::thread::scope(|scope| {
        let server = scope.spawn(|| tasks.serve(u64::MAX));
        assert!(run());
        tasks.close();
        server.thread().id()
    });
    assert_eq!(ran_on, Some(server));
}

/// A future and a result, for another thread to finish.
type Work = (usize, usize);

static TYPE_ID: AtomicUsize = AtomicUsize::new(0);

/// Sends its work to the channel that is its user data.
unsafe extern "C-unwind" fn send_work(frame: *mut CallFrame) -> Status {
    // SAFETY: the frame is as the interface says, with one result, and the user data is a sender.
    unsafe {
        let frame = &mut *frame;
        if let Some(extension) = frame.header.extension.cast::<abi::MetadataExtension>().as_ref() {
            (*extension.metadata).version.minor = *abi::MINOR_VERSIONS.end();
            return None;
        }
        let (header, type_id) = (Header::of::<abi::UserDataGet>(), TYPE_ID.as_ptr().cast_const().cast());
        let mut wanted = abi::UserDataGet { header, context: frame.context, type_id, data: null_mut() };
        assert!(((*frame.api).user_data_get)(&mut wanted).is_none());
        frame.future = Future::create();
        let work = (frame.future.expose_provenance(), (**frame.results.buffers).data.expose_provenance());
        (*wanted.data.cast::<Sender<Work>>()).send(work).unwrap();
    }
    None
}

#[test]
fn even_a_cancelled_run_waits_for_a_future() {
    let ((sender, receiver), mut handlers) = (channel::<Work>(), Handlers::new());
    // SAFETY: the handler is sound for this program, and the sender outlives the runner.
    unsafe {
        let type_id = TypeId::register(NonNull::from(&TYPE_ID).cast(), None);
        handlers.set_ffi_user_data(type_id, NonNull::from(&sender).cast());
        handlers.add_ffi("later", Handler::new(NonNull::new(send_work as *mut c_void).unwrap()));
    }
    let (mut program, mut thunks) = (Executable::builder("later"), ThunkSequence::new());
    let result = program.output("y", Shape::scalar(ElementType::U8));
    thunks.push("call", custom_call(&handlers, "later", Attributes::new(), &[], &[result]).unwrap());
    let mut runner = program.build(thunks).unwrap().runner(&Pool::inline()).unwrap();
    let (canceller, is_finished) = (runner.canceller(), &AtomicBool::new(false));

    std::thread::scope(|scope| {
        scope.spawn(move || {
            for (run, (future, result)) in receiver.iter().take(2).enumerate() {
                if run == 0 {
                    canceller.cancel();
                    // A run that did not wait would end meanwhile.
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
                is_finished.store(true, SeqCst);
                // SAFETY: the result is ours until the future is set, which is done once.
                unsafe {
                    std::ptr::with_exposed_provenance_mut::<u8>(result).write(7);
                    Future::set(std::ptr::with_exposed_provenance_mut(future), None);
                }
            }
        });
        let first = (runner.run().map_err(|error| error.kind()), is_finished.load(SeqCst));
        runner.run().unwrap();
        assert_eq!(first, (Err(RunErrorKind::Cancelled), true));
        assert_eq!(runner.output::<u8>("y").unwrap(), [7]);
    });
}
