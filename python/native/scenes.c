/* Simulated scenes for both jobs. */
#include "native.h"

#include <beampath/beam_scenes.h>
#include <beampath/path_scenes.h>
#include <stdlib.h>

DEFINE_HANDLE(path_scenes)
DEFINE_HANDLE(beam_scenes)

static void release_path_scenes(void *scenes) { bp_path_scenes_destroy(scenes); }
static void release_beam_scenes(void *scenes) { bp_beam_scenes_destroy(scenes); }

static PyObject *create_path_scenes(PyObject *Py_UNUSED(module), PyObject *handle) {
    const bp_settings *settings = nullptr;
    bp_path_scenes *scenes = nullptr;
    if (!convert_settings(handle, &settings))
        return nullptr;
    native_call call;
    begin_call(&call, nullptr);
    PyObject *messages = end_call(&call, bp_path_scenes_create(settings, &scenes, &call.error));
    if (!messages)
        return nullptr;
    Py_DECREF(messages);
    bp_shape shape = bp_path_scenes_shape(scenes);
    return Py_BuildValue("NN", create_handle(scenes, "path_scenes", release_path_scenes),
                         create_shape_tuple(&shape));
}

static PyObject *create_path_list_table(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return wrap_table(create_table(bp_path_list_columns(), nullptr, 0));
}

static bp_path *allocate_random_paths(const bp_path_scenes *scenes, size_t frame_count, size_t *count) {
    bp_path *paths = calloc((*count = frame_count * bp_path_scenes_count(scenes)) + 1, sizeof *paths);
    return paths ? paths : (bp_path *)PyErr_NoMemory();
}

/* Fills an array of frames and returns their completed paths. The paths are random, unless a list is passed
 * with the end index of each frame's paths. */
static PyObject *make_path_scenes(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_path_scenes *scenes = nullptr;
    Py_ssize_t first_frame = 0;
    Py_buffer frames, path_records = {}, ends = {};
    if (!PyArg_ParseTuple(arguments, "O&nw*|y*y*", convert_path_scenes, &scenes, &first_frame, &frames,
                          &path_records, &ends))
        return nullptr;
    bp_shape shape = bp_path_scenes_shape(scenes);
    size_t frame_size = shape.size[0] * shape.size[1] * shape.size[2] * shape.size[3], count = 0;
    bp_scene_batch batch = {(uint64_t)first_frame, (size_t)frames.len / sizeof(bp_complex) / frame_size,
                            nullptr, ends.buf, frames.buf};
    if (!path_records.obj)
        batch.paths = allocate_random_paths(scenes, batch.frame_count, &count);
    else if (check_buffer_size(&ends, batch.frame_count * sizeof(size_t)))
        batch.paths = unpack_rows(bp_path_list_columns(), &path_records, &count);
    PyObject *result = nullptr;
    if (batch.paths) {
        native_call call;
        begin_call(&call, nullptr);
        bp_status status = bp_path_scenes_make(scenes, &batch, &call.error);
        result = end_call_with_table(&call, status, create_table(bp_path_list_columns(), batch.paths, count));
    }
    PyBuffer_Release(&frames);
    PyBuffer_Release(&path_records);
    PyBuffer_Release(&ends);
    return result;
}

static PyObject *create_beam_scenes(PyObject *Py_UNUSED(module), PyObject *handle) {
    const bp_settings *settings = nullptr;
    bp_beam_scenes *scenes = nullptr;
    if (!convert_settings(handle, &settings))
        return nullptr;
    native_call call;
    begin_call(&call, nullptr);
    double snapshots[2];
    bp_settings_range(settings, "snapshots", snapshots);
    PyObject *messages = end_call(&call, snapshots[0] == snapshots[1]
                                             ? bp_beam_scenes_create(settings, &scenes, &call.error)
                                             : bp_fail(&call.error, BP_ERROR_USAGE,
                                                       "--snapshots is the range %g:%g, but all frames of an "
                                                       "array have the same length; give one number",
                                                       snapshots[0], snapshots[1]));
    if (!messages)
        return nullptr;
    Py_DECREF(messages);
    bp_shape shape = bp_beam_scenes_shape(scenes);
    return Py_BuildValue("NN", create_handle(scenes, "beam_scenes", release_beam_scenes),
                         create_shape_tuple(&shape));
}

/* Arrays whose first axis is frame. For drawing, `element_values` receives the snapshots and `frame_values`
 * the look directions. For scoring, `element_values` holds the weights, and `frame_values` receives the SINR
 * gains in dB. */
typedef struct scene_arrays {
    const bp_beam_scenes *scenes;
    Py_buffer interference, desired, element_values, frame_values;
    size_t element_count, frame_count;
} scene_arrays;

