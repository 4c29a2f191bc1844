// The C interface of thunkrt. Generated from capi/src: see docs/c.md.
//
// - A function that can fail returns a thunkrt_status. It then leaves its results alone, and thunkrt_last_error says why.
// - Each pointer is NULL, which is an error unless the function says otherwise, or valid for what the function does.
// - Handles may be destroyed in any order, once each. Destroying NULL does nothing.
// - A runner, a publisher and a graph are used by one thread at a time, and so are options while they are changed.
//   Every other handle may be shared.
// - A callback may run on any thread, and must return: it may not throw or jump out.
// - Tensors are dense, row-major and in the machine's byte order. Sizes are in bytes.

#ifndef THUNKRT_H
#define THUNKRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A function such as XLA_FFI_DEFINE_HANDLER_SYMBOL defines. XLA's headers are needed only to write one.
struct XLA_FFI_Error;
struct XLA_FFI_CallFrame;
typedef struct XLA_FFI_Error *(*thunkrt_ffi_function)(struct XLA_FFI_CallFrame *frame);

// A flag for loading: generate no native code.
#define THUNKRT_NO_NATIVE_CODE 1

// A flag for loading: drop the Python callbacks that return no data, such as `jax.debug.print`.
#define THUNKRT_DROP_CALLBACKS 2

// Idle workers spin for about as long as waking them would take.
#define THUNKRT_SPIN_DEFAULT -1

// Workers never sleep, so runs make no system call.
#define THUNKRT_SPIN_ALWAYS -2

// Idle workers sleep at once.
#define THUNKRT_SPIN_NEVER -3

// How a call ended. Later versions may add codes.
typedef enum {
  // Success.
  THUNKRT_OK = 0,
  // A pointer is NULL, or a number, a size or a flag does not fit.
  THUNKRT_ERROR_ARGUMENT = 1,
  // A file could not be read or written.
  THUNKRT_ERROR_IO = 2,
  // The program is malformed, unsupported, damaged or too new.
  THUNKRT_ERROR_PROGRAM = 3,
  // Nothing has that name or number.
  THUNKRT_ERROR_NOT_FOUND = 4,
  // The thing exists but cannot be had now, such as an output before a run has succeeded.
  THUNKRT_ERROR_UNAVAILABLE = 5,
  // Memory ran out, or something is past a limit on bytes.
  THUNKRT_ERROR_MEMORY = 6,
  // Threads could not be started, pinned or given their priority.
  THUNKRT_ERROR_POOL = 7,
  // The run failed.
  THUNKRT_ERROR_RUN = 8,
  // The run was cancelled.
  THUNKRT_ERROR_CANCELLED = 9,
  // The run took longer than its timeout.
  THUNKRT_ERROR_DEADLINE = 10,
  // A fault in the library, which was stopped at the boundary.
  THUNKRT_ERROR_INTERNAL = 11,
} thunkrt_status;

// Which runs the workers help first.
typedef enum {
  THUNKRT_PRIORITY_NORMAL = 0,
  THUNKRT_PRIORITY_LOW = 1,
  THUNKRT_PRIORITY_HIGH = 2,
} thunkrt_priority;

// Whether a run tracks dependencies, so that it can be shared, or is a plain loop on one thread.
typedef enum {
  THUNKRT_MODE_AUTO = 0,
  THUNKRT_MODE_PLAIN = 1,
  THUNKRT_MODE_GRAPH = 2,
} thunkrt_mode;

