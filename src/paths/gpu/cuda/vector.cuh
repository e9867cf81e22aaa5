/* The part of simd/vector.h that the shared formulas use, for vectors of one float. */
#pragma once

#include "paths/gpu/cuda/warp.cuh"

#define BP_INLINE __device__ inline

using bp_vec = float;

struct bp_cvec {
    float re, im;
};

BP_INLINE float bp_splat(float value) { return value; }
BP_INLINE float bp_select(bool condition, float yes, float no) { return condition ? yes : no; }
BP_INLINE float bp_vec_abs(float value) { return fabsf(value); }
BP_INLINE float bp_vec_round(float value) { return rintf(value); }

BP_INLINE bp_cvec bp_vec_cis_near_zero(float x) {
    float2 z = cis_pi(x * (float)M_1_PI);
    return {z.x, z.y};
}
