/* Formatting and parsing of numbers and cells. */
#include "check.h"
#include "core/random.h"
#include "io/decimal.h"
#include "io/write/table.h"
#include <stdio.h>

static const char *format_real(double value, int digits) {
    static char text[BP_DECIMAL_SIZE];
    *bp_format_real(text, value, digits) = '\0';
    return text;
}

static void test_formatting_matches_printf(UNUSED void **state) {
    bp_random random = bp_random_seed(1, 0);
    for (int trial = 0; trial < 100000; trial++) {
        int digits = 1 + trial % 17;
        double value =
            bp_random_normal(&random) * pow(10, bp_random_uniform(&random, -1, 1) * (trial % 2 ? 8 : 307));
        char expected_text[BP_DECIMAL_SIZE];
        snprintf(expected_text, sizeof expected_text, "%.*g", digits, value);
        double actual = strtod(format_real(value, digits), nullptr),
               expected = strtod(expected_text, nullptr);
        /* The results may differ only near a rounding tie. */
        assert_true(actual == expected || (digits < 15 && fabs((actual + expected) / 2 / value - 1) < 3e-15));
    }
    const struct {
        double value;
        const char *text;
    } cases[] = {{-0.0, "0"},         {999.9996, "1000"},  {-0.00099999999, "-0.001"},  {5.2e9, "5200000000"},
                 {1.5e-5, "1.5e-05"}, {-1e100, "-1e+100"}, {0x1p-1074, "4.94066e-324"}, {-INFINITY, "-inf"}};
    for (size_t i = 0; i < BP_COUNT(cases); i++)
        assert_string_equal(format_real(cases[i].value, 6), cases[i].text);
    char text[BP_DECIMAL_SIZE];
    *bp_format_integer(text, INT64_MIN) = '\0';
    assert_string_equal(text, "-9223372036854775808");
}

static void test_parsing_matches_strtod(UNUSED void **state) {
    bp_random random = bp_random_seed(2, 0);
    for (int trial = 0; trial < 100000; trial++) {
        char text[BP_DECIMAL_SIZE];
        snprintf(text, sizeof text, "%.*Lg", 1 + trial % 21,
                 bp_random_normal(&random) * powl(10, bp_random_uniform(&random, -12, 30)));
        double value = 0;
        assert_ptr_equal(bp_parse_decimal(text, &value), text + strlen(text));
        assert_true(value == strtod(text, nullptr));
    }
    const char *const invalid_texts[] = {"", "-", ".", "e5", "1e", "1e999", "nan"};
    for (size_t i = 0; i < BP_COUNT(invalid_texts); i++)
        assert_null(bp_parse_decimal(invalid_texts[i], &(double){0}));
}

static void test_strings_are_escaped(UNUSED void **state) {
    const char *const cases[][3] = {{"plain", "plain", "\"plain\""},
                                    {"a,\"b\"\n", "\"a,\"\"b\"\"\n\"", "\"a,\\u0022b\\u0022\\u000a\""},
                                    {"=1+1", "\"'=1+1\"", "\"=1+1\""},
                                    {"-15", "-15", "\"-15\""}};
    for (size_t i = 0; i < 2 * BP_COUNT(cases); i++) {
        bp_buffer text = {};
        bp_format_string(&text, i % 2 ? BP_TABLE_JSONL : BP_TABLE_CSV, cases[i / 2][0]);
        bp_buffer_append(&text, "", 1);
        assert_string_equal(text.data, cases[i / 2][1 + i % 2]);
        bp_buffer_free(&text);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_formatting_matches_printf),
        cmocka_unit_test(test_parsing_matches_strtod),
        cmocka_unit_test(test_strings_are_escaped),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
