// Runs a filter with state in a loop: smooth capi/examples/smooth.mlir

#include <stdio.h>
#include <stdlib.h>

#include "thunkrt.h"

static void check(thunkrt_status status) {
    if (status != THUNKRT_OK) {
        fprintf(stderr, "error: %s\n", thunkrt_last_error());
        exit(1);
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PROGRAM\n", argv[0]);
        return 2;
    }
    thunkrt_pool *pool;
    thunkrt_executable *filter;
    thunkrt_runner *runner;
    size_t state, sample, next;
    check(thunkrt_pool_create(2, THUNKRT_SPIN_DEFAULT, false, &pool));
    check(thunkrt_executable_load(argv[1], 0, &filter));
    check(thunkrt_executable_find_input(filter, "state", &state));
    check(thunkrt_executable_find_input(filter, "sample", &sample));
    check(thunkrt_executable_find_output(filter, "next", &next));
    check(thunkrt_runner_create(filter, pool, &runner));
    check(thunkrt_runner_feed_back(runner, next, state));

    // Nothing in this loop allocates or locks, apart from printf.
    for (int tick = 0; tick < 3; tick++) {
        float sensors[4] = {64, 128, -64, 0}, smooth[4];
        check(thunkrt_runner_set_input(runner, sample, sensors, sizeof sensors));
        check(thunkrt_runner_run(runner, 0));
        check(thunkrt_runner_get_output(runner, next, smooth, sizeof smooth));
        printf("%g %g %g %g\n", smooth[0], smooth[1], smooth[2], smooth[3]);
    }

    thunkrt_runner_destroy(runner);
    thunkrt_executable_destroy(filter);
    thunkrt_pool_destroy(pool);
    return 0;
}
