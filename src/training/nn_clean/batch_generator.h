/* Batch generator and loss for the path networks: Algorithm 1 of "Neural Network-Assisted CLEAN for Channel
 * Modeling in Low-SNR Regimes". Channels are synthesised directly into the CLEAN loop's residuals, so the
 * training inputs have the same distribution as those at inference. */
#ifndef BP_TRAINING_NN_CLEAN_BATCH_GENERATOR_H
#define BP_TRAINING_NN_CLEAN_BATCH_GENERATOR_H

#include "nn/trainer.h"
#include "paths/search/learned/network.h"

/* Training phases. */
enum { BP_DOMINANT, BP_TEACHER_FORCED, BP_AUTOREGRESSIVE, BP_PHASE_COUNT };

constexpr size_t bp_path_shard_size = 128;

/* Forward passes per channel in `phase`. */
static inline size_t bp_count_phase_iterations(size_t phase) {
    return phase == BP_DOMINANT ? 1 : bp_trained_path_count;
}

typedef struct bp_path_task {
    bp_arena arena;
    bp_estimator estimator;
    bp_path_network network;
    double snr_db[2];
    bool is_off_grid;
    float *noise_pool, *sample_mask; /* pre-drawn unit-power noise; 0 for padding, otherwise 1 */
    size_t buffer_size;
    struct bp_path_task_worker *workers;
} bp_path_task;

/* `task` must be zero-initialised. The caller frees `task->arena`, even on failure. */
bp_status bp_path_task_create(bp_path_task *task, const char *network_name, const bp_settings *settings,
                              size_t worker_count, bp_error *error);

/* The run_shard callback of every phase; `context` is the bp_path_task. */
double bp_run_path_shard(void *context, bp_shard *shard);

#endif