// The type of a tensor's elements. A predicate is one byte, and a complex number has its real part first.
// An element of fewer than 8 bits takes the low bits of a byte.
typedef enum {
  THUNKRT_BOOL = 0,
  THUNKRT_I8 = 1,
  THUNKRT_I16 = 2,
  THUNKRT_I32 = 3,
  THUNKRT_I64 = 4,
  THUNKRT_U8 = 5,
  THUNKRT_U16 = 6,
  THUNKRT_U32 = 7,
  THUNKRT_U64 = 8,
  THUNKRT_F16 = 9,
  THUNKRT_BF16 = 10,
  THUNKRT_F32 = 11,
  THUNKRT_F64 = 12,
  THUNKRT_COMPLEX64 = 13,
  THUNKRT_COMPLEX128 = 14,
  THUNKRT_I2 = 15,
  THUNKRT_I4 = 16,
  THUNKRT_U2 = 17,
  THUNKRT_U4 = 18,
  THUNKRT_F4E2M1FN = 19,
  THUNKRT_F6E2M3FN = 20,
  THUNKRT_F6E3M2FN = 21,
  THUNKRT_F8E3M4 = 22,
  THUNKRT_F8E4M3 = 23,
  THUNKRT_F8E4M3FN = 24,
  THUNKRT_F8E4M3FNUZ = 25,
  THUNKRT_F8E4M3B11FNUZ = 26,
  THUNKRT_F8E5M2 = 27,
  THUNKRT_F8E5M2FNUZ = 28,
  THUNKRT_F8E8M0FNU = 29,
} thunkrt_type;

// Whose memory a graph's buffer is.
typedef enum {
  // The graph's own. It starts as zeros, keeps its contents from run to run, and is aligned as by `malloc`.
  THUNKRT_BUFFER_OWN = 0,
  // The caller's, lent to each run to read.
  THUNKRT_BUFFER_INPUT = 1,
  // The caller's, lent to each run to read and write.
  THUNKRT_BUFFER_OUTPUT = 2,
} thunkrt_buffer_kind;

// A custom call that is being run. It lasts until its handler returns.
typedef struct thunkrt_call thunkrt_call;

// Stops a runner's runs from any thread.
typedef struct thunkrt_canceller thunkrt_canceller;

// A program that is ready to run.
typedef struct thunkrt_executable thunkrt_executable;

// A graph of functions that is being put together.
typedef struct thunkrt_graph thunkrt_graph;

// Counts the runs of any number of runners, for any thread to read.
typedef struct thunkrt_monitor thunkrt_monitor;

// A program that `thunkrt compile --object` has made, and that is linked in. Its header declares it.
typedef struct thunkrt_object thunkrt_object;

// Shapes, frozen inputs, feeds and handlers, which are checked when a program is loaded with them. An input or an output is
// given by its name or, if none has that name, by its number in decimal.
typedef struct thunkrt_options thunkrt_options;

// Threads that help runs along.
typedef struct thunkrt_pool thunkrt_pool;

// Hands new runners to one that is in use on another thread, and frees those that they replace.
typedef struct thunkrt_publisher thunkrt_publisher;

// The memory and the state for one run at a time, of a program or of a graph.
typedef struct thunkrt_runner thunkrt_runner;

// A task that is being run. It lasts until its function returns.
typedef struct thunkrt_task thunkrt_task;

// How runs are scheduled. Zero is the default of every field, and later versions may add fields at the end.
typedef struct {
  // Each run fails once it has taken this long.
  uint64_t timeout_ns;
  // The most threads that work on a run at once, the caller included.
  size_t worker_limit;
  thunkrt_priority priority;
  thunkrt_mode mode;
  // A late run finishes and succeeds, and `thunkrt_runner_overrun` says how late it was.
  bool report_deadline_only;
  // After a task fails, those that do not depend on it still run.
  bool keep_going;
  // Runs do not look at the clock to learn what their tasks cost.
  bool fixed_costs;
} thunkrt_run_options;

// Runs a custom call. Several threads may be in it at once.
typedef thunkrt_status (*thunkrt_handler)(void *user, thunkrt_call *call);

// Frees the `user` pointer of a callback, once nothing can call that any more. It may be NULL. The function that is
// given it calls it even if that function fails.
typedef void (*thunkrt_release)(void *user);

// A tensor in the library's memory. The function that gives it says for how long it lasts, and whether it may be written.
typedef struct {
  void *data;
  // How many elements there are.
  size_t count;
  size_t rank;
  // Outermost first.
  const size_t *dims;
} thunkrt_view;

