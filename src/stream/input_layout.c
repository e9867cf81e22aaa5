/* Validates an input file or in-memory array, and matches its axes to those of a job. */
#include "core/job.h"
#include "core/option.h"
#include "core/text.h"
#include "io/strided.h"
#include "stream/file_run.h"
#include <complex.h>

/* Placeholder for a stream's unknown length, chosen not to match the size of any other axis. */
constexpr size_t unknown_stream_length = 1000000007;

#define PHASE_REQUIRED_MESSAGE "but phase is needed: magnitudes are not enough"

static const char separators[] = ", ";

static const char *skip_name(const char *names) {
    names += strcspn(names, separators);
    return names + strspn(names, separators);
}

static size_t count_names(const char *names) {
    size_t count = 0;
    for (names += strspn(names, separators); *names; names = skip_name(names))
        count++;
    return count;
}

/* Whether the first of `names` is `expected`. */
static bool is_named(const char *names, const char *expected) {
    size_t length = strcspn(names, separators);
    return strlen(expected) == length && bp_strncasecmp(expected, names, length) == 0;
}

static bool has_frame_axis(const char *names) {
    while (*names && !is_named(names, "frame"))
        names = skip_name(names);
    return *names;
}

static const bp_axis_spec *find_axis(const bp_input_spec *job, const char *name) {
    for (const bp_axis_spec *axis = job->axes; axis < job->axes + job->axis_count; axis++)
        if (is_named(name, axis->name))
            return axis;
    return nullptr;
}

/* Raw input has no header, so infer its axes and the shape of one entry from the settings. */
static bp_status infer_raw_layout(bp_run_state *run, bp_shape *entry, bp_error *error) {
    const bp_settings *options = run->request->options;
    const char *sizes = bp_get_option_text(options, "shape"), *axes = bp_get_option_text(options, "axes");
    bp_input_spec job;
    BP_TRY(bp_describe_input(run->request->job, &job, error));
    if (find_axis(&job, "sample") && !(sizes && strpbrk(sizes, ",x")))
        bp_append_message(run->raw_axes, "sample,element");
    else if (!sizes) {
        bp_append_message(run->raw_axes, "frame");
        for (const bp_axis_spec *axis = job.axes; axis < job.axes + job.axis_count; axis++)
            if (axis->expected_size != 1)
                bp_append_message(run->raw_axes, ",%s", axis->name);
    }
    axes = axes ? axes + strspn(axes, separators) : run->raw_axes;
    for (const char *name = skip_name(axes); !sizes && *name; name = skip_name(name)) {
        const bp_axis_spec *axis = find_axis(&job, name);
        if (!axis || !axis->expected_size || entry->rank == BP_MAX_FRAME_AXES)
            return bp_fail(error, BP_ERROR_USAGE, "--raw: the size of axis '%.*s' is not known; give --shape",
                           (int)strcspn(name, separators), name);
        entry->size[entry->rank++] = axis->expected_size;
    }
    return BP_OK;
}

/* Whether several raw files continue each other, instead of forming an axis that --axes names. */
static bool should_join_raw_files(const bp_settings *options, const bp_shape *inferred_entry) {
    const char *sizes = bp_get_option_text(options, "shape"), *axes = bp_get_option_text(options, "axes");
    size_t entry_rank = sizes ? 1 : inferred_entry->rank;
    for (; sizes && *sizes; sizes++)
        entry_rank += *sizes == ',' || *sizes == 'x';
    if (!axes || count_names(axes) != entry_rank + 1)
        return !axes || count_names(axes) <= entry_rank;
    axes += strspn(axes, separators);
    return bp_strncasecmp(axes, "frame", strlen("frame")) == 0 ||
           bp_strncasecmp(axes, "sample", strlen("sample")) == 0;
}

bp_status bp_open_input(bp_run_state *run, bp_error *error) {
    const bp_file_run *request = run->request;
    bp_read_request read_request = {.options = request->options, .is_for_job = true};
    if (bp_get_option_text(request->options, "raw"))
        BP_TRY(infer_raw_layout(run, &read_request.raw_shape, error));
    read_request.joins_raw_files = should_join_raw_files(request->options, &read_request.raw_shape);
    BP_TRY(bp_reader_open_request(request->inputs, request->input_count, &read_request, &run->reader, error));
    return bp_reader_select(run->reader, nullptr, error);
}

static bp_shape get_entry_shape(bp_shape shape) {
    memmove(shape.size, shape.size + 1, --shape.rank * sizeof *shape.size);
    return shape;
}

/* Whether `axes` names the axes of one file or raw frame, rather than those of the whole `shape`. An error
 * can suggest either, so whichever fits is accepted. */
