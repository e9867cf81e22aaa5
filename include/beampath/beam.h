/* Phase-only beamforming: computes phase-shifter settings from array snapshots.
 *
 * Create settings from bp_beam_schema() and run them through plan.h. A frame has shape (element, sample), or
 * (row, column) with "covariance". With "no-data" it has rank 0, and its single sample is not read. Every
 * frame produces a bp_beam_summary, and a usable frame also one bp_beam_weight per element. */
#ifndef BEAMPATH_BEAM_H
#define BEAMPATH_BEAM_H

#include "plan.h"

enum { BP_BEAM_MAX_ELEMENTS = 1024 };

/* The beamformer output is sum(conj(weight) x) = sum(amplitude exp(j phase) x), over the elements. */
typedef struct bp_beam_weight {
    int64_t frame, element;
    double weight_re, weight_im;
    double amplitude, phase_deg;
    int64_t code; /* state code of a discrete phase shifter */
} bp_beam_weight;

/* Why the data does not determine the beam, and the status that this gives unless the mask is not met. New
 * values are appended. */
typedef enum bp_beam_diagnosis {
    BP_BEAM_CONSISTENT,
    BP_BEAM_UNCONNECTED_INPUTS,    /* model-mismatch: several elements hold only their own noise */
    BP_BEAM_NO_PLANE_WAVE,         /* model-mismatch: the sources do not match the array */
    BP_BEAM_UNCERTAIN_SINR,        /* model-mismatch: response errors dominate the output */
    BP_BEAM_TOO_MANY_SOURCES,      /* ambiguous */
    BP_BEAM_SOURCE_LIMIT,          /* ambiguous: more sources than the estimator fits */
    BP_BEAM_TOO_FEW_SNAPSHOTS,     /* ambiguous */
    BP_BEAM_SOURCE_NEAR_TOLERANCE, /* ambiguous: a nulled source may be the desired one */
} bp_beam_diagnosis;

/* The scene estimated from a frame, and the performance of the weights predicted from that estimate. Unknown
 * values are NaN. bp_plan_info.summaries documents each field. */
typedef struct bp_beam_summary {
    bp_frame_report report;
    double look_az_deg, look_el_deg;
    double look_gain_db, peak_sidelobe_db;
    double sinr_db, sinr_gain_db, sinr_bound_db;
    double mask_cost_db, shifter_cost_db;
    const char *model;
    double unexplained_db;
    double noise_db, snr_db;
    double wanted_az_deg, wanted_el_deg;
    int64_t interferer_count;
    bp_list interferer_az_deg, interferer_el_deg, interferer_inr_db, null_depth_db; /* by descending power */
    int64_t dead_count;
    bp_list dead_elements, inverted_elements;
    bp_beam_diagnosis diagnosis; /* not a column */
} bp_beam_summary;

BP_API const bp_schema *bp_beam_schema(void);

/* Replaces "look" for all later runs of a beam plan. Must not be called while the plan is running. */
BP_API bp_status bp_beam_set_look(bp_plan *plan, double azimuth_deg, double elevation_deg, bp_error *error);

/* Evaluates the beam pattern of one frame's `weights`, in dB relative to the sum of their amplitudes.
 * `azimuth_deg`, `elevation_deg` and `gain_db` have `count` values. A NULL `elevation_deg` means zeros. */
BP_API bp_status bp_beam_pattern(const bp_plan *plan, const bp_beam_weight *weights, size_t count,
                                 const double *azimuth_deg, const double *elevation_deg, double *gain_db,
                                 bp_error *error);

#endif
