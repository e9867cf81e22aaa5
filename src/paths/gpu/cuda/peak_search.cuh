/* The interface of a peak search, which sets the next peak of every active frame in a block. */
#pragma once

#include "paths/gpu/cuda/frame.cuh"
#include "paths/gpu/cuda/queue.cuh"

struct peak_search {
    virtual ~peak_search() = default;
    virtual void find_peaks(size_t frame_count, int iteration) = 0;
};
