/* Every kernel runs in blocks of one warp, and a branch is warp-uniform unless it tests get_lane(). One
 * lane's write and another's access must be separated by __syncwarp() or one of the reductions below. */
#pragma once

#include <cstdint>
#include <cuda_runtime.h>

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xffffffff;

__device__ inline int get_lane() { return (int)threadIdx.x; }

#define FOR_EACH_LANE(index, count) for (int index = get_lane(); index < (int)(count); index += warp_size)

/* Butterfly reduction, so all lanes get identical bits. The barrier is needed because a shuffle does not
 * order memory, which the emulation cannot detect. */
template <typename number> __device__ number warp_sum(number value) {
    __syncwarp();
    for (int offset = warp_size / 2; offset > 0; offset /= 2)
        value += __shfl_xor_sync(all_lanes, value, offset);
    return value;
}

template <typename number> __device__ number select_max(number a, number b) { return a > b ? a : b; }

/* `value` must not be NaN in any lane. */
template <typename number> __device__ number warp_max(number value) {
    __syncwarp();
    for (int offset = warp_size / 2; offset > 0; offset /= 2)
        value = select_max(value, __shfl_xor_sync(all_lanes, value, offset));
    return value;
}

/* A score and its index packed for comparison: by score, then by decreasing index. 0 denotes no score, or one
 * that is not positive. */
using packed_score = unsigned long long;

__device__ inline packed_score pack_score(float score, unsigned index) {
    return score > 0 ? (packed_score)__float_as_uint(score) << 32 | ~index : 0;
}
__device__ inline float unpack_score(packed_score packed) {
    return __uint_as_float((unsigned)(packed >> 32));
}
__device__ inline unsigned unpack_index(packed_score packed) { return ~(unsigned)packed; }

/* The index of the first maximum, or 0 if all values are NaN. */
__device__ inline int warp_arg_max(const float *values, size_t count) {
    float maximum = -INFINITY;
    FOR_EACH_LANE(i, count) maximum = select_max(values[i], maximum);
    maximum = warp_max(maximum);
    packed_score first = 0;
    FOR_EACH_LANE(i, count) first = select_max(first, pack_score(values[i] == maximum, i));
    first = warp_max(first);
    return first ? (int)unpack_index(first) : 0;
}

/* float2 as a complex number. */
__device__ inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ inline float2 operator*(float a, float2 b) { return {a * b.x, a * b.y}; }
__device__ inline float2 operator*(float2 a, float2 b) {
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}
__device__ inline float2 conjugate(float2 z) { return {z.x, -z.y}; }
__device__ inline float abs_squared(float2 z) { return z.x * z.x + z.y * z.y; }

/* exp(j pi x) */
__device__ inline float2 cis_pi(float x) {
    float2 z;
    sincospif(x, &z.y, &z.x);
    return z;
}

/* Reads a matrix whose rows hold `stride` real parts and then `stride` imaginary parts. */
__device__ inline float2 load_split(const float *matrix, size_t stride, size_t row, size_t column) {
    return {matrix[2 * row * stride + column], matrix[(2 * row + 1) * stride + column]};
}
