#include "channel_files.h"

#include <beampath/paths.h>
#include <math.h>
#include <stdlib.h>

static const bp_option residual_options[] = {
    {"residual", BP_OPTION_TEXT, "OUT.npy",
     .help = "each calibrated frame minus its paths, as frame[,time],tx,rx,freq"},
    {},
};

typedef struct paths_observer {
    const invocation *call;
    bp_shape frame_shape;
    size_t frame_size;
    bp_channel *channel; /* this and the next two are only for --residual */
    bp_npy *residual_file;
    bp_complex *residual;
} paths_observer;

static bp_status open_residual_output(void *context, const bp_settings *settings, const bp_plan *plan,
                                      const bp_layout *layout, bp_error *error) {
    paths_observer *observer = context;
    observer->frame_shape = layout->frame_shape;
    observer->frame_size = bp_plan_describe(plan)->frame_size;
    if (!bp_settings_has(observer->call->options, "residual"))
        return BP_OK;
    BP_TRY(bp_channel_create(settings, &observer->frame_shape, &observer->channel, error));
    observer->residual = calloc(observer->frame_size, sizeof *observer->residual);
    if (!observer->residual)
        return bp_fail(error, BP_ERROR_MEMORY, "out of memory");
    return open_channel_file(observer->call, "residual", layout->frame_count, &observer->frame_shape,
                             &observer->residual_file, error);
}

static void mask_invalid_tones(const paths_observer *observer, const bp_list *ranges) {
    size_t tone_count = observer->frame_shape.size[observer->frame_shape.rank - 1];
    for (size_t offset = 0; offset < observer->frame_size; offset += tone_count)
        for (int64_t i = 0; i < ranges->count; i += 2)
            for (size_t k = (size_t)ranges->values[i]; k <= (size_t)ranges->values[i + 1]; k++)
                observer->residual[offset + k] = __builtin_complex(NAN, NAN);
}

static bp_status process_batch(void *context, const bp_batch *batch, bp_error *error) {
    const paths_observer *observer = context;

    const bp_path *paths = batch->rows;
    for (size_t i = 0; observer->residual_file && i < batch->frame_count; i++) {
        const bp_paths_summary *summary = (const bp_paths_summary *)batch->summaries + i;
        size_t path_count = (size_t)summary->report.row_count;
        bp_channel_residual(observer->channel, batch->frames + i * observer->frame_size, paths, path_count,
                            observer->residual);
        mask_invalid_tones(observer, &summary->invalid_tone_ranges);
        BP_TRY(bp_npy_write(observer->residual_file, observer->residual, observer->frame_size, error));
        paths += path_count;
    }
    return BP_OK;
}

static bp_status run_paths(const invocation *call, bp_error *error) {
    bp_file_run request = make_file_run(call);
    paths_observer context = {.call = call};
    request.observer = (bp_observer){&context, open_residual_output, process_batch, nullptr};
    bp_status status = bp_run_files(&request, error);
    bp_channel_destroy(context.channel);
    free(context.residual);
    return status;
}

const command paths_command = {
    .name = "paths",
    .arguments = "INPUT...",
    .summary = "estimate each propagation path's distance, angles and gain in a measured channel",
    .details =
        "The input holds complex channel responses with the axes frame,tx,rx,freq, or those in --axes; "
        "NaN marks a missing sample. There is one row for each path, strongest first, "
        "with a standard error for each value.\n\n"
        "An ARRAY is ula:N[:S], ura:ROWSxCOLS[:S], uca:N:RADIUS, line:Y0,Y1,... or a CSV file of x,y,z "
        "in metres. Lengths are in wavelengths, or in metres with the suffix m. Boresight is +x, "
        "azimuth increases toward +y, and elevation toward +z.",
    .examples = "beampath paths channel.npy --preset mimo4x4\n"
                "beampath paths csi.mat --axes frame,freq,rx,tx --freq 5.17e9:5.25e9 --tx ula:4 --rx ula:4 "
                "--relative -o paths.csv\n"
                "beampath paths sweep.npy --axes frame,time,tx,rx,freq --interval 1e-3 --freq tones.csv --tx "
                "ura:2x4 --rx ura:4x4",
    .min_inputs = 1,
    .max_inputs = unlimited_inputs,
    .schemas = {bp_paths_schema},
    .groups = {bp_reader_options, bp_file_run_options, bp_table_options, residual_options},
    .run = run_paths,
};
