//! Graphs of the user's own functions. Their buffers are bytes, which have whatever type the functions give them.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;

use thunkrt::tasks::{self, Buffer, Input, Output, Read, TaskGraph, TaskId, Write};

use crate::callback::{Release, UserData, outcome};
use crate::pool::Pool;
use crate::runner::Runner;
use crate::status::{Failure, Status, guard};
use crate::swap::Slot;
use crate::{chosen, destroy, items, required, text};

/// C may leave any byte uninitialised.
type Byte = MaybeUninit<u8>;

/// What the caller gives to a run.
pub struct Context(*mut c_void);

// SAFETY: the header tells the user that every task of the run sees the pointer, on any thread.
unsafe impl Sync for Context {}

pub type BuiltGraph = tasks::GraphRunner<'static, Context>;

/// A buffer that the caller lends to each run.
#[derive(Clone, Copy)]
pub enum Lent {
    Input(Input<Byte>),
    Output(Output<Byte>),
}

enum AnyBuffer {
    Own(Buffer<Byte>),
    Lent(Lent),
}

/// A graph of functions that is being put together.
#[derive(Default)]
pub struct Graph {
    inner: TaskGraph<'static, Context>,
    buffers: Vec<AnyBuffer>,
    tasks: Vec<TaskId>,
}

/// Whose memory a graph's buffer is.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has one namespace for all constants")]
pub enum BufferKind {
    /// The graph's own. It starts as zeros, keeps its contents from run to run, and is aligned as by `malloc`.
    ThunkrtBufferOwn = 0,
    /// The caller's, lent to each run to read.
    ThunkrtBufferInput = 1,
    /// The caller's, lent to each run to read and write.
    ThunkrtBufferOutput = 2,
}

/// A task's use of a buffer. Two tasks that use the same bytes run in the order in which they were added, unless both
/// only read.
#[repr(C)]
pub struct Use {
    /// The number that `thunkrt_graph_add_buffer` gave.
    pub buffer: usize,
    pub writes: bool,
    /// The bytes that it uses. If both are 0, that is all of them.
    pub offset: usize,
    pub size: usize,
}

/// Some bytes of a graph's buffer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slice {
    pub data: *mut c_void,
    pub size: usize,
}

// SAFETY: a task's slices are set before each call of its function, and only that function follows them.
unsafe impl Send for Slice {}

impl Slice {
    fn of(bytes: *mut [Byte]) -> Self {
        Self { data: bytes.cast(), size: bytes.len() }
    }
}

/// A task that is being run. It lasts until its function returns.
pub struct Task<'a, 'run>(&'a tasks::Task<'run, Context>);

/// Runs a task, on any thread but on one at a time. `slices` has one for each of its uses, cut short if the run was lent
/// less.
pub type TaskFunction =
    Option<unsafe extern "C" fn(user: *mut c_void, slices: *const Slice, task: *const Task) -> MaybeUninit<Status>>;

/// Runs the chunks from `begin` up to `end` of a parallel loop. Several threads may be in it at once.
pub type LoopFunction =
    Option<unsafe extern "C" fn(user: *mut c_void, begin: usize, end: usize) -> MaybeUninit<Status>>;

/// One of the two is `Some`, which lets reads and writes stand in one list.
type ReadOrWrite = (Option<Read<Byte>>, Option<Write<Byte>>);

impl Graph {
    fn declare(&self, given: &Use) -> Result<ReadOrWrite, Failure> {
        let &Use { buffer, writes, offset, size } = given;
        let (read, write) = match self.buffers.get(buffer) {
            Some(AnyBuffer::Own(own)) => (own.read(), Some(own.write())),
            Some(AnyBuffer::Lent(Lent::Output(output))) => (output.read(), Some(output.write())),
            Some(AnyBuffer::Lent(Lent::Input(input))) => (input.read(), None),
            None => return Err(Failure::not_found(format_args!("the graph has no buffer {buffer}"))),
        };
        let range = ((offset, size) != (0, 0)).then(|| offset..offset.saturating_add(size));
        match (writes, write) {
            (false, _) => Ok((Some(range.map_or(read, |range| read.range(range))), None)),
            (true, Some(write)) => Ok((None, Some(range.map_or(write, |range| write.range(range))))),
            (true, None) => {
                Err(Failure::argument(format_args!("buffer {buffer} is an input, so it cannot be written")))
            }
        }
    }

    fn task(&self, number: usize) -> Result<TaskId, Failure> {
        self.tasks
            .get(number)
            .copied()
            .ok_or_else(|| Failure::not_found(format_args!("the graph has no task {number}")))
    }
}

