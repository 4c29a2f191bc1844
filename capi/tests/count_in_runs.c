// Linked into a program, it fails that program if a thread uses the heap while it is in a run or takes up a swap.
// It stands in for glibc's allocator, and for the library's functions by the linker's --wrap.

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "thunkrt.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static __thread long calls;
static long runs;

void *malloc(size_t size) { return calls++, __libc_malloc(size); }
void *calloc(size_t items, size_t size) { return calls++, __libc_calloc(items, size); }
void *realloc(void *old, size_t size) { return calls++, __libc_realloc(old, size); }
int posix_memalign(void **block, size_t alignment, size_t size) {
    return calls++, !(*block = __libc_memalign(alignment, size));
}
void free(void *block) { calls += block != NULL, __libc_free(block); }

#define WRAP(name, parameters, arguments)                \
    thunkrt_status __real_##name parameters;             \
    thunkrt_status __wrap_##name parameters {            \
        long before = calls;                             \
        thunkrt_status status = __real_##name arguments; \
        assert(before > 0 && calls == before);           \
        runs++;                                          \
        return status;                                   \
    }
WRAP(thunkrt_runner_run, (thunkrt_runner * runner, uint64_t timeout), (runner, timeout))
WRAP(thunkrt_runner_run_graph,
     (thunkrt_runner * runner, const thunkrt_slice *lent, size_t count, void *context, uint64_t timeout),
     (runner, lent, count, context, timeout))

bool __real_thunkrt_runner_update(thunkrt_runner *);
bool __wrap_thunkrt_runner_update(thunkrt_runner *runner) {
    static __thread bool is_prepared;
    long before = calls;
    bool swapped = __real_thunkrt_runner_update(runner);
    assert(!is_prepared || calls == before);
    is_prepared = true;
    return swapped;
}

__attribute__((destructor)) static void some_run_was_watched(void) { assert(runs > 0); }
