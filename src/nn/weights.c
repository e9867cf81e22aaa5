#include "nn/weights.h"

#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include <stdio.h>
#include <string.h>

#define FORMAT "beampath"
#define FORMAT_VERSION "1"

constexpr int max_number_size = 24;
constexpr int max_name_size = 64;

/* Relative. It accepts positions rounded to four digits, and is far too small to degrade a network. */
constexpr double setup_tolerance = 2e-4;

void bp_setup_add_numbers(bp_metadata *setup, const char *key, const double *numbers, size_t count,
                          bp_arena *arena) {
    char *text = BP_NEW(arena, char, count *max_number_size + 1), *end = text;
    if (!text)
        return;
    for (size_t i = 0; i < count; i++)
        end += bp_snprintf(end, max_number_size, "%s%.7g", i ? " " : "", numbers[i]);
    bp_metadata_add(setup, key, text);
}

static bool matches_metadata(const bp_tensor_file *file, const char *key, const char *text,
                             const char **found) {
    *found = bp_metadata_find(&file->metadata, key);
    if (!*found)
        *found = "(not recorded)";
    return strcmp(*found, text) == 0;
}

bp_status bp_weights_parse(const char *network, const void *bytes, size_t size, bp_arena *arena,
                           const bp_tensor_file **file, bp_error *error) {
    BP_TRY(bp_tensor_file_parse(bytes, size, arena, file, error));
    const char *found;
    if (!matches_metadata(*file, "format", FORMAT, &found))
        return bp_fail(error, BP_ERROR_DATA, "this safetensors file was not written by 'beampath train'");
    if (!matches_metadata(*file, "format_version", FORMAT_VERSION, &found))
        return bp_fail(error, BP_ERROR_DATA,
                       "the file has format version %s, but this release reads " FORMAT_VERSION
                       ": upgrade beampath",
                       found);
    if (!matches_metadata(*file, "network", network, &found))
        return bp_fail(error, BP_ERROR_DATA, "the file holds the network '%s', not '%s'", found, network);
    return BP_OK;
}

bp_status bp_weights_open(const bp_settings *settings, const char *network, bp_arena *arena,
                          const bp_tensor_file **file, bp_error *error) {
    const bp_values *user_file = bp_settings_values(settings, "weights");
    if (user_file)
        return bp_blame(
            error, bp_weights_parse(network, user_file->data, user_file->shape.size[0], arena, file, error),
            "--weights");
    bp_values shipped = bp_find_shipped_weights(network);
    if (shipped.data)
        return bp_weights_parse(network, shipped.data, shipped.shape.size[0], arena, file, error);
    return bp_fail(error, BP_ERROR_USAGE,
                   "this build has no weights for '%s': create them with 'beampath train' and pass --weights",
                   network);
}

/* Advances both lists of numbers to their first difference, and returns the count of equal numbers. */
static size_t skip_equal_numbers(const char **first, const char **second) {
    for (size_t count = 0;; count++) {
        double a, b;
        const char *after_first = bp_scan_number(*first, &a), *after_second = bp_scan_number(*second, &b);
        if (!after_first || !after_second || fabs(a - b) > setup_tolerance * bp_max(1, fabs(a)))
            return count;
        *first = after_first;
        *second = after_second;
    }
}

bp_status bp_weights_check(const bp_tensor_file *file, const bp_metadata *setup, bp_error *error) {
    constexpr size_t max_quoted_length = 120;
    for (size_t i = 0; i < setup->count; i++) {
        const char *key = setup->entries[i].key, *expected = setup->entries[i].text, *found;
        if (matches_metadata(file, key, expected, &found))
            continue;
        const char *found_suffix = found, *expected_suffix = expected;
        size_t equal_count = skip_equal_numbers(&found_suffix, &expected_suffix);
        if (!*found_suffix && !*expected_suffix)
            continue;
        if (strlen(found) <= max_quoted_length && strlen(expected) <= max_quoted_length)
            return bp_fail(error, BP_ERROR_USAGE, "the weights are for %s %s, but this configuration has %s",
                           key, found, expected);
        return bp_fail(
            error, BP_ERROR_USAGE,
            "the weights are for other %s: from entry %zu they have %.40s..., but this configuration "
            "has %.40s...",
            key, equal_count, found_suffix + (*found_suffix == ' '),
            expected_suffix + (*expected_suffix == ' '));
    }
    return BP_OK;
}

/* Locates one tensor of a layer in the parameters. Its name and shape, [out][in][tap], follow PyTorch. */
typedef struct tensor_layout {
    char name[max_name_size];
    bp_shape shape;
    size_t first_offset, pitch, channels, inputs, taps;
} tensor_layout;

