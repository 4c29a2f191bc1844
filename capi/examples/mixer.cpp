// An audio graph of closures, with an ONNX noise gate as one of its tasks. It is built with exceptions off.
//
//     mixer examples/gate.onnx

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include <thunkrt.hpp>

using thunkrt::Span;
using thunkrt::Task;

constexpr std::size_t BLOCK = 64;

int main(int argc, char **argv) {
    if (argc != 2) {
        std::fprintf(stderr, "usage: %s GATE\n", argv[0]);
        return 2;
    }
    const auto loaded = thunkrt::Executable::load(
        argv[1], thunkrt::Options().shape("audio", {BLOCK, 1}).feed_back("next_level", "level"));
    if (!loaded) {
        std::fprintf(stderr, "error: %s\n", loaded.message());
        return 1;
    }
    // With exceptions off, value() prints the message and aborts if there is no value.
    const auto pool = thunkrt::Pool::create(2).value();
    const auto audio = loaded.value().input<float>("audio").value();
    const auto gated = loaded.value().output<float>("gated").value();

    thunkrt::Graph graph;
    const auto voice = graph.input<float>("voice", BLOCK), music = graph.input<float>("music", BLOCK);
    const auto clean = graph.buffer<float>("clean", BLOCK), quiet = graph.buffer<float>("quiet", BLOCK);
    const auto peak = graph.buffer<float>("peak", 1);
    const auto out = graph.output<float>("out", BLOCK);

    // The first two tasks share nothing, so they may run side by side.
    graph.task(
        "gate",
        [=, gate = loaded.value().runner(pool).value()](Task task, Span<const float> from, Span<float> to) mutable {
            thunkrt::Status status = gate.write(audio, from);
            if (status) status = task.run(gate);
            return status ? gate.read(gated, to) : status;
        },
        voice.read(), clean.write());
    graph.task(
        "fade",
        [](Task task, Span<const float> from, Span<float> to) {
            const float gain = *static_cast<const float *>(task.context());
            std::transform(from.begin(), from.end(), to.begin(), [=](float sample) { return gain * sample; });
        },
        music.read(), quiet.write());
    graph.task(
        "mix",
        [](Task, Span<const float> left, Span<const float> right, Span<float> sum) {
            for (std::size_t index = 0; index < sum.size(); index++) sum[index] = left[index] + right[index];
        },
        clean.read(), quiet.read(), out.write());
    graph.task(
        "meter",
        [](Task, Span<const float> samples, Span<float> level) {
            for (float sample : samples) level[0] = std::max(level[0], std::abs(sample));
        },
        out.read(), peak.write());
    auto mixer = graph.build(pool).value();

    // This is what an audio callback would do. It neither allocates nor locks.
    std::array<float, BLOCK> microphone, backing, speaker;
    backing.fill(1);
    float gain = 0.25f;
    for (float level : {0.001f, 0.5f}) {
        microphone.fill(level);
        mixer.run({voice.lend(microphone), music.lend(backing), out.lend(speaker)}, &gain).check();
        std::printf("%.3f ", speaker.back());
    }
    std::printf("peak %.3f\n", mixer.buffer<float>("peak").value()[0]);
}
