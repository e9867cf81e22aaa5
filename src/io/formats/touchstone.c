/* Reads a Touchstone file as an array of shape (frequency, rx port, tx port). */
#include "io/formats/touchstone.h"

#include "core/text.h"
#include "io/read/reader.h"
#include <complex.h>
#include <ctype.h>

typedef struct port_list {
    size_t count;
    uint16_t index[BP_MAX_PORTS]; /* zero-based */
} port_list;

/* Returns N for the extension .sNp, or 0. */
static size_t parse_port_count(const char *path) {
    const char *dot = strrchr(path, '.');
    char *end = nullptr;
    size_t count = dot && dot[1] && strchr("sSyYzZhHgG", dot[1]) && isdigit((unsigned char)dot[2])
                       ? strtoul(dot + 2, &end, 10)
                       : 0;
    return count <= BP_MAX_PORTS && end && bp_to_lower(end[0]) == 'p' && !end[1] ? count : 0;
}

static bool detect_format(const char *path, const char *head) {
    return parse_port_count(path) || bp_has_extension(path, ".ts") || strstr(head, "[Version]");
}

/* Parses a list such as "1,3-6" of one-based port numbers. */
static bp_status parse_ports(const char *name, const char *text, size_t port_count, port_list *ports,
                             bp_error *error) {
    const char *cursor = text;
    for (char *end = nullptr; isdigit((unsigned char)*(cursor += strspn(cursor, ", "))); cursor = end) {
        size_t first = strtoul(cursor, &end, 10), last = first;
        if ((*end == '-' || *end == ':') && isdigit((unsigned char)end[1]))
            last = strtoul(end + 1, &end, 10);
        if (first < 1 || last < 1 || first > port_count || last > port_count)
            return bp_fail(error, BP_ERROR_DATA, "--%s is %s, but the ports are 1 to %zu", name, text,
                           port_count);
        for (size_t port = first;; port += first < last ? 1 : -1) {
            for (size_t i = 0; i < ports->count; i++)
                if (ports->index[i] == port - 1)
                    return bp_fail(error, BP_ERROR_USAGE, "--%s has port %zu twice", name, port);
            ports->index[ports->count++] = (uint16_t)(port - 1);
            if (port == last)
                break;
        }
    }
    if (*cursor || ports->count == 0)
        return bp_fail(error, BP_ERROR_USAGE, "--%s: '%s' is not a list of ports such as 1,3-6", name, text);
    return BP_OK;
}

/* Appends to `ports` every port that is not in `other`. */
static void add_remaining_ports(size_t port_count, const port_list *other, port_list *ports) {
    bool is_used[BP_MAX_PORTS] = {};
    for (size_t i = 0; i < other->count; i++)
        is_used[other->index[i]] = true;
    for (size_t port = 0; port < port_count; port++)
        if (!is_used[port])
            ports->index[ports->count++] = (uint16_t)port;
}

static bp_status choose_ports(const bp_reader *reader, size_t port_count, port_list *tx, port_list *rx,
                              bp_error *error) {
    const char *tx_text = bp_get_option_text(reader->request.options, "tx-ports");
    const char *rx_text = bp_get_option_text(reader->request.options, "rx-ports");
    if (!tx_text && !rx_text) {
        if (!reader->request.is_for_job || port_count == 1) {
            add_remaining_ports(port_count, rx, tx);
            *rx = *tx;
            return BP_OK;
        }
        /* The full matrix includes reflections and both directions of each link, so it is not a channel. */
        if (port_count > 2)
            return bp_fail(error, BP_ERROR_DATA,
                           "assign the %zu ports to tx and rx, as in --tx-ports 1 --rx-ports 2-%zu",
                           port_count, port_count);
        tx_text = "1";
    }
    if (tx_text)
        BP_TRY(parse_ports("tx-ports", tx_text, port_count, tx, error));
    if (rx_text)
        BP_TRY(parse_ports("rx-ports", rx_text, port_count, rx, error));
    if (!tx_text || !rx_text)
        add_remaining_ports(port_count, tx_text ? tx : rx, tx_text ? rx : tx);
    if (tx->count == 0 || rx->count == 0)
        return bp_fail(error, BP_ERROR_DATA,
                       "no port is left for the other side of the link; give both --tx-ports and --rx-ports");
    return BP_OK;
}

