// The C++ interface, and through it the C functions for a real-time loop, with good and bad arguments.
// Usage: wrapper capi/examples/smooth.mlir TRACE_TO_WRITE

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstring>
#include <fstream>
#include <sched.h>
#include <string>
#include <vector>

#include "thunkrt.hpp"

using namespace thunkrt;
using namespace std::chrono_literals;
using Four = std::array<float, 4>;

#define FAILS(call, expected, text)                                                 \
    do {                                                                            \
        const Status status = (call);                                               \
        assert(status.code() == (expected) && std::strstr(status.message(), text)); \
    } while (0)

static bool equal(Span<const float> found, Four expected) {
    return std::equal(found.begin(), found.end(), expected.begin(), expected.end());
}

static void views_check_their_type_and_state_survives_a_late_run(const char *path) {
    const auto filter = Executable::load(path, Options().feed_back("next", "state")).value();
    const auto state = filter.input<float>("state").value(), sample = filter.input<float>("sample").value();
    const auto next = filter.output<float>("next").value();
    FAILS(filter.input<double>("state"), THUNKRT_ERROR_ARGUMENT, "state has elements of type f32, not f64");
    FAILS(filter.output<float>("nonsense"), THUNKRT_ERROR_NOT_FOUND, "nonsense");
    auto runner = filter.runner().value();
    FAILS(runner.view(next), THUNKRT_ERROR_UNAVAILABLE, "until a run has succeeded");
    FAILS(runner.edit(Input<std::int32_t>{0}), THUNKRT_ERROR_ARGUMENT,
          "input 0 (state: f32[4]) has elements of type f32, not i32");
    FAILS(runner.view(Input<float>{2}), THUNKRT_ERROR_NOT_FOUND, "no argument 2");
    FAILS(runner.write(sample, std::vector<float>(3)), THUNKRT_ERROR_ARGUMENT, "16 bytes, not 12");
    FAILS(thunkrt_runner_view_input(runner.get(), 0, THUNKRT_F32, nullptr), THUNKRT_ERROR_ARGUMENT, "`view` is NULL");
    FAILS(thunkrt_runner_run_graph(runner.get(), nullptr, 0, nullptr, 0), THUNKRT_ERROR_ARGUMENT, "is for a graph's");
    FAILS(Runner().run(), THUNKRT_ERROR_ARGUMENT, "`runner` is NULL");

    const auto monitor = Monitor::create().value();
    runner.set_monitor(monitor).check();
    const auto samples = runner.edit(sample).value();
    assert(samples.dims().size() == 1 && samples.dims()[0] == 4);
    std::fill(samples.begin(), samples.end(), 16);
    runner.run().check();
    FAILS(runner.run(-1ms), THUNKRT_ERROR_DEADLINE, "deadline");
    assert(runner.overrun() > 0ns && equal(runner.view(state).value(), {4, 4, 4, 4}));
    Four copy;
    assert(thunkrt_runner_get_input(runner.get(), state.index, &copy, sizeof copy) == THUNKRT_OK && copy[3] == 4);

    thunkrt_run_options options{};
    options.timeout_ns = 1;
    options.report_deadline_only = true;
    options.priority = THUNKRT_PRIORITY_HIGH;
    runner.set_options(options).check();
    runner.run().check();
    assert(runner.overrun() > 0ns && equal(runner.view(next).value(), {7, 7, 7, 7}));
    options.priority = static_cast<thunkrt_priority>(3);
    FAILS(runner.set_options(options), THUNKRT_ERROR_ARGUMENT, "`priority` cannot be 3");
    FAILS(thunkrt_runner_set_options(runner.get(), &options, 4), THUNKRT_ERROR_ARGUMENT, "`size` is 4");

    const auto counts = monitor.read(true).value();
    assert(counts.runs == 3 && counts.failures == 1 && counts.missed_deadlines == 2 && counts.p50_ns <= counts.max_ns);
    assert(monitor.read().value().runs == 0);
}

static void loading_reports_the_first_bad_option(const char *path) {
    FAILS(Executable::load(path, Options().dimension(nullptr, 1).feed_back(nullptr, "")), THUNKRT_ERROR_ARGUMENT,
          "`name` is NULL");
    FAILS(Executable::load(path, Options().freeze("state", std::array<int, 4>{})), THUNKRT_ERROR_ARGUMENT,
          "expected f32[4], found i32[4]");
    auto frozen = Executable::load(path, Options().freeze("state", Four{4, 8, 0, 0})).value().runner().value();
    frozen.run().check();
    assert(equal(frozen.view(Output<float>{0}).value(), {3, 6, 0, 0}));
    FAILS(frozen.edit(Input<float>{0}), THUNKRT_ERROR_ARGUMENT, "frozen");
    try {
        Executable::load("missing.onnx").value();
        assert(false);
    } catch (const Error &error) {
        assert(error.code() == THUNKRT_ERROR_IO && std::strstr(error.what(), "missing.onnx"));
    }
}

