/* Input features and output decoding of the networks, common to the CPU and the GPU. */
#ifndef BP_PATHS_SEARCH_LEARNED_FEATURES_H
#define BP_PATHS_SEARCH_LEARNED_FEATURES_H

#include "paths/search/uniform_axis.h"

/* Paths per training channel, and per output of the one-shot network. */
constexpr int bp_trained_path_count = 4;

/* Output heads of one path. The angle heads are BP_TX and BP_RX. */
enum { BP_DISTANCE_HEAD = 2, BP_HEAD_COUNT };

/* A linear map from (element, input tap, real or imaginary) to (beam, output, real or imaginary). */
typedef struct bp_beamformer_bank {
    size_t element_count, beam_count, input_count, output_count;
    size_t pitch;
    float *weights;
} bp_beamformer_bank;

/* Half-width in taps of the error left by subtracting a path at a grid point. */
constexpr int bp_mismatch_half_width = 2;

/* Grid mismatch can leave a tenth of a subtracted path's energy. Attenuates `power` by the Wiener gain
 * against that error, so that a weak path elsewhere ranks higher. */
BP_HOST_DEVICE static inline float bp_attenuate_mismatch(float power, double path_energy, double tap_offset) {
    double mismatch = 0.1 * path_energy / (1 + bp_square(bp_square(tap_offset)));
    return mismatch > 0 ? power * (float)(power / (power + mismatch)) : power;
}

/* Ranks a row of the delay profile. A local maximum includes its larger neighbour, to offset straddle loss.
 * Other rows rank far lower, and rows outside the distance range are negative. */
BP_HOST_DEVICE static inline float bp_score_delay_peak(const float *power, const float *tap_weights,
                                                       size_t count, size_t row) {
    float before = power[row ? row - 1 : count - 1], after = power[row + 1 < count ? row + 1 : 0];
    float neighbour = before > after ? before : after;
    return tap_weights[row] < 1 ? -1 : power[row] >= neighbour ? power[row] + neighbour : 1e-6F * power[row];
}

/* Context features: the delay profile around the peak, its SNR, and its fractional distance bin. */
enum {
    BP_PROFILE_HALF_WIDTH = 6,
    BP_CONTEXT_SNR = 2 * BP_PROFILE_HALF_WIDTH + 1,
    BP_CONTEXT_BIN_OFFSET,
    BP_CONTEXT_SIZE
};

BP_HOST_DEVICE static inline float bp_encode_profile_power(float power, float peak_power) {
    return sqrtf(power / (power + peak_power));
}

/* Log SNR, clamped to the training range of 0 to 50 dB. */
BP_HOST_DEVICE static inline float bp_encode_peak_snr(float peak_power, double noise) {
    return logf((float)bp_clamp(peak_power / (noise + 1e-30), 1, 1e5)) / 4 - 2;
}

/* Grid index of the first of `bins` distances centred on `peak_m`. Sets `*bin_offset` to the offset of
 * `peak_m` from the centre bin. */
BP_HOST_DEVICE static inline long bp_find_first_distance_bin(const bp_uniform_axis *distances_m,
                                                             double peak_m, size_t bins, float *bin_offset) {
    double bin = (peak_m - distances_m->first) / distances_m->step;
    *bin_offset = (float)(bin - rint(bin));
    return lrint(bin) - (long)(bins / 2);
}

BP_HOST_DEVICE static inline size_t bp_decode_distance_bin(const bp_uniform_axis *distances_m,
                                                           long first_distance, size_t bin) {
    return (size_t)bp_clamp((double)first_distance + (double)bin, 0, (double)distances_m->count - 1);
}

/* Scale factor that normalises the tones to unit mean power. */
BP_HOST_DEVICE static inline float bp_compute_tone_scale(size_t sample_count, double energy) {
    return (float)sqrt((double)sample_count / bp_max(energy, 1e-30));
}

#endif