// An input or an output. The library owns it, and later versions may add fields at its end.
typedef struct {
  // NULL if the program does not name it.
  const char *name;
  thunkrt_type element_type;
  size_t rank;
  // Outermost first.
  const size_t *dims;
  // In bytes.
  size_t size;
  // Whether the input was fixed when the program was compiled, so that it cannot be set.
  bool frozen;
  // Whether a run overwrites the input.
  bool donated;
  // Whether the program feeds an output back to the input, in every runner.
  bool fed_back;
} thunkrt_port;

// The functions of a handler that was written for `jax.ffi`, by stage. All but `execute` may be NULL.
typedef struct {
  thunkrt_ffi_function instantiate;
  thunkrt_ffi_function prepare;
  thunkrt_ffi_function initialize;
  thunkrt_ffi_function execute;
} thunkrt_ffi_handler;

// A task's use of a buffer. Two tasks that use the same bytes run in the order in which they were added, unless both
// only read.
typedef struct {
  // The number that `thunkrt_graph_add_buffer` gave.
  size_t buffer;
  bool writes;
  // The bytes that it uses. If both are 0, that is all of them.
  size_t offset;
  size_t size;
} thunkrt_use;

// Some bytes of a graph's buffer.
typedef struct {
  void *data;
  size_t size;
} thunkrt_slice;

// Runs a task, on any thread but on one at a time. `slices` has one for each of its uses, cut short if the run was lent
// less.
typedef thunkrt_status (*thunkrt_task_function)(void *user, const thunkrt_slice *slices, const thunkrt_task *task);

// Runs the chunks from `begin` up to `end` of a parallel loop. Several threads may be in it at once.
typedef thunkrt_status (*thunkrt_loop_function)(void *user, size_t begin, size_t end);

// Runs on each worker, with its number from 1, before it takes any work. Several workers may be in it at once.
typedef thunkrt_status (*thunkrt_start_hook)(void *user, size_t worker);

// How to start a pool. Zero is the default of every field, and later versions may add fields at the end.
typedef struct {
  // It counts the caller. The default is one for each of `cores`, or else for each core that the process may use.
  size_t threads;
  // How long an idle worker spins before it sleeps, or a `THUNKRT_SPIN_` constant.
  int64_t spin_ns;
  // Pins the threads to these cores, the caller's first. They may be isolated ones.
  const size_t *cores;
  size_t core_count;
  // Runs the workers in `SCHED_FIFO` at this priority, from 1 to 99.
  uint8_t real_time_priority;
  // Without `cores`, pins each worker to one of the cores that the process may use.
  bool pin;
  // Workers do not take the scheduling class of a real-time caller.
  bool keep_class;
  // Runs treat subnormal floats as zero, even if their caller does not.
  bool flush_subnormals;
  // The workers are called NAME-1, NAME-2 and so on.
  const char *thread_name;
  // Each worker's stack, in bytes.
  size_t stack_size;
  // If it fails, the pool is not made. It is not called once `thunkrt_pool_create_with` has returned.
  thunkrt_start_hook on_start;
  void *user;
} thunkrt_pool_options;

// What a monitor has counted. Quantiles are never too low, and at most 3.2% too high.
typedef struct {
  // Failed ones included.
  uint64_t runs;
  uint64_t failures;
  uint64_t missed_deadlines;
  uint64_t mean_ns;
  uint64_t p50_ns;
  uint64_t p90_ns;
  uint64_t p99_ns;
  uint64_t p999_ns;
  uint64_t max_ns;
} thunkrt_latencies;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *thunkrt_version(void);

// For a callback to fail with: `return thunkrt_fail("why")`. It keeps up to 94 bytes of the message, allocates nothing,
// and returns `THUNKRT_ERROR_RUN`. A callback may also return the status of a call that has just failed in it.
thunkrt_status thunkrt_fail(const char *message);

// Replaces the options of later runs, and may allocate. `size` is `sizeof *options`.
thunkrt_status thunkrt_runner_set_options(thunkrt_runner *runner, const thunkrt_run_options *options, size_t size);

// By how many nanoseconds the last run missed its deadline, or 0 if it did not.
uint64_t thunkrt_runner_overrun(const thunkrt_runner *runner);

// Makes a handle that cancels this runner's runs. It may outlive the runner.
thunkrt_status thunkrt_canceller_create(thunkrt_runner *runner, thunkrt_canceller **canceller);

