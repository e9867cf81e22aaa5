#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include "io/decimal.h"
#include "io/formats/touchstone.h"
#include "io/read/reader.h"
#include <ctype.h>
#include <stdio.h>

typedef enum touchstone_pair_format { MAGNITUDE_ANGLE, DECIBEL_ANGLE, REAL_IMAGINARY } touchstone_pair_format;
typedef enum touchstone_matrix_format { MATRIX_FULL, MATRIX_LOWER, MATRIX_UPPER } touchstone_matrix_format;
typedef enum section { SECTION_HEADER, SECTION_INFORMATION, SECTION_DATA, SECTION_END } section;

typedef enum touchstone_keyword {
    KEYWORD_UNKNOWN = -1,
    KEYWORD_VERSION,
    KEYWORD_PORT_COUNT,
    KEYWORD_DATA_ORDER,
    KEYWORD_FREQUENCY_COUNT,
    KEYWORD_NOISE_FREQUENCY_COUNT,
    KEYWORD_REFERENCE,
    KEYWORD_MATRIX_FORMAT,
    KEYWORD_MIXED_MODE_ORDER,
    KEYWORD_BEGIN_INFORMATION,
    KEYWORD_END_INFORMATION,
    KEYWORD_NETWORK_DATA,
    KEYWORD_NOISE_DATA,
    KEYWORD_END,
} touchstone_keyword;

static const char keyword_names[] =
    "Version|NumberOfPorts|TwoPortDataOrder|NumberOfFrequencies|NumberOfNoiseFrequencies|Reference|"
    "MatrixFormat|"
    "MixedModeOrder|BeginInformation|EndInformation|NetworkData|NoiseData|End";

constexpr size_t noise_row_length = 5;
constexpr size_t word_size = 32;

typedef struct touchstone_parser {
    bp_s_parameters *network;
    size_t line;
    section section;
    bool is_version_2, has_options, has_data_order;
    size_t pending_reference_count; /* values of [Reference] that the next lines hold */
    bool is_row_major;              /* S11, S12, S21, S22 */
    double freq_unit_hz;
    touchstone_pair_format pairs;
    touchstone_matrix_format matrix;
    size_t declared_freq_count;
    bp_buffer record; /* values parsed so far for one frequency, which may span several lines */
} touchstone_parser;

static bool is_blank(char character) { return character == ' ' || character == '\t'; }
static bool is_line_end(char character) {
    return character == '\n' || character == '\r' || character == '!' || character == '\0';
}

/* Copies the next word of the line to `word`, and returns the end of it in `text`. */
static const char *read_word(const char *text, char word[word_size]) {
    text += strspn(text, " \t");
    size_t length = strcspn(text, " \t\r\n!");
    snprintf(word, word_size, "%.*s", (int)bp_min_size(length, word_size), text);
    return text + length;
}

static bp_status parse_options(touchstone_parser *state, const char *text, bp_error *error) {
    if (state->has_options) /* Only the first option line applies. */
        return BP_OK;
    state->has_options = true;
    char word[word_size];
    while (text = read_word(text, word), *word) {
        int unit = bp_find_choice_index("hz|khz|mhz|ghz|thz", word),
            pairs = bp_find_choice_index("ma|db|ri", word);
        double resistance = 0;
        if (unit >= 0)
            state->freq_unit_hz = pow(1000, unit);
        else if (pairs >= 0)
            state->pairs = (touchstone_pair_format)pairs;
        else if (bp_find_choice_index("y|z|h|g", word) >= 0)
            return bp_fail(error, BP_ERROR_DATA,
                           "these are %c-parameters, which are not a channel; export S-parameters",
                           toupper((unsigned char)word[0]));
        else if (bp_find_choice_index("s|r", word) < 0 &&
                 !bp_parse_decimal(word + (bp_to_lower(*word) == 'r'), &resistance))
            return bp_fail(error, BP_ERROR_DATA, "line %zu: unknown Touchstone option '%s'", state->line,
                           word);
    }
    return BP_OK;
}

