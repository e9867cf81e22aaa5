#include "io/settings/csv.h"

#include "core/numeric.h"
#include "core/text.h"
#include "io/buffer.h"
#include "io/decimal.h"
#include <csv.h>

static const char digits[] = "0123456789";

typedef struct csv_tokeniser {
    char separator;
    bp_csv_visitor visit;
    void *context;
    bp_status status;
    bp_error *error;
    bp_buffer strings; /* the current row's cells, each NUL-terminated */
    bp_buffer cells;
    size_t line, cell_count, trimmed_count;
} csv_tokeniser;

static void end_cell(void *text, size_t size, void *context) {
    csv_tokeniser *state = context;
    if (size == 0 && state->separator == ' ')
        return;
    /* In a space-separated file, the unit in "x (mm)" belongs to the preceding cell. */
    if (state->separator == ' ' && state->cell_count > 0 && strchr("([", *(char *)text) &&
        !state->strings.failed) {
        state->strings.size--;
        state->cell_count--;
    }
    bp_buffer_append(&state->strings, text, size);
    bp_buffer_append(&state->strings, "", 1);
    state->cell_count++;
    state->trimmed_count = size > 0 ? state->cell_count : state->trimmed_count;
}

static bp_status emit_row(csv_tokeniser *state, bool is_terminated) {
    size_t size;
    bool overflows = ckd_mul(&size, state->trimmed_count, sizeof(const char *));
    const char **cells = overflows ? nullptr : (const char **)bp_buffer_reserve(&state->cells, size);
    if (!cells || state->strings.failed)
        return bp_out_of_memory(state->error);
    for (size_t i = 0; i < state->trimmed_count; i++)
        cells[i] = i > 0 ? strchr(cells[i - 1], '\0') + 1 : state->strings.data;
    return state->visit(
        state->context,
        &(bp_csv_row){state->line, state->trimmed_count, cells, state->cell_count, is_terminated},
        state->error);
}

static void end_row(int terminator, void *context) {
    csv_tokeniser *state = context;
    if (state->trimmed_count > 0 && state->status == BP_OK)
        state->status = emit_row(state, terminator != -1);
    state->strings.size = state->cell_count = state->trimmed_count = 0;
}

bp_status bp_csv_visit(const bp_csv *csv, bp_csv_visitor visit, void *context, bp_error *error) {
    csv_tokeniser state = {csv->separator, visit, context, .error = error};
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)csv->separator);
    for (const char *line = csv->text, *next = nullptr; *line && state.status == BP_OK; line = next) {
        next = bp_skip_line(line);
        state.line++;
        if (csv_parse(&parser, line, (size_t)(next - line), end_cell, end_row, &state) !=
            (size_t)(next - line))
            state.status = bp_out_of_memory(error);
    }
    csv_fini(&parser, end_cell, end_row, &state);
    csv_free(&parser);
    bp_buffer_free(&state.strings);
    bp_buffer_free(&state.cells);
    return state.status;
}

static const char separators[] = ";\t|, "; /* in order of precedence in a tie */

/* Counts the cells of line[0:length] that hold digits and no other characters than those of a number. */
static size_t count_numeric_cells(const char *line, size_t length, char separator) {
    size_t count = 0;
    bool has_digit = false, has_text = false;
    for (size_t i = 0; i <= length; i++)
        if (i == length || line[i] == separator) {
            count += has_digit && !has_text;
            has_digit = has_text = false;
        } else if (line[i] >= '0' && line[i] <= '9')
            has_digit = true;
        else
            has_text |= (unsigned char)line[i] < 0x80 && !strchr("+-.,eE\" ", line[i]);
    return count;
}

/* Returns the index in `separators` of the one that yields the most numbers. A single cell counts as a comma.
 */
