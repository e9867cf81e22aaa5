/* Transfers to and from the emulated device, the CPU fallback, and unsupported configurations. */
#include "gpu/frames.h"

#include "core/random.h"
#include "gpu/emulation/counts.h"
#include <beampath/beam.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static void assert_results_equal(const result *actual, const result *expected, size_t frame_count) {
    assert_int_equal(actual->row_count, expected->row_count);
    assert_memory_equal(actual->rows, expected->rows, actual->row_count * sizeof *actual->rows);
    assert_memory_equal(actual->summaries, expected->summaries, frame_count * sizeof *actual->summaries);
}

/* Seven frames, each with a different defect that the device does not handle. */
static scene draw_defective_frames() {
    scene input = draw_scene("preset=mimo4x4", "paths=2 snr=10", 7),
          far = draw_scene("preset=mimo4x4 distance=60:70", "paths=1", 1);
    size_t size = input.frame_size, tones = input.shape.size[BP_AXIS_FREQ];
    input.frames[1000] = NAN;
    input.frames[size + 1000] = INFINITY;
    for (size_t i = 0; i < size; i++) {
        input.frames[2 * size + i] = 0;
        input.frames[3 * size + i] *= 1e-15F;
        input.frames[4 * size + i] *= i % tones == 256 ? 0.0F : 1.0F;
        input.frames[5 * size + i] *= i / tones % 4 == 2 ? 0.0F : 1.0F;
        input.frames[6 * size + i] += far.frames[i];
    }
    release_scene(&far, nullptr, 0);
    return input;
}

static void defective_frames_match_cpu_exactly(UNUSED void **state) {
    scene input = draw_defective_frames();
    result actual[2] = {solve_scene(&input, input.frames, "", false),
                        solve_scene(&input, input.frames, "", true)};
    assert_int_equal(actual[1].status_counts[BP_GPU_RESTART], input.frame_count);
    assert_results_equal(&actual[1], &actual[0], input.frame_count);
    release_scene(&input, actual, 2);
}

static void element_gain_errors_finish_on_cpu(UNUSED void **state) {
    scene input = draw_scene("preset=mimo4x4", "paths=1 snr=30", 8);
    bp_random random = bp_random_seed(1, 1);
    size_t tones = input.shape.size[BP_AXIS_FREQ];
    for (size_t frame = 0; frame < input.frame_count; frame++) {
        bp_complex gains[4];
        for (size_t rx = 0; rx < 4; rx++)
            gains[rx] = (bp_complex)CMPLX(bp_random_uniform(&random, 0.93, 1.07),
                                          bp_random_uniform(&random, -0.07, 0.07));
        for (size_t i = 0; i < input.frame_size; i++)
            input.frames[frame * input.frame_size + i] *= gains[i / tones % 4];
    }
    result actual[2] = {solve_scene(&input, input.frames, "", false),
                        solve_scene(&input, input.frames, "", true)};
    assert_int_equal(actual[1].status_counts[BP_GPU_COMPLETE], 0);
    for (int device = 0; device < 2; device++)
        assert_int_equal(actual[device].row_count, input.frame_count);
    for (size_t frame = 0; frame < input.frame_count; frame++)
        assert_near(actual[1].rows[frame].aoa_deg, actual[0].rows[frame].aoa_deg, 0.05);
    release_scene(&input, actual, 2);
}

