// Every function, with good and bad arguments: interface capi/examples/smooth.mlir

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "thunkrt.h"

#define OK(call) assert((call) == THUNKRT_OK)
#define FAILS(call, status, text) assert((call) == (status) && strstr(thunkrt_last_error(), text))

static const char ENDLESS[] =
    "func.func @main(%go: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {\n"
    "  %0 = stablehlo.while(%y = %x) : tensor<f32>\n"
    "  cond { stablehlo.return %go : tensor<i1> }\n"
    "  do { %z = stablehlo.negate %y : tensor<f32>\n stablehlo.return %z : tensor<f32> }\n"
    "  return %0 : tensor<f32>\n"
    "}\n";

static void loading_fails_with_the_cause(const char *path) {
    thunkrt_executable *executable = NULL;
    thunkrt_pool *pool = NULL;
    assert(*thunkrt_last_error() == 0 && strchr(thunkrt_version(), '.'));
    FAILS(thunkrt_executable_load("missing.mlir", 0, &executable), THUNKRT_ERROR_IO, "missing.mlir");
    FAILS(thunkrt_executable_load(NULL, 0, &executable), THUNKRT_ERROR_ARGUMENT, "`path` is NULL");
    FAILS(thunkrt_executable_load(path, 0, NULL), THUNKRT_ERROR_ARGUMENT, "`executable` is NULL");
    FAILS(thunkrt_executable_load(path, 64, &executable), THUNKRT_ERROR_ARGUMENT, "unknown bit");
    FAILS(thunkrt_executable_from_bytes(ENDLESS, 90, 0, &executable), THUNKRT_ERROR_PROGRAM, "2:");
    FAILS(thunkrt_executable_from_bytes("\x89thunkrt", 8, 0, &executable), THUNKRT_ERROR_PROGRAM, "truncated");
    FAILS(thunkrt_pool_create(1, -4, false, &pool), THUNKRT_ERROR_ARGUMENT, "spin_ns");
    FAILS(thunkrt_runner_run(NULL, 0), THUNKRT_ERROR_ARGUMENT, "`runner` is NULL");
    assert(!executable && !pool);
    thunkrt_executable_destroy(NULL);
}

static void ports_are_described_and_checked(const char *path) {
    thunkrt_executable *executable;
    thunkrt_runner *runner;
    size_t index;
    OK(thunkrt_executable_load(path, THUNKRT_NO_NATIVE_CODE, &executable));
    assert(thunkrt_executable_input_count(executable) == 2 && thunkrt_executable_output_count(executable) == 1);
    const thunkrt_port *port = thunkrt_executable_input(executable, 1);
    assert(!strcmp(port->name, "sample") && port->element_type == THUNKRT_F32 && !port->frozen && !port->donated);
    assert(port->rank == 1 && port->dims[0] == 4 && port->size == 16);
    assert(!thunkrt_executable_output(executable, 1) && !thunkrt_executable_warning(executable, 0));
    FAILS(thunkrt_executable_find_input(executable, "nonsense", &index), THUNKRT_ERROR_NOT_FOUND, "nonsense");
    OK(thunkrt_runner_create(executable, NULL, &runner));
    thunkrt_executable_destroy(executable);

    const float state[4] = {4, 4, 4, 4}, sample[4] = {8, 0, 4, -4}, expected[4] = {5, 3, 4, 2};
    float next[4];
    FAILS(thunkrt_runner_set_input(runner, 0, state, 12), THUNKRT_ERROR_ARGUMENT, "has 16 bytes, not 12");
    FAILS(thunkrt_runner_set_input(runner, 2, state, 16), THUNKRT_ERROR_NOT_FOUND, "2");
    FAILS(thunkrt_runner_get_output(runner, 0, next, 16), THUNKRT_ERROR_UNAVAILABLE, "run");
    OK(thunkrt_runner_set_input(runner, 0, state, 16));
    const void *inputs[] = {NULL, sample};
    void *outputs[] = {next};
    OK(thunkrt_runner_run_on(runner, inputs, outputs, 0));
    assert(!memcmp(next, expected, 16));
    OK(thunkrt_runner_run_on(runner, NULL, NULL, UINT64_MAX));
    OK(thunkrt_runner_get_output(runner, 0, next, 16));
    assert(next[0] == 3);
    thunkrt_runner_destroy(runner);
}

static const char TOTAL[] =
    "func.func @main(%x: tensor<?xf32> loc(\"x\"), %total: tensor<?xf32>) -> tensor<?xf32> {\n"
    "  %0 = stablehlo.add %x, %total : tensor<?xf32>\n"
    "  return %0 : tensor<?xf32>\n"
    "}\n";