/* Reduces each frequency's matrix to (rx, tx) in place, which is safe because it never grows. */
static bp_status extract_submatrix(bp_s_parameters *network, const port_list *tx, const port_list *rx,
                                   bp_arena *arena, bp_error *error) {
    size_t size = network->port_count * network->port_count;
    double complex *matrix = BP_NEW(arena, double complex, size),
                   *parameters = (double complex *)network->parameters.data;
    if (!matrix)
        return bp_out_of_memory(error);
    for (size_t freq = 0, output_index = 0; freq < network->freq_count; freq++) {
        memcpy(matrix, parameters + freq * size, size * sizeof *matrix);
        for (size_t row = 0; row < rx->count; row++)
            for (size_t column = 0; column < tx->count; column++)
                parameters[output_index++] = matrix[rx->index[row] * network->port_count + tx->index[column]];
    }
    return BP_OK;
}

/* A segmented sweep measures the frequency at a boundary twice, and a channel needs distinct tones. Averages
 * each such pair of matrices of `size` values. A longer run is a CW sweep, and is kept. */
static void merge_segment_boundaries(bp_reader *reader, bp_s_parameters *network, size_t size) {
    double *freq_hz = (double *)network->freq_hz.data;
    double complex *parameters = (double complex *)network->parameters.data;
    size_t input_count = network->freq_count, count = 0;
    for (size_t first = 0, end = 0; first < input_count; first = end) {
        while (end < input_count && freq_hz[end] == freq_hz[first])
            end++;
        bool is_boundary = end - first == 2 && input_count > 2;
        for (size_t i = 0; is_boundary && i < size; i++)
            parameters[first * size + i] =
                (parameters[first * size + i] + parameters[(first + 1) * size + i]) / 2;
        size_t kept_count = is_boundary ? 1 : end - first;
        memmove(freq_hz + count, freq_hz + first, kept_count * sizeof *freq_hz);
        memmove(parameters + count * size, parameters + first * size, kept_count * size * sizeof *parameters);
        count += kept_count;
    }
    if (count < input_count)
        bp_reader_add_note(reader,
                           "frequencies that are listed twice are averaged, which leaves %zu of %zu tones",
                           count, input_count);
    network->freq_count = count;
}

static bp_status parse_file(const bp_reader *reader, bp_s_parameters *network, bp_error *error) {
    bp_arena scratch = {};
    bp_bytes text = {};
    network->port_count = parse_port_count(reader->path);
    bp_status status = bp_file_read_all(&scratch, reader->file, BP_TOUCHSTONE_MAX_MB, &text, error);
    if (status == BP_OK)
        status = bp_touchstone_parse(text, network, error);
    bp_arena_free(&scratch);
    return status;
}

static bp_status list_variables(bp_reader *reader, bp_error *error) {
    bp_arena *arena = &reader->arena;
    bp_s_parameters *network = BP_NEW(arena, bp_s_parameters, 1);
    if (!network || !bp_arena_adopt(arena, &network->freq_hz, bp_buffer_free) ||
        !bp_arena_adopt(arena, &network->parameters, bp_buffer_free))
        return bp_out_of_memory(error);
    BP_TRY(parse_file(reader, network, error));
    port_list tx = {}, rx = {};
    BP_TRY(choose_ports(reader, network->port_count, &tx, &rx, error));
    BP_TRY(extract_submatrix(network, &tx, &rx, arena, error));
    const bp_settings *options = reader->request.options;
    if (reader->request.is_for_job || bp_get_option_text(options, "tx-ports") ||
        bp_get_option_text(options, "rx-ports"))
        merge_segment_boundaries(reader, network, rx.count * tx.count);

    reader->contents.axes = "freq,rx,tx";
    reader->contents.freq_count = network->freq_count;
    reader->contents.freq_hz = (const double *)network->freq_hz.data;
    reader->storage.encoding = bp_encoding_from_type(BP_COMPLEX_DOUBLE);
    bp_storage_attach_memory(reader, network->parameters.data);
    return bp_reader_add_variable(reader, "", &(bp_shape){3, {network->freq_count, rx.count, tx.count}},
                                  &reader->storage.encoding, error);
}

const bp_format bp_touchstone_format = {"Touchstone", detect_format, list_variables, nullptr};