static void a_swap_waits_for_update_and_keeps_the_state(const char *path, const char *trace) {
    const auto filter = Executable::load(path, Options().feed_back("next", "state")).value();
    const Output<float> next{0};
    auto runner = filter.runner().value();
    assert(!runner.update());
    auto publisher = runner.publisher().value();
    const auto canceller = runner.canceller().value();
    FAILS(runner.publisher(), THUNKRT_ERROR_ARGUMENT, "already has a publisher");
    FAILS(publisher.publish(Executable::load(path).value().runner().value()), THUNKRT_ERROR_ARGUMENT,
          "does not feed it back");
    FAILS(publisher.publish(Runner(Graph().build().value().release())), THUNKRT_ERROR_ARGUMENT, "the other a graph's");
    runner.write(Input<float>{1}, Four{16, 16, 16, 16}).check();
    runner.run().check();
    publisher.publish(filter.runner().value()).check();
    assert(publisher.collect() && equal(runner.view(next).value(), {4, 4, 4, 4}));
    assert(runner.update() && !runner.update() && !publisher.collect());
    canceller.cancel();
    FAILS(runner.run(), THUNKRT_ERROR_CANCELLED, "cancelled");

    runner.start_trace(16).check();
    runner.run().check();
    assert(equal(runner.view(next).value(), {7, 7, 7, 7}));
    FAILS(runner.finish_trace("missing/trace.json"), THUNKRT_ERROR_IO, "cannot write missing/trace.json");
    runner.finish_trace(trace).check();
    std::string written;
    std::getline(std::ifstream(trace), written, '\0');
    assert(written.find("smooth") != std::string::npos);
}

static void a_pool_takes_its_cores_and_calls_its_hook() {
    const std::size_t core = sched_getcpu(), cores[] = {core, core};
    thunkrt_pool_options options{};
    options.threads = 3;
    options.spin_ns = THUNKRT_SPIN_NEVER;
    std::atomic<std::size_t> sum{0};
    Pool::create(options, [&](std::size_t worker) { sum += worker; }).check();
    assert(sum == 3);
    FAILS(Pool::create(options, [](std::size_t) { return fail("no workgroup"); }), THUNKRT_ERROR_POOL, "no workgroup");
    options.cores = cores;
    options.core_count = 1;
    FAILS(Pool::create(options), THUNKRT_ERROR_POOL, "core");
    options.threads = 0;
    const auto pinned = Pool::create(options).value();
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof before, &before);
    pinned.pin_caller().check();
    sched_getaffinity(0, sizeof after, &after);
    assert(CPU_COUNT(&after) == 1 && CPU_ISSET(core, &after));
    sched_setaffinity(0, sizeof before, &before);
    options.real_time_priority = 100;
    FAILS(Pool::create(options), THUNKRT_ERROR_POOL, "100");
}

static void a_custom_call_sees_its_operands_and_attributes() {
    const char *program = R"(func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = stablehlo.custom_call @scale(%x) {api_version = 4 : i32, backend_config =
        {factor = 2.5 : f32, offset = 1 : i32, on = true, unit = "volt"}} : (tensor<4xf32>) -> tensor<4xf32>
      return %y : tensor<4xf32>
    })";
    FAILS(Executable::from_bytes(program), THUNKRT_ERROR_PROGRAM, "scale");
    const auto alive = std::make_shared<int>();
    auto runner = Executable::from_bytes(
                      program, Options().custom_call(
                                   "scale",
                                   [alive](Call call) {
                                       assert(thunkrt_call_operand_count(call.get()) == 1 &&
                                              thunkrt_call_result_count(call.get()) == 1 && !call.should_stop());
                                       assert(call.boolean("on").value() && call.text("unit").value() == "volt");
                                       assert(!call.operand<double>(0) && !call.operand<float>(1) &&
                                              !call.result<float>(1) && !call.integer("factor"));
                                       const auto x = call.operand<float>(0).value();
                                       const auto y = call.result<float>(0).value();
                                       if (x[0] < 0) throw std::domain_error("a negative voltage");
                                       for (std::size_t i = 0; i < y.size(); i++)
                                           y[i] =
                                               x[i] * call.floating("factor").value() + call.integer("offset").value();
                                   }))
                      .value()
                      .runner()
                      .value();
    runner.write(Input<float>{0}, Four{-1, 0, 0, 0}).check();
    FAILS(runner.run(), THUNKRT_ERROR_RUN, "a negative voltage");
    runner.write(Input<float>{0}, Four{0, 2, 4, 6}).check();
    runner.run().check();
    assert(equal(runner.view(Output<float>{0}).value(), {1, 6, 11, 16}) && alive.use_count() == 2);
    runner = Runner();
    Options().custom_call(nullptr, [alive](Call) {});
    assert(alive.use_count() == 1);
}

