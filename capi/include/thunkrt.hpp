// The C++17 interface of thunkrt: owners for the handles of thunkrt.h, and typed views. See docs/cpp.md.
//
// Whatever can fail returns a Status or a Result. Only their check() and value() throw, or abort if exceptions are off.
// thunkrt.h says what each call does, and get() gives any handle to the functions there.

#ifndef THUNKRT_HPP
#define THUNKRT_HPP

#include <array>
#include <cassert>
#include <chrono>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "thunkrt.h"

namespace thunkrt {

// What check() and value() throw.
class Error : public std::runtime_error {
public:
    Error(thunkrt_status code, const char *message) : std::runtime_error(message), code_(code) {}
    thunkrt_status code() const noexcept { return code_; }

private:
    thunkrt_status code_;
};

// How a call ended. It allocates nothing.
class [[nodiscard]] Status {
public:
    Status(thunkrt_status code = THUNKRT_OK) noexcept : code_(code) {}
    explicit operator bool() const noexcept { return code_ == THUNKRT_OK; }
    thunkrt_status code() const noexcept { return code_; }
    // Ask on the thread that made the call, before another of its calls fails.
    const char *message() const noexcept { return *this ? "" : thunkrt_last_error(); }

    void check() const {
        if (*this) return;
#ifdef __cpp_exceptions
        throw Error(code_, message());
#else
        std::fprintf(stderr, "thunkrt: %s\n", message());
        std::abort();
#endif
    }

private:
    thunkrt_status code_;
};

// For a callback to fail with.
inline Status fail(const char *message) noexcept { return thunkrt_fail(message); }

// A value, or the status of the call that could not give one.
template <class T>
class [[nodiscard]] Result : public Status {
public:
    Result(T value) : value_(std::move(value)) {}
    Result(Status failure) noexcept : Status(failure) { assert(!failure); }
    T &value() & { return check(), *value_; }
    const T &value() const & { return check(), *value_; }
    T value() && { return check(), std::move(*value_); }

private:
    std::optional<T> value_;
};

// The bits of the 16-bit floats, which C++17 lacks.
enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

// An element of a float of at most 8 bits or an integer of fewer, such as `Small<THUNKRT_I4>`.
template <thunkrt_type> struct Small { std::uint8_t bits; };

// The element type that T stands for. Specialise it for a type of your own, such as another library's half.
template <class T> struct ElementType;
template <thunkrt_type type> using TypeConstant = std::integral_constant<thunkrt_type, type>;
template <class T> struct ElementType<const T> : ElementType<T> {};
template <> struct ElementType<bool> : TypeConstant<THUNKRT_BOOL> {};
template <> struct ElementType<std::int8_t> : TypeConstant<THUNKRT_I8> {};
template <> struct ElementType<std::int16_t> : TypeConstant<THUNKRT_I16> {};
template <> struct ElementType<std::int32_t> : TypeConstant<THUNKRT_I32> {};
template <> struct ElementType<std::int64_t> : TypeConstant<THUNKRT_I64> {};
template <> struct ElementType<std::uint8_t> : TypeConstant<THUNKRT_U8> {};
template <> struct ElementType<std::uint16_t> : TypeConstant<THUNKRT_U16> {};
template <> struct ElementType<std::uint32_t> : TypeConstant<THUNKRT_U32> {};
template <> struct ElementType<std::uint64_t> : TypeConstant<THUNKRT_U64> {};
template <> struct ElementType<Float16> : TypeConstant<THUNKRT_F16> {};
template <> struct ElementType<BFloat16> : TypeConstant<THUNKRT_BF16> {};
template <thunkrt_type type> struct ElementType<Small<type>> : TypeConstant<type> {};
template <> struct ElementType<float> : TypeConstant<THUNKRT_F32> {};
template <> struct ElementType<double> : TypeConstant<THUNKRT_F64> {};
template <> struct ElementType<std::complex<float>> : TypeConstant<THUNKRT_COMPLEX64> {};
template <> struct ElementType<std::complex<double>> : TypeConstant<THUNKRT_COMPLEX128> {};

// Elements that lie side by side in someone else's memory. Arrays, vectors and spans convert to it.
template <class T>
class Span {
public:
    Span(T *data, std::size_t size) noexcept : data_(data), size_(size) {}
    template <class Range,
              class = std::enable_if_t<std::is_convertible_v<decltype(std::data(std::declval<Range &>())), T *>>>
    Span(Range &&range) noexcept : Span(std::data(range), std::size(range)) {}