static bool names_entry_axes(const bp_run_state *run, const char *axes, bool is_stack,
                             const bp_shape *shape) {
    bp_layout layout;
    bp_shape entry = get_entry_shape(*shape);
    bool fits_whole = bp_layout_resolve(run->settings, axes, shape, &layout, nullptr) == BP_OK;
    bool fits_entry = bp_layout_resolve(run->settings, axes, &entry, &layout, nullptr) == BP_OK &&
                      (is_stack || !has_frame_axis(axes));
    return fits_whole != fits_entry ? fits_entry : is_stack && count_names(axes) < shape->rank;
}

/* Treats axis 0 as frames and resolves the others. Files with their own frame axis are concatenated. */
static bp_status resolve_entries(bp_run_state *run, const char *axes, bp_shape shape, bp_error *error) {
    bp_layout *layout = &run->framing.layout;
    size_t entry_count = shape.size[0];
    shape = get_entry_shape(shape);
    BP_TRY(bp_layout_resolve(run->settings, axes, &shape, layout, error));
    if (layout->frame_axis != BP_NO_AXIS && run->request->input_count > 1 &&
        run->reader->storage.has_entry_axis) {
        BP_TRY(bp_stack_concatenate(run->reader, layout->frame_axis, error));
        layout->frame_count = run->reader->contents.selected->shape.size[layout->frame_axis];
        return BP_OK;
    }
    if (layout->frame_axis != BP_NO_AXIS)
        return bp_fail(error, BP_ERROR_USAGE, "--shape describes one frame; omit the number of frames");
    for (size_t axis = 0; axis < layout->frame_shape.rank; axis++)
        layout->input_axis[axis] += layout->input_axis[axis] != BP_NO_AXIS;
    layout->frame_axis = 0;
    layout->frame_count = entry_count;
    return BP_OK;
}

static bp_status resolve_layout(bp_run_state *run, bp_error *error) {
    const bp_contents *contents = &run->reader->contents;
    const char *given = bp_get_option_text(run->request->options, "axes");
    const char *file_axes = *run->raw_axes ? run->raw_axes : contents->axes;
    bp_shape shape = contents->selected->shape;
    bool is_raw = bp_get_option_text(run->request->options, "raw");
    /* The entries of one cell array cannot be concatenated, so 'frame' in --axes names their own axis. */
    bool is_stack = run->reader->storage.has_entry_axis &&
                    (run->request->input_count > 1 || !given || !has_frame_axis(given));
    if (contents->is_stream)
        shape.size[0] = unknown_stream_length;
    if (is_raw && bp_count_shape_elements(&shape) == 0)
        return bp_fail(error, BP_ERROR_DATA, "its %llu bytes do not fill one frame",
                       (unsigned long long)run->reader->trailing_bytes);
    for (size_t axis = 1; is_raw && !given && file_axes && axis < shape.rank; axis++)
        if (run->request->input_count > 1 && run->request->input_count == shape.size[axis])
            return bp_fail(
                error, BP_ERROR_USAGE,
                "%zu raw files may be consecutive, or one for each channel; give --axes %s if they are "
                "consecutive, or else --shape and --axes, the first axis being the files",
                run->request->input_count, file_axes);
    if (!file_axes && (is_stack || is_raw) && (!given || names_entry_axes(run, given, is_stack, &shape)))
        return resolve_entries(run, given, shape, error);
    bp_input_spec job;
    BP_TRY(bp_describe_input(run->settings, &job, error));
    for (const char *name = file_axes; !given && name && *name; name = skip_name(name))
        if (!find_axis(&job, name) && strncmp(name, "frame", strlen("frame")) != 0)
            return bp_fail(error, BP_ERROR_DATA,
                           "its axes are %s, which %s does not support; rename them with --axes", file_axes,
                           bp_settings_schema(run->settings)->name);
    return bp_layout_resolve(run->settings, given ? given : file_axes, &shape, &run->framing.layout, error);
}

static bp_status segment_recording(bp_run_state *run, bp_error *error) {
    bp_layout *layout = &run->framing.layout;
    size_t length = (size_t)bp_settings_number(run->request->options, "frame-length");
    int axis = run->framing.segment_axis = bp_layout_find(layout, "sample");
    if (axis == BP_NO_AXIS || layout->input_axis[axis] == BP_NO_AXIS)
        return bp_fail(error, BP_ERROR_USAGE, "--frame-length splits the axis 'sample', and there is none");
    if (layout->frame_count > 1)
        return bp_fail(error, BP_ERROR_DATA, "--frame-length splits one recording, but the input has frames");
    size_t samples = layout->frame_shape.size[axis];
    if (samples < length)
        return bp_fail(error, BP_ERROR_DATA, "there are %zu samples, fewer than --frame-length %zu", samples,
                       length);
    if (samples % length && !run->reader->contents.is_stream)
        bp_warn(&run->request->listener, BP_WARNING_TRAILING_DATA,
                "the last %zu samples are an incomplete frame, and are ignored", samples % length);
    layout->frame_count = samples / length;
    layout->frame_shape.size[axis] = length;
    return BP_OK;
}

