/* Tests training, checkpoints and weights files on a small regression problem. */
#include "check.h"

#include "nn/loss.h"
#include "nn/trainer.h"
#include <string.h>

static const bp_schema schema = {.name = "toy",
                                 .groups = (const bp_option *const[]){bp_training_options, nullptr}};

typedef struct byte_buffer {
    unsigned char *data;
    size_t size;
} byte_buffer;

typedef struct fixture {
    bp_arena arena;
    bp_graph graph;
    int output;
    byte_buffer weights, checkpoint;
    bp_epoch curve[32];
    size_t epoch_count;
    double cancel_fraction; /* progress fraction at which to cancel, or 0 */
} fixture;

static double run_shard(void *context, bp_shard *shard) {
    const fixture *t = context;
    for (size_t i = 0; i < shard->size; i++)
        for (size_t c = 0; c < 2; c++)
            bp_pass_get_values(shard->pass, 0, i)[c] = (float)bp_random_uniform(&shard->random, -1, 1);
    bp_pass_forward(shard->pass, shard->size);
    double loss = 0;
    for (size_t i = 0; i < shard->size; i++) {
        const float *x = bp_pass_get_values(shard->pass, 0, i), target[] = {x[0] * x[1], sinf(3 * x[0])};
        loss += bp_compute_squared_error(shard->pass, t->output, i, target, 1 / (float)shard->size);
    }
    bp_pass_backward(shard->pass);
    return loss;
}

static bp_status save_weights(void *context, const void *data, size_t size, UNUSED bp_error *error) {
    fixture *t = context;
    t->weights = (byte_buffer){bp_arena_copy(&t->arena, data, size, 1), size};
    return BP_OK;
}

static bp_status save_checkpoint(void *context, const void *data, size_t size, UNUSED bp_error *error) {
    fixture *t = context;
    t->checkpoint = (byte_buffer){bp_arena_copy(&t->arena, data, size, 1), size};
    return BP_OK;
}

static bp_status save_curve(void *context, const bp_epoch *epochs, size_t count, UNUSED bp_error *error) {
    fixture *t = context;
    memcpy(t->curve, epochs, count * sizeof *epochs);
    t->epoch_count = count;
    return BP_OK;
}

static bool report_progress(void *context, double fraction, const char *detail) {
    const fixture *t = context;
    assert_non_null(strstr(detail, " of 200, loss "));
    return t->cancel_fraction == 0 || fraction < t->cancel_fraction;
}

static bp_status train_fixture(fixture *t, const char *options) {
    bp_graph *g = memset(&t->graph, 0, sizeof t->graph);
    int x =
        bp_graph_add_batch_norm(g, bp_graph_add_dense(g, bp_graph_add_input(g, 1, 2), 20, "first"), "norm");
    int second = bp_graph_add_dense(g, bp_graph_add_activation(g, x, BP_LAYER_SILU), 20, "second");
    t->output = bp_graph_add_dense(g, bp_graph_add_activation(g, second, BP_LAYER_SILU), 2, "last");
    bp_stage stages[2] = {{"rough", run_shard, .outputs = {t->output, BP_NO_LAYER}, .step_count = 200,
                           .steps_per_epoch = 20, .shard_count = 3, .shard_size = 16,
                           .validation_shard_count = 4, .schedule = BP_RATE_PLATEAU, .learning_rate = 0.05,
                           .plateau_factor = 0.5}};
    stages[1] = stages[0];
    stages[1].name = "fine";
    stages[1].first_trainable_layer = second;
    stages[1].optimiser = BP_SOAP;
    stages[1].schedule = BP_RATE_LINEAR_DECAY;
    bp_metadata setup = {};
    bp_setup_add_numbers(&setup, "spacing", (double[]){0.5, 1.25}, 2, &t->arena);
    bp_metadata_add(&setup, "note", "a \"quoted\"\nline");
    bp_settings *settings = create_test_settings(&schema, options);
    bp_training training = {"toy", g, stages, 2, t, settings, .setup = &setup};
    bp_training_hooks hooks = {{report_progress, t}, t->checkpoint.data, t->checkpoint.size, t,
                               save_checkpoint,      save_curve,         save_weights};
    bp_status status = bp_train(&training, &hooks, &test_error);
    bp_settings_destroy(settings);
    return status;
}

static int train_reference(void **state) {
    static fixture reference;
    *state = &reference;
    return train_fixture(&reference, "threads=1");
}

static int free_reference(void **state) {
    bp_arena_free(&((fixture *)*state)->arena);
    return 0;
}

static void validation_loss_decreases(void **state) {
    const fixture *t = *state;
    assert_int_equal(t->epoch_count, 20);
    assert_between(t->curve[9].validation_loss, 0, t->curve[0].validation_loss / 2);
    assert_between(t->curve[9].learning_rate, 0, 0.03); /* the plateau schedule reduced the rate */
    assert_string_equal(t->curve[19].stage, "fine");
    assert_between(t->curve[19].validation_loss, 0, 1.5e-3);
}

