/* One operating point of a beamforming evaluation: Monte Carlo trials of every method on the same scenes. */
#ifndef BP_EVALUATION_BEAM_OPERATING_POINT_H
#define BP_EVALUATION_BEAM_OPERATING_POINT_H

#include "core/arena.h"
#include <beampath/beam_scenes.h>
#include <beampath/beam_study.h>

#define BP_EVALUATED_METHODS                                                                                 \
    "ideal|ideal-dirr|conventional|conventional-dirr|resnet|cascade-paper|cascade|cascade-refined|robust"
enum { BP_EVALUATED_IDEAL = 0, BP_EVALUATED_CASCADE_PAPER = 5, BP_EVALUATED_METHOD_COUNT = 9 };

typedef struct bp_beam_sweep_point {
    const bp_settings *settings;
    const bp_beam_scenes *scenes;
    const bool *is_enabled; /* one flag per entry of BP_EVALUATED_METHODS */
    bp_beam_score score;    /* template for the output rows, describing the point */
    bp_beam_score_sink sink;
    bp_arena *arena; /* freed after this point */
    const bp_progress *progress;
    size_t index, point_count; /* for progress reports */
} bp_beam_sweep_point;

/* Sends each enabled method's SINR metrics to the sink. */
bp_status bp_score_beams(const bp_beam_sweep_point *point, bp_error *error);

/* Sends the sink the Frobenius distance (the paper's equation 12) of the sample covariance and of the
 * autoencoder's output. */
bp_status bp_score_covariances(const bp_beam_sweep_point *point, bp_error *error);

#endif