    T *data() const noexcept { return data_; }
    std::size_t size() const noexcept { return size_; }
    T *begin() const noexcept { return data_; }
    T *end() const noexcept { return data_ + size_; }
    T &operator[](std::size_t index) const noexcept {
        assert(index < size_);
        return data_[index];
    }

private:
    T *data_;
    std::size_t size_;
};

// A tensor in the library's memory, whose element type has been checked.
template <class T>
class View : public Span<T> {
public:
    explicit View(const thunkrt_view &view) noexcept
        : Span<T>(static_cast<T *>(view.data), view.count), dims_(view.dims, view.rank) {}
    Span<const std::size_t> dims() const noexcept { return dims_; }

private:
    Span<const std::size_t> dims_;
};

// An input or an output, found once. It serves every runner whose program has the same signature.
template <class T> struct Input {
    std::size_t index;
};
template <class T> struct Output {
    std::size_t index;
};

namespace detail {

// Keeps a parameter out of template argument deduction, so that arrays and vectors can convert to it.
template <class T> using Given = typename std::enable_if<true, Span<T>>::type;

template <class Handle, void (*destroy)(Handle *)>
class Owner {
public:
    // Takes the handle over.
    explicit Owner(Handle *handle = nullptr) noexcept : handle_(handle, destroy) {}
    Handle *get() const noexcept { return handle_.get(); }
    Handle *release() noexcept { return handle_.release(); }

private:
    std::unique_ptr<Handle, void (*)(Handle *)> handle_;
};

// Calls a function whose last parameter receives a Raw, and makes a T of that.
template <class T, class Raw = T, class Function, class... Arguments>
Result<T> receive(Function function, Arguments... arguments) {
    Raw raw{};
    if (Status status = function(arguments..., &raw); !status) return status;
    return T(raw);
}

template <class T, class Function, class Handle>
Result<View<T>> view(Function function, Handle *handle, std::size_t index) {
    return receive<View<T>, thunkrt_view>(function, handle, index, ElementType<T>::value);
}

// Calls the user's function, which returns a Status or nothing, and lets no exception into the library.
template <class Function, class... Arguments>
thunkrt_status call(void *function, Arguments... arguments) noexcept {
    auto body = [&] {
        if constexpr (std::is_void_v<std::invoke_result_t<Function &, Arguments...>>) {
            (*static_cast<Function *>(function))(arguments...);
            return THUNKRT_OK;
        } else {
            return Status((*static_cast<Function *>(function))(arguments...)).code();
        }
    };
#ifdef __cpp_exceptions
    try {
        return body();
    } catch (const Error &error) {
        thunkrt_fail(error.what());
        return error.code();
    } catch (const std::exception &error) {
        return thunkrt_fail(error.what());
    } catch (...) {
        return thunkrt_fail("the callback threw an exception");
    }
#else
    return body();
#endif
}

template <class Function>
void release(void *function) noexcept {
    delete static_cast<Function *>(function);
}

// The first failure among calls that are reported later. It keeps the message, which a later failure would replace.
class FirstFailure {
public:
    void note(Status status) {
        if (status || code_ != THUNKRT_OK) return;
        code_ = status.code();
        message_ = status.message();
    }
    Status status() const {
        if (code_ != THUNKRT_OK) thunkrt_fail(message_.c_str());
        return code_;
    }

private:
    thunkrt_status code_ = THUNKRT_OK;
    std::string message_;
};

// To the library 0 is no timeout, so one that has run out becomes the shortest.
inline std::uint64_t timeout_ns(std::optional<std::chrono::nanoseconds> timeout) noexcept {
    return !timeout ? 0 : timeout->count() > 0 ? static_cast<std::uint64_t>(timeout->count()) : 1;
}

}  // namespace detail

using Timeout = std::optional<std::chrono::nanoseconds>;

class Pool : public detail::Owner<thunkrt_pool, thunkrt_pool_destroy> {
public:
    // With no handle, it stands for the calling thread alone.
    using Owner::Owner;

