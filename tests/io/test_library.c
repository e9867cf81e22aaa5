#include "check.h"
#include "io/library.h"
#include <math.h>

#define MATH_SYMBOLS(X) X(cbrt)
#define MISMATCHED_SYMBOLS(X) X(cbrt) X(cmocka_set_test_filter)
#define MATH_FILES "libbeampath_absent.so", "/absent/libm.so.6", "libm.so.6"
BP_DEFINE_LIBRARY(math, MATH_FILES, MATH_SYMBOLS);
BP_DEFINE_LIBRARY(absent, "libbeampath_absent.so", MATH_SYMBOLS);
BP_DEFINE_LIBRARY(mismatched, "libm.so.6", MISMATCHED_SYMBOLS);

static void first_loadable_candidate_is_used(UNUSED void **state) {
    assert_ok(bp_library_load(&math_library, &test_error));
    assert_near(math.cbrt(27), 3, 1e-15);
}

static void errors_name_the_missing_file_or_symbol(UNUSED void **state) {
    assert_fails(bp_library_load(&absent_library, &test_error), BP_ERROR_IO, "libbeampath_absent.so");
    assert_fails(bp_library_load(&mismatched_library, &test_error), BP_ERROR_IO, "cmocka_set_test_filter");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_loadable_candidate_is_used),
        cmocka_unit_test(errors_name_the_missing_file_or_symbol),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
