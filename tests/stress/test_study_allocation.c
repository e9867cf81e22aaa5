/* Studies and training handle allocation failures. */
#include "check.h"

#include "fault_injection.h"
#include <beampath/beam_study.h>
#include <beampath/path_study.h>
#include <beampath/train.h>

static bp_status discard_bytes(UNUSED void *context, UNUSED const void *bytes, UNUSED size_t size,
                               UNUSED bp_error *error) {
    return BP_OK;
}
static bp_status discard_row(UNUSED void *context, UNUSED const void *row, UNUSED bp_error *error) {
    return BP_OK;
}
static bp_status discard_score(void *context, const bp_beam_score *score, bp_error *error) {
    return discard_row(context, score, error);
}

static const bp_training_hooks hooks = {.save_checkpoint = discard_bytes, .save_weights = discard_bytes};

static bp_status train_resnet(const bp_settings *settings) {
    return bp_train_resnet(settings, &hooks, &test_error);
}
static bp_status train_nn(const bp_settings *settings) { return bp_train_nn(settings, &hooks, &test_error); }
static bp_status run_path_study(const bp_settings *settings) {
    return bp_path_study_run(settings, &(bp_study_sink){.take = discard_row}, &test_error);
}
static bp_status run_beam_study(const bp_settings *settings) {
    return bp_beam_study_run(settings, (bp_beam_score_sink){discard_score, nullptr}, nullptr, &test_error);
}

/* Each attempt repeats the work before the failure, so the failing index grows geometrically by `growth`. */
static void inject_allocation_failures(bp_status (*run)(const bp_settings *), const bp_schema *schema,
                                       const char *pairs, double growth) {
    bp_settings *settings = create_test_settings(schema, pairs);
    assert_ok(bp_settings_set(settings, "threads", "1", &test_error));
    bp_status status = BP_ERROR_MEMORY;
    for (size_t index = 1; status != BP_OK; index = 1 + (size_t)(growth * (double)index)) {
        allocation_count = 0;
        failing_allocation = index;
        status = run(settings);
        failing_allocation = 0;
        assert_fails(status, allocation_count >= index ? BP_ERROR_MEMORY : BP_OK, "out of memory");
    }
    bp_settings_destroy(settings);
}

static void studies_and_training_handle_allocation_failure(UNUSED void **state) {
    inject_allocation_failures(run_path_study, bp_path_study_schema(),
                               "freq=2e9:3e9:16 rx=ula:3 methods=ml,esprit paths=2 trials=2", 1.03);
    inject_allocation_failures(run_beam_study, bp_beam_study_schema(),
                               "array=ula:4 study=random methods=robust trials=1", 1.15);
    inject_allocation_failures(train_resnet, bp_train_cascade_schema(),
                               "array=ula:3 recipe=paper pairs=100 epochs=1 checkpoint-interval=0", 1.4);
    inject_allocation_failures(train_nn, bp_train_paths_schema(),
                               "freq=2e9:3e9:16 rx=ula:2 angle-step=20 schedule=paper steps=10", 2);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(studies_and_training_handle_allocation_failure)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
