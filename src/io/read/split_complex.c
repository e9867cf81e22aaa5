/* Reads complex values stored as two real arrays (--imag) or alternating along the last axis (--iq-pairs). */
#include "io/read/reader.h"
#include <beampath/layout.h>

constexpr size_t tile_length = 32768; /* complex values */

typedef struct split_complex_readers {
    bp_reader *re, *im; /* equal for --iq-pairs */
} split_complex_readers;

/* Reads `tile` from the real array `parts`, whose last axis is twice as long, to the row-major `values`. */
static bp_status read_interleaved_tile(bp_reader *parts, bp_hyperslab tile, bp_number_type part_type,
                                       void *values, bp_error *error) {
    bp_destination out = {.type = part_type, .data = values};
    tile.start[tile.rank - 1] *= 2;
    tile.count[tile.rank - 1] *= 2;
    bp_hyperslab_get_strides(&tile, false, out.stride);
    return bp_read_hyperslab(parts, &tile, &out, error);
}

static bp_status read_interleaved(bp_reader *parts, const bp_hyperslab *region, const bp_destination *out,
                                  bp_error *error) {
    bp_tiling tiling = bp_tiling_start(region, nullptr, tile_length);
    size_t value_size = bp_get_type_size(out->type);
    void *values = malloc(bp_hyperslab_count_values(&tiling.tile) * value_size);
    if (!values)
        return bp_out_of_memory(error);
    bp_status status = BP_OK;
    do {
        size_t offset = 0;
        for (size_t axis = 0; axis < region->rank; axis++)
            offset += (tiling.tile.start[axis] - region->start[axis]) * out->stride[axis];
        status = read_interleaved_tile(parts, tiling.tile,
                                       out->type == BP_COMPLEX_FLOAT ? BP_FLOAT : BP_DOUBLE, values, error);
        if (status == BP_OK)
            bp_scatter_tile(&tiling.tile, values, out, (char *)out->data + offset * value_size);
    } while (status == BP_OK && bp_tiling_advance(&tiling));
    free(values);
    return status;
}

static bp_status read_hyperslab(bp_reader *reader, const bp_hyperslab *region, const bp_destination *out,
                                bp_error *error) {
    const split_complex_readers *state = reader->state;
    if (state->re == state->im && region->rank == state->re->contents.selected->shape.rank)
        return read_interleaved(state->re, region, out, error);
    bp_destination component = {.type = out->type == BP_COMPLEX_FLOAT ? BP_FLOAT : BP_DOUBLE,
                                .data = out->data};
    for (size_t axis = 0; axis < region->rank; axis++)
        component.stride[axis] = 2 * out->stride[axis];
    if (state->re == state->im) {
        bp_hyperslab pairs = *region;
        pairs.start[pairs.rank] = 0;
        pairs.count[pairs.rank] = 2;
        component.stride[pairs.rank++] = 1;
        return bp_read_hyperslab(state->re, &pairs, &component, error);
    }
    BP_TRY(bp_read_hyperslab(state->re, region, &component, error));
    component.data = (char *)component.data + bp_get_type_size(component.type);
    return bp_read_hyperslab(state->im, region, &component, error);
}

static bp_status open_real_array(bp_reader *reader, const char *name, bp_reader **part, bp_error *error) {
    BP_TRY(bp_reader_open_child(&reader->arena, reader->path, &reader->request, false, part, error));
    BP_TRY(bp_reader_select_array(*part, name, error));
    if ((*part)->contents.selected->is_complex || (*part)->contents.is_stream)
        return bp_fail(error, BP_ERROR_DATA, "--imag and --iq-pairs are for real arrays in files");
    return BP_OK;
}

static bp_status list_variables(bp_reader *reader, bp_error *error) {
    const char *imag = bp_get_option_text(reader->request.options, "imag");
    split_complex_readers *state = reader->state = BP_NEW(&reader->arena, split_complex_readers, 1);
    if (!state)
        return bp_out_of_memory(error);
    BP_TRY(open_real_array(reader, bp_get_option_text(reader->request.options, "var"), &state->re, error));
    state->im = state->re;
    if (imag)
        BP_TRY(open_real_array(reader, imag, &state->im, error));

    bp_shape shape = state->re->contents.selected->shape;
    char text[BP_MESSAGE_SIZE], other[BP_MESSAGE_SIZE];
    const char *re_shape = bp_shape_text(&shape, text);
    const char *im_shape = bp_shape_text(&state->im->contents.selected->shape, other);
    if (strcmp(re_shape, im_shape) != 0)
        return bp_fail(error, BP_ERROR_DATA, "the real parts are %s, but --imag is %s", re_shape, im_shape);
    size_t last_size = shape.rank > 0 ? shape.size[shape.rank - 1] : 1;
    if (!imag && last_size % 2 != 0)
        return bp_fail(error, BP_ERROR_DATA,
                       "--iq-pairs needs a last axis of 2 or another even length; the shape is %s", re_shape);
    if (!imag && last_size != 2 && shape.size[0] == 2)
        bp_reader_add_note(reader, "--iq-pairs applies to the last axis of %s, not to the first", re_shape);
    if (!imag) {
        shape.size[shape.rank - 1] /= 2;
        shape.rank -= last_size == 2;
    }

    bp_reader_inherit(reader, state->re);
    reader->storage = (bp_storage){.encoding = state->re->storage.encoding,
                                   .is_column_major = state->re->storage.is_column_major,
                                   .has_entry_axis = state->re->storage.has_entry_axis,
                                   .read_hyperslab = read_hyperslab};
    reader->storage.encoding.is_complex = true;
    return bp_reader_add_variable(reader, state->re->contents.selected->name, &shape,
                                  &reader->storage.encoding, error);
}

const bp_format bp_split_complex_format = {"", nullptr, list_variables, nullptr};