struct Counter {
    Graph graph;
    LentBuffer<const int> steps = graph.input<int>("steps", 4);
    LentBuffer<int> totals = graph.output<int>("totals", 4);

    explicit Counter(int factor) {
        const auto sums = graph.buffer<int>("sums", 4);
        graph.task(
            "add",
            [=](Task task, Span<const int> from, Span<int> to) {
                return task.parallel_for(from.size(), 1ms, [&](std::size_t begin, std::size_t end) {
                    for (; begin < end; begin++) {
                        if (from[begin] < 0) return fail("a negative step");
                        to[begin] += factor * from[begin];
                    }
                    return Status();
                });
            },
            steps.read(), sums.write());
        auto copy = [](Task, Span<const int> from, Span<int> to) { std::copy_n(from.begin(), to.size(), to.begin()); };
        graph.task("low", copy, sums.read().range(0, 2), totals.write().range(0, 2));
        graph.hint_cost(graph.task("high", copy, sums.read().range(2, 4), totals.write().range(2, 4)), 1us);
    }
};

static void a_graph_runs_on_lent_memory_and_is_swapped() {
    const auto pool = Pool::create(2).value();
    Counter first(1), second(10);
    auto runner = first.graph.build(pool).value();
    auto publisher = runner.publisher().value();
    std::vector<int> steps{1, 2, 3, 4}, totals(4), too_many(5), negative{-1};
    auto run = [&](std::vector<int> &given) {
        return runner.run({first.totals.lend(totals), first.steps.lend(given)});
    };
    run(steps).check();
    publisher.publish(second.graph.build(pool).value()).check();
    assert(runner.update());
    run(steps).check();
    assert((totals == std::vector<int>{11, 22, 33, 44}));
    runner.skip("high").check();
    run(steps).check();
    assert((totals == std::vector<int>{21, 42, 33, 44}) && runner.buffer<int>("sums").value()[3] == 84);

    FAILS(run(negative), THUNKRT_ERROR_RUN, "add: a negative step");
    FAILS(run(too_many), THUNKRT_ERROR_ARGUMENT, "steps");
    FAILS(runner.run(), THUNKRT_ERROR_ARGUMENT, "lent 2 slices, not 0");
    FAILS(runner.run({first.steps.lend(steps), first.steps.lend(steps)}), THUNKRT_ERROR_ARGUMENT, "slice 1 is NULL");
    FAILS(runner.skip("nonsense"), THUNKRT_ERROR_NOT_FOUND, "nonsense");
    FAILS(runner.buffer<int>("steps"), THUNKRT_ERROR_NOT_FOUND, "steps");
    FAILS(thunkrt_runner_run(runner.get(), 0), THUNKRT_ERROR_ARGUMENT, "is for a program's");
    FAILS(first.graph.build(), THUNKRT_ERROR_ARGUMENT, "`graph` is NULL");
}

static void a_wrong_graph_is_refused() {
    auto build = [](auto fill) {
        Graph graph;
        fill(graph);
        return graph.build();
    };
    auto nothing = [](Task, auto...) {};
    FAILS(build([&](Graph &graph) {
              const auto a = graph.task("a", nothing), b = graph.task("b", nothing);
              graph.edge(a, b);
              graph.edge(b, a);
          }),
          THUNKRT_ERROR_ARGUMENT, "cycle");
    FAILS(build([&](Graph &graph) { graph.edge(0, 1); }), THUNKRT_ERROR_NOT_FOUND, "no task 0");
    FAILS(build([&](Graph &graph) { graph.task("a", nothing, Buffer<int>{7}.read()); }), THUNKRT_ERROR_NOT_FOUND,
          "no buffer 7");
    FAILS(build([&](Graph &graph) { graph.task("a", nothing, Buffer<int>{graph.input<int>("x", 1).number}.write()); }),
          THUNKRT_ERROR_ARGUMENT, "cannot be written");
    FAILS(build([&](Graph &graph) { graph.task("a", nothing, graph.buffer<int>("x", 1).read().range(0, 2)); }),
          THUNKRT_ERROR_ARGUMENT, "x");
    FAILS(build([&](Graph &graph) { graph.buffer<int>("huge", SIZE_MAX); }), THUNKRT_ERROR_MEMORY, "huge");
}

int main(int argc, char **argv) {
    assert(argc == 3);
    views_check_their_type_and_state_survives_a_late_run(argv[1]);
    loading_reports_the_first_bad_option(argv[1]);
    a_swap_waits_for_update_and_keeps_the_state(argv[1], argv[2]);
    a_pool_takes_its_cores_and_calls_its_hook();
    a_custom_call_sees_its_operands_and_attributes();
    a_graph_runs_on_lent_memory_and_is_swapped();
    a_wrong_graph_is_refused();
    std::puts("the C++ interface works");
}
