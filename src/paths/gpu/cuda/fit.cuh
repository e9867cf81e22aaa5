/* Joint Levenberg-Marquardt fit of one frame's paths. The lanes divide the samples and then the entries of
 * the normal equations, and lane 0 solves those with the same code as the host. */
#pragma once

#include "paths/clean/levenberg_marquardt.h"
#include "paths/gpu/cuda/model.cuh"

/* Shared memory is at file scope, so that functions that are not inlined still know its address space. */
struct fit_workspace {
    bp_gpu_path trial[BP_GPU_MAX_PATHS];
    atom atoms[BP_GPU_MAX_PATHS];
    double energies[BP_GPU_MAX_PATHS];
    double predicted_reduction; /* of the cost; negative if there is no step */
};

__shared__ fit_workspace shared_fit;

/* Dynamic shared memory, sized per launch so that fits of few paths keep a high occupancy. It holds the lower
 * triangle of Re [J r]^H [J r], whose last row is the gradient and the cost; the step; and either the
 * Cholesky factor or a tile of [J r] with one sample per lane. */
extern __shared__ double matrices[];

constexpr int tile_pitch = warp_size + 1; /* avoids bank conflicts */

constexpr size_t get_matrix_bytes(size_t size) {
    size_t tile_size = (size + 1) * tile_pitch;
    return sizeof(double) * ((size + 1) * (size + 1) + (tile_size > size * size ? tile_size : size * size));
}

/* Fits `paths`, in shared memory, to a window of `buffer`, from which they have not been subtracted. */
struct fitter {
    const bp_gpu_clean &clean;
    const float2 *buffer;
    row_window window;
    bp_gpu_path *paths;
    int count;

    __device__ int get_size() const { return count * (int)clean.path_layout.unknown_count; }
    __device__ int count_samples() const { return clean.gate.channel_count * window.count; }
    __device__ double &get_normal(int row, int column) const { return matrices[row * get_size() + column]; }
    __device__ double *get_factor() const { return matrices + (get_size() + 1) * (get_size() + 1); }
    __device__ float2 *get_tile(int row) const { return (float2 *)get_factor() + row * tile_pitch; }

    __device__ bp_path_equations get_equations() const {
        return {
            (size_t)count, clean.path_layout.unknown_count, (size_t)get_size(),        matrices,
            get_factor(),  &get_normal(get_size(), 0),      get_factor() - get_size(), shared_fit.energies};
    }

    /* |gain|^2 times the squared norm of the response at the last evaluation. */
    __device__ double compute_energy(const bp_gpu_path *source, int path) const {
        return (bp_square(source[path].gain[0]) + bp_square(source[path].gain[1])) *
               get_normal(path * (int)clean.path_layout.unknown_count,
                          path * (int)clean.path_layout.unknown_count);
    }

    __device__ __noinline__ void set_atoms(const bp_gpu_path *source) const {
        __syncwarp();
        if (get_lane() < count)
            set_atom(clean, source[get_lane()], shared_fit.atoms[get_lane()]);
        __syncwarp();
    }

    /* The buffer's value at `point` minus all paths except `excluded`. */
    __device__ float2 compute_residual(const sample &point, int excluded) const {
        float2 value = buffer[point.get_index(clean.gate)];
        for (int path = 0; path < count; path++)
            if (path != excluded)
                value = value - shared_fit.atoms[path].gain *
                                    compute_response(clean, shared_fit.atoms[path], point).value;
        return value;
    }

    /* Sets the gain of `path` to its least-squares value. */
    __device__ void solve_gain(int path) const {
        set_atoms(paths);
        float2 product = {0, 0};
        float norm = 0;
        FOR_EACH_LANE(index, count_samples()) {
            sample point(clean, window, index);
            float2 unit = compute_response(clean, shared_fit.atoms[path], point).value;
            product = product + conjugate(unit) * compute_residual(point, path);
            norm += abs_squared(unit);
        }
        norm = warp_sum(norm);
        product = {warp_sum(product.x), warp_sum(product.y)};
        if (get_lane() == 0) {
            paths[path].gain[0] = product.x / norm;
            paths[path].gain[1] = product.y / norm;
        }
        __syncwarp();
    }

    /* residual = buffer - sum of the paths, over the whole gate. */
    __device__ void subtract_paths(float2 *residual) const {
        set_atoms(paths);
        FOR_EACH_LANE(index, clean.gate.channel_count * clean.gate.row_count) {
            residual[index] = compute_residual(sample(clean, {0, clean.gate.row_count}, index), -1);
        }
    }

    __device__ void fill_tile(int index) const {
        if (index >= count_samples()) {
            for (int i = 0; i <= get_size(); i++)
                get_tile(i)[get_lane()] = {0, 0};
            return;
        }
        sample point(clean, window, index);
        float2 value = buffer[point.get_index(clean.gate)];
        for (int path = 0; path < count; path++)
            value =
                value - write_derivatives(clean, shared_fit.atoms[path], point,
                                          get_tile(path * (int)clean.path_layout.unknown_count) + get_lane(),
                                          tile_pitch);
        get_tile(get_size())[get_lane()] = value;
    }

    /* Forms the normal equations, and returns the cost. */
    __device__ __noinline__ double form_normal_equations(const bp_gpu_path *source) const {
        set_atoms(source);
        int rows = get_size() + 1;
        for (int first = 0; first < count_samples(); first += warp_size) {
            fill_tile(first + get_lane());
            __syncwarp();
            FOR_EACH_LANE(entry, rows * (rows + 1) / 2) {
                int i = (int)((sqrtf(8.0F * entry + 2) - 1) / 2), j = entry - i * (i + 1) / 2;
                const float2 *a = get_tile(i), *b = get_tile(j);
                float sum = 0;
#pragma unroll
                for (int k = 0; k < warp_size; k++)
                    sum += a[k].x * b[k].x + a[k].y * b[k].y;
                get_normal(i, j) = first ? get_normal(i, j) + sum : sum;
            }
            __syncwarp();
        }
        if (get_lane() < count)
            shared_fit.energies[get_lane()] = compute_energy(source, get_lane());
        __syncwarp();
        return get_normal(get_size(), get_size());
    }

