#include "nn/optimiser.h"

#include "core/numeric.h"
#include <lapacke.h>
#include <string.h>

/* Decay rates of the first and second moments, as published for each method. */
static const float beta1_values[] = {[BP_ADAM] = 0.9F, [BP_SOAP] = 0.95F};
static const float beta2_values[] = {[BP_ADAM] = 0.999F, [BP_SOAP] = 0.99F};
/* These rates bound a normalised step by max_step. It is enforced, because a change of basis can rotate the
 * first moment into a direction whose second moment is still 0. */
static const float max_step[] = {[BP_ADAM] = 7.3F, [BP_SOAP] = 1.7F};
constexpr float covariance_decay = 0.97F;
constexpr float statistics_decay = 0.95F;

constexpr size_t max_basis_size = 400;    /* preconditioning a longer dimension costs more than it gains */
constexpr size_t covariance_interval = 4; /* in steps; the covariances change slowly */
constexpr size_t basis_interval = 64; /* in steps; an eigendecomposition costs about 20 steps of its layer */

static size_t pad_to_lanes(size_t count) { return bp_round_up(count, BP_MAX_LANES); }

static size_t count_trainable_rows(const bp_layer *layer) {
    return layer->kind == BP_LAYER_BATCH_NORM ? BP_NORM_MEAN : layer->row_count;
}

/* Reserves `count` floats of `state`. While `state` is nullptr, this only accumulates state_size. */
static float *reserve_state(bp_optimiser *optimiser, size_t count) {
    optimiser->state_size += count;
    return optimiser->state ? optimiser->state + optimiser->state_size - count : nullptr;
}

static bp_eigenbasis reserve_basis(bp_optimiser *optimiser, size_t size) {
    if (size > max_basis_size)
        return (bp_eigenbasis){};
    size_t count = size * pad_to_lanes(size);
    /* ssyevd requires 1 + 6n + 2n^2 floats and 3 + 5n integers, after the n eigenvalues. */
    optimiser->scratch_size = bp_max_size(optimiser->scratch_size, 2 * count + 12 * size + 4);
    bp_eigenbasis basis = {.size = size};
    basis.covariance = reserve_state(optimiser, count);
    basis.vectors = reserve_state(optimiser, count);
    basis.transposed = reserve_state(optimiser, count);
    return basis;
}

static void assign_state_layout(bp_optimiser *optimiser, const bp_pass *pass) {
    optimiser->state_size = 0;
    for (int i = pass->first_trainable_layer; i < pass->graph->count; i++) {
        const bp_layer *layer = &pass->graph->layers[i];
        bp_layer_state *state = &optimiser->layers[i];
        if (!pass->live[i] || !layer->row_count)
            continue;
        size_t row_count = count_trainable_rows(layer);
        state->first_moment = reserve_state(optimiser, row_count * layer->pitch);
        state->second_moment = reserve_state(optimiser, row_count * layer->pitch);
        optimiser->scratch_size =
            bp_max_size(optimiser->scratch_size, 3 * pad_to_lanes(row_count) * layer->pitch);
        if (optimiser->kind == BP_SOAP && layer->kind == BP_LAYER_LINEAR) {
            state->rows = reserve_basis(optimiser, row_count);
            state->columns = reserve_basis(optimiser, layer->channels);
        }
    }
}

void bp_optimiser_create(bp_optimiser *optimiser, bp_optimiser_kind kind, const bp_pass *pass,
                         bp_arena *arena) {
    *optimiser = (bp_optimiser){.graph = pass->graph,
                                .gemm = pass->gemm,
                                .kernels = bp_adam_kernels_for(bp_get_best_isa()),
                                .kind = kind};
    assign_state_layout(optimiser, pass);
    optimiser->state = BP_NEW(arena, float, optimiser->state_size);
    assign_state_layout(optimiser, pass);
}

/* out = left (row_count x depth) right (depth x column_count), with padded rows. */
static void multiply_matrices(const bp_optimiser *optimiser, const float *left, const float *right,
                              float *out, size_t row_count, size_t depth, size_t column_count) {
    optimiser->gemm->multiply(&(bp_gemm_operands){row_count, depth, pad_to_lanes(column_count), left,
                                                  pad_to_lanes(depth), 1, right, .out = out});
}

/* covariance = covariance_decay covariance + factor factor^T, with `factor` of size x depth. */
static void update_covariance(const bp_optimiser *optimiser, const bp_eigenbasis *basis, const float *factor,
                              const float *transposed, size_t depth) {
    size_t size = basis->size, pitch = pad_to_lanes(size);
    optimiser->kernels->scale_and_add(basis->covariance, covariance_decay, basis->covariance, 0,
                                      size * pitch);
    optimiser->gemm->multiply(&(bp_gemm_operands){size, depth, pitch, factor, pad_to_lanes(depth), 1,
                                                  transposed, .addend = basis->covariance,
                                                  .out = basis->covariance});
}