static bp_status parse_count(const touchstone_parser *state, const char *word, double max_count,
                             size_t *count, bp_error *error) {
    double value = 0;
    if (bp_parse_numbers(word, ',', &value, 1) != 1 || value < 1 || value > max_count ||
        value != floor(value))
        return bp_fail(error, BP_ERROR_DATA, "line %zu: '%s' is not a count from 1 to %.0f", state->line,
                       word, max_count);
    *count = (size_t)value;
    return BP_OK;
}

/* Returns the keyword at `text`, ignoring letter case, spaces, hyphens and underscores. */
static touchstone_keyword find_keyword(const char *text) {
    char name[word_size];
    size_t length = 0;
    for (text++; !is_line_end(*text) && *text != ']' && length + 1 < word_size; text++)
        if (!strchr(" \t-_", *text))
            name[length++] = *text;
    name[length] = '\0';
    return (touchstone_keyword)(*text == ']' ? bp_find_choice_index(keyword_names, name) : KEYWORD_UNKNOWN);
}

static size_t count_words(const char *text) {
    size_t count = 0;
    for (text += strspn(text, " \t"); !is_line_end(*text); text += strspn(text, " \t"), count++)
        text += strcspn(text, " \t\r\n!");
    return count;
}

static void skip_references(touchstone_parser *state, const char *text) {
    state->pending_reference_count -= bp_min_size(state->pending_reference_count, count_words(text));
}

static bp_status parse_choice(const touchstone_parser *state, const char *word, const char *choices,
                              int *index, bp_error *error) {
    *index = bp_find_choice_index(choices, word);
    if (*index < 0)
        return bp_fail(error, BP_ERROR_DATA, "line %zu: '%s' is not one of %s", state->line, word, choices);
    return BP_OK;
}

static bp_status parse_header_keyword(touchstone_parser *state, touchstone_keyword keyword,
                                      const char *arguments, bp_error *error) {
    char word[word_size];
    int choice = 0;
    read_word(arguments, word);
    state->pending_reference_count = 0;
    switch (keyword) {
    case KEYWORD_VERSION:
        state->is_version_2 = word[0] == '2';
        if (word[0] != '1' && word[0] != '2')
            return bp_fail(error, BP_ERROR_DATA, "line %zu: [Version] is '%s'; expected 1 to 2.1",
                           state->line, word);
        return BP_OK;
    case KEYWORD_PORT_COUNT:
        return parse_count(state, word, BP_MAX_PORTS, &state->network->port_count, error);
    case KEYWORD_FREQUENCY_COUNT:
        return parse_count(state, word, 1e12, &state->declared_freq_count, error);
    case KEYWORD_DATA_ORDER:
        BP_TRY(parse_choice(state, word, "21_12|12_21", &choice, error));
        state->has_data_order = true;
        state->is_row_major = choice == 1;
        return BP_OK;
    case KEYWORD_MATRIX_FORMAT:
        BP_TRY(parse_choice(state, word, "Full|Lower|Upper", &choice, error));
        state->matrix = choice == 0 ? MATRIX_FULL : choice == 1 ? MATRIX_LOWER : MATRIX_UPPER;
        return BP_OK;
    case KEYWORD_REFERENCE:
        state->pending_reference_count = state->network->port_count;
        skip_references(state, arguments);
        return BP_OK;
    case KEYWORD_BEGIN_INFORMATION:
        state->section = SECTION_INFORMATION;
        return BP_OK;
    case KEYWORD_NETWORK_DATA:
        state->section = SECTION_DATA;
        return BP_OK;
    default:
        return BP_OK;
    }
}

