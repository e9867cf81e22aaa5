#include "command.h"

#include <beampath/beam_study.h>

static bp_status write_score(void *table, const bp_beam_score *score, bp_error *error) {
    return bp_table_write(table, score, 1, error);
}

static bp_status run_evaluate_beam(const invocation *call, bp_error *error) {
    bp_table *table = nullptr;
    BP_TRY(open_table(call, bp_beam_score_columns(), &table, error));
    return bp_beam_study_run(call->settings[0], (bp_beam_score_sink){write_score, table}, &call->progress,
                             error);
}

const command evaluate_beam_command = {
    .name = "evaluate beam",
    .summary = "compare the beam methods on simulated scenes",
    .details =
        "There is one row per method and operating point. 'ideal' uses the true covariance and "
        "'conventional' the unmodified sample covariance; 'cascade-paper' and 'resnet' were trained as "
        "published. The array errors are a look-direction error of 2 degrees, gain and phase errors of 5% "
        "and 5 degrees, position errors of 0.02 wavelengths, and mutual coupling of -20 dB.",
    .examples = "beampath evaluate beam --preset ula10 -o scores.csv\n"
                "beampath evaluate beam --array ula:8 --study random --methods cascade,robust --weights "
                "ula8.safetensors",
    .schemas = {bp_beam_study_schema},
    .groups = {bp_table_options},
    .run = run_evaluate_beam,
};