    static Result<Pool> create(const thunkrt_pool_options &options) {
        return detail::receive<Pool, thunkrt_pool *>(thunkrt_pool_create_with, &options, sizeof options);
    }
    // `threads` counts the caller, and 0 means every core.
    static Result<Pool> create(std::size_t threads = 0) {
        thunkrt_pool_options options{};
        options.threads = threads;
        return create(options);
    }
    // Each worker first calls `on_start(worker)`.
    template <class Function>
    static Result<Pool> create(thunkrt_pool_options options, Function on_start) {
        options.on_start = detail::call<Function, std::size_t>;
        options.user = &on_start;
        return create(options);
    }
    Status pin_caller() const { return thunkrt_pool_pin_caller(get()); }
    Status promote_caller() const { return thunkrt_pool_promote_caller(get()); }
};

// A custom call that is being run.
class Call {
public:
    explicit Call(thunkrt_call *call) noexcept : call_(call) {}
    thunkrt_call *get() const noexcept { return call_; }

    template <class T>
    Result<View<const T>> operand(std::size_t index) const {
        return detail::view<const T>(thunkrt_call_operand, call_, index);
    }
    template <class T>
    Result<View<T>> result(std::size_t index) const {
        return detail::view<T>(thunkrt_call_result, call_, index);
    }
    Result<bool> boolean(const char *name) const { return detail::receive<bool>(thunkrt_call_boolean, call_, name); }
    Result<std::int64_t> integer(const char *name) const {
        return detail::receive<std::int64_t>(thunkrt_call_integer, call_, name);
    }
    Result<double> floating(const char *name) const { return detail::receive<double>(thunkrt_call_float, call_, name); }
    Result<std::string_view> text(const char *name) const {
        const char *data;
        std::size_t size;
        if (Status status = thunkrt_call_text(call_, name, &data, &size); !status) return status;
        return std::string_view(data, size);
    }
    bool should_stop() const { return thunkrt_call_should_stop(call_); }

private:
    thunkrt_call *call_;
};

// What loading is told. The calls chain, and the first that fails is reported by the load.
class Options : public detail::Owner<thunkrt_options, thunkrt_options_destroy> {
public:
    Options() : Owner(create()) {}

    Options &shape(const char *input, std::initializer_list<std::size_t> dims) {
        return shape(input, Span<const std::size_t>(dims));
    }
    Options &shape(const char *input, Span<const std::size_t> dims) {
        return note(thunkrt_options_shape(get(), input, dims.data(), dims.size()));
    }
    Options &dimension(const char *name, std::size_t length) {
        return note(thunkrt_options_dimension(get(), name, length));
    }
    Options &feed_back(const char *output, const char *input) {
        return note(thunkrt_options_feed_back(get(), output, input));
    }
    template <class Range>
    Options &freeze(const char *input, const Range &elements) {
        using T = std::remove_pointer_t<decltype(std::data(elements))>;
        return note(
            thunkrt_options_freeze_as(get(), input, ElementType<T>::value, std::data(elements), std::size(elements)));
    }
    // Runs `handler(Call)`, which several threads may be in at once.
    template <class Function>
    Options &custom_call(const char *target, Function handler) {
        auto run = [](void *user, thunkrt_call *call) { return detail::call<Function>(user, Call(call)); };
        return note(thunkrt_options_custom_call(get(), target, run, new Function(std::move(handler)),
                                                detail::release<Function>));
    }
    // These four take what was written for jax.ffi.
    Options &ffi_handler(const char *target, thunkrt_ffi_function execute, thunkrt_ffi_function instantiate = nullptr,
                         thunkrt_ffi_function prepare = nullptr, thunkrt_ffi_function initialize = nullptr) {
        const thunkrt_ffi_handler handler{instantiate, prepare, initialize, execute};
        return note(thunkrt_options_ffi_handler(get(), target, &handler));
    }
    Options &ffi_library(const char *path) { return note(thunkrt_options_ffi_library(get(), path)); }
    Options &ffi_type(void *type_id, const void *type_info) { return note(thunkrt_ffi_register_type(type_id, type_info)); }
    Options &ffi_user_data(void *type_id, void *data) { return note(thunkrt_options_ffi_user_data(get(), type_id, data)); }
    Status status() const { return failure_.status(); }

private:
    static thunkrt_options *create() {
        thunkrt_options *options = nullptr;
        thunkrt_options_create(&options);
        return options;
    }
    Options &note(Status status) {
        failure_.note(status);
        return *this;
    }
    detail::FirstFailure failure_;
};

class Monitor : public detail::Owner<thunkrt_monitor, thunkrt_monitor_destroy> {
public:
    using Owner::Owner;
    static Result<Monitor> create() { return detail::receive<Monitor, thunkrt_monitor *>(thunkrt_monitor_create); }
    Result<thunkrt_latencies> read(bool restart = false) const {
        return detail::receive<thunkrt_latencies>(thunkrt_monitor_read, get(), restart);
    }
};

class Canceller : public detail::Owner<thunkrt_canceller, thunkrt_canceller_destroy> {
public:
    using Owner::Owner;
    void cancel() const { thunkrt_canceller_cancel(get()); }
    void reset() const { thunkrt_canceller_reset(get()); }
};

// Hands runners of type R to one that is in use on another thread.
template <class R>
class Publisher : public detail::Owner<thunkrt_publisher, thunkrt_publisher_destroy> {
public:
    using Owner::Owner;
    Status publish(R next) { return thunkrt_publisher_publish(get(), next.release()); }
    // Frees the runners that have been replaced, and returns whether an offer is still waiting.
    bool collect() { return thunkrt_publisher_collect(get()); }
};

// What the runners of programs and of graphs have in common.
template <class R>
class Controls : public detail::Owner<thunkrt_runner, thunkrt_runner_destroy> {
public:
    using Owner::Owner;

