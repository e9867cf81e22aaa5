#include "plot/chart_specs.h"

#define OFFSET BP_ROW_OFFSET
#define TEXT_FIELD(field) {#field, BP_COLUMN_TEXT, OFFSET(field), 0, nullptr}
#define REAL_FIELD(field) {#field, BP_COLUMN_REAL, OFFSET(field), 0, nullptr}

static const bp_column columns[] = {
    TEXT_FIELD(method),      TEXT_FIELD(figure),   TEXT_FIELD(study),       TEXT_FIELD(array_error),
    REAL_FIELD(snr_db),      REAL_FIELD(paths),    REAL_FIELD(snapshots),   REAL_FIELD(interferers),
    REAL_FIELD(x),           REAL_FIELD(y),        REAL_FIELD(low),         REAL_FIELD(high),
    REAL_FIELD(hit_percent), REAL_FIELD(hit_low),  REAL_FIELD(hit_high),    REAL_FIELD(sinr_ci_db),
    REAL_FIELD(loss_db),     REAL_FIELD(distance), REAL_FIELD(distance_ci), REAL_FIELD(sinr_db),
};

const bp_columns bp_evaluation_row_columns = {sizeof(bp_evaluation_row), BP_COUNT(columns), columns};

// clang-format off
#define AXIS(text, kind) {text, .spacing = BP_##kind}
#define CDF_AXIS {"Cumulative fraction", BP_LINEAR, -0.02, 1.02}, .is_cdf = true

const bp_chart_spec bp_chart_specs[] = {
    {"", "4", "Accuracy", OFFSET(paths), OFFSET(hit_percent),
     AXIS("Number of paths", INTEGER_TICKS), AXIS("Paths found (%)", LINEAR), .low = OFFSET(hit_low), .high = OFFSET(hit_high)},
    {"4", "4", "Accuracy", OFFSET(x), OFFSET(y),
     AXIS("Number of paths", INTEGER_TICKS), AXIS("Paths found (%)", LINEAR), .low = OFFSET(low), .high = OFFSET(high)},
    {"5a", "5a", "Error in angle", OFFSET(x), OFFSET(y), AXIS("Angular MCD, RMS", LOGARITHMIC), CDF_AXIS},
    {"5b", "5b", "Error in distance", OFFSET(x), OFFSET(y), AXIS("Distance MCD, RMS", LOGARITHMIC), CDF_AXIS},
    {"5c", "5c", "Energy captured", OFFSET(x), OFFSET(y), AXIS("Fraction of channel energy", LINEAR), CDF_AXIS},
    {"6a", "6a", "Run time", OFFSET(x), OFFSET(y),
     AXIS("Batch size (frames)", LOGARITHMIC), .y_scale = AXIS("Time per batch (s)", LOGARITHMIC)},
    {"6b", "6b", "Memory", OFFSET(x), OFFSET(y),
     AXIS("Batch size (frames)", LOGARITHMIC), .y_scale = AXIS("Memory (MB)", LOGARITHMIC)},

    {"covariance", "2", "Covariance reconstruction", OFFSET(snapshots), OFFSET(distance),
     AXIS("Snapshots", INTEGER_TICKS), AXIS("Relative Frobenius distance", LOGARITHMIC), .half_width = OFFSET(distance_ci)},
    {"snr", "4", "SINR against SNR", OFFSET(snr_db), OFFSET(sinr_db),
     AXIS("Input SNR (dB)", LINEAR), AXIS("Output SINR (dB)", LINEAR), .half_width = OFFSET(sinr_ci_db)},
    {"snapshots", "5", "SINR against snapshots", OFFSET(snapshots), OFFSET(sinr_db),
     AXIS("Snapshots", INTEGER_TICKS), AXIS("Output SINR (dB)", LINEAR), .half_width = OFFSET(sinr_ci_db)},
    {"random", "random", "Random scenes", OFFSET(interferers), OFFSET(loss_db),
     AXIS("Interferers", INTEGER_TICKS), .y_scale = AXIS("SINR loss (dB)", LINEAR)},
    {},
};
// clang-format on