static bp_status reject_real_samples(const bp_contents *contents, bp_error *error) {
    const bp_shape *shape = &contents->selected->shape;
    const char *hint = shape->rank > 0 && shape->size[shape->rank - 1] == 2
                           ? "; if the last axis holds real and imaginary parts, give --iq-pairs"
                       : contents->variable_count > 1
                           ? "; if another array holds the imaginary parts, give --imag"
                           : "";
    return bp_fail(error, BP_ERROR_DATA, "the samples are real (%s), " PHASE_REQUIRED_MESSAGE "%s",
                   contents->selected->type, hint);
}

bp_status bp_resolve_file_framing(bp_run_state *run, bp_error *error) {
    bp_framing *framing = &run->framing;
    if (!run->reader->contents.selected->is_complex)
        return reject_real_samples(&run->reader->contents, error);
    bp_status status = resolve_layout(run, error);
    if (status != BP_OK && run->reader->declared_length) /* The truncation is the likelier cause. */
        return bp_fail(error, BP_ERROR_DATA, "%s", run->reader->contents.note);
    BP_TRY(status);
    framing->segment_axis = BP_NO_AXIS;
    if (bp_get_option_text(run->request->options, "frame-length"))
        BP_TRY(segment_recording(run, error));
    if (run->reader->declared_length && bp_get_split_axis(framing) != 0)
        return bp_fail(error, BP_ERROR_DATA, "the input is truncated, and none of its frames is complete");
    if (!run->reader->contents.is_stream)
        return BP_OK;
    if (bp_get_split_axis(framing) != 0)
        return bp_fail(error, BP_ERROR_USAGE,
                       "the first axis of a stream must be 'frame', or 'sample' with --frame-length");
    framing->layout.frame_count = 0;
    return BP_OK;
}

bp_status bp_resolve_array_framing(const bp_settings *job, const char *axes, const bp_strided *array,
                                   bp_framing *framing, bp_error *error) {
    if (!bp_strided_is_complex(array))
        return bp_fail(error, BP_ERROR_DATA, "the samples are real, " PHASE_REQUIRED_MESSAGE);
    if (bp_settings_flag(job, "no-data"))
        return bp_fail(error, BP_ERROR_USAGE, "--no-data takes no input, but there is one");
    framing->segment_axis = BP_NO_AXIS;
    return bp_layout_resolve(job, axes, &array->shape, &framing->layout, error);
}

static bp_status default_reference_axes(bp_settings *settings, const char *axes, bp_error *error) {
    const bp_values *reference = bp_settings_values(settings, "reference");
    if (!reference || !axes || bp_settings_has(settings, "reference-axes"))
        return BP_OK;
    size_t rank = reference->shape.rank, name_count = count_names(axes);
    bool omits_frame = has_frame_axis(axes) && name_count == rank + 1;
    if (name_count != rank && !omits_frame)
        return BP_OK;
    char list[BP_MESSAGE_SIZE] = "";
    for (const char *name = axes + strspn(axes, separators); *name; name = skip_name(name))
        if (!omits_frame || !is_named(name, "frame"))
            bp_append_message(list, "%s%.*s", *list ? "," : "", (int)strcspn(name, separators), name);
    return bp_settings_set(settings, "reference-axes", list, error);
}

bp_status bp_settings_copy_with_axes(const bp_settings *job, const char *axes, bp_settings **copy,
                                     bp_error *error) {
    BP_TRY(bp_settings_create(bp_settings_schema(job), copy, error));
    BP_TRY(bp_settings_copy(*copy, job, error));
    return default_reference_axes(*copy, axes, error);
}

/* A noise-free boresight source with a few distinct element gains is also real and positive. Measured
 * magnitudes have more distinct values than this. */
constexpr size_t max_ideal_levels = 16;

bp_status bp_check_phase(const bp_settings *job, const bp_complex *frame, size_t frame_size,
                         bp_error *error) {
    float levels[max_ideal_levels + 1];
    size_t level_count = 0;
    for (const bp_complex *sample = frame; sample < frame + frame_size; sample++) {
        if (crealf(*sample) < 0 || cimagf(*sample) < 0 || cimagf(*sample) > 0)
            return BP_OK;
        size_t level = 0;
        while (level < level_count && levels[level] != crealf(*sample))
            level++;
        if (level == level_count && level_count <= max_ideal_levels && crealf(*sample) > 0)
            levels[level_count++] = crealf(*sample);
    }
    if (level_count <= max_ideal_levels || bp_settings_flag(job, "covariance"))
        return BP_OK;
    return bp_fail(error, BP_ERROR_DATA,
                   "every sample of the first frame is real and positive, " PHASE_REQUIRED_MESSAGE);
}

bp_status bp_check_frame_count(const bp_plan_info *info, size_t count, bool is_partial, bp_error *error) {
    if (!info->frame_limit || count == info->frame_limit || (is_partial && count < info->frame_limit))
        return BP_OK;
    return bp_fail(error, BP_ERROR_DATA, "there are %zu frames, but the settings have a row for each of %zu",
                   count, info->frame_limit);
}