static void options_fix_shapes_freeze_and_feed_back(const char *path) {
    thunkrt_options *options;
    thunkrt_executable *executable;
    thunkrt_runner *runner;
    const size_t dims[] = {2};
    const float x[2] = {1, 2};
    float total[2];
    FAILS(thunkrt_executable_from_bytes(TOTAL, strlen(TOTAL), 0, &executable), THUNKRT_ERROR_ARGUMENT, "is open");
    OK(thunkrt_options_create(&options));
    FAILS(thunkrt_options_shape(options, "x", NULL, 1), THUNKRT_ERROR_ARGUMENT, "`dims` is NULL");
    FAILS(thunkrt_options_freeze_as(options, "x", THUNKRT_F32, x, SIZE_MAX / 4 + 2), THUNKRT_ERROR_ARGUMENT, "large");
    OK(thunkrt_options_freeze(options, "x", x, sizeof x));
    FAILS(thunkrt_executable_from_bytes_with(TOTAL, strlen(TOTAL), 0, options, &executable), THUNKRT_ERROR_ARGUMENT,
          "needs a shape");
    OK(thunkrt_options_shape(options, "x", dims, 1));
    OK(thunkrt_options_shape(options, "1", dims, 1));
    OK(thunkrt_options_feed_back(options, "0", "1"));
    FAILS(thunkrt_executable_load_with(path, 0, options, &executable), THUNKRT_ERROR_NOT_FOUND, "`x`");
    OK(thunkrt_executable_from_bytes_with(TOTAL, strlen(TOTAL), 0, options, &executable));
    assert(thunkrt_executable_input(executable, 0)->frozen && thunkrt_executable_input(executable, 1)->fed_back);
    OK(thunkrt_runner_create(executable, NULL, &runner));
    thunkrt_executable_destroy(executable);
    OK(thunkrt_options_dimension(options, "batch", 2));
    FAILS(thunkrt_executable_from_bytes_with(TOTAL, strlen(TOTAL), 0, options, &executable), THUNKRT_ERROR_ARGUMENT,
          "no dimension `batch`");
    thunkrt_options_destroy(options);

    OK(thunkrt_runner_run(runner, 0));
    OK(thunkrt_runner_run(runner, 0));
    OK(thunkrt_runner_get_output(runner, 0, total, sizeof total));
    assert(total[0] == 2 && total[1] == 4);
    thunkrt_runner_destroy(runner);
}

static void a_runner_outlives_deadlines_and_cancels(void) {
    thunkrt_executable *executable;
    thunkrt_pool *pool;
    thunkrt_runner *runner;
    thunkrt_canceller *canceller;
    const bool go = true, stop = false;
    OK(thunkrt_pool_create(2, 0, false, &pool));
    OK(thunkrt_executable_from_bytes(ENDLESS, strlen(ENDLESS), 0, &executable));
    OK(thunkrt_runner_create(executable, pool, &runner));
    FAILS(thunkrt_pool_pin_caller(pool), THUNKRT_ERROR_POOL, "without pinning");
    thunkrt_pool_destroy(pool);
    OK(thunkrt_canceller_create(runner, &canceller));
    OK(thunkrt_runner_set_input(runner, 0, &go, 1));
    FAILS(thunkrt_runner_run(runner, 1000000), THUNKRT_ERROR_DEADLINE, "deadline");
    OK(thunkrt_canceller_cancel(canceller));
    FAILS(thunkrt_runner_run(runner, 0), THUNKRT_ERROR_CANCELLED, "cancel");
    OK(thunkrt_runner_set_input(runner, 0, &stop, 1));
    OK(thunkrt_runner_run(runner, 0));
    OK(thunkrt_canceller_cancel(canceller));
    OK(thunkrt_canceller_reset(canceller));
    OK(thunkrt_runner_run(runner, 0));
    thunkrt_runner_destroy(runner);
    OK(thunkrt_canceller_cancel(canceller));
    thunkrt_canceller_destroy(canceller);
    thunkrt_executable_destroy(executable);
}

int main(int argc, char **argv) {
    assert(argc == 2);
    loading_fails_with_the_cause(argv[1]);
    ports_are_described_and_checked(argv[1]);
    options_fix_shapes_freeze_and_feed_back(argv[1]);
    a_runner_outlives_deadlines_and_cancels();
    puts("the C interface works");
    return 0;
}
