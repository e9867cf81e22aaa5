/* Training, scoring and statistics. */
#include "native.h"

#include <beampath/beam_study.h>
#include <beampath/path_study.h>
#include <beampath/tasks.h>
#include <beampath/train.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    bp_trainer *train;
} trainers[] = {{"nn", bp_train_nn},
                {"oneshot", bp_train_oneshot},
                {"cascade", bp_train_cascade},
                {"resnet", bp_train_resnet},
                {}};

typedef struct training_context {
    native_call call;
    PyObject *save_checkpoint, *save_weights;
    result_table *curve;
} training_context;

static bp_status pass_bytes_to_callback(training_context *training, PyObject *function, const void *bytes,
                                        size_t size, bp_error *error) {
    return invoke_callback(&training->call, function, "(y#)", bytes, (Py_ssize_t)size)
               ? BP_OK
               : bp_fail(error, BP_ERROR_CANCELLED, "cancelled");
}

static bp_status save_checkpoint(void *training, const void *bytes, size_t size, bp_error *error) {
    return pass_bytes_to_callback(training, ((training_context *)training)->save_checkpoint, bytes, size,
                                  error);
}

static bp_status save_weights(void *training, const void *bytes, size_t size, bp_error *error) {
    return pass_bytes_to_callback(training, ((training_context *)training)->save_weights, bytes, size, error);
}

static bp_status save_curve(void *training, const bp_epoch *epochs, size_t count, bp_error *error) {
    return append_rows(((training_context *)training)->curve, epochs, count, error);
}

static PyObject *train(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *network = nullptr, *checkpoint = nullptr;
    Py_ssize_t checkpoint_size = 0;
    const bp_settings *settings = nullptr;
    PyObject *on_progress = nullptr;
    training_context training = {};
    if (!PyArg_ParseTuple(arguments, "sO&Oz#OO", &network, convert_settings, &settings, &on_progress,
                          &checkpoint, &checkpoint_size, &training.save_checkpoint, &training.save_weights))
        return nullptr;
    size_t index = 0;
    while (trainers[index].name && strcmp(trainers[index].name, network) != 0)
        index++;
    if (!trainers[index].name)
        return PyErr_Format(PyExc_KeyError, "%s", network);
    training.curve = create_table(bp_epoch_columns(), nullptr, 0);
    begin_call(&training.call, on_progress);
    bp_training_hooks hooks = {training.call.progress,
                               checkpoint,
                               (size_t)checkpoint_size,
                               &training,
                               training.save_checkpoint == Py_None ? nullptr : save_checkpoint,
                               save_curve,
                               save_weights};
    return end_call_with_table(&training.call, trainers[index].train(settings, &hooks, &training.call.error),
                               training.curve);
}

static bp_status collect_beam_score(void *scores, const bp_beam_score *score, bp_error *error) {
    return append_rows(scores, score, 1, error);
}

static PyObject *evaluate_beam(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_settings *settings = nullptr;
    PyObject *on_progress = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&O", convert_settings, &settings, &on_progress))
        return nullptr;
    result_table *scores = create_table(bp_beam_score_columns(), nullptr, 0);
    native_call call;
    begin_call(&call, on_progress);
    bp_beam_score_sink sink = {collect_beam_score, scores};
    return end_call_with_table(&call, bp_beam_study_run(settings, sink, &call.progress, &call.error), scores);
}

typedef struct path_study_context {
    native_call call;
    result_table *rows;
} path_study_context;

static bp_status collect_row(void *study, const void *row, bp_error *error) {
    return append_rows(((path_study_context *)study)->rows, row, 1, error);
}

static void forward_warning(void *study, const char *message) {
    const bp_listener *listener = &((path_study_context *)study)->call.listener;
    listener->on_warning(listener->context,
                         &(bp_warning){.code = BP_WARNING_METHOD_SKIPPED, .message = message});
}

static PyObject *evaluate_paths(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_settings *settings = nullptr;
    PyObject *on_progress = nullptr;
    int returns_figures = 0;
    if (!PyArg_ParseTuple(arguments, "O&Op", convert_settings, &settings, &on_progress, &returns_figures))
        return nullptr;
    path_study_context study = {
        .rows =
            create_table(returns_figures ? bp_figure_point_columns() : bp_path_score_columns(), nullptr, 0)};
    begin_call(&study.call, on_progress);
    bp_study_sink sink = {&study, collect_row, forward_warning, study.call.progress};
    bp_status status =
        (returns_figures ? bp_path_figures_run : bp_path_study_run)(settings, &sink, &study.call.error);
    return end_call_with_table(&study.call, status, study.rows);
}

static PyObject *score_paths(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_settings *settings = nullptr;
    Py_buffer packed[2];
    if (!PyArg_ParseTuple(arguments, "O&y*y*", convert_settings, &settings, &packed[0], &packed[1]))
        return nullptr;
    size_t truth_count = 0, estimate_count = 0;
    bp_path *truth = unpack_rows(bp_path_list_columns(), &packed[0], &truth_count);
    bp_path *estimates = unpack_rows(bp_path_list_columns(), &packed[1], &estimate_count);
    PyBuffer_Release(&packed[0]);
    PyBuffer_Release(&packed[1]);
    PyObject *result = nullptr;
    if (truth && estimates) {
        result_table *rows = create_table(bp_path_score_columns(), nullptr, 0);
        bp_path_score score;
        native_call call;
        begin_call(&call, nullptr);
        bp_status status =
            bp_score_paths(settings, truth, truth_count, estimates, estimate_count, &score, &call.error);
        result =
            end_call_with_table(&call, status ? status : append_rows(rows, &score, 1, &call.error), rows);
    }
    free(truth);
    free(estimates);
    return result;
}

static PyObject *compute_stats(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_settings *settings = nullptr;
    bp_rows_file list;
    if (!PyArg_ParseTuple(arguments, "O&O&", convert_settings, &settings, convert_path_list, &list))
        return nullptr;
    native_call call;
    begin_call(&call, nullptr);
    bp_stats *rows = calloc(list.count + 1, sizeof *rows);
    result_table *result = rows ? create_table(bp_stats_columns(), rows,
                                               bp_compute_stats_with_warnings(settings, list.rows, list.count,
                                                                              &call.listener, rows))
                                : nullptr;
    free(list.rows);
    return end_call_with_table(&call, BP_OK, result);
}

static PyObject *create_path_table(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return wrap_table(create_table(bp_path_columns(), nullptr, 0));
}

PyMethodDef study_methods[] = {
    {"train", train, METH_VARARGS, nullptr},
    {"evaluate_beam", evaluate_beam, METH_VARARGS, nullptr},
    {"evaluate_paths", evaluate_paths, METH_VARARGS, nullptr},
    {"score_paths", score_paths, METH_VARARGS, nullptr},
    {"compute_stats", compute_stats, METH_VARARGS, nullptr},
    {"create_path_table", create_path_table, METH_NOARGS, nullptr},
    {},
};
