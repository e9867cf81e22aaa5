/* Presents several files as one array, stacked along a new first axis or concatenated along an existing one.
 * Only the first file and one other are open at a time. */
#include "core/numeric.h"
#include "core/text.h"
#include "io/read/reader.h"
#include <beampath/layout.h>

typedef struct file_stack {
    size_t count;
    const char **paths;
    size_t *starts;  /* (count + 1): first index of each file along the axis, then the total */
    int concat_axis; /* BP_NO_AXIS when stacking */
    bp_reader *first, *current;
    size_t current_index, max_opened_index;
    bp_arena current_arena;
} file_stack;

static bp_status check_compatible(const file_stack *state, const bp_reader *child, bp_error *error) {
    const bp_contents *contents = &child->contents, *first = &state->first->contents;
    bp_shape shape = contents->selected->shape;
    char text[BP_MESSAGE_SIZE], other[BP_MESSAGE_SIZE];
    if (state->concat_axis != BP_NO_AXIS)
        shape.size[state->concat_axis] = first->selected->shape.size[state->concat_axis];
    if (strcmp(bp_shape_text(&shape, text), bp_shape_text(&first->selected->shape, other)) != 0 ||
        shape.rank != first->selected->shape.rank ||
        contents->selected->is_complex != first->selected->is_complex || child->declared_length)
        return bp_fail(error, BP_ERROR_DATA, "it holds %s %s, but %s holds %s %s",
                       bp_shape_text(&contents->selected->shape, text), contents->selected->type, first->name,
                       bp_shape_text(&first->selected->shape, other), first->selected->type);
    bool tones_match = contents->freq_count == first->freq_count && contents->carrier_hz == first->carrier_hz;
    for (size_t i = 0; tones_match && i < contents->freq_count; i++)
        tones_match = fabs(contents->freq_hz[i] - first->freq_hz[i]) <= 1e-9 * fabs(first->freq_hz[i]);
    if (!tones_match)
        return bp_fail(error, BP_ERROR_DATA, "its frequencies differ from those of %s", first->name);
    if (contents->sample_rate_hz != first->sample_rate_hz)
        return bp_fail(error, BP_ERROR_DATA, "its sample rate is %g Hz, but that of %s is %g Hz",
                       contents->sample_rate_hz, first->name, first->sample_rate_hz);
    const char *axes =
        child->request.is_for_job ? bp_get_option_text(child->request.options, "axes") : nullptr;
    bool are_elements =
        child->request.is_for_job && (!axes || bp_strncasecmp(axes, "frame", strlen("frame")) != 0);
    if (are_elements && child->sample_index_hash != state->first->sample_index_hash)
        return bp_fail(
            error, BP_ERROR_DATA,
            "its core:global_index or core:offset differs from that of %s, so their samples are not "
            "simultaneous; list the recordings in a .sigmf-collection, which aligns them",
            first->name);
    return BP_OK;
}

static bp_status open_child(bp_reader *reader, file_stack *state, size_t index, bp_error *error) {
    bp_reader *child = nullptr;
    bp_arena_free(&state->current_arena);
    state->current = nullptr;
    BP_TRY(bp_reader_open_child(&state->current_arena, state->paths[index], &reader->request, true, &child,
                                error));
    const char *name = state->first->contents.selected->name;
    /* Each file may use a different name for its only array. */
    bp_status status = bp_reader_select_array(child, *name ? name : nullptr, error);
    BP_TRY(status == BP_ERROR_DATA
               ? bp_reader_select_array(child, bp_get_option_text(reader->request.options, "var"), error)
               : status);
    BP_TRY(check_compatible(state, child, error));
    if (index > state->max_opened_index) {
        state->max_opened_index = index;
        reader->trailing_bytes += child->trailing_bytes;
        bp_reader_add_note(reader, "%s", child->contents.note);
    }
    state->current = child;
    state->current_index = index;
    return BP_OK;
}

static bp_status get_child(bp_reader *reader, size_t index, bp_reader **child, bp_error *error) {
    file_stack *state = reader->state;
    if (index > 0 && (!state->current || state->current_index != index))
        BP_TRY(bp_blame(error, open_child(reader, state, index, error), state->paths[index]));
    *child = index > 0 ? state->current : state->first;
    return BP_OK;
}