    /* Solves the damped normal equations by Cholesky factorisation. Returns the predicted cost reduction. */
    __device__ __noinline__ double find_step(double damping) const {
        __syncwarp();
        FOR_EACH_LANE(i, get_size()) {
            for (int j = 0; j <= i; j++)
                get_factor()[i * get_size() + j] =
                    j < i ? get_normal(i, j) : bp_damp_diagonal(get_normal(i, i), damping);
        }
        __syncwarp();
        if (get_lane() == 0) {
            const bp_path_equations equations = get_equations();
            shared_fit.predicted_reduction =
                bp_cholesky_factor(get_factor(), get_size()) ? bp_solve_step(&equations) : -1;
        }
        __syncwarp();
        return shared_fit.predicted_reduction;
    }

    /* Sets the trial paths, and returns whether the step was clamped to a search range. */
    __device__ bool set_trial_paths() const {
        int clamp_count = 0;
        if (get_lane() < count) {
            const double *step = get_equations().step + get_lane() * (int)clean.path_layout.unknown_count;
            bp_gpu_path &trial_path = shared_fit.trial[get_lane()] = paths[get_lane()];
            trial_path.gain[0] += step[clean.path_layout.first[BP_UNKNOWN_GAIN]];
            trial_path.gain[1] += step[clean.path_layout.first[BP_UNKNOWN_GAIN] + 1];
            trial_path.tap += step[clean.path_layout.first[BP_UNKNOWN_DELAY]];
#pragma unroll 1
            for (int side = 0; side < 2; side++)
                clamp_count +=
                    !bp_move_direction(&clean.sides[side].space, &trial_path.directions[side],
                                       step + clean.path_layout.first[BP_UNKNOWN_TX_DIRECTION + side]);
        }
        return warp_sum(clamp_count) > 0;
    }

    __device__ void copy_paths(bp_gpu_path *destination, const bp_gpu_path *source) const {
        __syncwarp();
        if (get_lane() < count)
            destination[get_lane()] = source[get_lane()];
        __syncwarp();
    }

    /* Iterates until convergence, or until the cost's lower bound exceeds `cost_limit`. Returns the cost, or
     * NaN if the fit does not converge. */
    __device__ __noinline__ double run_levenberg_marquardt(double min_noise, double cost_limit) const {
        const bp_path_equations equations = get_equations();
        double cost = form_normal_equations(paths), damping = bp_min_damping;
        for (int steps = 0; steps < bp_max_fit_iterations; steps++) {
            double predicted_reduction = find_step(damping),
                   noise = bp_max((cost - predicted_reduction) / count_samples(), min_noise);
            if (!(predicted_reduction >= 0))
                break;
            if (bp_estimate_min_cost(&equations, cost, predicted_reduction) > cost_limit)
                return cost;
            bool was_clamped = set_trial_paths();
            double tolerance = bp_fit_tolerance * noise;
            if (predicted_reduction < tolerance ||
                bp_estimate_step_error(&equations, noise, damping, was_clamped) < tolerance) {
                if (!was_clamped)
                    copy_paths(paths, shared_fit.trial);
                return was_clamped ? cost : cost - predicted_reduction;
            }
            double reduction = cost - form_normal_equations(shared_fit.trial);
            if (reduction > 0) {
                copy_paths(paths, shared_fit.trial);
                cost -= reduction;
                if (reduction < tolerance)
                    return cost;
            } else {
                form_normal_equations(paths);
            }
            damping = bp_update_damping(damping, reduction > 0);
        }
        return NAN;
    }

    /* Re <path, the other paths>, from the gains' block of the normal equations. */
    __device__ double compute_cross_energy(int path) const {
        int stride = (int)clean.path_layout.unknown_count;
        double energy = 0;
        for (int other = 0; other < count; other++) {
            for (int part = 0; part < 4 && other != path; part++) {
                int row = path * stride + part / 2, column = other * stride + part % 2;
                energy += paths[path].gain[part / 2] * paths[other].gain[part % 2] *
                          (row > column ? get_normal(row, column) : get_normal(column, row));
            }
        }
        return energy;
    }

    /* Stores the paths and their covariances. Overwrites the normal equations; false if they are singular. */
    __device__ bool store_estimates(bp_gpu_estimate *estimates) const {
        if (get_lane() < count) {
            estimates[get_lane()].parameters = paths[get_lane()];
            estimates[get_lane()].energy = compute_energy(paths, get_lane());
            estimates[get_lane()].overlap =
                compute_cross_energy(get_lane()) / (estimates[get_lane()].energy + 1e-100);
        }
        if (!(find_step(bp_min_damping) >= 0))
            return false;
        if (get_lane() == 0)
            bp_cholesky_invert_factor(get_factor(), get_size(), matrices);
        __syncwarp();
        FOR_EACH_LANE(row, get_size()) {
            int path = row / (int)clean.path_layout.unknown_count,
                i = row % (int)clean.path_layout.unknown_count;
            for (int j = 0; j <= i; j++)
                estimates[path].covariance[i * (i + 1) / 2 + j] =
                    (float)bp_compute_covariance(matrices, get_size(), row, row - i + j);
        }
        return true;
    }
};