// Stops the run that is going on, or else the next one.
thunkrt_status thunkrt_canceller_cancel(const thunkrt_canceller *canceller);

// Withdraws a cancel that no run has seen, such as one that came just after its run had ended.
thunkrt_status thunkrt_canceller_reset(const thunkrt_canceller *canceller);

// No other thread may be using it.
void thunkrt_canceller_destroy(thunkrt_canceller *canceller);

// Runs `handler` for the custom calls with this target. `user` is released once the options, and every executable and
// runner that was made with them, have been destroyed.
thunkrt_status thunkrt_options_custom_call(thunkrt_options *options,
                                           const char *target,
                                           thunkrt_handler handler,
                                           void *user,
                                           thunkrt_release release);

// How many operands the call has. NULL has none.
size_t thunkrt_call_operand_count(thunkrt_call *call);

// How many results the call has. NULL has none.
size_t thunkrt_call_result_count(thunkrt_call *call);

// An operand, to be read, if it has this element type.
thunkrt_status thunkrt_call_operand(thunkrt_call *call, size_t index, thunkrt_type element_type, thunkrt_view *view);

// A result, to be written, if it has this element type.
thunkrt_status thunkrt_call_result(thunkrt_call *call, size_t index, thunkrt_type element_type, thunkrt_view *view);

// An attribute of the call that is a predicate.
thunkrt_status thunkrt_call_boolean(const thunkrt_call *call, const char *name, bool *value);

// An attribute of the call that is an integer of any width.
thunkrt_status thunkrt_call_integer(const thunkrt_call *call, const char *name, int64_t *value);

// An attribute of the call that is a floating-point number of any width.
thunkrt_status thunkrt_call_float(const thunkrt_call *call, const char *name, double *value);

// An attribute of the call that is text. It has `size` bytes, and no terminator.
thunkrt_status thunkrt_call_text(const thunkrt_call *call, const char *name, const char **value, size_t *size);

// Whether the run has been cancelled, is late or has failed, so that a long handler may as well return.
bool thunkrt_call_should_stop(const thunkrt_call *call);

// Reads and compiles a program in any form. `flags` is 0, or flags for loading joined with `|`.
thunkrt_status thunkrt_executable_load(const char *path, uint32_t flags, thunkrt_executable **executable);

// As `thunkrt_executable_load`, with options, which may be NULL.
thunkrt_status thunkrt_executable_load_with(const char *path,
                                            uint32_t flags,
                                            const thunkrt_options *options,
                                            thunkrt_executable **executable);

// Compiles a program that is in memory. The bytes are not needed afterwards.
thunkrt_status thunkrt_executable_from_bytes(const void *data,
                                             size_t size,
                                             uint32_t flags,
                                             thunkrt_executable **executable);

// As `thunkrt_executable_from_bytes`, with options, which may be NULL.
thunkrt_status thunkrt_executable_from_bytes_with(const void *data,
                                                  size_t size,
                                                  uint32_t flags,
                                                  const thunkrt_options *options,
                                                  thunkrt_executable **executable);

// Makes an executable of an object, which must stay loaded while anything that is made of it is in use. No code is
// generated. The options may be NULL, and may hold only handlers.
thunkrt_status thunkrt_executable_from_object(const thunkrt_object *object,
                                              const thunkrt_options *options,
                                              thunkrt_executable **executable);

// Its runners work on, but its ports and warnings go with it.
void thunkrt_executable_destroy(thunkrt_executable *executable);

// How many inputs there are. NULL has none.
size_t thunkrt_executable_input_count(const thunkrt_executable *executable);

// How many outputs there are. NULL has none.
size_t thunkrt_executable_output_count(const thunkrt_executable *executable);

// Describes an input, or returns NULL if there is no such input.
const thunkrt_port *thunkrt_executable_input(const thunkrt_executable *executable, size_t index);

// Describes an output, or returns NULL if there is no such output.
const thunkrt_port *thunkrt_executable_output(const thunkrt_executable *executable, size_t index);

// Checks that a port has this element type, for code that goes on to copy or to lend bytes.
thunkrt_status thunkrt_port_check_type(const thunkrt_port *port, thunkrt_type element_type);

