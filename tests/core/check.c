#include "check.h"

#include <stdio.h>
#include <string.h>

bp_error test_error;

void check_between(double value, double low, double high, const char *expression, const char *file,
                   int line) {
    if (value >= low && value <= high)
        return;
    print_error("%s is %.9g, outside %.9g to %.9g\n", expression, value, low, high);
    _fail(file, line);
}

void check_status(bp_status status, bp_status expected, const char *fragment, const char *file, int line) {
    if (status == expected && (status == BP_OK || strstr(test_error.message, fragment)))
        return;
    print_error("status %d, \"%s\"; expected %d, \"%s\"\n", status, status ? test_error.message : "",
                expected, fragment);
    _fail(file, line);
}

bp_settings *create_test_settings(const bp_schema *schema, const char *pairs) {
    bp_settings *settings = nullptr;
    assert_ok(bp_settings_create(schema, &settings, &test_error));
    char name[64], text[256];
    for (int length = 0; sscanf(pairs, " %63[^=]=%255s%n", name, text, &length) == 2; pairs += length)
        assert_ok(bp_settings_set(settings, name, text, &test_error));
    return settings;
}
