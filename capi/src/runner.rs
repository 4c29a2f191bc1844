//! Runs. Only creating, destroying and feeding back allocate.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::time::{Duration, Instant};

use crate::executable::Executable;
use crate::pool::Pool;
use crate::status::{Failure, Status, guard};
use crate::{bytes, destroy, required};

/// The memory and the state for one run at a time.
pub struct Runner {
    inner: thunkrt::Runner,
    /// A second handle, so that the ports can be read while the runner is lent memory.
    executable: thunkrt::Executable,
}

/// Stops a runner's runs from any thread.
pub struct Canceller(thunkrt::Canceller);

fn check_size(side: &str, index: usize, expected: usize, found: usize) -> Result<(), Failure> {
    let wrong = || Failure::argument(format_args!("{side} {index} has {expected} bytes, not {found}"));
    if expected == found { Ok(()) } else { Err(wrong()) }
}

impl Runner {
    /// A timeout too long to represent never passes.
    fn limit_next_run(&mut self, timeout_ns: u64) {
        if timeout_ns != 0
            && let Some(deadline) = Instant::now().checked_add(Duration::from_nanos(timeout_ns))
        {
            self.inner.set_deadline(deadline);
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
        let (executable, runner) = (required(executable, "executable")?.inner.clone(), required(runner, "runner")?);
        let pool = pool.map_or_else(thunkrt::Pool::inline, |pool| pool.0.clone());
        runner.write(Box::new(Runner { inner: executable.runner(&pool)?, executable }));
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
        let runner = required(runner, "runner")?;
        let signature = runner.executable.signature();
        check_size("input", index, signature.inputs()[signature.input_index(index)?].shape().byte_len(), size)?;
        // SAFETY: the caller vouches for the bytes, which cannot be the runner's since it lends out none.
        let data = unsafe { bytes(data, size, "data") }?;
        runner.inner.input_bytes_mut(index)?.copy_from_slice(data);
        Ok(())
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
    guard(|| {
        let output = required(runner, "runner")?.inner.output_bytes(index)?;
        check_size("output", index, output.len(), size)?;
        if size != 0 {
            required((!data.is_null()).then_some(()), "data")?;
            // SAFETY: the caller vouches for the bytes, which cannot be the runner's since it lends out none.
            unsafe { data.cast::<u8>().copy_from_nonoverlapping(output.as_ptr(), size) }
        }
        Ok(())
    })
}

/// After each run that succeeds, makes an output the next value of an input, with no copy.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_feed_back(runner: Option<&mut Runner>, output: usize, input: usize) -> Status {
    guard(|| Ok(required(runner, "runner")?.inner.feed_back(output, input)?))
}

/// Runs the program on the runner's own inputs. Unless `timeout_ns` is 0, the run fails once it has taken that long.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_run(runner: Option<&mut Runner>, timeout_ns: u64) -> Status {
    guard(|| {
        let runner = required(runner, "runner")?;
        runner.limit_next_run(timeout_ns);
        Ok(runner.inner.run()?)
    })
}

/// Runs the program on the caller's memory, with no copy. `inputs` and `outputs` have a pointer for each port, to as
/// many bytes as its size, and no output may overlap another or an input. Where a pointer or a whole list is NULL,
/// the runner's own memory is used. If the run fails, the outputs may be partly written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_run_on(
    runner: Option<&mut Runner>,
    inputs: *const *const c_void,
    outputs: *const *mut c_void,
    timeout_ns: u64,
) -> Status {
    guard(|| {
        let runner = required(runner, "runner")?;
        let signature = runner.executable.signature();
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
        let (signature, mut binding) = (runner.executable.signature(), runner.inner.bind());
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

/// Makes a handle that cancels this runner's runs. It may outlive the runner.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_canceller_create(
    runner: Option<&mut Runner>,
    canceller: Option<&mut MaybeUninit<Box<Canceller>>>,
) -> Status {
    guard(|| {
        required(canceller, "canceller")?.write(Box::new(Canceller(required(runner, "runner")?.inner.canceller())));
        Ok(())
    })
}

/// Stops the run that is going on, or else the next one.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_canceller_cancel(canceller: Option<&Canceller>) -> Status {
    guard(|| required(canceller, "canceller").map(|canceller| canceller.0.cancel()))
}

/// Withdraws a cancel that no run has seen, such as one that came just after its run had ended.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_canceller_reset(canceller: Option<&Canceller>) -> Status {
    guard(|| required(canceller, "canceller").map(|canceller| canceller.0.reset()))
}

/// No other thread may be using it.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_canceller_destroy(canceller: Option<Box<Canceller>>) {
    destroy(canceller);
}
