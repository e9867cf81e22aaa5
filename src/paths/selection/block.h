/* An optional block of the signal model: parameters common to all paths of a frame, which multiply their
 * responses. The criterion decides whether a block is active. */
#ifndef BP_PATHS_SELECTION_BLOCK_H
#define BP_PATHS_SELECTION_BLOCK_H

#include "paths/clean/state.h"
#include "paths/residual/factors.h"

typedef struct bp_block_estimate {
    bool is_active;
    double parameter_count; /* q: the real parameters that the data determines */
    double prior_penalty;   /* nats */
    double *values;         /* all zero for a block without effect */
} bp_block_estimate;

typedef struct bp_block {
    bool acts_on_tones;

    /* The size of `values`, or 0 if the block does not apply to this estimator. */
    size_t (*count_values)(const bp_estimator *estimator);

    /* Whether `child` could be what the block, if it is left out, makes of the stronger path `parent`. */
    bool (*could_split)(const bp_clean_state *state, const bp_path_estimate *parent,
                        const bp_path_estimate *child);

    /* Refits `estimate` to the sums of each channel and tone, with the paths fixed. */
    void (*update)(const bp_clean_state *state, const bp_factor_sums *channels, const bp_factor_sums *tones,
                   bp_block_estimate *estimate);

    /* Multiplies `factors` by those of `values`, and records their effects. */
    void (*apply)(const bp_estimator *estimator, const double *values, bp_factors *factors,
                  bp_block_effects *effects);
} bp_block;

extern const bp_block bp_response_block, bp_element_gain_block;

/* Whether two paths' directions on `side`, or their Doppler shifts for BP_TIME, agree within the errors of
 * `child`. */
bool bp_is_same_beam(const bp_clean_state *state, const bp_path_estimate *parent,
                     const bp_path_estimate *child, int axis);

/* bp_is_same_beam on every axis. */
static inline bool bp_is_same_direction(const bp_clean_state *state, const bp_path_estimate *parent,
                                        const bp_path_estimate *child) {
    return bp_is_same_beam(state, parent, child, BP_TX) && bp_is_same_beam(state, parent, child, BP_RX) &&
           bp_is_same_beam(state, parent, child, BP_TIME);
}

#endif
