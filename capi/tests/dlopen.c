// Loaded with dlopen, the library allocates in no run, on any thread: dlopen LIBRARY
// It counts calls by standing in for glibc's allocator, which is also where thread-local storage comes from.

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "thunkrt.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static long calls;
static long count(long more) { return __atomic_add_fetch(&calls, more, __ATOMIC_SEQ_CST); }

void *malloc(size_t size) { return count(1), __libc_malloc(size); }
void *calloc(size_t items, size_t size) { return count(1), __libc_calloc(items, size); }
void *realloc(void *old, size_t size) { return count(1), __libc_realloc(old, size); }
int posix_memalign(void **block, size_t alignment, size_t size) {
    return count(1), !(*block = __libc_memalign(alignment, size));
}
void free(void *block) { count(block != NULL), __libc_free(block); }

#define FUNCTIONS(X)                                                                                       \
    X(pool_create) X(executable_from_bytes) X(runner_create) X(runner_run) X(runner_get_output)            \
    X(canceller_create) X(canceller_cancel) X(last_error)
#define DECLARE(name) static __typeof__(thunkrt_##name) *name;
#define FIND(name) assert((*(void **)&name = dlsym(library, "thunkrt_" #name)));
FUNCTIONS(DECLARE)

// Large enough for the workers to be called.
static const char PROGRAM[] =
    "func.func @main(%x: tensor<65536xf32>, %y: tensor<65536xf32>) -> (tensor<65536xf32>, tensor<65536xf32>) {\n"
    "  %0 = stablehlo.tanh %x : tensor<65536xf32>\n"
    "  %1 = stablehlo.exponential %y : tensor<65536xf32>\n"
    "  return %0, %1 : tensor<65536xf32>, tensor<65536xf32>\n"
    "}\n";

static thunkrt_runner *runner;
static thunkrt_canceller *canceller;
static pthread_barrier_t created;

// Each thread is new to the library.
static void *run_without_the_heap(void *also_succeed) {
    float output;
    pthread_barrier_wait(&created);
    long before = count(0);
    assert(*last_error() == 0);
    assert(runner_run(runner, 1) == THUNKRT_ERROR_DEADLINE && strstr(last_error(), "deadline"));
    assert(canceller_cancel(canceller) == THUNKRT_OK);
    assert(runner_run(runner, 0) == THUNKRT_ERROR_CANCELLED && strstr(last_error(), "cancelled"));
    assert(runner_get_output(runner, 0, &output, 4) == THUNKRT_ERROR_UNAVAILABLE);
    for (int run = 0; also_succeed && run < 20; run++) assert(runner_run(runner, 0) == THUNKRT_OK);
    assert(count(0) == before);
    return NULL;
}

int main(int argc, char **argv) {
    assert(argc == 2);
    void *library = dlopen(argv[1], RTLD_NOW);
    assert(library);
    FUNCTIONS(FIND)

    thunkrt_pool *pool;
    thunkrt_executable *executable;
    long before = count(0);
    assert(pool_create(3, THUNKRT_SPIN_DEFAULT, false, &pool) == THUNKRT_OK);
    assert(count(0) > before);
    assert(executable_from_bytes(PROGRAM, strlen(PROGRAM), 0, &executable) == THUNKRT_OK);
    assert(runner_create(executable, pool, &runner) == THUNKRT_OK);
    assert(canceller_create(runner, &canceller) == THUNKRT_OK);

    // More threads than the library has room for messages, so that those of ended threads must be reused.
    pthread_barrier_init(&created, NULL, 2);
    for (int number = 0; number < 300; number++) {
        pthread_t thread;
        assert(!pthread_create(&thread, NULL, run_without_the_heap, number < 2 ? &thread : NULL));
        pthread_barrier_wait(&created);
        pthread_join(thread, NULL);
    }
    puts("no run touched the heap");
    return 0;
}
