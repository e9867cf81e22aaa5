/* Finds the tone frequencies and the carrier among the other arrays of a container file. */
#include "core/numeric.h"
#include "core/option.h"
#include "io/read/reader.h"

constexpr size_t max_tones = 1 << 22;

/* Smaller values may be GHz, MHz or tone indices, so they are not used. */
constexpr double min_frequency_hz = 1e6;

/* Returns the length of the group prefix in a name such as run1/f or data.f. */
static size_t get_prefix_length(const char *name) {
    size_t length = strlen(name);
    while (length > 0 && !strchr("/.", name[length - 1]))
        length--;
    return length;
}

/* Returns the unique real vector named in `names`, preferring the group of the --var array; or nullptr. */
static const bp_variable *find_vector(const bp_reader *reader, const char *names, size_t min_length,
                                      size_t max_length) {
    const char *data_name = bp_get_option_text(reader->request.options, "var");
    data_name = !data_name ? nullptr : data_name + (data_name[0] == '/');
    const bp_variable *found = nullptr;
    size_t found_count = 0;
    for (size_t i = 0; i < reader->contents.variable_count; i++) {
        const bp_variable *variable = &reader->contents.variables[i];
        size_t prefix_length = get_prefix_length(variable->name),
               count = bp_count_shape_elements(&variable->shape), longest = 1;
        for (size_t axis = 0; axis < variable->shape.rank; axis++)
            longest = bp_max_size(longest, variable->shape.size[axis]);
        if (variable->is_complex || count != longest || count < min_length || count > max_length ||
            bp_find_choice_index(names, variable->name + prefix_length) < 0 ||
            (data_name && strncmp(data_name, variable->name, prefix_length) != 0))
            continue;
        if (data_name && prefix_length == get_prefix_length(data_name))
            return variable;
        found_count += !found || strcmp(found->name, variable->name) != 0;
        found = variable;
    }
    return found_count == 1 ? found : nullptr;
}

/* Leaves `*hertz` unchanged if `variable` is nullptr or all its values are below min_frequency_hz. */
static bp_status read_frequencies(bp_reader *reader, const bp_variable *variable, const double **hertz,
                                  bp_error *error) {
    if (!variable)
        return BP_OK;
    bp_hyperslab region = bp_make_hyperslab(&variable->shape);
    double *values = BP_NEW(&reader->arena, double, bp_hyperslab_count_values(&region));
    if (!values)
        return bp_out_of_memory(error);
    bp_destination out = {.type = BP_DOUBLE, .data = values};
    bp_hyperslab_get_strides(&region, false, out.stride);
    BP_TRY(bp_blame(error, bp_reader_select_array(reader, variable->name, error), variable->name));
    BP_TRY(bp_blame(error, bp_read_hyperslab(reader, &region, &out, error), variable->name));
    reader->contents.selected = nullptr;
    for (size_t i = 0; i < bp_hyperslab_count_values(&region); i++)
        if (fabs(values[i]) >= min_frequency_hz)
            *hertz = values;
    return BP_OK;
}

bp_status bp_find_frequency_metadata(bp_reader *reader, bp_error *error) {
    bp_contents *contents = &reader->contents;
    const bp_variable *tones = find_vector(
        reader, "f|f_hz|freq|freqs|freq_hz|freqs_hz|frequency|frequency_hz|frequencies|frequencies_hz", 2,
        max_tones);
    BP_TRY(read_frequencies(reader, tones, &contents->freq_hz, error));
    if (contents->freq_hz) {
        contents->freq_count = bp_count_shape_elements(&tones->shape);
        contents->freq_variable = tones->name;
    }
    const bp_variable *carrier = find_vector(
        reader, "fc|f_c|fc_hz|carrier|carrier_hz|carrier_frequency|center_frequency|centre_frequency", 1, 1);
    const double *carrier_hz = nullptr;
    BP_TRY(read_frequencies(reader, carrier, &carrier_hz, error));
    if (carrier_hz && *carrier_hz > 0) {
        contents->carrier_hz = *carrier_hz;
        contents->carrier_variable = carrier->name;
    }
    return BP_OK;
}
