/* Resolves grating-lobe ambiguity: fits a path from each alias candidate and keeps the best fit. */
#pragma once

#include "paths/gpu/cuda/fit.cuh"

/* Per side, as on the CPU. */
constexpr int max_lobes = 32;

__shared__ bp_gpu_path candidates[BP_GPU_MAX_PATHS];
__shared__ double tried_directions[max_lobes][3];

/* Finds the beam most correlated with tried_directions[0] outside the lobes already tried. */
__device__ inline packed_score find_alias_candidate(const bp_gpu_link_side &side, int tried_count) {
    packed_score best = 0;
    FOR_EACH_LANE(beam, side.beams.count) {
        float2 sum = {0, 0};
        for (int n = 0; n < (int)side.aperture.count; n++)
            sum = sum + conjugate(load_split(side.beams.weights, side.beams.stride, beam, n)) *
                            cis_pi(2 * compute_cycles(side.aperture, n, tried_directions[0]));
        float correlation = abs_squared(sum) / (float)side.aperture.count;
        bool is_candidate = correlation > bp_min_alias_correlation;
        for (int i = 0; i < tried_count && is_candidate; i++)
            is_candidate = !bp_is_in_main_lobe(side.curvature, side.directions[beam].u, tried_directions[i]);
        best = is_candidate ? select_max(best, pack_score(correlation, beam)) : best;
    }
    return warp_max(best);
}

/* Multi-start fit. The best result replaces the initial paths. */
struct multistart_fit {
    fitter fit; /* operates on `candidates` */
    bp_gpu_path *best;
    double min_noise;
    double loss = INFINITY; /* cost plus penalties of the best converged fit */
    double energy = NAN;    /* of path 0 in that fit */

    __device__ multistart_fit(const fitter &start, double noise)
        : fit(start), best(start.paths), min_noise(noise) {
        fit.paths = candidates;
        fit.copy_paths(candidates, best);
    }

    /* Initialises the gain of candidate `path` by least squares, fits all candidates, and updates the best
     * fit. */
    __device__ __noinline__ void fit_candidates(int path) {
        fit.solve_gain(path);
        double new_loss = fit.run_levenberg_marquardt(min_noise, loss);
        for (int i = 0; i < 2 * fit.count; i++)
            new_loss += fit.compute_energy(candidates, i / 2) *
                        bp_compute_direction_penalty(&fit.clean.sides[i % 2].space,
                                                     &candidates[i / 2].directions[i % 2]);
        if (new_loss < loss) {
            loss = new_loss;
            energy = fit.compute_energy(candidates, 0);
            fit.copy_paths(best, candidates);
        }
        __syncwarp();
    }

    __device__ __noinline__ void try_aliases(int path) {
        for (int side = 0; side < 2 && loss < INFINITY; side++) {
            const bp_gpu_link_side &array = fit.clean.sides[side];
            const bp_direction *latest = &best[path].directions[side];
            for (int count = 1; count < max_lobes; count++) {
                if (get_lane() < 3)
                    tried_directions[count - 1][get_lane()] = latest->u[get_lane()];
                __syncwarp();
                packed_score candidate = find_alias_candidate(array, count);
                fit.copy_paths(candidates, best);
                if (!candidate)
                    break;
                latest = &array.directions[unpack_index(candidate)];
                if (get_lane() == 0)
                    candidates[path].directions[side] = *latest;
                fit_candidates(path);
            }
        }
    }
};