// One of the warnings that loading gave, or NULL after the last.
const char *thunkrt_executable_warning(const thunkrt_executable *executable, size_t index);

// Finds the number of the input with this name or path: `dense.w` finds `params['dense'].w` if that is unambiguous.
thunkrt_status thunkrt_executable_find_input(const thunkrt_executable *executable, const char *name, size_t *index);

// Finds the number of the output with this name or path: `action` finds `result['action']` if that is unambiguous.
thunkrt_status thunkrt_executable_find_output(const thunkrt_executable *executable, const char *name, size_t *index);

// Runs a handler that was written for `jax.ffi` for the custom calls with this target. Its functions must stay loaded.
thunkrt_status thunkrt_options_ffi_handler(thunkrt_options *options,
                                           const char *target,
                                           const thunkrt_ffi_handler *handler);

// Loads a shared library for good, and adds the handlers that it registers itself with `XLA_FFI_REGISTER_HANDLER`. It
// is an error if there are none.
thunkrt_status thunkrt_options_ffi_library(thunkrt_options *options, const char *path);

// Registers the type of a handler's state for the whole process, which must be done before a program that uses it is
// loaded. `type_id` is the address of the type's own `XLA_FFI_TypeId`, and `type_info` that of its `XLA_FFI_TypeInfo`.
thunkrt_status thunkrt_ffi_register_type(void *type_id, const void *type_info);

// Sets what handlers get when they ask for `UserData` of the type whose own `XLA_FFI_TypeId` is at `type_id`. `data`
// must outlive every executable and runner that is made with the options.
thunkrt_status thunkrt_options_ffi_user_data(thunkrt_options *options, void *type_id, void *data);

// Makes an empty graph.
thunkrt_status thunkrt_graph_create(thunkrt_graph **graph);

// For a graph that is not built after all.
void thunkrt_graph_destroy(thunkrt_graph *graph);

// Adds a buffer of `size` bytes, or of at most that many if it is lent, and gives its number.
thunkrt_status thunkrt_graph_add_buffer(thunkrt_graph *graph,
                                        const char *name,
                                        thunkrt_buffer_kind kind,
                                        size_t size,
                                        size_t *buffer);

// Adds a task, and gives its number unless `task` is NULL. `user` is released with the graph or its runner.
thunkrt_status thunkrt_graph_add_task(thunkrt_graph *graph,
                                      const char *name,
                                      const thunkrt_use *uses,
                                      size_t use_count,
                                      thunkrt_task_function function,
                                      void *user,
                                      thunkrt_release release,
                                      size_t *task);

// Makes the task `later` wait for the task `earlier`, whichever was added first.
thunkrt_status thunkrt_graph_add_edge(thunkrt_graph *graph, size_t earlier, size_t later);

// Says about how long a task takes at its heaviest, so that even its first heavy run is scheduled well.
thunkrt_status thunkrt_graph_hint_cost(thunkrt_graph *graph, size_t task, uint64_t cost_ns);

// Checks the graph, and allocates all that its runs need. If `pool` is NULL, they use only the calling thread. The call
// destroys the graph, even if it fails.
thunkrt_status thunkrt_graph_build(thunkrt_graph *graph, const thunkrt_pool *pool, thunkrt_runner **runner);

// Runs a graph. `lent` has a slice for each input and output, in the order in which they were added, and no output may
// overlap another slice. Every task can ask for `context`. Unless `timeout_ns` is 0, the run fails once it has taken
// that long.
thunkrt_status thunkrt_runner_run_graph(thunkrt_runner *runner,
                                        const thunkrt_slice *lent,
                                        size_t lent_count,
                                        void *context,
                                        uint64_t timeout_ns);

// One of a graph's own buffers, to read or write until the runner next runs or is updated.
thunkrt_status thunkrt_runner_buffer(thunkrt_runner *runner, const char *name, thunkrt_slice *slice);

// Leaves the first task of this name out of a graph's next run. Its buffers keep their contents.
thunkrt_status thunkrt_runner_skip(thunkrt_runner *runner, const char *name);