    Status set_options(const thunkrt_run_options &options) {
        return thunkrt_runner_set_options(get(), &options, sizeof options);
    }
    Status set_monitor(const Monitor &monitor) { return thunkrt_runner_set_monitor(get(), monitor.get()); }
    Status start_trace(std::size_t events_per_thread) { return thunkrt_runner_start_trace(get(), events_per_thread); }
    Status finish_trace(const char *path) { return thunkrt_runner_finish_trace(get(), path); }
    std::chrono::nanoseconds overrun() const { return std::chrono::nanoseconds(thunkrt_runner_overrun(get())); }
    Result<Canceller> canceller() {
        return detail::receive<Canceller, thunkrt_canceller *>(thunkrt_canceller_create, get());
    }
    Result<Publisher<R>> publisher() {
        return detail::receive<Publisher<R>, thunkrt_publisher *>(thunkrt_publisher_create, get());
    }
    // Takes up the publisher's latest offer, and returns whether there was one. A thread's first call allocates.
    bool update() { return thunkrt_runner_update(get()); }
};

// Runs a program. A view lasts until the runner next runs or is updated.
class Runner : public Controls<Runner> {
public:
    using Controls::Controls;

    template <class T>
    Result<View<T>> edit(Input<T> input) {
        return detail::view<T>(thunkrt_runner_edit_input, get(), input.index);
    }
    template <class T>
    Result<View<const T>> view(Input<T> input) const {
        return detail::view<const T>(thunkrt_runner_view_input, get(), input.index);
    }
    template <class T>
    Result<View<const T>> view(Output<T> output) const {
        return detail::view<const T>(thunkrt_runner_view_output, get(), output.index);
    }

    // Copies to an input, or from an output. The type and the length are checked.
    template <class T>
    Status write(Input<T> input, detail::Given<const T> elements) {
        if (Status status = view(input); !status) return status;
        return thunkrt_runner_set_input(get(), input.index, elements.data(), elements.size() * sizeof(T));
    }
    template <class T>
    Status read(Output<T> output, detail::Given<T> elements) const {
        if (Status status = view(output); !status) return status;
        return thunkrt_runner_get_output(get(), output.index, elements.data(), elements.size() * sizeof(T));
    }

    Status run(Timeout timeout = {}) { return thunkrt_runner_run(get(), detail::timeout_ns(timeout)); }
};

class Executable : public detail::Owner<thunkrt_executable, thunkrt_executable_destroy> {
public:
    using Owner::Owner;

