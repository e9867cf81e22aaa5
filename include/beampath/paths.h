/* The paths job: estimates propagation paths from a measured MIMO channel.
 *
 * Create a plan (plan.h) from settings of bp_paths_schema(). A frame has shape (time, tx, rx, freq), with NaN
 * for a missing sample. Rows are bp_path and summaries are bp_paths_summary. The signal model sums over
 * paths:
 *
 *   H(n, tx, rx, f) = sum(g exp(-j 2 pi f (d - p_tx.u_tx - p_rx.u_rx) / c) exp(+j 2 pi doppler n interval))
 */
#ifndef BEAMPATH_PATHS_H
#define BEAMPATH_PATHS_H

#include "plan.h"

/* A parameter that the configuration cannot measure has its assumed value and a standard error of 0. */
typedef struct bp_path {
    int64_t frame;
    int64_t path; /* index from 0, by descending power */
    double distance_m, delay_ns;
    double aod_deg, eod_deg, aoa_deg, eoa_deg;
    double doppler_hz;
    double gain_re, gain_im;
    double power_db;
    double phase_deg; /* at the band centre */
    double snr_db;    /* path energy over all samples / noise power per sample */
    double distance_std_m, delay_std_ns;
    double aod_std_deg, eod_std_deg, aoa_std_deg, eoa_std_deg;
    double doppler_std_hz;
    double power_std_db, phase_std_deg;
    double excess_distance_m, excess_delay_ns; /* relative to the frame's earliest path */

    /* For the statistics of the whole channel. Zero means that the paths are the whole channel. */
    double overlap; /* the path contributes |gain|^2 (1 + overlap) to the power of the sum of the paths */
    double unresolved_power; /* of the frame's diffuse multipath, in the units of |gain|^2 */
    double unresolved_delay_ns, unresolved_spread_ns; /* its mean delay after this path, and its RMS spread */
} bp_path;

enum { BP_MAX_MISMATCH_VALUES = 8 };

/* Why a frame has the outcome BP_FRAME_MODEL_MISMATCH. bp_plan_get_frame_warnings formats it as a message. */
typedef struct bp_mismatch {
    bp_warning_code cause;
    int side; /* of a cause at one array: 0 for tx, 1 for rx */
    size_t value_count;
    double values[BP_MAX_MISMATCH_VALUES]; /* the numbers in the message */
} bp_mismatch;

typedef struct bp_paths_summary {
    bp_frame_report report;
    double power_db; /* this and the next two are powers per sample */
    double noise_db;
    double diffuse_db; /* this and the next two are NaN if no diffuse multipath is detected */
    double diffuse_onset_ns, diffuse_decay_ns;
    double explained; /* fraction of the frame's energy that the reported paths explain */
    int64_t missing_samples;
    bp_list dead_tones, dead_tx, dead_rx; /* zero throughout the frame, and therefore excluded */
    double element_error,
        response_error;          /* RMS deviation of the fitted factors from 1; NaN if none were fitted */
    int64_t invalid_tone_count;  /* guard, DC, constant and unoccupied tones that were found and excluded */
    bp_list invalid_tone_ranges; /* the first and last index of each run of them */
    bp_mismatch mismatch;
} bp_paths_summary;

BP_API const bp_schema *bp_paths_schema(void);

/* The columns of a path list: the fields of bp_path from `frame` to `phase_deg`. */
BP_API const bp_columns *bp_path_list_columns(void);

/* The columns for all fields of bp_path. */
BP_API const bp_columns *bp_path_columns(void);

/* Detects invalid tones, such as guard and DC subcarriers: those that in every frame are more than 25 dB
 * below or 20 dB above the median tone. Writes them to `list` as a value for "skip-tones", or "" if none. */
BP_API bp_status bp_find_junk_tones(const bp_complex *frames, size_t frame_count, const bp_shape *frame_shape,
                                    char list[BP_MESSAGE_SIZE], bp_error *error);

/* The forward model, which synthesises channels from paths. Not thread-safe. */
typedef struct bp_channel bp_channel;

/* The options of bp_paths_schema() that describe a link: its arrays, tones and timing. */
BP_API const bp_schema *bp_channel_schema(void);

/* Accepts settings of either schema. A size of 0 in `frame_shape` is replaced by that in the settings. */
BP_API bp_status bp_channel_create(const bp_settings *settings, bp_shape *frame_shape, bp_channel **channel,
                                   bp_error *error);
BP_API void bp_channel_destroy(bp_channel *channel);

/* Completes the NaN and derived fields of `path`: distance_m from delay_ns, the gain from power_db and
 * phase_deg, and angles and Doppler shift as an estimator with the same settings assumes them. */
BP_API void bp_channel_complete(const bp_channel *channel, bp_path *path);

/* Writes the noiseless `frame` of `paths`, which are interpreted as by bp_channel_complete. */
BP_API void bp_channel_synthesise(bp_channel *channel, const bp_path *paths, size_t path_count,
                                  bp_complex *frame);

/* Writes `residual` = calibrated `measured` - channel of `paths`. Excluded tones are set to NaN. */
BP_API void bp_channel_residual(bp_channel *channel, const bp_complex *measured, const bp_path *paths,
                                size_t path_count, bp_complex *residual);

/* An element's samples are multiplied by 10^(gain_db/20) exp(j phase) exp(-j 2 pi (f - freq_hz) delay). */
typedef struct bp_correction {
    double gain_db, phase_deg, delay_ns;
    double freq_hz; /* the frequency that phase_deg refers to */
} bp_correction;

/* Estimates "tx-correction" or "rx-correction" from single-path frames. The settings fix the path's direction
 * at the calibrated side of the link; its distance and gain may vary between frames. */
typedef struct bp_calibrator bp_calibrator;

/* `end` is the side of the link: "tx" or "rx". */
BP_API bp_status bp_calibrator_create(const bp_settings *settings, const bp_shape *frame_shape,
                                      const char *end, bp_calibrator **calibrator, bp_error *error);
BP_API void bp_calibrator_destroy(bp_calibrator *calibrator);
BP_API void bp_calibrator_add(bp_calibrator *calibrator, const bp_complex *frame);

/* Writes one bp_correction per array element to `corrections`, relative to element 0. Sets `*coherence` to
 * the fraction (0 to 1) of the received power that a single path explains after correction. If the elements'
 * gains or phases switch between states, only the frames of the most frequent state are used. */
BP_API bp_status bp_calibrator_finish(bp_calibrator *calibrator, bp_correction *corrections,
                                      double *coherence, bp_error *error);

#endif
