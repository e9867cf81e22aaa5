#include "check.h"
#include "core/echo_job.h"
#include <beampath/layout.h>

static bp_layout layout;

static bp_status resolve_layout(const char *sizes, const char *axes, bp_shape shape) {
    bp_settings *settings = create_test_settings(&echo_schema, sizes);
    bp_status status = bp_layout_resolve(settings, axes, &shape, &layout, &test_error);
    bp_settings_destroy(settings);
    return status;
}

static void assert_axes(int frame, int tx, int rx, int freq) {
    const int expected[] = {BP_NO_AXIS, tx, rx, freq};
    assert_int_equal(layout.frame_axis, frame);
    assert_memory_equal(layout.input_axis, expected, sizeof expected);
}

static void names_and_defaults_assign_axes(UNUSED void **state) {
    assert_ok(resolve_layout("tx=2 rx=3 freq=8", nullptr, (bp_shape){3, {2, 3, 8}}));
    assert_axes(BP_NO_AXIS, 0, 1, 2);
    assert_int_equal(layout.frame_count, 1);
    assert_ok(resolve_layout("rx=3 freq=8", "Freq, rx,frame", (bp_shape){3, {8, 3, 20}}));
    assert_axes(2, BP_NO_AXIS, 1, 0);
    assert_int_equal(layout.frame_count, 20);
    assert_int_equal(layout.frame_shape.size[bp_layout_find(&layout, "tx")], 1);
}

static void singleton_axes_may_be_added_or_dropped(UNUSED void **state) {
    assert_ok(resolve_layout("rx=3 freq=8", "frame,freq,rx,tx", (bp_shape){3, {5, 8, 3}}));
    assert_axes(0, BP_NO_AXIS, 2, 1);
    assert_ok(resolve_layout("freq=8", "freq", (bp_shape){2, {1, 8}}));
    assert_axes(BP_NO_AXIS, BP_NO_AXIS, BP_NO_AXIS, 1);
    assert_ok(resolve_layout("freq=8", "frame,freq", (bp_shape){3, {1, 8, 1}}));
    assert_axes(0, BP_NO_AXIS, BP_NO_AXIS, 1);
}

static void mismatch_suggests_closest_valid_order(UNUSED void **state) {
    assert_fails(resolve_layout("tx=4 rx=4 freq=256", nullptr, (bp_shape){4, {10, 256, 4, 4}}), BP_ERROR_DATA,
                 "axis 'freq' has 4 entries but --freq is 256; axis 2 has 256: try --axes frame,freq,rx,tx");
    assert_fails(resolve_layout("rx=4 freq=256", nullptr, (bp_shape){3, {20, 256, 4}}), BP_ERROR_DATA,
                 "try --axes frame,freq,rx");
    assert_fails(resolve_layout("rx=4 freq=256", nullptr, (bp_shape){2, {256, 4}}), BP_ERROR_DATA,
                 "try --axes freq,rx");
    assert_fails(resolve_layout("tx=4 rx=4 freq=9", nullptr, (bp_shape){4, {5, 3, 4, 9}}), BP_ERROR_DATA,
                 "axis 'tx' has 3 entries but --tx is 4; the input is 5 x 3 x 4 x 9");
}

static void invalid_names_and_empty_inputs_are_rejected(UNUSED void **state) {
    assert_fails(resolve_layout("", "rx,rx", (bp_shape){2, {1, 1}}), BP_ERROR_USAGE, "twice");
    assert_fails(resolve_layout("", "tone", (bp_shape){1, {1}}), BP_ERROR_USAGE, "frame,time,tx,rx,freq");
    assert_fails(resolve_layout("", "frame", (bp_shape){1, {0}}), BP_ERROR_DATA, "empty");
    assert_fails(resolve_layout("", "frame", (bp_shape){2, {2, 3}}), BP_ERROR_DATA, "2 axes (2 x 3)");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_defaults_assign_axes),
        cmocka_unit_test(singleton_axes_may_be_added_or_dropped),
        cmocka_unit_test(mismatch_suggests_closest_valid_order),
        cmocka_unit_test(invalid_names_and_empty_inputs_are_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