static bp_status parse_keyword(touchstone_parser *state, const char *text, bp_error *error) {
    touchstone_keyword keyword = find_keyword(text);
    size_t length = strcspn(text, "]\r\n");
    if (state->section == SECTION_INFORMATION)
        state->section = keyword == KEYWORD_END_INFORMATION ? SECTION_HEADER : SECTION_INFORMATION;
    else if (keyword == KEYWORD_NOISE_DATA || keyword == KEYWORD_END)
        state->section = SECTION_END;
    else if (keyword == KEYWORD_MIXED_MODE_ORDER)
        return bp_fail(error, BP_ERROR_DATA,
                       "these are mixed-mode parameters, which are not a channel; export single-ended ones");
    else if (keyword == KEYWORD_UNKNOWN)
        return bp_fail(error, BP_ERROR_DATA,
                       "line %zu: %.*s] is not a keyword of Touchstone 2.1 and may change the meaning of the "
                       "data; correct or remove it",
                       state->line, (int)bp_min_size(length, 2 * word_size), text);
    else if (state->section == SECTION_DATA)
        return bp_fail(error, BP_ERROR_DATA, "line %zu: unexpected keyword in the network data", state->line);
    else
        return parse_header_keyword(state, keyword, text + length + 1, error);
    return BP_OK;
}

static double complex convert_pair(touchstone_pair_format format, const double pair[2]) {
    if (pair[0] == -INFINITY) /* dB; the angle may be NaN */
        return 0;
    if (format == REAL_IMAGINARY)
        return pair[0] + I * pair[1];
    return (format == DECIBEL_ANGLE ? exp(pair[0] * (M_LN10 / 20)) : pair[0]) * bp_cis(bp_radians(pair[1]));
}

static bp_status add_record(touchstone_parser *state, bp_error *error) {
    bp_s_parameters *network = state->network;
    size_t ports = network->port_count, bytes;
    if (ckd_mul(&bytes, ports, ports) || ckd_mul(&bytes, bytes, sizeof(double complex)))
        return bp_out_of_memory(error);
    const double *numbers = (const double *)state->record.data, freq_hz = *numbers++ * state->freq_unit_hz;
    double complex *matrix = (double complex *)bp_buffer_reserve(&network->parameters, bytes);
    if (!matrix)
        return bp_out_of_memory(error);
    bool is_column_major = ports == 2 && !state->is_row_major;
    for (size_t row = 0; row < ports; row++) {
        size_t end = state->matrix == MATRIX_LOWER ? row + 1 : ports;
        for (size_t column = state->matrix == MATRIX_UPPER ? row : 0; column < end; column++, numbers += 2) {
            double complex value = convert_pair(state->pairs, numbers);
            if (state->matrix != MATRIX_FULL || !is_column_major)
                matrix[row * ports + column] = value;
            if (state->matrix != MATRIX_FULL || is_column_major)
                matrix[column * ports + row] = value;
        }
    }
    network->parameters.size += bytes;
    network->freq_count++;
    bp_buffer_append(&network->freq_hz, &freq_hz, sizeof freq_hz);
    state->record.size = 0;
    return bp_buffer_check(&network->freq_hz, error);
}

static size_t get_record_length(const touchstone_parser *state) {
    size_t ports = state->network->port_count;
    return 1 + (state->matrix == MATRIX_FULL ? 2 * ports * ports : ports * (ports + 1));
}

/* In version 1, a two-port's noise data is marked only by a non-increasing frequency. */
static bool is_noise_record(const touchstone_parser *state) {
    const bp_s_parameters *network = state->network;
    return !state->is_version_2 && network->port_count == 2 && network->freq_count > 0 &&
           state->record.size == noise_row_length * sizeof(double) &&
           *(const double *)state->record.data * state->freq_unit_hz <=
               ((const double *)network->freq_hz.data)[network->freq_count - 1];
}

/* Returns the port count that the first record at `text` implies in version 1, or 0. A record's first line
 * has a frequency and pairs, and its other lines have only pairs. */
