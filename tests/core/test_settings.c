#include "check.h"
#include <math.h>
#include <string.h>

static bool is_inline_value(const char *text) { return strcmp(text, "inline") == 0; }

static const bp_option options[] = {
    {"preset", BP_OPTION_CHOICE, "small", .help = ""},
    {"max-count", BP_OPTION_INTEGER, "N", .fallback = "3", .help = "", .low = 1, .high = 9},
    {"range", BP_OPTION_RANGE, "MIN:MAX", .help = ""},
    {"flag", BP_OPTION_FLAG, .help = ""},
    {"method", BP_OPTION_CHOICE, "one|two", .fallback = "one", .help = ""},
    {"look", BP_OPTION_TABLE, "FILE", .help = "", .columns = "az[,el]", .is_inline = is_inline_value},
    {},
};
static const bp_preset presets[] = {{"small", (const char *[]){"max-count", "2", "range", "-1:1", nullptr}},
                                    {0}};
static const bp_schema schema = {"job", (const bp_option *[]){options, nullptr}, presets, nullptr};

static void value_overrides_preset_which_overrides_default(UNUSED void **state) {
    const char *const pairs[] = {"", "preset=SMALL", "max_count=7 preset=small"};
    const double expected[] = {3, 2, 7};
    for (size_t i = 0; i < 3; i++) {
        bp_settings *settings = create_test_settings(&schema, pairs[i]),
                    *copy = create_test_settings(&schema, "");
        assert_ok(bp_settings_copy(copy, settings, &test_error));
        assert_int_equal(bp_settings_has(settings, "max-count"), i > 0);
        bp_settings_destroy(settings);
        assert_near(bp_settings_number(copy, "max-count"), expected[i], 0);
        bp_settings_destroy(copy);
    }
}

static void values_read_back_by_type(UNUSED void **state) {
    bp_settings *settings = create_test_settings(&schema, "range=-6e1 flag=TRUE method=Two look=inline");
    double range[2];
    assert_true(bp_settings_range(settings, "range", range) && range[0] == -60 && range[1] == -60);
    assert_true(bp_settings_flag(settings, "flag"));
    assert_int_equal(bp_settings_choice(settings, "method"), 1);
    assert_true(isnan(bp_settings_number(settings, "absent")));

    double rows[] = {10, 20};
    assert_ok(bp_settings_set_values(settings, "look", &(bp_values){{1, {2}}, rows}, &test_error));
    rows[1] = 0;
    const bp_values *stored = bp_settings_values(settings, "look");
    assert_true(stored->shape.rank == 2 && stored->shape.size[1] == 1 &&
                ((const double *)stored->data)[1] == 20);
    assert_null(bp_settings_text(settings, "look"));
    bp_settings_destroy(settings);
}

static void invalid_value_is_reported_and_not_stored(UNUSED void **state) {
    const char *const cases[][3] = {
        {"max-count", "10", "outside 1 to 9"}, {"max-count", "1.5", "not an integer"},
        {"max-count", "", "not a number"},     {"max-count", "nan", "not a number"},
        {"range", "15:5", "write 5:15"},       {"range", "1:2:3", "MIN:MAX"},
        {"range", "1,5", "MIN:MAX"},           {"method", "on", "one|two"},
        {"flag", "1", "false|true"},           {"look", "a.csv", "is not FILE"},
        {"other", "1", "no option --other"}};
    bp_settings *settings = create_test_settings(&schema, "max-count=4");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(bp_settings_set(settings, cases[i][0], cases[i][1], &test_error), BP_ERROR_USAGE,
                     cases[i][2]);
    const double rows[] = {1, 2, NAN};
    assert_fails(bp_settings_set_values(settings, "look", &(bp_values){{2, {1, 3}}, rows}, &test_error),
                 BP_ERROR_DATA, "rows of az[,el]");
    assert_fails(bp_settings_set_values(settings, "look", &(bp_values){{1, {3}}, rows}, &test_error),
                 BP_ERROR_DATA, "row 2");
    assert_near(bp_settings_number(settings, "max-count"), 4, 0);
    bp_settings_destroy(settings);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(value_overrides_preset_which_overrides_default),
        cmocka_unit_test(values_read_back_by_type),
        cmocka_unit_test(invalid_value_is_reported_and_not_stored),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
