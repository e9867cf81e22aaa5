/* Run-time dispatch among the copies of a *.simd.c file, which is compiled once per instruction set.
 *
 *   foo.h       typedef struct bp_foo_kernels { ... } bp_foo_kernels;  BP_DECLARE_KERNELS(bp_foo_kernels)
 *   foo.simd.c  BP_DEFINE_KERNELS(bp_foo_kernels) = { ... };
 *   a plan      model->kernels = bp_foo_kernels_for(bp_get_best_isa()); */
#ifndef BP_SIMD_ISA_H
#define BP_SIMD_ISA_H

typedef enum bp_isa { BP_ISA_BASELINE, BP_ISA_AVX2, BP_ISA_AVX512 } bp_isa;

/* The highest instruction set that the CPU supports, limited by the environment variable BEAMPATH_ISA. */
bp_isa bp_get_best_isa();

/* Floats in the widest vector. Rows passed to kernels are padded to a multiple of it. */
constexpr int BP_MAX_LANES = 16;

#ifndef BP_ISA
#define BP_ISA baseline
#endif
#define BP_JOIN_(a, b) a##_##b
#define BP_JOIN(a, b) BP_JOIN_(a, b)
#define BP_DEFINE_KERNELS(type) const type BP_JOIN(type, BP_ISA)

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#ifdef __x86_64__
#define BP_DECLARE_KERNELS(type)                                                                             \
    extern const type type##_baseline, type##_avx2, type##_avx512;                                           \
    static inline const type *type##_for(bp_isa isa) {                                                       \
        return isa == BP_ISA_AVX512 ? &type##_avx512 : isa == BP_ISA_AVX2 ? &type##_avx2 : &type##_baseline; \
    }
#else
#define BP_DECLARE_KERNELS(type)                                                                             \
    extern const type type##_baseline;                                                                       \
    static inline const type *type##_for([[maybe_unused]] bp_isa isa) { return &type##_baseline; }
#endif
// NOLINTEND(bugprone-macro-parentheses)

#endif