static size_t infer_port_count(const char *text) {
    size_t count = count_words(text);
    for (text = bp_skip_line(text); *text && count_words(text) % 2 == 0 && *text != '#' && *text != '[';
         text = bp_skip_line(text))
        count += count_words(text);
    size_t port_count = (size_t)sqrt((double)count / 2);
    return count == 1 + 2 * port_count * port_count && port_count <= BP_MAX_PORTS ? port_count : 0;
}

/* `text` is the first line of data. */
static bp_status resolve_port_count(const touchstone_parser *state, const char *text, bp_error *error) {
    bp_s_parameters *network = state->network;
    size_t inferred_count = state->is_version_2 || state->matrix != MATRIX_FULL ? 0 : infer_port_count(text);
    if (network->port_count == 0)
        network->port_count = inferred_count;
    if (network->port_count == 0)
        return bp_fail(error, BP_ERROR_DATA, "the number of ports is not known: %s",
                       state->is_version_2 ? "[Number of Ports] is missing" : "the extension must be .sNp");
    if (inferred_count > 0 && inferred_count != network->port_count)
        return bp_fail(
            error, BP_ERROR_DATA,
            "line %zu has the data of %zu ports, but the extension declares %zu; rename the file to .s%zup",
            state->line, inferred_count, network->port_count, inferred_count);
    return BP_OK;
}

/* Parses NaN, which marks a missing value, or a magnitude of -inf dB. Returns its end, or nullptr. */
static const char *parse_non_finite(const touchstone_parser *state, const char *text, double *value) {
    char word[word_size];
    const char *end = read_word(text, word);
    size_t index = state->record.size / sizeof(double);
    bool is_nan = bp_find_choice_index("nan|-nan|+nan", word) >= 0;
    bool is_zero =
        bp_find_choice_index("-inf|-infinity", word) >= 0 || bp_strncasecmp(word, "-1.#INF", 7) == 0;
    *value = is_nan ? NAN : -INFINITY;
    return (is_nan && index > 0) || (is_zero && index % 2 == 1 && state->pairs == DECIBEL_ANGLE) ? end
                                                                                                 : nullptr;
}

/* Advances `*text` past the line's numbers. */
static bp_status parse_numbers(touchstone_parser *state, const char **text, bp_error *error) {
    if (state->network->freq_count == 0 && state->record.size == 0)
        BP_TRY(resolve_port_count(state, *text, error));
    state->section = SECTION_DATA;
    const char *cursor = *text;
    while (!is_line_end(*cursor)) {
        double value = 0;
        const char *end = bp_parse_decimal(cursor, &value);
        if (!end || !(is_blank(*end) || is_line_end(*end)))
            end = parse_non_finite(state, cursor, &value);
        if (!end) {
            char word[word_size];
            read_word(cursor, word);
            return bp_fail(error, BP_ERROR_DATA, "line %zu: '%s' is not a number%s", state->line, word,
                           strchr(word, ',') ? "; use decimal points, and spaces between numbers" : "");
        }
        bp_buffer_append(&state->record, &value, sizeof value);
        for (cursor = end; is_blank(*cursor);)
            cursor++;
    }
    *text = cursor;
    BP_TRY(bp_buffer_check(&state->record, error));
    size_t count = state->record.size / sizeof(double);
    if (is_noise_record(state)) {
        state->section = SECTION_END;
        state->record.size = 0;
    } else if (count > get_record_length(state))
        return bp_fail(error, BP_ERROR_DATA, "line %zu: a frequency has %zu numbers, but %zu ports need %zu",
                       state->line, count, state->network->port_count, get_record_length(state));
    return count > 0 && count == get_record_length(state) ? add_record(state, error) : BP_OK;
}

