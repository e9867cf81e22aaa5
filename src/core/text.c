#include "core/text.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The host program's locale may use a decimal comma, so conversions switch this thread to the "C" locale. */
static locale_t enter_c_locale() { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }

static void restore_locale(locale_t previous_locale) {
    locale_t c_locale = uselocale(previous_locale);
    if (c_locale != previous_locale)
        freelocale(c_locale);
}

int bp_strncasecmp(const char *a, const char *b, size_t max_length) {
    for (size_t i = 0; i < max_length; i++) {
        int difference = (unsigned char)bp_to_lower(a[i]) - (unsigned char)bp_to_lower(b[i]);
        if (difference != 0 || a[i] == '\0')
            return difference;
    }
    return 0;
}

int bp_strcasecmp(const char *a, const char *b) { return bp_strncasecmp(a, b, SIZE_MAX); }

const char *bp_scan_number(const char *text, double *value) {
    locale_t previous_locale = enter_c_locale();
    char *end = nullptr;
    *value = strtod(text, &end);
    restore_locale(previous_locale);
    return end != text && isfinite(*value) ? end : nullptr;
}

int bp_vsnprintf(char *text, size_t size, const char *format, va_list arguments) {
    locale_t previous_locale = enter_c_locale();
    int length = vsnprintf(text, size, format, arguments);
    restore_locale(previous_locale);
    return length;
}

int bp_snprintf(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = bp_vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return length;
}

size_t bp_parse_numbers(const char *text, char separator, double *values, size_t capacity) {
    for (size_t count = 0; count < capacity; text++) {
        text = bp_scan_number(text, &values[count++]);
        if (!text)
            break;
        while (*text == ' ')
            text++;
        if (*text == '\0')
            return count;
        if (*text != separator)
            break;
    }
    return 0;
}

void bp_append_message(char message[BP_MESSAGE_SIZE], const char *format, ...) {
    size_t length = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    bp_vsnprintf(message + length, BP_MESSAGE_SIZE - length, format, arguments);
    va_end(arguments);
}

void bp_format_ranges(const double *values, size_t count, char *text, size_t size) {
    text[0] = '\0';
    for (size_t first = 0, last = 0, length = 0; first < count && length < size; first = ++last) {
        while (last + 1 < count && values[last + 1] == values[last] + 1)
            last++;
        length += (size_t)snprintf(text + length, size - length, last > first ? "%s%.0f:%.0f" : "%s%.0f",
                                   first ? "," : "", values[first], values[last]);
    }
}
