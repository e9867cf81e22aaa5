#include "training.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

constexpr time_t log_interval_s = 30;

const bp_option training_options[] = {
    {"output", BP_OPTION_TEXT, "FILE.safetensors",
     .help =
         "the weights to write. Until they are ready, FILE.safetensors.checkpoint holds the state, and the "
         "same command resumes from it"},
    {"curve", BP_OPTION_TEXT, "FILE", .help = "also write each epoch's training and validation loss"},
    {"restart", BP_OPTION_FLAG, .help = "ignore any checkpoint and train from the start"},
    {},
};

/* The checkpoint file is loaded as the value of a bytes option. */
static const bp_option checkpoint_option[] = {{"checkpoint", BP_OPTION_BYTES, .form = "FILE"}, {}};
static const bp_schema checkpoint_schema = {"train",
                                            .groups = (const bp_option *const[]){checkpoint_option, nullptr}};

typedef struct training_session {
    char checkpoint_path[PATH_MAX];
    bp_output *weights;
    bp_table *curve;
    time_t start_time, last_log_time;
} training_session;

/* Logs progress periodically when stderr is not a terminal, as in a background job. */
static bool log_progress(void *context, double fraction, const char *detail) {
    training_session *session = context;
    time_t now = time(nullptr);
    if (now - session->last_log_time >= log_interval_s && fraction > 0) {
        session->last_log_time = now;
        log_message("%.0f%%, %.0f min left: %s", floor(100 * fraction),
                    ceil(difftime(now, session->start_time) * (1 - fraction) / fraction / 60), detail);
    }
    return true;
}

/* Uses a separate bp_outputs, because the checkpoint must be committed before the run ends. */
static bp_status save_checkpoint(void *context, const void *bytes, size_t size, bp_error *error) {
    const training_session *session = context;
    bp_outputs *outputs = nullptr;
    bp_output *output = nullptr;
    BP_TRY(bp_outputs_create(&outputs, error));
    bp_status status = bp_output_open(outputs, session->checkpoint_path, &output, error);
    if (status == BP_OK)
        status = bp_output_write(output, bytes, size, error);
    return bp_outputs_finish(outputs, status, error);
}

static bp_status save_curve(void *context, const bp_epoch *epochs, size_t count, bp_error *error) {
    const training_session *session = context;
    return session->curve ? bp_table_write(session->curve, epochs, count, error) : BP_OK;
}

static bp_status save_weights(void *context, const void *bytes, size_t size, bp_error *error) {
    return bp_output_write(((const training_session *)context)->weights, bytes, size, error);
}

static bp_status resume_and_train(const invocation *call, bp_trainer *train, training_session *session,
                                  bp_settings *checkpoint_settings, bp_error *error) {
    bp_training_hooks hooks = {call->progress.report ? call->progress : (bp_progress){log_progress, session},
                               .context = session, save_checkpoint, save_curve, save_weights};
    if (!bp_settings_flag(call->options, "restart") && access(session->checkpoint_path, F_OK) == 0) {
        BP_TRY(bp_settings_load(checkpoint_settings, "checkpoint", session->checkpoint_path, error));
        const bp_values *bytes = bp_settings_values(checkpoint_settings, "checkpoint");
        hooks.checkpoint = bytes->data;
        hooks.checkpoint_size = bytes->shape.size[0];
        log_message("resuming from %s; use --restart to ignore it", session->checkpoint_path);
    }
    return train(call->settings[0], &hooks, error);
}

static bp_status open_outputs_and_train(const invocation *call, bp_trainer *train, training_session *session,
                                        bp_error *error) {
    /* Open the outputs first, so that an invalid path fails before training starts. */
    BP_TRY(
        bp_output_open(call->outputs, bp_settings_text(call->options, "output"), &session->weights, error));
    const char *curve = bp_settings_text(call->options, "curve");
    if (curve)
        BP_TRY(bp_table_open(call->outputs, curve, nullptr, bp_epoch_columns(), &session->curve, error));
    bp_settings *checkpoint_settings = nullptr;
    BP_TRY(bp_settings_create(&checkpoint_schema, &checkpoint_settings, error));
    bp_status status = resume_and_train(call, train, session, checkpoint_settings, error);
    bp_settings_destroy(checkpoint_settings);
    return status;
}

bp_status run_training(const invocation *call, bp_trainer *train, bp_error *error) {
    const char *path = bp_settings_text(call->options, "output");
    if (!path || strcmp(path, "-") == 0)
        return bp_fail(error, BP_ERROR_USAGE,
                       "training requires an output file for the weights: -o FILE.safetensors");
    training_session session = {.start_time = time(nullptr), .last_log_time = time(nullptr)};
    snprintf(session.checkpoint_path, sizeof session.checkpoint_path, "%s.checkpoint", path);
    bp_outputs_supersede(call->outputs, session.checkpoint_path);
    return open_outputs_and_train(call, train, &session, error);
}
