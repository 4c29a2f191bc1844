// The C interface of thunkrt. Generated from capi/src: see docs/c.md.
//
// - A function that can fail returns a thunkrt_status. It then leaves its results alone, and thunkrt_last_error says why.
// - Each pointer is NULL, which is an error unless the function says otherwise, or valid for what the function does.
// - Handles may be destroyed in any order, once each. Destroying NULL does nothing.
// - A runner is used by one thread at a time, and so are options while they are changed. Every other handle may be shared.
// - Tensors are dense, row-major and in the machine's byte order. Sizes are in bytes.

#ifndef THUNKRT_H
#define THUNKRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A flag for loading: generate no native code.
#define THUNKRT_NO_NATIVE_CODE 1

// A flag for loading: drop the Python callbacks that return no data, such as `jax.debug.print`.
#define THUNKRT_DROP_CALLBACKS 2

// Idle workers spin for about as long as waking them would take.
#define THUNKRT_SPIN_DEFAULT -1

// Workers never sleep, so runs make no system call.
#define THUNKRT_SPIN_ALWAYS -2

// How a call ended. Later versions may add codes.
typedef enum {
  // Success.
  THUNKRT_OK = 0,
  // A pointer is NULL, or a number, a size or a flag does not fit.
  THUNKRT_ERROR_ARGUMENT = 1,
  // A file could not be read.
  THUNKRT_ERROR_IO = 2,
  // The program is malformed, unsupported, damaged or too new.
  THUNKRT_ERROR_PROGRAM = 3,
  // Nothing has that name or number.
  THUNKRT_ERROR_NOT_FOUND = 4,
  // The thing exists but cannot be had now, such as an output before a run has succeeded.
  THUNKRT_ERROR_UNAVAILABLE = 5,
  // Memory ran out, or something is past a limit on bytes.
  THUNKRT_ERROR_MEMORY = 6,
  // Threads could not be started or pinned.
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

// The type of a tensor's elements. A predicate is one byte, and a complex number has its real part first.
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
} thunkrt_type;

// Stops a runner's runs from any thread.
typedef struct thunkrt_canceller thunkrt_canceller;

// A program that is ready to run.
typedef struct thunkrt_executable thunkrt_executable;

// Shapes, frozen inputs and feeds, which are checked when a program is loaded with them. An input or an output is
// given by its name or, if none has that name, by its number in decimal.
typedef struct thunkrt_options thunkrt_options;

// Threads that help runs along.
typedef struct thunkrt_pool thunkrt_pool;

// The memory and the state for one run at a time.
typedef struct thunkrt_runner thunkrt_runner;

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

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *thunkrt_version(void);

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

// One of the warnings that loading gave, or NULL after the last.
const char *thunkrt_executable_warning(const thunkrt_executable *executable, size_t index);

// Finds the number of the input with this name.
thunkrt_status thunkrt_executable_find_input(const thunkrt_executable *executable, const char *name, size_t *index);

// Finds the number of the output with this name.
thunkrt_status thunkrt_executable_find_output(const thunkrt_executable *executable, const char *name, size_t *index);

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

// Makes an output the next value of an input in every runner. An input that is only updated in slices is then also
// donated, so that a run costs only those slices.
thunkrt_status thunkrt_options_feed_back(thunkrt_options *options, const char *output, const char *input);

// Starts a pool. `threads` counts the caller, and 0 means every core that the process may use. An idle worker spins
// for `spin_ns` before it sleeps. With `pin`, each worker keeps to one core.
thunkrt_status thunkrt_pool_create(size_t threads, int64_t spin_ns, bool pin, thunkrt_pool **pool);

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

// Copies an output of the last run, which must have succeeded, to `data`. `size` must be the output's.
thunkrt_status thunkrt_runner_get_output(const thunkrt_runner *runner, size_t index, void *data, size_t size);

// After each run that succeeds, makes an output the next value of an input, with no copy.
thunkrt_status thunkrt_runner_feed_back(thunkrt_runner *runner, size_t output, size_t input);

// Runs the program on the runner's own inputs. Unless `timeout_ns` is 0, the run fails once it has taken that long.
thunkrt_status thunkrt_runner_run(thunkrt_runner *runner, uint64_t timeout_ns);

// Runs the program on the caller's memory, with no copy. `inputs` and `outputs` have a pointer for each port, to as
// many bytes as its size, and no output may overlap another or an input. Where a pointer or a whole list is NULL,
// the runner's own memory is used. If the run fails, the outputs may be partly written.
thunkrt_status thunkrt_runner_run_on(thunkrt_runner *runner,
                                     const void *const *inputs,
                                     void *const *outputs,
                                     uint64_t timeout_ns);

// Makes a handle that cancels this runner's runs. It may outlive the runner.
thunkrt_status thunkrt_canceller_create(thunkrt_runner *runner, thunkrt_canceller **canceller);

// Stops the run that is going on, or else the next one.
thunkrt_status thunkrt_canceller_cancel(const thunkrt_canceller *canceller);

// Withdraws a cancel that no run has seen, such as one that came just after its run had ended.
thunkrt_status thunkrt_canceller_reset(const thunkrt_canceller *canceller);

// No other thread may be using it.
void thunkrt_canceller_destroy(thunkrt_canceller *canceller);

// The UTF-8 message of this thread's last failed call, or "". It lasts until the thread's next failure or its end.
const char *thunkrt_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* THUNKRT_H */
