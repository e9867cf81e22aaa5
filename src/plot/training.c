/* Plots training and validation loss, with one panel per stage. */
#include "plot/figure.h"
#include <beampath/io.h>
#include <beampath/train.h>
#include <stdlib.h>
#include <string.h>

constexpr double panel_height = 175; /* points */

static void add_stage(bp_figure *figure, const bp_epoch *epochs, size_t count) {
    bool is_in_decibels = count && strcmp(epochs->stage, "sinr") == 0, is_positive = !is_in_decibels;
    for (size_t i = 0; i < count; i++)
        is_positive &= !(epochs[i].training_loss <= 0 || epochs[i].validation_loss <= 0);
    bp_panel *panel = bp_figure_add_panel(figure, figure->panel_count % 2 ? 0 : panel_height,
                                          (bp_scale){"Epoch", .spacing = BP_INTEGER_TICKS},
                                          (bp_scale){is_in_decibels ? "Loss (dB)" : "Loss",
                                                     .spacing = is_positive ? BP_LOGARITHMIC : BP_LINEAR});
    panel->title = count && *epochs->stage ? bp_figure_format(figure, "Stage: %s", epochs->stage) : nullptr;
    bp_series *training = bp_panel_add_series(panel, bp_get_curve_style("Training", 0), count);
    bp_series *validation = bp_panel_add_series(panel, bp_get_curve_style("Validation", 1), count);
    validation->pen.dash = BP_DASHED;
    for (const bp_epoch *epoch = epochs; epoch < epochs + count; epoch++) {
        bp_series_add_xy(training, (double)epoch->epoch, epoch->training_loss);
        if (!isnan(epoch->validation_loss))
            bp_series_add_xy(validation, (double)epoch->epoch, epoch->validation_loss);
    }
}

static bp_status build_figure(bp_figure *figure, const void *path, bp_error *error) {
    const bp_columns *columns = bp_epoch_columns();
    bp_rows_file file;
    BP_TRY(bp_rows_read(path, columns, &file, error));
    const bp_epoch *epochs = bp_arena_adopt(&figure->arena, file.rows, free);
    BP_TRY(bp_arena_status(&figure->arena, error));
    if (!bp_rows_have(&file, columns, "epoch") || !bp_rows_have(&file, columns, "training_loss"))
        return bp_fail(error, BP_ERROR_DATA, "%s: a training curve needs the columns epoch and training_loss",
                       (const char *)path);
    figure->title = "Training";
    size_t first = 0;
    do {
        size_t end = first;
        while (end < file.count && strcmp(epochs[end].stage, epochs[first].stage) == 0)
            end++;
        add_stage(figure, epochs + first, end - first);
        first = end;
    } while (first < file.count && !figure->has_overflowed);
    return BP_OK;
}

bp_status bp_plot_training(const bp_picture *picture, const char *path, bp_error *error) {
    return bp_figure_render(picture, build_figure, path, error);
}
