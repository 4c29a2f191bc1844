// Checks that the object which is linked in gives the bits of generated code: same_bits PROGRAM

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

static void check(thunkrt_status status) {
    if (status != THUNKRT_OK) {
        fprintf(stderr, "error: %s\n", thunkrt_last_error());
        exit(1);
    }
}

// Inputs of `f32` get the same arbitrary numbers in every call, and the others are zeros.
static thunkrt_runner *run(const thunkrt_executable *executable, const thunkrt_pool *pool) {
    thunkrt_runner *runner;
    check(thunkrt_runner_create(executable, pool, &runner));
    srand(1);
    for (size_t input = 0; input < thunkrt_executable_input_count(executable); input++) {
        const thunkrt_port *port = thunkrt_executable_input(executable, input);
        float *elements = calloc(port->size + 1, 1);
        for (size_t index = 0; port->element_type == THUNKRT_F32 && index < port->size / sizeof(float); index++) {
            elements[index] = (float)rand() / (float)RAND_MAX;
        }
        check(thunkrt_runner_set_input(runner, input, elements, port->size));
        free(elements);
    }
    check(thunkrt_runner_run(runner, 0));
    return runner;
}

int main(int argc, char **argv) {
    thunkrt_pool *pool;
    thunkrt_executable *generated, *ahead;
    check(thunkrt_pool_create(2, THUNKRT_SPIN_DEFAULT, false, &pool));
    check(thunkrt_executable_load(argv[argc - 1], 0, &generated));
    check(thunkrt_executable_from_object(&program_object, NULL, &ahead));
    thunkrt_runner *first = run(generated, pool), *second = run(ahead, pool);
    for (size_t output = 0; output < thunkrt_executable_output_count(generated); output++) {
        size_t size = thunkrt_executable_output(generated, output)->size;
        char *expected = malloc(size + 1), *found = malloc(size + 1);
        check(thunkrt_runner_get_output(first, output, expected, size));
        check(thunkrt_runner_get_output(second, output, found, size));
        if (memcmp(expected, found, size) != 0) {
            fprintf(stderr, "output %zu of %s has other bits from the object\n", output, argv[argc - 1]);
            return 1;
        }
        free(expected);
        free(found);
    }
    return 0;
}
