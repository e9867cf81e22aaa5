/* cmocka, plus assertions that print the actual and expected values. */
#ifndef BP_TESTS_CHECK_H
#define BP_TESTS_CHECK_H

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include <beampath/settings.h>

#define UNUSED [[maybe_unused]]

#define assert_between(value, low, high) check_between(value, low, high, #value, __FILE__, __LINE__)
#define assert_near(value, expected, tolerance)                                                              \
    assert_between(value, (expected) - (tolerance), (expected) + (tolerance))

/* For calls that take `&test_error`. assert_fails also checks that the message contains `fragment`. */
#define assert_ok(call) check_status(call, BP_OK, "", __FILE__, __LINE__)
#define assert_fails(call, status, fragment) check_status(call, status, fragment, __FILE__, __LINE__)

extern bp_error test_error;

void check_between(double value, double low, double high, const char *expression, const char *file, int line);
void check_status(bp_status status, bp_status expected, const char *fragment, const char *file, int line);

/* Creates settings from name=value pairs, such as "preset=ula10 look=-10". */
bp_settings *create_test_settings(const bp_schema *schema, const char *pairs);

#endif
