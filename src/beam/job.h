/* The state of a beam plan, and the interface of its methods. */
#ifndef BP_BEAM_JOB_H
#define BP_BEAM_JOB_H

#include "beam/phases/relaxation.h"
#include "beam/phases/solver.h"
#include "beam/problem/nulls.h"
#include "beam/robust/estimate.h"
#include "beam/shifters/quantiser.h"
#include "core/job.h"
#include <beampath/beam.h>

typedef enum bp_beam_input { BP_BEAM_SNAPSHOTS, BP_BEAM_COVARIANCE, BP_BEAM_NO_DATA } bp_beam_input;

/* Read-only state shared by the workers. */
typedef struct bp_beam_model {
    bp_manifold manifold;
    bp_pattern_mask mask;
    bp_pointing_list looks; /* one for all frames, or one per frame */
    bp_nulls nulls;
    bp_shifter shifter;
    bp_beam_input input;
    size_t frame_size;
    double snapshot_count; /* of each input covariance; NaN if unknown */
    double loading;        /* diagonal loading, relative to the mean element power */
    bool warm_start;
    bool needs_estimate, reports_bound; /* apply even if the method computes no estimate */
    const struct bp_beam_method *method;
    void *method_model; /* owned by the method */
} bp_beam_model;

typedef struct bp_beam_frame {
    const bp_pointing *look;
    bp_sample_covariance sample;
    double complex *excitations; /* output of the method: conj(weights) */
    bp_beam_summary *summary;    /* its metrics are initialised to NaN */
} bp_beam_frame;

typedef struct bp_beam_worker {
    const bp_beam_model *model;
    bp_beam_frame *frames; /* block_frames entries */
    bp_beam_constraints constraints;
    bp_eigendecomposition eigen;
    bp_sinr_objective objective;
    bp_estimator *estimator;
    const bp_estimate *estimate; /* basis of the summary; nullptr until the objective is set */
    bp_null_broadener broadener;
    bp_quantiser *quantiser;
    const uint16_t *state_indices; /* into shifter.states, per element */
    bp_solver solver;
    bp_relaxation *relaxation;            /* for --bound */
    double complex *previous_excitations; /* for --warm-start */
    bool has_previous;
    void *method_state; /* owned by the method */
} bp_beam_worker;

/* A beamforming algorithm. Only `solve` is required. */
typedef struct bp_beam_method {
    size_t block_frames;
    bool is_network;

    /* Validates the completed model, and may allocate model->method_model from plan->arena. */
    bp_status (*create)(bp_beam_model *model, bp_plan *plan, const bp_settings *settings, bp_error *error);

    /* Returns worker->method_state. The caller checks the arena. */
    void *(*create_state)(const bp_beam_worker *worker, bp_arena *arena);

    /* Called before `solve` with the block's usable frames: the first `count` of worker->frames. */
    void (*begin_block)(bp_beam_worker *worker, size_t count);

    /* Writes frame->excitations, with worker->constraints already set for the frame. Returns BP_FRAME_OK or
     * why the frame is unusable. The job then quantises the excitations, checks the mask and reports. */
    bp_outcome (*solve)(bp_beam_worker *worker, bp_beam_frame *frame);

    /* The weights rest on the robust estimate, so its diagnosis sets the frame's status. */
    bool is_diagnosed;
} bp_beam_method;

/* Shared with training: "array" and "carrier"; the taper and the mask; the presets. */
extern const bp_option bp_beam_array_options[], bp_pattern_mask_options[];
extern const bp_preset bp_beam_presets[];

/* Shared with `steer`: patterns and calibration; null depth and width; the shifters. */
extern const bp_option bp_beam_element_options[], bp_null_parameter_options[], bp_beam_shifter_options[];

const bp_beam_method *bp_get_beam_method(const bp_settings *settings);

extern const bp_beam_method bp_robust_method, bp_direct_method, bp_mvdr_method;
extern const bp_beam_method bp_dirr_method, bp_cascade_method, bp_resnet_method;
extern const bp_job bp_beam_job;

/* Sets worker->objective from the sample covariance, plus --loading and --null. */
bp_outcome bp_set_sample_objective(bp_beam_worker *worker, bp_beam_frame *frame);

/* Sets worker->objective from the reconstructed interference-plus-noise covariance instead. */
bp_outcome bp_set_robust_objective(bp_beam_worker *worker, bp_beam_frame *frame);

/* Runs the phase solver on worker->objective, from the previous frame's solution with --warm-start. */
void bp_solve_objective(bp_beam_worker *worker, bp_beam_frame *frame);

#endif
