#include "nn/loss.h"

#include <math.h>

double bp_compute_cross_entropy(bp_pass *pass, int logits, size_t sample, const float *target, float weight) {
    size_t count = pass->graph->layers[logits].channels;
    const float *values = bp_pass_get_values(pass, logits, sample);
    float *gradient = bp_pass_get_gradient(pass, logits, sample), *probability = pass->windows;
    float log_sum = pass->kernels->softmax(values, count, probability), loss = 0;
#pragma omp simd reduction(+ : loss)
    for (size_t c = 0; c < count; c++) {
        loss += target[c] * (log_sum - values[c]);
        gradient[c] += weight * (probability[c] - target[c]);
    }
    return weight * loss;
}

float bp_compute_partial_huber_loss(size_t count, const float *values, const float *target, float threshold,
                                    float weight, float *gradient) {
    float loss = 0;
    weight /= (float)count;
#pragma omp simd reduction(+ : loss)
    for (size_t c = 0; c < count; c++) {
        float residual = values[c] - target[c];
        float derivative = residual > threshold ? threshold : residual < -threshold ? -threshold : residual;
        loss += derivative * (residual - derivative / 2);
        gradient[c] += weight * derivative;
    }
    return weight * loss;
}

double bp_compute_huber_loss(bp_pass *pass, int layer, size_t sample, const float *target, float threshold,
                             float weight) {
    return bp_compute_partial_huber_loss(pass->graph->layers[layer].channels,
                                         bp_pass_get_values(pass, layer, sample), target, threshold, weight,
                                         bp_pass_get_gradient(pass, layer, sample));
}

double bp_compute_squared_error(bp_pass *pass, int layer, size_t sample, const float *target, float weight) {
    return bp_compute_huber_loss(pass, layer, sample, target, INFINITY, 2 * weight);
}