static void results_are_independent_of_memory_type_and_block_size(UNUSED void **state) {
    scene input = draw_scene("preset=mimo4x4", "paths=1 snr=5", 11);
    input.frames[5 * input.frame_size] = NAN;
    result actual[4] = {solve_scene(&input, input.frames, "", true)};
    void *module = dlopen(EMULATED_MODULE, RTLD_NOW), *resident = nullptr, *pinned = nullptr;
    int (*allocate_device)(void **, size_t) = dlsym(module, "cudaMalloc");
    int (*allocate_pinned)(void **, size_t) = dlsym(module, "cudaMallocHost");
    int (*copy)(void *, const void *, size_t, int) = dlsym(module, "cudaMemcpy");
    int (*release_memory)(void *) = dlsym(module, "cudaFree");
    size_t size = input.frame_count * input.frame_size * sizeof *input.frames;
    /* The copy follows plan creation, so that it is still pending when the run begins. */
    bp_plan *plan = nullptr;
    assert_ok(create_scene_plan(&input, "", "device=cuda threads=1", &plan));
    assert_int_equal(allocate_device(&resident, size), 0);
    assert_int_equal(allocate_pinned(&pinned, size), 0);
    assert_int_equal(copy(resident, input.frames, size, EMULATED_HOST_TO_DEVICE), 0);
    actual[1] = run_on_scene(plan, &input, resident);
    actual[2] = run_on_scene(plan, &input, memcpy(pinned, input.frames, size));
    bp_plan_destroy(plan);
    release_memory(resident);
    release_memory(pinned);
    setenv("EMULATED_DEVICE_BYTES", "2000000", 1);
    actual[3] = solve_scene(&input, input.frames, "threads=2", true);
    unsetenv("EMULATED_DEVICE_BYTES");
    assert_int_equal(actual[3].block_frames, 3);
    for (int i = 1; i < 4; i++)
        assert_results_equal(&actual[i], &actual[0], input.frame_count);
    release_scene(&input, actual, 4);
}

/* Many weak paths in a tail that decays over five metres. */
static void add_diffuse_multipath(const scene *input) {
    scene weak = draw_scene(input->link, "paths=1 seed=3", 400);
    for (size_t i = 0; i < weak.frame_count; i++) {
        bp_complex *frame = input->frames + i % input->frame_count * input->frame_size;
        const bp_path *path = weak.truth[i];
        float gain = (float)(0.01 * exp((5 - path->distance_m) / 10) / hypot(path->gain_re, path->gain_im));
        for (size_t k = 0; k < input->frame_size; k++)
            frame[k] += gain * weak.frames[i * weak.frame_size + k];
    }
    release_scene(&weak, nullptr, 0);
}

/* The grid method fits tones, which the host rescales. */
static void diffuse_multipath_resumes_on_cpu(UNUSED void **state) {
    static const char *const jobs[] = {"paths=1", "paths=1 method=grid refine=true angle-step=10"};
    scene input = draw_scene("freq=2e9:3e9:64 distance=5:15 tx=ula:2 rx=ula:4", "paths=1 snr=40", 2);
    add_diffuse_multipath(&input);
    for (size_t i = 0; i < input.frame_count * input.frame_size; i++)
        input.frames[i] *= 100;
    result actual[2 * BP_COUNT(jobs)];
    for (size_t job = 0; job < BP_COUNT(jobs); job++) {
        const result *cpu = &actual[2 * job], *gpu = cpu + 1;
        for (size_t on_gpu = 0; on_gpu < 2; on_gpu++)
            actual[2 * job + on_gpu] = solve_scene(&input, input.frames, jobs[job], on_gpu);
        assert_int_equal(gpu->status_counts[BP_GPU_RESUME], input.frame_count);
        for (size_t i = 0; i < input.frame_count; i++) {
            assert_near(gpu->summaries[i].diffuse_db, cpu->summaries[i].diffuse_db, 0.1);
            assert_near(gpu->rows[i].power_db, cpu->rows[i].power_db, 0.05);
            assert_near(gpu->rows[i].distance_std_m / cpu->rows[i].distance_std_m, 1, 0.15);
        }
    }
    release_scene(&input, actual, BP_COUNT(actual));
}