/* Releases the buffers and returns `result`. */
static PyObject *release_arrays(scene_arrays *arrays, PyObject *result) {
    PyBuffer_Release(&arrays->interference);
    PyBuffer_Release(&arrays->desired);
    PyBuffer_Release(&arrays->element_values);
    PyBuffer_Release(&arrays->frame_values);
    return result;
}

static bool validate_array_sizes(scene_arrays *arrays, size_t values_per_element, size_t values_per_frame) {
    size_t count = arrays->element_count = bp_beam_scenes_shape(arrays->scenes).size[0],
           size = (size_t)arrays->desired.len;
    arrays->frame_count = size / (count * sizeof(bp_complex));
    return check_buffer_size(&arrays->interference, count * size) &&
           check_buffer_size(&arrays->element_values, values_per_element * size) &&
           check_buffer_size(&arrays->frame_values, arrays->frame_count * values_per_frame * sizeof(double));
}

static void select_frame_truth(const scene_arrays *arrays, size_t frame, bp_beam_scene *scene) {
    scene->interference =
        (bp_complex *)arrays->interference.buf + frame * arrays->element_count * arrays->element_count;
    scene->wanted = (bp_complex *)arrays->desired.buf + frame * arrays->element_count;
}

static bp_status draw_scenes(const scene_arrays *arrays, const bp_progress *progress, result_table *sources,
                             bp_error *error) {
    bp_beam_scene scene = {.snapshots = arrays->element_values.buf};
    double (*looks)[2] = arrays->frame_values.buf;
    for (size_t frame = 0; frame < arrays->frame_count; frame++) {
        select_frame_truth(arrays, frame, &scene);
        bp_beam_scenes_draw(arrays->scenes, frame, &scene);
        scene.snapshots += arrays->element_count * scene.snapshot_count;
        looks[frame][0] = scene.look_az_deg;
        looks[frame][1] = scene.look_el_deg;
        for (size_t k = 0; k < scene.source_count; k++)
            BP_TRY(append_rows(sources, &(bp_beam_source_row){(int64_t)frame, (int64_t)k, scene.sources[k]},
                               1, error));
        if (!progress->report(progress->context, (double)frame / (double)arrays->frame_count, ""))
            return BP_ERROR_CANCELLED;
    }
    return BP_OK;
}

/* Returns the table of sources. */
static PyObject *draw_beam_scenes(PyObject *Py_UNUSED(module), PyObject *arguments) {
    scene_arrays arrays;
    if (!PyArg_ParseTuple(arguments, "O&w*w*w*w*", convert_beam_scenes, &arrays.scenes, &arrays.interference,
                          &arrays.desired, &arrays.element_values, &arrays.frame_values))
        return nullptr;
    if (!validate_array_sizes(&arrays, bp_beam_scenes_shape(arrays.scenes).size[1], 2))
        return release_arrays(&arrays, nullptr);
    result_table *sources = create_table(bp_beam_source_columns(), nullptr, 0);
    native_call call;
    begin_call(&call, nullptr);
    bp_status status = draw_scenes(&arrays, &call.progress, sources, &call.error);
    return release_arrays(&arrays, end_call_with_table(&call, status, sources));
}

static PyObject *compute_sinr_gain(PyObject *Py_UNUSED(module), PyObject *arguments) {
    scene_arrays arrays;
    if (!PyArg_ParseTuple(arguments, "O&y*y*y*w*", convert_beam_scenes, &arrays.scenes, &arrays.interference,
                          &arrays.desired, &arrays.element_values, &arrays.frame_values))
        return nullptr;
    if (!validate_array_sizes(&arrays, 1, 1))
        return release_arrays(&arrays, nullptr);
    bp_beam_scene scene = {};
    for (size_t frame = 0; frame < arrays.frame_count; frame++) {
        select_frame_truth(&arrays, frame, &scene);
        ((double *)arrays.frame_values.buf)[frame] = bp_beam_scene_gain_db(
            arrays.scenes, &scene,
            (const bp_complex *)arrays.element_values.buf + frame * arrays.element_count);
    }
    return release_arrays(&arrays, Py_NewRef(Py_None));
}

PyMethodDef scene_methods[] = {
    {"create_path_scenes", create_path_scenes, METH_O, nullptr},
    {"make_path_scenes", make_path_scenes, METH_VARARGS, nullptr},
    {"create_path_list_table", create_path_list_table, METH_NOARGS, nullptr},
    {"create_beam_scenes", create_beam_scenes, METH_O, nullptr},
    {"draw_beam_scenes", draw_beam_scenes, METH_VARARGS, nullptr},
    {"compute_sinr_gain", compute_sinr_gain, METH_VARARGS, nullptr},
    {},
};