static bp_status parse_lines(touchstone_parser *state, bp_bytes text, bp_error *error) {
    /* Old instruments end a file with Ctrl-Z. */
    const char *cursor = text.data;
    while (*cursor && *cursor != '\x1a') {
        state->line++;
        cursor += strspn(cursor, " \t");
        if (state->section == SECTION_END) {
            if (*cursor == '#' || (*cursor == '[' && find_keyword(cursor) == KEYWORD_VERSION))
                return bp_fail(error, BP_ERROR_DATA,
                               "line %zu starts a second file; give each one as an input", state->line);
        } else if (*cursor == '[')
            BP_TRY(parse_keyword(state, cursor, error));
        else if (*cursor == '#' && state->section == SECTION_DATA && !state->has_options)
            return bp_fail(error, BP_ERROR_DATA, "line %zu: the option line follows the data", state->line);
        else if (*cursor == '#' && state->section != SECTION_INFORMATION)
            BP_TRY(parse_options(state, cursor + 1, error));
        else if (state->pending_reference_count > 0)
            skip_references(state, cursor);
        else if (!is_line_end(*cursor) && state->section != SECTION_INFORMATION)
            BP_TRY(parse_numbers(state, &cursor, error));
        cursor = bp_skip_line(cursor);
    }
    if (state->section != SECTION_END && !*cursor && cursor < text.data + text.size)
        return bp_fail(error, BP_ERROR_DATA, "line %zu is not plain text", state->line);
    return BP_OK;
}

bool bp_touchstone_matches_head(bp_bytes head) {
    const char *text = bp_strip_byte_order_mark(head).data, *end = head.data + head.size;
    bool has_comment = false;
    while (text += strspn(text, " \t\r\n"), *text == '!') {
        has_comment = true;
        text = bp_skip_line(text);
    }
    if (head.size == BP_HEAD_SIZE && has_comment && bp_skip_line(text) == end)
        return true;
    if (*text == '[')
        return find_keyword(text) == KEYWORD_VERSION;
    /* The parser gives Y, Z, H and G parameters their own message. */
    char word[word_size];
    read_word(text + (*text == '#'), word);
    return *text == '#' &&
           (!*word || bp_find_choice_index("hz|khz|mhz|ghz|thz|s|y|z|h|g|ma|db|ri|r", word) >= 0);
}

/* Without [Two-Port Data Order], a version 2 file is unambiguous only if S12 equals S21. */
static bp_status check_data_order(const touchstone_parser *state, bp_error *error) {
    const bp_s_parameters *network = state->network;
    const double complex *matrix = (const double complex *)network->parameters.data;
    if (!state->is_version_2 || state->has_data_order || network->port_count != 2 ||
        state->matrix != MATRIX_FULL)
        return BP_OK;
    for (size_t i = 0; i < network->freq_count; i++, matrix += 4)
        if (matrix[1] != matrix[2])
            return bp_fail(error, BP_ERROR_DATA,
                           "[Two-Port Data Order] is missing, so S12 and S21 cannot be identified; add it "
                           "after [Number of Ports], with 12_21 or 21_12");
    return BP_OK;
}

bp_status bp_touchstone_parse(bp_bytes text, bp_s_parameters *network, bp_error *error) {
    touchstone_parser state = {.network = network, .freq_unit_hz = 1e9};
    bp_status status = parse_lines(&state, bp_strip_byte_order_mark(text), error);
    size_t trailing_count = state.record.size / sizeof(double);
    bp_buffer_free(&state.record);
    BP_TRY(status);
    if (trailing_count > 0)
        return bp_fail(
            error, BP_ERROR_DATA,
            "the file is truncated: its last frequency has %zu of the %zu numbers that %zu ports need",
            trailing_count, get_record_length(&state), network->port_count);
    if (network->freq_count == 0)
        return bp_fail(error, BP_ERROR_DATA, "there is no network data");
    if (state.declared_freq_count && state.declared_freq_count != network->freq_count)
        return bp_fail(error, BP_ERROR_DATA, "[Number of Frequencies] is %zu, but there are %zu",
                       state.declared_freq_count, network->freq_count);
    if (!state.has_options)
        return bp_fail(error, BP_ERROR_DATA, "the option line, such as '# GHz S MA R 50', is missing");
    return check_data_order(&state, error);
}
