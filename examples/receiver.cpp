// A C++ receiver loop: one plan computes 6-bit phase-shifter codes per block of snapshots, without
// allocating.
#include <beampath/beam.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <random>
#include <stdexcept>

constexpr size_t element_count = 8, sample_count = 100;
using Block = std::array<bp_complex, element_count * sample_count>;
using Plan = std::unique_ptr<bp_plan, decltype(&bp_plan_destroy)>;

static void check_status(bp_status status, const bp_error &error) {
    if (status != BP_OK)
        throw std::runtime_error(error.message);
}

static Plan make_plan() {
    bp_error error;
    bp_settings *settings = nullptr;
    check_status(bp_settings_create(bp_beam_schema(), &settings, &error), error);
    std::unique_ptr<bp_settings, decltype(&bp_settings_destroy)> settings_guard(settings,
                                                                                bp_settings_destroy);
    const char *options[][2] = {{"array", "ula:8"}, {"look", "0"}, {"bits", "6"}, {"threads", "1"}};
    for (const auto &option : options)
        check_status(bp_settings_set(settings, option[0], option[1], &error), error);
    const bp_shape shape = {2, {element_count, sample_count}};
    bp_plan *plan = nullptr;
    check_status(bp_plan_create(settings, &shape, &plan, &error), error);
    return Plan(plan, bp_plan_destroy);
}

// Simulates the ADC samples: noise, and an interferer from `azimuth_deg` with an INR of 30 dB.
static void simulate_snapshots(double azimuth_deg, std::mt19937 &generator, Block &block) {
    std::normal_distribution<float> normal;
    auto draw_gaussian = [&] { return bp_complex{normal(generator), normal(generator)}; };
    auto phase_step = float(M_PI * std::sin(azimuth_deg * M_PI / 180));
    for (size_t sample = 0; sample < sample_count; sample++) {
        bp_complex interferer = 31.6F * draw_gaussian();
        for (size_t n = 0; n < element_count; n++)
            block[n * sample_count + sample] =
                interferer * std::polar(1.0F, phase_step * float(n)) + draw_gaussian();
    }
}

int main() {
    Plan plan = make_plan();
    std::mt19937 generator(1);
    Block block;
    std::array<bp_beam_weight, element_count> weights;
    bp_beam_summary summary;
    for (size_t frame = 0; frame < 3; frame++) {
        simulate_snapshots(25.0 + 10.0 * double(frame), generator, block);
        bp_batch batch = {block.data(), 1, frame, weights.data(), &summary, 0};
        bp_error error;
        check_status(bp_plan_run(plan.get(), &batch, &error), error);
        if (!bp_outcome_is_usable(summary.report.outcome) || summary.interferer_count == 0)
            continue;
        std::printf("interferer at %.0f deg; codes", summary.interferer_az_deg.values[0]);
        for (const bp_beam_weight &weight : weights)
            std::printf(" %d", int(weight.code));
        std::puts("");
    }
}
