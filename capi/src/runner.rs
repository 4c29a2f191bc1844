//! Runs of programs. Only creating, destroying and feeding back allocate.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::time::{Duration, Instant};

use thunkrt::Signature;

use crate::element::{Type, View, check_type};
use crate::executable::Executable;
use crate::graph::{BuiltGraph, Lent};
use crate::pool::Pool;
use crate::status::{Failure, Status, guard};
use crate::swap::Slot;
use crate::{bytes, destroy, required};

/// The memory and the state for one run at a time, of a program or of a graph.
#[allow(clippy::large_enum_variant, reason = "it is always in a box of its own")]
pub enum Runner {
    Program {
        slot: Slot<thunkrt::Runner>,
        /// A copy, which can be read while the runner is lent memory. A swap keeps its names and shapes.
        signature: Signature,
    },
    Graph {
        slot: Slot<BuiltGraph>,
        /// The first graph's handles, which stay valid after a swap.
        lent: Vec<Lent>,
    },
}

/// Evaluates an expression on the slot of either kind of runner, whose controls have the same names.
macro_rules! either {
    ($runner:expr, $slot:ident => $body:expr) => {
        match $runner {
            Runner::Program { slot: $slot, .. } => $body,
            Runner::Graph { slot: $slot, .. } => $body,
        }
    };
}

pub(crate) use either;

fn check_size(side: &str, index: usize, expected: usize, found: usize) -> Result<(), Failure> {
    let wrong = || Failure::argument(format_args!("{side} {index} has {expected} bytes, not {found}"));
    if expected == found { Ok(()) } else { Err(wrong()) }
}

/// # Safety
///
/// `data` is null, or has room for `size` bytes.
unsafe fn copy_out(side: &str, index: usize, source: &[u8], data: *mut c_void, size: usize) -> Result<(), Failure> {
    check_size(side, index, source.len(), size)?;
    if size != 0 {
        required((!data.is_null()).then_some(()), "data")?;
        // SAFETY: the caller vouches for the bytes, and the copy allows them to be a view of the source.
        unsafe { data.cast::<u8>().copy_from(source.as_ptr(), size) }
    }
    Ok(())
}

/// A wrong type is reported before any reason that the bytes cannot be had.
///
/// # Safety
///
/// `element_type` is initialised.
unsafe fn view_port(
    side: &str,
    index: usize,
    port: &thunkrt::Port,
    bytes: Result<&[u8], thunkrt::Error>,
    element_type: MaybeUninit<Type>,
    view: Option<&mut MaybeUninit<View>>,
) -> Result<(), Failure> {
    // SAFETY: the caller vouches for the number.
    unsafe { check_type(port.shape().element_type(), element_type, format_args!("{side} {index} ({port})")) }?;
    required(view, "view")?.write(View::new(port.shape(), bytes?.as_ptr().cast_mut()));
    Ok(())
}

const NOT_A_PROGRAM: &str = "the runner is a graph's, and this function is for a program's";

impl Runner {
    fn program(&self) -> Result<(&thunkrt::Runner, &Signature), Failure> {
        let Self::Program { slot, signature } = self else { return Err(Failure::argument(NOT_A_PROGRAM)) };
        Ok((slot.get(), signature))
    }

    pub(crate) fn program_mut(&mut self) -> Result<(&mut thunkrt::Runner, &Signature), Failure> {
        let Self::Program { slot, signature } = self else { return Err(Failure::argument(NOT_A_PROGRAM)) };
        Ok((slot.get_mut(), signature))
    }

    pub(crate) fn graph(&mut self) -> Result<(&mut BuiltGraph, &[Lent]), Failure> {
        let Self::Graph { slot, lent } = self else {
            return Err(Failure::argument("the runner is a program's, and this function is for a graph's"));
        };
        Ok((slot.get_mut(), lent))
    }

    /// A timeout too long to represent never passes.
    pub(crate) fn limit_next_run(&mut self, timeout_ns: u64) {
        if timeout_ns != 0
            && let Some(deadline) = Instant::now().checked_add(Duration::from_nanos(timeout_ns))
        {
            either!(self, slot => slot.get_mut().set_deadline(deadline));
        }
    }
}

/// Allocates and touches everything that runs need. The inputs start as zeros. If `pool` is NULL, runs use only the
/// calling thread.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_create(
    executable: Option<&Executable>,
    pool: Option<&Pool>,
    runner: Option<&mut MaybeUninit<Box<Runner>>>,
) -> Status {
    guard(|| {
        let (executable, runner) = (&required(executable, "executable")?.inner, required(runner, "runner")?);
        let slot = Slot::Fixed(executable.runner(&Pool::or_inline(pool))?);
        runner.write(Box::new(Runner::Program { slot, signature: executable.signature().clone() }));
        Ok(())
    })
}

/// No run of it may be going on.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_destroy(runner: Option<Box<Runner>>) {
    destroy(runner);
}

/// Copies `data` to an input, which keeps it from run to run unless the input is donated or fed back. `size` must be
/// the input's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_set_input(
    runner: Option<&mut Runner>,
    index: usize,
    data: *const c_void,
    size: usize,
) -> Status {
    guard(|| {
        let (runner, signature) = required(runner, "runner")?.program_mut()?;
        check_size("input", index, signature.inputs()[signature.input_index(index)?].shape().byte_len(), size)?;
        required((size == 0 || !data.is_null()).then_some(()), "data")?;
        // SAFETY: the caller vouches for the bytes, and the copy allows them to be a view of the target.
        unsafe { runner.input_bytes_mut(index)?.as_mut_ptr().copy_from(data.cast(), size) };
        Ok(())
    })
}

