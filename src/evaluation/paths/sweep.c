/* Options and columns of `beampath evaluate paths`, and its sweep over path counts and SNRs. */
#include "core/text.h"
#include "evaluation/paths/trials.h"
#include "paths/search/parameter_grid.h"

constexpr double max_snr_db = 200;

static const bp_option options[] = {
    {"methods", BP_OPTION_TEXT, "LIST", .fallback = "ml,grid,nn,music,esprit,oneshot",
     .help = "methods to evaluate, each optionally with +refine, as in nn+refine"},
    {"paths", BP_OPTION_RANGE, "N|MIN:MAX", .fallback = "1:4", .help = "path counts to evaluate", .low = 1,
     .high = 1000},
    {"snr", BP_OPTION_TEXT, "LIST", "dB", "5",
     .help = "SNRs to evaluate, such as -5,0,5; for a result file, the SNR of the Cramer-Rao bound"},
    {"trials", BP_OPTION_INTEGER, "N", .fallback = "10000", .help = "frames per operating point", .low = 2,
     .high = 1e8},
    {"times", BP_OPTION_INTEGER, "N", .fallback = "1", .help = "samples along the time axis", .low = 1,
     .high = 1 << 20},
    {"unknown-count", BP_OPTION_FLAG, .fallback = "false",
     .help = "make the methods estimate the path count"},
    {"tolerance", BP_OPTION_INTEGER, "STEPS", .fallback = "2", .low = 0, .high = 1e6,
     .help = "maximum error of a hit in every parameter, after rounding truth and estimate to the grid"},
    {"weights", BP_OPTION_BYTES, "FILE", .help = "weights for nn; default is the shipped weights"},
    {"oneshot-weights", BP_OPTION_BYTES, "FILE", .help = "weights for oneshot"},
    {"seed", BP_OPTION_INTEGER, "N", .fallback = "0",
     .help = "random seed; equal seeds give identical frames", .low = 0, .high = 0x1p53},
    {},
};

const bp_schema *bp_path_study_schema() {
    static const bp_option *const groups[] = {options, bp_link_options, bp_grid_options, bp_run_options,
                                              nullptr};
    static const bp_schema schema = {"evaluate paths", groups, bp_link_presets, nullptr};
    return &schema;
}

const bp_columns *bp_path_score_columns() {
#define PATH_SCORE_COLUMN(name, type, help)                                                                  \
    {                                                                                                        \
        #name, BP_COLUMN_##type, offsetof(bp_path_score, name), 5, help                                      \
    }
    static const bp_column column[] = {
        PATH_SCORE_COLUMN(method, TEXT, "the evaluated method"),
        PATH_SCORE_COLUMN(paths, REAL, "true paths per frame"),
        PATH_SCORE_COLUMN(snr_db, REAL, "mean per-sample SNR"),
        PATH_SCORE_COLUMN(frames, INTEGER, "frames scored"),
        PATH_SCORE_COLUMN(true_paths, INTEGER, "true paths in all frames"),
        PATH_SCORE_COLUMN(found_paths, INTEGER, "estimated paths in all frames"),
        PATH_SCORE_COLUMN(hit_percent, REAL, "percentage of true paths matched one-to-one by an estimate"),
        PATH_SCORE_COLUMN(hit_low, REAL, "lower limit of its 95% confidence interval"),
        PATH_SCORE_COLUMN(hit_high, REAL, "upper limit of that interval"),
        {"gained", BP_COLUMN_REAL, offsetof(bp_path_score, gained), 12, "hits that the first method missed"},
        {"lost", BP_COLUMN_REAL, offsetof(bp_path_score, lost), 12, "misses that the first method hit"},
        PATH_SCORE_COLUMN(angular_mcd, REAL, "RMS over the hits of the angular multipath component distance"),
        PATH_SCORE_COLUMN(angular_mcd_ci, REAL, "half-width of its 95% confidence interval"),
        PATH_SCORE_COLUMN(distance_mcd, REAL, "RMS over the hits of the delay MCD"),
        PATH_SCORE_COLUMN(distance_mcd_ci, REAL, "half-width of its 95% confidence interval"),
        PATH_SCORE_COLUMN(energy_captured, REAL, "mean reconstructed over noiseless channel energy"),
        PATH_SCORE_COLUMN(energy_captured_ci, REAL, "half-width of its 95% confidence interval"),
        PATH_SCORE_COLUMN(bounded_paths, INTEGER,
                          "hits with a Cramer-Rao bound within one grid step; later columns use these"),
        PATH_SCORE_COLUMN(distance_rmse_m, REAL, "RMS error of the distance"),
        PATH_SCORE_COLUMN(distance_crb_m, REAL, "RMS of its Cramer-Rao bound"),
        PATH_SCORE_COLUMN(aod_rmse_deg, REAL, "RMS error of the azimuth of departure"),
        PATH_SCORE_COLUMN(aod_crb_deg, REAL, "RMS of its Cramer-Rao bound"),
        PATH_SCORE_COLUMN(aoa_rmse_deg, REAL, "RMS error of the azimuth of arrival"),
        PATH_SCORE_COLUMN(aoa_crb_deg, REAL, "RMS of its Cramer-Rao bound"),
        PATH_SCORE_COLUMN(error_over_crb, REAL, "RMS ratio of error to bound; 1 for an efficient estimator"),
        PATH_SCORE_COLUMN(error_over_crb_ci, REAL, "half-width of its 95% confidence interval"),
    };
    static const bp_columns columns = {sizeof(bp_path_score), BP_COUNT(column), column};
    return &columns;
}