/* Pageable frames take three chunks here, so the first staging buffer is reused. */
static void block_needs_few_submissions_and_downloads_only_records(UNUSED void **state) {
    scene input = draw_scene("preset=mimo4x4", "paths=1 snr=5", 70);
    bp_plan *plan = nullptr;
    assert_ok(create_scene_plan(&input, "method=nn paths=1", "device=cuda threads=1", &plan));
    emulated_counts *counts = dlsym(dlopen(EMULATED_MODULE, RTLD_NOW), "emulated_device_counts");
    *counts = (emulated_counts){};
    result actual = run_on_scene(plan, &input, input.frames);
    assert_int_equal(actual.status_counts[BP_GPU_COMPLETE], input.frame_count);
    for (size_t i = 0; i < input.frame_count; i++)
        assert_near(actual.rows[i].distance_m, input.truth[i]->distance_m, 0.15);
    assert_int_equal(counts->bytes_in, input.frame_count * input.frame_size * sizeof(bp_complex));
    assert_in_range(counts->bytes_out, 1, 1000 * input.frame_count);
    assert_in_range(counts->submissions, 1, 12);
    assert_int_equal(counts->waits, 2);
    assert_int_equal(counts->allocations, 0);
    bp_plan_destroy(plan);
    release_scene(&input, &actual, 1);
}

static void unsupported_features_are_named_in_errors(UNUSED void **state) {
    static const char *const cases[][3] = {
        {"freq=1e9:2e9:16 interval=1e-3", "", "a time axis"},
        {"freq=1e9 rx=ula:4", "", "a single tone"},
        {"preset=mimo4x4", "method=music", "--method music"},
        {"freq=1e9:2e9:16", "skip-tones=3", "skipped"},
        {"freq=1e9:2e9:16", "conjugate=true", "--conjugate"},
        {"freq=1e9:2e9:16 tx=ura:6x6 rx=ura:6x6", "", "this many elements"},
        {"freq=1e9:2e9:16 tx=ula:2 rx=ula:2", "method=grid angle-step=0.02", "this many points"},
    };
    bp_plan *plan = nullptr;
    for (size_t i = 0; i < BP_COUNT(cases); i++) {
        scene input = draw_scene(cases[i][0], i == 0 ? "times=2" : "", 1);
        assert_fails(create_scene_plan(&input, cases[i][1], "device=cuda", &plan), BP_ERROR_USAGE,
                     cases[i][2]);
        release_scene(&input, nullptr, 0);
    }
    bp_settings *beam = create_test_settings(bp_beam_schema(), "preset=ula10 device=cuda");
    assert_fails(bp_plan_create(beam, &(bp_shape){2, {10, 20}}, &plan, &test_error), BP_ERROR_USAGE,
                 "the job beam");
    bp_settings_destroy(beam);
}

static void missing_device_and_out_of_memory_are_reported(UNUSED void **state) {
    scene input = draw_scene("preset=mimo4x4", "", 1);
    bp_plan *plan = nullptr;
    setenv("EMULATED_DEVICE_BYTES", "0", 1);
    assert_fails(create_scene_plan(&input, "", "device=cuda", &plan), BP_ERROR_IO, "no usable NVIDIA GPU");
    setenv("EMULATED_DEVICE_BYTES", "100000", 1);
    assert_fails(create_scene_plan(&input, "", "device=cuda", &plan), BP_ERROR_IO,
                 "cudaMalloc: out of memory");
    unsetenv("EMULATED_DEVICE_BYTES");
    release_scene(&input, nullptr, 0);
}

int main() {
    setenv("BEAMPATH_CUDA_MODULE", EMULATED_MODULE, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defective_frames_match_cpu_exactly),
        cmocka_unit_test(element_gain_errors_finish_on_cpu),
        cmocka_unit_test(results_are_independent_of_memory_type_and_block_size),
        cmocka_unit_test(diffuse_multipath_resumes_on_cpu),
        cmocka_unit_test(block_needs_few_submissions_and_downloads_only_records),
        cmocka_unit_test(unsupported_features_are_named_in_errors),
        cmocka_unit_test(missing_device_and_out_of_memory_are_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