static size_t find_line_separator(const char *line, size_t length) {
    for (; length > 0 && *line == ' '; length--)
        line++;
    while (length > 0 && line[length - 1] == ' ')
        length--;
    const char *best = nullptr;
    size_t best_count = 0;
    for (const char *candidate = separators; *candidate; candidate++) {
        /* Spaces also occur within cells, so they separate only if nothing else yields a number. */
        if (!memchr(line, *candidate, length) || (*candidate == ' ' && best_count > 0))
            continue;
        size_t count = count_numeric_cells(line, length, *candidate);
        if (!best || count > best_count) {
            best = candidate;
            best_count = count;
        }
    }
    return (size_t)((best ? best : strchr(separators, ',')) - separators);
}

/* Titles, headers and footers may contain any separator. The last lines with digits therefore vote, each
 * with the square of its fraction of digits among digits and letters. */
static char detect_separator(bp_bytes text) {
    constexpr size_t max_voting_lines = 32;
    double votes[sizeof separators] = {}, digit_count = 0, letter_count = 0;
    size_t best = find_line_separator("", 0), line_count = 0;
    for (size_t offset = text.size; offset-- > 0 && line_count < max_voting_lines;) {
        const char *cursor = text.data + offset;
        digit_count += *cursor >= '0' && *cursor <= '9';
        letter_count += (*cursor | ' ') >= 'a' && (*cursor | ' ') <= 'z';
        if (offset > 0 && cursor[-1] != '\n' && cursor[-1] != '\r')
            continue;
        if (digit_count > 0 && !strchr(BP_COMMENT_PREFIXES, *cursor)) {
            size_t index = find_line_separator(cursor, strcspn(cursor, "\r\n"));
            votes[index] += bp_square(digit_count / (digit_count + letter_count));
            best = votes[index] > votes[best] ? index : best;
            line_count++;
        }
        digit_count = letter_count = 0;
    }
    return separators[best];
}

static bool may_have_thousands_comma(const char *cell) {
    cell += *cell == '-' || *cell == '+';
    size_t lead_count = strspn(cell, digits);
    return lead_count >= 1 && lead_count <= 3 && *cell != '0' && cell[lead_count] == ',' &&
           strspn(cell + lead_count + 1, digits) == 3 && !cell[lead_count + 4];
}

static bp_status detect_decimal_commas(void *context, const bp_csv_row *row,
                                       [[maybe_unused]] bp_error *error) {
    bp_csv *csv = context;
    for (size_t i = 0; i < row->count; i++)
        csv->has_decimal_commas |=
            strchr(row->cells[i], ',') && bp_csv_parse_number(csv, row->cells[i], &(double){0});
    return BP_OK;
}

bp_status bp_csv_open(bp_bytes text, bp_csv *csv, bp_error *error) {
    if (strlen(text.data) != text.size)
        return bp_fail(error, BP_ERROR_DATA, "this is not plain text; save it as CSV in UTF-8");
    text = bp_strip_byte_order_mark(text);
    char separator = detect_separator(text);
    *csv = (bp_csv){text.data, separator, separator == ';'};
    bool may_have_commas = separator != ';' && strchr(text.data, separator == ',' ? '"' : ',');
    return may_have_commas ? bp_csv_visit(csv, detect_decimal_commas, csv, error) : BP_OK;
}

bool bp_csv_parse_number(const bp_csv *csv, const char *cell, double *value) {
    const char *end = bp_parse_decimal(cell, value);
    if (end && !*end)
        return true;
    char text[64];
    bool is_negative = strncmp(cell, "\xe2\x88\x92", 3) == 0; /* U+2212 MINUS SIGN */
    cell += is_negative ? 3 : 0;
    if (strlen(cell) >= sizeof text || (!csv->has_decimal_commas && may_have_thousands_comma(cell)))
        return false;
    char *comma = strchr(memcpy(text, cell, strlen(cell) + 1), ',');
    if (comma)
        *comma = '.';
    if (bp_parse_numbers(text, ',', value, 1) != 1)
        return false;
    *value = is_negative ? -*value : *value;
    return true;
}
