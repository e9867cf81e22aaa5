/* The peak search of --method grid: branch and bound, factored as in search/grid. cuBLAS forms X for every
 * distance. A warp takes one distance of one frame: first the coarse directions, and then all directions
 * unless their bound prunes it. */
#pragma once

#include "paths/gpu/cuda/model.cuh"
#include "paths/gpu/cuda/peak_search.cuh"

/* Keeps rounding in a bound from pruning the maximum, so that the result is independent of warp order. */
constexpr float bound_margin = 1.0001F;

__device__ inline bool can_exceed(float bound, packed_score best) {
    return bound * bound_margin > unpack_score(best);
}

struct grid_view {
    bp_gpu_grid tables;
    float2 *tones;        /* the residuals: (frame, channel, tone) */
    float2 *x;            /* (frame, channel, distance, node) */
    float *bounds;        /* (frame, distance): upper bounds on the scores */
    packed_score *maxima; /* per frame, indexed by (distance, departure, arrival) */
};

/* (node, rx) for one direction of departure. */
__shared__ float2 steered[BP_GPU_MAX_GRID_DEPTH];

/* One frame's X at one distance. */
class grid_plane {
    const bp_gpu_grid &tables;
    int tx_count, rx_count;
    size_t channel_step;
    unsigned distance;
    const float2 *x;
    float &bound;
    packed_score *maximum;

    __device__ float compute_norm_bound() const {
        float power = 0;
        FOR_EACH_LANE(i, tx_count * rx_count * tables.node_count) {
            power += abs_squared(x[i / tables.node_count * channel_step + i % tables.node_count]);
        }
        return warp_sum(power) * tables.tx_norm;
    }

    /* Fills `steered`, and returns its energy, which bounds the scores for `departure`. */
    __device__ float apply_tx_steering(const bp_gpu_direction_set &direction_set, unsigned departure) const {
        float power = 0;
        FOR_EACH_LANE(i, tables.node_count * rx_count) {
            int node = i / rx_count;
            float2 sum = {0, 0};
            for (int tx = 0; tx < tx_count; tx++)
                sum = sum + load_split(direction_set.steering[0], direction_set.strides[0],
                                       node * tx_count + tx, departure) *
                                x[(tx * rx_count + i % rx_count) * channel_step + node];
            power += abs_squared(steered[i] = sum);
        }
        return warp_sum(power);
    }

    __device__ packed_score find_best_arrival(const bp_gpu_direction_set &direction_set, unsigned row) const {
        unsigned arrivals = (unsigned)direction_set.counts[1];
        packed_score best = 0;
        FOR_EACH_LANE(arrival, arrivals) {
            float2 sum = {0, 0};
            for (int i = 0; i < tables.node_count * rx_count; i++)
                sum = sum + load_split(direction_set.steering[1], direction_set.strides[1], i, arrival) *
                                steered[i];
            best = select_max(best, pack_score(abs_squared(sum), row * arrivals + arrival));
        }
        return warp_max(best);
    }

    /* Atomically merges `candidate` into the frame's maximum, and returns the result. */
    __device__ packed_score update_maximum(packed_score candidate) const {
        return warp_max<packed_score>(get_lane() == 0 ? select_max(candidate, atomicMax(maximum, candidate))
                                                      : 0);
    }

  public:
    __device__ grid_plane(const bp_gpu_clean &clean, const grid_view &grid, size_t frame,
                          unsigned distance_index)
        : tables(grid.tables), tx_count((int)clean.sides[0].aperture.count),
          rx_count((int)clean.sides[1].aperture.count),
          channel_step(tables.parameter_grid.distance_m.count * tables.node_count), distance(distance_index),
          x(grid.x + frame * tx_count * rx_count * channel_step + distance_index * tables.node_count),
          bound(grid.bounds[frame * tables.parameter_grid.distance_m.count + distance_index]),
          maximum(grid.maxima + frame) {}

    /* Sets `bound` from the coarse directions. Their best score is merged slightly reduced and without an
     * index, so that the full search, which finds it again, replaces it. */
    __device__ void compute_bound() const {
        const bp_gpu_direction_set &coarse = tables.coarse;
        packed_score best = update_maximum(0);
        float norm = compute_norm_bound(), error = coarse.error * sqrtf(norm), highest = 0;
        auto bound_score = [&](float score) { return (float)bp_square(coarse.gain * sqrtf(score) + error); };
        for (unsigned departure = 0; departure < coarse.counts[0] && can_exceed(norm, best); departure++)
            if (can_exceed(bound_score(apply_tx_steering(coarse, departure)), best)) {
                highest = select_max(highest, unpack_score(find_best_arrival(coarse, 0)));
                best = update_maximum(pack_score(highest / bound_margin, UINT32_MAX));
            }
        if (get_lane() == 0)
            bound = fminf(norm, bound_score(highest));
    }