    static Result<Executable> load(const char *path, const Options &options = {}, std::uint32_t flags = 0) {
        if (Status status = options.status(); !status) return status;
        return detail::receive<Executable, thunkrt_executable *>(thunkrt_executable_load_with, path, flags,
                                                                 options.get());
    }
    static Result<Executable> from_bytes(std::string_view bytes, const Options &options = {}, std::uint32_t flags = 0) {
        if (Status status = options.status(); !status) return status;
        return detail::receive<Executable, thunkrt_executable *>(thunkrt_executable_from_bytes_with, bytes.data(),
                                                                 bytes.size(), flags, options.get());
    }
    static Result<Executable> from_object(const thunkrt_object &object, const Options &options = {}) {
        if (Status status = options.status(); !status) return status;
        return detail::receive<Executable, thunkrt_executable *>(thunkrt_executable_from_object, &object, options.get());
    }

    // Finds a port, and checks that its elements are of type T.
    template <class T>
    Result<Input<T>> input(const char *name) const {
        std::size_t index;
        if (Status status = thunkrt_executable_find_input(get(), name, &index); !status) return status;
        if (Status status = thunkrt_port_check_type(thunkrt_executable_input(get(), index), ElementType<T>::value);
            !status)
            return status;
        return Input<T>{index};
    }
    template <class T>
    Result<Output<T>> output(const char *name) const {
        std::size_t index;
        if (Status status = thunkrt_executable_find_output(get(), name, &index); !status) return status;
        if (Status status = thunkrt_port_check_type(thunkrt_executable_output(get(), index), ElementType<T>::value);
            !status)
            return status;
        return Output<T>{index};
    }

    Result<Runner> runner(const Pool &pool = Pool()) const {
        return detail::receive<Runner, thunkrt_runner *>(thunkrt_runner_create, get(), pool.get());
    }
};

// A task's use of a buffer. The task is given a Span<T> for it.
template <class T>
struct Use {
    thunkrt_use use;

    // Uses only the elements from `begin` up to `end`, which must not be empty.
    Use range(std::size_t begin, std::size_t end) const {
        assert(begin < end);
        return {{use.buffer, use.writes, begin * sizeof(T), (end - begin) * sizeof(T)}};
    }
    static Span<T> of(const thunkrt_slice &slice) { return {static_cast<T *>(slice.data), slice.size / sizeof(T)}; }
};

// A buffer of a graph. With a const T, tasks cannot write it.
template <class T>
struct Buffer {
    std::size_t number;

    Use<const T> read() const { return {{number, false, 0, 0}}; }
    Use<T> write() const {
        static_assert(!std::is_const_v<T>, "an input cannot be written");
        return {{number, true, 0, 0}};
    }
};

// The caller's memory for one input or output of a graph, for one run.
struct Loan {
    std::size_t position;
    thunkrt_slice slice;
};

// An input or an output of a graph.
template <class T>
struct LentBuffer : Buffer<T> {
    std::size_t position;

    Loan lend(Span<T> elements) const {
        return {position, {const_cast<std::remove_const_t<T> *>(elements.data()), elements.size() * sizeof(T)}};
    }
};

// A task that is being run.
class Task {
public:
    explicit Task(const thunkrt_task *task) noexcept : task_(task) {}
    const thunkrt_task *get() const noexcept { return task_; }

    void *context() const { return thunkrt_task_context(task_); }
    bool should_stop() const { return thunkrt_task_should_stop(task_); }
    Status run(Runner &runner) const { return thunkrt_task_run(task_, runner.get()); }
    // Calls `body(begin, end)` on several threads, with ranges that together cover the chunks.
    template <class Function>
    Status parallel_for(std::size_t chunks, std::chrono::nanoseconds cost, Function body) const {
        return thunkrt_task_parallel_for(task_, chunks, detail::timeout_ns(cost),
                                         detail::call<Function, std::size_t, std::size_t>, &body);
    }

private:
    const thunkrt_task *task_;
};

class GraphRunner : public Controls<GraphRunner> {
public:
    using Controls::Controls;