static bool get_tensor_layout(const bp_layer *layer, size_t index, tensor_layout *layout) {
    static const char *const names[] = {"weight", "bias", "running_mean", "running_var"};
    bool is_linear = layer->kind == BP_LAYER_LINEAR;
    if (index >= (is_linear ? 2 : layer->row_count))
        return false;
    size_t row = is_linear ? index * layer->depth : index;
    *layout = (tensor_layout){
        "", {1, {layer->channels}}, layer->offset + row * layer->pitch, layer->pitch, layer->channels, 1, 1};
    snprintf(layout->name, sizeof layout->name, "%s.%s", layer->name, names[index]);
    if (is_linear && index == 0) {
        layout->taps = layer->is_convolution ? layer->taps : 1;
        layout->inputs = layer->depth / layout->taps;
        layout->shape =
            (bp_shape){layer->is_convolution ? 3 : 2, {layer->channels, layout->inputs, layout->taps}};
    }
    return true;
}

/* Iterates over a tensor, with `index` in the tensor and `offset` in the parameters. */
#define FOR_EACH_VALUE(layout, index, offset)                                                                \
    for (size_t(index) = 0, out_ = 0; out_ < (layout).channels; out_++)                                      \
        for (size_t in_ = 0; in_ < (layout).inputs; in_++)                                                   \
            for (size_t tap_ = 0, (offset) = (layout).first_offset + in_ * (layout).pitch + out_;            \
                 tap_ < (layout).taps; tap_++, (index)++, (offset) += (layout).inputs * (layout).pitch)

static bp_status load_tensor(const bp_tensor_file *file, const tensor_layout *layout, float *parameters,
                             bp_error *error) {
    const bp_tensor *tensor = bp_tensor_find(file, layout->name);
    if (!tensor)
        return bp_fail(error, BP_ERROR_DATA, "tensor '%s' is missing from the weights", layout->name);
    if (tensor->shape.rank != layout->shape.rank ||
        memcmp(tensor->shape.size, layout->shape.size, layout->shape.rank * sizeof(size_t)) != 0)
        return bp_fail(error, BP_ERROR_DATA, "tensor '%s' has the wrong shape; expected %zu x %zu",
                       layout->name, layout->channels, layout->inputs * layout->taps);
    bool is_finite = true;
    FOR_EACH_VALUE(*layout, index, offset) {
        parameters[offset] = bp_tensor_get_value(tensor, index);
        is_finite &= isfinite(parameters[offset]) != 0;
    }
    return is_finite ? BP_OK
                     : bp_fail(error, BP_ERROR_DATA, "tensor '%s' contains a value that is not finite",
                               layout->name);
}

bp_status bp_weights_load(const bp_tensor_file *file, const bp_graph *graph, bp_arena *arena,
                          float **parameters, bp_error *error) {
    BP_TRY(bp_graph_validate(graph, error));
    *parameters = BP_NEW(arena, float, graph->parameter_count);
    if (!*parameters)
        return bp_out_of_memory(error);
    tensor_layout layout;
    for (int i = 0; i < graph->count; i++)
        for (size_t index = 0; get_tensor_layout(&graph->layers[i], index, &layout); index++)
            BP_TRY(load_tensor(file, &layout, *parameters, error));
    return BP_OK;
}

bp_tensor_file *bp_weights_create_file(const char *network, const char *command, const bp_metadata *setup,
                                       bp_arena *arena) {
    bp_tensor_file *file = BP_NEW(arena, bp_tensor_file, 1);
    if (!file)
        return nullptr;
    bp_metadata_add(&file->metadata, "format", FORMAT);
    bp_metadata_add(&file->metadata, "format_version", FORMAT_VERSION);
    bp_metadata_add(&file->metadata, "network", network);
    bp_metadata_add(&file->metadata, "made_by", bp_version());
    bp_metadata_add(&file->metadata, "command", command ? command : "");
    for (size_t i = 0; i < setup->count; i++)
        bp_metadata_add(&file->metadata, setup->entries[i].key, setup->entries[i].text);
    return file;
}

static void add_tensor(bp_tensor_file *file, const tensor_layout *layout, const float *parameters,
                       bp_precision precision, bp_arena *arena) {
    void *data = BP_NEW(arena, float, bp_count_shape_elements(&layout->shape));
    const char *name = bp_arena_copy(arena, layout->name, 1, sizeof layout->name);
    if (!data || !name)
        return;
    FOR_EACH_VALUE(*layout, index, offset) {
        if (precision == BP_FLOAT16)
            ((uint16_t *)data)[index] = bp_half_from_float(parameters[offset]);
        else
            ((float *)data)[index] = parameters[offset];
    }
    file->tensors[file->count++] = (bp_tensor){name, layout->shape, precision, data};
}

static_assert(BP_MAX_TENSORS >= BP_NORM_ROWS * BP_MAX_LAYERS, "every graph fits in a file");

void bp_weights_add_graph(bp_tensor_file *file, const bp_graph *graph, const float *parameters,
                          bp_precision precision, bp_arena *arena) {
    tensor_layout layout;
    for (int i = 0; i < graph->count; i++)
        for (size_t index = 0; get_tensor_layout(&graph->layers[i], index, &layout); index++)
            /* Vectors stay in F32: they are small, and a variance can exceed the range of F16. */
            add_tensor(file, &layout, parameters, layout.shape.rank > 1 ? precision : BP_FLOAT32, arena);
}
