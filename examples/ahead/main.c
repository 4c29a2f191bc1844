// Runs a policy that has been compiled to an object file. docs/object-files.md says how to build it.

#include <stdio.h>

#include "policy.h"

int main(void) {
    thunkrt_executable *policy = NULL;
    thunkrt_runner *runner = NULL;
    float observation[12], action[4];
    for (int index = 0; index < 12; index++) observation[index] = 0.5f;

    bool failed = thunkrt_executable_from_object(&policy_object, NULL, &policy) != THUNKRT_OK ||
                  thunkrt_runner_create(policy, NULL, &runner) != THUNKRT_OK ||
                  thunkrt_runner_set_input(runner, POLICY_INPUT_OBSERVATION, observation, sizeof observation) != THUNKRT_OK ||
                  thunkrt_runner_run(runner, 0) != THUNKRT_OK ||
                  thunkrt_runner_get_output(runner, POLICY_OUTPUT_RESULT, action, sizeof action) != THUNKRT_OK;
    if (failed) {
        fprintf(stderr, "error: %s\n", thunkrt_last_error());
    } else {
        for (int index = 0; index < 4; index++) printf("%.4f\n", action[index]);
    }

    thunkrt_runner_destroy(runner);
    thunkrt_executable_destroy(policy);
    return failed;
}
