/* Plan creation handles the failure of any allocation, and running a plan does not allocate. */
#include "check.h"

#include "fault_injection.h"
#include "plans.h"

static void run_without_allocating(bp_plan *plan) {
    bp_batch batch = create_sample_batch(plan, 1);
    size_t before = allocation_count;
    assert_ok(bp_plan_run(plan, &batch, &test_error));
    assert_int_equal(allocation_count, before);
    free_batch(&batch);
}

static void plan_creation_handles_allocation_failure(UNUSED void **state) {
    for (size_t i = 0; i < sample_plan_count; i++) {
        bp_settings *settings = create_test_settings(sample_plans[i].schema(), sample_plans[i].settings);
        assert_ok(bp_settings_set(settings, "threads", "1", &test_error));
        bp_plan *plan = nullptr;
        for (size_t index = 1; !plan; index++) {
            allocation_count = 0;
            failing_allocation = index;
            bp_status status = bp_plan_create(settings, &sample_plans[i].shape, &plan, &test_error);
            failing_allocation = 0;
            assert_fails(status, allocation_count >= index ? BP_ERROR_MEMORY : BP_OK, "out of memory");
        }
        run_without_allocating(plan);
        bp_plan_destroy(plan);
        bp_settings_destroy(settings);
    }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(plan_creation_handles_allocation_failure)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