bp_status bp_parse_snr_list(const bp_settings *settings, bp_list *snrs_db, bp_error *error) {
    const char *text = bp_settings_text(settings, "snr");
    snrs_db->count = (int64_t)bp_parse_numbers(text, ',', snrs_db->values, BP_LIST_CAPACITY);
    bool is_valid = snrs_db->count > 0;
    for (int64_t i = 0; i < snrs_db->count; i++)
        is_valid &= fabs(snrs_db->values[i]) <= max_snr_db;
    return is_valid ? BP_OK
                    : bp_fail(error, BP_ERROR_USAGE,
                              "--snr '%s': expected up to %d values within +-%g dB, such as -5,0,5", text,
                              BP_LIST_CAPACITY, max_snr_db);
}

static bp_status run_sweep(bp_trials *trials, const bp_settings *settings, const bp_study_sink *sink,
                           bp_error *error) {
    double path_range[2];
    bp_settings_range(settings, "paths", path_range);
    if (path_range[0] != rint(path_range[0]) || path_range[1] != rint(path_range[1]))
        return bp_fail(error, BP_ERROR_USAGE, "--paths '%s': expected whole numbers",
                       bp_settings_text(settings, "paths"));
    bp_list snrs_db;
    BP_TRY(bp_parse_snr_list(settings, &snrs_db, error));
    BP_TRY(bp_trials_init(trials, settings, sink, (size_t)path_range[1], error));
    trials->point_count = (size_t)(path_range[1] - path_range[0] + 1) * (size_t)snrs_db.count;
    for (size_t point = 0; point < trials->point_count; point++) {
        size_t path_count = (size_t)path_range[0] + point / (size_t)snrs_db.count;
        double snr_db = snrs_db.values[point % (size_t)snrs_db.count];
        BP_TRY(bp_trials_run(trials, path_count, snr_db, error));
        for (size_t i = 0; i < trials->method_count; i++) {
            const bp_trial_method *method = &trials->methods[i];
            bp_path_score score = bp_compute_path_score(&method->sums);
            score.method = method->label;
            score.paths = (double)path_count;
            score.snr_db = snr_db;
            score.gained = method->gained;
            score.lost = method->lost;
            BP_TRY(sink->take(sink->context, &score, error));
        }
    }
    return BP_OK;
}

bp_status bp_path_study_run(const bp_settings *settings, const bp_study_sink *sink, bp_error *error) {
    bp_trials trials = {};
    bp_status status = run_sweep(&trials, settings, sink, error);
    bp_arena_free(&trials.arena);
    return status;
}
