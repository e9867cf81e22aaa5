/* Locale-independent parsing, formatting and comparison: the decimal separator is always a point. */
#ifndef BP_CORE_TEXT_H
#define BP_CORE_TEXT_H

#include <beampath/base.h>
#include <stdarg.h>

/* As tolower, strcasecmp and strncasecmp in the "C" locale. In a Turkish locale those do not map I to i. */
static inline char bp_to_lower(char character) {
    return character >= 'A' && character <= 'Z' ? (char)(character - 'A' + 'a') : character;
}
int bp_strcasecmp(const char *a, const char *b);
int bp_strncasecmp(const char *a, const char *b, size_t max_length);

/* Parses one finite number. Returns a pointer past it, or nullptr on failure. */
const char *bp_scan_number(const char *text, double *value);

/* Parses finite numbers delimited by `separator`. Returns their count, or 0 if `text` contains anything else
 * or more than `capacity` numbers. */
size_t bp_parse_numbers(const char *text, char separator, double *values, size_t capacity);

/* Like snprintf and vsnprintf. */
[[gnu::format(printf, 3, 4)]] int bp_snprintf(char *text, size_t size, const char *format, ...);
int bp_vsnprintf(char *text, size_t size, const char *format, va_list arguments);

/* Appends formatted text to `message`, truncated to BP_MESSAGE_SIZE. */
[[gnu::format(printf, 2, 3)]] void bp_append_message(char message[BP_MESSAGE_SIZE], const char *format, ...);

/* Formats ascending integers as ranges ("0:5,128"), truncated to `size` bytes. */
void bp_format_ranges(const double *values, size_t count, char *text, size_t size);

#endif
