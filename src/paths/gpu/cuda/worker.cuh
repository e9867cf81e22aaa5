/* Runs the CLEAN loop on one thread's blocks of frames. */
#pragma once

#include "paths/gpu/cuda/beam_search.cuh"
#include "paths/gpu/cuda/gate.cuh"
#include "paths/gpu/cuda/grid.cuh"
#include "paths/gpu/cuda/iteration.cuh"
#include "paths/gpu/cuda/network.cuh"
#include "paths/gpu/cuda/upload.cuh"
#include <memory>

/* 48 KB needs no opt-in. The static shared memory of run_iteration is a few kilobytes. */
static_assert(get_matrix_bytes(BP_GPU_MAX_UNKNOWNS) < 32 << 10,
              "a joint fit must fit in 48 KB of shared memory");

struct bp_cuda_worker {
    command_queue queue;
    frame_uploader uploader;
    block_view block;
    char *records; /* pinned host copies of the block's members */
    int *required_iterations;
    std::unique_ptr<peak_search> search;

    bp_cuda_worker(bp_gpu_session *session, const bp_gpu_job &job, size_t capacity)
        : queue(session), uploader(queue, job.clean.gate, capacity),
          block(create_block(session, job.clean, capacity)),
          records(session->allocate_pinned<char>(capacity * bp_gpu_get_record_size(&job.clean))),
          required_iterations(session->allocate_pinned<int>(1)) {
        if (session->error_message)
            return;
        if (job.grid)
            search = std::make_unique<grid_search>(queue, block, *job.grid, capacity);
        else if (job.network)
            search = std::make_unique<network_search>(queue, block, *job.network, capacity);
        else
            search = std::make_unique<beam_search>(queue, block, capacity);
        queue.wait_for_default_stream();
    }

    void run(const float2 *frames, size_t count) {
        const bp_gpu_clean &clean = block.clean;
        frames = uploader.transform_frames(frames, count);
        queue.launch(initialise_frames, count, block, frames, uploader.spectra);
        for (int iteration = 0; iteration < clean.max_iterations && is_iteration_needed(iteration);
             iteration++) {
            search->find_peaks(count, iteration);
            size_t fitted_count = clean.refines ? bp_min_size(iteration + 1, clean.path_capacity) : 1;
            queue.launch_with_shared(get_matrix_bytes(fitted_count * (int)clean.path_layout.unknown_count),
                                     clean.refines ? run_iteration<true> : run_iteration<false>, count, block,
                                     iteration);
        }
        queue.copy(records, block.records, count * bp_gpu_get_record_size(&clean), cudaMemcpyDeviceToHost);
        queue.synchronise();
    }

  private:
    static void upload_tables(bp_gpu_session *session, bp_gpu_clean &clean) {
        bp_gpu_gate &gate = clean.gate;
        session->upload(gate.rotation, gate.row_count);
        session->upload(gate.tap_weights, gate.row_count);
        session->upload(gate.outside_mask, gate.tone_count);
        session->upload(gate.leakage, gate.tone_count);
        for (bp_gpu_link_side &side : clean.sides) {
            session->upload(side.aperture.planes, 3 * side.aperture.stride);
            session->upload(side.directions, side.beams.count);
            session->upload(side.beams.weights, 2 * side.beams.count * side.beams.stride);
            session->upload(side.beams.shifts, side.beams.count * side.beams.stride);
        }
    }

    static block_view create_block(bp_gpu_session *session, bp_gpu_clean clean, size_t capacity) {
        upload_tables(session, clean);
        size_t size = capacity * clean.gate.channel_count * clean.gate.row_count;
        float2 *taps = session->allocate_device<float2>(size);
        return {clean,
                session->allocate_device<frame_state>(capacity),
                session->allocate_device<char>(capacity * bp_gpu_get_record_size(&clean)),
                taps,
                clean.refines ? session->allocate_device<float2>(size) : taps,
                session->allocate_device<int>(1)};
    }

    /* Whether any frame needs `iteration`. This synchronises, except with a fixed path count and for the
     * first two iterations, which any frame with a path needs. */
    bool is_iteration_needed(int iteration) {
        if (block.clean.exact_count || iteration < 2)
            return true;
        queue.copy(required_iterations, block.required_iterations, 1, cudaMemcpyDeviceToHost);
        queue.synchronise();
        return *required_iterations > iteration;
    }
};
