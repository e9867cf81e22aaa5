/* One CLEAN iteration after the peak search: fits the peak, and either subtracts it or deactivates the frame.
 * The decision is the forward step of criterion.h; the host applies the backward step and the fast exit. */
#pragma once

#include "paths/gpu/cuda/aliases.cuh"
#include "paths/gpu/cuda/noise.cuh"

/* Paths further apart than this plus the squint cannot have biased each other's choice of alias. */
constexpr double alias_coupling_taps = 1.5;

/* A change in cost below this fraction of a frame's energy may be rounding error. */
constexpr double min_noise_fraction = 1e-12;

/* Warps per multiprocessor: enough to hide latency, and few enough to avoid register spills. */
constexpr int warps_per_multiprocessor = 16;

/* The frame's paths, followed by the new peak. */
__shared__ bp_gpu_path frame_paths[BP_GPU_MAX_PATHS + 1];

/* b.tap - a.tap, wrapped to half a period. */
__device__ inline double wrap_delay_difference(const bp_gpu_gate &gate, const bp_gpu_path &a,
                                               const bp_gpu_path &b) {
    double difference = b.tap - a.tap;
    return difference - gate.tone_count * rint(difference / gate.tone_count);
}

/* Upper bound on the squared correlation of two paths and their derivatives, as on the CPU. */
__device__ inline double compute_coupling(const bp_gpu_clean &clean, const bp_gpu_path &a,
                                          const bp_gpu_path &b) {
    double coupling = 1, side_phases = 0;
    for (int side = 0; side < 2; side++) {
        const bp_gpu_link_side &array = clean.sides[side];
        double change[3], weight = 1.0 / (double)array.aperture.count;
        for (int i = 0; i < 3; i++)
            change[i] = b.directions[side].u[i] - a.directions[side].u[i];
        float2 sum = {0, 0}, moment = {0, 0};
        for (int n = 0; n < (int)array.aperture.count; n++) {
            float cycles = compute_cycles(array.aperture, n, change);
            sum = sum + cis_pi(2 * cycles);
            moment = moment + 2 * bp_pi * cycles * cis_pi(2 * cycles);
        }
        double phase = bp_compute_mean_square_phase(array.curvature, change);
        coupling *= bp_bound_correlation(abs_squared(sum) * weight * weight,
                                         abs_squared(moment) * weight * weight, phase, weight);
        side_phases += phase;
    }
    double phase = clean.delay_curvature *
                   bp_square(bp_compute_min_tap_separation(wrap_delay_difference(clean.gate, a, b),
                                                           side_phases, clean.taps_per_wavelength));
    return coupling * bp_bound_correlation(bp_compute_delay_envelope(phase), 0, phase, 0);
}

/* Bound on the energy that the grid mismatch of `count` subtracted paths can leak into the peak. */
__device__ inline double compute_grid_leakage(const frame_view &frame, int count) {
    double leakage = 0;
    if (get_lane() < count)
        leakage = frame.estimates[get_lane()].energy *
                  compute_coupling(frame.clean, frame_paths[get_lane()], frame_paths[count]);
    return frame.clean.leakage_fraction * warp_sum(leakage);
}

/* Returns the path's energy, or NaN if no fit converges. */
template <bool refines> __device__ double fit_single_path(const fitter &single, double min_noise) {
    if (!refines) {
        single.solve_gain(0);
        single.form_normal_equations(single.paths);
        return shared_fit.energies[0];
    }
    multistart_fit fits(single, min_noise);
    fits.fit_candidates(0);
    fits.try_aliases(0);
    return fits.energy;
}

/* Joint fit; false if it does not converge. Two paths that were first fitted as one may have chosen the wrong
 * aliases, so those near the last path repeat their alias search. */
__device__ inline bool refit_jointly(const fitter &joint, double min_noise) {
    const bp_gpu_clean &clean = joint.clean;
    int last = joint.count - 1;
    unsigned neighbour_mask = 0;
    /* The mean over the elements: half the largest shift, which is in half taps. */
    double squint = (double)bp_gpu_get_window_margin(&clean) / 4;
    for (int path = 0; path < last; path++)
        if (fabs(wrap_delay_difference(clean.gate, joint.paths[path], joint.paths[last])) <
            alias_coupling_taps + squint)
            neighbour_mask |= 1U << path | 1U << last;
    if (neighbour_mask) {
        multistart_fit fits(joint, min_noise);
        fits.fit_candidates(last);
        for (int path = last; path >= 0; path--)
            if (neighbour_mask >> path & 1)
                fits.try_aliases(path);
    }
    return joint.run_levenberg_marquardt(min_noise, INFINITY) < INFINITY;
}

/* Stores the path fitted by `single` as estimate `index`, and updates the residual. False if a fit fails. */
template <bool refines>
__device__ bool accept_path(const frame_view &frame, const fitter &single, int index, double min_noise) {
    const fitter joint = {frame.clean, frame.taps, {0, frame.gate.row_count}, frame_paths, index + 1};
    const fitter &fit = refines ? joint : single;

    if ((refines && !refit_jointly(joint, min_noise)) ||
        !fit.store_estimates(frame.estimates + (refines ? 0 : index)))
        return false;
    fit.subtract_paths(frame.residual);
    update_residual_statistics(frame, index + 1);
    if (get_lane() == 0)
        frame.record.path_count = index + 1;
    return true;
}

/* Every active frame has exactly `iteration` paths on entry. */
template <bool refines>
__global__ void __launch_bounds__(warp_size, warps_per_multiprocessor)
    run_iteration(const __grid_constant__ block_view block, int iteration) {
    const frame_view frame(block, blockIdx.x);
    const bp_gpu_clean &clean = block.clean;
    if (!frame.state.is_active)
        return;
    if (get_lane() <= iteration)
        frame_paths[get_lane()] =
            get_lane() < iteration ? frame.estimates[get_lane()].parameters : frame.state.peak;
    __syncwarp();
    const fitter single = {clean, frame.residual,
                           frame.get_window(frame.state.peak.tap, clean.fit_half_width),
                           frame_paths + iteration, 1};
    double min_noise = min_noise_fraction * frame.record.gate_energy;
    bp_criterion criterion = clean.criterion;
    criterion.min_energy *= frame.record.gate_energy + frame.record.outside_energy;
    double threshold = bp_compute_addition_threshold(&criterion, iteration,
                                                     clean.exact_count ? 0 : frame.state.range_energy);
    double residual_reduction = bp_max_coarse_loss * frame.state.peak_energy;
    if (residual_reduction > threshold)
        residual_reduction = fit_single_path<refines>(single, min_noise);
    if (!refines && !clean.exact_count)
        threshold = bp_max(threshold, compute_grid_leakage(frame, iteration));

    bool is_accepted = residual_reduction > threshold && iteration < clean.path_capacity;
    bool is_valid =
        is_accepted ? accept_path<refines>(frame, single, iteration, min_noise) : residual_reduction >= 0;
    bool is_active = is_valid && is_accepted && iteration + 1 < clean.max_iterations;

    __syncwarp();
    if (get_lane() != 0)
        return;
    frame.record.is_valid = is_valid;
    frame.record.has_more_paths = residual_reduction > threshold && !is_accepted;
    frame.state.is_active = is_active;
    if (is_active)
        atomicMax(block.required_iterations, iteration + 2);
}
