/* The large-scale parameters of 3GPP TR 38.901, computed from a frame's paths. */
#ifndef BEAMPATH_STATS_H
#define BEAMPATH_STATS_H

#include "paths.h"

/* A statistic is NaN if any included path lacks one of its inputs. bp_stats_columns documents each. */
typedef struct bp_stats {
    int64_t frame, paths;
    double path_loss_db;
    double k_factor_db, first_k_factor_db;
    double first_delay_ns, mean_excess_delay_ns, delay_spread_ns;
    double asd_deg, asa_deg, zsd_deg, zsa_deg;
    double mean_aod_deg, mean_aoa_deg, mean_eod_deg, mean_eoa_deg;
    double mean_doppler_hz, doppler_spread_hz;
    double resolved_fraction;
    bp_outcome
        outcome; /* BP_FRAME_AMBIGUOUS if the order of the paths depends on how their delays are unwrapped */
} bp_stats;

BP_API const bp_schema *bp_stats_schema(void);
BP_API const bp_columns *bp_stats_columns(void);

/* Writes one row to `stats` per run of consecutive paths with the same frame number, and returns the row
 * count, which is at most `path_count`. Uses power_db and excess_delay_ns, which is correct under delay
 * wrapping; uses delay_ns for a frame whose excess_delay_ns is all NaN or 0. The fields `overlap` and
 * `unresolved_*` extend the statistics to the whole channel, unless "dynamic-range" is set. */
BP_API size_t bp_stats_compute(const bp_settings *settings, const bp_path *paths, size_t path_count,
                               bp_stats *stats);

/* Lists what a user must know about one row. */
BP_API void bp_stats_get_warnings(const bp_stats *stats, bp_frame_warnings *warnings);

/* Returns the number of leading paths that have the frame number of paths[0]. */
BP_API size_t bp_frame_length(const bp_path *paths, size_t path_count);

#endif