static void result_is_independent_of_threads_and_resuming(void **state) {
    const fixture *reference = *state;
    fixture t = {};
    for (int stop = 1; stop <= 3; stop++) {
        t.cancel_fraction = 1.0 / (5 - stop) - 1e-9; /* each run completes a quarter of the training */
        assert_fails(train_fixture(&t, "threads=3"), BP_ERROR_CANCELLED, "interrupted");
    }
    t.cancel_fraction = 0;
    assert_fails(train_fixture(&t, "seed=2"), BP_ERROR_USAGE, "seed #1, but this configuration has #2");
    assert_ok(train_fixture(&t, "threads=2"));
    assert_int_equal(t.weights.size, reference->weights.size);
    assert_memory_equal(t.weights.data, reference->weights.data, t.weights.size);
    assert_memory_equal(t.curve, reference->curve, sizeof t.curve);
    bp_arena_free(&t.arena);
}

static bp_status load_weights(fixture *t, byte_buffer weights, const bp_tensor_file **file,
                              float **parameters) {
    BP_TRY(bp_weights_parse("toy", weights.data, weights.size, &t->arena, file, &test_error));
    return bp_weights_load(*file, &t->graph, &t->arena, parameters, &test_error);
}

static void files_record_the_configuration(void **state) {
    fixture *t = *state;
    const bp_tensor_file *file = nullptr;
    float *parameters = nullptr;
    assert_ok(load_weights(t, t->weights, &file, &parameters));
    assert_string_equal(bp_metadata_find(&file->metadata, "command"), "beampath train toy");
    assert_string_equal(bp_metadata_find(&file->metadata, "note"), "a \"quoted\"\nline");
    bp_metadata within_tolerance = {1, {{"spacing", "0.50001 1.25"}}},
                outside_tolerance = {1, {{"spacing", "0.5 1.3"}}};
    assert_ok(bp_weights_check(file, &within_tolerance, &test_error));
    assert_fails(bp_weights_check(file, &outside_tolerance, &test_error), BP_ERROR_USAGE,
                 "for spacing 0.5 1.25, but this configuration has 0.5 1.3");
    assert_fails(bp_weights_parse("nn", t->weights.data, t->weights.size, &t->arena, &file, &test_error),
                 BP_ERROR_DATA, "'toy', not 'nn'");
}

static void half_precision_keeps_three_digits(void **state) {
    fixture *t = *state, half = {};
    assert_ok(train_fixture(&half, "precision=f16"));
    const bp_tensor_file *file = nullptr;
    float *exact = nullptr, *rounded = nullptr;
    assert_ok(load_weights(t, t->weights, &file, &exact));
    assert_ok(load_weights(t, half.weights, &file, &rounded));
    assert_true(half.weights.size < t->weights.size);
    for (size_t i = 0; exact && rounded && i < t->graph.parameter_count; i++)
        assert_near(rounded[i], exact[i], 0x1p-11 * fabsf(exact[i]) + 0x1p-25);
    assert_int_equal(bp_half_from_float(-1.5F), 0xbe00);
    assert_int_equal(bp_half_from_float(0x1p-24F), 1);
    assert_int_equal(bp_half_from_float(1e9F), 0x7bff);
    bp_arena_free(&half.arena);
}

static void corrupt_files_are_rejected(void **state) {
    const fixture *reference = *state;
    bp_random random = {1};
    const bp_tensor_file *file = nullptr;
    float *parameters = nullptr;
    for (int trial = 0; trial < 400; trial++) {
        fixture t = {.graph = reference->graph};
        size_t size = reference->weights.size,
               truncated_size = trial % 2 ? size : bp_random_index(&random, size);
        byte_buffer corrupt = {bp_arena_copy(&t.arena, reference->weights.data, truncated_size, 1),
                               truncated_size};
        if (truncated_size == size)
            corrupt.data[bp_random_index(&random, 700)] = (unsigned char)"\\\"{}[],:9\0"[trial / 2 % 10];
        bp_status status = load_weights(&t, corrupt, &file, &parameters);
        assert_true(status == BP_ERROR_DATA || (status == BP_OK && truncated_size == size));
        bp_arena_free(&t.arena);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(validation_loss_decreases),
        cmocka_unit_test(result_is_independent_of_threads_and_resuming),
        cmocka_unit_test(files_record_the_configuration),
        cmocka_unit_test(half_precision_keeps_three_digits),
        cmocka_unit_test(corrupt_files_are_rejected),
    };
    return cmocka_run_group_tests(tests, train_reference, free_reference);
}