/// Makes an empty graph.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_graph_create(graph: Option<&mut MaybeUninit<Box<Graph>>>) -> Status {
    guard(|| {
        required(graph, "graph")?.write(Box::default());
        Ok(())
    })
}

/// For a graph that is not built after all.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_graph_destroy(graph: Option<Box<Graph>>) {
    destroy(graph);
}

/// Adds a buffer of `size` bytes, or of at most that many if it is lent, and gives its number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_graph_add_buffer(
    graph: Option<&mut Graph>,
    name: *const c_char,
    kind: MaybeUninit<BufferKind>,
    size: usize,
    buffer: Option<&mut MaybeUninit<usize>>,
) -> Status {
    use BufferKind::*;
    guard(|| {
        let kinds = [ThunkrtBufferOwn, ThunkrtBufferInput, ThunkrtBufferOutput];
        // SAFETY: the caller vouches for the string, and has passed a number.
        let (name, kind) = unsafe { (text(name, "name")?, chosen(kind, &kinds, "kind")?) };
        let (graph, buffer) = (required(graph, "graph")?, required(buffer, "buffer")?);
        graph.buffers.push(match kind {
            ThunkrtBufferInput => AnyBuffer::Lent(Lent::Input(graph.inner.input(name, size))),
            ThunkrtBufferOutput => AnyBuffer::Lent(Lent::Output(graph.inner.output(name, size))),
            ThunkrtBufferOwn => {
                // This library allocates with `malloc`, which is what aligns the bytes.
                let mut zeros = Vec::new();
                let no_room = |_| Failure::memory(format_args!("out of memory for the {size} bytes of `{name}`"));
                zeros.try_reserve_exact(size).map_err(no_room)?;
                zeros.resize(size, Byte::new(0));
                AnyBuffer::Own(graph.inner.buffer(name, zeros))
            }
        });
        buffer.write(graph.buffers.len() - 1);
        Ok(())
    })
}

/// Adds a task, and gives its number unless `task` is NULL. `user` is released with the graph or its runner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_graph_add_task(
    graph: Option<&mut Graph>,
    name: *const c_char,
    uses: *const Use,
    use_count: usize,
    function: TaskFunction,
    user: *mut c_void,
    release: Release,
    task: Option<&mut MaybeUninit<usize>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the function.
        let user = unsafe { UserData::new(user, release) };
        // SAFETY: the caller vouches for the string and the list.
        let (name, uses) = unsafe { (text(name, "name")?, items(uses, use_count, "uses")?) };
        let (graph, function) = (required(graph, "graph")?, required(function, "function")?);
        let uses = uses.iter().map(|given| graph.declare(given)).collect::<Result<Vec<_>, _>>()?;
        let mut slices = vec![Slice::of(&mut []); use_count];
        graph.tasks.push(graph.inner.task(name, uses, move |views, task| {
            for (slice, (read, write)) in slices.iter_mut().zip(views) {
                *slice = match write {
                    Some(write) => Slice::of(write),
                    None => Slice::of(std::ptr::from_ref(read.unwrap_or_default()).cast_mut()),
                };
            }
            // SAFETY: the caller vouches for the function, which returns a number.
            unsafe { outcome(function(user.get(), slices.as_ptr(), &Task(task))) }
        }));
        if let Some(task) = task {
            task.write(graph.tasks.len() - 1);
        }
        Ok(())
    })
}

/// Makes the task `later` wait for the task `earlier`, whichever was added first.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_graph_add_edge(graph: Option<&mut Graph>, earlier: usize, later: usize) -> Status {
    guard(|| {
        let graph = required(graph, "graph")?;
        graph.inner.edge(graph.task(earlier)?, graph.task(later)?);
        Ok(())
    })
}

/// Says about how long a task takes at its heaviest, so that even its first heavy run is scheduled well.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_graph_hint_cost(graph: Option<&mut Graph>, task: usize, cost_ns: u64) -> Status {
    guard(|| {
        let graph = required(graph, "graph")?;
        graph.inner.cost_hint(graph.task(task)?, Duration::from_nanos(cost_ns));
        Ok(())
    })
}

/// Checks the graph, and allocates all that its runs need. If `pool` is NULL, they use only the calling thread. The call
/// destroys the graph, even if it fails.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_graph_build(
    graph: Option<Box<Graph>>,
    pool: Option<&Pool>,
    runner: Option<&mut MaybeUninit<Box<Runner>>>,
) -> Status {
    guard(|| {
        let (graph, runner) = (required(graph, "graph")?, required(runner, "runner")?);
        let lent = graph.buffers.iter().filter_map(|buffer| match buffer {
            AnyBuffer::Lent(lent) => Some(*lent),
            AnyBuffer::Own(_) => None,
        });
        let slot = Slot::Fixed(graph.inner.build(&Pool::or_inline(pool)).map_err(Failure::argument)?);
        runner.write(Box::new(Runner::Graph { slot, lent: lent.collect() }));
        Ok(())
    })
}

