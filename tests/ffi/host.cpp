// Runs an export whose only call is `count` through the C++ header, with each way of giving it a handler.
// Usage: host PROGRAM SELF_REGISTERING_LIBRARY

#include <cstdio>
#include <thunkrt.hpp>

// The host needs none of XLA's headers.
extern "C" {
XLA_FFI_Error *Count(XLA_FFI_CallFrame *), *CountForHost(XLA_FFI_CallFrame *), *MakeCounter(XLA_FFI_CallFrame *);
void *CounterId();
const void *CounterInfo();
}

static void run_twice(const char *path, const thunkrt::Options &options) {
    auto executable = thunkrt::Executable::load(path, options);
    if (!executable) return static_cast<void>(std::puts(executable.message()));
    auto output = executable.value().output<int32_t>("0").value();
    auto runner = executable.value().runner(thunkrt::Pool::create(1).value()).value();
    std::array<int32_t, 1> first{}, second{};
    for (auto *result : {&first, &second}) {
        runner.run().check();
        runner.read(output, *result).check();
    }
    std::printf("%d %d\n", first[0], second[0]);
}

int main(int, char **arguments) {
    const char *path = arguments[1];
    run_twice(path, thunkrt::Options());
    run_twice(path, thunkrt::Options().ffi_handler("count", Count, MakeCounter));
    run_twice(path, thunkrt::Options().ffi_type(CounterId(), CounterInfo()).ffi_handler("count", Count, MakeCounter));
    // A counter is just its next value.
    int32_t counter = 40;
    run_twice(path, thunkrt::Options().ffi_handler("count", CountForHost).ffi_user_data(CounterId(), &counter));
    run_twice(path, thunkrt::Options().ffi_library(arguments[2]));
}