// What the caller gave to this run.
void *thunkrt_task_context(const thunkrt_task *task);

// Whether the run has been cancelled, is late or has failed, so that a long task may as well return.
bool thunkrt_task_should_stop(const thunkrt_task *task);

// Shares `chunks` chunks with the run's other threads, and returns when all are done. `cost_ns` is a guess at the whole
// loop's time on one thread. `function` must not use `task`.
thunkrt_status thunkrt_task_parallel_for(const thunkrt_task *task,
                                         size_t chunks,
                                         uint64_t cost_ns,
                                         thunkrt_loop_function function,
                                         void *user);

// Runs a program on its runner's inputs as part of this task, with the run's threads, cancel and deadline.
thunkrt_status thunkrt_task_run(const thunkrt_task *task, thunkrt_runner *runner);

// Makes an empty set of options. It copies all that it is given, and may be used for any number of loads.
thunkrt_status thunkrt_options_create(thunkrt_options **options);

// The executables that were loaded with it work on.
void thunkrt_options_destroy(thunkrt_options *options);

// Gives the shape of an input whose dimensions the program leaves open. `dims` has `rank` lengths, outermost first.
thunkrt_status thunkrt_options_shape(thunkrt_options *options, const char *input, const size_t *dims, size_t rank);

// Gives the length of an open dimension that has a name, such as "batch", in every input that has it.
thunkrt_status thunkrt_options_dimension(thunkrt_options *options, const char *name, size_t length);

// Compiles an input in as a constant, which may decide a shape or a branch. `size` must be the input's. If its shape
// is open, give that with `thunkrt_options_shape`.
thunkrt_status thunkrt_options_freeze(thunkrt_options *options, const char *input, const void *data, size_t size);

// As `thunkrt_options_freeze`, with `count` elements whose type must be the input's.
thunkrt_status thunkrt_options_freeze_as(thunkrt_options *options,
                                         const char *input,
                                         thunkrt_type element_type,
                                         const void *data,
                                         size_t count);

// Makes an output the next value of an input in every runner. An input that is only updated in slices is then also
// donated, so that a run costs only those slices. The names may be those of whole trees, such as "result[0]" and "state".
thunkrt_status thunkrt_options_feed_back(thunkrt_options *options,
                                         const char *output,
                                         const char *input);

// Starts a pool. `threads` counts the caller, and 0 means every core that the process may use. An idle worker spins
// for `spin_ns` before it sleeps. With `pin`, each worker keeps to one core.
thunkrt_status thunkrt_pool_create(size_t threads, int64_t spin_ns, bool pin, thunkrt_pool **pool);

// Starts a pool with these options. `size` is `sizeof *options`.
thunkrt_status thunkrt_pool_create_with(const thunkrt_pool_options *options, size_t size, thunkrt_pool **pool);

// Gives the calling thread the real-time priority of the pool's workers.
thunkrt_status thunkrt_pool_promote_caller(const thunkrt_pool *pool);

// Pins the calling thread to the core that a pinned pool keeps for it. Threads that it starts later inherit the core.
thunkrt_status thunkrt_pool_pin_caller(const thunkrt_pool *pool);

// The threads end once the pool's runners are destroyed too.
void thunkrt_pool_destroy(thunkrt_pool *pool);

// Allocates and touches everything that runs need. The inputs start as zeros. If `pool` is NULL, runs use only the
// calling thread.
thunkrt_status thunkrt_runner_create(const thunkrt_executable *executable,
                                     const thunkrt_pool *pool,
                                     thunkrt_runner **runner);

// No run of it may be going on.
void thunkrt_runner_destroy(thunkrt_runner *runner);

// Copies `data` to an input, which keeps it from run to run unless the input is donated or fed back. `size` must be
// the input's.
thunkrt_status thunkrt_runner_set_input(thunkrt_runner *runner, size_t index, const void *data, size_t size);

// Copies an input to `data`. After a failed or late run, state is what the last good run left. `size` must be the input's.
thunkrt_status thunkrt_runner_get_input(const thunkrt_runner *runner,
                                        size_t index,
                                        void *data,
                                        size_t size);

