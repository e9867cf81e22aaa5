/* Loss functions for one sample at a layer of length 1. Each returns `weight` times the loss, and adds the
 * derivative of that to the layer's gradient. A `weight` of 1 / sample_count gives the batch mean. */
#ifndef BP_NN_LOSS_H
#define BP_NN_LOSS_H

#include "nn/pass.h"

/* Cross-entropy: -sum_c target_c log softmax(logits)_c, for a `target` that sums to 1. */
double bp_compute_cross_entropy(bp_pass *pass, int logits, size_t sample, const float *target, float weight);

/* Mean squared error: the mean over channels of e^2, with e = value - target. */
double bp_compute_squared_error(bp_pass *pass, int layer, size_t sample, const float *target, float weight);

/* Huber loss: the mean over channels of e^2 / 2 for |e| <= threshold, continued linearly beyond it. */
double bp_compute_huber_loss(bp_pass *pass, int layer, size_t sample, const float *target, float threshold,
                             float weight);

/* The Huber loss of `count` values, for a subset of a layer's channels. */
float bp_compute_partial_huber_loss(size_t count, const float *values, const float *target, float threshold,
                                    float weight, float *gradient);

#endif
