// A 1 kHz control loop on an ONNX policy. Another thread replaces the policy while it runs.
//
//     controller capi/examples/reach.onnx capi/examples/brake.onnx [PERIOD_IN_MICROSECONDS]

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <future>
#include <string>
#include <thread>

#include <thunkrt.hpp>

using Clock = std::chrono::steady_clock;
using Torques = std::array<float, 4>;

constexpr int TICKS_OF_EACH = 300;

// Four joints of unit inertia.
struct Robot {
    std::array<float, 8> angles_and_speeds{};

    void step(const Torques &torques) {
        for (std::size_t joint = 0; joint < torques.size(); joint++) {
            angles_and_speeds[4 + joint] += torques[joint] * 1e-3f;
            angles_and_speeds[joint] += angles_and_speeds[4 + joint] * 1e-3f;
        }
    }
    float speed() const { return std::abs(angles_and_speeds[4]); }
};

static thunkrt::Executable load_policy(const char *path) {
    return thunkrt::Executable::load(path, thunkrt::Options().dimension("batch", 1).feed_back("action", "last_action"))
        .value();
}

static void control(const char *first_path, const char *second_path, Clock::duration period) {
    // A policy this small needs no workers. For a larger one, give runner() a Pool with cores and a real-time priority.
    const auto policy = load_policy(first_path);
    const auto observation = policy.input<float>("observation").value();
    const auto action = policy.output<float>("action").value();
    auto runner = policy.runner().value();
    auto publisher = runner.publisher().value();
    const auto monitor = thunkrt::Monitor::create().value();
    runner.set_monitor(monitor).check();
    runner.update();  // A thread's first call allocates, so make it before the loop.

    // The operator compiles and publishes the second policy, and frees the first, away from the loop.
    std::atomic<bool> wants_brake{false}, has_ended{false};
    auto wait_while = [&](auto condition) {
        while (condition() && !has_ended) std::this_thread::sleep_for(period);
    };
    auto operator_done = std::async(std::launch::async, [&] {
        try {
            auto brake = load_policy(second_path).runner().value();
            wait_while([&] { return !wants_brake; });
            publisher.publish(std::move(brake)).check();
            wait_while([&] { return publisher.collect(); });
        } catch (...) {
            has_ended = true;
            throw;
        }
    });

    // Nothing in this loop allocates, locks or prints.
    Robot robot;
    Torques torques{};
    thunkrt::Status status;
    float speed_at_swap = 0;
    auto deadline = Clock::now();
    for (int tick = 0, last_tick = INT32_MAX; tick < last_tick && status && !has_ended; tick++) {
        // After a stall the schedule starts afresh, or every tick until it had caught up would be late too.
        deadline = std::max(deadline, Clock::now()) + period;
        if (tick == TICKS_OF_EACH) wants_brake = true;
        if (runner.update()) {
            speed_at_swap = robot.speed();
            last_tick = tick + TICKS_OF_EACH;
        }
        status = runner.write(observation, robot.angles_and_speeds);
        if (status) status = runner.run(deadline - Clock::now());
        if (status) status = runner.read(action, torques);
        // The motors keep their last command, and the policy keeps its state.
        if (status.code() == THUNKRT_ERROR_DEADLINE) status = THUNKRT_OK;
        robot.step(torques);
        std::this_thread::sleep_until(deadline);
    }
    has_ended = true;
    status.check();
    operator_done.get();

    const auto counts = monitor.read().value();
    std::printf("the first policy %s the joints\n", speed_at_swap > 0.1f ? "moved" : "did not move");
    std::printf("the second policy %s them\n", robot.speed() < 0.01f ? "stopped" : "did not stop");
    std::printf("%" PRIu64 " of %" PRIu64 " deadlines were missed; p99 %" PRIu64 " ns, worst %" PRIu64 " ns\n",
                counts.missed_deadlines, counts.runs, counts.p99_ns, counts.max_ns);
}

int main(int argc, char **argv) {
    if (argc != 3 && argc != 4) {
        std::fprintf(stderr, "usage: %s FIRST_POLICY SECOND_POLICY [PERIOD_IN_MICROSECONDS]\n", argv[0]);
        return 2;
    }
    try {
        control(argv[1], argv[2], std::chrono::microseconds(argc == 4 ? std::stoi(argv[3]) : 1000));
    } catch (const std::exception &error) {
        std::fprintf(stderr, "error: %s\n", error.what());
        return 1;
    }
}