/* Eigenvectors are sorted by eigenvalue, so each second moment keeps a direction of similar variance. */
static void update_eigenvectors(const bp_optimiser *optimiser, const bp_eigenbasis *basis, float *scratch) {
    lapack_int size = (lapack_int)basis->size, pitch = (lapack_int)pad_to_lanes(basis->size);
    lapack_int work_size = 1 + 6 * size + 2 * size * size;
    memcpy(basis->transposed, basis->covariance, basis->size * (size_t)pitch * sizeof(float));
    if (LAPACKE_ssyevd_work(LAPACK_COL_MAJOR, 'V', 'L', size, basis->transposed, pitch, scratch,
                            scratch + size, work_size, (lapack_int *)(scratch + size + work_size),
                            3 + 5 * size) == 0)
        optimiser->gemm->transpose(basis->transposed, basis->size, basis->size, basis->vectors);
    else
        optimiser->gemm->transpose(basis->vectors, basis->size, basis->size, basis->transposed);
}

/* Updates the covariances and eigenbases. During the warm-up, the bases are updated at powers of 2. */
static void update_preconditioner(const bp_optimiser *optimiser, const bp_layer *layer,
                                  const bp_layer_state *state, const float *gradient, size_t step,
                                  float *scratch) {
    bool is_warmup = step < basis_interval;
    if (!is_warmup && step % covariance_interval)
        return;
    optimiser->gemm->transpose(gradient, layer->row_count, layer->channels, scratch);
    if (state->rows.size)
        update_covariance(optimiser, &state->rows, gradient, scratch, layer->channels);
    if (state->columns.size)
        update_covariance(optimiser, &state->columns, scratch, gradient, layer->row_count);
    if (is_warmup ? step & (step - 1) : step % basis_interval)
        return;
    if (state->rows.size)
        update_eigenvectors(optimiser, &state->rows, scratch);
    if (state->columns.size)
        update_eigenvectors(optimiser, &state->columns, scratch);
}

/* out = left in right, where a null `left` or `right` is the identity. `in` may alias `out`. */
static void change_basis(const bp_optimiser *optimiser, const bp_layer *layer, const float *left,
                         const float *in, const float *right, float *out, float *temporary) {
    size_t row_count = layer->row_count, byte_count = row_count * layer->pitch * sizeof(float);
    if (left)
        multiply_matrices(optimiser, left, in, temporary, row_count, row_count, layer->channels);
    else
        memcpy(temporary, in, byte_count);
    if (right)
        multiply_matrices(optimiser, temporary, right, out, row_count, layer->channels, layer->channels);
    else
        memcpy(out, temporary, byte_count);
}

void bp_optimiser_update(const bp_optimiser *optimiser, int index, const bp_optimiser_step *update,
                         float *scratch) {
    const bp_layer *layer = &optimiser->graph->layers[index];
    const bp_layer_state *state = &optimiser->layers[index];
    const bp_adam_kernels *kernels = optimiser->kernels;
    const float *gradient = update->gradient + layer->offset;
    float *parameters = update->parameters + layer->offset;
    size_t count = count_trainable_rows(layer) * layer->pitch;
    float beta1 = beta1_values[optimiser->kind], beta2 = beta2_values[optimiser->kind];
    float *step = scratch, *rotated_gradient = scratch + count, *temporary = rotated_gradient + count;

    kernels->scale_and_add(state->first_moment, beta1, gradient, 1 - beta1, count);
    if (state->rows.size || state->columns.size) {
        update_preconditioner(optimiser, layer, state, gradient, update->step, scratch);
        change_basis(optimiser, layer, state->rows.transposed, gradient, state->columns.vectors,
                     rotated_gradient, temporary);
        change_basis(optimiser, layer, state->rows.transposed, state->first_moment, state->columns.vectors,
                     step, temporary);
        kernels->compute_step(step, step, rotated_gradient, state->second_moment, beta2,
                              max_step[optimiser->kind], count);
        change_basis(optimiser, layer, state->rows.vectors, step, state->columns.transposed, step, temporary);
    } else {
        kernels->compute_step(step, state->first_moment, gradient, state->second_moment, beta2,
                              max_step[optimiser->kind], count);
    }
    float step_count = (float)update->step + 1,
          bias_correction = sqrtf(1 - powf(beta2, step_count)) / (1 - powf(beta1, step_count));
    float weight_decay = layer->kind == BP_LAYER_LINEAR ? update->weight_decay : 0;
    kernels->scale_and_add(parameters, 1 - update->learning_rate * weight_decay, step,
                           -update->learning_rate * bias_correction, count);
    if (layer->kind == BP_LAYER_BATCH_NORM) {
        float decay = fminf(statistics_decay, 1 - 1 / step_count);
        kernels->scale_and_add(parameters + count, decay, gradient + count, 1 - decay, count);
    }
}
