/* Orders input files by the numbers in their names, such as p2, y-0.05m or f1e-05. */
#include "core/text.h"
#include "io/read/reader.h"
#include <ctype.h>
#include <math.h>

constexpr size_t max_fields = 256; /* paths with more numbers are not sorted */

/* How the numbers in a set of names are read. */
typedef struct number_syntax {
    bool has_fractions;
    bool is_signed[max_fields]; /* false where a hyphen precedes the number in every name, as in run-1 */
} number_syntax;

/* Literal text and the number that follows it. */
typedef struct name_field {
    const char *literal;
    size_t literal_length;
    bool has_number, has_minus;
    long double magnitude;
} name_field;

typedef struct sort_item {
    const char *path;
    const number_syntax *syntax;
} sort_item;

static bool is_digit(char character) { return character >= '0' && character <= '9'; }

/* Appends the digits at `*text` to `value`, and advances `*text`. */
static long double read_digits(const char **text, long double value) {
    for (; is_digit(**text); ++*text)
        value = 10 * value + (**text - '0');
    return value;
}

static long double read_magnitude(const char **text, bool has_fractions) {
    long double mantissa = read_digits(text, 0), exponent = 0;
    if (has_fractions && (*text)[0] == '.' && is_digit((*text)[1])) {
        const char *fraction = ++*text;
        mantissa = read_digits(text, mantissa);
        exponent = (long double)(fraction - *text);
    }
    const char *suffix = *text;
    if (suffix[0] == 'e' && (suffix[1] == '-' || suffix[1] == '+') && is_digit(suffix[2])) {
        *text += 2;
        exponent += (suffix[1] == '-' ? -1 : 1) * read_digits(text, 0);
    }
    return exponent == 0 || mantissa == 0 ? mantissa
           : exponent < 0                 ? mantissa / powl(10, -exponent)
                                          : mantissa * powl(10, exponent);
}

/* Reads the field at `*text`, and advances `*text`. Spaces that pad a number are not part of the literal. */
static name_field read_field(const char **text, bool has_fractions) {
    name_field field = {*text, strcspn(*text, "0123456789"), .has_number = false};
    *text += field.literal_length;
    if (!**text)
        return field;
    char sign = field.literal_length ? field.literal[field.literal_length - 1] : '\0';
    field.has_number = true;
    field.has_minus = sign == '-';
    field.literal_length -= sign == '-' || sign == '+';
    while (field.literal_length > 0 && field.literal[field.literal_length - 1] == ' ')
        field.literal_length--;
    field.magnitude = read_magnitude(text, has_fractions);
    return field;
}

/* Fills syntax->is_signed. Returns false unless the paths differ only in their numbers. */
static bool find_syntax(const char *const *paths, size_t count, number_syntax *syntax) {
    memset(syntax->is_signed, 0, sizeof syntax->is_signed);
    for (size_t i = 0; i < count; i++) {
        const char *first = paths[0], *path = paths[i];
        for (size_t index = 0; *first || *path; index++) {
            name_field a = read_field(&first, syntax->has_fractions),
                       b = read_field(&path, syntax->has_fractions);
            if (index == max_fields || a.has_number != b.has_number || a.literal_length != b.literal_length ||
                memcmp(a.literal, b.literal, a.literal_length) != 0)
                return false;
            syntax->is_signed[index] |= !b.has_minus;
        }
    }
    return true;
}

static int compare_numbers(const void *first, const void *second) {
    const sort_item *items[2] = {first, second};
    const number_syntax *syntax = items[0]->syntax;
    const char *text[2] = {items[0]->path, items[1]->path};
    for (size_t index = 0; *text[0]; index++) {
        long double values[2];
        for (size_t i = 0; i < 2; i++) {
            name_field field = read_field(&text[i], syntax->has_fractions);
            values[i] = field.has_minus && syntax->is_signed[index] ? -field.magnitude : field.magnitude;
        }
        if (values[0] != values[1])
            return values[0] < values[1] ? -1 : 1;
    }
    return 0;
}

/* Fills `items` with the sorted paths. Returns false if their numbers do not determine an order. */
static bool sort_by_numbers(const char *const *paths, size_t count, bool has_fractions, sort_item *items) {
    number_syntax syntax = {.has_fractions = has_fractions};
    if (!find_syntax(paths, count, &syntax))
        return false;
    for (size_t i = 0; i < count; i++)
        items[i] = (sort_item){paths[i], &syntax};
    qsort(items, count, sizeof *items, compare_numbers);
    for (size_t i = 1; i < count; i++)
        if (compare_numbers(&items[i - 1], &items[i]) == 0 && strcmp(items[i - 1].path, items[i].path) != 0)
            return false;
    return true;
}

/* Approximates locale collation: case-insensitive, and by letters and digits only, or with punctuation
 * before them. */
static int compare_collated(const char *a, const char *b, bool skips_punctuation) {
    static const char punctuation[] = "_-,;:."; /* in the order of ISO 14651 */
    for (;; a++, b++) {
        const char **texts[2] = {&a, &b};
        int weights[2];
        for (size_t i = 0; i < 2; i++) {
            while (skips_punctuation && **texts[i] && !isalnum((unsigned char)**texts[i]))
                ++*texts[i];
            const char *mark = **texts[i] ? strchr(punctuation, **texts[i]) : nullptr;
            weights[i] = mark ? 1 + (int)(mark - punctuation) : (unsigned char)bp_to_lower(**texts[i]);
        }
        if (weights[0] != weights[1] || !*a)
            return weights[0] - weights[1];
    }
}

static bool is_in_shell_order(const char *const *paths, size_t count) {
    bool is_byte_order = true, is_collated = true, is_collated_with_punctuation = true;
    for (size_t i = 1; i < count; i++) {
        is_byte_order &= strcmp(paths[i - 1], paths[i]) <= 0;
        is_collated &= compare_collated(paths[i - 1], paths[i], true) <= 0;
        is_collated_with_punctuation &= compare_collated(paths[i - 1], paths[i], false) <= 0;
    }
    return is_byte_order || is_collated || is_collated_with_punctuation;
}

bp_status bp_sort_numbered_paths(bp_reader *reader, const char **paths, size_t count, bp_error *error) {
    if (count < 3 || !is_in_shell_order(paths, count))
        return BP_OK;
    sort_item *items = BP_NEW(&reader->arena, sort_item, count);
    if (!items)
        return bp_out_of_memory(error);
    /* A point is a separator if fractions would tie, as with run1.1 and run1.10. */
    if (!sort_by_numbers(paths, count, true, items) && !sort_by_numbers(paths, count, false, items))
        return BP_OK;
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        has_changed |= strcmp(paths[i], items[i].path) != 0;
        paths[i] = items[i].path;
    }
    if (has_changed)
        bp_reader_add_note(reader, "reading the files in numerical order: %s, %s ... %s", paths[0], paths[1],
                           paths[count - 1]);
    return BP_OK;
}