/// Copies an input to `data`. After a failed or late run, state is what the last good run left. `size` must be the input's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_get_input(
    runner: Option<&Runner>,
    index: usize,
    data: *mut c_void,
    size: usize,
) -> Status {
    // SAFETY: the caller vouches for the bytes.
    guard(|| unsafe {
        copy_out("input", index, required(runner, "runner")?.program()?.0.input_bytes(index)?, data, size)
    })
}

/// Copies an output of the last run, which must have succeeded, to `data`. `size` must be the output's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_get_output(
    runner: Option<&Runner>,
    index: usize,
    data: *mut c_void,
    size: usize,
) -> Status {
    // SAFETY: the caller vouches for the bytes.
    guard(|| unsafe {
        copy_out("output", index, required(runner, "runner")?.program()?.0.output_bytes(index)?, data, size)
    })
}

/// An input, to be written in place, if it has this element type. Like every view of a runner, it lasts until the
/// runner next runs, is updated, or gains a feed or a publisher: state moves, so ask again before each run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_edit_input(
    runner: Option<&mut Runner>,
    index: usize,
    element_type: MaybeUninit<Type>,
    view: Option<&mut MaybeUninit<View>>,
) -> Status {
    guard(|| {
        let (runner, signature) = required(runner, "runner")?.program_mut()?;
        let port = &signature.inputs()[signature.input_index(index)?];
        // SAFETY: C has passed a number.
        unsafe { check_type(port.shape().element_type(), element_type, format_args!("input {index} ({port})")) }?;
        required(view, "view")?.write(View::new(port.shape(), runner.input_bytes_mut(index)?.as_mut_ptr()));
        Ok(())
    })
}

/// An input, to be read in place, if it has this element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_view_input(
    runner: Option<&Runner>,
    index: usize,
    element_type: MaybeUninit<Type>,
    view: Option<&mut MaybeUninit<View>>,
) -> Status {
    guard(|| {
        let (runner, signature) = required(runner, "runner")?.program()?;
        let port = &signature.inputs()[signature.input_index(index)?];
        // SAFETY: C has passed a number.
        unsafe { view_port("input", index, port, runner.input_bytes(index), element_type, view) }
    })
}

/// An output of the last run, which must have succeeded, to be read in place, if it has this element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_view_output(
    runner: Option<&Runner>,
    index: usize,
    element_type: MaybeUninit<Type>,
    view: Option<&mut MaybeUninit<View>>,
) -> Status {
    guard(|| {
        let (runner, signature) = required(runner, "runner")?.program()?;
        let port = &signature.outputs()[signature.output_index(index)?];
        // SAFETY: C has passed a number.
        unsafe { view_port("output", index, port, runner.output_bytes(index), element_type, view) }
    })
}

/// After each run that succeeds, makes an output the next value of an input, with no copy.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_feed_back(runner: Option<&mut Runner>, output: usize, input: usize) -> Status {
    guard(|| Ok(required(runner, "runner")?.program_mut()?.0.feed_back(output, input)?))
}

/// Runs the program on the runner's own inputs. Unless `timeout_ns` is 0, the run fails once it has taken that long.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_run(runner: Option<&mut Runner>, timeout_ns: u64) -> Status {
    guard(|| {
        let runner = required(runner, "runner")?;
        runner.program()?;
        runner.limit_next_run(timeout_ns);
        Ok(runner.program_mut()?.0.run()?)
    })
}

/// Runs the program on the caller's memory, with no copy. `inputs` and `outputs` have a pointer for each port, to as
/// many bytes as its size, no output may overlap another or an input, and none may be a view of this runner.
/// Where a pointer or a whole list is NULL, the runner's own memory is used.
/// If the run fails, the outputs may be partly written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_run_on(
    runner: Option<&mut Runner>,
    inputs: *const *const c_void,
    outputs: *const *mut c_void,
    timeout_ns: u64,
) -> Status {
    guard(|| {
        let runner = required(runner, "runner")?;
        let (_, signature) = runner.program()?;
        let given = |list: *const *const c_void, index| {
            // SAFETY: the caller vouches for a pointer for each port.
            (!list.is_null()).then(|| unsafe { list.add(index).read() }).filter(|data| !data.is_null())
        };
        let frozen = (0..signature.inputs().len())
            .find(|&index| signature.inputs()[index].is_frozen() && given(inputs, index).is_some());
        if let Some(index) = frozen {
            return Err(Failure::argument(format_args!("input {index} is frozen, so its pointer must be NULL")));
        }
        runner.limit_next_run(timeout_ns);
        let (runner, signature) = runner.program_mut()?;
        let mut binding = runner.bind();
        for (index, port) in signature.inputs().iter().enumerate() {
            if let Some(data) = given(inputs, index) {
                // SAFETY: the caller vouches for the bytes, until this call returns.
                binding = binding.input_bytes(index, unsafe { bytes(data, port.shape().byte_len(), "inputs") }?)?;
            }
        }
        for (index, port) in signature.outputs().iter().enumerate() {
            if let Some(data) = given(outputs.cast(), index) {
                // SAFETY: the caller vouches for the bytes until this call returns, and that nothing else uses them.
                // They may be uninitialised, but the runner writes to them before it reads them.
                let data = unsafe { std::slice::from_raw_parts_mut(data.cast_mut().cast(), port.shape().byte_len()) };
                binding = binding.output_bytes(index, data)?;
            }
        }
        Ok(binding.run()?)
    })
}