// Copies an output of the last run, which must have succeeded, to `data`. `size` must be the output's.
thunkrt_status thunkrt_runner_get_output(const thunkrt_runner *runner, size_t index, void *data, size_t size);

// An input, to be written in place, if it has this element type. Like every view of a runner, it lasts until the
// runner next runs, is updated, or gains a feed or a publisher: state moves, so ask again before each run.
thunkrt_status thunkrt_runner_edit_input(thunkrt_runner *runner,
                                         size_t index,
                                         thunkrt_type element_type,
                                         thunkrt_view *view);

// An input, to be read in place, if it has this element type.
thunkrt_status thunkrt_runner_view_input(const thunkrt_runner *runner,
                                         size_t index,
                                         thunkrt_type element_type,
                                         thunkrt_view *view);

// An output of the last run, which must have succeeded, to be read in place, if it has this element type.
thunkrt_status thunkrt_runner_view_output(const thunkrt_runner *runner,
                                          size_t index,
                                          thunkrt_type element_type,
                                          thunkrt_view *view);

// After each run that succeeds, makes an output the next value of an input, with no copy.
thunkrt_status thunkrt_runner_feed_back(thunkrt_runner *runner, size_t output, size_t input);

// Runs the program on the runner's own inputs. Unless `timeout_ns` is 0, the run fails once it has taken that long.
thunkrt_status thunkrt_runner_run(thunkrt_runner *runner, uint64_t timeout_ns);

// Runs the program on the caller's memory, with no copy. `inputs` and `outputs` have a pointer for each port, to as
// many bytes as its size, no output may overlap another or an input, and none may be a view of this runner.
// Where a pointer or a whole list is NULL, the runner's own memory is used.
// If the run fails, the outputs may be partly written.
thunkrt_status thunkrt_runner_run_on(thunkrt_runner *runner,
                                     const void *const *inputs,
                                     void *const *outputs,
                                     uint64_t timeout_ns);

// The UTF-8 message of this thread's last failed call, or "". It lasts until the thread's next failure or its end.
const char *thunkrt_last_error(void);

// Makes the one publisher of a runner.
thunkrt_status thunkrt_publisher_create(thunkrt_runner *runner, thunkrt_publisher **publisher);

// Offers `next`, in place of an earlier offer that has not been taken up. It must have the same inputs and outputs, and
// feed back all that is state now. The call takes `next` over, and destroys it if it fails.
thunkrt_status thunkrt_publisher_publish(thunkrt_publisher *publisher, thunkrt_runner *next);

// Frees the runners that have been replaced, as publishing does too. It returns whether an offer is still waiting.
bool thunkrt_publisher_collect(thunkrt_publisher *publisher);

// Its runner works on.
void thunkrt_publisher_destroy(thunkrt_publisher *publisher);

// Takes up the latest offer of the runner's publisher, and returns whether there was one. State, options, cancellers
// and monitors carry over, and outputs and views do not. A thread's first call allocates, and no later one does.
bool thunkrt_runner_update(thunkrt_runner *runner);

// Makes a monitor that has counted nothing.
thunkrt_status thunkrt_monitor_create(thunkrt_monitor **monitor);

// Gives the counts since the last read with `restart`, or else since the monitor was made. It holds up no run, but it
// allocates, so call it outside the real-time thread.
thunkrt_status thunkrt_monitor_read(const thunkrt_monitor *monitor, bool restart, thunkrt_latencies *latencies);

// Its runners work on.
void thunkrt_monitor_destroy(thunkrt_monitor *monitor);

// Counts the following runs in `monitor`, or in none if that is NULL.
thunkrt_status thunkrt_runner_set_monitor(thunkrt_runner *runner, const thunkrt_monitor *monitor);

// Records what each thread does in the following runs. The latest events are kept, in memory that is allocated now.
thunkrt_status thunkrt_runner_start_trace(thunkrt_runner *runner, size_t events_per_thread);

// Stops recording, and writes a JSON file that Perfetto opens. If the file cannot be made, recording goes on.
thunkrt_status thunkrt_runner_finish_trace(thunkrt_runner *runner, const char *path);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* THUNKRT_H */