    // Runs with a loan for each input and output, in any order: run({in.lend(x), out.lend(y)}).
    template <std::size_t count>
    Status run(const Loan (&loans)[count], void *context = nullptr, Timeout timeout = {}) {
        // A slice that no loan replaces is refused.
        std::array<thunkrt_slice, count> slices;
        slices.fill({nullptr, 1});
        for (const Loan &loan : loans) {
            if (loan.position < count) slices[loan.position] = loan.slice;
        }
        return thunkrt_runner_run_graph(get(), slices.data(), count, context, detail::timeout_ns(timeout));
    }
    Status run(void *context = nullptr, Timeout timeout = {}) {
        return thunkrt_runner_run_graph(get(), nullptr, 0, context, detail::timeout_ns(timeout));
    }
    Status skip(const char *task) { return thunkrt_runner_skip(get(), task); }
    // One of the graph's own buffers. They have no type in the library, so T is not checked.
    template <class T>
    Result<Span<T>> buffer(const char *name) {
        thunkrt_slice slice;
        if (Status status = thunkrt_runner_buffer(get(), name, &slice); !status) return status;
        return Use<T>::of(slice);
    }
};

// A graph of closures that is being put together. The first call that fails is reported by build().
class Graph : public detail::Owner<thunkrt_graph, thunkrt_graph_destroy> {
public:
    Graph() : Owner(create()) {}

    // A buffer of the graph's own, which starts as zeros.
    template <class T>
    Buffer<T> buffer(const char *name, std::size_t size) {
        static_assert(alignof(T) <= alignof(std::max_align_t), "a graph's buffers are aligned as by malloc");
        return add<T>(name, THUNKRT_BUFFER_OWN, size);
    }
    template <class T>
    LentBuffer<const T> input(const char *name, std::size_t most) {
        return {add<const T>(name, THUNKRT_BUFFER_INPUT, most), lent_++};
    }
    template <class T>
    LentBuffer<T> output(const char *name, std::size_t most) {
        return {add<T>(name, THUNKRT_BUFFER_OUTPUT, most), lent_++};
    }

    // Adds a task that calls `body(Task, spans...)`, with a span for each use, and returns its number.
    template <class Function, class... T>
    std::size_t task(const char *name, Function body, Use<T>... uses) {
        const std::array<thunkrt_use, sizeof...(T)> list{uses.use...};
        auto run = [](void *user, const thunkrt_slice *slices, const thunkrt_task *task) {
            return run_task<Function, T...>(user, slices, task, std::index_sequence_for<T...>());
        };
        std::size_t number = SIZE_MAX;
        note(thunkrt_graph_add_task(get(), name, list.data(), list.size(), run, new Function(std::move(body)),
                                    detail::release<Function>, &number));
        return number;
    }
    void edge(std::size_t earlier, std::size_t later) { note(thunkrt_graph_add_edge(get(), earlier, later)); }
    void hint_cost(std::size_t task, std::chrono::nanoseconds cost) {
        note(thunkrt_graph_hint_cost(get(), task, detail::timeout_ns(cost)));
    }

    // Leaves the graph with no handle.
    Result<GraphRunner> build(const Pool &pool = Pool()) {
        if (Status status = failure_.status(); !status) return status;
        return detail::receive<GraphRunner, thunkrt_runner *>(thunkrt_graph_build, release(), pool.get());
    }

private:
    static thunkrt_graph *create() {
        thunkrt_graph *graph = nullptr;
        thunkrt_graph_create(&graph);
        return graph;
    }
    template <class Function, class... T, std::size_t... index>
    static thunkrt_status run_task(void *user, [[maybe_unused]] const thunkrt_slice *slices, const thunkrt_task *task,
                                   std::index_sequence<index...>) {
        return detail::call<Function>(user, Task(task), Use<T>::of(slices[index])...);
    }
    template <class T>
    Buffer<T> add(const char *name, thunkrt_buffer_kind kind, std::size_t size) {
        static_assert(std::is_trivially_copyable_v<T>, "the library treats a buffer as bytes");
        std::size_t number = SIZE_MAX;
        note(thunkrt_graph_add_buffer(get(), name, kind, size > SIZE_MAX / sizeof(T) ? SIZE_MAX : size * sizeof(T),
                                      &number));
        return {number};
    }
    void note(Status status) { failure_.note(status); }
    detail::FirstFailure failure_;
    std::size_t lent_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_HPP