    __device__ void search() const {
        unsigned departures = (unsigned)tables.fine.counts[0];
        packed_score best = update_maximum(0);
        for (unsigned departure = 0; departure < departures && can_exceed(bound, best); departure++)
            if (can_exceed(apply_tx_steering(tables.fine, departure), best))
                best = update_maximum(find_best_arrival(tables.fine, distance * departures + departure));
    }
};

__global__ void __launch_bounds__(warp_size)
    write_residual_tones(const __grid_constant__ block_view block, const __grid_constant__ grid_view grid) {
    const frame_view frame(block, blockIdx.x);
    int tones = frame.gate.tone_count, size = frame.gate.channel_count * tones;
    if (!frame.state.is_active)
        return;
    FOR_EACH_LANE(i, size)
    grid.tones[(size_t)blockIdx.x * size + i] = compute_residual_tone(frame, i / tones, i % tones);
    if (get_lane() == 0)
        grid.maxima[blockIdx.x] = 0;
}

/* Bounds the distance with the most power first, so that most other distances are pruned at once. */
__global__ void __launch_bounds__(warp_size)
    bound_strongest_plane(const __grid_constant__ block_view block, const __grid_constant__ grid_view grid) {
    const frame_view frame(block, blockIdx.x);
    const bp_gpu_parameter_grid &parameter_grid = grid.tables.parameter_grid;
    if (!frame.state.is_active)
        return;
    packed_score highest = 0;
    FOR_EACH_LANE(distance, parameter_grid.distance_m.count) {
        int row = frame.find_nearest_row(bp_get_axis_value(&parameter_grid.distance_m, distance) /
                                         parameter_grid.tap_m);
        highest = select_max(highest, pack_score(frame.profile[row], distance));
    }
    highest = warp_max(highest);
    grid_plane(block.clean, grid, blockIdx.x, highest ? unpack_index(highest) : 0).compute_bound();
}

/* One warp per (distance, frame). */
template <bool is_bounding>
__global__ void __launch_bounds__(warp_size)
    visit_planes(const __grid_constant__ block_view block, const __grid_constant__ grid_view grid,
                 unsigned frame_count) {
    if (!block.states[blockIdx.x % frame_count].is_active)
        return;
    const grid_plane plane(block.clean, grid, blockIdx.x % frame_count, blockIdx.x / frame_count);
    if (is_bounding)
        plane.compute_bound();
    else
        plane.search();
}

__global__ void __launch_bounds__(warp_size)
    set_grid_peaks(const __grid_constant__ block_view block, const __grid_constant__ grid_view grid) {
    const frame_view frame(block, blockIdx.x);
    if (get_lane() != 0 || !frame.state.is_active)
        return;
    size_t departures = grid.tables.fine.counts[0], arrivals = grid.tables.fine.counts[1];
    size_t point = unpack_index(grid.maxima[blockIdx.x]);
    frame.state.peak_energy = 0;
    if (grid.maxima[blockIdx.x])
        set_grid_peak(frame, grid.tables.parameter_grid, point / arrivals / departures,
                      point / arrivals % departures, point % arrivals);
}

class grid_search : public peak_search {
    graph_set search;

  public:
    grid_search(command_queue &queue, const block_view &block, const bp_gpu_grid &tables, size_t capacity)
        : search(queue) {
        bp_gpu_session *session = queue.session;
        size_t distances = tables.parameter_grid.distance_m.count, columns = distances * tables.node_count;
        size_t channels = block.clean.gate.channel_count, tones = block.clean.gate.tone_count;
        grid_view grid = {tables, session->allocate_device<float2>(capacity * channels * tones),
                          session->allocate_device<float2>(capacity * channels * columns),
                          session->allocate_device<float>(capacity * distances),
                          session->allocate_device<packed_score>(capacity)};
        session->upload(grid.tables.delays, tones * columns);
        for (bp_gpu_direction_set *direction_set : {&grid.tables.coarse, &grid.tables.fine})
            for (int side = 0; side < 2; side++)
                session->upload(direction_set->steering[side], 2 * block.clean.sides[side].aperture.count *
                                                                   tables.node_count *
                                                                   direction_set->strides[side]);
        search.capture_graphs(capacity, [&](size_t count) {
            queue.launch(write_residual_tones, count, block, grid);
            /* cuBLAS is column-major, so X = tones delays is computed as its transpose. */
            const float2 one = {1, 0}, zero = {0, 0};
            CHECK(session, cublasCgemm, session->blas, CUBLAS_OP_N, CUBLAS_OP_N, (int)columns,
                  (int)(count * channels), (int)tones, &one, (const float2 *)grid.tables.delays, (int)columns,
                  grid.tones, (int)tones, &zero, grid.x, (int)columns);
            queue.launch(bound_strongest_plane, count, block, grid);
            queue.launch(visit_planes<true>, count * distances, block, grid, (unsigned)count);
            queue.launch(visit_planes<false>, count * distances, block, grid, (unsigned)count);
            queue.launch(set_grid_peaks, count, block, grid);
        });
    }

    void find_peaks(size_t frame_count, int) override { search.launch_graph(frame_count); }
};