static bp_status read_hyperslab(bp_reader *reader, const bp_hyperslab *region, const bp_destination *out,
                                bp_error *error) {
    const file_stack *state = reader->state;
    size_t added_rank = state->concat_axis == BP_NO_AXIS, axis = added_rank ? 0 : (size_t)state->concat_axis;
    for (size_t index = 0; index < state->count; index++) {
        size_t start = bp_max_size(state->starts[index], region->start[axis]);
        size_t end = bp_min_size(state->starts[index + 1], region->start[axis] + region->count[axis]);
        if (start >= end)
            continue;
        bp_hyperslab inner = {.rank = region->rank - added_rank};
        bp_destination slice = {.type = out->type, .extra_threads = out->extra_threads};
        slice.data = (char *)out->data +
                     (start - region->start[axis]) * out->stride[axis] * bp_get_type_size(out->type);
        for (size_t i = 0; i < inner.rank; i++) {
            inner.start[i] =
                i + added_rank == axis ? start - state->starts[index] : region->start[i + added_rank];
            inner.count[i] = i + added_rank == axis ? end - start : region->count[i + added_rank];
            slice.stride[i] = out->stride[i + added_rank];
        }
        bp_reader *child = nullptr;
        BP_TRY(get_child(reader, index, &child, error));
        BP_TRY(bp_blame(error, bp_read_hyperslab(child, &inner, &slice, error), state->paths[index]));
    }
    return BP_OK;
}

bp_status bp_stack_concatenate(bp_reader *reader, int axis, bp_error *error) {
    file_stack *state = reader->state;
    state->concat_axis = axis;
    for (size_t index = 0; index < state->count; index++) {
        bp_reader *child = nullptr;
        BP_TRY(get_child(reader, index, &child, error));
        size_t length = child->contents.selected->shape.size[axis];
        if (ckd_add(&state->starts[index + 1], state->starts[index], length))
            return bp_fail(error, BP_ERROR_DATA, "the total length of axis %d overflows", axis);
    }
    bp_shape *shape = &((bp_variable *)reader->variables.data)->shape;
    *shape = state->first->contents.selected->shape;
    shape->size[axis] = state->starts[state->count];
    return bp_check_value_count(shape, error);
}

static const char *get_stacked_axes(const bp_contents *child) {
    const bp_shape *shape = &child->selected->shape;
    if (!child->axes)
        return nullptr;
    if (strcmp(child->axes, "freq,rx,tx") == 0) /* one sweep per position of a single rx antenna */
        return shape->size[1] == 1 ? "rx,freq,tx" : "frame,freq,rx,tx";
    return shape->rank == 1 ? "element,sample" : "frame,sample,element";
}

static void free_arena(void *arena) { bp_arena_free(arena); }

static bp_status open_first_child(bp_reader *reader, file_stack *state, bp_error *error) {
    BP_TRY(
        bp_reader_open_child(&reader->arena, state->paths[0], &reader->request, true, &state->first, error));
    BP_TRY(bp_reader_select_array(state->first, bp_get_option_text(reader->request.options, "var"), error));
    if (state->first->contents.is_stream || state->first->declared_length ||
        state->first->contents.selected->shape.rank == BP_MAX_RANK)
        return bp_fail(error, BP_ERROR_DATA,
                       "a stream, or an array of %d axes, cannot be one of several inputs", BP_MAX_RANK);
    return BP_OK;
}

bp_status bp_stack_open(bp_reader *reader, const char *const *paths, size_t count, bp_error *error) {
    static const bp_format format = {"", nullptr, nullptr, nullptr};
    bp_arena *arena = &reader->arena;
    file_stack *state = reader->state = BP_NEW(arena, file_stack, 1);
    if (!state)
        return bp_out_of_memory(error);
    *state = (file_stack){count, bp_arena_copy(arena, paths, count, sizeof *paths),
                          BP_NEW(arena, size_t, count + 1), .concat_axis = BP_NO_AXIS};
    bp_arena_adopt(arena, &state->current_arena, free_arena);
    reader->contents.name = bp_arena_print(arena, "%zu files", count);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(bp_sort_numbered_paths(reader, state->paths, count, error));
    if (bp_get_option_text(reader->request.options, "raw"))
        BP_TRY(bp_raw_try_join(reader, state->paths, count, error));
    if (reader->format)
        return BP_OK;
    BP_TRY(bp_blame(error, open_first_child(reader, state, error), state->paths[0]));
    for (size_t i = 0; i < count; i++) {
        state->starts[i + 1] = i + 1;
        bp_reader_add_source(reader, paths[i]);
    }

    const bp_variable *variable = state->first->contents.selected;
    bp_shape shape = {variable->shape.rank + 1, {count}};
    memcpy(shape.size + 1, variable->shape.size, variable->shape.rank * sizeof *shape.size);
    bp_reader_inherit(reader, state->first);
    reader->format = &format;
    reader->contents.axes = get_stacked_axes(&state->first->contents);
    reader->storage = (bp_storage){
        .encoding = state->first->storage.encoding, .has_entry_axis = true, .read_hyperslab = read_hyperslab};
    return bp_reader_add_variable(reader, variable->name, &shape, &reader->storage.encoding, error);
}
