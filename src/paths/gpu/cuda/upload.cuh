/* Uploads a block of frames from any kind of memory, and transforms it with cuFFT. */
#pragma once

#include "paths/gpu/cuda/queue.cuh"
#include <cufft.h>

class frame_uploader {
    /* Pageable frames are double-buffered through pinned memory, so that filling overlaps transfer. This size
     * fits in a CPU cache and still saturates the bus. */
    static constexpr size_t chunk_bytes = 2 << 20;

    struct staging_buffer {
        float2 *values;
        cudaEvent_t sent;
    };

    struct transform {
        size_t frame_count;
        cufftHandle plan;
    };

    command_queue &queue;
    bp_gpu_session *session;
    size_t frame_size, chunk_frames;
    staging_buffer staging[2] = {};
    std::vector<transform> transforms; /* largest first */
    float2 *tones;

    /* Returns cudaMemoryTypeDevice after an error, which keeps the host from dereferencing `frames`. */
    cudaMemoryType get_memory_type(const void *frames) {
        cudaPointerAttributes attributes = {};
        if (!CHECK(session, cudaPointerGetAttributes, &attributes, frames))
            return cudaMemoryTypeDevice;
        if (attributes.type == cudaMemoryTypeDevice && attributes.device != session->device)
            session->set_error("the frames",
                               "they are not on the device that was current when the plan was created");
        return attributes.type;
    }

    void upload_pageable(const float2 *frames, size_t count) {
        for (size_t done = 0, chunk = 0; done < count; done += chunk_frames, chunk++) {
            const staging_buffer &next = staging[chunk % 2];
            size_t size = bp_min_size(chunk_frames, count - done) * frame_size;
            if (!CHECK(session, cudaEventSynchronize, next.sent))
                return;
            memcpy(next.values, frames + done * frame_size, size * sizeof *frames);
            queue.copy(tones + done * frame_size, next.values, size, cudaMemcpyHostToDevice);
            CHECK(session, cudaEventRecord, next.sent, queue.stream);
        }
    }

  public:
    float2 *spectra;

    frame_uploader(command_queue &stream, const bp_gpu_gate &gate, size_t capacity)
        : queue(stream), session(queue.session), frame_size((size_t)gate.channel_count * gate.tone_count),
          chunk_frames(bp_min_size(bp_max_size(chunk_bytes / (frame_size * sizeof(float2)), 1), capacity)),
          tones(session->allocate_device<float2>(capacity * frame_size)),
          spectra(session->allocate_device<float2>(capacity * frame_size)) {
        for (staging_buffer &entry : staging) {
            entry.values = session->allocate_pinned<float2>(chunk_frames * frame_size);
            if (CHECK(session, cudaEventCreateWithFlags, &entry.sent, cudaEventDisableTiming))
                session->cleanups.push_back([created = entry.sent] { cudaEventDestroy(created); });
        }
        for (size_t count : list_frame_counts(capacity)) {
            cufftHandle plan = 0;
            if (!CHECK(session, cufftPlan1d, &plan, gate.tone_count, CUFFT_C2C,
                       (int)count * gate.channel_count))
                return;
            session->cleanups.push_back([=] { cufftDestroy(plan); });
            CHECK(session, cufftSetStream, plan, queue.stream);
            transforms.push_back({count, plan});
        }
    }

    /* Fills `spectra`, and returns a device-readable pointer to the frames. */
    const float2 *transform_frames(const float2 *frames, size_t count) {
        cudaMemoryType type = get_memory_type(frames);
        if (type == cudaMemoryTypeUnregistered)
            upload_pageable(frames, count);
        else
            queue.wait_for_default_stream();
        if (type == cudaMemoryTypeHost)
            queue.copy(tones, frames, count * frame_size, cudaMemcpyHostToDevice);
        if (type == cudaMemoryTypeUnregistered || type == cudaMemoryTypeHost)
            frames = tones;
        size_t done = 0;
        /* An out-of-place complex-to-complex cuFFT does not modify its input. */
        for (const transform &entry : transforms)
            for (; done + entry.frame_count <= count; done += entry.frame_count)
                CHECK(session, cufftExecC2C, entry.plan, const_cast<float2 *>(frames) + done * frame_size,
                      spectra + done * frame_size, CUFFT_INVERSE);
        return frames;
    }

    const float2 *fetch_frame(const float2 *frame) {
        cudaMemoryType type = get_memory_type(frame);
        if (type == cudaMemoryTypeUnregistered || type == cudaMemoryTypeHost)
            return frame;
        queue.copy(staging[0].values, frame, frame_size, cudaMemcpyDefault);
        queue.synchronise();
        return staging[0].values;
    }
};