/// Runs a graph. `lent` has a slice for each input and output, in the order in which they were added, and no output may
/// overlap another slice. Every task can ask for `context`. Unless `timeout_ns` is 0, the run fails once it has taken
/// that long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_run_graph(
    runner: Option<&mut Runner>,
    lent: *const Slice,
    lent_count: usize,
    context: *mut c_void,
    timeout_ns: u64,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the list.
        let (runner, slices) = (required(runner, "runner")?, unsafe { items(lent, lent_count, "lent") }?);
        let expected = runner.graph()?.1.len();
        if lent_count != expected {
            return Err(Failure::argument(format_args!("the graph is lent {expected} slices, not {lent_count}")));
        }
        if let Some(index) = slices.iter().position(|slice| slice.data.is_null() && slice.size != 0) {
            return Err(Failure::argument(format_args!("the data of slice {index} is NULL")));
        }
        runner.limit_next_run(timeout_ns);
        let (runner, ports) = runner.graph()?;
        let mut binding = runner.bind();
        for (&port, &Slice { data, size }) in ports.iter().zip(slices) {
            let data = if size == 0 { std::ptr::dangling_mut() } else { data.cast() };
            binding = match port {
                // SAFETY: the caller vouches for the bytes until this call returns.
                Lent::Input(input) => binding.input(input, unsafe { std::slice::from_raw_parts(data, size) }),
                // SAFETY: the caller also vouches that nothing else uses them.
                Lent::Output(output) => binding.output(output, unsafe { std::slice::from_raw_parts_mut(data, size) }),
            }
            .map_err(Failure::argument)?;
        }
        Ok(binding.run(&Context(context))?)
    })
}

/// One of a graph's own buffers, to read or write until the runner next runs or is updated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_buffer(
    runner: Option<&mut Runner>,
    name: *const c_char,
    slice: Option<&mut MaybeUninit<Slice>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let ((runner, _), name) = (required(runner, "runner")?.graph()?, unsafe { text(name, "name") }?);
        let missing = || Failure::not_found(format_args!("the graph has no buffer of its own named `{name}`"));
        let buffer = runner.find_buffer(name).ok_or_else(missing)?;
        required(slice, "slice")?.write(Slice::of(runner.buffer_mut::<Byte>(buffer)?));
        Ok(())
    })
}

/// Leaves the first task of this name out of a graph's next run. Its buffers keep their contents.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_skip(runner: Option<&mut Runner>, name: *const c_char) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let ((runner, _), name) = (required(runner, "runner")?.graph()?, unsafe { text(name, "name") }?);
        let missing = || Failure::not_found(format_args!("the graph has no task named `{name}`"));
        Ok(runner.skip(runner.find_task(name).ok_or_else(missing)?)?)
    })
}

/// What the caller gave to this run.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_task_context(task: Option<&Task>) -> *mut c_void {
    task.map_or(std::ptr::null_mut(), |task| task.0.context().0)
}

/// Whether the run has been cancelled, is late or has failed, so that a long task may as well return.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_task_should_stop(task: Option<&Task>) -> bool {
    task.is_some_and(|task| task.0.should_stop())
}

/// Shares `chunks` chunks with the run's other threads, and returns when all are done. `cost_ns` is a guess at the whole
/// loop's time on one thread. `function` must not use `task`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_task_parallel_for(
    task: Option<&Task>,
    chunks: usize,
    cost_ns: u64,
    function: LoopFunction,
    user: *mut c_void,
) -> Status {
    guard(|| {
        let (task, function) = (required(task, "task")?, required(function, "function")?);
        // SAFETY: there is nothing to release.
        let user = unsafe { UserData::new(user, None) };
        // SAFETY: the caller vouches for the function, which returns a number.
        let body = |range: std::ops::Range<usize>, _| unsafe { outcome(function(user.get(), range.start, range.end)) };
        Ok(task.0.try_parallel_for(chunks, Duration::from_nanos(cost_ns), body)?)
    })
}

/// Runs a program on its runner's inputs as part of this task, with the run's threads, cancel and deadline.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_task_run(task: Option<&Task>, runner: Option<&mut Runner>) -> Status {
    guard(|| Ok(required(runner, "runner")?.program_mut()?.0.run_within(required(task, "task")?.0.as_parent())?))
}
